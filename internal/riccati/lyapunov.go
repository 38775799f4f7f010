package riccati

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Lyapunov returns the solution X of AX + XAᵀ + Q = 0 for a stable A, or nil if it finds none. It follows Newton's method for
// the sign of A, which is -I (Roberts, Int. J. Control 32, 1980).
func Lyapunov(a, q mat.Matrix) *mat.Dense {
	n, _ := a.Dims()
	x := mat.DenseCopyOf(q)
	var other mat.Dense
	sign := mat.DenseCopyOf(a)
	converged := toSign(sign, func(inverse *mat.Dense, scale float64) {
		other.Product(inverse, x, inverse.T())
		other.Scale(0.5*scale, &other)
		x.Scale(0.5/scale, x)
		x.Add(x, &other)
	})
	if !converged || math.Round(sign.Trace()) != -float64(n) {
		return nil
	}
	x.Scale(0.5, x)
	return x
}

// Spectrum returns the greatest real part of a matrix's eigenvalues, and their greatest size. Both are NaN if it finds none.
func Spectrum(a mat.Matrix) (abscissa, radius float64) {
	var eigen mat.Eigen
	if sum := mat.Sum(a); sum-sum != 0 || !eigen.Factorize(a, mat.EigenNone) {
		return math.NaN(), math.NaN()
	}
	abscissa = math.Inf(-1)
	for _, z := range eigen.Values(nil) {
		abscissa, radius = max(abscissa, real(z)), max(radius, math.Hypot(real(z), imag(z)))
	}
	return abscissa, radius
}
