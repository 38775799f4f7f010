package refine

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/feature"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/stencil"
)

// firstLayout spaces the axes and the time, with the first guess at each cut.
func (r *refinement) firstLayout() (grid.Layout, error) {
	l := grid.Layout{Reach: stencil.FirstReach, Averaged: !r.allFixed(), Cells: make([]int, len(r.States)), Stride: 1}
	l.Cross, l.Listed = r.cross(), !r.Estimate || r.allFixed() && len(r.States) > 0
	for i, s := range r.States {
		if span := r.focus(i); s.Unbounded() && !(span[0] <= span[1]) {
			return l, r.Fault("states."+r.stateName(i), "the range of %s is unbounded, so say where accuracy matters: "+
				"give it a `start`, or a point in Options.At", r.stateName(i))
		}
	}
	r.space()
	if r.steady = r.findSteady(); r.steady != nil && r.steady.Quadratic != nil {
		r.space() // it tells how far the paths go
	}
	l.Spacings = slices.Clone(r.spacings)
	along := r.spacings
	if r.allFixed() {
		along = nil // the nodes are the user's
	}
	var err error
	if r.features, err = feature.Find(r.Reader, along, r.Means); err != nil {
		return l, err
	}
	if along != nil {
		r.norm().setWorthless(r.Model, along, r.features.Marks)
	}
	for i := range along {
		if r.fixed[i] == 0 {
			narrow := slices.DeleteFunc(slices.Concat(r.features.Narrow[i], r.layers(i)), func(x [2]float64) bool { return !r.likely(i, x[0]) })
			l.Spacings[i] = l.Spacings[i].Holding(r.features.Wanted[i]).Clustered(append(feature.Merged(narrow, along[i]), r.atoms(i)...))
			l.Spacings[i].Pins = r.features.Pins[i]
		}
	}
	dates := slices.Clone(r.features.Dates)
	for _, t := range r.Dates {
		dates = append(dates, axis.Date{Time: t})
	}
	l.Timeline = timeline(r.Problem, dates)
	return l, r.layMoves(&l)
}

// timeline returns that of a problem, with its events beside some other dates.
func timeline(p *problem.Problem, dates []axis.Date) axis.Timeline {
	if p.Until > 0 {
		return axis.Timeline{Horizon: p.Horizon, Even: true}
	}
	dates = slices.DeleteFunc(dates, func(d axis.Date) bool { _, ok := p.DateAt(d.Time); return ok })
	for _, d := range p.Dates {
		dates = append(dates, axis.Date{Time: d.Time, Kind: axis.Event})
	}
	return axis.NewTimeline(p.Horizon, dates)
}

// atoms returns the ends of a state at which a law may have an atom. A state with no noise gets there in finite time, so beside
// one the density grows as the inverse root of the distance.
func (r *refinement) atoms(state int) (ends [][2]float64) {
	s := r.States[state]
	for side, end := range s.Ends {
		if r.Law && !r.Discrete && end.Kind == problem.Constrain && len(s.Noise) == 0 && s.Controlled {
			ends = append(ends, [2]float64{s.Range[side], s.Range[side]})
		}
	}
	return ends
}

// firstImpulseRate is the rate of impulses on the first grids, as a multiple of the rate at which costs cease to count.
const firstImpulseRate = 1e6

// searchShare is the share of the tolerance that a searched choice may leave to gain at each move.
const searchShare = 1e-6

// layMoves gives a layout its first windows of integers, its first rules for shocks, and its first rate of impulses.
func (r *refinement) layMoves(l *grid.Layout) error {
	for i, regime := range r.Regimes {
		span := [2]float64{math.Inf(1), math.Inf(-1)}
		for _, probe := range r.Probes {
			span = [2]float64{min(span[0], probe[i]), max(span[1], probe[i])}
		}
		l.Windows = append(l.Windows, regime.Window(span))
		if w := l.Windows[i]; regime.Unbounded() && w[1]-w[0] >= problem.MaxIntegers {
			return r.Fault("states."+regime.Var.Name, "the probes span more than %d values of %s; make it continuous", problem.MaxIntegers, regime.Var.Name)
		}
	}
	if l.Order = r.FirstOrder(); !l.Listed {
		l.Precision = searchShare * r.Tol
	}
	if len(r.Impulses) == 0 {
		return nil
	}
	rate := r.Medians(r.norm().spread, r.Discount.Abs())[0]
	if r.Horizon > 0 {
		rate = max(rate, 1/r.Horizon)
	}
	if rate == 0 {
		g, err := r.Grid(r.pilot(*l), grid.Options{Pool: r.Pool, Memory: r.Memory})
		if err != nil {
			return err
		}
		rate = g.CoreCrossing()
	}
	l.ImpulseRate = firstImpulseRate * rate
	return nil
}

