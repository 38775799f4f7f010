package mdp

import (
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/linear"
)

const lawTol = 1e-11 // of the linear solves for a law

var roughSolve = linear.Options{Tol: roughTol}

// A Process is the Markov chain of one policy, without discount.
type Process struct {
	*Chain
	Recurrent [][]int32 // its closed classes
}

// Process returns the chain of the policy that takes each pair with the given weight. A state with no weight is terminal.
func (c *Chain) Process(weight []float64) (*Process, error) {
	m := blended(c.MDP, weight, 0)
	m.Factor, m.Minimize = 1, true
	only, err := c.derive(m, false)
	if err != nil {
		return nil, err
	}
	for s := range only.Size() {
		if only.running(s) {
			only.pick(s, only.First[s])
		}
	}
	only.pure = true
	only.picked.Changed()
	p := &Process{Chain: only}
	for _, class := range only.picked.Closed() {
		p.Recurrent = append(p.Recurrent, slices.Clone(class))
	}
	return p, nil
}

// Reachable marks the states that the process can visit from the starts.
func (p *Process) Reachable(starts []int) []bool {
	reached, queue := make([]bool, p.Size()), slices.Clone(starts)
	for _, s := range starts {
		reached[s] = true
	}
	for i := 0; i < len(queue); i++ {
		for _, j := range p.Next[p.MDP.Start[p.First[queue[i]]]:p.MDP.Start[p.First[queue[i]+1]]] {
			if !reached[j] {
				reached[j], queue = true, append(queue, int(j))
			}
		}
	}
	return reached
}

// Mean returns the long-run mean of an amount by state, from each start. The outcome's gap bounds its error.
func (p *Process) Mean(ctx context.Context, amount []float64, goal chain.Goal) ([]float64, chain.Outcome, error) {
	m := *p.MDP
	m.Reward = make([]float64, len(m.Action))
	for s, x := range amount {
		if p.running(s) {
			m.Reward[m.First[s]] = x
		}
	}
	c := New(&m, p.pool)
	c.Spare = p.Spare
	g, err := c.gains(ctx, goal, false)
	return g.cost, g.Outcome, err
}

// Law returns the long-run share of the time that is spent at each running state, from a starting law,
// and the expected visits to each transient state.
func (p *Process) Law(ctx context.Context, mass []float64) (law, passing []float64, err error) {
	law, passing = p.Start(), p.Start()
	if _, err := p.Evaluate(ctx, passing, mass, chain.Accuracy{Tol: lawTol, Transpose: true}); err != nil {
		return nil, nil, err
	}
	it := newGainIteration(New(p.MDP, p.pool), chain.Goal{}, make([]int32, p.Size()), 1)
	it.improve(0)
	if err := it.poisson.anchor(ctx); err != nil {
		return nil, nil, err
	}
	visits, err := it.poisson.visits(ctx, lawTol)
	arriving := slices.Clone(mass)
	for s, times := range passing {
		it.successors(int32(s), func(j int32, probability float64) { arriving[j] += times * probability })
	}
	for _, class := range p.Recurrent {
		share, total := 0.0, 0.0
		for _, s := range class {
			share, total = share+arriving[s], total+max(visits[s], 0)
		}
		for _, s := range class {
			law[s] = share * max(visits[s], 0) / total
		}
	}
	return law, passing, err
}
