package paths

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Moves take no time. Before each step, every lane makes those that are due at its point, one after another.
//
// Each jump has a timer: a standard exponential number that runs down at the jump's rate (Anderson, J. Chem. Phys. 127, 2007).
// What a step overshoots is carried over, so walks with different steps make the same jumps.

// A mover is the part of a Stepper that makes moves.
type mover struct {
	// By lane. These are among the stepper's columns.
	held, timers, counts [][]float64 // the fields; by jump; by move, how often it was made
	span                 []float64   // the length of a step
	date, done, inRow    []float64   // the next date, how many of its events are over or -1 before it, and impulses at this instant

	machines []*expr.Machine // by move
	tilts    []*expr.Machine
	rates    *expr.Machine
	choices  *policy.Mover
	chooser  *policy.Worker
	atoms    map[[2]float64]*gibbs.Atoms // by the regimes' index and the time, if those are the whole point

	due           [][]int     // the lanes of each move
	open, changed []int       // lanes that may have more to do; those whose fields are out of date
	some          [][]float64 // the points and the fields of some lanes, then the regimes' index
	picks, shocks [][]float64
	stream        stream
	random        *rand.Rand
}

// A stream is the random numbers of one move of one path.
type stream struct{ key uint64 }

func (s *stream) Uint64() uint64 {
	s.key++
	return vec.Mix(s.key)
}

// impulsesInRow limits those that a path makes at one instant.
const impulsesInRow = 16

// addMover gives the stepper one, and the columns that it needs.
func (s *Stepper) addMover() {
	columns := func(n int) [][]float64 {
		s.columns = append(s.columns, policy.Columns(n)...)
		return s.columns[len(s.columns)-n:]
	}
	m := &mover{held: columns(len(s.fields)), timers: columns(s.timers), counts: columns(len(s.moves))}
	own := columns(4)
	m.span, m.date, m.done, m.inRow = own[0], own[1], own[2], own[3]
	m.due, m.some, m.random = make([][]int, len(s.moves)), policy.Columns(len(s.points)+len(s.fields)+1), rand.New(&m.stream)
	for _, own := range s.moves {
		if m.machines, m.tilts = append(m.machines, own.program.Machine()), append(m.tilts, nil); own.drawn {
			m.tilts[len(m.tilts)-1] = own.tilt.Machine()
			m.chooser, _ = s.policy.Chooser() // NewScheme has seen that there is no error
		}
		m.picks = append(m.picks, policy.Columns(max(len(own.picks)-len(m.picks), 0))...)
		m.shocks = append(m.shocks, policy.Columns(max(len(own.Shocks)-len(m.shocks), 0))...)
	}
	if s.timers > 0 {
		m.rates = s.rates.Machine()
	}
	if len(s.problem.States) == 0 && !s.problem.Stepped() {
		m.atoms = map[[2]float64]*gibbs.Atoms{}
	}
	m.choices, _ = s.policy.Mover()
	s.mover = m
}

// startMoves sets the timers and the next date of a new path.
func (s *Stepper) startMoves(i int) {
	m := s.mover
	for k, timer := range m.timers {
		s.turnTo(i, k)
		timer[i] = m.random.ExpFloat64()
	}
	now := s.totals[clockColumn][i]
	next := slices.IndexFunc(s.problem.Dates, func(d problem.Date) bool { return s.problem.Instant(d, 0) >= now })
	if m.date[i] = float64(next); next < 0 {
		m.date[i] = float64(len(s.problem.Dates))
	}
	s.headForDate(i)
}

// turnTo makes the random numbers those of the next occurrence of move k on a lane.
func (s *Stepper) turnTo(i, k int) {
	m := s.mover
	m.counts[k][i]++
	m.stream.key = vec.Mix(vec.Mix(s.lanes[i].key-uint64(k)-1) + uint64(m.counts[k][i]))
}

