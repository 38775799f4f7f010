package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A curvature holds the conditions on the inputs under which an expression is proven convex, or concave, in the actions.
// Both include that it is defined inside their ranges.
type curvature struct{ convex, concave *node }

func (c curvature) or(d curvature) curvature {
	return curvature{either(c.convex, d.convex), either(c.concave, d.concave)}
}

func (c curvature) plus(d curvature) curvature {
	return curvature{both(c.convex, d.convex), both(c.concave, d.concave)}
}

func (c curvature) where(condition *node) curvature { return c.plus(curvature{condition, condition}) }

func (c curvature) times(k *node) curvature {
	if c.convex == c.concave {
		return c
	}
	return c.where(notNegative(k)).or(curvature{c.concave, c.convex}.where(notNegative(k.Neg())))
}

func notNegative(n *node) *node {
	if nonnegative(n) {
		return n.Graph().Const(1)
	}
	return expr.Apply(expr.LessEqual, n.Graph().Const(0), n)
}

// convex returns the condition under which the cost and the limits are convex, so that a local minimum is global.
func (t task) convex() *node {
	g := t.cost.Graph()
	c := &convexity{task: t, set: t.vars(), yes: g.Const(1), no: g.Const(0), done: map[*node]curvature{}}
	c.ranges = t.ranges()
	all := c.of(t.cost).convex
	for _, limit := range t.limits {
		all = both(all, c.of(limit).convex)
	}
	return all
}

// A convexity applies the composition rules of disciplined convex programming (Grant, Boyd and Ye, 2006).
type convexity struct {
	task
	set     expr.Set
	ranges  map[*node][2]*node
	yes, no *node
	done    map[*node]curvature
}

func (c *convexity) of(n *node) curvature {
	if n.Op == expr.Var || !n.Uses(c.set) {
		return curvature{c.yes, c.yes}
	}
	found, ok := c.done[n]
	if ok {
		return found
	}
	if terms := expr.Summands(n, c.set); len(terms) == 1 && terms[0].Factor == n {
		found = c.ofFunction(n).or(c.ofMonomial(n))
	} else {
		found = c.ofSum(terms)
	}
	c.done[n] = found
	return found
}

// ofSum judges each term alone, and the quadratic ones together as well.
func (c *convexity) ofSum(terms []expr.Term) curvature {
	others, squares, sum := curvature{c.yes, c.yes}, curvature{c.yes, c.yes}, c.no
	for _, term := range terms {
		own := c.of(term.Factor).times(term.Coef)
		if term.Factor.Op == expr.Mul && c.isAffine(term.Factor.Args[0]) && c.isAffine(term.Factor.Args[1]) {
			squares, sum = squares.plus(own), sum.Add(term.Coef.Mul(term.Factor))
		} else {
			others = others.plus(own)
		}
	}
	if !squares.convex.Is(1) && !squares.concave.Is(1) && others != (curvature{c.no, c.no}) {
		squares = squares.or(curvature{c.semidefinite(sum), c.semidefinite(sum.Neg())})
	}
	return others.plus(squares)
}

func (c *convexity) isAffine(n *node) bool { return c.of(n) == curvature{c.yes, c.yes} }

// pivotMargin is the share of a diagonal entry within which a pivot of a factorization is rounding error.
const pivotMargin = 1e-13

func (c *convexity) semidefinite(sum *node) *node {
	used := slices.DeleteFunc(slices.Clone(c.actions), func(a factor) bool { return !sum.Uses(a.Vars[0].Vars()) })
	q, ok := task{actions: used, cost: sum}.quadratic()
	if !ok || len(used) == 0 {
		return c.no
	}
	for i, row := range q.h {
		row[i] = row[i].Scale(1 + pivotMargin).Plus(math.SmallestNonzeroFloat64)
	}
	return factorize(q.h).definite()
}

// signs returns the conditions under which n is never below 0, and never above it.
func (c *convexity) signs(n *node) (above, below *node) {
	lo, hi := expr.Enclose(n, c.ranges)
	return notNegative(lo), notNegative(hi.Neg())
}

// compose returns the curvature of φ(u), given that of φ and where it is rising or falling.
func (c *convexity) compose(outer curvature, rising, falling, u *node) curvature {
	inner := c.of(u)
	affine := both(inner.convex, inner.concave)
	return outer.plus(inner.where(rising).or(curvature{inner.concave, inner.convex}.where(falling)).or(curvature{affine, affine}))
}

