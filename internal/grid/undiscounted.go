package grid

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/stencil"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Discounted implements chain.Undiscounted.
func (c *Chain) Discounted(rate float64) chain.Chain { return c.Chain(Equation{Shift: rate}) }

// Crossing implements chain.Undiscounted.
func (c *Chain) Crossing() float64 {
	return c.crossing(func(a axis.Axis) []float64 { return a.Nodes })
}

// CoreCrossing is Crossing for the box of the first cuts, and so does not change when a cut moves.
func (g *Grid) CoreCrossing() float64 {
	return g.crossing(func(a axis.Axis) []float64 { return a.Nodes[a.Core[0] : a.Core[1]+1] })
}

func (g *Grid) crossing(part func(axis.Axis) []float64) (rate float64) {
	const count = 256
	draw, points := sample.NewSequence(count), [][]float64(nil)
	for _, r := range g.Regimes {
		points = append(points, draw.Pick(r.Values))
	}
	for _, a := range g.Axes {
		points = append(points, draw.Pick(part(a)))
	}
	points = append(points, make([]float64, count))
	for i, a := range g.Axes {
		nodes := part(a)
		length, typical := max(nodes[len(nodes)-1]-nodes[0], a.Period), g.Medians(points, g.States[i].Drift.Abs(), g.Covariance(i, i).Add(g.Displacement(i, math.NaN())))
		rate += typical[0]/length + typical[1]/(length*length)
	}
	for _, m := range g.Jumps {
		const steps = 64 // that crossing a range of discrete states is taken to need
		if len(g.Regimes) > 0 || rate == 0 {
			rate += g.Medians(points, m.Rate)[0] / steps
		}
	}
	if rate == 0 {
		return 1
	}
	return rate
}

// Ends implements chain.Undiscounted. It knows of a state whose noise never vanishes, and which can exit and cannot run off.
func (c *Chain) Ends() bool {
	everywhere := len(c.Model.Correlated()) == 0 && c.Inside != nil
	for i, least := range c.Limits.Variance {
		kinds := []problem.Boundary{c.Far.End(i, 0).Kind, c.Far.End(i, 1).Kind}
		confined := least > 0 && !slices.Contains(kinds, problem.Open)
		if confined && slices.Contains(kinds, problem.Exit) {
			return coeff.Finite(c.LeastExit)
		}
		everywhere = everywhere && confined
	}
	return everywhere && coeff.Finite(c.LeastExit)
}

// mayTrap reports whether some drift can outweigh its noise so far that an exit is too rare for an iterative solver.
func (g *Grid) mayTrap() bool {
	const depth = 20 // e-folds of the chance to cross against the drift
	for i, a := range g.Axes {
		if length := a.Range()[1] - a.Range()[0]; !(g.Limits.Speed[i]*length <= depth*g.Limits.Variance[i]) {
			return true
		}
	}
	return false
}

// Value implements chain.Undiscounted.
//
// Long cells, or underflow, can close a well that the process is sure to leave. Staying in it forever is then not worth 0,
// but something between the least and the greatest exit cost.
func (c *Chain) Value(ctx context.Context, v []float64, tau, rate float64) (unknown float64, ok bool, err error) {
	const rareCrossings = 1e7 // an expected time beyond single precision
	if c.Moving() || !c.Eliminates() || !c.Direct() && !c.mayTrap() {
		return 0, false, nil
	}
	policy := chain.Policy{Field: v, Temperature: tau}
	right, value := vec.Make[float64](len(v)), c.Start()
	scalars := c.scalars(chain.Averages{Tau: tau})
	if c.stopped != nil && rate > 0 { // a discount changes no choice but that of where to stop
		if _, _, err := c.Discounted(rate).Improve(policy, chain.Averages{Tau: tau, Residual: right}); err != nil {
			return 0, false, err
		}
		scalars[stencil.KeepStops] = 1
	}
	scalars[stencil.LeastKill] = neverEnds
	if !c.Direct() && !c.Options.Exact { // single precision would lose that rate
		shape := c.shape()
		shape.Exact = true
		c.system = linear.NewGrid(shape, c.Pool)
	}
	if _, _, err := c.assemble(&sweep{policy: policy, scalars: scalars, right: right, ends: value}); err != nil {
		return 0, false, err
	}
	stats, err := c.system.Solve(ctx, value, right, linear.Options{Direct: true})
	if err != nil || !stats.Direct {
		return 0, false, err
	}
	duration := vec.Make[float64](len(v))
	vec.Fill(right, 1)
	if stats, err = c.system.Solve(ctx, duration, right, linear.Options{Direct: true}); err != nil {
		return 0, false, err
	}
	if c.rare = stats.Change*c.Crossing() > rareCrossings; c.Ends() {
		vec.Axpy(value, neverEnds*(c.LeastExit+c.MostExit)/2, duration)
		unknown = neverEnds * stats.Change * (c.MostExit - c.LeastExit) / 2
	}
	copy(v, value)
	return unknown, true, nil
}
