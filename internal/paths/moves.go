package paths

import (
	"cmp"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A move is one of the problem's, as a path makes it: with shocks that are drawn, and never by a rule of quadrature.
type move struct {
	*problem.Move
	rate *expr.Node // of a jump, as the policy's mean

	// drawn says that it needs an action from a random policy. Otherwise the fields stand in for the actions.
	drawn   bool
	picks   []*expr.Node // the variables of that action, or of its own choice
	outputs []*expr.Node
	program *expr.Program // of a point, the fields, the picks and the shocks
	tilt    *expr.Program // of a point and an action: the rate of a drawn jump
	most    float64       // that the Weight can be
}

// The outputs of a move's program.
const (
	outPaid = iota
	outFactor
	outExtra // paid after the factor
	outEnded
	outWeight
	outTo
)

// addMoves writes the problem's moves in terms of the policy's means.
func (d *dynamics) addMoves(mean func(*expr.Node) *expr.Node) {
	q, g := d.problem, d.problem.Graph
	zero, actions := g.Const(0), expr.SetOf(q.ActionVars()...)
	for _, m := range q.Moves() {
		own, l := &move{Move: m, picks: m.ChoiceVars(), most: 1}, q.Landing(m)
		if m.Optional() { // a table's action may pass a constraint by a little, and then lands on it
			l.Blocked = zero
		}
		own.outputs = []*expr.Node{l.Blocked.If(zero, m.Amount), g.Const(1), l.Blocked.If(zero, l.Extra), l.Blocked.If(zero, l.Ended), m.Weight}
		for k, x := range q.Vars()[:len(m.To)] {
			own.outputs = append(own.outputs, l.Blocked.If(x, l.To[k]))
		}
		switch m.Trigger {
		case problem.EachStep:
			own.outputs[outPaid], own.outputs[outFactor] = m.Amount, m.Rate.Div(d.retention())
		case problem.AtRate:
			own.rate = mean(m.Rate)
		}
		if own.drawn = d.policy.Temperature > 0 && expr.SetOf(own.outputs...).Meets(actions); own.drawn {
			own.picks = q.ActionVars()
			own.tilt = expr.Compile(expr.Varying(slices.Concat(q.Vars(), own.picks)...), []*expr.Node{cmp.Or(onlyJump(m), g.Const(1))})
		}
		for k, n := range own.outputs {
			if own.outputs[k] = d.withValue(n); !own.drawn {
				own.outputs[k] = mean(n)
			}
		}
		if m.Trigger == problem.AtWill {
			own.outputs = nearestAvailable(m, own.outputs, q.Vars()[:len(m.To)])
		}
		for _, s := range m.Shocks {
			if m.Weight.Uses(s.Var.Vars()) { // it stands for the next value of a regime, and is even over those
				own.most *= float64(len(s.Rule(0, false).Values))
			}
		}
		d.moves = append(d.moves, own)
	}
}

// nearestAvailable rewrites the outputs of an impulse for a choice that a table holds for a point nearby. It is moved into its
// range, and nothing happens if the impulse's condition fails.
func nearestAvailable(m *problem.Move, outputs, states []*expr.Node) []*expr.Node {
	g, clamped := m.Amount.Graph(), map[*expr.Node]*expr.Node{}
	for _, a := range m.Choose {
		if lo, hi := a.Lo, a.Hi; lo != nil {
			if a.Integer {
				lo, hi = expr.Apply(expr.Floor, lo.Neg()).Neg(), expr.Apply(expr.Floor, hi)
			}
			clamped[a.Vars[0]] = a.Vars[0].Min(hi).Max(lo)
		}
	}
	zero, one, within := g.Const(0), g.Const(1), expr.Substitution(clamped)
	idle := append([]*expr.Node{outPaid: zero, outFactor: one, outExtra: zero, outEnded: zero, outWeight: one}, states...)
	for k, n := range outputs {
		idle[k] = m.When.If(within(n), idle[k])
	}
	return idle
}

// onlyJump returns the rate of a jump, and nil for any other move.
func onlyJump(m *problem.Move) *expr.Node {
	if m.Trigger != problem.AtRate {
		return nil
	}
	return m.Rate
}

// compileMoves does so once all fields are known.
func (d *dynamics) compileMoves() {
	inputs := slices.Concat(d.problem.Vars(), d.fields)
	var rates []*expr.Node
	for _, m := range d.moves {
		if m.program = expr.Compile(expr.Varying(slices.Concat(inputs, m.picks, m.ShockVars())...), m.outputs); m.rate != nil {
			rates = append(rates, m.rate)
		}
	}
	if d.timers = len(rates); d.timers > 0 {
		d.rates = expr.Compile(expr.Varying(inputs...), rates)
	}
}

// valueVar stands for the value in the running amount of a recursive utility, as a cost.
func (d *dynamics) valueVar() *expr.Node { return policy.ValueVar(d.problem) }

// withValue returns an expression with a field in place of the valueVar.
func (d *dynamics) withValue(n *expr.Node) *expr.Node {
	if !n.Uses(d.valueVar().Vars()) {
		return n
	}
	if d.value == nil {
		d.value = d.meanOf(d.valueVar())
	}
	return expr.Substitution(map[*expr.Node]*expr.Node{d.valueVar(): d.value})(n)
}

// retention returns 1 - ∂f/∂v, by which a period's equation v = f(v) + factor·v′ is solved for v.
func (d *dynamics) retention() *expr.Node {
	_, slope := d.linearized()
	return slope.Neg().Plus(1)
}

// linearized returns the running amount as source + slope·v. A recursive one is replaced by its tangent at the policy's value,
// so an error of that value leaves only its square in the paths' mean.
func (d *dynamics) linearized() (source, slope *expr.Node) {
	q, v := d.problem, d.valueVar()
	if q.Recursion == nil {
		return q.Running, q.Graph.Const(0)
	}
	f := expr.Substitution(map[*expr.Node]*expr.Node{q.Recursion: v.Scale(q.Sign)})(q.Running)
	return f.Sub(f.Diff(v).Mul(v)), f.Diff(v)
}

// between returns the problem as it is between moves.
func (d *dynamics) between() *problem.Problem {
	q := *d.problem
	source, slope := d.linearized()
	q.Jumps, q.Recursion, q.Running, q.Discount = nil, nil, source, q.Discount.Sub(slope)
	if q.Discrete { // the period does the discounting
		q.Running, q.Discount = source.Div(d.retention()), q.Graph.Const(0)
	}
	return &q
}

// discounted reports whether the weight of a path can change.
func (d *dynamics) discounted() bool {
	return !d.Discount.Is(0) || d.problem.Discrete && !d.moves[0].outputs[outFactor].Is(1)
}
