package learn

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// An axis is a state in the coordinate that the fit works in: its logarithm under log spacing, and else itself.
type axis struct {
	log           bool
	lo, hi        float64
	center, scale float64 // scale is the standard deviation of the points that the fit sees
}

func (a *axis) to(x float64) float64 {
	if a.log {
		return math.Log(x)
	}
	return x
}

func (a *axis) from(y float64) float64 {
	if a.log {
		return math.Exp(y)
	}
	return y
}

// length returns the scale in the state's own units, at one of its values.
func (a *axis) length(x float64) float64 {
	if a.log {
		return a.scale * x
	}
	return a.scale
}

func (a *axis) bounded() bool { return a.hi-a.lo <= math.MaxFloat64 }

// How the center of a small domain is found.
const (
	firstLook, enoughInside = 512, 32 // of so many points of the box, so many inside need no search
	lastLook, leastInside   = 4096, 8 // and after the search, so few inside are too few to sample from
	searchRounds            = 2000    // of a block of random moves each
)

// A domain draws points of a problem. It serves one goroutine.
type domain struct {
	p        *problem.Problem
	axes     []axis
	bounded  bool
	probes   [][]float64
	reach    float64       // the share of the way from rest to the starts that points are drawn in
	rest     []float64     // where paths settle, if the fit starts from a linearization there
	ending   *expr.Machine // whether the process is over, and what is then paid
	slopes   *expr.Machine // by end, as 2·state + side: the value's, where that reflects
	columns  nn.Columns
	canceled func() bool // whether the fit's context has ended
}

func newDomain(b *budget, p *problem.Problem, probes [][]float64, rng *rand.Rand) (*domain, error) {
	over, amount := p.Termination()
	d := &domain{p: p, bounded: true, reach: 1, probes: probes, columns: nn.NewColumns(len(p.Vars()))}
	d.canceled = func() bool { return b.ctx.Err() != nil }
	d.ending = expr.Compile(expr.Varying(pointVars(p)...), []*expr.Node{over, p.OrStop(amount)}).Machine()
	slopes := slices.Repeat([]*expr.Node{p.Graph.Const(0)}, 2*len(p.States))
	for _, face := range ends(p, problem.Reflect) {
		slopes[face] = p.States[face/2].Ends[face%2].Amount
	}
	d.slopes = expr.Compile(expr.Varying(pointVars(p)...), slopes).Machine()
	for i, s := range p.States {
		a := axis{log: s.Log}
		a.lo, a.hi = a.to(s.Range[0]), a.to(s.Range[1])
		a.center, a.scale = (a.lo+a.hi)/2, (a.hi-a.lo)/4 // until it is measured
		if !a.bounded() {
			if s.Start == nil && len(probes) == 0 {
				return nil, fault.New("%s is unbounded: give it a `start`, or give a point with Options.At", s.Var.Name)
			}
			d.bounded = false
			a.center, a.scale = d.guess(i, a)
		}
		d.axes = append(d.axes, a)
	}
	if err := d.findCenter(b, rng); err != nil {
		return nil, err
	}
	if d.bounded {
		d.measure(d.cover(rng, fullSample/2), true)
	}
	return d, nil
}

// guess returns the center and scale of an unbounded axis, before any path has been seen.
func (d *domain) guess(i int, a axis) (center, scale float64) {
	switch start := d.p.States[i].Start; {
	case start == nil:
		center = a.to(d.probes[0][i])
	case start.SD > 0:
		center, scale = a.to(start.Mean), a.to(start.Mean+start.SD)-a.to(start.Mean)
	default:
		center, scale = (a.to(start.Lo)+a.to(start.Hi))/2, (a.to(start.Hi)-a.to(start.Lo))/2
	}
	if math.IsInf(center-scale, 0) || math.IsNaN(center-scale) {
		return 0, 1
	}
	if scale == 0 {
		scale = guessedSize
		if !a.log && center != 0 {
			scale = guessedSize * math.Abs(center)
		}
	}
	return center, scale
}

// findCenter moves the center into the domain where the domain is too small a part of the box to be found from outside.
// It ascends Level by random search, and then takes the mean of a walk that stays inside.
func (d *domain) findCenter(b *budget, rng *rand.Rand) error {
	if d.p.Inside == nil || d.countInside(rng, firstLook) >= enoughInside {
		return nil
	}
	machine := expr.Compile(expr.Varying(pointVars(d.p)...), []*expr.Node{d.p.Level()}).Machine()
	best, height, inside := d.centerPoint(), math.Inf(-1), 0
	mean := make([]float64, len(d.axes))
	for range searchRounds {
		if err := b.overdue(); err != nil {
			return err
		}
		trials := make([][]float64, nn.Block)
		for j := range trials {
			trials[j] = d.jitter(rng, best, jumpScales*math.Pow(rng.Float64(), 4)) // mostly short
		}
		levels := machine.Run(nn.Block, d.load(trials))[0]
		for j, level := range levels {
			if level > min(height, 0) && d.inBox(trials[j]) {
				best, height = trials[j], level
			}
		}
		if height > 0 {
			inside++
			for i, a := range d.axes {
				mean[i] += (a.to(best[i]) - mean[i]) / float64(inside)
			}
		}
	}
	for i := range d.axes {
		d.axes[i].center = mean[i]
	}
	if inside == 0 || d.countInside(rng, lastLook) < leastInside {
		return d.p.Fault("inside", "`inside` leaves too little of the states' ranges for lehr learn to find; narrow the ranges")
	}
	return nil
}

