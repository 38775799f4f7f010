package vec

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestDriftsMatchesItsTwin(t *testing.T) {
	rng, x := rand.New(rand.NewPCG(1, 2)), make([]float64, 200)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	var rows []Row
	var next []int32
	var p []float64
	for length := range int32(40) {
		for stride := int32(1); stride <= 2; stride++ {
			rows = append(rows, Row{int32(len(p)), int32(len(p)) + length, rng.Int32N(200)})
			for first, e := rng.Int32N(100), int32(0); e < length; e++ {
				next, p = append(next, first+stride*e), append(p, rng.Float64())
			}
		}
	}
	got, want := make([]float64, len(rows)), make([]float64, len(rows))
	driftsGo(want, rows, next, p, x)
	for _, ascending := range []bool{false, true} {
		Drifts(got, rows, next, p, x, ascending)
		for k := range got {
			if !(math.Abs(got[k]-want[k]) <= 1e-13) {
				t.Errorf("row %v: got %v, want %v", rows[k], got[k], want[k])
			}
		}
	}
}
