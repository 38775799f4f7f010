// Package stencil discretizes a problem's equation by monotone differences, and compiles the result for blocks of nodes.
//
// The differences are the Markov chain approximation of Kushner and Dupuis (Numerical Methods for Stochastic Control
// Problems in Continuous Time, 2001), central wherever that is monotone (Wang and Forsyth, SIAM J. Numer. Anal. 46, 2008).
package stencil

import (
	"fmt"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/farfield"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Stencil is the local part of the generator as a sum over directions, in steps of the grid: Σ diffusion·v″ + drift·v′.
// It is symbolic, and serves every grid with the same offsets.
type Stencil struct {
	*problem.Problem
	Capped bool // some matrix of the noise needs longer offsets than these, and gets added diffusion
	// Pairs are the correlated states of a stencil that is not monotone. It has no diagonals, and takes their central cross
	// differences as inputs.
	Pairs [][2]int
	// Antidiffusive says that the diffusion which upwinding adds along each axis is taken back, by a limited second difference
	// that is an input too. Such a stencil is not monotone either.
	Antidiffusive bool
	Surrogate     bool // a continuous action controls correlated noise; see addSurrogate

	far        *farfield.Conditions
	directions []direction // the axes first
	switches   []problem.Switch
	growth     *expr.Node // the negative part of the discount, if the stencil Compounds
	even       [coeff.MaxStates]bool
	kernels    sync.Map
}

// A direction is a pair of arms, at +offset and -offset.
type direction struct {
	offset           []int // by state
	diffusion, drift *expr.Node
	surrogate        *direction // stands in for it in the surrogate, if it is not its own
}

// A Family makes the stencils of one problem, and keeps those that it has compiled. It is safe for concurrent use.
type Family struct {
	Blocks [][]int // the groups of states whose noises are correlated

	far      *farfield.Conditions
	averaged func() *problem.Problem
	stencils sync.Map
}

// NewFamily returns that of the problem of some far-field conditions.
func NewFamily(far *farfield.Conditions) *Family {
	f := &Family{Blocks: correlatedBlocks(far.Problem), far: far}
	f.averaged = sync.OnceValue(func() *problem.Problem { return averaged(far.Problem, len(f.Blocks) == 0) })
	return f
}

// A Request says what a grid wants of its stencil.
type Request struct {
	Axes          []axis.Axis
	Averaged      bool // jumps in the coefficients are averaged over cells
	Cross         bool // correlated noise takes central cross differences; see Stencil.Pairs
	Antidiffusive bool // as in a Stencil
	Excess        bool // the added diffusion that extrapolation cannot remove is doubled, to measure its effect
	// Likely, if set, gives about what action i would be at some points. Offsets are too few to serve the whole range
	// of an unbounded action.
	Likely func(i int, points [][]float64) []float64
}

// Stencil returns the stencil for a grid.
func (f *Family) Stencil(r Request) *Stencil {
	key := struct {
		averaged, cross, antidiffusive bool
		even                           [coeff.MaxStates]bool
		weights                        string
	}{averaged: r.Averaged, cross: r.Cross, antidiffusive: r.Antidiffusive}
	for i, a := range r.Axes {
		key.even[i] = a.Gap[0] == nil
	}
	blocks := f.Blocks
	if r.Cross {
		blocks = nil
	}
	if known, ok := f.stencils.Load(key); ok && len(blocks) == 0 {
		return known.(*Stencil)
	}
	s := &Stencil{Problem: f.far.Problem, far: f.far, even: key.even, switches: f.far.Switches(), Antidiffusive: r.Antidiffusive}
	if r.Averaged {
		s.Problem = f.averaged()
	}
	s.compound()
	for i, state := range s.States {
		offset, inverse := make([]int, len(s.States)), s.inverseStep(i)
		offset[i] = 1
		diffusion := s.Covariance(i, i).Scale(0.5).Mul(inverse.Mul(inverse))
		s.directions = append(s.directions, direction{offset, diffusion, state.Drift.Mul(inverse), nil})
	}
	for _, block := range blocks {
		s.correlate(block, r)
	}
	for _, d := range s.Partials() {
		if r.Cross && len(d.Along) == 2 && d.Along[0] != d.Along[1] {
			s.Pairs = append(s.Pairs, [2]int(d.Along))
		}
	}
	if len(blocks) > 0 { // grids often share their weights, and then need not compile them again
		key.weights = fmt.Sprint(s.Capped)
		for _, d := range s.directions {
			key.weights += fmt.Sprintf(" %v %p %p", d.offset, d.diffusion, d.drift)
		}
	}
	known, _ := f.stencils.LoadOrStore(key, s)
	return known.(*Stencil)
}

// Monotone reports whether the discrete system obeys comparison, so that a gap can be proven.
func (s *Stencil) Monotone() bool { return s.Pairs == nil && !s.Antidiffusive }

// Compounds reports whether a time step takes a negative discount c out of its equation, and multiplies the later value
// by exp(-c·Δt) in its place. A plain implicit step would have no finite value once c·Δt reaches -1. A discount that actions
// move is left as it is, for the sake of its closed forms.
func (s *Stencil) Compounds() bool { return s.growth != nil }

func (s *Stencil) compound() {
	if !s.Stepped() || s.Recursion != nil || s.Discount.Uses(expr.SetOf(s.ActionVars()...)) || !(s.far.Bounds(s.far.Ranges()).Discount < 0) {
		return
	}
	zero := s.Graph.Const(0)
	s.growth = s.Discount.Neg().Max(zero)
	s.Problem = s.Rewrite(func(kind problem.Coefficient, n *expr.Node) *expr.Node {
		if kind == problem.DiscountCoefficient {
			return n.Max(zero)
		}
		return n
	})
}

// symbol returns a variable through which a stencil meets a grid.
func (s *Stencil) symbol(name string, k int) *expr.Node {
	return s.Graph.Var(fmt.Sprintf("#%s%d", name, k))
}

func (s *Stencil) inverseStep(state int) *expr.Node { return s.symbol("inverse", state) }

// gap returns the distance in steps to the next node above (side 0) or below (side 1) along a state's axis.
func (s *Stencil) gap(state, side int) *expr.Node {
	if s.even[state] {
		return s.Graph.Const(1)
	}
	return s.symbol("gap", 2*state+side)
}

// Directions returns the number of pairs of arms.
func (s *Stencil) Directions() int { return len(s.directions) }

// Bands returns those of the chain's matrix, as offsets along the regimes and states: two for each direction, then the switches.
func (s *Stencil) Bands() [][]int {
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
	for _, m := range s.switches {
		band := make([]int, len(s.Regimes)+len(s.States))
		band[m.Regime] = m.Shift
		bands = append(bands, band)
	}
	return bands
}

// direction returns the index of the direction that has the offset e on the states of block, adding it if it is new.
func (s *Stencil) direction(block, e []int) int {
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

// A Table holds one variable of the kernels at each node along an axis of the mesh, or its one value if Axis is -1.
type Table struct {
	Var    *expr.Node
	Axis   int
	Values []float64
}

// Tables returns those of a grid. Without axes they have no Values.
func (s *Stencil) Tables(axes []axis.Axis) (tables []Table) {
	if axes == nil {
		axes = make([]axis.Axis, len(s.States))
	}
	for k, r := range s.Regimes {
		tables = append(tables, Table{r.Var, k, r.Values})
	}
	for i, state := range s.States {
		tables = append(tables, Table{state.Var, len(s.Regimes) + i, axes[i].Nodes})
	}
	for i, a := range axes {
		if k := len(s.Regimes) + i; s.even[i] {
			tables = append(tables, Table{s.inverseStep(i), -1, a.Inverse})
		} else {
			tables = append(tables, Table{s.inverseStep(i), k, a.Inverse}, Table{s.gap(i, 0), k, a.Gap[0]}, Table{s.gap(i, 1), k, a.Gap[1]})
		}
	}
	for k, m := range s.switches {
		tables = append(tables, Table{s.symbol("jump", k), m.Regime, m.Rates})
	}
	return tables
}

// FirstScheme picks central differences if they are monotone throughout a grid, and a trial of them if they can be anywhere.
func (s *Stencil) FirstScheme(r Request, bounds *coeff.Bounds) Scheme {
	if s.Antidiffusive {
		return Central
	}
	if s.Surrogate {
		return Upwind
	}
	first := Central
	if !r.Cross && len(correlatedBlocks(s.Problem)) > 0 || r.Excess {
		first = Trial
	}
	actions := expr.SetOf(s.ActionVars()...)
	for i, a := range r.Axes {
		if d := s.directions[i]; d.diffusion.Is(0) && d.drift.Uses(actions) {
			return Upwind
		}
		for k, inverse := range a.Inverse {
			longest := 1.0
			if a.Gap[0] != nil {
				longest = max(a.Gap[0][k], a.Gap[1][k])
			}
			if !(bounds.Speed[i]*longest <= bounds.Variance[i]*inverse) {
				first = Trial
			}
		}
	}
	return first
}
