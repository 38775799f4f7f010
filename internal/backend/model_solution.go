package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/learn"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A ModelSolution is what all solutions of a model share: a policy that can be asked at any point.
type ModelSolution struct {
	Model  *Model
	Policy *policy.Policy
	Tolerance
	Estimator Estimator // nil if the errors are unknown

	AverageError *float64 // of the policy's Average; nil if that is unknown
}

// A NetworkSolution is a value that was learned.
type NetworkSolution struct {
	ModelSolution
	Field *learn.Field
}

// NewNetworkSolution returns a learned value with its Gibbs policy.
func NewNetworkSolution(d *Model, field *learn.Field, tau float64) *NetworkSolution {
	assessor := &learn.Assessor{Field: field, Tau: tau}
	return &NetworkSolution{ModelSolution{Model: d, Policy: field.Policy(tau), Estimator: assessor.Errors}, field}
}

// OfModel returns the ModelSolution in s, if s solves a model.
func OfModel(s Solution) (*ModelSolution, bool) {
	if m, ok := s.(interface{ shared() *ModelSolution }); ok {
		return m.shared(), true
	}
	return nil, false
}

func (s *ModelSolution) shared() *ModelSolution { return s }

// Problem returns the model.
func (s *ModelSolution) Problem() Problem { return s.Model }

// Eval returns the value and the action at each point, with their errors. A static problem has one point, even if none is given.
func (s *ModelSolution) Eval(ctx context.Context, at []Point) ([]Probe, error) {
	return s.EvalWith(ctx, at, s.Estimator)
}

// EvalWith is Eval with errors from another Estimator. With nil they are unknown, and cost nothing.
func (s *ModelSolution) EvalWith(ctx context.Context, at []Point, estimate Estimator) ([]Probe, error) {
	d := s.Model
	if len(at) == 0 && len(d.StateNames) == 0 {
		at = []Point{{}}
	}
	points, err := d.LocateAll(at)
	if err != nil {
		return nil, err
	}
	columns := make([][]float64, len(d.Vars()))
	for _, point := range points {
		for k, x := range point {
			columns[k] = append(columns[k], x)
		}
	}
	answers, err := s.Policy.Eval(ctx, nil, len(at), columns, true)
	if err != nil {
		return nil, err
	}
	e, err := s.evaluation(ctx, nil, answers, columns, Wanted{true, true}, estimate)
	if err != nil {
		return nil, err
	}
	probes := e.rows(s.Policy.Problem)
	for i := range probes {
		probes[i].At = at[i]
	}
	return probes, nil
}

// An Evaluation holds the answers at many points, by columns. It converts to lehr.Evaluation.
type Evaluation struct {
	Value         []float64
	ActionNames   []string
	Action        [][]float64
	Stop          []bool
	OpponentStop  []bool
	Relative      []float64
	Impulse       []string
	Choose, To    map[string][]float64
	Events        []EventColumns
	Error         []float64
	ActionError   [][]float64
	RelativeError []float64
	Short         string
}

// Wanted says what an Evaluation holds beside the values.
type Wanted struct{ Actions, Errors bool }

// EvalColumns is Eval for a column of each of the model's Coordinates. That of "t" may be left out, and is then 0.
func (s *ModelSolution) EvalColumns(ctx context.Context, pool *par.Pool, columns [][]float64, want Wanted) (*Evaluation, error) {
	points, n, err := s.Model.LayOut(columns)
	if err != nil {
		return nil, err
	}
	answers, err := s.Policy.Eval(ctx, pool, n, points, want.Actions)
	if at, ok := errors.AsType[*policy.PointError](err); ok {
		return nil, fmt.Errorf("%w (point %d of %d)", at.Err, at.Index+1, n)
	} else if err != nil {
		return nil, err
	}
	return s.Evaluation(ctx, pool, answers, points, want)
}

// Evaluation completes the decisions that the policy made at some points, which are laid out as the problem's variables.
func (s *ModelSolution) Evaluation(ctx context.Context, pool *par.Pool, d *policy.Decisions, points [][]float64,
	want Wanted) (*Evaluation, error) {
	return s.evaluation(ctx, pool, d, points, want, s.Estimator)
}

