package learn

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
)

// How points are drawn.
const (
	jumpScales    = 2    // the longest random move, in scales of the domain
	startSpread   = 0.7  // the longest move from a starting point, in an unbounded domain
	settledSpread = 0.4  // the same, where paths settle
	fewStates     = 3    // up to which a uniform point is often near the center
	strongPulls   = 0.1  // the share of points whose distance from the center is scaled by a uniform number
	allPulls      = 0.7  // with those for which it is scaled by the root of one
	atTimeZero    = 0.05 // the odds of a point at t = 0, where the probes usually are
	guessedSize   = 0.5  // the scale of a state that starts at one point, as a share of it
	drawsAtOnce   = 4    // a round of draws asks for one in so many of the points wanted
	drawRounds    = 4000 // of draws, after which points count as very rare
	emptyRounds   = 100  // after which none at all means that there are none
	bisections    = 32   // of a segment that leaves the domain
)

// start draws a point from the law that the model's `start` keys give. Other states are uniform, or those of a probe.
func (d *domain) start(rng *rand.Rand) []float64 {
	point := d.centerPoint()
	if len(d.probes) > 0 {
		copy(point, d.probes[rng.IntN(len(d.probes))])
	}
	for k, r := range d.p.Regimes {
		values := r.Values
		if r.Start != nil && (r.Integer || len(d.probes) == 0) {
			values = []float64{*r.Start}
		}
		point[len(d.axes)+1+k] = values[rng.IntN(len(values))]
	}
	for i, a := range d.axes {
		switch s := d.p.States[i].Start; {
		case s != nil && s.SD > 0:
			point[i] = s.Mean + s.SD*rng.NormFloat64()
		case s != nil:
			point[i] = s.Lo + (s.Hi-s.Lo)*rng.Float64()
		case a.bounded():
			point[i] = a.from(a.lo + (a.hi-a.lo)*rng.Float64())
		}
	}
	return point
}

// nearStart draws a point around a start. Where paths settle, it is on the way there: a plant that can be saved from the
// starts may be lost from a little further out.
func (d *domain) nearStart(rng *rand.Rand) []float64 {
	if d.rest == nil {
		return d.jitter(rng, d.start(rng), startSpread*rng.Float64())
	}
	return d.towardRest(d.jitter(rng, d.start(rng), settledSpread*rng.Float64()), d.reach*math.Sqrt(rng.Float64()))
}

// towardRest returns a point that is some share as far from where paths settle as the given one.
func (d *domain) towardRest(point []float64, share float64) []float64 {
	point = slices.Clone(point)
	for i, a := range d.axes {
		point[i] = a.from(a.to(d.rest[i]) + share*(a.to(point[i])-a.to(d.rest[i])))
	}
	return point
}

// candidates draws points of the box. In many dimensions a uniform point is always far from the center, so most are
// pulled toward it; that also finds a ball, which fills next to none of its box.
func (d *domain) candidates(rng *rand.Rand, count int) [][]float64 {
	points := make([][]float64, count)
	for j := range points {
		point, pull := make([]float64, len(d.axes)+1), 1.0
		for _, r := range d.p.Regimes {
			point = append(point, r.Values[rng.IntN(len(r.Values))])
		}
		if !d.bounded {
			point = d.nearStart(rng)
		}
		if u := rng.Float64(); len(d.axes) > fewStates && u < strongPulls {
			pull = rng.Float64()
		} else if len(d.axes) > fewStates && u < allPulls {
			pull = math.Sqrt(rng.Float64())
		}
		for i, a := range d.axes {
			if a.bounded() {
				point[i] = a.from(a.center + pull*(a.lo+(a.hi-a.lo)*rng.Float64()-a.center))
			}
		}
		if d.bounded {
			point[len(d.axes)] = d.p.Horizon * max(0, (1+atTimeZero)*rng.Float64()-atTimeZero)
		}
		points[j] = point
	}
	return points
}

// cover draws points all over a bounded domain, and around the starting points of an unbounded one.
func (d *domain) cover(rng *rand.Rand, count int) [][]float64 {
	return d.gather(count, func(n int) [][]float64 { return d.inside(d.candidates(rng, n)) })
}

// gather calls draw until it has that many points. It returns fewer only if they are very rare.
// Once the fit is canceled it repeats those that it has, since rejection can take long in many dimensions.
func (d *domain) gather(count int, draw func(n int) [][]float64) [][]float64 {
	var points [][]float64
	for tries := 0; len(points) < count && tries < drawRounds; tries++ {
		points = append(points, draw(max(nn.Block, count/drawsAtOnce))...)
		if tries >= emptyRounds && len(points) == 0 {
			break
		}
		for j := 0; j < len(points) && len(points) < count && d.canceled(); j++ {
			points = append(points, points[j])
		}
	}
	return points[:min(count, len(points))]
}

// edge draws points of the exit boundary, by jumping out from inner points.
func (d *domain) edge(rng *rand.Rand, count int, inner func(n int) [][]float64) [][]float64 {
	return d.gather(count, func(n int) [][]float64 {
		var within, beyond [][]float64
		from := inner(n)
		jumps := make([][]float64, len(from))
		for j, point := range from {
			jumps[j] = d.jitter(rng, point, jumpScales*rng.Float64())
		}
		over, _ := d.end(jumps)
		for j := range jumps {
			if over[j] {
				within, beyond = append(within, from[j]), append(beyond, jumps[j])
			}
		}
		d.cross(within, beyond)
		return beyond
	})
}
