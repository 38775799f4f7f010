package paths

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sde"
)

// A Scheme is one Euler step of a policy's process, compiled for blocks of paths. It is immutable.
type Scheme struct {
	*dynamics
	features Features

	// The program reads the carried columns, the regimes, the next event time, the normals, the fields, Δt and
	// the normals' variance. It writes the carried columns, then those that outputs lists.
	program *expr.Program
	carried int // the states, the four totals, and the step's Memory
	outputs outputs

	boxes    [][2]float64 // by state, the range in which the process moves by itself
	barriers []barrier
	ends     *endings
}

// Features say what a Scheme must be able to do. Each has a price in every step.
type Features struct {
	Control bool // sum the Itô control variate ∫ weight·∇v·σ dW
	Ragged  bool // shorten a path's last step to meet the horizon; otherwise Δt must divide the time that is left
	Visit   bool // report each step
}

// A path's running totals, whose columns follow the states.
const (
	clockColumn = iota
	weightColumn
	costColumn
	controlColumn
	totalColumns
)

// outputs are indices among the program's.
type outputs struct {
	uneventful        int // positive unless something happens
	clear             int // positive inside the shifted barriers
	stopping          int // the condition for stopping before the step
	levelShift        int // squared, in the units of Level
	span, decay, cost int // with Visit only; the noise of each state follows
}

// A barrier ends a path at one side of a state. It is an exit, or lies far beyond where the value is known.
type barrier struct {
	state, side int
	at          float64
	exit        bool
	shift       int // the output that says how far inward it is moved
}

// A schemeBuilder writes the expressions of a step.
type schemeBuilder struct {
	*Scheme
	graph   *expr.Graph
	span    *expr.Node // the length of the step
	step    *sde.Step
	normals []*expr.Node
	extra   []*expr.Node
}

// NewScheme compiles the step of a policy.
func NewScheme(p *policy.Policy, features Features) (*Scheme, error) {
	if err := problem.Simulator.Check(p.Problem); err != nil {
		return nil, err
	}
	d, err := newDynamics(p, features.Control)
	if err != nil {
		return nil, err
	}
	g := p.Problem.Graph
	b := &schemeBuilder{Scheme: &Scheme{dynamics: d, features: features, ends: newEndings(p.Problem)}, graph: g}
	if b.boxes, err = waitingBoxes(p); err != nil {
		return nil, err
	}
	dt, merged := g.Var("#dt"), g.Var("#merged")
	if b.span = dt; features.Ragged && p.Problem.Horizon > 0 {
		b.span = dt.Min(p.Problem.Time.Neg().Plus(p.Problem.Horizon)).Max(g.Const(0))
	}
	b.normals = d.Draws()
	b.step = d.Step(b.span, expr.Apply(expr.Sqrt, b.span.Div(merged)), b.normals)
	b.compile(expr.Input{Var: dt, Uniform: len(p.Problem.Dates) == 0}, expr.Input{Var: merged, Uniform: true})
	return b.Scheme, nil
}

func (b *schemeBuilder) compile(uniform ...expr.Input) {
	g, p := b.graph, b.problem
	weight, cost, control, nextEvent := g.Var("#weight"), g.Var("#cost"), g.Var("#control"), g.Var("#nextEvent")
	decay, paid := b.step.Decay, b.step.Cost
	martingale := g.Const(0)
	for i, slope := range b.slopes {
		if slope != nil && b.features.Control {
			martingale = martingale.Add(slope.Mul(b.step.Shocks[i]))
		}
	}
	held := weight
	if !b.discounted() {
		held = g.Const(1)
	}
	clock, total := p.Time.Add(b.span), cost.Add(held.Mul(paid))
	totals := []*expr.Node{clock, weight.Mul(decay), total, control.Add(held.Mul(martingale))}
	carried := slices.Concat(b.step.Next, totals, b.step.NextMemory)
	b.carried = len(carried)

	inside, stopping := b.clearance(), b.stopping()
	finite := g.Const(math.MaxFloat64).Sub(total.Abs())
	b.outputs.uneventful = b.emit(stopping.If(g.Const(0), least(g, inside, nextEvent.Sub(clock), finite)))
	b.outputs.clear, b.outputs.stopping = b.emit(inside), b.emit(stopping)
	if b.features.Visit {
		b.outputs.span, b.outputs.decay, b.outputs.cost = b.emit(b.span), b.emit(decay), b.emit(paid)
		b.extra = append(b.extra, b.step.Shocks...)
	}
	vars := p.Vars()
	regimes := len(p.Regimes)
	inputs := slices.Concat(vars[regimes:], []*expr.Node{weight, cost, control}, b.step.Memory, vars[:regimes],
		[]*expr.Node{nextEvent}, b.normals, b.fields)
	b.program = expr.Compile(append(expr.Varying(inputs...), uniform...), append(carried, b.extra...))
}

// emit adds an output, and returns its index.
func (b *schemeBuilder) emit(n *expr.Node) int {
	b.extra = append(b.extra, n)
	return b.carried + len(b.extra) - 1
}

