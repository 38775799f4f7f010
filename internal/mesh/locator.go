package mesh

import (
	"math"
	"slices"
)

// A Locator finds the cell of an axis that holds a coordinate, in constant time.
//
// The bits of |x - center| + scale, read as an integer, grow like a logarithm far from the center and linearly near it.
// So their leading part indexes a table that is about as fine as the axis everywhere, be it even, clustered or geometric.
type Locator struct {
	axis          Axis
	edges         []float64 // the nodes, and on a periodic axis the first one again
	center, scale float64
	shift         uint
	origin        int64
	whole         bool    // the nodes are discrete, and rise by 1
	first         []int32 // by bucket, the lowest cell that meets it
}

// bucketsPerCell caps the size of a Locator's table.
const bucketsPerCell = 8

// NewLocator returns the locator of an axis.
func NewLocator(axis Axis) *Locator {
	l := &Locator{axis: axis, edges: axis.Nodes}
	if axis.Period > 0 {
		l.edges = append(slices.Clip(l.edges), axis.Nodes[0]+axis.Period)
	}
	cells := len(l.edges) - 1
	if axis.Discrete || cells == 0 {
		l.whole = true
		for i, x := range l.edges {
			l.whole = l.whole && x == l.edges[0]+float64(i)
		}
		return l
	}
	least := math.Inf(1)
	for i := range cells {
		if h := l.edges[i+1] - l.edges[i]; h < least {
			least, l.center = h, l.edges[i]
		}
	}
	// The least scale at which no cell is narrower than least·(1 + |x - center|/scale)/2.
	l.scale = least
	for i := range cells {
		l.scale = max(l.scale, math.Abs(l.edges[i]-l.center)/(2*(l.edges[i+1]-l.edges[i])/least-1))
	}
	for l.bucket(l.edges[cells])-l.bucket(l.edges[0]) > int64(bucketsPerCell*cells) {
		l.shift++
	}
	l.origin = l.bucket(l.edges[0])
	l.first = make([]int32, 1, l.bucket(l.edges[cells])+1)
	for i := range cells {
		for last := l.bucket(l.edges[i+1]); int64(len(l.first)) <= last; {
			l.first = append(l.first, int32(i))
		}
	}
	return l
}

// bucket never falls as x grows.
func (l *Locator) bucket(x float64) int64 {
	d := x - l.center
	side := int64(math.Float64bits(d)) >> 63
	far := int64(math.Float64bits(math.Abs(d)+l.scale) - math.Float64bits(l.scale))
	return ((far^side)-side)>>(l.shift&63) - l.origin
}

// Find returns the cell that holds x, and x itself, wrapped or clamped into the axis. Cell i starts at node i.
// On a discrete axis it returns the nearest node.
func (l *Locator) Find(x float64) (cell int, within float64) {
	edges := l.edges
	if l.whole {
		if x > edges[0] {
			cell = int(min(x, edges[len(edges)-1]) - edges[0] + 0.5)
		}
		return cell, edges[cell]
	}
	if l.first == nil {
		for i, node := range edges {
			if math.Abs(node-x) < math.Abs(edges[cell]-x) {
				cell = i
			}
		}
		return cell, edges[cell]
	}
	last := len(edges) - 1
	if !(x >= edges[0] && x < edges[last]) {
		if period := l.axis.Period; period > 0 {
			x -= period * math.Floor((x-edges[0])/period)
		}
		if x >= edges[last] {
			return last - 1, edges[last]
		}
		if !(x >= edges[0]) {
			return 0, edges[0]
		}
	}
	cell = int(l.first[l.bucket(x)])
	cell += int(^math.Float64bits(x-edges[cell+1]) >> 63) // the loop's first round, with no branch to mispredict
	for x >= edges[cell+1] {
		cell++
	}
	return cell, x
}

// Focus returns where the axis is finest, and about half the distance from there at which its cells are twice as wide.
// On an even axis that distance is at least half of its length.
func (l *Locator) Focus() (center, scale float64) { return l.center, l.scale }
