package compare

import (
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/mdp"
)

// drift returns the expected change of a field in one step of a policy from a state, and the expected cost of that step.
func drift(on *mdp.Chain, weights, field []float64, s int) (change, cost float64) {
	for k := on.First[s]; k < on.First[s+1]; k++ {
		if weights[k] == 0 {
			continue
		}
		next, probability := on.Row(int(k))
		for e, j := range next {
			change += weights[k] * probability[e] * (field[j] - field[s])
		}
		cost += weights[k] * mdp.Sign(on.MDP) * on.Reward[k]
	}
	return change, cost
}

// averageLoss returns the long-run law of a policy from a starting law, and where its average falls behind the least one, best.
// A recurrent state loses its regret at each visit. A transient one loses what its moves give up of the best average.
func averageLoss(ctx context.Context, on *mdp.Chain, weights, best, relative, mass []float64) (law, loss []float64, err error) {
	process, err := on.Process(weights)
	if err != nil {
		return nil, nil, err
	}
	law, passing, err := process.Law(ctx, mass)
	if err != nil {
		return nil, nil, err
	}
	loss = on.Start()
	for s := range loss {
		given, _ := drift(on, weights, best, s)
		if loss[s] = passing[s] * given; law[s] > 0 {
			change, cost := drift(on, weights, relative, s)
			loss[s] += law[s] * (cost + mdp.Sign(on.MDP)*change - best[s])
		}
	}
	return law, loss, nil
}

// horizonLoss returns the discounted visits of a policy from a starting law at a time up to the horizon, and the sum over those
// of its regret against each period's optimum.
func horizonLoss(ctx context.Context, on *mdp.Chain, weights, mass []float64, time int) (occupancy, loss []float64, err error) {
	sign, later := mdp.Sign(on.MDP), on.Start()
	regrets := make([][]float64, on.Horizon-time)
	_, _, err = on.Backward(ctx, chain.Goal{}, time, func(t int, r *mdp.Result) {
		regrets[t-time] = on.Start()
		for s, now := range r.Value {
			change, cost := drift(on, weights, later, s)
			regrets[t-time][s] = max(cost+sign*(on.Factor*(later[s]+change)-now), 0)
		}
		copy(later, r.Value)
	})
	occupancy, loss = on.Start(), on.Start()
	mass, next := slices.Clone(mass), on.Start()
	for t := 0; t < len(regrets) && err == nil; t++ {
		clear(next)
		for s, here := range mass {
			for k := on.First[s]; k < on.First[s+1] && here > 0; k++ {
				occupancy[s] += here * weights[k]
				to, probability := on.Row(int(k))
				for e, j := range to {
					next[j] += on.Factor * here * weights[k] * probability[e]
				}
			}
			loss[s] += here * regrets[t][s]
		}
		mass, next, err = next, mass, ctx.Err()
	}
	return occupancy, loss, err
}
