package data

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
)

// MaxTransitions is the most transitions, and so the most pairs and states, that an MDP may have.
const MaxTransitions = math.MaxInt32 - 1

// sumTolerance is how far from 1 probabilities may sum. Three times 0.333333 passes.
const sumTolerance = 1e-6 + 1e-12

// An MDP is a finite Markov decision process, stored sparsely by state-action pairs.
// ReadMDP and Builder make one. After filling the fields by hand, call Normalize.
type MDP struct {
	Name     string  // of the file, for errors
	Factor   float64 // the discount factor, from 0 to 1; NaN if the file gave none
	Minimize bool    // Reward holds costs

	// At most one of these may be set. Without either, the objective is the discounted sum over all time.
	Average bool // the objective is the long-run average per step, which has no Factor
	Horizon int  // the process ends after this many steps; a Factor of NaN then means 1

	States  []string // labels; nil means 0, 1, ...
	Actions []string // labels; nil means that the numbers in Action are the labels

	First  []int32   // state s has the pairs from First[s] up to First[s+1]; a state with none is terminal
	Action []int32   // by pair
	Reward []float64 // by pair: the expected reward of one step

	Start       []int32   // pair k has the transitions from Start[k] up to Start[k+1]
	Next        []int32   // by transition: the state it leads to
	Probability []float64 // by transition
}

// ReadMDP reads a .npz file in one of the conventions of QuantEcon and pymdptoolbox, or else a table of transitions
// in text, as ParseMDP does. That may be compressed, with a name that ends in .gz.
func ReadMDP(path string) (*MDP, error) {
	if extension(path) == ".npz" {
		a, err := OpenArchive(path)
		if err != nil {
			return nil, err
		}
		defer a.Close()
		return mdpOfArchive(a)
	}
	return readText(path, ParseMDP)
}

// Size returns the number of states.
func (m *MDP) Size() int { return len(m.First) - 1 }

// StateLabel names a state.
func (m *MDP) StateLabel(state int) string { return label(m.States, state) }

// ActionLabel names the action of a pair.
func (m *MDP) ActionLabel(pair int) string { return label(m.Actions, int(m.Action[pair])) }

func label(labels []string, i int) string {
	if labels == nil {
		return strconv.Itoa(i)
	}
	return labels[i]
}

// Row returns the states that a pair leads to, and their probabilities.
func (m *MDP) Row(pair int) (next []int32, probability []float64) {
	lo, hi := m.Start[pair], m.Start[pair+1]
	return m.Next[lo:hi], m.Probability[lo:hi]
}

// Normalize checks m, all but its objective, and tidies it in place. It drops the pairs whose reward is -Inf (or whose cost
// is +Inf), sorts each pair's transitions, adds up repeats, drops zeros, and rescales probabilities that sum to 1 within 1e-6.
// It writes nothing to an MDP that is tidy already.
func (m *MDP) Normalize() error {
	if err := m.checkLayout(); err != nil {
		return refuse(m.Name, "%v", err)
	}
	if err := m.dropUnavailable(); err != nil {
		return err
	}
	tidy := true
	for s := range m.Size() {
		for k := int(m.First[s]); k < int(m.First[s+1]); k++ {
			ok, err := m.checkPair(s, k)
			if err != nil {
				return err
			}
			tidy = tidy && ok
		}
	}
	if !tidy {
		m.SortTransitions()
	}
	return nil
}

func (m *MDP) checkLayout() error {
	switch {
	case m.Size() < 1 || len(m.Action) == 0:
		return errors.New("the MDP has no transitions")
	case len(m.Reward) != len(m.Action) || len(m.Start) != len(m.Action)+1 || !spans(m.First, len(m.Action)):
		return errors.New("the arrays of states, pairs and rewards do not fit together")
	case len(m.Probability) != len(m.Next) || !spans(m.Start, len(m.Next)):
		return errors.New("the arrays of pairs, next states and probabilities do not fit together")
	case m.States != nil && len(m.States) != m.Size():
		return errors.New("the number of labels is not the number of states")
	case slices.Min(m.Action) < 0 || m.Actions != nil && int(slices.Max(m.Action)) >= len(m.Actions):
		return errors.New("an action's number is negative or has no label")
	}
	return nil
}

// spans reports whether offsets cut [0, n) into consecutive parts.
func spans(offsets []int32, n int) bool {
	return len(offsets) > 0 && offsets[0] == 0 && int(offsets[len(offsets)-1]) == n && slices.IsSorted(offsets)
}

func (m *MDP) pairFault(state, pair int, format string, args ...any) error {
	return refuse(m.Name, "state %q, action %q: "+format, append([]any{m.StateLabel(state), m.ActionLabel(pair)}, args...)...)
}

func (m *MDP) dropUnavailable() error {
	mark := math.Inf(-1)
	if m.Minimize {
		mark = -mark
	}
	if !slices.Contains(m.Reward, mark) {
		return nil
	}
	pairs, transitions, from := 0, 0, 0
	for s := range m.Size() {
		to := int(m.First[s+1])
		for k := from; k < to; k++ {
			if m.Reward[k] != mark {
				next, probability := m.Row(k)
				m.Action[pairs], m.Reward[pairs], m.Start[pairs] = m.Action[k], m.Reward[k], int32(transitions)
				copy(m.Next[transitions:], next)
				transitions += copy(m.Probability[transitions:], probability)
				pairs++
			}
		}
		if to > from && pairs == int(m.First[s]) {
			return refuse(m.Name, "state %q has no available action: every one is marked %v", m.StateLabel(s), mark)
		}
		m.First[s+1], from = int32(pairs), to
	}
	m.Action, m.Reward, m.Start = m.Action[:pairs], m.Reward[:pairs], append(m.Start[:pairs], int32(transitions))
	m.Next, m.Probability = m.Next[:transitions], m.Probability[:transitions]
	return nil
}

