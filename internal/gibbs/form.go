package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A form is a smooth function of one action a, read as a sum of terms of the few shapes that can be solved for a.
type form []term

// A term is coef·u^power, coef·exp(u), coef·log(u), or coef·cos(power·a) or coef·sin(power·a), with u = slope·a + shift.
type term struct {
	shape
	coef *node
}

type shape struct {
	op           expr.Op
	power        float64
	slope, shift *node // both nil for u = a
}

// maxTerms limits the terms of a form. No sum of more has a closed form, and products of long ones are slow to plan.
const maxTerms = 12

func monomial(power float64) shape { return shape{op: expr.Pow, power: power} }

func isWhole(x float64) bool { return x == math.Floor(x) }

// plus returns f with one more term.
func (f form) plus(s shape, coef *node) form {
	if s.power == 0 && (s.op == expr.Pow || s.op == expr.Cos) {
		s = monomial(0)
	}
	if s.op == expr.Sin && s.power == 0 || coef.Is(0) {
		return f
	}
	if s.op == expr.Pow && s.power == 1 && s.slope != nil {
		return f.plus(monomial(1), coef.Mul(s.slope)).plus(monomial(0), coef.Mul(s.shift))
	}
	i := slices.IndexFunc(f, func(t term) bool { return t.shape == s })
	if i < 0 {
		return append(slices.Clip(f), term{s, coef})
	}
	sum := f[i].coef.Add(coef)
	return slices.Delete(slices.Clone(f), i, i+1).plus(s, sum)
}

func (f form) scaled(by func(*node) *node) form {
	return each(f, func(t term) term { return term{t.shape, by(t.coef)} })
}

// A reader reads expressions as forms in one action.
type reader struct {
	a    *node
	g    *expr.Graph
	done map[*node]form // nil for what has no form
}

func newReader(a *node) *reader { return &reader{a, a.Graph(), map[*node]form{}} }

func (r *reader) read(n *node) (form, bool) {
	if !n.Uses(r.a.Vars()) {
		return form{}.plus(monomial(0), n), true
	}
	f, ok := r.done[n]
	if !ok {
		if f = r.open(n); len(f) > maxTerms {
			f = nil
		}
		r.done[n] = f
	}
	return f, f != nil
}

func (r *reader) open(n *node) form {
	one := r.g.Const(1)
	if n == r.a {
		return form{{monomial(1), one}}
	}
	x, ok := r.read(n.Args[0])
	last := n.Args[len(n.Args)-1]
	y, okY := r.read(last)
	if !ok || !okY {
		return nil
	}
	switch n.Op {
	case expr.Neg:
		return x.scaled((*node).Neg)
	case expr.Add, expr.Sub:
		for _, t := range y {
			x = x.plus(t.shape, expr.Apply(n.Op, r.g.Const(0), t.coef))
		}
		return x
	case expr.Mul:
		return r.product(x, y)
	case expr.Div:
		if !last.Uses(r.a.Vars()) {
			return x.scaled(func(c *node) *node { return c.Div(last) })
		}
		return r.product(x, r.power(y, -1))
	case expr.Sqrt:
		return r.power(x, 0.5)
	case expr.Pow:
		if last.Op == expr.Const {
			return r.power(x, last.Value)
		}
	case expr.Exp, expr.Log, expr.Cos, expr.Sin, expr.Cosh, expr.Sinh:
		return r.function(n.Op, x)
	}
	return nil
}

func (r *reader) function(op expr.Op, x form) form {
	one := r.g.Const(1)
	c, ok := r.polynomial(x, 1)
	switch {
	case !ok && op == expr.Log && len(x) == 1 && x[0].op == expr.Pow && !isWhole(x[0].power/2):
		t := x[0]
		return form{{shape{op, 0, t.slope, t.shift}, r.g.Const(t.power)}}.plus(monomial(0), expr.Apply(op, t.coef))
	case !ok:
		return nil
	case op == expr.Exp || op == expr.Log:
		return form{{r.affine(op, 0, c), one}}
	case c[1].Op != expr.Const:
		return nil
	case op == expr.Cosh || op == expr.Sinh:
		rising, falling := term{r.affine(expr.Exp, 0, c), one.Scale(0.5)}, term{r.affine(expr.Exp, 0, each(c, (*node).Neg)), one.Scale(0.5)}
		if op == expr.Sinh {
			falling.coef = falling.coef.Neg()
		}
		return form{rising, falling}
	}
	cos, sin := expr.Apply(expr.Cos, c[0]), expr.Apply(expr.Sin, c[0])
	if op == expr.Cos {
		cos, sin = sin.Neg(), cos
	}
	return form{}.wave(expr.Sin, c[1].Value, cos).wave(expr.Cos, c[1].Value, sin)
}

// wave adds a sine or cosine, keeping frequencies positive.
func (f form) wave(op expr.Op, frequency float64, coef *node) form {
	if frequency < 0 && op == expr.Sin {
		coef = coef.Neg()
	}
	return f.plus(shape{op: op, power: math.Abs(frequency)}, coef)
}

