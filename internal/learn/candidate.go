package learn

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
)

// A candidate is one network in training.
type candidate struct {
	design     Design
	size       size
	larger     []size // that it can still grow to
	rule       *chainRule
	net        *nn.Net
	evaluators []*evaluator // by worker; nil while another candidate trains
	damping    float64
	misfit     float64     // of v to the amount for stopping, where that is best
	waiting    float64     // the rate at which waiting costs, likewise
	fastest    float64     // the greatest speed of its paths while it was annealed
	seen       [][]float64 // points along the paths of its policy
	assessment             // the latest

	rounds     int
	rate       float64 // the factor by which a round has lately cut its bound
	leastBound float64
	beforeGrow float64 // its least bound when it last grew
	idle       int     // rounds since its least bound fell clearly
	taught     bool    // it began as the value of the user's policy, or of another candidate
	retired    bool
}

// Dampings of the Levenberg-Marquardt step.
const (
	firstDamping  = 1e-2 // for a new network
	slightDamping = 1e-8 // for a polynomial, which is linear in its weights, and the least for a network that has just grown
	noisyDamping  = 1e-3 // the least for rows that hold sampling noise, which a freer step would fit
)

// The rows of a step.
const (
	leastRows      = 2048 // inner points
	rowsPerWeight  = 3    // and this many more for each weight
	idleToDouble   = 4    // idle rounds over which they double, to quiet a fit that has stopped gaining
	coverPerVisit  = 3    // in a bounded domain, the points from all over for each one from the paths
	boundaryRatio  = 3    // inner points for each one at which an amount is fitted
	boundaryWeight = 3    // of such a point's row
)

// The relaxation at its full strength.
const (
	costShare      = 0.2 // the temperature, summed over the actions, as a share of the running cost
	escapeDiscount = 4   // the added discount, over the rate at which paths cross the domain's scale
)

// newCandidate returns the smallest network of a family, with N = 0, or nil if the family has none that suits the problem
// and fits the memory.
func (t *trainer) newCandidate(a Ansatz, f family) *candidate {
	c := &candidate{seen: t.seen, damping: firstDamping, leastBound: math.Inf(1), beforeGrow: math.Inf(1)}
	if c.design, c.larger = t.design(a, f, t.inner(c, t.memory.sample)); len(c.larger) == 0 {
		return nil
	}
	t.memory.step -= t.memory.expressionBytes(c.larger[0].network)
	if t.grow(c); c.polynomial() {
		c.damping = slightDamping
	}
	return c
}

// warm reports whether a candidate began near the value.
func (c *candidate) warm() bool { return c.taught || c.design.started() }

func (c *candidate) polynomial() bool { return c.net.First == 0 }

// fits reports whether the memory allows a size. That of a candidate which is growing has its expressions already.
func (t *trainer) fits(s size, growing bool) bool {
	plan := t.memory
	if growing {
		plan.step += plan.expressionBytes(s.network)
	}
	if !plan.fits(s.network) && t.refused == nil {
		t.refused = plan.require(s.network)
	}
	return plan.fits(s.network)
}

// grow moves a candidate to its next size, keeping its function.
func (t *trainer) grow(c *candidate) {
	c.size, c.design.Shape, c.larger = c.larger[0], c.larger[0].Shape, c.larger[1:]
	c.rule, c.evaluators = newChainRule(t.p, &c.design, 2, t.pairs), nil
	if layout := c.rule.layout; c.net == nil {
		c.net = layout.With(layout.Random(t.rng))
	} else {
		c.net = layout.With(layout.Widen(c.net, t.rng))
	}
	t.activate(c)
}

// activate gives a candidate its evaluators, and frees those of the one that trained before it.
func (t *trainer) activate(c *candidate) {
	if t.training != nil && t.training != c {
		t.training.evaluators = nil
	}
	if t.training = c; c.evaluators == nil {
		c.evaluators = c.rule.evaluators(t.Pool)
	}
}

func (c *candidate) values(points [][]float64) []float64 {
	return c.evaluators[0].values(c.net, points)
}

func (t *trainer) fitsExit(c *candidate) bool {
	return !c.design.Exit && len(c.design.amounts(t.p)) > 0
}

