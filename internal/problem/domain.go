package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

func (c *compiler) domain() {
	const key = "domain.inside"
	inside := c.scalar(key, c.Model.Inside, ofPoint)
	switch {
	case inside == nil || inside.Is(1):
		return
	case inside.Is(0):
		c.fail(key, "this never holds, so the domain is empty")
	case len(c.Model.States) == 0:
		c.fail(key, "a model with no [states] has no domain")
	}
	c.Inside, c.level = inside, newLeveler().level(inside)
	if c.level == nil {
		c.fail(key, `this must be a condition, such as "x^2 + y^2 < 1"; join several with "and" and "or"`)
	}
	c.checks = append(c.checks, finiteCheck{key: key, node: c.level, mayBeInfinite: true})
}

// Level returns a function that is positive inside the domain and negative outside, or nil without Inside.
// It is continuous wherever the sides of the comparisons are, except across the condition of an if.
func (p *Problem) Level() *expr.Node { return p.level }

// A leveler builds level functions, and remembers them, since conditions may share parts.
type leveler struct {
	levels  map[*expr.Node]*expr.Node
	partial map[*expr.Node]bool
}

func newLeveler() leveler { return leveler{map[*expr.Node]*expr.Node{}, map[*expr.Node]bool{}} }

// level returns nil unless condition is made of comparisons.
func (v leveler) level(condition *expr.Node) *expr.Node {
	l, ok := v.levels[condition]
	if !ok {
		l = v.build(condition)
		v.levels[condition] = l
	}
	return l
}

func (v leveler) build(n *expr.Node) *expr.Node {
	g := n.Graph()
	switch {
	case n.Is(0):
		return g.Const(-1)
	case n.Is(1):
		return g.Const(1)
	case len(n.Args) == 0:
		return nil
	}
	first, last := n.Args[0], n.Args[len(n.Args)-1]
	switch n.Op {
	case expr.Less, expr.LessEqual:
		if isFinite(first.Value) && isFinite(last.Value) {
			return last.Sub(first)
		}
		fallthrough
	case expr.Equal:
		return n.If(g.Const(1), g.Const(-1))
	case expr.Not:
		if l := v.level(first); l != nil {
			return l.Neg()
		}
	case expr.And, expr.Mul, expr.Min:
		return v.join(expr.Min, 1, n.Args)
	case expr.Or, expr.Max:
		return v.join(expr.Max, 0, n.Args)
	case expr.If:
		if yes, no := v.level(n.Args[1]), v.level(last); yes != nil && no != nil {
			return first.If(yes, no)
		}
	}
	return nil
}

// join combines the levels of two conditions, leaving out one that is the neutral constant.
func (v leveler) join(op expr.Op, neutral float64, args []*expr.Node) *expr.Node {
	a, b := v.level(args[0]), v.level(args[1])
	switch {
	case a == nil || b == nil:
		return nil
	case args[0].Is(neutral):
		return b
	case args[1].Is(neutral):
		return a
	}
	return expr.Apply(op, v.failIfNaN(a), v.failIfNaN(b))
}

// failIfNaN makes a level negative where it is NaN, as a comparison is false there.
// So one condition can guard another, as in "x > 0 and log(x) < 1".
func (v leveler) failIfNaN(level *expr.Node) *expr.Node {
	if !v.isPartial(level) {
		return level
	}
	guarded := expr.Apply(expr.Equal, level, level).If(level, level.Graph().Const(-1))
	v.partial[guarded] = false
	return guarded
}

// isPartial reports whether n has an operation that is NaN for some real arguments.
func (v leveler) isPartial(n *expr.Node) bool {
	partial, ok := v.partial[n]
	if !ok {
		partial = slices.Contains([]expr.Op{expr.Sqrt, expr.Log, expr.Pow, expr.Div, expr.Asin, expr.Acos}, n.Op) ||
			slices.Contains([]expr.Op{expr.Log1p, expr.NormInv, expr.Gamma, expr.LogGamma}, n.Op) ||
			slices.ContainsFunc(n.Args, v.isPartial)
		v.partial[n] = partial
	}
	return partial
}

// typed is the largest relative error of a number that was rounded to seven digits.
const typed = 5e-7

// widthRounding is the share of a range's width that arithmetic on its ends may lose.
const widthRounding = 1e-15

// slack is how far from a boundary a coordinate may be and still lie on it.
func (s *State) slack(x float64) float64 {
	width := s.Range[1] - s.Range[0]
	if s.Log || math.IsInf(width, 0) {
		return typed * math.Abs(x)
	}
	return typed*min(math.Abs(x), width) + widthRounding*width
}

// atEnd reports whether a point lies on one end of state i.
func (p *Problem) atEnd(point []float64, i, side int) bool {
	s, x := &p.States[i], point[len(p.Regimes)+i]
	return math.Abs(x-s.Range[side]) <= s.slack(x)
}

func (p *Problem) atHorizon(point []float64) bool { return point[len(point)-1] >= p.Horizon }

// paysExit reports whether the common exit amount is due at a point.
func (p *Problem) paysExit(point []float64) bool {
	for i, s := range p.States {
		for side, end := range s.Ends {
			if end.Kind == Exit && end.Amount == p.Exit && p.atEnd(point, i, side) {
				return true
			}
		}
	}
	return p.Inside != nil && p.nearSide(point, -1)
}

// nearSide reports whether a point is inside the domain (side 1) or outside it (side -1), or would be within the slack.
func (p *Problem) nearSide(point []float64, side float64) bool {
	at := p.bind(point, nil)
	level := side * p.level.Eval(at)
	if level >= 0 {
		return true
	}
	gain := 0.0
	for _, s := range p.States {
		x, moved := at[s.Var], []float64{level}
		for _, step := range [...]float64{-1, 1} {
			at[s.Var] = x + step*s.slack(x)
			if l := side * p.level.Eval(at); !math.IsNaN(l) {
				moved = append(moved, l)
			}
		}
		at[s.Var] = x
		gain += slices.Max(moved) - level
	}
	return level+gain >= 0
}
