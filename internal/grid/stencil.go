package grid

import (
	"fmt"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A stencil is the generator as a sum over directions, in steps of the grid: Lᵃv = Σ (diffusion·v″ + drift·v′) - c·v.
// It is symbolic, and serves every grid with the same offsets.
type stencil struct {
	*problem.Problem
	directions []direction // the axes first
	jumps      []jump
	even       []bool // by state
	capped     bool   // some matrix of the noise needs longer offsets than these, and gets added diffusion
	guided     bool   // a continuous action steers correlated noise; see guideBy
	kernels    sync.Map
}

// A direction is a pair of arms, at +offset and -offset.
type direction struct {
	offset           []int // by state
	diffusion, drift *expr.Node
	guide            *direction // stands in for it in the guide, if it is not its own
}

// A jump moves one regime forward by shift places, cyclically.
type jump struct {
	regime, shift int
	rates         []float64 // by the place that it leaves
}

// The variables through which a stencil meets a grid.
func (s *stencil) symbol(name string, k int) *expr.Node {
	return s.Graph.Var(fmt.Sprintf("#%s%d", name, k))
}
func (s *stencil) inverseStep(state int) *expr.Node { return s.symbol("inverse", state) }

// gap returns the distance in steps to the next node above (side 0) or below (side 1) along a state's axis.
func (s *stencil) gap(state, side int) *expr.Node {
	if s.even[state] {
		return s.Graph.Const(1)
	}
	return s.symbol("gap", 2*state+side)
}

// newStencil returns the stencil for independent noises, which needs only the axes.
func newStencil(p *problem.Problem, rulers []ruler) *stencil {
	s := &stencil{Problem: p}
	for i, state := range p.States {
		s.even = append(s.even, rulers[i].even())
		offset, inverse := make([]int, len(p.States)), s.inverseStep(i)
		offset[i] = 1
		diffusion := p.Covariance(i, i).Scale(0.5).Mul(inverse.Mul(inverse))
		s.directions = append(s.directions, direction{offset, diffusion, state.Drift.Mul(inverse), nil})
	}
	for r, regime := range p.Regimes {
		n := len(regime.Values)
		for shift := 1; shift < n; shift++ {
			j := jump{r, shift, make([]float64, n)}
			for from := range n {
				j.rates[from] = regime.Rates[from][(from+shift)%n]
			}
			if slices.Max(j.rates) > 0 {
				s.jumps = append(s.jumps, j)
			}
		}
	}
	return s
}

// offsets returns the bands of the chain's matrix over all axes of the mesh: two for each direction, then the jumps.
func (s *stencil) offsets() [][]int {
	var bands [][]int
	for _, d := range s.directions {
		for _, sign := range []int{1, -1} {
			band := make([]int, len(s.Regimes), len(s.Regimes)+len(d.offset))
			for _, x := range d.offset {
				band = append(band, sign*x)
			}
			bands = append(bands, band)
		}
	}
	for _, j := range s.jumps {
		band := make([]int, len(s.Regimes)+len(s.States))
		band[j.regime] = j.shift
		bands = append(bands, band)
	}
	return bands
}

// direction returns the index of the direction that has the offset e on the states of block, adding it if it is new.
func (s *stencil) direction(block, e []int) int {
	offset := make([]int, len(s.States))
	for k, i := range block {
		offset[i] = e[k]
	}
	k := slices.IndexFunc(s.directions, func(d direction) bool { return slices.Equal(d.offset, offset) })
	if k < 0 {
		zero := s.Graph.Const(0)
		k, s.directions = len(s.directions), append(s.directions, direction{offset, zero, zero, nil})
	}
	return k
}
