package grid

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/stencil"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	// batchesPerTask is enough work to pay for handing it to another thread.
	batchesPerTask = 16
	// leastKill is a rate of ending too small to matter, which single precision still holds.
	leastKill = 1e-30
	// leastDirectKill stands in for it in a law on a line, where the occupancy of a start must not overflow.
	leastDirectKill = 1e-150
	// neverEnds stands in for it in an elimination. A process that circles forever at a cost then has a value that overflows.
	neverEnds = 1e-250
	// brokenField is a size beyond which a NaN is put down to the field, and not to the model.
	brokenField = 1e150
)

// A sweep is one pass over the batches, which sets the rows of a policy's matrix.
type sweep struct {
	policy      chain.Policy
	scalars     *stencil.Scalars
	provisional bool
	residual    []float64 // each may be nil
	kl          []float64
	right       []float64 // the right side of the equation for the policy's value, given
	ends        []float64 // a value field that is 0 wherever the process runs
}

// A tally is one task's share of what a sweep returns.
type tally struct {
	lo, hi  float64
	growing bool
	search  chain.Search
	err     error
}

// Improve makes p the current policy. Its residual is the discrete left side of the paper's (21), or of (29) at temperature 0.
func (c *Chain) Improve(p chain.Policy, out chain.Averages) (lo, hi float64, err error) {
	return c.assemble(&sweep{policy: p, scalars: c.scalars(out), residual: out.Residual, kl: out.KL, provisional: out.Provisional})
}

func (c *Chain) scalars(out chain.Averages) *stencil.Scalars {
	least := leastKill
	if c.equation.Undiscounted && c.Direct() {
		least = leastDirectKill
	}
	return &stencil.Scalars{
		stencil.Time: c.Now, stencil.Shift: c.equation.Shift, stencil.Reach: c.Layout.Reach,
		stencil.Tau: out.Tau, stencil.Damping: out.Damping, stencil.Lagging: truth(out.Lagging),
		stencil.Discounting: truth(!c.equation.Undiscounted), stencil.KeepStops: truth(c.equation.KeepStops),
		stencil.ImpulseRate: c.Layout.ImpulseRate, stencil.LeastKill: least, stencil.Hysteresis: c.Stencil.HysteresisAt(out.Iteration),
	}
}

func (c *Chain) assemble(s *sweep) (lo, hi float64, err error) {
	if c.system == nil && !c.sparseMoves() {
		c.system = linear.NewGrid(c.shape(), c.Pool)
	}
	if c.Moving() && c.kills == nil {
		c.kills = vec.Make[float64](c.Mesh.Size())
	}
	if c.readAfter(s.policy.Field); c.Nonlocal() && !c.sparseMoves() {
		c.weigh(s.policy.Field)
	}
	perTask := c.batchesPerTask()
	tasks := (len(c.Batches) + perTask - 1) / perTask
	c.tallies = append(c.tallies[:0], make([]tally, tasks)...)
	c.Pool.For(len(c.Batches), perTask, func(k, first, end int) {
		w, t := c.worker(k), &c.tallies[first/perTask]
		for i := first; i < end && t.err == nil; i++ {
			t.err = w.improve(c, i, s, t)
		}
	})
	if c.beyond != nil {
		c.worker(0).payQuadratic(c, c.beyond, s)
	}
	if c.assembled = false; c.system != nil {
		c.system.Changed()
	}
	// A running amount that uses the value need not obey comparison, on which every proof rests.
	c.growing, c.search = false, chain.Search{Unproven: c.Recursion != nil}
	for _, t := range c.tallies {
		if t.err != nil {
			return 0, 0, t.err
		}
		lo, hi, c.growing = min(lo, t.lo), max(hi, t.hi), c.growing || t.growing
		c.search = c.search.Merge(t.search)
	}
	return lo, hi, nil
}

// batchesPerTask returns how many a thread takes at once. One is enough work where a move is searched.
func (g *Grid) batchesPerTask() int {
	if len(g.Impulses) > 0 || slices.Contains(g.steered, true) {
		return 1
	}
	return batchesPerTask
}

