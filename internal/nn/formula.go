package nn

import "github.com/lehr-solver/lehr/internal/expr"

// Formula returns the network as an expression of its inputs.
func (n *Net) Formula(g *expr.Graph, inputs []*expr.Node) *expr.Node {
	layer := func(units int, from []*expr.Node, weights []float64, bias func(unit int) int) (h []*expr.Node) {
		for a := range units {
			terms := []*expr.Node{g.Const(n.Weights[bias(a)])}
			for k, x := range from {
				terms = append(terms, x.Scale(weights[k*units+a]))
			}
			h = append(h, expr.Apply(expr.Tanh, g.Sum(terms...)))
		}
		return h
	}
	var terms []*expr.Node
	first := layer(n.First, inputs, n.first, func(a int) int { return n.b1[a] })
	for a, h := range first {
		terms = append(terms, h.Scale(n.Weights[n.o1[a]]))
	}
	for b, h := range layer(n.Second, first, n.second, n.b2) {
		terms = append(terms, h.Scale(n.Weights[n.o2(b)]))
	}
	for j, monomial := range n.Terms {
		term := g.Const(1)
		for _, k := range monomial {
			term = term.Mul(inputs[k])
		}
		terms = append(terms, term.Scale(n.Weights[n.terms+j]))
	}
	return g.Sum(terms...)
}