// nextDate returns that of a lane. The last is the horizon, which may have no events.
func (s *Stepper) nextDate(i int) problem.Date {
	if k := int(s.mover.date[i]); k < len(s.problem.Dates) {
		return s.problem.Dates[k]
	}
	return problem.Date{Time: s.problem.Horizon}
}

// headForDate gives a lane steps that end on its next date. Walks that share their noise keep in step.
func (s *Stepper) headForDate(i int) {
	m := s.mover
	if m.span[i], m.done[i] = s.walk.Step, -1; len(s.problem.Dates) > 0 && !s.problem.Discrete {
		left, together := s.nextDate(i).Time-s.totals[clockColumn][i], float64(coarsest/s.walk.merge)
		m.span[i] = max(left/(together*max(math.Ceil(left/(together*s.walk.Step)), 1)), stepRounding*s.walk.Step)
	}
}

// gather returns the points of some lanes, and then their fields.
func (s *Stepper) gather(lanes []int) [][]float64 {
	m := s.mover
	for k, column := range slices.Concat(s.points, m.held, [][]float64{s.regime}) {
		for j, i := range lanes {
			m.some[k][j] = column[i]
		}
	}
	return m.some[:len(m.some)-1]
}

// makeMoves fills in the fields, and makes every move that is due before the next step. It returns the lanes that this ends,
// and whether anything was due.
func (s *Stepper) makeMoves(from source) (ended []int, moved bool, err error) {
	m, clock := s.mover, s.totals[clockColumn]
	m.open, m.changed = m.open[:0], m.changed[:0]
	for i := range s.n {
		m.open, m.inRow[i] = append(m.open, i), 0
		if len(s.problem.Dates) > 0 && clock[i]+m.span[i]/2 >= s.nextDate(i).Time {
			clock[i], m.done[i] = s.problem.Before(s.nextDate(i).Time), 0
		}
	}
	for k, column := range from.fill(s.n, s.points, s.regime) {
		copy(m.held[k], column[:s.n])
	}
	for in := slices.Concat(s.points, m.held); s.findDue(in); in = s.gather(m.open) {
		if err := s.makeDue(); err != nil {
			return nil, true, err
		}
		m.open, moved = m.open[:0], true
		for _, i := range m.changed {
			if s.ended[i] == Running {
				m.open = append(m.open, i)
			} else {
				ended = append(ended, i)
			}
		}
		if m.changed = m.changed[:0]; len(m.open) == 0 {
			break
		}
		for k, column := range from.fill(len(m.open), s.gather(m.open)[:len(s.points)], m.some[len(m.some)-1]) {
			for j, i := range m.open {
				m.held[k][i] = column[j]
			}
		}
	}
	slices.Sort(ended)
	return ended, moved, nil
}

// findDue gives each open lane to the move that it makes next, if any, and reports whether some lane has anything to do.
// It takes their points and fields.
func (s *Stepper) findDue(in [][]float64) bool {
	m := s.mover
	var rates [][]float64
	if m.rates != nil {
		rates = m.rates.Run(len(m.open), in)
	}
	for k := range m.due {
		m.due[k] = m.due[k][:0]
	}
	for j, i := range m.open {
		next := -1
		for k, timer := range m.timers {
			if rate := rates[k][j]; rate > 0 && timer[i] <= rate*m.span[i]/2 && (next < 0 || timer[i]/rate < m.timers[next][i]/rates[next][j]) {
				next = k
			}
		}
		date := s.nextDate(i)
		between := m.done[i] < 0 || m.done[i] == 0 && len(date.Events) > 0 || int(m.done[i]) == len(date.Events) && !s.problem.Discrete
		switch {
		case s.offer >= 0 && m.held[s.offer][i] >= 0 && between && m.inRow[i] < impulsesInRow:
			next = len(s.problem.Jumps) + int(m.held[s.offer][i])
		case next >= 0 || m.done[i] < 0:
		case m.done[i] == 0 && s.margin != nil && m.held[len(m.held)-1][i] <= 0:
			s.finish(i, Stopped)
		case int(m.done[i]) < len(date.Events):
			next = len(s.moves) - len(s.problem.Events) + date.Events[int(m.done[i])]
		case date.Time == s.problem.Horizon:
			s.finish(i, Expired)
		default:
			m.date[i], m.changed = m.date[i]+1, append(m.changed, i)
			s.headForDate(i)
		}
		if next >= 0 {
			m.due[next] = append(m.due[next], i)
		}
		if next >= 0 || s.ended[i] != Running {
			m.changed = append(m.changed, i)
		}
	}
	return len(m.changed) > 0
}

