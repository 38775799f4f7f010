// Package axis places the nodes along one state, and the steps along time.
package axis

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/problem"
)

// A Spacing maps a state x to a coordinate η in which nodes are even. That is x itself, or log x, or, where nodes should
// gather at a center, a stretching of either that has spacing Width·dη there and grows away from it.
type Spacing struct {
	Log           bool // of the distance from Origin
	Origin        float64
	Center, Width float64    // in x or log x; a Width of 0 means no stretching
	Span          [2]float64 // in η
	Core          [2]float64 // the Span before any cut moved
	Ends          [2]float64 // in x, where the model fixes an end; NaN at a cut
	Fold          float64    // the distance in x or log x over which payoffs grow about e-fold; 0 if they grow more slowly
	Periodic      bool
	Pins          []float64 // in x, ascending: points that must be nodes

	clusters []cluster
	length   float64 // of the core, in η before any cluster was added
}

// A cluster adds nodes whose density falls as the inverse of the distance from a center, down to a width.
// Both are in the stretched coordinate. With no width it falls as the inverse of the root, so that nodes are quadratic.
type cluster struct{ center, width float64 }

const (
	// foldsPerUnit caps the stretching per unit of η, so that a wider box never takes the value up by many decades.
	foldsPerUnit = 1.5
	// clusterWidths is the number of widths in a bounded range whose nodes gather on the model's `cluster`.
	clusterWidths = 16
	// clusterWeight is the share of the core's nodes that a cluster adds on each side for each e-fold of distance.
	clusterWeight = 0.125
	// rootWeight is the share of the core's nodes that a cluster of no width adds.
	rootWeight = 0.7
	// fewestUnits is the least length in η of a range with a cut.
	fewestUnits = 2
)

// Scale returns a Spacing that knows only whether a state is spaced geometrically. It is if the model says so, or if its
// lower end is finite and yet never reached.
func Scale(s problem.State) Spacing {
	if !s.Log && s.Ends[0].Kind == problem.Open && !math.IsInf(s.Range[0], 0) {
		return Spacing{Log: true, Origin: s.Range[0]}
	}
	return Spacing{Log: s.Log}
}

// An Extent says where an unbounded state matters. Its lengths are in x, or in log x.
type Extent struct {
	Focus  [2]float64 // where nodes gather
	Spread float64    // the least width of that gathering
	Reach  float64    // from Focus to the first cuts
	Fold   float64    // as in a Spacing
}

// New spaces a state. A bounded one needs no Extent.
func New(s problem.State, e Extent) Spacing {
	r := Scale(s)
	r.Fold, r.Ends, r.Periodic = e.Fold, s.Range, s.Ends[0].Kind == problem.Periodic
	for side, end := range s.Ends {
		if end.Kind == problem.Open {
			r.Ends[side] = math.NaN()
		}
	}
	switch {
	case s.Unbounded() && s.Cluster != nil:
		r.Center, r.Width = r.Flat(*s.Cluster), max((e.Focus[1]-e.Focus[0])/2, e.Spread)/2
	case s.Unbounded():
		r.Center, r.Width = (e.Focus[0]+e.Focus[1])/2, max((e.Focus[1]-e.Focus[0])/2, e.Spread)
	case s.Cluster != nil:
		r.Center, r.Width = r.Flat(*s.Cluster), (r.Flat(s.Range[1])-r.Flat(s.Range[0]))/clusterWidths
	}
	r.cover([2]float64{r.Raise(e.Focus[0] - e.Reach), r.Raise(e.Focus[1] + e.Reach)})
	r.length = r.Span[1] - r.Span[0]
	return r
}

// cover sets the span and the core, with the cuts at or beyond two points.
func (r *Spacing) cover(cuts [2]float64) {
	for side, x := range cuts {
		if !r.Open(side) {
			x = r.Ends[side]
		}
		r.Span[side] = r.Eta(x)
	}
	// A whole number of units keeps the nodes in place when a cut moves.
	switch length := math.Ceil(max(r.Span[1]-r.Span[0], fewestUnits)); {
	case r.Open(0) && r.Open(1):
		r.Span = [2]float64{math.Floor(r.Span[0]), math.Ceil(r.Span[1])}
	case r.Open(1):
		r.Span[1] = r.Span[0] + length
	case r.Open(0):
		r.Span[0] = r.Span[1] - length
	}
	r.Core = r.Span
}

// Clustered returns the spacing with more nodes in and around each of some short intervals of x.
func (r Spacing) Clustered(intervals [][2]float64) Spacing {
	if len(intervals) == 0 {
		return r
	}
	cuts := [2]float64{r.At(r.Span[0]), r.At(r.Span[1])}
	for _, x := range intervals {
		lo, hi := r.stretch(x[0]), r.stretch(x[1])
		r.clusters = append(r.clusters[:len(r.clusters):len(r.clusters)], cluster{(lo + hi) / 2, (hi - lo) / 2})
	}
	r.cover(cuts)
	return r
}

