package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	maxSegments  = 10   // of one range; sorting their ends takes the square of this many operations
	leastBend    = 1e-3 // the rise of a quadratic energy over the range, below which the Gaussian's moments cancel
	maxOffset    = 1e5  // the squared distance of its mode from the range, in half widths, above which they cancel too
	maxExponent  = 300  // keeps exponentials, and products of two, clear of underflow and overflow
	seriesBelow  = 0.1  // the rise of a linear energy below which its recurrence cancels, and a series is used
	seriesDegree = 8    // reaches rounding error at seriesBelow
)

// A segment is a part of an action's range on which the energy and the features are polynomials of degree 2 at most.
// Its weight is w = exp(least - energy).
type segment struct {
	lo, hi   *node
	energy   []*node
	features [][]*node

	least   *node
	moments []*node // the integrals of w, w·a and w·a²
	logs    *node   // the integral of w·ln w
	reach   *node   // how far away the point is from which the moments are measured: they lose its square in accuracy
}

// truncated averages over one action whose energy is piecewise linear or quadratic, so that its law is a mixture of
// truncated exponentials or Gaussians. The divergence follows the means. The formulas are trusted where they do not cancel.
func (p *plan) truncated(t task, features []*node) (results []*node, trusted *node) {
	a, roomy := newSolver(t.actions[0]).narrow(t.limits)
	if roomy.Is(0) || a.density != nil && a.Kind != Normal {
		return nil, p.g.Const(0)
	}
	energy, scale := t.cost, a.width().Scale(0.5)
	if a.density != nil {
		energy, features, scale = energy.Sub(a.density), append(slices.Clip(features), a.density), scale.Min(p.g.Const(a.SD))
	}
	segments, ok := newSolver(a).segments(energy, features)
	if !ok {
		return nil, p.g.Const(0)
	}
	least, trusted := p.g.Const(math.Inf(1)), roomy
	for _, s := range segments {
		if s.energy[2].Is(0) {
			s.exponential()
		} else {
			s.gaussian(p)
			trusted = both(trusted, p.g.Const(leastBend).Less(s.energy[2].Mul(scale.Mul(scale))))
		}
		least = s.least.Min(least)
	}
	sums := slices.Repeat([]*node{p.g.Const(0)}, 2+len(features))
	for _, s := range segments {
		drop := least.Sub(s.least)
		if len(segments) == 1 {
			drop = p.g.Const(0)
		}
		weight := expr.Apply(expr.Exp, drop.Max(p.g.Const(-maxExponent)))
		trusted = both(trusted, weight.Mul(s.reach.Mul(s.reach)).Less(scale.Mul(scale).Scale(maxOffset)))
		parts := []*node{s.moments[0], s.logs.Add(drop.Mul(s.moments[0]))}
		for _, c := range s.features {
			parts = append(parts, c[0].Mul(s.moments[0]).Add(c[1].Mul(s.moments[1])).Add(c[2].Mul(s.moments[2])))
		}
		for k, part := range parts {
			sums[k] = sums[k].Add(weight.Mul(part))
		}
	}
	means, kl := normalize(sums[0], sums[1], sums[2:])
	if a.density == nil {
		return append(means, kl.Add(expr.Apply(expr.Log, t.actions[0].width()))), trusted
	}
	return append(means[:len(means)-1], kl.Sub(means[len(means)-1])), trusted
}

// narrow returns the action with its range cut down by limits that are linear in it, and whether more than a point is left.
func (s solver) narrow(limits []*node) (a factor, roomy *node) {
	a = s.action
	for _, limit := range limits {
		f, ok := s.read(limit)
		c, linear := s.polynomial(f, 1)
		if !ok || !linear {
			return a, s.g.Const(0)
		}
		edge := c[0].Neg().Div(c[1])
		a.Lo, a.Hi = negative(c[1]).If(a.Lo.Max(edge), a.Lo), positive(c[1]).If(a.Hi.Min(edge), a.Hi)
	}
	size := a.Lo.Abs().Min(a.Hi.Abs()).Add(s.action.width().Min(s.g.Const(1)))
	return a, size.Scale(solvedRounding).Less(a.width())
}

// segments cuts the range at the kinks, in order.
func (s solver) segments(energy *node, features []*node) ([]*segment, bool) {
	nodes := append([]*node{energy}, features...)
	kinks, ok := s.kinks(nodes...)
	if kinks = s.distinct(kinks); !ok || len(kinks) >= maxSegments {
		return nil, false
	}
	cuts := each(kinks, func(x *node) *node { return isNumber(x).If(s.action.clamp(x), s.action.Lo) })
	for i := range cuts {
		for j := i; j > 0; j-- {
			cuts[j-1], cuts[j] = cuts[j-1].Min(cuts[j]), cuts[j-1].Max(cuts[j])
		}
	}
	cuts = slices.Concat([]*node{s.action.Lo}, cuts, []*node{s.action.Hi})
	expand := expr.Expander(s.a.Vars(), nil)
	var segments []*segment
	for j := 1; j < len(cuts); j++ {
		var polynomials [][]*node
		for _, n := range each(nodes, s.freeze(cuts[j-1].Add(cuts[j]).Scale(0.5))) {
			c := slices.Repeat([]*node{s.g.Const(0)}, 3)
			for _, term := range expand(n) {
				if len(term.Atoms) > 2 || slices.ContainsFunc(term.Atoms, func(atom *node) bool { return atom != s.a }) {
					return nil, false
				}
				c[len(term.Atoms)] = term.Coef
			}
			polynomials = append(polynomials, c)
		}
		segments = append(segments, &segment{lo: cuts[j-1], hi: cuts[j], energy: polynomials[0], features: polynomials[1:]})
	}
	return segments, true
}

