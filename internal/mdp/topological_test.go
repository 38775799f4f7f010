package mdp

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/par"
)

// protocol draws an MDP that mostly moves on toward its last state, and sometimes stays or falls back. Every action may move on,
// so plain value iteration converges.
func protocol(rng *rand.Rand, n int32) *data.MDP {
	m := &data.MDP{Factor: 1, Minimize: rng.IntN(2) == 0, First: []int32{0}, Start: []int32{0}}
	for s := range n - 1 {
		for action := range 1 + rng.Int32N(3) {
			back := float64(rng.IntN(2)) * 0.3 * rng.Float64()
			m.Next = append(m.Next, min(s+1+rng.Int32N(9), n-1), max(s-rng.Int32N(4), 0))
			m.Probability = append(m.Probability, 1-back, back)
			m.Action, m.Reward, m.Start = append(m.Action, action), append(m.Reward, rng.NormFloat64()), append(m.Start, int32(len(m.Next)))
		}
		m.First = append(m.First, int32(len(m.Action)))
	}
	m.First = append(m.First, int32(len(m.Action)))
	return m
}

func TestComponentsAgreeWithValueIteration(t *testing.T) {
	for seed := range uint64(30) {
		m := protocol(rand.New(rand.NewPCG(seed, 0)), 60)
		if err := m.Normalize(); err != nil {
			t.Fatal(err)
		}
		r, out := New(m, par.New(1)).solveTopologically(t.Context(), chain.Goal{Share: 1e-8})
		if r == nil {
			t.Fatalf("seed %d is not solved", seed)
		}
		sign, want := Sign(m), make([]float64, m.Size())
		q := func(k int32) float64 {
			next, probability := m.Row(int(k))
			sum := m.Reward[k]
			for e, j := range next {
				sum += probability[e] * want[j]
			}
			return sum
		}
		for range 500 {
			for s := range m.Size() - 1 {
				least := math.Inf(1)
				for k := m.First[s]; k < m.First[s+1]; k++ {
					least = min(least, sign*q(k))
				}
				want[s] = sign * least
			}
		}
		for s, v := range r.Value[:m.Size()-1] {
			if !(math.Abs(v-want[s]) <= out.Gap && math.Abs(q(r.Choice[s])-want[s]) <= 2*out.Gap) {
				t.Fatalf("seed %d: state %d has %v ± %v, and its action %v, for %v", seed, s, v, out.Gap, q(r.Choice[s]), want[s])
			}
		}
	}
}
