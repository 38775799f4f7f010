package mdp

import (
	"math"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

// gibbs sets weight and w.logs, the log-density against μ, for the pairs of a block. It returns their Q.
func (c *Chain) gibbs(w *worker, weight []float64, p chain.Policy, from, to int) []float64 {
	base, count := c.First[from], c.First[to]-c.First[from]
	q, logs := sized(&w.q, count), sized(&w.logs, count)
	c.actionValues(w, q, p.Field, from, to)
	for s := from; s < to; s++ {
		if lo, hi := c.First[s], c.First[s+1]; lo < hi {
			var logits []float64
			if p.Logits != nil {
				logits = p.Logits[lo:hi]
			}
			logDensity(logs[lo-base:hi-base], q[lo-base:hi-base], logits, p)
		}
	}
	vec.Exp(weight, logs)
	for s := from; s < to; s++ {
		lo, hi, sum := c.First[s]-base, c.First[s+1]-base, 0.0
		for _, x := range weight[lo:hi] {
			sum += x
		}
		share, shift := 1/sum, math.Log(float64(hi-lo)/sum)
		for k := lo; k < hi; k++ {
			weight[k], logs[k] = weight[k]*share, logs[k]+shift
		}
	}
	return q
}

// logDensity sets z to the policy's log-density at one state, shifted so that its greatest entry is 0.
func logDensity(z, q, logits []float64, p chain.Policy) {
	if copy(z, q); logits != nil {
		ruleOut(z, logits)
	}
	best := argmin(z, 1)
	least, cold := z[best], min(1/p.Temperature, math.MaxFloat64)
	for i, x := range z {
		if z[i] = (least - x) * cold; math.IsInf(x, 1) || p.Temperature == 0 && i != int(best) {
			z[i] = math.Inf(-1)
		} else if logits != nil {
			z[i] += p.Prior * logits[i]
		}
	}
	if logits != nil {
		_, most := vec.Range(z)
		for i := range z {
			z[i] -= most
		}
	}
}

func (c *Chain) improveSoft(w *worker, p chain.Policy, out chain.Averages, from, to int) {
	base := c.First[from]
	weight := c.weight[base:c.First[to]]
	q := c.gibbs(w, weight, p, from, to)
	logs := w.logs[:len(q)]
	for s := from; s < to; s++ {
		mean, kl := 0.0, 0.0
		for k := c.First[s] - base; k < c.First[s+1]-base; k++ {
			if weight[k] != 0 {
				mean, kl = mean+weight[k]*q[k], kl+weight[k]*logs[k]
			}
		}
		if out.Residual[s] = mean + out.Tau*kl; out.KL != nil {
			out.KL[s] = kl
		}
	}
}

// A mixer adds up rows of transitions.
type mixer struct {
	next        []int32
	probability []float64
	place       []int32 // by state: where in next it is, if it is there
}

// mix sets the matrix of the current mixed policy. It leaves out actions too rare to change a digit,
// and a state with no weight at all stops after one step.
func (c *Chain) mix() {
	n, negligible := c.Size(), 0x1p-70*(1-c.Factor)
	if c.mixed == nil {
		c.mixed, c.mixers = linear.NewSparse(c.mixedRoom(), c.pool), make([]mixer, len(c.workers))
	}
	c.pool.For(n, c.block, func(w, from, to int) {
		row := c.mixers[w] // a copy, so that workers do not write to one cache line
		if row.place == nil {
			row.place = make([]int32, n)
		}
		for s := from; s < to; s++ {
			row.next, row.probability = row.next[:0], row.probability[:0]
			for k := c.First[s]; k < c.First[s+1]; k++ {
				if c.weight[k] > negligible {
					next, probability := c.Row(int(k))
					row.add(c.weight[k], next, probability)
				}
			}
			if len(row.next) > 0 {
				c.mixed.SetRow(s, row.next, row.probability, c.Factor, 1-c.Factor)
			} else if c.First[s] < c.First[s+1] {
				c.mixed.SetRow(s, nil, nil, 0, 1)
			}
		}
		c.mixers[w] = row
	})
	c.mixed.Changed()
}

// mixedRoom returns the room that a matrix needs to hold any mixed policy.
func (c *Chain) mixedRoom() []int32 {
	room := make([]int32, c.Size()+1)
	for s := range c.Size() {
		room[s+1] = room[s] + min(int32(c.Size()), c.MDP.Start[c.First[s+1]]-c.MDP.Start[c.First[s]])
	}
	return room
}

// blend makes the mixer hold the transitions of a state under weights by pair.
func (m *mixer) blend(of *data.MDP, s int, weight []float64) {
	if m.place == nil {
		m.place = make([]int32, of.Size())
	}
	m.next, m.probability = m.next[:0], m.probability[:0]
	for k := of.First[s]; k < of.First[s+1]; k++ {
		if weight[k] > 0 {
			next, probability := of.Row(int(k))
			m.add(weight[k], next, probability)
		}
	}
}

func (m *mixer) add(weight float64, next []int32, probability []float64) {
	for e, j := range next {
		if at := int(m.place[j]); at < len(m.next) && m.next[at] == j {
			m.probability[at] += weight * probability[e]
			continue
		}
		m.place[j] = int32(len(m.next))
		m.next, m.probability = append(m.next, j), append(m.probability, weight*probability[e])
	}
}

// Tabulate implements chain.Tabulator.
func (c *Chain) Tabulate(p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	plain := *c // shared rows hold one field at a time
	plain.shared = nil
	var w worker
	var weights, numbers, zeros []float64
	values := make([][]float64, len(fields))
	table := chain.Table{Q: make([][]float64, len(fields)), Action: make([][]float64, 1)}
	for from := 0; from < c.Size(); from += c.block {
		to := min(from+c.block, c.Size())
		base, count := c.First[from], c.First[to]-c.First[from]
		plain.gibbs(&w, sized(&weights, count), p, from, to)
		for i, field := range fields {
			plain.actionValues(&w, sized(&values[i], count), field, from, to)
		}
		for k := range sized(&numbers, count) {
			numbers[k] = float64(int(base) + k)
		}
		prior := sized(&zeros, count)
		if p.Logits != nil {
			prior = p.Logits[base:]
		}
		for s := from; s < to; s++ {
			lo, hi := c.First[s]-base, c.First[s+1]-base
			if lo == hi {
				continue
			}
			table.State, table.First = s, int(c.First[s])
			table.Weight, table.LogDensity = weights[lo:hi], w.logs[lo:hi]
			table.Prior, table.Action[0] = prior[lo:hi], numbers[lo:hi]
			for i := range fields {
				table.Q[i] = values[i][lo:hi]
			}
			visit(&table)
		}
	}
	return nil
}
