package expr

import (
	"math"
	"slices"
)

// A valueRange is the least and the greatest of some values.
type valueRange struct{ lo, hi float64 }

var noRange = valueRange{math.Inf(1), math.Inf(-1)}

func (r valueRange) hull(s valueRange) valueRange {
	return valueRange{min(r.lo, s.lo), max(r.hi, s.hi)}
}

// A block is a box of pieces, from first to last along each axis.
type block struct{ first, last [MaxArity]int }

func (b block) count() int {
	count := 1
	for k := range b.first {
		count *= b.last[k] - b.first[k] + 1
	}
	return count
}

// halves cuts a block of several pieces across its longest side.
func (b block) halves() (lower, upper block) {
	along := 0
	for k := range b.first {
		if b.last[k]-b.first[k] > b.last[along]-b.first[along] {
			along = k
		}
	}
	lower, upper = b, b
	lower.last[along] = (b.first[along] + b.last[along]) / 2
	upper.first[along] = lower.last[along] + 1
	return lower, upper
}

// whole returns the block of all pieces.
func (s *spline) whole() (b block) {
	for k, knots := range s.knots {
		b.last[k] = len(knots)
	}
	return b
}

// buildRanges appends the range of a block, and then those of its halves in turn: a k-d tree in preorder.
func (t *Table) buildRanges(b block, everywhere []Interval) valueRange {
	at := len(t.ranges)
	t.ranges = append(t.ranges, noRange)
	if b.count() == 1 {
		t.ranges[at] = t.rangeOn(b.first, everywhere)
	} else {
		lower, upper := b.halves()
		t.ranges[at] = t.buildRanges(lower, everywhere).hull(t.buildRanges(upper, everywhere))
	}
	return t.ranges[at]
}

// rangeOn bounds the table where a box meets one piece, by the coefficients of the polynomial on that part alone.
func (t *Table) rangeOn(pieces [MaxArity]int, box []Interval) valueRange {
	if len(t.knots) <= 2 { // spares clearing the memory that four axes need
		var net, spare [len(bernstein{}) * len(bernstein{})]float64
		return t.restrict(pieces, box, net[:0], spare[:])
	}
	var net, spare [1 << (2 * MaxArity)]float64
	return t.restrict(pieces, box, net[:0], spare[:])
}

func (t *Table) restrict(pieces [MaxArity]int, box []Interval, net, spare []float64) valueRange {
	var from, to [MaxArity]place
	first, count := 0, 1
	for k := range t.knots {
		var offset int
		from[k], offset = t.place(k, pieces[k], box[k].Lo)
		if to[k], _ = t.place(k, pieces[k], box[k].Hi); t.orders[k] > from[k].degree {
			return valueRange{}
		}
		first, count = first+offset, count*(from[k].degree+1)
	}
	for i := range count { // the first axis runs fastest
		at := first
		for k := range t.knots {
			at, i = at+i%(from[k].degree+1)*t.strides[k], i/(from[k].degree+1)
		}
		net = append(net, t.net[at])
	}
	// Each pass works along the fastest axis, and makes it the slowest.
	for k := range t.knots {
		size, degree := from[k].degree+1, from[k].degree-t.orders[k]
		lines := len(net) / size
		for line := range lines {
			var c bernstein
			copy(c[:], net[line*size:][:size])
			c.differentiate(from[k].degree, t.orders[k], from[k].width)
			for i := range degree + 1 {
				spare[i*lines+line] = c.blossom(degree, i, max(from[k].share, 0), min(to[k].share, 1))
			}
		}
		net, spare = spare[:lines*(degree+1)], net[:cap(net)]
	}
	return valueRange{slices.Min(net), slices.Max(net)}
}

// blossom returns coefficient i of the same polynomial on the part of its cell between two shares.
func (c *bernstein) blossom(degree, i int, from, to float64) float64 {
	b := *c
	for n := degree; n > 0; n-- {
		share := from
		if n <= i {
			share = to
		}
		for j := range n {
			b[j] = lerp(b[j], b[j+1], share)
		}
	}
	return b[0]
}

