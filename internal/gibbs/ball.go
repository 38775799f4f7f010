package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

func (f factor) isBall() bool { return f.Kind == Ball }

// An isotropic cost on a ball is bend·|u|² - pull·(u·heading), with a heading of length 1.
type isotropic struct {
	quadric
	bend, pull *node
	heading    []*node
}

func (t task) isotropic() (isotropic, bool) {
	q, ok := t.quadratic()
	g := t.cost.Graph()
	for i, row := range q.h {
		for j, h := range row {
			ok = ok && (i == j && h == q.h[0][0] || i != j && h.Is(0))
		}
	}
	pull := expr.Apply(expr.Sqrt, g.Sum(each(q.b, func(b *node) *node { return b.Mul(b) })...))
	scale := pull.If(g.Const(-1).Div(pull), g.Const(0))
	heading := each(q.b, scale.Mul)
	heading[0] = pull.If(heading[0], g.Const(1))
	return isotropic{q, q.h[0][0].Scale(0.5), pull, heading}, ok && len(t.actions) == 1
}

func (p *plan) minimizeBall(t task) {
	if c, ok := t.isotropic(); ok {
		length := interval(nil, p.g.Const(0), p.g.Const(t.actions[0].Radius)).parabola(c.bend, c.pull.Neg())
		for i, v := range c.vars {
			p.bind(v, length.Mul(c.heading[i]))
		}
		return
	}
	polar, substitute := p.spherical(t)
	p.minimize(polar)
	for _, a := range t.actions {
		if a.isBall() {
			for _, v := range a.Vars {
				p.bind(v, substitute(v))
			}
		}
	}
}

// spherical replaces each ball by a radius and angles. It also returns the substitution that does so.
func (p *plan) spherical(t task) (task, func(*node) *node) {
	var actions []factor
	cartesian := map[*node]*node{}
	for _, a := range t.actions {
		if !a.isBall() {
			actions = append(actions, a)
			continue
		}
		d := len(a.Vars)
		radius := p.radius(a)
		across := radius.Vars[0]
		for i, v := range a.Vars[:d-1] {
			angle := interval(p.fresh(), p.g.Const(-math.Pi), p.g.Const(math.Pi))
			if i < d-2 {
				angle = p.latitude(d - 2 - i)
			}
			cartesian[v], across = across.Mul(expr.Apply(expr.Cos, angle.Vars[0])), across.Mul(expr.Apply(expr.Sin, angle.Vars[0]))
			actions = append(actions, angle)
		}
		cartesian[a.Vars[d-1]], actions = across, append(actions, radius)
	}
	substitute := expr.Substitution(cartesian)
	t = t.rewrite(substitute)
	t.actions = actions
	return t, substitute
}

// radius returns the length of a point that is uniform in a ball.
func (p *plan) radius(ball factor) factor {
	r, d := interval(p.fresh(), p.g.Const(0), p.g.Const(ball.Radius)), float64(len(ball.Vars))
	r.density = expr.Apply(expr.Log, r.Vars[0]).Scale(d - 1).Plus(math.Log(d) - d*math.Log(ball.Radius))
	return r
}

// latitude returns an angle from 0 to π whose density is proportional to that power of its sine.
func (p *plan) latitude(power int) factor {
	angle, k := interval(p.fresh(), p.g.Const(0), p.g.Const(math.Pi)), float64(power)
	if power > 0 {
		above, _ := math.Lgamma(k/2 + 1)
		below, _ := math.Lgamma(k/2 + 0.5)
		angle.density = expr.Apply(expr.Log, expr.Apply(expr.Sin, angle.Vars[0])).Scale(k).Plus(above - below - math.Log(math.SqrtPi))
	}
	return angle
}

// averageBall uses the symmetry about the heading where it can: then one or two integrals serve any dimension.
func (p *plan) averageBall(t task, features []*node) (means []*node, kl *node) {
	c, ok := t.isotropic()
	monomials, polynomial := c.monomials(features, 2)
	if !ok || !polynomial {
		polar, substitute := p.spherical(t)
		return p.average(polar, each(features, substitute))
	}
	ball, d := t.actions[0], len(c.vars)
	var reduced task
	var along, aside *node // the part of u on the heading, and the mean square of one other coordinate
	if c.bend.Is(0) {
		reduced.actions = []factor{p.latitude(d)}
		along = expr.Apply(expr.Cos, reduced.actions[0].Vars[0]).Scale(ball.Radius)
		reduced.cost, aside = c.pull.Mul(along).Neg(), along.Mul(along).Plus(-ball.Radius*ball.Radius).Scale(-1/float64(d+1))
	} else {
		reduced.actions = []factor{p.radius(ball), p.latitude(d - 2)}
		r := reduced.actions[0].Vars[0]
		along = r.Mul(expr.Apply(expr.Cos, reduced.actions[1].Vars[0]))
		reduced.cost, aside = c.bend.Mul(r.Mul(r)).Sub(c.pull.Mul(along)), r.Mul(r).Sub(along.Mul(along)).Scale(1/float64(d-1))
	}
	m, kl := p.average(reduced, []*node{along, along.Mul(along).Sub(aside), aside})
	return each(monomials, func(k []int) *node {
		if len(k) == 1 {
			return m[0].Mul(c.heading[k[0]])
		}
		mean := m[1].Mul(c.heading[k[0]].Mul(c.heading[k[1]]))
		if slices.Min(k) == slices.Max(k) {
			mean = mean.Add(m[2])
		}
		return mean
	}), kl
}
