package grid

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Optimum finds the optimal value on this grid, in group 1. It may overwrite guess, which may be nil.
// If ctx ends in the midst of a problem with no horizon, the field so far comes back beside the error.
func (c *Chain) Optimum(ctx context.Context, guess []float64, goal chain.Goal) (Field, chain.Outcome, error) {
	c.rounds = 0
	if c.model.Horizon > 0 {
		return c.stepBack(ctx, goal)
	}
	if guess == nil {
		var err error
		if guess, err = c.guess(ctx, goal.Tau); err != nil {
			return Field{}, chain.Outcome{}, err
		}
	}
	if c.extremes.discount <= 0 && c.first != central && slices.Contains(c.extremes.variance, 0) && c.warm(guess) {
		// Without noise a wiggle in the guess can close a loop, and a full step then throws the value far up, with
		// new wiggles. So at first let it rise by only a fiftieth a step.
		c.settings[setBrake] = 500
		defer func() { c.settings[setBrake] = 0 }()
	}
	if report := c.options.Progress; report != nil && c.mesh.Size() > 1<<16 {
		goal.Progress = func(step int, distance float64) {
			report(fmt.Sprintf("%s points, step %d, within %.0e", spell(c.dims), step+1, distance))
		}
	}
	var solver chain.Solver
	out, err := solver.Solve(ctx, c, guess, goal)
	if _, ok := errors.AsType[*chain.Infinite](err); ok && c.extremes.discount == 0 {
		// With little noise, news of the exit can spread so slowly that values run away before it arrives.
		// A discount holds them back.
		guess = c.Start()
		if faded, failed := c.fade(ctx, &solver, guess, chain.Goal{Tau: goal.Tau, Share: 0.01}); failed != nil && !tooCoarse(failed) {
			err = failed
		} else if !faded.Stalled {
			out, err = solver.Solve(ctx, c, guess, goal)
		}
	}
	if err == nil && !goal.Rough && !out.Proven && c.extremes.discount == 0 {
		out, err = c.fade(ctx, &solver, guess, goal)
	}
	return Field{Slices: [][]float64{guess}, Group: 1}, out, err
}

// warm reports whether a field is more than a Start.
func (c *Chain) warm(v []float64) bool {
	for node, fixed := range c.fixed {
		if !fixed && v[node] != 0 {
			return true
		}
	}
	return false
}

// fade finds the optimum as the limit of a vanishing discount. Where the process can circle forever at no cost the
// Bellman equation has many solutions, and this picks the one in which such circling is worth 0.
func (c *Chain) fade(ctx context.Context, solver *chain.Solver, v []float64, goal chain.Goal) (chain.Outcome, error) {
	defer func() { c.settings[setStep] = 0 }()
	rate := 0.0 // at which the process crosses the box, roughly
	for i, a := range c.axes {
		state, length := c.model.States[i], a.nodes[len(a.nodes)-1]-a.nodes[0]
		typical := c.model.medians(c.options.gauge().spread, state.Drift.Abs(), c.model.Covariance(i, i))
		rate += typical[0]/length + typical[1]/(length*length)
	}
	if rate == 0 {
		rate = 1
	}
	before := vec.Make[float64](len(v))
	out := chain.Outcome{Gap: math.Inf(1), Stalled: true}
	for stage := 0; stage < 14 && out.Stalled; stage++ {
		c.settings[setStep] = rate * math.Pow(0.1, float64(stage))
		copy(before, v)
		solved, err := solver.Solve(ctx, c, v, chain.Goal{Tau: goal.Tau, Share: 0.02})
		if err != nil {
			return out, err
		}
		if solved.Stalled { // so small a discount is lost in rounding
			copy(v, before)
			break
		}
		vec.Axpy(before, -1, v)
		if out.Steps += solved.Steps; stage > 0 {
			out.Gap = vec.Largest(before) / 4
			out.Stalled = out.Gap > max(goal.Gap, goal.Share*vec.Largest(v))
		}
	}
	return out, nil
}

