package paths

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
	"github.com/lehr-solver/lehr/internal/wall"
)

// A Walk says how to run paths. A path depends on the Walk and on its own number, and on nothing else.
type Walk struct {
	Seed  uint64
	Step  float64                         // Δt
	Start func(path int, point []float64) // writes a path's first point
	Limit float64                         // the age at which a path is Cut; 0 means none

	// Visit, if set, sees every step. The Scheme must have that feature.
	Visit func(*Step)

	// merge makes each step out of that many steps of a finer walk with the same seed, whose noise it then shares.
	merge int

	// Every so often, a path whose weight is small plays Russian roulette. The scale is that of the value.
	every, scale float64

	first float64 // the relative value at the start, if the objective is a long-run average

	table *table // nil asks the policy at every step
}

// An End says why a path ended.
type End uint8

// The ways to end.
const (
	Running End = iota
	Exited
	Expired // at the horizon
	Stopped
	Cut     // at the Walk's Limit: it is paid the policy's Value
	Escaped // far beyond the box of the policy's Value, which it is paid
	Dropped // by roulette
)

// An Outcome is the account of one path. Its discounted cost is Cost + Tail, and Control has mean 0.
type Outcome struct {
	End           End
	Age           float64
	Cost, Control float64
	Tail          float64 // what a path that was Cut or Escaped is believed to cost from there on
}

// Total returns the cost less the control variate.
func (o Outcome) Total() float64 { return o.Cost + o.Tail - o.Control }

// perUnitOfTime returns the path's estimate of the long-run average, given the relative value at its start. Any bounded
// relative value leaves the limit as it is, and the right one makes the mean exact at every age.
func (o Outcome) perUnitOfTime(first float64) Outcome {
	if o.Age > 0 {
		o.Cost, o.Control, o.Tail = (o.Cost+o.Tail-first)/o.Age, o.Control/o.Age, 0
	}
	return o
}

// A Step is one step of N paths, by columns, valid during the visit. A path's cost from From is
// Cost + Decay·(its cost from To), and the latter is Paid if it has ended.
type Step struct {
	N        int
	Path     []int
	From, To [][]float64 // points; a path that exits ends exactly on the boundary
	Noise    [][]float64 // σ dW, by state
	Weight   []float64   // the discount factor from the path's start to From
	Span     []float64   // the time that passed; 0 for moves, and for a path that stopped at From
	Decay    []float64
	Cost     []float64
	End      []End
	Paid     []float64
}

// A lane is what a running path needs only at its next event.
type lane struct {
	path   int
	key    uint64 // of its random streams
	born   float64
	checks uint64 // rounds of roulette so far
}

// A Stepper runs paths side by side, expr.Block at a time, and starts a new one whenever one ends. It serves one goroutine.
type Stepper struct {
	*Scheme
	walk    Walk
	machine *expr.Machine
	rule    *ruleSource
	lookup  *tableSource
	wall    *wall.Tester // nil if there is none
	mover   *mover       // nil if there are no moves

	n       int
	lanes   [expr.Block]lane
	jumps   [][expr.Block]jump // by regime
	streams vec.Streams

	// columns are the program's inputs up to the next event time, and last the regimes' joint index. The others are views of them.
	columns            [][]float64
	totals, points, in [][]float64
	filled             [][]float64 // the fields' place among in
	nextEvent, regime  []float64
	normals, addends   [][]float64
	spare              [expr.Block]float64 // a normal drawn ahead
	ahead              bool                // spare is yet to be used, so no path may start

	events   []int
	ended    [expr.Block]End
	point    []float64
	single   [][]float64 // point, as columns
	pending  *pending
	step     *Step
	first    int
	outcomes []Outcome
}

