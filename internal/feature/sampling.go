package feature

import (
	"math"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/model"
)

// A grid reads a coefficient at its nodes. Where a table has knots closer together than those, the error of that is noise, or
// worse an alias that nested grids share, and no comparison of grids measures it. So it is measured on the coefficients: how
// far their integrals are from what the nodes suggest.

const (
	// crowdedCells is the distance, in cells, within which two knots are too close for a grid to tell apart.
	crowdedCells = 2
	// windowShare is the share of the core over which errors of either sign are taken to cancel.
	windowShare = 1.0 / 4
	// transectCount is the number of settings of the other variables at which a coefficient is read along a state.
	transectCount = 4
)

// A transect is the coefficients that call tables, along one state.
type transect struct {
	variable
	knots []knotList
	tape  *expr.Tape // of the state as tables see it, and as all else does, so that other kinks and jumps do not count
}

// A knotList is where one argument of one call passes its knots.
type knotList struct {
	points []float64 // ascending
	always bool      // they count even where they are not crowded, unless they are nodes
}

// Sampling returns the largest relative error that the nodes of one state's axis make of a coefficient through crowded knots,
// where the process is likely to get. It is 0 without tables.
func (s *Set) Sampling(state int, a axis.Axis, likely func(state int, x float64) bool) (share float64) {
	if s.transects == nil {
		return 0
	}
	for _, t := range s.transects[state]() {
		share = max(share, t.misread(a, func(x float64) bool { return likely(state, x) }))
	}
	return share
}

// addTransects prepares Sampling. The terminal amount is left out, since nodes take its mean, and so are those read on the boundary.
func (f *finder) addTransects() {
	roots := slices.DeleteFunc(slices.Clone(f.roots), func(root *expr.Node) bool {
		return root != f.Running && (root == f.Terminal || root == f.Exit) || len(tableCalls(root)) == 0
	})
	for i := 0; i < len(f.spacings) && len(roots) > 0; i++ {
		points := f.settings(nil)[:transectCount]
		// The equation divided by the variance shows that its harmonic mean is what counts.
		inverse := []*expr.Node{f.Graph.Const(1).Div(f.Covariance(i, i))}
		f.transects = append(f.transects, sync.OnceValue(func() []transect {
			return append(f.transectsAlong(i, roots, coefficient, points), f.transectsAlong(i, inverse, diffusion, points)...)
		}))
	}
}

func tableCalls(roots ...*expr.Node) (calls []*expr.Node) {
	expr.Walk(func(n *expr.Node) {
		if n.Table() != nil {
			calls = append(calls, n)
		}
	}, roots...)
	return calls
}

func (f *finder) transectsAlong(state int, roots []*expr.Node, kind role, points [][]float64) (transects []transect) {
	v, held := variable{f.States[state].Var, state, f.spacings[state]}, f.Graph.Var("#held")
	hold := expr.Rewriter(func(n *expr.Node) *expr.Node {
		switch {
		case n.Table() != nil:
			return n
		case n == v.node:
			return held
		}
		return nil
	})
	seen := map[*expr.Node]bool{}
	for _, point := range points {
		others := map[*expr.Node]*expr.Node{}
		for k, x := range append(f.Vars(), f.ActionVars()...) {
			others[x] = f.Graph.Const(point[k])
		}
		delete(others, v.node)
		var outputs []*expr.Node
		for _, root := range roots {
			if n := hold(expr.Substitution(others)(root)); n.Uses(v.node.Vars()) && !seen[n] {
				seen[n], outputs = true, append(outputs, n)
			}
		}
		if outputs != nil {
			transects = append(transects, transect{v, f.knotsAlong(v, outputs, kind), expr.NewTape([]*expr.Node{v.node, held}, outputs)})
		}
	}
	return transects
}

// knotsAlong returns, for each argument of each table in some expressions of one variable, where it passes its knots.
//
// A lone jump is averaged, which is exact enough but for the noise. A lone kink leaves an irregular error of second order, as
// that of max does. Counting it asks for finer grids, which are cheap only on a line.
func (f *finder) knotsAlong(v variable, outputs []*expr.Node, kind role) (all []knotList) {
	for _, call := range tableCalls(outputs...) {
		for k, arg := range call.Args {
			t, slope := call.Table(), arg.Diff(v.node)
			always := t.Jumps(k) && kind == diffusion || !t.Jumps(k) && len(f.States) == 1
			switch {
			case !arg.Uses(v.node.Vars()) || t.Breaks(k) == nil:
			case slope.Op == expr.Const && slope.Value != 0 && len(tableCalls(arg)) == 0:
				points, origin := slices.Clone(t.Breaks(k)), arg.Eval(map[*expr.Node]float64{v.node: 0})
				for i := range points {
					points[i] = (points[i] - origin) / slope.Value
				}
				slices.Sort(points)
				all = append(all, knotList{points, always})
			default:
				all = append(all, knotList{roots(atom{value: t.Piece(k, arg), inner: arg}, v, v.far(), model.MaxTableValues), always})
			}
		}
	}
	return all
}

