package problem

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/model"
)

// declareMoves enters the names that moves bring: their shocks, their choices, and the differential of each jump.
func (c *compiler) declareMoves() {
	m := c.Model
	for _, s := range m.Shocks {
		c.declareVariable("shocks", s.Name, "", shockRole)
	}
	for _, j := range m.Jumps {
		key, name := "jumps."+j.Name, "d"+j.Name
		if other := c.names[name]; other != nil || !expr.IsName(name) || name == "dt" || c.isState(j.Name) {
			c.fail(key, "%s cannot stand for this jump, for it is no name or means something else; rename the jump", name)
		}
		c.names[name] = &definition{key: key, resolve: func() expr.Value { return c.variables(key, "#"+name, 0, differentialRole) }}
	}
	sizes := map[string]model.Expr{} // several moves may choose under one name
	declare := func(table string, choose []model.Action) {
		for _, a := range choose {
			if size, ok := sizes[a.Name]; !ok || size != a.Size {
				c.declareVariable(table+".choose", a.Name, a.Size, choiceRole)
			}
			sizes[a.Name] = a.Size
		}
	}
	for _, i := range m.Impulses {
		declare("impulses."+i.Name, i.Choose)
	}
	for _, e := range m.Events {
		declare("events."+e.Name, e.Choose)
	}
}

func (c *compiler) isState(name string) bool {
	return slices.ContainsFunc(c.Model.States, func(s model.State) bool { return s.Name == name })
}

// newMove returns a move that goes nowhere and pays nothing.
func (c *compiler) newMove(trigger Trigger, key, name string) *Move {
	g, vars := c.Graph, c.Vars()
	c.movesMade++
	symbol := func(role string) *expr.Node { return g.Var(fmt.Sprint("#", role, " of move ", c.movesMade)) }
	return &Move{
		Trigger: trigger, Name: name, Key: key, To: vars[:len(vars)-1], Weight: g.Const(1), Amount: g.Const(0),
		Gain: symbol("gain"), Paid: symbol("paid"), Share: symbol("share"),
	}
}

// jumps makes a move for each jump. The equations fill in where it leads.
func (c *compiler) jumps() {
	for _, j := range c.Model.Jumps {
		key := "jumps." + j.Name
		switch {
		case c.Discrete:
			c.fail(key, "time is discrete under [next], so nothing happens at a rate; use a shock with values and weights")
		case j.Rate == "":
			c.fail(key, "a jump needs a rate")
		}
		m := c.newMove(AtRate, key, j.Name)
		m.Rate, m.Amount = c.scalar(key+".rate", j.Rate, ofAction), c.cost(c.scalar(key+".amount", orZero(j.Amount), ofAction|shockRole))
		if m.Rate.Op == expr.Const && c.finite(key+".rate", m.Rate) < 0 {
			c.fail(key+".rate", "the rate %s is negative", spell(m.Rate.Value))
		}
		c.checks = append(c.checks, finiteCheck{key: key + ".rate", node: m.Rate})
		c.Jumps, c.jumpOf[c.value("d" + j.Name).Nodes[0]] = append(c.Jumps, m), m
	}
}

// period makes the move of discrete time. It takes over the running amount if that depends on shocks.
func (c *compiler) period() {
	if !c.Discrete {
		return
	}
	m := c.newMove(EachStep, "next", "next")
	if m.Rate = c.factor; c.Running.Uses(c.ofRole(shockRole)) {
		m.Amount, c.Running = c.Running, c.Graph.Const(0)
	}
	c.assign(m, "next", c.Model.Next, ofAction|shockRole)
	c.Jumps = append(c.Jumps, m)
}

