package chain_test

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/chain/chaintest"
)

// bruteForce returns the least value at each state over every deterministic policy.
func bruteForce(d *chaintest.Dense) []float64 {
	best := make([]float64, d.States)
	floats.AddConst(math.Inf(1), best)
	for code := range int(math.Pow(float64(d.Actions), float64(d.States))) {
		pi := make([]float64, d.States*d.Actions)
		for x := range d.States {
			pi[x*d.Actions+code%d.Actions], code = 1, code/d.Actions
		}
		for x, v := range d.Value(pi, 0) {
			best[x] = min(best[x], v)
		}
	}
	return best
}

// blind is a chain that knows no floors, so that every proof needs barriers.
type blind struct{ *chaintest.Dense }

func (blind) Floors() chain.Floors {
	return chain.Floors{Discount: 0, Cost: math.Inf(-1), Exit: math.Inf(-1)}
}

func TestOptimumLiesWithinGap(t *testing.T) {
	for seed := range uint64(150) {
		d := chaintest.Random(seed)
		want := bruteForce(d)
		for _, c := range []chain.Chain{d, blind{d}} {
			for _, gap := range []float64{3, 1e-2, 1e-9} {
				v := c.Start()
				out, err := new(chain.Solver).Solve(t.Context(), c, v, chain.Goal{Gap: gap})
				if err != nil || !out.Proven || out.Gap > gap {
					t.Fatalf("seed %d, %T, gap %g: %+v, %v", seed, c, gap, out, err)
				}
				if off := floats.Distance(v, want, math.Inf(1)); off > out.Gap+1e-13 {
					t.Errorf("seed %d, %T: off by %g, but claims %g", seed, c, off, out.Gap)
				}
			}
		}
	}
}

// No policy may do better than the soft optimum, and its own Gibbs policy must attain it.
func TestSoftOptimum(t *testing.T) {
	const tau = 0.3
	for seed := range uint64(50) {
		d := chaintest.Random(seed)
		v := d.Start()
		out, err := new(chain.Solver).Solve(t.Context(), blind{d}, v, chain.Goal{Tau: tau, Gap: 1e-9})
		if err != nil || !out.Proven {
			t.Fatalf("seed %d: %+v, %v", seed, out, err)
		}
		own := d.Value(d.Softmax(d.Z(chain.Policy{Field: v, Temperature: tau})), tau)
		if off := floats.Distance(v, own, math.Inf(1)); off > 2e-9 {
			t.Errorf("seed %d: the Gibbs policy misses its field by %g", seed, off)
		}
		for x, other := range d.Value(d.Softmax(d.Prior), tau) {
			if other < v[x]-out.Gap {
				t.Errorf("seed %d: another policy has %g where the optimum is %g", seed, other, v[x])
			}
		}
	}
}

func TestUnreachableGapIsAStall(t *testing.T) {
	d := chaintest.Random(3)
	out, err := new(chain.Solver).Solve(t.Context(), d, d.Start(), chain.Goal{Tau: 0.1, Gap: 1e-30})
	if err != nil || out.Gap > 1e-12 || out.Gap > 0 && !out.Stalled {
		t.Errorf("%+v, %v", out, err)
	}
}

func TestNegativeDiscountOutgrowsCosts(t *testing.T) {
	d := &chaintest.Dense{
		States: 1, Actions: 1, Rate: [][]float64{{0}},
		Discount: []float64{-0.5}, Cost: []float64{1}, Reference: []float64{1}, Prior: []float64{0},
	}
	_, err := new(chain.Solver).Solve(t.Context(), d, d.Start(), chain.Goal{Gap: 1e-6})
	if _, ok := errors.AsType[*chain.Infinite](err); !ok {
		t.Errorf("got %v, not an infinite value", err)
	}
}
