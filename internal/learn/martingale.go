package learn

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A simulator is all that the martingale critic knows of a problem.
type simulator interface {
	noises() int
	// step moves a block of points, given standard normal noise. It returns each step's cost, its discount factor,
	// which is 0 if nothing follows, and the time for which KL is charged.
	step(points, actions, noise, next nn.Columns) (cost, factor, span []float64)
	// ended reports at which points a path is over although its factor was not 0.
	ended(points [][]float64) []bool
	// settle moves the last point of each such path to where it ended, and returns what is paid there.
	settle(before, after [][]float64) []float64
}

// A martingale is the critic of q-learning. The value v of a policy is the one that makes Γv + ∫Γf dt a martingale, so
// the discounted sum along a path of δ = cost + factor·v(next) - v is, in the mean, what v lacks at the path's start.
// Each δ is averaged over a step and its mirror image, which takes out the noise of first order.
type martingale struct {
	simulator
	*coach
	squares *nn.Squares
	tau     float64
	readers []*reader
	net     *nn.Net
	damping float64
	paths   int // in the next iteration

	points, noise, next nn.Columns
}

func newMartingale(p *problem.Problem, d Design, weights []float64, s simulator, c *coach, squares *nn.Squares,
	tau float64) *martingale {
	chart, size := newChart(p, &d, 0, nil), len(p.States)+1
	return &martingale{
		simulator: s, coach: c, squares: squares, tau: tau, readers: chart.readers(squares.Pool), net: chart.layout.With(weights),
		damping: firstDamping, paths: 2 * nn.Block,
		points: nn.NewColumns(size), next: nn.NewColumns(size), noise: nn.NewColumns(s.noises()),
	}
}

// A visit is one step of a path.
type visit struct {
	point         []float64
	value, factor float64
	lack          float64 // first δ, and then its discounted sum from here on
}

// A trail is a path with its visits.
type trail struct {
	visits []visit
	point  []float64
	weight float64
}

const (
	iterationVisits = 24000
	longestTrail    = 1500
)

// iterate fits the critic to fresh paths and to the extra rows, and improves the actor where those paths went.
func (m *martingale) iterate(ctx context.Context, starts func(n int) [][]float64, extra []block) {
	var visits []visit
	for _, t := range m.follow(ctx, starts(m.paths), m.rng, 0.02) {
		visits = append(visits, t.visits...)
	}
	if len(visits) == 0 {
		return
	}
	m.paths = min(max(m.paths*iterationVisits/len(visits)/nn.Block, 1), 32) * nn.Block
	points, targets := make([][]float64, 64*nn.Block), make([]float64, 64*nn.Block)
	for j := range points {
		v := visits[m.rng.IntN(len(visits))]
		points[j], targets[j] = v.point, v.value+v.lack/2 // half a step averages the noise over iterations
	}
	var step nn.Step
	rows := &batch{blocks: append(targetBlocks(points, targets, 1), extra...), readers: m.readers}
	m.net, step = m.squares.Step(rows, m.net, max(m.damping, noisyDamping))
	m.damping = step.Damping

	samples := m.sample(points[:actorPoints])
	for _, s := range samples {
		m.shake(m.rng) // the draws at a point share their noise, so that it drops out of their differences
		for k, d := range s.draws {
			s.draws[k].advantage = make([]float64, nn.Block)
			m.lookAhead(s.draws[k].advantage, s.points, [2]draw{d, d})
		}
	}
	m.improve(samples)
}

func (m *martingale) shake(rng *rand.Rand) {
	for i := range m.noise {
		m.noise[i] = rng.NormFloat64()
	}
}

// lookAhead adds to dst the mean of cost + factor·v(next) over two steps with opposite noises.
// It leaves the end of the second in next, and returns that step's factors.
func (m *martingale) lookAhead(dst []float64, points nn.Columns, pair [2]draw) (factor []float64) {
	for _, d := range pair {
		for i, z := range m.noise {
			m.noise[i] = -z
		}
		var cost, span []float64
		cost, factor, span = m.step(points, d.actions, m.noise, m.next)
		vec.Axpy(dst, 0.5, cost)
		for j, value := range m.readers[0].read(m.net, m.next) {
			if factor[j] != 0 {
				dst[j] += factor[j] * value / 2
			}
			if m.tau > 0 {
				dst[j] += m.tau * span[j] * d.density[j] / 2
			}
		}
	}
	return factor
}

// follow runs a path from each start until its weight is below the least, and sums what the value lacks along it.
// Actions are drawn with chance, or are the likeliest if that is nil. It returns nothing if it is interrupted.
func (m *martingale) follow(ctx context.Context, starts [][]float64, chance *rand.Rand, least float64) []trail {
	trails := make([]trail, len(starts))
	var live, ended []*trail
	for j, start := range starts {
		trails[j] = trail{point: start, weight: 1}
		live = append(live, &trails[j])
	}
	for step := 0; len(live) > 0 && step < longestTrail; step++ {
		if ctx.Err() != nil {
			return nil
		}
		for part := range slices.Chunk(live, nn.Block) {
			m.extend(part, chance)
		}
		live = slices.DeleteFunc(live, func(t *trail) bool { return !(t.weight > least) })
		for j, over := range m.ended(collect(live, func(t *trail) []float64 { return t.point })) {
			if over {
				ended, live[j] = append(ended, live[j]), nil
			}
		}
		live = slices.DeleteFunc(live, func(t *trail) bool { return t == nil })
	}
	ends := collect(ended, func(t *trail) []float64 { return t.point })
	paid := m.settle(collect(ended, func(t *trail) []float64 { return t.visits[len(t.visits)-1].point }), ends)
	for j, value := range m.readers[0].values(m.net, ends) {
		last := &ended[j].visits[len(ended[j].visits)-1]
		last.lack += last.factor * (paid[j] - value)
	}
	for _, t := range trails {
		for k := len(t.visits) - 2; k >= 0; k-- {
			t.visits[k].lack += t.visits[k].factor * t.visits[k+1].lack
		}
	}
	return trails
}

// extend adds one step to each of up to a block of trails. One whose step is not finite ends before it.
func (m *martingale) extend(trails []*trail, chance *rand.Rand) {
	transpose(m.points, collect(trails, func(t *trail) []float64 { return t.point }))
	values, ahead := slices.Clone(m.readers[0].read(m.net, m.points)), make([]float64, nn.Block)
	m.shake(m.rng)
	factor := m.lookAhead(ahead, m.points, m.drawPair(chance, m.points, m.run(m.points)))
	for j, t := range trails {
		if !finite(ahead[j] - values[j]) {
			t.weight = 0
			continue
		}
		t.visits = append(t.visits, visit{t.point, values[j], factor[j], ahead[j] - values[j]})
		t.point, t.weight = pointAt(m.next, j), t.weight*math.Abs(factor[j])
	}
}
