package data

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// A Table is a list of points, column by column.
type Table struct {
	Names   []string // by column; nil for a .npy file, whose columns go by position
	Columns [][]float64
	Rows    int
}

// ReadTable reads points from a .npy file (one row a point; a vector is one column), from a .npz file (one array a column),
// or from a CSV file with a header. Of named columns it returns those among names, in that order and spelling.
// A row that is labeled as a total, and is one, is no point.
func ReadTable(path string, names ...string) (*Table, error) {
	if hasExtension(path, ".npz") {
		return tableOfArchive(path, names)
	}
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if !hasExtension(path, ".npy") {
		return tableOfSheet(path, file, names)
	}
	t, err := tableOfArray(file, size)
	if err != nil {
		return nil, refuse(path, "cannot read the points: %v", err)
	}
	return t, nil
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

func tableOfArray(r io.Reader, size int64) (*Table, error) {
	const maxColumns = 1 << 16
	a, err := readHeader(r, size)
	if err != nil {
		return nil, err
	}
	shape := append(slices.Clone(a.shape), 1, 1)
	if len(a.shape) > 2 || shape[1] == 0 || shape[1] > maxColumns {
		return nil, fmt.Errorf("the shape is %v; give one row for each point and one column for each coordinate", a.shape)
	}
	// Columns lie together in the C order of the transpose.
	a.shape, a.fortran = []int{shape[1], shape[0]}, !a.fortran && shape[1] > 1
	values, err := numbers[float64](a)
	if err != nil {
		return nil, err
	}
	t := &Table{Rows: shape[0], Columns: make([][]float64, shape[1])}
	for k := range t.Columns {
		t.Columns[k] = slices.Clip(values[k*t.Rows : (k+1)*t.Rows])
	}
	return t, nil
}

func tableOfArchive(path string, names []string) (*Table, error) {
	a, err := OpenArchive(path)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	t := &Table{Rows: -1}
	for _, name := range names {
		if !a.Has(name) {
			continue
		}
		column, err := a.Floats(name, t.Rows)
		if err != nil {
			return nil, err
		}
		t.Names, t.Columns, t.Rows = append(t.Names, name), append(t.Columns, column), len(column)
	}
	if t.Names == nil {
		return nil, refuse(path, "there is no array named %s", strings.Join(names, " or "))
	}
	return t, nil
}

func tableOfSheet(file string, r io.Reader, names []string) (*Table, error) {
	s, err := openSheet(file, r, names)
	if err != nil {
		return nil, err
	}
	t, present := &Table{}, []int{}
	for k, name := range names {
		if s.columns[k] >= 0 {
			t.Names, t.Columns, present = append(t.Names, name), append(t.Columns, nil), append(present, k)
		}
	}
	for s.next() {
		for i, k := range present {
			t.Columns[i] = append(t.Columns[i], s.number(k))
		}
		if t.Rows++; s.saysTotal() && t.endsInSums() {
			t.dropLast()
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	return t, nil
}

// endsInSums reports whether the last row adds up those above it, as nearly as a spreadsheet's display would round it.
func (t *Table) endsInSums() bool {
	return !slices.ContainsFunc(t.Columns, func(column []float64) bool {
		above := column[:t.Rows-1]
		return math.Abs(column[t.Rows-1]-floats.Sum(above)) > 0.01*floats.Norm(above, 1)
	})
}

func (t *Table) dropLast() {
	t.Rows--
	for i, column := range t.Columns {
		t.Columns[i] = column[:t.Rows]
	}
}

// ReadLabels reads one named column of text from a CSV file, or a vector of whole numbers from a NumPy file.
func ReadLabels(path, name string) ([]string, error) {
	var labels []string
	if hasExtension(path, ".npy") || hasExtension(path, ".npz") {
		t, err := ReadTable(path, name)
		if err != nil {
			return nil, err
		}
		if len(t.Columns) != 1 {
			return nil, refuse(path, "there are %d columns, and should be one: the %s", len(t.Columns), name)
		}
		for _, x := range t.Columns[0] {
			labels = append(labels, strconv.FormatFloat(x, 'f', -1, 64))
		}
		return labels, nil
	}
	file, _, err := open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	s, err := openSheet(path, file, []string{name})
	if err != nil {
		return nil, err
	}
	for s.next() {
		labels = append(labels, s.label(0))
	}
	return labels, s.err
}

// WriteTable writes a CSV file in the manner of WriteFile.
func WriteTable(path string, columns []Array) error {
	return WriteFile(path, func(w io.Writer) error { return EncodeTable(w, columns) })
}

// EncodeTable writes CSV with a header. The columns are equally long slices of float64, int, int32, bool or string.
// Numbers read back exactly, and NaN is an empty cell. Text that a spreadsheet would run as a formula gets a leading apostrophe.
func EncodeTable(w io.Writer, columns []Array) error {
	out, row, rows := csv.NewWriter(w), make([]string, len(columns)), 0
	cells := make([]func(int) string, len(columns))
	for k, column := range columns {
		if cells[k] = formatter(column.Values); cells[k] == nil {
			return fmt.Errorf("column %q: a %T cannot be saved in a table", column.Name, column.Values)
		}
		n := reflect.ValueOf(column.Values).Len()
		if k > 0 && n != rows {
			return fmt.Errorf("column %q has %d rows, and %q has %d", column.Name, n, columns[0].Name, rows)
		}
		row[k], rows = inert(column.Name), n
	}
	err := out.Write(row)
	for i := 0; i < rows && err == nil; i++ {
		for k, cell := range cells {
			row[k] = cell(i)
		}
		err = out.Write(row)
	}
	out.Flush()
	return out.Error()
}

func formatter(values any) func(int) string {
	switch x := values.(type) {
	case []float64:
		return func(i int) string {
			if math.IsNaN(x[i]) {
				return ""
			}
			return strconv.FormatFloat(x[i], 'g', -1, 64)
		}
	case []int:
		return func(i int) string { return strconv.Itoa(x[i]) }
	case []int32:
		return func(i int) string { return strconv.Itoa(int(x[i])) }
	case []bool:
		return func(i int) string { return strconv.FormatBool(x[i]) }
	case []string:
		return func(i int) string { return inert(x[i]) }
	}
	return nil
}

// inert keeps a spreadsheet from running text as a formula.
func inert(text string) string {
	if rest := strings.TrimLeft(text, " \t\r\n"); rest != "" && strings.IndexByte("=+-@", rest[0]) >= 0 {
		return "'" + text
	}
	return text
}
