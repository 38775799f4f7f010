package grid

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
	"gonum.org/v1/gonum/floats"
)

// An Equation picks one chain on a grid: that of Q[v] + Shift·(Source - v). The zero Equation is the stationary one.
type Equation struct {
	Shift  float64   // a further rate of ending; 1/Δt makes an implicit time step
	Source []float64 // what that ending pays, or in discrete time the value a period later; only with a horizon

	Undiscounted bool // Evaluate leaves out the model's own discount, and so follows the process itself
	Inertial     bool // the Shift is in the matrix alone, and so makes a step one in pseudo-time
	Forward      bool // a period before a horizon records where it leads, for Advance
	KeepStops    bool // Improve keeps the current policy's choice of where to stop
}

// A Chain is one equation on a grid, at the grid's time. The chains of a grid share its current policy.
type Chain struct {
	*Grid
	equation Equation
}

// Chain returns the chain of an equation.
//
// A stencil that is not monotone takes its correction from the Source. Those explicit terms leave the matrix
// monotone and the step stable at any length, for they never outweigh the implicit ones (Douglas's scheme with mixed
// derivatives: in 't Hout and Welfert, Appl. Numer. Math. 57, 2007).
func (g *Grid) Chain(e Equation) *Chain {
	if e.Source != nil {
		g.Correct(e.Source)
	}
	return &Chain{g, e}
}

// Describe names a node.
func (c *Chain) Describe(node int) string { return c.Model.Describe(c.Point(node)) }

// Start returns a value field that is 0 wherever the process runs.
func (g *Grid) Start() []float64 {
	v := vec.Make[float64](g.Mesh.Size())
	g.PayExits(v)
	g.Admit(v)
	return v
}

// singularTol is the loosest accuracy of an iterative solve where an action is singular.
const singularTol = 1e-6

// Evaluate adds (-L^π)⁻¹b to x.
func (c *Chain) Evaluate(ctx context.Context, x, b []float64, how chain.Accuracy) (float64, error) {
	o := linear.Options{Tol: how.Tol, Transpose: how.Transpose}
	if c.Model.singular() {
		// The rates of a singular action are so far above all others that a small residual says little of the error,
		// and policy iteration on inexact values can diverge.
		o.Tol, o.Direct = min(o.Tol, singularTol), c.Eliminates()
	}
	o.Direct = o.Direct || c.rare && c.Eliminates()
	if c.sign == 0 || how.Transpose {
		return c.solve(ctx, x, b, o)
	}
	before := slices.Clone(x)
	change, err := c.solve(ctx, x, b, o)
	c.keepSign(before, x)
	return change, err
}

// Floors returns bounds that hold for every node and action.
func (c *Chain) Floors() chain.Floors {
	f := chain.Floors{Discount: c.Limits.Discount + c.equation.Shift, Cost: c.Limits.Cost, Exit: c.LeastExit}
	if len(c.Dims) == 0 || c.Discrete && c.Horizon > 0 {
		f.Discount = 1
	}
	if c.Stencil.Compounds() {
		f.Discount = max(f.Discount, c.equation.Shift)
	}
	if c.Geometry.Grows || c.Recursion != nil {
		f.Discount = math.Inf(-1)
	}
	if c.Priced || len(c.Stops()) > 0 || c.Horizon > 0 {
		f.Cost = math.Inf(-1)
	}
	return f
}

// Grows implements chain.Growing. A matrix with no negative expected time is an M-matrix.
func (c *Chain) Grows(ctx context.Context) (bool, error) {
	if !c.growing {
		return false, nil
	}
	const tol = 1e-3
	duration, ones := vec.Make[float64](c.Mesh.Size()), vec.Make[float64](c.Mesh.Size())
	vec.Fill(ones, 1)
	if c.Nonlocal() {
		_, err := c.solve(ctx, duration, ones, linear.Options{Tol: tol})
		return !(slices.Min(duration) >= 0), err
	}
	stats, err := c.system.Solve(ctx, duration, ones, linear.Options{Tol: tol})
	shortest, _ := vec.Range(duration)
	return !(shortest >= 0 && stats.Reached < 1), err
}

// Direct reports whether the grid's own linear solver is an elimination, which is accurate in every entry.
func (g *Grid) Direct() bool { return len(g.Axes) <= 1 }

// Eliminates reports whether an elimination is affordable, in time and in memory.
func (g *Grid) Eliminates() bool {
	shape := g.shape()
	return g.Direct() ||
		shape.AllowsDirect() && g.Model.need(g.Layout, g.Bands, g.Options)+float64(shape.DirectBytes()) <= float64(g.Options.Memory)
}

// Occupy adds to x the occupancy from a starting law. If the grid Eliminates, that is accurate even in the far tails.
func (c *Chain) Occupy(ctx context.Context, x, start []float64) error {
	const tol = 1e-6
	_, err := c.solve(ctx, x, start, linear.Options{Tol: tol, Transpose: true, Direct: c.Eliminates()})
	return err
}

// Settle takes a law a step of inverse iteration toward the stationary one, up to a factor. The Shift is the vanishing discount.
//
// The sparse solver is asked for the change alone. Its right side sums to 0, and so does not excite the mode in which the
// matrix is nearly singular.
func (c *Chain) Settle(ctx context.Context, next, law []float64) error {
	if clear(next); !c.sparseMoves() {
		return c.Occupy(ctx, next, law)
	}
	const tol = 1e-3
	if !c.assembled {
		c.assembleSparse()
	}
	inflow := vec.Make[float64](len(law))
	c.sparse.Outflows(inflow, floats.DivTo(next, law, c.scales))
	floats.Scale(-1, inflow)
	vec.Axpy(inflow, c.equation.Shift, law)
	copy(next, law)
	_, err := c.solveSparse(ctx, next, inflow, linear.Options{Tol: tol, Transpose: true})
	return err
}

// shape describes the grid's matrix.
func (g *Grid) shape() linear.Shape {
	s := g.Model.shape(g.Layout, g.Bands, g.Options.Exact || g.Model.singular())
	s.Fixed, s.Links = g.Fixed, g.Links
	return s
}

func (m *Model) shape(l Layout, bands [][]int, exact bool) linear.Shape {
	s := linear.Shape{Dims: l.Dims(m.Problem), Regimes: len(m.Regimes), Offsets: bands, Exact: exact}
	s.Periodic = make([]bool, len(s.Dims))
	for i, spacing := range l.Spacings {
		s.Periodic[len(m.Regimes)+i] = spacing.Periodic
	}
	return s
}
