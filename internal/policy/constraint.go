package policy

import (
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// limits returns what must not be positive for an action to keep the state inside its constrained ends:
// the outward drift, and both signs of the noise. A limit is 0 away from its end, and where noise that no action can silence
// is reflected.
func limits(p *problem.Problem) []*expr.Node {
	var all []*expr.Node
	actions := expr.SetOf(p.ActionVars()...)
	for _, s := range p.States {
		for side, end := range s.Ends {
			if end.Kind != problem.Constrain {
				continue
			}
			silent := Reached(s, side).Mul(Silent(p, s, side))
			if s.Drift.Uses(actions) {
				all = append(all, silent.Mul(s.Drift.Scale(float64(2*side-1))))
			}
			for _, l := range s.Noise {
				if size := silent.Mul(AtEnd(l.Size, s, side)); size.Uses(actions) {
					all = append(all, size, size.Neg())
				}
			}
		}
	}
	return all
}

// Silent returns the condition, on the other coordinates, that some action leaves a state without noise at one of its ends.
func Silent(p *problem.Problem, s problem.State, side int) *expr.Node {
	const rounding = 1e-12
	all, bounds := p.Graph.Const(1), gibbs.Bounds(p.Actions)
	for _, l := range s.Noise {
		lo, hi := expr.Enclose(l.Size, bounds)
		least := AtEnd(lo.Max(hi.Neg()), s, side)
		all = all.Mul(expr.Apply(expr.Not, p.Graph.Const(rounding).Less(least)))
	}
	return all
}
