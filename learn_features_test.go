package lehr_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr"
)

func learnAt(t *testing.T, p *lehr.Problem, tol float64, at ...lehr.Point) *lehr.Solution {
	t.Helper()
	s := must(lehr.Learn(t.Context(), p, lehr.LearnOptions{Options: lehr.Options{At: at, Tol: tol}, Iterations: 600}))
	if s.Short != "" {
		t.Error(s.Short)
	}
	return s
}

// perpetualPut is on the geometric mean of two stocks, which has the variance 0.045 and the drift -0.0025.
const perpetualPut = `states.S = { size = 2, range = [0, inf], spacing = "log" };dynamics.dS = "S*(0.02*dt + 0.3*dW)"
	maximize = { discount = 0.1, stop = "100 - sqrt(S[1]*S[2])" }`

func perpetualPutValue(mean float64) float64 {
	beta := (0.025 - math.Sqrt(0.025*0.025+0.009)) / 0.045
	threshold := 100 * beta / (beta - 1)
	return (100 - threshold) * math.Pow(mean/threshold, beta)
}

// failing has the value p·x² + q, by regime, for P₀² + 2P₀ = 1 + P₁ and P₁ = (1 + P₀)/2 where the actuator has failed.
const failing = `states.x = { range = [-inf, inf] };states.z = { values = [1, 0], rates = [[0, 1], [1, 0]] }
	actions.u = { range = [-inf, inf] };dynamics.dx = "z*u*dt + dW";minimize = { running = "x^2 + u^2", discount = 1 }`

func TestLearnTakesWhatANetworkCanCarry(t *testing.T) {
	skipIfShort(t)
	working := (math.Sqrt(1.5*1.5+6) - 1.5) / 2
	for name, c := range map[string]struct {
		model string
		at    lehr.Point
		want  float64
	}{
		"stop":    {perpetualPut, lehr.Point{"S": 100}, perpetualPutValue(100)},
		"regimes": {failing, lehr.Point{"x": 1, "z": 1}, working + (2*working+(1+working)/2)/3},
		"a slope": {`states.x = { range = [0, 1], boundary = ["reflect", { slope = "sinh(1)" }] };dynamics.dx = "sqrt(2)*dW"
			minimize.discount = 1`, lehr.Point{"x": 0.5}, math.Cosh(0.5)},
		"a period": {`states.x = { range = [0, "2*pi"], boundary = "periodic" };dynamics.dx = "dt + sqrt(2)*dW"
			minimize = { running = "2 + cos(x)", discount = 1 }`, lehr.Point{"x": 1}, 2 + (2*math.Cos(1)-math.Sin(1))/5},
		"a constraint": {`states.x = { range = [0, 1], boundary = "constrain" };dynamics.dx = "-dt"
			minimize = { running = "1 + x", discount = 1 }`, lehr.Point{"x": 0.5}, 0.5 + math.Exp(-0.5)},
		"jumps at a chosen rate": {`states.x = { range = [-inf, inf] };actions.u = { range = [0, 9] };jumps.N.rate = "u"
			shocks.Y.normal = [1, 0.5];dynamics.dx = "dW + Y*dN";maximize = { running = "-u^2/2", horizon = 1, terminal = "x" }`,
			lehr.Point{"x": 1}, 1.5},
		"a dividend": {`states.S = { range = [0, inf], spacing = "log" };dynamics.dS = "0.2*S*dW"
			events.pay = { at = [0.5], to = { S = "0.8*S" } };maximize = { horizon = 1, terminal = "max(S - 100, 0)" }`,
			lehr.Point{"S": 125}, 100 * math.Erf(0.1/math.Sqrt2)},
		// Merton's saver consumes the share (ρ + r + θ²/4)/2 of wealth.
		"consumption": {`states.w = { range = [0, inf], spacing = "log" };actions = { c = { range = [0, inf] }, s = { range = [-inf, inf] } }
			dynamics.dw = "(w*(0.02 + 0.04*s) - c)*dt + 0.2*s*w*dW";maximize = { running = "-1/c", discount = 0.05 }`,
			lehr.Point{"w": 2}, -0.5 / (0.04 * 0.04)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := learnAt(t, posed(c.model), 2e-3, c.at)
			wantNear(t, "the value", s.Probes[0].Value, c.want, 2**s.Error+1e-9*math.Abs(c.want))
			path := filepath.Join(t.TempDir(), "learned.npz")
			if err := s.Save(path); err != nil {
				t.Fatal(err)
			}
			saved := must(must(lehr.Load(path)).Eval(t.Context(), []lehr.Point{c.at}))[0]
			wantNear(t, "the saved value", saved.Value, s.Probes[0].Value, 1e-12*math.Abs(c.want))
			if b := s.Network.Bounds; (b != nil) != (name == "stop") || b != nil && math.Abs(c.want-(b[0][0]+b[0][1])/2) > b[0][1]-b[0][0] {
				t.Errorf("the bounds are %v", b)
			}
			if tour := must(s.Tour(t.Context())); tour.Trouble != "" || len(tour.Paths) == 0 {
				t.Errorf("the tour has %d paths and the trouble %q", len(tour.Paths), tour.Trouble)
			}
		})
	}
}

