package mdp

import (
	"math"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// improveGreedy gives each state of a block its best action, by looking at all of them.
func (c *Chain) improveGreedy(w *worker, p chain.Policy, out chain.Averages, from, to int) {
	base := c.First[from]
	q := sized(&w.q, c.First[to]-base)
	c.actionValues(w, q, p.Field, from, to)
	if p.Logits != nil {
		ruleOut(q, p.Logits[base:])
	}
	for s := from; s < to; s++ {
		best, least := max(c.choice[s], c.First[s]), 0.0
		if own := q[c.First[s]-base : c.First[s+1]-base]; len(own) > 0 {
			if least, _ = vec.Range(own); q[best-base] > least {
				for best = c.First[s]; q[best-base] != least; best++ {
				}
			}
			c.pick(s, best)
		}
		c.reportPure(out, s, least)
	}
}

func ruleOut(q, logits []float64) {
	for i := range q {
		if math.IsInf(logits[i], -1) {
			q[i] = math.Inf(1)
		}
	}
}

// reportPure records the averages at a state that has one action for sure.
func (c *Chain) reportPure(out chain.Averages, s int, q float64) {
	if out.Tau != 0 || out.KL != nil {
		kl := math.Log(float64(max(1, c.First[s+1]-c.First[s])))
		if q += out.Tau * kl; out.KL != nil {
			out.KL[s] = kl
		}
	}
	out.Residual[s] = q
}

// A screen spares Improve the actions that cannot be best. When no entry of the field falls by more than d, no c + γPv falls
// by more than γd, so what an action was once worth bounds what it is worth now.
type screen struct {
	field  []float64 // at the last Improve
	slide  float64   // the sum of the least changes of the field so far, times γ
	flat   bool      // the field has always been 0, so the bounds are exact
	lower  []float64 // by pair: c + γPv is at least this plus slide
	rivals []float64 // by state: the least of lower over the pairs not chosen
}

func newScreen(c *Chain) *screen {
	f := &screen{field: c.Start(), flat: true, lower: vec.Make[float64](len(c.Action)), rivals: c.Start()}
	c.pool.For(c.Size(), c.block, func(w, from, to int) {
		worker := &c.workers[w]
		cheapest := sized(&worker.pairs, int32(to-from))
		worker.rows = worker.rows[:0]
		vec.Axpy(f.lower[c.First[from]:c.First[to]], c.sign, c.Reward[c.First[from]:c.First[to]])
		for s := from; s < to; s++ {
			if lo, hi := c.First[s], c.First[s+1]; lo < hi {
				k := lo + argmin(f.lower[lo:hi])
				cheapest[s-from], f.rivals[s] = k, f.leastBut(k, lo, hi)
				worker.rows = append(worker.rows, vec.Row{Lo: c.MDP.Start[k], Hi: c.MDP.Start[k+1], Center: int32(s)})
			}
		}
		for _, row := range worker.rows {
			c.pick(int(row.Center), cheapest[int(row.Center)-from])
		}
	})
	return f
}

// argmin returns the index of the first least entry, or 0 if there is a NaN.
func argmin(x []float64) int32 {
	least, _ := vec.Range(x)
	for i, value := range x {
		if value == least {
			return int32(i)
		}
	}
	return 0
}

func (f *screen) leastBut(chosen, lo, hi int32) float64 {
	kept := f.lower[chosen]
	f.lower[chosen] = math.Inf(1)
	least, _ := vec.Range(f.lower[lo:hi])
	f.lower[chosen] = kept
	return least
}

// moveTo loosens the bounds so that they hold for v, rounding included.
func (f *screen) moveTo(v []float64, factor float64) {
	vec.Axpy(f.field, -1, v)
	rise, fall := vec.Range(f.field)
	copy(f.field, v)
	least, most := vec.Range(v)
	f.slide -= factor*fall + 0x1p-48*(max(-least, most)+max(-rise, fall)+math.Abs(f.slide))
	f.flat = f.flat && least == 0 && most == 0
}

// improveScreened is improveGreedy that looks only at the actions that the screen lets through.
func (c *Chain) improveScreened(w *worker, p chain.Policy, out chain.Averages, from, to int) {
	f, v, best := c.screen, p.Field[:c.Size()], out.Residual[from:to]
	if f.flat {
		clear(best)
	} else {
		c.picked.Drifts(best, from, v)
	}
	most := c.First[to] - c.First[from] + 1
	rows, pairs, count := sized(&w.rows, most), sized(&w.pairs, most), 0
	for s := from; s < to; s++ {
		chosen := c.choice[s]
		if chosen < 0 {
			continue
		}
		best[s-from] += c.cost(chosen) - c.picked.Kill[s]*v[s]
		if bar := best[s-from] + v[s] - f.slide; f.rivals[s] < bar {
			f.lower[chosen] = bar
			count = c.admit(rows, pairs, count, s, bar)
		}
	}
	drifts := sized(&w.q, int32(count))
	vec.Drifts(drifts, rows, c.Next, c.Probability, v, true)
	for i := 0; i < count; {
		s := int(rows[i].Center)
		chosen, least, fade := c.choice[s], best[s-from], (1-c.Factor)*v[s]
		for ; i < count && int(rows[i].Center) == s; i++ {
			q := c.cost(pairs[i]) - fade + c.Factor*drifts[i]
			if f.lower[pairs[i]] = q + v[s] - f.slide; q < least {
				chosen, least = pairs[i], q
			}
		}
		c.pick(s, chosen)
		best[s-from], f.rivals[s] = least, f.leastBut(chosen, c.First[s], c.First[s+1])
	}
	if out.Tau != 0 || out.KL != nil {
		for s := from; s < to; s++ {
			c.reportPure(out, s, best[s-from])
		}
	}
}

// admit adds to the lists the pairs of a state whose bound is under the bar, with no branch that depends on the bound.
func (c *Chain) admit(rows []vec.Row, pairs []int32, count, s int, bar float64) int {
	lo, was := c.First[s], count
	for i, lower := range c.screen.lower[lo:c.First[s+1]] {
		pairs[count] = lo + int32(i)
		if lower < bar {
			count++
		}
	}
	for i, k := range pairs[was:count] {
		rows[was+i] = vec.Row{Lo: c.MDP.Start[k], Hi: c.MDP.Start[k+1], Center: int32(s)}
	}
	return count
}
