package mdp

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	aimShare     = 1e-3    // of the gap wanted: the residual aimed at, since relative values add it up over many steps
	finestShare  = 0x1p-72 // of the policy's largest cost: the least residual aimed at, for an average of 0
	zeroShare    = 0x1p-48 // of that cost: a gap that will do however small the average
	softRounding = 0x1p-48 // of τ: the rounding of a Gibbs average

	startShare       = 1e-8  // of a slightly discounted value, which is mostly a constant: the accuracy of a start
	negligibleWeight = 1e-15 // an action less likely than this moves no average, and is left out of a Gibbs policy
	evaluatedShare   = 0.05  // a policy is improved once its own residual is below this share of what improving gains
	maxRefinements   = 3     // corrections in a row that do not halve a policy's residual
	patientSteps     = 60    // after these, a slighter discount gives a new start
	maxGainSteps     = 2000  // from the last start
)

// attempts are made in turn. Each starts from the optimum under a slight discount, or from the start before it, since just any
// policy may take 1e300 steps to reach its recurrent states. Damping keeps a linear system within reach of an iterative method,
// and gets the average where even the best policy takes that long between states that are equally good.
var attempts = []struct {
	discount, damping float64
	steps             int
}{{1e-6, 1e-8, patientSteps}, {0, 0, patientSteps}, {1e-10, 1e-13, maxGainSteps}}

// A relativeField holds relative values h, in more digits than float64 has: where the chain takes T steps to mix they are T times
// the costs, and yet a choice rests on their differences between neighbors.
type relativeField interface {
	// actionValues sets q to c + Ph - h, and returns a bound on its rounding beyond the last place.
	actionValues(q []float64) float64

	// correct moves h and the levels toward those of the policy, to a share of the residual, and returns the largest change of h.
	correct(ctx context.Context, tol float64) (float64, error)

	// less returns h less its value at a state, or h itself for -1.
	less(state int32) []float64
}

// A gainIteration is Howard's policy iteration for the long-run average, on groups of states that no action leaves and in each of
// which the least average is one number. For any h that number lies between the least and the greatest of min(c + Ph - h) over the
// group (Odoni, Oper. Res. 17, 1969), whatever the periods, and that proves the gap.
type gainIteration struct {
	*Chain // whose weight is the policy
	goal   chain.Goal
	group  []int32 // by state; it means nothing at a terminal one
	passed []bool  // by state: every policy leaves it for good, so it bounds no average; may be nil

	// If known is set, every least average is within slack of 0, and known is a policy that attains it. There is one group,
	// whose states need not reach one another.
	known []float64
	slack float64

	field     relativeField
	poisson   *poisson
	backward  *graph    // made on first use
	q         []float64 // by pair
	own, best []float64 // by state: c + Ph - h + τ·KL under the policy, and the least over policies
	level     []float64 // by state: the estimated average of its recurrent class, or else of its group's best one
	gain      []float64 // by group: that of its best class
	lo, hi    []float64 // by group: bounds on its least average

	aim, scale float64 // the residual that will do, and the policy's largest cost
	moved      float64 // by the last correction
	steps      int
}

func newGainIteration(c *Chain, goal chain.Goal, group []int32, groups int) *gainIteration {
	c.weight = vec.Make[float64](len(c.Action))
	it := &gainIteration{
		Chain: c, goal: goal, group: group, q: vec.Make[float64](len(c.Action)), own: c.Start(), best: c.Start(), level: c.Start(),
		gain: make([]float64, groups), lo: make([]float64, groups), hi: make([]float64, groups),
	}
	least, most := vec.Range(c.Reward)
	vec.Fill(it.lo, min(c.sign*least, c.sign*most))
	vec.Fill(it.hi, max(c.sign*least, c.sign*most)+goal.Tau*math.Log(float64(len(c.Action))))
	it.poisson = newPoisson(it)
	return it
}

func (c *Chain) running(s int) bool { return c.First[s] < c.First[s+1] }

// forced reports that no state has a choice.
func (c *Chain) forced() bool {
	for s := range c.Size() {
		if c.First[s+1]-c.First[s] > 1 {
			return false
		}
	}
	return true
}

// solve reports whether the policy and its relative values settled. The bounds hold either way.
// With polish it takes one more step, whose size tells the error of the relative values.
func (it *gainIteration) solve(ctx context.Context, polish bool) (settled bool, err error) {
	v, forced := it.Start(), it.forced()
	for _, try := range attempts {
		if try.discount > 0 && !forced {
			m := *it.MDP
			m.Factor = 1 - try.discount
			d := New(&m, it.pool)
			rough := chain.Goal{Tau: it.goal.Tau, Share: startShare, Rough: true, Progress: it.goal.Progress}
			if _, _, err := d.newton(ctx, d, v, rough); err != nil {
				return false, err
			}
		}
		it.field, it.poisson.damping = newDoubled(it, v), try.damping
		clear(it.weight)
		it.field.actionValues(it.q)
		it.improve(0)
		if settled, err = it.iterate(ctx, try.steps, polish); err != nil {
			return false, err
		}
		if settled {
			break
		}
	}
	if settled && (!polish || !it.poisson.damped()) {
		return true, nil
	}
	return it.extend(ctx, settled)
}

