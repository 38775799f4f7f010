package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/problem"
)

// choices are the rules of a policy's impulses, and then of its events.
type choices struct {
	moves []*problem.Move
	rules []*moves.Rule
	// Each gives, from a point and a choice, the condition for the move, the amount for stopping before it, and where it leads.
	// A coordinate that chance decides is NaN.
	programs []*expr.Program
}

// The outputs of such a program.
const (
	outWhen = iota
	outStop
	outTo
)

func (p *Policy) newChoices() (_ *choices, err error) {
	q, g := p.Problem, p.Problem.Graph
	c := &choices{moves: slices.Concat(q.Impulses, q.Events)}
	for _, m := range c.moves {
		outputs := []*expr.Node{cmp.Or(m.When, g.Const(1)), cmp.Or(m.Stop, g.Const(math.Inf(1)))}
		for _, to := range q.Landing(m).To {
			if m.Random(to) {
				to = g.Const(math.NaN())
			}
			outputs = append(outputs, to)
		}
		c.programs = append(c.programs, expr.Compile(expr.Varying(slices.Concat(q.Vars(), m.ChoiceVars())...), outputs))
	}
	c.rules, err = moves.ForChoices(q, c.moves)
	return c, err
}

// A Mover makes the choices of impulses and events. It serves one goroutine.
type Mover struct {
	policy *Policy
	jet    *Jet
	each   []mover
	points [][]float64
	offers []Offer
	best   []int
}

// A mover is the part of a Mover for one move.
type mover struct {
	*moves.Worker
	field   *moves.Interpolant
	machine *expr.Machine
	last    [][]float64 // the rule's inputs after the point
}

// An Offer is the best that one move can do at a block of points.
type Offer struct {
	Move   *problem.Move
	Cost   []float64   // beside leaving the state as it is; +Inf where the move is not available
	Choice [][]float64 // by variable
	To     [][]float64 // by regime and state; NaN for one that chance decides

	Stopping, Stop []float64 // the cost of stopping instead, and what that would lose
}

// choiceReach cuts an unbounded choice, as a multiple of 1 + Σ|x|. The mesh holds it in long before that.
const choiceReach = 1e6

// Mover returns a new one.
func (p *Policy) Mover() (*Mover, error) {
	c, err := p.shared().choices()
	if err != nil {
		return nil, err
	}
	q := p.Problem
	m := &Mover{policy: p, jet: NewJet(len(q.States), nil), points: make([][]float64, len(q.Vars())), best: make([]int, expr.Block)}
	for k, rule := range c.rules {
		own := mover{field: rule.Means[0].Interpolant(p.reader(p.Grid())), machine: c.programs[k].Machine()}
		own.Worker = rule.Worker(p.resolution(), []moves.Field{own.field})
		for range c.moves[k].ChoiceVars() {
			own.last = append(own.last, slices.Repeat([]float64{math.NaN()}, expr.Block))
		}
		own.last = append(own.last, []float64{choiceReach})
		m.each, m.offers = append(m.each, own), append(m.offers, Offer{Move: c.moves[k], Stop: make([]float64, expr.Block)})
	}
	return m, nil
}

// read sets the points, and the value at them.
func (m *Mover) read(n int, points [][]float64) {
	head(m.points, points, n)
	m.policy.Value.Derivatives(m.points, 0, m.jet)
}

// offer returns that of move k at the points.
func (m *Mover) offer(k, n int) *Offer {
	own, o := &m.each[k], &m.offers[k]
	own.field.Bind(m.points, m.jet.Value)
	if o.Move.When != nil && !o.Move.When.Is(1) {
		own.Only(own.machine.Run(n, slices.Concat(m.points, own.last[:len(own.last)-1]))[outWhen])
	}
	means, _ := own.Run(n, slices.Concat(m.points, own.last), gibbs.Heat{})
	out := own.machine.Run(n, slices.Concat(m.points, means[1:]))
	o.Cost, o.Choice, o.To, o.Stopping = means[0], means[1:], out[outTo:], out[outStop]
	for i, stop := range out[outStop][:n] {
		o.Stop[i] = stop - m.jet.Value[i] - o.Cost[i]
	}
	return o
}

// Event returns the best choice in one of the problem's events at n <= expr.Block points, whose time must be the Instant after it.
// It is valid until the next call.
func (m *Mover) Event(event, n int, points [][]float64) *Offer {
	m.read(n, points)
	return m.offer(len(m.policy.Problem.Impulses)+event, n)
}

// Impulses returns what each has to offer at n <= expr.Block points, and the index of the one that the policy makes at
// each, or -1. They are valid until the next call.
//
// Where an impulse is best, it costs just what the value says. So it is made if it costs no more than the value's error allows.
func (m *Mover) Impulses(n int, points [][]float64) (best []int, offers []Offer) {
	p := m.policy
	m.read(n, points)
	best, offers = m.best[:n], m.offers[:len(p.Problem.Impulses)]
	for i := range best {
		best[i] = -1
	}
	for k := range offers {
		o := m.offer(k, n)
		for i, cost := range o.Cost[:n] {
			slack := p.Slack + max(p.Accuracy, rounding)*max(math.Abs(m.jet.Value[i]), p.Scale)
			if cost <= slack && (best[i] < 0 || cost < offers[best[i]].Cost[i]) && !o.stays(m.points, i) {
				best[i] = k
			}
		}
	}
	return best, offers
}

// stays reports whether the move leaves point i where it is.
func (o *Offer) stays(points [][]float64, i int) bool {
	for k, to := range o.To {
		if x := points[k][i]; !(math.Abs(to[i]-x) <= rounding*math.Abs(x)) {
			return false
		}
	}
	return true
}

// Impulses are a policy's decisions on them at many points.
type Impulses struct {
	Which  []int       // the index of the one that is made at once, or -1
	Choice [][]float64 // by variable of that impulse's choice; NaN where there is none
	To     [][]float64 // as in an Offer; likewise
}

func newImpulses(p *problem.Problem, n int) *Impulses {
	return &Impulses{make([]int, n), blank(p.MostChosen(), n), blank(len(p.Vars())-1, n)}
}

// set decides at a block of points, where the process is not over.
func (d *Impulses) set(m *Mover, first, n int, points [][]float64, over []float64) {
	best, offers := m.Impulses(n, points)
	for i, k := range best {
		if d.Which[first+i] = -1; k < 0 || over[i] != 0 {
			continue
		}
		d.Which[first+i] = k
		for j, column := range offers[k].Choice {
			d.Choice[j][first+i] = column[i]
		}
		for j, column := range offers[k].To {
			d.To[j][first+i] = column[i]
		}
	}
}

// ImpulsesAtNodes returns, for each node of the policy's grid at time 0, the number of the impulse that is made there, counted
// from 1, or else 0.
func (p *Policy) ImpulsesAtNodes() ([]float64, error) {
	mover, err := p.Mover()
	if err != nil {
		return nil, err
	}
	which := make([]float64, p.Grid().Mesh.Size())
	p.EachBlock(func(first, n int, points [][]float64) {
		best, _ := mover.Impulses(n, points)
		for i, k := range best {
			which[first+i] = float64(k + 1)
		}
	})
	return which, nil
}
