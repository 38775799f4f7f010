package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// fold returns the distance, in x or on a geometric axis in log x, over which payoffs grow about e-fold.
// It is 0 unless they are exponential in that coordinate.
func (m *Model) fold(state int) float64 {
	s := m.States[state]
	if scaleOf(s).log {
		return 1
	}
	if !s.Unbounded() {
		return 0
	}
	fastest := 0.0
	expr.Walk(func(n *expr.Node) {
		var exponent *expr.Node
		switch n.Op {
		case expr.Exp, expr.Sinh, expr.Cosh:
			exponent = n.Args[0]
		case expr.Pow:
			exponent = n.Args[1].Mul(expr.Apply(expr.Log, n.Args[0]))
		default:
			return
		}
		if rate := exponent.Diff(s.Var); rate.Op == expr.Const && finite(rate.Value) {
			fastest = max(fastest, math.Abs(rate.Value))
		}
	}, slices.DeleteFunc([]*expr.Node{m.Running, m.Terminal, m.Stop, s.Drift}, func(n *expr.Node) bool { return n == nil })...)
	if fastest == 0 {
		return 0
	}
	return 1 / fastest
}

// growth says how the value an arm beyond a cut exceeds that an arm inside it: by gain·(v - base), for the value v on it.
//
// The gain is usually 0, and the cut reflects. But a state that moves in proportion to itself is never far from any cut,
// and the loss from reflecting a payoff that grows as a power then fades very slowly. The value grows by the same power,
// so the cut assumes that. So it does for an exponential payoff of a state whose moves are the same everywhere.
// Widening the box still measures what error is left.
func (m *Model) growth(state, side int, point []float64, arm float64) (gain, base float64) {
	s, actions := m.States[state], expr.SetOf(m.ActionVars()...)
	if m.Horizon > 0 || m.Running.Uses(actions) || !m.Running.Uses(s.Var.Vars()) {
		return 0, 0
	}
	x, at := point[len(m.Regimes)+state], map[*expr.Node]float64{}
	for i, v := range m.Vars()[:len(point)] {
		at[v] = point[i]
	}
	value := func(n *expr.Node, x float64) float64 {
		at[s.Var] = x
		return n.Eval(at)
	}
	rise := func(n *expr.Node, from, to float64) float64 { return math.Log(value(n, to) / value(n, from)) }

	// Growth is read far out, where constants no longer matter. The payoff grows by the factor from x to next.
	var next, factor float64
	if fold := m.fold(state); fold > 0 && !scaleOf(s).log {
		step := fold * float64(2*side-1)
		rate := rise(m.Running, x+30*step, x+31*step)
		if expr.SetOf(s.Drift, m.Covariance(state, state)).Meets(s.Var.Vars()) || !(rate > 0.01 && rate < 10) {
			return 0, 0
		}
		gain, next, factor = 2*math.Sinh(rate*arm/step), x+step, math.Exp(rate)
	} else {
		power := func(n *expr.Node, scale float64) float64 { return rise(n, scale*x, 2*scale*x) / math.Ln2 }
		p, outward := power(m.Running, 1e12), s.Drift.Scale(math.Copysign(1, x)).Max(m.Graph.Const(0))
		proportional := power(m.Covariance(state, state), 1e6) > 1.9 || len(s.Noise) == 0 && power(outward, 1e6) > 0.95
		if (x > 0) != (side == 1) || !proportional || !(p > 0 && math.Abs(power(m.Running, 1e6)-p) < 0.05) {
			return 0, 0
		}
		gain, next, factor = math.Pow(1+arm/x, p)-math.Pow(max(1-arm/x, 0), p), 2*x, math.Pow(2, p)
	}
	// What is left of the payoff beside its growing part is worth its perpetuity.
	if rate := value(m.Discount, x); rate > 0 {
		base = (factor*value(m.Running, x) - value(m.Running, next)) / (factor - 1) / rate
	}
	return gain, base
}
