package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	mostRiccatiSteps = 400
	settledShare     = 1e-11 // of the coefficients: a change that counts as none
	roundingFloor    = 1e-6  // one below which a change that grows again is put down to rounding

	// The inertia is at least this many times the rate at which a mode grows, so that the mode's cost triples in a step.
	inertiaPerGrowth = 3
	// A step after which the closed loop is that much faster than it and the inertia were is taken again, with so much more inertia.
	mostSpeedup, retreat = 4, 16
)

// generator returns the matrix that takes the low coefficients of a value to those of its residual, under the policy of the
// latest value. It also returns the low coefficients of the latest value's residual.
func (s *stencil) generator() (*mat.Dense, []float64) {
	rows, size := s.batch(s.c, s.near), len(s.near)*nn.Block
	r, columns, jacobian := nn.NewColumns(len(s.near)), make([]float64, s.lows()*size), nn.NewColumns(s.c.net.Size())
	for k := range s.near {
		clear(jacobian)
		rows.Block(0, k, s.c.net, r.At(k), jacobian)
		for w := range s.lows() {
			copy(columns[w*size+k*nn.Block:], jacobian.At(w))
		}
	}
	m := mat.NewDense(s.lows(), s.lows(), nil)
	for w := range s.lows() {
		m.SetCol(w, s.fitLow(columns[w*size:]))
	}
	return m, s.fitLow(r)
}

// closedLoops returns, for each combination of the regimes, the matrix A for which the generator takes yᵀSy to yᵀ(AS + SAᵀ)y
// but for noise and jumps. It also returns the greatest real part and size of their eigenvalues.
func (s *stencil) closedLoops() (loops []*mat.Dense, abscissa, radius float64) {
	m, _ := s.generator()
	n, abscissa := s.states, math.Inf(-1)
	for first := 0; first < s.lows(); first += 1 + n {
		a := mat.DenseCopyOf(m.Slice(first+1, first+1+n, first+1, first+1+n))
		addToDiagonal(a, -m.At(first, first)/2)
		growth, size := riccati.Spectrum(a)
		loops, abscissa, radius = append(loops, a), max(abscissa, growth), max(radius, size)
	}
	return loops, abscissa, radius
}

func addToDiagonal(a *mat.Dense, x float64) {
	for i := range a.RawMatrix().Rows {
		a.Set(i, i, a.At(i, i)+x)
	}
}

// stationary returns the coefficients of the value without a horizon, or nil if they do not settle.
//
// It takes implicit steps from v = 0 in the time to a far horizon, so it finds the least solution of Riccati's equation, which is
// the value. The steps lengthen as the closed loop allows, and end as those of Newton's method (Kleinman, IEEE Trans. Autom.
// Control 13, 1968).
func (s *stencil) stationary() []float64 {
	n, value := s.states, make([]float64, s.c.net.Size())
	inertia, lastRadius, lastChange := 0.0, 0.0, math.Inf(1)
	var last []float64
	for step := 0; step < mostRiccatiSteps && s.ctx.Err() == nil; step++ {
		r := s.residual(value)
		loops, abscissa, radius := s.closedLoops()
		switch {
		case step == 0:
			inertia = 2 * radius
		case !(radius <= mostSpeedup*(inertia+lastRadius)): // the step was too long, and may have driven actions to their bounds
			copy(value, last)
			inertia, lastChange = retreat*inertia, math.Inf(1)
			continue
		}
		inertia, lastRadius, last = max(inertia/2, inertiaPerGrowth*abscissa), radius, slices.Clone(value)
		change := make([]float64, s.lows(), len(value))
		for _, a := range loops {
			q, k := mat.NewDense(n, n, nil), len(change)
			for i := range n {
				for j := i; j < n; j, k = j+1, k+1 {
					q.Set(i, j, q.At(i, j)+r[k]/2)
					q.Set(j, i, q.At(j, i)+r[k]/2)
				}
			}
			addToDiagonal(a, -inertia/2)
			x := riccati.Lyapunov(a, q)
			if x == nil || !finite(r...) {
				return nil
			}
			for i := range n {
				change = append(change, x.At(i, i))
				for j := i + 1; j < n; j++ {
					change = append(change, x.At(i, j)+x.At(j, i))
				}
			}
		}
		vec.Axpy(value, 1, change)
		s.c.net = s.c.net.With(value)
		m, low := s.generator()
		for k := range low {
			if low[k] = -low[k]; k%(1+n) > 0 { // a constant changes no choice, and needs no inertia
				m.Set(k, k, m.At(k, k)-inertia)
			}
		}
		_ = mat.NewVecDense(len(low), change[:len(low)]).SolveVec(m, mat.NewVecDense(len(low), low)) // paths will judge the result
		vec.Axpy(value[:len(low)], 1, change[:len(low)])
		size := vec.Largest(change) / vec.Largest(value)
		if !(size > settledShare) || size < roundingFloor && size > lastChange {
			return value
		}
		lastChange = size
	}
	return nil
}
