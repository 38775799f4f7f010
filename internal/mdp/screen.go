package mdp

import (
	"math"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A screen spares Improve the actions that cannot be best, without reading their transitions. It has two lower bounds on γPv:
// γ times the least entry of v, and what γPv was when last computed plus γ times the least change of v since then.
type screen struct {
	field  []float64 // at the last Improve
	flat   bool      // the field has always been 0, so the cheapest action is the best
	slide  float64   // γ times the sum of the least changes of the field so far
	floor  float64   // γ times the least entry of the field, less slide
	future []float64 // by pair: γPv less slide when last computed; +Inf for the chosen pair
	rivals []float64 // by state: c + γPv less slide is at least this for every pair not chosen
	paid   []float64 // by state: the cost of the chosen pair
}

func newScreen(c *Chain) *screen {
	f := &screen{field: c.Start(), flat: true, future: vec.Make[float64](len(c.Action)), rivals: c.Start(), paid: c.Start()}
	vec.Fill(f.rivals, math.Inf(-1))
	c.pool.For(c.Size(), c.block, func(id, from, to int) {
		w, count := &c.workers[id], 0
		rows, pairs := sized(&w.rows, int32(to-from)), sized(&w.pairs, int32(to-from))
		for s := from; s < to; s++ {
			if lo, hi := c.First[s], c.First[s+1]; lo < hi {
				k := lo + argmin(c.Reward[lo:hi], c.sign)
				rows[count], pairs[count], f.paid[s], f.future[k] = c.row(k, s), k, c.cost(k), math.Inf(1)
				count++
			}
		}
		// The kernel fetches rows ahead of their use, and copying them from the cache is far quicker than from memory.
		vec.Drifts(sized(&w.q, int32(count)), rows, c.Next, c.Probability, f.field, true)
		for i, k := range pairs[:count] {
			c.pick(int(rows[i].Center), k)
		}
	})
	return f
}

// moveTo loosens the bounds so that they hold for v, rounding included.
func (f *screen) moveTo(v []float64, factor float64) {
	vec.Axpy(f.field, -1, v)
	rise, fall := vec.Range(f.field)
	copy(f.field, v)
	least, most := vec.Range(v)
	rounding := 0x1p-48 * (max(-least, most) + max(-rise, fall) + math.Abs(f.slide))
	f.slide -= factor*fall + rounding
	f.floor, f.flat = factor*least-f.slide-rounding, f.flat && least == 0 && most == 0
}

// improveScreened is improveGreedy that looks only at the actions that the screen lets through.
func (c *Chain) improveScreened(w *worker, p chain.Policy, out chain.Averages, from, to int) {
	f, v, best := c.screen, p.Field[:c.Size()], out.Residual[from:to]
	if f.flat {
		copy(best, f.paid[from:to])
	} else {
		c.picked.Drifts(best, from, v)
		most := c.First[to] - c.First[from] + 1
		rows, pairs, count := sized(&w.rows, most), sized(&w.pairs, most), 0
		kill, paid, rivals := c.picked.Kill[from:to], f.paid[from:to], f.rivals[from:to]
		for i, here := range v[from:to] {
			best[i] += paid[i] - kill[i]*here
			if bar := best[i] + here - f.slide; rivals[i] < bar {
				count += c.admit(rows[count:], pairs[count:], from+i, bar)
			}
		}
		drifts := sized(&w.q, int32(count))
		vec.Drifts(drifts, rows, c.Next, c.Probability, v, true)
		c.challenge(out.Residual, v, rows[:count], pairs, drifts)
	}
	if out.Tau != 0 || out.KL != nil {
		for s := from; s < to; s++ {
			c.reportPure(out, s, best[s-from])
		}
	}
}

// admit lists the pairs of a state whose bound is under the bar, and sets rivals for the others. It returns how many it listed.
func (c *Chain) admit(rows []vec.Row, pairs []int32, s int, bar float64) (count int) {
	f, lo, hi := c.screen, c.First[s], c.First[s+1]
	future, floor, sign, closest := f.future[lo:hi], f.floor, c.sign, math.Float64bits(math.Inf(1))
	for i, reward := range c.Reward[lo:hi] {
		// As an unsigned integer a negative margin has its top bit set, and exceeds every other. So nothing branches.
		margin := math.Float64bits(sign*reward - bar - min(-future[i], -floor))
		pairs[count] = lo + int32(i)
		count, closest = count+int(margin>>63), min(closest, margin)
	}
	for i, k := range pairs[:count] {
		rows[i] = c.row(k, s)
	}
	f.rivals[s] = bar + math.Float64frombits(closest)
	return count
}

// challenge compares the listed pairs with those that their states have chosen, whose Q is in best.
func (c *Chain) challenge(best, v []float64, rows []vec.Row, pairs []int32, drifts []float64) {
	f, factor := c.screen, c.Factor
	for i := 0; i < len(rows); {
		s := rows[i].Center
		chosen, least, second := c.choice[s], best[s], math.Inf(1)
		fade, level := (1-factor)*v[s], v[s]-f.slide
		for ; i < len(rows) && rows[i].Center == s; i++ {
			k, ahead := pairs[i], factor*drifts[i]-fade
			q := c.cost(k) + ahead
			if f.future[k] = ahead + level; q < least {
				chosen, least, second = k, q, least
			} else {
				second = min(second, q)
			}
		}
		if old := c.choice[s]; chosen != old {
			f.future[old], f.future[chosen] = best[s]-f.paid[s]+level-0x1p-50*math.Abs(best[s]), math.Inf(1)
			best[s], f.paid[s] = least, c.cost(chosen)
			c.pick(int(s), chosen)
		}
		f.rivals[s] = min(f.rivals[s], second+level)
	}
}
