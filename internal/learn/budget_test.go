package learn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/internal/fault"
)

const manyStates = `
states.x = { size = 40, range = [-inf, inf], start = { normal = [0, 0.25] } }
actions.u = { size = 40, normal = [0, 1] }
dynamics.dx = "2*u*dt + sqrt(2)*dW"
minimize = { horizon = 1, running = "dot(u, u)", terminal = "log((1 + dot(x, x))/2)" }`

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFitKeepsToTheMemoryThatItsRefusalAsksFor(t *testing.T) {
	if testing.Short() {
		t.Skip("fits 40 states")
	}
	before, peak := liveBytes(), int64(0)
	o := Options{Method: Newton, Iterations: 1, Memory: 1 << 20, Progress: func(string) { peak = max(peak, liveBytes()-before) }}
	_, err := Fit(t.Context(), compiled(t, manyStates), o)
	if !fault.IsOverMemory(err) {
		t.Fatalf("one megabyte gives %v", err)
	}
	_, figure, _ := strings.Cut(err.Error(), "about ")
	if _, err := fmt.Sscan(figure, &o.Memory); err != nil {
		t.Fatal(err)
	}
	o.Memory *= 1e6
	if _, err := Fit(t.Context(), compiled(t, manyStates), o); err != nil || peak == 0 || peak > o.Memory/2 {
		t.Fatalf("in %d bytes, %d were live; the error is %v", o.Memory, peak, err)
	}
}

func TestALargerBudgetFitsWhatASmallerOneDoes(t *testing.T) {
	d := dimensions{states: 500, pairs: 500, actions: 500, ranges: 500, nodes: 5000, vectors: 1}
	for _, n := range []network{{24, 1, false}, {2 * mostWeights, 20, true}} {
		fitted := false
		for budget := 1e6; budget < 1e13; budget *= 1.1 {
			fits := d.plan(budget).fits(n)
			if fitted && !fits {
				t.Errorf("%+v no longer fits in %.3g bytes", n, budget)
			}
			fitted = fitted || fits
		}
		if !fitted {
			t.Errorf("%+v never fits", n)
		}
	}
}

func TestVisitsAreAUniformSampleOfLimitedSize(t *testing.T) {
	const most, offered = 1000, 100_000
	v := newVisits(most, 1)
	for j := range offered {
		v.offer([]float64{float64(j) / offered}, 0, 0)
	}
	if mean, _ := moments(slices.Concat(v.points...)); len(v.points) != most || math.Abs(mean-0.5) > 0.04 {
		t.Errorf("%d points have the mean %v", len(v.points), mean)
	}
}

func TestAStepIsAbandonedWithItsContext(t *testing.T) {
	tr := testTrainer(t, everyTerm, 0)
	c := tr.newCandidate(tr.ansatz, denseFamily)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	before := c.net
	if tr.newton(ctx, c, 0); c.net != before {
		t.Error("a canceled step changed the network")
	}
	if tr.newton(t.Context(), c, 0); c.net == before {
		t.Error("the next step did not")
	}
}

func TestAFitThatIsOverdueSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	o := Options{Method: Newton, Memory: 1 << 30}
	if _, err := newTrainer(&budget{ctx: ctx, graceful: ctx}, compiled(t, everyTerm), o); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}
