package statistic

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// A Sample is a law of one number, in parts whose masses add up to 1. Each is spread evenly over a width around its value.
type Sample []Part

// A Part of no width is an atom.
type Part struct{ Value, Mass, Width float64 }

// massRounding is how far a sum of masses may fall short of the share that it stands for.
const massRounding = 1e-12

// Below returns the mass at or below x.
func (s Sample) Below(x float64) (mass float64) {
	for _, p := range s {
		if above := x - p.Value + p.Width/2; above >= p.Width {
			mass += p.Mass
		} else if above > 0 {
			mass += p.Mass * above / p.Width
		}
	}
	return mass
}

// Quantile returns the least x with that share of the mass at or below it. It bisects the numbers in the order of their bits,
// which finds an atom exactly, at any scale.
func (s Sample) Quantile(share float64) float64 {
	number := func(rank int64) float64 {
		return math.Copysign(math.Float64frombits(uint64(max(rank, -rank))), float64(rank))
	}
	hi := int64(math.Float64bits(math.MaxFloat64))
	for lo := -hi; lo+1 < hi; {
		if middle := lo>>1 + hi>>1 + lo&hi&1; s.Below(number(middle)) >= share-massRounding {
			hi = middle
		} else {
			lo = middle
		}
	}
	return number(hi)
}

// A Lorenz curve gives the share of a total that is held by each share of the mass, the poorest first. It is linear between its points.
type Lorenz struct{ Mass, Held []float64 }

// Lorenz returns that of the sample, or nil if its mean is not positive. It sorts the parts.
func (s Sample) Lorenz() *Lorenz {
	slices.SortFunc(s, func(a, b Part) int { return cmp.Compare(a.Value, b.Value) })
	l := &Lorenz{make([]float64, len(s)+1), make([]float64, len(s)+1)}
	for i, p := range s {
		l.Mass[i+1], l.Held[i+1] = l.Mass[i]+p.Mass, l.Held[i]+p.Mass*p.Value
	}
	total := l.Held[len(s)]
	if !(total > 0) {
		return nil
	}
	for i := range l.Held {
		l.Held[i] /= total
	}
	return l
}

// At returns the share that is held by a share of the mass.
func (l *Lorenz) At(mass float64) float64 {
	i := min(max(sort.SearchFloat64s(l.Mass, mass), 1), len(l.Mass)-1)
	if l.Mass[i] == l.Mass[i-1] {
		return l.Held[i]
	}
	return l.Held[i-1] + (l.Held[i]-l.Held[i-1])*(mass-l.Mass[i-1])/(l.Mass[i]-l.Mass[i-1])
}

// Gini returns twice the area between the curve and the diagonal.
func (l *Lorenz) Gini() float64 {
	gini := 1.0
	for i := 1; i < len(l.Mass); i++ {
		gini -= (l.Mass[i] - l.Mass[i-1]) * (l.Held[i] + l.Held[i-1])
	}
	return gini
}
