package backend

import (
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/errorfield"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/refine"
)

// GridAnswer reports a result whose first field is the optimal value.
func (j *Job) GridAnswer(d *Model, result *refine.Result) (*Answer, error) {
	s := NewGridSolution(d, result, j.Tau)
	if d = s.Model; d.Average {
		s.Policy.Average = result.Fields[1].Slices[0][0]
	}
	a := &Answer{
		Solution: s, Tau: j.Tau, Points: d.InModelOrder(result.Mesh.Dims()), Steps: result.Steps, FarField: s.cuts(),
		Short: result.Short, Reason: result.Reason,
	}
	if result.Proven {
		a.Gap = new(result.Gap)
	}
	if result.Errors != nil {
		a.Error, a.Tolerance = Finite(result.Errors[1]), Tolerance{j.Tol, result.Scale}
		a.ErrorSources = sourcesOf(result)
	} else if !result.Proven {
		a.Error = Finite(result.Gap)
	}
	if s.SetAccuracy(a.Tolerance, a.Error); result.Errors == nil {
		s.AverageError = nil
	}
	a.Thresholds, a.ThresholdActions = s.thresholds()
	var atProbes Estimator
	switch {
	case errorfield.Known(result):
		s.SetErrorFields(func() *errorfield.Fields { return errorfield.Build(d.Grid, result, policy.Partials(d.Problem)) })
		atProbes = s.probeErrors
	case len(d.StateNames) == 0:
		s.SetErrorFields(func() *errorfield.Fields { return errorfield.Uniform(result.Gap) })
		atProbes = s.Estimator
	}
	var err error
	a.Probes, err = s.EvalWith(context.WithoutCancel(j.Ctx), j.At, atProbes)
	return a, err
}

func sourcesOf(result *refine.Result) map[string]*float64 {
	sources := map[string]*float64{}
	for name, size := range result.Sources {
		sources[string(name)] = Finite(size)
	}
	return sources
}

// stoppedNodes reports at which nodes a policy on a grid stops at time 0. It is nil if the model has no `stop`.
func stoppedNodes(p *policy.Policy) (stopped []bool) {
	if _, _, stopping := p.Valuation(); stopping != nil {
		for _, share := range stopping.Slices[0] {
			stopped = append(stopped, share == 1)
		}
	}
	return stopped
}

// thresholds returns where stopping begins, and then the barriers. If there are barriers, it names the action of each.
func (s *GridSolution) thresholds() (at []Point, actions []string) {
	d := s.Model
	add := func(point []float64) {
		at = append(at, Point{})
		for _, name := range d.StateNames {
			at[len(at)-1][name.Name] = point[name.First]
		}
	}
	for _, point := range s.Result.Thresholds() {
		add(point)
	}
	for _, barrier := range s.Policy.Barriers() {
		actions = append(append(actions, make([]string, len(at)-len(actions))...), d.ActionVars()[barrier.Action].Name)
		add(barrier.Point)
	}
	return at, actions
}

// probeErrors is the Estimator at the probes of the refinement, which has measured the value's errors there itself.
func (s *GridSolution) probeErrors(_ context.Context, _ *par.Pool, n int, points [][]float64,
	of []policy.Partial) ([][]float64, error) {
	errors := make([][]float64, 1)
	measured := len(s.Result.ProbeErrors) == n && !s.Model.Average
	if len(of) > 1 || !measured {
		errors = errorfield.AtProbes(s.Model.Problem, s.Result, points, of)
	}
	if measured {
		errors[0] = slices.Clone(s.Result.ProbeErrors)
	}
	return errors, nil
}

// cuts lists the open ends, in the model's order.
func (s *GridSolution) cuts() (cuts []Cut) {
	d := s.Model
	for _, k := range InOrder(d.StateNames) {
		state := k - len(d.Regimes)
		for side := 0; side < 2 && state >= 0; side++ {
			if kind := d.Grid.Far().Kinds[state][side]; kind != "" {
				if s.Result.PaysQuadratic(state) {
					kind = "quadratic"
				}
				cuts = append(cuts, Cut{d.Vars()[k].Name, [2]string{"lower", "upper"}[side], s.Policy.Box(state)[side], string(kind)})
			}
		}
	}
	return cuts
}
