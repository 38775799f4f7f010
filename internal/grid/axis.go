package grid

import (
	"math"

	"github.com/lehr-solver/lehr/internal/problem"
)

// A ruler spaces the nodes of one state. Nodes are even in a coordinate η. That is x itself, or log x, or, where nodes
// should gather at a center, a stretching of either that has spacing width·dη there and grows away from it.
type ruler struct {
	log           bool // of the distance from origin
	origin        float64
	center, width float64    // in x or log x; a width of 0 means no stretching
	span          [2]float64 // in η
	core          [2]float64 // the span before any cut moved
	ends          [2]float64 // in x, where the model fixes an end; NaN at a cut
	fold          float64    // the distance in x or log x over which payoffs grow about e-fold; 0 if they grow more slowly
	periodic      bool
}

// foldsPerUnit caps the stretching per unit of η, so that a wider box never takes the value up by many decades.
const foldsPerUnit = 1.5

// flat maps x to the coordinate in which the ruler is even before stretching.
func (r ruler) flat(x float64) float64 {
	if r.log {
		return math.Log(x - r.origin)
	}
	return x
}

// raise undoes flat.
func (r ruler) raise(y float64) float64 {
	if r.log {
		return r.origin + math.Exp(y)
	}
	return y
}

// scaleOf returns a ruler that knows only whether a state is spaced geometrically. It is if the model says so, or if its
// lower end is finite and yet never reached.
func scaleOf(s problem.State) ruler {
	if !s.Log && s.Ends[0].Kind == problem.Open && finite(s.Range[0]) {
		return ruler{log: true, origin: s.Range[0]}
	}
	return ruler{log: s.Log}
}

// eta maps x to η.
func (r ruler) eta(x float64) float64 {
	y := r.flat(x)
	switch {
	case r.width == 0:
		return y
	case r.fold > 0:
		limit := max(foldsPerUnit*r.fold, r.width)
		return math.Asinh(limit / r.width * math.Sinh((y-r.center)/limit))
	}
	return math.Asinh((y - r.center) / r.width)
}

// at maps η to x.
func (r ruler) at(eta float64) float64 {
	switch {
	case r.width == 0 && r.log:
		return r.raise(eta)
	case r.width == 0:
		return eta
	case r.fold > 0:
		limit := max(foldsPerUnit*r.fold, r.width)
		return r.raise(r.center + limit*math.Asinh(r.width/limit*math.Sinh(eta)))
	}
	return r.center + r.width*math.Sinh(eta)
}

func (r ruler) even() bool { return !r.log && r.width == 0 }

func (r ruler) open(side int) bool { return math.IsNaN(r.ends[side]) }

// units returns the ruler's length in the steps by which its cuts move: 1 if it has none.
func (r ruler) units() int {
	if r.open(0) || r.open(1) {
		return int(math.Round(r.span[1] - r.span[0]))
	}
	return 1
}

// An axis is a ruler with its nodes. Lengths are in steps, where a node's step is the mean of its two gaps.
type axis struct {
	nodes   []float64
	inverse []float64    // 1/step; a single entry on an even axis
	arm     [2][]float64 // the gaps above and below each node; nil on an even axis, where they are 1
	period  float64
	core    [2]int // the first and last node of the ruler's core
}

// axis lays that many cells along the ruler.
func (r ruler) axis(cells int) axis {
	nodes := make([]float64, cells+1)
	for i := range nodes {
		share := float64(i) / float64(cells)
		nodes[i] = r.at(r.span[0] + (r.span[1]-r.span[0])*share)
	}
	for side, i := range []int{0, cells} {
		if !r.open(side) {
			nodes[i] = r.ends[side]
		}
	}
	a := axis{nodes: nodes}
	if r.periodic {
		a.nodes, a.period = nodes[:cells], nodes[cells]-nodes[0]
	}
	for side, eta := range r.core {
		a.core[side] = min(int(math.Round(float64(cells)*(eta-r.span[0])/(r.span[1]-r.span[0]))), len(a.nodes)-1)
	}
	if r.even() {
		a.inverse = []float64{float64(cells) / (nodes[cells] - nodes[0])}
		return a
	}
	n := len(a.nodes)
	a.inverse, a.arm = make([]float64, n), [2][]float64{make([]float64, n), make([]float64, n)}
	for i := range n {
		// Past an end lies the mirror image of the gap inside it, or the gap at the other end.
		up, down := nodes[min(i, cells-1)+1]-nodes[min(i, cells-1)], nodes[max(i, 1)]-nodes[max(i, 1)-1]
		if r.periodic && i == 0 {
			down = nodes[cells] - nodes[cells-1]
		}
		a.inverse[i] = 2 / (up + down)
		a.arm[0][i], a.arm[1][i] = up*a.inverse[i], down*a.inverse[i]
	}
	return a
}

