package linear

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A Mixer speeds up an iteration on a system of equations, which need not be linear, by Anderson's method (J. ACM 12, 1965).
// It mixes residuals, and not the steps that are made from them, so each step may be inexact in a way of its own.
// On a linear system it is flexible GMRES, truncated.
type Mixer struct {
	weights        []float64
	x, r           []float64   // the last iterate, and its weighted residual
	moves, changes [][]float64 // of the two, from each iterate to the next
	gram           *mat.SymDense
	count          int // of the iterates seen
}

// NewMixer returns a Mixer that holds that many steps, and minimizes the Euclidean norm of the weighted residual.
func NewMixer(weights []float64, depth int) *Mixer {
	n := len(weights)
	return &Mixer{weights: weights, x: vec.Make[float64](n), r: vec.Make[float64](n), gram: mat.NewSymDense(depth, nil)}
}

// Forget drops the earlier steps.
func (m *Mixer) Forget() { m.count = 0 }

// Mix replaces an iterate and its residual by the affine combination with earlier ones whose residual is least.
func (m *Mixer) Mix(x, r []float64) {
	depth := m.gram.SymmetricDim()
	used, newest := min(m.count, depth), (m.count+depth-1)%depth
	if used > len(m.moves) {
		m.moves, m.changes = append(m.moves, vec.Make[float64](len(x))), append(m.changes, vec.Make[float64](len(x)))
	}
	vec.SetProduct(r, r, m.weights)
	if m.count++; used > 0 {
		// Differences are stored with their signs turned, in the room of the last iterate.
		vec.Axpy(m.x, -1, x)
		vec.Axpy(m.r, -1, r)
		m.x, m.r, m.moves[newest], m.changes[newest] = m.moves[newest], m.changes[newest], m.x, m.r
	}
	copy(m.x, x)
	copy(m.r, r)
	for j, share := range m.fit(used, newest) {
		vec.Axpy(x, -share, m.moves[j])
		vec.Axpy(r, -share, m.changes[j])
	}
	for i, w := range m.weights {
		r[i] /= w
	}
}

// fit returns the shares of the changes that come nearest to the last residual, or none if they cannot be told apart.
func (m *Mixer) fit(used, newest int) []float64 {
	if used == 0 {
		return nil
	}
	against, scales := make([]float64, used), make([]float64, used)
	for j := range used {
		m.gram.SetSym(j, newest, vec.Dot(m.changes[j], m.changes[newest]))
		scales[j] = 1 / math.Sqrt(m.gram.At(j, j))
		against[j] = scales[j] * vec.Dot(m.changes[j], m.r)
	}
	normal := mat.NewSymDense(used, nil)
	for j := range used {
		for i := range j {
			normal.SetSym(i, j, scales[i]*scales[j]*m.gram.At(i, j))
		}
		normal.SetSym(j, j, 1+ridge)
	}
	var factors mat.Cholesky
	shares := mat.NewVecDense(used, against)
	if !factors.Factorize(normal) || factors.SolveVecTo(shares, shares) != nil {
		m.Forget()
		return nil
	}
	vec.SetProduct(against, against, scales)
	return against
}
