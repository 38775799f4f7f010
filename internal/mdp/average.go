package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	tieAims       = 16   // actions whose Q differ by less than this many times the residual aimed at are tied
	meanShare     = 1e-8 // the gap of the long-run mean of the relative values
	maxCenterings = 100  // each improves the relative values, and two are usual
)

// SolveAverage finds the best long-run average from each state of a chain whose factor is 1, with a policy that attains it and
// that policy's relative values. Among such policies it takes one whose relative values are best (Veinott, Ann. Math. Statist. 37,
// 1966), which makes them unique. They are NaN if they could not be found.
func (c *Chain) SolveAverage(ctx context.Context, goal chain.Goal) (*Result, chain.Outcome, error) {
	g, err := c.gains(ctx, goal, true)
	if err != nil {
		return nil, chain.Outcome{}, err
	}
	r := &Result{MDP: c.MDP, Value: c.signed(g.cost), Weight: g.weight}
	r.Relative, r.RelativeError = slices.Repeat([]float64{math.NaN()}, c.Size()), math.Inf(1)
	switch {
	case g.Stalled:
	case g.whole != nil:
		err = c.center(ctx, r, g.whole, nil)
	default:
		err = c.relate(ctx, r, g, goal)
	}
	if err != nil {
		return nil, chain.Outcome{}, err
	}
	if r.Choice = c.likeliest(r.Weight); goal.Tau == 0 {
		r.Weight = nil
	}
	return r, g.Outcome, nil
}

// relate finds the relative values where the average may differ between states. They are those of the MDP that has only
// the actions that keep the best average, with that average taken from the costs.
func (c *Chain) relate(ctx context.Context, r *Result, g *gains, goal chain.Goal) error {
	goal.Gap, goal.Share = max(wanted(goal, g.cost), g.noise), 0
	keep, doubtful := g.conserving(goal.Tau)
	if err := c.relateWithin(ctx, r, g, keep, goal); err != nil || !doubtful {
		return err
	}
	// An action that loses less than rounding at each step may lose much in the long run.
	only, err := c.Following(r.Weight, goal.Tau)
	if err != nil {
		return err
	}
	own, err := only.gains(ctx, chain.Goal{Gap: goal.Gap}, false)
	if err != nil {
		return err
	}
	if vec.Axpy(own.cost, -1, g.cost); vec.Largest(own.cost) <= goal.Gap {
		return nil
	}
	for k := range keep {
		keep[k] = g.internal[k] || g.weight[k] > 0
	}
	return c.relateWithin(ctx, r, g, keep, goal)
}

// conserving marks the pairs after which the expected best average is no worse. It reports whether any is marked only because its
// loss is within the gap.
func (g *gains) conserving(tau float64) (keep []bool, doubtful bool) {
	keep, closed := make([]bool, len(g.Action)), make([]bool, g.Size())
	for _, set := range g.sets {
		// With entropy, leaving later always gains where staying ties with leaving, so no policy that leaves is best.
		if tau > 0 && !g.anyPair(set, func(k int32) bool { return g.weight[k] > 0 && !g.internal[k] }) {
			mark(closed, set)
		}
	}
	for i, set := range g.sets {
		if tau > 0 && !closed[set[0]] && g.staying[i] <= g.cost[set[0]]+2*g.Gap {
			g.eachPair(set, func(k int32) { g.internal[k] = false }) // nor is any that waits
			mark(closed, set)
		}
	}
	least, most := vec.Range(g.cost)
	for k, s := range g.owner {
		if keep[k] = g.internal[k] || g.weight[k] > 0; keep[k] || closed[s] {
			continue
		}
		next, probability := g.Row(k)
		loss, moving := 0.0, 0.0
		for e, j := range next {
			if g.cost[j] != g.cost[s] {
				loss, moving = loss+probability[e]*(g.cost[j]-g.cost[s]), moving+probability[e]
			}
		}
		keep[k] = loss <= 2*g.Gap*moving
		doubtful = doubtful || keep[k] && least < most
	}
	return keep, doubtful
}

