package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// compiledMoves are a model's moves, ready for any grid.
type compiledMoves struct {
	jumps            []*moves.Mean
	steered          []bool // by jump
	impulses, events []*moves.Rule
}

func compileMoves(p *problem.Problem) (c *compiledMoves, err error) {
	c = &compiledMoves{}
	for _, m := range p.Jumps {
		c.jumps, c.steered = append(c.jumps, moves.NewMean(p, m)), append(c.steered, p.Steered(m))
	}
	if c.impulses, err = moves.ForChoices(p, p.Impulses); err == nil {
		c.events, err = moves.ForChoices(p, p.Events)
	}
	return c, err
}

// FirstOrder returns that of the rules for shocks with which to begin. A search evaluates each outcome many times, and so
// can afford few.
func (m *Model) FirstOrder() (order int) {
	const searched, given = 8, 100
	most := float64(given)
	if slices.ContainsFunc(m.Moves(), func(move *problem.Move) bool {
		return len(move.Shocks) > 0 && (len(move.Choose) > 0 || move.Rate != nil && m.Steered(move))
	}) {
		most = searched
	}
	for next := m.Outcomes(1); next > 0 && next <= most && len(m.States) < 2; next = m.Outcomes(order + 1) {
		order++
	}
	return order
}

// Outcomes returns the most that a move has, if its shocks have rules of an order. It is 0 if the order makes no difference.
func (m *Model) Outcomes(order int) (most float64) {
	c, _ := m.moves() // a grid will report the error
	means := slices.Clone(c.jumps)
	for _, r := range slices.Concat(c.impulses, c.events) {
		means = append(means, r.Means...)
	}
	for _, mean := range means {
		if slices.ContainsFunc(mean.Move.Shocks, func(s *problem.Shock) bool { return s.Continuous() }) {
			most = max(most, mean.Outcomes(order))
		}
	}
	return most
}

// A transition is what one jump or impulse does from the nodes of a batch, under the current policy.
type transition struct {
	moves.Rows
	rates []float64 // by node
	at    float64   // the time at which the rows of a jump that no action steers were made, or NaN
}

// movesState is the part of the current policy that concerns moves.
type movesState struct {
	*compiledMoves
	transitions [][]transition // by batch, then for each jump and each impulse
	chosen      [][][]float64  // for each impulse and each event, by variable: what was last chosen at each node
	after       [][]float64    // by jump: the field that is read where it lands
	nonlocal
}

// startMoves makes room for the moves on a new geometry.
func (g *Grid) startMoves() {
	count := len(g.Jumps) + len(g.Impulses)
	g.transitions, g.nonlocal = make([][]transition, len(g.Batches)), nonlocal{}
	for i := 0; i < len(g.Batches) && count > 0; i++ {
		g.transitions[i] = slices.Repeat([]transition{{at: math.NaN()}}, count)
	}
	if g.Moving() {
		clear(g.workers) // their splines know which nodes are outside
	}
	for _, m := range slices.Concat(g.Impulses, g.Events)[len(g.chosen):] {
		g.chosen = append(g.chosen, g.unchosen(len(m.ChoiceVars())))
	}
}

// unchosen returns fields of choices that have yet to be made.
func (g *Grid) unchosen(count int) (fields [][]float64) {
	for range count {
		fields = append(fields, slices.Repeat([]float64{math.NaN()}, g.Mesh.Size()))
	}
	return fields
}

func (g *Grid) resolution() moves.Resolution {
	l := g.Layout
	return moves.Resolution{
		Order: l.Order, Mesh: g.Mesh, Cells: slices.Max(append([]int{0}, l.Cells...)),
		Lines: len(g.Axes) > 0, Precision: l.Precision, Polished: g.Options.Traced, Listed: l.Listed,
	}
}

// Unproven reports whether the grid searches for a continuous choice at each step, and so can prove no gap.
func (g *Grid) Unproven() bool {
	continuous := func(a gibbs.Action) bool { return a.Kind != gibbs.Finite && !a.Integer }
	return !g.Layout.Listed && (moves.Searched(g.Problem) && slices.ContainsFunc(g.Actions, continuous) ||
		slices.ContainsFunc(g.Impulses, func(m *problem.Move) bool { return slices.ContainsFunc(m.Choose, continuous) }))
}

// readAfter sets the fields that jumps read, given that of the equation. A period before a horizon leads to the Source.
func (c *Chain) readAfter(field []float64) {
	if c.Discrete && c.Horizon > 0 {
		field = c.equation.Source
	}
	c.after = c.after[:0]
	for _, mean := range c.jumps {
		c.after = append(c.after, moves.AfterChains(c.Problem, mean.Move, c.Mesh, field))
	}
}

