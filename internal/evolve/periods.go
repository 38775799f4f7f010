package evolve

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

// induce solves a problem in discrete time with a horizon, by backward induction. The result holds every period.
func induce(ctx context.Context, g *grid.Grid, o Options) (grid.Field, chain.Outcome, error) {
	field, total := grid.Field{Group: 1}, chain.Outcome{Proven: true}
	keep := func(v []float64, t float64) {
		field.Times, field.Slices = append(field.Times, t), append(field.Slices, slices.Clone(v))
	}
	v, err := o.terminal(g)
	m := &march{now: v, trace: o.Trace.begin(g.Horizon, v)}
	goal := o.Goal
	goal.Gap, goal.Share = goal.Gap/g.Horizon, goal.Share/g.Horizon
	var solver chain.Solver
	residual := vec.Make[float64](len(v))
	for t := g.Horizon; t >= 0 && err == nil; t-- {
		if t < g.Horizon {
			var out chain.Outcome
			later := slices.Clone(v)
			if out, err = period(ctx, g, &solver, v, later, residual, t, goal); err != nil {
				break
			}
			m.trace.addStep(t, t, 1, v, later)
			total.Gap = total.Gap*max(1-g.Limits.Discount, 0) + out.Gap
			total.Proven, total.Stalled = total.Proven && out.Proven, total.Stalled || out.Stalled
		}
		keep(v, g.After(t))
		if date, ok := g.DateAt(t); ok {
			err = happen(g, date, []*march{m}, make([][]float64, 1), func(t float64) { keep(v, t) })
			m.trace.addStopping(t, v, func() {
				stopNow(g, g.Stop, v, nil)
				opponentStopsNow(g, v)
			})
			keep(v, g.Before(t))
		}
		if o.Progress != nil && len(v) > reportedSlices {
			o.Progress(fmt.Sprintf("%s points, period %.0f", grid.Spell(g.Dims), t))
		}
	}
	if err != nil {
		return grid.Field{}, chain.Outcome{}, err
	}
	slices.Reverse(field.Times)
	slices.Reverse(field.Slices)
	total.Near = total.Gap
	return field, total, nil
}

// periodRounding is the share of the largest value that the arithmetic of one period may lose.
const periodRounding = 4e-16

// period turns v, which is a copy of the later value at t + 1, into the value at t.
func period(ctx context.Context, g *grid.Grid, solver *chain.Solver, v, later, residual []float64, t float64, goal chain.Goal) (out chain.Outcome, err error) {
	if err := g.MoveTo(t); err != nil {
		return out, err
	}
	c := g.Chain(grid.Equation{Source: later})
	g.Conform(v)
	if len(g.Impulses) > 0 || g.Recursion != nil {
		g.Admit(v)
		out, err = solver.Solve(ctx, c, v, goal)
	} else if _, _, err = c.Improve(chain.Policy{Field: v, Temperature: goal.Tau}, chain.Averages{Tau: goal.Tau, Residual: residual}); err == nil {
		vec.Axpy(v, 1, residual) // nothing but v itself is unknown
		out = chain.Outcome{Gap: periodRounding * math.Min(vec.Largest(v), g.CoreSize(v)), Proven: true}
	}
	if err == nil {
		err = chain.AllowForSearch(ctx, c, v, &out)
	}
	payOutside(g, v)
	g.Extend(v, grid.Pays)
	return out, err
}
