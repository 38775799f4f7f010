package stencil

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/farfield"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// faces returns those on which the variant's nodes lie.
func (b *builder) faces() (faces []problem.Face) {
	for i := range b.States {
		if outward := b.variant.Held[i]; outward != 0 {
			faces = append(faces, b.far.Face(b.Problem, i, int(outward+1)/2))
		}
	}
	return faces
}

// directionsOn returns the directions at nodes on some faces. On a sticky face the state has no noise, and so no diagonal.
func (b *builder) directionsOn(faces []problem.Face) []direction {
	directions, g := slices.Clone(b.directions), b.Graph
	for k := len(b.States); k < len(directions); k++ {
		switch {
		case slices.ContainsFunc(faces, func(f problem.Face) bool { return f.Sticky && directions[k].offset[f.State] != 0 }):
			b.handToAxes(directions, k, g.Const(1))
		case b.Surrogate && b.variant.Gathered:
			// A mirrored arm at a cut would be a free resource, on which the action could draw without limit.
			b.handToAxes(directions, k, b.input(b.symbol("passes", k), Source{FromPasses, k}, false))
		}
	}
	for _, f := range faces {
		switch d, outward := &directions[f.State], float64(2*f.Side-1); {
		case f.Sticky:
			d.diffusion = g.Const(0)
		case !d.drift.Uses(b.actions) && !b.far.MayGrow(f.State):
			// The mirror would turn an outward drift around, and a controller could steer by that.
			d.drift = d.drift.Scale(outward).Min(g.Const(0)).Scale(outward)
		}
	}
	return directions
}

// handToAxes moves diagonal k onto the axes where a condition holds. That drops the correlation there.
func (b *builder) handToAxes(directions []direction, k int, where *expr.Node) {
	d, zero := &directions[k], b.Graph.Const(0)
	lost := direction{diffusion: where.If(d.diffusion, zero), drift: where.If(d.drift, zero), offset: d.offset}
	for i, x := range d.offset {
		own := &directions[i]
		own.diffusion = own.diffusion.Add(lost.diffusion.Scale(float64(x * x)))
		own.drift = own.drift.Add(lost.drift.Scale(float64(x))).Add(b.skew(lost, i))
	}
	d.diffusion, d.drift = where.If(zero, d.diffusion), where.If(zero, d.drift)
}

// closedArm returns the arm of direction k (0 up, 1 down) that would cross a sticky face, or -1. It leads nowhere.
func closedArm(faces []problem.Face, k int) int {
	for _, f := range faces {
		if f.Sticky && f.State == k {
			return 1 - f.Side
		}
	}
	return -1
}

// silence fixes at 0 the actions to which the noise across a cut is proportional, such as a risky holding. The limits
// say the same, but would leave the rule to search for it.
func (b *builder) silence(faces []problem.Face, spec *gibbs.Spec) {
	zero := b.Graph.Const(0)
	for _, f := range faces {
		if b.far.Kinds[f.State][f.Side] != farfield.Constrained {
			continue
		}
		variance := b.Covariance(f.State, f.State)
		for k, a := range spec.Actions {
			idle := expr.Substitution(map[*expr.Node]*expr.Node{a.Vars[0]: zero})
			if a.Kind != gibbs.Interval || a.Lo.Op != expr.Const || a.Hi.Op != expr.Const || a.Lo.Value > 0 || a.Hi.Value < 0 ||
				variance.Is(0) || !idle(variance).Is(0) {
				continue
			}
			spec.Actions[k] = gibbs.Action{Kind: gibbs.Finite, Vars: a.Vars, Values: []float64{0}, Weights: []float64{1}}
			spec.Q = idle(spec.Q)
			if b.Surrogate {
				spec.Surrogate, spec.Hysteresis = idle(spec.Surrogate), idle(spec.Hysteresis)
			}
			for j, limit := range spec.Limits {
				spec.Limits[j] = idle(limit)
			}
			spec.Limits = slices.DeleteFunc(spec.Limits, func(n *expr.Node) bool { return !n.Uses(b.actions) })
			break
		}
	}
}

// FirstReach is the Reach of the first grids.
const FirstReach = 1e3

// cutActions gives each action the point at which an infinite end is cut. Where an action moves a state in proportion
// to itself, that is where it would cross the state's own length at the rate Reach. This keeps rates, and so rounding,
// alike at every scale of a geometric axis.
func (b *builder) cutActions() []gibbs.Action {
	const furthest = 1e3 // times the usual cut, where the action hardly moves the state
	rate, size := b.scalar(Reach), b.Graph.Const(1)
	for _, state := range b.States {
		size = size.Add(state.Var.Abs())
	}
	actions := slices.Clone(b.Actions)
	for i, a := range actions {
		var reach *expr.Node
		limit := func(coefficient, most *expr.Node) {
			if slope := coefficient.Diff(a.Vars[0]); !slope.Is(0) && !slope.Uses(b.actions) {
				if most = most.Div(slope.Abs()); reach != nil {
					most = most.Min(reach)
				}
				reach = most
			}
		}
		for _, state := range b.States {
			if r := axis.Scale(state); r.Log && a.Kind == gibbs.Interval {
				length := state.Var.Plus(-r.Origin)
				limit(state.Drift, rate.Mul(length))
				for _, noise := range state.Noise {
					limit(noise.Size, expr.Apply(expr.Sqrt, rate).Mul(length))
				}
			}
		}
		if actions[i].Reach = rate.Mul(size); reach != nil {
			actions[i].Reach = reach.Min(actions[i].Reach.Scale(furthest))
		}
	}
	return actions
}