// place returns the coordinate of a fractional index, which may lie past a periodic end.
func (a axis) place(index float64) float64 {
	n := len(a.nodes)
	if a.period > 0 {
		index -= float64(n) * math.Floor(index/float64(n))
	}
	i := min(max(int(index), 0), n-1)
	next := a.nodes[min(i+1, n-1)]
	if a.period > 0 && i == n-1 {
		next = a.nodes[0] + a.period
	}
	return a.nodes[i] + (index-float64(i))*(next-a.nodes[i])
}

func (a axis) inverseAt(i int) float64 { return a.inverse[min(i, len(a.inverse)-1)] }

// newRuler spaces a state. Along an unbounded range the nodes gather on the focus, an interval of flat coordinates,
// and the first cuts lie the given reach beyond it.
func newRuler(s problem.State, focus [2]float64, spread, reach, fold float64) ruler {
	r := scaleOf(s)
	r.fold = fold
	r.ends, r.periodic = s.Range, s.Ends[0].Kind == problem.Periodic
	for side, end := range s.Ends {
		if end.Kind == problem.Open {
			r.ends[side] = math.NaN()
		}
	}
	if !r.open(0) && !r.open(1) {
		if s.Cluster != nil {
			r.center, r.width = r.flat(*s.Cluster), (r.flat(s.Range[1])-r.flat(s.Range[0]))/16
		}
		r.span = [2]float64{r.eta(s.Range[0]), r.eta(s.Range[1])}
		return r
	}

	r.center, r.width = (focus[0]+focus[1])/2, max((focus[1]-focus[0])/2, spread)
	if s.Cluster != nil {
		r.center, r.width = r.flat(*s.Cluster), r.width/2
	}
	for side, y := range []float64{focus[0] - reach, focus[1] + reach} {
		if r.span[side] = r.eta(r.raise(y)); !r.open(side) {
			r.span[side] = r.eta(s.Range[side])
		}
	}
	// A whole number of units keeps the nodes in place when a cut moves.
	length := math.Ceil(max(r.span[1]-r.span[0], 2))
	switch {
	case !r.open(0):
		r.span[1] = r.span[0] + length
	case !r.open(1):
		r.span[0] = r.span[1] - length
	default:
		r.span = [2]float64{math.Floor(r.span[0]), math.Ceil(r.span[1])}
	}
	return r
}

// A layout fixes one grid.
type layout struct {
	rulers []ruler
	cells  []int
	steps  int     // in time
	reach  float64 // where an unbounded action is cut, as a multiple of 1 + Σ|x|
	smooth bool    // jumps in the coefficients are softened; not so on a grid that was asked for
	scout  *Chain  // if set, its last actions show which offsets correlated noise needs
	excess bool    // double the errors in the diffusion that extrapolation cannot remove, to measure them
}

// dims returns the number of nodes on each axis of the mesh: the regimes, and then the states.
func (l layout) dims(p *problem.Problem) []int {
	var dims []int
	for _, r := range p.Regimes {
		dims = append(dims, len(r.Values))
	}
	for i, r := range l.rulers {
		if r.periodic {
			dims = append(dims, l.cells[i])
		} else {
			dims = append(dims, l.cells[i]+1)
		}
	}
	return dims
}

// size returns the number of nodes, which may be too large for an int.
func (l layout) size(p *problem.Problem) float64 {
	size := 1.0
	for _, n := range l.dims(p) {
		size *= float64(n)
	}
	return size
}
