package lehr

import (
	"cmp"
	"context"

	"github.com/lehr-solver/lehr/internal/anneal"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
)

// FlowOptions are those of Flow. Tau, Gap and Means do not apply.
type FlowOptions struct {
	Options
	Descent
	Start

	// Schedule is τ as an expression of the time s and the final time S, or a name from Schedules.
	// The default is "harmonic" for finite actions, and "root" for any others.
	Schedule string

	Diagnose bool // fill in each probe's Optimum, Loss, LossBound and Diagnosis
}

// Start says where a descent starts, and which way it goes.
type Start struct {
	// Initial is Z₀, the log-density of the first policy against μ, as an expression of the states and actions.
	// For an MDP these are "state" and "action", and stand for labels that are numbers. The default is 0.
	Initial string

	// Logits gives an MDP's Z₀ by pair, in place of Initial.
	Logits []float64

	// Method is "mirror", the default, or "gradient": softmax policy gradient on finite actions.
	Method string
}

// A FlowResult is the answer of Flow.
type FlowResult struct {
	Trajectory
	Seconds float64 `json:"seconds"`
	Short   string  `json:"short,omitempty"`  // as in a Solution
	Reason  Reason  `json:"reason,omitempty"` // the kind of Short

	// Atlas maps "value", "regularized" and "action_NAME", with one frame for each time in Trace.
	Atlas *Atlas `json:"-"`

	// Laws holds the policy at the node nearest to the first probe, for each time in Trace.
	Laws []ActionLaw `json:"-"`

	// Final is the policy at Until, or where time ran out, with its regularized value, for Eval and Simulate.
	// It is nil for policy gradient that was cut short, or on a grid, where its policy is a table on the nodes alone.
	Final *Solution `json:"-"`

	problem *Problem
}

// Problem returns the problem on which the descent ran.
func (f *FlowResult) Problem() *Problem { return f.problem }

// Flow follows policy mirror descent, dZ/ds = -(Lᵃv + f) - τZ, where v is the regularized value of the policy whose
// log-density is Z. With neither probes nor a start, it reports the point where the first policy loses most.
func Flow(ctx context.Context, p *Problem, o FlowOptions) (*FlowResult, error) {
	j, err := o.begin(ctx, p.inner)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	st, err := newDescent(j, p, "flow", o.Start, &o.Descent)
	if err != nil {
		return nil, err
	}
	schedule, err := parseSchedule("FlowOptions.Schedule", cmp.Or(o.Schedule, defaultSchedule(st.Finite)))
	if err != nil {
		return nil, err
	}
	found, err := anneal.Flow(st, schedule, anneal.Descent(o.Descent), o.Diagnose)
	if err != nil {
		return nil, err
	}
	f := &FlowResult{
		Trajectory: trajectoryOf(found.Trajectory), Seconds: j.Elapsed(), Short: found.Short, Reason: found.Reason,
		Atlas: atlasOf(found.Atlas), Laws: each(found.Laws, func(l anneal.ActionLaw) ActionLaw { return ActionLaw(l) }), problem: p,
	}
	if found.Final != nil {
		f.Final = p.solutionOf(found.Final)
	}
	return f, nil
}

// newDescent checks that a job, named for errors, can descend on the problem, and completes d.
func newDescent(j *backend.Job, p *Problem, job string, start Start, d *Descent) (*backend.Setup, error) {
	if j.Tau != 0 {
		return nil, fault.New("%s takes its entropy weight from FlowOptions.Schedule, and not from Options.Tau: give the schedule %v",
			job, j.Tau)
	}
	st, err := backend.NewSetup(j, p.inner, job, backend.Start(start))
	if err != nil {
		return nil, err
	}
	return st, d.check()
}
