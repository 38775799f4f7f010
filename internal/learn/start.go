package learn

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	mostQuadraticTerms = 8400 // over all regimes: those of 128 states
	linearizingShare   = 0.6  // of the time
	mostExits          = 0.25 // the share of its paths that a policy may lose to the exits, and still count as keeping away from them
	deterrent          = 10   // an exit that costs this many times the most of v along the paths is not worth the way there
)

// linearized returns the ansatz that starts from the value of the model's linear-quadratic approximation, and the point around
// which that is taken. It reports whether a mode grows there without control, and whether there is such a value at all.
func (t *trainer) linearized() (a Ansatz, center []float64, unstable, ok bool) {
	p, a := t.p, t.ansatz
	terms, states := float64((t.states+1)*(t.states+2)/2), expr.SetOf(pointVars(p)[:t.states]...)
	for _, r := range p.Regimes {
		terms *= float64(len(r.Values))
	}
	quadratic := p.Running.Uses(states)
	if a.Exit = false; p.Horizon > 0 && !quadratic {
		_, form := quadraticForm(p.Terminal, states, nil)
		quadratic = len(form) > 0
	}
	if !quadratic || terms > mostQuadraticTerms || a.Formulas != nil || p.Horizon > 0 && !a.Terminal {
		return a, nil, false, false
	}
	center = t.steadyState()
	smooth := t
	if q := t.convexified(); q != p {
		var err error
		if smooth, err = t.beside(q, t.budget); err != nil {
			return a, nil, false, false
		}
	}
	s := smooth.newStencil(center)
	var cancel context.CancelFunc
	s.ctx, cancel = t.share(linearizingShare)
	defer cancel()
	_, growth, _ := s.closedLoops() // of v = 0, less half the discount
	unstable = growth+t.evaluate([][]float64{center}, s.problem.Discount)[0][0]/2 > roundingFloor
	var coefficient func(k int) *expr.Node
	if p.Horizon > 0 {
		coefficient = s.transient()
	} else if value := s.stationary(); value != nil {
		coefficient = func(k int) *expr.Node { return p.Graph.Const(value[k]) }
	}
	if coefficient == nil {
		return a, nil, false, false
	}
	// D grows as the start does, so that N is a relative correction, and stays one where it has seen no points.
	_, _, a.Fastest = s.closedLoops()
	a.start = s.formula(center, coefficient)
	base := a.base(p)
	level := base.Scale(1 / (rootMeanSquare(t.evaluate(t.testPoints, base)[0]) + tiny))
	a, ok = a.with(p, a.start, expr.Apply(expr.Sqrt, level.Mul(level).Plus(1)))
	return a, center, unstable, ok
}

// convexified returns a problem that has a linearization, and whose policy is a fair one for the model. Finite actions fill their
// range, a bounded action that costs no square gets one, and a process that only exits end gets a discount.
func (t *trainer) convexified() *problem.Problem {
	const faintDiscount = 1e-3
	p, g := t.p, t.p.Graph
	q := *p
	q.Actions = slices.Clone(p.Actions)
	usual := rootMeanSquare(t.evaluate(t.seen, withIdleActions(p, p.Running))[0]) // what an action then costs at its bounds
	for k, a := range q.Actions {
		if a.Kind == gibbs.Finite && len(a.Values) > 1 {
			a = gibbs.Action{Kind: gibbs.Interval, Vars: a.Vars, Lo: g.Const(slices.Min(a.Values)), Hi: g.Const(slices.Max(a.Values))}
			q.Actions[k] = a
		}
		if x := a.Vars[0]; a.Kind == gibbs.Interval && p.Running.Diff(x).Diff(x).Is(0) && finite(a.Hi.Sub(a.Lo).Eval(nil)) {
			share := x.Scale(2).Sub(a.Lo).Sub(a.Hi).Div(a.Hi.Sub(a.Lo))
			q.Running = q.Running.Add(share.Mul(share).Scale(usual))
		}
	}
	if p.Horizon == 0 && p.Discount.Is(0) {
		q.Discount = g.Const(faintDiscount)
	}
	if q.Running == p.Running && q.Discount == p.Discount && !slices.ContainsFunc(p.Actions, func(a gibbs.Action) bool { return a.Kind == gibbs.Finite }) {
		return p
	}
	return &q
}

