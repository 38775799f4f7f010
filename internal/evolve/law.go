package evolve

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	// The vanishing discount of a law is this share of the model's own, or else of the rate of crossing the box.
	// An iterative solver would stall on less.
	lawRate       = 1e-5
	lawIterations = 40
	lawTol        = 1e-9  // in total variation, between two iterates
	iterativeTol  = 1e-6  // likewise, where the linear solver allows no better
	settling      = 1e-2  // the ratio of two changes that is trusted to hold for the next
	sameLaw       = 1e-3  // in total variation, between the laws from two starts
	escaped       = 1e-3  // the mass beside the cuts that shows a process to drift off
	negligible    = 1e-14 // the mass of a node at which an expression need not be finite
)

// A Law is a mass at each node, with the policy under which actions are taken. It serves until its grid has another policy.
type Law struct {
	Mass    []float64
	Other   []float64 // the law from another start, if that differs
	Escapes bool      // it has piled up at a cut, as that of a process which drifts off does

	chain   *grid.Chain
	policy  chain.Policy
	current bool // that is the grid's current policy
	fields  map[*expr.Node][][]float64
}

// Mixes reports whether every state has noise. Two starts then reach one law, if cells are short enough to cross every ridge.
func Mixes(p *problem.Problem) bool {
	return len(p.Regimes) == 0 && !slices.ContainsFunc(p.States, func(s problem.State) bool { return len(s.Noise) == 0 })
}

// StationaryLaw returns that of a policy, whose process must have no Ending, or be Renewed. The process starts anywhere in a box.
//
// The law is the limit of the occupancy under a vanishing discount, found by inverse iteration. That also serves a
// process that cycles and never settles. Without noise no mass may start outside the box, because far out, where cells are
// long, upwinding makes resting places that the process lacks. With noise the process gets everywhere, however rarely,
// and an elimination can follow it there.
//
// Two starts tell whether the law is unique. A guess, which may be nil, is the only law of a like policy and replaces both.
func StationaryLaw(ctx context.Context, g *grid.Grid, p chain.Policy, from coeff.Box, guess []float64) (*Law, error) {
	if g.Renewed && (g.Death > 0 || g.Model.Ending() != "") {
		return renewedLaw(ctx, g, p)
	}
	rate, tol := g.Limits.Discount, lawTol
	if !(rate > 0) {
		rate = g.Chain(grid.Equation{}).Crossing()
	}
	switch rate *= lawRate; {
	case g.Still():
	case !g.Eliminates() || g.Nonlocal():
		tol = iterativeTol
	case !slices.ContainsFunc(g.States, func(s problem.State) bool { return len(s.Noise) == 0 }):
		rate, from = 0, g.Ranges() // a grid's own least rate of ending is left
	}
	c, scratch := g.Chain(grid.Equation{Shift: rate, Undiscounted: true}), vec.Make[float64](g.Mesh.Size())
	if _, _, err := c.Improve(p, chain.Averages{Tau: p.Temperature, Residual: scratch}); err != nil {
		return nil, err
	}
	var laws [2][]float64
	for k := range laws {
		law := slices.Clone(guess)
		if guess == nil {
			law = tilted(g, from, float64(4*k-2))
		}
		before := 0.0
		for range lawIterations {
			if err := c.Settle(ctx, scratch, law); err != nil {
				return nil, err
			}
			normalize(scratch)
			law, scratch = scratch, law
			change := variation(law, scratch)
			if change < tol || change < settling*before && change*change < tol*before { // the next change would be below tol
				break
			}
			before = min(change, 1)
		}
		if laws[k] = law; guess != nil || escapes(g, law) { // then the box is at fault, and widening it will tell
			return &Law{Mass: law, Escapes: escapes(g, law), chain: c, policy: p, current: true}, nil
		}
	}
	if variation(laws[0], laws[1]) < sameLaw {
		laws[1] = nil
	}
	return &Law{Mass: laws[0], Other: laws[1], chain: c, policy: p, current: true}, nil
}

// renewedLaw returns the law of a population in which newcomers replace whoever ends. That is their occupancy.
func renewedLaw(ctx context.Context, g *grid.Grid, p chain.Policy) (*Law, error) {
	rate, size := g.Death, g.Mesh.Size()
	if g.Discrete {
		rate /= 1 - rate
	}
	law := &Law{Mass: make([]float64, size), chain: g.Chain(grid.Equation{Shift: rate, Undiscounted: true}), policy: p, current: true}
	_, _, err := law.chain.Improve(p, chain.Averages{Tau: p.Temperature, Residual: make([]float64, size)})
	if entry := StartingLaw(g); err == nil {
		dropFixed(g, entry)
		err = law.chain.Occupy(ctx, law.Mass, entry)
	}
	dropStopped(g, law.Mass)
	normalize(law.Mass)
	return law, err
}

// tilted returns a law on the cells that meet a box. It favors one corner, unevenly along the axes so that no symmetry
// hides a second stationary law.
func tilted(g *grid.Grid, box coeff.Box, tilt float64) []float64 {
	spans := make([][2]int, len(g.Dims))
	for k, n := range g.Dims {
		if spans[k] = [2]int{0, n - 1}; k >= len(g.Regimes) {
			i := k - len(g.Regimes)
			spans[k] = [2]int{g.Axes[i].Cell(box[i][0]), min(g.Axes[i].Cell(box[i][1])+1, n-1)}
		}
	}
	law := vec.Make[float64](g.Mesh.Size())
	for node := range law {
		exponent := 0.0
		for k, span := range spans {
			i := g.Index(node, k)
			if exponent += tilt * float64(i-span[0]) / float64(span[1]-span[0]+1) * (1 + 1/float64(2+k)); i < span[0] || i > span[1] {
				exponent = math.Inf(-1)
			}
		}
		law[node] = math.Exp(exponent)
	}
	normalize(law)
	return law
}

func normalize(mass []float64) {
	total := 0.0
	for i, x := range mass {
		mass[i] = max(x, 0)
		total += mass[i]
	}
	for i := 0; i < len(mass) && total > 0; i++ {
		mass[i] /= total
	}
}

func variation(a, b []float64) (total float64) {
	for i, x := range a {
		total += math.Abs(x - b[i])
	}
	return total
}

// escapes reports whether a law has piled up within a quarter of a unit of a cut.
func escapes(g *grid.Grid, law []float64) bool {
	total := 0.0
	for i, s := range g.Layout.Spacings {
		k, margin := len(g.Regimes)+i, max(g.Layout.Cells[i]/(4*s.Units()), 1)
		for node, mass := range law {
			if at := g.Index(node, k); s.Open(0) && at < margin || s.Open(1) && at >= g.Dims[k]-margin {
				total += mass
			}
		}
	}
	return total > escaped
}
