package problem

import (
	"maps"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// WithPolicy returns the problem that remains when each action follows a rule such as "u=-x". It has no actions but an opponent's, and shares
// the graph and the variables of p. One string may hold several rules between commas. Faults name the option that gave them.
func (p *Problem) WithPolicy(option string, rules []string) (_ *Problem, err error) {
	defer fault.Catch(&err)
	q := *p
	q.option = option
	q.policy, q.origins, q.checks = map[*expr.Node]*expr.Node{}, maps.Clone(p.origins), nil
	assignments, err := Assignments(option, rules...)
	if err != nil {
		return nil, err
	}
	for _, rule := range assignments {
		q.addRule(rule.Name, rule.Text)
	}
	q.Actions, q.ActionNames, q.checks = nil, nil, append(q.checks, p.checks...)
	for _, a := range p.Actions {
		if x := a.Vars[0]; a.Opponent {
			q.Actions = append(q.Actions, a)
		} else if q.policy[x] == nil {
			if a.Kind != gibbs.Finite || len(a.Values) > 1 {
				name, _, _ := strings.Cut(x.Name, "[")
				return nil, fault.New("%s needs a rule for each action, and %s has none", option, name)
			}
			q.policy[x] = p.Graph.Const(a.Values[0])
		}
	}
	follow := expr.Substitution(q.policy)
	for _, a := range p.ActionVars()[:len(p.ActionVars())-len(q.ActionVars())] {
		q.Rules = append(q.Rules, q.policy[a])
	}
	for _, name := range p.ActionNames {
		if name.First -= len(q.Rules); name.First >= 0 {
			q.ActionNames = append(q.ActionNames, name)
		}
	}
	q.Impulses, q.Events = q.withChoices(p.Impulses), q.withChoices(p.Events)
	return q.Rewrite(func(_ Coefficient, n *expr.Node) *expr.Node { return follow(n) }), nil
}

// withChoices returns moves in which each choice that has a rule follows it. The value nearest to the rule is all that is left of it.
func (p *Problem) withChoices(moves []*Move) (ruled []*Move) {
	for _, m := range moves {
		own := *m
		own.Choose = slices.Clone(m.Choose)
		for k, a := range own.Choose {
			if rule := p.policy[a.Vars[0]]; rule != nil {
				only := p.nearestChoice(a, rule)
				own.Choose[k] = gibbs.Action{Kind: gibbs.Interval, Vars: a.Vars, Lo: only, Hi: only}
			}
		}
		ruled = append(ruled, &own)
	}
	return ruled
}

// nearestChoice returns the value of a choice that is nearest to a rule.
func (p *Problem) nearestChoice(a gibbs.Action, rule *expr.Node) *expr.Node {
	floor := func(n *expr.Node) *expr.Node { return expr.Apply(expr.Floor, n) }
	switch {
	case a.Kind == gibbs.Ball:
		fault.Raise(fault.New("%s: the choice %s lies in a ball, and takes no rule", p.option, a.Vars[0].Name))
	case a.Integer:
		return floor(rule.Plus(0.5)).Min(floor(a.Hi)).Max(floor(a.Lo.Neg()).Neg())
	case a.Kind == gibbs.Interval:
		return rule.Min(a.Hi).Max(a.Lo)
	case a.Kind == gibbs.Finite:
		g, values := rule.Graph(), slices.Sorted(slices.Values(a.Values))
		nearest := g.Const(values[0])
		for k, x := range values[1:] {
			nearest = g.Const((values[k]+x)/2).Less(rule).If(g.Const(x), nearest)
		}
		return nearest
	}
	return rule
}

func (p *Problem) addRule(name, text string) {
	known := Words(p.ActionNames)
	for _, m := range p.Moves() {
		known = append(known, Words(m.ChoiceNames)...)
	}
	if !slices.Contains(known, name) {
		fault.Raise(fault.New("%s: the model has no action %q%s", p.option, name, fault.Choices(name, known)))
	}
	if strings.HasPrefix(p.names[name].key, "opponent.") {
		fault.Raise(fault.New("%s: %s is the opponent's, who does its worst against the policy and takes no rule", p.option, name))
	}
	vars := p.names[name].value.Nodes
	s := parse(expr.Source{Label: p.option + " " + name, Text: text})
	v := fit(s, p.resolveLater(s, ofPoint, p.origins), len(vars))
	for i, a := range vars {
		p.policy[a] = v.At(i)
		p.checks = append(p.checks, finiteCheck{key: "the policy for " + name, node: v.At(i)})
	}
}
