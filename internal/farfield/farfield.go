// Package farfield says what stands in for the rest of an unbounded range, beyond the place where a grid cuts it.
package farfield

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Kind is a condition at a cut.
type Kind string

// The conditions.
const (
	// Constrained keeps the state in, as a problem.Face does, so that the cut supplies nothing for free.
	Constrained Kind = "constrained"
	// Outflow lets the drift point outward, and the state then rests on the cut. It serves an infinite end where every
	// action that moves the state is bounded or costly, so nothing is to be had for free. Holding the state in would select
	// the solution of the equation that stabilizes it, even where letting it go costs less.
	Outflow Kind = "outflow"
	// Absorbing ends the process for nothing. It serves where no discount makes up for reflection, which would bring
	// back every path that runs off for good.
	Absorbing Kind = "absorbing"
)

// Conditions are those at each open end of a problem.
type Conditions struct {
	*coeff.Reader
	Kinds     [][2]Kind // by state and side; empty at an end that is not open
	Regulated []int     // see regulated
	Quadratic bool      // likewise
}

// Choose picks the conditions from the model's expressions.
func Choose(r *coeff.Reader) *Conditions {
	c := &Conditions{Reader: r, Kinds: make([][2]Kind, len(r.States))}
	c.Regulated, c.Quadratic = c.regulated()
	for i, s := range r.States {
		regulated := slices.Contains(c.Regulated, i)
		for side, end := range s.Ends {
			switch {
			case end.Kind != problem.Open:
			case r.Horizon == 0 && !r.Average && r.Recursion == nil && !regulated && c.mayRunOff(i, side):
				c.Kinds[i][side] = Absorbing
			case (regulated || r.Horizon == 0 && r.Bounds(c.beyond(i, side)).Discount > 0) && math.IsInf(s.Range[side], 0) && c.paysToSteer(s):
				c.Kinds[i][side] = Outflow
			default:
				c.Kinds[i][side] = Constrained
			}
		}
	}
	return c
}

// beyond returns the box in which a state is far out toward one of its ends.
func (c *Conditions) beyond(state, side int) coeff.Box {
	box, s := c.Ranges(), c.States[state]
	near := min(s.Range[1]-s.Range[0], 1) / farFactor // a finite end
	if other := s.Range[1-side]; math.IsInf(s.Range[side], 0) {
		if near = math.Copysign(farFactor, s.Range[side]); coeff.Finite(other) {
			near = other + near*(1+math.Abs(other))
		}
		box[state][1-side] = near
	} else {
		box[state][1-side] = s.Range[side] + near
	}
	return box
}

// mayRunOff reports whether a path may leave toward an end for good, at a finite cost and with no discount to rely on.
// It may not at the finite end of a resource that actions use up for their own gain, such as wealth.
func (c *Conditions) mayRunOff(state, side int) bool {
	s, actions, far := c.States[state], expr.SetOf(c.ActionVars()...), c.Bounds(c.beyond(state, side))
	resource := coeff.Finite(s.Range[side]) && s.Drift.Uses(actions) && c.Running.Uses(actions)
	return !(far.Discount > 0) && !(far.Cost > 0 && c.Bounds(c.Ranges()).Cost > 0) && !resource
}

// paysToSteer reports whether actions move a state's drift, and each of those is bounded or has a running cost that rises
// toward its infinite ends. Consumption does not, and so could be borrowed forever from a cut that let it.
func (c *Conditions) paysToSteer(s problem.State) bool {
	const near, far = 1e3, 1e6 // two sizes of an action, both beyond any that is likely to be best
	at := map[*expr.Node]float64{}
	for _, v := range slices.Concat(c.Vars(), c.ActionVars()) {
		at[v] = 1 / math.Phi // no round number, at which a coefficient might vanish
	}
	for _, a := range c.Actions {
		v := a.Vars[0]
		for side, end := range []*expr.Node{a.Lo, a.Hi} {
			if sign := float64(2*side - 1); coeff.Unbounded(a) && end.Is(math.Inf(2*side-1)) && s.Drift.Uses(v.Vars()) {
				at[v] = sign * near
				cost := c.Running.Eval(at)
				at[v] = sign * far
				if !(c.Running.Eval(at) > cost) && !math.IsInf(cost, 1) {
					return false
				}
				at[v] = 1 / math.Phi
			}
		}
	}
	return s.Drift.Uses(expr.SetOf(c.ActionVars()...))
}

// End returns one end of a state as a grid treats it.
func (c *Conditions) End(state, side int) problem.End {
	if c.Kinds[state][side] == Absorbing {
		return problem.End{Kind: problem.Exit, Amount: c.Graph.Const(0)}
	}
	return c.States[state].Ends[side]
}

// sinkShare is the rate at which a state may sink through a geometric cut, as a share of the rate of discounting.
const sinkShare = 1e-3

// Face returns one face of a state of p as a grid treats it. Only the coefficients of p may differ from the problem's.
func (c *Conditions) Face(p *problem.Problem, state, side int) problem.Face {
	f := p.Face(state, side)
	if c.Kinds[state][side] == Outflow {
		f.Limits, f.Sticky = nil, true
	}
	// A cake that earns no interest can be held only by eating nothing, at an infinite cost. So at a geometric cut the state
	// may sink, though at a rate that is no gain beside what it is worth elsewhere.
	s, actions := p.States[state], expr.SetOf(p.ActionVars()...)
	if scale := axis.Scale(s); scale.Log && side == 0 && c.Kinds[state][side] == Constrained && f.Sticky && len(f.Limits) > 0 && s.Drift.Uses(actions) {
		rate := max(c.Bounds(c.Ranges()).Discount, 0)
		if p.Horizon > 0 {
			rate += 1 / p.Horizon
		}
		f.Limits[0] = f.Limits[0].Sub(s.Var.Plus(-scale.Origin).Scale(sinkShare * rate))
	}
	return f
}
