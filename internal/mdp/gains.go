package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// The process stays in one end component in the end, or reaches a terminal state, whose average is 0. So the least average
// cost is found in two parts: that of staying in each component, and then the way to the components whose expected average is
// least (de Alfaro, Formal Verification of Probabilistic Systems, 1997).

// gains are the least long-run average costs of an MDP.
type gains struct {
	*graph
	chain.Outcome
	cost   []float64 // by state
	weight []float64 // by pair: a policy that attains them
	noise  float64   // a gap that is only rounding

	sets     [][]int32 // the end components
	internal []bool    // by pair: it stays in one
	staying  []float64 // by component: the least average within it

	whole *gainIteration // on the MDP itself, if that is weakly communicating
}

// derive returns the chain of a changed copy of c's MDP, if the memory allows it.
func (c *Chain) derive(m *data.MDP, soft bool) (*Chain, error) {
	spare, err := spend(c.Spare, m, soft)
	if err != nil {
		return nil, err
	}
	d := New(m, c.pool)
	d.Spare = spare
	return d, nil
}

// gains finds the least averages of a chain whose factor is 1. With polish, whole has accurate relative values too.
func (c *Chain) gains(ctx context.Context, goal chain.Goal, polish bool) (*gains, error) {
	g := &gains{graph: newGraph(c.MDP), internal: slices.Repeat([]bool{true}, len(c.Action))}
	g.sets = g.endComponents(g.internal)
	err := g.solve(ctx, c, goal, polish, true)
	if want := max(wanted(goal, g.cost), g.noise); err == nil && g.whole == nil && !g.Stalled && g.Gap > want {
		// The scale was set by a component in which nobody stays, or the ways between them need more digits.
		goal.Gap, goal.Share = want, 0
		err = g.solve(ctx, c, goal, polish, false)
	}
	g.Stalled = g.Stalled || !(g.Gap <= max(wanted(goal, g.cost), g.noise))
	return g, err
}

func (g *gains) solve(ctx context.Context, c *Chain, goal chain.Goal, polish, rough bool) error {
	g.cost, g.weight, g.staying = c.Start(), make([]float64, len(c.Action)), make([]float64, len(g.sets))
	g.Outcome = chain.Outcome{Proven: true}
	if len(g.sets) > 0 {
		if err := g.stay(ctx, c, goal, polish); err != nil || g.whole != nil {
			return err
		}
	}
	return g.travel(ctx, c, goal, rough)
}

// stay solves each end component on its own.
func (g *gains) stay(ctx context.Context, c *Chain, goal chain.Goal, polish bool) (err error) {
	group, passed := make([]int32, g.Size()), slices.Repeat([]bool{true}, g.Size())
	for i, set := range g.sets {
		for _, s := range set {
			group[s], passed[s] = int32(i), false
		}
	}
	within, original := c, []int32(nil)
	whole := len(g.sets) == 1 && !slices.Contains(terminal(g.MDP), true)
	if !whole {
		var m *data.MDP
		m, original = restrict(g.MDP, g.internal, goal.Tau)
		if within, err = c.derive(m, goal.Tau > 0); err != nil {
			return err
		}
	}
	it := newGainIteration(within, goal, group, len(g.sets))
	it.passed = passed
	settled, err := it.solve(ctx, polish && whole)
	if err != nil {
		return err
	}
	g.Gap, g.Steps, g.Stalled, g.noise = it.gap(), it.steps, !settled, it.noise()
	for i := range g.sets {
		g.staying[i] = it.average(i)
	}
	if whole {
		g.whole, g.weight = it, it.weight
		vec.Fill(g.cost, g.staying[0])
	}
	for pair, k := range original {
		g.weight[k] = it.weight[pair]
	}
	return nil
}

// travel finds the best way to the components, and in which of them to stay.
func (g *gains) travel(ctx context.Context, c *Chain, goal chain.Goal, rough bool) error {
	ends, choice := terminal(g.MDP), slices.Repeat([]int32{-1}, g.Size())
	all := g.staying
	if slices.Contains(ends, true) {
		all = append(slices.Clip(all), 0)
	}
	least, most := vec.Range(all)
	tie := aimShare * wanted(goal, all)
	best := make([]bool, g.Size())
	if least >= -tie {
		copy(best, ends)
	}
	for i, set := range g.sets {
		if g.staying[i] <= least+tie {
			mark(best, set)
		}
	}
	safe, safePair := g.almostSure(best)
	if slices.Contains(safe, false) {
		var err error
		if choice, err = g.gamble(ctx, c, most, chain.Goal{Gap: tie, Rough: rough, Progress: goal.Progress}); err != nil {
			return err
		}
	} else {
		g.attract(best, func(k int32) bool { return safePair[k] }, choice)
		spread := 0.0
		for _, x := range all {
			if x <= least+tie {
				spread = max(spread, x-least)
			}
		}
		for s, ended := range ends {
			if !ended {
				g.cost[s] = least
			}
		}
		g.Gap += spread
	}
	for s, pair := range choice {
		if pair >= 0 {
			clear(g.weight[g.First[s]:g.First[s+1]])
			g.weight[pair] = 1
		}
	}
	return nil
}

// gamble is travel where the graph does not settle it: a problem of shortest paths, which pays the average of the component
// in which it stays. It returns the choices, with -1 at the states that stay.
func (g *gains) gamble(ctx context.Context, c *Chain, worst float64, goal chain.Goal) ([]int32, error) {
	// Payments count from the worst, so that the discount behind the first policy favors arriving.
	n, ends, free := g.Size(), terminal(g.MDP), *g.graph
	free.MDP = new(*g.MDP)
	free.Reward, free.Minimize = make([]float64, len(g.Reward)), true
	for k := range free.Reward {
		next, probability := g.Row(k)
		for e, j := range next {
			if ends[j] {
				free.Reward[k] -= probability[e] * worst
			}
		}
	}
	f := &freeLoops{graph: &free, spare: c.Spare, inside: g.internal, offset: make([]float64, n), exact: true}
	f.stayBy = c.likeliest(g.weight)
	for i, set := range g.sets {
		f.loops = append(f.loops, loop{set, g.staying[i] - worst})
	}
	if !goal.Rough {
		goal.Gap /= 2 * aimShare
	}
	p, out, err := f.solveCollapsed(ctx, g.cost, goal, c.pool)
	if err != nil {
		return nil, err
	}
	for s, ended := range ends {
		if !ended {
			g.cost[s] += worst
		}
	}
	for i, set := range g.sets {
		if !slices.ContainsFunc(set, func(s int32) bool { return !g.internal[p.choice[s]] }) {
			for _, s := range set {
				g.cost[s], p.choice[s] = g.staying[i], -1
			}
		}
	}
	g.Gap += out.Gap + 0x1p-50*math.Abs(worst)
	g.Proven, g.Steps, g.Stalled = out.Proven, g.Steps+out.Steps, g.Stalled || !out.Proven
	return p.choice, nil
}
