// Package evolve solves the equations of one grid: the optimal value, stationary or backward in time, and the laws and
// occupancies of a policy, forward.
package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
)

// Options are those of Optimum.
type Options struct {
	chain.Goal
	Useful   float64      // a proven gap above this is of no use, and is not worth its cost; 0 for no such limit
	Progress func(string) // may be nil

	Trace *Trace // if not nil, it gets all that is needed to follow the policy forward in time
	// Terminal is the value at the end of a transition. There is then a single march, of first order.
	Terminal []float64
}

const (
	// reportedNodes is the size of grid from which a stationary solve reports its steps, and reportedSlices that for a march.
	reportedNodes, reportedSlices = 1 << 16, 1 << 13
	// warmRadius is the first trust radius from a coarser grid's answer, where a state has no noise and nothing is
	// discounted. A wiggle in the guess can then close a loop, and a full step would throw the value far up.
	warmRadius = 0.02
	// guessShare is the accuracy of a solve that only starts a finer one.
	guessShare = 1e-3
)

// Optimum finds the optimal value on a grid, in group 1. It may overwrite guess, which may be nil.
// If ctx ends in the midst of a problem with no horizon, the field so far comes back beside the error.
func Optimum(ctx context.Context, g *grid.Grid, guess []float64, o Options) (grid.Field, chain.Outcome, error) {
	defer g.StopWith(ctx)()
	if g.Stepped() {
		return backward(ctx, g, o)
	}
	if g.Horizon > 0 {
		return induce(ctx, g, o)
	}
	if guess == nil {
		guess = g.Inherited(nil, nil)
	}
	if guess == nil {
		var err error
		if guess, err = coarseGuess(ctx, g, o.Goal); err != nil {
			return grid.Field{}, chain.Outcome{}, err
		}
	}
	g.Admit(guess)
	goal := o.Goal
	if g.Limits.Discount <= 0 && !g.Still() && !g.Central() && slices.Contains(g.Limits.Variance, 0) && warm(g, guess) {
		goal.Radius = warmRadius
	}
	if o.Progress != nil && g.Mesh.Size() > reportedNodes {
		goal.Progress = func(step int, distance float64) {
			o.Progress(fmt.Sprintf("%s points, step %d, within %.0e", grid.Spell(g.Dims), step+1, distance))
		}
	}
	var solver chain.Solver
	var out chain.Outcome
	var err error
	c := g.Chain(grid.Equation{})
	switch {
	case !g.Stencil.Monotone():
		out, err = corrected(ctx, c, guess, goal)
	case c.Floors().Discount == 0:
		out, err = solver.SolveUndiscounted(ctx, c, guess, goal)
	default:
		out, err = solver.Solve(ctx, c, guess, goal)
	}
	err = cmp.Or(err, chain.AllowForSearch(ctx, c, guess, &out))
	return grid.Field{Slices: [][]float64{guess}, Group: 1}, out, err
}

// warm reports whether a field is more than a Start.
func warm(g *grid.Grid, v []float64) bool {
	for node, fixed := range g.Fixed {
		if !fixed && v[node] != 0 {
			return true
		}
	}
	return false
}

// fewestCells is the least on an axis of a guess's grid, by the number of states.
var fewestCells = [...]int{1: 16, 2: 16, 3: 8, 4: 6}

// coarseGuess returns the optimum of a coarser grid, from which Newton's method needs few steps; on a small grid, 0.
// It never starts from the value of some policy, which can be astronomically large.
func coarseGuess(ctx context.Context, g *grid.Grid, goal chain.Goal) ([]float64, error) {
	ratio := 2
	if g.Direct() {
		ratio = 8 // only the number of steps matters
	}
	l := g.Layout
	l.Cells, l.Stride = slices.Clone(l.Cells), 1
	for i, n := range l.Cells {
		if n/ratio >= fewestCells[len(l.Cells)] {
			l.Cells[i] = (n + ratio - 1) / ratio
		}
	}
	if slices.Equal(l.Cells, g.Layout.Cells) {
		return g.Start(), nil
	}
	// The guess of a guess can afford more added diffusion than the one that the finest grid starts from.
	o, listed := g.Options, slices.ContainsFunc(g.Actions, func(a gibbs.Action) bool { return a.Kind == gibbs.Finite })
	o.Exact, o.LaxFriedrichs = false, goal.Tau > 0 || listed && goal.Guess
	coarse, err := g.Model.Grid(l, o)
	var field grid.Field
	goal = chain.Goal{Tau: goal.Tau, Share: guessShare, Rough: true, Guess: true}
	switch {
	case err != nil:
	case g.Average:
		field.Slices = make([][]float64, 1)
		field.Slices[0], _, _, err = Average(ctx, coarse, nil, goal)
	default:
		field, _, err = Optimum(ctx, coarse, nil, Options{Goal: goal})
	}
	if TooCoarse(err) {
		return g.Start(), nil
	}
	if err != nil {
		return nil, err
	}
	coarse.Extend(field.Slices[0], grid.Pays)
	return g.Inherited(coarse, field.Slices[0]), nil
}

// TooCoarse reports an error that a finer grid may not have. A coarse one can miss the domain, or need so much
// added diffusion against the drift that an exit is out of reach.
func TooCoarse(err error) bool {
	_, infinite := errors.AsType[*chain.Infinite](err)
	return infinite || errors.Is(err, geometry.ErrEmpty)
}
