package policy

import (
	"fmt"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Hamiltonian is the part of the problem's Q that actions can change. Variables stand for v, its derivatives, and its
// means after jumps.
type Hamiltonian struct {
	Q     *expr.Node
	Vars  []*expr.Node // the problem's, then v, its gradient, and its Hessian's Pairs
	Pairs [][2]int     // the controlled entries of the covariance
	Order int          // of the highest derivative in Q
	Jumps []int        // those of the problem that are in Q
}

// NewHamiltonian returns that of p.
func NewHamiltonian(p *problem.Problem) *Hamiltonian {
	v := jetOperand{Hamiltonian: &Hamiltonian{Q: p.Graph.Const(0)}, problem: p, actions: expr.SetOf(p.ActionVars()...)}
	v.Vars = append(p.Vars(), v.Value())
	for i := range p.States {
		v.Vars = append(v.Vars, v.derivative(i))
	}
	steered := v.actions
	for _, m := range p.Jumps {
		if p.Steered(m) {
			steered = steered.Union(m.Gain.Vars())
		}
	}
	for _, term := range p.Terms() {
		if summand := term.Apply(v); summand.Uses(steered) {
			v.Q = v.Q.Add(summand)
		}
	}
	for k, m := range p.Jumps {
		if v.Q.Uses(m.Gain.Vars()) {
			v.Jumps = append(v.Jumps, k)
		}
	}
	return v.Hamiltonian
}

// ValueVar returns the variable that stands for v in the means of an Actor.
func ValueVar(p *problem.Problem) *expr.Node { return jetOperand{problem: p}.Value() }

// A jetOperand is the problem.Operand of a Surface. It takes as 0 whatever no action multiplies, and notes in the
// Hamiltonian the derivatives that remain.
type jetOperand struct {
	*Hamiltonian
	problem *problem.Problem
	actions expr.Set
}

func (v jetOperand) derivative(along ...int) *expr.Node {
	return v.problem.Graph.Var(fmt.Sprint("#v", along))
}

func (v jetOperand) Value() *expr.Node { return v.derivative() }

func (v jetOperand) Local() *expr.Node {
	return v.problem.Local(func(d problem.Partial) *expr.Node {
		if !d.Coefficient.Uses(v.actions) {
			return v.problem.Graph.Const(0)
		}
		if v.Order = max(v.Order, len(d.Along)); len(d.Along) == 2 {
			v.Pairs, v.Vars = append(v.Pairs, [2]int(d.Along)), append(v.Vars, v.derivative(d.Along...))
		}
		return v.derivative(d.Along...)
	})
}

func (jetOperand) Gain(m *problem.Move) *expr.Node { return m.Gain }

// Switch gives 0, since no action changes the rate of one.
func (v jetOperand) Switch(problem.Switch) (rate, gain *expr.Node) {
	zero := v.problem.Graph.Const(0)
	return zero, zero
}
