package grid

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Optimum finds the optimal value on this grid, in group 1. It may overwrite guess, which may be nil.
// If ctx ends in the midst of a problem with no horizon, the field so far comes back beside the error.
func (c *Chain) Optimum(ctx context.Context, guess []float64, goal chain.Goal) (Field, chain.Outcome, error) {
	if c.model.Horizon > 0 {
		return c.stepBack(ctx, goal)
	}
	if guess == nil {
		var err error
		if guess, err = c.guess(ctx, goal.Tau); err != nil {
			return Field{}, chain.Outcome{}, err
		}
	}
	if report := c.options.Progress; report != nil && c.mesh.Size() > 1<<16 {
		goal.Progress = func(step int, distance float64) {
			report(fmt.Sprintf("%s points, step %d, within %.0e", spell(c.dims), step+1, distance))
		}
	}
	var solver chain.Solver
	out, err := solver.Solve(ctx, c, guess, goal)
	return Field{Slices: [][]float64{guess}, Group: 1}, out, err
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
	o.Exact = false
	coarse, err := c.model.newChain(l, &o)
	var field Field
	if err == nil {
		field, _, err = coarse.Optimum(ctx, nil, chain.Goal{Tau: tau, Share: 1e-3, Rough: true})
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
