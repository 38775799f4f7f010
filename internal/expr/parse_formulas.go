package expr

import "math"

// formula returns a built-in that is written with other operations, element by element.
func formula(arguments int, write func(x ...*Node) *Node) function {
	return function{arguments: arguments, build: func(r *Resolver, s *Syntax, _ Op, args []Value) Value {
		return r.spread(s, false, args, func(x ...*Node) *Node {
			n := write(x...)
			r.noteOrigins(s, n, x)
			return n
		})
	}}
}

// noteOrigins names s as the origin of the nodes that a formula has made of its arguments.
func (r *Resolver) noteOrigins(s *Syntax, root *Node, args []*Node) {
	postorder(root, func(n *Node) bool {
		for _, arg := range args {
			if n == arg {
				return false
			}
		}
		return r.Origins != nil && r.Origins[n] == nil && (n == root || len(n.Args) > 0)
	}, func(n *Node) { r.Origins[n] = s })
}

func normCDF(x ...*Node) *Node { return Apply(Erfc, x[0].Scale(-1/math.Sqrt2)).Scale(0.5) }

func normPDF(x ...*Node) *Node {
	return Apply(Exp, x[0].Mul(x[0]).Scale(-0.5)).Scale(1 / (math.Sqrt2 * math.SqrtPi))
}

func logit(p ...*Node) *Node { return Apply(Log, p[0]).Sub(Apply(Log1p, p[0].Neg())) }

func ceil(x ...*Node) *Node { return Apply(Floor, x[0].Neg()).Neg() }

// round takes halves away from zero. Adding 0.5 itself would carry the number just below 0.5 up to 1.
func round(x ...*Node) *Node {
	return Apply(Sign, x[0]).Mul(Apply(Floor, x[0].Abs().Plus(math.Nextafter(0.5, 0))))
}

// mod has the sign of the divisor. Division by a constant is a product, which may fall just short of a whole quotient.
func mod(x ...*Node) *Node {
	const shortfall = 0x1p-51
	quotient, zero := x[0].Div(x[1]), x[0].graph.Const(0)
	rest := x[0].Sub(x[1].Mul(Apply(Floor, quotient.Add(quotient.Abs().Scale(shortfall)))))
	return x[1].Less(zero).If(rest.Min(zero), rest.Max(zero))
}

func clip(x ...*Node) *Node { return x[0].Max(x[1]).Min(x[2]) }

func hypot(x ...*Node) *Node {
	if x[0].Op == Const && x[1].Op == Const {
		return x[0].graph.Const(math.Hypot(x[0].Value, x[1].Value))
	}
	return Apply(Sqrt, x[0].Mul(x[0]).Add(x[1].Mul(x[1])))
}

// logarithm returns the logarithm to a base. That of a constant power of the base is whole, so that it may serve as a count.
func logarithm(base float64) func(x ...*Node) *Node {
	return func(x ...*Node) *Node {
		n := Apply(Log, x[0]).Scale(1 / math.Log(base))
		if whole := math.Round(n.Value); n.Op == Const && math.Pow(base, whole) == x[0].Value {
			return n.graph.Const(whole)
		}
		return n
	}
}
