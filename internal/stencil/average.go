package stencil

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// averaged returns the problem with each jump in its coefficients averaged. Noise is averaged only if asked.
func averaged(p *problem.Problem, noise bool) *problem.Problem {
	average := Averager(p)
	return p.Rewrite(func(kind problem.Coefficient, n *expr.Node) *expr.Node {
		if kind == problem.NoiseCoefficient && !noise {
			return n
		}
		return average(n)
	})
}

// Averager returns a function that averages each jump of an expression over the cells beside it, in the variables of a kernel.
// Read at the nodes alone, a jump seems to lie halfway between two of them. That error comes and goes with the digits of its
// true place, and can mimic convergence for many grids in a row.
func Averager(p *problem.Problem) func(*expr.Node) *expr.Node {
	s := averager{Stencil: &Stencil{Problem: p}, actions: expr.SetOf(p.ActionVars()...), truths: map[*expr.Node]bool{}}
	s.rewrite = expr.Rewriter(s.replace)
	return s.rewrite
}

type averager struct {
	*Stencil
	actions expr.Set
	rewrite func(*expr.Node) *expr.Node
	truths  map[*expr.Node]bool // the rewritten conditions, which are shares between 0 and 1
}

func (s *averager) replace(n *expr.Node) *expr.Node {
	one := s.Graph.Const(1)
	if n.Table() != nil {
		return s.table(n)
	}
	var share *expr.Node
	switch n.Op {
	case expr.Less, expr.LessEqual:
		share = s.step(n.Args[1].Sub(n.Args[0]), n)
	case expr.Sign:
		if positive := s.step(n.Args[0], n.Plus(1).Scale(0.5)); positive != nil {
			return positive.Scale(2).Plus(-1)
		}
	case expr.Not:
		if a := s.rewrite(n.Args[0]); s.truths[a] {
			share = one.Sub(a)
		}
	case expr.And, expr.Or:
		a, b := s.truth(n.Args[0]), s.truth(n.Args[1])
		if share = a.Min(b); n.Op == expr.Or {
			share = a.Max(b)
		}
		if !s.truths[a] && !s.truths[b] {
			return nil
		}
	case expr.If:
		condition := s.rewrite(n.Args[0])
		if !s.truths[condition] {
			return nil
		}
		// Either branch may be NaN where it is not taken, and one that holds an action keeps its closed form.
		yes, no := s.rewrite(n.Args[1]), s.rewrite(n.Args[2])
		sharp := n.Args[0].If(yes, no)
		if sharp.Uses(s.actions) {
			return sharp
		}
		blend := no.Add(condition.Mul(yes.Sub(no)))
		between := s.Graph.Const(0).Less(condition.Mul(one.Sub(condition)))
		return expr.Apply(expr.And, between, blend.Abs().Less(s.Graph.Const(math.MaxFloat64))).If(blend, sharp)
	}
	if share != nil {
		s.truths[share] = true
	}
	return share
}

// table averages a table of steps along the first argument that a state moves, and so in turn along the others.
func (s *averager) table(n *expr.Node) *expr.Node {
	for k, arg := range n.Args {
		if choice := n.NearestStep(k); choice != nil && s.step(arg, arg) != nil {
			return s.rewrite(choice)
		}
	}
	return nil
}

// truth rewrites n as a number from 0 to 1.
func (s *averager) truth(n *expr.Node) *expr.Node {
	if n = s.rewrite(n); s.truths[n] {
		return n
	}
	return expr.Apply(expr.Not, expr.Apply(expr.Not, n))
}

// step returns the share of a node's surroundings in which level is positive, or nil if it does not vary with the state
// alone. Where the level is flat, sharp stands in.
func (s *averager) step(level, sharp *expr.Node) *expr.Node {
	if level.Uses(s.actions) {
		return nil
	}
	g := s.Graph
	squares := g.Const(0)
	for i, state := range s.States {
		change := level.Diff(state.Var).Div(s.inverseStep(i))
		squares = squares.Add(change.Mul(change))
	}
	if squares.Is(0) {
		return nil
	}
	z := level.Div(expr.Apply(expr.Sqrt, squares)).Max(g.Const(-1)).Min(g.Const(1))
	share := z.Mul(z.Abs().Scale(-0.5).Plus(1)).Plus(0.5) // the integral of a hat function
	return expr.Apply(expr.Equal, share, share).If(share, sharp)
}
