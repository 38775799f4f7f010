package expr

import "slices"

// A Term is Coef·Factor, where only Factor mentions the variables of interest.
type Term struct {
	Coef, Factor *Node
	Atoms        []*Node // from Expander: the nodes whose product is Factor, with repeats
}

// Summands splits the part of n that depends on vars into terms. It distributes free factors over sums, and expands
// nothing else, so no cancellation arises that n does not have. The part free of vars is dropped.
func Summands(n *Node, vars Set) []Term {
	var order []*Node
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(m *Node) {
		if seen[m] || !m.Uses(vars) {
			return
		}
		seen[m] = true
		if isLinear(m, vars) {
			for _, a := range m.Args {
				visit(a)
			}
		}
		order = append(order, m)
	}
	visit(n)

	// Coefficients flow from the root down, so a shared subexpression is split once.
	coef := map[*Node]*Node{n: n.graph.Const(1)}
	var terms []Term
	for _, m := range slices.Backward(order) {
		if !isLinear(m, vars) {
			if !coef[m].Is(0) {
				terms = append(terms, Term{Coef: coef[m], Factor: m})
			}
			continue
		}
		for i, a := range m.Args {
			if !a.Uses(vars) {
				continue
			}
			c := passDown(m, i, coef[m])
			if earlier, ok := coef[a]; ok {
				c = earlier.Add(c)
			}
			coef[a] = c
		}
	}
	slices.Reverse(terms)
	return terms
}

// isLinear reports whether n is linear in those of its arguments that mention vars.
func isLinear(n *Node, vars Set) bool {
	switch n.Op {
	case Add, Sub, Neg:
		return true
	case Mul:
		return !n.Args[0].Uses(vars) || !n.Args[1].Uses(vars)
	case Div:
		return !n.Args[1].Uses(vars)
	}
	return false
}

// passDown returns the coefficient of argument i in c·n, for a linear n.
func passDown(n *Node, i int, c *Node) *Node {
	switch {
	case n.Op == Neg, n.Op == Sub && i == 1:
		return c.Neg()
	case n.Op == Mul:
		return c.Mul(n.Args[1-i])
	case n.Op == Div:
		return c.Div(n.Args[1])
	}
	return c
}

const (
	maxProducts = 1 << 14 // of terms, in expanding one product
	maxPower    = 8       // that is expanded
)

// Expander returns a function that writes an expression as a polynomial in atoms: the variables of vars, the functions of
// them that are not sums or products, and the nodes that keep accepts. keep may be nil. The term free of vars has the
// Factor 1. Calls share their work, and give one Factor to one monomial.
func Expander(vars Set, keep func(*Node) bool) func(*Node) []Term {
	e := &expander{vars: vars, keep: keep, done: map[*Node][]Term{}, rank: map[*Node]int{}}
	return e.expand
}

type expander struct {
	vars Set
	keep func(*Node) bool
	done map[*Node][]Term
	rank map[*Node]int // the order of atoms within a monomial
}

func (e *expander) expand(n *Node) []Term {
	if !n.Uses(e.vars) {
		return []Term{{Coef: n, Factor: n.graph.Const(1)}}
	}
	terms, ok := e.done[n]
	if ok {
		return terms
	}
	if e.keep == nil || !e.keep(n) {
		terms, ok = e.open(n)
	}
	if !ok {
		terms = e.atom(n)
	}
	e.done[n] = terms
	return terms
}

func (e *expander) atom(n *Node) []Term {
	if _, ok := e.rank[n]; !ok {
		e.rank[n] = len(e.rank)
	}
	return []Term{{n.graph.Const(1), n, []*Node{n}}}
}

func (e *expander) open(n *Node) ([]Term, bool) {
	switch {
	case isLinear(n, e.vars):
		var terms []Term
		for i, a := range n.Args {
			if !a.Uses(e.vars) && (n.Op == Mul || n.Op == Div) {
				continue
			}
			for _, t := range e.expand(a) {
				t.Coef = passDown(n, i, t.Coef)
				terms = append(terms, t)
			}
		}
		return collect(terms), true
	case n.Op == Mul:
		return e.multiply(e.expand(n.Args[0]), e.expand(n.Args[1]))
	case n.Op == Div && !n.Args[0].Is(1):
		return e.multiply(e.expand(n.Args[0]), e.atom(n.graph.Const(1).Div(n.Args[1])))
	case n.Op == Pow && n.Args[1].Op == Const:
		return e.power(n.Args[0], n.Args[1].Value)
	case n.Op == If && !n.Args[0].Uses(e.vars):
		return e.branches(n)
	}
	return nil, false
}

