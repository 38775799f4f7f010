// Package semilag solves problems that have no noise and bounded actions, with walls and opponents too, by a semi-Lagrangian
// scheme (Falcone and Ferretti, Semi-Lagrangian Approximation Schemes for Linear and Hamilton-Jacobi Equations, 2013).
//
// From each node it follows the path of a constant action over several cells, finds exits and walls along the way, and
// interpolates the value where the step ends. Coarse grids cover the whole box. Finer ones cover only a tube around the
// paths from the probes, whose own costs then check the values.
package semilag

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/wall"
)

// Options say what to solve for.
type Options struct {
	Tol      float64     // the error wanted, as a share of the largest finite value at the probes
	Probes   [][]float64 // at least one
	Cells    int         // the least on a bounded side of the saved grid
	Memory   int64
	Pool     *par.Pool
	Progress func(string) // may be nil
}

// Takes reports whether the scheme can solve a problem. If not, it says why.
func Takes(p *problem.Problem) (objection string) {
	if !p.Diffusion() {
		return "moves, `average`, `value` in `running`, or an `integer` action"
	}
	both := [2]player{{lattice: [][]float64{nil}}, {lattice: [][]float64{nil}}}
	bounded := !slices.ContainsFunc(p.Actions, coeff.Unbounded)
	if bounded {
		both, _ = players(p)
	}
	reflects := func(s problem.State) bool {
		return s.Ends[0].Kind == problem.Reflect || s.Ends[1].Kind == problem.Reflect
	}
	switch {
	case len(p.States) == 0 || len(p.Regimes) > 0:
		return "regimes"
	case slices.ContainsFunc(p.States, func(s problem.State) bool { return len(s.Noise) > 0 }):
		return "noise"
	case !bounded:
		return "an unbounded action"
	case both[0].lattice == nil || both[1].lattice == nil:
		return "so many actions"
	case slices.ContainsFunc(p.States, reflects):
		return "a reflecting end"
	case p.Inside != nil && p.Inside.Uses(p.Time.Vars()):
		return "a domain that moves"
	}
	return ""
}

// Suits reports whether a problem that the scheme Takes is better solved by it than by finite differences. Those are
// better on a line, where the value is smooth, where features need nodes of their own, and where paths never end.
func Suits(p *problem.Problem, f *refine.Frame) bool {
	actions := expr.SetOf(p.ActionVars()...)
	curved := slices.ContainsFunc(p.ActionVars(), func(v *expr.Node) bool { return p.Running.Diff(v).Diff(v).Uses(actions) })
	ends := grid.New(p).Ending() != "" || len(f.Rests) > 0
	return (len(p.States) > 1 || p.Opposed()) && !curved && !f.Narrow && !f.Quadratic && ends
}

// A run is one call of Solve.
type run struct {
	Options
	model *problem.Problem
	frame *refine.Frame
	walls *wall.Wall
	holes [][]float64 // see findHoles
	size  float64     // of the values at the probes, as far as it is known
	floor float64     // the least scale
	slack float64     // an error in a value that is too small to matter
}

// A stage is a level that has been solved, with the paths from the probes.
type stage struct {
	*solver
	paths   []path  // by probe; empty for one that needed no tube
	left    float64 // see solver.solve
	dilated bool    // see exitOn
	doubted bool    // it misses something that the expressions show
}

const (
	// slackShare is the share of the tolerance that solving one level may use up.
	slackShare = 0.01
	// A level that will be further off may use up slackOfError of the error of the level before.
	slackOfError = 0.002
	// wholeWork limits a level that covers the whole box, in nodes times the controller's and the opponent's lattices.
	wholeWork = 1.7e6
	// doubtedWork is that limit for a level that still misses something, and mostWork that for a tube.
	doubtedWork, mostWork = 30 * wholeWork, 100 * wholeWork
	// mostCells limits a side, and mostTiles the table of a level's tiles.
	mostCells, mostTiles = 1 << 14, 1 << 25
)

// firstCells is the size of the first grid, by the number of states.
var firstCells = [...]int{1: 64, 2: 32, 3: 16, 4: 8}

