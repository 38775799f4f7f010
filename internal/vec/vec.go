// Package vec holds the loops over slices that the solvers spend their time in.
// The destination comes first and sets the length; it may be the same slice as a source.
package vec

import "math"

// Make returns n zeros.
func Make[T float32 | float64 | int32](n int) []T { return make([]T, n) }

// Range returns the least and greatest entries of x: NaN if any entry is, and +Inf, -Inf if there are none.
func Range(x []float64) (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, v := range x {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

// Fill sets every entry of dst to a.
func Fill(dst []float64, a float64) {
	for i := range dst {
		dst[i] = a
	}
}

// Axpy adds a*x to dst.
func Axpy(dst []float64, a float64, x []float64) {
	for i := range dst {
		dst[i] += a * x[i]
	}
}

// Dot returns the inner product of x and y.
func Dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

func each(dst, x []float64, f func(float64) float64) {
	for i := range dst {
		dst[i] = f(x[i])
	}
}

// Exp sets dst to the exponential of x.
func Exp(dst, x []float64) { each(dst, x, math.Exp) }

// Log sets dst to the natural logarithm of x.
func Log(dst, x []float64) { each(dst, x, math.Log) }

// Tanh sets dst to the hyperbolic tangent of x.
func Tanh(dst, x []float64) { each(dst, x, math.Tanh) }

// Erf sets dst to the error function of x.
func Erf(dst, x []float64) { each(dst, x, math.Erf) }

// Erfc sets dst to 1 - erf(x).
func Erfc(dst, x []float64) { each(dst, x, math.Erfc) }

// SinCos sets sin and cos to the sine and cosine of x.
func SinCos(sin, cos, x []float64) {
	for i := range sin {
		sin[i], cos[i] = math.Sincos(x[i])
	}
}

// Pow sets dst to x^y.
func Pow(dst, x, y []float64) {
	for i := range dst {
		dst[i] = math.Pow(x[i], y[i])
	}
}
