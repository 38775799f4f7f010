package lehr

import (
	"context"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/fault"
)

// ProbabilityOf returns the probability that the policy takes one of a state's pairs.
func (p *MDPPolicy) ProbabilityOf(state, pair int) float64 {
	switch {
	case p.Probability != nil:
		return p.Probability[pair]
	case int(p.Pair[state]) == pair:
		return 1
	}
	return 0
}

// transitions visits the steps that the policy may take from a state.
func (p *MDPPolicy) transitions(m *data.MDP, state int, visit func(to int, probability float64)) {
	for pair := int(m.First[state]); pair < int(m.First[state+1]); pair++ {
		if chosen := p.ProbabilityOf(state, pair); chosen > 0 {
			next, probabilities := m.Row(pair)
			for k, to := range next {
				visit(int(to), chosen*probabilities[k])
			}
		}
	}
}

// An MDPTour is the Tour of an MDP. The process starts from the probes in equal shares, or without any from all states.
type MDPTour struct {
	Paths [][]int // the states that some sample paths visit

	// Occupancy is the expected number of discounted visits to each state in the first Steps steps.
	// Unseen is the share of the weight that is left after them.
	Occupancy []float64
	Steps     int
	Unseen    float64
}

// TourMDP follows the policy of an MDP. Its cost is bounded, and its result is the same each time.
func (s *Solution) TourMDP(ctx context.Context) (*MDPTour, error) {
	const faded, effort, leastSteps, pathSteps = 1e-6, 200_000_000, 20, 50
	if s.finite == nil {
		return nil, fault.New("TourMDP is for MDPs; a model has Tour")
	}
	m, policy := s.finite.MDP, s.MDPPolicy()
	starts, mass, err := s.startingStates()
	if err != nil {
		return nil, err
	}
	t, next := &MDPTour{Occupancy: make([]float64, m.Size()), Unseen: 1}, make([]float64, m.Size())
	for work := 0; t.Unseen > faded && (work < effort || t.Steps < leastSteps) && ctx.Err() == nil; t.Steps++ {
		clear(next)
		for state, weight := range mass {
			if weight < 1e-30 {
				continue
			}
			t.Occupancy[state] += weight
			policy.transitions(m, state, func(to int, p float64) { next[to], work = next[to]+weight*m.Factor*p, work+2 })
		}
		mass, next, t.Unseen, work = next, mass, floats.Sum(next), work+len(mass)+10
	}
	random := rand.New(rand.NewPCG(1, 1))
	for k := range tourPaths {
		path := []int{starts[k%len(starts)]}
		for state := path[0]; policy.Pair[state] >= 0 && len(path) <= pathSteps; path = append(path, state) {
			left := random.Float64()
			policy.transitions(m, state, func(to int, p float64) {
				if left >= 0 {
					state, left = to, left-p
				}
			})
		}
		t.Paths = append(t.Paths, path)
	}
	return t, ctx.Err()
}

// startingStates returns states for sample paths to start from, and the starting law.
func (s *Solution) startingStates() (starts []int, mass []float64, err error) {
	var at []Point
	for _, probe := range s.Probes {
		at = append(at, probe.At)
	}
	if starts, err = s.problem.mdp.states(at); err != nil {
		return nil, nil, err
	}
	mass = make([]float64, s.problem.mdp.Size())
	for _, state := range starts {
		mass[state] += 1 / float64(len(starts))
	}
	if len(starts) == 0 {
		floats.AddConst(1/float64(len(mass)), mass)
		for k := range tourPaths {
			state := k * len(mass) / tourPaths
			for state > 0 && s.finite.Choice[state] < 0 {
				state--
			}
			starts = append(starts, state)
		}
	}
	return starts, mass, nil
}
