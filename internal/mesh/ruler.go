package mesh

import (
	"math"
	"slices"
)

// A Ruler finds the cell of an axis that holds a coordinate, in constant time.
//
// The bits of |x - center| + scale, read as an integer, grow like a logarithm far from the center and linearly near it.
// So their leading part indexes a table that is about as fine as the axis everywhere, be it even, clustered or geometric.
type Ruler struct {
	axis          Axis
	edges         []float64 // the nodes, and on a periodic axis the first one again
	center, scale float64
	shift         uint
	origin        int64
	first         []int32 // by bucket, the lowest cell that meets it
}

// bucketsPerCell caps the size of a Ruler's table.
const bucketsPerCell = 8

// NewRuler returns the ruler of an axis.
func NewRuler(axis Axis) *Ruler {
	r := &Ruler{axis: axis, edges: axis.Nodes}
	if axis.Period > 0 {
		r.edges = append(slices.Clip(r.edges), axis.Nodes[0]+axis.Period)
	}
	cells := len(r.edges) - 1
	if axis.Discrete || cells == 0 {
		return r
	}
	least := math.Inf(1)
	for i := range cells {
		if h := r.edges[i+1] - r.edges[i]; h < least {
			least, r.center = h, r.edges[i]
		}
	}
	// The least scale at which no cell is narrower than least·(1 + |x - center|/scale)/2.
	r.scale = least
	for i := range cells {
		r.scale = max(r.scale, math.Abs(r.edges[i]-r.center)/(2*(r.edges[i+1]-r.edges[i])/least-1))
	}
	for r.bucket(r.edges[cells])-r.bucket(r.edges[0]) > int64(bucketsPerCell*cells) {
		r.shift++
	}
	r.origin = r.bucket(r.edges[0])
	r.first = make([]int32, 1, r.bucket(r.edges[cells])+1)
	for i := range cells {
		for last := r.bucket(r.edges[i+1]); int64(len(r.first)) <= last; {
			r.first = append(r.first, int32(i))
		}
	}
	return r
}

// bucket never falls as x grows.
func (r *Ruler) bucket(x float64) int64 {
	d := x - r.center
	side := int64(math.Float64bits(d)) >> 63
	far := int64(math.Float64bits(math.Abs(d)+r.scale) - math.Float64bits(r.scale))
	return ((far^side)-side)>>(r.shift&63) - r.origin
}

// Find returns the cell that holds x, and x itself, wrapped or clamped into the axis. Cell i starts at node i.
// On a discrete axis it returns the nearest node.
func (r *Ruler) Find(x float64) (cell int, within float64) {
	edges := r.edges
	if r.first == nil {
		for i, node := range edges {
			if math.Abs(node-x) < math.Abs(edges[cell]-x) {
				cell = i
			}
		}
		return cell, edges[cell]
	}
	last := len(edges) - 1
	if !(x >= edges[0] && x < edges[last]) {
		if period := r.axis.Period; period > 0 {
			x -= period * math.Floor((x-edges[0])/period)
		}
		if x >= edges[last] {
			return last - 1, edges[last]
		}
		if !(x >= edges[0]) {
			return 0, edges[0]
		}
	}
	cell = int(r.first[r.bucket(x)])
	cell += int(^math.Float64bits(x-edges[cell+1]) >> 63) // the loop's first round, with no branch to mispredict
	for x >= edges[cell+1] {
		cell++
	}
	return cell, x
}

// Focus returns where the axis is finest, and about half the distance from there at which its cells are twice as wide.
// On an even axis that distance is at least half of its length.
func (r *Ruler) Focus() (center, scale float64) { return r.center, r.scale }
