package lehr_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/model"
)

// sweptModel has the value x² + y² - b·x·y, whatever its sigma, and central differences are exact for that.
func sweptModel(t *testing.T) *lehr.Problem {
	t.Helper()
	m, err := model.Parse("swept.toml", []byte(`
parameters = { sigma = 1, b = 0 }
states = { x = { range = [-1, 1] }, y = { range = [-1, 1] } }
actions = { u = { range = [-9, 9] } }
dynamics = { dx = "u*dt + sigma*dW1", dy = "sigma*dW2" }
minimize = { running = "u^2/2 + (2*x - b*y)^2/2 - 2*sigma^2", exit = "x^2 + y^2 - b*x*y" }`))
	if err != nil {
		t.Fatal(err)
	}
	p, err := lehr.Compile(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func sweptOptions() lehr.SweepOptions {
	return lehr.SweepOptions{
		Options: lehr.Options{Points: []int{17}}, Probes: []string{"x=0.5,y=b/4"},
		Vary: []lehr.Variation{{Name: "sigma", Values: []string{"1", "1.5"}}, {Name: "b", Values: []string{"0", "0.5", "1", "2"}}},
	}
}

func sweptValues(t *testing.T, p *lehr.Problem, o lehr.SweepOptions) (s *lehr.SweepResult, values []float64) {
	t.Helper()
	s, err := lehr.Sweep(t.Context(), p, o)
	if err != nil || s.Short != "" {
		t.Fatal(s, err)
	}
	for _, run := range s.Runs {
		b := run.Set["b"].(float64)
		if got, want := run.Probes[0].Value, 0.25+b*b/16-b*b/8; math.Abs(got-want) > *run.Gap+1e-13 {
			t.Errorf("%s: the value is %v, want %v within %v", s.Describe(run.Index), got, want, *run.Gap)
		}
		values = append(values, run.Probes[0].Value)
	}
	return s, values
}

func TestSweepDoesNotDependOnThreads(t *testing.T) {
	p, o := sweptModel(t), sweptOptions()
	_, many := sweptValues(t, p, o)
	o.Threads = 1
	if _, one := sweptValues(t, p, o); len(one) != 8 || !reflect.DeepEqual(one, many) {
		t.Errorf("one thread gives %v, and all give %v", one, many)
	}
}

func TestSweepGivesASolveAllTheMemoryItNeeds(t *testing.T) {
	p, o := sweptModel(t), sweptOptions()
	for o.Memory = 1 << 10; ; o.Memory += o.Memory / 2 { // so half of it is too little
		if _, err := lehr.Solve(t.Context(), p, o.Options); err == nil {
			break
		}
	}
	sweptValues(t, p, o)
}

func TestAnInterruptedSweepResumes(t *testing.T) {
	p, o := sweptModel(t), sweptOptions()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Threads, o.Journal = 1, filepath.Join(t.TempDir(), "journal")
	o.Progress = func(line string) {
		if strings.HasPrefix(line, "3 of 8") {
			cancel()
		}
	}
	if _, err := lehr.Sweep(ctx, p, o); !errors.Is(err, context.Canceled) {
		t.Fatalf("the interrupted sweep returned %v", err)
	}
	changed := o
	changed.Tol = 1e-3
	if _, err := lehr.Sweep(t.Context(), p, changed); !lehr.IsBadInput(err) {
		t.Errorf("another sweep took the journal: %v", err)
	}
	o.Threads = 2
	if s, values := sweptValues(t, p, o); s.Resumed != 3 || len(values) != 8 {
		t.Errorf("%d of %d runs were resumed", s.Resumed, len(values))
	}
}

func TestAnMDPsCopiesCountAgainstTheMemory(t *testing.T) {
	// Waiting in pairs of states is free, so at a factor of 1 the solver collapses each such loop in a copy.
	table := "state,action,next,probability,reward\n"
	for s := range 1000 {
		table += fmt.Sprintf("%d,wait,%d,1,0\n%[1]d,go,%[3]d,1,%d\n", s, s^1, s/2*2+2, 2)
	}
	m := succeeded(data.ParseMDP("waits.csv", strings.NewReader(table)))
	m.Factor = 1
	p := succeeded(lehr.FromMDP(m))
	_, err := lehr.Solve(t.Context(), p, lehr.Options{Memory: 500_000})
	wantRefusal(t, err, "copy of the MDP")
	wantNear(t, "the value", succeeded(lehr.Solve(t.Context(), p, lehr.Options{Memory: 5_000_000})).Probes[0].Value, 1000, 1e-6)
}

func TestAGuessOfAnotherSizeIsIgnored(t *testing.T) {
	p := sweptModel(t)
	guess, err := lehr.Solve(t.Context(), p, lehr.Options{Points: []int{9}})
	if err != nil {
		t.Fatal(err)
	}
	s, err := lehr.Solve(t.Context(), p, lehr.Options{Points: []int{17}, Guess: guess, At: []lehr.Point{{"x": 0.5, "y": 0}}})
	if err != nil || math.Abs(s.Probes[0].Value-0.25) > 1e-7 {
		t.Fatal(s, err)
	}
}
