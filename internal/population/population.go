// Package population holds the jobs that go beyond one agent's value: the statistics of a law, unknowns that clear markets or match
// data, and their paths in time. Each is solved anew on every grid of a refinement, from the answer on the grid before, so
// extrapolation and the sources of error apply to all of its figures.
package population

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/statistic"
)

// A Stat is a statistic as a user has asked for it. It is the Tag of its number.
type Stat struct {
	Text string
	Mean bool // the Text is an expression whose mean is wanted
}

// Read returns the statistic in a problem's variables.
func (s Stat) Read(p *problem.Problem) (*statistic.Statistic, error) {
	if s.Mean {
		return p.Statistic("Options.Means", s.Text, true)
	}
	return p.Statistic("Options.Stats", s.Text, false)
}

// Name returns the statistic as Options.Stats would spell it.
func (s Stat) Name() string {
	if s.Mean {
		return "mean(" + s.Text + ")"
	}
	return s.Text
}

// The Tags of the other numbers.
type (
	// An Unknown is one's value, at the Question's time if it moves.
	Unknown string
	// Before is one's value in the equilibrium that a transition starts from.
	Before string
	// A PathPoint is the value of an unknown or a statistic at one of the PathTimes.
	PathPoint struct {
		Name    string
		Unknown bool
	}
)

// A Question is what to find beside the value.
type Question struct {
	refine.Optimum
	Stats []Stat
	Law   bool    // the law itself
	Time  float64 // of the statistics, if there is a horizon
}

// A Solver answers a question on one grid after another.
type Solver struct{ job }

// A job is one part of a Solver.
type job interface {
	solve(ctx context.Context, level refine.Level) (*solved, error)
	// fork returns a job that starts where this one stands, and finds no more than the value needs.
	fork() job
}

// solved is a job's outcome, with what statistics can be read from.
type solved struct {
	*refine.Outcome
	level refine.Level
	law   *evolve.Law // nil until needed
}

// closer is the share of the usual error to which grids are solved, if unknowns or derivatives come from their differences.
const closer = 0.03

// New returns the solver of a question about a problem. For a transition, its levels must be those of the problem Along Flat paths.
func New(p *problem.Problem, q Question) *Solver {
	var moving, constant []problem.Unknown
	for _, u := range p.Unknowns {
		if q.Closer = closer; u.Moves {
			moving = append(moving, u)
		} else {
			constant = append(constant, u)
		}
	}
	var inner job = steady{q}
	switch {
	case p.Until > 0:
		q.Closer = closer
		return &Solver{newTransition(p, q, moving)}
	case p.Horizon > 0 && (q.Law || len(q.Stats)+len(moving) > 0):
		inner = &dynamic{Question: q, unknowns: moving}
	}
	return &Solver{withRoots(inner, q.Tau, constant)}
}

// Solve is a refine.Job.
func (s *Solver) Solve(ctx context.Context, level refine.Level) (*refine.Outcome, error) {
	found, err := s.solve(ctx, level)
	if err != nil {
		return nil, err
	}
	found.Chain = found.level.Chain
	return found.Outcome, nil
}

// Fork returns the job of a solver that starts where this one stands, and finds no more than the value needs.
func (s *Solver) Fork() refine.Job { return (&Solver{s.fork()}).Solve }

// Scan returns how the condition of a single unknown varies over its range, or nil.
func (s *Solver) Scan() *Scan {
	switch j := s.job.(type) {
	case *roots:
		return j.scanned
	case *transition:
		return (&Solver{j.ends[0]}).Scan()
	}
	return nil
}

// A source is a statistic.Source on a grid.
type source struct {
	*evolve.Law
	found *solved
}

func (s source) Value(t statistic.Term) (float64, error) {
	c, value := s.found.level.Chain, s.found.Fields[0]
	point, err := c.Problem.Point(t.At)
	if err != nil {
		return 0, err
	}
	if c.Average {
		value = s.found.Fields[1]
	}
	if value.Times == nil {
		value = c.Extended(value.Slices[0], grid.Pays)
	}
	return c.Sign * value.On(c.Mesh).At(point), nil
}

// read evaluates some statistics under a law, which may be nil, at a time.
func (s *solved) read(all []*statistic.Statistic, law *evolve.Law, time float64) ([]statistic.Reading, error) {
	readings := make([]statistic.Reading, len(all))
	for k, stat := range all {
		var err error
		if readings[k], err = stat.Evaluate(source{law, s}, map[*expr.Node]float64{s.level.Chain.Time: time}); err != nil {
			return nil, err
		}
	}
	return readings, nil
}

func readAll(p *problem.Problem, stats []Stat, unknowns []problem.Unknown) (all []*statistic.Statistic, err error) {
	all = make([]*statistic.Statistic, len(unknowns)+len(stats))
	for k := 0; k < len(all) && err == nil; k++ {
		if k < len(unknowns) {
			all[k], err = p.Condition(unknowns[k].Name)
		} else {
			all[k], err = stats[k-len(unknowns)].Read(p)
		}
	}
	return all, err
}

// floorShare is the least scale of a figure, as a share of the size of its terms.
const floorShare = 0.03

// number returns a statistic as a figure that Tol covers.
func (s Stat) number(r statistic.Reading) refine.Number {
	name := s.Text
	if s.Mean {
		name = "the mean of " + name
	}
	return refine.Number{Value: r.Value, Scale: max(math.Abs(r.Value), floorShare*r.Size), Name: name, Tag: s}
}
