package mdp

import (
	"math"
	"slices"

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
				best = c.First[s] + int32(slices.Index(own, least))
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

// argmin returns the index of the first least entry of sign·x, with no branch that depends on them.
func argmin(x []float64, sign float64) int32 {
	at, least := 0, int64(math.MaxInt64)
	for i, value := range x {
		key := int64(math.Float64bits(sign*value + 0))
		if key ^= int64(uint64(key>>63) >> 1); key < least { // integers in the order of the floats
			at, least = i, key
		}
	}
	return int32(at)
}
