package lehr

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/fault"
)

// A Table holds the answers at a list of points, by columns.
type Table struct {
	Evaluation
	Coordinates []string    // as in Problem.Coordinates; "t" may be missing
	Points      [][]float64 // a column for each of Coordinates
	Seconds     float64     // without reading the points

	problem *Problem
	labeled []Probe // an MDP's rows, in place of Points and Action
}

// EvalFile evaluates the points in a file: CSV or .npz with a column for each coordinate, or .npy with a row for each point.
func (s *Solution) EvalFile(ctx context.Context, path string, o EvalOptions) (*Table, error) {
	if s.problem.diffusion == nil {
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
	d := s.problem.diffusion
	if d == nil {
		began := time.Now()
		probes, err := s.Eval(ctx, at)
		t := &Table{Seconds: time.Since(began).Seconds(), problem: s.problem, labeled: probes}
		for i := range probes {
			if t.Value = append(t.Value, probes[i].Value); o.ValuesOnly {
				probes[i].Action = nil
			}
		}
		return t, err
	}
	points, err := d.points(at)
	if err != nil {
		return nil, err
	}
	order := append(inOrder(d.StateNames), len(d.Vars())-1)
	columns := make([][]float64, len(s.problem.Coordinates()))
	for _, point := range points {
		for k := range columns {
			columns[k] = append(columns[k], point[order[k]])
		}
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

// Probes returns the table by rows.
func (t *Table) Probes() []Probe {
	d := t.problem.diffusion
	if d == nil {
		return t.labeled
	}
	points := make([][]float64, len(d.Vars()))
	for k, i := range append(inOrder(d.StateNames), len(points)-1)[:len(t.Points)] {
		points[i] = t.Points[k]
	}
	probes := make([]Probe, len(t.Value))
	for i := range probes {
		probes[i] = Probe{At: named(d.StateNames, points, i), Value: t.Value[i]}
		if times := points[len(points)-1]; times != nil {
			probes[i].At["t"] = times[i]
		}
		if t.Action != nil {
			probes[i].Action = named(d.ActionNames, t.Action, i)
		}
		if t.Stop != nil {
			probes[i].Stop = &t.Stop[i]
		}
	}
	return probes
}

// Save writes the coordinates, "value", the actions and "stop": as columns of a .csv file, or as arrays of a .npz file.
func (t *Table) Save(path string) error {
	var at, actions []data.Array
	for k, name := range t.Coordinates {
		at = append(at, data.Array{Name: name, Values: t.Points[k]})
	}
	for k, name := range t.ActionNames {
		actions = append(actions, data.Array{Name: name, Values: t.Action[k]})
	}
	if t.problem.diffusion == nil {
		states, choices := make([]string, len(t.labeled)), make([]string, len(t.labeled))
		for i, probe := range t.labeled {
			states[i], _ = probe.At["state"].(string)
			choices[i], _ = probe.Action["action"].(string)
		}
		at, actions = []data.Array{{Name: "state", Values: states}}, []data.Array{{Name: "action", Values: choices}}
	}
	own := slices.Concat(at, actions)
	columns := slices.Concat(at, []data.Array{beside(own, "value", t.Value)}, actions)
	if t.Stop != nil {
		columns = append(columns, beside(own, "stop", t.Stop))
	}
	return saveColumns(path, columns)
}

// beside returns a column of ours. It yields its name to a state or an action among own.
func beside(own []data.Array, name string, values any) data.Array {
	for slices.ContainsFunc(own, func(a data.Array) bool { return a.Name == name }) {
		name += "_"
	}
	return data.Array{Name: name, Values: values}
}

func saveColumns(path string, columns []data.Array) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv":
		return data.WriteTable(path, columns)
	case ".npz":
		return data.WriteArchive(path, columns)
	}
	return fault.New("%s: a table is saved as .csv or .npz", path)
}