func (c *convexity) ofFunction(n *node) curvature {
	u, last := n.Args[0], n.Args[len(n.Args)-1]
	convex, concave := curvature{c.yes, c.no}, curvature{c.no, c.yes}
	switch {
	case n.Op == expr.Max:
		return convex.plus(c.of(u)).plus(c.of(last))
	case n.Op == expr.Min:
		return concave.plus(c.of(u)).plus(c.of(last))
	case n.Op == expr.If && !u.Uses(c.set):
		yes, no := c.of(n.Args[1]), c.of(last)
		return curvature{u.If(yes.convex, no.convex), u.If(yes.concave, no.concave)}
	case n.Op == expr.Exp:
		return c.compose(convex, c.yes, c.no, u)
	case n.Op == expr.Abs, n.Op == expr.Cosh, n.Op == expr.Mul && u == last,
		n.Op == expr.Pow && last.Op == expr.Const && last.Value > 0 && isWhole(last.Value/2):
		above, below := c.signs(u)
		return c.compose(convex, above, below, u)
	case n.Op == expr.Log:
		above, _ := c.signs(u)
		return c.compose(concave.where(above), c.yes, c.no, u)
	case n.Op == expr.Sqrt:
		return convex.where(c.sumOfSquares(u))
	case n.Op == expr.Mul && last.Op == expr.Log && last.Args[0] == u: // entropy
		above, _ := c.signs(u)
		return c.compose(convex.where(above), c.no, c.no, u)
	}
	return curvature{c.no, c.no}
}

// sumOfSquares returns the condition under which n is the square of a Euclidean norm of affine functions.
func (c *convexity) sumOfSquares(n *node) *node {
	switch {
	case !n.Uses(c.set):
		return notNegative(n)
	case n.Op == expr.Mul && n.Args[0] == n.Args[1] && c.isAffine(n.Args[0]):
		return c.yes
	case n.Op == expr.Add, n.Op == expr.Mul && (!n.Args[0].Uses(c.set) || !n.Args[1].Uses(c.set)):
		return both(c.sumOfSquares(n.Args[0]), c.sumOfSquares(n.Args[1]))
	}
	return c.no
}

// A powers is coef·Π bases^exponents, if no base is negative and the condition valid holds.
type powers struct {
	coef, valid *node
	bases       []*node
	exponents   []float64
}

// gather multiplies m by n^p.
func (c *convexity) gather(m *powers, n *node, p float64) {
	switch {
	case !n.Uses(c.set):
		if m.coef = m.coef.Mul(n.Power(p)); !isWhole(p) {
			m.valid = both(m.valid, notNegative(n))
		}
	case n.Op == expr.Mul && n.Args[0] == n.Args[1]:
		c.gather(m, n.Args[0], 2*p)
	case n.Op == expr.Mul:
		c.gather(m, n.Args[0], p)
		c.gather(m, n.Args[1], p)
	case n.Op == expr.Div:
		c.gather(m, n.Args[0], p)
		c.gather(m, n.Args[1], -p)
	case n.Op == expr.Sqrt:
		c.gather(m, n.Args[0], p/2)
	case n.Op == expr.Pow && n.Args[1].Op == expr.Const:
		c.gather(m, n.Args[0], p*n.Args[1].Value)
	case slices.Contains(m.bases, n):
		m.exponents[slices.Index(m.bases, n)] += p
	default:
		m.bases, m.exponents = append(m.bases, n), append(m.exponents, p)
	}
}

// ofMonomial judges a product of powers, such as a Cobb-Douglas utility. It is concave if the exponents are positive and
// add up to at most 1. It is convex if all are negative, or if one alone is positive and they add up to at least 1.
func (c *convexity) ofMonomial(n *node) curvature {
	m := powers{coef: c.yes, valid: c.yes}
	if c.gather(&m, n, 1); slices.Contains(m.bases, n) {
		return curvature{c.no, c.no}
	}
	shape, total, positives := curvature{c.yes, c.yes}, 0.0, 0
	for i, base := range m.bases {
		above, _ := c.signs(base)
		if own := c.of(base); m.exponents[i] > 0 {
			shape, positives = shape.plus(own).where(above), positives+1
		} else {
			shape = shape.plus(curvature{own.concave, c.no}).where(above)
		}
		total += m.exponents[i]
	}
	if positives > 1 || positives == 1 && total < 1-rounding {
		shape.convex = c.no
	}
	if total > 1+rounding {
		shape.concave = c.no
	}
	return shape.where(m.valid).times(m.coef)
}
