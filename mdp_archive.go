package lehr

import (
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/result"
)

// labels returns the label of every state and of its action, which is empty at a terminal state.
func (a *mdpAnswer) labels() (states, actions []string) {
	states, actions = make([]string, len(a.Choice)), make([]string, len(a.Choice))
	for s, pair := range a.Choice {
		if states[s] = a.MDP.StateLabel(s); pair >= 0 {
			actions[s] = a.MDP.ActionLabel(int(pair))
		}
	}
	return states, actions
}

func mdpArrays(s *Solution) ([]data.Array, error) {
	a := s.finite
	states, actions := a.labels()
	arrays := []data.Array{
		{Name: "state", Values: states}, {Name: "value", Values: a.Value}, {Name: "action", Values: actions},
		{Name: "pair", Values: a.Choice},
	}
	if a.Weight != nil {
		arrays = append(arrays, data.Array{Name: "probability", Values: a.Weight})
	}
	problem, err := s.problem.arrays()
	return append(arrays, problem...), err
}

// mdpTable has a row for each state, or for each pair if the policy is mixed. Compare reads it as a policy.
func mdpTable(s *Solution) ([]data.Array, error) {
	a := s.finite
	if a.Weight == nil {
		states, actions := a.labels()
		return []data.Array{
			{Name: "state", Values: states}, {Name: "value", Values: a.Value}, {Name: "action", Values: actions},
		}, nil
	}
	var states, actions []string
	var values, weights []float64
	for state, value := range a.Value {
		first, end := int(a.MDP.First[state]), int(a.MDP.First[state+1])
		for k := first; k < max(end, first+1); k++ {
			action, weight := "", 1.0
			if k < end {
				action, weight = a.MDP.ActionLabel(k), a.Weight[k]
			}
			states, values = append(states, a.MDP.StateLabel(state)), append(values, value)
			actions, weights = append(actions, action), append(weights, weight)
		}
	}
	return []data.Array{
		{Name: "state", Values: states}, {Name: "value", Values: values}, {Name: "action", Values: actions},
		{Name: "probability", Values: weights},
	}, nil
}

func loadMDP(s *Solution, f *result.File) (err error) {
	if s.problem, err = loadProblem(f); err != nil {
		return err
	}
	m := s.problem.MDP()
	if m == nil {
		return f.Damaged("it holds a model in place of an MDP")
	}
	answer := &mdp.Result{MDP: m}
	if answer.Value, err = f.Floats("value", m.Size()); err != nil {
		return err
	}
	if f.Has("probability") {
		if answer.Weight, err = f.Floats("probability", len(m.Action)); err != nil {
			return err
		}
	}
	if answer.Choice, _, err = data.Read[int32](f.Archive, "pair"); err != nil {
		return err
	}
	if len(answer.Choice) != m.Size() || slices.ContainsFunc(answer.Weight, func(p float64) bool { return !(p >= 0 && p <= 2) }) {
		return f.Damaged("the policy does not fit the MDP")
	}
	for state, pair := range answer.Choice {
		if first, end := m.First[state], m.First[state+1]; (pair < first || pair >= end) && (pair != -1 || first < end) {
			return f.Damaged("the action of state %q is not one of its own", m.StateLabel(state))
		}
	}
	s.finite = &mdpAnswer{answer, s.problem.mdp, s.Tau}
	return nil
}
