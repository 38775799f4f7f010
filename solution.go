package lehr

import (
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/view"
)

// A Status says whether a solution's Gap is proven. It says nothing of its Error.
type Status string

// The statuses.
const (
	Certified Status = "certified"
	Estimated Status = "estimated"
)

// A Solution is a value and a policy, with how far to trust them. Values are in the model's own sign.
type Solution struct {
	Status Status  `json:"status"`
	Tau    float64 `json:"tau"`
	Points []int   `json:"points"`          // on each axis of the finest grid, in the model's order
	Steps  int     `json:"steps,omitempty"` // in time

	Entropy string   `json:"entropy,omitempty"` // "shannon", or empty for relative entropy
	Time    *float64 `json:"time,omitempty"`    // that of Options, if it was given

	Network *Network `json:"network,omitempty"` // of a learned solution, which has no Points

	// Gap is proven: no value on the grid is further than this from the optimum of the discrete system.
	Gap *float64 `json:"gap"`

	// Error is estimated: the largest distance at the probes from the value of the continuous problem.
	// It is nil where the discrete system is the problem and Gap is proven, and where it is unknown; Short then says why.
	Error *float64 `json:"error"`

	// ErrorSources has the parts of a grid's Error by name, such as "discretization" and "truncation". Nil is unknown.
	ErrorSources map[string]*float64 `json:"error_sources,omitempty"`

	// Error was to be within the share Tol of Scale, the size of the values at the probes. Both are 0 if it was held to nothing.
	Tol   float64 `json:"tol,omitempty"`
	Scale float64 `json:"scale,omitempty"`

	FarField []Cut `json:"far_field,omitempty"` // one for each unbounded end of a grid's states

	Seconds    float64             `json:"seconds"`
	Probes     []Probe             `json:"probes"`
	Means      map[string]float64  `json:"means,omitempty"`
	MeanErrors map[string]*float64 `json:"mean_errors,omitempty"` // estimated; nil for one that is unknown
	Stats      map[string]float64  `json:"stats,omitempty"`
	StatErrors map[string]*float64 `json:"stat_errors,omitempty"`
	// LawError is the most by which the law that Options.Law asked for may miss the distribution function of any state.
	LawError *float64 `json:"law_error,omitempty"`

	// Equilibrium holds the model's unknowns; those that move are at Time. The solution's Problem has them set.
	Equilibrium       map[string]float64  `json:"equilibrium,omitempty"`
	EquilibriumErrors map[string]*float64 `json:"equilibrium_errors,omitempty"`
	Before            map[string]float64  `json:"equilibrium_before,omitempty"` // the stationary one from which a transition starts
	// Scan is made if there is one unknown, with a finite range. OtherEquilibria are roughly its other roots.
	Scan            *Scan     `json:"scan,omitempty"`
	OtherEquilibria []float64 `json:"other_equilibria,omitempty"`
	Paths           *Paths    `json:"-"` // nil unless statistics or unknowns move in time

	// Thresholds are where stopping begins at t = 0, with one continuous state, and then the barriers beyond which a singular
	// action is unbounded. If there are barriers, ThresholdActions names the action of each, with "" for stopping.
	Thresholds       []Point  `json:"thresholds,omitempty"`
	ThresholdActions []string `json:"threshold_actions,omitempty"`

	// Short is empty if the solution is as good as was asked, and otherwise says what stopped it.
	Short  string `json:"short,omitempty"`
	Reason Reason `json:"reason,omitempty"` // the kind of Short

	problem *Problem
	inner   backend.Solution // nil in a SweepRun
}

// A Cut is where a grid ends an unbounded range, and what stands in for the rest of it.
type Cut struct {
	State string  `json:"state"`
	End   string  `json:"end"` // "lower" or "upper"
	At    float64 `json:"at"`

	// Condition is "constrained" if the state is kept in, "outflow" if it may drift to the cut and rest there, and
	// "absorbing" if the process ends there for nothing.
	Condition string `json:"condition"`
}

// Problem returns the problem that was solved.
func (s *Solution) Problem() *Problem { return s.problem }

// ThresholdAction returns the action whose barrier is Thresholds[i], or "" if stopping begins there.
func (s *Solution) ThresholdAction(i int) string {
	if i < len(s.ThresholdActions) {
		return s.ThresholdActions[i]
	}
	return ""
}

// solutionOf reports an answer to the problem.
func (p *Problem) solutionOf(a *backend.Answer) *Solution {
	s := &Solution{
		Status: Estimated, Tau: a.Tau, Points: a.Points, Steps: a.Steps, Gap: a.Gap, Error: a.Error,
		Probes: probesOf(a.Probes), Means: a.Means, Thresholds: a.Thresholds, Short: a.Short, Reason: a.Reason,
		ErrorSources: a.ErrorSources, MeanErrors: a.MeanErrors, Tol: a.Tol, Scale: a.Scale,
		ThresholdActions: a.ThresholdActions, FarField: each(a.FarField, func(c backend.Cut) Cut { return Cut(c) }),
		Stats: a.Stats, StatErrors: a.StatErrors, LawError: a.LawError, Equilibrium: a.Equilibrium, EquilibriumErrors: a.EquilibriumErrors,
		Before: a.Before, Scan: scanOf(a.Scan), OtherEquilibria: a.OtherEquilibria, Paths: (*Paths)(a.Paths),
		problem: p, inner: a.Solution,
	}
	if d, ok := p.inner.(*backend.Model); ok && (len(d.Unknowns) > 0 || d.Until > 0) {
		s.problem = &Problem{a.Solution.Problem()}
	}
	if a.Gap != nil {
		s.Status = Certified
	}
	return s
}

var errNoPolicy = fault.New("this Solution holds no policy; a sweep keeps only the answers at its probes")

// An MDPPolicy is the whole of an MDP's solution. Pairs are numbered as in data.MDP. The slices must not be changed.
// With a horizon it is that of the solution's Time.
type MDPPolicy struct {
	Value       []float64 // by state; at a factor of 1 some may be infinite
	Pair        []int32   // by state: the optimal pair, or the likeliest; -1 at a terminal state and where the value is infinite
	Probability []float64 // by pair; nil if Pair is certain
	Relative    []float64 // by state; nil unless Value is a long-run average
	Law         []float64 // by state; nil unless Options.Law asked for it
}

// MDPPolicy returns the value and the policy at every state of an MDP, or nil if the problem is a model.
func (s *Solution) MDPPolicy() *MDPPolicy {
	if m, ok := s.inner.(*backend.MDPSolution); ok {
		return &MDPPolicy{m.Value, m.Choice, m.Weight, m.Relative, m.Law}
	}
	return nil
}

// ProbabilityOf returns the probability that the policy takes one of a state's pairs.
func (p *MDPPolicy) ProbabilityOf(state, pair int) float64 {
	return view.Probability(p.Pair, p.Probability, state, pair)
}
