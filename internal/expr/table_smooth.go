package expr

import (
	"math"
	"math/bits"
)

// monotoneSlopes fills in the slopes of the monotone cubic through the values y: weighted harmonic means of the secants (Fritsch
// and Butland, SIAM J. Sci. Stat. Comput. 5, 1984), and at each end a three-point formula that is cut to keep the shape.
// Both y and slopes have their elements a stride apart.
func monotoneSlopes(slopes, y, x []float64, stride int) {
	n := len(x)
	if n == 1 {
		return
	}
	width := func(cell int) float64 { return x[cell+1] - x[cell] }
	secant := func(cell int) float64 { return (y[(cell+1)*stride] - y[cell*stride]) / width(cell) }
	for i := 1; i < n-1; i++ {
		if left, right := secant(i-1), secant(i); sign(left)*sign(right) > 0 {
			a, b := 2*width(i)+width(i-1), width(i)+2*width(i-1)
			slopes[i*stride] = (a + b) / (a/left + b/right)
		}
	}
	end := func(cell, next int) float64 {
		own := secant(cell)
		slope := own + (own-secant(next))*width(cell)/(width(cell)+width(next))
		return min(max(slope, min(3*own, 0)), max(3*own, 0))
	}
	slopes[0], slopes[(n-1)*stride] = end(0, min(1, n-2)), end(n-2, max(n-3, 0))
}

// A hermiteGrid holds the values of a table and their mixed derivatives at its knots.
type hermiteGrid struct {
	knots               [][]float64
	jets                [][]float64 // by the set of axes along which they are differentiated, as bits
	strides, netStrides [MaxArity]int
}

// monotoneNet returns the Bernstein coefficients of a piecewise cubic with continuous slopes through the values. It is monotone
// along each edge of a cell, and stays within the values at the cell's corners.
func monotoneNet(knots [][]float64, values []float64) []float64 {
	h := hermiteGrid{knots: knots, jets: [][]float64{values}}
	size, netSize := 1, 1
	for k := len(knots) - 1; k >= 0; k-- {
		h.strides[k], h.netStrides[k] = size, netSize
		size, netSize = size*len(knots[k]), netSize*(3*len(knots[k])-2)
	}
	for k, x := range knots {
		for _, jet := range h.jets[:1<<k] {
			slopes := make([]float64, size)
			for first := range size {
				if first/h.strides[k]%len(x) == 0 {
					monotoneSlopes(slopes[first:], jet[first:], x, h.strides[k])
				}
			}
			h.jets = append(h.jets, slopes)
		}
	}
	net := make([]float64, netSize)
	var around []controlPoint
	for node, value := range values {
		// With several axes the slopes may add up to an overshoot. All at one knot shrink alike, which keeps them continuous.
		around = h.controlPoints(around[:0], node)
		scale := 1.0
		for _, p := range around {
			if allowed := min(max(p.rise, p.lo-value), p.hi-value); allowed != p.rise {
				scale = min(scale, allowed/p.rise)
			}
		}
		for _, p := range around {
			net[p.index] = min(max(value+scale*p.rise, p.lo), p.hi)
		}
	}
	return net
}

// A controlPoint is a coefficient beside a knot, a third of the way into an edge, a face or a cell.
type controlPoint struct {
	index  int
	rise   float64 // above the value at the knot
	lo, hi float64 // of the values at the corners of that edge, face or cell
}

// controlPoints appends the coefficients that the derivatives at one node determine.
func (h *hermiteGrid) controlPoints(points []controlPoint, node int) []controlPoint {
	var visit func(axis, index, moved int, thirds [MaxArity]float64, steps [MaxArity]int)
	visit = func(axis, index, moved int, thirds [MaxArity]float64, steps [MaxArity]int) {
		if axis == len(h.knots) {
			points = append(points, h.controlPoint(node, index, moved, &thirds, &steps))
			return
		}
		x := h.knots[axis]
		i := node / h.strides[axis] % len(x)
		for j := max(i-1, 0); j <= min(i+1, len(x)-1); j++ {
			thirds[axis], steps[axis] = (x[j]-x[i])/3, (j-i)*h.strides[axis]
			visit(axis+1, index+(2*i+j)*h.netStrides[axis], moved|(j-i)&1<<axis, thirds, steps)
		}
	}
	visit(0, 0, 0, [MaxArity]float64{}, [MaxArity]int{})
	return points
}

func (h *hermiteGrid) controlPoint(node, index, moved int, thirds *[MaxArity]float64, steps *[MaxArity]int) controlPoint {
	values := h.jets[0]
	p := controlPoint{index: index, lo: values[node], hi: values[node]}
	for set := moved; set > 0; set = (set - 1) & moved {
		term, corner := h.jets[set][node], node
		for rest := uint(set); rest > 0; rest &= rest - 1 {
			axis := bits.TrailingZeros(rest)
			term, corner = term*thirds[axis], corner+steps[axis]
		}
		p.rise, p.lo, p.hi = p.rise+term, min(p.lo, values[corner]), max(p.hi, values[corner])
	}
	if math.IsNaN(p.rise) || math.IsInf(p.rise, 0) { // the slopes overflowed
		p.rise = 0
	}
	return p
}