// assign sets the destinations of a move from a table of the model.
func (c *compiler) assign(m *Move, key string, to map[string]model.Expr, allowed role) {
	for _, name := range slices.Sorted(maps.Keys(to)) {
		k := slices.IndexFunc(c.StateNames, func(n Name) bool { return n.Name == name })
		if k < 0 {
			c.fail(key+"."+name, "the model has no state %q%s", name, fault.Choices(name, Words(c.StateNames)))
		}
		state := c.StateNames[k]
		if m.Trigger == EachStep && state.First < len(c.Regimes) && c.Regimes[state.First].markov {
			c.fail(key+"."+name, "%s is a regime: it moves by its probabilities, and has no equation", name)
		}
		v := c.sized(key+"."+name, to[name], state.Size, allowed)
		for i := range state.Size {
			m.To[state.First+i] = v.At(i)
		}
	}
}

// chosenMove compiles what an impulse and an event have in common.
func (c *compiler) chosenMove(m *Move, choose []model.Action, to map[string]model.Expr, amount model.Expr) {
	if len(c.Model.States) == 0 {
		c.fail(m.Key, "a model with no [states] has nothing to move")
	}
	for _, a := range choose {
		v := c.value(a.Name)
		m.ChoiceNames = append(m.ChoiceNames, Name{Name: a.Name, First: len(m.ChoiceVars()), Size: len(v.Nodes), Vector: v.Vector})
		m.Choose = append(m.Choose, c.action(m.Key+".choose."+a.Name, a, v.Nodes)...)
	}
	c.assign(m, m.Key+".to", to, ofMove)
	m.Amount = c.cost(c.scalar(m.Key+".amount", orZero(amount), ofMove))
	used, own := expr.SetOf(append(slices.Clone(m.To), m.Amount)...), expr.SetOf(m.ChoiceVars()...)
	for x, r := range c.roles {
		if r == choiceRole && x.Uses(used) && !x.Uses(own) {
			c.fail(m.Key, "%s is chosen in another move; list it under choose here too", x.Name)
		}
	}
}

func (c *compiler) impulses() {
	for _, i := range c.Model.Impulses {
		m := c.newMove(AtWill, "impulses."+i.Name, i.Name)
		if len(i.To) == 0 {
			c.fail(m.Key, "an impulse needs `to`, with the new value of some state; an amount that ends the problem is `stop`")
		}
		c.chosenMove(m, i.Choose, i.To, i.Amount)
		if m.When = c.scalar(m.Key+".when", i.When, ofPoint); m.When == nil {
			m.When = c.Graph.Const(1)
		}
		c.Impulses = append(c.Impulses, m)
	}
}

func (c *compiler) events() {
	for _, e := range c.Model.Events {
		m := c.newMove(OnDates, "events."+e.Name, e.Name)
		if c.Horizon == 0 {
			c.fail(m.Key, "an event needs a horizon under [%s]", c.Model.Objective())
		}
		c.chosenMove(m, e.Choose, e.To, e.Amount)
		if stop := c.scalar(m.Key+".stop", e.Stop, ofPoint); stop != nil {
			m.Stop = c.cost(stop)
		}
		c.Events = append(c.Events, m)
		c.schedule(m, e.At)
	}
	c.sortDates()
}

