package grid

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

// batchesPerTask is enough work to pay for handing it to another thread.
const batchesPerTask = 16

// Improve makes p the current policy.
func (c *Chain) Improve(p chain.Policy, out chain.Averages) (lo, hi float64, err error) {
	if c.system == nil {
		c.system = linear.NewGrid(c.shape(), c.options.Pool)
	}
	c.settings[setTau], c.settings[setDamping] = out.Tau, out.Damping
	c.stiffen()
	tasks := (len(c.batches) + batchesPerTask - 1) / batchesPerTask
	c.tallies = append(c.tallies[:0], make([]tally, tasks)...)
	c.options.Pool.For(len(c.batches), batchesPerTask, func(k, first, end int) {
		w, t := c.worker(k), &c.tallies[first/batchesPerTask]
		for i := first; i < end && t.err == nil; i++ {
			t.err = w.improve(c, &c.batches[i], p, out, t)
		}
	})
	c.system.Changed()
	c.settings[setBrake] *= 0.85
	for _, t := range c.tallies {
		if t.err != nil {
			return 0, 0, t.err
		}
		lo, hi = min(lo, t.lo), max(hi, t.hi)
	}
	return lo, hi, nil
}

// A tally is one task's share of what Improve returns.
type tally struct {
	lo, hi float64
	err    error
}

func (w *worker) improve(c *Chain, b *batch, p chain.Policy, out chain.Averages, t *tally) error {
	s, err := w.seat(c, c.variant(b, b.scheme, p))
	if err != nil {
		return err
	}
	w.load(c, s, b, p.Field)
	inputs := len(s.inputs)
	means, kl := s.rule.Run(b.count, s.in[:inputs], w.heat(c, b, p))
	copy(s.in[inputs:], means)
	s.in[len(s.in)-1] = kl
	row := c.remember(b, s.finish.Run(b.count, s.in))

	lo, hi := vec.Range(row[outResidual])
	if s.scheme == trial {
		if least, _ := vec.Range(row[outValid]); least != 1 || !finite(lo+hi) {
			b.scheme = upwind
			return w.improve(c, b, p, out, t)
		}
	}
	if !finite(lo + hi) {
		node := b.node(max(slices.IndexFunc(row[outResidual], func(x float64) bool { return !finite(x) }), 0))
		if !(vec.Largest(p.Field) < 1e150) {
			return chain.ErrNaN
		}
		return c.model.explainNaN(c.Point(node))
	}
	t.lo, t.hi = min(t.lo, lo), max(t.hi, hi)

	b.store(out.Residual, row[outResidual])
	if out.KL != nil {
		if kl == nil {
			kl = make([]float64, b.count)
		}
		b.store(out.KL, kl)
	}
	if b.gathering == nil {
		c.system.SetRows(b.first, row[outRates:], row[outKill])
	} else {
		w.scatter(c, b, row[outRates:], row[outKill])
	}
	if c.stopped != nil {
		b.store(c.stopped, row[outStopped])
	}
	return nil
}

// scatter sets the rows of gathered nodes.
func (w *worker) scatter(c *Chain, b *batch, rates [][]float64, kills []float64) {
	for k, node := range b.nodes {
		kill := kills[k]
		clear(w.row)
		for band := range w.row {
			a, rate := &b.arms[band][k], rates[band][k]
			kill -= rate * a.gain * c.settings[setKeep]
			switch {
			case a.to == exits:
				kill += rate
			case a.link == inBand:
				w.row[band] += rate
			case a.link == opposite:
				w.row[band^1] += rate
			default:
				c.system.SetLink(a.link, rate)
			}
		}
		c.system.SetRow(node, w.row, kill)
	}
}
