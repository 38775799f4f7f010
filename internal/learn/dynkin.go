package learn

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/nn"
)

// A path follows the policy of a value v. By Dynkin's formula, what that policy costs beyond v at the start is the mean of
//
//	∫ Γ r dt + Γ·(amount paid - v) at the end,
//
// where Γ is the discount factor and r the residual. The integrand is as small as the error, so few and coarse paths will do.
// Reflections and events add what v misses of their conditions.
//
// The same sum, taken to any time of stopping, is the amount then paid less the martingale part of v. So its least value over
// all those times gives the dual bound of Rogers (Math. Finance 12, 2002), and of Haugh and Kogan (Oper. Res. 52, 2004).
type path struct {
	point, before  []float64
	rng            *rand.Rand
	weight         float64 // Γ, divided by the chance of having been kept
	discount       float64 // Γ, as long as it is not small
	dt             float64 // the last step
	stayed         float64 // the discounted time at before, unless the path has stopped
	drifted        float64 // the share of that step that was drift, by squares
	residual       float64 // at before
	detour         detour
	memory         []float64 // of its sde.Step
	pushes         []push    // of its last step
	sum            float64   // of Dynkin's formula, for one who has not stopped
	alive, stopped bool
	outcome
}

// fallenShare is the share of its value beyond which a path's bound shows that the plant has fallen.
const fallenShare = 2

// A push is how far a reflection has moved one state.
type push struct {
	state int
	by    float64
}

// An outcome is what is kept of a path.
type outcome struct {
	value     float64   // v at the start
	excess    float64   // the integral of Dynkin's formula
	dual      float64   // the same, for one who stops with foresight
	bound     float64   // the same with absolute values
	pushed    float64   // the discounted sum of its pushes, in scales
	exit      []float64 // where it left the domain, if it did
	variation float64   // the quadratic variation of Γv
	life      float64   // ∫ Γ dt
	lost      float64   // the weight with which it ran away, or was given up
}

// walk runs one path from each start under a candidate's policy, after its detour if there are any. It offers points along
// them to visited, unless that is nil. It returns nil if it is interrupted.
func (t *trainer) walk(ctx context.Context, c *candidate, starts [][]float64, detours []detour, visited *visits) (outcomes []outcome) {
	for some := range slices.Chunk(starts, t.memory.paths) {
		if outcomes = t.walkAtOnce(ctx, c, some, detours, outcomes, visited); outcomes == nil {
			break
		}
	}
	return outcomes
}

// walkAtOnce appends the outcomes of the next paths to those before them.
func (t *trainer) walkAtOnce(ctx context.Context, c *candidate, starts [][]float64, detours []detour, outcomes []outcome,
	visited *visits) []outcome {
	paths := make([]*path, len(starts))
	for j, start := range starts {
		paths[j] = &path{
			point: slices.Clone(start), before: slices.Clone(start), weight: 1, discount: 1, alive: true,
			rng: rand.New(rand.NewPCG(t.rng.Uint64(), uint64(len(outcomes)+j))), memory: make([]float64, t.walkers[0].memory),
		}
		paths[j].point[t.states] = t.p.Before(start[t.states])
		if detours != nil {
			paths[j].detour = detours[len(outcomes)+j]
		}
	}
	for j, value := range c.values(collect(paths, func(p *path) []float64 { return p.point })) {
		paths[j].value, paths[j].dual = value, math.Inf(1)
	}
	t.passDates(c, paths)
	var ended []*path
	for step, live := 0, slices.DeleteFunc(slices.Clone(paths), func(p *path) bool { return !p.alive }); len(live) > 0; step++ {
		t.Pool.For(len(live), nn.Block, func(worker, lo, hi int) {
			if ctx.Err() == nil {
				t.advance(worker, c, live[lo:hi], step)
			}
		})
		if ctx.Err() != nil {
			return nil
		}
		for _, p := range live {
			if visited != nil && (visited.everyStep || t.worthFitting(c, p, step)) {
				visited.offer(p.before, p.residual, p.stayed)
			}
			p.stayed = 0
		}
		t.payPushes(c, live)
		t.passDates(c, live)
		live = slices.DeleteFunc(live, func(p *path) bool { return !p.alive })
		over, _ := t.end(collect(live, func(p *path) []float64 { return p.point }))
		for j, p := range live {
			if p.alive = !over[j]; over[j] {
				ended = append(ended, p)
			}
		}
		live = slices.DeleteFunc(live, func(p *path) bool { return !p.alive })
	}
	for some := range slices.Chunk(ended, leastPaths) {
		if ctx.Err() != nil {
			return nil
		}
		some = slices.DeleteFunc(some, func(p *path) bool { return p.dt == 0 }) // an event has ended them
		t.payExits(c, some)
		t.integrateLastStep(c, some, visited)
	}
	for _, p := range paths {
		p.offerStop(0, true)
		outcomes = append(outcomes, p.outcome)
	}
	return outcomes
}

// worthFitting reports whether the fit should see the point before a path's step.
func (t *trainer) worthFitting(c *candidate, p *path, step int) bool {
	// A start that is far from the value lets an unstable plant fall, and nothing can be learned from what follows.
	fell := c.design.Fastest > 0 && p.detour.well == nil && p.bound > fallenShare*max(math.Abs(p.value), c.scale)
	return p.lost == 0 && !fell && p.rng.IntN(step+1) < denseSteps && t.near(p.before, visitReach)
}

