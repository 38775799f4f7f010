package learn

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
)

// A candidate is one network in training.
type candidate struct {
	design  Design
	larger  []nn.Shape // the sizes that it can still grow to
	net     *nn.Net
	readers []*reader // by worker
	damping float64
	escape  float64     // the greatest speed of its paths while it was annealed
	seen    [][]float64 // points along the paths of its policy
	verdict verdict

	rounds     int
	rate       float64 // the factor by which a round has lately cut its exposure
	record     float64 // its least exposure
	beforeGrow float64 // its record when it last grew
	idle       int     // rounds since its record fell clearly
	retired    bool
}

const firstDamping = 1e-2

// newCandidate returns the smallest network of a family, with N = 0, or nil if the family has none for this problem.
func (t *trainer) newCandidate(f family) *candidate {
	c := &candidate{seen: t.seen, damping: firstDamping, record: math.Inf(1), beforeGrow: math.Inf(1)}
	if c.design, c.larger = t.design(f, t.inner(c, 2048)); len(c.larger) == 0 {
		return nil
	}
	if t.grow(c); c.net.First == 0 { // a polynomial is linear in its weights
		c.damping = 1e-8
	}
	return c
}

// grow moves a candidate to its next size, keeping its function.
func (t *trainer) grow(c *candidate) {
	c.design.Shape, c.larger = c.larger[0], c.larger[1:]
	chart := newChart(t.p, &c.design, 2, t.pairs)
	if c.net == nil {
		c.net = chart.layout.With(chart.layout.Random(t.rng))
	} else {
		c.net = chart.layout.With(chart.layout.Widen(c.net, t.rng))
	}
	c.readers = chart.readers(t.Pool)
}

func (c *candidate) values(points [][]float64) []float64 { return c.readers[0].values(c.net, points) }

func (t *trainer) fitsExit(c *candidate) bool {
	return !c.design.Exit && len(c.design.amounts(t.p)) > 0
}

func (t *trainer) fitsTerminal(c *candidate) bool { return t.p.Horizon > 0 && !c.design.Terminal }

// inner draws fresh points at which to fit the equation. Where paths go is what decides the error at the probes;
// a bounded domain is covered as a whole too, since a better policy may go elsewhere.
func (t *trainer) inner(c *candidate, count int) [][]float64 {
	if !t.bounded {
		return pick(t.rng, c.seen, count)
	}
	return append(t.cover(t.rng, count-count/4), pick(t.rng, c.seen, count/4)...)
}

func baseRows(l *nn.Layout) int { return 2048 + 3*l.Size() }

// rows returns the number of inner points for one step. More of them quiet a fit that has stopped gaining.
func (c *candidate) rows() int {
	return baseRows(c.net.Layout) * (4 + min(c.idle, 4)) / 4 / nn.Block * nn.Block
}

// boundaryBlocks returns rows for the amounts that the ansatz does not build in, to go with that many inner ones.
func (t *trainer) boundaryBlocks(c *candidate, rows int) []block {
	const weight = 3
	var points [][]float64
	if t.fitsExit(c) {
		points = t.edge(t.rng, rows/3, func(n int) [][]float64 { return t.inner(c, n) })
	}
	if t.fitsTerminal(c) {
		byTime := func(a, b []float64) int { return cmp.Compare(a[t.states], b[t.states]) }
		for some := range slices.Chunk(t.inner(c, rows), 3) {
			last := slices.Clone(slices.MaxFunc(some, byTime))
			last[t.states] = t.p.Horizon
			points = append(points, last)
		}
	}
	_, paid := t.end(points)
	return targetBlocks(points, paid, weight)
}

// newton takes one Levenberg-Marquardt step on the HJB residual at fresh points. Heat, from 1 to 0, is how far to relax it.
func (t *trainer) newton(c *candidate, heat float64) {
	b := &batch{blocks: newBlocks(t.inner(c, c.rows()), t.life), readers: c.readers, choosers: t.choosers}
	if heat > 0 {
		b.relax = t.relaxation(c, heat)
	}
	b.blocks = append(b.blocks, t.boundaryBlocks(c, c.rows())...)
	t.descend(c, b)
}

func (t *trainer) descend(c *candidate, rows nn.Residuals) {
	var step nn.Step
	c.net, step = t.squares.Step(rows, c.net, c.damping)
	c.damping = step.Damping
}

// median returns that of a function of a point and its terms under the candidate's policy, laid out as for pace.
func (t *trainer) median(c *candidate, of func(point, lane []float64) float64) float64 {
	points, values := newBlocks(t.inner(c, nn.Block), 1)[0].points, make([]float64, nn.Block)
	terms := t.choosers[0].choose(points, c.readers[0].read(c.net, points), relaxation{})
	for j := range values {
		values[j] = of(pointAt(points, j), terms[j:])
	}
	slices.Sort(values)
	return values[nn.Block/2]
}

// relaxation sizes the annealing by the candidate's own policy: at heat 1 the noise rivals the drift, the temperature
// is a fair share of the running cost, and where paths could run away the discount outpaces them.
func (t *trainer) relaxation(c *candidate, heat float64) relaxation {
	speed := t.median(c, func(point, lane []float64) float64 {
		speed, _ := t.pace(point, lane)
		return speed
	})
	cost := t.median(c, func(_, lane []float64) float64 { return math.Abs(lane[t.source()*nn.Block]) })
	by := relaxation{temperature: heat * 0.2 * cost / float64(max(1, len(t.p.ActionVars())))}
	if t.bounded {
		for _, a := range t.axes {
			scale := a.scale
			if a.log {
				scale *= math.Exp(a.center)
			}
			by.diffusion = append(by.diffusion, heat*speed*scale*scale)
		}
	} else if t.endless() {
		c.escape = max(c.escape, speed) // a policy that is not yet stabilizing must not lower it
		by.discount = heat * 4 * c.escape
	}
	return by
}
