package refine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// A convergence is the levels of a sequence that have been solved, and what they show.
type convergence struct {
	*refinement
	sequence     sequence
	levels       []*solution
	estimate     estimate
	sources      []source // those that were measured apart from the levels
	domain       *domainSample
	rechecked    bool      // see recheckCuts
	orderChecked *solution // see recheckOrder
}

// An ending says why a refinement stops short. The zero ending is none.
type ending struct {
	reason shortfall.Reason
	why    string
}

const (
	// maxWork stops a refinement that no one would wait for, in nodes times time steps; maxLine does for one state.
	maxWork, maxLine = 4e9, 1 << 23
	// A grid of hopelessNodes whose error falls at less than first order, and is hopelessShare times the tolerance, is the last.
	hopelessNodes, hopelessShare = 1 << 21, 30
	// Refining is of no use once the errors that it leaves alone are stuckShare of the tolerance, and stuckRatio times its own.
	stuckShare, stuckRatio = 0.7, 3
	// A value within zeroErrors of its errors from 0, beyond its correction, cannot be told from 0.
	zeroErrors = 2
	// carried is the most by which extrapolations in time and space multiply the gap of the finest grid.
	carried = 8
	// The next level is solved to slackOfError of the present error, but never below leastSlack of the scale.
	slackOfError, leastSlack = 2e-3, 1e-11
)

// converge refines until the error is within Tol, and returns the extrapolated result.
func (r *refinement) converge(ctx context.Context, q sequence, truncation source, last *solution) (*Result, error) {
	c := &convergence{refinement: r, sequence: q}
	if !r.allFixed() || len(r.States) == 0 {
		c.sources = []source{truncation}
	}
	for {
		end, done, err := c.refine(ctx, last)
		if budget := exhausted(ctx, err); budget.reason != "" && len(c.levels) > 0 {
			end, done, err = budget, true, nil
		}
		if errors.Is(err, chain.ErrNaN) && len(c.levels) > 0 {
			end, done, err = ending{shortfall.Rounding, "the next grid's equations could not be solved"}, true, nil
		}
		if err != nil {
			return nil, err
		}
		if done {
			return c.conclude(end), nil
		}
		last = c.finest()
	}
}

func (c *convergence) finest() *solution { return c.levels[len(c.levels)-1] }

// refine solves one more level, and decides whether that is the last.
func (c *convergence) refine(ctx context.Context, from *solution) (end ending, done bool, err error) {
	k, lag := len(c.levels), c.sequence.lag
	s, err := c.solve(ctx, c.sequence.level(k), Level{Rough: k < lag+2, Fixed: c.allFixed()}, from)
	if err != nil {
		return end, false, err
	}
	if c.levels = append(c.levels, s); k > 2*lag+1 && k-2*lag-2 != lag+2 && !c.measuredBy(c.levels[k-2*lag-2]) {
		old := c.levels[k-2*lag-2]
		old.Outcome, old.level = &Outcome{}, Level{} // only its samples are still needed, unless by recheckCuts or a source
	}
	c.estimate = c.extrapolate()
	if c.estimate.method != nil && c.steepening() {
		c.estimate.errors = slices.Repeat(distances{math.Inf(1)}, len(c.estimate.errors))
		c.estimate.wary = c.estimate.errors
	}
	c.unsettledStopping()
	if own := c.estimate.errors; len(own) > 0 {
		// A value that cannot be told from 0 has no scale of its own.
		for i, size := range s.sizes {
			if size <= zeroErrors*own[i]+c.estimate.correction[i] {
				s.scales[i] = max(s.scales[i], s.floors[i])
			}
		}
		size := own[0]
		if 0 < k && k <= lag {
			size = c.norm().distance(s.samples, c.levels[0].samples)[0]
		}
		c.slack = max(min(slackShare*c.Tol*s.scales[0], slackOfError*size), leastSlack*s.scales[0])
		if !s.grid().Stencil.Monotone() && c.Horizon == 0 {
			c.slack = slackShare * c.Tol * s.scales[0]
		}
	}
	settled := c.Settled == nil || c.Settled(c.conclude(ending{}))
	if k < lag+2 {
		return end, false, nil
	}
	if k == lag+2 {
		if c.domain = c.sampleDomain(s.grid()); !c.allFixed() {
			if err := c.recheckOrder(ctx, true); err != nil {
				return end, false, err
			}
		}
	}
	if err := c.measure(ctx, k == lag+2); err != nil {
		return end, false, err
	}
	if end, done = c.verdict(settled); done && end.reason == "" && !c.allFixed() && !c.rechecked {
		c.rechecked = true
		if err := c.recheckCuts(ctx); err != nil {
			return end, false, err
		}
		if err := c.recheckOrder(ctx, false); err != nil {
			return end, false, err
		}
		end, done = c.verdict(settled)
	}
	return end, done, nil
}

// measuredBy reports whether some source of error holds a solution in one of its pairs.
func (c *convergence) measuredBy(s *solution) bool {
	return slices.ContainsFunc(c.sources, func(part source) bool {
		return slices.ContainsFunc(part.pairs, func(p pair) bool { return p.a.levels[0] == s || p.b.levels[0] == s })
	})
}

