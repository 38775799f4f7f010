package view

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/mdp"
)

// An MDPOverview is a look at an MDP under a policy. It converts to lehr.MDPTour.
type MDPOverview struct {
	Paths     [][]int
	Occupancy []float64
	Steps     int
	Unseen    float64
}

// The effort of an MDP's overview.
const (
	negligibleWeight = 1e-6        // the occupancy is summed until this share of the weight is left,
	mostWork         = 200_000_000 // or for about this many operations,
	leastSteps       = 20          // but for this many steps in any case
	leastMass        = 1e-30       // a state with less is passed over, which keeps clear of subnormal numbers
	pathSteps        = 50          // in a sample path
	mostPlanBytes    = 128 << 20   // of the periods of a horizon that are followed
)

// transitions visits the steps that a policy may take from a state.
func transitions(s *mdp.Result, state int, visit func(to int, probability float64)) {
	m := s.MDP
	for pair := int(m.First[state]); pair < int(m.First[state+1]); pair++ {
		if chosen := Probability(s.Choice, s.Weight, state, pair); chosen > 0 {
			next, probabilities := m.Row(pair)
			for k, to := range next {
				visit(int(to), chosen*probabilities[k])
			}
		}
	}
}

// Probability returns that of one of a state's pairs: its weight, or without weights whether it is the state's choice.
func Probability(choice []int32, weights []float64, state, pair int) float64 {
	switch {
	case weights != nil:
		return weights[pair]
	case int(choice[state]) == pair:
		return 1
	}
	return 0
}

// OfMDP follows a policy from the probes in equal shares, or without any from all states.
func OfMDP(ctx context.Context, s *backend.MDPSolution, probes []backend.Point) (*MDPOverview, error) {
	m := s.MDP
	starts, mass, err := startingStates(s, probes)
	if err != nil {
		return nil, err
	}
	policyAt, steps, err := policies(ctx, s)
	if err != nil {
		return nil, err
	}
	t := &MDPOverview{}
	if m.Average {
		process, err := mdp.New(m, nil).Process(s.Weights())
		if err != nil {
			return nil, err
		}
		if t.Occupancy, _, err = process.Law(ctx, mass); err != nil {
			return nil, err
		}
	} else if t.occupy(ctx, m, policyAt, steps, mass); m.Horizon > 0 && s.Time+t.Steps == m.Horizon {
		t.Unseen = 0
	}
	random := rand.New(rand.NewPCG(1, 1))
	for k := range samplePaths {
		path := []int{starts[k%len(starts)]}
		for state := path[0]; s.Choice[state] >= 0 && len(path) <= min(pathSteps, steps); path = append(path, state) {
			left := random.Float64()
			transitions(policyAt(len(path)-1), state, func(to int, p float64) {
				if left >= 0 {
					state, left = to, left-p
				}
			})
		}
		t.Paths = append(t.Paths, path)
	}
	return t, ctx.Err()
}

// policies returns the policy of each step from the solution's time on, and for how many steps it has one.
func policies(ctx context.Context, s *backend.MDPSolution) (at func(step int) *mdp.Result, steps int, err error) {
	if s.MDP.Horizon == 0 {
		return func(int) *mdp.Result { return s.Result }, math.MaxInt, nil
	}
	steps = min(s.MDP.Horizon-s.Time, int(max(mostPlanBytes/mdp.PeriodBytes(s.MDP, s.Weight != nil), 1)))
	plan, err := s.Plan(ctx, nil, s.Time, s.Time+steps, false)
	return func(step int) *mdp.Result { return &plan[step] }, steps, err
}

// occupy adds up the discounted visits from a starting law, which it spoils.
func (t *MDPOverview) occupy(ctx context.Context, m *data.MDP, policyAt func(int) *mdp.Result, steps int, mass []float64) {
	next := make([]float64, m.Size())
	t.Occupancy, t.Unseen = make([]float64, m.Size()), 1
	for work := 0; t.Steps < steps && t.Unseen > negligibleWeight && (work < mostWork || t.Steps < leastSteps) && ctx.Err() == nil; t.Steps++ {
		clear(next)
		policy := policyAt(t.Steps)
		for state, weight := range mass {
			if weight < leastMass {
				continue
			}
			t.Occupancy[state] += weight
			transitions(policy, state, func(to int, p float64) { next[to], work = next[to]+weight*m.Factor*p, work+2 })
		}
		mass, next, t.Unseen, work = next, mass, floats.Sum(next), work+len(mass)+10
	}
}

// startingStates returns states for sample paths to start from, and the starting law.
func startingStates(s *backend.MDPSolution, at []backend.Point) (starts []int, mass []float64, err error) {
	if starts, err = s.Of.LocateAll(at); err != nil {
		return nil, nil, err
	}
	mass = make([]float64, s.Of.Size())
	for _, state := range starts {
		mass[state] += 1 / float64(len(starts))
	}
	if len(starts) == 0 {
		floats.AddConst(1/float64(len(mass)), mass)
		for k := range samplePaths {
			state := k * len(mass) / samplePaths
			for state > 0 && s.Choice[state] < 0 {
				state--
			}
			starts = append(starts, state)
		}
	}
	return starts, mass, nil
}
