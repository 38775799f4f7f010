package expr

import (
	"math"
	"slices"
)

// collinear is the share of its size within which a value lies on the line through its neighbors, but for rounding.
const collinear = 1e-14

// breakTables describe where a table changes its formula along one axis.
type breakTables struct {
	points []float64 // the knots at which it does
	turns  []float64 // the knots between which it is monotone

	// Functions of that argument, which are nil without points: how many of them it has passed; and for steps, the nearest of
	// them, and a place in the step before that one.
	passed, nearest, before *Table
}

func (s *spline) findBreaks(axis int) *breakTables {
	knots, b := s.knots[axis], &breakTables{}
	breaks, ways := make([]bool, len(knots)), make([]struct{ rises, falls bool }, len(knots))
	stride := s.spacing() * s.strides[axis]
	for at, value := range s.net {
		along := at / s.strides[axis] % (s.spacing()*(len(knots)-1) + 1)
		if along%s.spacing() != 0 {
			continue
		}
		i, left, right, share := along/s.spacing(), value, value, 0.5
		if i > 0 {
			left = s.net[at-stride]
		}
		if i+1 < len(knots) {
			right = s.net[at+stride]
		}
		if i > 0 && i+1 < len(knots) {
			share = (knots[i] - knots[i-1]) / (knots[i+1] - knots[i-1])
		}
		ways[i].rises, ways[i].falls = ways[i].rises || right > value, ways[i].falls || right < value
		switch Interpolation(s.degree) {
		case Step:
			breaks[i] = breaks[i] || left != value
		case Linear:
			breaks[i] = breaks[i] || math.Abs(lerp(left, right, share)-value) > collinear*math.Abs(value)
		case Smooth:
			breaks[i] = breaks[i] || left != value || right != value
		}
	}
	rises, falls := false, false // since the last turn
	for i, x := range knots {
		if breaks[i] {
			b.points = append(b.points, x)
		}
		if rises, falls = rises || ways[i].rises, falls || ways[i].falls; rises && falls {
			b.turns, rises, falls = append(b.turns, x), ways[i].rises, ways[i].falls
		}
	}
	if b.points != nil {
		b.tabulate(s)
	}
	return b
}

func (b *breakTables) tabulate(s *spline) {
	helper := func(knots, values []float64) *Table {
		return s.graph.NewTable("", [][]float64{knots}, values, Step)
	}
	starts := slices.Concat([]float64{-math.MaxFloat64}, b.points)
	counts, middles := make([]float64, len(starts)), slices.Clone(starts[:len(b.points)])
	for i := range counts {
		counts[i] = float64(i)
	}
	for i := 1; i < len(middles); i++ {
		middles[i] = max(b.points[i-1]/2+b.points[i]/2, math.Nextafter(b.points[i-1], infinity))
	}
	if b.passed = helper(starts, counts); s.degree == int(Step) {
		b.nearest, b.before = helper(middles, b.points), helper(middles, starts[:len(b.points)])
	}
}

// Breaks returns the knots of an axis at which the table changes its formula. They must not be changed.
func (t *Table) Breaks(axis int) []float64 { return t.breaks[axis]().points }

// Jumps reports whether the table itself may jump at its inner Breaks along an axis, and not only its slope or curvature.
func (t *Table) Jumps(axis int) bool { return t.orders[axis] >= t.degree || t.orders[axis] > 1 }

// Piece returns the number of Breaks along an axis that are at most x.
func (t *Table) Piece(axis int, x *Node) *Node {
	if passed := t.breaks[axis]().passed; passed != nil {
		return passed.Call(x)
	}
	return t.graph.Const(0)
}

// NearestStep writes a call of a table of steps as a choice between the two sides of the step that is nearest along one axis,
// for code that treats jumps by their conditions. It returns nil for any other node.
func (n *Node) NearestStep(axis int) *Node {
	t := n.Table()
	if t == nil || t.degree != int(Step) || t.name == "" || t.Breaks(axis) == nil {
		return nil
	}
	b, x := t.breaks[axis](), n.Args[axis]
	step := b.nearest.Call(x)
	return x.Less(step).If(n.withArgument(axis, b.before.Call(x)), n.withArgument(axis, step))
}

// Pieces returns the polynomial that a call of a table equals before each of its Breaks along an axis, and last the one after them.
func (n *Node) Pieces(axis int) []*Node {
	t, g := n.Table(), n.graph
	pieces := []*Node{n.withArgument(axis, g.Const(-infinity))}
	for _, x := range t.Breaks(axis) {
		if x == t.knots[axis][len(t.knots[axis])-1] {
			return append(pieces, n.withArgument(axis, g.Const(infinity)))
		}
		args, taylor := slices.Clone(n.Args), g.Const(0)
		args[axis] = g.Const(x)
		for power := t.degree - t.orders[axis]; power >= 0; power-- {
			orders := t.orders
			orders[axis] += power
			taylor = t.derivative(orders).Call(args...).Add(taylor.Mul(n.Args[axis].Plus(-x)).Scale(1 / float64(power+1)))
		}
		pieces = append(pieces, taylor)
	}
	return pieces
}
