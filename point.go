package lehr

import (
	"github.com/lehr-solver/lehr/internal/backend"
)

// A Point is a map[string]any that gives states or actions by name. A value is a number, a []float64 for a vector, or a string
// for an MDP's label. An MDP's one state is called "state", and its action "action". The time "t" defaults to 0.
type Point = backend.Point

// A Probe is the answer at one point.
type Probe struct {
	At    Point    `json:"at"`
	Value float64  `json:"value"` // ±Inf where no policy has a finite value; Action is then nil
	Error *float64 `json:"error"` // the estimated distance of Value from the true value here; nil if that is unknown

	// Action is the optimal action, or the policy's mean. It is ±Inf where it is unbounded, as a singular control is.
	Action Point `json:"action,omitempty"`
	// ActionError has the estimated error of each action of a model, or +Inf where that is unknown.
	ActionError Point `json:"action_error,omitempty"`

	Stop         *bool `json:"stop,omitempty"`          // whether to stop here, if the model allows it
	OpponentStop *bool `json:"opponent_stop,omitempty"` // the same for the opponent

	// Relative is the relative value where Value is a long-run average. Its mean under the optimal stationary law is 0.
	Relative      *float64 `json:"relative,omitempty"`
	RelativeError *float64 `json:"relative_error,omitempty"`

	// Impulse is what to do at once. It is nil unless the model has impulses, and has no Name where waiting is best.
	Impulse *Move `json:"impulse,omitempty"`
	// Events are what happens on the probe's date, in order, up to the first that draws a shock or stops.
	Events []Move `json:"events,omitempty"`

	// Derivatives are those of Options, by name. Each error is the largest of that derivative at any probe, or nil if it is unknown.
	// Of a long-run average, those in states are the relative value's.
	Derivatives      map[string]float64  `json:"derivatives,omitempty"`
	DerivativeErrors map[string]*float64 `json:"derivative_errors,omitempty"`
}

// A Move is an impulse or an event as the policy makes it: its Name, what to Choose, the states that it goes To before any
// shock, and for an event that allows it, whether to Stop instead. One with no Name is null in JSON.
type Move = backend.Move

func probesOf(inner []backend.Probe) []Probe {
	return each(inner, func(p backend.Probe) Probe { return Probe(p) })
}

func pointsOf(probes []Probe) []Point { return each(probes, func(p Probe) Point { return p.At }) }

// each converts a slice. It keeps nil apart from empty, as JSON does.
//
// The inner packages have twins of the result types, so that the documentation here can show their fields.
// A conversion between twins compiles only while their fields agree.
func each[From, To any](from []From, convert func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = convert(x)
	}
	return to
}