// Bound returns bounds on the table over a box. They are exact for steps and lines.
func (t *Table) Bound(box ...Interval) Interval {
	var touched block
	var r Interval
	breaks := false
	for k := range t.knots {
		if box[k].Empty() {
			return noNumber
		}
		touched.first[k] = t.piece(k, box[k].Lo, 0)
		touched.last[k] = t.piece(k, box[k].Hi, touched.first[k])
		r.NaN, r.Jumps = r.NaN || box[k].NaN, r.Jumps || box[k].Jumps
		atEnd := touched.first[k] == 0 || touched.last[k] == len(t.knots[k])
		breaks = breaks || touched.first[k] < touched.last[k] && (t.Jumps(k) || t.orders[k] > 0 && atEnd)
	}
	found := noRange
	if touched.count() == 1 {
		found = t.rangeOn(touched.first, box)
	} else {
		t.rangesOnce.Do(func() {
			t.ranges = make([]valueRange, 0, 2*t.whole().count()-1)
			t.buildRanges(t.whole(), slices.Repeat([]Interval{anyValue}, MaxArity))
		})
		t.widen(&found, 0, t.whole(), &touched, box)
	}
	r.Lo, r.Hi, r.Jumps = found.lo, found.hi, r.Jumps || breaks && found.lo < found.hi
	return r
}

// widen adds to found the values that the table takes in a box, within the block whose range is at that index.
func (t *Table) widen(found *valueRange, index int, b block, touched *block, box []Interval) {
	own, within := t.ranges[index], true
	if found.lo <= own.lo && own.hi <= found.hi {
		return
	}
	for k := range t.knots {
		if b.last[k] < touched.first[k] || b.first[k] > touched.last[k] {
			return
		}
		within = within && touched.first[k] < b.first[k] && b.last[k] < touched.last[k]
	}
	switch {
	case within:
		*found = found.hull(own)
	case b.first == b.last:
		*found = found.hull(t.rangeOn(b.first, box))
	default:
		lower, upper := b.halves()
		t.widen(found, index+1, lower, touched, box)
		t.widen(found, index+2*lower.count(), upper, touched, box)
	}
}

// maxEnclosingCalls is the most calls of a table that one enclosure of it is written with.
const maxEnclosingCalls = 64

// enclose is Enclose for a call. Where the table is monotone on each edge of a cell and has its extremes at corners, the bounds
// are the least and greatest of some calls. Otherwise they are constants, which hold wherever the other variables are.
func (t *Table) enclose(n *Node, of func(*Node) extent) extent {
	args, box, fixed := make([]extent, len(n.Args)), make([]Interval, len(n.Args)), true
	for k, arg := range n.Args {
		args[k], box[k] = of(arg), Between(-infinity, infinity)
		if lo := args[k].lo; lo.Op == Const && !math.IsNaN(lo.Value) {
			box[k].Lo = lo.Value
		}
		if hi := args[k].hi; hi.Op == Const && hi.Value >= box[k].Lo {
			box[k].Hi = hi.Value
		}
		fixed = fixed && args[k].lo.Op == Const && args[k].hi.Op == Const
	}
	if !fixed && t.orders == [MaxArity]int{} && (t.degree <= int(Linear) || len(args) == 1) {
		if calls := t.extremeCalls(n, args, box); calls != nil {
			s := extent{calls[0], calls[0]}
			for _, call := range calls[1:] {
				s = s.hull(extent{call, call})
			}
			return s
		}
	}
	r := t.Bound(box...)
	return fixedExtent(t.graph, r.Lo, r.Hi)
}

// extremeCalls returns calls among which are the least and the greatest over the extents, or nil if they would be too many.
func (t *Table) extremeCalls(n *Node, args []extent, box []Interval) []*Node {
	points := [][]*Node{nil}
	for k, s := range args {
		candidates := []*Node{s.lo}
		if s.lo != s.hi {
			candidates = append(candidates, s.hi)
			for _, x := range t.breaks[k]().turns {
				if box[k].Lo < x && x < box[k].Hi && len(candidates) <= maxEnclosingCalls {
					candidates = append(candidates, t.graph.Const(x).Max(s.lo).Min(s.hi))
				}
			}
		}
		if len(points)*len(candidates) > maxEnclosingCalls {
			return nil
		}
		var longer [][]*Node
		for _, point := range points {
			for _, x := range candidates {
				longer = append(longer, append(slices.Clip(point), x))
			}
		}
		points = longer
	}
	calls := make([]*Node, len(points))
	for i, point := range points {
		calls[i] = Apply(n.Op, point...)
	}
	return calls
}