func (w *worker) improve(c *Chain, batch int, s *sweep, t *tally) error {
	b := &c.Batches[batch]
	if c.paysQuadratic(b) {
		w.payQuadratic(c, b.Nodes, s)
		return nil
	}
	v := c.variant(b, c.schemes[batch], s.policy)
	v.Running = s.right != nil
	space, err := w.workspace(c.Grid, v)
	if err != nil {
		return err
	}
	if len(c.Impulses) > 0 {
		err = w.offerImpulses(c.Grid, b, s.policy.Field, s.provisional, t)
	}
	if err == nil {
		err = w.load(c, space, batch, s.policy.Field, c.after, s.scalars)
	}
	if err != nil {
		return err
	}
	inputs := len(space.Inputs)
	space.rule.SetProvisional(s.provisional)
	means, kl, err := c.run(space.rule, b.Count, space.in[:inputs], w.heat(c.Grid, b, s.policy))
	if err != nil {
		return err
	}
	copy(space.in[inputs:], means)
	space.in[len(space.in)-1] = kl
	row := space.finish.Run(b.Count, space.in)
	if space.Recalls {
		row = remember(b, row, c.last)
	}
	row = remember(b, row, c.speed)
	residual, rates, kill := row[stencil.OutResidual], row[stencil.OutRates:], row[stencil.OutKill]

	lo, hi := vec.Range(residual)
	if v.Scheme == stencil.Trial {
		if least, _ := vec.Range(row[stencil.OutValid]); least != 1 || !coeff.Finite(lo+hi) {
			c.schemes[batch] = stencil.Upwind
			return w.improve(c, batch, s, t)
		}
	}
	if !coeff.Finite(lo + hi) {
		// A corrected scheme can go astray by itself, and the monotone one that takes over will tell a fault of the model.
		if !(vec.Largest(s.policy.Field) < brokenField) || !c.Stencil.Monotone() && !c.Opposed() {
			return chain.ErrNaN
		}
		k := max(slices.IndexFunc(residual, func(x float64) bool { return !coeff.Finite(x) }), 0)
		if err := space.rule.Explain(k); err != nil {
			return err
		}
		return c.ExplainNaN(c.Point(b.Node(k)))
	}
	t.lo, t.hi = min(t.lo, lo), max(t.hi, hi)
	t.search = t.search.Merge(searchOf(space.rule))
	if !(c.Limits.Discount+c.equation.Shift >= 0) && !c.Stencil.Compounds() && (!c.Discrete || c.Horizon == 0) || c.Recursion != nil {
		least, _ := vec.Range(kill)
		t.growing = t.growing || least < 0
	}

	if c.Moving() {
		if err := w.record(c, batch, space.rule, rates[len(c.Bands):]); err != nil {
			return err
		}
		b.Store(c.kills, kill)
		kill = append(w.wanted[:0], kill...)
		for _, rate := range rates[len(c.Bands):] {
			vec.Axpy(kill, 1, rate)
		}
		rates = rates[:len(c.Bands)]
	}
	switch {
	case c.system == nil:
	case b.Gathering == nil:
		c.system.SetRows(b.First, rates, kill)
	default:
		w.scatter(c, b, rates, kill)
	}
	if s.residual != nil {
		b.Store(s.residual, residual)
	}
	if s.kl != nil {
		if kl == nil {
			kl = make([]float64, b.Count)
		}
		b.Store(s.kl, kl)
	}
	if s.right != nil {
		c.storeRight(s, b, row[stencil.OutCost], rates)
	}
	if c.stopped != nil {
		b.Store(c.stopped, row[stencil.OutStopped])
	}
	return nil
}

// run applies a rule, unless the grid's context ends in the midst of it.
func (g *Grid) run(rule *moves.Worker, n int, in [][]float64, heat gibbs.Heat) (means [][]float64, kl []float64, err error) {
	if g.ctx != nil {
		rule.StopOn(g.ctx.Done())
		defer rule.StopOn(nil)
	}
	if means, kl = rule.Run(n, in, heat); rule.Stopped() {
		return nil, nil, g.ctx.Err()
	}
	return means, kl, nil
}

func searchOf(rule *moves.Worker) chain.Search {
	search := chain.Search{Deferred: rule.Deferred(), Unproven: rule.Unproven()}
	if slack := rule.Slack(); slack != nil {
		search.Slack = vec.Largest(slack)
	}
	return search
}

// remember stores the columns that end a row in some fields, and returns the rest of it.
func remember(b *geometry.Batch, row, fields [][]float64) [][]float64 {
	rest := len(row) - len(fields)
	for i, field := range fields {
		b.Store(field, row[rest+i])
	}
	return row[:rest]
}

// scatter sets the rows of gathered nodes.
func (w *worker) scatter(c *Chain, b *geometry.Batch, rates [][]float64, kills []float64) {
	for k, node := range b.Nodes {
		kill := kills[k]
		clear(w.row)
		for band := range w.row {
			a, rate := &b.Arms[band][k], rates[band][k]
			if !c.equation.Undiscounted {
				kill -= rate * a.Gain
			}
			switch {
			case a.To == geometry.Exits:
				kill += rate
			case a.Link == geometry.InBand:
				w.row[band] += rate
			case a.Link == geometry.Opposite:
				w.row[band^1] += rate
			default:
				c.system.SetLink(a.Link, rate)
			}
		}
		c.system.SetRow(node, w.row, kill)
	}
}

// storeRight adds to the running cost what each arm pays at its rate.
func (g *Grid) storeRight(s *sweep, b *geometry.Batch, cost []float64, rates [][]float64) {
	for k, total := range cost {
		node := b.Node(k)
		for band, rate := range rates {
			switch {
			case b.Gathering == nil:
				total += rate[k] * s.ends[node+g.Step(band, node)]
			case b.Arms[band][k].To == geometry.Exits:
				total += rate[k] * b.Arms[band][k].Amount
			default:
				total += rate[k] * (b.Arms[band][k].Amount + s.ends[b.Arms[band][k].To])
			}
		}
		s.right[node] = total
	}
}
