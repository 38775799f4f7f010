package lehr_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

func solvePosed(t *testing.T, text string, o lehr.Options) *lehr.Solution {
	t.Helper()
	s := solveText(t, strings.ReplaceAll(text, ";", "\n"), o)
	if s.Short != "" {
		t.Error(s.Short)
	}
	return s
}

// wantFigures holds each unknown and statistic within twice its error of what is wanted under its heading.
func wantFigures(t *testing.T, s *lehr.Solution, want map[string]float64) {
	t.Helper()
	if len(s.Figures()) != len(want) {
		t.Fatalf("got %+v", s.Figures())
	}
	for _, f := range s.Figures() {
		wantNear(t, f.Heading(), f.Value, want[f.Heading()], 2**f.Error+1e-9)
	}
}

// The mean of x is sin(m) + m/10, so m - that is 0 at 0 and near ±0.79.
const herd = `states.x = { range = [-inf, inf], start = 0 }; dynamics.dx = "(sin(m) + m/10 - x)*dt + 0.3*dW"
	minimize = { running = "x^2", discount = 1 }
	equilibrium.m = { range = [-1.1, 1.3], guess = %v, condition = "mean(x) == m" }`

func TestAGuessPicksAmongEquilibriaAndTheOthersAreNamed(t *testing.T) {
	root := 1.0
	for range 200 {
		root = math.Sin(root) / 0.9
	}
	for _, sign := range []float64{-1, 1} {
		s := solvePosed(t, fmt.Sprintf(herd, sign), lehr.Options{})
		if wantFigures(t, s, map[string]float64{"m": sign * root}); len(s.OtherEquilibria) != 2 {
			t.Errorf("the other equilibria are %v", s.OtherEquilibria)
		}
	}
}

// A normal law has the mean m and the variance s²/2.
func TestSeveralUnknownsMatchSeveralMoments(t *testing.T) {
	s := solvePosed(t, `states.x = { range = [-inf, inf], start = 0 }; dynamics.dx = "(m - x)*dt + s*dW"; minimize = { running = "x^2", discount = 1 }
		equilibrium.m = { guess = 1, condition = "mean(exp(x)) == 3" }
		equilibrium.s = { guess = 0.5, range = [0.01, 5], condition = "mean((x - mean(x))^2) == 0.32" }`, lehr.Options{})
	wantFigures(t, s, map[string]float64{"m": math.Log(3) - 0.16, "s": 0.8})
}

// The mean solves m′ = Z + m/2 - m. From 2, under Z = 1 + exp(-t), it is 2 + 2·exp(-t/2) - 2·exp(-t).
func TestATransitionFollowsItsMeanFieldEquation(t *testing.T) {
	skipIfShort(t)
	s := solvePosed(t, `parameters.Z = 1; states.x = { range = [-inf, inf] }; dynamics.dx = "(Z + m/2 - x)*dt + 0.5*dW"
		minimize = { running = "x", discount = 1 }; equilibrium.m = { guess = 1, condition = "mean(x) == m" }
		transition = { until = 30, paths = { Z = "1 + exp(-t)" } }`,
		lehr.Options{At: []lehr.Point{{"x": 2.0}}, Time: new(1.0), Means: []string{"x"}, Tol: 1e-3})
	mean := func(t float64) float64 { return 2 + 2*math.Exp(-t/2) - 2*math.Exp(-t) }
	for _, s := range []*lehr.Solution{s, reloaded(t, s)} {
		wantFigures(t, s, map[string]float64{"m": mean(1), "mean(x)": mean(1)})
		for k, time := range s.Paths.Times {
			wantNear(t, fmt.Sprint("m at ", time), s.Paths.Unknowns["m"][k], mean(time), 2*s.Paths.Errors["m"][k]+1e-4)
		}
		probes := succeeded(s.Eval(t.Context(), []lehr.Point{{"x": 2.0}}))
		wantNear(t, "the value", probes[0].Value, 2+2/1.5-1, 5e-3)
		checkBySimulation(t, s, 2000, 3e-3)
	}
}

// Demand drains a stock at the rate 1, so under an (s, S) rule it is uniform between them.
func TestImpulsesShapeTheStationaryLaw(t *testing.T) {
	skipIfShort(t)
	s := solvePosed(t, `states.x = { range = [0, 5], boundary = ["constrain", "reflect"] }; dynamics.dx = "-dt"
		impulses.order = { when = "x <= 1", to = { x = 3 }, amount = 0.01 }; minimize = { running = "1000*(x < 0.999)", discount = 0.1 }`,
		lehr.Options{Stats: []string{"mean(x)", "quantile(x, 0.25)"}, Tol: 1e-2})
	wantNear(t, "the mean", s.Stats["mean(x)"], 2, 0.02)
	wantNear(t, "the quartile", s.Stats["quantile(x, 0.25)"], 1.5, 0.02)
}

// The variance grows by t, and is quartered on the date.
func TestEventsMoveTheLaw(t *testing.T) {
	s := solvePosed(t, `states.x = { range = [-inf, inf], start = 0 }; dynamics.dx = "dW"; events.halve = { at = [0.5], to = { x = "x/2" } }
		minimize = { horizon = 1, running = "x^2" }`, lehr.Options{Means: []string{"x^2"}, Tol: 1e-3})
	wantFigures(t, s, map[string]float64{"mean(x^2)": 0.5/4 + 0.5})
}

func TestAResultCanBeAskedForMore(t *testing.T) {
	s := reloaded(t, solvePosed(t, fmt.Sprintf(herd, 0.01), lehr.Options{At: []lehr.Point{{"x": 1.0}}}))
	more := succeeded(s.Inquire(t.Context(), lehr.Options{Stats: []string{"mean(x^2)"}, Derivatives: []string{"x"}, Law: true}))
	wantFigures(t, more, map[string]float64{"m": 0, "mean(x^2)": 0.045})
	if wantNear(t, "the slope", more.Probes[0].Derivatives["x"], 2.0/3, 1e-3); more.LawError == nil || *more.LawError > 1e-3 {
		t.Errorf("the law's error is %v", more.LawError)
	}
}