// exhausted returns the budget that an error stands for, if any.
func exhausted(ctx context.Context, err error) ending {
	if large, ok := errors.AsType[*grid.TooLarge](err); ok {
		return ending{shortfall.Memory, large.Error()}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return ending{shortfall.Time, context.Cause(ctx).Error() + "; allow more Options.Seconds, or ask for less"}
	}
	return ending{}
}

// resolved reports whether the finest grid sees all that the expressions show.
func (c *convergence) resolved() bool {
	g := c.finest().grid()
	return c.features.Resolved(g.Axes, c.likely) && c.domain.resolved(g)
}

// verdict decides whether to stop at the finest level, and says why if Tol is not met.
func (c *convergence) verdict(settled bool) (end ending, done bool) {
	s, next := c.finest(), c.sequence.level(len(c.levels))
	sources := c.allSources(false)
	total, size, resolved := s.worst(sum(sources)), s.grid().Layout.Size(c.Problem), c.resolved()
	stuck := slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return s.name.refines() })
	if k := slices.IndexFunc(stuck, func(s source) bool { return s.name == Solver }); len(stuck[k].errors) > 0 {
		stuck[k].errors = distances{min(stuck[k].errors[0], carried*s.Gap)} // the gaps of coarser grids drop out
	}
	rest, own := s.worst(sum(stuck)), s.worst(sum(slices.DeleteFunc(sources, func(s source) bool { return !s.name.refines() })))
	switch {
	case math.IsNaN(total):
		return ending{shortfall.Slow, "the error could not be estimated"}, true
	case total <= c.Tol && settled && resolved:
		return ending{}, true
	case !resolved && c.features.Resolved(s.grid().Axes, func(i int, x float64) bool { return c.fixed[i] == 0 && c.likely(i, x) }) &&
		c.domain.resolved(s.grid()):
		return c.stuckOn(source{name: FixedAxes}), true
	case s.Short != "":
		return ending{s.Reason, s.Short}, true
	case rest > stuckShare*c.Tol && stuckRatio*own < rest && resolved:
		return c.stuckOn(slices.MaxFunc(stuck, func(a, b source) int { return cmp.Compare(s.worst(a.errors), s.worst(b.errors)) })), true
	case next.Size(c.Problem)*max(float64(len(next.Times())), truth(c.Discrete)*c.Horizon, 1) > maxWork || len(c.States) == 1 && size > maxLine:
		return ending{shortfall.Work, "the grid is as fine as is practical"}, true
	case size > hopelessNodes && total > hopelessShare*c.Tol && c.estimate.slow:
		return ending{shortfall.Slow,
			"the error falls too slowly as the grid is refined, so the value is probably not smooth near a probe"}, true
	}
	return ending{}, false
}

// widen takes no more credit for extrapolating than the tolerance needs. An estimate far below the correction rests on
// errors of several orders that may cancel by chance, so it is raised toward that of a misfit, by half of the room that is left.
func (c *convergence) widen(sources []source) {
	s, own := c.finest(), &sources[0]
	room := (1 - s.worst(sum(sources))/c.Tol) / 2
	if !(room > 0) {
		return
	}
	wanted := c.estimate.correction.times(misfitShare)
	// With a horizon a stopping boundary moves across the nodes, and its error has no one order.
	for k := len(c.levels) - 1; c.Horizon > 0 && len(c.Stops())+len(c.Impulses) > 0 && k >= max(len(c.levels)-2, 1); k-- {
		wanted.raise(c.norm().distance(c.levels[k].samples, c.levels[k-1].samples))
	}
	own.errors = slices.Clone(own.errors)
	for i, x := range own.errors {
		scale := s.scales[0] // that of the probes, which follow the figures
		if i < len(s.scales) {
			scale = s.scales[i]
		}
		own.errors[i] = max(x, min(wanted[i], x+room*c.Tol*scale))
	}
}

// conclude returns the result of the levels so far.
func (c *convergence) conclude(end ending) *Result {
	s := c.finest()
	result := s.result()
	result.Outcome = c.extrapolationAt(len(c.levels) - 1).outcome()
	if k := len(c.levels) - 1 - c.sequence.lag; k >= 0 {
		result.coarser = c.levels[k]
	}
	sources := c.allSources(false)
	if end.reason != "" && !(s.worst(sum(sources)) <= c.Tol && c.measured() && c.resolved()) {
		sources = c.allSources(true)
	}
	c.widen(sources)
	total := sum(sources)
	if !c.allFixed() || len(c.States) == 0 {
		result.setErrors(sources, s.samples)
	}
	if end.reason == "" {
		return result
	}
	figure, share := s.worstFigure(total)
	name := "the value"
	for _, f := range s.Fields {
		if f.Group == figure+1 && f.Name != "" {
			name = f.Name
		}
	}
	if k := figure - (len(s.scales) - len(s.Numbers)); k >= 0 && s.Numbers[k].Name != "" {
		name = s.Numbers[k].Name
	}
	switch result.Reason = end.reason; {
	case !coeff.Finite(share):
		result.Short = fmt.Sprintf("the error of %s is unknown, for the grids have not yet converged: %s", name, end.why)
	case share > c.Tol:
		result.Short = fmt.Sprintf("the error of %s is %.1e of its scale, above Options.Tol %g: %s", name, share, c.Tol, end.why)
	default:
		result.Short = "the error is not yet known to be within Options.Tol: " + end.why
	}
	return result
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
