// Package learn solves control problems that have too many states for a grid. The value is a small network inside an ansatz
// that holds the boundary data (Lagaris, Likas and Fotiadis, IEEE Trans. Neural Netw. 9, 1998), and the policy is its Gibbs
// policy. Newton's method fits the HJB residual at fresh points; the actor methods instead improve a second network against
// a critic. Paths that the fit never saw estimate the error.
package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// A Method is a way to improve the policy.
type Method string

// The methods.
const (
	Newton   Method = "newton"   // the full mirror step, with no actor
	Mirror   Method = "mirror"   // an actor descends the advantage plus a multiple of its KL from the last policy
	PPO      Method = "ppo"      // an actor descends the clipped surrogate of Schulman and others (arXiv:1707.06347)
	Gradient Method = "gradient" // an actor takes one step of the policy gradient
)

// Options set a fit. The context's deadline, if any, is its budget of time.
type Options struct {
	Method     Method
	Paths      bool // whether an actor's critic learns from simulated steps, and not from the equation
	Probes     [][]float64
	Tau, Tol   float64
	Iterations int // 0 for no limit
	Seed       uint64
	Memory     int64
	Pool       *par.Pool
	Progress   func(string)

	Given      *Field             // if set, only its error is estimated
	Policy     *problem.Problem   // if set, the problem under a policy to start from
	Violations []policy.Violation // conditions that must not hold anywhere in the domain
}

// A Result is the best fit that was found.
type Result struct {
	Field      *Field
	Error      float64     // estimated, in the value's units
	Scale      float64     // of which the tolerance is a share
	Starts     [][]float64 // the points at which that was estimated
	Iterations int
	Short      string           // why it is short of the tolerance, if it is
	Reason     shortfall.Reason // the kind of Short

	axes   []axis
	doubts []doubt // at the first Starts
	bound  float64
}

// The random streams of one seed.
const (
	fitStream = iota + 1
	environmentStream
	visitStream
)

// A trainer is one fit under way.
type trainer struct {
	Options
	*domain
	*equation
	*budget
	memory   memoryPlan
	refused  error // says what the first network that did not fit the memory would need
	rng      *rand.Rand
	squares  nn.Squares
	choosers []*chooser
	walkers  []*walker

	ansatz     Ansatz
	testPoints [][]float64

	// What the best candidate so far says of the problem's scales.
	seen               [][]float64
	life, gain, pushed float64

	rounds   int     // of any candidate, less those that pins have used up
	pins     []block // rows for the values at the test points, while the network is pinned
	wells    [][]float64
	better   *detour   // to one of them, if that has done better than a fit
	triedAt  float64   // the bound of the best candidate when detours were last tried
	achieved []float64 // by test point: the least that any policy was seen to cost

	training   *candidate // the one that holds evaluators, beside best
	best       *candidate // a copy, frozen when it was assessed
	confirmed  bool       // whether best has its final assessment
	work       float64    // multiplications so far, roughly
	valueWork  float64    // those spent when the tolerance was first met
	credit     float64    // those spent on the leader, less those spent on costly others
	quickRatio float64    // a quick estimate of the error, over the final one
}

// Fit learns the optimal value of a problem.
func Fit(ctx context.Context, p *problem.Problem, o Options) (*Result, error) {
	b, release := newBudget(ctx, o.Iterations)
	defer release()
	t, err := newTrainer(b, p, o)
	if err != nil {
		return nil, err
	}
	t.wells = t.findWells()
	switch {
	case o.Given != nil:
		if d := o.Given.Design; !d.Local && !d.started() {
			t.chooseStarts(false)
		}
		t.assessGiven(o.Given)
	case o.Method == Newton:
		err = t.fitByNewton()
	default:
		t.actorCritic()
	}
	switch {
	case err != nil:
		return nil, err
	case t.best == nil && t.overdue() != nil:
		return nil, t.overdue()
	case t.best == nil && t.refused != nil:
		return nil, t.refused
	case t.best == nil || !finite(t.best.error):
		return nil, errors.New("lehr learn found no policy whose paths end, or stay within bounds and finite; " +
			"the value may be infinite, or an action may need a finite range")
	}
	t.confirm()
	result := &Result{
		Field: &Field{Design: t.best.design, Weights: t.best.net.Weights, problem: p},
		Error: t.best.error, Starts: reordered(p, t.testPoints, problemOrder), Iterations: t.steps,
		Scale: t.best.scale, axes: t.axes, doubts: t.best.doubts, bound: t.best.bound,
	}
	if !t.met() {
		result.Reason = t.reason
		result.Short = fmt.Sprintf("the error is %.1e of the value, above Options.Tol %g: %s", t.best.error/t.best.scale, o.Tol, t.short)
	}
	return result, nil
}

