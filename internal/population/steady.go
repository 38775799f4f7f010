package population

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/statistic"
)

// steady is the job that finds the value, and statistics under the stationary law.
type steady struct{ Question }

var errManyLaws = fault.New("the stationary law is not unique: where the process settles depends on where it starts")

func (j steady) fork() job {
	j.Closer = closer
	return steady{Question{Optimum: j.Optimum}}
}

func (j steady) solve(ctx context.Context, level refine.Level) (*solved, error) {
	out, err := j.Solve(ctx, level)
	if err != nil {
		return nil, err
	}
	s := &solved{Outcome: out, level: level}
	stats, err := readAll(level.Chain.Problem, j.Stats, nil)
	if err == nil {
		err = s.settle(ctx, j.Tau, stats, j.Law)
	}
	if err != nil {
		return nil, err
	}
	readings, err := s.read(stats, s.law, 0)
	others := readings
	if err == nil && s.law != nil && s.law.Other != nil {
		others, err = s.read(stats, s.law.With(s.law.Other), 0)
	}
	for k := 0; k < len(stats) && err == nil; k++ {
		n := j.Stats[k].number(readings[k])
		if s.law != nil && s.law.Other != nil {
			n.Unseen = max(math.Abs(others[k].Value-n.Value), readings[k].Size) // the wells' true shares may be any
		}
		out.Numbers = append(out.Numbers, n)
	}
	if j.Law && err == nil {
		err = s.addTails(s.law)
	}
	return s, err
}

// settle finds the stationary law, if that is wanted or some statistics need it.
func (s *solved) settle(ctx context.Context, tau float64, stats []*statistic.Statistic, wanted bool) (err error) {
	if s.law != nil || !wanted && !slices.ContainsFunc(stats, (*statistic.Statistic).OfLaw) {
		return nil
	}
	if s.law, err = s.level.Law(ctx, chain.Policy{Field: s.Fields[0].Slices[0], Temperature: tau}); err != nil {
		return err
	}
	// A coarse grid can have resting places of its own.
	if s.Law = s.law.Mass; s.law.Other != nil && !s.level.Rough && (s.level.Fixed || !evolve.Mixes(s.level.Chain.Problem)) {
		return errManyLaws
	}
	return nil
}

// loose multiplies the scale of a figure that nobody asked for, and that only keeps the box wide enough.
const loose = 100

// addTails adds far quantiles of each state, so that the cuts move until the box holds a law.
func (s *solved) addTails(law *evolve.Law) error {
	const far = 1e-3
	c := s.level.Chain
	for _, x := range c.Vars()[:len(c.Dims)] {
		stat, err := c.Statistic("Options.Law", x.Name, true)
		if err != nil {
			return err
		}
		t := stat.Terms[0]
		t.Kind = statistic.Quantile
		sample, err := law.Sample(t, x)
		if err != nil {
			return err
		}
		lo, hi := sample.Quantile(far), sample.Quantile(1-far)
		s.Numbers = append(s.Numbers, refine.Number{Value: hi - lo, Scale: loose * (hi - lo + math.Abs(hi)), Name: "the law of " + x.Name})
	}
	return nil
}

// variant returns the Variant of a level that starts from this solution, and from its law if that is the only one.
func (s *solved) variant(level refine.Level, p *problem.Problem) (refine.Level, error) {
	level, err := level.Variant(p, s.level.Chain.Grid, s.Fields[0].Slices[0])
	if err == nil && s.law != nil && s.law.Other == nil && !s.law.Escapes && slices.Equal(level.Chain.Dims, s.level.Chain.Dims) &&
		level.Rough == s.level.Rough {
		level.LawGuess = s.law.Mass
	}
	return level, err
}
