package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A quadric is the cost a·Ha/2 + b·a in the variables of a task.
type quadric struct {
	vars []*node
	h    [][]*node
	b    []*node
}

// quadratic reads the cost as a quadric. It fails if the task has limits.
func (t task) quadratic() (quadric, bool) {
	q := quadric{vars: variables(t.actions)}
	zeros := func(*node) []*node { return slices.Repeat([]*node{t.cost.Graph().Const(0)}, len(q.vars)) }
	q.h, q.b = each(q.vars, zeros), zeros(nil)
	for _, term := range expr.Expander(t.vars(), nil)(t.cost) {
		k, ok := q.indices(term.Atoms)
		switch {
		case !ok || len(k) > 2:
			return q, false
		case len(k) == 1:
			q.b[k[0]] = term.Coef
		case len(k) == 2:
			q.h[k[0]][k[1]] = term.Coef
			q.h[k[1]][k[0]] = q.h[k[1]][k[0]].Add(term.Coef)
		}
	}
	return q, len(t.limits) == 0
}

func (q quadric) indices(atoms []*node) ([]int, bool) {
	k := each(atoms, func(a *node) int { return slices.Index(q.vars, a) })
	return k, !slices.Contains(k, -1)
}

// monomials returns the variables of each feature by index. It fails unless all are monomials of at most that degree.
func (q quadric) monomials(features []*node, degree int) ([][]int, bool) {
	expand := expr.Expander(expr.SetOf(q.vars...), nil)
	var out [][]int
	for _, f := range features {
		terms := expand(f)
		if len(terms) != 1 || !terms[0].Coef.Is(1) {
			return nil, false
		}
		k, ok := q.indices(terms[0].Atoms)
		if !ok || len(k) > degree {
			return nil, false
		}
		out = append(out, k)
	}
	return out, true
}

// An ldl is a symmetric matrix as L·diag(d)·Lᵀ, in expressions. It is positive definite where all of d is positive.
type ldl struct {
	l [][]*node
	d []*node
}

func factorize(h [][]*node) ldl {
	f := ldl{make([][]*node, len(h)), make([]*node, len(h))}
	for i := range h {
		scaled := slices.Clone(h[i][:i+1]) // becomes row i of L·diag(d)
		for j := range scaled {
			for k := range j {
				scaled[j] = scaled[j].Sub(scaled[k].Mul(f.l[j][k]))
			}
			if j < i {
				f.l[i] = append(f.l[i], scaled[j].Div(f.d[j]))
			}
		}
		f.d[i] = scaled[i]
	}
	return f
}

func (f ldl) solve(b []*node) []*node {
	x := slices.Clone(b)
	for i := range x {
		for j, l := range f.l[i] {
			x[i] = x[i].Sub(l.Mul(x[j]))
		}
	}
	for i := len(x) - 1; i >= 0; i-- {
		x[i] = x[i].Div(f.d[i])
		for j := i + 1; j < len(x); j++ {
			x[i] = x[i].Sub(f.l[j][i].Mul(x[j]))
		}
	}
	return x
}

func (f ldl) definite() *node {
	all := f.d[0].Graph().Const(1)
	for _, d := range f.d {
		all = both(all, positive(d))
	}
	return all
}

// gaussian averages polynomials over Normal actions whose energy is quadratic: their law is Gaussian too.
func (p *plan) gaussian(t task, features []*node) (means []*node, kl *node, ok bool) {
	if slices.ContainsFunc(t.actions, func(a factor) bool { return a.Kind != Normal }) {
		return nil, nil, false
	}
	q, ok := t.quadratic()
	monomials, polynomial := q.monomials(features, 8)
	if !ok || !polynomial {
		return nil, nil, false
	}
	for i, a := range t.actions {
		q.h[i][i], q.b[i] = q.h[i][i].Plus(1/(a.SD*a.SD)), q.b[i].Plus(-a.Mean/(a.SD*a.SD))
	}
	precision := factorize(q.h)
	proper := precision.definite().If(p.g.Const(1), p.g.Const(notANumber))
	mean := each(precision.solve(each(q.b, (*node).Neg)), proper.Mul)
	var covariance [][]*node
	kl = p.g.Const(0)
	for i, a := range t.actions {
		unit := slices.Repeat([]*node{p.g.Const(0)}, len(mean))
		unit[i] = p.g.Const(1)
		covariance = append(covariance, precision.solve(unit))
		shift, variance := mean[i].Plus(-a.Mean), a.SD*a.SD
		spread := covariance[i][i].Scale(1 / variance).Plus(-1).Add(expr.Apply(expr.Log, precision.d[i].Scale(variance)))
		kl = kl.Add(shift.Mul(shift).Scale(1 / variance).Add(spread))
	}
	// Stein's identity: E[a_i·f] = mean_i·E[f] + Σ_j covariance_ij·E[∂f/∂a_j].
	var moment func([]int) *node
	moment = func(k []int) *node {
		if len(k) == 0 {
			return p.g.Const(1)
		}
		total := mean[k[0]].Mul(moment(k[1:]))
		for j := 1; j < len(k); j++ {
			total = total.Add(covariance[k[0]][k[j]].Mul(moment(slices.Concat(k[1:j], k[j+1:]))))
		}
		return total
	}
	return each(monomials, moment), kl.Scale(0.5), true
}

