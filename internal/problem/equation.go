package problem

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// Q returns the sum of the Terms at a point and an action. The value function solves the Hamilton-Jacobi-Bellman equation
//
//	∂v/∂t + min over a of Q[v](x, a) = 0,
//
// with the actions limited on each Face, the amounts of Termination, and v never above Stop, nor above what an
// impulse offers. In discrete time v(t+1) is read after the move, and there is no ∂v/∂t. An opponent's actions
// maximize Q inside that minimum, and v is never below OpponentStop.
func (p *Problem) Q(v Operand) *expr.Node {
	q := p.Graph.Const(0)
	for _, term := range p.Terms() {
		q = q.Add(term.Apply(v))
	}
	return q
}

// Terms lists the summands of Q[v] = f - c·v + b·∇v + ½ tr(σσᵀ∇²v) + Σ rate·(v after a move - v).
func (p *Problem) Terms() []Term {
	terms := append(p.objectiveTerms(), local{})
	for _, m := range p.Switches() {
		terms = append(terms, switching{m})
	}
	for _, m := range p.Jumps {
		terms = append(terms, jump{m})
	}
	return terms
}

// A Term is one summand of Q.
type Term interface {
	Apply(v Operand) *expr.Node
}

// An Operand is a function v as one method holds it: on a grid, as a saved surface, as a network or as a formula.
type Operand interface {
	// Value returns v at the point.
	Value() *expr.Node
	// Local returns b·∇v + ½ tr(σσᵀ∇²v). It is one call because a monotone scheme differences the two parts together.
	// An operand that has derivatives returns Problem.Local of them.
	Local() *expr.Node
	// Switch returns the rate of a switch, and its gain: v after it, less v. The rate is Switch.Rate, or a variable
	// that the operand binds to the same numbers.
	Switch(m Switch) (rate, gain *expr.Node)
	// Gain returns the mean of v after a move, less v. That is Move.Gain, which package moves computes, unless v is constant.
	Gain(m *Move) *expr.Node
}

type (
	local     struct{}
	switching struct{ move Switch }
)

func (local) Apply(v Operand) *expr.Node { return v.Local() }

func (t switching) Apply(v Operand) *expr.Node {
	rate, gain := v.Switch(t.move)
	return rate.Mul(gain)
}

// A Partial is one derivative in the local part of Q, with its coefficient.
type Partial struct {
	Along       []int // one state, or two in increasing order
	Coefficient *expr.Node
}

// Partials lists the local part of Q: the drift of every state, half the variance of every state, and then the
// covariances that are not 0.
func (p *Problem) Partials() []Partial {
	var all []Partial
	for i, s := range p.States {
		all = append(all, Partial{[]int{i}, s.Drift})
	}
	for i := range p.States {
		all = append(all, Partial{[]int{i, i}, p.Covariance(i, i).Scale(0.5)})
	}
	for i := range p.States {
		for j := i + 1; j < len(p.States); j++ {
			if a := p.Covariance(i, j); !a.Is(0) {
				all = append(all, Partial{[]int{i, j}, a})
			}
		}
	}
	return all
}

// Local returns b·∇v + ½ tr(σσᵀ∇²v), given the derivative of v for each of the Partials.
func (p *Problem) Local(derivative func(Partial) *expr.Node) *expr.Node {
	total := p.Graph.Const(0)
	for _, d := range p.Partials() {
		total = total.Add(d.Coefficient.Mul(derivative(d)))
	}
	return total
}

// SourceAndDiscount returns the parts of Q that do not move the state: Q at v = 0, and -∂Q/∂v with the derivatives and
// the gains of v held fixed. With Partials and Switches they are all the coefficients of Q, which is affine in v.
func (p *Problem) SourceAndDiscount() (source, discount *expr.Node) {
	v := p.Graph.Var("#v")
	return p.Q(constantOperand{p.Graph.Const(0)}), p.Q(constantOperand{v}).Diff(v).Neg()
}

// Constant returns the Operand of a function with one value everywhere.
func Constant(value *expr.Node) Operand { return constantOperand{value} }

// A constantOperand has the same value at every point.
type constantOperand struct{ value *expr.Node }

func (c constantOperand) Value() *expr.Node { return c.value }
func (c constantOperand) Local() *expr.Node { return c.value.Graph().Const(0) }

func (c constantOperand) Gain(*Move) *expr.Node { return c.Local() }

func (c constantOperand) Switch(Switch) (rate, gain *expr.Node) {
	zero := c.value.Graph().Const(0)
	return zero, zero
}

// Formula returns the Operand of a function that is known as an expression of the point.
func (p *Problem) Formula(v *expr.Node) Operand { return formula{p, v} }

type formula struct {
	problem *Problem
	value   *expr.Node
}

func (f formula) Value() *expr.Node { return f.value }

func (f formula) Local() *expr.Node {
	return f.problem.Local(func(d Partial) *expr.Node {
		n := f.value
		for _, i := range d.Along {
			n = n.Diff(f.problem.States[i].Var)
		}
		return n
	})
}

func (formula) Gain(m *Move) *expr.Node { return m.Gain }

func (f formula) Switch(m Switch) (rate, gain *expr.Node) {
	return m.Rate(), m.After(f.value).Sub(f.value)
}

// A Coefficient says which part of the equation an expression is.
type Coefficient uint8

// The kinds of coefficient.
const (
	RunningCoefficient Coefficient = iota
	DiscountCoefficient
	DriftCoefficient
	NoiseCoefficient
	JumpCoefficient
)

// Rewrite returns the problem with every coefficient of its Terms replaced. Noises that become 0 are dropped.
func (p *Problem) Rewrite(replace func(Coefficient, *expr.Node) *expr.Node) *Problem {
	q := *p
	q.States = slices.Clone(p.States)
	for i := range q.States {
		q.States[i].Drift = replace(DriftCoefficient, p.States[i].Drift)
	}
	q.Running, q.Discount = replace(RunningCoefficient, p.Running), replace(DiscountCoefficient, p.Discount)
	for i := range q.States {
		q.States[i].Noise = nil
		for _, l := range p.States[i].Noise {
			if size := replace(NoiseCoefficient, l.Size); !size.Is(0) {
				q.States[i].Noise = append(q.States[i].Noise, Loading{l.Motion, size})
			}
		}
	}
	q.Jumps = nil
	for _, m := range p.Jumps {
		own := *m
		own.To = slices.Clone(m.To)
		for _, n := range append([]**expr.Node{&own.Rate, &own.Amount, &own.Weight}, pointers(own.To)...) {
			*n = replace(JumpCoefficient, *n)
		}
		q.Jumps = append(q.Jumps, &own)
	}
	return &q
}

func pointers[T any](list []T) (all []*T) {
	for i := range list {
		all = append(all, &list[i])
	}
	return all
}