func (e *expander) power(base *Node, p float64) (terms []Term, ok bool) {
	if p < 2 || p > maxPower || p != float64(int(p)) {
		return nil, false
	}
	terms, ok = e.expand(base), true
	for k := 1; k < int(p) && ok; k++ {
		terms, ok = e.multiply(terms, e.expand(base))
	}
	return terms, ok
}

// branches moves a free condition into the coefficients. That is safe only for atoms that cannot be NaN.
func (e *expander) branches(n *Node) ([]Term, bool) {
	var terms []Term
	zero := n.graph.Const(0)
	for i, branch := range n.Args[1:] {
		for _, t := range e.expand(branch) {
			if slices.ContainsFunc(t.Atoms, func(a *Node) bool { return a.Op != Var }) {
				return nil, false
			}
			arms := [2]*Node{zero, zero}
			arms[i] = t.Coef
			t.Coef = n.Args[0].If(arms[0], arms[1])
			terms = append(terms, t)
		}
	}
	return collect(terms), true
}

func (e *expander) multiply(left, right []Term) ([]Term, bool) {
	if len(left)*len(right) > maxProducts {
		return nil, false
	}
	var terms []Term
	for _, l := range left {
		for _, r := range right {
			t := Term{l.Coef.Mul(r.Coef), l.Coef.graph.Const(1), slices.Concat(l.Atoms, r.Atoms)}
			if len(t.Atoms) > 2*maxPower {
				return nil, false
			}
			slices.SortFunc(t.Atoms, func(a, b *Node) int { return e.rank[a] - e.rank[b] })
			for _, a := range t.Atoms {
				t.Factor = t.Factor.Mul(a)
			}
			terms = append(terms, t)
		}
	}
	return collect(terms), true
}

// collect adds up the terms that have one Factor, in place.
func collect(terms []Term) []Term {
	at := make(map[*Node]int, len(terms))
	out := terms[:0]
	for _, t := range terms {
		if i, ok := at[t.Factor]; ok {
			out[i].Coef = out[i].Coef.Add(t.Coef)
			continue
		}
		at[t.Factor] = len(out)
		out = append(out, t)
	}
	return slices.DeleteFunc(out, func(t Term) bool { return t.Coef.Is(0) })
}

// Detacher returns a function that pulls the other variables out of functions of vars, where an identity allows it:
// exp, sin and cos of a sum, and log and powers of a product whose factor in vars satisfies nonnegative.
func Detacher(vars Set, nonnegative func(*Node) bool) func(*Node) *Node {
	expand := Expander(vars, func(n *Node) bool { return n.vars.Within(vars) })
	return Rewriter(func(n *Node) *Node {
		if !n.Uses(vars) || n.vars.Within(vars) {
			return n
		}
		switch n.Op {
		case Exp, Sin, Cos:
			if own, free := splitSum(expand(n.Args[0]), vars); own != nil {
				return ofSum(n.Op, own, free)
			}
		case Log, Sqrt, Pow:
			terms := expand(n.Args[0])
			if len(terms) == 1 && terms[0].Factor.vars.Within(vars) && nonnegative(terms[0].Factor) {
				return ofProduct(n, terms[0].Factor, terms[0].Coef)
			}
		}
		return nil
	})
}

// splitSum returns the terms as a function of vars alone plus one free of them, or nil.
func splitSum(terms []Term, vars Set) (own, free *Node) {
	if len(terms) == 0 {
		return nil, nil
	}
	own = terms[0].Coef.graph.Const(0)
	free = own
	for _, t := range terms {
		switch term := t.Coef.Mul(t.Factor); {
		case !term.Uses(vars):
			free = free.Add(term)
		case term.vars.Within(vars):
			own = own.Add(term)
		default:
			return nil, nil
		}
	}
	return own, free
}

func ofSum(op Op, a, x *Node) *Node {
	switch op {
	case Sin:
		return Apply(Sin, a).Mul(Apply(Cos, x)).Add(Apply(Cos, a).Mul(Apply(Sin, x)))
	case Cos:
		return Apply(Cos, a).Mul(Apply(Cos, x)).Sub(Apply(Sin, a).Mul(Apply(Sin, x)))
	}
	return Apply(Exp, a).Mul(Apply(Exp, x))
}

// ofProduct returns the function n of a·x, or nil if its exponent varies.
func ofProduct(n, a, x *Node) *Node {
	switch {
	case n.Op == Log:
		return Apply(Log, a).Add(Apply(Log, x))
	case n.Op == Sqrt:
		return Apply(Sqrt, a).Mul(Apply(Sqrt, x))
	case n.Args[1].Op == Const:
		return a.Power(n.Args[1].Value).Mul(x.Power(n.Args[1].Value))
	}
	return nil
}
