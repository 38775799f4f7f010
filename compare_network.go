package lehr

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/compare"
	"github.com/lehr-solver/lehr/internal/learn"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A learnedComparison fits the value of the user's policy, and then the optimum at the same points.
type learnedComparison struct {
	*Comparison
	model   *backend.Model
	options LearnOptions
	latest  learn.Options // those of the latest fit, with its value as Given
	fits    int           // still to come, to share the time
}

// leastTimeShare is the share of one fit's time that the next ones get, even if that fit overran.
const leastTimeShare = 0.1

// mappingShare is the share of the time that is kept for the map of the loss.
const mappingShare = 0.15

func (c *Comparison) byNetworks(ctx context.Context, d *backend.Model, twin *problem.Problem, o CompareOptions) error {
	c.Error = new(float64)
	l := &learnedComparison{Comparison: c, model: d, options: LearnOptions{Options: o.Options, Iterations: o.Iterations}, fits: 2}
	if o.Tau > 0 {
		l.fits++
	}
	if o.Seconds == 0 && o.Iterations == 0 {
		l.options.Seconds = defaultLearnSeconds
	}
	if len(o.At) == 0 && d.StartsAtProbes() {
		o.At = d.DefaultProbes()
		l.options.At = o.At
	}
	seconds := l.options.Seconds
	l.options.Seconds *= 1 - mappingShare
	own, err := l.fit(ctx, twin, 0, nil)
	if err != nil {
		return err
	}
	best, err := l.fit(ctx, d.Problem, 0, o.Optimum)
	if err != nil {
		return err
	}
	if err := l.mapLoss(ctx, twin, seconds*mappingShare); err != nil {
		return err
	}
	d.SetRuleActions(own, twin.Rules)
	c.pair(d.Sign, own, best)
	if o.Tau > 0 {
		soft, err := l.fit(ctx, d.Problem, o.Tau, o.Optimum)
		if err != nil {
			return err
		}
		for i, probe := range soft {
			c.Probes[i].RegularizedOptimum = backend.Finite(probe.Value)
		}
	}
	for _, probe := range c.Probes {
		c.MeanLoss += probe.Loss / float64(len(c.Probes))
	}
	if len(o.At) == 0 {
		c.Probes = []ComparedProbe{slices.MaxFunc(c.Probes, func(a, b ComparedProbe) int { return cmp.Compare(a.Loss, b.Loss) })}
	}
	return nil
}

// mapLoss follows the policy beside the latest fit, which is of the optimum. There is no map if that takes too long.
func (c *learnedComparison) mapLoss(ctx context.Context, twin *problem.Problem, seconds float64) (err error) {
	began := time.Now()
	if seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
		defer cancel()
	}
	if c.latest.Probes, err = c.model.LocateAll(c.options.At); err != nil {
		return err
	}
	stays, err := learn.Losses(ctx, twin, c.latest)
	for _, profile := range compare.Profiles(twin, stays) {
		c.Profiles = append(c.Profiles, Profile(profile))
	}
	if c.Seconds += time.Since(began).Seconds(); ctx.Err() != nil {
		return nil
	}
	return err
}

// fit returns the probes of q's value. It takes a saved network as it is, if that was fitted at this tau, and only
// estimates its error anew. Without probes, the first fit's starting points serve them all.
func (c *learnedComparison) fit(ctx context.Context, q *problem.Problem, tau float64, saved *Solution) ([]backend.Probe, error) {
	o := c.options
	o.Tau, o.Seconds = tau, o.Seconds/float64(c.fits)
	j, settings, err := o.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	if saved != nil && saved.Tau == tau {
		settings.Given = saved.field()
	}
	if d := c.model; q != d.Problem {
		settings.Violations = policy.Violations(d.Problem, q.Rules)
	}
	s, fit, err := learnAnswer(ctx, j, c.model, q, settings)
	if err != nil {
		return nil, err
	}
	c.latest, c.latest.Given = settings, fit.Field
	c.fits, c.Seconds = c.fits-1, c.Seconds+j.Elapsed()
	if c.options.Seconds > 0 {
		c.options.Seconds = max(c.options.Seconds-j.Elapsed(), leastTimeShare*o.Seconds)
	}
	*c.Error, c.Short, c.Reason = max(*c.Error, *s.Error), cmp.Or(c.Short, s.Short), cmp.Or(c.Reason, s.Reason)
	if len(o.At) == 0 {
		for _, start := range fit.Starts {
			c.options.At = append(c.options.At, c.model.PointAt(start))
		}
	}
	learned, _ := backend.OfModel(s.Solution)
	return learned.EvalWith(context.WithoutCancel(ctx), c.options.At, nil)
}
