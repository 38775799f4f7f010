package feature

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
)

// maxBreaks is the most breaks of one operation along a state that count. More of them are no feature, but a texture.
const maxBreaks = 128

// findBreaks records where a piecewise atom of one variable changes its piece.
func (f *finder) findBreaks(a atom, v variable) {
	kink := slices.Contains([]expr.Op{expr.Min, expr.Max, expr.Abs}, a.node.Op)
	if v.state >= 0 {
		points := roots(a, v, v.far(), maxBreaks)
		if len(points) > maxBreaks {
			points = roots(a, v, v.Core, maxBreaks)
		}
		if len(points) > maxBreaks {
			f.findNarrow(a, []variable{v})
			return
		}
		f.addBreaks(a, v, points, kink)
		return
	}
	kind := axis.Break
	if a.role == obstacle && !kink {
		kind = axis.Event
	}
	times := roots(a, v, v.Core, MaxDates)
	if len(times) > MaxDates && kink {
		return
	}
	for _, t := range times {
		f.Dates = append(f.Dates, axis.Date{Time: t, Kind: kind})
	}
	if len(times) > MaxDates {
		f.err = f.Fault("horizon", "an expression of t jumps more than %d times before the horizon", MaxDates)
	}
}

// addBreaks records the kinks or the jumps of an atom along a state.
func (f *finder) addBreaks(a atom, v variable, points []float64, kink bool) {
	f.breaks[v.state] = append(f.breaks[v.state], points...)
	if a.role == obstacle || a.role == diffusion && !kink {
		f.Pins[v.state] = append(f.Pins[v.state], points...)
	}
}

// roots returns the points within a span at which a piecewise atom of one variable changes, or more than most of them.
// It bisects wherever interval arithmetic cannot show that the atom is constant.
func roots(a atom, v variable, span [2]float64, most int) (points []float64) {
	const depth = 36 // leaves pieces that are still some roundings long
	tape := expr.NewTape([]*expr.Node{v.node}, []*expr.Node{a.value, a.inner})
	bounder, evaluator, side, point := tape.Bounder(), tape.Evaluator(), make([]expr.Interval, 1), make([]float64, 1)
	pieces := [][2]float64{span}
	for range depth {
		var next [][2]float64
		for _, p := range pieces {
			middle := (p[0] + p[1]) / 2
			for _, half := range [...][2]float64{{p[0], middle}, {middle, p[1]}} {
				side[0] = expr.Between(v.At(half[0]), v.At(half[1]))
				if r := bounder.Bound(side)[0]; r.Lo < r.Hi {
					next = append(next, half)
				}
			}
		}
		if pieces = next; len(pieces) > 4*most {
			break
		}
	}
	at := func(x float64) (piece, inner float64) {
		point[0] = x
		out := evaluator.At(point)
		return out[0], out[1]
	}
	for _, p := range pieces {
		lo, hi := v.At(p[0]), v.At(p[1])
		first, _ := at(lo)
		if last, _ := at(hi); first == last || math.IsNaN(first+last) {
			continue
		}
		for middle := (lo + hi) / 2; lo < middle && middle < hi; middle = (lo + hi) / 2 {
			if lo < 0 && 0 < hi {
				middle = 0 // numbers crowd there
			}
			if piece, _ := at(middle); piece == first {
				lo = middle
			} else {
				hi = middle
			}
		}
		// Of two neighboring numbers, take the one at which the argument is exactly on its threshold.
		if _, inner := at(lo); first != 0 || inner != 0 {
			lo = hi
		}
		if lo > v.Ends[0] || v.Open(0) {
			points = append(points, lo)
		}
	}
	return slices.DeleteFunc(slices.Compact(points), func(x float64) bool { return x >= v.Ends[1] })
}

// findRests pins the points at which a state with little or no noise comes to rest. Upwinding can rest only on a node, and
// would otherwise pay the running cost of a point beside it forever.
func (f *finder) findRests(i int) {
	s, zero := f.States[i], f.Graph.Const(0)
	variance := f.Covariance(i, i)
	pin := func(level *expr.Node, wanted func(v variable, x float64) bool) {
		if level.Uses(f.actions) {
			return
		}
		for _, a := range f.inRegimes(atom{value: expr.Apply(expr.Sign, level), inner: level}) {
			if used := f.variables(a.inner); len(used) == 1 && used[0].state >= 0 {
				v := used[0]
				if points := roots(a, v, v.Core, maxNarrow); len(points) <= maxNarrow {
					f.Pins[v.state] = append(f.Pins[v.state], slices.DeleteFunc(points, func(x float64) bool { return !wanted(v, x) })...)
				}
			}
		}
	}
	if variance != zero {
		// Noise is faint if it spreads the state over a narrow interval about its rest.
		pin(s.Drift, func(v variable, x float64) bool {
			at := map[*expr.Node]float64{v.node: x}
			if v.state != i || !variance.Vars().Within(v.node.Vars()) || !s.Drift.Vars().Within(v.node.Vars()) {
				return false
			}
			spread := math.Sqrt(variance.Eval(at) / math.Abs(2*s.Drift.Diff(v.node).Eval(at)))
			return v.Eta(x+spread)-v.Eta(x) < NarrowShare*v.length()/4
		})
		return
	}
	always := func(variable, float64) bool { return true }
	pin(s.Drift, always)
	if f.Horizon == 0 && !s.Drift.Vars().Within(s.Var.Vars()) {
		pin(f.Running.Diff(s.Var), always) // where a controller would like it to rest
	}
}
