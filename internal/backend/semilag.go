package backend

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/errorfield"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/semilag"
)

// spreadProbes is the number of points of the start that stand for all of it.
const spreadProbes = 8

// Frame returns the frame of a model that the semi-Lagrangian scheme should solve, and otherwise nil. Only that scheme takes
// a wall. It proves no gap, and has no entropy.
func (j *Job) Frame(d *Model, o refine.Options) (*refine.Frame, error) {
	objection := semilag.Takes(d.Problem)
	for _, option := range []struct {
		name string
		set  bool
	}{{"Options.Tau", j.Tau > 0}, {"Options.Gap", j.Gap > 0}} {
		if objection == "" && option.set {
			objection = option.name
		}
	}
	if objection != "" && d.Wall != nil {
		return nil, d.Fault("wall", "a `wall` does not go with %s; leave the region out of `inside` instead, with an `exit` amount for meeting it", objection)
	}
	if objection != "" || j.fixedPoints(d) > 0 && d.Wall == nil && !d.Opposed() {
		return nil, nil
	}
	f, err := refine.NewFrame(d.Grid, o)
	if err != nil || d.Wall == nil && !semilag.Suits(d.Problem, f) {
		return nil, err
	}
	return f, nil
}

// fixedPoints returns the most points that were asked for on an axis, or 0.
func (j *Job) fixedPoints(d *Model) (most int) {
	for _, s := range d.States {
		most = max(most, s.Points)
	}
	return slices.Max(append([]int{most}, j.Points...))
}

// SolveInFrame solves a model by the semi-Lagrangian scheme.
func (j *Job) SolveInFrame(d *Model, f *refine.Frame) (*Answer, error) {
	probes, err := d.LocateAll(j.At)
	if err != nil {
		return nil, err
	}
	if j.Spread || len(probes) == 0 {
		probes = append(probes, d.StartingLaw(spreadProbes)...)
	}
	if len(probes) == 0 {
		return nil, d.Fault("inside", "no point of `start` lies in the domain; move it, or give a point in Options.At")
	}
	found, err := semilag.Solve(j.Ctx, d.Problem, f, semilag.Options{
		Tol: j.Tol, Probes: probes, Cells: j.fixedPoints(d), Memory: j.Memory, Pool: j.Pool, Progress: j.Progress,
	})
	if err != nil {
		return nil, err
	}
	s := NewTableSolution(d, found.Table)
	if values := found.Table.Values; found.Errors != nil {
		s.SetErrorFields(func() *errorfield.Fields {
			return &errorfield.Fields{Partials: []policy.Partial{{}}, Mesh: values.Mesh, Times: values.Times, Slices: [][][]float64{found.Errors}}
		})
	}
	s.Tolerance = Tolerance{j.Tol, found.Scale}
	a := &Answer{
		Solution: s, Points: d.InModelOrder(found.Points), Steps: found.Steps, Tolerance: s.Tolerance, FarField: s.cuts(),
		Short: found.Short, Reason: found.Reason,
	}
	worst := 0.0
	for _, e := range found.Probes[:max(len(j.At), 1)] {
		worst = max(worst, e.Error)
	}
	a.Error, a.ErrorSources = Finite(worst), map[string]*float64{string(refine.Discretization): Finite(worst)}
	a.Probes, err = s.Eval(context.WithoutCancel(j.Ctx), j.At)
	return a, err
}

// NewTableSolution returns the solution of a table. Its errors are unknown, but at the points that the table knows.
func NewTableSolution(d *Model, t *policy.Table) *GridSolution {
	result, extras := &refine.Result{Mesh: t.Values.Mesh}, new(refine.Extras)
	result.Fields, result.Extra = []grid.Field{{Times: t.Values.Times, Slices: t.Values.Slices}}, extras
	for _, byTime := range t.Actions {
		extras.Actions = append(extras.Actions, byTime[0])
	}
	if slices.ContainsFunc(t.Values.Slices[0], math.IsNaN) {
		for _, x := range t.Values.Slices[0] {
			result.Outside = append(result.Outside, math.IsNaN(x))
		}
	}
	s := &GridSolution{ModelSolution: ModelSolution{Model: d, Policy: &policy.Policy{Problem: d.Problem, Value: t}}, Result: result}
	extras.Stopped = stoppedNodes(s.Policy)
	s.Estimator = withKnown(t, unknown)
	return s
}

// withKnown returns an Estimator that has a table's own errors at the points that it knows.
func withKnown(t *policy.Table, estimate Estimator) Estimator {
	return func(ctx context.Context, pool *par.Pool, n int, points [][]float64, of []policy.Partial) ([][]float64, error) {
		errors, err := estimate(ctx, pool, n, points, of)
		for i := 0; err == nil && i < n; i++ {
			if known := t.KnownAt(points, i); known != nil {
				errors[0][i] = known.Error
			}
		}
		return errors, err
	}
}
