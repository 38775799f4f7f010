package grid

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// softened returns the problem with each jump in its coefficients averaged over the cells beside it, or over the time
// step that holds it. Read at the nodes alone, a jump seems to lie halfway between two of them. That error comes and goes
// with the digits of its true place, and can mimic convergence for many grids in a row.
func softened(p *problem.Problem) *problem.Problem {
	s := softener{stencil: &stencil{Problem: p}, actions: expr.SetOf(p.ActionVars()...), truths: map[*expr.Node]bool{}}
	s.rewrite = expr.Rewriter(s.replace)
	q := *p
	q.Running, q.Discount, q.States = s.rewrite(p.Running), s.rewrite(p.Discount), slices.Clone(p.States)
	independent := len(correlatedBlocks(p)) == 0
	for i := range q.States {
		state := &q.States[i]
		state.Drift, state.Noise = s.rewrite(state.Drift), slices.Clone(state.Noise)
		for k := 0; independent && k < len(state.Noise); k++ {
			state.Noise[k].Size = s.rewrite(state.Noise[k].Size)
		}
	}
	return &q
}

type softener struct {
	*stencil
	actions expr.Set
	rewrite func(*expr.Node) *expr.Node
	truths  map[*expr.Node]bool // the rewritten conditions, which are shares between 0 and 1
}

func (s *softener) replace(n *expr.Node) *expr.Node {
	one := s.Graph.Const(1)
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
		return expr.Apply(expr.And, between, blend.Abs().Less(s.Graph.Const(1e300))).If(blend, sharp)
	}
	if share != nil {
		s.truths[share] = true
	}
	return share
}

// truth rewrites n as a number from 0 to 1.
func (s *softener) truth(n *expr.Node) *expr.Node {
	if n = s.rewrite(n); s.truths[n] {
		return n
	}
	return expr.Apply(expr.Not, expr.Apply(expr.Not, n))
}

// step returns the share of a node's surroundings in which level is positive, or nil if it does not vary with the state
// or the time alone. Where the level is flat, sharp stands in.
func (s *softener) step(level, sharp *expr.Node) *expr.Node {
	if level.Uses(s.actions) {
		return nil
	}
	g := s.Graph
	squares := g.Const(0)
	for i, state := range s.States {
		change := level.Diff(state.Var).Div(s.inverseStep(i))
		squares = squares.Add(change.Mul(change))
	}
	var share *expr.Node
	switch change := level.Diff(s.Time).Div(s.symbol("setting", setStep)); {
	case !squares.Is(0): // the integral of a hat function
		z := level.Div(expr.Apply(expr.Sqrt, squares)).Max(g.Const(-1)).Min(g.Const(1))
		share = z.Mul(z.Abs().Scale(-0.5).Plus(1)).Plus(0.5)
	case !change.Is(0):
		share = level.Add(change.Max(g.Const(0))).Div(change.Abs()).Max(g.Const(0)).Min(g.Const(1))
	default:
		return nil
	}
	return expr.Apply(expr.Equal, share, share).If(share, sharp)
}
