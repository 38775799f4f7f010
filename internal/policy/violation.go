package policy

import (
	"fmt"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Violation is one way in which rules for the actions may leave the action set.
type Violation struct {
	Where *expr.Node                  // a function of the point that is positive where they do
	Fault func(point []float64) error // says so in the model's names
}

// What is put down to rounding: a share of an action's size, and an amount for one near 0.
const leeway, absoluteLeeway = 1e-9, 1e-14

// Violations returns the conditions under which rules, one for each action variable of the controller, pick an action that is not available.
func Violations(p *problem.Problem, rules []*expr.Node) []Violation {
	with := map[*expr.Node]*expr.Node{}
	for i, rule := range rules {
		with[p.ActionVars()[i]] = rule
	}
	follow := expr.Substitution(with)
	violation := func(where *expr.Node, why func(eval func(*expr.Node) float64) string) Violation {
		return Violation{follow(where), func(point []float64) error {
			at := map[*expr.Node]float64{}
			for i, x := range p.Vars() {
				at[x] = point[i]
			}
			place := p.Describe(point)
			if place != "" {
				place = " at " + place
			}
			reason := why(func(n *expr.Node) float64 { return follow(n).Eval(at) })
			return fault.New("CompareOptions.Policy leaves the action set%s: %s", place, reason)
		}}
	}
	var all []Violation
	for _, a := range p.Actions {
		if a.Kind != gibbs.Normal && !a.Opponent {
			all = append(all, violation(outside(a)))
		}
		if x := a.Vars[0]; a.Integer && !a.Opponent {
			all = append(all, violation(x.Sub(expr.Apply(expr.Floor, x.Plus(0.5))).Abs().Plus(-leeway), func(eval func(*expr.Node) float64) string {
				return fmt.Sprintf("%s is %.10g, which is no whole number", x.Name, eval(x))
			}))
		}
	}
	bounds := gibbs.Bounds(p.Actions)
	_, limits := p.OnFaces()
	for _, limit := range limits {
		least, _ := expr.Enclose(limit, bounds) // if no action meets a limit, the least violating one is available
		all = append(all, violation(limit.Sub(least.Max(p.Graph.Const(0))).Plus(-leeway), func(func(*expr.Node) float64) string {
			return `that end is "constrain", and the policy's drift or noise would carry the state across it`
		}))
	}
	return all
}

// outside returns a function that is positive beyond one factor of the action set, and the words for that.
func outside(a gibbs.Action) (*expr.Node, func(eval func(*expr.Node) float64) string) {
	x := a.Vars[0]
	g := x.Graph()
	switch a.Kind {
	case gibbs.Finite:
		nearest, size := x.Plus(-a.Values[0]).Abs(), 0.0
		for _, value := range a.Values {
			nearest, size = nearest.Min(x.Plus(-value).Abs()), max(size, value, -value)
		}
		return nearest.Plus(-leeway * size), func(eval func(*expr.Node) float64) string {
			return fmt.Sprintf("%s is %.10g, which is not one of its %d values", x.Name, eval(x), len(a.Values))
		}
	case gibbs.Ball:
		square := g.Const(0)
		for _, element := range a.Vars {
			square = square.Add(element.Mul(element))
		}
		norm := expr.Apply(expr.Sqrt, square)
		return norm.Plus(-a.Radius * (1 + leeway)), func(eval func(*expr.Node) float64) string {
			return fmt.Sprintf("the vector that begins with %s has length %.10g, beyond its ball of radius %g", x.Name, eval(norm), a.Radius)
		}
	}
	beyond := a.Lo.Sub(x).Max(x.Sub(a.Hi))
	return beyond.Sub(x.Abs().Scale(leeway).Plus(absoluteLeeway)), func(eval func(*expr.Node) float64) string {
		return fmt.Sprintf("%s is %.10g, outside its range [%.10g, %.10g]; min and max can clip it",
			x.Name, eval(x), eval(a.Lo), eval(a.Hi))
	}
}