// A mover is a worker's memory for moves.
type mover struct {
	points    [][]float64 // of the batch
	collector moves.Collector
	splines   []*moves.Spline   // by jump
	averagers []*moves.Averager // likewise, for those that no action steers
	gains     [][]float64       // likewise
	choosers  []*chooser        // for each impulse and each event; made on first use

	offer  []float64 // by node: the least cost of an impulse, beside waiting
	best   []int     // the impulse that has it
	wanted []float64
}

// A chooser picks the choice of an impulse or an event.
type chooser struct {
	*moves.Worker
	spline *moves.Spline
	when   *expr.Machine // nil for an event
	in     [][]float64
}

func (g *Grid) newMover() *mover {
	w := &mover{
		points: g.Columns(expr.Block), choosers: make([]*chooser, len(g.chosen)),
		offer: make([]float64, expr.Block), best: make([]int, expr.Block), wanted: make([]float64, expr.Block),
	}
	for k, mean := range g.jumps {
		w.splines, w.gains = append(w.splines, mean.Spline(g.Mesh, g.Outside)), append(w.gains, make([]float64, expr.Block))
		if w.averagers = append(w.averagers, nil); !g.steered[k] {
			w.averagers[k] = mean.Averager(g.Layout.Order)
		}
	}
	return w
}

// steeredFields returns the splines of the jumps that actions steer.
func (w *mover) steeredFields() (fields []moves.Field) {
	for k := 0; w != nil && k < len(w.splines); k++ {
		if w.averagers[k] == nil {
			fields = append(fields, w.splines[k])
		}
	}
	return fields
}

// locate sets the points to the nodes of a batch.
func (w *mover) locate(g *Grid, b *geometry.Batch) {
	vec.Fill(w.points[len(g.Dims)][:b.Count], g.Now)
	if b.Gathering == nil {
		g.Mesh.Coordinates(w.points, b.First, b.Count)
		return
	}
	for axis, a := range g.Mesh.Axes {
		for k, node := range b.Nodes {
			w.points[axis][k] = a.Nodes[g.Index(node, axis)]
		}
	}
}

// prepare computes the gain of each jump that no action steers, and turns the splines of the others to a batch.
func (w *mover) prepare(c *Chain, batch int, field []float64, after [][]float64) error {
	b := &c.Batches[batch]
	for k, m := range c.Jumps {
		t := &c.transitions[batch][k]
		stale := math.IsNaN(t.at) || t.at != c.Now && c.jumps[k].Timed
		if c.steered[k] || stale {
			w.splines[k].Bind(field, after[k], b.Count, b.Node)
		}
		if c.steered[k] {
			continue
		}
		if stale {
			w.locate(c.Grid, b)
			w.collector.Collect(&t.Rows, w.averagers[k], w.splines[k], w.points)
			for i := range b.Count {
				if !coeff.Finite(t.Extra[i]+t.Paid[i]) || m.Optional() && w.averagers[k].Blocked[i] > 0 {
					return w.averagers[k].Explain(c.Point(b.Node(i)))
				}
			}
			t.at = c.Now
		}
		if c.Discrete && c.Horizon > 0 { // the rows have the regimes' chains in them
			t.Gain(w.gains[k], field, c.equation.Source)
		} else {
			t.Gain(w.gains[k], field, field)
		}
	}
	return nil
}

// choose returns the least cost of impulse or event k at the nodes of a batch, beside leaving a field as it is. The points must
// be those of the batch.
func (w *mover) choose(g *Grid, k int, b *geometry.Batch, field []float64, provisional bool) ([]float64, error) {
	if w.choosers[k] == nil {
		rule := slices.Concat(g.impulses, g.events)[k]
		own := &chooser{spline: rule.Means[0].Spline(g.Mesh, g.Outside)}
		own.Worker = rule.Worker(g.resolution(), []moves.Field{own.spline})
		own.in = slices.Concat(w.points, make([][]float64, len(g.chosen[k])), [][]float64{{g.Layout.Reach}})
		for j := range g.chosen[k] {
			own.in[len(w.points)+j] = make([]float64, expr.Block)
		}
		if k < len(g.Impulses) {
			own.when = g.Machine(g.Impulses[k].When)
		}
		w.choosers[k] = own
	}
	own := w.choosers[k]
	for j, last := range g.chosen[k] {
		for i := range b.Count {
			own.in[len(w.points)+j][i] = last[b.Node(i)]
		}
	}
	if own.when != nil {
		own.Only(own.when.Run(b.Count, w.points)[0])
	}
	own.spline.Bind(field, field, b.Count, b.Node)
	own.SetProvisional(provisional)
	means, _, err := g.run(own.Worker, b.Count, own.in, gibbs.Heat{})
	if err != nil {
		return nil, err
	}
	for j, last := range g.chosen[k] {
		b.Store(last, means[1+j])
	}
	if i := slices.IndexFunc(means[0], func(x float64) bool { return !(x > math.Inf(-1)) }); i >= 0 && vec.Largest(field) < brokenField {
		return nil, own.Explain(i)
	}
	return means[0], nil
}