func collect[T any](paths []T, of func(T) []float64) [][]float64 {
	points := make([][]float64, len(paths))
	for j, p := range paths {
		points[j] = of(p)
	}
	return points
}

// payExits cuts the last step of each path where it left the domain. If amounts are fitted, it adds how far the value is off.
func (t *trainer) payExits(c *candidate, ended []*path) {
	left := ended
	if len(c.design.amounts(t.p)) == 0 { // they all ended at the horizon, exactly
		left = nil
	}
	for _, p := range left {
		p.dt /= floats.Distance(p.before, p.point, 1)
	}
	t.cross(collect(left, func(p *path) []float64 { return p.before }), collect(left, func(p *path) []float64 { return p.point }))
	for _, p := range left {
		if p.dt *= floats.Distance(p.before, p.point, 1); t.p.Horizon == 0 || p.point[t.states] < t.p.Horizon {
			p.exit = p.point
		}
	}
	if !t.fitsExit(c) && !t.fitsTerminal(c) {
		return
	}
	ends := collect(ended, func(p *path) []float64 { return p.point })
	_, paid := t.end(ends)
	for j, value := range c.values(ends) {
		ended[j].add(paid[j]-value, paid[j]-value)
	}
}

// add adds a cost to a path's sum. The misfit is what v is off there, which is less where the path should have stopped.
func (p *path) add(cost, misfit float64) {
	p.sum += p.weight * cost
	p.bound += p.weight * math.Abs(misfit)
}

// offerStop notes a chance to stop for some gap above v, and whether the policy takes it.
func (p *path) offerStop(gap float64, taken bool) {
	if p.dual = min(p.dual, p.sum+p.weight*gap); taken && !p.stopped {
		p.excess, p.stopped = p.sum+p.weight*gap, true
	}
}

// payPushes adds what the slope of v misses where the paths were reflected in their last step.
func (t *trainer) payPushes(c *candidate, paths []*path) {
	var points [][]float64
	var faces []int
	for _, p := range paths {
		for _, push := range p.pushes {
			point, side := slices.Clone(p.point), 0
			if push.by < 0 {
				side = 1
			}
			point[push.state] = t.p.States[push.state].Range[side]
			points, faces = append(points, point), append(faces, 2*push.state+side)
		}
	}
	r, j := t.residuals(c, t.slopeBlocks(points, faces, 1)), 0
	for _, p := range paths {
		for _, push := range p.pushes {
			if scales := push.by / t.axes[push.state].length(points[j][push.state]); finite(scales * r[j]) {
				p.add(scales*r[j], scales*r[j])
				p.pushed += p.weight * math.Abs(scales)
			}
			j++
		}
		p.pushes = p.pushes[:0]
	}
}

// passDates takes the paths that are on a date through its event.
func (t *trainer) passDates(c *candidate, paths []*path) {
	byEvent := make([][]*path, len(t.p.Events))
	for _, p := range paths {
		now := p.point[t.states]
		if k := t.nextDate(now); p.alive && k < len(t.p.Dates) && now == t.p.Instant(t.p.Dates[k], 0) {
			byEvent[t.p.Dates[k].Events[0]] = append(byEvent[t.p.Dates[k].Events[0]], p)
		}
	}
	for event, paths := range byEvent {
		t.Pool.For(len(paths), nn.Block, func(worker, lo, hi int) {
			w, m := t.walkers[worker], t.choosers[worker].daters[event]
			w.load(paths[lo:hi])
			m.weigh(c.evaluators[worker], c.net, w.points)
			for j, p := range paths[lo:hi] {
				p.offerStop(m.stop[j], m.stop[j] <= m.wait[j])
				p.add(m.wait[j], min(m.stop[j], m.wait[j]))
				p.point[t.states], p.dt = t.p.After(p.point[t.states]), 0
				w.land(p, len(t.p.Jumps)+event, m.Move)
			}
		})
	}
}

// integrateLastStep integrates the residual over the last step of each path, at points whose distances from its end are
// spread over many decades, and offers those to visited. A network can meet the amount paid by a layer so narrow that paths
// jump over it. Drift spends a time in such a layer that goes with its width, and noise with the square of that.
func (t *trainer) integrateLastStep(c *candidate, ended []*path, visited *visits) {
	const count = 3    // points on each step
	const depth = 12.0 // the nearest is at exp(-depth) of the step
	var spans []float64
	var points [][]float64
	for _, p := range ended {
		for k := range count {
			share := math.Exp(-depth * (float64(k) + p.rng.Float64()) / count)
			point := slices.Clone(p.point)
			for i, x := range p.point[:t.states+1] {
				point[i] = x + share*(p.before[i]-x)
			}
			points, spans = append(points, point), append(spans, share*depth/count*p.dt*min(1, share+p.drifted))
		}
	}
	r := t.residuals(c, newBlocks(points, 1))
	for j, span := range spans {
		if finite(r[j] * span) {
			ended[j/count].add(r[j]*span, r[j]*span)
			if visited != nil {
				visited.offer(points[j], 0, 0) // not to be repeated: these few already crowd the boundary
			}
		}
	}
}

// near reports whether a point is within that many scales of the center on every unbounded axis.
func (d *domain) near(point []float64, scales float64) bool {
	for i := 0; i < len(d.axes) && !d.bounded; i++ {
		a := &d.axes[i]
		if off, most := a.to(point[i])-a.center, scales*a.scale; !(off*off <= most*most) && !a.bounded() {
			return false
		}
	}
	return true
}
