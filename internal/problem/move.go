package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A Trigger says when a Move happens.
type Trigger uint8

// The triggers.
const (
	AtRate   Trigger = iota // a jump
	AtWill                  // an impulse
	OnDates                 // an event
	EachStep                // a period of discrete time
)

// A Move takes the state at once to a point that may depend on a choice and on chance, and pays an amount. Its expressions
// see the state from before it. The choice is made first, and the shocks are drawn after it.
type Move struct {
	Trigger
	Name, Key string

	// Choose is what is picked for an impulse or an event. A jump or a period uses the problem's own actions.
	Choose      []gibbs.Action
	ChoiceNames []Name

	Shocks []*Shock
	Weight *expr.Node   // multiplies the probability of each outcome of the shocks
	To     []*expr.Node // for each regime and state; one that stays has its own variable
	Chains []int        // the regimes that also change, independently, by their Probabilities
	Amount *expr.Node   // a cost

	Rate *expr.Node // of a jump; for a period, the discount factor
	When *expr.Node // the condition for an impulse
	Stop *expr.Node // the cost of stopping on the date of an event, or nil

	// These variables stand in Q for means over the shocks: of v after the move less v before it, of the Amount, and of 1.
	// An outcome that a constraint prevents adds nothing to any of them.
	Gain, Paid, Share *expr.Node
}

// Moves lists all of them: the jumps or the period, then the impulses, and then the events.
func (p *Problem) Moves() []*Move { return slices.Concat(p.Jumps, p.Impulses, p.Events) }

// Moving reports whether the problem has any move.
func (p *Problem) Moving() bool { return len(p.Jumps)+len(p.Impulses)+len(p.Events) > 0 }

// Diffusion reports whether the equation is that of a plain diffusion: with no move, no long-run average, no recursive utility,
// and no action that counts.
func (p *Problem) Diffusion() bool {
	return !p.Moving() && !p.Average && p.Recursion == nil && !slices.ContainsFunc(p.Actions, func(a gibbs.Action) bool { return a.Integer })
}

// ChoiceVars returns the variables of what a move's own Choose picks.
func (m *Move) ChoiceVars() (vars []*expr.Node) {
	for _, a := range m.Choose {
		vars = append(vars, a.Vars...)
	}
	return vars
}

// Means returns those of Gain, Paid and Share that are variables.
func (m *Move) Means() []*expr.Node {
	return slices.DeleteFunc([]*expr.Node{m.Gain, m.Paid, m.Share}, func(n *expr.Node) bool { return n.Op != expr.Var })
}

// ShockVars returns the variables of the move's shocks.
func (m *Move) ShockVars() (vars []*expr.Node) {
	for _, s := range m.Shocks {
		vars = append(vars, s.Var)
	}
	return vars
}

// Random reports whether an expression of the move depends on its shocks.
func (m *Move) Random(n *expr.Node) bool { return n.Uses(expr.SetOf(m.ShockVars()...)) }

// Optional reports whether the controller can avoid a move, or a part of it, that would break a constraint. It then must.
// Any other move that would break one does not happen.
func (m *Move) Optional() bool {
	return m.Trigger == AtWill || m.Trigger == EachStep || len(m.Choose) > 0
}

// Steered reports whether the means over the shocks of a jump or a period depend on the action.
func (p *Problem) Steered(m *Move) bool {
	actions := expr.SetOf(p.ActionVars()...)
	return expr.SetOf(m.To...).Meets(actions) || m.Weight.Uses(actions) || m.Random(m.Amount) && m.Amount.Uses(actions)
}

// A Landing is where a move ends up, once the boundaries have had their say. All of it is expressions of the point, the
// choice and the shocks.
type Landing struct {
	To      []*expr.Node // within the ranges
	Blocked *expr.Node   // the condition that it would pass a constrained end
	Ended   *expr.Node   // the condition that the process is over
	Extra   *expr.Node   // the cost of that exit, or of passing a reflecting end; NaN for an exit that has no amount
	Invalid *expr.Node   // the condition that a discrete state would get a value that it cannot have

	// Limits are positive where some end is passed, and Constraints are those of them that are Blocked.
	Limits, Constraints []*expr.Node
}

// passRounding is the share of a coordinate's size by which a move may overshoot an end, or miss a discrete value.
const passRounding = 1e-10