// makeDue makes the moves that findDue has found.
func (s *Stepper) makeDue() error {
	m := s.mover
	for k, lanes := range m.due {
		switch s.moves[k].Trigger {
		case problem.AtWill:
			for j, i := range lanes {
				m.inRow[i]++
				for c := range s.moves[k].picks {
					m.picks[c][j] = m.held[s.offer+1+c][i]
				}
			}
		case problem.OnDates:
			lanes = s.chooseInEvent(k, lanes)
		}
		if err := s.make(k, lanes); err != nil {
			return err
		}
	}
	return nil
}

// chooseInEvent ends those of some lanes that stop on the date of move k. It returns the others, whose picks it sets.
func (s *Stepper) chooseInEvent(k int, lanes []int) []int {
	if len(lanes) == 0 {
		return nil
	}
	m := s.mover
	for _, i := range lanes {
		m.done[i]++
		s.totals[clockColumn][i] = s.problem.Instant(s.nextDate(i), int(m.done[i]))
	}
	o, going := m.choices.Event(k-len(s.moves)+len(s.problem.Events), len(lanes), s.gather(lanes)[:len(s.points)]), lanes[:0]
	for j, i := range lanes {
		if o.Stop[j] <= 0 {
			s.pay(i, o.Stopping[j], 1)
			s.finishPaid(i, Stopped)
			continue
		}
		for c, column := range o.Choice {
			m.picks[c][len(going)] = column[j]
		}
		going = append(going, i)
	}
	return going
}

// make makes move k on some lanes. The picks of an impulse or an event must be set.
func (s *Stepper) make(k int, lanes []int) error {
	if len(lanes) == 0 {
		return nil
	}
	m, own := s.mover, s.moves[k]
	keys := make([]uint64, len(lanes))
	for j, i := range lanes {
		if s.turnTo(i, k); own.rate != nil {
			m.timers[k][i] += m.random.ExpFloat64()
		}
		if own.drawn {
			s.drawAction(k, i, j)
		}
		keys[j] = m.stream.key
	}
	// Where a regime's probabilities vary, its next value is drawn evenly until it is accepted.
	for lanes = slices.Clone(lanes); len(lanes) > 0; {
		for j := range lanes {
			m.stream.key = keys[j]
			for c, shock := range own.Shocks {
				m.shocks[c][j] = shock.Draw(m.random)
			}
			keys[j] = m.stream.key
		}
		out, again := m.machines[k].Run(len(lanes), slices.Concat(s.gather(lanes), m.picks[:len(own.picks)], m.shocks[:len(own.Shocks)])), 0
		for j, i := range lanes {
			if m.stream.key = keys[j]; own.most > 1 && m.random.Float64()*own.most >= out[outWeight][j] {
				for _, column := range m.picks {
					column[again] = column[j]
				}
				lanes[again], keys[again], again = i, m.stream.key, again+1
			} else if err := s.land(own, i, out, j); err != nil {
				return err
			}
		}
		lanes = lanes[:again]
	}
	return nil
}

