package learn

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// In this package a point holds the continuous states, the time, and last the regimes.

// pointVars returns the variables of such a point.
func pointVars(p *problem.Problem) []*expr.Node { return ownOrder(p, p.Vars()) }

// ownOrder lays out the entries of one of the problem's points as this package does.
func ownOrder[T any](p *problem.Problem, point []T) []T {
	return slices.Concat(point[len(p.Regimes):], point[:len(p.Regimes)])
}

// problemOrder undoes ownOrder.
func problemOrder[T any](p *problem.Problem, point []T) []T {
	return slices.Concat(point[len(p.States)+1:], point[:len(p.States)+1])
}

// reordered applies one of the two to each of some points.
func reordered(p *problem.Problem, points [][]float64, order func(*problem.Problem, []float64) []float64) (all [][]float64) {
	for _, point := range points {
		all = append(all, order(p, point))
	}
	return all
}

// stateNames returns the names of the continuous states, with places that count from the first of those.
func stateNames(p *problem.Problem) (names []problem.Name) {
	for _, name := range p.StateNames {
		if name.First -= len(p.Regimes); name.First >= 0 {
			names = append(names, name)
		}
	}
	return names
}

// restated returns a problem in the fewest kinds of terms: a switch is a jump, and a constraint that only mirrors noise reflects.
func restated(p *problem.Problem) *problem.Problem {
	q := p.WithSwitchesAsJumps()
	q.States = slices.Clone(q.States)
	for _, f := range p.Faces() {
		switch s := &q.States[f.State]; {
		case f.Sticky:
		case f.Silent.Is(0):
			s.Ends[f.Side].Kind, s.Ends[f.Side].Amount = problem.Reflect, p.Graph.Const(0)
		default:
			s.Drift = s.Reached(f.Side).If(expr.Apply([]expr.Op{expr.Max, expr.Min}[f.Side], s.Drift, p.Graph.Const(0)), s.Drift)
		}
	}
	return q
}