func (c *Chain) relateWithin(ctx context.Context, r *Result, g *gains, keep []bool, goal chain.Goal) error {
	m, original := restrict(c.MDP, keep, goal.Tau)
	known := make([]float64, len(original))
	for pair, k := range original {
		m.Reward[pair], known[pair] = m.Reward[pair]-c.sign*g.cost[g.owner[k]], g.weight[k]
	}
	part, err := c.derive(m, goal.Tau > 0)
	if err != nil {
		return err
	}
	it := newGainIteration(part, goal, make([]int32, c.Size()), 1)
	it.known, it.slack = known, 2*g.Gap+aimShare*goal.Gap
	r.Weight, r.RelativeError = g.weight, math.Inf(1)
	vec.Fill(r.Relative, math.NaN())
	if settled, err := it.solve(ctx, true); !settled || err != nil {
		return err
	}
	// The error of the average is paid at each step before a recurrent class.
	it.poisson.adopt()
	transient := part.Start()
	if _, err := it.poisson.matrix.Solve(ctx, transient, slices.Repeat([]float64{1}, c.Size()), roughSolve); err != nil {
		return err
	}
	err = c.center(ctx, r, it, original)
	r.RelativeError += g.Gap * vec.Largest(transient)
	return err
}

// center sets the policy and the relative values, from a solution h of the optimality equation on the pairs in original, or on
// all. Once h has been centered, other actions may be best, so it goes on until centering moves all states alike.
func (c *Chain) center(ctx context.Context, r *Result, it *gainIteration, original []int32) error {
	for round := 1; ; round++ {
		base := int32(-1)
		if it.known == nil {
			base = it.poisson.anchors[0]
		}
		h := it.field.less(base)
		if !(vec.Largest(h)+it.moved < math.Inf(1)) {
			return nil
		}
		field, refinable := it.field.(*doubled)
		noise := 0.0
		if it.goal.Tau > 0 || it.known != nil {
			var err error
			if noise, err = it.poisson.sensitivity(ctx); err != nil {
				return err
			}
		}
		shift, gap, err := it.centering(ctx, h)
		if err != nil {
			return err
		}
		if r.Weight = slices.Clone(it.weight); original != nil {
			r.Weight = scatter(it.weight, original, len(c.Action))
		}
		for s, x := range h {
			r.Relative[s] = c.sign*(x+shift[s]) + 0
		}
		r.RelativeError = 2*it.moved + noise + gap + it.aim
		least, most := vec.Range(shift)
		if most-least <= 2*r.RelativeError || !refinable || it.goal.Tau > 0 || it.forced() || round == maxCenterings {
			return nil
		}
		field.add(shift)
		it.poisson.adopt()
		if settled, err := it.iterate(ctx, patientSteps, true); !settled || err != nil {
			return err
		}
	}
}

// centering returns what turns h into relative values, with a bound on its error. A policy that takes only the best actions of h
// has the relative values h less their long-run mean. So making that mean as large as it can be is one more problem of the
// long-run average, whose policy it adopts.
func (it *gainIteration) centering(ctx context.Context, h []float64) (shift []float64, gap float64, err error) {
	var m *data.MDP
	var tied []int32
	if it.goal.Tau > 0 {
		m = blended(it.MDP, it.weight, 0)
	} else {
		keep := make([]bool, len(it.q))
		for s := range h {
			for k := it.First[s]; k < it.First[s+1]; k++ {
				keep[k] = it.q[k] <= it.own[s]+tieAims*it.aim
			}
		}
		m, tied = restrict(it.MDP, keep, 0)
	}
	_, scale := math.Frexp(vec.Largest(h))
	m.Minimize = true
	for s, x := range h {
		vec.Fill(m.Reward[m.First[s]:m.First[s+1]], math.Ldexp(-x, -scale))
	}
	among, err := it.derive(m, false)
	if err != nil {
		return nil, 0, err
	}
	mean, err := among.gains(ctx, chain.Goal{Share: meanShare, Local: meanShare}, false)
	if err != nil {
		return nil, 0, err
	}
	if tied != nil && !mean.Stalled {
		copy(it.weight, scatter(mean.weight, tied, len(it.weight)))
	}
	for s, x := range mean.cost {
		mean.cost[s] = math.Ldexp(x, scale)
	}
	return mean.cost, math.Ldexp(mean.Gap, scale) + 0x1p-50*vec.Largest(mean.cost), nil
}

// scatter returns n numbers, with each of values at its place and 0 elsewhere.
func scatter(values []float64, places []int32, n int) []float64 {
	all := make([]float64, n)
	for i, k := range places {
		all[k] = values[i]
	}
	return all
}