// Stepper returns a new stepper.
func (c *Scheme) Stepper() *Stepper {
	states, regimes := len(c.problem.States), len(c.problem.Regimes)
	s := &Stepper{
		Scheme: c, machine: c.program.Machine(), rule: c.ruleSource(), streams: vec.NewStreams(expr.Block),
		jumps: make([][expr.Block]jump, regimes), columns: policy.Columns(c.carried + regimes + 2),
		normals: policy.Columns(c.Motions), addends: policy.Columns(c.Motions), point: make([]float64, regimes+states+1),
	}
	s.totals, s.single = s.columns[states:], policy.Single(s.point)
	s.nextEvent, s.regime = s.columns[c.carried+regimes], s.columns[c.carried+regimes+1]
	s.points = slices.Concat(s.columns[c.carried:][:regimes], s.columns[:states+1])
	if c.problem.Horizon == 0 {
		s.points[regimes+states] = make([]float64, expr.Block)
	}
	s.in = slices.Concat(s.columns[:len(s.columns)-1], s.normals, make([][]float64, len(c.fields)), [][]float64{{0}, {0}})
	s.filled, s.pending = s.in[len(s.in)-2-len(c.fields):], newPending(c)
	if w := wall.New(c.problem); w != nil {
		s.wall = w.Tester()
	}
	if c.problem.Moving() {
		if s.addMover(); len(c.problem.Dates) > 0 {
			s.in[len(s.in)-2] = s.mover.span
		}
	}
	if c.features.Visit {
		s.step = &Step{From: policy.Columns(len(s.points)), To: policy.Columns(len(s.points))}
		s.step.End, s.step.Path = s.ended[:], make([]int, expr.Block)
		all := policy.Columns(5)
		s.step.Weight, s.step.Span, s.step.Decay, s.step.Cost, s.step.Paid = all[0], all[1], all[2], all[3], all[4]
	}
	return s
}

// Run walks the paths numbered from first on, one for each of outcomes. It fails if ctx ends, or if a path meets a
// coefficient that is not finite.
func (s *Stepper) Run(ctx context.Context, walk Walk, first int, outcomes []Outcome) error {
	const stepsBetweenLooks = 64 // at the context
	walk.merge = max(1, walk.merge)
	s.walk, s.first, s.outcomes, s.n, s.pending.n = walk, first, outcomes, 0, 0
	s.in[len(s.in)-2][0], s.in[len(s.in)-1][0] = walk.Step, float64(walk.merge)
	var from source = s.rule
	if walk.table != nil {
		if s.lookup == nil || s.lookup.table != walk.table {
			s.lookup = walk.table.source()
		}
		from = s.lookup
	}
	for round, next := 0, 0; next < len(outcomes) || s.n > 0; round++ {
		for s.ahead = s.ahead && s.n > 0; !s.ahead && s.n < expr.Block && next < len(outcomes); next++ {
			s.start(first + next)
		}
		if round%stepsBetweenLooks == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := s.advance(from); err != nil {
			return err
		}
	}
	return s.payEndings()
}

func (s *Stepper) start(path int) {
	i := s.n
	s.n++
	s.walk.Start(path, s.point)
	for _, column := range s.columns {
		column[i] = 0
	}
	for k, column := range s.points {
		column[i] = s.point[k]
	}
	s.totals[weightColumn][i], s.ended[i] = 1, Running
	s.lanes[i] = lane{path: path, key: vec.Mix(vec.Mix(s.walk.Seed) + uint64(path)), born: s.totals[clockColumn][i]}
	s.streams.Seed(i, s.lanes[i].key)
	if s.startRegimes(i); s.mover != nil {
		s.startMoves(i)
	}
	s.setNextEvent(i)
}

// advance takes one step on every lane.
func (s *Stepper) advance(from source) error {
	if s.mover == nil {
		copy(s.filled, from.fill(s.n, s.points, s.regime))
	} else if err := s.beforeStep(from); err != nil || s.n == 0 {
		return err
	}
	n := s.n
	s.draw()
	out := s.machine.Run(n, s.in)
	if err := s.checkWall(out); err != nil {
		return err
	}
	uneventful := out[s.outputs.uneventful]
	s.events = s.events[:0]
	for i := vec.FirstNotPositive(uneventful); i < n; i += 1 + vec.FirstNotPositive(uneventful[i+1:]) {
		s.events = append(s.events, i)
	}
	if s.pending.n+len(s.events) > expr.Block || s.problem.Discrete {
		if err := s.payEndings(); err != nil {
			return err
		}
	}
	if s.walk.Visit != nil {
		s.recordStep(out)
	}
	for _, i := range s.events {
		if err := s.classify(i, out); err != nil {
			return err
		}
	}
	for k, column := range s.columns[:s.carried] {
		copy(column, out[k])
	}
	if s.problem.Discrete {
		if err := s.endPeriod(); err != nil {
			return err
		}
	}
	for _, i := range s.events {
		if s.ended[i] == Running {
			s.handleEvents(i)
		}
	}
	if s.walk.Visit != nil {
		if err := s.visit(); err != nil {
			return err
		}
	}
	for _, i := range slices.Backward(s.events) {
		if s.ended[i] != Running {
			s.remove(i)
		}
	}
	return nil
}

