package expr

import "math"

// Enclose returns bounds on n as each key of ranges moves between its two ends. The bounds are expressions of the other
// variables. This is interval arithmetic: it is tight when each ranging variable appears once, and otherwise safe.
func Enclose(n *Node, ranges map[*Node][2]*Node) (lo, hi *Node) {
	var moving Set
	for v := range ranges {
		moving = moving.Union(v.vars)
	}
	done := map[*Node]extent{}
	var enclose func(*Node) extent
	enclose = func(m *Node) extent {
		if !m.Uses(moving) {
			return extent{m, m}
		}
		if r, ok := ranges[m]; ok {
			return extent{r[0], r[1]}
		}
		s, ok := done[m]
		if !ok {
			s = encloseOp(m, enclose)
			done[m] = s
		}
		return s
	}
	s := enclose(n)
	return s.lo, s.hi
}

// An extent is an interval whose ends are expressions.
type extent struct{ lo, hi *Node }

func fixedExtent(g *Graph, lo, hi float64) extent { return extent{g.Const(lo), g.Const(hi)} }

func extentOf(x, y *Node) extent { return extent{x.Min(y), x.Max(y)} }

func (s extent) hull(t extent) extent { return extent{s.lo.Min(t.lo), s.hi.Max(t.hi)} }

func (s extent) rising(op Op) extent { return extent{Apply(op, s.lo), Apply(op, s.hi)} }

func (s extent) clip(lo, hi float64) extent {
	g := s.lo.graph
	return extent{s.lo.Max(g.Const(lo)), s.hi.Min(g.Const(hi))}
}

func (s extent) where(cond *Node, otherwise extent) extent {
	return extent{cond.If(s.lo, otherwise.lo), cond.If(s.hi, otherwise.hi)}
}

func (s extent) abs() extent {
	return extent{s.lo.Max(s.hi.Neg()).Max(s.lo.graph.Const(0)), s.lo.Neg().Max(s.hi)}
}

func encloseOp(n *Node, of func(*Node) extent) extent {
	if t := n.Table(); t != nil {
		return t.enclose(n, of)
	}
	g, a, b := n.graph, of(n.Args[0]), of(n.Args[len(n.Args)-1])
	switch n.Op {
	case Add, Min, Max:
		return extent{Apply(n.Op, a.lo, b.lo), Apply(n.Op, a.hi, b.hi)}
	case Sub:
		return extent{a.lo.Sub(b.hi), a.hi.Sub(b.lo)}
	case Mul:
		if n.Args[0] == n.Args[1] {
			a = a.abs()
			return extent{a.lo.Mul(a.lo), a.hi.Mul(a.hi)}
		}
		return a.times(b)
	case Div:
		return a.times(b.inverse())
	case Pow:
		return a.power(b)
	case Atan2:
		return fixedExtent(g, -math.Pi, math.Pi)
	case Polygamma:
		if b.lo != b.hi {
			return fixedExtent(g, math.Inf(-1), math.Inf(1))
		}
		return extentOf(Apply(n.Op, a.lo.Max(g.Const(0)), b.lo), Apply(n.Op, a.hi, b.lo))
	case Less, LessEqual:
		return extent{Apply(n.Op, a.hi, b.lo), Apply(n.Op, a.lo, b.hi)}
	case Not, Equal, And, Or:
		return fixedExtent(g, 0, 1)
	case If:
		yes, size := of(n.Args[1]), a.abs()
		if a.lo == a.hi {
			return yes.where(a.lo, b)
		}
		return yes.where(size.lo, yes.hull(b).where(size.hi, b))
	}
	return a.function(n.Op)
}

