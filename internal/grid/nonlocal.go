package grid

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

// nonlocal solves with the matrix M - N of a policy that has moves. M is that of the differences, in which each move counts as
// an ending, and N holds where the moves lead.
//
// If nothing else moves the state, M is diagonal, and the whole goes to the sparse solver. Otherwise GMRES solves with
// 1 - M⁻¹N. That is near the identity where moves are rare, and differs from it in only a few modes where impulses have few targets.
type nonlocal struct {
	kills []float64 // by node: the rate of ending, without the moves

	sparse    *linear.Sparse
	room      []int32
	scales    []float64 // of its rows
	assembled bool

	gmres       linear.GMRES
	right, step []float64
	arrivals    []float64
	sizes       []float64 // by node: of the policy's field, beside which an error counts
}

// Nonlocal reports whether the grid's matrix has entries that are no neighbors.
func (g *Grid) Nonlocal() bool {
	return len(g.Impulses) > 0 || len(g.Jumps) > 0 && (!g.Discrete || g.Horizon == 0)
}

// leadsOn reports whether one of a batch's transitions is a period before a horizon.
func (g *Grid) leadsOn(move int) bool { return g.Discrete && g.Horizon > 0 && move < len(g.Jumps) }

// sparseMoves reports whether the sparse solver takes the whole matrix.
func (g *Grid) sparseMoves() bool { return g.Moving() && g.Still() }

const (
	// GMRES is asked for a share of the tolerance, since its residual is that of M⁻¹ times the system. Where multigrid
	// solves with M, it can reach no more than iterativeFloor.
	gmresShare, loosestGMRES    = 0.1, 1e-3
	directFloor, iterativeFloor = 1e-13, 1e-5
)

// solve adds A⁻¹b to x, for the whole matrix A of the current policy, and returns the largest change.
func (c *Chain) solve(ctx context.Context, x, b []float64, o linear.Options) (float64, error) {
	if c.sparseMoves() {
		return c.solveSparse(ctx, x, b, o)
	}
	returning := 0.0
	if c.Nonlocal() {
		returning = c.returning()
	}
	if returning <= o.Tol {
		stats, err := c.system.Solve(ctx, x, b, o)
		return stats.Change, err
	}
	if c.right == nil {
		c.right, c.step, c.arrivals = vec.Make[float64](len(x)), vec.Make[float64](len(x)), vec.Make[float64](len(x))
	}
	if returning <= seldomReturning {
		return c.sumSeries(ctx, x, b, o, returning)
	}
	tol := max(gmresShare*min(o.Tol, loosestGMRES), directFloor)
	if !c.Direct() && !o.Direct {
		tol = max(tol, iterativeFloor)
	}
	o.Tol = tol
	clear(c.right)
	if _, err := c.system.Solve(ctx, c.right, b, o); err != nil {
		return 0, err
	}
	sizes := c.sizes
	if o.Transpose {
		sizes = slices.Repeat([]float64{1}, len(x))
	}
	floats.Div(c.right, sizes)
	err := c.gmres.Solve(func(dst, y []float64) error {
		vec.SetProduct(dst, y, sizes)
		c.arrive(c.arrivals, dst, o.Transpose)
		_, err := c.system.Solve(ctx, dst, c.arrivals, o)
		floats.Div(dst, sizes)
		return err
	}, c.step, c.right, tol)
	vec.SetProduct(c.step, c.step, sizes)
	vec.Axpy(x, 1, c.step)
	return vec.Largest(c.step), err
}

// seldomReturning is the norm of M⁻¹N up to which its series is summed. Unlike GMRES, that lets no error far out reach the probes.
const seldomReturning = 0.2

// sumSeries is solve by the series Σ (M⁻¹N)ᵏM⁻¹b, given the norm of M⁻¹N.
func (c *Chain) sumSeries(ctx context.Context, x, b []float64, o linear.Options, norm float64) (float64, error) {
	clear(c.step)
	for size, tol := 1.0, max(o.Tol, directFloor); size > tol; size *= norm {
		clear(c.right)
		if _, err := c.system.Solve(ctx, c.right, b, o); err != nil {
			return 0, err
		}
		vec.Axpy(c.step, 1, c.right)
		if size*norm > tol {
			c.arrive(c.arrivals, c.right, o.Transpose)
			floats.Scale(-1, c.arrivals)
			b, o.Tol = c.arrivals, min(o.Tol/norm, seldomReturning)
		}
	}
	vec.Axpy(x, 1, c.step)
	return vec.Largest(c.step), nil
}

