package lehr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/result"
)

// A Table holds the answers at a list of points, by columns.
type Table struct {
	Evaluation
	Coordinates []string    // as in Problem.Coordinates; "t" may be missing
	Points      [][]float64 // a column for each of Coordinates
	Seconds     float64     // without reading the points

	// Derivatives has a column for each name, and so has DerivativeErrors, with +Inf where that is unknown. SetDerivatives fills them.
	Derivatives, DerivativeErrors map[string][]float64

	problem *Problem
	labeled []Probe // an MDP's rows, in place of Points and Action
}

// EvalFile evaluates the points in a file: CSV or .npz with a column for each coordinate, or .npy with a row for each point.
func (s *Solution) EvalFile(ctx context.Context, path string, o EvalOptions) (*Table, error) {
	if s.problem.MDP() != nil {
		labels, err := data.ReadLabels(path, "state")
		if err != nil {
			return nil, err
		}
		at := make([]Point, len(labels))
		for i, label := range labels {
			at[i] = Point{"state": label}
		}
		return s.EvalTable(ctx, at, o)
	}
	names := s.problem.Coordinates()
	file, err := data.ReadTable(path, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if file.Names != nil && name != "t" && !slices.Contains(file.Names, name) {
			return nil, fault.At(fault.Position{File: path}, "there is no column %q", name)
		}
	}
	t, err := s.tabulate(ctx, file.Columns, o)
	if fault.Is(err) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return t, err
}

// EvalTable is Eval with the answers as a Table.
func (s *Solution) EvalTable(ctx context.Context, at []Point, o EvalOptions) (*Table, error) {
	d, ok := s.problem.inner.(*backend.Model)
	if !ok {
		began := time.Now()
		probes, err := s.Eval(ctx, at)
		t := &Table{Seconds: time.Since(began).Seconds(), problem: s.problem, labeled: probes}
		for i := range probes {
			if o.Errors {
				t.Error = append(t.Error, *cmp.Or(probes[i].Error, new(math.Inf(1))))
			}
			if t.Value = append(t.Value, probes[i].Value); o.ValuesOnly {
				probes[i].Action = nil
			}
		}
		return t, err
	}
	columns, err := d.Columns(at)
	if err != nil {
		return nil, err
	}
	return s.tabulate(ctx, columns, o)
}

func (s *Solution) tabulate(ctx context.Context, columns [][]float64, o EvalOptions) (*Table, error) {
	began := time.Now()
	e, err := s.EvalColumns(ctx, columns, o)
	if err != nil {
		return nil, err
	}
	return &Table{
		Evaluation: *e, Coordinates: s.problem.Coordinates()[:len(columns)], Points: columns,
		Seconds: time.Since(began).Seconds(), problem: s.problem,
	}, nil
}

// SetDerivatives takes those of some probes, which must be at the table's points.
func (t *Table) SetDerivatives(probes []Probe) {
	t.Derivatives, t.DerivativeErrors = map[string][]float64{}, map[string][]float64{}
	for _, p := range probes {
		for _, f := range p.Figures() {
			t.Derivatives[f.Name] = append(t.Derivatives[f.Name], f.Value)
			t.DerivativeErrors[f.Name] = append(t.DerivativeErrors[f.Name], *cmp.Or(f.Error, new(math.Inf(1))))
		}
	}
}

// Probes returns the table by rows.
func (t *Table) Probes() []Probe {
	if d, ok := t.problem.inner.(*backend.Model); ok {
		return probesOf(d.Rows(t.Points, backend.Evaluation(t.Evaluation)))
	}
	return t.labeled
}

// Save writes the coordinates, "value", the actions, "relative", the MoveColumns, "stop", "opponent_stop", and then any "error"
// and each action's "error_NAME", and each "d/d(NAME)" with its "error_d/d(NAME)": as columns of a .csv file, or as arrays of a .npz file.
func (t *Table) Save(path string) error {
	var at, actions []data.Array
	for k, name := range t.Coordinates {
		at = append(at, data.Array{Name: name, Values: t.Points[k]})
	}
	for k, name := range t.ActionNames {
		actions = append(actions, data.Array{Name: name, Values: t.Action[k]})
	}
	if t.problem.MDP() != nil {
		states, choices := make([]string, len(t.labeled)), make([]string, len(t.labeled))
		for i, probe := range t.labeled {
			states[i], _ = probe.At["state"].(string)
			choices[i], _ = probe.Action["action"].(string)
		}
		at, actions = []data.Array{{Name: "state", Values: states}}, []data.Array{{Name: "action", Values: choices}}
	}
	own := slices.Concat(at, actions)
	columns := slices.Concat(at, []data.Array{result.Beside(own, "value", t.Value)}, actions)
	if m := t.problem.MDP(); m != nil && m.Average {
		t.Relative = each(t.labeled, func(p Probe) float64 { return *cmp.Or(p.Relative, new(math.NaN())) })
	}
	if t.Relative != nil {
		columns = append(columns, result.Beside(own, "relative", t.Relative))
	}
	for _, column := range t.MoveColumns() {
		columns = append(columns, result.Beside(columns, column.Name, column.Values))
	}
	if t.Stop != nil {
		columns = append(columns, result.Beside(own, "stop", t.Stop))
	}
	if t.OpponentStop != nil {
		columns = append(columns, result.Beside(own, "opponent_stop", t.OpponentStop))
	}
	if t.Error != nil {
		columns = append(columns, result.Beside(own, "error", t.Error))
	}
	if t.RelativeError != nil {
		columns = append(columns, result.Beside(columns, "error_relative", t.RelativeError))
	}
	for k, errors := range t.ActionError {
		columns = append(columns, result.Beside(columns, "error_"+t.ActionNames[k], errors))
	}
	for _, name := range slices.Sorted(maps.Keys(t.Derivatives)) {
		heading := Figure{Kind: FigureDerivative, Name: name}.Heading()
		columns = append(columns, data.Array{Name: heading, Values: t.Derivatives[name]},
			data.Array{Name: "error_" + heading, Values: t.DerivativeErrors[name]})
	}
	return result.SaveColumns(path, columns)
}
