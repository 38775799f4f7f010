package expr

import "math"

// Apply returns op of the arguments, simplified. As on paper, 0 times anything is 0.
// The constant of a sum or product stands first, and division by a constant is a product.
func Apply(op Op, args ...*Node) *Node {
	var nodes [MaxArity]*Node
	var x [MaxArity]float64
	constant := true
	for i, a := range args {
		nodes[i], x[i] = a, a.Value
		constant = constant && a.Op == Const
	}
	g := args[0].graph
	if constant {
		return g.Const(g.apply(op, x))
	}
	if (op == Add || op == Mul) && nodes[1].Op == Const {
		nodes[0], nodes[1] = nodes[1], nodes[0]
	}
	if n := simplify(op, nodes[0], nodes[1], nodes[2]); n != nil {
		return n
	}
	return g.intern(op, nodes, 0)
}

func simplify(op Op, a, b, c *Node) *Node {
	switch op {
	case Neg:
		return simplifyNeg(a)
	case Abs:
		if a.Op == Neg || a.Op == Abs {
			return a.Args[0].Abs()
		}
	case Add:
		return simplifyAdd(a, b)
	case Sub:
		return simplifySub(a, b)
	case Mul:
		return simplifyMul(a, b)
	case Div:
		if a.Is(0) {
			return a
		}
		if b.Op == Const && isNormal(1/b.Value) {
			return a.Scale(1 / b.Value)
		}
	case Pow:
		return simplifyPow(a, b)
	case Min, Max:
		if a == b {
			return a
		}
	case If:
		if b == c || a.Op == Const && a.Value != 0 {
			return b
		}
		if a.Op == Const {
			return c
		}
	}
	return nil
}

func isNormal(x float64) bool { return math.Abs(x) >= 0x1p-1022 && !math.IsInf(x, 0) }

func isScaled(n *Node) bool { return n.Op == Mul && n.Args[0].Op == Const }

func simplifyNeg(a *Node) *Node {
	switch {
	case a.Op == Neg:
		return a.Args[0]
	case isScaled(a):
		return a.Args[1].Scale(-a.Args[0].Value)
	}
	return nil
}

func simplifyAdd(a, b *Node) *Node {
	switch {
	case a.Is(0):
		return b
	case b.Op == Neg:
		return a.Sub(b.Args[0])
	case a.Op == Neg:
		return b.Sub(a.Args[0])
	}
	return nil
}

func simplifySub(a, b *Node) *Node {
	switch {
	case a == b:
		return a.graph.Const(0)
	case b.Is(0):
		return a
	case a.Is(0):
		return b.Neg()
	case b.Op == Neg:
		return a.Add(b.Args[0])
	}
	return nil
}

func simplifyMul(a, b *Node) *Node {
	switch {
	case a.Is(0):
		return a
	case a.Is(1):
		return b
	case a.Is(-1):
		return b.Neg()
	case a.Op == Const && b.Op == Neg:
		return b.Args[0].Scale(-a.Value)
	case a.Op == Const && isScaled(b) && isNormal(a.Value*b.Args[0].Value):
		return b.Args[1].Scale(a.Value * b.Args[0].Value)
	}
	return nil
}

func simplifyPow(a, b *Node) *Node {
	switch {
	case b.Is(0):
		return a.graph.Const(1)
	case b.Is(1):
		return a
	case b.Is(2):
		return a.Mul(a)
	case b.Is(0.5):
		return Apply(Sqrt, a)
	}
	return nil
}
