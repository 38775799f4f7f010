package refine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/feature"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A refinement is one call of Run.
type refinement struct {
	*grid.Model
	Options
	job      Job
	fixed    []int     // by state: the cells that were asked for, or 0
	times    []float64 // of the probes, each once
	norm     func() *norm
	features *feature.Set
	spacings []axis.Spacing  // of the first box, before any feature is given nodes
	steady   *grid.Steady    // see findSteady
	reaches  map[cut]float64 // see likely

	nudged    bool    // the run has been checked for being balanced
	swinging  uint    // the set of states that swing
	boost     int     // multiplies the cells and steps of the first grids, when those proved too coarse
	ranAway   bool    // see runaway
	order     int     // see errLowOrder
	widenings int     // see recheckCuts
	slack     float64 // see Level
}

// A solution is a job's outcome on one grid.
type solution struct {
	*Outcome
	level Level
	samples

	misread *float64      // see tableError
	busiest *problem.Move // of the impulses; see Grid.BusiestImpulse
}

func (s *solution) grid() *grid.Grid { return s.level.Chain.Grid }

// Run runs a job on grids of its own choosing until the job's fields and numbers are within Tol of their limits.
// Pilot solves first find where to cut unbounded ranges and how to share points among the axes. Then comes a sequence of
// finer grids. If a budget ends it, the result says so in Short.
func Run(ctx context.Context, m *grid.Model, o Options, job Job) (*Result, error) {
	if err := problem.Grid.Check(m.Problem); err != nil {
		return nil, err
	}
	if m.Wall != nil {
		return nil, m.Fault("wall", "finite differences do not take a `wall`")
	}
	r := newRefinement(m, o, job)
	first, err := r.firstLayout()
	if err != nil {
		return nil, err
	}
	r.chooseScheme(&first)
	if r.swinging != 0 && len(r.States) == 2 {
		r.boost = swingBoost
	}
	// A first grid can be too coarse to see the way out, and a first box too small to hold it.
	const widerBoxes = 3
	for attempt := 0; ; attempt++ {
		result, err := r.run(ctx, first)
		switch {
		case (first.Cross || first.Antidiffusive) && !m.Opposed() && o.Even == 0 && (errors.Is(err, evolve.ErrUnsettled) || errors.Is(err, chain.ErrNaN) || r.ranAway):
			// Only a monotone scheme is sure to settle, and to show that a value is not finite.
			o.Estimate = false
			return Run(ctx, m, o, job)
		case !evolve.TooCoarse(err):
		case attempt < widerBoxes && m.Horizon == 0 && m.Ending() != "" && slices.ContainsFunc(m.States, problem.State.Unbounded):
			for _, c := range r.cuts() {
				first = c.moved(first, 1)
			}
			continue
		case !r.allFixed() && (r.boost == 1 || r.pilot(first).Size(m.Problem) <= r.patience(err)):
			r.boost *= 2
			continue
		}
		return result, r.explain(ctx, err)
	}
}

func newRefinement(m *grid.Model, o Options, job Job) *refinement {
	r := &refinement{Model: m, Options: o, job: job, fixed: make([]int, len(m.States)), boost: 1, reaches: map[cut]float64{}}
	for _, probe := range o.Probes {
		r.times = append(r.times, probe[len(probe)-1])
	}
	r.times = slices.Compact(slices.Sorted(slices.Values(r.times)))
	r.norm = sync.OnceValue(r.newNorm)
	for i, s := range m.States {
		if o.Points != nil && o.Points[i] > 0 {
			s.Points = o.Points[i]
		}
		r.fixed[i] = max(s.Points-1, 0)
	}
	return r
}

// patience returns the size of grid up to which an error is put down to coarseness.
func (r *refinement) patience(err error) float64 {
	const mostNodes, infiniteNodes, perState = 1 << 18, 1 << 8, 4
	if infinite, ok := errors.AsType[*chain.Infinite](err); !ok || infinite.Ends {
		return mostNodes
	}
	return infiniteNodes * math.Pow(perState, float64(len(r.States)))
}

func (r *refinement) allFixed() bool { return !slices.Contains(r.fixed, 0) }

// explain turns the errors of grids into faults in the model's own terms. Others pass through.
func (r *refinement) explain(ctx context.Context, err error) error {
	if large, ok := errors.AsType[*grid.TooLarge](err); ok {
		advice := "raise it"
		if slices.Max(append(r.fixed, 0)) > 0 {
			advice = "ask for fewer points"
		} else if problem.Network.Supports(r.Problem) {
			advice += ", or use `lehr learn`"
		}
		return fault.OverMemory(fault.New("%v: %s", large, advice))
	}
	if infinite, ok := errors.AsType[*chain.Infinite](err); ok && !fault.Is(err) {
		if infinite.Ends {
			return r.Fault("running", "the value at %s is too large to compute: the process is sure to exit, "+
				"but its noise is so weak against its drift that this almost never happens", infinite.Where)
		}
		if len(r.States) > 1 && slices.ContainsFunc(r.rests(), func(s grid.Steady) bool { return s.Value == 0 }) {
			return r.Fault("running", "no grid has a finite value at %s, though the process can rest at no cost on a set that the "+
				"nodes miss: add a small discount, or make that set an exit", infinite.Where)
		}
		return r.Fault("running", "the value is not finite at %s: the process can run on forever, "+
			"and the discount is too small to keep the total bounded", infinite.Where)
	}
	switch {
	case errors.Is(err, geometry.ErrEmpty):
		return r.Fault("inside", "the domain is empty: no point of the grid meets the condition `inside`")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w before there was any answer", context.Cause(ctx))
	}
	return err
}

