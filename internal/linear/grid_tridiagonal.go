package linear

import "github.com/lehr-solver/lehr/internal/vec"

// tridiagonal is the elimination of banded for a single line. It works from both ends toward the middle row,
// because each step waits for a division, and two independent ones take no longer than one.
type tridiagonal struct {
	lower, upper, kill []float64 // the matrix
	inverse, y         []float64
}

func newTridiagonal(lower, upper, kill []float64) *tridiagonal {
	return &tridiagonal{lower, upper, kill, vec.Make[float64](len(kill)), vec.Make[float64](len(kill))}
}

func (t *tridiagonal) factor() {
	n := len(t.kill)
	lower, upper, kill, inverse := t.lower[:n], t.upper[:n], t.kill, t.inverse[:n]
	left, right := 1.0, 1.0 // the chance of ending before the next row inward is reached
	i, j := 0, n-1
	for ; i+1 < j; i, j = i+1, j-1 {
		a, b := lower[i]*left, upper[j]*right
		inverse[i], left = invert(kill[i]+upper[i]+a, kill[i]+a)
		inverse[j], right = invert(kill[j]+lower[j]+b, kill[j]+b)
	}
	if i < j {
		lost := kill[i] + lower[i]*left
		inverse[i], left = invert(lost+upper[i], lost)
	}
	inverse[j], _ = invert(kill[j]+lower[j]*left+upper[j]*right, 0)
}

// solve returns A⁻¹b, which is valid until the next call.
func (t *tridiagonal) solve(b []float64, transpose bool) []float64 {
	n := len(t.kill)
	inverse, y := t.inverse[:n], t.y[:n]
	for i, v := range b[:n] {
		if y[i] = 0; inverse[i] != 0 {
			y[i] = v * inverse[i]
		}
	}
	// Row i+1 takes down[i] times row i, and row i takes up[i] times row i+1.
	down, up := t.lower[1:n], t.upper[:n-1]
	if transpose {
		down, up = up, down
	}
	middle := n / 2
	left, right := y[0], y[n-1]
	for i, j := 1, n-2; i < middle; i, j = i+1, j-1 {
		left = y[i] + down[i-1]*inverse[i]*left
		if y[i] = left; j > middle {
			right = y[j] + up[j]*inverse[j]*right
			y[j] = right
		}
	}
	if middle > 0 {
		y[middle] += down[middle-1] * inverse[middle] * left
	}
	if middle < n-1 {
		y[middle] += up[middle] * inverse[middle] * right
	}
	left, right = y[middle], y[middle]
	for i, j := middle-1, middle+1; i >= 0; i, j = i-1, j+1 {
		left = y[i] + up[i]*inverse[i]*left
		if y[i] = left; j < n {
			right = y[j] + down[j-1]*inverse[j]*right
			y[j] = right
		}
	}
	return y
}
