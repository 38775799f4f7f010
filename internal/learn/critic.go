package learn

import (
	"cmp"
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/sde"
	"github.com/lehr-solver/lehr/internal/vec"
)

// actorCritic alternates a fit of the actor's value with an improvement of the actor.
func (t *trainer) actorCritic() {
	t.chooseStarts(false)
	if _, sizes := t.design(t.ansatz, denseFamily, t.seen); len(sizes) == 0 {
		t.refused = cmp.Or(t.refused, fault.New("%d states are too many for an actor's critic; use LearnOptions.Method newton", t.states))
		return
	}
	t.validateStart(t.ansatz) // it takes no step, so it learns nothing for the actor
	t.best = nil
	c := t.newCandidate(t.ansatz, denseFamily)
	if c == nil {
		return
	}
	actor := newOptimizer(newActor(t.p, t.inner(c, actorPoints), t.rng), t.Method, t.rng)
	iterate := t.equationCritic(c, actor)
	if t.Paths {
		iterate = t.pathsCritic(c, actor)
	}
	for !t.done() {
		for range roundSteps {
			if !t.step(iterate) {
				break
			}
		}
		t.validate(c)
	}
}

// equationCritic returns an iteration whose critic fits the linear equation of the actor's policy, averaged over draws.
// The first variation is then Lᵃv + f + τ·ln dπ/dμ.
func (t *trainer) equationCritic(c *candidate, actor *optimizer) func(context.Context) {
	machine := expr.Compile(expr.Varying(append(t.p.Vars(), t.p.ActionVars()...)...), t.terms).Machine()
	terms := nn.NewColumns(len(t.terms))
	termsOf := func(s sample, d draw) nn.Columns {
		for k, column := range machine.Run(nn.Block, appendColumns(appendColumns(nil, s.points), d.actions)) {
			copy(terms.At(k), column)
		}
		if t.tau > 0 {
			vec.Axpy(terms.At(t.source()), t.tau, d.density)
		}
		return terms
	}
	return func(ctx context.Context) {
		samples := actor.sample(ctx, t.inner(c, max(t.rows(c), actorPoints)))
		b := t.batch(c, t.boundaryBlocks(c, t.rows(c)))
		for _, s := range samples {
			if ctx.Err() != nil {
				return
			}
			mean := nn.NewColumns(len(t.terms))
			for _, d := range s.draws {
				vec.Axpy(mean, 1/float64(len(s.draws)), termsOf(s, d))
			}
			b.blocks = append(b.blocks, block{points: s.points, terms: mean, weight: slices.Repeat([]float64{t.life}, nn.Block)})
		}
		c.damping = max(c.damping, noisyDamping)
		t.descend(ctx, c, b)
		if ctx.Err() != nil {
			return
		}
		t.rng.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		samples = samples[:actorPoints/nn.Block]
		for _, s := range samples {
			jet := c.evaluators[0].read(c.net, s.points)
			for k, d := range s.draws {
				s.draws[k].advantage = make([]float64, nn.Block)
				residual(s.draws[k].advantage, termsOf(s, d), jet)
			}
		}
		actor.improve(ctx, samples)
	}
}

// pathsCritic returns an iteration whose critic sees the model only through simulated steps.
func (t *trainer) pathsCritic(c *candidate, actor *optimizer) func(context.Context) {
	m := newEuler(t.domain)
	critic := newMartingale(t.p, c.design, c.net.Weights, m, actor, &t.squares, t.tau)
	critic.mostTransitions = t.memory.transitions()
	return func(ctx context.Context) {
		m.dt[0] = t.typicalStep(c) / 2
		critic.iterate(ctx, func(n int) [][]float64 { return t.inner(c, n) }, t.boundaryBlocks(c, t.rows(c)))
		c.net = c.net.With(critic.net.Weights)
	}
}

// typicalStep returns the median time step of the candidate's paths.
func (t *trainer) typicalStep(c *candidate) float64 {
	const stepsPerLife = 8 // the fewest steps that a path of average length takes
	return t.median(c, func(point, lane []float64) float64 {
		speed, spread := t.crossingRates(point, lane)
		return min(t.timeStep(speed, spread, lane), t.life/stepsPerLife)
	})
}

// euler simulates a model by steps of one length. Its noises are ±1, which is as good as Gaussian for means, and
// leaves less variance.
type euler struct {
	*domain
	machine *expr.Machine
	dt      []float64
	motions int
}

func newEuler(d *domain) *euler {
	p, g := d.p, d.p.Graph
	m := &euler{domain: d, dt: make([]float64, 1)}
	step := g.Var("#dt")
	dt, later := step, p.Time
	if p.Horizon > 0 {
		later = p.Time.Add(step).Min(g.Const(p.Horizon))
		dt = later.Sub(p.Time)
	}
	process := sde.New(p)
	noises, signs := process.Draws(), process.Draws()
	for j, noise := range noises {
		signs[j] = expr.Apply(expr.Sign, noise)
	}
	moved := process.Step(dt, expr.Apply(expr.Sqrt, dt), signs)
	outputs := slices.Concat(moved.Next, []*expr.Node{later, moved.Cost, moved.Decay, dt})
	inputs := append(expr.Varying(slices.Concat(p.Vars(), p.ActionVars(), noises)...), expr.Input{Var: step, Uniform: true})
	m.machine, m.motions = expr.Compile(inputs, outputs).Machine(), len(noises)
	return m
}

func (m *euler) noises() int { return m.motions }

func (m *euler) step(points, actions, noise, next nn.Columns) (cost, factor, span []float64) {
	out := m.machine.Run(nn.Block, append(appendColumns(appendColumns(appendColumns(nil, points), actions), noise), m.dt))
	n := next.Count()
	for i := range n {
		copy(next.At(i), out[i])
	}
	return out[n], out[n+1], out[n+2]
}

func (m *euler) ended(points [][]float64) []bool {
	over, _ := m.end(points)
	return over
}

func (m *euler) payExits(before, after [][]float64) []float64 {
	m.cross(before, after)
	_, paid := m.end(after)
	return paid
}
