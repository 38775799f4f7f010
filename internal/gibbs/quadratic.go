package gibbs

import (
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
	mean := precision.solve(each(q.b, (*node).Neg))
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
	proper := precision.definite()
	means = each(monomials, func(k []int) *node { return proper.If(moment(k), p.g.Const(notANumber)) })
	return means, proper.If(kl.Scale(0.5), p.g.Const(notANumber)), true
}
