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
	// payExits moves the last point of each such path to where it ended, and returns what is paid there.
	payExits(before, after [][]float64) []float64
}

// A martingale is the critic of q-learning (Jia and Zhou, J. Mach. Learn. Res. 24, 2023). The value v of a policy is the
// one that makes Γv + ∫Γf dt a martingale, so the discounted sum along a path of the temporal differences
// δ = cost + factor·v(next) - v is, in the mean, what v lacks at the path's start.
// Each δ is averaged over a step and its mirror image, which takes out the noise of first order.
type martingale struct {
	simulator
	*optimizer
	squares         *nn.Squares
	tau             float64
	design          Design
	evaluators      []*evaluator
	net             *nn.Net
	damping         float64
	paths           int // in the next iteration
	mostTransitions int // that the memory allows at once

	points, noise, next nn.Columns
}

func newMartingale(p *problem.Problem, d Design, weights []float64, s simulator, c *optimizer, squares *nn.Squares,
	tau float64) *martingale {
	rule, size := newChainRule(p, &d, 0, nil), len(p.States)+1
	return &martingale{
		design: d, simulator: s, optimizer: c, squares: squares, tau: tau, evaluators: rule.evaluators(squares.Pool), net: rule.layout.With(weights),
		damping: firstDamping, paths: firstEpisodes, mostTransitions: math.MaxInt,
		points: nn.NewColumns(size), next: nn.NewColumns(size), noise: nn.NewColumns(s.noises()),
	}
}

// A transition is one step of a path.
type transition struct {
	point         []float64
	value, factor float64
	tdError       float64 // first the temporal difference δ, and then its discounted sum from here on
}

// An episode is a path with its transitions.
type episode struct {
	transitions []transition
	point       []float64
	weight      float64
}

// The sizes of an iteration.
const (
	iterationTransitions = 24000         // to aim at
	firstEpisodes        = 2 * nn.Block  // before their length is known
	mostEpisodeBlocks    = 32            // of nn.Block episodes
	longestEpisode       = 1500          // in steps
	criticRows           = 64 * nn.Block // transitions that the critic is fitted at
	trainingWeight       = 0.02          // the discount factor at which an episode is cut
	criticStep           = 0.5           // the share of the error that is fitted, which averages the noise over iterations
)

// iterate fits the critic to fresh paths and to the extra rows, and improves the actor where those paths went.
func (m *martingale) iterate(ctx context.Context, starts func(n int) [][]float64, extra []block) {
	var transitions []transition
	for _, t := range m.follow(ctx, starts(m.paths), m.rng, trainingWeight) {
		transitions = append(transitions, t.transitions...)
	}
	if len(transitions) == 0 {
		return
	}
	wanted := min(iterationTransitions, m.mostTransitions/2)
	m.paths = min(max(m.paths*wanted/len(transitions)/nn.Block, 1), mostEpisodeBlocks) * nn.Block
	points, targets := make([][]float64, criticRows), make([]float64, criticRows)
	for j := range points {
		v := transitions[m.rng.IntN(len(transitions))]
		points[j], targets[j] = v.point, v.value+criticStep*v.tdError
	}
	var step nn.Step
	rows := &batch{blocks: append(targetBlocks(points, targets, 1), extra...), evaluators: m.evaluators}
	m.net, step = m.squares.Step(ctx, rows, m.net, max(m.damping, noisyDamping))
	m.damping = step.Damping

	samples := m.sample(ctx, points[:actorPoints])
	for _, s := range samples {
		if ctx.Err() != nil {
			return
		}
		m.drawNoise(m.rng) // the draws at a point share their noise, so that it drops out of their differences
		for k, d := range s.draws {
			s.draws[k].advantage = make([]float64, nn.Block)
			m.lookAhead(s.draws[k].advantage, s.points, [2]draw{d, d})
		}
	}
	m.improve(ctx, samples)
}

func (m *martingale) drawNoise(rng *rand.Rand) {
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
		for j, value := range m.evaluators[0].read(m.net, m.next) {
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
func (m *martingale) follow(ctx context.Context, starts [][]float64, chance *rand.Rand, least float64) []episode {
	episodes := make([]episode, len(starts))
	var live, ended []*episode
	for j, start := range starts {
		episodes[j] = episode{point: start, weight: 1}
		live = append(live, &episodes[j])
	}
	for step, room := 0, m.mostTransitions; len(live) > 0 && step < longestEpisode && room > 0; step++ {
		room -= len(live)
		for part := range slices.Chunk(live, nn.Block) {
			if ctx.Err() != nil {
				return nil
			}
			m.extend(part, chance)
		}
		live = slices.DeleteFunc(live, func(t *episode) bool { return !(t.weight > least) })
		for j, over := range m.ended(collect(live, func(t *episode) []float64 { return t.point })) {
			if over {
				ended, live[j] = append(ended, live[j]), nil
			}
		}
		live = slices.DeleteFunc(live, func(t *episode) bool { return t == nil })
	}
	ends := collect(ended, func(t *episode) []float64 { return t.point })
	paid := m.payExits(collect(ended, func(t *episode) []float64 { return t.transitions[len(t.transitions)-1].point }), ends)
	for j, value := range m.evaluators[0].values(m.net, ends) {
		last := &ended[j].transitions[len(ended[j].transitions)-1]
		last.tdError += last.factor * (paid[j] - value)
	}
	for _, t := range episodes {
		for k := len(t.transitions) - 2; k >= 0; k-- {
			t.transitions[k].tdError += t.transitions[k].factor * t.transitions[k+1].tdError
		}
	}
	return episodes
}

// extend adds one step to each of up to a block of episodes. One whose step is not finite ends before it.
func (m *martingale) extend(episodes []*episode, chance *rand.Rand) {
	transpose(m.points, collect(episodes, func(t *episode) []float64 { return t.point }))
	values, ahead := slices.Clone(m.evaluators[0].read(m.net, m.points)), make([]float64, nn.Block)
	m.drawNoise(m.rng)
	factor := m.lookAhead(ahead, m.points, m.drawPair(chance, m.points, m.run(m.points)))
	for j, t := range episodes {
		if !finite(ahead[j] - values[j]) {
			t.weight = 0
			continue
		}
		t.transitions = append(t.transitions, transition{t.point, values[j], factor[j], ahead[j] - values[j]})
		t.point, t.weight = pointAt(m.next, j), t.weight*math.Abs(factor[j])
	}
}
