package problem

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// OrStop returns max(min(amount, Stop), OpponentStop), leaving out a choice to stop that the model lacks. The amount is
// whatever follows if no player stops: an exit, the terminal amount, or the value of continuing.
func (p *Problem) OrStop(amount *expr.Node) *expr.Node {
	if p.Stop != nil {
		amount = amount.Min(p.Stop)
	}
	if p.OpponentStop != nil {
		amount = amount.Max(p.OpponentStop)
	}
	return amount
}

// Stops lists the amounts for which the players may stop: Stop and OpponentStop, as far as the model has them.
func (p *Problem) Stops() []*expr.Node {
	return slices.DeleteFunc([]*expr.Node{p.Stop, p.OpponentStop}, func(n *expr.Node) bool { return n == nil })
}

// Termination returns the condition that the process is over at a point, on an exit boundary or at the horizon, and the
// amount then paid, before OrStop.
func (p *Problem) Termination() (over, amount *expr.Node) {
	g := p.Graph
	over, amount = g.Const(0), g.Const(0)
	add := func(here, paid *expr.Node) {
		if paid != nil {
			over, amount = over.Max(here), here.If(paid, amount)
		}
	}
	if p.Horizon > 0 && (p.Discrete || len(p.Impulses) == 0) { // otherwise there is still time for an impulse
		add(expr.Apply(expr.LessEqual, g.Const(p.Horizon), p.Time), p.Terminal)
	}
	if p.Inside != nil {
		add(expr.Apply(expr.LessEqual, p.Level(), g.Const(0)), p.Exit)
	}
	for _, s := range p.States {
		for side, end := range s.Ends {
			if end.Kind == Exit {
				add(s.Reached(side), end.Amount)
			}
		}
	}
	return over, amount
}

// CostOfWaiting returns the rate at which putting off a stop costs, at a point and an action: ∂ψ/∂t + Q[ψ] for ψ = Stop.
func (p *Problem) CostOfWaiting() *expr.Node {
	return p.Stop.Diff(p.Time).Add(p.Q(p.Formula(p.Stop)))
}
