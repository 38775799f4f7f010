package mdp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Result is a policy of an MDP and its value.
type Result struct {
	MDP    *data.MDP
	Value  []float64 // by state, in the MDP's own sign; at a factor of 1 it may be infinite
	Choice []int32   // by state: the likeliest pair, or -1 at a terminal state and where the value is infinite
	Weight []float64 // by pair: its probability; nil if Choice is certain

	// Where Value is a long-run average, Relative has the relative values, with the estimated error of each beyond its last place.
	Relative      []float64
	RelativeError float64
}

// Finite returns a copy of values with 0 in place of the infinite ones.
func Finite(values []float64) []float64 {
	finite := slices.Clone(values)
	for s, x := range finite {
		if math.IsInf(x, 0) {
			finite[s] = 0
		}
	}
	return finite
}

// A policy is what a solver knows of the optimal one, beyond the value.
type policy struct {
	choice []int32   // by state; it means nothing with entropy
	weight []float64 // with entropy, by pair; nil, or 0 at a whole state, where the value in float64 tells it
}

// Solve finds the optimum and a policy that attains it. If ctx ends first, it returns that error with what it has, if anything.
// It refuses an MDP in which no running state has a finite value.
func (c *Chain) Solve(ctx context.Context, goal chain.Goal) (*Result, chain.Outcome, error) {
	if c.Factor == 1 && goal.Tau == 0 {
		if r, out := c.solveTopologically(ctx, goal); r != nil {
			return r, out, nil
		}
	}
	loops, err := c.loops(ctx, goal.Tau)
	if err != nil {
		return nil, chain.Outcome{}, err
	}
	if loops.infinite != nil && !slices.Contains(finitePairs(c.MDP, loops.infinite), true) {
		return nil, chain.Outcome{}, loops.refusal()
	}
	return c.solve(ctx, loops, goal)
}

func (c *Chain) solve(ctx context.Context, loops *freeLoops, goal chain.Goal) (*Result, chain.Outcome, error) {
	if loops.infinite != nil {
		return loops.solveFinitePart(ctx, goal, c.pool)
	}
	v := c.Start()
	if c.Guess != nil {
		v = c.signed(Finite(c.Guess))
	}
	p, out, err := c.optimize(ctx, loops, v, goal)
	if p == nil {
		return nil, out, err
	}
	if goal.Tau == 0 {
		return &Result{MDP: c.MDP, Value: c.signed(v), Choice: p.choice}, out, err
	}
	r := c.Result(chain.Policy{Field: v, Temperature: goal.Tau}, v)
	if p.weight != nil {
		for s := range v {
			if own := p.weight[c.First[s]:c.First[s+1]]; vec.Largest(own) > 0 {
				copy(r.Weight[c.First[s]:], own)
			}
		}
		r.Choice = c.likeliest(r.Weight)
	}
	return r, out, err
}

// Optimize is chain.Solver.Solve, with the care that a factor of 1 needs. It may leave any policy current.
// It refuses an MDP in which any state has an infinite value.
func (c *Chain) Optimize(ctx context.Context, v []float64, goal chain.Goal) (chain.Outcome, error) {
	loops, err := c.loops(ctx, goal.Tau)
	if err != nil {
		return chain.Outcome{}, err
	}
	if loops.infinite != nil {
		return chain.Outcome{}, loops.refusal()
	}
	_, out, err := c.optimize(ctx, loops, v, goal)
	return out, err
}

// loops sorts the loops, which matter only at a factor of 1.
func (c *Chain) loops(ctx context.Context, tau float64) (*freeLoops, error) {
	if c.Factor < 1 {
		return &freeLoops{}, nil
	}
	return findLoops(ctx, c.MDP, tau, c.pool, c.Spare)
}

// Result returns the policy p with a value field.
func (c *Chain) Result(p chain.Policy, value []float64) *Result {
	weight := vec.Make[float64](len(c.Action))
	c.shared.average(p.Field)
	c.pool.For(c.Size(), c.block, func(w, from, to int) {
		c.gibbs(&c.workers[w], weight[c.First[from]:c.First[to]], p, from, to)
	})
	return &Result{MDP: c.MDP, Value: c.signed(value), Choice: c.likeliest(weight), Weight: weight}
}

func (c *Chain) signed(costs []float64) []float64 {
	values := c.Start()
	c.setSigned(values, costs)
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

// optimize turns v into the optimum, which is finite. The policy is nil if there is no answer.
func (c *Chain) optimize(ctx context.Context, f *freeLoops, v []float64, goal chain.Goal) (*policy, chain.Outcome, error) {
	switch {
	case c.Factor < 1:
		return c.newton(ctx, c, v, goal)
	case len(f.loops) == 0:
		return c.shortestPaths(ctx, v, goal)
	}
	return f.solveCollapsed(ctx, v, goal, c.pool)
}

const (
	leastGap    = 1e-200 // gives a proof room even where the optimum is 0
	solverShare = 0.9    // of the gap wanted; the rest is kept for rounding
)

// wanted returns the gap that a goal asks of a value.
func wanted(goal chain.Goal, v []float64) float64 {
	return max(goal.Gap, goal.Share*vec.Largest(v), leastGap)
}

// newton runs the solver on c, or on a chain that wraps it.
func (c *Chain) newton(ctx context.Context, on chain.Chain, v []float64, goal chain.Goal) (*policy, chain.Outcome, error) {
	goal.Gap, goal.Share = max(solverShare*goal.Gap, leastGap), solverShare*goal.Share
	goal.MoreSteps = c.Size()
	out, err := new(chain.Solver).Solve(ctx, on, v, goal)
	if at, ok := errors.AsType[*chain.Infinite](err); ok {
		err = fmt.Errorf("the solver diverged at %s, although the optimum is finite; try a smaller factor", at.Where)
	}
	if err != nil && ctx.Err() == nil {
		return nil, out, err
	}
	if err == nil && !goal.Rough {
		var more float64
		more, err = c.rounding(ctx, v, goal)
		out.Gap += more
	}
	return &policy{choice: slices.Clone(c.choice)}, out, err
}

// rounding returns how much the rounding in a residual can hide. That is a few units in the last place of the differences
// that make it up, at each step of the process.
func (c *Chain) rounding(ctx context.Context, v []float64, goal chain.Goal) (float64, error) {
	const unit = 0x1p-51
	least, most := vec.Range(v)
	size := max(-least, most)
	if crude := unit * (size + (most-least)/(1-c.Factor)); crude <= max(goal.Gap, goal.Share*size)*(1/solverShare-1) {
		return crude, nil
	}
	each, total := c.Start(), c.Start()
	for s, chosen := range c.choice {
		for k := c.First[s]; k < c.First[s+1]; k++ {
			if c.pure && k != chosen {
				continue
			}
			next, probability := c.Row(int(k))
			spread := 0.0
			for e, j := range next {
				spread += probability[e] * math.Abs(v[j]-v[s])
			}
			each[s] = max(each[s], unit*spread)
		}
	}
	worst, err := c.Evaluate(ctx, total, each, chain.Accuracy{Tol: roughTol})
	return unit*size + worst, err
}
