package paths

import (
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// overshoot is -ζ(1/2)/√(2π): how far a Gaussian walk is past a level when it is first seen beyond it, in steps' deviations.
// Moving a boundary inward by that much removes the error of order √Δt in exit times.
const overshoot = 0.5825971579390107

// A Scheme is one Euler step of a policy's process, compiled for blocks of paths. It is immutable.
type Scheme struct {
	*dynamics
	features Features

	// The program reads the carried columns, the regimes, the alarm, the normals, the fields, Δt and the normals' variance.
	// It writes the carried columns, then those that outputs lists.
	program *expr.Program
	carried int // the states, the four of the ledger, and a debt for each constrained state
	outputs outputs

	walls []wall
	ends  *endings
}

// Features say what a Scheme must be able to do. Each has a price in every step.
type Features struct {
	Control bool // sum the Itô control variate ∫ weight·∇v·σ dW
	Ragged  bool // shorten a path's last step to meet the horizon; otherwise Δt must divide the time that is left
	Visit   bool // report each step
}

// The ledger's columns, which follow the states.
const (
	clockColumn = iota
	weightColumn
	costColumn
	controlColumn
	ledgerColumns
)

// outputs are indices among the program's.
type outputs struct {
	calm, clear, halt int // calm is positive unless something happens; clear is positive inside the shifted walls
	levelShift        int // squared, in the units of Level
	span, decay, cost int // with Visit only; the noise of each state follows
}

// A wall ends a path at one side of a state. It is an exit, or lies far beyond where the value is known.
type wall struct {
	state, side int
	at          float64
	exit        bool
	shift       int // the output that says how far inward it is moved
}

// A schemer writes the expressions of a step.
type schemer struct {
	*Scheme
	graph         *expr.Graph
	span, root    *expr.Node // the step's length, and what turns a normal into a Brownian increment
	normals       []*expr.Node
	shocks, moved []*expr.Node // by state: σ dW, and the new position
	debts, owed   []*expr.Node // the variables, and their new values
	price         *expr.Node   // of this step's reflections
	extra         []*expr.Node
}

// NewScheme compiles the step of a policy.
func NewScheme(p *policy.Policy, features Features) (*Scheme, error) {
	d, err := newDynamics(p, features.Control)
	if err != nil {
		return nil, err
	}
	g := p.Problem.Graph
	b := &schemer{Scheme: &Scheme{dynamics: d, features: features, ends: newEndings(p.Problem)}, graph: g, price: g.Const(0)}
	dt, merged := g.Var("#dt"), g.Var("#merged")
	if b.span = dt; features.Ragged && p.Problem.Horizon > 0 {
		b.span = dt.Min(p.Problem.Time.Neg().Plus(p.Problem.Horizon)).Max(g.Const(0))
	}
	b.root = expr.Apply(expr.Sqrt, b.span.Div(merged))
	for j := range d.motions {
		b.normals = append(b.normals, g.Var(fmt.Sprintf("#normal%d", j)))
	}
	for i := range p.Problem.States {
		b.move(i)
	}
	b.priceReflections()
	b.compile(expr.Input{Var: dt, Uniform: true}, expr.Input{Var: merged, Uniform: true})
	return b.Scheme, nil
}

func (b *schemer) compile(uniform ...expr.Input) {
	g, p := b.graph, b.problem
	weight, cost, control, alarm := g.Var("#weight"), g.Var("#cost"), g.Var("#control"), g.Var("#alarm")
	decay := expr.Apply(expr.Exp, b.discount.Mul(b.span.Neg()))
	paid := b.running.Mul(decay.Plus(1).Mul(b.span.Scale(0.5))).Add(b.price.Mul(decay))
	swing := g.Const(0)
	for i, slope := range b.slopes {
		if slope != nil && b.features.Control {
			swing = swing.Add(slope.Mul(b.shocks[i]))
		}
	}
	held := weight
	if b.discount.Is(0) {
		held = g.Const(1)
	}
	clock, total := p.Time.Add(b.span), cost.Add(held.Mul(paid))
	carried := slices.Concat(b.moved, []*expr.Node{clock, weight.Mul(decay), total, control.Add(held.Mul(swing))}, b.owed)
	b.carried = len(carried)

	inside, halt := b.clearance(), b.halt()
	finite := g.Const(math.MaxFloat64).Sub(total.Abs())
	b.outputs.calm = b.emit(halt.If(g.Const(0), least(g, inside, alarm.Sub(clock), finite)))
	b.outputs.clear, b.outputs.halt = b.emit(inside), b.emit(halt)
	if b.features.Visit {
		b.outputs.span, b.outputs.decay, b.outputs.cost = b.emit(b.span), b.emit(decay), b.emit(paid)
		b.extra = append(b.extra, b.shocks...)
	}
	vars := p.Vars()
	regimes := len(p.Regimes)
	inputs := slices.Concat(vars[regimes:], []*expr.Node{weight, cost, control}, b.debts, vars[:regimes],
		[]*expr.Node{alarm}, b.normals, b.fields)
	b.program = expr.Compile(append(expr.Varying(inputs...), uniform...), append(carried, b.extra...))
}

// emit adds an output, and returns its index.
func (b *schemer) emit(n *expr.Node) int {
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

// move writes the step of one state, up to the boundary's price.
func (b *schemer) move(i int) {
	s, zero := b.problem.States[i], b.graph.Const(0)
	x, drift, shock := s.Var, b.drift[i], zero
	for _, l := range b.noise[i] {
		shock = shock.Add(l.Size.Mul(b.root).Mul(b.normals[l.Motion]))
	}
	for side, end := range s.Ends {
		if end.Kind == problem.Constrain {
			drift = policy.Reached(s, side).If(inward(drift, side), drift)
		}
	}
	next := x.Add(drift.Mul(b.span)).Add(shock)
	if s.Log {
		// Noise and outflow act by a factor, so the state stays positive; inflow is added, so it cannot explode near 0.
		over := b.graph.Const(1).Div(x)
		rate := drift.Min(zero).Sub(b.variance(i).Mul(over).Scale(0.5))
		next = x.Mul(expr.Apply(expr.Exp, rate.Mul(b.span).Add(shock).Mul(over))).Add(drift.Max(zero).Mul(b.span))
	}
	b.shocks = append(b.shocks, shock)
	b.moved = append(b.moved, b.constrain(i, next))
}

func inward(n *expr.Node, side int) *expr.Node {
	if side == 0 {
		return n.Max(n.Graph().Const(0))
	}
	return n.Min(n.Graph().Const(0))
}

// within clamps n to one end.
func within(n *expr.Node, s problem.State, side int) *expr.Node {
	if side == 0 {
		return n.Max(n.Graph().Const(s.Range[0]))
	}
	return n.Min(n.Graph().Const(s.Range[1]))
}

// constrain holds a state at its constrained ends. What a step overshoots is carried as a debt, which later inflow must repay
// before the state leaves the end: dropping it would be a gift of order √Δt. Noise that cannot be silenced is mirrored.
func (b *schemer) constrain(i int, next *expr.Node) *expr.Node {
	s := b.problem.States[i]
	if s.Ends[0].Kind != problem.Constrain && s.Ends[1].Kind != problem.Constrain {
		return next
	}
	debt := b.graph.Var(fmt.Sprintf("#debt%d", i))
	// A path in debt is on an end. If it still feels noise there, then it should have been mirrored.
	const faint = 1e-9
	noisy := debt.Abs().Scale(faint).Less(b.shocks[i].Abs())
	next = next.Add(noisy.If(debt.Neg(), debt))
	for side, end := range s.Ends {
		if end.Kind == problem.Constrain {
			mirrored := within(next, s, side).Scale(2).Sub(next)
			next = policy.Silent(b.problem, s, side).If(next, mirrored)
		}
	}
	held := next
	for side, end := range s.Ends {
		if end.Kind == problem.Constrain {
			held = within(held, s, side)
		}
	}
	b.debts, b.owed = append(b.debts, debt), append(b.owed, next.Sub(held))
	return held
}

// priceReflections mirrors the states at their reflecting ends, and wraps the periodic ones. Where the value's slope is given,
// a push by d toward increasing x costs -slope·d.
func (b *schemer) priceReflections() {
	zero := b.graph.Const(0)
	for i, s := range b.problem.States {
		x := policy.Wrapped(b.moved[i], s)
		for side, end := range s.Ends {
			if end.Kind != problem.Reflect {
				continue
			}
			push := within(x, s, side).Sub(x).Scale(2)
			x, b.price = x.Add(push), b.price.Sub(push.If(push.Mul(policy.AtEnd(end.Amount, s, side)), zero))
			if other := s.Ends[1-side].Kind; other == problem.Constrain || other == problem.Reflect && side == 1 {
				x = within(x, s, 1-side) // a step wider than the range
			}
		}
		b.moved[i] = x
	}
}

// clearance lists the walls, and returns a number that is positive if the new point is inside all of them and the domain.
func (b *schemer) clearance() *expr.Node {
	g, p := b.graph, b.problem
	var gaps []*expr.Node
	moved := map[*expr.Node]*expr.Node{p.Time: p.Time.Add(b.span)}
	for i, s := range p.States {
		moved[s.Var] = b.moved[i]
		for side, end := range s.Ends {
			w, shift := wall{state: i, side: side, at: s.Range[side], exit: true}, g.Const(0)
			switch {
			case end.Kind == problem.Open:
				w.at, w.exit = farWall(b.policy.Box(i), side, s.Log), false
			case end.Kind != problem.Exit || b.screened(s, side):
				continue
			default:
				shift = expr.Apply(expr.Sqrt, b.variance(i).Mul(b.span)).Scale(overshoot)
			}
			w.shift = b.emit(shift)
			switch {
			case side == 0:
				gaps = append(gaps, b.moved[i].Sub(shift.Plus(w.at)))
			case w.exit && b.mirrors(w): // two walls for the price of one
				gaps[len(gaps)-1] = shift.Neg().Plus(w.at).Sub(b.moved[i].Abs())
			default:
				gaps = append(gaps, shift.Neg().Plus(w.at).Sub(b.moved[i]))
			}
			b.walls = append(b.walls, w)
		}
	}
	if p.Inside != nil {
		atNext := expr.Substitution(moved)
		level := atNext(b.ends.level)
		shift := b.varianceAlong(func(i int) *expr.Node { return atNext(b.ends.normal[i]) })
		shift = shift.Mul(b.span.Scale(overshoot * overshoot))
		shift = shift.Less(g.Const(math.Inf(1))).If(shift, g.Const(0))
		b.outputs.levelShift = b.emit(shift)
		gaps = append(gaps, level.Mul(level.Abs()).Sub(shift))
	}
	return least(g, gaps...)
}

// mirrors reports whether the latest wall is an exit of the same state as w, as far from 0 on the other side.
func (b *schemer) mirrors(w wall) bool {
	if len(b.walls) == 0 {
		return false
	}
	last := b.walls[len(b.walls)-1]
	return last.state == w.state && last.exit && last.at == -w.at
}

// screened reports whether all that lies beyond one end of a state is outside the domain, so that it needs no wall.
func (b *schemer) screened(s problem.State, side int) bool {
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

// farWall returns where a path that has left the box by an open end is given up.
func farWall(box [2]float64, side int, geometric bool) float64 {
	const astronomical, leastFactor = 1e50, 100
	outward := float64(2*side - 1)
	if geometric {
		at := box[side] * math.Pow(max(leastFactor, math.Sqrt(box[1]/box[0])), outward)
		return max(1/astronomical, min(at, astronomical))
	}
	return max(-astronomical, min(box[side]+outward*(box[1]-box[0]), astronomical))
}

// halt returns the condition for stopping. A path can stop only between steps, so it does best to stop a little early:
// by the overshoot, which where the margin grows like the square of the distance is the rule below.
func (b *schemer) halt() *expr.Node {
	g := b.graph
	if b.margin == nil {
		return g.Const(0)
	}
	swing := b.varianceAlong(func(i int) *expr.Node { return b.problem.Stop.Diff(b.problem.States[i].Var).Sub(b.slopes[i]) })
	near := b.margin.Power(2).Less(swing.Mul(b.span.Scale(overshoot * overshoot / 4)))
	return expr.Apply(expr.Or, expr.Apply(expr.LessEqual, b.margin, g.Const(0)), near)
}
