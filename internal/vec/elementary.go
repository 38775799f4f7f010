package vec

import "math"

// The functions of this file are within a few units in the last place, and treat special values as package math does.

// Map sets dst to f of x.
func Map(dst, x []float64, f func(float64) float64) {
	for i, v := range x[:len(dst)] {
		dst[i] = f(v)
	}
}

// Exp sets dst to e^x.
func Exp(dst, x []float64) {
	if useAssembly {
		expSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, math.Exp)
}

// Log sets dst to the natural logarithm of x.
func Log(dst, x []float64) {
	if useAssembly {
		logSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, math.Log)
}

// Sinh sets dst to the hyperbolic sine of x.
func Sinh(dst, x []float64) {
	if useAssembly {
		sinhSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, math.Sinh)
}

// Cosh sets dst to the hyperbolic cosine of x.
func Cosh(dst, x []float64) {
	if useAssembly {
		coshSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, math.Cosh)
}

// Tanh sets dst to the hyperbolic tangent of x.
func Tanh(dst, x []float64) {
	if useAssembly {
		tanhSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, math.Tanh)
}

// Erf sets dst to the error function of x.
func Erf(dst, x []float64) {
	if useAssembly {
		erfSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, math.Erf)
}

// Erfcx sets dst to exp(x^2) erfc(x), which does not underflow for large x.
func Erfcx(dst, x []float64) {
	if useAssembly {
		erfcxSIMD(dst, x[:len(dst)])
		return
	}
	Map(dst, x, erfcx)
}

func erfcx(x float64) float64 {
	if x > 10 { // Laplace's continued fraction
		tail := x
		for k := 16.0; k > 0; k-- {
			tail = x + k/2/tail
		}
		return 1 / math.SqrtPi / tail
	}
	if x < -27 {
		return math.Inf(1)
	}
	square := float64(x * x)
	return math.Exp(square) * (1 + math.FMA(x, x, -square)) * math.Erfc(x)
}

// Pow sets dst to x^y.
func Pow(dst, x, y []float64) {
	if x, y = x[:len(dst)], y[:len(dst)]; useAssembly {
		powSIMD(dst, x, y)
		return
	}
	for i := range dst {
		dst[i] = math.Pow(x[i], y[i])
	}
}

// Atan2 sets dst to the angle of the point (x, y).
func Atan2(dst, y, x []float64) {
	if x, y = x[:len(dst)], y[:len(dst)]; useAssembly {
		atan2SIMD(dst, y, x)
		return
	}
	for i := range dst {
		dst[i] = math.Atan2(y[i], x[i])
	}
}

// SinCos sets sin and cos to the sine and cosine of x.
func SinCos(sin, cos, x []float64) {
	if cos, x = cos[:len(sin)], x[:len(sin)]; !useAssembly {
		for i, v := range x {
			sin[i], cos[i] = math.Sincos(v)
		}
		return
	}
	if sinCosSIMD(sin, cos, x) == 0 {
		return
	}
	for i, v := range sin {
		if math.Abs(v) > 2 { // an argument too big for the kernel
			sin[i], cos[i] = math.Sincos(v)
		}
	}
}
