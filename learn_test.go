package lehr_test

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

// regulator has the value k|x|², and the action -kx, where k² + k = 1.
const regulator = `
parameters = { k = "(sqrt(5) - 1)/2" }
states.x = { size = 5, range = [-1, 1] }
actions.u = { size = 5, normal = [0, 1] }
dynamics.dx = "u*dt + sqrt(2)*dW"
domain.inside = "dot(x, x) < 1"
minimize = { running = "dot(x, x) + dot(u, u) - 10*k", exit = "k", discount = 1 }
`

var (
	golden      = (math.Sqrt(5) - 1) / 2
	inRegulator = []lehr.Point{{"x": []float64{0.1, -0.5, 0, 0.3, 0.4}}} // |x|² = 0.51
)

func mustLearn(t *testing.T, text string, o lehr.LearnOptions) *lehr.Solution {
	t.Helper()
	s, err := lehr.Learn(t.Context(), compiled(text), o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestLearnFindsClosedForms(t *testing.T) {
	skipIfShort(t)
	riccati := (1.5 + math.Sqrt(1.5*1.5+4)) / 2 // the stable root of P² - (2a - c)P - 1, at a = 1 and c = 0.5
	for _, c := range []struct {
		name, model string
		tau         float64
		at          lehr.Point
		want        float64
	}{
		{name: "ball", model: regulator, at: inRegulator[0], want: 0.51 * golden},
		{name: "unstable drift on the line", at: lehr.Point{"x": 1}, want: riccati * (1 + 1/0.5), model: `
			states.x = { range = [-inf, inf], start = { normal = [0, 1] } }
			actions.u = { range = [-inf, inf] }
			dynamics.dx = "(x + u)*dt + dW"
			minimize = { running = "x^2 + u^2", discount = 0.5 }`},
		{name: "correlated noise over a horizon", at: lehr.Point{"x": 1, "y": 2, "t": 0.5}, want: 2 + 0.6*1.5, model: `
			states = { x = { range = [-inf, inf] }, y = { range = [-inf, inf] } }
			dynamics = { dx = "dW1", dy = "0.6*dW1 + 0.8*dW2" }
			maximize = { horizon = 2, terminal = "x*y" }`},
		{name: "a kinked payoff on a log axis", at: lehr.Point{"S": 100}, want: 100 * math.Erf(0.1/math.Sqrt2), model: `
			states.S = { range = [0, inf], spacing = "log" }
			dynamics.dS = "0.2*S*dW"
			maximize = { horizon = 1, terminal = "max(S - 100, 0)" }`},
		{name: "an amount for each end", at: lehr.Point{"x": 0.3}, want: (1 - math.Exp(-0.6)) / (1 - math.Exp(-2)), model: `
			states.x = { range = [0, 1], boundary = [{ exit = 0 }, { exit = 1 }] }
			dynamics.dx = "dt + dW"
			maximize = {}`},
		{name: "a kink that the exit cost has only inside", at: lehr.Point{"x": 0.2}, want: 1, model: `
			states.x = { range = [-1, 1] }
			dynamics.dx = "dW"
			minimize.exit = "abs(x)"`},
		{name: "controlled noise", at: lehr.Point{"x": 0.5}, want: 0.75 / 4, model: `
			states.x = { range = [-1, 1] }
			actions.s = { values = [1, 2] }
			dynamics.dx = "s*dW"
			minimize = { running = 1, exit = 0 }`},
		{name: "entropy", tau: 0.5, at: lehr.Point{"x": 0.5}, want: -0.75 * 0.5 * math.Log((math.Exp(-2)+math.Exp(-4))/2), model: `
			states.x = { range = [-1, 1] }
			actions.a = { values = [1, 2] }
			dynamics.dx = "dW"
			minimize = { running = "a", exit = 0 }`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const tol = 5e-3
			o := lehr.Options{At: []lehr.Point{c.at}, Tau: c.tau, Tol: tol}
			s := mustLearn(t, c.model, lehr.LearnOptions{Options: o, Iterations: 200})
			if off := math.Abs(s.Probes[0].Value - c.want); off > tol*c.want || off > 5**s.Error+1e-9 || s.Short != "" {
				t.Errorf("%g with an error of %g, want %g; %s", s.Probes[0].Value, *s.Error, c.want, s.Short)
			}
		})
	}
}

func TestLearnOwnsUpToAPoorFit(t *testing.T) {
	s := mustLearn(t, `
		states.x = { range = [0, 1] }
		dynamics.dx = "dt + 0.1*dW"
		minimize = { running = 1, exit = 0 }`, lehr.LearnOptions{Options: lehr.Options{At: []lehr.Point{{"x": 0.3}}}, Iterations: 12})
	if off := math.Abs(s.Probes[0].Value - 0.7); off < 0.01 || off > 5**s.Error || !strings.Contains(s.Short, "iterations") {
		t.Errorf("off by %g with an error of %g; %q", off, *s.Error, s.Short)
	}
}

// The value 0 solves this equation too, with infinite consumption. The true value is -625.
func TestLearnRejectsAPolicyThatRunsAway(t *testing.T) {
	s, err := lehr.Learn(t.Context(), compiled(`
		states.w = { range = [0, inf], spacing = "log" }
		actions.c = { range = [0, inf] }
		dynamics.dw = "(0.04*w - c)*dt"
		maximize = { running = "-1/c", discount = 0.04 }`),
		lehr.LearnOptions{Options: lehr.Options{At: []lehr.Point{{"w": 1}}}, Iterations: 14})
	if err == nil && math.Abs(s.Probes[0].Value+625) > 5**s.Error {
		t.Errorf("%g with an error of %g", s.Probes[0].Value, *s.Error)
	}
}

const disc = `
states = { x = { range = [-1, 1] }, y = { range = [-1, 1] } }
actions.u = { range = [-1, 1] }
dynamics = { dx = "u*dt + dW1", dy = "dW2" }
domain.inside = "x^2 + y^2 < 1"
minimize = { running = "1 + u^2", exit = "x*y" }
`

func TestLearnRepeatsForASeedOnAnyThreads(t *testing.T) {
	t.Parallel()
	value := func(seed uint64, threads int) float64 {
		o := lehr.Options{At: []lehr.Point{{"x": 0.2, "y": 0.1}}, Seed: seed, Threads: threads}
		return mustLearn(t, disc, lehr.LearnOptions{Options: o, Iterations: 24}).Probes[0].Value
	}
	if one, two, other := value(1, 1), value(1, 2), value(2, 1); one != two || one == other {
		t.Errorf("%v on one thread, %v on two, and %v from another seed", one, two, other)
	}
}

func TestActorsImprove(t *testing.T) {
	skipIfShort(t)
	// The actors start with a spread of 1, which costs 5 a unit of time, and 0.23 in all.
	for _, o := range []lehr.LearnOptions{{Method: "mirror"}, {Method: "ppo"}, {Critic: "paths"}, {Method: "gradient"}} {
		t.Run(o.Method+o.Critic, func(t *testing.T) {
			t.Parallel()
			within := 0.06
			if o.At, o.Iterations = inRegulator, 10; o.Method == "gradient" {
				within = 0.215
			}
			s := mustLearn(t, regulator, o)
			if off := math.Abs(s.Probes[0].Value - 0.51*golden); off > within || off > 5**s.Error {
				t.Errorf("off by %g with an error of %g", off, *s.Error)
			}
		})
	}
}

func TestLearnedResultsAreReadLikeAnyOther(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	learned := mustLearn(t, regulator, lehr.LearnOptions{Options: lehr.Options{At: inRegulator}})
	path := filepath.Join(t.TempDir(), "learned.npz")
	if err := learned.Save(path); err != nil {
		t.Fatal(err)
	}
	s, err := lehr.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	probes, err := s.Eval(t.Context(), inRegulator)
	if err != nil {
		t.Fatal(err)
	}
	got, want := probes[0], learned.Probes[0]
	if got.Value != want.Value || !reflect.DeepEqual(got.Action, want.Action) {
		t.Errorf("%v after loading, and %v before", got, want)
	}
	wantNear(t, "the error, from other paths", *got.Error, *want.Error, *want.Error/2)
	run, err := s.Simulate(t.Context(), lehr.SimulateOptions{Options: lehr.Options{At: inRegulator}, Paths: 1000})
	if err != nil || math.Abs(run.Probes[0].Value-0.51*golden) > 5e-3 {
		t.Errorf("simulated %+v: %v", run, err)
	}

	// Under u = -x/2 the loss solves Lw = -(k - 1/2)²|x|², which to first order is 0.0139·(1 - |x|⁴)/28.
	c, err := lehr.Compare(t.Context(), s.Problem(), lehr.CompareOptions{
		Options: lehr.Options{At: inRegulator, Tol: 1e-5}, Policy: []string{"u=-x/2"}, Optimum: s, Iterations: 60,
	})
	if want := 0.0139 * (1 - 0.51*0.51) / 28; err != nil || math.Abs(c.Probes[0].Loss-want) > 0.1*want {
		t.Fatalf("compared %+v, want a loss of %g: %v", c, want, err)
	}
	if err := c.Save(path); err != nil {
		t.Fatal(err)
	}
	if again, err := lehr.LoadResult(path); err != nil || again.(*lehr.Comparison).MeanLoss != c.MeanLoss {
		t.Errorf("loaded %+v: %v", again, err)
	}
	path = filepath.Join(t.TempDir(), "table.csv")
	for _, save := range []func(string) error{c.Save, learned.Save} {
		err := save(path)
		if text, _ := os.ReadFile(path); err != nil || !strings.Contains(string(text), "state_x[5],value,action_u[1]") {
			t.Errorf("saved %q: %v", text, err)
		}
	}
}

func TestLearnRefusesByName(t *testing.T) {
	const rest = "\ndynamics.dx = \"dW\"\nminimize = { running = 1, exit = 0 }"
	for _, c := range []struct {
		want, model string
		options     lehr.LearnOptions
	}{
		{want: "a jump whose outcome", model: `states.x = { range = [0, 1] }
			actions.u = { range = [0, 1] }
			jumps.N.rate = 1` + strings.Replace(rest, "dW", "dW + u*dN", 1)},
		{want: "regimes; use", model: `states.x = { range = [0, 1] }
			states.z = { values = [1, 2], rates = [[0, 1], [1, 0]] }` + rest, options: lehr.LearnOptions{Method: "ppo"}},
		{want: "`start`", model: `states.x = { range = [0, inf] }` + rest},
		{want: `LearnOptions.Policy: the model has no action "w"`, model: disc, options: lehr.LearnOptions{Policy: []string{"w=0"}}},
		{want: "`inside`", model: strings.Replace(disc, "< 1", "< -1", 1)},
		{want: "log", model: strings.Replace(disc, "1 + u^2", "log(x) + u^2", 1)},
		{want: "`exit`", model: strings.Replace(disc, "x*y", "sqrt(x)", 1)},
		{want: `"mirror"`, model: disc, options: lehr.LearnOptions{Method: "miror"}},
		{want: "newton needs", model: disc, options: lehr.LearnOptions{Method: "newton", Critic: "paths"}},
		{want: "Options.Memory", model: disc, options: lehr.LearnOptions{Options: lehr.Options{Memory: 1 << 20}}},
	} {
		c.options.Iterations = 1
		_, err := lehr.Learn(t.Context(), compiled(c.model), c.options)
		if !lehr.IsBadInput(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want a refusal that names %s", err, c.want)
		}
	}
	_, err := lehr.Compare(t.Context(), compiled(strings.Replace(regulator, "normal = [0, 1]", "ball = 1", 1)),
		lehr.CompareOptions{Policy: []string{"u=3*x"}})
	if !lehr.IsBadInput(err) || !strings.Contains(err.Error(), "leaves the action set") {
		t.Errorf("a policy outside its ball gave %v", err)
	}
}

func TestAnInterruptedFitStillAnswers(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, err := lehr.Learn(ctx, compiled(disc),
		lehr.LearnOptions{Options: lehr.Options{Progress: func(string) { cancel() }}})
	if err != nil || !strings.Contains(s.Short, "interrupted") || !(*s.Error > 0) {
		t.Errorf("%+v: %v", s, err)
	}
}

// The optimal action of this environment is -Kx, and its value Px² + 0.8·0.04·P/0.2, where P = 1 + K and K = 0.8P/(1 + 0.8P).
func stepper() lehr.Environment {
	return lehr.Environment{
		States: 1, Noises: 1, Actions: []lehr.ActionSet{{Lo: -3, Hi: 3}},
		Start: func(rng *rand.Rand, state []float64) { state[0] = 2*rng.Float64() - 1 },
		Step: func(next, state, action, noise []float64) (cost, factor float64) {
			next[0] += action[0] + 0.2*noise[0]
			return state[0]*state[0] + action[0]*action[0], 0.8
		},
	}
}

func TestAnAgentLearnsFromASimulatorAlone(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	agent, err := lehr.LearnEnvironment(t.Context(), stepper(), lehr.LearnOptions{Iterations: 25})
	if err != nil {
		t.Fatal(err)
	}
	p := (0.6 + math.Sqrt(0.36+3.2)) / 1.6
	value, action, err := agent.Eval([]float64{0.6})
	if err != nil || math.Abs(action[0]+0.6*(p-1)) > 0.05 || math.Abs(value-p*(0.36+0.16)) > 0.08 {
		t.Errorf("the value is %g and the action %v: %v", value, action, err)
	}
	if want := p * (1.0/3 + 0.16); math.Abs(agent.Cost-want) > 4*agent.Stderr+0.01 {
		t.Errorf("the cost is %g ± %g, want %g", agent.Cost, agent.Stderr, want)
	}
	path := filepath.Join(t.TempDir(), "agent.npz")
	if err := agent.Save(path); err != nil {
		t.Fatal(err)
	}
	loaded := must(lehr.LoadAgent(path))
	if again, same, err := loaded.Eval([]float64{0.6}); err != nil || again != value || same[0] != action[0] || loaded.Cost != agent.Cost {
		t.Errorf("the saved agent has the value %g, the action %v and the cost %g: %v", again, same, loaded.Cost, err)
	}
}

func TestABrokenEnvironmentIsRefused(t *testing.T) {
	nan, empty := stepper(), stepper()
	nan.Step = func(_, _, _, _ []float64) (float64, float64) { return math.NaN(), 1 }
	empty.Actions = []lehr.ActionSet{{}}
	for want, e := range map[string]lehr.Environment{"cost NaN": nan, "Actions[0]": empty, "Start and Step": {}} {
		if _, err := lehr.LearnEnvironment(t.Context(), e, lehr.LearnOptions{Iterations: 1}); !lehr.IsBadInput(err) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that names %s", err, want)
		}
	}
}

// One step leaves an actor far from the optimum, which is (1 + √2)(x² + σ²/ρ) for this unstable plant.
func TestLearnedErrorCoversABetterPolicy(t *testing.T) {
	skipIfShort(t)
	s, err := lehr.Learn(t.Context(), posed(`states.x = { range = [-2, 2] };actions.u = { range = [-9, 9] }
		dynamics.dx = "(1.25*x + u)*dt + 0.001*dW";minimize = { running = "x^2 + u^2", discount = 0.5, exit = 100 }`),
		lehr.LearnOptions{Options: lehr.Options{At: []lehr.Point{{"x": 1.0}}, Tol: 0.05}, Iterations: 1, Method: "mirror"})
	if err != nil {
		t.Fatal(err)
	}
	wantWithinErrors(t, s.Probes, []float64{(1 + math.Sqrt2) * (1 + 2e-6)})
}
