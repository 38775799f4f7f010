package grid

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
)

// growth returns the slope of log|v| to assume at a point on a cut of an unbounded range.
//
// It is usually 0, and the cut reflects. But a state that moves in proportion to itself is never far from any cut, and
// the loss from reflecting a payoff that grows as a power then fades very slowly. The value grows by the same power, so
// the cut assumes that. Widening the box still measures what error is left.
func (m *Model) growth(state, side int, point []float64) float64 {
	s, axis := m.States[state], len(m.Regimes)+state
	x := point[axis]
	if m.Horizon > 0 || m.Running.Uses(expr.SetOf(m.ActionVars()...)) || !m.Running.Uses(s.Var.Vars()) || (x > 0) != (side == 1) {
		return 0
	}
	power := func(n *expr.Node, scale float64) float64 {
		at := map[*expr.Node]float64{}
		for i, v := range m.Vars()[:len(point)] {
			at[v] = point[i]
		}
		at[s.Var] = scale * x
		near := n.Eval(at)
		at[s.Var] = 2 * scale * x
		return math.Log2(n.Eval(at) / near)
	}
	// The power is read far out, where constants no longer matter.
	p := power(m.Running, 1e6)
	proportional := power(m.Covariance(state, state), 1e6) > 1.9 || len(s.Noise) == 0 && power(s.Drift, 1e6) > 0.95
	if !proportional || !(p > 0 && math.Abs(power(m.Running, 1e3)-p) < 0.05) {
		return 0
	}
	return p / x
}
