package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Result is a policy of an MDP and its value.
type Result struct {
	MDP    *data.MDP
	Value  []float64 // by state, in the MDP's own sign
	Choice []int32   // by state: the likeliest pair, or -1 at a terminal state
	Weight []float64 // by pair: its probability; nil if Choice is certain
}

// Bytes estimates the memory that solving m takes, m itself included.
func Bytes(m *data.MDP, soft bool) int64 {
	perTransition := int64(16)
	if soft {
		perTransition += 12
	}
	if m.Factor == 1 {
		perTransition += 20
	}
	return perTransition*int64(len(m.Next)) + 32*int64(len(m.Action)) + 250*int64(m.Size())
}

// Solve finds the optimum and a policy that attains it. If ctx ends first, it returns that error with what it has, if anything.
func (c *Chain) Solve(ctx context.Context, goal chain.Goal) (*Result, chain.Outcome, error) {
	v := c.Start()
	choice, out, err := c.optimize(ctx, v, goal)
	if choice == nil {
		return nil, out, err
	}
	if goal.Tau > 0 {
		return c.Result(chain.Policy{Field: v, Temperature: goal.Tau}, v), out, err
	}
	return &Result{MDP: c.MDP, Value: c.signed(v), Choice: choice}, out, err
}

// Optimize is chain.Solver.Solve, with the care that a factor of 1 needs. It may leave any policy current.
func (c *Chain) Optimize(ctx context.Context, v []float64, goal chain.Goal) (chain.Outcome, error) {
	_, out, err := c.optimize(ctx, v, goal)
	return out, err
}

// Result returns the policy p with a value field.
func (c *Chain) Result(p chain.Policy, value []float64) *Result {
	weight := vec.Make[float64](len(c.Action))
	c.shared.average(p.Field)
	c.pool.For(c.Size(), c.block, func(w, from, to int) { c.gibbs(&c.workers[w], weight[c.First[from]:c.First[to]], p, from, to) })
	return &Result{MDP: c.MDP, Value: c.signed(value), Choice: c.likeliest(weight), Weight: weight}
}

func (c *Chain) signed(costs []float64) []float64 {
	values := c.Start()
	vec.Axpy(values, c.sign, costs)
	return values
}

func (c *Chain) likeliest(weight []float64) []int32 {
	choice := slices.Repeat([]int32{-1}, c.Size())
	for s := range choice {
		if own := weight[c.First[s]:c.First[s+1]]; len(own) > 0 {
			choice[s] = c.First[s] + int32(max(0, slices.Index(own, slices.Max(own))))
		}
	}
	return choice
}

// optimize turns v into the optimum. The choice is nil if there is no answer, and means nothing if Tau is positive.
func (c *Chain) optimize(ctx context.Context, v []float64, goal chain.Goal) (choice []int32, out chain.Outcome, err error) {
	if c.Factor < 1 {
		return c.newton(ctx, v, goal)
	}
	f, err := findLoops(ctx, c.MDP, goal.Tau, c.pool)
	if err != nil {
		return nil, out, err
	}
	if len(f.loops) == 0 {
		c.graph = f.graph
		return c.newton(ctx, v, goal)
	}
	m, home, err := f.collapse()
	if err != nil {
		return nil, out, err
	}
	collapsed := New(m, c.pool)
	w := collapsed.Start()
	if choice, out, err = collapsed.newton(ctx, w, goal); choice == nil {
		return nil, out, err
	}
	for s := range v {
		v[s] = w[home[s]] + f.offset[s]
	}
	if out.Proven = out.Proven && f.exact; goal.Tau == 0 {
		choice = f.liftPolicy(m, choice)
	}
	return choice, out, err
}

// newton solves a chain in which going on forever is discounted, or else costs infinitely much.
func (c *Chain) newton(ctx context.Context, v []float64, goal chain.Goal) ([]int32, chain.Outcome, error) {
	goal.Gap = max(goal.Gap, 1e-200) // a proof needs room, even where the optimum is 0
	out, err := new(chain.Solver).Solve(ctx, c, v, goal)
	if err == nil && out.Stalled && out.Proven && c.Factor == 1 && !goal.Rough {
		// A proof must allow for the slowest of the policies that tie, which may take 1e15 steps. An estimate need not.
		goal.Rough = true
		if rough, err := new(chain.Solver).Solve(ctx, c, v, goal); err == nil && !rough.Stalled {
			out.Gap, out.Proven, out.Stalled = rough.Gap, rough.Proven, false
		}
	}
	if err != nil && ctx.Err() == nil {
		return nil, out, err
	}
	least, most := vec.Range(v)
	out.Gap += 0x1p-51 * max(-least, most) // a residual that rounds to 0 does not make the values exact
	choice := slices.Clone(c.choice)
	if c.Factor == 1 && goal.Tau == 0 {
		c.makeProper(choice, v)
	}
	return choice, out, err
}

// makeProper changes a policy where it would never end, which happens if a loop costs less than the error in v.
// It takes the actions that lose least.
func (c *Chain) makeProper(choice []int32, v []float64) {
	g, reached := c.backward(), terminal(c.MDP)
	if g.attract(reached, func(k int32) bool { return choice[g.owner[k]] == k }, nil) < 0 {
		return
	}
	q := make([]float64, len(c.Action))
	c.shared.average(v)
	c.actionValues(&c.workers[0], q, v, 0, c.Size())
	least, most := vec.Range(v)
	for loss := max(-least, most, 1e-200) * 1e-16; !math.IsInf(loss, 1); loss *= 10 {
		if g.attract(reached, func(k int32) bool { return q[k] <= loss }, choice) < 0 {
			return
		}
	}
}

func (c *Chain) backward() *graph {
	if c.graph == nil {
		c.graph = newGraph(c.MDP)
	}
	return c.graph
}
