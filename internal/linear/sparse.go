package linear

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	sparseChunk = 1024 // rows
	sparseSmall = 64   // up to this many rows, elimination is always cheap

	// Factors cost as much as many Krylov iterations, and a better solve saves Newton steps that would each need their own.
	sparseLoosest = 2e-3

	sparseTightest = 1e-14 // rounding allows no smaller tolerance
	plainFloor     = 1e-12 // the Krylov method without factors has done all it can at this residual
	factoredFloor  = 1e-9  // with factors, a miss below this is put down to rounding, and they are not refined
	plainMisses    = 2     // failures after which it is no longer tried without factors
	plainBase      = 10    // its iterations: so many, and plainPerDigit for each digit wanted
	plainPerDigit  = 4
)

// A Sparse is the matrix (Ax)_i = kill_i·x_i + Σ rate_ij·(x_i - x_j) of a Markov chain with any graph, and its solver.
// Rates and kill are at least 0, and a row's add up to about 1 or less. x is 0 on a closed class with no kill.
//
// It tries methods from the cheapest up, and remembers which have failed: sweeps, exact elimination, a Krylov method alone,
// and a Krylov method with incomplete factors.
type Sparse struct {
	Kill []float64 // by row; only SetRow may change it

	pool  *par.Pool
	room  []int32 // row i has room from room[i] up to room[i+1]
	ended []bool  // nil if no row is
	rows  []vec.Row
	next  []int32
	rate  []float64

	factors    sparseFactors
	ordered    bool // factors has the order of these rows
	factored   bool
	slow       bool // sweeps have failed
	misses     int  // how often the Krylov method has failed without factors
	krylov     BiCGStab
	b, y, r    []float64
	sums, tops []float64 // by chunk
}

// NewSparse returns a zero matrix in which row i can hold room[i+1] - room[i] rates. A row with no room has ended:
// x is 0 there, b is ignored, and a rate into it acts as kill.
func NewSparse(room []int32, pool *par.Pool) *Sparse {
	n, chunks := len(room)-1, len(room)/sparseChunk+1
	a := &Sparse{
		Kill: vec.Make[float64](n), pool: pool, room: room, rows: make([]vec.Row, n),
		next: vec.Make[int32](int(room[n])), rate: vec.Make[float64](int(room[n])),
		y: vec.Make[float64](n), r: vec.Make[float64](n), sums: make([]float64, chunks), tops: make([]float64, chunks),
	}
	for i := range n {
		if room[i] == room[i+1] {
			if a.ended == nil {
				a.ended, a.b = make([]bool, n), vec.Make[float64](n)
			}
			a.ended[i] = true
		}
	}
	return a
}

// ExpectFill says that elimination would make many new entries, so that it should drop the small ones from the first.
func (a *Sparse) ExpectFill() { a.factors.dropLevel, a.factors.leastDrop = roughDrop, roughDrop }

// SetRow gives row i the rates scale·p. Calls on distinct rows may be concurrent. Changed must follow them.
func (a *Sparse) SetRow(i int, next []int32, p []float64, scale, kill float64) {
	lo, hi := a.room[i], a.room[i+1]
	columns, rates, n := a.next[lo:hi], a.rate[lo:hi], int32(0)
	for e, j := range next {
		switch rate := scale * p[e]; {
		case int(j) == i || rate == 0:
		case a.ended != nil && a.ended[j]:
			kill += rate
		default:
			columns[n], rates[n] = j, rate
			n++
		}
	}
	a.rows[i], a.Kill[i] = vec.Row{Lo: lo, Hi: lo + n, Center: int32(i)}, kill
}

// Changed says that rows have changed since the last Solve.
func (a *Sparse) Changed() { a.ordered, a.factored = false, false }

// Slow reports whether the chain was found to mix so slowly that it needs elimination.
func (a *Sparse) Slow() bool { return a.slow && a.factored }

