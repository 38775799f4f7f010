package refine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Optimum is the job that finds the optimal value.
type Optimum struct {
	Tau float64
	Gap float64 // absolute; 0 leaves it to Tol
	// Closer, if positive, multiplies the error that solving a grid may leave. Differences of solutions need it small.
	Closer float64
}

const (
	// DefaultGapShare is the gap, as a share of the largest value, while nothing else sets it.
	DefaultGapShare = 1e-8
	// slackShare is the share of the tolerance that solving one grid may use up.
	slackShare = 1e-3
	// usefulGap is the share of the tolerance above which a proven gap gives way to an estimate near the probes.
	usefulGap = 0.1
)

// Solve solves one grid, as closely as its place in the refinement needs.
func (j Optimum) Solve(ctx context.Context, level Level) (*Outcome, error) {
	if level.run.Average {
		return j.average(ctx, level)
	}
	field, solved, err := j.solve(ctx, &level)
	out := &Outcome{Fields: []grid.Field{field}, Gap: solved.Gap, Proven: solved.Proven}
	switch {
	case level.Fixed && field.Slices != nil && errors.Is(err, context.DeadlineExceeded):
		out.Reason, out.Short = shortfall.Time, context.Cause(ctx).Error()
		return out, nil
	case err != nil:
		return nil, err
	case solved.Stalled && !level.Rough && (level.Fixed && field.Times == nil || j.Gap > 0 && solved.Gap > j.Gap):
		out.Reason, out.Short = shortfall.Rounding, fmt.Sprintf("the gap stalled at %.1e, above what was asked: "+
			"rounding, or the search over actions, allows no better", solved.Gap)
	case !level.Rough && level.Chain.Searched().Slack > 0 &&
		solved.Near > cmp.Or(level.Slack/slackShare, level.run.Tol*vec.Largest(field.Slices[0])):
		out.Reason, out.Short = shortfall.Unproven, "the best action could not be proven, and a better one may exist: "+
			"narrow the ranges of the actions, or give them points"
	case j.Gap > 0 && !level.Rough && !out.Proven:
		out.Reason, out.Short = shortfall.Unproven, "the gap that Options.Gap asks for could be estimated, but not proven"
	case solved.Near < solved.Gap && solved.Gap > usefulGap/slackShare*level.Slack:
		out.Gap, out.Proven = solved.Near, false
	}
	if out.Unseen = map[SourceName]float64{RareExit: solved.Unknown}; level.Fixed {
		out.Gap += solved.Unknown
	} else if !level.Rough {
		var balanced bool
		if balanced, err = level.run.balanced(ctx, level.Chain.Grid, field.Slices[0], j.Tau); balanced {
			out.Unseen[RareExit], out.Reason = math.Inf(1), shortfall.Slow
			out.Short = "a policy can hold the process almost forever where its costs and gains cancel; give it a discount or a horizon"
		} else if err == nil {
			out.Unseen[Stopping], err = level.run.falseStopping(level.Chain.Grid, out, j.Tau)
		}
	}
	return out, err
}

// solve finds the optimum within the level's Slack. The scale that sets it is known only afterward, so if the answer shows
// that to be much smaller, the level is solved again.
func (j Optimum) solve(ctx context.Context, level *Level) (field grid.Field, out chain.Outcome, err error) {
	const attempts = 4
	guess, tol := level.Guess, level.run.Tol
	for range attempts {
		closer := cmp.Or(j.Closer, 1)
		goal := chain.Goal{Tau: j.Tau, Gap: closer * level.Slack, Local: closer * slackShare * tol, Rough: level.Rough}
		switch {
		case level.Rough:
		case level.Fixed:
			goal.Gap, goal.Local = j.Gap, 0
		case j.Gap > 0:
			goal.Gap, goal.Local = min(j.Gap, level.Slack), 0
		}
		if goal.Gap == 0 {
			goal.Share = DefaultGapShare
		}
		if field, out, err = level.Optimum(ctx, guess, goal); err != nil || level.Fixed {
			break
		}
		extended := field
		if field.Times == nil {
			guess, extended = field.Slices[0], level.Chain.Extended(field.Slices[0], grid.Pays)
		}
		slack := slackShare * tol * level.size(extended)
		if useful := usefulGap / slackShare * slack; out.Near <= useful || level.Slack > 0 && level.Slack <= useful || !(slack > 0) {
			break
		}
		level.Slack = slack
	}
	return field, out, err
}

// relativeLooseness is how many times Tol the error of a relative value may be.
const relativeLooseness = 5

// average finds the least long-run average. The first field is the relative value, in group 2, and the second is the average
// at every node.
func (j Optimum) average(ctx context.Context, level Level) (*Outcome, error) {
	g, v := level.Chain.Grid, level.Guess
	goal := chain.Goal{Tau: j.Tau, Gap: j.Gap, Rough: level.Rough}
	if j.Gap == 0 || level.Rough {
		goal.Gap, goal.Share = 0, min(slackShare*level.run.Tol, DefaultGapShare)
	}
	v, average, solved, err := evolve.Average(ctx, g, v, goal)
	if err != nil {
		return nil, err
	}
	out := &Outcome{Gap: solved.Gap, Proven: solved.Proven, Fields: []grid.Field{
		{Slices: [][]float64{v}, Group: 2, Looseness: relativeLooseness, Name: "the relative value"}, {Slices: [][]float64{slices.Repeat([]float64{average}, len(v))}, Group: 1},
	}}
	switch {
	case j.Gap > 0 && !level.Rough && (solved.Gap > j.Gap || !solved.Proven):
		out.Reason, out.Short = shortfall.Rounding, fmt.Sprintf("no gap below %.1e could be proven", solved.Gap)
	case solved.Stalled && solved.Gap > usefulGap*level.run.Tol*math.Abs(average):
		out.Gap, out.Proven = solved.Near, false
	}
	return out, nil
}