// steadyState returns the point at which optimal paths would rest, or else the origin or the center of the domain.
func (t *trainer) steadyState() []float64 {
	center := t.centerPoint()
	at := func(state []float64) []float64 { return slices.Concat(state, center[len(state):]) }
	origin := make([]float64, t.states)
	for _, state := range []func() []float64{
		func() []float64 { return riccati.SteadyState(t.p, origin) },
		func() []float64 { return riccati.SteadyState(t.p, center[:t.states]) },
		func() []float64 { return origin },
	} {
		if x := state(); x != nil && t.near(at(x), visitReach) && len(t.inside([][]float64{at(x)})) > 0 {
			return at(x)
		}
	}
	return center
}

// chooseStarts returns the ansatzes that networks are to be tried in, the most promising first.
//
// Least squares on the residual does not tell the solution that stabilizes a plant from those that do not, so it must start
// near it. What the linearization's policy achieves also counts against any later fit, also where its start is not wanted.
func (t *trainer) chooseStarts(wanted bool) []Ansatz {
	if a, ok := t.homogeneous(); ok && wanted {
		t.ansatz = a
	}
	plain := t.ansatz
	a, center, unstable, ok := t.linearized()
	if !ok {
		return []Ansatz{plain}
	}
	whole, axes, seen, testPoints := *t.domain, slices.Clone(t.axes), t.seen, t.testPoints
	t.rest = slices.Clone(center)
	t.wells = slices.DeleteFunc(t.wells, func(well []float64) bool { return t.squaredDistance(well, center) < 1 }) // its policy goes there
	if a.Local = len(a.amounts(t.p)) > 0; a.Local {
		for i := range a.Center {
			center[i] = t.axes[i].to(center[i])
		}
		a.Center = center[:t.states]
		t.localize(center)
		if len(t.probes) == 0 {
			t.testPoints = t.chooseTestPoints()
		}
	}
	var c *candidate
	if t.seen = t.cover(t.rng, t.memory.sample); len(t.seen) > 0 {
		c = t.validateStart(a)
	}
	wanted = wanted && c != nil && (unstable || c.bound < trustedBound*c.scale && t.better == nil)
	switch {
	case wanted && !a.Local:
		return []Ansatz{a, plain}
	case wanted && t.keepsAway(c, axes):
		return []Ansatz{a}
	case len(t.probes) == 0 && a.Local:
		t.achieved = nil
	}
	*t.domain, t.axes, t.seen, t.testPoints = whole, axes, seen, testPoints
	t.best, t.confirmed, t.life, t.gain = nil, false, 1, 1
	return []Ansatz{plain}
}

// keepsAway reports whether a candidate's paths seldom leave the domain, and no exit would be worth taking on purpose.
func (t *trainer) keepsAway(c *candidate, axes []axis) bool {
	const sample = 1024 // points of the boundary
	if !(c.exited < mostExits) || !finite(c.bound) {
		return false
	}
	// The jumps out of the domain are as long as its ranges call for, and not only as the paths are wide.
	narrow := t.axes
	t.axes = axes
	edge := t.edge(t.rng, sample, func(n int) [][]float64 { return pick(t.rng, c.seen, n) })
	t.axes = narrow
	_, paid := t.end(edge)
	costly := deterrent * vec.Largest(c.values(pick(t.rng, c.seen, sample)))
	for j, value := range c.values(edge) {
		if !(paid[j] >= min(value, costly)) {
			return false
		}
	}
	return len(edge) > 0
}

// validateStart validates the value G of an ansatz, with no network. That also finds the problem's scales.
func (t *trainer) validateStart(a Ansatz) *candidate {
	c := t.constant(a)
	c.design.Family, c.seen, c.leastBound = "constant", t.seen, math.Inf(1)
	if t.validate(c); c.rounds == 0 {
		return nil
	}
	if a.started() && !t.done() && finite(c.bound) { // the first paths knew none of the scales
		t.best = nil
		t.validate(c)
	}
	return c
}
