package data

import (
	"io"
	"math"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// ParseMDP reads a CSV file with the columns state, action, next, probability, and reward or cost.
// The file holds no discount factor, so Factor is NaN. The name is for errors.
func ParseMDP(name string, r io.Reader) (*MDP, error) {
	const state, action, next, probability, reward, cost = 0, 1, 2, 3, 4, 5
	names := []string{"state", "action", "next", "probability", "reward", "cost"}
	s, err := openSheet(name, r, names)
	if err == nil {
		err = s.require(names[:reward]...)
	}
	if err != nil {
		return nil, err
	}
	b, amount := &Builder{Name: name, Minimize: s.columns[cost] >= 0}, reward
	if b.Minimize == (s.columns[reward] >= 0) {
		return nil, s.fault(`the header must have exactly one of the columns "reward" and "cost"`)
	} else if b.Minimize {
		amount = cost
	}
	for s.next() {
		p, x := s.probability(probability), s.number(amount)
		if math.IsNaN(x) {
			s.fail("state %q, action %q: the %s is NaN", s.cell(state), s.cell(action), names[amount])
		}
		b.Add(s.label(state), s.label(action), s.label(next), p, x)
	}
	if s.err != nil {
		return nil, s.err
	}
	m, err := b.Build(math.NaN())
	if err == nil {
		err = m.refuseSlips()
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// refuseSlips refuses a label that is almost surely a slip for another, such as "Home" for "home" or "3.0" for "3", and that
// would silently become a terminal state or take an action away from its own. Those are the labels that appear only under
// next, or in just one row.
func (m *MDP) refuseSlips() error {
	reached, suspects := make([]bool, m.Size()), map[string]int{}
	for _, j := range m.Next {
		reached[j] = true
	}
	likeness := func(s int) string {
		return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(norm.NFKC.String(m.States[s]), ".0"), "."))
	}
	suspect := func(s int) bool {
		rows := m.Start[m.First[s+1]] - m.Start[m.First[s]]
		return rows == 0 || rows == 1 && !reached[s]
	}
	for s := range m.States {
		if suspect(s) {
			suspects[likeness(s)] = s
		}
	}
	for s := 0; s < m.Size() && len(suspects) > 0; s++ {
		slip, found := suspects[likeness(s)]
		if found && m.First[s] < m.First[s+1] && (!suspect(s) || m.First[slip] == m.First[slip+1]) {
			return refuse(m.Name, "the states %q and %q differ only in how they are typed; "+
				"spell them alike if they are one state, and rename one if they are two", m.States[slip], m.States[s])
		}
	}
	return nil
}

// probability is number, in a sheet whose first two wanted names are state and action.
func (s *sheet) probability(k int) float64 {
	p := s.number(k)
	if !(p >= -1e-15 && p <= 1+sumTolerance) {
		s.fail("state %q, action %q: the probability %v is not between 0 and 1", s.cell(0), s.cell(1), p)
	}
	return max(p, 0)
}

// ReadPolicy reads a CSV file with the columns state, action and optionally probability, and returns the probability
// of each pair. Only a state with no choice to make may be left out.
func (m *MDP) ReadPolicy(path string) ([]float64, error) {
	file, _, err := open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return m.ParsePolicy(path, file)
}

// ParsePolicy is ReadPolicy from a reader. The name is for errors.
func (m *MDP) ParsePolicy(name string, r io.Reader) ([]float64, error) {
	const state, action, probability = 0, 1, 2
	s, err := openSheet(name, r, []string{"state", "action", "probability"})
	if err == nil {
		err = s.require("state", "action")
	}
	if err != nil {
		return nil, err
	}
	policy, find := make([]float64, len(m.Action)), m.Finder()
	listed := make([]bool, m.Size())
	for s.next() {
		at := find(s.label(state))
		if at < 0 {
			return nil, s.fault("the MDP has no state %q", s.cell(state))
		}
		if m.First[at] == m.First[at+1] && s.cell(action) == "" {
			continue // a terminal state, as in a saved table
		}
		switch pair := m.findPair(at, s.label(action)); {
		case pair < 0:
			s.fail("state %q has no action %q", s.cell(state), s.cell(action))
		case s.columns[probability] >= 0:
			policy[pair] += s.probability(probability)
		case listed[at] && policy[pair] == 0:
			s.fail(`state %q is given a second action; add a column "probability" to mix them`, s.cell(state))
		default:
			policy[pair] = 1
		}
		listed[at] = true
	}
	if s.err != nil {
		return nil, s.err
	}
	return policy, m.completePolicy(name, policy, listed)
}

func (m *MDP) findPair(state int, action string) int {
	for k := int(m.First[state]); k < int(m.First[state+1]); k++ {
		if inert(m.ActionLabel(k)) == inert(action) {
			return k
		}
	}
	return -1
}

func (m *MDP) completePolicy(file string, policy []float64, listed []bool) error {
	for s, known := range listed {
		row, sum := policy[m.First[s]:m.First[s+1]], 0.0
		for _, p := range row {
			sum += p
		}
		switch {
		case !known && len(row) > 1:
			return refuse(file, "the policy gives no action for state %q", m.StateLabel(s))
		case !known && len(row) == 1:
			row[0], sum = 1, 1
		case known && math.Abs(sum-1) > sumTolerance:
			return refuse(file, "state %q: the probabilities sum to %.9g, not 1", m.StateLabel(s), sum)
		}
		for i := range row {
			row[i] /= sum
		}
	}
	return nil
}
