package policy

import (
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
)

// A Surface is a smooth function of a problem's points, in the minimizing sign. It is safe for concurrent use.
type Surface interface {
	// Derivatives fills out at no more than expr.Block points, given as one column for each of Problem.Vars:
	// the value, from order 1 the gradient too, and at order 2 also the Hessian's entries that out lists.
	// There are len(points[0]) points, and the caller has made each of out's columns at least that long.
	Derivatives(points [][]float64, order int, out *Jet)
}

// A Jet holds a function's derivatives in the continuous states, at a block of points. It serves one Surface.
type Jet struct {
	Value    []float64
	Gradient [][]float64 // by state
	Pairs    [][2]int    // the states (i <= j) of each entry of Hessian
	Hessian  [][]float64

	// Scratch belongs to the Surface, which may keep its work space here between calls.
	Scratch any
}

// NewJet returns a jet with room for expr.Block points.
func NewJet(states int, pairs [][2]int) *Jet {
	return &Jet{Value: make([]float64, expr.Block), Gradient: Columns(states), Pairs: pairs, Hessian: Columns(len(pairs))}
}

// Columns returns n columns of expr.Block zeros.
func Columns(n int) [][]float64 {
	all, columns := make([]float64, n*expr.Block), make([][]float64, n)
	for k := range columns {
		columns[k] = all[k*expr.Block:][:expr.Block:expr.Block]
	}
	return columns
}

// Gridded is the Surface of a field on a mesh.
type Gridded struct {
	*mesh.Surface

	// Signed keeps a slope or a curvature from crossing 0 between nodes at which it does not.
	// An unbounded action would answer the wrong sign with an infinite choice.
	Signed bool
}

type griddedScratch struct {
	reader   *mesh.Reader
	partials []mesh.Partial // the value, the gradient, the Hessian
}

// Derivatives implements Surface.
func (g Gridded) Derivatives(points [][]float64, order int, out *Jet) {
	s, ok := out.Scratch.(*griddedScratch)
	if !ok {
		regimes := len(g.Mesh.Axes) - len(out.Gradient)
		s = &griddedScratch{g.Reader(), []mesh.Partial{{Out: out.Value}}}
		for i, column := range out.Gradient {
			s.partials = append(s.partials, mesh.Partial{Along: []int{regimes + i}, Out: column, Signed: g.Signed})
		}
		for k, pair := range out.Pairs {
			along := []int{regimes + pair[0], regimes + pair[1]}
			s.partials = append(s.partials, mesh.Partial{Along: along, Out: out.Hessian[k], Signed: g.Signed})
		}
		out.Scratch = s
	}
	wanted := s.partials[:[]int{1, 1 + len(out.Gradient), len(s.partials)}[order]]
	for k := range wanted {
		wanted[k].Out = wanted[k].Out[:len(points[0])]
	}
	s.reader.Read(points, wanted)
}