// Landing returns that of a move.
func (p *Problem) Landing(m *Move) Landing {
	g := p.Graph
	zero := g.Const(0)
	l := Landing{To: slices.Clone(m.To), Blocked: zero, Ended: zero, Extra: zero, Invalid: zero}
	type passage struct {
		where, amount *expr.Node
		overshoot     *expr.Node // nil at an exit
	}
	var passages []passage
	arrival := map[*expr.Node]*expr.Node{} // where amounts are read
	if m.Trigger == EachStep && p.Horizon > 0 {
		arrival[p.Time] = p.Time.Plus(1)
	}
	for k, x := range p.Vars()[:len(m.To)] {
		to := m.To[k]
		if to == x {
			continue
		}
		s, ranged := p.Coordinate(k)
		slack := x.Abs().Plus(s.unit()).Scale(passRounding)
		if k < len(p.Regimes) {
			var valid *expr.Node
			to, valid = p.Regimes[k].nearest(to)
			l.Invalid = either(l.Invalid, expr.Apply(expr.Not, valid))
		}
		l.To[k], arrival[x] = to, to
		for side := 0; ranged && side < 2; side++ {
			end, edge, out := s.Ends[side], g.Const(s.Range[side]), float64(2*side-1)
			if end.Kind == Periodic {
				l.To[k], arrival[x] = s.Wrap(to), s.Wrap(to)
			}
			if math.IsInf(s.Range[side], 0) || end.Kind == Periodic {
				continue
			}
			limit := to.Sub(edge).Scale(out)
			passed, clamp := slack.Less(limit), [2]expr.Op{expr.Max, expr.Min}[side]
			l.To[k], l.Limits = expr.Apply(clamp, l.To[k], edge), append(l.Limits, limit)
			switch {
			case end.Passed == Exit:
				passages = append(passages, passage{passed, end.Amount, nil})
				continue
			case end.Passed == Reflect:
				passages = append(passages, passage{passed, end.Amount, to.Sub(edge)})
			case end.Passed == Constrain || m.Optional():
				l.Blocked, l.Constraints = either(l.Blocked, passed), append(l.Constraints, limit)
			}
			arrival[x] = expr.Apply(clamp, arrival[x], edge)
		}
	}
	there, exit := expr.Substitution(arrival), zero
	if p.Inside != nil {
		l.Ended, exit = expr.Apply(expr.Not, there(p.Inside)), there(p.Exit)
		l.Limits = append(l.Limits, there(p.Level()).Neg())
	}
	for _, a := range passages {
		switch {
		case a.overshoot != nil:
			l.Extra = l.Extra.Add(a.where.If(there(a.amount).Mul(a.overshoot), zero))
		case a.amount == nil:
			l.Ended, exit = either(l.Ended, a.where), a.where.If(g.Const(math.NaN()), exit)
		default:
			l.Ended, exit = either(l.Ended, a.where), a.where.If(there(a.amount), exit)
		}
	}
	l.Extra = l.Extra.Add(l.Ended.If(exit, zero))
	return l
}

func either(a, b *expr.Node) *expr.Node {
	if a.Is(0) {
		return b
	}
	return expr.Apply(expr.Or, a, b)
}

// Coordinate returns variable k of a point as a State, and reports whether it has a range.
func (p *Problem) Coordinate(k int) (s State, ranged bool) {
	if k >= len(p.Regimes) {
		return p.States[k-len(p.Regimes)], true
	}
	r := p.Regimes[k]
	if s = (State{Var: r.Var, Range: r.Range, Ends: r.Ends}); r.Ends[0].Kind == Periodic {
		s.Range[1]++ // the number after the last is the first
	}
	return s, r.Integer
}

// unit returns a size of the state that its range suggests.
func (s State) unit() float64 {
	if width := s.Range[1] - s.Range[0]; isFinite(width) {
		return width
	}
	return 1
}

// A jump is the term of Q that a Move adds. A period is a jump at the rate of its discount factor, beside a Discount of 1
// less that, and its amount is paid in full.
type jump struct{ move *Move }

func (t jump) Apply(v Operand) *expr.Node {
	m, paid := t.move, t.move.Paid
	if !m.Random(m.Amount) {
		paid = m.Amount.Mul(m.Share)
	}
	if m.Trigger == EachStep {
		return paid.Add(m.Rate.Mul(v.Gain(m)))
	}
	return m.Rate.Mul(paid.Add(v.Gain(m)))
}

// Displacement returns a typical rate at which moves displace a state, squared: in its logarithm if origin is not NaN.
// It is an expression of the point and the actions, and knows nothing of impulses and of what events choose.
func (p *Problem) Displacement(state int, origin float64) *expr.Node {
	x, total := p.States[state].Var, p.Graph.Const(0)
	for _, m := range slices.Concat(p.Jumps, p.Events) {
		to, rate := m.To[len(p.Regimes)+state], m.Rate
		if to == x || to.Uses(expr.SetOf(m.ChoiceVars()...)) {
			continue
		}
		if m.Trigger == OnDates {
			rate = p.Graph.Const(1 / p.Horizon)
		}
		step := to.Sub(x)
		if !math.IsNaN(origin) {
			step = expr.Apply(expr.Log, to.Plus(-origin).Div(x.Plus(-origin)))
		}
		for _, side := range []float64{-1, 1} {
			typical := map[*expr.Node]*expr.Node{}
			for _, s := range m.Shocks {
				typical[s.Var] = p.Graph.Const(s.Typical(side))
			}
			total = total.Add(expr.Substitution(typical)(rate.Mul(step.Mul(step))).Scale(0.5))
		}
	}
	return total
}

// EndsByMove reports whether a move may end the process for an amount.
func (p *Problem) EndsByMove() bool {
	for k, x := range p.Vars()[:len(p.Regimes)+len(p.States)] {
		s, ranged := p.Coordinate(k)
		exits := ranged && slices.ContainsFunc(s.Ends[:], func(e End) bool { return e.Passed == Exit && e.Amount != nil })
		if exits && slices.ContainsFunc(p.Moves(), func(m *Move) bool { return m.To[k] != x }) {
			return true
		}
	}
	return false
}

// Still reports whether nothing but moves changes the state: it has no drift and no noise, and no regime switches by itself.
func (p *Problem) Still() bool {
	return len(p.Switches()) == 0 && !slices.ContainsFunc(p.States, func(s State) bool { return !s.Drift.Is(0) || len(s.Noise) > 0 })
}

// MostChosen returns the largest number of variables that an impulse chooses.
func (p *Problem) MostChosen() (most int) {
	for _, m := range p.Impulses {
		most = max(most, len(m.ChoiceVars()))
	}
	return most
}
