package lehr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/data"
)

// drawnMDP has four states with up to three actions each, and for odd seeds a terminal state.
func drawnMDP(seed uint64, factor float64, average bool, horizon int) *Problem {
	const states = 4
	rng, b := rand.New(rand.NewPCG(seed, 3)), data.Builder{Minimize: seed%4 < 2}
	for s := range states {
		for a := range 1 + rng.IntN(3) {
			amount, p := rng.NormFloat64(), 0.2+0.6*rng.Float64()
			b.Add(fmt.Sprint(s), fmt.Sprint(a), fmt.Sprint(rng.IntN(states+int(seed%2))), p, amount)
			b.Add(fmt.Sprint(s), fmt.Sprint(a), fmt.Sprint(rng.IntN(states)), 1-p, amount)
		}
	}
	m := succeeded(b.Build(factor))
	m.Average, m.Horizon = average, horizon
	return succeeded(FromMDP(m))
}

// treeValue searches the whole tree of a state's futures. With a policy it takes each state's first action.
func treeValue(m *data.MDP, state, steps int, o Options, policy bool) float64 {
	sign := map[bool]float64{true: -1, false: 1}[m.Minimize]
	var worth []float64
	for k := int(m.First[state]); k < int(m.First[state+1]) && steps > 0; k++ {
		total := m.Reward[k]
		next, probability := m.Row(k)
		for e, j := range next {
			total += m.Factor * probability[e] * treeValue(m, int(j), steps-1, o, policy)
		}
		worth = append(worth, sign*total)
	}
	switch {
	case worth == nil:
		return 0
	case policy:
		return sign * worth[0]
	case o.Tau == 0:
		return sign * slices.Max(worth)
	}
	floats.Scale(1/o.Tau, worth)
	if o.Entropy == "shannon" {
		return sign * o.Tau * floats.LogSumExp(worth)
	}
	return sign * o.Tau * (floats.LogSumExp(worth) - math.Log(float64(len(worth))))
}

func firstActions(m *data.MDP) []float64 {
	weights := make([]float64, len(m.Action))
	for s := range m.Size() {
		if m.First[s] < m.First[s+1] {
			weights[m.First[s]] = 1
		}
	}
	return weights
}

var entropies = []Options{{}, {Tau: 0.5}, {Tau: 0.5, Entropy: "shannon"}, {Tau: 1e-9}, {Tau: 1e3, Entropy: "shannon"}}

func TestHorizonAgreesWithTheWholeTree(t *testing.T) {
	const horizon = 5
	for seed := range uint64(90) {
		p, o, time := drawnMDP(seed, []float64{math.NaN(), 0.9, 0}[seed%3], false, horizon), entropies[seed%5], int(seed/15)
		o.Time = new(float64(time))
		s := succeeded(Solve(t.Context(), p, o))
		for state, probe := range s.Probes {
			want := treeValue(p.MDP(), state, horizon-time, o, false)
			if !(math.Abs(probe.Value-want) <= *s.Gap+1e-14*(1+o.Tau)) || s.Short != "" || time == horizon && probe.Action != nil {
				t.Errorf("seed %d: got %+v ± %.1e (%s), want %v", seed, probe, *s.Gap, s.Short, want)
			}
		}
		c := succeeded(Compare(t.Context(), p, CompareOptions{Options: Options{Time: o.Time}, Probabilities: firstActions(p.MDP())}))
		for state, got := range c.Atlas.Maps["value"][0] {
			if want := treeValue(p.MDP(), state, horizon-time, o, true); !(math.Abs(got-want) <= 1e-12) {
				t.Errorf("seed %d: the policy is worth %v at state %d, want %v", seed, got, state, want)
			}
		}
	}
}

func TestALongHorizonTakesNoMemory(t *testing.T) {
	p := drawnMDP(2, 0.5, false, 1e12)
	s := succeeded(Solve(t.Context(), p, Options{Memory: 1e5}))
	endless := succeeded(Solve(t.Context(), drawnMDP(2, 0.5, false, 0), Options{}))
	if got, want := s.MDPPolicy().Value, endless.MDPPolicy().Value; !floats.EqualApprox(got, want, 1e-7) {
		t.Errorf("got %v, want %v", got, want)
	}
	_, err := s.Simulate(t.Context(), SimulateOptions{})
	_, also := Compare(t.Context(), p, CompareOptions{Probabilities: firstActions(p.MDP())})
	for _, err := range []error{err, also} {
		if !IsBadInput(err) || !strings.Contains(err.Error(), "Options.Memory") {
			t.Errorf("got %v, want a refusal for want of memory", err)
		}
	}
}

