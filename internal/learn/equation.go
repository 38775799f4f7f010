package learn

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// An equation is the HJB equation of a problem. Under any one policy it is linear in the value's channels:
//
//	r = -c·v + b·∇v + ∂v/∂t + ½ tr(σσᵀ∇²v) + f + τ·KL.
//
// Its terms are the coefficient of each channel, and last the source f + τ·KL. A chooser adds the gains of jumps to that.
type equation struct {
	problem       *problem.Problem
	states        int
	tau           float64
	pairs         [][2]int // the diagonal of the covariance, and then its other entries that are not 0
	terms         []*expr.Node
	jumps, events []*moves.Mean
	limits        []*expr.Node   // on the actions, where a constraint holds the state
	controlled    []int          // the channel of each second derivative that the Hamiltonian takes
	rules         [2]*gibbs.Rule // at temperature 0, and above it; either may be nil
}

func newEquation(p *problem.Problem, tau float64) *equation {
	p, limits := p.OnFaces()
	source, discount := p.SourceAndDiscount()
	e := &equation{problem: p, limits: limits, states: len(p.States), tau: tau, terms: []*expr.Node{discount.Neg()}}
	partials := p.Partials()
	for _, d := range partials[:e.states] {
		e.terms = append(e.terms, d.Coefficient)
	}
	e.terms = append(e.terms, p.Graph.Const(1)) // of ∂v/∂t
	for _, d := range partials[e.states:] {
		e.pairs, e.terms = append(e.pairs, [2]int(d.Along)), append(e.terms, d.Coefficient)
	}
	e.terms = append(e.terms, source)
	for _, m := range p.Jumps {
		e.jumps = append(e.jumps, moves.NewMean(p, m))
	}
	for _, m := range p.Events {
		e.events = append(e.events, moves.NewMean(p, m))
	}
	return e
}

// compileRules prepares the choice of actions. At τ = 0 a soft rule serves only to anneal, and is left out unless that is asked.
func (e *equation) compileRules(anneal bool) error {
	p := e.problem
	h, channels := policy.NewHamiltonian(p), map[[2]int]int{}
	for k, pair := range e.pairs {
		channels[pair] = e.second(k)
	}
	for _, pair := range h.Pairs {
		e.controlled = append(e.controlled, channels[pair])
	}
	inputs, means := slices.Concat(pointVars(p), h.Vars[len(p.Vars()):]), slices.Clip(e.terms)
	for _, m := range p.Jumps {
		inputs, means = append(inputs, m.Means()...), append(means, m.Rate)
	}
	if p.Stop != nil {
		means = append(means, p.Stop)
	}
	spec := gibbs.Spec{Actions: p.Actions, Inputs: expr.Varying(inputs...), Q: h.Q, Limits: e.limits, Means: means, Soft: e.tau > 0}
	rule, err := gibbs.New(spec)
	if err != nil {
		return err
	}
	if e.tau > 0 {
		e.rules[1] = rule
		return nil
	}
	// Annealing is worth a soft rule only where that has a closed form.
	if e.rules[0], spec.Soft = rule, true; anneal && p.CheckSoft() == nil && len(p.Actions) > 0 {
		if soft, err := gibbs.New(spec); err == nil && soft.Exact() {
			e.rules[1] = soft
		}
	}
	return nil
}

// second returns the channel of pair k.
func (e *equation) second(k int) int { return e.states + 2 + k }

// source returns the place of the source among the terms.
func (e *equation) source() int { return len(e.terms) - 1 }

// A relaxation makes an equation easier: more entropy, more noise and more discount each leave it fewer false solutions.
type relaxation struct {
	temperature, discount float64
	diffusion             []float64 // by state, added to half the variance
}

// A chooser finds the terms of an equation under the Gibbs policy of a value. It serves one goroutine.
type chooser struct {
	*equation
	order   int
	workers [2]*gibbs.Worker
	in      [][]float64
	out     nn.Columns

	jumpers, daters []*mover  // by jump, and by event
	stop            []float64 // the amount for stopping, at the latest points
}

// chooser returns a new one, whose rules for shocks are of that order.
func (e *equation) chooser(order int) *chooser {
	c := &chooser{equation: e, order: order, out: nn.NewColumns(len(e.terms))}
	for _, m := range e.jumps {
		c.jumpers = append(c.jumpers, newMover(e.problem, m, order))
	}
	for _, m := range e.events {
		c.daters = append(c.daters, newMover(e.problem, m, order))
	}
	for k, rule := range e.rules {
		if rule != nil {
			c.workers[k] = rule.Worker()
		}
	}
	return c
}

// read returns the channels of a value at a block of points, and the terms under its policy.
func (c *chooser) read(r *evaluator, n *nn.Net, points nn.Columns, by relaxation) (jet, terms nn.Columns) {
	jet = r.read(n, points)
	for _, m := range c.jumpers {
		m.average(r, n, points, jet.At(0))
	}
	return jet, c.choose(points, jet, by)
}

// choose returns the terms under the policy of some channels, and of the jumps' latest gains.
func (c *chooser) choose(points, jet nn.Columns, by relaxation) nn.Columns {
	c.in = appendColumns(appendColumns(c.in[:0], points), jet.Span(0, 1+c.states))
	for _, channel := range c.controlled {
		c.in = append(c.in, jet.At(channel))
	}
	for _, m := range c.jumpers {
		if c.in = append(c.in, m.gain, m.Paid); m.Move.Share.Op == expr.Var {
			c.in = append(c.in, m.Share)
		}
	}
	worker, temperature := c.workers[1], c.tau+by.temperature
	if worker == nil || temperature == 0 {
		worker, temperature = c.workers[0], 0
	}
	means, kl := worker.Run(nn.Block, c.in, gibbs.Heat{Temperature: temperature})
	for k, column := range means[:len(c.terms)] {
		copy(c.out.At(k), column)
	}
	for k, m := range c.jumpers {
		m.rate = means[len(c.terms)+k][:nn.Block]
		vec.AddProduct(c.out.At(c.source()), m.rate, m.gain)
	}
	if c.problem.Stop != nil {
		c.stop = means[len(means)-1][:nn.Block]
	}
	if temperature > 0 {
		vec.Axpy(c.out.At(c.source()), temperature, kl)
	}
	for i, extra := range by.diffusion {
		shift(c.out.At(c.second(i)), extra)
	}
	shift(c.out.At(0), -by.discount)
	return c.out
}

func shift(x []float64, by float64) {
	for i := range x {
		x[i] += by
	}
}

// residual sets r to the source plus each channel times its term. There may be fewer terms than channels.
func residual(r []float64, terms, jet nn.Columns) {
	last := terms.Count() - 1
	copy(r, terms.At(last))
	for k := range last {
		vec.AddProduct(r, terms.At(k), jet.At(k))
	}
}