// beforeStep makes the moves that are due, as a step that takes no time, and fills in the fields.
func (s *Stepper) beforeStep(from source) error {
	if err := s.payEndings(); err != nil {
		return err
	}
	if s.walk.Visit != nil {
		s.recordStep(nil)
	}
	ended, moved, err := s.makeMoves(from)
	if err == nil && moved && s.walk.Visit != nil {
		err = s.visit()
	}
	for _, i := range slices.Backward(ended) {
		s.remove(i)
	}
	copy(s.filled, s.mover.held)
	s.runTimers()
	return err
}

// ErrCrash reports a path that runs into a wall.
var ErrCrash = errors.New("the policy runs into the wall")

// checkWall fails if the step of some lane meets the wall. Paths that are only shown go on.
func (s *Stepper) checkWall(out [][]float64) error {
	for i := 0; s.wall != nil && s.walk.Visit == nil && i < s.n; i++ {
		if states := len(s.problem.States); s.wall.Crosses(s.pointOf(i)[:states], sample.Row(out[:states], i)) {
			return fmt.Errorf("%w at %s", ErrCrash, s.problem.Describe(s.point))
		}
	}
	return nil
}

// draw fills the normals of the running lanes. They come in pairs, so a motion with no partner draws for two steps at once.
func (s *Stepper) draw() {
	n := (s.n + vec.StreamGroup - 1) / vec.StreamGroup * vec.StreamGroup
	for round := range s.walk.merge {
		to := s.normals
		if round > 0 {
			to = s.addends
		}
		for j := 0; j+1 < s.Motions; j += 2 {
			s.streams.Normals(to[j][:n], to[j+1][:n])
		}
		if last := s.Motions - 1; last%2 == 0 {
			if s.ahead = !s.ahead; s.ahead {
				s.streams.Normals(to[last][:n], s.spare[:n])
			} else {
				copy(to[last], s.spare[:n])
			}
		}
		for j := 0; round > 0 && j < s.Motions; j++ {
			vec.Axpy(s.normals[j][:n], 1, to[j])
		}
	}
}

// classify ends a lane that stopped before its step, or met a barrier during it.
func (s *Stepper) classify(i int, out [][]float64) error {
	if out[s.outputs.stopping][i] != 0 {
		s.finish(i, Stopped)
		return nil
	}
	states := len(s.problem.States)
	for k, column := range out[:states+controlColumn] {
		if x := column[i]; math.IsNaN(x) || k >= states && math.IsInf(x, 0) {
			return s.explain(s.pointOf(i))
		}
	}
	if !(out[s.outputs.clear][i] > 0) {
		s.finish(i, Exited)
		s.pending.cross(out, s.filled, i)
	}
	return nil
}

func (s *Stepper) pointOf(i int) []float64 {
	for k, column := range s.points {
		s.point[k] = column[i]
	}
	return s.point
}

// remove moves the last lane into the place of one that has ended.
func (s *Stepper) remove(i int) {
	s.n--
	last := s.n
	for _, column := range s.columns {
		column[i] = column[last]
	}
	for r := range s.jumps {
		s.jumps[r][i] = s.jumps[r][last]
	}
	s.lanes[i], s.spare[i], s.ended[i] = s.lanes[last], s.spare[last], Running
	s.streams.Move(i, last)
}

// recordStep begins the record of a step, given the program's outputs. With none it takes no time.
func (s *Stepper) recordStep(out [][]float64) {
	step := s.step
	step.N, step.Noise = s.n, nil
	for i := range s.n {
		step.Path[i], step.Paid[i] = s.lanes[i].path, 0
	}
	for k, column := range s.points {
		copy(step.From[k], column[:s.n])
	}
	copy(step.Weight, s.totals[weightColumn][:s.n])
	if out == nil {
		clear(step.Span)
		clear(step.Cost)
		vec.Fill(step.Decay, 1)
		return
	}
	step.Noise = out[s.outputs.cost+1:]
	copy(step.Span, out[s.outputs.span])
	copy(step.Decay, out[s.outputs.decay])
	copy(step.Cost, out[s.outputs.cost])
}

func (s *Stepper) visit() error {
	for k, column := range s.points {
		copy(s.step.To[k], column[:s.n])
	}
	if err := s.payEndings(); err != nil {
		return err
	}
	s.walk.Visit(s.step)
	return nil
}
