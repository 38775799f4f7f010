package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// root returns the x at which n is 0, as an expression of the other variables, or nil if no closed form is found. It undoes one
// monotone operation after another, down to an expression that is affine in x. The result is NaN where there is no root.
//
// If loose, it also passes through min and max as if they took the argument that has x. A root may then be false.
func root(n, x *expr.Node, loose bool) *expr.Node {
	g, uses := n.Graph(), func(m *expr.Node) bool { return m.Uses(x.Vars()) }
	target := g.Const(0)
	for uses(n) {
		if slope := n.Diff(x); !uses(slope) && !slope.Is(0) && !slices.ContainsFunc(switches(n), uses) {
			return target.Sub(expr.Substitution(map[*expr.Node]*expr.Node{x: g.Const(0)})(n)).Div(slope)
		}
		first, last := n.Args[0], n.Args[len(n.Args)-1]
		inner, other := first, last
		if !uses(first) {
			inner, other = last, first
		}
		switch op := n.Op; {
		case len(n.Args) > 1 && uses(other):
			return nil
		case op == expr.Neg:
			target = target.Neg()
		case op == expr.Exp:
			target = expr.Apply(expr.Log, target)
		case op == expr.Log:
			target = expr.Apply(expr.Exp, target)
		case op == expr.Sqrt:
			target = target.Less(g.Const(0)).If(g.Const(math.NaN()), target.Mul(target))
		case op == expr.Add:
			target = target.Sub(other)
		case op == expr.Sub && inner == first:
			target = target.Add(other)
		case op == expr.Sub:
			target = other.Sub(target)
		case op == expr.Mul:
			target = target.Div(other)
		case op == expr.Div && inner == first:
			target = target.Mul(other)
		case op == expr.Pow && inner == first && other.Op == expr.Const && other.Value != math.Round(other.Value):
			target = target.Power(1 / other.Value)
		case loose && (op == expr.Min || op == expr.Max):
		default:
			return nil
		}
		n = inner
	}
	return nil
}

// switches returns the expressions whose roots are the kinks and jumps of some others. For a floor that is its argument,
// which switches at every whole number.
func switches(of ...*expr.Node) (all []*expr.Node) {
	expr.Walk(func(n *expr.Node) {
		switch n.Op {
		case expr.Min, expr.Max, expr.Less, expr.LessEqual, expr.Equal:
			all = append(all, n.Args[0].Sub(n.Args[1]))
		case expr.Abs, expr.Sign, expr.Floor:
			all = append(all, n.Args[0])
		}
		for k := 0; n.Table() != nil && k < len(n.Args); k++ {
			if breaks := n.Table().Breaks(k); len(breaks) <= mostKnots {
				for _, x := range breaks {
					all = append(all, n.Args[k].Plus(-x))
				}
			}
		}
	}, of...)
	return all
}

// mostKnots limits the breaks of a table that count as switches. More of them make a curve.
const mostKnots = 16

// mostSteps limits the steps of one floor at which a rule is split.
const mostSteps = 1000

// steps returns expressions that are 0 at the steps of each floor in some others, as x goes over a span.
func steps(x *expr.Node, span [2]float64, of ...*expr.Node) (all []*expr.Node) {
	expr.Walk(func(n *expr.Node) {
		if n.Op != expr.Floor || !n.Uses(x.Vars()) {
			return
		}
		at := func(y float64) *expr.Node {
			return expr.Substitution(map[*expr.Node]*expr.Node{x: x.Graph().Const(y)})(n.Args[0])
		}
		rise := at(span[1]).Sub(at(span[0]))
		if slope := n.Args[0].Diff(x); slope.Op == expr.Const {
			rise = slope.Scale(span[1] - span[0])
		}
		lowest := expr.Apply(expr.Floor, at(span[0]).Min(at(span[1])))
		for k := 1.0; rise.Op == expr.Const && k <= min(math.Abs(rise.Value)+1, mostSteps); k++ {
			all = append(all, n.Args[0].Sub(lowest.Plus(k)))
		}
	}, of...)
	return all
}

// centers returns expressions that are 0 in the middle of each peak or well of some others: a square under an exponential or
// in a denominator.
func centers(of ...*expr.Node) (all []*expr.Node) {
	expr.Walk(func(n *expr.Node) {
		if n.Op != expr.Exp && n.Op != expr.Div {
			return
		}
		expr.Walk(func(m *expr.Node) {
			if m.Op == expr.Mul && m.Args[0] == m.Args[1] {
				all = append(all, m.Args[0])
			}
		}, n.Args[len(n.Args)-1])
	}, of...)
	return all
}

// factors returns those of a product, which is 0 where one of them is.
func factors(n *expr.Node) []*expr.Node {
	switch n.Op {
	case expr.Neg:
		return factors(n.Args[0])
	case expr.Mul:
		return append(factors(n.Args[0]), factors(n.Args[1])...)
	}
	return []*expr.Node{n}
}

// rootsOf returns the different roots in x of some expressions that use none of the excluded variables.
func rootsOf(all []*expr.Node, x *expr.Node, excluded expr.Set) (roots []*expr.Node) {
	seen := map[*expr.Node]bool{nil: true}
	for _, n := range all {
		for _, factor := range factors(n) {
			if r := root(factor, x, true); !seen[r] && !r.Uses(excluded) {
				seen[r], roots = true, append(roots, r)
			}
		}
	}
	return roots
}

// magnitude returns the sum of the sizes of the terms of n, to which its rounding is in proportion.
func magnitude(n *expr.Node) *expr.Node {
	var of func(*expr.Node) *expr.Node
	of = expr.Rewriter(func(m *expr.Node) *expr.Node {
		switch m.Op {
		case expr.Add, expr.Mul:
			return nil
		case expr.Sub:
			return of(m.Args[0]).Add(of(m.Args[1]))
		case expr.Neg:
			return of(m.Args[0])
		}
		return m.Abs()
	})
	return of(n)
}

// defined returns the condition that n is a number.
func defined(n *expr.Node) *expr.Node { return expr.Apply(expr.Equal, n, n) }

// A hoister takes from expressions the parts that use none of some variables, so that they are computed once while those vary.
type hoister struct {
	rewrite func(*expr.Node) *expr.Node
	parts   []*expr.Node
	symbols []*expr.Node // that stand for the parts
}

func newHoister(name string, varying expr.Set) *hoister {
	h := &hoister{}
	h.rewrite = expr.Rewriter(func(n *expr.Node) *expr.Node {
		if n.Op == expr.Const || n.Uses(varying) {
			return nil
		}
		h.parts, h.symbols = append(h.parts, n), append(h.symbols, symbol(n.Graph(), name, len(h.parts)))
		return h.symbols[len(h.symbols)-1]
	})
	return h
}

func (h *hoister) all(nodes []*expr.Node) []*expr.Node {
	rewritten := make([]*expr.Node, len(nodes))
	for i, n := range nodes {
		rewritten[i] = h.rewrite(n)
	}
	return rewritten
}
