package expr

import "math"

func logistic(x float64) float64 {
	if x < 0 {
		e := math.Exp(x)
		return e / (1 + e)
	}
	return 1 / (1 + math.Exp(-x))
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

// normInv returns a quantile of the standard normal law. It refines formula 26.2.22 of Abramowitz and Stegun by Halley's method,
// since math.Erfcinv loses the tails.
func normInv(p float64) float64 {
	const steps, center = 3, 0.25 // each step triples the digits; above the center, erf keeps more of them than erfc
	q := min(p, 1-p)
	switch q {
	case 0:
		return math.Copysign(infinity, p-0.5)
	case 0.5:
		return 0
	}
	t := math.Sqrt(-2 * math.Log(q))
	x := (2.30753+0.27061*t)/(1+(0.99229+0.04481*t)*t) - t
	for range steps {
		excess := math.Erfc(-x/math.Sqrt2)/2 - q
		if q > center {
			excess = math.Erf(x/math.Sqrt2)/2 + (0.5 - q)
		}
		root := math.Exp(x * x / 4) // its square may overflow
		newton := excess * root * root * (math.Sqrt2 * math.SqrtPi)
		x -= newton / (1 + x*newton/2)
	}
	return math.Copysign(x, p-0.5)
}

// gammaDip is where the gamma function is least among the positive numbers.
const gammaDip = 1.4616321449683623

// gamma and logGamma are NaN below 0, so that they have no poles to cross.
func gamma(x float64) float64 {
	if x < 0 {
		return math.NaN()
	}
	return math.Gamma(math.Abs(x))
}

func logGamma(x float64) float64 {
	if x < 0 {
		return math.NaN()
	}
	y, _ := math.Lgamma(x)
	return y
}

// isPolygammaOrder reports whether n is a whole number for which the series below is good. No derivative goes that high.
func isPolygammaOrder(n float64) bool {
	const highest = 8
	return n >= 0 && n <= highest && n == math.Floor(n)
}

// polygamma returns derivative n + 1 of logGamma, by the recurrence up to where the asymptotic series holds (Abramowitz and
// Stegun, 6.4.6 and 6.4.11).
func polygamma(x, n float64) float64 {
	const asymptotic = 20
	if !(x >= 0) || !isPolygammaOrder(n) {
		return math.NaN()
	}
	total, factorial := 0.0, math.Gamma(n+1)
	for x = math.Abs(x); x < asymptotic; x++ {
		total += factorial * math.Pow(x, -n-1)
	}
	if n == 0 {
		total -= math.Log(x)
	} else {
		total += factorial / n * math.Pow(x, -n)
	}
	total += factorial / 2 * math.Pow(x, -n-1)
	for i, bernoulli := range [...]float64{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66} {
		k := float64(2*i + 2)
		total += bernoulli * math.Gamma(k+n) / math.Gamma(k+1) * math.Pow(x, -k-n)
	}
	return -math.Pow(-1, n) * total
}
