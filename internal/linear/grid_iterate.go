package linear

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/vec"
)

// An effort is a way to solve. Each is slower than the last on easy systems, and copes with harder ones.
type effort int

const (
	plainCycles effort = iota // V-cycles in float32
	mixedCycles               // with a float64 residual and Anderson mixing
	mixedSweeps               // and with sweeps that follow the flow
	elimination               // the solver for any graph
)

// paces say, by effort, how much a number of steps must cut the residual for that effort to be kept.
var paces = [...]struct {
	steps int
	cut   float64
}{plainCycles: {1, 0.45}, mixedCycles: {3, 0.2}, mixedSweeps: {2 * memory, 0.3}, elimination: {2, 0.5}}

// escalation remembers the effort that the last matrix took, for the next one is usually like it.
type escalation struct {
	effort         effort
	age, retryWait int // in matrices
}

// newMatrix gives less effort another chance now and then.
func (e *escalation) newMatrix() {
	e.effort = min(e.effort, mixedSweeps)
	if e.age++; e.effort > plainCycles && e.age > 8+e.retryWait {
		e.effort, e.age, e.retryWait = plainCycles, 0, 2*e.age
	}
}

func (m *multigrid) solve(ctx context.Context, x, b []float64, o Options, changed bool) (stats Stats, err error) {
	m.prepare(o.Transpose, changed)
	m.x, m.b = x, b
	defer func() { m.x, m.b = nil, nil }()
	norm := m.load()
	if !(norm > 0) {
		return Stats{Change: norm, Reached: norm}, nil
	}
	stats.Reached = 1
	if m.effort == plainCycles {
		if done, err := m.cycle(ctx, norm, o.Tol, &stats); done || err != nil {
			return stats, err
		}
	}
	err = m.refine(ctx, norm, o.Tol, &stats)
	return stats, err
}

func (m *multigrid) prepare(transpose, changed bool) {
	l := m.fine
	turned := transpose != l.transposed
	for c := l; c != nil && turned; c = c.next {
		c.orient(transpose)
	}
	if changed {
		m.newMatrix()
		m.resort = nil
	}
	if changed || turned && l.cyclic {
		l.setUp(true)
	}
}

// float32Floor is the share of the residual below which float32 cannot go even on an easy system.
const float32Floor = 1e-6

// cycle runs plain V-cycles. If they meet the tolerance it adds the solution to x.
// Otherwise it leaves what they found in the finest level.
func (m *multigrid) cycle(ctx context.Context, norm, tol float64, stats *Stats) (done bool, err error) {
	l := m.fine
	l.run(l.zebra.down)
	last, slow := math.Inf(1), 0
	for l.first = true; ctx.Err() == nil; l.first = false {
		l.next.cycle(false)
		reached := l.run(l.again) / norm
		floor := max(m.rounding()/norm, float32Floor)
		stats.Cycles++
		if stats.Reached = max(reached, floor); stats.Reached <= tol {
			l.forLines(m.store)
			stats.Change = l.takeNorm() / m.scale
			return true, nil
		}
		if reached <= floor {
			return false, nil
		}
		if !(reached < last*paces[plainCycles].cut) {
			if slow++; slow > 1 || !(reached < last) {
				m.effort = mixedCycles
				return false, nil
			}
		}
		last = reached
	}
	return false, ctx.Err()
}

// rounding estimates, from a sample, the residual that comes from holding x in float32. A cycle cannot see that.
func (m *multigrid) rounding() float64 {
	l, top := m.fine, float32(0)
	for k, count := 0, min(samples/2, len(l.lines)); k < count; k++ {
		ln, i := l.sample(k, count)
		if x, inverse := l.row(ln, l.x)[i], l.row(ln, l.inverse)[i]; inverse > 0 {
			top = max(top, x/inverse, -x/inverse)
		}
	}
	return 5e-7 * float64(top)
}

// refine iterates in float64, with more effort as needed, and adds the result to x. It starts from what cycle found.
func (m *multigrid) refine(ctx context.Context, norm, tol float64, stats *Stats) error {
	if m.mixer == nil {
		m.mixer = newAnderson(m)
	}
	a := m.mixer
	clear(a.y)
	if stats.Cycles > 0 {
		a.advance(0)
		stats.Reached = a.form() / norm
	}
	for {
		if !(stats.Reached < 1e3) {
			clear(a.y)
			stats.Reached = a.form() / norm
		}
		done, err := m.attempt(ctx, norm, tol, stats)
		if err != nil {
			return err
		}
		if done || m.effort == elimination && stats.Reached < 1 {
			break
		}
		if m.effort == elimination {
			stats.Reached = 1
			return nil
		}
		m.effort = max(m.effort, mixedCycles) + 1
	}
	vec.Axpy(m.x, 1/m.scale, a.y)
	stats.Change = a.size() / m.scale
	return nil
}

// attempt iterates at one effort, until it is done or falls behind the pace. It is done at the tolerance, or when
// the residual is down to the rounding of y and the steps have stopped shrinking.
func (m *multigrid) attempt(ctx context.Context, norm, tol float64, stats *Stats) (done bool, err error) {
	a, pace := m.mixer, paces[max(m.effort, mixedCycles)]
	best, mark, lastStep := math.Inf(1), math.Inf(1), math.Inf(1)
	for count := 0; !(stats.Reached <= tol); count++ {
		step, err := m.step(ctx, count, tol/stats.Reached)
		if err != nil {
			return false, err
		}
		stats.Cycles++
		stats.Reached = a.form() / norm
		atFloor := !(stats.Reached < best/2) && stats.Reached*norm <= a.floor()
		if !usable(stats.Reached) || atFloor && (step > 0.9*lastStep || step <= tol*a.size()) {
			return stats.Reached <= math.MaxFloat64, nil
		}
		if best, lastStep = min(best, stats.Reached), step; count%pace.steps == 0 && !atFloor {
			if best > mark*pace.cut {
				return stats.Reached <= tol, nil
			}
			mark = best
		}
	}
	return true, nil
}

// step improves y from its residual, after count steps at the same effort. It returns the size of the change.
func (m *multigrid) step(ctx context.Context, count int, tol float64) (float64, error) {
	if m.effort < elimination {
		m.fine.cycle(m.effort == mixedSweeps)
		return m.mixer.advance(count), ctx.Err()
	}
	if m.resort == nil {
		m.resort = newLastResort(m)
	}
	return m.resort.step(ctx, m.mixer.y, tol)
}
