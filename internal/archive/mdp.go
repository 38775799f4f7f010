package archive

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/result"
)

// labels returns the label of every state and of its action, which is empty at a terminal state and where the value is infinite.
func labels(a *backend.MDPSolution) (states, actions []string) {
	states, actions = make([]string, len(a.Choice)), make([]string, len(a.Choice))
	for s, pair := range a.Choice {
		if states[s] = a.MDP.StateLabel(s); pair >= 0 {
			actions[s] = a.MDP.ActionLabel(int(pair))
		}
	}
	return states, actions
}

func mdpArrays(a *backend.MDPSolution) ([]data.Array, error) {
	states, actions := labels(a)
	arrays := []data.Array{
		{Name: "state", Values: states}, {Name: "value", Values: a.Value}, {Name: "action", Values: actions},
		{Name: "pair", Values: a.Choice},
	}
	if a.Weight != nil {
		arrays = append(arrays, data.Array{Name: "probability", Values: a.Weight})
	}
	if a.Relative != nil {
		arrays = append(arrays, data.Array{Name: "relative", Values: a.Relative}, data.Array{Name: "relative_error", Values: a.RelativeError})
	}
	if a.Law != nil {
		arrays = append(arrays, data.Array{Name: "law", Values: a.Law})
	}
	periods, err := periodArrays(a)
	if err != nil {
		return nil, err
	}
	problem, err := Problem(a.Of)
	return slices.Concat(arrays, periods, problem), err
}

// A file lists every period of a horizon only if that takes little room and time. lehr itself solves again for other periods.
const mostPolicyBytes, mostPeriodTransitions = 16 << 20, 1 << 28

// periodArrays returns the value and the likeliest pair by period and state, or nothing.
func periodArrays(a *backend.MDPSolution) ([]data.Array, error) {
	m := a.MDP
	if m.Horizon == 0 || int64(m.Horizon) > min(mostPolicyBytes/mdp.PeriodBytes(m, a.Weight != nil), int64(mostPeriodTransitions/len(m.Next))) {
		return nil, nil
	}
	plan, err := a.Plan(context.Background(), nil, 0, m.Horizon, true)
	if err != nil {
		return nil, err
	}
	var values []float64
	var pairs []int32
	for _, period := range plan {
		values, pairs = append(values, period.Value...), append(pairs, period.Choice...)
	}
	values, pairs = append(values, make([]float64, m.Size())...), append(pairs, slices.Repeat([]int32{-1}, m.Size())...)
	shape := []int{m.Horizon + 1, m.Size()}
	return []data.Array{{Name: "period_values", Values: values, Shape: shape}, {Name: "period_pairs", Values: pairs, Shape: shape}}, nil
}

// withTrapActions takes the first action wherever every policy loses without end, for a table of a policy needs one.
func withTrapActions(a *backend.MDPSolution) *backend.MDPSolution {
	trapped := math.Inf(int(mdp.Sign(a.MDP)))
	if !slices.Contains(a.Value, trapped) {
		return a
	}
	whole := *a
	whole.Result = &mdp.Result{MDP: a.MDP, Value: a.Value, Choice: slices.Clone(a.Choice), Weight: slices.Clone(a.Weight)}
	for s, value := range a.Value {
		if pair := a.MDP.First[s]; value == trapped && pair < a.MDP.First[s+1] {
			if whole.Choice[s] = pair; a.Weight != nil {
				whole.Weight[pair] = 1
			}
		}
	}
	return &whole
}