func TestEachObjectiveSurvivesSavingAndSimulation(t *testing.T) {
	for seed := range uint64(18) {
		p, o := drawnMDP(seed, 0.8, false, 0), entropies[seed%3]
		switch seed / 3 % 3 {
		case 1:
			p = drawnMDP(seed, math.NaN(), true, 0)
		case 2:
			p, o.Time = drawnMDP(seed, 0.9, false, 7), new(2.0)
		}
		o.At = []Point{{"state": "0"}}
		s, path := succeeded(Solve(t.Context(), p, o)), filepath.Join(t.TempDir(), "result.npz")
		if err := s.Save(path); err != nil {
			t.Fatal(err)
		}
		loaded := succeeded(Load(path))
		if got := succeeded(loaded.Eval(t.Context(), o.At)); !reflect.DeepEqual(got, s.Probes) || loaded.Entropy != o.Entropy {
			t.Errorf("seed %d: loaded %+v, saved %+v", seed, got, s.Probes)
		}
		found := succeeded(loaded.Simulate(t.Context(), SimulateOptions{Paths: 1000}))
		if e := found.Probes[0]; !(math.Abs(e.Value-s.Probes[0].Value) <= 4*e.StdErr+e.Bias+1e-7) || e.Bias > 0.02 || found.Short != "" {
			t.Errorf("seed %d: simulated %+v (%s), want %v", seed, e, found.Short, s.Probes[0].Value)
		}
	}
}

func TestLossesAddUpUnderEachObjective(t *testing.T) {
	for seed := range uint64(200) {
		p := drawnMDP(seed, 1, seed%8 < 6, int(seed%8/6*9))
		c := succeeded(Compare(t.Context(), p, CompareOptions{Probabilities: firstActions(p.MDP())}))
		if total := floats.Sum(c.Atlas.Maps["loss"][0]); !(math.Abs(total-c.MeanLoss) <= 1e-8) || c.Short != "" {
			t.Errorf("seed %d: the losses add up to %v, and the values differ by %v (%s)", seed, total, c.MeanLoss, c.Short)
		}
	}
}

func TestShannonEntropyGivesTheLogitModel(t *testing.T) {
	for _, c := range []struct {
		average bool
		factor  float64
		want    float64
	}{{false, 0.75, 4 * math.Log(1+math.E+math.E)}, {true, 1, math.Log(1 + math.E + math.E)}} {
		m := *posedMDP(c.factor, "a,x,a,1,0 a,y,a,1,1 a,z,a,1,1").MDP()
		m.Average = c.average
		s := succeeded(Solve(t.Context(), succeeded(FromMDP(&m)), Options{Tau: 1, Entropy: "shannon"}))
		if !(math.Abs(s.Probes[0].Value-c.want) <= *s.Gap+1e-14) || s.Problem().MDP().Reward[0] != 0 {
			t.Errorf("got %v, want %v", s.Probes[0].Value, c.want)
		}
	}
}

// fork leads from a state that is no number to a cycle through 1 and 3, or to 10.
const fork = "start,0,1,0.25,0 start,0,10,0.75,0 1,2,3,1,0 3,4,1,1,0 10,0,10,1,0"

func TestMeansOfMDPs(t *testing.T) {
	coin := math.E / (1 + math.E)
	for _, c := range []struct {
		rows, mean string
		o          Options
		want       float64
	}{
		{fork, "state", Options{At: []Point{{"state": "start"}}}, 0.25*2 + 0.75*10},
		{fork, "state*action", Options{At: []Point{{"state": "3"}, {"state": "10"}}}, (2 + 12) / 4.0},
		{"a,0,a,1,0 a,1,a,1,1", "action", Options{Tau: 1}, coin},
		{"0,0,0,1,0 0,0,1,1e-14,0 1,0,1,1,0 1,0,0,3e-14,0", "state", Options{}, 0.25},
	} {
		c.o.Means = []string{c.mean}
		s := succeeded(Solve(t.Context(), posedMDP(0.9, c.rows), c.o))
		if bound := *s.MeanErrors[c.mean]; !(math.Abs(s.Means[c.mean]-c.want) <= bound+1e-14) || bound > 1e-6 || s.Short != "" {
			t.Errorf("the mean of %s is %v ± %.1e (%s), want %v", c.mean, s.Means[c.mean], bound, s.Short, c.want)
		}
	}
	for _, c := range [][3]string{
		{fork, "state", "not unique"}, {"0,0,1,1,0", "state", `can end, at state "1"`}, {"a,0,a,1,0", "state == 0", `state "a"`},
		{"0,0,0,1,0", "1/state", "finite"}, {"0,0,0,1,0", "stat", `"state"`},
	} {
		if _, err := Solve(t.Context(), posedMDP(0.9, c[0]), Options{Means: c[1:2]}); !IsBadInput(err) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want a refusal with %q", err, c[2])
		}
	}
}

// The files in testdata/results/v3 are never written again.
func TestVersion3StaysReadable(t *testing.T) {
	average := succeeded(succeeded(Load("testdata/results/v3/mdp-average.npz")).Eval(t.Context(), []Point{{"state": "bare"}}))[0]
	if math.Abs(average.Value-23.0/15) > 1e-9 || math.Abs(*average.Relative+4.5) > 1e-9 {
		t.Errorf("got %v and %v, want 23/15 and -4.5", average.Value, *average.Relative)
	}
	s := succeeded(Load("testdata/results/v3/mdp-horizon.npz"))
	if want := math.Log(1 + math.E); math.Abs(s.MDPPolicy().Value[1]-want) > 1e-12 || *s.Time != 2 || s.Entropy != "shannon" {
		t.Errorf("got %+v, want %v at time 2", s.MDPPolicy(), want)
	}
}