// EndingAt returns the spacing with the ends that the model fixes moved to those of another range.
func (r Spacing) EndingAt(ends [2]float64) Spacing {
	for side, x := range ends {
		if !r.Open(side) && x != r.Ends[side] {
			at := r.stretch(r.Ends[side])
			r.clusters = slices.Clone(r.clusters)
			for k, c := range r.clusters {
				if c.center == at {
					r.clusters[k].center = r.stretch(x)
				}
			}
			r.Ends[side], r.Span[side], r.Core[side] = x, r.Eta(x), r.Eta(x)
		}
	}
	return r
}

// Holding returns the spacing with its cuts at least a unit beyond each of some points.
func (r Spacing) Holding(points []float64) Spacing {
	for _, x := range points {
		for side := range r.Span {
			out := float64(2*side - 1)
			if r.Open(side) {
				r.Span[side] += out * max(math.Ceil(out*(r.Eta(x)-r.Span[side])+1), 0)
			}
		}
	}
	return r
}

// Spread turns shares of the core into points, in place.
func (r Spacing) Spread(shares []float64) []float64 {
	for k, share := range shares {
		shares[k] = r.At(r.Core[0] + share*(r.Core[1]-r.Core[0]))
	}
	return shares
}

// Flat maps x to the coordinate in which nodes are even before stretching.
func (r Spacing) Flat(x float64) float64 {
	if r.Log {
		return math.Log(x - r.Origin)
	}
	return x
}

// Raise undoes Flat.
func (r Spacing) Raise(y float64) float64 {
	if r.Log {
		return r.Origin + math.Exp(y)
	}
	return y
}

// stretch maps x to η as it is without clusters.
func (r Spacing) stretch(x float64) float64 {
	y := r.Flat(x)
	switch {
	case r.Width == 0:
		return y
	case r.Fold > 0:
		limit := max(foldsPerUnit*r.Fold, r.Width)
		return asinhOfSinh(limit/r.Width, (y-r.Center)/limit)
	}
	return math.Asinh((y - r.Center) / r.Width)
}

// unstretch undoes stretch.
func (r Spacing) unstretch(eta float64) float64 {
	switch {
	case r.Width == 0:
		return r.Raise(eta)
	case r.Fold > 0:
		limit := max(foldsPerUnit*r.Fold, r.Width)
		return r.Raise(r.Center + limit*asinhOfSinh(r.Width/limit, eta))
	}
	return r.Raise(r.Center + r.Width*math.Sinh(eta))
}

// asinhOfSinh returns asinh(k·sinh z) without overflow.
func asinhOfSinh(k, z float64) float64 {
	const linearFrom = 300
	if math.Abs(z) > linearFrom {
		return z + math.Copysign(1, z)*math.Log(k)
	}
	return math.Asinh(k * math.Sinh(z))
}

// gather adds the clusters to a stretched coordinate, and returns the derivative too. What each adds is bounded.
func (r Spacing) gather(z float64) (eta, slope float64) {
	eta, slope = z, 1
	weight := clusterWeight * r.length / math.Sqrt(float64(max(len(r.clusters), 1)))
	for _, c := range r.clusters {
		d, outer := z-c.center, max(r.length/4, c.width)
		if c.width == 0 {
			root := math.Sqrt(math.Abs(d) / (math.Abs(d) + outer))
			eta, slope = eta+rootWeight*r.length*math.Copysign(root, d), slope+rootWeight*r.length*outer/(2*root*(math.Abs(d)+outer)*(math.Abs(d)+outer))
			continue
		}
		eta += weight * (math.Asinh(d/c.width) - math.Asinh(d/outer))
		slope += weight * (1/math.Hypot(d, c.width) - 1/math.Hypot(d, outer))
	}
	return eta, slope
}

// Eta maps x to η.
func (r Spacing) Eta(x float64) float64 {
	eta, _ := r.gather(r.stretch(x))
	return eta
}

// At maps η to x.
func (r Spacing) At(eta float64) float64 { return r.unstretch(r.ungather(eta, eta)) }

// ungather undoes gather by Newton's method from a guess z, kept within a bracket. The slope of gather is at least 1.
func (r Spacing) ungather(eta, z float64) float64 {
	const steps, settled = 200, 1e-9 // a step this small in η leaves an error of its square
	if len(r.clusters) == 0 {
		return eta
	}
	at, slope := r.gather(z)
	lo, hi, miss := z-2*math.Abs(at-eta), z+2*math.Abs(at-eta), math.Inf(1)
	for range steps {
		if math.Abs(at-eta) < settled*r.length {
			return z - (at-eta)/slope
		}
		if at < eta {
			lo = z
		} else {
			hi = z
		}
		next := z - (at-eta)/slope
		if !(lo < next && next < hi) || math.Abs(at-eta) > miss/2 { // it must at least halve the miss, or bisect
			next = (lo + hi) / 2
		}
		if next == z {
			break
		}
		z, miss = next, math.Abs(at-eta)
		at, slope = r.gather(z)
	}
	return z
}

// Open reports whether an end is a cut.
func (r Spacing) Open(side int) bool { return math.IsNaN(r.Ends[side]) }

// boundedUnits is the length that a bounded range with no clusters counts for, beside the units by which cuts move.
const boundedUnits = 4

// Units returns the length of the span, in the steps by which a cut moves.
func (r Spacing) Units() int {
	length := r.Span[1] - r.Span[0]
	if !r.Open(0) && !r.Open(1) {
		length *= boundedUnits / r.length
	}
	return int(math.Round(length))
}