// Drifts sets dst to Σ rate_ij·(x_j - x_i) for the rows i from first on.
func (a *Sparse) Drifts(dst []float64, first int, x []float64) {
	vec.Drifts(dst, a.rows[first:], a.next, a.rate, x[:len(a.rows)], false)
}

// Outflows sets dst to Aᵀx.
func (a *Sparse) Outflows(dst, x []float64) { sparseSystem{a, true}.Apply(dst, x) }

// Solve adds A⁻¹b to x. A miss of the tolerance is not an error.
func (a *Sparse) Solve(ctx context.Context, x, b []float64, o Options) (Stats, error) {
	if a.ended != nil {
		for i, ended := range a.ended {
			if a.b[i] = b[i]; ended {
				a.b[i] = 0
			}
		}
		b = a.b
	}
	stats, err := a.solve(ctx, b, max(o.Tol, sparseTightest), o.Transpose)
	if err != nil {
		return stats, err
	}
	vec.Axpy(x, 1, a.y)
	stats.Change = vec.Largest(a.y)
	return stats, nil
}

// solve sets y.
func (a *Sparse) solve(ctx context.Context, b []float64, tol float64, transpose bool) (Stats, error) {
	if !a.slow && !transpose && len(b) > sparseSmall && !a.hasClosedClass() {
		if stats, err := a.relax(ctx, b, tol); stats.Reached <= tol || err != nil {
			return stats, err
		}
		a.slow = true
	}
	a.order()
	system, tight := sparseSystem{a, transpose}, min(tol, sparseLoosest)
	// A few slow modes, such as those of absorbing states, defeat sweeps and are nothing to a Krylov method.
	if a.misses < plainMisses && !a.factored && !a.factorExactly() {
		limit := plainBase - int(plainPerDigit*math.Log10(tight))
		stats, err := a.krylov.Solve(ctx, sparsePlain{system}, a.y, a.factors.open(b), tight, limit)
		if stats.Reached <= max(tol, plainFloor) || err != nil {
			return stats, err
		}
		a.misses++
	}
	for {
		if err := a.factor(ctx); err != nil {
			return Stats{}, err
		}
		if a.factors.exact {
			system.Precondition(a.y, b)
			return Stats{Cycles: 1, Direct: true}, nil
		}
		stats, err := a.krylov.Solve(ctx, system, a.y, a.factors.open(b), tight, krylovLimit)
		if err != nil || stats.Reached <= tol || stats.Reached < factoredFloor || !a.factors.refine() {
			return stats, err
		}
		a.factored = false
	}
}

func (a *Sparse) hasClosedClass() bool {
	for i, kill := range a.Kill {
		if kill == 0 && a.room[i] < a.room[i+1] {
			a.order()
			return a.factors.closed
		}
	}
	return false
}

// A sparseSystem is the matrix or its transpose, as an Operator.
type sparseSystem struct {
	*Sparse
	transpose bool
}

func (s sparseSystem) Apply(dst, x []float64) {
	if !s.transpose {
		s.pool.For(len(dst), sparseChunk, func(_, lo, hi int) {
			s.Drifts(dst[lo:hi], lo, x)
			for i := lo; i < hi; i++ {
				dst[i] = s.Kill[i]*x[i] - dst[i]
			}
		})
		return
	}
	clear(dst)
	for i, row := range s.rows {
		out := s.Kill[i]
		for e := row.Lo; e < row.Hi; e++ {
			dst[s.next[e]] -= s.rate[e] * x[i]
			out += s.rate[e]
		}
		dst[i] += out * x[i]
	}
	s.factors.clearClosed(dst)
}

func (s sparseSystem) Precondition(dst, r []float64) {
	f, z := &s.factors, s.r
	for i, place := range f.Place {
		z[place] = r[i]
	}
	if s.transpose {
		f.substituteTransposed(z)
	} else {
		f.substitute(z)
	}
	for i, place := range f.Place {
		dst[i] = z[place]
	}
}

// A sparsePlain is a system with no preconditioner.
type sparsePlain struct{ sparseSystem }

func (sparsePlain) Precondition(dst, r []float64) { copy(dst, r) }
