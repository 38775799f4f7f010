package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

const (
	firstReach = 1e3 // of an unbounded action; see layout
	reachStep  = 30  // the factor by which it grows
)

// firstLayout spaces the axes, with the first guess at each cut.
func (r *refinement) firstLayout() (layout, error) {
	l := layout{reach: firstReach, smooth: !r.allFixed(), cells: make([]int, len(r.States))}
	for i, s := range r.States {
		if span := r.focus(i, r.Probes); s.Unbounded() && !(span[0] <= span[1]) {
			return l, r.Fault("states."+r.stateName(i), "the range of %s is unbounded, so say where accuracy matters: "+
				"give it a `start`, or a point with --at", r.stateName(i))
		}
	}
	for i, s := range r.States {
		var focus [2]float64
		var spread, reach float64
		if s.Unbounded() {
			focus, spread, reach = r.extent(i)
		}
		ruler := newRuler(s, focus, spread, reach, r.fold(i))
		ruler.core = ruler.span
		l.rulers = append(l.rulers, ruler)
	}
	if slices.ContainsFunc(r.States, problem.State.Unbounded) {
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
	flat := scaleOf(s)
	focus = r.focus(state, r.Probes)
	size := max(math.Abs(focus[0]), math.Abs(focus[1]))
	focus = [2]float64{flat.flat(focus[0]), flat.flat(focus[1])}

	drift, variance := s.Drift, r.Covariance(state, state)
	if flat.log {
		length := s.Var.Plus(-flat.origin)
		drift, variance = drift.Div(length), variance.Div(length.Mul(length))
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
	if fold := r.fold(state); fold > 0 {
		if spread = min(spread, fold); !r.confined() {
			reach = min(reach, fold) // no gap can be proven below the rounding of the largest value
		}
		size = fold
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