// finishMoves lists the shocks of each move, and settles what becomes of an end that only moves can pass.
func (c *compiler) finishMoves() {
	c.Jumps = slices.DeleteFunc(c.Jumps, func(m *Move) bool { return m.Trigger == AtRate && m.Rate.Is(0) })
	moved := make([]bool, len(c.Vars()))
	for _, m := range c.Moves() {
		used := expr.SetOf(append(slices.Clone(m.To), m.Amount, m.Weight)...)
		m.Shocks = slices.DeleteFunc(slices.Clone(c.drawn), func(s *Shock) bool { return !s.Var.Uses(used) })
		if l := c.Landing(m); l.Blocked.Is(0) || m.Optional() {
			m.Share = c.Graph.Const(1)
		} else if m.Trigger == AtRate && !m.Random(l.Blocked) { // the rate may be anything there, even infinite
			m.Share, m.Rate = c.Graph.Const(1), l.Blocked.If(c.Graph.Const(0), m.Rate)
		}
		for k, x := range c.Vars()[:len(m.To)] {
			moved[k] = moved[k] || m.To[k] != x
		}
	}
	for _, name := range c.StateNames {
		first := name.First - len(c.Regimes)
		if _, stated := c.Model.Dynamics["d"+name.Name]; first >= 0 && !stated && !moved[name.First] && c.Model.Next[name.Name] == "" {
			if c.Discrete {
				c.fail("states."+name.Name, `%s has no equation; add %[1]s = "..." under [next]`, name.Name)
			}
			c.fail("states."+name.Name, `%s has no equation; add d%[1]s = "..." under [dynamics]`, name.Name)
		}
	}
	for i := range c.States {
		s := &c.States[i]
		for side := range s.Ends {
			if end := &s.Ends[side]; end.Kind == Exit && (c.Discrete || moved[len(c.Regimes)+i] && c.neverCrosses(s, side)) {
				end.Kind = Constrain
			} else if end.Kind == Reflect && c.Discrete {
				end.Kind = Constrain
			} else if end.Kind == Exit && end.Amount == nil {
				c.fail(c.stateKey(i), "the process can exit at %s = %s, but [%s] has no exit amount, and there is no default; "+
					`add one, or set boundary = "reflect", or "constrain" if the process never crosses that end`,
					s.Var.Name, spell(s.Range[side]), c.Model.Objective())
			}
		}
	}
}

func (c *compiler) stateKey(state int) string {
	k := len(c.Regimes) + state
	return "states." + c.StateNames[slices.IndexFunc(c.StateNames, func(n Name) bool { return n.First <= k && k < n.First+n.Size })].Name
}

// neverCrosses reports whether a state has no noise on one of its ends, and no drift that points outward there.
func (c *compiler) neverCrosses(s *State, side int) bool {
	outflow := s.AtEnd(s.Drift, side).Scale(float64(2*side - 1))
	return c.Least(outflow.Neg()) >= 0 && !slices.ContainsFunc(s.Noise, func(l Loading) bool { return !s.AtEnd(l.Size, side).Is(0) })
}

// Least bounds an expression from below over all points, actions, choices and shocks. It is -Inf if there is no bound.
func (p *Problem) Least(n *expr.Node) float64 { return p.LeastIn(n, nil) }

// LeastIn is Least with the states in a box, which has a range for each. If it is nil, their own ranges apply.
func (p *Problem) LeastIn(n *expr.Node, box [][2]float64) float64 {
	g := p.Graph
	between := func(x [2]float64) [2]*expr.Node { return [2]*expr.Node{g.Const(x[0]), g.Const(x[1])} }
	ranges, actions := map[*expr.Node][2]*expr.Node{p.Time: between([2]float64{0, p.Horizon})}, p.Actions
	for i, s := range p.States {
		if ranges[s.Var] = between(s.Range); box != nil {
			ranges[s.Var] = between(box[i])
		}
	}
	for _, r := range p.Regimes {
		ranges[r.Var] = between([2]float64{slices.Min(r.Values), slices.Max(r.Values)})
	}
	for _, m := range p.Moves() {
		if n.Uses(expr.SetOf(m.ChoiceVars()...)) && (n == m.Amount || len(actions) == len(p.Actions)) {
			actions = slices.Concat(p.Actions, m.Choose)
		}
		for _, s := range m.Shocks {
			ranges[s.Var] = between(s.Support())
		}
	}
	lo, _ := expr.Enclose(n, gibbs.Bounds(actions))
	if lo, _ = expr.Enclose(lo, ranges); lo.Op == expr.Const && !math.IsNaN(lo.Value) {
		return lo.Value
	}
	return math.Inf(-1)
}

// ofRole returns the variables that have a role.
func (p *Problem) ofRole(wanted role) (vars expr.Set) {
	for x, r := range p.roles {
		if r == wanted {
			vars = vars.Union(x.Vars())
		}
	}
	return vars
}
