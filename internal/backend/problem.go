// Package backend puts grids, networks and MDPs behind the interfaces that jobs are written against: a [Problem] to
// solve, a [Solution] to evaluate and simulate, and a [Backend] that runs a task on Gibbs policies.
package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math"

	"github.com/lehr-solver/lehr/internal/shortfall"
)

// A Problem is a *Model or an *MDP.
type Problem interface {
	StateKeys() []string   // of a probe's At, in the problem's own order
	ActionKeys() []string  // of a probe's Action
	Coordinates() []string // the columns of a table of points
	ParsePoint(text string) (Point, error)
	DefaultProbes() []Point // for a job that was given none

	// Solve finds the optimal value and policy.
	Solve(j *Job) (*Answer, error)

	// newBackend completes a Setup, and returns the back end that serves it. Errors name the job.
	newBackend(st *Setup, job string, start Start) (Backend, error)
}

// A Solution is a value and a policy: a *GridSolution, a *NetworkSolution or an *MDPSolution.
type Solution interface {
	Problem() Problem
	Eval(ctx context.Context, at []Point) ([]Probe, error)

	// Simulate runs the policy from each of the job's probes.
	Simulate(j *Job, o SimulateOptions) (*Simulation, error)
}

// An Answer is a Solution with what a job found out about it. Its fields are those of lehr.Solution.
type Answer struct {
	Solution Solution

	Tau        float64
	Points     []int
	Steps      int
	Gap, Error *float64 // Gap is nil unless it is proven
	Tolerance
	ErrorSources map[string]*float64
	FarField     []Cut

	Probes []Probe
	Figures
	Thresholds       []Point
	ThresholdActions []string

	Short  string
	Reason shortfall.Reason
}

// A Point gives states or actions by name.
type Point map[string]any

// MarshalJSON writes a number that is not finite as null.
func (p Point) MarshalJSON() ([]byte, error) {
	plain := maps.Clone(map[string]any(p))
	for name, value := range p {
		switch x := value.(type) {
		case float64:
			plain[name] = Finite(x)
		case []float64:
			elements := make([]*float64, len(x))
			for i := range x {
				elements[i] = Finite(x[i])
			}
			plain[name] = elements
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // the caller's encoder decides that
	err := encoder.Encode(plain)
	return text.Bytes(), err
}

// A Cut is where a grid ends an unbounded range. It converts to lehr.Cut.
type Cut struct {
	State, End string
	At         float64
	Condition  string
}

// A Probe is the answer at one point. It converts to lehr.Probe.
type Probe struct {
	At                  Point
	Value               float64
	Error               *float64
	Action, ActionError Point
	Stop, OpponentStop  *bool

	Relative, RelativeError *float64
	Impulse                 *Move
	Events                  []Move

	Derivatives      map[string]float64
	DerivativeErrors map[string]*float64
}

// A Move is an impulse or an event as a policy makes it.
type Move struct {
	Name   string `json:"name"`
	Choose Point  `json:"choose,omitempty"`
	To     Point  `json:"to,omitempty"`
	Stop   *bool  `json:"stop,omitempty"`
}

// MarshalJSON writes a move with no name as null.
func (m Move) MarshalJSON() ([]byte, error) {
	type plain Move
	if m.Name == "" {
		return []byte("null"), nil
	}
	return json.Marshal(plain(m))
}

// Finite returns x for a result, or nil if it is not finite.
func Finite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}
