// Package gibbs holds the rules over actions: the minimum of Q, or its Gibbs distribution, for blocks of points.
package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A Kind is a kind of action set.
type Kind uint8

// The kinds of action set.
const (
	Finite   Kind = iota // Values, with the reference probabilities Weights
	Interval             // from Lo to Hi, uniform; an end may be infinite or depend on the state
	Normal               // the real line, with a Gaussian reference of that Mean and SD
	Ball                 // the Euclidean ball of that Radius over all of Vars, uniform
)

// An Action is one factor of the action set. Only a Ball has more than one variable.
type Action struct {
	Kind            Kind
	Vars            []*expr.Node
	Values, Weights []float64
	Lo, Hi          *expr.Node
	Reach           *expr.Node // if set, stands in for the Reach of a Spec
	Last            *expr.Node // the value chosen before, or nil; a Surrogate and a provisional Worker need it
	TrustRadius     *expr.Node // with a Surrogate: how far an unbounded action may move from rest in one step
	Mean, SD        float64
	Radius          float64
	Integer         bool // only the whole numbers of an Interval; such an action is for package moves, and not for a Rule
	Opponent        bool // chosen to maximize, by a player who has seen the other actions
}

// Bounds returns the range of each variable of the actions. The ends of a Normal action are infinite.
func Bounds(actions []Action) map[*expr.Node][2]*expr.Node {
	bounds := map[*expr.Node][2]*expr.Node{}
	for _, a := range actions {
		g := a.Vars[0].Graph()
		ends := [2]*expr.Node{a.Lo, a.Hi}
		switch a.Kind {
		case Finite:
			ends = [2]*expr.Node{g.Const(slices.Min(a.Values)), g.Const(slices.Max(a.Values))}
		case Normal:
			ends = [2]*expr.Node{g.Const(math.Inf(-1)), g.Const(math.Inf(1))}
		case Ball:
			ends = [2]*expr.Node{g.Const(-a.Radius), g.Const(a.Radius)}
		}
		for _, v := range a.Vars {
			bounds[v] = ends
		}
	}
	return bounds
}
