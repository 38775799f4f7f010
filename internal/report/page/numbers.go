package page

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
)

// Numbers reach the page as text, to ten digits. Those that are not finite become gaps.
type Numbers []float64

// MarshalJSON implements json.Marshaler.
func (xs Numbers) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, x := range xs {
		if i > 0 {
			text = append(text, ',')
		}
		if finite(x) {
			text = strconv.AppendFloat(text, x, 'g', 10, 64)
		} else {
			text = append(text, "null"...)
		}
	}
	return append(text, ']'), nil
}

// Packed numbers reach the page in four bytes each, as offset + scale·float32. Those that are not finite become gaps.
type Packed []float64

// MarshalJSON implements json.Marshaler. Bytes of one significance lie together, where they compress best.
func (xs Packed) MarshalJSON() ([]byte, error) {
	lo, hi := Span(xs)
	offset := 0.0
	if hi-lo < math.Abs(lo) { // a ripple on a large level would be rounded away
		offset = lo
	}
	scale := 1.0
	if size := max(hi-offset, offset-lo); size > 0 {
		_, exponent := math.Frexp(size)
		scale = math.Ldexp(1, exponent-1)
	}
	planes := make([]byte, 4*len(xs))
	for i, x := range xs {
		if !finite(x) {
			x = math.NaN()
		}
		var word [4]byte
		binary.LittleEndian.PutUint32(word[:], math.Float32bits(float32((x-offset)/scale)))
		for k, b := range word {
			planes[k*len(xs)+i] = b
		}
	}
	return json.Marshal(map[string]any{"offset": offset, "scale": scale, "planes": planes})
}

// Span returns the least and the greatest of the finite numbers, or zeros if there is none.
func Span(xs []float64) (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, x := range xs {
		if finite(x) {
			lo, hi = min(lo, x), max(hi, x)
		}
	}
	if lo > hi {
		return 0, 0
	}
	return lo, hi
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