// drawAction sets entry j of the picks to an action of the policy at a lane's point, given that move k is made.
func (s *Stepper) drawAction(k, i, j int) {
	m, point := s.mover, s.pointOf(i)
	key := [2]float64{s.regime[i], point[len(point)-1]}
	atoms := m.atoms[key]
	if atoms == nil {
		if atoms = m.chooser.Atoms(point); m.atoms != nil {
			m.atoms[key] = atoms
		}
	}
	weights := slices.Clone(atoms.Weight)
	for first := 0; s.moves[k].rate != nil && first < len(weights); first += expr.Block {
		n, in := min(expr.Block, len(weights)-first), [][]float64(nil)
		for _, x := range point {
			in = append(in, slices.Repeat([]float64{x}, n))
		}
		for _, column := range atoms.Action {
			in = append(in, column[first:])
		}
		vec.SetProduct(weights[first:][:n], weights[first:][:n], m.tilts[k].Run(n, in)[0])
	}
	for c, x := range sample.Row(atoms.Action, pick(weights, m.random.Float64()*sum(weights))) {
		m.picks[c][j] = x
	}
}

// pick returns the first index at which the sum of some weights passes an amount, or else the last with any weight.
func pick(weights []float64, amount float64) (index int) {
	for k := 0; k < len(weights) && amount >= 0; k++ {
		if weights[k] > 0 {
			index, amount = k, amount-weights[k]
		}
	}
	return index
}

// land gives lane i the outcome in entry j of the outputs of a move's program.
func (s *Stepper) land(own *move, i int, out [][]float64, j int) error {
	for _, column := range out {
		if math.IsNaN(column[j] - column[j]) {
			return s.problem.Fault(own.Key, "%s has no finite outcome at %s", own.Key, s.problem.Describe(s.pointOf(i)))
		}
	}
	s.pay(i, out[outPaid][j], out[outFactor][j])
	s.pay(i, out[outExtra][j], 1)
	for k, column := range out[outTo:] {
		s.points[k][i] = column[j]
	}
	escaped := false
	for r := range s.problem.Regimes {
		regime, x, index := &s.problem.Regimes[r], s.points[r][i], s.jumps[r][i].from
		switch {
		case slices.Contains(own.Chains, r):
			index = pick(regime.Probabilities[index], s.mover.random.Float64())
		case regime.Integer:
			index = int(x - regime.Values[0])
		case x != regime.Values[index]:
			index = max(slices.Index(regime.Values, x), 0)
		}
		escaped = escaped || index < 0 || index >= len(regime.Values)
		if index = min(max(index, 0), len(regime.Values)-1); index != s.jumps[r][i].from {
			s.jumps[r][i].due = s.totals[clockColumn][i]
			s.enter(i, r, index)
			s.setNextEvent(i)
		}
	}
	if out[outEnded][j] != 0 {
		s.finishPaid(i, Exited)
	} else if escaped {
		s.finish(i, Escaped)
	}
	return nil
}

// pay charges a lane an amount, and then discounts what follows by a factor.
func (s *Stepper) pay(i int, amount, factor float64) {
	s.totals[costColumn][i] += s.totals[weightColumn][i] * amount
	if s.totals[weightColumn][i] *= factor; s.walk.Visit != nil {
		s.step.Cost[i] += s.step.Decay[i] * amount
		s.step.Decay[i] *= factor
	}
}

// runTimers takes one step off them.
func (s *Stepper) runTimers() {
	m := s.mover
	if m.rates == nil || s.n == 0 {
		return
	}
	for k, rates := range m.rates.Run(s.n, slices.Concat(s.points, m.held)) {
		for i, rate := range rates[:s.n] {
			m.timers[k][i] -= rate * m.span[i]
		}
	}
}

// endPeriod makes the move of discrete time on every lane that is running, and lists them all among the events.
func (s *Stepper) endPeriod() error {
	m, clock := s.mover, s.totals[clockColumn]
	m.open, s.events = m.open[:0], s.events[:0]
	for i := range s.n {
		if s.events = append(s.events, i); s.ended[i] == Running {
			m.open, clock[i] = append(m.open, i), clock[i]-1
		}
	}
	err := s.make(0, m.open)
	for _, i := range m.open {
		clock[i]++
	}
	return err
}
