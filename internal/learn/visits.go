package learn

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	denseSteps = 48 // a path offers the points of this many first steps, and later ones ever more rarely
	visitReach = 30 // in scales from the center, beyond which a point would spoil the fit of the others

	// The points that fit worst, one in worstOneIn, are counted worstRepeats more times.
	worstOneIn, worstRepeats = 64, 12
)

// visits is a uniform sample, of a limited size, of the points that paths offer (reservoir sampling).
type visits struct {
	most, offered    int
	rng              *rand.Rand
	points           [][]float64
	residuals, times []float64 // at each, and the discounted time that it stands for

	everyStep bool // paths offer all their points, and not only those worth a fit
}

func newVisits(most int, seed uint64) *visits {
	return &visits{most: most, rng: rand.New(rand.NewPCG(seed, visitStream))}
}

func (v *visits) offer(point []float64, residual, time float64) {
	if v.offered++; v.offered <= v.most {
		v.points, v.residuals, v.times = append(v.points, slices.Clone(point)), append(v.residuals, residual), append(v.times, time)
	} else if j := v.rng.IntN(v.offered); j < v.most {
		copy(v.points[j], point)
		v.residuals[j], v.times[j] = residual, time
	}
}

// oversampled returns the points, with those that fit worst repeated. Paths are all that an unbounded domain is sampled
// by, and they pass too seldom through their own tails and starts.
func (v *visits) oversampled() [][]float64 {
	points, order := slices.Clip(v.points), make([]int, len(v.points))
	misfits := make([]float64, len(order))
	vec.Map(misfits, v.residuals, math.Abs)
	floats.Argsort(misfits, order)
	for _, j := range order[len(order)-len(order)/worstOneIn:] {
		points = append(points, slices.Repeat(v.points[j:j+1], worstRepeats)...)
	}
	return points
}
