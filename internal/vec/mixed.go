package vec

// The kernels of this file mix float32 and float64, at any length. The assembly takes whole groups of four,
// and the portable twin the rest.

// head returns how many of n entries the assembly takes.
func head(n int) int {
	if useAssembly {
		return n &^ 3
	}
	return 0
}

// Narrow rounds x into dst, and prefetches what lies ahead entries beyond dst.
func Narrow(dst []float32, x []float64, ahead int) {
	x = x[:len(dst)]
	k := head(len(dst))
	if k > 0 {
		narrowSIMD(dst[:k], &x[0], ahead)
	}
	narrowGo(dst[k:], x[k:])
}

func narrowGo(dst []float32, x []float64) {
	for i, v := range x {
		dst[i] = float32(v)
	}
}

// NarrowWhere sets dst to a*x where mask is not 0, and to 0 elsewhere. It returns the maximum norm of dst, or NaN.
func NarrowWhere(dst []float32, a float64, x []float64, mask []float32) (norm float32) {
	x, mask = x[:len(dst)], mask[:len(dst)]
	k := head(len(dst))
	if k > 0 {
		norm = narrowWhereSIMD(dst[:k], a, &x[0], &mask[0])
	}
	return larger(norm, narrowWhereGo(dst[k:], a, x[k:], mask[k:]))
}

func narrowWhereGo(dst []float32, a float64, x []float64, mask []float32) (norm float32) {
	for i, v := range x {
		if dst[i] = 0; mask[i] != 0 {
			dst[i] = float32(a * v)
			norm = larger(norm, dst[i])
		}
	}
	return norm
}

// AddWide adds a*x to dst, and returns the maximum norm of x, or NaN.
func AddWide(dst []float64, a float64, x []float32) (norm float32) {
	x = x[:len(dst)]
	k := head(len(dst))
	if k > 0 {
		norm = addWideSIMD(dst[:k], a, &x[0])
	}
	return larger(norm, addWideGo(dst[k:], a, x[k:]))
}

func addWideGo(dst []float64, a float64, x []float32) (norm float32) {
	for i, v := range x {
		dst[i] += a * float64(v)
		norm = larger(norm, v)
	}
	return norm
}

// Flux adds rate*(to - from) to dst.
func Flux[T float32 | float64](dst []float64, rate []T, to, from []float64) {
	rate, to, from = rate[:len(dst)], to[:len(dst)], from[:len(dst)]
	k := head(len(dst))
	if k > 0 {
		switch first := any(&rate[0]).(type) {
		case *float32:
			fluxNarrowSIMD(dst[:k], first, &to[0], &from[0])
		case *float64:
			fluxWideSIMD(dst[:k], first, &to[0], &from[0])
		}
	}
	fluxGo(dst[k:], rate[k:], to[k:], from[k:])
}

func fluxGo[T float32 | float64](dst []float64, rate []T, to, from []float64) {
	for i, r := range rate {
		dst[i] += float64(r) * (to[i] - from[i])
	}
}

// DotWide returns the inner product of x and y[:len(x)], formed in float64.
func DotWide(x, y []float32) (sum float64) {
	y = y[:len(x)]
	k := head(len(x)) &^ 15
	if k > 0 {
		sum = dotWideSIMD(x[:k], &y[0])
	}
	return sum + dotWideGo(x[k:], y[k:])
}

func dotWideGo(x, y []float32) (sum float64) {
	for i, v := range x {
		sum += float64(v) * float64(y[i])
	}
	return sum
}

// Combine sets dst to x + a*y.
func Combine(dst, x []float32, a float32, y []float32) {
	x, y = x[:len(dst)], y[:len(dst)]
	k := head(len(dst)) &^ 7
	if k > 0 {
		combineSIMD(dst[:k], &x[0], a, &y[0])
	}
	combineGo(dst[k:], x[k:], a, y[k:])
}

func combineGo(dst, x []float32, a float32, y []float32) {
	for i, v := range x {
		dst[i] = v + a*y[i]
	}
}