func (s extent) function(op Op) extent {
	g := s.lo.graph
	switch op {
	case Neg:
		return extent{s.hi.Neg(), s.lo.Neg()}
	case Abs:
		return s.abs()
	case Cosh:
		return s.abs().rising(op)
	case Sqrt, Log:
		return extent{s.lo.Max(g.Const(0)), s.hi}.rising(op)
	case Log1p:
		return extent{s.lo.Max(g.Const(-1)), s.hi}.rising(op)
	case NormInv:
		return s.clip(0, 1).rising(op)
	case Erfc:
		return extent{s.hi, s.lo}.rising(op)
	case Gamma, LogGamma:
		return extent{Apply(op, g.Const(gammaDip).Max(s.lo).Min(s.hi)), Apply(op, s.lo.Max(g.Const(0))).Max(Apply(op, s.hi))}
	case Asin:
		return s.clip(-1, 1).rising(op)
	case Acos:
		s = s.clip(-1, 1).rising(op)
		return extent{s.hi, s.lo}
	case Sin, Cos:
		crest := 0.0
		if op == Sin {
			crest = math.Pi / 2
		}
		ends := extentOf(Apply(op, s.lo), Apply(op, s.hi))
		low, high := s.crosses(crest+math.Pi, 2*math.Pi), s.crosses(crest, 2*math.Pi)
		return extent{low.If(g.Const(-1), ends.lo), high.If(g.Const(1), ends.hi)}
	case Tan:
		return fixedExtent(g, math.Inf(-1), math.Inf(1)).where(s.crosses(math.Pi/2, math.Pi), s.rising(op))
	}
	return s.rising(op)
}

// crosses is true where s holds one of the points at + k·period.
func (s extent) crosses(at, period float64) *Node {
	turn := func(x *Node) *Node { return Apply(Floor, x.Plus(-at).Scale(1/period)) }
	return turn(s.lo).Less(turn(s.hi))
}

func (s extent) times(t extent) extent {
	if t.lo == t.hi {
		s, t = t, s
	}
	by := func(x *Node) extent {
		if x.Op == Const && x.Value < 0 {
			return extent{endProduct(x, t.hi), endProduct(x, t.lo)}
		}
		if x.Op == Const {
			return extent{endProduct(x, t.lo), endProduct(x, t.hi)}
		}
		return extentOf(endProduct(x, t.lo), endProduct(x, t.hi))
	}
	return by(s.lo).hull(by(s.hi))
}

// endProduct multiplies two ends of intervals, for which 0 times infinity is 0.
func endProduct(x, y *Node) *Node {
	zero := x.graph.Const(0)
	if x == zero || y == zero {
		return zero
	}
	p := x.Mul(y)
	for _, pair := range [][2]*Node{{x, y}, {y, x}} {
		if pair[1].Op != Const || math.IsInf(pair[1].Value, 0) {
			p = pair[0].If(p, zero)
		}
	}
	return p
}

func (s extent) inverse() extent {
	g := s.lo.graph
	one, zero := g.Const(1), g.Const(0)
	if s.lo == s.hi {
		return extent{one.Div(s.lo), one.Div(s.lo)}
	}
	below := Apply(Or, s.hi.Less(zero), Apply(LessEqual, zero, s.lo))
	above := Apply(Or, zero.Less(s.lo), Apply(LessEqual, s.hi, zero))
	return extent{below.If(one.Div(s.hi), g.Const(math.Inf(-1))), above.If(one.Div(s.lo), g.Const(math.Inf(1)))}
}

func (s extent) power(t extent) extent {
	p := t.lo
	if p == t.hi && p.Op == Const && p.Value == math.Floor(p.Value) {
		if math.Mod(p.Value, 2) == 0 {
			s = s.abs()
		}
		s = extent{s.lo.Power(math.Abs(p.Value)), s.hi.Power(math.Abs(p.Value))}
		if p.Value < 0 {
			return s.inverse()
		}
		return s
	}
	g := p.graph
	base := extent{s.lo.Max(g.Const(0)), s.hi}
	corners := extentOf(Apply(Pow, base.lo, t.lo), Apply(Pow, base.hi, t.lo))
	corners = corners.hull(extentOf(Apply(Pow, base.lo, t.hi), Apply(Pow, base.hi, t.hi)))
	if p == t.hi && p.Op == Const {
		return corners
	}
	// An exponent that varies may be an integer, and then a negative base counts.
	return fixedExtent(g, math.Inf(-1), math.Inf(1)).where(s.lo.Less(g.Const(0)), corners)
}
