package main

import (
	"math"
	"math/big"
)

// The coefficients of the elementary functions are fitted here, in arithmetic wide enough for their series to cancel.

type precise struct{ *big.Float }

const preciseBits = 600

func exactly(x float64) precise { return precise{big.NewFloat(x).SetPrec(preciseBits)} }

func (a precise) plus(b precise) precise  { return precise{new(big.Float).Add(a.Float, b.Float)} }
func (a precise) minus(b precise) precise { return precise{new(big.Float).Sub(a.Float, b.Float)} }
func (a precise) times(b precise) precise { return precise{new(big.Float).Mul(a.Float, b.Float)} }
func (a precise) over(b precise) precise  { return precise{new(big.Float).Quo(a.Float, b.Float)} }

func (a precise) rounded() float64 {
	x, _ := a.Float64()
	return x
}

// parts returns n float64 that add up to a, the largest first.
func (a precise) parts(n int) []float64 {
	parts := make([]float64, n)
	for i := range parts {
		parts[i] = a.rounded()
		a = a.minus(exactly(parts[i]))
	}
	return parts
}

// series sums a power series in x. The coefficient of x^k is that of x^(k-1) times ratio(k), a fraction of integers.
func series(first, x precise, ratio func(k float64) (num, den float64)) precise {
	sum, term := first, first
	for k := 1.0; k < 1000; k++ {
		num, den := ratio(k)
		term = term.times(x).times(exactly(num)).over(exactly(den))
		sum = sum.plus(term)
	}
	return sum
}

func fraction(num, den float64) precise { return exactly(num).over(exactly(den)) }

// atanhTail returns the sum of z^k / (2k + first): with first = 1 it is atanh(s)/s at z = s^2.
func atanhTail(first float64, z precise) precise {
	return series(fraction(1, first), z, func(k float64) (float64, float64) { return 2*k + first - 2, 2*k + first })
}

// preciseLn2 is 2 atanh(1/3).
func preciseLn2() precise { return fraction(2, 3).times(atanhTail(1, fraction(1, 9))) }

// precisePi is 6 atan(1/sqrt(3)).
func precisePi() precise { return exactly(12).sqrt().times(atanhTail(1, fraction(-1, 3))) }

func (a precise) sqrt() precise { return precise{new(big.Float).Sqrt(a.Float)} }

// fit returns the coefficients, the constant first, of the polynomial that meets f at the Chebyshev points of [lo, hi].
func fit(degree int, lo, hi float64, f func(precise) precise) []float64 {
	n := degree + 1
	x, c := make([]precise, n), make([]precise, n)
	for i := range x {
		node := (lo+hi)/2 + (hi-lo)/2*math.Cos(math.Pi*(float64(i)+0.5)/float64(n))
		x[i] = exactly(float64(float32(node))) // rounded, so that the output does not depend on the host's cosine
		c[i] = f(x[i])
	}
	for k := 1; k < n; k++ { // divided differences
		for i := n - 1; i >= k; i-- {
			c[i] = c[i].minus(c[i-1]).over(x[i].minus(x[i-k]))
		}
	}
	for k := n - 2; k >= 0; k-- { // from Newton's form to powers
		for i := k; i < n-1; i++ {
			c[i] = c[i].minus(x[k].times(c[i+1]))
		}
	}
	out := make([]float64, n)
	for i := range out {
		out[i] = c[i].rounded()
	}
	return out
}

// preciseErfcx returns exp(x^2) erfc(x) for x >= 0: by its power series, or far out by Laplace's continued fraction.
func preciseErfcx(x precise) precise {
	rootPi, z := precisePi().sqrt(), x.times(x)
	if x.rounded() < 8 {
		exp := series(exactly(1), z, func(k float64) (float64, float64) { return 1, k })
		return exp.minus(series(x.plus(x), z, func(k float64) (float64, float64) { return 2, 2*k + 1 }).over(rootPi))
	}
	tail := x
	for k := 300.0; k > 0; k-- {
		tail = x.plus(exactly(k / 2).over(tail))
	}
	return exactly(1).over(tail.times(rootPi))
}
