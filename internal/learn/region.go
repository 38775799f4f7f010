package learn

import (
	"context"
	"fmt"
	"math"
)

// Bounds, as shares of the scale.
const (
	easyBound     = 0.1  // up to which a start can be improved everywhere at once
	masteredBound = 0.03 // below which a region may grow
	fallingBound  = 0.5  // above which a round is taken back
)

const (
	narrowing, widening        = 0.7, 1.12 // the factors by which a region shrinks at first, and then grows
	leastReach                 = 0.1
	regionSteps, regionInertia = 4, 0.25 // of a round, and the strength of its relaxation
	roundsToWiden              = 3       // on one region, after which the network grows
)

// growRegion trains a network from starts that it moves out, step by step, from where paths settle to where they are asked for.
// A linearization is right only near that point, and its policy may lose the plant further out. It returns nil if there is no
// need for that, or no use in it. It reports whether the start is poor even from there, because the noise takes paths far.
func (t *trainer) growRegion(a Ansatz) (_ *candidate, poor bool) {
	if a.Fastest == 0 || t.best == nil || t.done() || t.best.bound < easyBound*t.best.scale {
		return nil, false
	}
	c := t.newCandidate(a, denseFamily)
	if c == nil {
		return nil, false
	}
	asked := t.testPoints
	defer func() { t.testPoints, t.reach = asked, 1 }()
	// share returns the candidate's bound on the region, and takes its points from there.
	share := func() float64 {
		t.testPoints = nil
		for _, point := range asked {
			t.testPoints = append(t.testPoints, t.towardRest(point, t.reach))
		}
		visited := newVisits(t.memory.visits, t.Seed+uint64(t.steps))
		found, ok := t.assess(t.ctx, c, quickPaths, visited)
		if !ok || len(visited.points) == 0 {
			return math.Inf(1)
		}
		c.assessment, c.seen = found, visited.points
		return found.bound / rootMeanSquare(c.values(t.testPoints))
	}
	for t.reach > leastReach && !(share() < easyBound) {
		t.reach *= narrowing
	}
	if t.reach <= leastReach {
		return nil, true
	}
	kept, rounds := c.net, 0
	for !t.done() {
		for range regionSteps {
			t.step(func(ctx context.Context) { t.newton(ctx, c, regionInertia) })
		}
		rounds++
		found := share()
		switch {
		case found < masteredBound && t.reach == 1:
			return c, false
		case found < masteredBound:
			t.Progress(fmt.Sprintf("iteration %d, the policy holds from %.0f%% of the way to the starts", t.steps, 100*t.reach))
			kept, rounds, t.reach = c.net, 0, min(1, t.reach*math.Pow(widening, max(1, math.Log2(masteredBound/found))))
			share()
		case !(found < fallingBound):
			c.net, t.reach = kept, t.reach/math.Sqrt(widening)
			share()
		}
		if rounds > roundsToWiden && len(c.larger) > 0 && t.fits(c.larger[0], true) {
			t.grow(c)
			kept, rounds, c.damping = c.net, 0, max(c.damping, slightDamping)
		}
	}
	return c, false
}
