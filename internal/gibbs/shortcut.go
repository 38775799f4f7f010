package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// maxCoupledPieces limits the pieces that are each minimized at every point.
const maxCoupledPieces = 12

// byPieces serves actions that only kinks couple, as upwinding does. Each smooth piece is minimized directly, and
// the best of those actions is proven where its cost meets a lower bound.
func (p *plan) byPieces(t task) (values []*node, proven *node) {
	cost, kinked, whole := t.cost, t.vars(), func(piece *node) *node { return piece }
	if c, ok := p.coupling(t); ok { // a kink in one action is left to its closed form
		cost, kinked, whole = c.task.cost, c.total.Vars(), func(piece *node) *node { return at(piece, c.total, c.sum) }
	}
	pieces, ok := piecesOf(cost, kinked)
	open := func(piece *node) bool {
		return slices.ContainsFunc(task{actions: t.actions, cost: whole(piece)}.groups(), func(g task) bool {
			_, quadratic := g.quadratic()
			return !quadratic && !g.isClosed()
		})
	}
	if !ok || len(t.limits) > 0 || len(pieces) < 2 || len(pieces) > maxCoupledPieces || slices.ContainsFunc(pieces, open) {
		return nil, p.g.Const(0)
	}
	floor := map[*node]*node{}
	var least *node
	for _, piece := range pieces {
		trial, rename := p.rename(task{actions: t.actions, cost: whole(piece)})
		solved := p.minimizePiece(trial)
		found := p.resolve(append([]*node{trial.cost, rename(t.cost)}, variables(trial.actions)...)...)
		floor[piece] = solved.If(found[0], p.g.Const(math.Inf(-1)))
		if least == nil {
			least, values = found[1], found[2:]
		}
		better := found[1].Less(least)
		least = found[1].Min(least)
		for i := range values {
			values[i] = better.If(found[2+i], values[i])
		}
	}
	return values, expr.Apply(expr.LessEqual, least, p.lowerBound(cost, kinked, floor).Add(least.Abs().Scale(settledCost)))
}

// minimizePiece chooses actions whose groups are closed forms or quadratics, and returns where they are proven best.
func (p *plan) minimizePiece(t task) (proven *node) {
	proven = p.g.Const(1)
	for _, group := range t.groups() {
		if group.isClosed() || group.enumerable() {
			p.minimizeGroup(group)
			continue
		}
		values, solved := p.byActiveSet(group)
		if values == nil {
			values = group.middle()
		}
		p.bindAll(variables(group.actions), values)
		proven = both(proven, solved)
	}
	return proven
}

// lowerBound bounds n from the minima of its pieces. Where n is the greater of two functions, it is above both minima.
func (p *plan) lowerBound(n *node, vars expr.Set, floor map[*node]*node) *node {
	if bound, ok := floor[n]; ok {
		return bound
	}
	outermost, branches := outermostKink(n, vars)
	first := p.lowerBound(at(n, outermost, branches[0]), vars, floor)
	if outermost.Table() != nil {
		for _, branch := range branches[1:] {
			first = first.Min(p.lowerBound(at(n, outermost, branch), vars, floor))
		}
		floor[n] = first
		return first
	}
	second := p.lowerBound(at(n, outermost, branches[1]), vars, floor)
	greater, v := p.g.Const(0), p.fresh()
	if terms := expr.Summands(at(n, outermost, v), vars.Union(v.Vars())); !kinkAt(outermost).jumps {
		terms = slices.DeleteFunc(terms, func(t expr.Term) bool { return !t.Factor.Uses(v.Vars()) })
		if len(terms) == 1 && terms[0].Factor == v {
			if greater = positive(terms[0].Coef); outermost.Op == expr.Min {
				greater = negative(terms[0].Coef)
			}
		}
	}
	floor[n] = greater.If(first.Max(second), first.Min(second))
	return floor[n]
}

// byLinearSolve finds the vertex of a quadratic cost, which is proven where it is a minimum and inside the ranges.
func (p *plan) byLinearSolve(t task) (values []*node, proven *node) {
	q, ok := t.quadratic()
	if !ok {
		return nil, p.g.Const(0)
	}
	f := factorize(q.h)
	values, proven = f.solve(each(q.b, (*node).Neg)), f.definite()
	for i, a := range t.actions {
		proven = both(proven, expr.Apply(expr.Equal, a.clamp(values[i]), values[i]))
	}
	return values, proven
}
