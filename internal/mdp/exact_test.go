package mdp

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
)

const seeds = 1400

// tiny returns an MDP of costs with up to four running states. Whole costs and few successors make ties, free loops,
// fair loops and traps all common. Half the time a potential's differences are added, which hides the free loops.
func tiny(seed uint64, factor float64) *data.MDP {
	rng := rand.New(rand.NewPCG(seed, 0))
	n, b := 1+rng.IntN(4), data.Builder{Minimize: true}
	costs := [][]float64{{0, 0, 1, 2}, {-1, 0, 1, 1, 2}, {0, 0, 0, 0, -1, 1}}[rng.IntN(3)]
	potential, ends := make([]float64, n+1), rng.IntN(4) > 0
	for s := range n * rng.IntN(2) {
		potential[s] = float64(rng.IntN(7))
	}
	for s := range n {
		for a := range 1 + rng.IntN(3) {
			cost, outcomes := costs[rng.IntN(len(costs))], []int{1, 1, 2, 4}[rng.IntN(4)]
			for range outcomes {
				next := rng.IntN(n)
				if ends && rng.IntN(5) == 0 {
					next = n
				}
				b.Add(fmt.Sprint(s), fmt.Sprint(a), fmt.Sprint(next), 1/float64(outcomes), cost+potential[s]-potential[next])
			}
		}
	}
	return must(b.Build(factor))
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// exactValue solves a policy's equations in 256 bits, taking 1 - 2⁻⁸⁰ for a factor of 1. An infinite value comes out above 1e15.
func exactValue(m *data.MDP, choice []int32) []float64 {
	n, number := m.Size(), func(x float64) *big.Float { return new(big.Float).SetPrec(256).SetFloat64(x) }
	factor := number(m.Factor)
	if m.Factor == 1 {
		factor.Sub(factor, number(0x1p-80))
	}
	rows, term := make([][]*big.Float, n), number(0)
	for s := range rows {
		for range n + 1 {
			rows[s] = append(rows[s], number(0))
		}
		if rows[s][s] = number(1); choice[s] >= 0 {
			rows[s][n] = number(m.Reward[choice[s]])
			next, probability := m.Row(int(choice[s]))
			for e, j := range next {
				rows[s][j].Sub(rows[s][j], term.Mul(factor, number(probability[e])))
			}
		}
	}
	for k, pivot := range rows {
		for i, row := range rows {
			if i != k && row[k].Sign() != 0 {
				ratio := number(0).Quo(row[k], pivot[k])
				for j := k; j <= n; j++ {
					row[j].Sub(row[j], term.Mul(ratio, pivot[j]))
				}
			}
		}
	}
	value := make([]float64, n)
	for s, row := range rows {
		value[s], _ = term.Quo(row[n], row[s]).Float64()
	}
	return value
}

// bruteForce tries every policy.
func bruteForce(m *data.MDP) []float64 {
	best, choice := slices.Repeat([]float64{math.Inf(1)}, m.Size()), slices.Repeat([]int32{-1}, m.Size())
	var choose func(s int)
	choose = func(s int) {
		if s == m.Size() || m.First[s] == m.First[s+1] { // terminal states come last
			for i, x := range exactValue(m, choice) {
				best[i] = min(best[i], x)
			}
			return
		}
		for choice[s] = m.First[s]; choice[s] < m.First[s+1]; choice[s]++ {
			choose(s + 1)
		}
	}
	choose(0)
	return best
}

func distance(a, b []float64) (d float64) {
	for i := range a {
		d = max(d, math.Abs(a[i]-b[i]))
	}
	return d
}

// checkRefusal wants an error that names a state whose value is infinite.
func checkRefusal(m *data.MDP, err error, infinite func(s int) bool) bool {
	for s := range m.Size() {
		if fault.Is(err) && infinite(s) && strings.Contains(err.Error(), describe(m, s)) {
			return true
		}
	}
	return false
}

func TestOptimumLiesWithinTheGap(t *testing.T) {
	refused, proven := 0, 0
	for seed := range uint64(seeds) {
		m := tiny(seed, []float64{1, 1, 1, 1, 0, 0.5, 0.9999}[seed%7])
		want, goal := bruteForce(m), chain.Goal{Gap: []float64{1e-9, 1e-9, 0.5}[seed%3]}
		got, out, err := New(m, nil).Solve(t.Context(), goal)
		if slices.Max(want) > 1e15 || slices.Min(want) < -1e15 {
			if refused++; !checkRefusal(m, err, func(s int) bool { return math.Abs(want[s]) > 1e15 }) {
				t.Errorf("seed %d: the optimum is %v, but the error is %v", seed, want, err)
			}
			continue
		}
		if err != nil {
			t.Errorf("seed %d: the optimum is %v, but the error is %v", seed, want, err)
			continue
		}
		allowed := 1e-9
		if out.Proven {
			allowed, proven = out.Gap+1e-15, proven+1
		}
		wrong := distance(got.Value, want) > allowed && (out.Proven || goal.Gap < 0.1)
		if wrong || out.Gap > goal.Gap && m.Factor != 0.9999 {
			t.Errorf("seed %d: got %v with %+v, want %v", seed, got.Value, out, want)
		}
		if attained := exactValue(m, got.Choice); goal.Gap < 0.1 && distance(attained, want) > 1e-7 {
			t.Errorf("seed %d: the policy is worth %v, and the optimum %v", seed, attained, want)
		}
	}
	if t.Log(refused, proven); refused < 100 || proven < 500 {
		t.Errorf("only %d were refused and %d proven", refused, proven)
	}
}

// softIteration applies the soft Bellman operator, halfway each time so that periodic chains settle.
// It returns the values and their last changes.
func softIteration(m *data.MDP, tau float64, sweeps int) (v, change []float64) {
	v, change = make([]float64, m.Size()), make([]float64, m.Size())
	var q []float64
	for range sweeps {
		for s := range v {
			q = q[:0]
			for k := m.First[s]; k < m.First[s+1]; k++ {
				next, probability := m.Row(int(k))
				x := Sign(m) * m.Reward[k]
				for e, j := range next {
					x += m.Factor * probability[e] * v[j]
				}
				q = append(q, x)
			}
			if len(q) == 0 {
				continue
			}
			least, sum := slices.Min(q), 0.0
			if change[s] = least - v[s]; tau > 0 {
				for _, x := range q {
					sum += math.Exp((least - x) / tau)
				}
				change[s] -= tau * math.Log(sum/float64(len(q)))
			}
		}
		for s := range v {
			v[s] += change[s] / 2
		}
		if max(-slices.Min(change), slices.Max(change)) < 1e-13 {
			break
		}
	}
	return v, change
}

func TestSoftOptimumAgreesWithValueIteration(t *testing.T) {
	finite, infinite := 0, 0
	for seed := range uint64(seeds / 4) {
		m, tau := tiny(seed, []float64{1, 1, 0.9}[seed%3]), []float64{0.3, 2}[seed%2]
		want, change := softIteration(m, tau, 2000)
		_, later := softIteration(m, tau, 2100)
		got, out, err := New(m, nil).Solve(t.Context(), chain.Goal{Tau: tau, Gap: 1e-9})
		switch drift := max(-slices.Min(change), slices.Max(change)); {
		case drift < 1e-12:
			if err == nil && !out.Proven {
				continue // a fair loop, where the limit of long horizons is not the limit of factors
			}
			if finite++; err != nil || distance(got.Value, want) > 1e-8 || out.Gap > 1e-9 {
				t.Errorf("seed %d: got %+v with %+v and %v, want %v", seed, got, out, err, want)
			}
		case drift > 1e-3 && distance(change, later) < 1e-10:
			if infinite++; !checkRefusal(m, err, func(s int) bool { return math.Abs(change[s]) > 1e-6 }) {
				t.Errorf("seed %d: the values drift by %v, but the error is %v", seed, change, err)
			}
		}
	}
	if t.Log(finite, infinite); finite < 100 || infinite < 20 {
		t.Errorf("only %d were finite and %d infinite", finite, infinite)
	}
}
