package stencil

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A difference is one direction's part of a kernel.
type difference struct {
	term      *expr.Node    // of Q
	surrogate *expr.Node    // of the surrogate
	rates     [2]*expr.Node // of its arms under the policy, for the finishing program
	valid     *expr.Node    // likewise: whether a trial stands
}

// arms returns the lengths of the two arms of direction k, in steps.
func (b *builder) arms(k int) (p, m *expr.Node) {
	arms := [2]*expr.Node{b.Graph.Const(1), b.Graph.Const(1)}
	for side := range arms {
		if k < len(b.States) {
			arms[side] = b.gap(k, side)
		}
		if band := 2*k + side; b.variant.Gathered {
			arms[side] = arms[side].Mul(b.input(b.symbol("cut", band), Source{FromCut, band}, false))
		}
	}
	return arms[0], arms[1]
}

// A parabola is that through a node and the ends of its arms, of lengths p and m.
type parabola struct{ p, m, perUp, perDown *expr.Node }

func newParabola(p, m *expr.Node) parabola {
	one := p.Graph().Const(1)
	return parabola{p, m, one.Div(p.Mul(p.Add(m))), one.Div(m.Mul(p.Add(m)))}
}

// derivatives returns those at the node, if the parabola rises by up and down along the arms.
func (a parabola) derivatives(up, down *expr.Node) (first, second *expr.Node) {
	if a.p.Is(1) && a.m.Is(1) {
		return up.Sub(down).Scale(0.5), up.Add(down)
	}
	return up.Mul(a.perUp.Mul(a.m)).Sub(down.Mul(a.perDown.Mul(a.p))), up.Mul(a.perUp.Scale(2)).Add(down.Mul(a.perDown.Scale(2)))
}

// rates returns those of the arms in diffusion·v″ + drift·v′.
func (a parabola) rates(diffusion, drift *expr.Node) [2]*expr.Node {
	return [2]*expr.Node{
		diffusion.Mul(a.perUp.Scale(2)).Add(drift.Mul(a.perUp.Mul(a.m))),
		diffusion.Mul(a.perDown.Scale(2)).Sub(drift.Mul(a.perDown.Mul(a.p))),
	}
}

// difference discretizes e·v″ + β·v′ along direction k, where v rises by up and down over arms of lengths p and m.
// It is the derivative of the parabola through the three points, so the arms have the rates
//
//	(2e + β·m)/(p·(p + m))  and  (2e - β·p)/(m·(p + m)).
//
// Neither is negative once the diffusion e is raised to β·p/2 and -β·m/2. The closed arm, if that is 0 or 1, has no rate.
func (b *builder) difference(k int, d direction, rises [2]*expr.Node, closed int) difference {
	g := b.Graph
	if closed >= 0 {
		rises[closed] = g.Const(0)
	}
	one, bounds := g.Const(1), gibbs.Bounds(b.Actions)
	p, m := b.arms(k)
	excess, share := b.variant.Excess && !d.diffusion.Is(0), 0.5
	if excess {
		share = 1 // as on the grid of half the cells
	}
	need := func(most, least *expr.Node) *expr.Node {
		if most == least && p == m {
			return most.Abs().Mul(p.Scale(share))
		}
		return most.Mul(p.Scale(share)).Max(least.Mul(m.Scale(-share)))
	}
	controlled := d.drift.Uses(b.actions) || d.diffusion.Uses(b.actions)
	e, raised := d.diffusion, b.variant.Scheme == Upwind || b.variant.Scheme == Trial && !controlled
	slowest, fastest := d.drift, d.drift
	if b.variant.Scheme != Central && (b.variant.Scheme == LaxFriedrichs || b.uses(d.drift, gibbs.Ball)) {
		// Diffusion enough for every action leaves Q free of kinks, for which a ball would need a search.
		slowest, fastest = expr.Enclose(d.drift, bounds)
		raised = true
	}
	if raised && !d.drift.Is(0) {
		least := need(fastest, slowest)
		if excess {
			// Raising hides the true diffusion, and extrapolation then removes both. This adds as much again.
			least = least.Min(e.Add(least.Scale(0.5)))
		}
		e = e.Max(least)
	}

	through := newParabola(p, m)
	first, second := through.derivatives(rises[0], rises[1])
	diffusion, drift := b.mean(e), b.mean(d.drift)
	out := difference{term: e.Mul(second).Add(d.drift.Mul(first)), valid: one, rates: through.rates(diffusion, drift)}
	if closed >= 0 {
		out.rates[closed] = g.Const(0)
	}
	smooth := d
	if d.surrogate != nil {
		smooth = *d.surrogate
	}
	out.surrogate = smooth.diffusion.Mul(second).Add(smooth.drift.Mul(first))
	if b.variant.Scheme != Central {
		for side, rate := range out.rates {
			out.rates[side] = rate.Max(g.Const(0)) // against rounding
		}
	}
	if b.variant.Scheme != Trial || raised || d.drift.Is(0) {
		return out
	}

	// A trial stands where no action needs added diffusion. At temperature 0 it also stands where the minimizer needs
	// none and v″ ≥ 0, for then added diffusion only makes the other actions worse.
	weakest, _ := expr.Enclose(e, bounds)
	least, most := expr.Enclose(d.drift, bounds)
	out.valid = expr.Apply(expr.LessEqual, need(most, least), weakest)
	switch {
	case !b.variant.Soft:
		chosen := expr.Apply(expr.LessEqual, need(drift, drift), diffusion)
		out.valid = expr.Apply(expr.Or, out.valid, expr.Apply(expr.And, chosen, expr.Apply(expr.LessEqual, g.Const(0), second)))
	case !b.uses(d.drift, gibbs.Finite, gibbs.Interval) && !e.Uses(b.actions):
		const deviations = 7 // beyond them a Gaussian has a mass of 1e-12
		variance := b.mean(d.drift.Mul(d.drift)).Sub(drift.Mul(drift)).Max(g.Const(0))
		tail := expr.Apply(expr.Sqrt, variance).Scale(deviations)
		out.valid = expr.Apply(expr.LessEqual, need(drift.Add(tail), drift.Sub(tail)), e)
	}
	return out
}

// uses reports whether n mentions an action of one of the kinds.
func (b *builder) uses(n *expr.Node, kinds ...gibbs.Kind) bool {
	return slices.ContainsFunc(b.Actions, func(a gibbs.Action) bool {
		return slices.Contains(kinds, a.Kind) && n.Uses(expr.SetOf(a.Vars...))
	})
}
