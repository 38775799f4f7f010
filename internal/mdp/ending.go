package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// shortestPaths solves a chain with a factor of 1 in which every state can end, and never ending costs infinitely much.
// Policy iteration is sure to converge there if it starts from a policy that ends, and keeps to such policies.
func (c *Chain) shortestPaths(ctx context.Context, v []float64, goal chain.Goal) ([]int32, chain.Outcome, error) {
	first, err := c.firstPolicy(ctx, v, goal)
	if err != nil {
		return nil, chain.Outcome{Gap: math.Inf(1)}, err
	}
	on := &ending{c, first}
	c.loosest = min(c.loosest, 1e-5) // an error larger than a loop's cost makes the loop look good
	choice, out, err := c.newton(ctx, on, v, goal)
	if err == nil && out.Stalled && out.Proven && !goal.Rough {
		// A proof must allow for the slowest of the policies that tie, which may take 1e15 steps. An estimate need not.
		goal.Rough = true
		if _, rough, err := c.newton(ctx, on, v, goal); err == nil && !rough.Stalled {
			out.Gap, out.Proven, out.Stalled = rough.Gap, false, false
		}
	}
	if choice == nil {
		return nil, out, err
	}
	if goal.Tau == 0 && err == nil {
		_, _, err = on.Improve(chain.Policy{Field: v}, chain.Averages{Residual: c.Start(), Damping: 1})
	}
	return on.proper, out, err
}

// firstPolicy returns a policy that ends, and sets v near its value. Just any such policy may take 1e300 steps, so it takes
// the optimum under a slight discount, made slighter until the process mostly ends before it fades.
func (c *Chain) firstPolicy(ctx context.Context, v []float64, goal chain.Goal) ([]int32, error) {
	clear(v)
	var choice []int32
	for _, rate := range []float64{1e-6, 1e-10, 1e-14} {
		m := *c.MDP
		m.Factor = 1 - rate
		d, rates := New(&m, c.pool), c.Start()
		d.loosest = c.loosest
		_, _, err := d.newton(ctx, d, v, chain.Goal{Tau: goal.Tau, Share: 1e-3, Rough: true, Progress: goal.Progress})
		if c.loosest = d.loosest; err != nil {
			return nil, err
		}
		vec.Fill(rates, rate)
		fades, err := d.Evaluate(ctx, c.Start(), rates, chain.Accuracy{Tol: 0.1})
		if choice = d.choice; fades < 0.5 || err != nil {
			return choice, err
		}
	}
	g, reached := newGraph(c.MDP), terminal(c.MDP)
	g.attract(reached, func(k int32) bool { return choice[g.owner[k]] == k }, nil)
	g.attract(reached, func(int32) bool { return true }, choice)
	return choice, nil
}

// An ending is a chain whose damped policies all end. A greedy policy can fail to only where a loop costs less than the error
// in the field, and then the states of that loop go back to the actions they had.
type ending struct {
	*Chain
	proper []int32 // the last pure policy that ended
}

func (e *ending) Improve(p chain.Policy, out chain.Averages) (lo, hi float64, err error) {
	if lo, hi, err = e.Chain.Improve(p, out); !e.pure || out.Damping == 0 {
		return lo, hi, err
	}
	for again := true; again; {
		again = false
		for _, state := range slices.Concat(e.picked.Closed()...) {
			if s := int(state); e.choice[s] != e.proper[s] {
				e.pick(s, e.proper[s])
				e.picked.Changed()
				e.picked.Drifts(out.Residual[s:s+1], s, p.Field)
				out.Residual[s] += e.cost(e.proper[s]) - e.picked.Kill[s]*p.Field[s]
				again = true
			}
		}
	}
	copy(e.proper, e.choice)
	return lo, hi, err
}
