package lehr

import (
	"context"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/result"
)

// SimulateOptions are those of Simulate. Of Options it reads At, Time, Seed, Threads, Memory, Seconds and Progress.
type SimulateOptions struct {
	Options
	Paths  int // from each probe; the default is 10,000
	Sample int // how many paths from each probe to record; at most 10,000

	// Bias is the bias to keep under, as a share of each value. The default is 1e-3.
	Bias float64
}

const (
	defaultPaths = 10_000
	mostSamples  = 10_000
)

// A Simulation is a Monte Carlo estimate of what a policy achieves. Values are in the model's own sign, and include τ·KL.
type Simulation struct {
	Paths   int        `json:"paths"` // that were asked for, from each probe
	Seconds float64    `json:"seconds"`
	Probes  []Estimate `json:"probes"`

	// Short is empty if every probe has its paths and a bias as small as was asked, and otherwise says why not.
	Short  string `json:"short,omitempty"`
	Reason Reason `json:"reason,omitempty"` // the kind of Short

	// Samples are the recorded paths as a table with a row for each moment: "probe" and "path", which count from 1, "t",
	// the states, the actions, "discount", and what has been paid so far, as "cost" or "reward".
	Samples []data.Array `json:"-"`
}

// An Estimate is the mean over the paths from one point.
type Estimate struct {
	At     Point   `json:"at"`
	Value  float64 `json:"value"`
	StdErr float64 `json:"stderr"`
	Bias   float64 `json:"bias"` // the estimated size of the error that more paths would not remove

	Paths int     `json:"paths"`           // that were averaged; 1 where all are alike, and 0 where the value is infinite
	Step  float64 `json:"dt,omitempty"`    // the time step
	Steps float64 `json:"steps,omitempty"` // in all, with those spent on choosing the time step
}

// Simulate runs the solution's policy from each of o.At, or else from each of its probes. It checks the value by other means
// than found it: the solution's own values only reduce the noise. The result depends on Seed, and not on Threads.
func (s *Solution) Simulate(ctx context.Context, o SimulateOptions) (*Simulation, error) {
	if s.inner == nil {
		return nil, errNoPolicy
	}
	if err := s.complete(&o); err != nil {
		return nil, err
	}
	j, err := o.begin(ctx, s.problem.inner)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	found, err := s.inner.Simulate(j, backend.SimulateOptions{Paths: o.Paths, Sample: o.Sample, Bias: o.Bias})
	if err != nil {
		return nil, err
	}
	return &Simulation{
		Paths: o.Paths, Seconds: j.Elapsed(), Short: found.Short, Reason: found.Reason, Samples: found.Samples,
		Probes: each(found.Probes, func(e backend.Estimate) Estimate { return Estimate(e) }),
	}, nil
}

// complete checks the options of a simulation, and fills in their defaults.
func (s *Solution) complete(o *SimulateOptions) error {
	if o.Paths == 0 {
		o.Paths = defaultPaths
	}
	if len(o.At) == 0 {
		o.At = pointsOf(s.Probes)
	}
	if len(o.At) == 0 { // the result is of an older release
		o.At = s.problem.inner.DefaultProbes()
	}
	switch {
	case o.Paths < 2:
		return fault.New("SimulateOptions.Paths must be at least 2, but is %d", o.Paths)
	case o.Sample < 0 || o.Sample > mostSamples:
		return fault.New("SimulateOptions.Sample must be from 0 to %d, but is %d", mostSamples, o.Sample)
	case !(o.Bias >= 0 && o.Bias < 1):
		return fault.New("SimulateOptions.Bias is a share of the value, below 1, but is %v", o.Bias)
	case len(o.At) == 0:
		return fault.New("the result has no probes, so say with Options.At where the paths start")
	}
	return nil
}

// Save writes the sample paths: as a table to a .csv file, or as one array for each column to a .npz file.
func (s *Simulation) Save(path string) error {
	if s.Samples == nil {
		return fault.New("there are no sample paths to save; ask for some with SimulateOptions.Sample")
	}
	return result.SaveColumns(path, s.Samples)
}
