package refine

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// balanced reports whether a policy can hold the process almost forever where its costs and gains nearly cancel. With no
// discount, the least error of a grid then decides whether that is worth it, and so every grid may be wrong alike.
// The sign of it is a value that falls far more if the running cost is lowered a little than it rises if that is raised.
func (r *refinement) balanced(ctx context.Context, g *grid.Grid, v []float64, tau float64) (bool, error) {
	const nudge, lopsided, mostNodes = 0.02, 10, 1 << 16
	if r.Horizon > 0 || g.Limits.Discount > 0 || g.Limits.Cost >= 0 || !g.Stencil.Monotone() || g.Stencil.Surrogate ||
		r.Ending() == "" || r.Moving() || r.Recursion != nil || r.nudged || len(v) > mostNodes {
		return false, nil
	}
	r.nudged = true
	least, _ := expr.Enclose(r.Running, gibbs.Bounds(r.Actions))
	size := least.Abs().Less(r.Graph.Const(math.Inf(1))).If(least.Abs(), r.Graph.Const(0))
	change := func(by float64) (float64, error) {
		other, err := grid.New(r.Rewrite(func(c problem.Coefficient, n *expr.Node) *expr.Node {
			if c == problem.RunningCoefficient {
				return n.Add(size.Scale(by))
			}
			return n
		})).Grid(g.Layout, g.Options)
		var field grid.Field
		if err == nil {
			defer other.Release()
			field, _, err = evolve.Optimum(ctx, other, slices.Clone(v), evolve.Options{Goal: chain.Goal{Tau: tau, Share: nudge / lopsided, Rough: true}})
		}
		if evolve.TooCoarse(err) {
			return math.Inf(1), nil
		} else if err != nil {
			return 0, ctx.Err() // the check itself has failed, and says nothing
		}
		vec.Axpy(field.Slices[0], -1, v)
		return vec.Largest(field.Slices[0]), nil
	}
	fall, err := change(-nudge)
	if err != nil || fall <= lopsided*nudge*vec.Largest(v) {
		return false, err
	}
	rise, err := change(nudge)
	return err == nil && fall > lopsided*rise, err
}
