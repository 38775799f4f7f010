package mdp

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/vec"
)

// laurentBits sets the discount 2^-laurentBits, at which the resolvent shows the limiting and the deviation matrix to all digits.
const laurentBits = 1024

func wide(x float64) *big.Float { return new(big.Float).SetPrec(4 * laurentBits).SetFloat64(x) }

// resolve returns (ε + I - P)⁻¹b for a policy, by Gauss-Jordan elimination.
func resolve(m *data.MDP, weight []float64, b []*big.Float) []*big.Float {
	n, term := m.Size(), wide(0)
	rows := make([][]*big.Float, n)
	for s := range rows {
		for range n {
			rows[s] = append(rows[s], wide(0))
		}
		rows[s] = append(rows[s], wide(0).Set(b[s]))
		rows[s][s].SetMantExp(wide(1), -laurentBits)
		for k := m.First[s]; k < m.First[s+1]; k++ {
			next, probability := m.Row(int(k))
			for e, j := range next {
				rows[s][j].Sub(rows[s][j], term.Mul(wide(weight[k]), wide(probability[e])))
				rows[s][s].Add(rows[s][s], term)
			}
		}
	}
	for k, pivot := range rows {
		for i, row := range rows {
			if i != k && row[k].Sign() != 0 {
				ratio := wide(0).Quo(row[k], pivot[k])
				for j := k; j <= n; j++ {
					row[j].Sub(row[j], term.Mul(ratio, pivot[j]))
				}
			}
		}
	}
	x := make([]*big.Float, n)
	for s, row := range rows {
		x[s] = wide(0).Quo(row[n], row[s])
	}
	return x
}

// laurent returns a policy's average P*c and its relative values. With x = (ε + I - P)⁻¹c = g/ε + h + O(ε), one more solve gives
// ε(ε + I - P)⁻¹x = g/ε + O(ε).
func laurent(m *data.MDP, weight []float64, tau float64) (gain, relative []float64) {
	cost := make([]*big.Float, m.Size())
	for s := range cost {
		cost[s] = wide(0)
		for k := m.First[s]; k < m.First[s+1]; k++ {
			if w := weight[k]; w > 0 {
				cost[s].Add(cost[s], wide(w*(m.Reward[k]+tau*math.Log(w*float64(m.First[s+1]-m.First[s])))))
			}
		}
	}
	x := resolve(m, weight, cost)
	for s, y := range resolve(m, weight, x) {
		h, _ := wide(0).Sub(x[s], y.SetMantExp(y, -laurentBits)).Float64()
		g, _ := x[s].SetMantExp(x[s], -laurentBits).Float64()
		gain, relative = append(gain, g), append(relative, h)
	}
	return gain, relative
}

// eachPolicy visits the weights of every pure policy.
func eachPolicy(m *data.MDP, visit func(weight []float64)) {
	weight := make([]float64, len(m.Action))
	var choose func(s int)
	choose = func(s int) {
		if s == m.Size() || m.First[s] == m.First[s+1] { // terminal states come last
			visit(weight)
			return
		}
		for k := m.First[s]; k < m.First[s+1]; k++ {
			weight[k] = 1
			choose(s + 1)
			weight[k] = 0
		}
	}
	choose(0)
}

// bestAverage returns the least averages, and the least relative values among the policies that attain them.
func bestAverage(m *data.MDP) (gain, relative []float64) {
	gain, relative = slices.Repeat([]float64{math.Inf(1)}, m.Size()), slices.Repeat([]float64{math.Inf(1)}, m.Size())
	var gains, relatives [][]float64
	eachPolicy(m, func(weight []float64) {
		g, h := laurent(m, weight, 0)
		gains, relatives = append(gains, g), append(relatives, h)
		for s := range g {
			gain[s] = min(gain[s], g[s])
		}
	})
	for i, g := range gains {
		for s := range g {
			if distance(g, gain) < 1e-14 {
				relative[s] = min(relative[s], relatives[i][s])
			}
		}
	}
	return gain, relative
}

// leaky returns an MDP of costs whose states hang together by chances as small as 10^-digits.
func leaky(seed uint64, digits int) *data.MDP {
	rng := rand.New(rand.NewPCG(seed, 7))
	n, b, unit := 2+rng.IntN(4), data.Builder{Minimize: true}, math.Pow10(rng.IntN(21)-10)
	for s := range n {
		for a := range 1 + rng.IntN(2) {
			cost, leak := unit*rng.NormFloat64(), float64(rng.IntN(2))*math.Pow10(-1-rng.IntN(digits))
			b.Add(fmt.Sprint(s), fmt.Sprint(a), fmt.Sprint(min(s^rng.IntN(2), n-1)), 1-leak, cost)
			b.Add(fmt.Sprint(s), fmt.Sprint(a), fmt.Sprint(rng.IntN(n+int(seed%5/4))), leak, cost)
		}
	}
	return must(b.Build(1))
}