func (t *trainer) fitsTerminal(c *candidate) bool {
	return t.p.Horizon > 0 && !c.design.Terminal && !dateAtHorizon(t.p)
}

// inner draws fresh points at which to fit the equation. Where paths go is what decides the error at the probes;
// a bounded domain is covered as a whole too, since a better policy may go elsewhere.
func (t *trainer) inner(c *candidate, count int) [][]float64 {
	if !t.bounded {
		return pick(t.rng, c.seen, count)
	}
	visited := count / (1 + coverPerVisit)
	return append(t.cover(t.rng, count-visited), pick(t.rng, c.seen, visited)...)
}

func baseRows(weights int) int { return leastRows + rowsPerWeight*weights }

// rows returns the number of inner points for one step.
func (t *trainer) rows(c *candidate) int {
	base := baseRows(c.net.Size())
	wanted := base * (idleToDouble + min(c.idle, idleToDouble)) / idleToDouble
	return max(base, min(wanted, t.memory.rows(c.net.Size()))) / nn.Block * nn.Block
}

// newton takes one Levenberg-Marquardt step on the HJB residual at fresh points, relaxed with a strength from 0 to 1.
func (t *trainer) newton(ctx context.Context, c *candidate, strength float64) {
	b := t.batch(c, newBlocks(t.inner(c, t.rows(c)), t.life))
	switch {
	case strength > 0 && c.warm():
		b.inertia = strength * t.median(c, func(point, lane []float64) float64 {
			speed, spread := t.crossingRates(point, lane)
			return max(speed, spread)
		})
		t.Pool.For(len(b.blocks), 1, func(worker, k, _ int) {
			b.blocks[k].held = slices.Clone(c.evaluators[worker].read(c.net, b.blocks[k].points).At(0))
		})
	case strength > 0:
		b.relax = t.relaxation(c, strength)
	}
	t.weighByTime(b.blocks)
	b.blocks = slices.Concat(b.blocks, t.boundaryBlocks(c, t.rows(c)), t.farBlocks(c, t.rows(c)))
	t.weighByUnit(c, b.blocks)
	if c.design.Fastest > 0 {
		t.temper(c, b.blocks)
	}
	b.blocks = append(b.blocks, t.pins...)
	t.descend(ctx, c, b)
}

func (t *trainer) descend(ctx context.Context, c *candidate, rows nn.Residuals) {
	var step nn.Step
	c.net, step = t.squares.Step(ctx, rows, c.net, c.damping)
	c.damping = step.Damping
}

// median returns that of a function of a point and its terms under the candidate's policy, laid out as for crossingRates.
func (t *trainer) median(c *candidate, of func(point, lane []float64) float64) float64 {
	points, values := newBlocks(t.inner(c, nn.Block), 1)[0].points, make([]float64, nn.Block)
	_, terms := t.choosers[0].read(c.evaluators[0], c.net, points, relaxation{})
	for j := range values {
		values[j] = of(pointAt(points, j), terms[j:])
	}
	slices.Sort(values)
	return values[nn.Block/2]
}

// relaxation sizes the annealing by the candidate's own policy: at strength 1 the noise rivals the drift, the
// temperature is a fair share of the running cost, and where paths could run away the discount outpaces them.
func (t *trainer) relaxation(c *candidate, strength float64) relaxation {
	speed := t.median(c, func(point, lane []float64) float64 {
		speed, _ := t.crossingRates(point, lane)
		return speed
	})
	cost := t.median(c, func(_, lane []float64) float64 { return math.Abs(lane[t.source()*nn.Block]) })
	by := relaxation{temperature: strength * costShare * cost / float64(max(1, len(t.p.ActionVars())))}
	if t.bounded {
		for _, a := range t.axes {
			scale := a.scale
			if a.log {
				scale *= math.Exp(a.center)
			}
			by.diffusion = append(by.diffusion, strength*speed*scale*scale)
		}
	} else if t.endless() {
		c.fastest = max(c.fastest, speed) // a policy that is not yet stabilizing must not lower it
		by.discount = strength * escapeDiscount * c.fastest
	}
	return by
}
