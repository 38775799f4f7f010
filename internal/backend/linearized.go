package backend

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/riccati"
)

// A quadraticSurface is the value of a linearization, less that at its steady state.
type quadraticSurface struct{ *riccati.Quadratic }

// Derivatives implements policy.Surface.
func (q quadraticSurface) Derivatives(points [][]float64, order int, out *policy.Jet) {
	x := make([]float64, len(q.State))
	for k := range points[0] {
		for i := range x {
			x[i] = points[i][k]
		}
		out.Value[k] = q.At(x) // which leaves the offsets in x
		for i := 0; order > 0 && i < len(x); i++ {
			out.Gradient[i][k] = q.Gradient[i]
			for j, offset := range x {
				out.Gradient[i][k] += q.Hessian.At(i, j) * offset
			}
		}
		for n := 0; order > 1 && n < len(out.Pairs); n++ {
			out.Hessian[n][k] = q.Hessian.At(out.Pairs[n][0], out.Pairs[n][1])
		}
	}
}

// SimulateLinearized estimates what the policy of a model's linearization achieves from the probes, in a share of the time that is
// left. It returns nil unless the model has a steady state that it can be held at, and the paths give an estimate in that time.
func (j *Job) SimulateLinearized(d *Model) []Estimate {
	const share, mostStates, paths, bias = 0.1, 64, 256, 0.05
	probes, err := d.LocateAll(j.At)
	if err != nil || len(probes) == 0 || len(d.States) > mostStates || j.Tau > 0 {
		return nil
	}
	var q *riccati.Quadratic
	for _, from := range [][]float64{make([]float64, len(d.States)), slices.Clone(probes[0][:len(d.States)])} {
		if q == nil {
			q = riccati.Find(d.Problem, from, make([]float64, len(d.ActionVars())))
		}
	}
	if q == nil {
		return nil
	}
	job := *j
	job.Ctx, job.Cancel = j.Share(j.Ctx, share)
	defer job.Cancel()
	s := ModelSolution{Model: d, Policy: &policy.Policy{Problem: d.Problem, Value: quadraticSurface{q}}}
	run, err := s.Simulate(&job, SimulateOptions{Paths: paths, Bias: bias})
	if err != nil {
		return nil
	}
	return run.Probes
}
