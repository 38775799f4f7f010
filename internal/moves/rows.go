package moves

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// Rows are the transitions that a move makes from a block of nodes. Their probabilities add up to less than 1 where the
// process may end. A move that does not happen leads to its own node.
type Rows struct {
	Spans       []vec.Row // by point
	Next        []int32
	Probability []float64

	// Ended is the probability that is left, and the rest is as in an Averager. A move that is Steered has only Ended.
	Ended, Paid, Extra, Share []float64
}

// Gain sets dst to the Gain of the move at each point. The field is read at the points, and after where they lead.
func (r *Rows) Gain(dst, field, after []float64) {
	vec.Drifts(dst[:len(r.Spans)], r.Spans, r.Next, r.Probability, after, false)
	for i, span := range r.Spans {
		own := after[span.Center]
		dst[i] += r.Extra[i] - r.Ended[i]*own + (own - field[span.Center])
	}
}

// A Collector gathers Rows. It serves one goroutine.
type Collector struct {
	taps   [][]tap // by point, with repeats
	totals []float64
	spare  []tap
	slots  []int32 // by node: one more than its place in the row that is being merged, or 0
}

// tapsToMerge is the number of taps of one point from which they are merged at once, to keep them in the cache.
const tapsToMerge = 1 << 10

func (c *Collector) fit(nodes int) {
	if len(c.slots) != nodes {
		c.slots = make([]int32, nodes)
	}
}

// Merge adds up the weights of each of some nodes, in place. The mesh has that many.
func (c *Collector) Merge(nodes int, next []int32, weights []float64) ([]int32, []float64) {
	c.fit(nodes)
	c.spare = c.spare[:0]
	for e, node := range next {
		c.spare = append(c.spare, tap{node, weights[e]})
	}
	next, weights = next[:0], weights[:0]
	for _, t := range c.merged(c.spare) {
		next, weights = append(next, t.node), append(weights, t.weight)
	}
	return next, weights
}

// begin starts the rows of a spline's points.
func (c *Collector) begin(s *Spline) {
	c.fit(s.mesh.Size())
	for len(c.taps) < len(s.nodes) {
		c.taps, c.totals = append(c.taps, nil), append(c.totals, 0)
	}
	for i := range s.nodes {
		c.taps[i], c.totals[i] = c.taps[i][:0], 0
	}
}

// add gives the rows the outcomes of some trials, each with a weight.
func (c *Collector) add(w *Averager, s *Spline, from []int32, trials [][]float64, weights []float64) {
	w.Each(len(from), trials, func(live []float64, to [][]float64) {
		axes := s.weigh(from, to)
		for i, point := range from {
			weight := weights[i] * live[i]
			if !(weight > 0) {
				continue
			}
			taps := c.taps[point]
			if len(taps) >= tapsToMerge && len(taps) > cap(taps)*7/8 {
				taps = c.merged(taps)
				taps = slices.Grow(taps, len(taps))
			}
			for _, t := range s.tapsOf(axes, i, s.nodes[point]) {
				taps = append(taps, tap{t.node, weight * t.weight})
			}
			c.taps[point] = taps
		}
	})
	for i, point := range from {
		if c.totals[point] += weights[i]; weights[i]*w.Blocked[i] > 0 {
			c.taps[point] = append(c.taps[point], tap{s.nodes[point], weights[i] * w.Blocked[i]})
		}
	}
}

// merged adds up the taps of each node, in place.
func (c *Collector) merged(taps []tap) []tap {
	kept := taps[:0]
	for _, t := range taps {
		if slot := c.slots[t.node]; slot > 0 {
			kept[slot-1].weight += t.weight
		} else {
			kept = append(kept, t)
			c.slots[t.node] = int32(len(kept))
		}
	}
	for _, t := range kept {
		c.slots[t.node] = 0
	}
	return kept
}

// finish writes the rows, divided by the total weight of their trials, and lets the Chains act on them.
func (c *Collector) finish(r *Rows, s *Spline) {
	r.Spans, r.Next, r.Probability, r.Ended = r.Spans[:0], r.Next[:0], r.Probability[:0], r.Ended[:0]
	for i, node := range s.nodes {
		first, left := len(r.Next), 1.0
		for _, t := range c.merged(c.taps[i]) {
			left -= t.weight / c.totals[i]
			r.Next, r.Probability = append(r.Next, t.node), append(r.Probability, t.weight/c.totals[i])
		}
		for _, k := range s.mean.Move.Chains {
			stride, end := s.mesh.Strides()[k], len(r.Next)
			from := int(node) / stride % s.mesh.Dims()[k]
			row := s.mean.problem.Regimes[k].Probabilities[from]
			for to, probability := range row {
				for e := first; e < end && to != from && probability > 0; e++ {
					r.Next, r.Probability = append(r.Next, r.Next[e]+int32((to-from)*stride)), append(r.Probability, r.Probability[e]*probability)
				}
			}
			for e := first; e < end; e++ {
				r.Probability[e] *= row[from]
			}
		}
		if s.mean.landing.Ended.Is(0) || left < 0 {
			left = 0 // but for rounding
		}
		r.Spans, r.Ended = append(r.Spans, vec.Row{Lo: int32(first), Hi: int32(len(r.Next)), Center: node}), append(r.Ended, left)
	}
}

// Collect sets the rows of a move that has no choice in it. The points are those of the spline, as a column for each variable.
func (c *Collector) Collect(r *Rows, w *Averager, s *Spline, points [][]float64) {
	n := len(s.nodes)
	c.begin(s)
	c.add(w, s, ascending[:n], points, ones[:n])
	c.finish(r, s)
	r.Paid, r.Extra, r.Share = append(r.Paid[:0], w.Paid[:n]...), append(r.Extra[:0], w.Extra[:n]...), append(r.Share[:0], w.Share[:n]...)
}