// freeze returns a function that makes each kink take, at all actions, the branch that it takes at x.
func (s solver) freeze(x *node) func(*node) *node {
	there := expr.Substitution(map[*node]*node{s.a: x})
	var frozen func(*node) *node
	frozen = expr.Rewriter(func(n *node) *node {
		switch axis, tabulated := tableAxis(n, s.a.Vars()); {
		case !n.Uses(s.a.Vars()):
			return n
		case tabulated:
			return frozenTable(n, axis, there(n.Args[axis]), frozen)
		case n.Op == expr.If:
			return there(n.Args[0]).If(frozen(n.Args[1]), frozen(n.Args[2]))
		case n.Op != expr.Floor && !slices.Contains(kinkOps, n.Op):
			return nil
		case n.Op == expr.Floor || kinkAt(n).jumps:
			return there(n)
		}
		k := kinkAt(n)
		first := positive(there(k.level))
		if n.Op == expr.Min {
			first = negative(there(k.level))
		}
		return first.If(frozen(k.branches[0]), frozen(k.branches[1]))
	})
	return frozen
}

func (s *segment) energyAt(x *node) *node {
	return s.energy[2].Mul(x).Add(s.energy[1]).Mul(x).Add(s.energy[0])
}

// exponential integrates a linear energy. With a = low + step·u it rises by b·u for u from 0 to 1.
// The integrals of exp(-b·u)·u^k follow from each other: upward in k for large b, and downward from a series for small b.
func (s *segment) exponential() {
	g, slope, width := s.lo.Graph(), s.energy[1], s.hi.Sub(s.lo)
	low, step, b := negative(slope).If(s.hi, s.lo), negative(slope).If(width.Neg(), width), slope.Abs().Mul(width)
	far, inverse := expr.Apply(expr.Exp, b.Min(g.Const(maxExponent)).Neg()), g.Const(1).Div(b)
	var up, down [3]*node
	up[0] = g.Const(1).Sub(far).Mul(inverse)
	up[1] = up[0].Sub(far).Mul(inverse)
	up[2] = up[1].Scale(2).Sub(far).Mul(inverse)
	down[2] = g.Const(0)
	for k := float64(seriesDegree); k >= 0; k-- {
		down[2] = down[2].Mul(b).Scale(-1 / (k + 1)).Plus(1 / (k + 3))
	}
	down[1] = down[2].Mul(b).Add(far).Scale(0.5)
	down[0] = down[1].Mul(b).Add(far)
	for k := range up {
		up[k] = b.Less(g.Const(seriesBelow)).If(down[k], up[k]).Mul(width)
	}
	s.least, s.logs, s.reach = s.energyAt(low), b.Mul(up[1]).Neg(), g.Const(0)
	s.shift(low, step, up)
}

// shift sets the moments from those of u, where a = origin + step·u.
func (s *segment) shift(origin, step *node, u [3]*node) {
	first := origin.Mul(u[0]).Add(step.Mul(u[1]))
	s.moments = []*node{u[0], first, origin.Mul(first.Add(step.Mul(u[1]))).Add(step.Mul(step).Mul(u[2]))}
}

// gaussian integrates a convex quadratic energy. With a = mode + step·z the weight is exp(-z²) from near to far, scaled
// by its peak there so that nothing underflows. With the energy pa + a²/2, -τ times the log of the mean weight is the
// h_τ(p) of the paper's Lemma 5.3.
func (s *segment) gaussian(p *plan) {
	zero, root := p.g.Const(0), expr.Apply(expr.Sqrt, s.energy[2])
	unit := p.g.Const(1).Div(root)
	mode := s.energy[1].Mul(unit.Mul(unit).Scale(-0.5))
	above, below := s.lo.Sub(mode).Mul(root), mode.Sub(s.hi).Mul(root)
	near, far := above.Max(below), above.Min(below).Neg()
	tails := p.add([]*node{near.Abs(), far}, 2, func(*settings) kernel { return scaledTails }).outs
	inside, outside := near.Min(zero), near.Max(zero)
	fall := func(x *node) *node { return expr.Apply(expr.Exp, x.Min(p.g.Const(maxExponent)).Neg()) }
	atNear := fall(inside.Mul(inside))
	atFar := atNear.Mul(fall(s.hi.Sub(s.lo).Mul(root).Mul(near.Add(far))))
	half := unit.Scale(0.5)
	var z [3]*node
	beyond := negative(near).If(p.g.Const(2).Sub(atNear.Mul(tails[0])), tails[0])
	z[0] = beyond.Sub(atFar.Mul(tails[1])).Mul(half.Scale(math.SqrtPi))
	z[1] = atNear.Sub(atFar).Mul(half)
	z[2] = near.Mul(atNear).Sub(far.Mul(atFar)).Mul(half).Add(z[0].Scale(0.5))
	s.least, s.logs, s.reach = s.energyAt(mode.Max(s.lo).Min(s.hi)), outside.Mul(outside).Mul(z[0]).Sub(z[2]), outside.Mul(unit)
	s.shift(mode, above.Less(below).If(unit.Neg(), unit), z)
}

func scaledTails(n int, args, out [][]float64) {
	for k, z := range args {
		vec.Erfcx(out[k][:n], z)
	}
}