// least returns the least of the terms, or 1 if there are none.
func least(g *expr.Graph, terms ...*expr.Node) *expr.Node {
	terms = slices.DeleteFunc(terms, func(n *expr.Node) bool { return n.Op == expr.Const && n.Value > 0 })
	if len(terms) == 0 {
		return g.Const(1)
	}
	result := terms[0]
	for _, n := range terms[1:] {
		result = result.Min(n)
	}
	return result
}

// clearance lists the barriers, and returns a number that is positive if the new point is inside all of them and the domain.
func (b *schemeBuilder) clearance() *expr.Node {
	g, p := b.graph, b.problem
	var gaps []*expr.Node
	moved := map[*expr.Node]*expr.Node{p.Time: p.Time.Add(b.span)}
	for i, s := range p.States {
		moved[s.Var] = b.step.Next[i]
		for side, end := range s.Ends {
			w, shift := barrier{state: i, side: side, at: s.Range[side], exit: true}, g.Const(0)
			switch {
			case end.Kind == problem.Open:
				w.at, w.exit = farBarrier(b.policy.Box(i), side, s.Log), false
			case end.Kind != problem.Exit || b.unreachable(s, side):
				continue
			default:
				shift = expr.Apply(expr.Sqrt, b.Variance(i).Mul(b.span)).Scale(sde.Overshoot)
			}
			w.shift = b.emit(shift)
			switch {
			case side == 0:
				gaps = append(gaps, b.step.Next[i].Sub(shift.Plus(w.at)))
			case w.exit && b.mirrors(w): // two barriers for the price of one
				gaps[len(gaps)-1] = shift.Neg().Plus(w.at).Sub(b.step.Next[i].Abs())
			default:
				gaps = append(gaps, shift.Neg().Plus(w.at).Sub(b.step.Next[i]))
			}
			b.barriers = append(b.barriers, w)
		}
	}
	if p.Inside != nil {
		atNext := expr.Substitution(moved)
		level := atNext(b.ends.level)
		shift := b.VarianceAlong(func(i int) *expr.Node { return atNext(b.ends.normal[i]) })
		shift = shift.Mul(b.span.Scale(sde.Overshoot * sde.Overshoot))
		shift = shift.Less(g.Const(math.Inf(1))).If(shift, g.Const(0))
		b.outputs.levelShift = b.emit(shift)
		gaps = append(gaps, level.Mul(level.Abs()).Sub(shift))
	}
	return least(g, gaps...)
}

// mirrors reports whether the latest barrier is an exit of the same state as w, as far from 0 on the other side.
func (b *schemeBuilder) mirrors(w barrier) bool {
	if len(b.barriers) == 0 {
		return false
	}
	last := b.barriers[len(b.barriers)-1]
	return last.state == w.state && last.exit && last.at == -w.at
}

// unreachable reports whether all that lies beyond one end of a state is outside the domain, so that it needs no barrier.
func (b *schemeBuilder) unreachable(s problem.State, side int) bool {
	if b.problem.Inside == nil {
		return false
	}
	ranges := map[*expr.Node][2]*expr.Node{}
	for _, other := range b.problem.States {
		ranges[other.Var] = [2]*expr.Node{b.graph.Const(other.Range[0]), b.graph.Const(other.Range[1])}
	}
	beyond := ranges[s.Var]
	beyond[1-side], beyond[side] = beyond[side], b.graph.Const(math.Inf(2*side-1))
	ranges[s.Var] = beyond
	_, most := expr.Enclose(b.ends.level, ranges)
	return most.Op == expr.Const && most.Value <= 0 && s.Ends[side].Amount == b.problem.Exit
}

// farBarrier returns where a path that has left the box by an open end is given up.
func farBarrier(box [2]float64, side int, geometric bool) float64 {
	const astronomical = 1e50 // beyond which a square or a cube might overflow
	const leastFactor = 100   // by which a logarithmic state may pass the box
	outward := float64(2*side - 1)
	if geometric {
		at := box[side] * math.Pow(max(leastFactor, math.Sqrt(box[1]/box[0])), outward)
		return max(1/astronomical, min(at, astronomical))
	}
	return max(-astronomical, min(box[side]+outward*(box[1]-box[0]), astronomical))
}

// stopping returns the condition for stopping. A path can stop only between steps, so it does best to stop a little early:
// by the overshoot, which where the margin grows like the square of the distance is the rule below.
func (b *schemeBuilder) stopping() *expr.Node {
	g := b.graph
	if b.margin == nil {
		return g.Const(0)
	}
	var martingale *expr.Node // the least, which is that of the player who is about to stop
	for _, stop := range b.problem.Stops() {
		own := b.VarianceAlong(func(i int) *expr.Node { return stop.Diff(b.problem.States[i].Var).Sub(b.slopes[i]) })
		martingale = own.Min(cmp.Or(martingale, own))
	}
	near := b.margin.Power(2).Less(martingale.Mul(b.span.Scale(sde.Overshoot * sde.Overshoot / 4)))
	return expr.Apply(expr.Or, expr.Apply(expr.LessEqual, b.margin, g.Const(0)), near)
}