// The paths of the policy that stays in the nearer well never show the deeper one.
func TestLearnFindsAFarWell(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p, at := posed(`states.x = { range = [-inf, inf] };actions.u = { range = [-inf, inf] };dynamics.dx = "u*dt + 0.2*dW"
		minimize = { running = "3 - exp(-x^2) - 2.5*exp(-2*(x - 4)^2) + u^2/2", discount = 0.1 }`), []lehr.Point{{"x": 0}}
	want := must(lehr.Solve(t.Context(), p, lehr.Options{At: at}))
	s := learnAt(t, p, 2e-3, at...)
	wantNear(t, "the value", s.Probes[0].Value, want.Probes[0].Value, 3**s.Error+*want.Error)
}

// The terminal amount has a kink, so there is no linearization to start from.
func TestLearnStartsFromAPolicy(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p, at := posed(`states.x = { range = [-inf, inf] };actions.u = { range = [-inf, inf] };dynamics.dx = "(2*x + u)*dt + 0.5*dW"
		minimize = { running = "x^2 + u^2", horizon = 2, terminal = "abs(x)" }`), []lehr.Point{{"x": 0.5}}
	want := must(lehr.Solve(t.Context(), p, lehr.Options{At: at}))
	s := must(lehr.Learn(t.Context(), p, lehr.LearnOptions{Options: lehr.Options{At: at, Tol: 5e-3}, Policy: []string{"u=-4*x"}, Iterations: 300}))
	if wantNear(t, "the value", s.Probes[0].Value, want.Probes[0].Value, 3**s.Error+*want.Error); s.Short != "" {
		t.Error(s.Short)
	}
}

// Only the third state is steered badly. With no action its cost is 2 at x = 1, against (1 + 1)·golden at best.
func TestANetworkComparisonMapsTheLoss(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := posed(`parameters.k = "(sqrt(5) - 1)/2";states.x = { size = 5, range = [-inf, inf] };actions.u = { size = 5, range = [-inf, inf] }
		dynamics.dx = "u*dt + dW";minimize = { running = "dot(x, x) + dot(u, u)", discount = 1 }`)
	c := must(lehr.Compare(t.Context(), p, lehr.CompareOptions{
		Options: lehr.Options{At: []lehr.Point{{"x": 1}}}, Policy: []string{"u=-[k, k, 0, k, k]*x"}, Iterations: 50,
	}))
	loss := 2 - 2*golden
	wantNear(t, "the loss", c.MeanLoss, loss, 1e-6)
	if len(c.Profiles) == 0 || c.Profiles[0].State != "x[3]" {
		t.Fatalf("the profiles are %v", c.Profiles)
	}
	wantNear(t, "the loss in all bins", floats.Sum(c.Profiles[0].Loss), loss, 0.1*loss)
	wantNear(t, "the time in all bins", floats.Sum(c.Profiles[0].Occupancy), 1, 0.1)
}

func TestAnExportedNetworkAgreesWithEval(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct {
		model  string
		points []lehr.Point
		states [][]float64
	}{
		"stop":    {perpetualPut, []lehr.Point{{"S": 90}, {"S": 40}}, [][]float64{{90, 90}, {40, 40}}},
		"regimes": {failing, []lehr.Point{{"x": 0.5, "z": 1}, {"x": -1, "z": 0}}, [][]float64{{0.5, 1}, {-1, 0}}},
		"disc":    {disc, []lehr.Point{{"x": 0.2, "y": -0.4}}, [][]float64{{0.2, -0.4}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := learnAt(t, posed(c.model), 2e-3, c.points...)
			answers, _ := askC(t, s, c.states)
			for k, want := range s.Probes {
				if stop := want.Stop != nil && *want.Stop; stop != (answers[k][0] == 1) {
					t.Errorf("at %v the function returns %v", want.At, answers[k][0])
				}
				if wantNear(t, fmt.Sprint("the value at ", want.At), answers[k][1], want.Value, 1e-10); len(answers[k]) > 2 {
					wantNear(t, fmt.Sprint("the action at ", want.At), answers[k][2], want.Action["u"].(float64), 1e-9)
				}
			}
		})
	}
}

func TestLearnedPlantsAgreeWithLongSimulations(t *testing.T) {
	if os.Getenv("LEHR_LONG") != "1" {
		t.Skip("it is slow; make test-long runs it")
	}
	for name, c := range map[string]struct {
		tol float64
		at  lehr.Point
	}{
		"quadrotor": {1e-3, lehr.Point{"x": -1, "y": 0.5, "tilt": 0.6, "vx": -1, "vy": 0, "spin": 1}},
		"max-call":  {3e-3, lehr.Point{"S": 100}},
	} {
		s := learnAt(t, posed(string(must(os.ReadFile("testdata/"+name+".toml")))), c.tol, c.at)
		run := must(s.Simulate(t.Context(), lehr.SimulateOptions{Paths: 10_000, Bias: 5e-3})).Probes[0]
		slack := 3*run.StdErr + run.Bias
		t.Logf("%s: learned %.4f ± %.4f in %.1f s with the bounds %.4f, simulated %.4f ± %.4f", name, s.Probes[0].Value, *s.Error,
			s.Seconds, s.Network.Bounds, run.Value, slack)
		wantNear(t, name, run.Value, s.Probes[0].Value, *s.Error+slack)
		for _, b := range s.Network.Bounds {
			if run.Value < b[0]-slack || run.Value > b[1]+slack {
				t.Errorf("%s: the simulation gives %g, outside %g", name, run.Value, b)
			}
		}
	}
}
