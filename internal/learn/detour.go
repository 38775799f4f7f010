package learn

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
)

// A fit sees only where its own policy goes, and so may settle in one well although a deeper one is in reach. So wells are sought
// in the model's expressions, and paths are sent to them.
const (
	detourPaths  = 8   // on each trial at first
	detourCut    = 4   // one in so many of those goes on to the next stage
	coreShare    = 0.4 // of the way to a well, within which a detour slows down
	detourProbes = 4   // that trials start from
)

// The detours that are tried: their pulls in units of the value over the distance, and their lengths in lives.
var detourPulls, detourLengths = []float64{0.125, 0.25, 0.5, 1, 2, 4}, []float64{0.2, math.Inf(1)}

// A detour steers a path by pull·√(core² + |x - well|²) in place of v for some time, with distances in scales.
type detour struct {
	well             []float64
	pull, core, left float64
}

// detours lists those that are tried from a start, where the value has some size.
func (t *trainer) detours(start []float64, size float64) (all []detour) {
	for _, well := range t.wells {
		distance := math.Sqrt(1 + t.squaredDistance(start, well))
		for _, pull := range detourPulls {
			for _, length := range detourLengths {
				all = append(all, detour{well, pull * size / distance, coreShare * distance, length * t.life})
			}
		}
	}
	return all
}

// steer sets the slopes in lane j of some channels to those that a detour chooses its actions by.
func (d *domain) steer(by detour, point []float64, jet nn.Columns, j int) {
	pull := by.pull / math.Sqrt(by.core*by.core+d.squaredDistance(point, by.well))
	for i, a := range d.axes {
		jet.At(1 + i)[j] = pull * (a.to(point[i]) - a.to(by.well[i])) / a.scale / a.length(point[i])
	}
}

// steered returns the channels by which some paths choose their actions, or nil if none of them is on a detour.
func (t *trainer) steered(paths []*path, jet nn.Columns) (steered nn.Columns) {
	for j, p := range paths {
		if p.detour.left -= p.dt; p.detour.left <= 0 {
			continue
		}
		if steered == nil {
			steered = slices.Clone(jet)
		}
		t.steer(p.detour, p.point, steered, j)
	}
	return steered
}

// tryDetours optimizes paths from the first test points over the detours, and notes what the best achieve on fresh paths.
// It holds those, and all that other policies have achieved, against a candidate.
func (t *trainer) tryDetours(c *candidate) {
	if t.triedAt = c.bound; len(t.wells) == 0 {
		return
	}
	// The candidate's own value may be anything along a detour, so the paths' costs are taken against a constant.
	flat := t.constant(t.ansatz)
	for k, start := range t.testPoints[:min(len(t.testPoints), len(c.doubts), detourProbes)] {
		if t.endless() && !t.ansatz.started() {
			flat.net = flat.net.With([]float64{c.doubts[k].value})
		}
		// Each stage keeps the better detours for the next, which has more paths. The last has only one.
		detours, cost := t.detours(start, c.scale), math.Inf(1)
		for each := detourPaths; ; each *= detourCut {
			var taken []detour
			for _, d := range detours {
				taken = append(taken, slices.Repeat([]detour{d}, each)...)
			}
			var means []float64
			for paths := range slices.Chunk(t.walk(t.ctx, flat, slices.Repeat([][]float64{start}, len(taken)), taken, nil), each) {
				d := t.doubtOf(paths, c.scale, 0)
				means, cost = append(means, d.upper-d.noise), d.achieved(refutingShare)
			}
			if len(means) <= 1 {
				break
			}
			order, all := make([]int, len(means)), slices.Clone(detours)
			floats.Argsort(means, order)
			for detours = detours[:0]; len(detours) <= (len(all)-1)/detourCut; {
				detours = append(detours, all[order[len(detours)]])
			}
		}
		if t.ctx.Err() == nil && cost < t.achieved[k] {
			if t.achieved[k] = cost; cost < c.doubts[k].value-c.doubts[k].error {
				t.better = &detours[0]
			}
		}
	}
	t.refute(&c.assessment)
}

// visitWell sends some paths on the better detour, so that the fit sees the well and the way there.
func (t *trainer) visitWell(ctx context.Context, c *candidate, visited *visits) {
	starts := pick(t.rng, t.seen, quickPaths/2)
	copy(starts, pick(t.rng, t.testPoints, len(starts)/2))
	t.walk(ctx, c, starts, slices.Repeat([]detour{*t.better}, len(starts)), visited)
}

// reroute returns the ansatz for a new beginning, once a detour has done better. Its networks see the distance to each well.
func (t *trainer) reroute() Ansatz {
	g, a := t.p.Graph, t.ansatz
	visited := newVisits(t.memory.visits, t.Seed)
	if t.visitWell(t.ctx, t.constant(a), visited); len(visited.points) > 0 {
		t.seen = visited.points
	}
	var derived []feature
	for _, well := range t.wells {
		var squares []*expr.Node
		for i, axis := range t.axes {
			squares = append(squares, offset(t.p.States[i], axis.to(well[i])).Scale(1/axis.scale).Power(2))
		}
		distance := g.Sum(squares...).Plus(float64(t.states))
		derived = append(derived, feature{expr.Apply(expr.Sqrt, distance), payoff, -1}, feature{expr.Apply(expr.Log, distance), payoff, -1})
	}
	a, _ = a.with(t.p, cmp.Or(a.start, g.Const(0)), cmp.Or(a.unit, g.Const(1)), derived...)
	return a
}

// followDetour fits a new network to the value of the better detour, which policy iteration can only improve.
func (t *trainer) followDetour(c *candidate) {
	for range roundSteps {
		t.step(func(ctx context.Context) {
			b := t.batch(c, newBlocks(t.inner(c, t.rows(c)), t.life))
			t.Pool.For(len(b.blocks), 1, func(worker, k, _ int) {
				rows := &b.blocks[k]
				jet, _ := t.choosers[worker].read(c.evaluators[worker], c.net, rows.points, relaxation{})
				for j := range nn.Block {
					t.steer(*t.better, pointAt(rows.points, j), jet, j)
				}
				rows.terms = slices.Clone(t.choosers[worker].choose(rows.points, jet, relaxation{}))
			})
			b.blocks = append(b.blocks, t.boundaryBlocks(c, t.rows(c))...)
			t.descend(ctx, c, b)
		})
	}
	c.taught = true
}
