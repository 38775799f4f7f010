package axis

import (
	"math"
	"slices"
)

// An Axis is the nodes of a Spacing. Lengths are in steps, where a node's step is the mean of its two gaps.
type Axis struct {
	Nodes   []float64
	Inverse []float64    // 1/step; a single entry on an even axis
	Gap     [2][]float64 // above and below each node; nil on an even axis, where they are 1
	Period  float64
	Core    [2]int // the first and last node of the spacing's core
}

// Axis lays that many cells along the span. Pins fall on every stride-th node, so that two axes whose cells and strides
// are in proportion sample one map from index to state. Extrapolation needs that.
func (r Spacing) Axis(cells, stride int) Axis {
	anchors := r.anchors(cells, stride)
	nodes := r.nodes(anchors)
	a := Axis{Nodes: nodes}
	if r.Periodic {
		a.Nodes, a.Period = nodes[:cells], nodes[cells]-nodes[0]
	}
	for side, eta := range r.Core {
		a.Core[side] = min(int(math.Round(r.index(eta, cells))), len(a.Nodes)-1)
	}
	if !r.Log && r.Width == 0 && len(r.clusters) == 0 && !slices.ContainsFunc(anchors, anchor.moved) {
		a.Inverse = []float64{float64(cells) / (nodes[cells] - nodes[0])}
		return a
	}
	n := len(a.Nodes)
	a.Inverse, a.Gap = make([]float64, n), [2][]float64{make([]float64, n), make([]float64, n)}
	for i := range n {
		// Past an end lies the mirror image of the gap inside it, or the gap at the other end.
		up, down := nodes[min(i, cells-1)+1]-nodes[min(i, cells-1)], nodes[max(i, 1)]-nodes[max(i, 1)-1]
		if r.Periodic && i == 0 {
			down = nodes[cells] - nodes[cells-1]
		}
		a.Inverse[i] = 2 / (up + down)
		a.Gap[0][i], a.Gap[1][i] = up*a.Inverse[i], down*a.Inverse[i]
	}
	return a
}

// index returns where η lies among that many even cells.
func (r Spacing) index(eta float64, cells int) float64 {
	return float64(cells) * (eta - r.Span[0]) / (r.Span[1] - r.Span[0])
}

// An anchor ties a node to a place among even cells. Between anchors the nodes are even in η.
type anchor struct {
	node  int
	place float64
	x     float64 // NaN unless the node must be exactly there
}

// moved reports whether the node is further than rounding from where even cells have it.
func (a anchor) moved() bool {
	const rounding = 1e-14
	return math.Abs(float64(a.node)-a.place) > rounding*a.place
}

// pinReach is the number of strides on each side of a pin over which nodes make room for it. Nodes further away stay where
// they are, and so do not move with a cut.
const pinReach = 3

// samePlace is the share of the span within which only rounding tells a pin from an end.
const samePlace = 1e-13

func (r Spacing) anchors(cells, stride int) []anchor {
	anchors := []anchor{{0, 0, r.Ends[0]}}
	leave := func(node int) { anchors = append(anchors, anchor{node, float64(node), math.NaN()}) }
	// rejoin returns to even nodes after the last pin, if there is room before a node.
	rejoin := func(before int) {
		last := anchors[len(anchors)-1]
		if node := last.node + pinReach*stride; last.node > 0 && node < before && float64(node) > last.place {
			leave(node)
		}
	}
	apart := samePlace * float64(cells)
	for _, x := range r.Pins {
		place := r.index(r.Eta(x), cells)
		node := min(max(stride*int(math.Round(place/float64(stride))), stride), cells-stride)
		last := anchors[len(anchors)-1]
		if node <= last.node {
			node = last.node + stride
		}
		if !(place > last.place+apart && place < float64(cells)-apart) || node >= cells || float64(node) > place+float64(2*stride) {
			continue // beyond a cut, or too crowded for so few cells
		}
		before := node - pinReach*stride
		if rejoin(before); before > anchors[len(anchors)-1].node && float64(before) > anchors[len(anchors)-1].place {
			leave(before)
		}
		anchors = append(anchors, anchor{node, place, x})
	}
	rejoin(cells)
	return append(anchors, anchor{cells, float64(cells), r.Ends[1]})
}

func (r Spacing) nodes(anchors []anchor) []float64 {
	cells := anchors[len(anchors)-1].node
	nodes, z := make([]float64, cells+1), r.Span[0]
	for k, to := range anchors[1:] {
		from := anchors[k]
		slope := (to.place - from.place) / float64(to.node-from.node)
		for i := from.node; i <= to.node; i++ {
			share := (from.place + slope*float64(i-from.node)) / float64(cells)
			z = r.ungather(r.Span[0]+(r.Span[1]-r.Span[0])*share, z)
			nodes[i] = r.unstretch(z)
		}
	}
	for _, a := range anchors {
		if !math.IsNaN(a.x) {
			nodes[a.node] = a.x
		}
	}
	return nodes
}

// Place returns the coordinate of a fractional index, which may lie past a periodic end.
func (a Axis) Place(index float64) float64 {
	n := len(a.Nodes)
	if a.Period > 0 {
		index -= float64(n) * math.Floor(index/float64(n))
	}
	i := min(max(int(index), 0), n-1)
	next := a.Nodes[min(i+1, n-1)]
	if a.Period > 0 && i == n-1 {
		next = a.Nodes[0] + a.Period
	}
	return a.Nodes[i] + (index-float64(i))*(next-a.Nodes[i])
}

// Cell returns the last node at or below x, or the first node if there is none.
func (a Axis) Cell(x float64) int {
	i, found := slices.BinarySearch(a.Nodes, x)
	if found {
		return i
	}
	return max(i-1, 0)
}

// InverseAt returns 1/step at a node.
func (a Axis) InverseAt(i int) float64 { return a.Inverse[min(i, len(a.Inverse)-1)] }

// Range returns the ends of the axis.
func (a Axis) Range() [2]float64 {
	return [2]float64{a.Nodes[0], max(a.Nodes[len(a.Nodes)-1], a.Nodes[0]+a.Period)}
}
