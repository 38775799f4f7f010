package learn

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A block is nn.Block rows of a least-squares problem.
type block struct {
	points nn.Columns
	terms  nn.Columns // fixed, as on the boundary or under a given policy; nil for those of the value's own Gibbs policy
	weight []float64

	event *problem.Move // if set, the rows are those of its dates
	held  []float64     // v before the step, if the batch has inertia
}

// A batch is the least-squares problem of one step. The policy is the best one for the value, so to first order a change of
// weights acts through the value alone: the step is one of policy iteration, projected on the network.
type batch struct {
	blocks []block
	relax  relaxation

	// With inertia λ a row is r - λ·(v - v before the step): a step of the implicit method in the time to a far horizon.
	inertia float64
	// With a Stop ψ it is min(r, stopRate·(ψ - v)), which vanishes just where the obstacle problem is solved.
	stopRate float64

	evaluators []*evaluator
	choosers   []*chooser
}

func (b *batch) Blocks() int { return len(b.blocks) }

func (b *batch) Block(worker, k int, n *nn.Net, r []float64, jacobian nn.Columns) {
	evaluator, rows := b.evaluators[worker], b.blocks[k]
	if rows.terms != nil {
		residual(r, rows.terms, evaluator.read(n, rows.points))
		if vec.SetProduct(r, r, rows.weight); jacobian != nil {
			evaluator.addJacobian(jacobian, rows.terms.Span(0, rows.terms.Count()-1), rows.weight)
		}
		return
	}
	c := b.choosers[worker]
	if rows.event != nil {
		c.daters[slices.Index(c.problem.Events, rows.event)].dateRows(evaluator, n, rows, r, jacobian)
		return
	}
	jet, terms := c.read(evaluator, n, rows.points, b.relax)
	running := rows.weight
	if rows.held != nil {
		shift(terms.At(0), -b.inertia)
		vec.Axpy(terms.At(c.source()), b.inertia, rows.held)
	}
	if residual(r, terms, jet); c.stop != nil {
		running = b.applyStop(r, terms, jet.At(0), c.stop, rows.weight)
	}
	if vec.SetProduct(r, r, rows.weight); jacobian == nil {
		return
	}
	evaluator.addJacobian(jacobian, terms.Span(0, terms.Count()-1), rows.weight)
	for _, m := range c.jumpers {
		weight := make([]float64, nn.Block)
		vec.SetProduct(weight, running, m.rate)
		m.addJacobian(jacobian, weight, 0)
	}
}

// applyStop changes the residuals and the terms of the rows that stop. It returns the weights of the others, and 0 for those.
func (b *batch) applyStop(r []float64, terms nn.Columns, value, stop, weight []float64) []float64 {
	running := slices.Clone(weight)
	for j := range r {
		if gap := b.stopRate * (stop[j] - value[j]); gap < r[j] {
			for k := j; k < len(terms); k += nn.Block {
				terms[k] = 0
			}
			r[j], terms[j], running[j] = gap, -b.stopRate, 0
		}
	}
	return running
}

// batch returns the rows of a candidate's equation at some blocks.
func (t *trainer) batch(c *candidate, blocks []block) *batch {
	return &batch{blocks: blocks, evaluators: c.evaluators, choosers: t.choosers, stopRate: t.stopRate()}
}

// stopRate weighs a gap to the amount for stopping as one to an exit's is.
func (t *trainer) stopRate() float64 { return boundaryWeight / t.life }

// residuals returns those of some blocks, one after another.
func (t *trainer) residuals(c *candidate, blocks []block) []float64 {
	rows, r := t.batch(c, blocks), nn.NewColumns(len(blocks))
	t.Pool.For(len(blocks), 1, func(worker, k, _ int) { rows.Block(worker, k, c.net, r.At(k), nil) })
	return r
}

// newBlocks lays out points as blocks whose rows have one weight.
func newBlocks(points [][]float64, weight float64) (blocks []block) {
	for part := range slices.Chunk(points, nn.Block) {
		b := block{points: nn.NewColumns(len(part[0])), weight: slices.Repeat([]float64{weight}, nn.Block)}
		transpose(b.points, part)
		blocks = append(blocks, b)
	}
	return blocks
}
