package learn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// An Environment is a controlled process of which only a simulator is known. The root package describes its fields.
type Environment struct {
	States, Noises int
	Actions        []gibbs.Action // with constant ends, and without Vars
	Graph          *expr.Graph    // of those ends
	Start          func(rng *rand.Rand, state []float64)
	Step           func(next, state, action, noise []float64) (cost, factor float64)
}

// An Agent is an actor and its critic. It is safe for concurrent use.
type Agent struct {
	Cost, Stderr float64 // of the actor, from the environment's start, by fresh paths
	Error        float64 // of the critic there
	Iterations   int

	lock   sync.Mutex
	critic *martingale
}

// Value returns the critic's value at a state.
func (a *Agent) Value(state []float64) float64 {
	a.lock.Lock()
	defer a.lock.Unlock()
	return a.critic.readers[0].values(a.critic.net, [][]float64{append(slices.Clone(state), 0)})[0]
}

// Action returns the actor's likeliest action at a state.
func (a *Agent) Action(state []float64) []float64 {
	a.lock.Lock()
	defer a.lock.Unlock()
	m := a.critic
	transpose(m.points, [][]float64{append(slices.Clone(state), 0)})
	return pointAt(m.drawPair(nil, m.points, m.run(m.points))[0].actions, 0)
}

// A blackBox is an Environment as a simulator. Its points end with a time that stays 0.
type blackBox struct {
	Environment
	cost, factor, span []float64
	err                error // the first step that was not finite
}

func (b *blackBox) noises() int                              { return b.Noises }
func (b *blackBox) ended([][]float64) []bool                 { return nil }
func (b *blackBox) settle(_, _ [][]float64) (paid []float64) { return nil }

func (b *blackBox) step(points, actions, noise, next nn.Columns) (cost, factor, span []float64) {
	to := make([]float64, b.States)
	for j := range nn.Block {
		from, action := pointAt(points, j)[:b.States], pointAt(actions, j)
		copy(to, from)
		b.cost[j], b.factor[j] = b.Step(to, from, action, pointAt(noise, j))
		if b.err == nil && !(finite(b.cost[j], b.factor[j]) && b.factor[j] >= 0 && (b.factor[j] == 0 || finite(to...))) {
			b.err = fault.New("the environment's Step from %v with the action %v gave the state %v, the cost %v and the factor %v",
				from, action, to, b.cost[j], b.factor[j])
		}
		for i, x := range to {
			next.At(i)[j] = x
		}
	}
	return b.cost, b.factor, b.span
}

// shell returns a problem that has the environment's variables, and no equations.
func (e Environment) shell() *problem.Problem {
	p := &problem.Problem{Graph: e.Graph, Time: e.Graph.Var("t")}
	for i := range e.States {
		name := fmt.Sprint("x", i)
		p.States = append(p.States, problem.State{Var: e.Graph.Var(name)})
		p.StateNames = append(p.StateNames, problem.Name{Name: name, First: i, Size: 1})
	}
	for i, a := range e.Actions {
		a.Vars = []*expr.Node{e.Graph.Var(fmt.Sprint("a", i))}
		p.Actions = append(p.Actions, a)
	}
	return p
}

// Train improves an actor in an environment until the iterations or the context's time run out. It must have one limit.
func Train(ctx context.Context, e Environment, o Options) (*Agent, error) {
	rng := rand.New(rand.NewPCG(o.Seed, 2))
	box := &blackBox{Environment: e, cost: make([]float64, nn.Block), factor: make([]float64, nn.Block),
		span: slices.Repeat([]float64{1}, nn.Block)}
	starts := func(n int) [][]float64 {
		points := make([][]float64, n)
		for j := range points {
			points[j] = make([]float64, e.States+1)
			e.Start(rng, points[j][:e.States])
		}
		return points
	}
	// A first critic, whose value is 0, finds the scales of the states and the costs.
	m := newBlackBoxCritic(box, starts(256), 1, rng, o)
	var points [][]float64
	var returns []float64
	for _, t := range m.follow(ctx, starts(nn.Block), rng, 0.1) {
		for _, v := range t.visits {
			points, returns = append(points, v.point), append(returns, v.lack)
		}
	}
	if box.err != nil || len(points) == 0 {
		return nil, errors.Join(box.err, context.Cause(ctx))
	}
	agent := &Agent{critic: newBlackBoxCritic(box, points, rootMeanSquare(returns), rng, o)}
	for clock := newBudget(ctx, o.Iterations); !clock.spent() && box.err == nil; agent.Iterations = clock.steps {
		clock.step(func() { agent.critic.iterate(ctx, starts, nil) })
		clock.judgeTime = clock.stepTime
		o.Progress(fmt.Sprintf("iteration %d", clock.steps))
	}
	agent.assess(context.WithoutCancel(ctx), starts(min(4*agent.critic.paths, 4096)))
	return agent, box.err
}

func newBlackBoxCritic(box *blackBox, points [][]float64, gain float64, rng *rand.Rand, o Options) *martingale {
	p := box.shell()
	actor := newActor(p, points, rng)
	d := Design{Gain: gain, Ansatz: Ansatz{Center: make([]float64, box.States), Width: slices.Repeat([]float64{1}, box.States)}}
	d.Inputs = actor.inputs[:box.States] // without a horizon, the first features are the states
	d.Shape = dense(p, d.features(p)[:box.States])[1]
	weights := nn.NewLayout(d.Shape, nil).Random(rng)
	return newMartingale(p, d, weights, box, newCoach(actor, o.Method, rng), &nn.Squares{Pool: o.Pool}, o.Tau)
}

// assess measures the policy by fresh paths: the likeliest actions at τ = 0, and else the actor's draws.
func (a *Agent) assess(ctx context.Context, starts [][]float64) {
	m := a.critic
	var chance *rand.Rand
	if m.tau > 0 {
		chance = m.rng
	}
	var costs, lacks []float64
	for _, t := range m.follow(ctx, starts, chance, 1e-3) {
		if len(t.visits) > 0 {
			costs, lacks = append(costs, t.visits[0].value+t.visits[0].lack), append(lacks, t.visits[0].lack)
		}
	}
	mean, sd := moments(costs)
	a.Cost, a.Stderr, a.Error = mean, sd/math.Sqrt(float64(len(costs))), rootMeanSquare(lacks)
}