// extend goes on in extended precision. If that costs too much, the policy stays, and the error of its relative values is unknown.
func (it *gainIteration) extend(ctx context.Context, before bool) (settled bool, err error) {
	field, policy, gain := it.field, slices.Clone(it.weight), slices.Clone(it.gain)
	it.field, it.poisson.damping = newExtendedField(it), 0
	if _, err = it.field.correct(ctx, 0); err == nil { // which fails at once if the chain is too large
		it.poisson.adopt()
		err = it.poisson.anchor(ctx) // damping hides that an anchor is seldom visited
	}
	if err == nil {
		it.field = newExtendedField(it)
		_, err = it.field.correct(ctx, 0)
	}
	if err == nil {
		settled, err = it.iterate(ctx, maxGainSteps, false)
	}
	if it.moved = 0; settled || err != nil && !errors.Is(err, linear.ErrCostly) {
		return settled, err
	}
	it.field, it.gain, it.moved = field, gain, math.Inf(1)
	copy(it.weight, policy)
	it.poisson.adopt()
	it.measure(field.actionValues(it.q))
	return before, nil
}

func (it *gainIteration) iterate(ctx context.Context, steps int, polish bool) (settled bool, err error) {
	before, slow := math.Inf(1), 0
	for range steps {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		rounding := it.field.actionValues(it.q)
		residual, regret := it.measure(rounding)
		if it.steps++; it.goal.Progress != nil {
			it.goal.Progress(it.steps, it.gap())
		}
		aim, changed := max(it.aim, rounding), false
		switch {
		case math.IsNaN(residual+regret) || math.IsInf(residual, 0):
			return false, nil
		case it.leaveWorseClasses(aim):
			changed = true
		case residual <= aim && regret <= aim && !polish:
			return rounding <= max(it.aim, zeroShare*it.scale), nil
		case residual <= aim && regret <= aim:
			changed, polish = it.improve(aim/2), false
		case residual <= max(aim, evaluatedShare*regret):
			changed = it.improve(max(aim/2, residual))
		}
		if changed {
			residual, _ = it.measure(rounding)
			before, slow = math.Inf(1), 0
		} else if residual < before/2 {
			before = residual
		} else if slow++; slow == maxRefinements {
			return residual+regret+rounding <= it.wanted()/4, nil
		}
		if it.moved, err = it.field.correct(ctx, forcing(aim/residual, changed)); err != nil {
			return false, err
		}
	}
	return false, nil
}

// forcing returns the accuracy of a linear solve that should leave a share of the residual.
func forcing(share float64, changed bool) float64 {
	const (
		loosest   = 1e-2
		tentative = 1e-3 // for a policy that may well change again
		tightest  = 1e-8 // another correction does better than a longer solve
	)
	if changed {
		return tentative
	}
	return min(max(share/4, tightest), loosest)
}

// measure sets own and best from q, and narrows the bounds. It returns how far the policy's equation is from holding,
// and the most that a state gains by leaving the policy.
func (it *gainIteration) measure(rounding float64) (residual, regret float64) {
	tau := it.goal.Tau
	it.pool.For(it.Size(), it.block, func(_, from, to int) {
		for s := from; s < to; s++ {
			if first, end := it.First[s], it.First[s+1]; first < end {
				it.own[s], it.best[s] = policyMean(it.q[first:end], it.weight[first:end], tau), softMin(it.q[first:end], tau)
			}
		}
	})
	lo, hi := slices.Repeat([]float64{math.Inf(1)}, len(it.lo)), slices.Repeat([]float64{math.Inf(-1)}, len(it.lo))
	for s, g := range it.group {
		if !it.running(s) {
			continue
		}
		residual, regret = max(residual, math.Abs(it.own[s]-it.level[s])), max(regret, it.own[s]-it.best[s])
		if it.passed == nil || !it.passed[s] {
			lo[g], hi[g] = min(lo[g], it.best[s]), max(hi[g], it.best[s])
		}
	}
	for g := range lo {
		if margin := rounding + 0x1p-51*max(-lo[g], hi[g]) + softRounding*tau; margin < math.Inf(1) {
			it.lo[g], it.hi[g] = max(it.lo[g], lo[g]-margin), min(it.hi[g], hi[g]+margin)
		}
	}
	it.scale = 0
	for k, w := range it.weight {
		it.scale = max(it.scale, w*math.Abs(it.Reward[k]))
	}
	it.scale = cmp.Or(it.scale, vec.Largest(it.Reward))
	it.aim = max(aimShare*wanted(it.goal, it.gain), 0x1p-49*vec.Largest(it.gain), finestShare*it.scale, 4*softRounding*tau)
	return residual, regret
}

