package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// smallIntegers returns numbers whose sums and products are exact, with a guard entry past the end.
func smallIntegers(random *rand.Rand, n int) []float64 {
	x := make([]float64, n+1)
	for i := range x {
		x[i] = float64(random.IntN(2001) - 1000)
	}
	return x
}

func TestBasicKernelsMatchTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 70 {
		x, got := smallIntegers(random, n), smallIntegers(random, n)
		want := slices.Clone(got)
		if a, b := Dot(x[:n], got), dotGo(x[:n], got); a != b {
			t.Errorf("Dot of %d: %v, want %v", n, a, b)
		}
		Axpy(got[:n], 3, x)
		if axpyGo(want[:n], 3, x[:n]); !slices.Equal(got, want) {
			t.Errorf("Axpy of %d: %v, want %v", n, got, want)
		}
		Fill(got[:n], 7)
		if fillGo(want[:n], 7); !slices.Equal(got, want) {
			t.Errorf("Fill of %d: %v, want %v", n, got, want)
		}
	}
}

func TestRange(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, bounds := range []func([]float64) (float64, float64){Range, rangeGo} {
		if lo, hi := bounds(nil); !math.IsInf(lo, 1) || !math.IsInf(hi, -1) {
			t.Errorf("range of nothing: %v, %v", lo, hi)
		}
		for n := 1; n < 40; n++ {
			for _, shift := range []float64{-2000, 0, 2000} {
				x := smallIntegers(random, n)[:n]
				Map(x, x, func(v float64) float64 { return v + shift })
				if lo, hi := bounds(x); lo != slices.Min(x) || hi != slices.Max(x) {
					t.Errorf("range of %v: %v, %v", x, lo, hi)
				}
			}
			for i := range n {
				x := make([]float64, n)
				x[i] = math.NaN()
				if lo, hi := bounds(x); !math.IsNaN(lo) || !math.IsNaN(hi) {
					t.Errorf("range of %v: %v, %v", x, lo, hi)
				}
			}
		}
	}
}

func TestMakeGivesZeros(t *testing.T) {
	for _, n := range []int{0, 5, hugePage} {
		if x := Make[float32](n); len(x) != n || slices.ContainsFunc(x, func(v float32) bool { return v != 0 }) {
			t.Errorf("Make(%d) is not %[1]d zeros", n)
		}
	}
}
