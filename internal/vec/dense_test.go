package vec

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGemmMatchesTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		m, n, k := random.IntN(14), 4*random.IntN(7), random.IntN(9)
		down, across, stride := random.IntN(5), random.IntN(5), n+random.IntN(3)
		a, b, got := smallIntegers(random, 100), smallIntegers(random, k*stride), smallIntegers(random, m*stride)
		twin, want := slices.Clone(got), slices.Clone(got)
		for i := range m {
			for j := range n {
				for l := range k {
					want[i*stride+j] += a[i*down+l*across] * b[l*stride+j]
				}
			}
		}
		Gemm(m, n, k, a, down, across, b, stride, got, stride)
		gemmGo(m, n, k, a, down, across, b, stride, twin, stride)
		if !slices.Equal(got, want) || !slices.Equal(twin, want) {
			t.Fatalf("%d by %d by %d: %v and its twin %v, want %v", m, k, n, got, twin, want)
		}
	}
}

func TestProductsMatchTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for n := range 70 {
		for _, f := range [][2]func(dst, x, y []float64){{SetProduct, setProductGo}, {AddProduct, addProductGo}} {
			x, y, got := smallIntegers(random, n), smallIntegers(random, n), smallIntegers(random, n)
			want := slices.Clone(got)
			f[0](got[:n], x, y)
			if f[1](want[:n], x, y); !slices.Equal(got, want) {
				t.Errorf("%d entries: %v, want %v", n, got, want)
			}
		}
	}
}
