package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Backward runs backward induction from the horizon, where the value is 0, down to a time. It holds two fields, whatever the horizon.
//
// If visit is set, it sees the optimum of each period, the last first, which is valid only during the call.
// The outcome's gap bounds the rounding.
func (c *Chain) Backward(ctx context.Context, goal chain.Goal, time int, visit func(t int, r *Result)) (*Result, chain.Outcome, error) {
	r := &Result{MDP: c.MDP, Value: c.Start(), Choice: slices.Repeat([]int32{-1}, c.Size())}
	if goal.Tau > 0 {
		r.Weight = vec.Make[float64](len(c.Action))
	}
	later, now, out := c.Start(), c.Start(), chain.Outcome{Proven: true}
	unit, noise := c.stepRounding(goal.Tau)
	report := max(1, progressTransitions/len(c.Next))
	for t := c.Horizon - 1; t >= time; t-- {
		if out.Steps++; out.Steps%report == 0 && goal.Progress != nil {
			goal.Progress(out.Steps, out.Gap)
		}
		if err := ctx.Err(); err != nil {
			return nil, out, err
		}
		c.period(now, later, goal.Tau, r, visit != nil || t == time)
		step := unit*max(vec.Largest(now), vec.Largest(later)) + noise
		now, later, out.Gap = later, now, c.Factor*out.Gap+step
		if visit != nil {
			c.setSigned(r.Value, later)
			visit(t, r)
		} else if t > time+1 && slices.Equal(now, later) { // every earlier period would repeat this one
			out.Gap += step * min(float64(t-time), 1/(1-c.Factor))
			t = time + 1
		}
	}
	c.setSigned(r.Value, later)
	out.Stalled = out.Gap > max(wanted(goal, later), 2*noise*float64(out.Steps))
	return r, out, nil
}

// progressTransitions are read between two reports of progress.
const progressTransitions = 10_000_000

// setSigned turns costs into the MDP's own amounts.
func (c *Chain) setSigned(values, costs []float64) {
	clear(values)
	vec.Axpy(values, c.sign, costs)
}

// stepRounding bounds the rounding of one period: a share of the largest value, and an amount for the entropy.
func (c *Chain) stepRounding(tau float64) (share, amount float64) {
	const beside = 8 // operations on a value, beside those on its row
	row, actions := int32(0), int32(0)
	for k := range c.Action {
		row = max(row, c.MDP.Start[k+1]-c.MDP.Start[k])
	}
	for s := range c.Size() {
		actions = max(actions, c.First[s+1]-c.First[s])
	}
	return 0x1p-52 * float64(row+beside), 0x1p-52 * tau * float64(actions) * (beside + math.Log(float64(actions)))
}

// period sets the least costs of a period from those of the next. If decide is set, it puts the policy in r.
func (c *Chain) period(now, later []float64, tau float64, r *Result, decide bool) {
	c.shared.average(later)
	c.pool.For(c.Size(), c.block, func(id, from, to int) {
		w, base := &c.workers[id], c.First[from]
		all := sized(&w.q, c.First[to]-base)
		c.actionValues(w, all, later, from, to)
		for s := from; s < to; s++ {
			q := all[c.First[s]-base : c.First[s+1]-base]
			if len(q) == 0 {
				continue
			}
			if now[s] = later[s] + softMin(q, tau); !decide {
				continue
			}
			if r.Choice[s] = c.First[s] + argmin(q, 1); tau > 0 {
				gibbsWeights(r.Weight[c.First[s]:c.First[s+1]], q, tau, 0)
			}
		}
	})
}

// PeriodBytes returns the memory that the policy of one period takes.
func PeriodBytes(m *data.MDP, soft bool) int64 {
	const resultBytes = 160
	each := resultBytes + 4*int64(m.Size())
	if soft {
		each += 8 * int64(len(m.Action))
	}
	return each
}

// Plan returns the policy of each period from one time up to another, and its values if they are wanted.
func (c *Chain) Plan(ctx context.Context, tau float64, from, to int, values bool) ([]Result, error) {
	plan := make([]Result, to-from)
	_, _, err := c.Backward(ctx, chain.Goal{Tau: tau}, from, func(t int, r *Result) {
		if t >= to {
			return
		}
		if plan[t-from] = (Result{MDP: r.MDP, Choice: slices.Clone(r.Choice), Weight: slices.Clone(r.Weight)}); values {
			plan[t-from].Value = slices.Clone(r.Value)
		}
	})
	return plan, err
}
