package vec

import "math"

// Largest returns the greatest absolute entry of x: NaN if any entry is, and 0 if there are none.
func Largest(x []float64) float64 {
	lo, hi := Range(x)
	return max(-lo, hi, 0)
}

// Range returns the least and greatest entries of x: NaN if any entry is, and +Inf, -Inf if there are none.
func Range(x []float64) (lo, hi float64) {
	if useAssembly {
		return rangeSIMD(x)
	}
	return rangeGo(x)
}

func rangeGo(x []float64) (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, v := range x {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

// Fill sets every entry of dst to a.
func Fill(dst []float64, a float64) {
	if useAssembly {
		fillSIMD(dst, a)
		return
	}
	fillGo(dst, a)
}

func fillGo(dst []float64, a float64) {
	for i := range dst {
		dst[i] = a
	}
}

// Axpy adds a*x to dst.
func Axpy(dst []float64, a float64, x []float64) {
	if x = x[:len(dst)]; useAssembly {
		axpySIMD(dst, a, x)
		return
	}
	axpyGo(dst, a, x)
}

func axpyGo(dst []float64, a float64, x []float64) {
	for i, v := range x {
		dst[i] += a * v
	}
}

// Dot returns the inner product of x and y[:len(x)].
func Dot(x, y []float64) float64 {
	if y = y[:len(x)]; useAssembly {
		return dotSIMD(x, y)
	}
	return dotGo(x, y)
}

func dotGo(x, y []float64) (sum float64) {
	for i, v := range x {
		sum += v * y[i]
	}
	return sum
}
