package lehr

import (
	"cmp"
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/learn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// LearnOptions are those of Learn. Seconds defaults to 60, or to no limit if Iterations is set.
// Points, Gap and Means belong to grids, and are refused.
type LearnOptions struct {
	Options

	// Method is "newton", the default, which needs no actor, or one of the actors "mirror", "ppo" and "gradient".
	Method string

	// Critic is how an actor's value is found: from the "equation", the default, or from simulated "paths" alone.
	// With "paths" the default Method is "mirror".
	Critic string

	// Iterations limits the steps of the fit. A run that ends on it, or on Tol, is the same for the same Seed.
	Iterations int

	// Policy has a rule for each action, as in CompareOptions. Newton's method then starts from that policy's value.
	Policy []string
}

// A Network describes a learned value.
type Network struct {
	Method     string `json:"method"`
	Family     string `json:"family"`
	Weights    int    `json:"weights"`
	Iterations int    `json:"iterations"`

	// Bounds holds, by probe, a lower and an upper bound on the value, if there is a choice to stop. One is what the policy
	// achieves and the other the dual bound, and both allow for the error of the paths that estimate them.
	Bounds [][2]float64 `json:"bounds,omitempty"`
}

const defaultLearnSeconds = 60

// Learn finds the optimal value and policy of a model with a network in place of a grid. It returns the best fit that
// it has when it meets Tol, runs out of Seconds or Iterations, or is interrupted; Short then says which.
func Learn(ctx context.Context, p *Problem, o LearnOptions) (*Solution, error) {
	d, ok := p.inner.(*backend.Model)
	if !ok {
		return nil, fault.New("lehr learn takes a model file; use lehr solve for an MDP")
	}
	j, settings, err := o.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	if len(o.Policy) > 0 {
		if settings.Policy, err = d.WithPolicy("LearnOptions.Policy", o.Policy); err != nil {
			return nil, err
		}
	}
	j.UseDefaultProbes(d)
	a, fit, err := learnAtDefault(ctx, j, d, settings)
	if err != nil {
		return nil, err
	}
	s := p.solutionOf(a)
	s.Network = &Network{string(settings.Method), fit.Field.Design.Family, len(fit.Field.Weights), fit.Iterations, nil}
	points, _ := d.LocateAll(j.At) // they have been evaluated
	s.Network.Bounds = fit.BoundsAt(points)
	s.Seconds, s.Entropy = j.Elapsed(), j.Entropy()
	return s, nil
}

// begin checks the options and fills in their defaults. The caller must cancel the job.
func (o LearnOptions) begin(ctx context.Context) (*backend.Job, learn.Options, error) {
	if err := o.check(); err != nil {
		return nil, learn.Options{}, err
	}
	if o.Seconds == 0 && o.Iterations == 0 {
		o.Seconds = defaultLearnSeconds
	}
	j, err := o.Options.begin(ctx, nil)
	if err != nil {
		return nil, learn.Options{}, err
	}
	settings := learn.Options{
		Method: learn.Newton, Paths: o.Critic == "paths", Tau: j.Tau, Tol: j.Tol, Iterations: o.Iterations,
		Seed: j.Seed, Memory: j.Memory, Pool: j.Pool, Progress: j.Progress,
	}
	if settings.Paths {
		settings.Method = learn.Mirror
	}
	settings.Method = cmp.Or(learn.Method(o.Method), settings.Method)
	return j, settings, nil
}

func (o LearnOptions) check() error {
	methods, critics := []string{"newton", "mirror", "ppo", "gradient"}, []string{"equation", "paths"}
	switch {
	case o.Method != "" && !slices.Contains(methods, o.Method):
		return fault.New("LearnOptions.Method: there is no method %q%s", o.Method, fault.Choices(o.Method, methods))
	case o.Critic != "" && !slices.Contains(critics, o.Critic):
		return fault.New("LearnOptions.Critic: there is no critic %q%s", o.Critic, fault.Choices(o.Critic, critics))
	case o.Critic == "paths" && o.Method == "newton":
		return fault.New("LearnOptions.Method newton needs the model's equations; use mirror, ppo or gradient with a critic on paths")
	case len(o.Policy) > 0 && (o.Critic == "paths" || cmp.Or(o.Method, "newton") != "newton"):
		return fault.New("LearnOptions.Policy is a start for Newton's method, and an actor takes none")
	case o.Iterations < 0:
		return fault.New("LearnOptions.Iterations must not be negative, but is %d", o.Iterations)
	case len(o.Points) > 0 || o.Gap != 0 || len(o.Means)+len(o.Stats)+len(o.Derivatives) > 0 || o.Law:
		return fault.New("Options.Points, Options.Gap, statistics and derivatives need a grid, and a learned value has none")
	}
	return nil
}

// learnAnswer fits q, which is the problem of d or what remains of it under a given policy. The probes are read under ctx.
func learnAnswer(ctx context.Context, j *backend.Job, d *backend.Model, q *problem.Problem,
	o learn.Options) (*backend.Answer, *learn.Result, error) {
	err := problem.Network.Check(q)
	if err == nil && o.Tau > 0 {
		err = q.CheckSoft()
	}
	if err == nil {
		j.UseDefaultProbes(d)
		o.Probes, err = j.Focus(d)
	}
	if err != nil {
		return nil, nil, err
	}
	fit, err := learn.Fit(j.Ctx, q, o)
	if err != nil {
		return nil, nil, err
	}
	s := backend.NewNetworkSolution(d, fit.Field, o.Tau)
	a := &backend.Answer{Solution: s, Tau: o.Tau, Error: &fit.Error, Short: fit.Short, Reason: fit.Reason}
	s.Tolerance = backend.Tolerance{Tol: j.Tol, Scale: fit.Scale}
	a.Tolerance = s.Tolerance
	a.Probes, err = s.EvalWith(context.WithoutCancel(ctx), j.At, fit.ProbeErrors)
	return a, fit, err
}

// field returns the learned value of a solution, or nil if it has none or is nil.
func (s *Solution) field() *learn.Field {
	if s != nil {
		if learned, ok := s.inner.(*backend.NetworkSolution); ok {
			return learned.Field
		}
	}
	return nil
}
