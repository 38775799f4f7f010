package expr

import "math"

// Walk visits each distinct node under the roots once, arguments first.
func Walk(visit func(*Node), roots ...*Node) {
	seen := map[*Node]bool{}
	var walk func(*Node)
	walk = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, a := range n.Args {
			walk(a)
		}
		visit(n)
	}
	for _, n := range roots {
		walk(n)
	}
}

// Rewriter returns a function that rebuilds an expression from the top down.
// Where replace returns a node it stands in, unvisited; where it returns nil the arguments are rewritten.
// Calls share their work.
func Rewriter(replace func(*Node) *Node) func(*Node) *Node {
	done := map[*Node]*Node{}
	var rewrite func(*Node) *Node
	rewrite = func(n *Node) *Node {
		m, ok := done[n]
		if ok {
			return m
		}
		if m = replace(n); m == nil {
			m = n
			if len(n.Args) > 0 {
				var args [3]*Node
				for i, a := range n.Args {
					args[i] = rewrite(a)
				}
				m = Apply(n.Op, args[:len(n.Args)]...)
			}
		}
		done[n] = m
		return m
	}
	return rewrite
}

// Substitution returns a function that replaces each key of with by its value.
func Substitution(with map[*Node]*Node) func(*Node) *Node {
	return Rewriter(func(n *Node) *Node { return with[n] })
}

// Eval evaluates n at one point, slowly. A variable that at lacks is NaN.
func (n *Node) Eval(at map[*Node]float64) float64 { return n.Values(at)[n] }

// Values is Eval for n and every node under it.
func (n *Node) Values(at map[*Node]float64) map[*Node]float64 {
	values := map[*Node]float64{}
	Walk(func(m *Node) {
		switch m.Op {
		case Const:
			values[m] = m.Value
		case Var:
			x, ok := at[m]
			if !ok {
				x = math.NaN()
			}
			values[m] = x
		default:
			var x [3]float64
			for i, a := range m.Args {
				x[i] = values[a]
			}
			values[m] = m.Op.apply(x[0], x[1], x[2])
		}
	}, n)
	return values
}
