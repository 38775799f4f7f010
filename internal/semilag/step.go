package semilag

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/wall"
)

// A nearness says what a step from some place may meet.
type nearness uint8

const (
	nearExit nearness = 1 << iota
	nearWall
	nearRest // only of a tile, which has a node there
)

const (
	// stepMargin is the multiple of its length within which a step is taken to stay, when nearness is judged.
	stepMargin = 1.5
	// leastShare is the share of a step below which one that ends on a constrained end counts as not moving.
	leastShare = 0.05
)

// A stepper takes steps from a block of points, its lanes, for one goroutine.
type stepper struct {
	*level
	reader  *reader
	wall    *wall.Tester // nil if there is none
	out     *wall.Tester // of the level's exit; likewise
	paid    *expr.Evaluator
	whole   *expr.Machine // takes whole steps
	partial *expr.Machine // takes those that are cut short

	// By lane: the point, and the parameters and the length of the step to try.
	point, trial [][]float64
	length       []float64
	target       []int // the stored time at which the step ends, or the number of those at the horizon
	near         []nearness
	hindered     [expr.Block]bool // a wall, or a cell with no value, was in the way of a promising step
	wide         bool             // a step must also clear the walls from the places around its start; see blocked

	// By step in hand.
	in, short [][]float64
	results   [][]float64
	slice     []int
	value     []float64
	shares    []float64 // of the step, before it meets an exit or an end
	ending    []float64 // what is paid there; NaN unless it exits
	cut       []int

	corners [3][]float64 // the start, the middle and the end of one step
	lo, hi  []float64
}

func newStepper(l *level, walls *wall.Wall) *stepper {
	d, inputs := len(l.States), len(l.States)+len(l.parameters)+2
	s := &stepper{
		level: l, reader: newReader(d), paid: l.exits.Evaluator(), whole: l.step.Machine(), partial: l.step.Machine(),
		point: policy.Columns(d + 1), trial: policy.Columns(len(l.parameters)), in: policy.Columns(inputs), short: policy.Columns(inputs),
		target: make([]int, expr.Block), near: make([]nearness, expr.Block), slice: make([]int, expr.Block),
		lo: make([]float64, d+1), hi: make([]float64, d+1),
	}
	columns := policy.Columns(4)
	s.length, s.value, s.shares, s.ending = columns[0], columns[1], columns[2], columns[3]
	for k := range s.corners {
		s.corners[k] = make([]float64, d)
	}
	if walls != nil {
		s.wall = walls.Tester()
	}
	if l.exit != nil {
		s.out = l.exit.Tester()
	}
	return s
}

// nearness judges a box of indices, which may be fractions.
func (s *stepper) nearness(index func(state int) (lo, hi float64)) (near nearness) {
	for i, a := range s.box {
		lo, hi := index(i)
		margin := stepMargin*s.reach + 2
		s.lo[i], s.hi[i] = a.at((lo-margin)/s.scale[i]), a.at((hi+margin)/s.scale[i])
	}
	if s.out != nil && !s.out.Clear(s.lo, s.hi) {
		near |= nearExit
	}
	if s.wall != nil && !s.wall.Clear(s.lo, s.hi) {
		near |= nearWall
	}
	return near
}

// advance runs the steps of some lanes, and cuts short those that meet an exit or a constrained end.
// It returns the outputs by step. Those that are cut short end on the boundary.
func (s *stepper) advance(lanes []int) [][]float64 {
	n := len(lanes)
	next := 0
	for _, columns := range [...][][]float64{s.point, s.trial, {s.length}} {
		for _, column := range columns {
			to := s.in[next][:n]
			for k, lane := range lanes {
				to[k] = column[lane]
			}
			next++
		}
	}
	out := s.whole.Run(n, s.in)
	s.cut = s.cut[:0]
	beyond, moved, far := out[outBeyond], out[outMoved], stepMargin*s.reach/float64(s.cells)
	for k, lane := range lanes {
		s.shares[k], s.ending[k] = 1, math.NaN()
		if beyond[k] > 0 || s.out != nil && (s.near[lane]&nearExit != 0 || moved[k] > far) {
			s.meet(out, k)
		}
	}
	if len(s.cut) == 0 {
		return out
	}
	// The outputs may be the machine's constants, or its inputs, and so are copied before they are changed.
	if s.results == nil {
		s.results = policy.Columns(len(out))
	}
	for c, column := range out {
		copy(s.results[c][:n], column)
	}
	for j, k := range s.cut {
		for c, column := range s.in {
			s.short[c][j] = column[k]
		}
		s.short[len(s.short)-1][j] *= s.shares[k]
	}
	for c, column := range s.partial.Run(len(s.cut), s.short) {
		for j, k := range s.cut {
			s.results[c][k] = column[j]
		}
	}
	return s.results
}

// try returns, by step, what it costs to take the steps of some lanes and go on in the best way. That is infinite for a step
// that is not allowed, and NaN if nothing is known where it ends. A cost that is not below its lane's entry of known
// may be too low.
func (s *stepper) try(lanes []int, known []float64) []float64 {
	n, out := len(lanes), s.advance(lanes)
	shares, value, final := out[s.column(asShare, 0):], s.value[:n], len(s.times)-1
	for k, lane := range lanes {
		s.slice[k] = min(s.target[lane], s.slices()-1)
	}
	copy(value, s.reader.read(s.level, n, shares, s.slice))
	for k := 0; s.Horizon > 0 && k < n; k++ {
		if s.target[lanes[k]] == final {
			value[k] = out[outTerminal][k]
		}
	}
	for _, k := range s.cut {
		switch {
		case s.ending[k] == s.ending[k]:
			value[k] = s.ending[k]
		case s.shares[k] < leastShare || s.Horizon > 0:
			value[k] = infinite
		}
	}
	for k := 0; s.wall != nil && k < n; k++ {
		s.reader.source[k] = s.level
	}
	s.reader.complete(s.parent, s.margin, value, shares, func(k int) float64 { return s.times[s.slice[k]] })
	cost, decay := out[outCost][:n], out[outDecay][:n]
	if s.Stop != nil || s.OpponentStop != nil {
		for k, x := range value {
			x = cost[k] + decay[k]*max(min(x, out[outStop][k]), out[outOpponentStop][k])
			value[k] = max(min(x, out[outMiddleStop][k]), out[outMiddleOpponentStop][k])
		}
	} else {
		for k, x := range value {
			value[k] = cost[k] + decay[k]*x
		}
	}
	for k := 0; s.wall != nil && k < n; k++ {
		lane := lanes[k]
		if (s.near[lane]&nearWall != 0 || out[outMoved][k] > stepMargin*s.reach/float64(s.cells)) && !(value[k] >= known[lane]) {
			before := value[k]
			s.checkWalls(out, k, lane)
			s.hindered[lane] = s.hindered[lane] || before < finite && value[k] != before
		}
	}
	return value
}
