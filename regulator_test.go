package lehr_test

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/lehr-solver/lehr"
)

const cartAndPole = `states.x = { range = [-2.4, 2.4], boundary = "constrain" };states.v = { range = [-inf, inf] }
	states.theta = { range = [-1, 1], boundary = "constrain" };states.w = { range = [-inf, inf] };actions.F = { range = [-20, 20] }
	let.a = "(F + 0.1*sin(theta)*(0.5*w^2 - 9.81*cos(theta)))/(1 + 0.1*sin(theta)^2)"
	dynamics = { dx = "v*dt", dv = "a*dt", dtheta = "w*dt", dw = "(9.81*sin(theta) - a*cos(theta))/0.5*dt" }
	minimize.running = "x^2 + 0.1*v^2 + 10*theta^2 + 0.1*w^2 + 0.1*F^2"`

func reloaded(t *testing.T, s *lehr.Solution) *lehr.Solution {
	t.Helper()
	path := filepath.Join(t.TempDir(), "result.npz")
	if err := s.Save(path); err != nil {
		t.Fatal(err)
	}
	loaded, err := lehr.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// The values solve Pontryagin's two-point problem, by collocation. The linearization gives 0.0430767 at the first point.
func TestCartAndPole(t *testing.T) {
	skipIfShort(t)
	at := []lehr.Point{{"x": 0.0, "v": 0.0, "theta": 0.05, "w": 0.0}, {"x": 0.1, "v": 0.0, "theta": -0.03, "w": 0.05}}
	want := []float64{0.04316264, 0.01097972}
	s := solvedAt(t, cartAndPole, 1e-3, at, want...)
	saved, err := reloaded(t, s).Eval(t.Context(), at)
	if err != nil {
		t.Fatal(err)
	}
	for k, p := range saved {
		wantNear(t, "the saved value", p.Value, want[k], 1e-4)
		wantNear(t, "the saved action", p.Action["F"].(float64), s.Probes[k].Action["F"].(float64), 0.02)
	}
}

// Leaving costs less than staying, so the answer near the steady state is not the regulator's, which is 4.
func TestRegulatorTakesACheapExit(t *testing.T) {
	skipIfShort(t)
	s, err := lehr.Solve(t.Context(), posed(`states.x = { size = 4, range = [-1.5, 1.5] };actions.u = { size = 4, range = [-inf, inf] }
		dynamics.dx = "u*dt";minimize = { running = "x@x + u@u", exit = 0, discount = 1e-9 }`),
		lehr.Options{At: []lehr.Point{{"x": 1.0}}, Tol: 0.1, Memory: 1 << 25})
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Probes[0].Value; got > 3 {
		t.Errorf("the value is %v, but running one state to its end costs less than 3", got)
	}
}

// The cost does not see y, so it is best to let that go, and not to stabilize it as the largest root of Riccati's equation does.
func TestUnseenUnstableStateIsLetGo(t *testing.T) {
	skipIfShort(t)
	solvedAt(t, `states.x = { range = [-inf, inf] };states.y = { range = [-inf, inf] };actions.u = { range = [-inf, inf] }
		dynamics = { dx = "u*dt", dy = "(y + u)*dt" };minimize = { running = "x^2 + u^2", discount = 0.5 }`,
		1e-2, []lehr.Point{{"x": 1.0, "y": 0.5}}, (math.Sqrt(4.25)-0.5)/2)
}

// The option to exchange one asset for another has Margrabe's price.
func TestNearlyPerfectCorrelationIsSavedWithItsErrors(t *testing.T) {
	skipIfShort(t)
	const rho = 0.999
	price := func(a, b float64) float64 {
		sigma := math.Sqrt(0.09 + 0.0625 - 2*rho*0.075)
		d := math.Log(a/b)/sigma + sigma/2
		return (a*math.Erfc(-d/math.Sqrt2) - b*math.Erfc((sigma-d)/math.Sqrt2)) / 2
	}
	s := solvedAt(t, fmt.Sprintf(`parameters.rho = %g;states.A = { range = [0, inf], spacing = "log" }
		states.B = { range = [0, inf], spacing = "log" };dynamics.dA = "0.3*A*dW1"
		dynamics.dB = "0.25*B*(rho*dW1 + sqrt(1 - rho^2)*dW2)";maximize = { horizon = 1, terminal = "max(A - B, 0)" }`, rho),
		1e-3, []lehr.Point{{"A": 100.0, "B": 100.0}}, price(100, 100))
	saved, err := reloaded(t, s).Eval(t.Context(), []lehr.Point{{"A": 100.0, "B": 100.0}, {"A": 111.0, "B": 107.0}})
	if err != nil || saved[0].Error == nil || saved[1].Error == nil {
		t.Fatal(saved, err)
	}
	wantWithinErrors(t, saved, []float64{price(100, 100), price(111, 107)})
}
