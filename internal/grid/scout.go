package grid

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

const (
	firstReach = 1e3 // of an unbounded action; see layout
	reachStep  = 30  // the factor by which it grows
)

// firstLayout spaces the axes, with the first guess at each cut.
func (r *refinement) firstLayout() (layout, error) {
	l := layout{reach: firstReach, cells: make([]int, len(r.States))}
	for i, s := range r.States {
		if span := r.focus(i, r.Probes); unbounded(s) && !(span[0] <= span[1]) {
			return l, r.Fault("states."+r.stateName(i), "the range of %s is unbounded, so say where accuracy matters: "+
				"give it a `start`, or a point with --at", r.stateName(i))
		}
	}
	for i, s := range r.States {
		var focus [2]float64
		var spread, reach float64
		if unbounded(s) {
			focus, spread, reach = r.extent(i)
		}
		ruler := newRuler(s, focus, spread, reach)
		ruler.core = ruler.span
		l.rulers = append(l.rulers, ruler)
	}
	if slices.ContainsFunc(r.States, unbounded) {
		r.gauge().fillCore(r.Model, l.rulers)
	}
	return l, nil
}

func (m *Model) stateName(state int) string {
	for _, n := range m.StateNames {
		if k := len(m.Regimes) + state - n.First; k >= 0 && k < n.Size {
			return n.Name
		}
	}
	return ""
}

// extent returns the focus of an unbounded state, a length over which its value should be resolved, and a distance
// that the process is unlikely to pass while costs count. All are in x, or in log x.
func (r *refinement) extent(state int) (focus [2]float64, spread, reach float64) {
	s := r.States[state]
	flat := ruler{log: s.Log}
	focus = r.focus(state, r.Probes)
	size := max(math.Abs(focus[0]), math.Abs(focus[1]))
	focus = [2]float64{flat.flat(focus[0]), flat.flat(focus[1])}

	drift, variance := s.Drift, r.Covariance(state, state)
	if s.Log {
		drift, variance = drift.Div(s.Var), variance.Div(s.Var.Mul(s.Var))
	}
	typical := r.medians(r.gauge().spread, drift.Abs(), variance, r.Discount)
	duration := r.Horizon
	if rate := typical[2]; rate > 0 && (duration == 0 || rate*duration > 5) {
		duration = 1 / rate
	} else if duration == 0 {
		duration = 1
	}
	deviation := math.Sqrt(typical[1] * duration)
	spread, reach = deviation/4, 4*deviation+typical[0]*duration
	if s.Log {
		if spread = min(spread, 1); r.Horizon == 0 {
			reach = min(reach, 1) // a power of x grows fast, and no gap can be proven below its rounding
		}
		size = 1
	}
	if spread == 0 && focus[0] == focus[1] {
		if spread = size / 2; size == 0 {
			spread = 1
		}
	}
	reach = max(reach, spread, (focus[1]-focus[0])/2)
	if slices.ContainsFunc(correlatedBlocks(r.Problem), func(block []int) bool { return slices.Contains(block, state) }) {
		spread = max(spread, reach/3) // cells of very different shapes would need long offsets
	}
	return focus, spread, reach
}

// medians returns the typical size of expressions of the states and actions over some points, or 0 where they have none.
func (m *Model) medians(columns [][]float64, of ...*expr.Node) []float64 {
	medians := make([]float64, len(of))
	vars := m.Vars()
	if len(columns[0]) == 0 {
		return medians
	}
	draw := newSpreader(len(columns[0]))
	draw.prime = 50 // apart from the coordinates of the states
	columns = slices.Concat(columns, draw.actions(m.Actions, vars, columns))
	for k, values := range evaluate(append(vars, m.ActionVars()...), columns, of...) {
		if values = slices.DeleteFunc(values, func(x float64) bool { return !finite(x) }); len(values) > 0 {
			slices.Sort(values)
			medians[k] = values[len(values)/2]
		}
	}
	return medians
}

// scouting returns the coarse grid of a box. Its nodes stay in place when a cut moves.
func (r *refinement) scouting(l layout) layout {
	l.cells = make([]int, len(l.rulers))
	perUnit := []int{0, 16, 5, 3, 2}[len(l.rulers)] * r.boost
	for i, ruler := range l.rulers {
		if l.cells[i] = perUnit * ruler.units(); !ruler.open(0) && !ruler.open(1) {
			l.cells[i] *= 4
		}
	}
	if r.Horizon > 0 {
		l.steps = 16
	}
	return l
}

// A cut is one place where something unbounded is cut short: an end of a state's range, or, as state -1, the actions.
type cut struct{ state, side int }

func (r *refinement) cuts() (cuts []cut) {
	if slices.ContainsFunc(r.Actions, func(a gibbs.Action) bool {
		return a.Kind == gibbs.Interval && (a.Lo.Is(math.Inf(-1)) || a.Hi.Is(math.Inf(1)))
	}) {
		cuts = append(cuts, cut{state: -1})
	}
	for i, s := range r.States {
		for side, end := range s.Ends {
			if end.Kind == problem.Open {
				cuts = append(cuts, cut{i, side})
			}
		}
	}
	return cuts
}