// mdpTable has a row for each state, or for each pair if the policy is mixed. Compare reads it as a policy.
func mdpTable(a *backend.MDPSolution) ([]data.Array, error) {
	a = withTrapActions(a)
	if a.Weight == nil {
		states, actions := labels(a)
		return withOptional([]data.Array{
			{Name: "state", Values: states}, {Name: "value", Values: a.Value}, {Name: "action", Values: actions},
		}, a.Relative, a.Law), nil
	}
	var states, actions []string
	var values, weights, relative, law []float64
	for state, value := range a.Value {
		first, end := int(a.MDP.First[state]), int(a.MDP.First[state+1])
		if a.MDP.Horizon > 0 && a.Time == a.MDP.Horizon {
			end = first
		}
		for k := first; k < max(end, first+1); k++ {
			action, weight := "", 1.0
			if a.Relative != nil {
				relative = append(relative, a.Relative[state])
			}
			if k < end {
				action, weight = a.MDP.ActionLabel(k), a.Weight[k]
			}
			if a.Law != nil {
				law = append(law, weight*a.Law[state])
			}
			states, values = append(states, a.MDP.StateLabel(state)), append(values, value)
			actions, weights = append(actions, action), append(weights, weight)
		}
	}
	return withOptional([]data.Array{
		{Name: "state", Values: states}, {Name: "value", Values: values}, {Name: "action", Values: actions},
		{Name: "probability", Values: weights},
	}, relative, law), nil
}

func withOptional(columns []data.Array, relative, law []float64) []data.Array {
	if relative != nil {
		columns = append(columns, data.Array{Name: "relative", Values: relative})
	}
	if law != nil {
		columns = append(columns, data.Array{Name: "law", Values: law})
	}
	return columns
}

// mostProbability refuses stored probabilities that no rounding explains.
const mostProbability = 2

func readMDP(f *result.File, p backend.Problem, summary Summary) (_ backend.Solution, err error) {
	m, ok := p.(*backend.MDP)
	if !ok {
		return nil, f.Damaged("it holds a model in place of an MDP")
	}
	answer := &mdp.Result{MDP: m.MDP}
	if answer.Value, err = f.Floats("value", m.Size()); err != nil {
		return nil, err
	}
	if f.Has("probability") {
		if answer.Weight, err = f.Floats("probability", len(m.Action)); err != nil {
			return nil, err
		}
	}
	if m.Average {
		if answer.Relative, err = f.Floats("relative", m.Size()); err != nil {
			return nil, err
		}
		if answer.RelativeError, err = f.Float("relative_error"); err != nil {
			return nil, err
		}
	}
	if summary.Time != 0 && backend.CheckTime(m, &summary.Time, false) != nil {
		return nil, f.Damaged("its time is not a period of the MDP")
	}
	if answer.Choice, _, err = data.Read[int32](f.Archive, "pair"); err != nil {
		return nil, err
	}
	improbable := func(p float64) bool { return !(p >= 0 && p <= mostProbability) }
	if len(answer.Choice) != m.Size() || slices.ContainsFunc(answer.Weight, improbable) {
		return nil, f.Damaged("the policy does not fit the MDP")
	}
	for state, pair := range answer.Choice {
		first, end := m.First[state], m.First[state+1]
		actionless := first == end || math.IsInf(answer.Value[state], 0) || m.Horizon > 0 && int(summary.Time) == m.Horizon
		if (pair < first || pair >= end) && (pair != -1 || !actionless) {
			return nil, f.Damaged("the action of state %q is not one of its own", m.StateLabel(state))
		}
	}
	s := backend.NewMDPSolution(m, answer, summary.Tau)
	if f.Has("law") {
		if s.Law, err = f.Floats("law", m.Size()); err != nil {
			return nil, err
		}
	}
	s.Shannon, s.Time = summary.Entropy == "shannon", int(summary.Time)
	if f.Kind != "flow" { // whose error is no distance from the optimum
		s.Error = cmp.Or(summary.Error, summary.Gap)
	}
	return s, nil
}

// CheckMDPSize refuses a .npz file whose sparse arrays alone would not fit, since a small file may inflate a thousandfold.
func CheckMDPSize(path string, budget int64) error {
	archive, err := data.OpenArchive(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	need := int64(0)
	for key, bytes := range map[string]int64{"data": 8, "indices": 4, "indptr": 4, "s_indices": 4, "a_indices": 4, "R": 8} {
		if shape, _ := archive.Shape(key); len(shape) == 1 {
			need += bytes * int64(shape[0])
		}
	}
	if need > budget {
		return fault.OverMemory(fault.At(fault.Position{File: path},
			"this MDP needs over %d MB, but Options.Memory allows %d MB", need/1e6, budget/1e6))
	}
	return nil
}
