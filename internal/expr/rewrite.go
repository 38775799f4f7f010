package expr

import "math"

// postorder visits the nodes under root that enter accepts, arguments first.
// It keeps its own stack, since a long sum is as deep as it is long.
func postorder(root *Node, enter func(*Node) bool, visit func(*Node)) {
	if !enter(root) {
		return
	}
	type frame struct {
		node *Node
		next int
	}
	stack := append(make([]frame, 0, 32), frame{node: root})
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if top.next == len(top.node.Args) {
			stack = stack[:len(stack)-1]
			visit(top.node)
			continue
		}
		arg := top.node.Args[top.next]
		if top.next++; enter(arg) {
			stack = append(stack, frame{node: arg})
		}
	}
}

// Walk visits each distinct node under the roots once, arguments first.
func Walk(visit func(*Node), roots ...*Node) {
	var seen nodeTable[struct{}]
	for _, root := range roots {
		postorder(root, func(n *Node) bool { return seen.set(n, struct{}{}) }, visit)
	}
}

// Rewriter returns a function that rebuilds an expression from the top down.
// Where replace returns a node it stands in, unvisited; where it returns nil the arguments are rewritten.
// Calls share their work.
func Rewriter(replace func(*Node) *Node) func(*Node) *Node {
	var done nodeTable[*Node]
	enter := func(n *Node) bool {
		if done.has(n) {
			return false
		}
		m := replace(n)
		if m != nil {
			done.set(n, m)
		}
		return m == nil
	}
	rebuild := func(n *Node) {
		var args [MaxArity]*Node
		for i, a := range n.Args {
			args[i], _ = done.get(a)
		}
		if args == n.args {
			done.set(n, n)
		} else {
			done.set(n, Apply(n.Op, args[:len(n.Args)]...))
		}
	}
	return func(n *Node) *Node {
		postorder(n, enter, rebuild)
		m, _ := done.get(n)
		return m
	}
}

// Substitution returns a function that replaces each key of with by its value.
func Substitution(with map[*Node]*Node) func(*Node) *Node {
	return Rewriter(func(n *Node) *Node { return with[n] })
}

// Eval evaluates n at one point, slowly. A variable that at lacks is NaN.
func (n *Node) Eval(at map[*Node]float64) float64 {
	if n.Op == Const {
		return n.Value
	}
	return n.Values(at)[n]
}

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
			var x [MaxArity]float64
			for i, a := range m.Args {
				x[i] = values[a]
			}
			values[m] = m.graph.apply(m.Op, x)
		}
	}, n)
	return values
}
