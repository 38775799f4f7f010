package vec

import (
	"math"
	"unsafe"
)

// The kernels of this file work on the lines of a multigrid solver: float32 rows whose width is a multiple of Lanes.
// Those that take offsets into a block of memory trust them. Those that take ahead prefetch that far beyond all they touch.

// Lanes is the number of float32 in a vector.
const Lanes = 8

const (
	tinyLeak  = 1e-36 // added to every row, so that one that nothing leaves does not divide 0 by 0
	tinyPivot = 1e-30 // a row with a smaller pivot has x = 0
	maxWeight = 1e4   // caps the time spent on a line that is hardly ever left, so that coarse rates stay in range
)

// A Term is the product of two rows, given by their offsets.
type Term struct{ Rate, X int }

// A Stencil lays out the equations of a line by offsets from its start:
// (tridiagonal matrix)·X = RHS, where RHS = Source + the sum of the Terms.
// The assembly knows the order of the fields.
type Stencil struct {
	Terms                 []Term
	Source, RHS, X        int // RHS may be either of the others
	Lower, Upper, Inverse int // the rates toward the previous and next entries, and the inverses of the pivots
	Width                 int
	Ahead                 [2]Prefetch // during the forward and the backward substitution
}

// A Prefetch is memory that will be needed soon: where it starts, and how much of it to fetch, at most 48 entries,
// for each vector of the line.
type Prefetch struct{ Start, Step int }

// Relax solves the equations of the line that starts at mem[at]. No term may read X or RHS of the line itself.
func Relax(mem []float32, at int, s *Stencil) {
	if useAssembly {
		relaxSIMD(&mem[at], (*byte)(unsafe.Pointer(s)))
		return
	}
	relaxGo(mem, at, s)
}

func relaxGo(mem []float32, at int, s *Stencil) {
	row := func(offset int) []float32 { return mem[at+offset:][:s.Width] }
	x, rhs, lower, upper, inverse := row(s.X), row(s.RHS), row(s.Lower), row(s.Upper), row(s.Inverse)
	copy(rhs, row(s.Source))
	addTerms(rhs, mem, at, s.Terms)
	var carry float32
	for i, d := range rhs {
		carry = d*inverse[i] + lower[i]*inverse[i]*carry
		x[i] = carry
	}
	carry = 0
	for i := len(x) - 1; i >= 0; i-- {
		carry = x[i] + upper[i]*inverse[i]*carry
		x[i] = carry
	}
}

func addTerms(dst, mem []float32, at int, terms []Term) {
	for _, t := range terms {
		rate, x := mem[at+t.Rate:][:len(dst)], mem[at+t.X:][:len(dst)]
		for i := range dst {
			dst[i] += rate[i] * x[i]
		}
	}
}

// Assemble sets dst to plus - minus + the sum of the terms at mem[at], and returns its maximum norm, or NaN.
func Assemble(dst, plus, minus, mem []float32, at int, terms []Term, ahead int) float32 {
	if plus, minus = plus[:len(dst)], minus[:len(dst)]; useAssembly {
		first := (*int)(unsafe.Pointer(unsafe.SliceData(terms)))
		return assembleSIMD(dst, &plus[0], &minus[0], &mem[at], first, len(terms), ahead)
	}
	return assembleGo(dst, plus, minus, mem, at, terms)
}

func assembleGo(dst, plus, minus, mem []float32, at int, terms []Term) (norm float32) {
	for i := range dst {
		dst[i] = plus[i] - minus[i]
	}
	addTerms(dst, mem, at, terms)
	for _, v := range dst {
		norm = larger(norm, v)
	}
	return norm
}

// larger returns the greater of norm and |x|, and NaN if either is.
func larger(norm, x float32) float32 {
	return math.Float32frombits(max(math.Float32bits(norm), math.Float32bits(x)&^(1<<31)))
}

// SumRows sets dst to the sum of count rows of mem, each stride after the last.
func SumRows(dst, mem []float32, count, stride int) {
	if mem = mem[:(count-1)*stride+len(dst)]; useAssembly {
		sumRowsSIMD(dst, &mem[0], count, stride)
		return
	}
	sumRowsGo(dst, mem, count, stride)
}

