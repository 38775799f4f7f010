package learn

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lehr-solver/lehr/internal/moves"
)

// A quick estimate of the error is larger than a final one, by its standard errors. The final one is made once the quick
// one is within this factor of the tolerance, or within the factor that was last seen between the two.
const firstQuickRatio, mostQuickRatio = 1.5, 2

// amplyWithin is the share of the tolerance below which few paths are enough to confirm an error.
const amplyWithin = 0.05

// retryRatio is the factor by which the best bound must fall before detours are tried again.
const retryRatio = 4

// trustedBound is the share of the scale below which a policy's bound shows that its paths are worth fitting on.
// A poorer policy may wander anywhere.
const trustedBound = 0.5

// Where the residual is rough but its mean is small, many paths know the value at the probes better than the network does.
// The network is then pinned to what they say, and judged by as many others.
const (
	pinSteps      = 2    // that pin it
	pinWeight     = 128  // of the rows at the probes, of which there is one block
	noiseShare    = 0.55 // of the room that the tolerance leaves, the standard errors get this much
	pathsPerRound = 1024 // an assessment may take so many more paths for each round that came before it
)

// validate assesses a candidate by fresh paths, which also give it new points to fit, and keeps a copy if it is the best.
func (t *trainer) validate(c *candidate) {
	ctx, began := t.ctx, time.Now()
	if t.best == nil {
		ctx = t.graceful
	}
	visited := newVisits(t.memory.visits, t.Seed+uint64(t.steps))
	a, ok := t.assess(ctx, c, quickPaths, visited)
	if !ok {
		return
	}
	if t.refute(&a); t.best != nil {
		t.refute(&t.best.assessment)
	}
	c.assessment, t.assessTime = a, max(time.Since(began), 1)
	c.track()
	switch {
	case len(visited.points) == 0:
	case t.bounded:
		c.seen = visited.points
	default:
		c.seen = visited.oversampled()
	}
	if t.rounds++; t.best != nil && !(a.bound < t.best.bound) {
		return
	}
	if last := t.best; last != nil && t.confirmed && t.met() { // it gives way only to one that meets the tolerance too
		defer func() {
			if t.confirm(); !t.met() || t.ctx.Err() != nil {
				t.best = last
			}
		}()
	}
	frozen := *c
	t.best, t.confirmed = &frozen, false
	t.adopt(c)
	t.Progress(fmt.Sprintf("iteration %d, %s network of %d weights, error %.1e", t.steps, c.design.Family, c.net.Size(), a.error))
	if a.error <= t.quickRatio*t.Tol*a.scale {
		t.confirm()
	} else if a.bound < trustedBound*a.scale && (t.triedAt == 0 || a.bound < t.triedAt/retryRatio) {
		t.tryDetours(t.best)
	}
	if count := t.pathsToPin(a); !t.done() && t.Method == Newton && t.Given == nil && c.net.First > 0 && count <= float64(t.rounds*pathsPerRound) {
		t.pin(c, max(int(count), finalPaths))
	}
}

// pathsToPin returns how many paths would bring the error of an assessment within the tolerance, once v is pinned.
func (t *trainer) pathsToPin(a assessment) (count float64) {
	if len(t.probes) == 0 || len(t.testPoints) > quickPaths/leastPathsEach {
		return math.Inf(1)
	}
	for _, d := range a.doubts {
		room := t.Tol*a.scale - ((d.upper-d.lower)/2 - d.noise)
		if !(room > 0) {
			return math.Inf(1)
		}
		excess := d.noise / (noiseShare * room)
		count = max(count, quickPaths*excess*excess)
	}
	return count
}

// pin fits the best candidate, of which c is the original, to what some paths say of the test points.
func (t *trainer) pin(c *candidate, count int) {
	t.rounds -= count / pathsPerRound
	a, ok := t.assess(t.ctx, c, count, nil)
	if !ok || !finite(a.error) {
		return
	}
	var targets []float64
	for _, d := range a.doubts {
		targets = append(targets, (d.lower+d.upper)/2)
	}
	t.pins = targetBlocks(t.testPoints, targets, pinWeight)
	for range pinSteps {
		t.step(func(ctx context.Context) { t.newton(ctx, c, 0) })
	}
	t.pins = nil
	t.setSlack(c)
	if t.confirmBy(a); !t.met() {
		if a, ok = t.assess(t.ctx, c, count, nil); ok && a.error < t.best.error {
			t.best.net, t.best.design = c.net, c.design
			t.confirmBy(a)
		}
	}
}

// confirmBy gives the best candidate its final assessment.
func (t *trainer) confirmBy(a assessment) {
	t.best.error, t.best.scale, t.best.doubts, t.confirmed = a.error, a.scale, a.doubts, true
	t.refute(&t.best.assessment)
	t.tryDetours(t.best)
}

// adopt takes the problem's scales from a candidate.
func (t *trainer) adopt(c *candidate) {
	if !finite(c.bound) {
		return
	}
	if t.life, t.pushed = c.life, c.pushed; !t.endless() || c.bound < trustedBound*c.scale || c.design.Fastest > 0 {
		t.seen = c.seen
	}
	points := pick(t.rng, t.seen, t.memory.sample/2)
	t.measure(points, false)
	parts := t.evaluate(points, c.design.base(t.p), c.design.factor(t.p))
	rest := c.values(points)
	for j := range rest {
		rest[j] -= parts[0][j]
	}
	bound := c.bound
	if c.design.Fastest > 0 {
		bound = min(bound, trustedBound*c.scale)
	}
	if gain := (rootMeanSquare(rest) + bound) / rootMeanSquare(parts[1]); gain > 0 && finite(gain) {
		t.gain = gain
	}
}

// confirm assesses the best candidate by many more paths, which took no part in choosing it.
func (t *trainer) confirm() {
	if t.confirmed {
		return
	}
	coarse := t.choosers
	t.choosers = t.finerChoosers()
	count := finalPaths
	if t.best.error < amplyWithin*t.Tol*t.best.scale {
		count = max(2*quickPaths, leastPathsEach*len(t.testPoints))
	}
	a, ok := t.assess(t.ctx, t.best, count, nil)
	if !ok || !(a.error > mostQuickRatio*t.best.error) { // otherwise the fit needs the finer rules too
		t.choosers = coarse
	}
	if ok && finite(a.error) {
		t.quickRatio = min(t.best.error/a.error, mostQuickRatio)
		t.confirmBy(a)
	}
	t.confirmed = true
}

// finerChoosers returns choosers whose rules for shocks are of the next order, so that an error shows what a fit's rules miss.
func (t *trainer) finerChoosers() (finer []*chooser) {
	order := t.choosers[0].order + 1
	means := slices.Concat(t.jumps, t.events)
	if !slices.ContainsFunc(means, func(m *moves.Mean) bool { return m.Outcomes(order) > m.Outcomes(order-1) }) ||
		slices.ContainsFunc(means, func(m *moves.Mean) bool { return m.Outcomes(order) > mostOutcomes }) {
		return t.choosers
	}
	for range t.choosers {
		finer = append(finer, t.chooser(order))
	}
	return finer
}
