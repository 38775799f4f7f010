package problem

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

// A Boundary is what happens at one end of a range.
type Boundary uint8

// The kinds of boundary. Each has a Feature, and sde and the grid say what it does.
const (
	Exit      Boundary = iota // the process ends, and pays Amount
	Reflect                   // the value's derivative toward increasing x is Amount
	Constrain                 // the state is held inside; see Face
	Periodic                  // the ends are one point
	Open                      // never reached: an infinite end, 0 under log spacing, or a constraint of infinite cost
)

// An End is one end of a state's range.
type End struct {
	Kind   Boundary   // for motion that is continuous; an exit that only a move can pass is an ordinary point, and Constrain
	Passed Boundary   // for a move that passes it
	Amount *expr.Node // for Exit and Reflect; nil at an exit that only a move can pass, if the model gives none
}

// boundaryKinds spells the kinds that a model may name.
var boundaryKinds = []string{
	Exit: string(model.Exit), Reflect: string(model.Reflect), Constrain: string(model.Constrain), Periodic: string(model.Periodic),
}

// boundary picks what the model says of one end, and returns it with its key.
func (c *compiler) boundary(key string, given []model.Boundary, side int) (model.Boundary, string) {
	b := model.Boundary{Kind: model.Exit}
	switch len(given) {
	case 0:
	case 1:
		b = given[0]
	case 2:
		b, key = given[side], element(key, side)
	default:
		c.fail(key, "give one kind, or one for each end")
	}
	if !slices.Contains(boundaryKinds, string(b.Kind)) {
		c.fail(key, "unknown boundary %q%s", b.Kind, fault.Choices(string(b.Kind), boundaryKinds))
	}
	if b.Amount != "" && b.Kind != model.Exit && b.Kind != model.Reflect {
		c.fail(key, "a %s boundary has no amount", b.Kind)
	}
	if b.Kind == model.Periodic && given[0].Kind != given[len(given)-1].Kind {
		c.fail(key, "periodic joins the two ends, so it must be the kind of both")
	}
	return b, key
}

// end sets one end of some states that share an entry of the model. They are the problem's from first on, or integers if that is -1.
func (c *compiler) end(stateKey string, given []model.Boundary, states []State, first, side int) {
	b, key := c.boundary(stateKey+".boundary", given, side)
	kind := Boundary(slices.Index(boundaryKinds, string(b.Kind)))
	key += map[Boundary]string{Exit: ".exit", Reflect: ".slope"}[kind]
	own := c.sized(key, orZero(b.Amount), len(states), ofPoint)
	for i := range states {
		s, end := &states[i], End{Kind: kind, Passed: kind}
		switch {
		case s.isOpen(side) && kind == Periodic:
			c.fail(key, "periodic needs two finite ends")
		case s.isOpen(side):
			end.Kind, end.Passed = Open, Open
		case kind == Reflect || b.Amount != "":
			end.Amount = c.cost(own.At(i))
			applies := func(p *Problem, point []float64) bool { return first >= 0 && p.atEnd(point, first+i, side) }
			c.checks = append(c.checks, finiteCheck{key: key, node: own.At(i), applies: applies})
		case kind == Exit:
			end.Amount = c.Exit
		}
		s.Ends[side] = end
	}
}