var averageFamilies = map[string]func(seed uint64) *data.MDP{
	"tiny":        func(seed uint64) *data.MDP { return tiny(seed, 1) },
	"layered":     layered,
	"leaky":       func(seed uint64) *data.MDP { return leaky(seed, 12) },
	"barely open": func(seed uint64) *data.MDP { return leaky(seed, 40) },
}

const averageSeeds = 300

// checkAverage solves, and holds the result to the exact average and relative values of its own policy.
func checkAverage(t *testing.T, seed uint64, m *data.MDP, tau float64) (*Result, chain.Outcome) {
	t.Helper()
	r, out, err := New(m, nil).SolveAverage(t.Context(), chain.Goal{Tau: tau, Share: 1e-8})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	gain, relative := laurent(m, r.Weights(), tau)
	size := vec.Largest(m.Reward) + tau
	if !out.Proven || out.Stalled || !(distance(gain, r.Value) <= 1e-8*size) {
		t.Errorf("seed %d: the averages are %v with %+v, and their policy's %v", seed, r.Value, out, gain)
	}
	// A mixed policy has float64 probabilities, which cannot hold the balance between actions that lead so far apart.
	const beyondMixing = 1e32
	if tau > 0 && math.IsInf(r.RelativeError, 1) && vec.Largest(relative) > beyondMixing*tau {
		return r, out
	}
	if off := distance(relative, r.Relative); !(off <= r.RelativeError+1e-9*(size+vec.Largest(relative))) {
		t.Errorf("seed %d: the relative values are %v ± %.1e, and their policy's %v", seed, r.Relative, r.RelativeError, relative)
	}
	return r, out
}

func TestAverageAgreesWithEveryPolicy(t *testing.T) {
	for name, family := range averageFamilies {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(averageSeeds) {
				m := family(seed)
				r, out := checkAverage(t, seed, m, 0)
				gain, relative := bestAverage(m)
				if !(distance(gain, r.Value) <= out.Gap+0x1p-52*vec.Largest(gain)+1e-250) {
					t.Errorf("seed %d: the averages are %v ± %.1e, want %v", seed, r.Value, out.Gap, gain)
				}
				// Where chances are tiny, so are the differences between averages that decide which policies count.
				if (name == "tiny" || name == "layered") && !(distance(relative, r.Relative) <= 1e-8) {
					t.Errorf("seed %d: the relative values are %v, want %v", seed, r.Relative, relative)
				}
			}
		})
	}
}

func TestNoPolicyBeatsTheSoftAverage(t *testing.T) {
	skipIfShort(t)
	for name, family := range averageFamilies {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(averageSeeds) {
				m, rng := family(seed), rand.New(rand.NewPCG(seed, 9))
				size := max(vec.Largest(m.Reward), 1e-10)
				tau := size * []float64{10, 0.5, 0.05, 1e-4}[seed%4]
				r, out := checkAverage(t, seed, m, tau)
				beats := func(weight []float64) {
					gain, _ := laurent(m, weight, tau)
					for s := range gain {
						if gain[s] < r.Value[s]-out.Gap-1e-14*(size+tau) {
							t.Fatalf("seed %d: the weights %v average %v, below %v ± %.1e", seed, weight, gain, r.Value, out.Gap)
						}
					}
				}
				eachPolicy(m, beats)
				for range 8 {
					near := slices.Clone(r.Weight)
					for s := range m.Size() {
						own, sum := near[m.First[s]:m.First[s+1]], 0.0
						for k := range own {
							own[k] *= math.Exp(0.01 * rng.NormFloat64())
							sum += own[k]
						}
						for k := range own {
							own[k] /= sum
						}
					}
					beats(near)
				}
			}
		})
	}
}

// ring has one action, which moves on by one state. Its period is its length.
func ring(n int) *data.MDP {
	return generated(n, 1, 1, func(s, _ int, to func(int, float64)) float64 {
		to((s+1)%n, 1)
		return float64(s)
	})
}

// server is a queue that may be served slowly, or fast at a price.
func server(n int) *data.MDP {
	return generated(n, 2, 1, func(s, a int, to func(int, float64)) float64 {
		to(min(s+1, n-1), 0.3)
		to(max(s-1, 0), 0.2+0.4*float64(a))
		to(s, 0.5-0.4*float64(a))
		return float64(s) + 20*float64(a)
	})
}

// islands are groups of states that mix quickly, and leak into the next group. The second action pays to leak twice as fast.
func islands(n, count int, leak float64) *data.MDP {
	rng, each := rand.New(rand.NewPCG(1, 1)), n/count
	return generated(each*count, 2, 1, func(s, a int, to func(int, float64)) float64 {
		island := s / each
		for range 3 {
			to(island*each+rng.IntN(each), 1.0/3)
		}
		to((island+1)%count*each+rng.IntN(each), leak*float64(1+a))
		return float64(island%2) + 0.01*float64(a)
	})
}

