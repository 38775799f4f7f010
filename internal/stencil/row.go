package stencil

import "github.com/lehr-solver/lehr/internal/expr"

// A row is one node's equation under the policy, from the policy's means.
type row struct {
	value, residual, discount, cost, valid *expr.Node
	rates                                  []*expr.Node // by band
}

// addMoves gives a row the rate of each jump, and the impulses.
//
// An impulse is a jump at a rate that the controller may raise to ImpulseRate. That penalty leaves every policy's matrix regular,
// even one with a loop of impulses (Azimzadeh and Forsyth, SIAM J. Numer. Anal. 54, 2016). Its error is that of a cut, which
// a higher rate measures.
func (b *builder) addMoves(r *row) {
	zero := b.Graph.Const(0)
	for k, m := range b.Jumps {
		for kind, x := range []*expr.Node{m.Gain, m.Paid, m.Share} {
			if !b.Steered(m) && x.Op == expr.Var {
				b.input(x, Source{FromGain + SourceKind(kind), k}, false)
			}
		}
		rate := b.mean(m.Rate)
		if b.Discrete { // the process itself moves once in each period, whatever the discount
			rate = b.scalar(Discounting).If(rate, b.Graph.Const(1))
		}
		r.rates = append(r.rates, rate)
	}
	if len(b.Impulses) > 0 {
		offer, rate := b.input(b.symbol("offer", 0), Source{Kind: FromOffer}, false), b.scalar(ImpulseRate)
		r.residual, r.rates = r.residual.Add(rate.Mul(offer.Min(zero))), append(r.rates, offer.Less(zero).Mul(rate))
	}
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
	if !(b.far.Bounds(b.far.Ranges()).Discount >= 0) || b.Recursion != nil {
		kill = b.scalar(Lagging).If(kill.Abs(), kill)
	}
	kill = kill.Add(shift.Add(b.scalar(LeastKill)))
	// Stopping is one more action, which ends the process at some positive rate. Any rate has the same solution; that of
	// leaving the node makes the two residuals alike in size.
	advantage, rate := zero, b.Graph.Sum(r.rates...).Add(r.discount.Abs()).Add(shift)
	rate = zero.Less(rate).If(rate, b.Graph.Const(1))
	if b.Discrete && len(b.Impulses) == 0 {
		rate = b.Graph.Const(1) // so that the residual is the step of backward induction
	}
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