func (r *refinement) run(ctx context.Context, l grid.Layout) (*Result, error) {
	box, err := r.truncate(ctx, l)
	if err != nil {
		return nil, err
	}
	if l = box.layout; r.allFixed() && !r.Stepped() {
		l.Cells = r.fixed
		s, err := r.solve(ctx, l, Level{Fixed: true}, nil) // a pilot is too coarse to start from
		if err != nil {
			return nil, err
		}
		if len(r.States) > 0 || !r.Moving() && !r.Average {
			return s.result(), nil
		}
		return r.withoutGrid(s, box.source), nil
	}
	if box.pilot != nil && box.pilot.grid().Stencil.Surrogate && slices.ContainsFunc(r.Actions, coeff.Unbounded) {
		l.Pilot = box.pilot.grid()
	}
	q, last, err := r.shape(ctx, l, box.pilot)
	if err != nil {
		return nil, err
	}
	result, err := r.converge(ctx, q, box.source, last)
	for errors.Is(err, errLowOrder) {
		q.Order, l.Order = r.order, r.order
		result, err = r.converge(ctx, q, box.source, last)
	}
	if errors.Is(err, errNarrowBox) {
		for _, c := range r.cuts() {
			if c.state >= 0 {
				l = c.moved(l, recheckUnits)
			}
		}
		r.widenings++
		return r.run(ctx, l)
	}
	return result, err
}

// withoutGrid returns the result of a problem whose states are all discrete. Only its cuts and its gap make an error.
func (r *refinement) withoutGrid(s *solution, truncation source) *Result {
	s.samples = r.norm().read(s.grid().Mesh, s.Outcome)
	solver := source{name: Solver, errors: slices.Repeat(distances{s.Gap}, len(r.norm().distance(s.samples, s.samples)))}
	result := s.result()
	result.setErrors([]source{truncation, solver}, s.samples)
	if share := s.worst(sum(result.sources)); result.Short == "" && !(share <= r.Tol) {
		end := r.stuckOn(slices.MaxFunc(result.sources, func(a, b source) int { return cmp.Compare(s.worst(a.errors), s.worst(b.errors)) }))
		result.Reason, result.Short = end.reason, fmt.Sprintf("the error is %.1e of its scale, above Options.Tol %g: %s", share, r.Tol, end.why)
	}
	return result
}

// solve runs the job on one grid, starting from the solution on another, which may be nil.
func (r *refinement) solve(ctx context.Context, l grid.Layout, level Level, from *solution) (*solution, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	g, err := r.Grid(l, grid.Options{Pool: r.Pool, Memory: r.Memory, Held: r.Held, Times: r.times, Prior: r.Prior, Exact: r.Exact, Traced: r.Law})
	if err != nil {
		return nil, err
	}
	if r.Progress != nil {
		r.Progress(grid.Spell(g.Dims) + " points")
	}
	level.Chain, level.Slack, level.run = g.Chain(grid.Equation{}), r.slack, r
	if from != nil && r.Horizon == 0 && len(from.Fields) > 0 {
		level.Guess = g.Inherited(from.grid(), from.Fields[0].Slices[0])
	}
	release := g.StopWith(ctx)
	out, err := r.job(ctx, level)
	release()
	if err != nil {
		return nil, err
	}
	if out.Chain != nil {
		level.Chain, g = out.Chain, out.Chain.Grid
	}
	s := &solution{Outcome: out}
	if len(r.Impulses) > 0 && len(out.Fields) > 0 {
		s.busiest = g.BusiestImpulse(out.Fields[0].Slices[0])
	}
	g.Release()
	for _, f := range out.Fields {
		if f.Times == nil { // a march through time extends its own slices, as the boundary then stood
			g.Extend(f.Slices[0], f.Edge)
		}
	}
	level.Guess = nil
	s.level = level
	if !level.Fixed || r.Horizon > 0 {
		if len(r.norm().points[0]) == 0 {
			return nil, r.Fault("inside", "no point of `start` lies in the domain; move it, or give a point in Options.At")
		}
		s.samples = r.norm().read(g.Mesh, out)
		if len(s.scales) > 0 && (r.slack == 0 || level.Rough) {
			r.slack = slackShare * r.Tol * s.scales[0]
		}
	}
	return s, nil
}

// perturb returns the job's outcome on another grid than that of s, and how far apart the two are.
func (r *refinement) perturb(ctx context.Context, s *solution, other grid.Layout) (*solution, distances, error) {
	o, err := r.solve(ctx, other, Level{Rough: true}, s)
	if err != nil {
		return nil, nil, err
	}
	return o, r.norm().distance(o.samples, s.samples), nil
}
