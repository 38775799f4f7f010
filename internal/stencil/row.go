package stencil

import "github.com/lehr-solver/lehr/internal/expr"

// A row is one node's equation under the policy, from the policy's means.
type row struct {
	value, residual, discount, cost, valid *expr.Node
	rates                                  []*expr.Node // by band
}

// finish returns the outputs of a kernel. It adds the entropy, the shift, stopping and damping to a row.
func (b *builder) finish(r row) []*expr.Node {
	zero, shift := b.Graph.Const(0), b.scalar(Shift)
	if b.variant.Soft {
		entropy := b.scalar(Tau).Mul(b.symbol("kl", 0))
		r.residual, r.cost = r.residual.Add(entropy), r.cost.Add(entropy)
	}
	if b.variant.Shifted {
		source := zero
		if b.Horizon > 0 {
			source = b.input(b.symbol("source", 0), Source{Kind: FromSource}, false)
		}
		if b.growth != nil {
			source = source.Mul(expr.Apply(expr.Exp, b.growth.Div(shift)))
		}
		r.residual, r.cost = r.residual.Add(shift.Mul(source.Sub(r.value))), r.cost.Add(shift.Mul(source))
	}
	kill := r.discount.Mul(b.scalar(Discounting))
	if !(b.far.Bounds(b.far.Ranges()).Discount >= 0) {
		kill = b.scalar(Lagging).If(kill.Abs(), kill)
	}
	kill = kill.Add(shift.Add(b.scalar(LeastKill)))
	// Stopping is one more action, which ends the process at some positive rate. Any rate has the same solution; that of
	// leaving the node makes the two residuals alike in size.
	advantage, rate := zero, b.Graph.Sum(r.rates...).Add(r.discount.Abs()).Add(shift)
	rate = zero.Less(rate).If(rate, b.Graph.Const(1))
	if b.Stop != nil {
		before := b.input(b.symbol("stopped", 0), Source{Kind: FromStopped}, false)
		advantage = b.scalar(KeepStops).If(before, r.residual.Sub(rate.Mul(b.Stop.Sub(r.value))).Div(rate))
		kill = r.stopWhere(zero.Less(advantage), rate, b.Stop, kill)
	}
	if b.OpponentStop != nil {
		kill = r.stopWhere(r.residual.Less(rate.Mul(b.OpponentStop.Sub(r.value))), rate, b.OpponentStop, kill)
	}
	kill = kill.Add(b.scalar(Damping).Mul(r.residual.Abs()))
	if !b.variant.Running {
		r.cost = zero
	}
	return append([]*expr.Node{r.residual, kill, advantage, r.valid, r.cost}, r.rates...)
}

// stopWhere makes the row end at a rate, and pay an amount, where a condition holds. It returns the new rate of ending.
func (r *row) stopWhere(stop, rate, amount, kill *expr.Node) *expr.Node {
	stopping := rate.Mul(amount.Sub(r.value))
	// A payoff that is not a number must show in the residual.
	r.residual = stop.If(stopping, r.residual).Min(stop.If(stopping, r.residual.Max(stopping)))
	r.cost = stop.If(rate.Mul(amount), r.cost)
	for i, own := range r.rates {
		r.rates[i] = stop.If(rate.Graph().Const(0), own)
	}
	return stop.If(rate, kill)
}
