package vec

import (
	"math"
	"math/bits"
)

// Mix is the output function of SplitMix64: a bijection under which consecutive integers look independent.
func Mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// StreamGroup is how many streams advance together.
const StreamGroup = 16

// Streams are independent xoshiro128+ generators, one for each lane, stored by group and word.
type Streams [][4][StreamGroup]uint32

// NewStreams returns streams for that many lanes. Each must be seeded before it is used.
func NewStreams(lanes int) Streams { return make(Streams, (lanes+StreamGroup-1)/StreamGroup) }

// Seed starts the stream of one lane.
func (s Streams) Seed(lane int, key uint64) {
	g, i := &s[lane/StreamGroup], lane%StreamGroup
	a := Mix(key)
	b := Mix(a)
	g[0][i], g[1][i], g[2][i], g[3][i] = uint32(a), uint32(a>>32), uint32(b), uint32(b>>32)
}

// Move gives one lane the stream of another.
func (s Streams) Move(to, from int) {
	for word := range 4 {
		s[to/StreamGroup][word][to%StreamGroup] = s[from/StreamGroup][word][from%StreamGroup]
	}
}

// Normals draws two standard normals for each of the first len(a) lanes, a multiple of StreamGroup, by Box and Muller's method.
// They have single precision, reach 6.6 deviations, and are the same to the bit on every machine.
func (s Streams) Normals(a, b []float64) {
	if s, b = s[:len(a)/StreamGroup], b[:len(a)]; useAssembly {
		normalsSIMD(s, a, b)
		return
	}
	normalsGo(s, a, b)
}

// The series of 2·atanh(s)/s, sin(x)/x and cos(x) in the square of the argument, from the highest power down.
var (
	atanhSeries = []float32{2.0 / 7, 2.0 / 5, 2.0 / 3, 2}
	sinSeries   = []float32{-1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1}
	cosSeries   = []float32{-1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -1.0 / 2, 1}
)

// Each product below is converted, which forbids the compiler to fuse it with a sum.
func series32(coefficients []float32, x float32) float32 {
	total := coefficients[0]
	for _, c := range coefficients[1:] {
		total = float32(total*x) + c
	}
	return total
}

func normalsGo(s Streams, a, b []float64) {
	const rootHalf = 0x3f3504f3
	for lane := range len(s) * StreamGroup {
		g, i := &s[lane/StreamGroup], lane%StreamGroup
		next := func() uint32 {
			result, t := g[0][i]+g[3][i], g[1][i]<<9
			g[2][i] ^= g[0][i]
			g[3][i] ^= g[1][i]
			g[1][i] ^= g[2][i]
			g[0][i] ^= g[3][i]
			g[2][i] ^= t
			g[3][i] = bits.RotateLeft32(g[3][i], 11)
			return result
		}
		// u = 2^(power - 31)·m with √½ ≤ m < √2, and ln m = 2·atanh((m - 1)/(m + 1)).
		u := math.Float32bits(float32(int32(next()>>1))+0.5) - rootHalf
		m, power := math.Float32frombits(u&(1<<23-1)+rootHalf), int32(u)>>23
		ratio := (m - 1) / (m + 1)
		minusLog := float32(float32(31-power)*math.Ln2) - float32(ratio*series32(atanhSeries, ratio*ratio))
		radius := float32(math.Sqrt(float64(minusLog + minusLog)))
		half := float32(int32(next())) * (math.Pi / (1 << 32))
		sin, cos := float32(half*series32(sinSeries, half*half)), series32(cosSeries, half*half)
		a[lane], b[lane] = float64(radius*(float32(cos*cos)-float32(sin*sin))), float64(radius*float32((sin+sin)*cos))
	}
}

// Gather sets dst[k][i] to entry k of row rows[i] of a table that has len(dst) columns, an even number.
// Rows are whole numbers; one that is not in the table, or is NaN, reads the last.
func Gather(dst [][]float64, table, rows []float64) {
	const cached = 1 << 15 // a larger table is scattered over more than the nearer caches hold
	width, done := len(dst), 0
	last := len(table)/width - 1
	if useAssembly {
		done = len(rows) &^ 3
		for _, column := range dst {
			_ = column[:done]
		}
		if _ = table[width-1]; len(table) > cached {
			prefetchRowsSIMD(&table[0], width, rows[:done])
		}
		k := 0
		for ; k+4 <= width; k += 4 {
			gather4SIMD(dst[k:], &table[k], width, last, rows[:done])
		}
		if k+2 <= width {
			gather2SIMD(dst[k:], &table[k], width, last, rows[:done])
		}
	}
	for i := done; i < len(rows); i++ {
		row := last
		if rows[i] >= 0 && rows[i] < float64(last) {
			row = int(rows[i])
		}
		for k, x := range table[row*width:][:width] {
			dst[k][i] = x
		}
	}
}

// FirstNotPositive returns the index of the first entry that is at most 0 or is NaN, or len(x) if there is none.
func FirstNotPositive(x []float64) int {
	i := 0
	if useAssembly {
		i = skipPositiveSIMD(x)
	}
	for i < len(x) && x[i] > 0 {
		i++
	}
	return i
}