// crowded returns, for each cell, whether it or a neighbor holds a knot that counts. It is nil if none does.
func (t transect) crowded(a axis.Axis, likely func(float64) bool) (cells []bool) {
	last := len(a.Nodes) - 1
	for _, list := range t.knots {
		knots := list.points
		for i, x := range knots {
			if x <= a.Nodes[0] || x >= a.Nodes[last] {
				continue
			}
			cell := a.Cell(x)
			reach := crowdedCells * (a.Nodes[cell+1] - a.Nodes[cell])
			near := i > 0 && x-knots[i-1] < reach || i+1 < len(knots) && knots[i+1]-x < reach
			if (near || list.always && x != a.Nodes[cell]) && likely(x) {
				if cells == nil {
					cells = make([]bool, last)
				}
				cells[max(cell-1, 0)], cells[cell], cells[min(cell+1, last-1)] = true, true, true
			}
		}
	}
	return cells
}

// misread returns the largest error of the mean of a coefficient over a window, as a share of its mean size there.
func (t transect) misread(a axis.Axis, likely func(float64) bool) (share float64) {
	crowded := t.crowded(a, likely)
	if crowded == nil {
		return 0
	}
	e, knots := t.tape.Evaluator(), []float64{}
	for _, list := range t.knots {
		knots = append(knots, list.points...)
	}
	slices.Sort(knots)
	outputs := len(e.At([]float64{a.Nodes[0], a.Nodes[0]}))
	// Both are summed from the first node on, by output.
	errors, sizes := make([][]float64, outputs), make([][]float64, outputs)
	for j := range outputs {
		errors[j], sizes[j] = make([]float64, len(a.Nodes)), make([]float64, len(a.Nodes))
	}
	for cell, counts := range crowded {
		lo, hi := a.Nodes[cell], a.Nodes[cell+1]
		mean := slices.Clone(e.At([]float64{(lo + hi) / 2, (lo + hi) / 2}))
		suggested := mean
		if counts {
			mean, suggested = cellMean(e, lo, hi, knots, outputs), suggestedMean(e, a.Nodes, cell)
		}
		for j := range outputs {
			errors[j][cell+1], sizes[j][cell+1] = errors[j][cell], sizes[j][cell]
			if weight := t.Eta(hi) - t.Eta(lo); coeff.Finite(weight * (mean[j] - suggested[j])) {
				errors[j][cell+1] += weight * (mean[j] - suggested[j])
				sizes[j][cell+1] += weight * max(math.Abs(mean[j]), math.Abs(suggested[j]))
			}
		}
	}
	window := min(max(int(windowShare*float64(a.Core[1]-a.Core[0])), 1), len(crowded))
	for j := range outputs {
		for end := window; end < len(a.Nodes); end++ {
			if size := sizes[j][end] - sizes[j][end-window]; size > rounding*sizes[j][end] {
				share = max(share, math.Abs(errors[j][end]-errors[j][end-window])/size)
			}
		}
	}
	return share
}

// cellMean integrates the outputs from knot to knot by the two-point Gauss rule.
func cellMean(e *expr.Evaluator, lo, hi float64, knots []float64, outputs int) []float64 {
	mean := make([]float64, outputs)
	next, _ := slices.BinarySearch(knots, lo)
	for from := lo; from < hi; next++ {
		to := hi
		if next < len(knots) {
			to = min(to, knots[next])
		}
		for _, side := range [...]float64{-1, 1} {
			for j, value := range e.At([]float64{(from + to + side*(to-from)/math.Sqrt(3)) / 2, (lo + hi) / 2}) {
				mean[j] += value * (to - from) / (hi - lo) / 2
			}
		}
		from = to
	}
	return mean
}

// suggestedMean integrates the cubic through the four nodes around a cell. Extrapolation removes the error that this one does.
func suggestedMean(e *expr.Evaluator, nodes []float64, cell int) (mean []float64) {
	const points = 4
	lo, hi := nodes[cell], nodes[cell+1]
	first := max(min(cell-1, len(nodes)-points), 0)
	nodes = nodes[first:min(first+points, len(nodes))]
	for _, x := range nodes {
		weight := 0.0
		for _, side := range [...]float64{-1, 1} {
			lagrange := 0.5
			for _, other := range nodes {
				if other != x {
					lagrange *= ((lo+hi+side*(hi-lo)/math.Sqrt(3))/2 - other) / (x - other)
				}
			}
			weight += lagrange
		}
		values := e.At([]float64{x, (lo + hi) / 2})
		if mean == nil {
			mean = make([]float64, len(values))
		}
		for j, value := range values {
			mean[j] += weight * value
		}
	}
	return mean
}
