// Package linear solves the linear systems of Markov chains in continuous time,
//
//	(A x)ᵢ = killᵢ xᵢ + Σⱼ rateᵢⱼ (xᵢ - xⱼ),    rates ≥ 0,
//
// and their transposes. It knows nothing of control.
package linear

import (
	"context"

	"github.com/lehr-solver/lehr/internal/par"
)

// Options says how to solve.
type Options struct {
	Tol       float64 // the share of the largest entry of b that may be left as residual
	Transpose bool
}

// Stats says how a solve went.
type Stats struct {
	Change  float64 // the largest change of x
	Cycles  int     // applications of the approximate inverse
	Reached float64 // the share of the largest entry of b that is left as residual
}

// A Grid is a matrix over a grid, with its solver. Only the Set methods may be called concurrently, on distinct rows.
type Grid struct {
	shape Shape
	rates [][]float64
	links []float64
	kill  []float64
	ready bool

	start, column       []int
	rate, lost, inverse []float64
	transpose           bool
	b, y                []float64
	direct              *banded
	krylov              BiCGStab
}

// NewGrid returns a matrix of zeros.
func NewGrid(shape Shape, _ *par.Pool) *Grid {
	n := shape.size()
	g := &Grid{shape: shape, links: make([]float64, len(shape.Links))}
	for _, v := range []*[]float64{&g.kill, &g.lost, &g.inverse, &g.b, &g.y} {
		*v = make([]float64, n)
	}
	for range shape.Offsets {
		g.rates = append(g.rates, make([]float64, n))
	}
	return g
}

// SetRows sets consecutive rows within a line, from the rates of each band. An arm that leaves the grid has rate 0.
func (g *Grid) SetRows(first int, rates [][]float64, kill []float64) {
	for band, r := range rates {
		copy(g.rates[band][first:], r[:len(kill)])
	}
	copy(g.kill[first:], kill)
}

// SetRow sets one row, from its rate in each band.
func (g *Grid) SetRow(row int, rates []float64, kill float64) {
	for band, r := range rates {
		g.rates[band][row] = r
	}
	g.kill[row] = kill
}

// SetLink sets the rate of Shape.Links[k].
func (g *Grid) SetLink(k int, rate float64) { g.links[k] = rate }

// Changed ends a round of Set calls.
func (g *Grid) Changed() { g.ready = false }

// Solve adds A⁻¹b to x. A miss of the tolerance is not an error: see Stats.Reached.
func (g *Grid) Solve(ctx context.Context, x, b []float64, o Options) (Stats, error) {
	if !g.ready {
		g.prepare()
		g.ready = true
	}
	for i, v := range b {
		if g.inverse[i] == 0 {
			v = 0
		}
		g.b[i] = v
	}
	g.transpose = o.Transpose
	stats, err := Stats{Cycles: 1}, ctx.Err()
	if g.direct != nil {
		g.direct.solve(g.y, g.b, o.Transpose)
		stats.Change = largest(g.y)
	} else {
		stats, err = g.krylov.Solve(ctx, (*factored)(g), g.y, g.b, o.Tol, 2000)
	}
	for i, v := range g.y {
		x[i] += v
	}
	return stats, err
}

func (g *Grid) prepare() {
	s := g.shape
	g.start, g.column, g.rate = append(g.start[:0], 0), g.column[:0], g.rate[:0]
	link := 0
	for i := range g.kill {
		g.lost[i] = g.kill[i]
		add := func(j int, rate float64) {
			switch {
			case j < 0 || j == i || rate == 0 || s.fixed(i):
			case s.fixed(j):
				g.lost[i] += rate
			default:
				g.column, g.rate = append(g.column, j), append(g.rate, rate)
			}
		}
		for band, offset := range s.Offsets {
			add(s.neighbor(i, offset), g.rates[band][i])
		}
		for ; link < len(s.Links) && s.Links[link][0] == i; link++ {
			add(s.Links[link][1], g.links[link])
		}
		g.start = append(g.start, len(g.rate))
	}
	for i, pivot := range g.lost {
		for k := g.start[i]; k < g.start[i+1]; k++ {
			pivot += g.rate[k]
			if j := g.column[k]; j < i {
				for m := g.start[j]; m < g.start[j+1]; m++ {
					if g.column[m] == i {
						pivot -= g.rate[k] * g.inverse[j] * g.rate[m]
					}
				}
			}
		}
		g.inverse[i] = 0
		if pivot != 0 && !s.fixed(i) {
			g.inverse[i] = 1 / pivot
		}
	}
	if len(s.Dims)-s.Regimes > 1 {
		return
	}
	if g.direct == nil {
		g.direct = newBanded(s)
	}
	g.direct.reset()
	for i, lost := range g.lost {
		if !s.fixed(i) {
			g.direct.addKill(i, lost)
		}
		for k := g.start[i]; k < g.start[i+1]; k++ {
			g.direct.addRate(i, g.column[k], g.rate[k])
		}
	}
	g.direct.factor()
}

// factored is a Grid with its diagonal incomplete factorization.
type factored Grid

func (g *factored) Apply(dst, x []float64) {
	for i, v := range x {
		dst[i] = g.lost[i] * v
	}
	for i, v := range x {
		for k := g.start[i]; k < g.start[i+1]; k++ {
			if j := g.column[k]; g.transpose {
				dst[i] += g.rate[k] * v
				dst[j] -= g.rate[k] * v
			} else {
				dst[i] += g.rate[k] * (v - x[j])
			}
		}
	}
	for i, inverse := range g.inverse {
		if inverse == 0 {
			dst[i] = 0
		}
	}
}

func (g *factored) Precondition(dst, r []float64) {
	copy(dst, r)
	if g.transpose {
		for i := range dst {
			for k := g.start[i]; k < g.start[i+1]; k++ {
				if j := g.column[k]; j > i {
					dst[j] += g.rate[k] * g.inverse[i] * dst[i]
				}
			}
		}
		for i := len(dst) - 1; i >= 0; i-- {
			dst[i] *= g.inverse[i]
			for k := g.start[i]; k < g.start[i+1]; k++ {
				if j := g.column[k]; j < i {
					dst[j] += g.rate[k] * dst[i]
				}
			}
		}
		return
	}
	for i := range dst {
		for k := g.start[i]; k < g.start[i+1]; k++ {
			if j := g.column[k]; j < i {
				dst[i] += g.rate[k] * dst[j]
			}
		}
		dst[i] *= g.inverse[i]
	}
	for i := len(dst) - 1; i >= 0; i-- {
		for k := g.start[i]; k < g.start[i+1]; k++ {
			if j := g.column[k]; j > i {
				dst[i] += g.inverse[i] * g.rate[k] * dst[j]
			}
		}
	}
}
