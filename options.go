package lehr

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/budget"
	"github.com/lehr-solver/lehr/internal/fault"
)

// Options are what every job takes. A zero field means its default.
type Options struct {
	// At holds the probes: where to report, and where accuracy matters. The default is the middle of the model's start, or
	// else of its domain, in each regime; for an MDP it is the first ten states. Unless the start is a point, Tol then also
	// covers the root mean square over the start, or the domain.
	At []Point

	Tau float64 // the entropy weight

	// Entropy is "relative", the default, for the divergence from the reference measure, or "shannon", which measures finite
	// actions against counting measure. Tau then gives the logit model.
	Entropy string

	// Time is the period at which an MDP with a horizon is read. The default is 0, or for Simulate the solution's own.
	// For a model it is the time of Means, Stats, Law and the unknowns that move: by default the horizon, or 0 in a transition.
	Time *float64

	// Tol is the error wanted, as a share of the largest absolute value at the probes. The default is 1e-4.
	Tol float64

	// Points fixes the grid: one number for every state, or one for each continuous state in the model's order.
	Points []int

	// Gap is the absolute gap wanted. The default is far below the error, or 1e-8 of the largest value without a grid error.
	Gap float64

	// Means are expressions of states and actions, to average under the law of the optimal process. That is the stationary law,
	// or with a horizon that of those who are still running at Time.
	Means []string
	// Stats are expressions of mean(e), quantile(e, p), gini(e) and top(e, p) under the same law.
	Stats []string
	// Law asks for that law itself, with its error.
	Law bool
	// Derivatives of the value are wanted at the probes. Each names a state, "t", a parameter, or two states as in "S,S".
	// Tol covers them ten times more loosely than the value.
	Derivatives []string

	// Guess is the solution of a problem that differs a little. Solve starts from it where that saves work: on a fixed
	// grid of the same size with two or more axes, and for a discounted MDP. The answer is still within its gap.
	Guess *Solution

	Threads int     // the default is one for each core
	Memory  int64   // in bytes; the default is half of the machine's, or of a cgroup's or Slurm's limit
	Seconds float64 // the default is no limit
	Seed    uint64

	// SaveAs may name the file in which the result will be saved. A job then leaves time for that within Seconds.
	SaveAs string

	// Progress, if set, hears a short line from time to time.
	Progress func(string)
}

const defaultTol = 1e-4

// begin checks the options, fills in their defaults, and starts a job on p, which may be nil. The caller must cancel it.
func (o *Options) begin(ctx context.Context, p backend.Problem) (*backend.Job, error) {
	d, isModel := p.(*backend.Model)
	if err := backend.CheckTime(p, o.Time, isModel && (len(o.Means)+len(o.Stats)+len(d.Unknowns) > 0 || o.Law)); err != nil {
		return nil, err
	}
	for _, number := range []struct {
		name  string
		value float64
	}{
		{"Options.Tau", o.Tau}, {"Options.Tol", o.Tol}, {"Options.Gap", o.Gap}, {"Options.Seconds", o.Seconds},
		{"Options.Threads", float64(o.Threads)}, {"Options.Memory", float64(o.Memory)},
	} {
		if !(number.value >= 0) || math.IsInf(number.value, 1) {
			return nil, fault.New("%s must be finite and not negative, but is %v", number.name, number.value)
		}
	}
	if kinds := []string{"relative", "shannon"}; o.Entropy != "" && !slices.Contains(kinds, o.Entropy) {
		return nil, fault.New("Options.Entropy: unknown kind %q%s", o.Entropy, fault.Choices(o.Entropy, kinds))
	}
	if o.Tol == 0 {
		o.Tol = defaultTol
	}
	o.Memory = budget.Memory(o.Memory)
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	inner := backend.Options{
		At: o.At, Tau: o.Tau, Tol: o.Tol, Points: o.Points, Gap: o.Gap, Means: o.Means, Stats: o.Stats, Law: o.Law,
		Derivatives: o.Derivatives, Shannon: o.Entropy == "shannon",
		Threads: o.Threads, Memory: o.Memory, Seconds: o.Seconds, SaveAs: o.SaveAs, Seed: o.Seed, Progress: o.Progress, Time: o.Time,
	}
	if o.Guess != nil {
		inner.Guess = o.Guess.inner
	}
	return backend.NewJob(ctx, inner), nil
}