func sumRowsGo(dst, mem []float32, count, stride int) {
	copy(dst, mem)
	for k := 1; k < count; k++ {
		for i, v := range mem[k*stride:][:len(dst)] {
			dst[i] += v
		}
	}
}

// Pivots factors Lanes tridiagonal matrices, each pitch after the last, without subtracting. On entry inverse holds
// the rates of leaving the line, and on return the inverses of the pivots: 0 for a row that nothing leaves.
func Pivots(inverse, lower, upper []float32, width, pitch int) {
	span := (Lanes-1)*pitch + width
	if inverse, lower, upper = inverse[:span], lower[:span], upper[:span]; useAssembly {
		pivotsSIMD(&inverse[0], &lower[0], &upper[0], width, pitch)
		return
	}
	pivotsGo(inverse, lower, upper, width, pitch)
}

func pivotsGo(inverse, lower, upper []float32, width, pitch int) {
	var lost [Lanes]float32 // the chance of leaving the line before reaching the next entry
	for k := range lost {
		lost[k] = 1
	}
	for column := range width {
		for k := range lost {
			i := k*pitch + column
			leak := inverse[i] + tinyLeak + lower[i]*lost[k]
			pivot := leak + upper[i]
			lost[k], inverse[i] = leak/pivot, 0
			if larger(0, pivot) > tinyPivot {
				inverse[i] = 1 / pivot
			}
		}
	}
}

// Exits are the rates at which a line is left along one axis, or killed.
type Exits struct{ Up, Down, Kill []float32 }

// weight returns rate times the mean time until one of the exits, and whether there is any.
func (e *Exits) weight(i int, rate float32) (float32, bool) {
	if total := e.Up[i] + e.Down[i] + max(e.Kill[i], 0); total > tinyPivot {
		return min(rate/total, maxWeight), true
	}
	return 0, false
}

// Weights sets dst to rate over the sum of the exits. Where there are none, it sets 0 and adds the rate to lost.
func Weights(dst, lost, rate []float32, e *Exits) {
	if last := len(dst) - 1; useAssembly {
		_, _, _, _, _ = lost[last], rate[last], e.Up[last], e.Down[last], e.Kill[last]
		weightsSIMD(dst, &lost[0], &rate[0], &e.Up[0], &e.Down[0], &e.Kill[0])
		return
	}
	weightsGo(dst, lost, rate, e)
}

func weightsGo(dst, lost, rate []float32, e *Exits) {
	for i := range dst {
		w, ok := e.weight(i, rate[i])
		if dst[i] = w; !ok {
			lost[i] += rate[i]
		}
	}
}

// Transfer sets dst to plus + x times the Weights of rate.
func Transfer(dst, plus, x, rate []float32, e *Exits, ahead int) {
	if last := len(dst) - 1; useAssembly {
		_, _, _, _, _, _ = plus[last], x[last], rate[last], e.Up[last], e.Down[last], e.Kill[last]
		transferSIMD(dst, &plus[0], &x[0], &rate[0], &e.Up[0], &e.Down[0], &e.Kill[0], ahead)
		return
	}
	transferGo(dst, plus, x, rate, e)
}

func transferGo(dst, plus, x, rate []float32, e *Exits) {
	for i := range dst {
		w, _ := e.weight(i, rate[i])
		dst[i] = plus[i] + w*x[i]
	}
}

// LimitMixed scales the weight of each corner in a mixed difference, cuts it to what the rates along its two axes keep
// elliptic, and sets negative to minus that. Kill is not read.
func LimitMixed(weight, negative []float32, scale float32, axes [2]Exits) {
	if a, b, last := &axes[0], &axes[1], len(weight)-1; useAssembly {
		_, _, _, _, _ = negative[last], a.Up[last], a.Down[last], b.Up[last], b.Down[last]
		limitMixedSIMD(weight, &negative[0], scale, &a.Up[0], &a.Down[0], &b.Up[0], &b.Down[0])
		return
	}
	limitMixedGo(weight, negative, scale, axes)
}

func limitMixedGo(weight, negative []float32, scale float32, axes [2]Exits) {
	a, b := &axes[0], &axes[1]
	for i, w := range weight {
		bound := float32(math.Sqrt(float64(min(a.Up[i], a.Down[i])*min(b.Up[i], b.Down[i])))) / 2
		weight[i] = max(-bound, min(scale*w, bound))
		negative[i] = -weight[i]
	}
}