func (s *ModelSolution) evaluation(ctx context.Context, pool *par.Pool, d *policy.Decisions, points [][]float64,
	want Wanted, estimate Estimator) (*Evaluation, error) {
	p, e := s.Policy.Problem, &Evaluation{Value: d.Value, Stop: d.Stop, OpponentStop: d.OpponentStop}
	if want.Actions {
		e.ActionNames, e.Action = ActionColumns(p, d.Action)
		events, err := s.Policy.Events(len(d.Value), points, d.Impulses)
		if err != nil {
			return nil, err
		}
		e.setImpulses(p, d.Impulses)
		e.setEvents(p, events)
	}
	if p.Average {
		e.Relative, e.Value = d.Value, slices.Repeat([]float64{p.Sign*s.Policy.Average + 0}, len(d.Value))
	}
	if !want.Errors {
		return e, nil
	}
	errors, err := s.errorsOf(ctx, pool, d, points, estimate)
	if err != nil {
		return nil, err
	}
	if e.Error = errors.Value; p.Average {
		e.RelativeError, e.Error = e.Error, slices.Repeat([]float64{*cmp.Or(s.AverageError, new(math.Inf(1)))}, len(d.Value))
	}
	if e.Short = s.shortfall(points, e.Value, e.Error); want.Actions {
		_, e.ActionError = ActionColumns(p, errors.Action)
	}
	return e, nil
}

// LayOut turns a column for each of the Coordinates into one for each variable of a point, and counts the points.
func (d *Model) LayOut(columns [][]float64) (points [][]float64, n int, err error) {
	names, order := d.Coordinates(), InOrder(d.StateNames)
	if len(columns) != len(order) && len(columns) != len(names) {
		return nil, 0, fault.New("the points have %d columns, but the model has the %d coordinates %v",
			len(columns), len(names), names)
	}
	points, n = make([][]float64, len(order)+1), 1
	for k, column := range columns {
		if n = len(columns[0]); len(column) != n {
			return nil, 0, fault.New("there are %d values of %s, but %d of %s", n, names[0], len(column), names[k])
		}
		points[append(slices.Clip(order), len(order))[k]] = column
	}
	return points, n, nil
}

// Columns returns the probes as a column for each of the Coordinates.
func (d *Model) Columns(at []Point) ([][]float64, error) {
	points, err := d.LocateAll(at)
	if err != nil {
		return nil, err
	}
	order := append(InOrder(d.StateNames), len(d.Vars())-1)
	columns := make([][]float64, len(d.Coordinates()))
	for _, point := range points {
		for k := range columns {
			columns[k] = append(columns[k], point[order[k]])
		}
	}
	return columns, nil
}

// Rows returns an evaluation by rows, given the columns at which it was made.
func (d *Model) Rows(columns [][]float64, e Evaluation) []Probe {
	points := make([][]float64, len(d.Vars()))
	for k, i := range append(InOrder(d.StateNames), len(points)-1)[:len(columns)] {
		points[i] = columns[k]
	}
	probes := e.rows(d.Problem)
	for i := range probes {
		probes[i].At = Named(d.StateNames, points, i)
		if times := points[len(points)-1]; times != nil {
			probes[i].At["t"] = times[i]
		}
	}
	return probes
}

// rows returns the evaluation as probes, which have yet to be told their points.
func (e *Evaluation) rows(p *problem.Problem) []Probe {
	probes, names := make([]Probe, len(e.Value)), slices.Clone(p.ActionNames)
	for k, first := 0, 0; k < len(names); k, first = k+1, first+names[k].Size {
		names[k].First = first // an Evaluation has the actions in the model's order
	}
	for i := range probes {
		probe := &probes[i]
		if probe.Value = e.Value[i]; e.Error != nil {
			probe.Error = Finite(e.Error[i])
		}
		if e.Action != nil && !math.IsInf(probe.Value, 0) {
			if probe.Action = Named(names, e.Action, i); e.ActionError != nil {
				probe.ActionError = Named(names, e.ActionError, i)
			}
		}
		if e.Stop != nil {
			probe.Stop = &e.Stop[i]
		}
		if e.OpponentStop != nil {
			probe.OpponentStop = &e.OpponentStop[i]
		}
		if e.Relative != nil {
			if probe.Relative = &e.Relative[i]; e.RelativeError != nil {
				probe.RelativeError = Finite(e.RelativeError[i])
			}
		}
		probe.Impulse, probe.Events = e.movesAt(p, i)
	}
	return probes
}
