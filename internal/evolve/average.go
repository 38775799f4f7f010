package evolve

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	// The vanishing discount of the linear systems is this share of the rate of crossing the box. It shrinks, down to a least
	// share, while the steps contract by less than slowAverage. An iterative solver would stall on less.
	firstAverageRate, leastAverageRate, leastIterativeRate = 1e-3, 1e-12, 1e-6
	slowAverage, averageRateStep                           = 0.3, 30
	averageSteps, stalledSteps                             = 300, 12
	// Where the averages of two places differ by more than apartShare, the values drift apart at that rate in every step.
	apartShare = 1e-6
	// averageTol is the accuracy of each linear solve.
	averageTol = 1e-6
)

// Average returns the relative value v on a grid, with a mean of 0 under the stationary law, and the least long-run average
// cost g. They solve min Q[v] = g. It may overwrite guess, which may be nil.
//
// It is Howard's algorithm, with a vanishing discount δ in the matrix alone: if (δ - L)y = Q[v] - g, then δ·y is the step in g,
// and the differences of y are that in v. The optimum lies between the least and the greatest of min Q[v] (Odoni, Oper. Res. 17,
// 1969), which proves the gap.
func Average(ctx context.Context, g *grid.Grid, guess []float64, goal chain.Goal) (v []float64, average float64, out chain.Outcome, err error) {
	defer g.StopWith(ctx)()
	if v = guess; v == nil {
		if v, err = coarseGuess(ctx, g, goal); err != nil {
			return nil, 0, out, err
		}
	}
	average, out, err = iterateAverage(ctx, g, v, goal)
	return v, average, out, err
}

func iterateAverage(ctx context.Context, g *grid.Grid, v []float64, goal chain.Goal) (average float64, out chain.Outcome, err error) {
	crossing, least := g.CoreCrossing(), leastAverageRate
	if !g.Direct() && !g.Still() {
		least = leastIterativeRate
	}
	share, origin := firstAverageRate, g.Middle()
	averages := chain.Averages{Tau: goal.Tau, Residual: vec.Make[float64](len(v)), Provisional: true}
	step, best, last, stalls := vec.Make[float64](len(v)), math.Inf(1), math.Inf(1), 0
	var c *grid.Chain
	for out.Steps = 0; ; out.Steps++ {
		c = g.Chain(grid.Equation{Shift: share * crossing, Inertial: true})
		averages.Iteration = out.Steps
		if _, _, err = c.Improve(chain.Policy{Field: v, Temperature: goal.Tau}, averages); err != nil {
			return 0, out, err
		}
		lo, hi := vec.Range(averages.Residual)
		raise(averages.Residual, -average)
		clear(step)
		if _, err = c.Evaluate(ctx, step, averages.Residual, chain.Accuracy{Tol: averageTol}); err != nil {
			return 0, out, err
		}
		change := share * crossing * step[origin]
		raise(step, -step[origin])
		average = min(max(average+change, lo), hi)
		want := max(goal.Gap, goal.Share*math.Abs(average))
		out.Gap, out.Near = max(hi-average, average-lo), max(math.Abs(change), crossing*g.CoreSize(step))
		if math.IsNaN(out.Gap + out.Near) {
			return 0, out, chain.ErrNaN
		}
		if stalls++; out.Near < best/2 {
			best, stalls = out.Near, 0
		}
		settled := out.Gap <= want || out.Near <= want && (goal.Rough || stalls > 1)
		if out.Stalled = !settled && (stalls >= stalledSteps && share <= least || out.Steps >= averageSteps); settled || out.Stalled {
			if !c.Searched().Deferred {
				break
			}
			averages.Provisional, best, stalls = false, math.Inf(1), 0
		}
		if out.Near > slowAverage*last && stalls > 1 {
			share = max(share/averageRateStep, least)
		}
		last = out.Near
		vec.Axpy(v, 1, step)
	}
	if out.Stalled && out.Near*share > apartShare*math.Abs(average) {
		return 0, out, g.Fault("average", "the long-run average depends on where the process starts, for it can settle in "+
			"several places; give it a small discount instead")
	}
	out.Proven, out.Stalled, out.Near = true, out.Gap > max(goal.Gap, goal.Share*math.Abs(average)), min(out.Near, out.Gap)
	if err = chain.AllowForSearch(ctx, c, v, &out); err == nil {
		err = center(ctx, c, v, share*crossing, origin)
	}
	return average, out, err
}

// center takes from v its mean under the stationary law of the current policy. That is the limit of δ(δ - L)⁻¹ applied to v
// again and again.
func center(ctx context.Context, c *grid.Chain, v []float64, rate float64, origin int) error {
	const rounds, settled = 30, 1e-9
	left, next := slices.Clone(v), vec.Make[float64](len(v))
	for range rounds {
		clear(next)
		if _, err := c.Evaluate(ctx, next, left, chain.Accuracy{Tol: averageTol}); err != nil {
			return err
		}
		mean := rate * next[origin]
		for node, x := range next {
			left[node] = rate*x - mean
		}
		if raise(v, -mean); math.Abs(mean) <= settled*c.CoreSize(v) {
			break
		}
	}
	return nil
}
