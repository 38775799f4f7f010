package lehr

import (
	"context"
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/view"
)

// Eval returns the value and the action at each point, with their errors there. It refuses a point outside the domain, or
// outside the box to which an unbounded range was cut. For more than a few hundred points, use EvalColumns. So too for
// a learned solution in a loop: its errors take hundreds of paths from each point.
func (s *Solution) Eval(ctx context.Context, at []Point) ([]Probe, error) {
	if s.inner == nil {
		return nil, errNoPolicy
	}
	probes, err := s.inner.Eval(ctx, at)
	return probesOf(probes), err
}

// EvalOptions are those of EvalColumns.
type EvalOptions struct {
	ValuesOnly bool // leave out Action and Stop, which cost several times as much as the values
	Errors     bool // add Error, ActionError and Short, which cost a few times as much as the rest, and far more for a network
	Threads    int  // the default is one for each core
}

// An Evaluation holds the answers at many points, by columns.
type Evaluation struct {
	Value        []float64
	ActionNames  []string    // in the model's order; a vector is u[1], u[2] and so on
	Action       [][]float64 // one for each name: the action, or the policy's mean
	Stop         []bool      // nil unless the model allows stopping
	OpponentStop []bool      // nil unless it allows the opponent to stop

	Relative []float64 // the relative value; nil unless Value is a long-run average

	// Impulse names the one that is made at once at each point, or is empty there. Choose and To have a column for each variable
	// that an impulse chooses or moves, with NaN where that has no meaning. All are nil unless the model has impulses.
	Impulse    []string
	Choose, To map[string][]float64
	Events     []EventColumns // one for each event of the model

	// Error and ActionError are estimated for each Value and Action, if Errors were asked for. One that is unknown is +Inf.
	Error         []float64
	ActionError   [][]float64
	RelativeError []float64

	// Short names the points whose Error is above ten times the solution's Tol, as a share of the larger of their Value and
	// its Scale. It is empty if there are none.
	Short string
}

// EventColumns are the decisions in the event of that Name. Reached says which points lie on one of its dates, with no move before
// it that stops or is left to chance. Stop is nil unless it allows stopping. Choose and To are as for impulses.
type EventColumns = backend.EventColumns

// MoveColumns returns the decisions on impulses and in events as named columns: "impulse", "choose_NAME" and "to_NAME", and for
// each event "EVENT.stop", "EVENT.choose_NAME" and "EVENT.to_NAME".
func (e *Evaluation) MoveColumns() (columns []data.Array) {
	add := func(prefix string, choose, to map[string][]float64) {
		for k, part := range []map[string][]float64{choose, to} {
			for _, name := range slices.Sorted(maps.Keys(part)) {
				columns = append(columns, data.Array{Name: prefix + []string{"choose_", "to_"}[k] + name, Values: part[name]})
			}
		}
	}
	if e.Impulse != nil {
		columns = append(columns, data.Array{Name: "impulse", Values: e.Impulse})
		add("", e.Choose, e.To)
	}
	for _, event := range e.Events {
		if event.Stop != nil {
			columns = append(columns, data.Array{Name: event.Name + ".stop", Values: event.Stop})
		}
		add(event.Name+".", event.Choose, event.To)
	}
	return columns
}

// EvalColumns is Eval for many points of a model, given as one column for each of the problem's Coordinates.
// That of "t" may be left out, and is then 0.
func (s *Solution) EvalColumns(ctx context.Context, columns [][]float64, o EvalOptions) (*Evaluation, error) {
	if s.inner == nil {
		return nil, errNoPolicy
	}
	m, ok := backend.OfModel(s.inner)
	if !ok {
		return nil, fault.New("the states of an MDP are labels, not columns of numbers")
	}
	e, err := m.EvalColumns(ctx, par.New(o.Threads), columns, backend.Wanted{Actions: !o.ValuesOnly, Errors: o.Errors})
	return (*Evaluation)(e), err
}

// Typical answers at a few points, for a reader who named none. For a model they are the middle of its start or else of
// its domain, in each regime; if that lies outside a curved domain, a point inside stands for it. For an MDP they are the
// first states.
func (s *Solution) Typical(ctx context.Context) ([]Probe, error) {
	if s.inner == nil {
		return nil, errNoPolicy
	}
	at := view.Typical(s.inner)
	if len(at) == 0 {
		return nil, nil
	}
	return s.Eval(ctx, at)
}