// space sets the spacings of the first box.
func (r *refinement) space() {
	r.spacings = nil
	for i, s := range r.States {
		if r.Even > 0 {
			r.spacings = append(r.spacings, axis.New(s, axis.Extent{Reach: r.Even}))
		} else {
			r.spacings = append(r.spacings, axis.New(s, r.extent(i)))
		}
	}
	if !r.allFixed() {
		r.norm().place(r.Model, r.spacings)
	}
}

// layers returns the thin layers beside the exits of a controlled state. A policy does its steering within the distance
// that the noise covers while the discount allows, and grids with longer cells would all miss that alike.
func (r *refinement) layers(state int) (narrow [][2]float64) {
	s, spacing := r.States[state], r.spacings[state]
	for side, end := range s.Ends {
		if r.Discrete && end.Kind == problem.Constrain && s.Unbounded() && r.Steered(r.Jumps[0]) {
			const share = 1.0 / 64 // of the core. The value bends most where a limit on borrowing binds
			x := spacing.At(spacing.Core[side] + share*(spacing.Core[1-side]-spacing.Core[side]))
			narrow = append(narrow, [2]float64{min(x, s.Range[side]), max(x, s.Range[side])})
		}
		if end.Kind != problem.Exit || !s.Controlled {
			continue
		}
		typical := r.Medians(r.norm().spread, s.AtEnd(r.Covariance(state, state), side), s.AtEnd(r.Discount, side))
		if r.Horizon > 0 {
			typical[1] = max(typical[1], 1/r.Horizon)
		}
		layer := s.Range
		layer[1-side] = s.Range[side] - float64(2*side-1)*math.Sqrt(typical[0]/typical[1])
		if width := spacing.Eta(layer[1]) - spacing.Eta(layer[0]); width > 0 && width < feature.NarrowShare*(spacing.Core[1]-spacing.Core[0]) {
			narrow = append(narrow, layer)
		}
	}
	return narrow
}

func (r *refinement) stateName(state int) string {
	for _, n := range r.StateNames {
		if k := len(r.Regimes) + state - n.First; k >= 0 && k < n.Size {
			return n.Name
		}
	}
	return ""
}

// focus returns the interval, in the state's own units, that the probes and the start span. It may be empty.
func (r *refinement) focus(state int) [2]float64 {
	const (
		deviations = 3    // of a Gaussian start
		nearOrigin = 1e-3 // the share of the focus left out beside the origin of a geometric axis
	)
	s := r.States[state]
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, probe := range r.Probes {
		x := probe[len(r.Regimes)+state]
		lo, hi = min(lo, x), max(hi, x)
	}
	if start := s.Start; start != nil && start.SD > 0 {
		lo, hi = min(lo, start.Mean-deviations*start.SD), max(hi, start.Mean+deviations*start.SD)
	} else if start != nil {
		lo, hi = min(lo, start.Lo), max(hi, start.Hi)
	}
	lo, hi = max(lo, s.Range[0]), min(hi, s.Range[1])
	if scale := axis.Scale(s); scale.Log && lo <= scale.Origin {
		if lo = scale.Origin + nearOrigin*(hi-scale.Origin); hi <= scale.Origin {
			lo = math.Inf(1)
		}
	}
	return [2]float64{lo, hi}
}

// window returns a state's range, or its focus if that is unbounded.
func (r *refinement) window(state int) [2]float64 {
	if r.States[state].Unbounded() {
		return r.focus(state)
	}
	return r.States[state].Range
}

