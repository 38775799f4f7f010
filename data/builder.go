package data

import (
	"math"
	"strings"
)

// A Builder collects an MDP one transition at a time, in any order. The zero Builder is ready, and maximizes.
type Builder struct {
	Name     string // for errors
	Minimize bool   // the amounts are costs

	states, actions numbering
	pairs           map[[2]int32]int32
	last            [2]string // the labels of the current pair
	current         int32

	state, action []int32       // by pair
	reward        []expectation // by pair
	pair, next    []int32       // by transition
	probability   []float64     // by transition
}

// Add records that an action leads from state to next with some probability, and then pays reward.
// Repeats add up. A state that appears only as next is terminal.
func (b *Builder) Add(state, action, next string, probability, reward float64) {
	if b.pairs == nil || state != b.last[0] || action != b.last[1] {
		b.turnTo(state, action)
	}
	b.reward[b.current].add(probability, reward)
	b.pair, b.next = push(b.pair, b.current), push(b.next, b.states.number(next))
	b.probability = push(b.probability, probability)
}

// push is append that doubles, since growing by quarters would copy a long slice five times over.
func push[T Number](values []T, x T) []T {
	if n := len(values); n == cap(values) {
		values = append(allocate[T](2*n + 16)[:0], values...)
	}
	return append(values, x)
}

func (b *Builder) turnTo(state, action string) {
	if b.pairs == nil {
		b.pairs = map[[2]int32]int32{}
	}
	key := [2]int32{b.states.number(state), b.actions.number(action)}
	pair, known := b.pairs[key]
	if !known {
		pair = int32(len(b.state))
		b.pairs[key] = pair
		b.state, b.action, b.reward = push(b.state, key[0]), push(b.action, key[1]), append(b.reward, expectation{})
	}
	b.last, b.current = [2]string{state, action}, pair
}

// Build returns the MDP with a discount factor. States come in the order in which they were first given an action,
// and terminal ones last. The Builder can go on being used.
func (b *Builder) Build(factor float64) (*MDP, error) {
	if len(b.pair) > MaxTransitions {
		return nil, refuse(b.Name, "there are more than %d transitions", MaxTransitions)
	}
	m := &MDP{Name: b.Name, Factor: factor, Minimize: b.Minimize, Actions: append([]string{}, b.actions.labels...)}
	rank := make([]int32, len(b.states.labels)) // counts from 1
	for _, states := range [][]int32{b.state, b.next} {
		for _, s := range states {
			if rank[s] == 0 {
				m.States = append(m.States, b.states.labels[s])
				rank[s] = int32(len(m.States))
			}
		}
	}
	for s := range rank {
		rank[s]--
	}
	first, places := group(mapped(b.state, rank), len(rank))
	m.First, m.Action, m.Reward = first, moved(b.action, places), make([]float64, len(places))
	for k, e := range b.reward {
		m.Reward[places[k]] = e.mean()
	}
	m.setTransitions(mapped(b.pair, places), mapped(b.next, rank), b.probability)
	return m.normalized()
}

func mapped(keys, table []int32) []int32 {
	out := allocate[int32](len(keys))
	for i, key := range keys {
		out[i] = table[key]
	}
	return out
}

// A numbering gives labels numbers in the order in which they appear.
type numbering struct {
	index  map[string]int32
	labels []string
}

func (n *numbering) number(label string) int32 {
	i, known := n.index[label]
	if !known {
		if n.index == nil {
			n.index = map[string]int32{}
		}
		label, i = strings.Clone(label), int32(len(n.labels))
		n.index[label], n.labels = i, append(n.labels, label)
	}
	return i
}

// An expectation averages a pair's rewards over its transitions.
type expectation struct{ mass, sum, size float64 }

func (e *expectation) add(probability, reward float64) {
	if probability > 0 || math.IsNaN(reward) {
		e.mass, e.sum, e.size = e.mass+probability, e.sum+probability*reward, e.size+math.Abs(probability*reward)
	}
}

// mean is exactly 0 for a fair bet, whose rounding error would add up to infinity at a factor of 1.
func (e expectation) mean() float64 {
	if e.size == 0 || math.Abs(e.sum) < 1e-15*e.size {
		return 0
	}
	return e.sum / e.mass
}
