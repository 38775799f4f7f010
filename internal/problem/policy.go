package problem

import (
	"maps"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// Parse compiles a user's expression of the parameters, lets, states, actions and t. Faults begin with label.
func (p *Problem) Parse(label, text string) (_ *expr.Node, err error) {
	defer fault.Catch(&err)
	s := parse(expr.Source{Label: label, Text: text})
	return expr.Substitution(p.policy)(fit(s, p.resolveLater(s, ofAction, nil), 1).Nodes[0]), nil
}

// resolveLater resolves an expression from outside the model. It leaves p as it is.
func (p *Problem) resolveLater(s *expr.Syntax, allowed role, origins map[*expr.Node]*expr.Syntax) expr.Value {
	r := expr.Resolver{Graph: p.Graph, Known: p.known, Origins: origins, Lookup: func(name *expr.Syntax) (expr.Value, bool) {
		if d := p.names[name.Word]; d != nil {
			return d.value, true
		}
		return expr.ScalarValue(p.Time), name.Word == "t" && p.Horizon > 0
	}}
	v := r.Resolve(s)
	p.forbid(s, v, allowed)
	return v
}

// WithPolicy returns the problem that remains when each action follows a rule such as "u=-x". It has no actions, and shares
// the graph and the variables of p. One string may hold several rules between commas.
func (p *Problem) WithPolicy(rules []string) (_ *Problem, err error) {
	defer fault.Catch(&err)
	q := *p
	q.policy, q.origins, q.sites = map[*expr.Node]*expr.Node{}, maps.Clone(p.origins), nil
	for _, text := range rules {
		for _, rule := range SplitList(text) {
			q.addRule(rule)
		}
	}
	for _, a := range p.Actions {
		if x := a.Vars[0]; q.policy[x] == nil {
			if a.Kind != gibbs.Finite || len(a.Values) > 1 {
				name, _, _ := strings.Cut(x.Name, "[")
				return nil, fault.New("--policy needs a rule for each action, and %s has none", name)
			}
			q.policy[x] = p.Graph.Const(a.Values[0])
		}
	}
	follow := expr.Substitution(q.policy)
	for _, a := range p.ActionVars() {
		q.Rules = append(q.Rules, q.policy[a])
	}
	q.Actions, q.ActionNames, q.sites = nil, nil, append(q.sites, p.sites...)
	q.Running, q.Discount, q.States = follow(p.Running), follow(p.Discount), slices.Clone(p.States)
	for i := range q.States {
		s := &q.States[i]
		s.Drift, s.Noise = follow(s.Drift), nil
		for _, l := range p.States[i].Noise {
			if size := follow(l.Size); !size.Is(0) {
				s.Noise = append(s.Noise, Loading{l.Motion, size})
			}
		}
	}
	return &q, nil
}

func (p *Problem) addRule(rule string) {
	name, text, ok := strings.Cut(rule, "=")
	name = strings.TrimSpace(name)
	known := namesOf(p.ActionNames)
	switch {
	case !ok:
		fault.Raise(fault.New("--policy %q: write ACTION=EXPRESSION", rule))
	case !slices.Contains(known, name):
		fault.Raise(fault.New("--policy %q: the model has no action %q%s", rule, name, fault.Choices(name, known)))
	}
	vars := p.names[name].value.Nodes
	if p.policy[vars[0]] != nil {
		fault.Raise(fault.New("--policy has two rules for %s", name))
	}
	s := parse(expr.Source{Label: "--policy " + name, Text: text})
	v := fit(s, p.resolveLater(s, ofPoint, p.origins), len(vars))
	for i, a := range vars {
		p.policy[a] = v.At(i)
		p.sites = append(p.sites, site{key: "the policy for " + name, node: v.At(i)})
	}
}

// SplitList splits text at the commas that are outside all brackets.
func SplitList(text string) []string {
	var parts []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth--
		case r == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