// extent returns the focus of an unbounded state, a length over which its value should be resolved, and a distance
// that the process is unlikely to pass while costs count.
func (r *refinement) extent(state int) axis.Extent {
	const (
		deviations      = 4 // of the state over that time: the first cuts lie so far out, and nodes gather within one over it
		discountsMatter = 5 // the e-folds of discount before a horizon from which the discount sets the time
		correlatedShare = 3 // of the reach, at least, for the spread: cells of very different shapes would need long offsets
	)
	s, scale := r.States[state], axis.Scale(r.States[state])
	e := axis.Extent{Fold: r.Far().Fold(state, r.Means...)}
	if !s.Unbounded() {
		return e
	}
	focus := r.focus(state)
	size := max(math.Abs(focus[0]), math.Abs(focus[1]))
	for _, end := range s.Range {
		if coeff.Finite(end) {
			size = max(size, math.Abs(focus[0]-end), math.Abs(focus[1]-end))
		}
	}
	e.Focus = [2]float64{scale.Flat(focus[0]), scale.Flat(focus[1])}
	drift, variance := s.Drift, r.Covariance(state, state)
	if scale.Log {
		length := s.Var.Plus(-scale.Origin)
		drift, variance = drift.Div(length), variance.Div(length.Mul(length))
	}
	origin := math.NaN()
	if scale.Log {
		origin = scale.Origin
	}
	typical := r.Medians(r.norm().spread, drift.Abs(), variance, r.Discount, r.Displacement(state, origin))
	duration := r.Horizon
	if rate := typical[2]; rate > 0 && (duration == 0 || rate*duration > discountsMatter) {
		duration = 1 / rate
	} else if duration == 0 {
		duration = 1
	}
	if r.Discrete {
		duration = 1 // a period may undo the one before, so the first box is for one alone
	}
	if r.Moving() && !scale.Log { // a drift that reverts undoes what the moves have done
		duration = min(duration, 1/r.Medians(r.norm().spread, drift.Diff(s.Var).Neg().Max(r.Graph.Const(0)))[0])
	}
	deviation := math.Sqrt((typical[1] + typical[3]) * duration)
	e.Spread, e.Reach = deviation/deviations, deviations*deviation+typical[0]*duration
	if span, ok := r.swing(state, duration); ok && !r.Moving() {
		e.Focus = [2]float64{min(e.Focus[0], scale.Flat(span[0])), max(e.Focus[1], scale.Flat(span[1]))}
		e.Reach, r.swinging = deviations*deviation, r.swinging|1<<state
	}
	if slices.Contains(r.Far().Regulated, state) {
		// The controller holds the state near the focus, however long costs count. If noise takes it further, the cuts move.
		held := cmp.Or(max(size, math.Sqrt(typical[1]*min(duration, 1))), 1)
		if r.steady != nil && r.steady.Quadratic != nil {
			var points [][]float64
			for k := range r.norm().points[0] {
				points = append(points, sample.Row(r.norm().points, k))
			}
			held = cmp.Or(max(r.steady.Quadratic.Reach(points)[state], math.Sqrt(typical[1]*min(duration, 1))), held)
			e.Focus = [2]float64{min(e.Focus[0], r.steady.State[state]), max(e.Focus[1], r.steady.State[state])}
		}
		e.Spread, e.Reach = held, 2*held
	}
	if e.Fold > 0 {
		if e.Spread = min(e.Spread, e.Fold); !r.confined() {
			e.Reach = min(e.Reach, e.Fold) // no gap can be proven below the rounding of the largest value
		}
		size = e.Fold
	}
	if size > 0 && slices.ContainsFunc(r.Actions, func(a gibbs.Action) bool { return coeff.Unbounded(a) && variance.Uses(a.Vars[0].Vars()) }) {
		e.Spread = min(e.Spread, size) // the actions that were drawn know nothing of the model's units
	}
	if e.Spread == 0 && focus[0] == focus[1] {
		if e.Spread = size / 2; size == 0 {
			e.Spread = 1
		}
	}
	e.Reach = max(e.Reach, e.Spread, (e.Focus[1]-e.Focus[0])/2)
	if !r.cross() && slices.ContainsFunc(r.Correlated(), func(block []int) bool { return slices.Contains(block, state) }) {
		e.Spread = max(e.Spread, e.Reach/correlatedShare)
	}
	return e
}

// pilotCells is the number of cells in a unit of a pilot's axis, by the number of states, and pilotSteps that of its time steps.
var pilotCells = [...]int{0, 16, 5, 3, 2}

const pilotSteps = 16

// pilot returns the coarse grid of a box. Its nodes stay in place when a cut moves.
func (r *refinement) pilot(l grid.Layout) grid.Layout {
	l.Cells = make([]int, len(l.Spacings))
	for i, s := range l.Spacings {
		l.Cells[i] = pilotCells[len(l.Spacings)] * r.boost * s.Units()
	}
	if r.Stepped() {
		l.Steps = pilotSteps * r.boost
	}
	return l
}