// checkPair rescales a pair's probabilities, and reports whether they are positive and their states ascend.
func (m *MDP) checkPair(s, k int) (tidy bool, err error) {
	if r := m.Reward[k]; !(math.Abs(r) <= 1e150) {
		return false, m.pairFault(s, k, "the reward or cost is %v, and must be a finite number below 1e150", r)
	}
	next, probability := m.Row(k)
	sum, last, n, tidy := 0.0, int32(-1), int32(m.Size()), true
	for i, p := range probability {
		j := next[i]
		if j <= last || j >= n || !(p > 0) {
			if tidy = false; j < 0 || j >= n {
				return false, m.pairFault(s, k, "the next state %d is not one of the %d states", j, n)
			} else if !(p >= -1e-15) { // 1 minus the others may round below 0
				return false, m.pairFault(s, k, "the probability of going to %q is %v", m.StateLabel(int(j)), p)
			}
		}
		sum, last = sum+p, j
	}
	if off := math.Abs(sum - 1); !(off <= sumTolerance) {
		return false, m.pairFault(s, k, "the probabilities sum to %.9g, not 1", sum)
	} else if off > 0x1p-51*float64(len(next)) {
		for i := range probability {
			probability[i] /= sum
		}
	}
	return tidy, nil
}

// SortTransitions is the part of Normalize that sorts each pair's transitions, adds up repeats and drops zeros.
func (m *MDP) SortTransitions() {
	type transition struct {
		next int32
		p    float64
	}
	var row []transition
	kept := 0
	for k := range m.Action {
		next, probability := m.Row(k)
		row, m.Start[k] = row[:0], int32(kept)
		for i, p := range probability {
			if p > 0 {
				row = append(row, transition{next[i], p})
			}
		}
		slices.SortFunc(row, func(a, b transition) int { return cmp.Compare(a.next, b.next) })
		for i, t := range row {
			if i > 0 && t.next == row[i-1].next {
				m.Probability[kept-1] += t.p
				continue
			}
			m.Next[kept], m.Probability[kept] = t.next, t.p
			kept++
		}
	}
	m.Start[len(m.Action)], m.Next, m.Probability = int32(kept), m.Next[:kept], m.Probability[:kept]
}

// group is a stable counting sort. It returns the offsets of the n keys, and the place of each item.
func group(keys []int32, n int) (offsets, places []int32) {
	offsets, places = make([]int32, n+2), make([]int32, len(keys))
	for _, key := range keys {
		offsets[key+2]++
	}
	for i := range n {
		offsets[i+2] += offsets[i+1]
	}
	for i, key := range keys {
		places[i] = offsets[key+1]
		offsets[key+1]++
	}
	return offsets[:n+1], places
}

// moved returns values with each at its place.
func moved[T Number](values []T, places []int32) []T {
	out := allocate[T](len(values))
	for i, x := range values {
		out[places[i]] = x
	}
	return out
}

// setTransitions stores transitions that come in any order, each with its pair.
func (m *MDP) setTransitions(pair, next []int32, probability []float64) {
	start, places := group(pair, len(m.Action))
	m.Start, m.Next, m.Probability = start, moved(next, places), moved(probability, places)
}

// Arrays returns m as arrays whose names start with mdp_, for DecodeMDP to read.
func (m *MDP) Arrays() []Array {
	arrays := []Array{
		{Name: "mdp_factor", Values: m.Factor}, {Name: "mdp_minimize", Values: m.Minimize},
		{Name: "mdp_first", Values: m.First}, {Name: "mdp_action", Values: m.Action}, {Name: "mdp_reward", Values: m.Reward},
		{Name: "mdp_start", Values: m.Start}, {Name: "mdp_next", Values: m.Next},
		{Name: "mdp_probability", Values: m.Probability},
	}
	if m.Average {
		arrays = append(arrays, Array{Name: "mdp_average", Values: true})
	}
	if m.Horizon > 0 {
		arrays = append(arrays, Array{Name: "mdp_horizon", Values: m.Horizon})
	}
	if m.States != nil {
		arrays = append(arrays, Array{Name: "mdp_states", Values: m.States})
	}
	if m.Actions != nil {
		arrays = append(arrays, Array{Name: "mdp_actions", Values: m.Actions})
	}
	return arrays
}

// DecodeMDP reads what Arrays returned from an archive.
func DecodeMDP(a *Archive) (*MDP, error) {
	r := &batch{archive: a}
	m := &MDP{
		Name: a.name, Factor: r.float("mdp_factor"), Minimize: r.float("mdp_minimize") != 0,
		States: r.labels("mdp_states"), Actions: r.labels("mdp_actions"),
		First: take[int32](r, "mdp_first"), Action: take[int32](r, "mdp_action"), Reward: take[float64](r, "mdp_reward"),
		Start: take[int32](r, "mdp_start"), Next: take[int32](r, "mdp_next"), Probability: take[float64](r, "mdp_probability"),
	}
	m.Average = a.Has("mdp_average")
	if a.Has("mdp_horizon") {
		m.Horizon = int(r.float("mdp_horizon"))
	}
	if r.err != nil {
		return nil, r.err
	}
	return m.normalized()
}

func (m *MDP) normalized() (*MDP, error) {
	if err := m.Normalize(); err != nil {
		return nil, err
	}
	return m, nil
}
