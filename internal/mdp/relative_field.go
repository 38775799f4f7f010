package mdp

import (
	"context"
	"math"
	"math/big"
	"slices"

	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A double is the sum of two numbers, of which lo is below the last place of hi (Dekker, Numer. Math. 18, 1971).
type double struct{ hi, lo float64 }

// twoSum returns a + b exactly.
func twoSum(a, b float64) double {
	sum := a + b
	part := sum - a
	return double{sum, (a - (sum - part)) + (b - part)}
}

// A doubled is a relativeField of 106 bits, which corrections in float64 refine. It serves while the chain mixes in 1e15 steps.
type doubled struct {
	it      *gainIteration
	h       []double
	longest int32 // of the rows
}

func newDoubled(it *gainIteration, start []float64) *doubled {
	d := &doubled{it: it, h: make([]double, len(start))}
	for s, x := range start {
		d.h[s].hi = x
	}
	for k := range it.Action {
		d.longest = max(d.longest, it.MDP.Start[k+1]-it.MDP.Start[k])
	}
	clear(it.level)
	clear(it.gain)
	return d
}

func (d *doubled) actionValues(q []float64) float64 {
	it, h := d.it, d.h
	it.pool.For(it.Size(), it.block, func(_, from, to int) {
		for s := from; s < to; s++ {
			here := h[s]
			for k := it.First[s]; k < it.First[s+1]; k++ {
				next, probability := it.Row(int(k))
				sum, small := it.cost(k), 0.0
				for e, j := range next {
					p, step := probability[e], twoSum(h[j].hi, -here.hi)
					product := float64(p * step.hi) // the conversion keeps it from being fused with the sum
					total := twoSum(sum, product)
					sum = total.hi
					small += total.lo + math.FMA(p, step.hi, -product) + p*(step.lo+(h[j].lo-here.lo))
				}
				q[k] = sum + small
			}
		}
	})
	size := 0.0
	for _, x := range h {
		size = max(size, math.Abs(x.hi))
	}
	terms := float64(d.longest + 2)
	return 0x1p-103 * terms * terms * size
}

func (d *doubled) correct(ctx context.Context, tol float64) (float64, error) {
	delta, err := d.it.poisson.solve(ctx, tol)
	if err != nil {
		return 0, err
	}
	d.add(delta)
	return vec.Largest(delta), nil
}

func (d *doubled) add(delta []float64) {
	for s, x := range delta {
		sum := twoSum(d.h[s].hi, x)
		d.h[s] = twoSum(sum.hi, sum.lo+d.h[s].lo)
	}
}

func (d *doubled) less(state int32) []float64 {
	h, base := d.it.Start(), double{}
	if state >= 0 {
		base = d.h[state]
	}
	for s, x := range d.h {
		h[s] = (x.hi - base.hi) + (x.lo - base.lo)
	}
	return h
}

// An extendedField is a relativeField in as many bits as the policy's time to mix needs. It is 0 at the anchors.
type extendedField struct {
	extended
	it     *gainIteration
	solved []float64 // the policy of the last correction
}

func newExtendedField(it *gainIteration) *extendedField {
	e := &extendedField{extended: extended{Chain: it.Chain, tau: it.goal.Tau, policy: it.weight, kl: it.Start()}, it: it}
	e.Bits, e.Budget = 4*guardBits, extendedWork
	return e
}

func (e *extendedField) actionValues(q []float64) float64 {
	for s := range e.Size() {
		for k := e.First[s]; k < e.First[s+1]; k++ {
			q[k], _ = e.q(e.value, s, k).Float64()
		}
	}
	const termBits = 34 // for the terms of a row, each of which rounds three times
	return math.Ldexp(1, exponent(e.value)-int(e.Bits)+termBits)
}

func (e *extendedField) correct(ctx context.Context, _ float64) (float64, error) {
	p := e.it.poisson
	for s := range e.kl {
		e.kl[s] = divergenceOf(e.policy[e.First[s]:e.First[s+1]])
	}
	rows, next, rate, cost := e.system()
	again := slices.Equal(e.solved, e.policy)
	if e.solved = slices.Clone(e.policy); again { // the rates of a mixed policy were rounded, and left a residual
		cost = e.it.own
	}
	trips := make([]vec.Row, len(p.anchors))
	for i, s := range p.anchors {
		trips[i], rows[s].Hi = rows[s], rows[s].Lo
	}
	x, err := e.sums(ctx, rows, next, rate, cost, slices.Repeat([]float64{1}, len(cost)))
	if err != nil {
		return 0, err
	}
	roundTrip := func(class int, amount float64, sums []big.Float) *big.Float {
		total := new(big.Float).SetPrec(e.Bits).SetFloat64(amount)
		for at := trips[class].Lo; at < trips[class].Hi; at++ {
			total.Add(total, e.term.Mul(&sums[next[at]], big.NewFloat(rate[at])))
		}
		return total
	}
	exact, averages, least := e.Vector(len(trips)), make([]float64, len(trips)), e.Vector(len(e.it.gain))
	seen := make([]bool, len(least))
	for i, s := range p.anchors {
		averages[i], _ = exact[i].Quo(roundTrip(i, cost[s], x[0]), roundTrip(i, 1, x[1])).Float64()
		if g := e.it.group[s]; e.it.known == nil && (!seen[g] || exact[i].Cmp(&least[g]) < 0) {
			least[g].Set(&exact[i])
			seen[g] = true
		}
	}
	p.setLevels(averages)
	h := x[0]
	for s := range h {
		h[s].Sub(&h[s], e.term.Mul(&least[e.it.group[s]], &x[1][s]))
	}
	if !p.single() { // the other classes pay their own averages
		excess := e.Start()
		for s, i := range p.classOf {
			if i >= 0 {
				excess[s], _ = e.term.Sub(&exact[i], &least[e.it.group[s]]).Float64()
			}
		}
		if x, err = e.sums(ctx, rows, next, rate, excess); err != nil {
			return 0, err
		}
		for s := range h {
			h[s].Sub(&h[s], &x[0][s])
		}
	}
	for s := 0; again && s < len(h); s++ {
		h[s].Add(&h[s], &e.value[s])
	}
	e.value = h
	return 0, e.Spend(2 * len(e.Next))
}

// sums solves for each b, and raises the precision until it suits the last solution, which is a duration if there are two.
func (e *extendedField) sums(ctx context.Context, rows []vec.Row, next []int32, rate []float64, b ...[]float64) ([][]big.Float, error) {
	for {
		if e.Budget = min(e.Budget, e.affordableWork()); e.Budget <= 0 {
			return nil, linear.ErrCostly
		}
		x, err := e.Extended.Solve(ctx, rows, next, rate, b...)
		if err != nil {
			return nil, err
		}
		if need := uint(max(exponent(x[len(x)-1]), 0) + 3*guardBits); len(b) > 1 && need > e.Bits {
			e.Bits = need + guardBits
			continue
		}
		e.term.SetPrec(e.Bits)
		e.sum.SetPrec(e.Bits)
		return x, nil
	}
}

func (e *extendedField) less(state int32) []float64 {
	h, base := e.Start(), new(big.Float)
	if state >= 0 {
		base = &e.value[state]
	}
	for s := range h {
		h[s], _ = e.term.Sub(&e.value[s], base).Float64()
	}
	return h
}
