package statistic

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestGiniIsHalfTheMeanDifference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n < 30; n++ {
		sample, mean, apart := make(Sample, n), 0.0, 0.0
		for i := range sample {
			sample[i] = Part{Value: float64(1 + random.IntN(6)), Mass: float64(2*i+1) / float64(n*n)}
		}
		for _, p := range sample {
			mean += p.Mass * p.Value
			for _, q := range sample {
				apart += p.Mass * q.Mass * math.Abs(p.Value-q.Value)
			}
		}
		if got := sample.Lorenz().Gini(); math.Abs(got-apart/(2*mean)) > 1e-12 {
			t.Errorf("of %v it is %v, want %v", sample, got, apart/(2*mean))
		}
	}
}

func TestQuantilesFindAtomsExactlyAtAnyScale(t *testing.T) {
	for _, unit := range []float64{1e-200, 1, 1e200} {
		sample := Sample{{Value: -unit, Mass: 0.5}, {Value: 3 * unit, Mass: 0.5, Width: 2 * unit}}
		if got := sample.Quantile(0.5); got != -unit {
			t.Errorf("the median is %v, want %v", got, -unit)
		}
		if got := sample.Quantile(0.625); math.Abs(got/unit-2.5) > 1e-9 {
			t.Errorf("got %v, want %v", got, 2.5*unit)
		}
	}
}
