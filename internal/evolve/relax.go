package evolve

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	// mostNewtonSteps limits one time step. It ends sooner once mostSetbacks of its changes have failed to shrink.
	mostNewtonSteps, mostSetbacks = 200, 3
	// The linear solves of a time step have an accuracy between these.
	loosestSolve, tightestSolve = 0.03, 1e-4
	// Newton's method is trusted to contract as it last did for that many time steps.
	trustedSteps = 8
	// Nor does it contract steadily before its changes are below smallChange of the value.
	smallChange = 0.05
	// unprovenSlack is how much more of the tolerance a march may use up if it proves nothing.
	unprovenSlack = 10
)

// A relaxer solves the time steps of a stencil that is not monotone. With no gap to prove, it needs no residual of the final
// field, and from a good guess one step of Newton's method is usually enough.
type relaxer struct {
	residual, before []float64
	core             [][2]int // the runs of nodes at which changes count
	change           float64  // that the first Newton step made last time, as a share of the value
	contraction      float64  // from that step to the next, when last measured
	trusted          int      // for how many more time steps
}

// solve turns the guess v into the solution. The gap is an estimate for the core.
func (r *relaxer) solve(ctx context.Context, c *grid.Chain, v []float64, goal chain.Goal) (out chain.Outcome, err error) {
	if r.residual == nil {
		r.core = c.CoreRuns()
		r.residual, r.before, r.change = vec.Make[float64](len(v)), vec.Make[float64](len(v)), 1
	}
	want := unprovenSlack * max(goal.Local, goal.Share)
	affine := len(c.Model.Actions) == 0 && len(c.Stops()) == 0 && c.Diffusion()
	last, least, expected := math.Inf(1), math.Inf(1), r.change
	for setbacks := 0; ; {
		averages := chain.Averages{Tau: goal.Tau, Residual: r.residual, Iteration: out.Steps}
		lo, hi, err := c.Improve(chain.Policy{Field: v, Temperature: goal.Tau}, averages)
		if err != nil {
			return out, err
		}
		copy(r.before, v)
		tol := min(max(want/expected/2, tightestSolve), loosestSolve)
		if _, err := c.Evaluate(ctx, v, r.residual, chain.Accuracy{Tol: tol}); err != nil {
			return out, err
		}
		change, scale := r.moved(c, v, goal)
		contraction := 1.0
		switch out.Steps++; {
		case math.IsNaN(change):
			return out, ErrUnsettled
		case out.Steps == 1:
			if r.change, r.trusted = change, r.trusted-1; affine || r.trusted > 0 && change < smallChange {
				contraction = max(r.contraction, tol)
			}
		case last > smallChange && !affine:
		case out.Steps == 2 && !affine:
			r.contraction, r.trusted = change/last, trustedSteps
			fallthrough
		default:
			contraction = min(change/last, 1)
		}
		if change >= last && hi-lo >= least { // from a terminal value of 0, changes grow for a while as the residual falls
			setbacks++
		}
		if left := change * contraction; left <= want || setbacks == mostSetbacks || out.Steps == mostNewtonSteps {
			out.Gap, out.Near = left*scale, left*scale
			if left > smallChange {
				return out, ErrUnsettled
			}
			return out, nil
		}
		last, least, expected = change, min(least, hi-lo), change*contraction
	}
}

// moved returns the largest change in the core as a share of the value, and the scale of that.
func (r *relaxer) moved(c *grid.Chain, v []float64, goal chain.Goal) (change, scale float64) {
	if scale = scaleOf(goal, 0); scale == leastScale {
		scale = scaleOf(goal, c.CoreSize(v))
	}
	for _, run := range r.core {
		for i := run[0]; i < run[1]; i++ {
			size, d := scale+min(math.Abs(r.before[i]), math.Abs(v[i])), math.Abs(v[i]-r.before[i])
			if !(d <= change*size) {
				change = max(change, d/size)
			}
		}
	}
	return change, scale
}
