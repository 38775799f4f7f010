package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/vec"
)

// An extrapolation is a method with the solutions that it takes, the finest first.
type extrapolation struct {
	*method
	levels []*solution
}

// extrapolationAt returns the estimate's extrapolation of level k.
func (c *convergence) extrapolationAt(k int) extrapolation {
	e := extrapolation{c.estimate.method, []*solution{c.levels[k]}}
	for j := 0; e.method != nil && j < len(e.weights); j++ {
		e.levels = append(e.levels, c.levels[k-(j+1)*c.sequence.lag])
	}
	return e
}

// factor returns the multiple of level j in the extrapolation.
func (e extrapolation) factor(j int) (factor float64) {
	if j == 0 {
		factor = 1
	} else {
		factor = -e.weights[j-1]
	}
	if j+1 < len(e.levels) {
		factor += e.weights[j]
	}
	return factor
}

// carry returns how far some error of each level can move the extrapolation.
func (e extrapolation) carry(of func(*solution) float64) (total float64) {
	for j, s := range e.levels {
		total += math.Abs(e.factor(j)) * of(s)
	}
	return total
}

// outcome returns that of the finest level, with its fields and numbers extrapolated.
func (e extrapolation) outcome() Outcome {
	fine := e.levels[0]
	out := *fine.Outcome
	if len(e.levels) == 1 {
		return out
	}
	out.Fields, out.Numbers = slices.Clone(out.Fields), slices.Clone(out.Numbers)
	for j, coarse := range e.levels[1:] {
		for k, n := range coarse.Numbers {
			out.Numbers[k].Value += e.factor(j+1) * (n.Value - fine.Numbers[k].Value)
		}
	}
	for k, f := range fine.Fields {
		if !f.Raw {
			out.Fields[k].Slices = make([][]float64, len(f.Slices))
			for i := range f.Slices {
				out.Fields[k].Slices[i] = e.slice(k, i)
			}
		}
	}
	return out
}

// slice extrapolates slice i of field k.
func (e extrapolation) slice(k, i int) []float64 {
	g, f, t := e.levels[0].grid(), e.levels[0].Fields[k], 0.0
	if f.Times != nil {
		t = f.Times[i]
	}
	raw := f.Slices[i]
	better, coarser := slices.Clone(raw), vec.Make[float64](len(raw))
	for j, coarse := range e.levels[1:] {
		mesh.Resample(g.Pool, g.Mesh, coarser, coarse.grid().Mesh, coarse.Fields[k].At(t))
		factor := e.factor(j + 1)
		for node, x := range raw {
			if f.Edge == grid.Free || !g.Fixed[node] || g.Outside != nil && g.Outside[node] { // elsewhere the exit cost is exact
				better[node] += factor * (coarser[node] - x)
			}
		}
	}
	if f.Edge == grid.Pays {
		keepStopped(g, g.Stop, 1, better, raw, t, e.levels[0].Gap)
		keepStopped(g, g.OpponentStop, -1, better, raw, t, e.levels[0].Gap)
	}
	return better
}

// keepStopped gives an extrapolated value a player's payoff, which may be nil, wherever the raw one stops, and nowhere
// anything worse for that player. The sign is 1 for the controller, and -1 for the opponent.
func keepStopped(g *grid.Grid, stop *expr.Node, sign float64, better, raw []float64, t, gap float64) {
	if stop == nil {
		return
	}
	g.Scan(stop, t, func(first int, payoffs []float64) {
		for k, payoff := range payoffs {
			if node := first + k; !g.Fixed[node] && (sign*(raw[node]-payoff) >= -gap || sign*(better[node]-payoff) > 0) {
				better[node] = payoff
			}
		}
	})
}