// Solve refines until the values at the probes are within Tol. If a budget ends that, the result says so in Short.
func Solve(ctx context.Context, p *problem.Problem, f *refine.Frame, o Options) (*Result, error) {
	r := &run{Options: o, model: p, frame: f, walls: wall.New(p)}
	first, held, err := r.fitBox(ctx)
	if err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w before there was any answer", context.Cause(ctx))
		}
		return nil, err
	}
	stages, whole := []*stage{first}, 1
	estimates := r.estimate(stages, make([]Estimate, len(o.Probes)))
	reason, why := shortfall.Reason(""), ""
	for reason == "" {
		last := stages[len(stages)-1]
		next := last.newLevel(2*last.cells, f.Timeline)
		var open []int // the probes that need a tube
		if work := next.work(next.slices() * next.perSlice); whole < len(stages) ||
			whole > 1 && last.cells >= o.Cells && work > wholeWork && (!last.doubted || work > doubtedWork) {
			if last.doubted {
				reason = shortfall.Work
				break
			}
			if open = slices.DeleteFunc(r.unmet(estimates), func(k int) bool { return last.paths[k].points == nil }); len(open) == 0 {
				reason, why = shortfall.Slow, "the scale of the values has shrunk on refining"
				break
			}
		}
		s, err := r.advance(ctx, next, last, open, r.largestError(stages, open))
		var tooLarge *grid.TooLarge
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			reason, why = shortfall.Time, context.Cause(ctx).Error()+"; allow more Options.Seconds, or ask for less"
		case errors.As(err, &tooLarge):
			reason, why = shortfall.Memory, err.Error()
		case errors.Is(err, errWork):
			reason, why = shortfall.Work, err.Error()
		case err != nil:
			return nil, err
		default:
			if stages = append(stages, s); open == nil {
				whole++
			}
			estimates = r.estimate(stages, estimates)
			held = held && s.box.holds(s.paths, cutMargin/2)
		}
	}
	if !held {
		reason, why = shortfall.Truncation, "the answer still depends on where an unbounded range is cut"
		for k := range estimates {
			estimates[k].Error = math.Inf(1)
		}
	}
	return r.conclude(context.WithoutCancel(ctx), stages, whole, estimates, reason, why)
}

var errWork = errors.New("the grid is as fine as is practical")

// work returns that of searching once at the nodes of some tiles.
func (l *level) work(tiles int) float64 {
	const least = 8 // trials; a small lattice is followed by about as many more
	return float64(tiles) * float64(l.perTile) * float64(max(len(l.players[0].lattice)+len(l.players[1].lattice), least))
}

// advance solves a level, in a tube around the paths that the stage before has from some probes, or with none everywhere. Outside the
// tube a value is that stage's, plus its error, so that paths do not leave the tube only to profit from that.
func (r *run) advance(ctx context.Context, l *level, before *stage, probes []int, coarseError float64) (*stage, error) {
	everywhere := probes == nil
	s := &stage{solver: &solver{run: r, level: l, searchers: make([]*searcher, r.Pool.Workers())}}
	tiles := l.slices() * l.perSlice
	if l.cells > mostCells || tiles > mostTiles {
		return nil, errWork
	}
	var from *level
	if before != nil {
		from = before.level
	}
	if everywhere {
		l.markAll()
	} else {
		paths := picked(before.paths, probes)
		if l.parent, tiles = from, l.markAlong(append(paths, before.explore(ctx, paths, coarseError)...)); !l.Opposed() {
			l.margin = coarseError
		}
	}
	if need := l.bytes(tiles); r.Memory > 0 && heldLevels*need > float64(r.Memory) {
		return nil, &grid.TooLarge{Dims: l.dims(), Need: heldLevels * need, Limit: float64(r.Memory)}
	}
	if !everywhere && l.work(tiles) > mostWork {
		return nil, errWork
	}
	if r.Progress != nil {
		r.Progress(grid.Spell(l.dims()) + " points")
	}
	l.exit, s.dilated = r.exitOn(l)
	l.size, l.slack = r.size, max(r.slack, slackOfError*coarseError)
	l.allocate()
	s.start(l.tiles, from, r.firstValue())
	if !everywhere {
		s.watched = l.nodesAlong(picked(before.paths, probes))
	}
	var err error
	if s.left, err = s.solve(ctx, from != nil); err != nil {
		return nil, err
	}
	for k := 0; everywhere && k < len(r.Probes); k++ {
		probes = append(probes, k)
	}
	s.paths = make([]path, len(r.Probes))
	for j, p := range s.bestRollouts(ctx, picked(r.Probes, probes)) {
		s.paths[probes[j]] = p
	}
	if everywhere {
		s.doubted = !r.frame.Resolved(l.axes()) || s.missesPassage()
	}
	if everywhere {
		r.measure(s.paths)
	}
	return s, ctx.Err()
}

