package feature

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
)

// MaxTableDates is the most knots that a table may pass before the horizon. Each of them ends a time step.
const MaxTableDates = 100_000

// examineTable looks for the features of a call: its knots along each argument that one variable moves, and else the places where
// it is steep. An argument that an action moves is left to the search for the action.
func (f *finder) examineTable(n *expr.Node, kind role) {
	t, unlisted := n.Table(), false
	for k, arg := range n.Args {
		if arg.Uses(f.actions) || t.Breaks(k) == nil {
			continue
		}
		for _, a := range f.inRegimes(atom{node: n, role: kind, value: t.Piece(k, arg), inner: arg, piecewise: true}) {
			switch variables := f.variables(a.inner); {
			case len(variables) == 0:
			case len(variables) > 1:
				unlisted = true
			case variables[0].state < 0:
				f.addTableDates(a, variables[0], k)
			default:
				unlisted = !f.addTableBreaks(a, variables[0], k) || unlisted
			}
		}
	}
	if !unlisted || n.Uses(f.actions) {
		return
	}
	for _, a := range f.inRegimes(atom{node: n, role: kind, value: n, inner: n}) {
		if variables := f.variables(a.inner); len(variables) > 0 {
			f.findNarrow(a, variables)
		}
	}
}

// knots returns the values of a variable at which argument k of a call passes a knot, or more than most of them.
func knots(a atom, v variable, k int, span [2]float64, most int) []float64 {
	if a.inner != v.node {
		return roots(a, v, span, most)
	}
	lo, hi := max(v.At(span[0]), v.Ends[0]), min(v.At(span[1]), v.Ends[1])
	return slices.DeleteFunc(slices.Clone(a.node.Table().Breaks(k)), func(x float64) bool { return x <= lo || x >= hi })
}

func (f *finder) addTableDates(a atom, v variable, k int) {
	t, kind := a.node.Table(), axis.Break
	if a.role == obstacle && t.Jumps(k) {
		kind = axis.Event
	}
	times := knots(a, v, k, v.Core, MaxTableDates)
	if len(times) > MaxTableDates {
		f.err = f.Fault("tables."+t.Name(), "the table %s has more than %d points before the horizon", t.Name(), MaxTableDates)
		return
	}
	for _, time := range times {
		f.Dates = append(f.Dates, axis.Date{Time: time, Kind: kind})
	}
}

// addTableBreaks records the knots along a state, and reports whether they were few enough for that.
func (f *finder) addTableBreaks(a atom, v variable, k int) bool {
	points := knots(a, v, k, v.far(), maxBreaks)
	if len(points) > maxBreaks {
		points = knots(a, v, k, v.Core, maxBreaks)
	}
	if len(points) > maxBreaks {
		return false
	}
	f.addBreaks(a, v, points, !a.node.Table().Jumps(k))
	return true
}
