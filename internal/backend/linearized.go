package backend

import (
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/internal/shortfall"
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

// Refute holds a learned answer against what a rival policy achieves. A fit can settle on a root of the equation that lets an
// unstable plant fall, and the residual along its own paths shows nothing of that.
func (a *Answer) Refute(d *Model, rival []Estimate) {
	const standardErrors = 4
	for k, e := range rival {
		p := &a.Probes[k]
		excess := d.Sign * (p.Value - e.Value)
		if p.Error == nil || !(excess > *p.Error+standardErrors*e.StdErr+2*e.Bias) {
			continue
		}
		if p.Error = &excess; excess > *a.Error {
			a.Error, a.Reason = &excess, shortfall.Slow
			a.Short = fmt.Sprintf("the fit is not the optimum: the policy of the model's linearization achieves %.4g where it has %.4g",
				e.Value, p.Value)
		}
	}
}
