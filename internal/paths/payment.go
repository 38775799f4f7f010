package paths

import (
	"cmp"
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// endings are the programs that place and pay a path's end.
type endings struct {
	level    *expr.Node   // nil without a curved boundary
	normal   []*expr.Node // its gradient
	boundary *expr.Program
	amounts  *expr.Program
}

// The outputs of endings.amounts.
const (
	onFace = iota
	onLevel
	atHorizon
	onStopping
	onOpponentStopping
	paidAlready
)

// stoppingAmount returns what path j is paid for stopping: the amount of the player whose own is nearer to the value.
func stoppingAmount(amounts [][]float64, j int, value float64) float64 {
	own, other := amounts[onStopping][j], amounts[onOpponentStopping][j]
	if math.Abs(other-value) < math.Abs(own-value) {
		return other
	}
	return own
}

func newEndings(p *problem.Problem) *endings {
	e, inputs := &endings{}, expr.Varying(p.Vars()...)
	_, face := p.Termination()
	amounts := []*expr.Node{
		onFace: face, onLevel: p.Exit, atHorizon: p.Terminal,
		onStopping: cmp.Or(p.Stop, p.OpponentStop), onOpponentStopping: cmp.Or(p.OpponentStop, p.Stop), paidAlready: nil,
	}
	for k, amount := range amounts {
		if amounts[k] = p.Graph.Const(0); amount != nil {
			amounts[k] = p.OrStop(amount)
		}
	}
	e.amounts = expr.Compile(inputs, amounts)
	if p.Inside == nil {
		return e
	}
	// The boundary program gives the level and Newton's step toward its zero, with each state measured by its range.
	e.level = p.Level()
	norm, direction := p.Graph.Const(0), []*expr.Node(nil)
	for _, s := range p.States {
		slope, width := e.level.Diff(s.Var), s.Range[1]-s.Range[0]
		if math.IsInf(width, 0) {
			width = 1
		}
		e.normal, direction = append(e.normal, slope), append(direction, slope.Scale(width*width))
		norm = norm.Add(slope.Scale(width * width).Mul(slope))
	}
	outputs := []*expr.Node{e.level}
	for _, d := range direction {
		outputs = append(outputs, d.Mul(e.level.Div(norm)))
	}
	e.boundary = expr.Compile(inputs, outputs)
	return e
}

// An ending is a path that has ended and is not yet paid.
type ending struct {
	end           End
	lane, path    int
	born          float64
	before, after [totalColumns]float64
	amount        int      // which one it is paid
	barrier       *barrier // the first that its last step crossed, if any
	reached       float64  // the share of the step at which it did
	shift         float64  // of that barrier
	levelShift    float64
	share         float64 // of the step that counts
}

// pending gathers endings, so that they too are evaluated by blocks.
type pending struct {
	*Scheme
	n                 int
	endings           [expr.Block]ending
	from, to, trial   [][]float64 // points
	slopes            [][]float64 // by state, in the last step; nil without the control variate
	boundary, amounts *expr.Machine
	levels            [2][expr.Block]float64 // at from and to
	curved            []int                  // the endings on the curved boundary
}

func newPending(c *Scheme) *pending {
	vars := len(c.problem.Vars())
	p := &pending{Scheme: c, from: policy.Columns(vars), to: policy.Columns(vars), amounts: c.ends.amounts.Machine()}
	if c.features.Control {
		p.slopes = policy.Columns(len(c.problem.States))
	}
	if c.ends.boundary != nil {
		p.boundary, p.trial = c.ends.boundary.Machine(), policy.Columns(vars)
	}
	return p
}

// finish ends a lane where it now stands.
func (s *Stepper) finish(i int, end End) {
	p := s.pending
	e := &p.endings[p.n]
	*e = ending{end: end, lane: i, path: s.lanes[i].path, born: s.lanes[i].born, amount: onStopping, share: 1}
	for k := range e.before {
		e.before[k] = s.totals[k][i]
	}
	for k, column := range s.points {
		p.from[k][p.n], p.to[k][p.n] = column[i], column[i]
	}
	switch e.after = e.before; end {
	case Expired:
		e.amount, p.to[len(p.to)-1][p.n] = atHorizon, s.problem.Horizon
	case Stopped:
		e.share = 0
	}
	s.ended[i] = end
	p.n++
}

// finishPaid ends a lane in a move, which has paid for that.
func (s *Stepper) finishPaid(i int, end End) {
	s.finish(i, end)
	e := &s.pending.endings[s.pending.n-1]
	e.amount = paidAlready
}

// cross adds to the latest ending the step that lane i has just taken, and finds the first barrier in its way.
func (p *pending) cross(out, fields [][]float64, i int) {
	j, regimes, states := p.n-1, len(p.problem.Regimes), len(p.problem.States)
	e := &p.endings[j]
	for k := range states {
		p.to[regimes+k][j] = out[k][i]
	}
	for k, f := range p.slopeFields[:len(p.slopes)] {
		if f >= 0 {
			p.slopes[k][j] = fields[f][i]
		}
	}
	for k := range e.after {
		e.after[k] = out[states+k][i]
	}
	if p.problem.Horizon > 0 {
		p.to[regimes+states][j] = min(e.after[clockColumn], p.problem.Horizon)
	}
	if e.reached = math.Inf(1); p.boundary != nil {
		e.levelShift = math.Sqrt(out[p.outputs.levelShift][i])
	}
	for k := range p.barriers {
		w := &p.barriers[k]
		inward, shift := float64(1-2*w.side), out[w.shift][i]
		gap := func(x float64) float64 { return inward * (x - (w.at + inward*shift)) }
		if reached := crossing(gap(p.from[regimes+w.state][j]), gap(out[w.state][i])); reached < e.reached {
			e.barrier, e.reached, e.shift = w, reached, shift
		}
	}
}

// crossing returns the share of a step at which a gap closes, or +Inf if it is still open at the end.
func crossing(before, after float64) float64 {
	switch {
	case after > 0:
		return math.Inf(1)
	case before > 0 && after <= 0:
		return before / (before - after)
	}
	return 0
}

// payEndings pays the pending endings.
func (s *Stepper) payEndings() error {
	p := s.pending
	n := p.n
	if p.n = 0; n == 0 {
		return nil
	}
	p.place(n)
	amounts := p.amounts.Run(n, p.to)
	var known []float64
	values := func() []float64 {
		if known == nil {
			known = s.rule.valuer.Run(n, p.to)
		}
		return known
	}
	for j := range n {
		e := &p.endings[j]
		o := Outcome{End: e.end, Age: e.after[clockColumn] - e.born, Cost: e.after[costColumn], Control: e.after[controlColumn]}
		paid := amounts[e.amount][j]
		switch {
		case e.end == Dropped:
			paid = 0
		case e.end == Cut, e.end == Escaped, e.end == Expired && s.problem.Terminal == nil: // the last is where a transition has settled
			paid = values()[j]
		case e.end == Stopped && e.amount != paidAlready && len(s.problem.Stops()) > 1:
			paid = stoppingAmount(amounts, j, values()[j])
		}
		if e.end == Cut || e.end == Escaped {
			o.Tail = e.after[weightColumn] * paid
		} else {
			o.Cost += e.after[weightColumn] * paid
		}
		if math.IsNaN(paid - paid) {
			for k, column := range p.to {
				s.point[k] = column[j]
			}
			return s.explain(s.point)
		}
		if s.problem.Average {
			o = o.perUnitOfTime(s.walk.first)
		}
		if s.outcomes[e.path-s.first] = o; s.walk.Visit != nil {
			s.step.close(e, p.to, j, paid)
		}
	}
	return nil
}

func (step *Step) close(e *ending, points [][]float64, j int, paid float64) {
	i := e.lane
	for k, column := range points {
		step.To[k][i] = column[j]
	}
	step.End[i], step.Paid[i] = e.end, paid
	if step.Span[i] == 0 || e.amount == paidAlready {
		return // its moves were made in full
	}
	step.Span[i] *= e.share
	step.Cost[i] *= e.share
	step.Decay[i] = 1 + e.share*(step.Decay[i]-1)
}

// explain returns the error for a path that met something not finite at a point.
func (s *Stepper) explain(point []float64) error {
	p := s.problem
	var action []float64
	if chooser, err := s.policy.Chooser(); err == nil {
		means, _ := chooser.Run(1, policy.Single(point), 0)
		for _, column := range means {
			action = append(action, column[0])
		}
	}
	if math.IsNaN(sum(action)) {
		action = nil
	}
	if err := p.Explain(point, action); err != nil {
		return err
	}
	return fmt.Errorf("a simulated path's cost stopped being finite at %s", p.Describe(point))
}
