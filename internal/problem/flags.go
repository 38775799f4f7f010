package problem

import (
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
)

// Parse compiles a user's expression of the parameters, lets, states, actions and t. Faults begin with label.
func (p *Problem) Parse(label, text string) (_ *expr.Node, err error) {
	defer fault.Catch(&err)
	s := parse(expr.Source{Label: label, Text: text})
	return expr.Substitution(p.policy)(fit(s, p.resolveLater(s, ofAction, nil), 1).Nodes[0]), nil
}

// resolveLater resolves an expression from outside the model. It leaves p as it is.
func (p *Problem) resolveLater(s *expr.Syntax, allowed role, origins map[*expr.Node]*expr.Syntax) expr.Value {
	r := p.laterResolver(origins)
	v := r.Resolve(s)
	p.forbid(s, v, allowed)
	return v
}

func (p *Problem) laterResolver(origins map[*expr.Node]*expr.Syntax) expr.Resolver {
	return expr.Resolver{Graph: p.Graph, Known: p.known, Origins: origins, Lookup: func(name *expr.Syntax) (expr.Value, bool) {
		if d := p.names[name.Word]; d != nil {
			return d.value, true
		}
		return expr.ScalarValue(p.Time), name.Word == "t" && p.Horizon+p.Until > 0
	}}
}

// Numbers evaluates a user's expression of the parameters, which may be a vector. Faults begin with label.
func (p *Problem) Numbers(label, text string) (numbers []float64, vector bool, err error) {
	defer fault.Catch(&err)
	s := parse(expr.Source{Label: label, Text: text})
	v := flat(s, p.resolveLater(s, constant, nil))
	for _, n := range v.Nodes {
		numbers = append(numbers, n.Value)
	}
	return numbers, v.Vector, nil
}

// An Assignment is one NAME=TEXT of a flag.
type Assignment struct{ Name, Text string }

// Assignments reads the values of a flag, each of which holds one or more assignments between commas.
func Assignments(flag string, values ...string) ([]Assignment, error) {
	var all []Assignment
	for _, value := range values {
		for _, part := range SplitList(value) {
			name, text, ok := strings.Cut(part, "=")
			name = strings.TrimSpace(name)
			switch {
			case !ok || name == "":
				return nil, fault.New("%s %q: write NAME=VALUE, with a point in decimals and [ ] around a vector", flag, value)
			case slices.ContainsFunc(all, func(a Assignment) bool { return a.Name == name }):
				return nil, fault.New("%s gives %s twice", flag, name)
			}
			all = append(all, Assignment{name, strings.TrimSpace(text)})
		}
	}
	return all, nil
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
