package lehr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lehr-solver/lehr"
)

// solvedAt solves a model to the end, and holds its probes to their errors.
func solvedAt(t *testing.T, text string, tol float64, at []lehr.Point, want ...float64) *lehr.Solution {
	t.Helper()
	s, err := lehr.Solve(t.Context(), posed(text), lehr.Options{At: at, Tol: tol})
	if err != nil {
		t.Fatal(err, text)
	}
	if s.Short != "" || s.Error == nil {
		t.Fatal(s.Short, text)
	}
	wantWithinErrors(t, s.Probes, want)
	return s
}

// The players' actions share the term 2k·u·d, so the opponent's reply depends on the controller's action.
func TestRandomQuadraticGames(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 20 {
		a, k, gamma, sigma := between(r, -1, 1), between(r, -0.3, 0.5), between(r, 2, 5), between(r, 0, 0.5)
		const rho = 0.5
		w := 1 / (gamma * gamma)
		gain := (1+k*w)*(1+k*w)/(1+k*k*w) - w
		p := (2*a - rho + math.Sqrt((2*a-rho)*(2*a-rho)+4*gain)) / (2 * gain)
		s := solvedAt(t, fmt.Sprintf(`states.x = { range = [-inf, inf] };actions.u = { range = [-inf, inf] }
			opponent.actions.d = { range = [-inf, inf] };dynamics.dx = "(%g*x + u + d)*dt + %g*dW"
			minimize = { running = "x^2 + u^2 + 2*%g*u*d - (%g*d)^2", discount = %g }`, a, sigma, k, gamma, rho),
			1e-4, []lehr.Point{{"x": 1.0}}, p*(1+sigma*sigma/rho))
		u := -p * (1 + k*w) / (1 + k*k*w)
		wantNear(t, "u", s.Probes[0].Action["u"].(float64), u, 1e-2)
		wantNear(t, "d", s.Probes[0].Action["d"].(float64), (p+k*u)*w, 1e-2)
	}
}

const tugOfWar = `states.x = { range = [-1, 1] };actions.u = { range = [-1, 1] };opponent.actions.d = { values = [-0.4, 0, 0.4] }
	dynamics.dx = "(u + d)*dt + dW";minimize = { running = 1, exit = 0 }`

// exitTime is the mean time to leave (-1, 1), with unit noise and a drift away from 0.
func exitTime(x, drift float64) float64 {
	return (1-math.Abs(x))/drift + (math.Exp(-2*drift)-math.Exp(-2*drift*math.Abs(x)))/(2*drift*drift)
}

func TestOpponentDoesItsWorstAgainstAnyPolicy(t *testing.T) {
	at := []lehr.Point{{"x": 0.3}}
	solvedAt(t, tugOfWar, 1e-4, at, exitTime(0.3, 0.6))
	c, err := lehr.Compare(t.Context(), posed(tugOfWar), lehr.CompareOptions{Options: lehr.Options{At: at}, Policy: []string{"u=0"}})
	if err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the policy's value", c.Probes[0].Value, exitTime(0.3, -0.4), 3e-4)
	wantNear(t, "the optimum", c.Probes[0].Optimum, exitTime(0.3, 0.6), 3e-4)
}

func TestGamesRefuseEntropy(t *testing.T) {
	_, err := lehr.Solve(t.Context(), posed(tugOfWar), lehr.Options{Tau: 0.1})
	wantRefusal(t, err, "opponent")
}
