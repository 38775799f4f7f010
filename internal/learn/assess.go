package learn

import (
	"context"
	"math"
	"slices"
)

// An assessment is what fresh paths say of a candidate. All but life are in the value's units.
type assessment struct {
	error float64 // the estimated distance from the optimum, at the test points
	scale float64 // of which the tolerance is a share
	bound float64 // the mean over all starts of a bound on that distance: what candidates are ranked by
	life  float64 // the mean discounted length of a path

	pushed     float64     // how many scales it is reflected by, likewise
	slopeError float64     // as a share of the slope, in the directions of the noise
	exited     float64     // the share of paths that leave the domain
	exits      [][]float64 // where they do

	doubts []doubt // at the first test points
}

// The numbers of paths in an assessment, and of the points that they start from.
const (
	quickPaths     = 256  // from the test points, and as many from all over, after each round
	finalPaths     = 4096 // from the test points, before the fit is returned
	leastPathsEach = 8    // from one point, for a standard error
	mostTestPoints = 256  // among the probes
	drawnPoints    = 32   // without probes
)

// The parts of the error.
const (
	standardErrors = 2     // that are added to a mean
	stepBias       = 0.01  // the share of the bound that stands for the coarse time step
	policyBias     = 0.14  // and for following this policy and not the best one
	refutingShare  = 0.05  // stands for the time step where one policy's cost counts against another's value
	refutedRank    = 4     // a fit that is known to be off ranks as one whose bound is this many times as much: more work will not mend it
	roundingShare  = 1e-14 // of the scale
	leastScale     = 1e-3  // as a share of the value's size over all starts, where it is near 0 at the probes

	// mostLost is the share of the paths' weight that may be lost. Beyond it even the value's size is unknown:
	// v = 0 solves the equation of one who spends without limit.
	mostLost = 0.25
)

// chooseTestPoints returns the points at which the error is estimated: the probes, or else a sample of starting points.
func (t *trainer) chooseTestPoints() [][]float64 {
	if len(t.probes) > 0 {
		points := t.inside(t.probes)
		t.rng.Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
		if len(points) > 0 {
			return points[:min(len(points), mostTestPoints)]
		}
	}
	points := t.gather(drawnPoints, func(n int) [][]float64 {
		starts := make([][]float64, n)
		for j := range starts {
			starts[j] = t.start(t.rng)
		}
		return t.inside(starts)
	})
	if len(points) < drawnPoints {
		return t.cover(t.rng, drawnPoints)
	}
	return points
}

// assess walks about that many paths from the test points, and offers the points that they pass to visited, unless that
// is nil. It reports false if it is interrupted.
func (t *trainer) assess(ctx context.Context, c *candidate, count int, visited *visits) (assessment, bool) {
	points := t.testPoints[:min(len(t.testPoints), count/leastPathsEach)]
	each := count / len(points)
	var starts [][]float64
	for _, point := range points {
		starts = append(starts, slices.Repeat([][]float64{point}, each)...)
	}
	paths := t.walk(ctx, c, append(starts, t.cover(t.rng, quickPaths)...), nil, visited)
	if paths == nil {
		return assessment{}, false
	}
	if visited != nil && t.better != nil {
		t.visitWell(ctx, c, visited)
	}
	values := make([]float64, len(paths))
	for j, p := range paths {
		values[j] = p.value
	}
	var a assessment
	size, lost := rootMeanSquare(values), 0.0
	for _, p := range paths {
		lost += p.lost / float64(len(paths))
		a.bound += (p.bound + p.lost*size) / float64(len(paths))
		a.life += p.life / float64(len(paths))
		if a.pushed += p.pushed / float64(len(paths)); p.exit != nil {
			a.exits, a.exited = append(a.exits, p.exit), a.exited+1/float64(len(paths))
		}
	}
	errors := make([]float64, len(points))
	for k := range points {
		below, above, _ := bracket(paths[k*each:][:each], size)
		errors[k] = max(-below, above)
		a.doubts = append(a.doubts, t.doubtOf(paths[k*each:][:each], size, a.bound))
	}
	a.slopeError = slopeError(paths[:len(starts)], each)
	a.error, a.scale = rootMeanSquare(errors), rootMeanSquare(values[:len(starts)])
	if len(t.probes) > 0 {
		a.error, a.scale = slices.Max(errors), 0
		for _, value := range c.values(t.probes) {
			a.scale = max(a.scale, math.Abs(value))
		}
	}
	a.scale = max(a.scale, leastScale*size)
	a.error += t.boundShare()*a.bound + roundingShare*a.scale
	if !finite(a.error, a.scale) || lost > mostLost {
		a.error, a.bound, a.scale = math.Inf(1), math.Inf(1), 0
	}
	return a, true
}

// boundShare returns the share of the bound that an error allows for.
func (t *trainer) boundShare() float64 {
	if len(t.p.Actions) == 0 {
		return stepBias
	}
	return stepBias + policyBias
}

// bracket returns the mean dual and the mean excess of paths from one point, each moved outward by its standard errors,
// and the mean of those. A path that was lost may cost anything: it counts for a value of the given size.
func bracket(paths []outcome, size float64) (below, above, noise float64) {
	dual, excess, lost := make([]float64, len(paths)), make([]float64, len(paths)), 0.0
	for j, p := range paths {
		dual[j], excess[j], lost = p.dual, p.excess, lost+p.lost/float64(len(paths))
	}
	end := func(sums []float64, side float64) float64 {
		mean, sd := moments(sums)
		own := standardErrors * sd / math.Sqrt(float64(len(paths)-1))
		noise += own / 2
		return mean + side*(own+lost*size)
	}
	below, above = end(dual, -1), end(excess, 1)
	return below, above, noise
}

// slopeError takes paths in groups that share a start. The excess of a path differs from its mean by the martingale part of the
// value's error, so its variance is to the quadratic variation of v as the squared error of the slope is to the squared slope.
func slopeError(paths []outcome, each int) float64 {
	excess, variance, variation := make([]float64, each), 0.0, 0.0
	for group := range slices.Chunk(paths, each) {
		for j, p := range group {
			excess[j], variation = p.excess, variation+p.variation/float64(each)
		}
		_, sd := moments(excess)
		variance += sd * sd
	}
	return math.Sqrt(variance / variation)
}

// achieved returns what the policy costs at most, if the time step may be off by some share of the paths' own bound.
func (d doubt) achieved(share float64) float64 {
	if cost := d.upper + share*d.own; finite(cost) {
		return cost
	}
	return math.Inf(1)
}

// refute holds an assessment against the best that any policy has achieved from each test point. A fit can settle on a root of
// the equation that lets an unstable plant fall, and the residual along its own paths shows nothing of that.
func (t *trainer) refute(a *assessment) {
	for k, d := range a.doubts {
		if k == len(t.achieved) {
			t.achieved = append(t.achieved, math.Inf(1))
		}
		t.achieved[k] = min(t.achieved[k], d.achieved(1)) // paths may jump over a layer in a rough fit
		if excess := d.value - t.achieved[k]; excess > d.error {
			a.doubts[k].error, a.doubts[k].lower = excess, math.Inf(-1)
			a.error, a.bound = max(a.error, excess), max(a.bound, refutedRank*excess)
		}
	}
}
