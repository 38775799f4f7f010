package lehr

import (
	"context"
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/learn"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// tighterMargin is the share of the error allowed at the default probe that another fit aims for.
const tighterMargin = 0.7

// learnAtDefault is learnAnswer for a model's own problem. A fit over a starting law or a domain is also judged at the default
// probe, and made again more tightly until it meets Tol there.
func learnAtDefault(ctx context.Context, j *backend.Job, d *backend.Model, o learn.Options) (*backend.Answer, *learn.Result, error) {
	a, fit, err := learnAnswer(ctx, j, d, d.Problem, o)
	if err != nil || !j.Spread || len(j.At) == 0 || a.Short != "" {
		return a, fit, err
	}
	for {
		allowed, err := allowedAtDefault(ctx, j, d, a, fit)
		if err != nil {
			return nil, nil, err
		}
		there := o
		there.Given = fit.Field
		there.Probes, _ = d.LocateAll(j.At) // they have been evaluated
		judged, err := learn.Fit(j.Ctx, d.Problem, there)
		if err != nil && j.Ctx.Err() == nil {
			return nil, nil, err
		} else if err != nil {
			a.Reason = shortfall.Ended(j.Ctx)
			a.Short = "the error at the probe is not yet known to be within Options.Tol: " + context.Cause(j.Ctx).Error()
			return a, fit, nil
		}
		judged.Iterations = fit.Iterations
		a.Error, fit = &judged.Error, judged
		a.Probes, err = a.Solution.(*backend.NetworkSolution).EvalWith(context.WithoutCancel(ctx), j.At, judged.ProbeErrors)
		if err != nil || judged.Error <= allowed {
			return a, fit, err
		}
		o.Tol *= tighterMargin * allowed / judged.Error
		tighter, next, err := learnAnswer(ctx, j, d, d.Problem, o)
		if err != nil && j.Ctx.Err() == nil {
			return nil, nil, err
		}
		if err != nil || next.Short != "" {
			if a.Reason = shortfall.Ended(j.Ctx); err == nil {
				a.Reason = next.Reason
			}
			a.Short = fmt.Sprintf("the error at the probe is %.1e of the value, above Options.Tol %g, "+
				"and a tighter fit was not reached", j.Tol*judged.Error/allowed, j.Tol)
			return a, fit, nil
		}
		a, fit = tighter, next
	}
}

// allowedAtDefault returns the error that Tol allows at the default probe, of which a network has one.
func allowedAtDefault(ctx context.Context, j *backend.Job, d *backend.Model, a *backend.Answer, fit *learn.Result) (float64, error) {
	starts, err := a.Solution.Eval(context.WithoutCancel(ctx), each(fit.Starts, d.PointAt))
	size := 0.0
	for _, start := range starts {
		size = math.Hypot(size, start.Value/math.Sqrt(float64(len(starts))))
	}
	return j.Tol * backend.DefaultScale(math.Abs(a.Probes[0].Value), size), err
}