// wells drift away from the middle, so that crossing takes exponentially long. The halves mirror each other, and one costs 1.
func wells(n int) *data.MDP {
	return generated(n, 1, 1, func(s, _ int, to func(int, float64)) float64 {
		side := float64(2 * s / n)
		to(min(s+1, n-1), 0.25+0.5*side)
		to(max(s-1, 0), 0.75-0.5*side)
		return side
	})
}

// torus is a noisy walk among two hills, whose heights differ by twice the tilt.
func torus(n int, tilt float64) *data.MDP {
	side := 4 * int(math.Sqrt(float64(n))/4)
	return generated(side*side, 4, 1, func(s, a int, to func(int, float64)) float64 {
		x, y := s%side, s/side
		for d, step := range [][2]int{{1, 0}, {side - 1, 0}, {0, 1}, {0, side - 1}} {
			to((x+step[0])%side+(y+step[1])%side*side, map[bool]float64{true: 0.7, false: 0.1}[d == a])
		}
		turn := 2 * math.Pi / float64(side)
		return math.Sin(turn*float64(x)) + math.Cos(2*turn*float64(y%(side/2))) + tilt*math.Cos(turn*float64(y))
	})
}

func TestAFarSummitHasRelativeValues(t *testing.T) {
	skipIfShort(t)
	// The walk drifts up a long line, and would take beyond all measure to return to its foot.
	const n = 1_000_000
	m := generated(n, 1, 1, func(s, _ int, to func(int, float64)) float64 {
		to(min(s+1, n-1), 0.3)
		to(max(s-1, 0), 0.2)
		to(s, 0.5)
		return float64(s)
	})
	r, _, err := New(m, par.New(2)).SolveAverage(t.Context(), chain.Goal{Share: 1e-8})
	// The distance from the top is geometric with mean 2, and the climb at the speed 0.1 forgoes n²/0.2.
	if err != nil || math.Abs(r.Value[0]-(n-3)) > 1e-6 || !(math.Abs(r.Relative[0]/(-n*n/0.2)-1) < 1e-4) {
		t.Errorf("got %v and %v, %v", r.Value[0], r.Relative[0], err)
	}
}

func TestHillsOfOneHeightHaveAProvenAverage(t *testing.T) {
	skipIfShort(t)
	const side = 120
	r, out, err := New(torus(side*side, 0), par.New(2)).SolveAverage(t.Context(), chain.Goal{Share: 1e-8})
	// The walk keeps within a few steps of a summit, whose height is 2.
	if err != nil || out.Stalled || !out.Proven || !(r.Value[0] < 2 && r.Value[0] > 2-16*math.Pi*math.Pi/(side*side)) {
		t.Errorf("%v, %+v", err, out)
	}
}

func TestLargeAveragesOfKnownValue(t *testing.T) {
	skipIfShort(t)
	// The queue's best policy serves fast from some length on, and its law is then geometric on each side of that.
	served := math.Inf(1)
	for from := 1; from < 20; from++ {
		mass, total, cost := 1.0, 0.0, 0.0
		for s := range 200 {
			total, cost = total+mass, cost+mass*(float64(s)+20*float64(min(s/from, 1)))
			mass *= 0.3 / (0.2 + 0.4*float64(min((s+1)/from, 1)))
		}
		served = min(served, cost/total)
	}
	const hurried = 1.01 / 3 // the dear islands are left twice as fast
	for name, c := range map[string]struct {
		m    *data.MDP
		want float64
	}{
		"ring": {ring(20001), 10000}, "queue": {server(20000), served}, "wells": {wells(400), 0.5},
		"islands": {islands(20000, 4, 1e-10), hurried}, "many islands": {islands(20000, 100, 1e-13), hurried},
	} {
		c.m.Minimize = true
		r, out, err := New(c.m, par.New(2)).SolveAverage(t.Context(), chain.Goal{Share: 1e-8})
		if err != nil || out.Stalled || !out.Proven || !(math.Abs(r.Value[0]-c.want) <= 1e-8*c.want) || math.IsNaN(r.Relative[0]) {
			t.Errorf("%s: %v, %+v; want %v", name, err, out, c.want)
		}
	}
}

func BenchmarkAverage(b *testing.B) {
	for name, build := range map[string]func(n int) *data.MDP{
		"scattered": func(n int) *data.MDP { return scattered(n, 1) }, "corridor": func(n int) *data.MDP { return corridor(n, 1) },
		"ring": ring, "queue": server, "islands": func(n int) *data.MDP { return islands(n, 10, 1e-10) },
		"torus": func(n int) *data.MDP { return torus(n, 0.1) },
	} {
		for _, n := range []int{1e5, 1e6} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				m := build(n)
				for b.Loop() {
					r, out, err := New(m, par.New(2)).SolveAverage(b.Context(), chain.Goal{Share: 1e-8})
					if err != nil || out.Stalled || math.IsNaN(r.Relative[0]) {
						b.Fatal(out, err)
					}
					b.ReportMetric(float64(out.Steps), "steps")
				}
			})
		}
	}
}

// skipIfShort leaves a long test of accuracy out of the short run, which is there for the race detector.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test of accuracy")
	}
}