func newTrainer(b *budget, p *problem.Problem, o Options) (t *trainer, err error) {
	if err := problem.Network.Check(p); err != nil {
		return nil, err
	}
	p, o.Probes = restated(p), reordered(p, o.Probes, ownOrder)
	t = &trainer{
		Options: o, budget: b, equation: newEquation(p, o.Tau),
		rng: rand.New(rand.NewPCG(o.Seed, fitStream)), life: 1, gain: 1, quickRatio: firstQuickRatio,
	}
	t.memory = newDimensions(p, t.equation, o.Method).plan(float64(o.Memory))
	if err := t.memory.require(network{weights: fewestWeights, summaries: 1}); err != nil {
		return nil, err
	}
	if t.Pool.Workers() > t.memory.workers {
		t.Pool = par.New(t.memory.workers)
	}
	if t.domain, err = newDomain(b, p, o.Probes, t.rng); err != nil {
		return nil, err
	}
	if o.Given != nil && o.Given.Design.Local {
		t.localize(o.Given.Design.Center)
	}
	if err := cmp.Or(t.checkMethod(), t.compile(p), t.overdue()); err != nil {
		return nil, err
	}
	if t.seen = t.cover(t.rng, t.memory.sample); len(t.seen) == 0 {
		return nil, fault.New("the starting points lie outside the domain")
	}
	const keptOneIn = 4 // of those points keep the time at which they start; the others are spread over the horizon
	for _, point := range t.seen[:len(t.seen)-len(t.seen)/keptOneIn] {
		point[t.states] = p.Horizon * t.rng.Float64()
	}
	t.testPoints = t.chooseTestPoints()
	if err := t.overdue(); err != nil {
		return nil, err
	}
	t.ansatz = t.chooseAnsatz(t.rng, t.seen)
	return t, cmp.Or(t.checkViolations(), t.checkFinite(), t.overdue())
}

// beside returns a trainer for the equation of another problem, with the same states and domain.
func (t *trainer) beside(q *problem.Problem, b *budget) (*trainer, error) {
	other := &trainer{
		Options: t.Options, domain: t.domain, equation: newEquation(q, t.tau), budget: b, memory: t.memory, rng: t.rng,
		ansatz: t.ansatz, testPoints: t.testPoints, seen: t.seen, life: t.life, gain: t.gain, quickRatio: firstQuickRatio,
	}
	return other, other.compile(q)
}

// compile prepares the workers for the equation, which is that of p.
func (t *trainer) compile(p *problem.Problem) error {
	if err := t.compileRules(t.memory.anneals); err != nil {
		return err
	}
	step := t.newPathStep(p)
	for range t.Pool.Workers() {
		t.choosers, t.walkers = append(t.choosers, t.chooser(0)), append(t.walkers, newWalker(step, len(p.Vars())))
	}
	t.squares.Pool = t.Pool
	return nil
}

// assessGiven estimates the error of a field that was fitted before.
func (t *trainer) assessGiven(f *Field) {
	design := f.Design
	_ = design.bind(t.p) // NewField has read the formulas
	if design.Fastest > 0 {
		t.rest = t.steadyState()
	}
	rule := newChainRule(t.p, &design, 2, t.pairs)
	c := &candidate{design: design, net: rule.layout.With(f.Weights), evaluators: rule.evaluators(t.Pool), seen: t.seen}
	t.setSlack(c)
	t.validate(c)
	t.reason, t.short = shortfall.Work, "the saved network is no better than that"
}

func (t *trainer) met() bool { return t.best.error <= t.Tol*t.best.scale }

// done reports whether the fit is over. Only the end of its context ends it before there is something to return.
func (t *trainer) done() bool {
	if t.best == nil {
		return t.overdue() != nil
	}
	return t.confirmed && t.met() && t.steers() || t.spent()
}

// Actions follow the slope of v, which may be far less accurate than v if that varies little.
const (
	slopeTol  = 0.01 // the error of the slope that is sought, or half the root of the tolerance if that is more
	slopeWork = 30   // for at most so many times the work that the value took
)

// steers reports whether the best candidate's slope is good enough for its actions, or has had its share of the work.
func (t *trainer) steers() bool {
	if t.valueWork == 0 {
		t.valueWork = t.work
	}
	return len(t.p.Actions) == 0 || !finite(t.best.slopeError) || t.best.slopeError <= max(slopeTol, math.Sqrt(t.Tol)/2) ||
		t.work > slopeWork*t.valueWork
}