func picked[T any](all []T, indices []int) (some []T) {
	for _, k := range indices {
		some = append(some, all[k])
	}
	return some
}

// heldLevels is the memory of all the levels and of the result, as a multiple of the finest level's.
const heldLevels = 3

func (l *level) dims() (dims []int) {
	for _, nodes := range l.nodes {
		dims = append(dims, len(nodes))
	}
	return dims
}

// firstValue returns that from which the first level starts. From 0, iteration finds the limit of ever longer horizons.
// Where never ending costs without bound, it gets there sooner from above.
func (r *run) firstValue() float64 {
	if r.model.Horizon == 0 && r.model.Discount.Is(0) && leastCost(r.model) > 0 {
		return infinite
	}
	return 0
}

// measure sets the size of the values from some paths.
func (r *run) measure(paths []path) {
	size := 0.0
	for _, p := range paths {
		if p.believed < finite {
			size = max(size, math.Abs(p.believed))
		}
	}
	if size > 0 {
		r.size, r.slack = size, slackShare*r.Tol*max(size, r.floor)
	}
}

// restNear returns the rest within a cell of a point, or nil.
func (v *solver) restNear(point []float64) *grid.Steady {
next:
	for k := range v.run.frame.Rests {
		for i, a := range v.box {
			apart := a.share(point[i]) - a.share(v.run.frame.Rests[k].State[i])
			if a.Periodic {
				apart = math.Remainder(apart, 1)
			}
			if math.Abs(apart)*v.scale[i] > 1 {
				continue next
			}
		}
		return &v.run.frame.Rests[k]
	}
	return nil
}

const (
	// A box is first tried wider by widerUnits, up to mostWidenings times. It ends cutMargin beyond the paths.
	widerUnits, mostWidenings, cutMargin = 2, 4, 0.7
)

// fitBox solves the first level. It finds the paths in a box that is far too wide, and then cuts the box to hold them.
// It reports whether it does.
func (r *run) fitBox(ctx context.Context) (first *stage, held bool, err error) {
	var core box
	for _, s := range r.frame.Spacings {
		core = append(core, newSide(s))
	}
	solve := func(b box) (*stage, error) {
		c := newScheme(r.model, b, r.frame.Rough)
		r.holes = c.findHoles()
		s, err := r.advance(ctx, c.newLevel(firstCells[len(b)], r.frame.Timeline), nil, nil, 0)
		if large, ok := errors.AsType[*grid.TooLarge](err); ok {
			err = fault.OverMemory(fault.New("%v: raise it", large))
		}
		return s, err
	}
	r.size = r.guessSize(core)
	r.floor, r.slack = floorShare*r.size, slackShare*r.Tol*r.size
	b, held := core, !core.hasCuts()
	for k := 1; !held && k <= mostWidenings; k++ {
		wide, err := solve(core.widened(float64(k * widerUnits)))
		if err != nil {
			return nil, false, err
		}
		b = core.holding(wide.paths, cutMargin)
		stranded := slices.ContainsFunc(wide.paths, func(p path) bool { return !(p.cost() < finite) })
		if held = wide.box.holds(wide.paths, cutMargin); stranded && k < mostWidenings/2 {
			held = false
		} else if !held {
			b = wide.box
		}
	}
	first, err = solve(b)
	return first, held, err
}

// floorShare is the share of the amounts' size below which a value has no scale of its own.
const floorShare = 1e-3

// guessSize returns the size of the amounts at the probes.
func (r *run) guessSize(b box) (size float64) {
	p, c := r.model, newScheme(r.model, b, false)
	var columns [][]float64
	for i := range p.Vars() {
		columns = append(columns, sample.Row(r.Probes, i))
	}
	amounts := slices.DeleteFunc([]*expr.Node{p.Running.Scale(1 / c.speed), p.Exit, p.Terminal, p.Stop, p.OpponentStop},
		func(n *expr.Node) bool { return n == nil })
	for _, x := range (&coeff.Reader{Problem: p}).Medians(columns, amounts...) {
		if coeff.Finite(x) {
			size = max(size, math.Abs(x))
		}
	}
	return size
}