// offerImpulses finds the best impulse at each node of a batch.
func (w *mover) offerImpulses(g *Grid, b *geometry.Batch, field []float64, provisional bool, t *tally) error {
	w.locate(g, b)
	vec.Fill(w.offer[:b.Count], math.MaxFloat64)
	for k := range g.Impulses {
		costs, err := w.choose(g, k, b, field, provisional)
		if err != nil {
			return err
		}
		for i, cost := range costs {
			if cost < w.offer[i] {
				w.offer[i], w.best[i] = cost, k
			}
		}
		t.search = t.search.Merge(searchOf(w.choosers[k].Worker))
	}
	return nil
}

// record keeps the transitions of a batch under the policy that a rule has just found. It takes a rate for each jump,
// and last one for impulses.
func (w *mover) record(c *Chain, batch int, rule *moves.Worker, rates [][]float64) error {
	b, steered := &c.Batches[batch], 0
	for k := range c.transitions[batch] {
		t := &c.transitions[batch][k]
		t.rates = append(t.rates[:0], rates[min(k, len(c.Jumps))][:b.Count]...)
		switch impulse := k - len(c.Jumps); {
		case impulse >= 0:
			for i := range t.rates {
				if w.best[i] != impulse {
					t.rates[i] = 0
				}
			}
			w.choosers[impulse].Collect(&t.Rows, &w.collector, 0, t.rates)
		case slices.Min(t.rates) < 0:
			i := slices.Index(t.rates, slices.Min(t.rates))
			return c.Fault(c.Jumps[k].Key, "%s has the negative rate or factor %.6g at %s", c.Jumps[k].Key, t.rates[i], c.Describe(b.Node(i)))
		case c.leadsOn(k) && !c.equation.Forward:
		case c.steered[k]:
			rule.Collect(&t.Rows, &w.collector, steered, t.rates)
			steered++
		}
	}
	return nil
}

// eachBatch runs some work on every batch, with the mover of its goroutine at the batch's nodes.
func (g *Grid) eachBatch(work func(w *mover, b *geometry.Batch) error) error {
	errs := make([]error, len(g.Batches))
	g.Pool.For(len(g.Batches), 1, func(k, first, _ int) {
		w := g.worker(k).mover
		w.locate(g, &g.Batches[first])
		errs[first] = work(w, &g.Batches[first])
	})
	if k := slices.IndexFunc(errs, func(err error) bool { return err != nil }); k >= 0 {
		return errs[k]
	}
	return nil
}

// BeforeEvent turns the value after an event's move into that before it, at the grid's time. Where the event allows stopping,
// the value is +Inf if it leaves no other choice.
func (g *Grid) BeforeEvent(event int, v []float64) error {
	m, after := g.Events[event], slices.Clone(v)
	if len(g.events[event].Means[0].Moved) == 0 && m.Amount.Is(0) {
		return nil
	}
	return g.eachBatch(func(w *mover, b *geometry.Batch) error {
		costs, err := w.choose(g, len(g.Impulses)+event, b, after, false)
		for i, cost := range costs {
			if v[b.Node(i)] += cost; math.IsInf(cost, 1) && m.Stop == nil {
				return w.choosers[len(g.Impulses)+event].Explain(i)
			}
		}
		return err
	})
}

// impulsesInRow limits how many of them BeforeImpulses makes at one instant.
const impulsesInRow = 16

// BeforeImpulses lowers v wherever impulses at once would.
func (g *Grid) BeforeImpulses(v []float64) error {
	for round := 0; round < impulsesInRow && len(g.Impulses) > 0; round++ {
		after := slices.Clone(v)
		err := g.eachBatch(func(w *mover, b *geometry.Batch) error {
			err := w.offerImpulses(g, b, after, round > 0, new(tally))
			for i, cost := range w.offer[:b.Count] {
				v[b.Node(i)] += min(cost, 0)
			}
			return err
		})
		const rounding = 1e-10
		if vec.Axpy(after, -1, v); err != nil || vec.Largest(after) <= rounding*vec.Largest(v) {
			return err
		}
	}
	return nil
}

// BusiestImpulse returns the one that the current policy makes where a value is least, or else at the most nodes.
func (g *Grid) BusiestImpulse(v []float64) *problem.Move {
	counts, least := make([]int, len(g.Impulses)), slices.Min(v)
	for i, all := range g.transitions {
		for k, t := range all[len(g.Jumps):] {
			for j, rate := range t.rates {
				if rate > 0 && v[g.Batches[i].Node(j)] == least {
					return g.Impulses[k]
				} else if rate > 0 {
					counts[k]++
				}
			}
		}
	}
	return g.Impulses[slices.Index(counts, slices.Max(counts))]
}
