package vec

import (
	"math"
	"slices"
	"testing"
)

func seededStreams(lanes int) Streams {
	s := NewStreams(lanes)
	for lane := range lanes {
		s.Seed(lane, uint64(lane))
	}
	return s
}

func TestNormalsMatchTheirTwinAndTheirLaw(t *testing.T) {
	const lanes, rounds = 256, 1000
	fast, twin := seededStreams(lanes), seededStreams(lanes)
	got, want, before := make([]float64, 2*lanes), make([]float64, 2*lanes), make([]float64, 2*lanes)
	var all []float64
	var pair, neighbor, lag, fourth float64
	for range rounds {
		copy(before, got)
		fast.Normals(got[:lanes], got[lanes:])
		if normalsGo(twin, want[:lanes], want[lanes:]); !slices.Equal(got, want) {
			t.Fatalf("normals are %v, want %v", got[:8], want[:8])
		}
		all = append(all, got...)
		for i, z := range got[:lanes] {
			pair, neighbor, lag = pair+z*got[lanes+i], neighbor+z*got[i+1], lag+z*before[i]
			fourth += (z*z*z*z - 3) / math.Sqrt(96)
		}
	}
	for name, total := range map[string]float64{"pairs": pair, "neighbors": neighbor, "lags": lag, "fourth powers": fourth} {
		if score := total / math.Sqrt(lanes*rounds); !(math.Abs(score) < 4) {
			t.Errorf("the mean over %s is %.1f standard errors off", name, score)
		}
	}
	slices.Sort(all)
	n := float64(len(all))
	for i, z := range all {
		distance := math.Abs(math.Erfc(-z/math.Sqrt2)/2 - float64(i)/n)
		if !(distance*math.Sqrt(n) < 1.95) { // Kolmogorov, at 0.1%
			t.Fatalf("the distribution function is off by %v at %v", distance, z)
		}
	}
}

func TestNormalsAreFiniteAtTheExtremeUniforms(t *testing.T) {
	for word, want := range map[uint32]float64{0: math.Sqrt(64 * math.Ln2), math.MaxUint32: 0} {
		s, z := seededStreams(16), make([]float64, 32)
		s[0][0][0], s[0][3][0] = word, 0
		if s.Normals(z[:16], z[16:]); !(math.Abs(math.Hypot(z[0], z[16])-want) < 1e-4) {
			t.Errorf("the radius for %#x is %v, want %v", word, math.Hypot(z[0], z[16]), want)
		}
	}
}

func TestGatherStaysInTheTable(t *testing.T) {
	table := make([]float64, 5*6)
	for i := range table {
		table[i] = float64(i)
	}
	rows, want := []float64{3, 0, math.NaN(), 1, -1, 1e30, 4, 2, 5, 1, math.NaN()}, []float64{3, 0, 4, 1, 4, 4, 4, 2, 4, 1, 4}
	dst := slices.Collect(slices.Chunk(make([]float64, 6*len(rows)), len(rows)))
	Gather(dst, table, rows)
	for k, column := range dst {
		for i, got := range column {
			if got != 6*want[i]+float64(k) {
				t.Errorf("column %d of row %v is %v", k, rows[i], got)
			}
		}
	}
}

func TestFirstNotPositive(t *testing.T) {
	for at := range 21 {
		for _, bad := range []float64{0, -1, math.NaN()} {
			x := slices.Repeat([]float64{1e-300}, 21)
			if x[at] = bad; FirstNotPositive(x[:20]) != at {
				t.Errorf("%v at %d was found at %d", bad, at, FirstNotPositive(x[:20]))
			}
		}
	}
}

func BenchmarkNormals(b *testing.B) {
	s, z := seededStreams(256), make([]float64, 512)
	for b.Loop() {
		s.Normals(z[:256], z[256:])
	}
}
