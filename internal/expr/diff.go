package expr

import "math"

// Diff returns the derivative of n in the variable x. At a kink it is one of the one-sided derivatives.
func (n *Node) Diff(x *Node) *Node {
	zero := n.graph.Const(0)
	if !n.Uses(x.vars) {
		return zero
	}
	var done nodeTable[*Node]
	done.set(x, n.graph.Const(1))
	diff := func(m *Node) *Node {
		if d, ok := done.get(m); ok {
			return d
		}
		return zero
	}
	postorder(n,
		func(m *Node) bool { return m.Uses(x.vars) && !done.has(m) },
		func(m *Node) { done.set(m, derivative(m, diff)) })
	return diff(n)
}

func derivative(n *Node, d func(*Node) *Node) *Node {
	if t := n.Table(); t != nil {
		return t.diff(n, d)
	}
	a, b := n.Args[0], n.Args[len(n.Args)-1]
	switch n.Op {
	case Add, Sub:
		return Apply(n.Op, d(a), d(b))
	case Mul:
		if a == b {
			return a.Mul(d(a)).Scale(2)
		}
		if b.Op == Log && b.Args[0] == a { // a·(1/a) would be NaN at 0, and has loose bounds near it
			return b.Plus(1).Mul(d(a))
		}
		return d(a).Mul(b).Add(a.Mul(d(b)))
	case Div:
		return d(a).Sub(n.Mul(d(b))).Div(b)
	case Pow:
		return b.Mul(Apply(Pow, a, b.Plus(-1))).Mul(d(a)).Add(n.Mul(Apply(Log, a)).Mul(d(b)))
	case Min:
		return a.Less(b).If(d(a), d(b))
	case Max:
		return a.Less(b).If(d(b), d(a))
	case Atan2:
		return b.Mul(d(a)).Sub(a.Mul(d(b))).Div(a.Mul(a).Add(b.Mul(b)))
	case Polygamma:
		return Apply(Polygamma, a, b.Plus(1)).Mul(d(a))
	case If:
		return a.If(d(n.Args[1]), d(b))
	}
	return slope(n, a).Mul(d(a))
}

// slope returns the derivative of the function n in its one argument a. Steps are flat.
func slope(n, a *Node) *Node {
	g := n.graph
	one := g.Const(1)
	switch n.Op {
	case Neg:
		return g.Const(-1)
	case Abs:
		return Apply(Sign, a)
	case Sqrt:
		return g.Const(0.5).Div(n)
	case Exp:
		return n
	case Log:
		return one.Div(a)
	case Sin:
		return Apply(Cos, a)
	case Cos:
		return Apply(Sin, a).Neg()
	case Tan:
		return n.Mul(n).Plus(1)
	case Sinh:
		return Apply(Cosh, a)
	case Cosh:
		return Apply(Sinh, a)
	case Tanh:
		return one.Sub(n.Mul(n))
	case Asin:
		return one.Div(Apply(Sqrt, one.Sub(a.Mul(a))))
	case Acos:
		return g.Const(-1).Div(Apply(Sqrt, one.Sub(a.Mul(a))))
	case Atan:
		return one.Div(a.Mul(a).Plus(1))
	case Log1p:
		return one.Div(a.Plus(1))
	case Expm1:
		return Apply(Exp, a)
	case Logistic:
		return n.Mul(Apply(Logistic, a.Neg()))
	case Softplus:
		return Apply(Logistic, a)
	case Gamma:
		return n.Mul(Apply(Polygamma, a, g.Const(0)))
	case LogGamma:
		return Apply(Polygamma, a, g.Const(0))
	case NormInv:
		return Apply(Exp, n.Mul(n).Scale(0.5)).Scale(math.Sqrt2 * math.SqrtPi)
	case Erfc:
		return Apply(Exp, a.Mul(a).Neg()).Scale(-2 / math.SqrtPi)
	case Erf:
		return Apply(Exp, a.Mul(a).Neg()).Scale(2 / math.SqrtPi)
	}
	return g.Const(0)
}