// countInside returns how many of so many candidates lie inside the domain.
func (d *domain) countInside(rng *rand.Rand, count int) (inside int) {
	for range count / nn.Block {
		inside += len(d.inside(d.candidates(rng, nn.Block)))
	}
	return inside
}

// localize treats the domain as one without bounds, in which only paths from the starts matter. The center is where they rest.
func (d *domain) localize(center []float64) {
	const share = 0.25 // of the scale of a whole range, until paths have been seen
	for i := range d.axes {
		if a := &d.axes[i]; a.bounded() {
			a.lo, a.hi, a.center, a.scale = math.Inf(-1), math.Inf(1), center[i], share*a.scale
		}
	}
	d.bounded = false
}

// endless reports whether paths can go arbitrarily far, for arbitrarily long.
func (d *domain) endless() bool { return !d.bounded && d.p.Horizon == 0 }

func (d *domain) centerPoint() []float64 {
	point := make([]float64, len(d.axes)+1)
	for i, a := range d.axes {
		point[i] = a.from(a.center)
	}
	for _, r := range d.p.Regimes {
		point = append(point, r.Starts()[0])
	}
	return point
}

func (d *domain) inBox(point []float64) bool {
	for i, s := range d.p.States {
		on := func(side int) bool {
			return point[i] == s.Range[side] && s.Ends[side].Kind != problem.Exit && s.Ends[side].Kind != problem.Open
		}
		if !(point[i] > s.Range[0] && point[i] < s.Range[1]) && !on(0) && !on(1) {
			return false
		}
	}
	return true
}

// jitter returns a point near the given one, at that many scales.
func (d *domain) jitter(rng *rand.Rand, point []float64, by float64) []float64 {
	moved := slices.Clone(point)
	for i, a := range d.axes {
		moved[i] = a.from(a.to(point[i]) + by*a.scale*rng.NormFloat64())
	}
	return moved
}

// measure sets the scales from points: on the unbounded axes, or on all.
func (d *domain) measure(points [][]float64, all bool) {
	values := make([]float64, len(points))
	for i, a := range d.axes {
		if !all && a.bounded() {
			continue
		}
		for j, point := range points {
			values[j] = a.to(point[i])
		}
		if _, sd := moments(values); sd > 0 && !math.IsInf(sd, 0) {
			d.axes[i].scale = sd
		}
	}
}

// load lays out up to a block of points as columns, repeating them to fill it.
func (d *domain) load(points [][]float64) [][]float64 {
	transpose(d.columns, points)
	return slices.Collect(slices.Chunk([]float64(d.columns), nn.Block))
}

func transpose(dst nn.Columns, points [][]float64) {
	for j := range nn.Block {
		for i, x := range points[j%len(points)] {
			dst[i*nn.Block+j] = x
		}
	}
}

// pointAt returns one point of a block.
func pointAt(block nn.Columns, j int) []float64 {
	point := make([]float64, block.Count())
	for i := range point {
		point[i] = block[i*nn.Block+j]
	}
	return point
}

// end returns, for each point, whether the process is over there, and what is then paid.
func (d *domain) end(points [][]float64) (over []bool, paid []float64) {
	for block := range slices.Chunk(points, nn.Block) {
		out := d.ending.Run(len(block), d.load(block))
		for j := range block {
			over, paid = append(over, out[0][j] != 0), append(paid, out[1][j])
		}
	}
	return over, paid
}

// inside returns those of the points at which the process runs.
func (d *domain) inside(points [][]float64) (kept [][]float64) {
	over, _ := d.end(points)
	for j, point := range points {
		if !over[j] && d.inBox(point) {
			kept = append(kept, point)
		}
	}
	return kept
}

// cross moves each point of beyond, where the process is over, to where the segment from within leaves the domain.
func (d *domain) cross(within, beyond [][]float64) {
	near, middle := make([][]float64, len(within)), make([][]float64, len(within))
	for j := range near {
		near[j], middle[j] = slices.Clone(within[j]), slices.Clone(within[j])
	}
	for range bisections {
		for j, point := range middle {
			for i := range len(d.axes) + 1 {
				point[i] = near[j][i] + (beyond[j][i]-near[j][i])/2
			}
		}
		over, _ := d.end(middle)
		for j, point := range middle {
			if over[j] {
				copy(beyond[j], point)
			} else {
				copy(near[j], point)
			}
		}
	}
	for _, point := range beyond {
		for i, s := range d.p.States {
			point[i] = min(max(point[i], s.Range[0]), s.Range[1])
		}
	}
}

func moments(x []float64) (mean, sd float64) {
	for _, v := range x {
		mean += v / float64(len(x))
	}
	for _, v := range x {
		sd += (v - mean) * (v - mean) / float64(len(x))
	}
	return mean, math.Sqrt(sd)
}
