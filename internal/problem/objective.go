package problem

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/model"
)

// An Objective is what a problem pays, as costs.
type Objective struct {
	Running, Discount *expr.Node
	Exit              *expr.Node // paid where Inside ends; nil if the model has none
	Terminal          *expr.Node // nil without a horizon, and in a transition
	Stop              *expr.Node // nil if absent
	OpponentStop      *expr.Node // nil if absent

	// Average makes the objective the long-run average g. The relative value v then solves min Q[v] = g.
	Average bool
	// Recursion is the variable that stands for the value in Running, in the user's sign. It is nil if Running has none.
	Recursion *expr.Node
}

// objectiveTerms lists the objective's summands of Q.
func (p *Problem) objectiveTerms() []Term {
	discount := p.Discount
	if len(p.Regimes)+len(p.States) == 0 {
		discount = p.Graph.Const(1) // a static problem pays once, so v = min f
	}
	return []Term{running{p}, discounting{discount}}
}

type (
	running     struct{ *Problem }
	discounting struct{ rate *expr.Node }
)

func (t running) Apply(v Operand) *expr.Node {
	if t.Recursion == nil {
		return t.Running
	}
	return expr.Substitution(map[*expr.Node]*expr.Node{t.Recursion: v.Value().Scale(t.Sign)})(t.Running)
}

func (t discounting) Apply(v Operand) *expr.Node { return t.rate.Mul(v.Value()).Neg() }

// scalar compiles one of the model's amounts, in the user's sign. It is nil if absent.
func (c *compiler) scalar(key string, text model.Expr, allowed role) *expr.Node {
	if text == "" {
		return nil
	}
	return c.sized(key, text, 1, allowed).Nodes[0]
}

// cost turns an amount in the user's sign into a cost.
func (p *Problem) cost(amount *expr.Node) *expr.Node {
	if amount == nil {
		return nil
	}
	return amount.Scale(p.Sign)
}

func (c *compiler) objective() {
	m, table := c.Model, c.Model.Objective()
	if len(m.States) == 0 {
		c.exclude(table, "a model with no [states], whose whole cost is running",
			option{"exit", m.Exit != ""}, option{"discount", m.Discount != ""}, option{"horizon", m.Horizon != ""},
			option{"terminal", m.Terminal != ""}, option{"stop", m.Stop != ""}, option{"factor", m.Factor != ""}, option{"average", m.Average})
		c.exclude("opponent", "a model with no [states], whose whole cost is running", option{"stop", m.Opponent.Stop != ""})
		if len(m.Actions)+len(m.Opponent.Actions) == 0 {
			c.fail(table, "the model has no [states] and no [actions]")
		}
	}
	amount := func(key string, text model.Expr, allowed role, applies func(*Problem, []float64) bool) *expr.Node {
		n := c.scalar(table+"."+key, text, allowed)
		if n != nil {
			c.checks = append(c.checks, finiteCheck{key: table + "." + key, node: n, applies: applies})
		}
		return n
	}
	c.Exit = c.cost(amount("exit", m.Exit, ofPoint, (*Problem).paysExit))
	switch {
	case m.Horizon != "":
		if c.Horizon = c.scalar(table+".horizon", m.Horizon, constant).Value; c.Horizon <= 0 || math.IsInf(c.Horizon, 0) {
			c.fail(table+".horizon", "this must be positive and finite, not %s; at a horizon of 0 the value is `terminal`, and for no horizon omit it", spell(c.Horizon))
		}
		if c.Discrete {
			c.Horizon = float64(c.count(table+".horizon", m.Horizon, 1, MaxPeriods))
		}
		atHorizon := expr.Substitution(map[*expr.Node]*expr.Node{c.Time: c.Graph.Const(c.Horizon)})
		c.Terminal = atHorizon(c.cost(amount("terminal", orZero(m.Terminal), ofPoint, (*Problem).atHorizon)))
	case c.Paths != nil:
		c.Horizon = c.Until
	case m.Terminal != "":
		c.fail(table+".terminal", "this is paid at the horizon, and the model has none; an amount paid on leaving is exit")
	}
	c.Stop = c.cost(amount("stop", m.Stop, ofPoint, nil))
	if n := c.scalar("opponent.stop", m.Opponent.Stop, ofPoint); n != nil {
		c.OpponentStop, c.checks = c.cost(n), append(c.checks, finiteCheck{key: "opponent.stop", node: n})
	}
	c.Average = m.Average
	c.exclude(table, "a long-run average", option{"discount", m.Average && m.Discount != ""}, option{"factor", m.Average && m.Factor != ""},
		option{"horizon", m.Average && m.Horizon != ""}, option{"stop", m.Average && m.Stop != ""})
	c.exclude(table, "discrete time, where factor discounts each period", option{"discount", c.Discrete && m.Discount != ""})
	if c.Discrete {
		c.Running = c.cost(amount("running", orZero(m.Running), ofAction|valueRole|shockRole, nil))
		c.factor = amount("factor", cmp.Or(m.Factor, "1"), ofAction, nil)
		if c.Discount = c.factor.Neg().Plus(1); c.factor.Op == expr.Const && c.factor.Value < 0 {
			c.fail(table+".factor", "the factor %s is negative", spell(c.factor.Value))
		}
	} else {
		c.Running = c.cost(amount("running", orZero(m.Running), ofAction|valueRole, nil))
		c.Discount = amount("discount", orZero(m.Discount), ofAction, nil)
	}
	if c.Running.Uses(c.ofRole(valueRole)) {
		if c.Recursion = c.Graph.Var("value"); m.Average || len(m.States) == 0 || c.Running.Uses(c.ofRole(shockRole)) {
			c.fail(table+".running", "value does not go with shocks in running, with a long-run average, or with no [states]")
		}
	}
	if c.Inside != nil && c.Exit == nil {
		c.fail(table, "exit is missing: the process can leave the domain that inside describes, and there is no default amount")
	}
}

// checkAverage refuses a long-run average of a process that can end.
func (c *compiler) checkAverage() {
	for _, u := range c.Features() {
		if c.Average && slices.Contains([]Feature{HasInside, HasExit, HasOpponentStop}, u.Feature) {
			c.fail(c.Model.Objective()+".average", "a long-run average needs a process that never ends, and %s ends it", u.Feature)
		}
	}
}

func orZero(text model.Expr) model.Expr {
	if text == "" {
		return "0"
	}
	return text
}