// A law holds what is needed of a distribution of u on [-1, 1], and where those formulas are accurate.
type law struct{ mean, square, kl, trusted *node }

// truncated averages 1, a and a² over an interval whose energy is quadratic. The divergence follows the means.
func (p *plan) truncated(t task, features []*node) (results []*node, trusted *node) {
	q, ok := t.quadratic()
	monomials, polynomial := q.monomials(features, 2)
	a := t.actions[0]
	if !ok || !polynomial || a.density != nil {
		return nil, p.g.Const(0)
	}
	// With a = middle + half·u, and the sign of half such that the energy falls toward u = 1, it is α·u² - β·u.
	middle, half := a.Lo.Add(a.Hi).Scale(0.5), a.width().Scale(0.5)
	tilt := q.b[0].Add(q.h[0][0].Mul(middle)).Mul(half)
	alpha, beta := q.h[0][0].Mul(half.Mul(half)).Scale(0.5), tilt.Abs()
	u := exponential(beta)
	if !alpha.Is(0) {
		u = p.truncatedGaussian(alpha, beta)
	}
	offset := negative(tilt).If(half, half.Neg()).Mul(u.mean)
	moments := []*node{p.g.Const(1), middle.Add(offset), middle.Mul(middle.Add(offset.Scale(2))).Add(half.Mul(half).Mul(u.square))}
	return append(each(monomials, func(k []int) *node { return moments[len(k)] }), u.kl), u.trusted
}

// exponential returns the law with density proportional to exp(β·u). Near β = 0 the formulas cancel, and series take over.
func exponential(beta *node) law {
	one, square := beta.Graph().Const(1), beta.Mul(beta)
	series := func(c ...float64) *node {
		sum := one.Scale(0)
		for _, x := range slices.Backward(c) {
			sum = sum.Mul(square).Plus(x)
		}
		return sum
	}
	small, inverse, far := beta.Less(one.Scale(0.05)), one.Div(beta), expr.Apply(expr.Exp, beta.Scale(-2))
	excess := far.Scale(2).Div(one.Sub(far)) // coth β - 1
	ratio := small.If(series(1./3, -1./45, 2./945, -1./4725), excess.Plus(1).Sub(inverse).Mul(inverse))
	kl := beta.Mul(excess).Plus(-1).Sub(expr.Apply(expr.Log, one.Sub(far).Mul(inverse).Scale(0.5)))
	return law{ratio.Mul(beta), ratio.Scale(-2).Plus(1), small.If(series(0, 1./6, -1./60, 1./567), kl), one}
}

// truncatedGaussian returns the law with density proportional to exp(β·u - α·u²). In z = √α·(mode - u) that is exp(-z²),
// from near to far. All is scaled by the density's peak, so nothing underflows. The formulas cancel when α is tiny or the
// mode is very far outside.
func (p *plan) truncatedGaussian(alpha, beta *node) law {
	zero, one, root := p.g.Const(0), p.g.Const(1), expr.Apply(expr.Sqrt, alpha)
	center := beta.Mul(one.Div(root).Scale(0.5))
	near, far := center.Sub(root), center.Add(root)
	tails := p.add([]*node{near.Abs(), far}, 2, func(*Heat) kernel { return scaledTails }).outs
	inside, outside := near.Min(zero), near.Max(zero)
	atNear := expr.Apply(expr.Exp, inside.Mul(inside).Neg())
	atFar := atNear.Mul(expr.Apply(expr.Exp, beta.Min(p.g.Const(150)).Scale(-2)))
	mass := negative(near).If(p.g.Const(2).Sub(atNear.Mul(tails[0])), tails[0]).Sub(atFar.Mul(tails[1]))
	share := p.g.Const(1 / math.SqrtPi).Div(mass)
	first, second := atNear.Sub(atFar).Mul(share), near.Mul(atNear).Sub(far.Mul(atFar)).Mul(share).Plus(0.5)
	mean := center.Sub(first).Mul(one.Div(root))
	return law{
		mean:    mean,
		square:  second.Sub(first.Mul(first)).Mul(one.Div(alpha)).Add(mean.Mul(mean)),
		kl:      outside.Mul(outside).Sub(second).Add(expr.Apply(expr.Log, share.Mul(root.Scale(4)))),
		trusted: both(p.g.Const(1e-3).Less(alpha), beta.Less(alpha.Scale(600))),
	}
}
