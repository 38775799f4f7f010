package grid

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Field is a function on a grid, at one time or several.
type Field struct {
	Times  []float64 // ascending; nil without a horizon
	Slices [][]float64
	Edge   Edge
	// Group, if positive, makes a refinement's tolerance cover the field. A group has one scale and one error; group 1 holds
	// the values.
	Group int
	Name  string // of its group in messages, unless that holds the values
	// Looseness, if positive, multiplies the scale of the field.
	Looseness float64
	Least     float64 // the least scale that it has
	// Raw keeps the field as the finest grid gave it. Others are extrapolated in the grid's spacing.
	Raw bool
}

// An Edge says what a field is where the process exits.
type Edge = geometry.Edge

// The kinds of edge, as in package geometry.
const (
	Pays     = geometry.Pays
	Vanishes = geometry.Vanishes
	Free     = geometry.Free
)

// On returns the field on its mesh, ready to interpolate.
func (f Field) On(m *mesh.Mesh) *mesh.Surface {
	return &mesh.Surface{Mesh: m, Times: f.Times, Slices: f.Slices}
}

// Read interpolates the field at points, given as one column for each variable.
func (f Field) Read(m *mesh.Mesh, points [][]float64) []float64 {
	values := make([]float64, len(points[0]))
	f.On(m).Reader().Read(points, []mesh.Partial{{Out: values}})
	return values
}

// At returns the field at a time, between its slices if need be. The caller must not change it.
func (f Field) At(t float64) []float64 {
	if k := slices.Index(f.Times, t); k >= 0 || f.Times == nil {
		return f.Slices[max(k, 0)]
	}
	// The weight of each slice is what a field gives that is 1 in that slice alone.
	n := len(f.Times)
	which, unit, weights := make([]float64, n), make([]float64, 2*n), make([]float64, n)
	units := mesh.Surface{Times: f.Times}
	for k := range which {
		which[k], units.Slices = float64(k), append(units.Slices, unit[n-k:][:n])
	}
	unit[n], units.Mesh = 1, mesh.New(mesh.Axis{Nodes: which, Discrete: true})
	units.Reader().Read([][]float64{which, slices.Repeat([]float64{t}, n)}, []mesh.Partial{{Out: weights}})
	slice := vec.Make[float64](len(f.Slices[0]))
	for k, weight := range weights {
		if weight != 0 {
			vec.Axpy(slice, weight, f.Slices[k])
		}
	}
	return slice
}

// Extended returns a field that can be interpolated up to the boundary. It leaves the given one as it is.
func (g *Grid) Extended(field []float64, edge Edge) Field {
	if g.Outside != nil || edge == Free {
		field = slices.Clone(field)
		g.Extend(field, edge)
	}
	return Field{Slices: [][]float64{field}, Edge: edge}
}

// Read interpolates a field of this grid at points, and leaves the field as it is.
func (g *Grid) Read(field []float64, edge Edge, points [][]float64) []float64 {
	columns := make([][]float64, len(g.Dims)+1)
	for _, point := range points {
		for i, x := range point {
			columns[i] = append(columns[i], x)
		}
	}
	return g.Extended(field, edge).Read(g.Mesh, columns)
}

// Sample returns a function of the point at every node, at the grid's time.
func (g *Grid) Sample(n *expr.Node) []float64 { return g.SampleAt(n, g.Now) }

// Resample turns an extended field of another mesh into a value field of g.
func (g *Grid) Resample(from *mesh.Mesh, field []float64) []float64 {
	v := vec.Make[float64](g.Mesh.Size())
	mesh.Resample(g.Pool, g.Mesh, v, from, field)
	g.Conform(v)
	return v
}

// Offset wraps a difference of two value fields, for Shifted on another grid. It keeps the field.
func (g *Grid) Offset(field []float64) *mesh.Surface {
	g.Extend(field, Vanishes)
	return &mesh.Surface{Mesh: g.Mesh, Slices: [][]float64{field}}
}

// Shifted returns a value field of g plus an Offset.
func (g *Grid) Shifted(value []float64, offset *mesh.Surface) []float64 {
	v := vec.Make[float64](len(value))
	mesh.Resample(g.Pool, g.Mesh, v, offset.Mesh, offset.Slices[0])
	for node, fixed := range g.Fixed {
		if v[node] += value[node]; fixed {
			v[node] = value[node]
		}
	}
	return v
}

// Find returns the running point at which a function is most positive, or nil if it nowhere is.
// With a horizon it looks at the time of each step, and returns the first that has such a point.
func (g *Grid) Find(n *expr.Node) []float64 {
	times := []float64{0}
	if steps := g.Layout.Times(); n.Uses(g.Time.Vars()) {
		for k := len(steps) - 2; k > 0; k-- {
			times = append(times, steps[k].Time)
		}
	}
	for _, t := range times {
		worst, most := -1, 0.0
		for node, x := range g.SampleAt(n, t) {
			if x > most && !g.Fixed[node] {
				worst, most = node, x
			}
		}
		if worst >= 0 {
			return append(g.Point(worst)[:len(g.Dims)], t)
		}
	}
	return nil
}

// recall makes room for the actions that were last chosen.
func (g *Grid) recall() {
	if g.last == nil && moves.Searched(g.Problem) {
		g.last = g.unchosen(len(g.ActionVars()))
	}
	for len(g.last) < len(g.Actions) {
		g.last = append(g.last, vec.Make[float64](g.Mesh.Size()))
	}
}

// Inherit starts from the actions that were last chosen on another grid.
func (g *Grid) Inherit(other *Grid) {
	g.rare = other.rare
	if other.last != nil {
		g.recall()
	}
	for i, field := range other.last {
		mesh.Resample(g.Pool, g.Mesh, g.last[i], other.Mesh, field)
	}
	for k, fields := range other.chosen {
		for i, field := range fields {
			mesh.Resample(g.Pool, g.Mesh, g.chosen[k][i], other.Mesh, field)
		}
	}
}

// lastAction returns about what was last chosen for action i at some points.
func (g *Grid) lastAction(i int, points [][]float64) []float64 {
	return Field{Slices: g.last[i : i+1]}.Read(g.Mesh, points)
}
