package backend

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/errorfield"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A remapping is a solve in other coordinates than the model's. Its answer is laid on an upright mesh, in the model's own.
type remapping struct {
	*Model
	mapped  *grid.Model
	result  *refine.Result
	forward func(points [][]float64) [][]float64 // to the new coordinates, with a column for each variable
}

func transposed(rows [][]float64) [][]float64 {
	columns := make([][]float64, len(rows[0]))
	for k := range columns {
		columns[k] = sample.Row(rows, k)
	}
	return columns
}

// pinned returns the nodes of an axis with one at each of some points.
func pinned(nodes, pins []float64) []float64 {
	for _, x := range pins {
		// The nodes on both sides give way, so that no cell is much shorter than its neighbors.
		at, _ := slices.BinarySearch(nodes, x)
		for i := min(at, len(nodes)-2); i >= max(at-1, 1); i-- {
			if !slices.Contains(pins, nodes[i]) && math.Abs(nodes[i]-x) < (nodes[i+1]-nodes[i-1])/4 {
				nodes = slices.Delete(nodes, i, i+1)
			}
		}
		if at, found := slices.BinarySearch(nodes, x); !found {
			nodes = slices.Insert(nodes, at, x)
		}
	}
	return nodes
}

// nodesOf returns the nodes of a mesh at time 0, with a column for each variable.
func (d *Model) nodesOf(m *mesh.Mesh) [][]float64 {
	points := make([][]float64, len(d.Vars()))
	for k := range points {
		points[k] = make([]float64, m.Size())
	}
	m.Coordinates(points, 0, m.Size())
	return points
}

// resampled returns each slice of a surface at some points.
func resampled(from *mesh.Surface, points [][]float64) (all [][]float64) {
	for _, slice := range from.Slices {
		out := vec.Make[float64](len(points[0]))
		(&mesh.Surface{Mesh: from.Mesh, Slices: [][]float64{slice}, Linear: from.Linear}).Reader().Read(points, []mesh.Partial{{Out: out}})
		all = append(all, out)
	}
	return all
}

// errorFields returns the errors on the upright mesh: the mapped solution's, and that of interpolating once more.
// They are unknown beyond the mapped cuts.
func (h *remapping) errorFields(upright *refine.Result) *errorfield.Fields {
	own, m := errorfield.Build(h.mapped, h.result, []policy.Partial{{}}), upright.Mesh
	points := h.forward(h.nodesOf(m))
	errors := resampled(&mesh.Surface{Mesh: own.Mesh, Slices: own.Slices[0], Linear: true}, points)
	for time, slice := range errors {
		errorfield.AddInterpolation(m, slice, upright.Fields[0].Slices[time])
		for k, a := range h.result.Mesh.Axes {
			for node, x := range points[k] {
				if !a.Discrete && a.Period == 0 && (x < a.Nodes[0] || x > a.Nodes[len(a.Nodes)-1]) || math.IsNaN(slice[node]) {
					slice[node] = math.Inf(1)
				}
			}
		}
	}
	return &errorfield.Fields{Partials: own.Partials, Mesh: m, Times: own.Times, Slices: [][][]float64{errors}}
}
