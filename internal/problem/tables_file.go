package problem

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

// maxTableBytes limits a table's file, which is read whole before its rows are counted.
const maxTableBytes = 128 << 20

// readTables checks the keys of the tables, and replaces the model by a copy in which each file has been read. So a result, and
// every run of a sweep, has the numbers that were there at the start.
func (c *compiler) readTables() {
	if len(c.Model.Tables) == 0 {
		return
	}
	m := *c.Model
	m.Tables, c.Model = slices.Clone(m.Tables), &m
	for i, t := range m.Tables {
		key := "tables." + t.Name
		if t.File == "" && t.Columns == nil {
			if t.At == "" || t.Values == "" {
				c.fail(key, "a table needs at and values, or file and of")
			}
			c.exclude(key, "a table with no file", option{"of", t.Of != nil}, option{"column", t.Column != ""})
			continue
		}
		c.exclude(key, "a table from a file", option{"at", t.At != ""}, option{"values", t.Values != ""})
		if len(t.Of) == 0 || len(t.Of) > expr.MaxArity {
			c.fail(key+".of", `name the 1 to %d columns that hold the arguments, as in of = ["spot", "time"]`, expr.MaxArity)
		}
		for k, name := range columnNames(t) {
			if slices.Contains(t.Of[:k], name) {
				c.fail(key+".of", "the column %q is used twice", name)
			}
		}
		if t.Columns == nil {
			m.Tables[i].Columns = c.readColumns(key, t)
		}
	}
}

// columnNames returns the names of a table's Columns.
func columnNames(t model.Table) []string { return append(slices.Clip(t.Of), cmp.Or(t.Column, t.Name)) }

func (c *compiler) readColumns(key string, t model.Table) [][]float64 {
	path, names := c.Model.Path(t.File), columnNames(t)
	info, err := os.Stat(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	switch {
	case err != nil:
		c.fail(key+".file", "cannot read %s: %v", path, err)
	case !info.Mode().IsRegular():
		c.fail(key+".file", "%s is not a regular file", path)
	case info.Size() > maxTableBytes:
		c.fail(key+".file", "a table's file may have at most %d MiB", maxTableBytes>>20)
	}
	file, err := data.ReadTable(path, names...)
	fault.Raise(err)
	if file.Names == nil && len(file.Columns) != len(names) {
		c.fail(key+".file", "%s has %d columns, and needs %d: %s", t.File, len(file.Columns), len(names), strings.Join(names, ", "))
	}
	for k, name := range names {
		switch {
		case file.Names == nil || slices.Contains(file.Names, name):
		case k < len(t.Of):
			c.fail(element(key+".of", k), "%s has no column %q", t.File, name)
		default:
			c.fail(key+".column", "%s has no column %q; set column to the name of the one with the values", t.File, name)
		}
	}
	return file.Columns
}

// gridOfRows arranges rows that come in any order on the grid of their arguments.
func (c *compiler) gridOfRows(key string, t model.Table) (knots [][]float64, values []float64) {
	c.checkColumns(key, t)
	arguments, given := t.Columns[:len(t.Of)], t.Columns[len(t.Of)]
	for _, column := range arguments {
		knots = append(knots, slices.Clip(slices.Compact(slices.Sorted(slices.Values(column)))))
	}
	// Sorted rows must count through the grid. No array of its size is made, since scattered points would span a huge one.
	rows := make([]int, len(given))
	for i := range rows {
		rows[i] = i
	}
	compare := func(a, b int) (order int) {
		for k := 0; k < len(arguments) && order == 0; k++ {
			order = cmp.Compare(arguments[k][a], arguments[k][b])
		}
		return order
	}
	slices.SortFunc(rows, compare)
	next, complete := make([]int, len(knots)), false
	for i, row := range rows {
		if i > 0 && compare(rows[i-1], row) == 0 {
			if given[row] != given[rows[i-1]] {
				c.fail(key, "two rows have %s, with the values %s and %s", spellRow(t, row), spell(given[rows[i-1]]), spell(given[row]))
			}
			continue
		}
		if !slices.EqualFunc(next, []int{0, 1, 2, 3}[:len(next)], func(j, k int) bool { return knots[k][j] == arguments[k][row] }) {
			break
		}
		values, complete = append(values, given[row]), advance(next, knots)
	}
	if !complete {
		c.fail(key, "no row has %s; a table needs one for each combination of its arguments' values",
			spellArguments(t, func(k int) float64 { return knots[k][next[k]] }))
	}
	return knots, values
}

// advance moves to the next point of a grid, and reports whether there was none.
func advance(point []int, knots [][]float64) bool {
	for k := len(point) - 1; k >= 0; k-- {
		if point[k]++; point[k] < len(knots[k]) {
			return false
		}
		point[k] = 0
	}
	return true
}

func (c *compiler) checkColumns(key string, t model.Table) {
	names := columnNames(t)
	if len(t.Columns) != len(names) || slices.ContainsFunc(t.Columns, func(x []float64) bool { return len(x) != len(t.Columns[0]) }) {
		c.fail(key, "this needs %d columns of one length: %s", len(names), strings.Join(names, ", "))
	}
	if rows := len(t.Columns[0]); rows == 0 || rows > model.MaxTableValues {
		c.fail(key, "a table may have 1 to %d rows, and this has %d", model.MaxTableValues, rows)
	}
	for k, column := range t.Columns {
		if row := slices.IndexFunc(column, func(x float64) bool { return !(math.Abs(x) <= maxTableNumber) }); row >= 0 {
			c.fail(key, "%s is %s in the row with %s; a table holds finite numbers up to %g",
				names[k], spell(column[row]), spellRow(t, row), maxTableNumber)
		}
	}
}

func spellRow(t model.Table, row int) string {
	return spellArguments(t, func(k int) float64 { return t.Columns[k][row] })
}

// spellArguments gives every digit, since a point that is off by rounding is a common cause of a gap in a grid.
func spellArguments(t model.Table, value func(k int) float64) string {
	words := make([]string, len(t.Of))
	for k, name := range t.Of {
		words[k] = name + " = " + string(model.Number(value(k)))
	}
	return strings.Join(words, ", ")
}
