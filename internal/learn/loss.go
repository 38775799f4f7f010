package learn

import (
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/problem"
)

// A Stay is a point on a path, with the discounted time that the path spends around it and what the policy loses meanwhile.
type Stay struct {
	Point      []float64
	Time, Loss float64
}

// Losses follows a policy from the probes, and returns a sample of its stays that adds up to the means over paths. The problem
// is what remains under that policy, and Options.Given the optimal value. Its residual in that problem is the rate at which
// the policy does worse than the best action.
func Losses(ctx context.Context, q *problem.Problem, o Options) ([]Stay, error) {
	b, release := newBudget(ctx, 0)
	defer release()
	t, err := newTrainer(b, q, o)
	if err != nil {
		return nil, err
	}
	if t.assessGiven(o.Given); t.best == nil {
		return nil, ctx.Err()
	}
	var starts [][]float64
	for k := range finalPaths {
		starts = append(starts, t.testPoints[k%len(t.testPoints)])
	}
	visited := newVisits(min(t.memory.visits, mostStays), t.Seed)
	if visited.everyStep = true; t.walk(ctx, t.best, starts, nil, visited) == nil {
		return nil, ctx.Err()
	}
	stays, share := make([]Stay, len(visited.points)), float64(visited.offered)/float64(len(visited.points)*len(starts))
	for j, point := range visited.points {
		stays[j] = Stay{problemOrder(t.p, point), share * visited.times[j], share * visited.times[j] * visited.residuals[j]}
	}
	return slices.DeleteFunc(stays, func(s Stay) bool { return !finite(s.Loss) }), nil
}

const mostStays = 1 << 17
