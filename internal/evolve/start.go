package evolve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
)

// StartingLaw returns the masses of the model's start, which must pass CheckStart.
func StartingLaw(g *grid.Grid) []float64 {
	mass := []float64{1}
	for k, a := range g.Mesh.Axes {
		var own, product []float64
		if i := k - len(g.Regimes); i >= 0 {
			own = underHats(g.Axes[i], *g.States[i].Start)
		} else {
			own = regimeStart(g.Regimes[k], a.Nodes)
		}
		for _, outer := range mass {
			for _, inner := range own {
				product = append(product, outer*inner)
			}
		}
		mass = product
	}
	return mass
}

// underHats returns the mean of each node's hat function. That is a second difference of E(x - X)⁺.
func underHats(a axis.Axis, start problem.Start) []float64 {
	shortfall := func(x float64) float64 {
		if start.SD > 0 {
			z := (x - start.Mean) / start.SD
			return start.SD * (z*math.Erfc(-z/math.Sqrt2)/2 + math.Exp(-z*z/2)/math.Sqrt(2*math.Pi))
		}
		if within := min(max(x, start.Lo), start.Hi) - start.Lo; within > 0 {
			return within*within/(2*(start.Hi-start.Lo)) + max(x-start.Hi, 0)
		}
		return max(x-start.Hi, 0)
	}
	nodes := a.Nodes
	if a.Period > 0 {
		nodes = append(slices.Clip(nodes), nodes[0]+a.Period)
	}
	const rounding = 1e-13 // of the share below a cell. Far out, so little mass could still rule a mean
	mass, before := make([]float64, len(a.Nodes)), 0.0
	for i := range nodes {
		below := 1.0
		if i+1 < len(nodes) {
			if share := (shortfall(nodes[i+1]) - shortfall(nodes[i])) / (nodes[i+1] - nodes[i]); share < 1-rounding && before < 1 {
				below = max(share, before)
			}
		}
		mass[i%len(mass)], before = mass[i%len(mass)]+below-before, below
	}
	return mass
}

// regimeStart returns the law of a regime: all at its start, or else its own stationary law.
func regimeStart(r problem.Regime, values []float64) []float64 {
	n := len(values)
	law := make([]float64, n)
	if r.Start != nil {
		law[slices.Index(values, *r.Start)] = 1
		return law
	}
	// It is the limit of an occupancy under a vanishing discount, which also serves a chain with several stationary laws.
	const vanishing = 1e-10
	balance, even := mat.NewDense(n, n, nil), mat.NewVecDense(n, slices.Repeat([]float64{1}, n))
	for i, row := range r.Generator() {
		for j, rate := range row {
			if i != j {
				balance.Set(j, i, -rate)
				balance.Set(i, i, balance.At(i, i)+rate)
			}
		}
	}
	discount := vanishing*mat.Max(balance) + math.SmallestNonzeroFloat32
	for i := range n {
		balance.Set(i, i, balance.At(i, i)+discount)
	}
	_ = mat.NewVecDense(n, law).SolveVec(balance, even) // it is meant to be ill conditioned
	normalize(law)
	return law
}
