package lehr_test

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

const swing = `[states]; x = { range = [-inf, inf] }; left = { range = [0, 5], integer = true, boundary = "constrain" }
	[dynamics]; dx = "0.5*dW"; [maximize]; horizon = 1
	[events.delivery]; at = { every = 0.5 }; choose = { take = { range = [0, 2], integer = true } }
	to = { left = "left - take" }; amount = "take*x"`

// With stock for every date, each is a call of its own.
func TestEventsAreReadOnAndBetweenTheirDates(t *testing.T) {
	skipIfShort(t)
	s := solveText(t, strings.ReplaceAll(swing, ";", "\n"), lehr.Options{At: []lehr.Point{{"x": 0.0, "left": 5.0}}})
	call := func(time float64) float64 { return 2 * 0.5 * math.Sqrt(time/(2*math.Pi)) }
	probes, err := s.Eval(t.Context(), []lehr.Point{
		{"x": 0.0, "left": 5.0, "t": 0.3}, {"x": 0.2, "left": 3.0, "t": 1.0}, {"x": -0.2, "left": 5.0, "t": 0.5},
	})
	if err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the value between dates", probes[0].Value, call(0.2)+call(0.7), 2e-4)
	if probes[0].Events != nil || probes[1].Events[0].To["left"] != 1.0 || probes[2].Events[0].Choose["take"] != 0.0 {
		t.Errorf("got %+v", probes)
	}
	checkBySimulation(t, s, 4000, 3e-3)
}

func TestAnImpulseCanBeMadeAtTheHorizon(t *testing.T) {
	s := solveText(t, strings.ReplaceAll(`[states]; x = { range = [-2, 2], boundary = "reflect" }; [dynamics]; dx = "0.1*dW"
		[impulses.reset]; to = { x = 0 }; amount = 0.25; [minimize]; horizon = 1; terminal = "x^2"`, ";", "\n"),
		lehr.Options{At: []lehr.Point{{"x": 1.5}, {"x": 1.5, "t": 1.0}}})
	for _, p := range s.Probes {
		wantNear(t, "the value", p.Value, 0.25, 1e-4)
	}
}

func TestCompareFollowsRulesForMoves(t *testing.T) {
	for _, c := range []struct {
		file, rule string
		want       float64
	}{
		{"queue", "speed=3", 2 + 0.75*9},                              // the mean length of an M/M/1 queue is 2/(3 - 2)
		{"buses", "replace=min(x, 1)", -0.99 * 0.65 * 8 / (1 - 0.99)}, // from the second period on, an engine is new 35% of the time
	} {
		p, err := lehr.Open(filepath.Join("examples", c.file+".toml"), lehr.Input{})
		if err != nil {
			t.Fatal(err)
		}
		got, err := lehr.Compare(t.Context(), p, lehr.CompareOptions{Policy: []string{c.rule}})
		if err != nil {
			t.Fatal(err)
		}
		wantNear(t, c.file, got.Probes[0].Value, c.want, 1e-5*math.Abs(c.want))
	}
}

func TestMovesStayReadableInVersion3(t *testing.T) {
	s, err := lehr.Load("testdata/results/v3/inventory.npz")
	if err != nil {
		t.Fatal(err)
	}
	probes, err := s.Eval(t.Context(), []lehr.Point{{"x": -2.0}})
	if err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the value", probes[0].Value, 31.21529422, 0.3)
	wantNear(t, "the target", probes[0].Impulse.To["x"].(float64), 1.805375, 0.05)
}
