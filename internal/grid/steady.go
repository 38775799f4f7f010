package grid

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/farfield"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Steady is a state at which the optimal process comes to rest, or around which it stays. It is a node of its grids.
type Steady struct {
	State, Action []float64
	Value         float64 // NaN unless it is known
	// Quadratic, if set, approximates the value less that at the State. It starts a solve, and is what the cuts of regulated
	// states pay. Any other condition there sets a trap, wherever an unstable plant cannot be held within the box.
	Quadratic *riccati.Quadratic
	// Radius, if positive, cuts the box down to a ball around 0. The nodes outside it pay the Quadratic too.
	Radius float64
}

// Origin returns a node to which the value may be taken as relative, or -1, and the value there, or NaN if that is unknown.
// It is the node of the layout's Steady. Or else, if nothing but a constant discount below a rate fixes the level of the
// value, it is the node of the core at which a guess is least.
func (g *Grid) Origin(guess []float64, rate float64) (node int, value float64) {
	if steady := g.Layout.Steady; steady != nil {
		for i, a := range g.Axes {
			k, _ := slices.BinarySearch(a.Nodes, steady.State[i])
			node += min(k, len(a.Nodes)-1) * g.Strides[i]
		}
		return node, steady.Value
	}
	absorbs := func(kinds [2]farfield.Kind) bool { return slices.Contains(kinds[:], farfield.Absorbing) }
	if g.Discount.Op != expr.Const || g.Limits.Discount >= rate || g.Model.Ending() != "" || g.Grows ||
		slices.ContainsFunc(g.Far.Kinds, absorbs) {
		return -1, 0
	}
	least := math.Inf(1)
	for k, x := range guess {
		if x < least && g.inCore(k) {
			node, least = k, x
		}
	}
	return node, math.NaN()
}

// core returns the first and the last node of a state's core, less a margin at each cut, where the cut distorts the value.
func (g *Grid) core(state int) [2]int {
	const marginShare = 8 // the core is that many margins long
	core := g.Axes[state].Core
	margin := (core[1] - core[0]) / marginShare
	for side, end := range g.States[state].Ends {
		if end.Kind == problem.Open {
			core[side] += (1 - 2*side) * margin
		}
	}
	return core
}

func (g *Grid) inCore(node int) bool {
	for i := range g.Axes {
		if at, core := g.Index(node, len(g.Regimes)+i), g.core(i); at < core[0] || at > core[1] {
			return false
		}
	}
	return true
}

// CoreRuns returns the nodes of the core, as the first and the end of each run along the last axis.
func (g *Grid) CoreRuns() (runs [][2]int) {
	if len(g.Axes) == 0 {
		return [][2]int{{0, g.Mesh.Size()}}
	}
	core := g.core(len(g.Axes) - 1)
	for line := 0; line < g.Mesh.Size(); line += g.Dims[len(g.Dims)-1] {
		if g.inCore(line + core[0]) {
			runs = append(runs, [2]int{line + core[0], line + core[1] + 1})
		}
	}
	return runs
}

// CoreSize returns the mean absolute value of a field over the core.
func (g *Grid) CoreSize(field []float64) float64 {
	total, count := 0.0, 0.0
	for _, run := range g.CoreRuns() {
		total, count = total+floats.Norm(field[run[0]:run[1]], 1), count+float64(run[1]-run[0])
	}
	return total / count
}

// Cuts returns the nodes at which an unbounded range is cut: those that pay the layout's quadratic, and the others.
func (g *Grid) Cuts() (paid, free []int) {
	if g.beyond != nil {
		return g.beyond, nil
	}
	for k := range g.Batches {
		if b := &g.Batches[k]; g.paysQuadratic(b) {
			paid = append(paid, b.Nodes...)
		} else if g.onCut(b, func(int) bool { return true }) {
			free = append(free, b.Nodes...)
		}
	}
	return paid, free
}

// onCut reports whether a batch lies on a cut of one of some states.
func (g *Grid) onCut(b *geometry.Batch, among func(state int) bool) bool {
	for i := 0; b.Gathering != nil && i < len(g.States); i++ {
		if b.Held[i] != 0 && g.States[i].Ends[(b.Held[i]+1)/2].Kind == problem.Open && among(i) {
			return true
		}
	}
	return false
}

func (g *Grid) paysQuadratic(b *geometry.Batch) bool {
	return g.quadratic != nil && g.onCut(b, func(i int) bool { return slices.Contains(g.Far.Regulated, i) })
}

func (g *Grid) sampleQuadratic() {
	steady := g.Layout.Steady
	if steady == nil || steady.Quadratic == nil {
		return
	}
	g.quadratic, g.payRate = vec.Make[float64](g.Mesh.Size()), g.CoreCrossing()
	x := make([]float64, len(g.Axes))
	for node := range g.quadratic {
		for i, a := range g.Axes {
			x[i] = a.Nodes[g.Index(node, i)]
		}
		if steady.Radius > 0 && floats.Norm(x, 2) >= steady.Radius {
			g.beyond = append(g.beyond, node)
		}
		g.quadratic[node] = steady.Quadratic.At(x)
	}
}

// payQuadratic sets the rows of nodes that end the process for the quadratic. Any rate of ending would do.
func (w *worker) payQuadratic(c *Chain, nodes []int, s *sweep) {
	clear(w.row)
	for _, node := range nodes {
		c.system.SetRow(node, w.row, c.payRate)
		if s.residual != nil {
			s.residual[node] = c.payRate * (c.quadratic[node] - s.policy.Field[node])
		}
	}
}

// Inherited returns a first guess from an extended value field of another grid, which may be nil. It takes over that grid's
// last actions too.
func (g *Grid) Inherited(other *Grid, field []float64) []float64 {
	if other == nil {
		return slices.Clone(g.quadratic)
	}
	g.Inherit(other)
	if g.quadratic == nil {
		return g.Resample(other.Mesh, field)
	}
	rest := slices.Clone(field)
	vec.Axpy(rest, -1, other.quadratic)
	guess := g.Resample(other.Mesh, rest)
	vec.Axpy(guess, 1, g.quadratic)
	return guess
}