// wanted returns the gap that will do.
func (it *gainIteration) wanted() float64 { return max(wanted(it.goal, it.gain), it.noise()) }

// noise returns the gap that is only rounding. The goal's Local may allow a larger share of the costs.
func (it *gainIteration) noise() float64 {
	return max(zeroShare, it.goal.Local)*it.scale + 64*softRounding*it.goal.Tau
}

// average returns the estimate of a group's least average.
func (it *gainIteration) average(g int) float64 {
	if x := it.gain[g]; x >= it.lo[g] && x <= it.hi[g] {
		return x
	}
	return (it.lo[g] + it.hi[g]) / 2
}

// gap bounds the error of every average.
func (it *gainIteration) gap() (gap float64) {
	for g := range it.gain {
		gap = max(gap, it.average(g)-it.lo[g], it.hi[g]-it.average(g))
	}
	return gap
}

// policyMean returns the mean of q, plus τ·KL, under one state's weights.
func policyMean(q, weight []float64, tau float64) (mean float64) {
	for k, w := range weight {
		if w > 0 {
			mean += w * q[k]
		}
	}
	if tau > 0 {
		mean += tau * divergenceOf(weight)
	}
	return mean
}

// softMin returns the least of policyMean over weights.
func softMin(q []float64, tau float64) float64 {
	least := slices.Min(q)
	if tau == 0 || math.IsInf(least, 0) {
		return least
	}
	excess := 0.0
	for _, x := range q {
		excess += math.Expm1((least - x) / tau)
	}
	return least - tau*math.Log1p(excess/float64(len(q)))
}

// gibbsWeights sets one state's weights to those that attain softMin, but for any below the least.
func gibbsWeights(weight, q []float64, tau, least float64) {
	best, sum := slices.Min(q), 0.0
	for k, x := range q {
		if weight[k] = 1; x > best {
			weight[k] = math.Exp((best - x) / tau)
		}
		if weight[k] < least {
			weight[k] = 0
		}
		sum += weight[k]
	}
	for k := range weight {
		weight[k] /= sum
	}
}

// improve takes the Gibbs policy of q. Without entropy, a state keeps its action unless another is better by the margin.
func (it *gainIteration) improve(margin float64) (changed bool) {
	for s := range it.Size() {
		q, weight := it.q[it.First[s]:it.First[s+1]], it.weight[it.First[s]:it.First[s+1]]
		if len(q) == 0 {
			continue
		}
		held := slices.Index(weight, 1)
		if it.goal.Tau > 0 && len(q) > 1 {
			gibbsWeights(weight, q, it.goal.Tau, negligibleWeight)
			changed = changed || held < 0 || weight[held] != 1
		} else if best := argmin(q, 1); held < 0 || q[best] < q[held]-margin {
			clear(weight)
			weight[best], changed = 1, true
		}
	}
	if changed {
		it.poisson.adopt()
	}
	return changed
}

// leaveWorseClasses reports whether some recurrent class is sure to cost more than another of its group, by more than the margin.
// It then reroutes the states that cannot reach a better one.
func (it *gainIteration) leaveWorseClasses(margin float64) bool {
	classes := it.poisson.classes
	bar, least := slices.Repeat([]float64{math.Inf(1)}, len(it.gain)), make([]float64, len(classes))
	if it.known != nil {
		bar[0] = it.slack
	}
	for i, class := range classes {
		lo, hi := math.Inf(1), math.Inf(-1)
		for _, s := range class {
			lo, hi = min(lo, it.own[s]), max(hi, it.own[s])
		}
		if g := it.group[class[0]]; it.known == nil {
			bar[g] = min(bar[g], hi)
		}
		least[i] = lo
	}
	reached, worse := terminal(it.MDP), false
	for i, class := range classes {
		if least[i] > bar[it.group[class[0]]]+margin {
			worse = true
		} else {
			mark(reached, class)
		}
	}
	if !worse {
		return false
	}
	if it.backward == nil {
		it.backward = newGraph(it.MDP)
	}
	it.backward.attract(reached, func(k int32) bool { return it.weight[k] > 0 }, nil)
	route := make([]int32, it.Size())
	it.backward.attract(slices.Clone(reached), anyAction, route)
	for s, ok := range reached {
		if first, end := it.First[s], it.First[s+1]; !ok && it.known != nil {
			copy(it.weight[first:end], it.known[first:end])
		} else if !ok {
			clear(it.weight[first:end])
			it.weight[route[s]] = 1
		}
	}
	it.poisson.adopt()
	return true
}
