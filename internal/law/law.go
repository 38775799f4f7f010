// Package law holds the probability laws of shocks: their atoms or densities, rules that integrate over them, and draws.
package law

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Law is that of one random number. It is safe for concurrent use.
type Law struct {
	atoms      *Rule // nil if the law has a density
	cumulative []float64

	// A law with a density is that of value(z), where z has a density in proportion to exp(logDensity(z)) on the span.
	// The mass beyond the span is below tailMass. In z the density is smooth, and its width is about 1.
	span                     [2]float64
	value, place, logDensity func(float64) float64
	draw                     func(*rand.Rand) float64

	support  [2]float64
	mean, sd float64 // of the number, or if it is lognormal, of its logarithm
	log      bool
	rules    sync.Map
}

const (
	// tailMass is the probability that a law leaves out on each side.
	tailMass = 1e-15
	// normalSpan is the number of standard deviations beyond which a normal law has less than that.
	normalSpan = 8
)

// Finite returns the law on some values, with probabilities in proportion to the weights.
func Finite(values, weights []float64) *Law {
	l, total := &Law{atoms: &Rule{}}, floats.Sum(weights)
	for i, x := range values {
		if weights[i] > 0 {
			l.atoms.Values, l.atoms.Weights = append(l.atoms.Values, x), append(l.atoms.Weights, weights[i]/total)
		}
	}
	values, weights = l.atoms.Values, l.atoms.Weights
	l.support, l.mean = [2]float64{slices.Min(values), slices.Max(values)}, floats.Dot(values, weights)
	for i, x := range values {
		l.sd = math.Hypot(l.sd, (x-l.mean)*math.Sqrt(weights[i]))
	}
	l.cumulative = floats.CumSum(make([]float64, len(weights)), weights)
	return l
}

func certain(x float64) *Law { return Finite([]float64{x}, []float64{1}) }

// Poisson returns that law.
func Poisson(mean float64) *Law {
	if mean == 0 {
		return certain(0)
	}
	var values, weights []float64
	for k := max(math.Floor(mean-2*normalSpan*math.Sqrt(mean)), 0); ; k++ {
		if p := (distuv.Poisson{Lambda: mean}).Prob(k); p > tailMass {
			values, weights = append(values, k), append(weights, p)
		} else if k > mean {
			break
		}
	}
	return Finite(values, weights)
}

// Normal returns that law.
func Normal(mean, sd float64) *Law {
	if sd == 0 {
		return certain(mean)
	}
	return &Law{
		span: [2]float64{-normalSpan, normalSpan}, support: [2]float64{mean - normalSpan*sd, mean + normalSpan*sd}, mean: mean, sd: sd,
		value:      func(z float64) float64 { return mean + sd*z },
		place:      func(x float64) float64 { return (x - mean) / sd },
		logDensity: func(z float64) float64 { return -z * z / 2 },
		draw:       func(r *rand.Rand) float64 { return mean + sd*r.NormFloat64() },
	}
}

// Lognormal returns the law of the exponential of a normal number.
func Lognormal(mean, sd float64) *Law {
	if sd == 0 {
		return certain(math.Exp(mean))
	}
	l, of := Normal(mean, sd), Normal(mean, sd)
	l.span[1] += sd // where the mean of the number itself comes from
	l.support, l.log = [2]float64{0, math.Exp(of.value(l.span[1]))}, true
	l.value = func(z float64) float64 { return math.Exp(of.value(z)) }
	l.place = func(x float64) float64 { return of.place(math.Log(max(x, 0))) }
	l.draw = func(r *rand.Rand) float64 { return math.Exp(of.draw(r)) }
	return l
}

// Uniform returns that law.
func Uniform(lo, hi float64) *Law {
	if lo == hi {
		return certain(lo)
	}
	return &Law{
		span: [2]float64{0, 1}, support: [2]float64{lo, hi}, mean: (lo + hi) / 2, sd: (hi - lo) / math.Sqrt(12),
		value:      func(z float64) float64 { return lo + (hi-lo)*z },
		place:      func(x float64) float64 { return (x - lo) / (hi - lo) },
		logDensity: func(float64) float64 { return 0 },
		draw:       func(r *rand.Rand) float64 { return lo + (hi-lo)*r.Float64() },
	}
}

// Gamma returns that law. With a shape of 1 it is exponential.
//
// Its z is a root of the number, whose density has no pole or cusp at 0, and whose tail is not long.
func Gamma(shape, scale float64) *Law {
	if shape == 0 || scale == 0 {
		return certain(0)
	}
	power := max(2, math.Ceil(2*shape)/shape) // makes the density's power of z whole, where that is small
	root := func(x float64) float64 { return math.Pow(x, 1/power) }
	l := &Law{
		mean: shape * scale, sd: math.Sqrt(shape) * scale,
		value:      func(z float64) float64 { return scale * math.Pow(z, power) },
		place:      func(x float64) float64 { return root(max(x/scale, 0)) },
		logDensity: func(z float64) float64 { return (shape*power-1)*math.Log(z/root(shape)) - (math.Pow(z, power) - shape) },
		draw:       func(r *rand.Rand) float64 { return distuv.Gamma{Alpha: shape, Beta: 1 / scale, Src: r}.Rand() },
	}
	// The tail is kept far enough out for the mean of an exponential that grows half as fast as the density falls.
	l.span = [2]float64{root(max(shape-2*normalSpan*math.Sqrt(shape), 0)), root(mathext.GammaIncRegCompInv(shape, tailMass*tailMass))}
	l.support[1] = l.value(l.span[1])
	return l
}

// Continuous reports whether the law has a density.
func (l *Law) Continuous() bool { return l.atoms == nil }

// Support returns the least and the greatest value that the number can take. A tail with no end is cut where its mass is gone.
func (l *Law) Support() [2]float64 { return l.support }

// Typical returns a value that lies a number of standard deviations from the middle, and within the Support.
func (l *Law) Typical(deviations float64) float64 {
	x := l.mean + deviations*l.sd
	if l.log {
		x = math.Exp(x)
	}
	return min(max(x, l.support[0]), l.support[1])
}

// Draw returns a random number of the law.
func (l *Law) Draw(r *rand.Rand) float64 {
	if l.atoms == nil {
		return l.draw(r)
	}
	return l.atoms.Values[min(sort.SearchFloat64s(l.cumulative, r.Float64()), len(l.cumulative)-1)]
}

// Rouwenhorst returns the n values and the transition matrix of a chain with the mean, variance and persistence of
// y' = persistence·y + sd·ε (Kopecky and Suen, Rev. Econ. Dyn. 13, 2010). It is the sum of n - 1 chains of two values.
func Rouwenhorst(persistence, sd float64, n int) (values []float64, probabilities [][]float64) {
	stay, reach := (1+persistence)/2, sd*math.Sqrt(float64(n-1)/(1-persistence*persistence))
	for high := range n {
		values = append(values, reach*float64(2*high-(n-1))/float64(n-1))
		row := append(make([]float64, 0, n), 1) // the law of how many of the chains so far are high next
		for k := range n - 1 {
			up := 1 - stay
			if k < high {
				up = stay
			}
			row = append(row, 0)
			for j := k + 1; j > 0; j-- {
				row[j] = row[j]*(1-up) + row[j-1]*up
			}
			row[0] *= 1 - up
		}
		probabilities = append(probabilities, row)
	}
	return values, probabilities
}
