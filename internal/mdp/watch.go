package mdp

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A watch follows the steps of Newton's method on one chain.
type watch struct {
	residual, least float64   // the size of the last residual, and of the least one after the first step
	previous        []float64 // the field after the step before
	loosest         float64   // the accuracy that every Evaluate must have

	steps   int
	spent   float64 // on slow steps
	marched bool
	before  []float64 // the field that the march replaced, until the next step
}

// Sweep implements chain.Sweeper.
func (c *Chain) Sweep(v []float64, tau float64) {
	for s, before := range c.before {
		v[s] = min(v[s], before) // both are costs of policies, and the better at each state can be had
	}
	c.before = nil
	c.tighten(v)
	if c.shouldMarch() {
		c.before, c.marched = slices.Clone(v), true
		c.march(v)
	} else if c.steps++; (c.steps > creeping || c.marched) && tau == 0 {
		c.relax(v)
	}
}

// creeping is the number of steps after which the policy is taken to change by a state or so at a time,
// as at the edge of a stopping region.
const creeping = 30

// relax makes a Gauss-Seidel sweep of the Bellman equation in each direction, which moves such an edge by many states,
// and mends the errors of a march.
func (c *Chain) relax(v []float64) {
	first, start := c.First, c.MDP.Start
	for i := range 2 * len(v) {
		s, change := min(i, 2*len(v)-1-i), 0.0
		for k := first[s]; k < first[s+1]; k++ {
			drift := 0.0
			for e := start[k]; e < start[k+1]; e++ {
				drift += c.Probability[e] * (v[c.Next[e]] - v[s])
			}
			if q := c.cost(k) - (1-c.Factor)*v[s] + c.Factor*drift; q < change {
				change = q
			}
		}
		v[s] += change
	}
}

// tighten asks more of Evaluate when its errors undo the progress. Exact steps only ever lower the field. An inexact one may be
// wrong by its residual times the length of the process, and with a factor near 1 that can go on for good.
func (c *Chain) tighten(v []float64) {
	if c.previous == nil {
		c.previous = slices.Clone(v)
		return
	}
	if c.residual > c.least {
		vec.Axpy(c.previous, -1, v)
		if rise, fall := vec.Range(c.previous); -rise > 0.1*fall {
			c.loosest = max(min(c.loosest, 1e-3)/100, 1e-13)
		}
	}
	copy(c.previous, v)
	c.least = min(c.least, c.residual)
}

// shouldMarch reports that the slow steps have cost about as much as a march does. Where the chain mixes slowly, news of a good
// place may travel one state a step. There is only one march, and a bad guess costs one step.
func (c *Chain) shouldMarch() bool {
	if c.marched || c.Factor == 1 || !c.matrix().Slow() {
		return false
	}
	// Costs in transitions read: a step passes over all of them, and spends about twenty on each of the policy's.
	all := float64(len(c.Next))
	row := all / float64(len(c.Action))
	c.spent += all + 20*row*float64(c.Size())
	return 2*c.spent >= all*(row+10)
}