// moved returns the layout with a cut that many units further out.
func (l layout) moved(c cut, units int) layout {
	if c.state < 0 {
		l.reach *= math.Pow(reachStep, float64(units))
		return l
	}
	l.rulers = slices.Clone(l.rulers)
	l.rulers[c.state].span[c.side] += float64(units * (2*c.side - 1))
	return l
}

// A frontier is the history of one cut.
type frontier struct {
	cut
	changes []float64 // that each move made, as a share of the scale
	sizes   []float64 // of the first group, after each move
	errors  []float64 // that the cut leaves, by group
	settled bool
}

// widen moves every cut outward until moving it further no longer changes the answer, and records what error is left.
func (r *refinement) widen(ctx context.Context, l layout) (layout, error) {
	cuts := r.cuts()
	if len(cuts) == 0 {
		return l, nil
	}
	here, err := r.try(ctx, r.scouting(l), Level{Rough: true})
	if err != nil {
		return l, err
	}
	frontiers := make([]frontier, len(cuts))
	for k, c := range cuts {
		frontiers[k].cut = c
	}
	wanted := 0.1 * r.Tol / float64(len(cuts))
	for moving := true; moving; {
		moving = false
		for k := range frontiers {
			f := &frontiers[k]
			if f.settled {
				continue
			}
			next, err := r.advance(ctx, f, l, here, wanted)
			if err != nil {
				return l, err
			}
			if next != nil {
				l, here, moving = l.moved(f.cut, 1), next, true
			}
		}
	}
	r.last = here
	for _, f := range frontiers {
		r.cut = sum(r.cut, f.errors)
	}
	if here.worst(r.cut) > r.Tol/2 {
		r.short = "the answer still depends on where an unbounded range is cut"
	}
	return l, nil
}

// maxMoves takes a cut out by a factor of 1e12 or more.
const maxMoves = 30

// advance tries a cut one unit further out. It returns the outcome there if that is worth moving to.
func (r *refinement) advance(ctx context.Context, f *frontier, l layout, here *sheet, wanted float64) (*sheet, error) {
	look := func(units int) (*sheet, error) {
		r.last = here
		return r.try(ctx, r.scouting(l.moved(f.cut, units)), Level{Rough: true})
	}
	trusted := func(s *sheet) bool { return s.Gap <= 0.3*r.Tol*s.scales[0] }
	next, err := look(1)
	if err != nil {
		return nil, err
	}
	f.errors = r.gauge().distance(next.reading, here.reading)
	change, decay := next.worst(f.errors), 0.5
	if n := len(f.changes); n > 0 {
		decay = min(max(change/f.changes[n-1], 0.2), 0.95)
	}
	for k := range f.errors {
		f.errors[k] /= 1 - decay // the sum of all the changes to come
	}
	if change/(1-decay) <= wanted {
		if r.Horizon > 0 && f.state >= 0 {
			return nil, nil // the first cut already lay beyond where the process can get in time
		}
		// A quiet step can be a plateau, so look well beyond it. What cannot be computed that far out says nothing.
		far, err := look(3)
		if err != nil || !trusted(far) {
			return nil, ctx.Err()
		}
		distances := r.gauge().distance(far.reading, here.reading)
		if far.worst(distances) <= wanted {
			for k, d := range distances {
				f.errors[k] = max(f.errors[k], d)
			}
			return nil, nil
		}
	}
	f.changes, f.sizes = append(f.changes, change), append(f.sizes, next.scales[0])
	lost := !trusted(next) && next.Gap > change*next.scales[0]
	if f.settled = lost || len(f.changes) == maxMoves || f.state < 0 && len(f.changes) == maxMoves/3; f.settled || len(f.changes) >= 12 {
		if err := r.runaway(f, next); err != nil {
			return nil, err
		}
	}
	if lost {
		return nil, nil
	}
	return next, nil
}

// runaway reports a fault if the last moves of a cut changed the answer no less each time.
func (r *refinement) runaway(f *frontier, s *sheet) error {
	n := len(f.changes)
	if n < 4 {
		return nil
	}
	step := func(k int) float64 { return f.changes[k] * f.sizes[k] }
	if step(n-1) < 0.97*step(n-2) || step(n-2) < 0.97*step(n-3) || step(n-1) < 0.95*step(n/2) || f.changes[n-1] < 1e-3 {
		return nil
	}
	if f.state < 0 {
		return r.Fault("actions", "the value is not finite: it grows without bound as an unbounded action does")
	}
	name := r.stateName(f.state)
	if len(s.Numbers) > 0 && math.Abs(f.sizes[n-1]-f.sizes[n-2]) < 1e-3*f.sizes[n-1] {
		return r.Fault("states."+name, "--mean has no finite answer: the optimal process drifts without bound in %s, "+
			"or its stationary law has too heavy a tail", name)
	}
	return r.Fault("states."+name, "the value is not finite: it grows without bound as the range of %s is widened, "+
		"because the discount is too small for how fast the payoff grows", name)
}