// Doubt estimates how far v is from the optimum where accuracy matters. That can be far less than any gap, which must
// also hold at a distant cut where the value is too large for its rounding to be small.
func (c *Chain) Doubt(ctx context.Context, v []float64, tau float64) (float64, error) {
	residual, doubt := vec.Make[float64](len(v)), vec.Make[float64](len(v))
	if _, _, err := c.Improve(chain.Policy{Field: v, Temperature: tau}, chain.Averages{Tau: tau, Residual: residual}); err != nil {
		return 0, err
	}
	for i, r := range residual {
		residual[i] = math.Abs(r)
	}
	_, err := c.Evaluate(ctx, doubt, residual, chain.Accuracy{Tol: 1e-4})
	return 2 * c.Size(doubt, Vanishes), err
}

// guess returns the optimum of a coarser grid, from which Newton's method needs few steps; on a small grid, 0.
// It never starts from the value of some policy, which can be astronomically large.
func (c *Chain) guess(ctx context.Context, tau float64) ([]float64, error) {
	ratio, fewest := 2, []int{1: 16, 2: 16, 3: 8, 4: 6}
	if len(c.axes) == 1 {
		ratio = 8 // a line is solved directly, so only the number of steps matters
	}
	l := c.layout
	l.cells = slices.Clone(l.cells)
	for i, n := range l.cells {
		if n/ratio >= fewest[len(c.axes)] {
			l.cells[i] = (n + ratio - 1) / ratio
		}
	}
	if slices.Equal(l.cells, c.layout.cells) {
		return c.Start(), nil
	}
	o := *c.options
	o.Exact, o.guessing = false, true
	coarse, err := c.model.newChain(l, &o)
	var field Field
	if err == nil {
		// The guess of a guess can afford to be blunter than the one that the finest grid starts from.
		listed := slices.ContainsFunc(c.model.Actions, func(a gibbs.Action) bool { return a.Kind == gibbs.Finite })
		if tau > 0 || listed && c.options.guessing {
			coarse.makeBlunt()
		}
		field, _, err = coarse.Optimum(ctx, nil, chain.Goal{Tau: tau, Share: 1e-3, Rough: true, Guess: true})
	}
	if tooCoarse(err) {
		return c.Start(), nil
	}
	if err != nil {
		return nil, err
	}
	coarse.extend(field.Slices[0], Pays)
	return c.resample(coarse.mesh, field.Slices[0]), nil
}

// makeBlunt spares a guess the kinks of upwinding, which make a Gibbs policy or a long list of actions dear, if all
// drifts are bounded and no state is without noise.
func (c *Chain) makeBlunt() {
	for i := range c.axes {
		if !finite(c.extremes.speed[i] / max(c.extremes.variance[i], 0)) {
			return
		}
	}
	for i := range c.batches {
		if b := &c.batches[i]; b.scheme != central {
			b.scheme = blunt
		}
	}
}

// tooCoarse reports an error that a finer grid may not have. A coarse one can miss the domain, or need so much
// added diffusion against the drift that an exit is out of reach.
func tooCoarse(err error) bool {
	_, infinite := errors.AsType[*chain.Infinite](err)
	return infinite || errors.Is(err, errEmpty)
}

// resample turns an extended field of another mesh into a value field of c.
func (c *Chain) resample(from *mesh.Mesh, field []float64) []float64 {
	v := vec.Make[float64](c.mesh.Size())
	mesh.Resample(c.options.Pool, c.mesh, v, from, field)
	c.conform(v)
	return v
}

// spell writes the dimensions of a grid.
func spell(dims []int) string {
	text := "1"
	for i, n := range dims {
		if i == 0 {
			text = fmt.Sprint(n)
		} else {
			text += fmt.Sprint(" x ", n)
		}
	}
	return text
}