// weigh sets the sizes. Far out a value can be so large that its rounding outweighs all that is left to do elsewhere.
func (g *Grid) weigh(field []float64) {
	usual := cmp.Or(g.CoreSize(field), 1)
	g.sizes = g.sizes[:0]
	for _, x := range field {
		g.sizes = append(g.sizes, 1+math.Abs(x)/usual)
	}
}

// returning bounds the norm of M⁻¹N.
func (c *Chain) returning() (most float64) {
	for i, all := range c.transitions {
		b := &c.Batches[i]
		for k := range b.Count {
			total := 0.0
			for _, t := range all {
				total += t.rates[k]
			}
			if total > 0 {
				most = max(most, total/(total+max(c.kills[b.Node(k)], 0)))
			}
		}
	}
	return most
}

// arrive sets dst to -N·x, or to -Nᵀx.
func (c *Chain) arrive(dst, x []float64, transpose bool) {
	clear(dst)
	if transpose {
		for _, all := range c.transitions {
			for _, t := range all {
				for k, span := range t.Spans {
					for e := span.Lo; e < span.Hi; e++ {
						dst[t.Next[e]] -= t.rates[k] * t.Probability[e] * x[span.Center]
					}
				}
			}
		}
		for node, fixed := range c.Fixed {
			if fixed {
				dst[node] = 0
			}
		}
		return
	}
	c.Pool.For(len(c.Batches), batchesPerTask, func(worker, first, end int) {
		drifts := c.worker(worker).wanted
		for _, all := range c.transitions[first:end] {
			for _, t := range all {
				vec.Drifts(drifts[:len(t.Spans)], t.Spans, t.Next, t.Probability, x, false)
				for k, span := range t.Spans {
					if span.Lo < span.Hi {
						dst[span.Center] -= t.rates[k] * (drifts[k] + (1-t.Ended[k])*x[span.Center])
					}
				}
			}
		}
	})
}

// assembleSparse gives the sparse solver the current policy's rows, each divided by its diagonal.
func (c *Chain) assembleSparse() {
	const spare = 4 // a row gets this fraction more room than it needs, and one entry
	room, fits := make([]int32, len(c.Fixed)+1), c.sparse != nil
	for i, all := range c.transitions {
		for k := range c.Batches[i].Count {
			node, need := c.Batches[i].Node(k), int32(0)
			for _, t := range all {
				if len(t.Spans) > 0 {
					need += t.Spans[k].Hi - t.Spans[k].Lo
				}
			}
			room[node+1], fits = need+need/spare+1, fits && need <= c.room[node+1]-c.room[node]
		}
	}
	if !fits {
		for node := range c.Fixed {
			room[node+1] += room[node]
		}
		c.sparse, c.room, c.scales = linear.NewSparse(room, c.Pool), room, vec.Make[float64](len(c.Fixed))
		if len(c.States) > 0 && c.Limits.Discount > 0 {
			c.sparse.ExpectFill()
		}
	}
	c.Pool.For(len(c.Batches), 1, func(worker, i, _ int) {
		var next []int32
		var rates []float64
		for k := range c.Batches[i].Count {
			node := c.Batches[i].Node(k)
			kill := c.kills[node]
			next, rates = next[:0], rates[:0]
			for move, t := range c.transitions[i] {
				if c.leadsOn(move) { // it leads to the next period, whose value is known
					kill += t.rates[k]
					continue
				}
				kill += t.rates[k] * t.Ended[k]
				for e := t.Spans[k].Lo; e < t.Spans[k].Hi; e++ {
					next, rates = append(next, t.Next[e]), append(rates, t.rates[k]*t.Probability[e])
				}
			}
			if len(c.transitions[i]) > 1 {
				next, rates = c.worker(worker).collector.Merge(len(c.Fixed), next, rates)
			}
			total := math.Abs(kill)
			for e, rate := range rates {
				if int(next[e]) != node {
					total += rate
				}
			}
			c.scales[node] = 1 / total
			c.sparse.SetRow(node, next, rates, 1/total, kill/total)
		}
	})
	c.sparse.Changed()
	c.assembled = true
}

func (c *Chain) solveSparse(ctx context.Context, x, b []float64, o linear.Options) (float64, error) {
	if !c.assembled {
		c.assembleSparse()
	}
	if c.right == nil {
		c.right, c.step = vec.Make[float64](len(x)), vec.Make[float64](len(x))
	}
	if copy(c.right, b); !o.Transpose {
		vec.SetProduct(c.right, b, c.scales)
	}
	clear(c.step)
	_, err := c.sparse.Solve(ctx, c.step, c.right, o)
	if o.Transpose {
		vec.SetProduct(c.step, c.step, c.scales)
	}
	vec.Axpy(x, 1, c.step)
	return vec.Largest(c.step), err
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
