package farfield

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
)

// Fold returns the distance, in x or on a geometric axis in log x, over which the value, or one of some further
// expressions, grows about e-fold. It is 0 unless that growth is exponential in that coordinate.
func (c *Conditions) Fold(state int, further ...*expr.Node) float64 {
	s := c.States[state]
	if axis.Scale(s).Log {
		return 1
	}
	if !s.Unbounded() {
		return 0
	}
	slope := func(n *expr.Node) float64 {
		if rate := n.Diff(s.Var); rate.Op == expr.Const && coeff.Finite(rate.Value) {
			return math.Abs(rate.Value)
		}
		return 0
	}
	fastest := 0.0
	if c.Horizon > 0 && math.IsInf(s.Range[0], 0) {
		// A discount that falls without end compounds until the horizon, or until the state reverts.
		fastest = slope(c.Discount) / max(1/c.Horizon, slope(s.Drift))
	}
	if rate := -c.Discount.Value; c.Horizon == 0 && c.Discount.Op == expr.Const && rate > 0 && s.Drift.Op == expr.Const && s.Drift.Value != 0 {
		fastest = rate / math.Abs(s.Drift.Value) // a negative discount compounds over the time that it takes to drift back
	}
	roots := append([]*expr.Node{c.Running, c.Terminal, c.Stop, c.OpponentStop, s.Drift}, further...)
	expr.Walk(func(n *expr.Node) {
		switch n.Op {
		case expr.Exp, expr.Expm1, expr.Sinh, expr.Cosh:
			fastest = max(fastest, slope(n.Args[0]))
		case expr.Pow:
			fastest = max(fastest, slope(n.Args[1].Mul(expr.Apply(expr.Log, n.Args[0]))))
		}
	}, slices.DeleteFunc(roots, func(n *expr.Node) bool { return n == nil })...)
	if fastest == 0 {
		return 0
	}
	return 1 / fastest
}

// Growth is read far out, where constants no longer matter.
const (
	farFolds            = 30        // beyond the cut, for an exponential payoff
	leastRate, mostRate = 0.01, 10  // of growth per fold, between which the payoff counts as exponential
	farFactor, farthest = 1e6, 1e12 // multiples of the cut, for a power
	powerSlack          = 0.05      // by which two powers may differ and still be the same
)

// MayGrow reports whether Growth can have a gain at a cut of a state.
func (c *Conditions) MayGrow(state int) bool {
	return c.Horizon == 0 && !c.Moving() && !c.Average && c.Recursion == nil && !c.Running.Uses(expr.SetOf(c.ActionVars()...)) && c.Running.Uses(c.States[state].Var.Vars())
}

// Growth says how the value an arm beyond a cut exceeds that an arm inside it: by gain·(v - base), for the value v on it.
//
// The gain is usually 0, and the cut reflects. But a state that moves in proportion to itself is never far from any cut,
// and the loss from reflecting a payoff that grows as a power then falls very slowly. The value grows by the same power,
// so the cut assumes that. So it does for an exponential payoff of a state whose moves are the same everywhere.
// Widening the box still measures what error is left.
func (c *Conditions) Growth(state, side int, point []float64, arm float64) (gain, base float64) {
	s := c.States[state]
	if !c.MayGrow(state) {
		return 0, 0
	}
	x, at := point[len(c.Regimes)+state], map[*expr.Node]float64{}
	for i, v := range c.Vars()[:len(point)] {
		at[v] = point[i]
	}
	value := func(n *expr.Node, x float64) float64 {
		at[s.Var] = x
		return n.Eval(at)
	}
	rise := func(n *expr.Node, from, to float64) float64 { return math.Log(value(n, to) / value(n, from)) }
	var next, factor float64 // the payoff grows by the factor from x to next
	if fold := c.Fold(state); fold > 0 && !axis.Scale(s).Log {
		step := fold * float64(2*side-1)
		rate := rise(c.Running, x+farFolds*step, x+(farFolds+1)*step)
		if expr.SetOf(s.Drift, c.Covariance(state, state)).Meets(s.Var.Vars()) || !(rate > leastRate && rate < mostRate) {
			return 0, 0
		}
		gain, next, factor = 2*math.Sinh(rate*arm/step), x+step, math.Exp(rate)
	} else {
		power := func(n *expr.Node, scale float64) float64 { return rise(n, scale*x, 2*scale*x) / math.Ln2 }
		p, outward := power(c.Running, farthest), s.Drift.Scale(math.Copysign(1, x)).Max(c.Graph.Const(0))
		proportional := power(c.Covariance(state, state), farFactor)/2 > 1-powerSlack ||
			len(s.Noise) == 0 && power(outward, farFactor) > 1-powerSlack
		if (x > 0) != (side == 1) || !proportional || !(p > 0 && math.Abs(power(c.Running, farFactor)-p) < powerSlack) {
			return 0, 0
		}
		gain, next, factor = math.Pow(1+arm/x, p)-math.Pow(max(1-arm/x, 0), p), 2*x, math.Pow(2, p)
	}
	// What is left of the payoff beside its growing part is worth its perpetuity.
	if rate := value(c.Discount, x); rate > 0 {
		base = (factor*value(c.Running, x) - value(c.Running, next)) / (factor - 1) / rate
	}
	return gain, base
}
