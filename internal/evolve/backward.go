package evolve

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A march is a run of implicit Euler steps. It is monotone, so the gaps of its steps add up to a proven gap.
type march struct {
	now, before, spare []float64
	time, duration     float64 // of now, and of the step that led to it
	out                chain.Outcome
	relaxer            relaxer
	trace              *legs // nil if none is kept
}

const (
	// mostGrowth caps what a negative discount is taken to make of a step's gap, so that the goal stays above rounding.
	mostGrowth = 1e4
	// mostTrend caps the multiple of the last step's change that guesses the next.
	mostTrend = 1.5
)

// backward solves a problem with a horizon. It marches with the layout's steps and with every other one, and
// extrapolates, which makes the result second order in time.
func backward(ctx context.Context, g *grid.Grid, o Options) (grid.Field, chain.Outcome, error) {
	last, err := o.terminal(g)
	if err != nil {
		return grid.Field{}, chain.Outcome{}, err
	}
	var fine, coarse march
	marches := []*march{&fine, &coarse}
	if o.Terminal != nil {
		marches = marches[:1]
	}
	for _, m := range marches {
		m.trace = o.Trace.begin(g.Horizon, last)
		m.now, m.before, m.spare = slices.Clone(last), slices.Clone(last), slices.Clone(last)
		m.time, m.out.Proven = g.Horizon, g.Stencil.Monotone() && !g.Unproven()
	}
	times, goal := g.Layout.Times(), o.Goal
	steps := float64(len(times) - 1)
	parts := steps * min(math.Exp(max(-g.Limits.Discount*g.Horizon, 0)), mostGrowth)
	goal.Gap, goal.Share, goal.Local = goal.Gap/parts, goal.Share/parts, goal.Local/steps

	field, kept := grid.Field{Group: 1}, keptSteps(times, g.Options.Times, g.SlicesBetweenDates())
	keep := func(t float64) {
		slice := vec.Make[float64](len(last))
		if vec.Axpy(slice, float64(len(marches)), fine.now); len(marches) > 1 {
			vec.Axpy(slice, -1, coarse.now)
		}
		field.Times, field.Slices = append(field.Times, t), append(field.Slices, slice)
	}
	for j := 0; g.Layout.Timeline.Even && j*j <= (len(times)-1)/2; j++ { // most happens at first
		kept[len(times)-1-2*j*j] = true
	}
	var solver chain.Solver
	if err := cross(g, times[0], marches, keep); err != nil {
		return grid.Field{}, chain.Outcome{}, err
	}
	for k := 1; k < len(times); k++ {
		date := times[k]
		_, dated := g.DateAt(date.Time)
		if k%2 == 0 && len(marches) > 1 {
			err = coarse.step(ctx, g, &solver, date, goal)
		}
		if err == nil {
			err = fine.step(ctx, g, &solver, date, goal)
		}
		if err == nil {
			err = cross(g, date, marches, func(t float64) {
				if kept[k] || dated && (date.Kind == axis.Event || date.Time == 0) {
					keep(t)
				}
			})
		}
		if err != nil {
			return grid.Field{}, chain.Outcome{}, err
		}
		// The proof must hold at the far cuts too. Once rounding there has made it useless, it is given up.
		goal.Weighted = goal.Local > 0 && o.Useful > 0 && fine.out.Stalled && fine.out.Gap > o.Useful
		if o.Progress != nil && len(last) > reportedSlices {
			o.Progress(fmt.Sprintf("%s points, time step %d of %d", grid.Spell(g.Dims), k, len(times)-1))
		}
	}
	slices.Reverse(field.Times)
	slices.Reverse(field.Slices)
	fine.out.Stalled = fine.out.Stalled || coarse.out.Stalled
	return field, fine.out, nil
}

// keptSteps reports after which steps a result holds the value: an even selection, each date with a few steps of the
// interval after it, and those around each probe.
func keptSteps(times []axis.Date, probes []float64, between int) []bool {
	steps := len(times) - 1
	kept, dates := make([]bool, len(times)), []int{0}
	spread := func(from, to, count int) {
		for j := 1; j <= count; j++ {
			kept[from+(to-from)/2*j/count*2] = true
		}
	}
	for k, t := range times[1:] {
		if t.Kind != axis.Smooth {
			dates = append(dates, k+1)
		}
	}
	dates = append(dates, steps)
	if len(dates) > grid.KeptDates {
		dates = []int{0, steps}
	}
	for j, to := range dates[1:] {
		spread(dates[j], to, max(grid.KeptSlices*(to-dates[j])/steps, between))
	}
	for _, t := range probes {
		at := slices.IndexFunc(times, func(d axis.Date) bool { return d.Time <= t })
		for k := max(at-grid.NearProbe, 0); k <= min(at+grid.NearProbe, steps); k++ {
			kept[k] = kept[k] || k%2 == 0
		}
	}
	return kept
}

// step goes back to just after a date.
func (m *march) step(ctx context.Context, g *grid.Grid, solver *chain.Solver, to axis.Date, goal chain.Goal) error {
	duration := m.time - to.Time
	if err := g.MoveTo(g.Layout.Timeline.After(to)); err != nil {
		return err
	}
	next := m.spare
	copy(next, m.now)
	if m.duration > 0 {
		trend := min(duration/m.duration, mostTrend)
		vec.Axpy(next, trend, m.now)
		vec.Axpy(next, -trend, m.before)
	}
	g.Conform(next)
	g.Admit(next)
	c := g.Chain(grid.Equation{Shift: 1 / duration, Source: m.now})
	// A negative discount makes errors grow with the value, so they must be small beside it from the first.
	if g.Limits.Discount < 0 && goal.Local > 0 {
		if size := vec.Largest(m.now); size > 0 {
			goal.Gap = min(goal.Gap, goal.Local*size)
		}
	}
	goal.Rough = goal.Rough || g.Unproven()
	solve := func() (chain.Outcome, error) { return solver.Solve(ctx, c, next, goal) }
	if !g.Stencil.Monotone() && c.Floors().Discount > 0 {
		solve = func() (chain.Outcome, error) { return m.relaxer.solve(ctx, c, next, goal) }
	}
	out, err := solve()
	if err == nil {
		err = chain.AllowForSearch(ctx, c, next, &out)
	}
	if err != nil {
		return err
	}
	// A step passes on the error that it inherits, shrunk or swollen by the discount.
	shrink := c.Floors().Discount * duration
	if g.Stencil.Compounds() {
		shrink *= math.Exp(min(g.Limits.Discount, 0) * duration)
	}
	if !(shrink > 0) {
		shrink, out.Proven = 1, false
	}
	m.out.Near *= math.Exp(max(-g.Limits.MostDiscount, 0) * duration)
	m.out = chain.Outcome{
		Gap: m.out.Gap/shrink + out.Gap, Near: m.out.Near + out.Near, Proven: m.out.Proven && out.Proven,
		Steps: m.out.Steps + out.Steps, Stalled: m.out.Stalled || out.Stalled,
	}
	if g.Inside != nil && g.Inside.Uses(g.Time.Vars()) { // a domain that moves takes in nodes from outside
		payOutside(g, next)
	}
	g.Extend(next, grid.Pays)
	m.trace.addStep(to.Time, g.Now, duration, next, m.now)
	m.now, m.before, m.spare, m.time, m.duration = next, m.now, m.before, to.Time, duration
	return nil
}
