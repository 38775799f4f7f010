package vec

import (
	"math"
	"slices"
	"testing"
)

func TestCompositeFunctionsInPlace(t *testing.T) {
	x := []float64{0, math.Inf(1), math.Inf(-1), math.NaN(), 700, -700}
	for v := -26.0; v < 26; v += 0.0831 {
		x = append(x, v)
	}
	for name, c := range map[string]struct {
		kernel func(dst, x []float64)
		want   func(float64) float64
	}{
		"erfc":     {Erfc, math.Erfc},
		"logistic": {Logistic, func(v float64) float64 { return 1 / (1 + math.Exp(-v)) }},
		"softplus": {Softplus, func(v float64) float64 { return math.Log1p(math.Exp(v)) }},
	} {
		got := slices.Clone(x)
		c.kernel(got, got)
		for i, v := range x {
			if want := c.want(v); got[i] != want && !(math.Abs(got[i]-want) <= 4e-15*want) && !(math.IsNaN(want) && math.IsNaN(got[i])) {
				t.Errorf("%s(%v) is %v, want %v", name, v, got[i], want)
			}
		}
	}
}
