package linear

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/vec"
)

// GMRES is the method of Saad and Schultz (SIAM J. Sci. Stat. Comput. 7, 1986). It suits an operator that is the identity but
// for a few modes, however slow those are. The zero value is ready, and keeps its vectors from one Solve to the next.
type GMRES struct{ basis [][]float64 }

// GMRESVectors is the most vectors that it holds. It starts again once they are used up.
const GMRESVectors = 60

// Solve sets x to an approximation of A⁻¹b. It ends when the residual is the share tol of b in the Euclidean norm, or when a
// whole cycle has failed to halve it.
func (k *GMRES) Solve(apply func(dst, x []float64) error, x, b []float64, tol float64) error {
	clear(x)
	residual := k.vector(0, len(b))
	copy(residual, b)
	for wanted, before := tol*floats.Norm(b, 2), math.Inf(1); ; {
		size := floats.Norm(residual, 2)
		if !(size > wanted && size < before/2) {
			return nil
		}
		left, err := k.cycle(apply, x, size, wanted)
		if err != nil || left <= wanted {
			return err
		}
		if err := apply(residual, x); err != nil {
			return err
		}
		floats.SubTo(residual, b, residual)
		before = size
	}
}

func (k *GMRES) vector(i, n int) []float64 {
	if i == len(k.basis) {
		k.basis = append(k.basis, nil)
	}
	if len(k.basis[i]) != n {
		k.basis[i] = vec.Make[float64](n)
	}
	return k.basis[i]
}

// cycle adds to x the best step in one Krylov space of the residual, which is the first vector and has that size.
// It returns the size that is left.
func (k *GMRES) cycle(apply func(dst, x []float64) error, x []float64, size, wanted float64) (float64, error) {
	var columns [][]float64 // of the Hessenberg matrix, made triangular by the rotations
	var rotations [][2]float64
	right := []float64{size}
	for j, norm := 0, size; j < GMRESVectors-1 && math.Abs(right[j]) > wanted; j++ {
		floats.Scale(1/norm, k.basis[j])
		next, column := k.vector(j+1, len(x)), make([]float64, j+1)
		if err := apply(next, k.basis[j]); err != nil {
			return 0, err
		}
		for i := range column {
			column[i] = vec.Dot(next, k.basis[i])
			vec.Axpy(next, -column[i], k.basis[i])
		}
		norm = math.Sqrt(vec.Dot(next, next))
		for i, r := range rotations {
			column[i], column[i+1] = r[0]*column[i]+r[1]*column[i+1], r[0]*column[i+1]-r[1]*column[i]
		}
		length := math.Hypot(column[j], norm)
		if !usable(length) {
			break
		}
		rotations = append(rotations, [2]float64{column[j] / length, norm / length})
		right = append(right, -rotations[j][1]*right[j])
		right[j], column[j] = rotations[j][0]*right[j], length
		columns = append(columns, column)
	}
	for j := len(columns) - 1; j >= 0; j-- {
		right[j] /= columns[j][j]
		vec.Axpy(right[:j], -right[j], columns[j][:j])
		vec.Axpy(x, right[j], k.basis[j])
	}
	return math.Abs(right[len(columns)]), nil
}
