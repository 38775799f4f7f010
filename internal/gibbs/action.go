// Package gibbs holds the rules over actions: the minimum of Q, or its Gibbs distribution, for blocks of points.
package gibbs

import "github.com/lehr-solver/lehr/internal/expr"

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
	Mean, SD        float64
	Radius          float64
}
