package expr

import "math"

// Enclose returns bounds on n as each key of ranges moves between its two ends. The bounds are expressions of the other
// variables. This is interval arithmetic: it is tight when each ranging variable appears once, and otherwise safe.
func Enclose(n *Node, ranges map[*Node][2]*Node) (lo, hi *Node) {
	var moving Set
	for v := range ranges {
		moving = moving.Union(v.vars)
	}
	done := map[*Node]zspan{}
	var enclose func(*Node) zspan
	enclose = func(m *Node) zspan {
		if !m.Uses(moving) {
			return zspan{m, m}
		}
		if r, ok := ranges[m]; ok {
			return zspan{r[0], r[1]}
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

// A zspan is an interval whose ends are expressions.
type zspan struct{ lo, hi *Node }

func fixedSpan(g *Graph, lo, hi float64) zspan { return zspan{g.Const(lo), g.Const(hi)} }

func spanOf(x, y *Node) zspan { return zspan{x.Min(y), x.Max(y)} }

func (s zspan) hull(t zspan) zspan { return zspan{s.lo.Min(t.lo), s.hi.Max(t.hi)} }

func (s zspan) rising(op Op) zspan { return zspan{Apply(op, s.lo), Apply(op, s.hi)} }

func (s zspan) clip(lo, hi float64) zspan {
	g := s.lo.graph
	return zspan{s.lo.Max(g.Const(lo)), s.hi.Min(g.Const(hi))}
}

func (s zspan) where(cond *Node, otherwise zspan) zspan {
	return zspan{cond.If(s.lo, otherwise.lo), cond.If(s.hi, otherwise.hi)}
}

func (s zspan) abs() zspan {
	return zspan{s.lo.Max(s.hi.Neg()).Max(s.lo.graph.Const(0)), s.lo.Neg().Max(s.hi)}
}

func encloseOp(n *Node, of func(*Node) zspan) zspan {
	g, a, b := n.graph, of(n.Args[0]), of(n.Args[len(n.Args)-1])
	switch n.Op {
	case Add, Min, Max:
		return zspan{Apply(n.Op, a.lo, b.lo), Apply(n.Op, a.hi, b.hi)}
	case Sub:
		return zspan{a.lo.Sub(b.hi), a.hi.Sub(b.lo)}
	case Mul:
		if n.Args[0] == n.Args[1] {
			a = a.abs()
			return zspan{a.lo.Mul(a.lo), a.hi.Mul(a.hi)}
		}
		return a.times(b)
	case Div:
		return a.times(b.inverse())
	case Pow:
		return a.power(b)
	case Atan2:
		return fixedSpan(g, -math.Pi, math.Pi)
	case Less, LessEqual:
		return zspan{Apply(n.Op, a.hi, b.lo), Apply(n.Op, a.lo, b.hi)}
	case Not, Equal, And, Or:
		return fixedSpan(g, 0, 1)
	case If:
		yes, size := of(n.Args[1]), a.abs()
		if a.lo == a.hi {
			return yes.where(a.lo, b)
		}
		return yes.where(size.lo, yes.hull(b).where(size.hi, b))
	}
	return a.function(n.Op)
}

func (s zspan) function(op Op) zspan {
	g := s.lo.graph
	switch op {
	case Neg:
		return zspan{s.hi.Neg(), s.lo.Neg()}
	case Abs:
		return s.abs()
	case Cosh:
		return s.abs().rising(op)
	case Sqrt, Log:
		return zspan{s.lo.Max(g.Const(0)), s.hi}.rising(op)
	case Asin:
		return s.clip(-1, 1).rising(op)
	case Acos:
		s = s.clip(-1, 1).rising(op)
		return zspan{s.hi, s.lo}
	case Sin, Cos:
		crest := 0.0
		if op == Sin {
			crest = math.Pi / 2
		}
		ends := spanOf(Apply(op, s.lo), Apply(op, s.hi))
		return zspan{s.crosses(crest+math.Pi, 2*math.Pi).If(g.Const(-1), ends.lo), s.crosses(crest, 2*math.Pi).If(g.Const(1), ends.hi)}
	case Tan:
		return fixedSpan(g, math.Inf(-1), math.Inf(1)).where(s.crosses(math.Pi/2, math.Pi), s.rising(op))
	}
	return s.rising(op)
}

// crosses is true where s holds one of the points at + k·period.
func (s zspan) crosses(at, period float64) *Node {
	turn := func(x *Node) *Node { return Apply(Floor, x.Plus(-at).Scale(1/period)) }
	return turn(s.lo).Less(turn(s.hi))
}

func (s zspan) times(t zspan) zspan {
	if t.lo == t.hi {
		s, t = t, s
	}
	by := func(x *Node) zspan {
		if x.Op == Const && x.Value < 0 {
			return zspan{endProduct(x, t.hi), endProduct(x, t.lo)}
		}
		if x.Op == Const {
			return zspan{endProduct(x, t.lo), endProduct(x, t.hi)}
		}
		return spanOf(endProduct(x, t.lo), endProduct(x, t.hi))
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

func (s zspan) inverse() zspan {
	g := s.lo.graph
	one, zero := g.Const(1), g.Const(0)
	if s.lo == s.hi {
		return zspan{one.Div(s.lo), one.Div(s.lo)}
	}
	below, above := Apply(Or, s.hi.Less(zero), Apply(LessEqual, zero, s.lo)), Apply(Or, zero.Less(s.lo), Apply(LessEqual, s.hi, zero))
	return zspan{below.If(one.Div(s.hi), g.Const(math.Inf(-1))), above.If(one.Div(s.lo), g.Const(math.Inf(1)))}
}

func (s zspan) power(t zspan) zspan {
	p := t.lo
	if p == t.hi && p.Op == Const && p.Value == math.Floor(p.Value) {
		if math.Mod(p.Value, 2) == 0 {
			s = s.abs()
		}
		s = zspan{s.lo.Power(math.Abs(p.Value)), s.hi.Power(math.Abs(p.Value))}
		if p.Value < 0 {
			return s.inverse()
		}
		return s
	}
	g := p.graph
	base := zspan{s.lo.Max(g.Const(0)), s.hi}
	corners := spanOf(Apply(Pow, base.lo, t.lo), Apply(Pow, base.hi, t.lo))
	corners = corners.hull(spanOf(Apply(Pow, base.lo, t.hi), Apply(Pow, base.hi, t.hi)))
	if p == t.hi && p.Op == Const {
		return corners
	}
	// An exponent that varies may be an integer, and then a negative base counts.
	return fixedSpan(g, math.Inf(-1), math.Inf(1)).where(s.lo.Less(g.Const(0)), corners)
}