// affine returns a shape whose argument is c[0] + c[1]·a.
func (r *reader) affine(op expr.Op, power float64, c []*node) shape {
	if c[0].Is(0) && c[1].Is(1) {
		return shape{op: op, power: power}
	}
	return shape{op, power, c[1], c[0]}
}

// argument returns the slope and shift of u.
func (r *reader) argument(s shape) (slope, shift *node) {
	if s.slope == nil {
		return r.g.Const(1), r.g.Const(0)
	}
	return s.slope, s.shift
}

func (r *reader) power(x form, p float64) form {
	whole := isWhole(p)
	if len(x) == 1 {
		t := x[0]
		if t.op == expr.Exp {
			slope, shift := r.argument(t.shape)
			return form{{shape{expr.Exp, 0, slope.Scale(p), shift.Scale(p)}, t.coef.Power(p)}}
		}
		// (k·u^q)^p = k^p·u^(qp), unless k and u may both be negative or q hides the sign of u.
		if t.op == expr.Pow && (whole || !isWhole(t.power) || !isWhole(t.power/2) && nonnegative(t.coef)) {
			t.power *= p
			return form{}.plus(t.shape, t.coef.Power(p))
		}
	}
	if c, ok := r.polynomial(x, 1); ok {
		return form{{r.affine(expr.Pow, p, c), r.g.Const(1)}}
	}
	return nil
}

func (r *reader) product(x, y form) form {
	if x == nil || y == nil {
		return nil
	}
	out := form{}
	for _, s := range x {
		for _, t := range y {
			if out = r.addProduct(out, s.shape, t.shape, s.coef.Mul(t.coef)); out == nil {
				return nil
			}
		}
	}
	return out
}

func (s shape) isWave() bool { return s.op == expr.Cos || s.op == expr.Sin }

func (r *reader) addProduct(f form, s, t shape, coef *node) form {
	switch {
	case s == monomial(0):
		return f.plus(t, coef)
	case t == monomial(0):
		return f.plus(s, coef)
	case s.op == expr.Pow && t.op == expr.Pow && s.slope == t.slope && s.shift == t.shift:
		s.power += t.power
		return f.plus(s, coef)
	case s.op == expr.Exp && t.op == expr.Exp:
		m, k := r.argument(s)
		n, l := r.argument(t)
		return f.plus(shape{expr.Exp, 0, m.Add(n), k.Add(l)}, coef)
	case !s.isWave() || !t.isWave():
		return nil
	}
	half := coef.Scale(0.5)
	switch {
	case s.op == expr.Cos && t.op == expr.Cos:
		return f.wave(expr.Cos, s.power-t.power, half).wave(expr.Cos, s.power+t.power, half)
	case s.op == t.op:
		return f.wave(expr.Cos, s.power-t.power, half).wave(expr.Cos, s.power+t.power, half.Neg())
	case s.op == expr.Cos:
		s, t = t, s
	}
	return f.wave(expr.Sin, s.power-t.power, half).wave(expr.Sin, s.power+t.power, half)
}

// split returns the coefficients of a^0 to a^degree, and the other terms.
func (r *reader) split(f form, degree int) (coefs []*node, others form) {
	coefs = slices.Repeat([]*node{r.g.Const(0)}, degree+1)
	for _, t := range f {
		if t.shape == monomial(t.power) && isWhole(t.power) && t.power >= 0 && int(t.power) <= degree {
			coefs[int(t.power)] = t.coef
		} else {
			others = append(others, t)
		}
	}
	return coefs, others
}

func (r *reader) polynomial(f form, degree int) ([]*node, bool) {
	coefs, others := r.split(f, degree)
	return coefs, len(others) == 0
}

func (r *reader) derivative(f form) form {
	d := form{}
	for _, t := range f {
		slope, _ := r.argument(t.shape)
		switch t.op {
		case expr.Pow:
			d = d.plus(shape{t.op, t.power - 1, t.slope, t.shift}, t.coef.Mul(slope).Scale(t.power))
		case expr.Log:
			d = d.plus(shape{expr.Pow, -1, t.slope, t.shift}, t.coef.Mul(slope))
		case expr.Exp:
			d = d.plus(t.shape, t.coef.Mul(slope))
		case expr.Cos:
			d = d.wave(expr.Sin, t.power, t.coef.Scale(-t.power))
		case expr.Sin:
			d = d.wave(expr.Cos, t.power, t.coef.Scale(t.power))
		}
	}
	return d
}

// nonnegative reports whether n is plainly never below 0.
func nonnegative(n *node) bool {
	switch n.Op {
	case expr.Const:
		return n.Value >= 0
	case expr.Abs, expr.Sqrt, expr.Exp:
		return true
	case expr.Max:
		return nonnegative(n.Args[0]) || nonnegative(n.Args[1])
	case expr.Pow:
		return n.Args[1].Op == expr.Const && math.Abs(math.Mod(n.Args[1].Value, 2)) != 1
	case expr.Mul, expr.Div, expr.Add:
		if n.Args[0] == n.Args[1] {
			return n.Op != expr.Add || nonnegative(n.Args[0])
		}
		return nonnegative(n.Args[0]) && nonnegative(n.Args[1])
	}
	return false
}
