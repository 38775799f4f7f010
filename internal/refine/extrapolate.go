package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A method is one extrapolation of Richardson's. With u, u′ and u″ from grids of n, n/2 and n/4 cells, it takes
// u + w₀·(u - u′) + w₁·(u′ - u″).
type method struct {
	weights []float64
	fall    float64 // of the differences as the cells double, if the method is right
}

// The methods remove an error in h³, in h², in h, and in the last two.
var (
	thirdOrder  = &method{[]float64{1.0 / 7}, 8}
	secondOrder = &method{[]float64{1.0 / 3}, 4}
	firstOrder  = &method{[]float64{1}, 2}
	bothOrders  = &method{[]float64{5.0 / 3, -1.0 / 3}, 2}
)

// apply extrapolates the last of some levels.
func (m *method) apply(history []samples, lag int) samples {
	k := len(history) - 1
	out := history[k].clone()
	for j, w := range m.weights {
		for i, values := range out.values {
			vec.Axpy(values, w, history[k-j*lag].values[i])
			vec.Axpy(values, -w, history[k-(j+1)*lag].values[i])
		}
	}
	return out
}

// An estimate is the best extrapolation of a sequence, and the error that it leaves.
type estimate struct {
	*method              // nil while there are too few levels
	correction distances // that the method makes
	errors     distances
	// wary is the error if the order of convergence cannot be relied on. It is infinite unless the differences shrink.
	wary  distances
	slow  bool    // the values converge at less than first order
	share float64 // of the correction, which the error is at least
}

// firstOrder reports whether the estimate removes an error of first order.
func (e estimate) firstOrder() bool { return e.method == firstOrder || e.method == bothOrders }

const (
	// The error is at least fitShare of the correction, or misfitShare where the differences fall by less than fitLow, or more
	// than fitHigh, times what the order predicts. Removing a second order earns bothShare.
	fitShare, misfitShare, bothShare = 0.03, 0.3, 0.005
	fitLow, fitHigh                  = 0.7, 1.5
	// Differences that fall by less than slowFall as the cells double are slow, and by less than leastFall not converging.
	slowFall, leastFall = 1.7, 1.25
)

// The error is at least the movement of the level before over steadyFall, which is about that of an error of third order, or
// over turningFall if the movement has turned around. Both are by the lag.
var steadyFall, turningFall = [...]float64{1: 8, 2: 2}, [...]float64{1: 2, 2: 1}

func (c *convergence) extrapolate() estimate {
	history := make([]samples, len(c.levels))
	for k, s := range c.levels {
		history[k] = s.samples
	}
	e := richardson(c.norm(), history, c.sequence, c.sequence.Pilot == nil)
	k, lag := len(c.levels)-1, c.sequence.lag
	switch {
	case e.method == nil:
		return e
	case c.sequence.Pilot != nil:
		// Each grid serves the unbounded action with other offsets, so extrapolation earns no smaller error.
		e.share = 1 / e.weights[0]
	case e.method == firstOrder && c.Horizon > 0 && len(c.States) > 1: // so few grids cannot tell that order from a mixture
		e.share = max(e.share, misfitShare)
	case c.snaps() && !e.firstOrder(): // the order of a free boundary's own error
		e.share = 1
		e.errors.raise(c.norm().distance(history[k-1], history[k-1-lag]).times(e.weights[0] / e.fall))
	}
	e.errors.raise(e.correction.times(e.share))
	e.errors.raise(c.norm().distance(history[k], history[k-lag]).times(lingeringShare * c.lingering()))
	e.wary.raise(e.errors)
	return e
}

// lingeringShare is the share of the last change that the error is at least, where paths linger with no noise.
const lingeringShare = 0.7

// lingering returns the most, and at least 0, of 1 less Feller's ratio times a correlation with another state. The ratio is twice
// the drift at an end where a state's noise dies out, over the slope of its variance. Below 1, paths stay so long near that end that
// the kink of a payoff outlives the grid's spacing. Cross differences there leave an error of low order, which others can cancel.
func (r *refinement) lingering() (most float64) {
	for i, s := range r.States {
		for side, end := range s.Ends {
			if variance := r.Covariance(i, i); r.Horizon > 0 && len(r.States) > 1 && end.Kind == problem.Constrain &&
				len(s.Noise) > 0 && s.AtEnd(variance, side).Is(0) {
				ratio := s.AtEnd(s.Drift, side).Scale(2).Mul(s.Var.Plus(-s.Range[side])).Div(variance)
				for j := range r.States {
					correlation := r.Covariance(i, j).Abs().Div(variance.Mul(r.Covariance(j, j)).Power(0.5))
					if medians := r.Medians(r.norm().core, ratio, correlation); j != i {
						most = max(most, (1-max(medians[0], 0))*medians[1])
					}
				}
			}
		}
	}
	return most
}

