// Package mesh holds tensor grids with uneven axes, and the one interpolant of the fields on them: cubic Lagrange along
// each axis on the true nodes, one-sided at the ends, and constant beyond them.
package mesh

import "sync"

// An Axis is the nodes along one coordinate. They ascend, unless the axis is Discrete.
type Axis struct {
	Nodes    []float64
	Period   float64 // if positive, the axis wraps, and the node at Nodes[0]+Period is left out
	Sliver   float64 // a cell no longer than this is a break, across which nothing is interpolated
	Discrete bool    // a regime: a coordinate is one of the nodes
}

// A Mesh is the product of its axes, in row-major order. With no axes it is one node. It is not changed once made.
type Mesh struct {
	Axes []Axis

	dims, strides []int
	size          int
	locators      func() []*Locator
}

// New returns the product of the axes.
func New(axes ...Axis) *Mesh {
	m := &Mesh{Axes: axes, dims: make([]int, len(axes)), strides: make([]int, len(axes)), size: 1}
	for k := len(axes) - 1; k >= 0; k-- {
		m.dims[k], m.strides[k] = len(axes[k].Nodes), m.size
		m.size *= m.dims[k]
	}
	m.locators = sync.OnceValue(func() []*Locator {
		locators := make([]*Locator, len(axes))
		for k, axis := range axes {
			locators[k] = NewLocator(axis)
		}
		return locators
	})
	return m
}

// Size returns the number of nodes.
func (m *Mesh) Size() int { return m.size }

// Dims returns the number of nodes on each axis. The slice is shared.
func (m *Mesh) Dims() []int { return m.dims }

// Strides returns the distance between neighbors along each axis. The slice is shared.
func (m *Mesh) Strides() []int { return m.strides }

// Locator returns that of an axis.
func (m *Mesh) Locator(axis int) *Locator { return m.locators()[axis] }

// Coordinates writes those of n consecutive nodes, from first on, into one column for each axis.
func (m *Mesh) Coordinates(columns [][]float64, first, n int) {
	for k, axis := range m.Axes {
		at, run := first/m.strides[k]%m.dims[k], first%m.strides[k]
		for i := range columns[k][:n] {
			columns[k][i] = axis.Nodes[at]
			if run++; run == m.strides[k] {
				if run, at = 0, at+1; at == m.dims[k] {
					at = 0
				}
			}
		}
	}
}

// At interpolates values at one point, of which it reads one coordinate for each axis. For many points, use a Reader.
func (m *Mesh) At(values, point []float64) float64 {
	return (&Surface{Mesh: m, Slices: [][]float64{values}}).At(point)
}
