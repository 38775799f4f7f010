package learn

import (
	"context"
	"math"
	"slices"
)

// A verdict is what fresh paths say of a candidate. All but life are in the value's units.
type verdict struct {
	error    float64 // the estimated distance from the optimum, at the anchors
	scale    float64 // of which the tolerance is a share
	exposure float64 // the mean over all starts of a bound on that distance: what candidates are ranked by
	life     float64 // the mean discounted length of a path
}

// The numbers of paths in a verdict.
const (
	glancePaths = 256  // from the anchors, and as many from all over, after each round
	finalPaths  = 4096 // from the anchors, before the fit is returned
	mostAnchors = 256
)

// chooseAnchors returns the points at which the error is estimated: the probes, or else a sample of starting points.
func (t *trainer) chooseAnchors() [][]float64 {
	if len(t.probes) > 0 {
		anchors := t.inside(t.probes)
		t.rng.Shuffle(len(anchors), func(i, j int) { anchors[i], anchors[j] = anchors[j], anchors[i] })
		if len(anchors) > 0 {
			return anchors[:min(len(anchors), mostAnchors)]
		}
	}
	anchors := t.gather(32, func(n int) [][]float64 {
		starts := make([][]float64, n)
		for j := range starts {
			starts[j] = t.start(t.rng)
		}
		return t.inside(starts)
	})
	if len(anchors) < 32 {
		return t.cover(t.rng, 32)
	}
	return anchors
}

// judge walks about that many paths from the anchors. It returns the points that were passed, and false if interrupted.
func (t *trainer) judge(ctx context.Context, c *candidate, count int) (verdict, [][]float64, bool) {
	anchors := t.anchors[:min(len(t.anchors), count/8)]
	each := count / len(anchors)
	var starts [][]float64
	for _, anchor := range anchors {
		starts = append(starts, slices.Repeat([][]float64{anchor}, each)...)
	}
	paths, seen := t.walk(ctx, c, append(starts, t.cover(t.rng, glancePaths)...), count == glancePaths)
	if paths == nil {
		return verdict{}, nil, false
	}
	values := make([]float64, len(paths))
	for j, p := range paths {
		values[j] = p.value
	}
	var v verdict
	size, lost := rootMeanSquare(values), 0.0
	for j := range paths {
		p := &paths[j]
		p.exposure += p.lost * size
		lost += p.lost / float64(len(paths))
		v.exposure += p.exposure / float64(len(paths))
		v.life += p.life / float64(len(paths))
	}
	errors := make([]float64, len(anchors))
	for k := range anchors {
		errors[k] = anchorError(paths[k*each:][:each], size)
	}
	v.error, v.scale = rootMeanSquare(errors), rootMeanSquare(values[:len(starts)])
	if len(t.probes) > 0 {
		v.error, v.scale = slices.Max(errors), 0
		for _, value := range c.values(t.probes) {
			v.scale = max(v.scale, math.Abs(value))
		}
	}
	// The paths are coarse, and they follow this policy and not the best one. A share of the bound stands for both.
	const doubt, rounding = 0.15, 1e-14
	v.scale = max(v.scale, 1e-3*size)
	v.error += doubt*v.exposure + rounding*v.scale
	// If many paths are lost, even the size is unknown: v = 0 solves the equation of one who spends without limit.
	if !finite(v.error, v.scale) || lost > 0.25 {
		v.error, v.exposure, v.scale = math.Inf(1), math.Inf(1), 0
	}
	return v, seen, true
}

// anchorError returns the size of the mean excess of paths from one point, with two standard errors.
// A path that was lost may cost anything: it counts for a value of the given size.
func anchorError(paths []path, size float64) float64 {
	excess, lost := make([]float64, len(paths)), 0.0
	for j, p := range paths {
		excess[j], lost = p.excess, lost+p.lost/float64(len(paths))
	}
	mean, sd := moments(excess)
	return math.Abs(mean) + 2*sd/math.Sqrt(float64(len(paths)-1)) + lost*size
}
