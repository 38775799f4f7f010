package mdp

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
)

// Weights returns the probability of each pair. It must not be changed.
func (r *Result) Weights() []float64 {
	if r.Weight != nil {
		return r.Weight
	}
	weight := make([]float64, len(r.MDP.Action))
	for _, pair := range r.Choice {
		if pair >= 0 {
			weight[pair] = 1
		}
	}
	return weight
}

// Advance returns where some masses are a step later. Those at states with no action leave.
func (r *Result) Advance(mass []float64) []float64 {
	later, m := make([]float64, len(mass)), r.MDP
	for s, x := range mass {
		for k := m.First[s]; x > 0 && k < m.First[s+1]; k++ {
			share := x
			if r.Weight != nil {
				share *= r.Weight[k]
			} else if k != r.Choice[s] {
				continue
			}
			next, probability := m.Row(int(k))
			for e, j := range next {
				later[j] += share * probability[e]
			}
		}
	}
	return later
}

// WithShannon returns the MDP whose relative entropy at the weight tau is m's Shannon entropy. The two differ by τ·ln n at a
// state with n actions, whatever the policy.
func WithShannon(m *data.MDP, tau float64) *data.MDP {
	shifted := *m
	shifted.Reward = slices.Clone(m.Reward)
	for s := range m.Size() {
		own := shifted.Reward[m.First[s]:m.First[s+1]]
		floats.AddConst(-Sign(m)*tau*math.Log(float64(len(own))), own)
	}
	return &shifted
}

// blended returns the MDP whose only action is a policy, and whose amounts include its τ·KL. A state with no weight is terminal.
func blended(of *data.MDP, weight []float64, tau float64) *data.MDP {
	m := &data.MDP{
		Name: of.Name, States: of.States, Factor: of.Factor, Horizon: of.Horizon, Minimize: of.Minimize,
		First: []int32{0}, Start: []int32{0},
	}
	var row mixer
	for s := range of.Size() {
		own := weight[of.First[s]:of.First[s+1]]
		if total := floats.Sum(own); total > 0 {
			row.blend(of, s, weight)
			floats.Scale(1/total, row.probability)
			m.Next, m.Probability = append(m.Next, row.next...), append(m.Probability, row.probability...)
			m.Action, m.Start = append(m.Action, 0), append(m.Start, int32(len(m.Next)))
			m.Reward = append(m.Reward, policyMean(of.Reward[of.First[s]:of.First[s+1]], own, 0)/total+Sign(of)*tau*divergenceOf(own))
		}
		m.First = append(m.First, int32(len(m.Action)))
	}
	m.SortTransitions()
	return m
}

// divergenceOf returns the KL of one state's weights from an even choice.
func divergenceOf(weight []float64) (kl float64) {
	for _, w := range weight {
		if w > 0 {
			kl += w * math.Log(w*float64(len(weight)))
		}
	}
	return kl
}

// Following returns the chain that has no choice but the policy that takes each pair with the given weight, and pays its τ·KL.
func (c *Chain) Following(weight []float64, tau float64) (*Chain, error) {
	return c.derive(blended(c.MDP, weight, tau), false)
}

// PolicyValue returns the value, in the MDP's own sign, of the policy that takes each pair with the given weight.
// That is the optimum of the MDP that has no other choice, so it is as accurate, and infinite by the same rules.
// With a horizon it is the value from a time on.
func (c *Chain) PolicyValue(ctx context.Context, weight []float64, goal chain.Goal, time int) ([]float64, chain.Outcome, error) {
	only, err := c.Following(weight, 0)
	if err != nil {
		return nil, chain.Outcome{}, err
	}
	if c.Average {
		g, err := only.gains(ctx, goal, false)
		return c.signed(g.cost), g.Outcome, err
	}
	if c.Horizon > 0 {
		r, out, err := only.Backward(ctx, goal, time, nil)
		if err != nil {
			return nil, out, err
		}
		return r.Value, out, nil
	}
	loops, err := only.loops(ctx, 0)
	if err != nil {
		return nil, chain.Outcome{}, err
	}
	r, out, err := only.solve(ctx, loops, goal)
	if r == nil {
		return nil, out, err
	}
	return r.Value, out, err
}
