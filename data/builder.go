package data

import (
	"hash/maphash"
	"math"
	"strings"
)

// A Builder collects an MDP one transition at a time, in any order. The zero Builder is ready, and maximizes.
type Builder struct {
	Name     string // for errors
	Minimize bool   // the amounts are costs

	states, actions numbering
	fresh           []int32            // by state: no action from this number on has been seen there
	pairs           map[[2]int32]int32 // nil until fresh cannot tell that a pair is new, which in a sorted file is never
	last            [2]string          // the labels of the current pair
	current         int32

	state, action []int32       // by pair
	reward        []expectation // by pair
	pair, next    []int32       // by transition
	probability   []float64     // by transition
}

// Add records that an action leads from state to next with some probability, and then pays reward.
// Repeats add up. A state that appears only as next is terminal.
func (b *Builder) Add(state, action, next string, probability, reward float64) {
	if b.state == nil || state != b.last[0] || action != b.last[1] {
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
	s, a := b.states.number(state), b.actions.number(action)
	for int(s) >= len(b.fresh) {
		b.fresh = push(b.fresh, 0)
	}
	if a < b.fresh[s] && b.pairs == nil {
		b.pairs = make(map[[2]int32]int32, len(b.state))
		for k := range b.state {
			b.pairs[[2]int32{b.state[k], b.action[k]}] = int32(k)
		}
	}
	pair, known := b.pairs[[2]int32{s, a}]
	if !known {
		if pair = int32(len(b.state)); b.pairs != nil {
			b.pairs[[2]int32{s, a}] = pair
		}
		b.state, b.action, b.reward = push(b.state, s), push(b.action, a), append(b.reward, expectation{})
	}
	b.last, b.current, b.fresh[s] = [2]string{state, action}, pair, max(b.fresh[s], a+1)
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
	labels []string
	slots  []slot // open addressing, at most half full
}

// A slot holds the start of its label, so that finding a short one costs a single cache miss, where a map's costs three.
type slot struct {
	head   [11]byte
	length uint8
	number int32 // counts from 1
}

var labelSeed = maphash.MakeSeed()

func (n *numbering) number(label string) int32 {
	if 2*len(n.labels) >= len(n.slots) {
		n.slots = make([]slot, max(16, 2*len(n.slots)))
		for i, old := range n.labels {
			n.find(old).number = int32(i + 1)
		}
	}
	s := n.find(label)
	if s.number == 0 {
		n.labels = append(n.labels, strings.Clone(label))
		s.number = int32(len(n.labels))
	}
	return s.number - 1
}

// find returns the label's slot, or an empty one that lacks only its number.
func (n *numbering) find(label string) *slot {
	want, mask := slot{length: uint8(min(len(label), 255))}, uint64(len(n.slots)-1)
	short := copy(want.head[:], label) == len(label)
	for at := maphash.String(labelSeed, label); ; at++ {
		s := &n.slots[at&mask]
		if s.number == 0 {
			*s = want
			return s
		}
		if s.length == want.length && s.head == want.head && (short || n.labels[s.number-1] == label) {
			return s
		}
	}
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
