package examples_test

import (
	"math"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"
)

// roots returns the solutions of a p² + b p = c, the lower first.
func roots(a, b, c float64) (lo, hi float64) {
	d := math.Sqrt(b*b + 4*a*c)
	return (-b - d) / (2 * a), (-b + d) / (2 * a)
}

// bisect returns the point between lo and hi at which below stops holding.
func bisect(lo, hi float64, below func(float64) bool) float64 {
	for range 40 {
		if mid := (lo + hi) / 2; below(mid) {
			lo = mid
		} else {
			hi = mid
		}
	}
	return lo
}

func integral(f func(float64) float64, lo, hi float64) float64 {
	return quad.Fixed(f, lo, hi, 100, nil, 0)
}

func disc() float64 {
	const variance = 0.7 * 0.7
	bessel := func(r float64) float64 {
		return integral(func(a float64) float64 { return math.Exp(math.Sqrt2 / variance * r * math.Cos(a)) }, 0, math.Pi)
	}
	return -variance * math.Log(bessel(0.3)/bessel(1))
}

func merton() float64 {
	const gamma, rho, r, mu, sigma, w = 3.0, 0.04, 0.02, 0.08, 0.2, 100.0
	const share = (mu - r) / (gamma * sigma * sigma)
	const m = (rho + (gamma-1)*(r+share*(mu-r)/2)) / gamma
	return math.Pow(m, -gamma) * math.Pow(w, 1-gamma) / (1 - gamma)
}

func ramsey() float64 {
	const alpha, delta, rho = 0.36, 0.08, 0.04
	return math.Pow((rho+(1-alpha)*delta)/alpha, -alpha) * (1/(1-alpha) + 1/rho)
}

func sethi() float64 {
	const effect, decay, margin, rho, x = 0.5, 0.1, 2, 0.05, 0.2
	_, m := roots(effect*effect/4, rho+decay, margin)
	return m*x + m*m*effect*effect/(4*rho)
}

func leland() float64 {
	const r, sigma, payout, tax, coupon, assets = 0.06, 0.2, 0.03, 0.35, 6.5, 100.0
	const debt = (1 - tax) * coupon / r
	p, _ := roots(sigma*sigma/2, r-payout-sigma*sigma/2, r)
	barrier := debt * p / (p - 1)
	return assets - debt + (debt-barrier)*math.Pow(assets/barrier, p)
}

// dividends joins A (exp(q x) - exp(p x)) to most/r + exp(s (x - b))/s at the threshold b, where both have the slope 1.
func dividends() float64 {
	const mu, sigma, most, r, start = 1, 1.5, 2, 0.1, 2
	p, q := roots(sigma*sigma/2, mu, r)
	s, _ := roots(sigma*sigma/2, mu-most, r)
	lower := func(x, b float64) float64 {
		return (math.Exp(q*x) - math.Exp(p*x)) / (q*math.Exp(q*b) - p*math.Exp(p*b))
	}
	return lower(start, bisect(0, 20, func(b float64) bool { return lower(b, b) < most/r+1/s }))
}

func bond() float64 {
	const kappa, theta, sigma, r, maturity = 0.3, 0.05, 0.2, 0.03, 10
	h := math.Sqrt(kappa*kappa + 2*sigma*sigma)
	d := 2*h + (kappa+h)*math.Expm1(h*maturity)
	return math.Pow(2*h*math.Exp((kappa+h)*maturity/2)/d, 2*kappa*theta/(sigma*sigma)) * math.Exp(-2*math.Expm1(h*maturity)/d*r)
}

// shiryaev integrates the slope that stays bounded at p = 0, from the start to where it is -1.
func shiryaev() float64 {
	const lambda, halfSignal2, delay, start = 0.1, 0.5, 0.2, 0.1
	exponent := func(p float64) float64 { return lambda / halfSignal2 * (math.Log(p/(1-p)) - 1/p) }
	slope := func(p float64) float64 {
		return -delay / halfSignal2 * integral(func(q float64) float64 {
			return math.Exp(exponent(q)-exponent(p)) / (q * (1 - q) * (1 - q))
		}, 0, p)
	}
	alarm := bisect(start, 1, func(p float64) bool { return slope(p) > -1 })
	return 1 - alarm - integral(slope, start, alarm)
}

// manyStates uses that |W(1)|² has a chi-squared law.
func manyStates(n float64) float64 {
	law := distuv.ChiSquared{K: n}
	return -math.Log(integral(func(s float64) float64 { return law.Prob(s) * 2 / (1 + 2*s) }, 0, 2*n+50))
}

// zermelo finds the first time at which no line separates the island from all that the boat can reach. In the direction
// (p, q), steering adds at most the integral of |(p, q - p s)| over the time s that is left.
func zermelo() float64 {
	const x, y, radius, directions = 3.66, -1.86, 0.5, 4000
	area := func(p, u float64) float64 { return (u*math.Hypot(p, u) + p*p*math.Asinh(u/math.Abs(p))) / 2 }
	return bisect(0, 10, func(t float64) bool {
		for k := range directions {
			q, p := math.Sincos(2 * math.Pi * (float64(k) + 0.5) / directions)
			if p*(x-y*t)+q*y-(area(p, q)-area(p, q-p*t))/p > radius {
				return true
			}
		}
		return false
	})
}
