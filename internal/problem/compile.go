package problem

import (
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

// Compile checks a model and turns it into expressions. Set overrides parameters, each by an expression such as "[1, 2]".
func Compile(m *model.Model, set map[string]string) (*Problem, error) {
	return compile(&Problem{Graph: expr.NewGraph(), Model: m, Set: maps.Clone(set)}, nil)
}

// compile completes a problem that has its graph, its model and what is set. Some parameters may be functions of time.
func compile(p *Problem, shifts map[string]*expr.Node) (_ *Problem, err error) {
	defer fault.Catch(&err)
	g, m := p.Graph, p.Model
	if p.Sign, p.Time, p.Discrete = 1, g.Var("t"), len(m.Next) > 0 || m.Factor != ""; m.Maximize {
		p.Sign = -1
	}
	p.names, p.roles, p.origins = map[string]*definition{}, map[*expr.Node]role{p.Time: timeRole}, map[*expr.Node]*expr.Syntax{}
	c := &compiler{Problem: p, noiseSize: map[string]int{}, motions: map[*expr.Node]int{}, forms: map[*expr.Node]form{}}
	c.jumpOf, c.shifts = map[*expr.Node]*Move{}, shifts
	c.resolver = expr.Resolver{Graph: g, Lookup: c.lookup, Known: c.hints, Origins: p.origins}

	c.readTables()
	c.declare()
	c.declareTables()
	c.parameters()
	c.buildTables()
	c.sizeNoises()
	for _, name := range p.known() {
		c.value(name)
	}
	c.domain()
	c.objective()
	c.states()
	c.wall()
	c.actions()
	c.shocks()
	c.jumps()
	c.dynamics()
	c.period()
	c.regimeMoves()
	c.impulses()
	c.events()
	c.finishMoves()
	c.checkAverage()
	c.population()
	p.avoidRuin()
	return p, nil
}

// declare enters every name of the model.
func (c *compiler) declare() {
	m := c.Model
	parameters := slices.Sorted(maps.Keys(m.Parameters))
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		if _, ok := m.Parameters[name]; !ok && !slices.ContainsFunc(m.Equilibrium, func(u model.Unknown) bool { return u.Name == name }) {
			fault.Raise(fault.At(m.Position("parameters"), "cannot set %q: the model has no such parameter%s",
				name, fault.Choices(name, parameters)))
		}
	}
	for _, name := range parameters {
		s := c.syntax("parameters."+name, m.Parameters[name])
		if text, ok := c.Set[name]; ok {
			s = parse(expr.Source{Label: "Input.Set " + name, Text: text})
		}
		c.define("parameters", name, &definition{syntax: s, resolve: func() expr.Value {
			if path := c.path(name); path != nil {
				return expr.ScalarValue(path)
			} else if c.Paths != nil {
				return c.resolve(s, timeRole)
			}
			return c.resolve(s, constant)
		}})
	}
	c.declareUnknowns()
	for _, s := range m.States {
		c.declareVariable("states", s.Name, s.Size, stateRole)
	}
	for _, a := range m.Actions {
		c.declareVariable("actions", a.Name, a.Size, actionRole)
	}
	for _, a := range m.Opponent.Actions {
		c.declareVariable("opponent.actions", a.Name, a.Size, actionRole)
	}
	c.declareMoves()
	for _, name := range slices.Sorted(maps.Keys(m.Let)) {
		s := c.syntax("let."+name, m.Let[name])
		c.define("let", name, &definition{syntax: s, resolve: func() expr.Value { return c.resolver.Resolve(s) }})
	}
}

func (c *compiler) declareVariable(table, name string, size model.Expr, r role) {
	key := table + "." + name
	c.define(table, name, &definition{resolve: func() expr.Value {
		return c.variables(key, name, c.count(key+".size", size, 1, expr.MaxElements), r)
	}})
}

func (c *compiler) parameters() {
	c.Parameters = map[string][]float64{}
	names := slices.Sorted(maps.Keys(c.Model.Parameters))
	for _, u := range c.Model.Equilibrium {
		names = append(names, u.Name)
	}
	for _, name := range names {
		for _, n := range c.value(name).Nodes {
			c.Parameters[name] = append(c.Parameters[name], n.Eval(map[*expr.Node]float64{c.Time: 0}))
		}
	}
}

// ParameterColumns returns the number of columns of a parameter that is a matrix, and otherwise 0.
func (p *Problem) ParameterColumns(name string) int {
	if p.Parameters[name] == nil {
		return 0
	}
	return p.names[name].value.Columns
}
