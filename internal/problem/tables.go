package problem

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

const (
	// maxTableCoefficients limits the memory of a smooth table, which keeps three numbers along each axis for every value.
	maxTableCoefficients = 9 * model.MaxTableValues
	// maxTableNumber keeps differences of a table's numbers finite.
	maxTableNumber = 1e300
)

var interpolations = map[string]expr.Interpolation{"linear": expr.Linear, "step": expr.Step, "smooth": expr.Smooth}

// declareTables enters the tables. An inline one may use parameters, and they may call it.
func (c *compiler) declareTables() {
	for _, t := range c.Model.Tables {
		if expr.IsReserved(t.Name) {
			c.fail("tables."+t.Name, "%s is a built-in function; choose another name", t.Name)
		}
		c.define("tables", t.Name, &definition{resolve: func() expr.Value {
			return expr.Value{Nodes: []*expr.Node{}, Table: c.table("tables."+t.Name, t)}
		}})
	}
}

// buildTables builds those that no parameter has called, so that the hint for a misspelled call knows them.
func (c *compiler) buildTables() {
	for _, t := range c.Model.Tables {
		c.value(t.Name)
	}
}

func (c *compiler) table(key string, t model.Table) *expr.Table {
	between, ok := interpolations[cmp.Or(t.Between, "linear")]
	if !ok {
		c.fail(key+".between", "unknown kind %q%s", t.Between, fault.Choices(t.Between, slices.Sorted(maps.Keys(interpolations))))
	}
	var knots [][]float64
	var values []float64
	if t.Columns != nil {
		knots, values = c.gridOfRows(key, t)
	} else {
		knots = c.inlineKnots(key+".at", t.At)
		values = c.inlineValues(nil, c.syntax(key+".values", t.Values), knots)
	}
	if most := int(maxTableCoefficients / math.Pow(3, float64(len(knots)))); between == expr.Smooth && len(values) > most {
		c.fail(key, "a smooth table of %d arguments may have at most %d values, and this has %d", len(knots), most, len(values))
	}
	return c.Graph.NewTable(t.Name, knots, values, between)
}

// tableNumbers returns the elements of a constant, which s spells.
func tableNumbers(s *expr.Syntax, v expr.Value) []float64 {
	numbers := make([]float64, len(v.Nodes))
	for i, n := range v.Nodes {
		if numbers[i] = n.Value; !(math.Abs(n.Value) <= maxTableNumber) {
			fault.Raise(itemOf(s, i, len(numbers)).Fault("a table holds finite numbers up to %g, and not %s", maxTableNumber, spell(n.Value)))
		}
	}
	return numbers
}

// itemOf returns item i of s if that is written as a list of so many, and otherwise s.
func itemOf(s *expr.Syntax, i, count int) *expr.Syntax {
	if form, items, _ := s.Parts(); form == expr.ListForm && len(items) == count {
		return items[i]
	}
	return s
}

// inlineKnots reads a vector of points, or a list of those. The lists may differ in length, so they are no matrix.
func (c *compiler) inlineKnots(key string, text model.Expr) (knots [][]float64) {
	s := c.syntax(key, text)
	axes := []*expr.Syntax{s}
	if form, items, _ := s.Parts(); form == expr.ListForm && len(items) > 0 && c.resolve(items[0], constant).Vector {
		axes = items
	}
	if len(axes) > expr.MaxArity {
		c.fail(key, "a table may have at most %d arguments, and this has %d", expr.MaxArity, len(axes))
	}
	for _, axis := range axes {
		points := tableNumbers(axis, flat(axis, c.resolve(axis, constant)))
		for i := 1; i < len(points); i++ {
			if points[i] <= points[i-1] {
				fault.Raise(itemOf(axis, i, len(points)).Fault("the points must ascend, but %s follows %s", spell(points[i]), spell(points[i-1])))
			}
		}
		knots = append(knots, points)
	}
	return knots
}

// inlineValues appends the values that s gives for a grid.
func (c *compiler) inlineValues(values []float64, s *expr.Syntax, knots [][]float64) []float64 {
	form, rows, _ := s.Parts()
	if form == expr.ListForm && len(knots) > 1 {
		if len(rows) != len(knots[0]) {
			fault.Raise(s.Fault("%s has %d rows, for an argument with %d points", s, len(rows), len(knots[0])))
		}
		for _, row := range rows {
			values = c.inlineValues(values, row, knots[1:])
		}
		return values
	}
	v := c.resolve(s, constant)
	switch {
	case len(knots) == 1 && (v.IsMatrix() || len(v.Nodes) != len(knots[0])):
		fault.Raise(s.Fault("%s is %s, for an argument with %d points", s, v.Shape(), len(knots[0])))
	case len(knots) > 2 || len(knots) == 2 && (v.Rows() != len(knots[0]) || v.Columns != len(knots[1])):
		fault.Raise(s.Fault("%s is %s, where %d rows are needed, each for %d points", s, v.Shape(), len(knots[0]), len(knots[1])))
	}
	return append(values, tableNumbers(s, v)...)
}