// richardson tries each method, and keeps the one whose extrapolated values move least from level to level.
// That movement is the error: about right if a term of first order is left, and too large by three times or more otherwise.
// Two guards catch a coincidence. The error is no less than a share of the movement before, nor than a share of the
// correction itself. Only a regular error, one that varies smoothly with the spacing, may have two orders removed.
func richardson(n *norm, history []samples, q sequence, regular bool) estimate {
	k, lag := len(history)-1, q.lag
	s := history[k]
	if k <= lag {
		unknown := slices.Repeat(distances{math.Inf(1)}, len(n.distance(s, s)))
		return estimate{errors: unknown, wary: unknown, correction: make(distances, len(unknown))}
	}
	fall := max(observedFall(n, history, q), leastFall)
	var best estimate
	methods := []*method{secondOrder, firstOrder, bothOrders}
	if q.Antidiffusive && fall > fitHigh*secondOrder.fall {
		methods = []*method{secondOrder, thirdOrder}
	}
	for _, m := range methods {
		at := func(k int) samples { return m.apply(history[:k+1], lag) }
		fits, earliest := !(fall < fitLow*m.fall || fall > fitHigh*m.fall), len(m.weights)*lag
		e := estimate{method: m, share: fitShare, slow: fall < slowFall}
		switch {
		case m.fall < secondOrder.fall && fall > fitHigh*m.fall, m == bothOrders && (!regular || !fits || k < earliest+2):
			continue // it would correct by far too much, or there is too little to check it by
		case m == bothOrders:
			e.share = bothShare
		case !fits:
			e.share = misfitShare
		}
		e.correction, e.errors = n.distance(at(k), s), n.distance(at(k), at(k-1))
		if k >= earliest+2 {
			e.errors = remainder(e.errors, n.distance(at(k-1), at(k-2)), n.distance(at(k), at(k-2)), lag, fall)
		} else {
			e.errors = e.errors.times(tail(fall, lag))
		}
		e.errors.raise(e.correction.times(e.share))
		if best.method == nil || s.worst(e.errors) < s.worst(best.errors) {
			best = e
		}
	}
	if best.wary = waryError(n, history, q); best.slow && coeff.Finite(s.worst(best.wary)) {
		best.errors.raise(best.wary) // no method fits
		if observedFall(n, history[:k], q) > slowFall {
			// A slower term has only just come to the fore, so its order is not yet known.
			best.wary = slices.Repeat(distances{math.Inf(1)}, len(best.wary))
		}
	}
	return best
}

// tail returns the sum of the movements to come, as a multiple of the last, if they fall by a factor as the cells double.
// It counts on no more than first order.
func tail(fall float64, lag int) float64 {
	if !(fall < firstOrder.fall) {
		fall = firstOrder.fall
	}
	return 1 / (math.Pow(max(fall, leastFall), 1/float64(lag)) - 1)
}

// remainder estimates how far extrapolated values have yet to go, from their last movement, the one before, and the two
// together. Fall is that of the values themselves. Movements that fall at less than order ½ are noise, and do not add up.
func remainder(last, before, both distances, lag int, fall float64) distances {
	left := make(distances, len(last))
	for i, x := range last {
		if both[i] < max(before[i], x) {
			left[i] = max(x*tail(fall, lag), before[i]/turningFall[lag])
		} else {
			left[i] = max(x*max(tail(fall, lag), tail(max(math.Pow(before[i]/x, float64(lag)), math.Sqrt2), lag)), before[i]/steadyFall[lag])
		}
	}
	return left
}

// observedFall returns the factor by which the last differences fall as the cells double. It is NaN if they are all 0.
func observedFall(n *norm, history []samples, q sequence) float64 {
	k := len(history) - 1
	difference := func(k int) float64 { return history[len(history)-1].worst(n.distance(history[k], history[k-q.lag])) }
	return math.Pow(difference(k-1)/difference(k), math.Ln2/math.Log(float64(q.multiple(k))/float64(q.multiple(k-1))))
}

// waryError bounds the error with no trust in any order above the first. It is infinite unless the differences have shrunk
// twice in a row, and it is the largest of them if the values have turned around.
func waryError(n *norm, history []samples, q sequence) distances {
	k, s := len(history)-1, history[len(history)-1]
	wary := n.distance(s, history[k-q.lag])
	if k < q.lag+2 {
		return slices.Repeat(distances{math.Inf(1)}, len(wary))
	}
	fall := min(observedFall(n, history, q), observedFall(n, history[:k], q))
	if fall < leastFall {
		return slices.Repeat(distances{math.Inf(1)}, len(wary))
	}
	if fall < firstOrder.fall {
		wary = wary.times(1 / (fall - 1))
	}
	turned := false
	for j := k; j >= k-1 && j >= 2; j-- {
		across := s.worst(n.distance(history[j], history[j-2]))
		turned = turned || across < max(s.worst(n.distance(history[j], history[j-1])), s.worst(n.distance(history[j-1], history[j-2])))
	}
	for j := 1; j <= 2; j++ {
		earlier := n.distance(history[k-j], history[k-j-q.lag])
		if !turned {
			earlier = earlier.times(math.Pow(secondOrder.fall, -float64(j)/float64(q.lag)))
		}
		wary.raise(earlier)
	}
	return wary
}

// predicted returns what a grid would give whose cells are that many times as long as the finest's, if the error is of first order.
func (c *convergence) predicted(coarser float64) samples {
	history := []samples{c.levels[len(c.levels)-1-c.sequence.lag].samples, c.finest().samples}
	return (&method{weights: []float64{1 - coarser}}).apply(history, 1)
}
