package sde

import (
	"strconv"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// Overshoot is -ζ(1/2)/√(2π): how far a Gaussian walk is past a level when it is first seen beyond it, in standard
// deviations of a step. Moving a boundary inward by that much removes an error of order √Δt (Broadie, Glasserman and Kou,
// Math. Finance 7, 1997; Gobet and Menozzi, Stochastic Process. Appl. 120, 2010).
const Overshoot = 0.5825971579390107

// A Step is one step of a Process, as expressions of the point before it. It may pass an exit, which is the caller's to see.
type Step struct {
	Next   []*expr.Node // by state
	Shocks []*expr.Node // by state: σ dW
	Pushes []*expr.Node // by state: how far reflection moves it
	Decay  *expr.Node   // the discount factor
	Cost   *expr.Node   // the running amount and the price of reflections, discounted to the step's beginning

	// Memory lists the variables in which a constrained state remembers how far past its end it would be, had it not been
	// held. The caller starts each at 0, and carries NextMemory into the next step.
	Memory, NextMemory []*expr.Node
}

// Step returns the Euler-Maruyama step over the time span, in which motion j moves by scale·draws[j].
func (x *Process) Step(span, scale *expr.Node, draws []*expr.Node) *Step {
	g := x.Problem.Graph
	b := stepBuilder{Process: x, step: &Step{}, span: span, zero: g.Const(0), price: g.Const(0)}
	faces := make([][]problem.Face, len(x.Drift))
	for _, f := range x.Problem.Faces() {
		faces[f.State] = append(faces[f.State], f)
	}
	for i := range x.Drift {
		shock := b.zero
		for _, l := range x.Noise[i] {
			shock = shock.Add(l.Size.Mul(scale).Mul(draws[l.Motion]))
		}
		b.step.Next = append(b.step.Next, b.reflect(i, b.hold(i, faces[i], b.move(i, faces[i], shock))))
	}
	decay := expr.Apply(expr.Exp, x.Discount.Mul(span.Neg()))
	b.step.Decay, b.step.Cost = decay, x.Running.Mul(decay.Plus(1).Mul(span.Scale(0.5))).Add(b.price.Mul(decay))
	return b.step
}

type stepBuilder struct {
	*Process
	step       *Step
	span, zero *expr.Node
	price      *expr.Node // of this step's reflections
}

// move returns where a state would go with no boundary in its way. On a face it loses any outward drift, and on a sticky
// one its noise.
func (b *stepBuilder) move(i int, faces []problem.Face, shock *expr.Node) *expr.Node {
	s := b.Problem.States[i]
	drift, variance := b.Drift[i], b.Variance(i)
	for _, f := range faces {
		on := s.Reached(f.Side)
		if drift = on.If(inside(drift, 0, f.Side), drift); f.Sticky {
			shock, variance = on.If(b.zero, shock), on.If(b.zero, variance)
		}
	}
	b.step.Shocks = append(b.step.Shocks, shock)
	if !s.Log {
		return s.Var.Add(drift.Mul(b.span)).Add(shock)
	}
	// Noise and outflow act by a factor, so the state stays positive; inflow is added, so it cannot explode near 0.
	over := b.Problem.Graph.Const(1).Div(s.Var)
	rate := drift.Min(b.zero).Sub(variance.Mul(over).Scale(0.5))
	return s.Var.Mul(expr.Apply(expr.Exp, rate.Mul(b.span).Add(shock).Mul(over))).Add(drift.Max(b.zero).Mul(b.span))
}

// inside clamps n to the inner side of a lower (side 0) or an upper (side 1) end.
func inside(n *expr.Node, end float64, side int) *expr.Node {
	if side == 0 {
		return n.Max(n.Graph().Const(end))
	}
	return n.Min(n.Graph().Const(end))
}

// hold keeps a state on its faces. What a step overshoots is carried as a deficit, which the inward drift must make up
// before the state leaves the face: dropping it would be a gift.
func (b *stepBuilder) hold(i int, faces []problem.Face, next *expr.Node) (held *expr.Node) {
	if len(faces) == 0 {
		return next
	}
	s, deficit := b.Problem.States[i], b.variable("#deficit", i)
	if faces[0].Sticky && len(b.Noise[i]) > 0 { // as is the other face
		next = next.Add(deficit)
		held = b.stick(i, faces, next)
	} else {
		next = b.mirrorNoise(i, faces, next, deficit)
		held = next
		for _, f := range faces {
			held = inside(held, s.Range[f.Side], f.Side)
		}
	}
	b.remember(deficit, next.Sub(held))
	return held
}

// stick puts a state on a sticky face for as long as it is within a margin of it, or beyond it. The margin is the Overshoot
// of the step that brought it there. Without it the value's curvature at the face would leave a bias of order √Δt.
func (b *stepBuilder) stick(i int, faces []problem.Face, next *expr.Node) *expr.Node {
	s, g, kept := b.Problem.States[i], b.Problem.Graph, b.variable("#margin", i)
	margin := expr.Apply(expr.Sqrt, b.Variance(i).Mul(b.span)).Scale(Overshoot).Min(g.Const((s.Range[1] - s.Range[0]) / 2))
	for _, f := range faces {
		margin = s.Reached(f.Side).If(kept, margin)
	}
	b.remember(kept, margin)
	held := next
	for _, f := range faces {
		depth := next.Plus(-s.Range[f.Side]).Scale(float64(1 - 2*f.Side))
		held = depth.Less(margin).If(g.Const(s.Range[f.Side]), held)
	}
	return held
}

// faintShock is the share of a deficit up to which a shock on a face counts as silenced.
const faintShock = 1e-9

// mirrorNoise adds the deficit to a state's step, and mirrors it at the faces where no action silences the noise.
func (b *stepBuilder) mirrorNoise(i int, faces []problem.Face, next, deficit *expr.Node) *expr.Node {
	// Face.Silent rests on bounds, and may hold where no action quite silences the noise. A path with a deficit that
	// still feels noise should have been mirrored.
	noisy := deficit.Abs().Scale(faintShock).Less(b.step.Shocks[i].Abs())
	next = next.Add(noisy.If(deficit.Neg(), deficit))
	for _, f := range faces {
		next = f.Silent.If(next, inside(next, b.Problem.States[i].Range[f.Side], f.Side).Scale(2).Sub(next))
	}
	return next
}

func (b *stepBuilder) variable(name string, state int) *expr.Node {
	return b.Problem.Graph.Var(name + strconv.Itoa(state))
}

func (b *stepBuilder) remember(variable, next *expr.Node) {
	b.step.Memory, b.step.NextMemory = append(b.step.Memory, variable), append(b.step.NextMemory, next)
}

// reflect mirrors a state at its reflecting ends, or wraps it if it is periodic. Where the value's slope is given, a push
// by d toward increasing x costs -slope·d.
func (b *stepBuilder) reflect(i int, next *expr.Node) *expr.Node {
	s := b.Problem.States[i]
	next, pushes := s.Wrap(next), b.zero
	for side, end := range s.Ends {
		if end.Kind != problem.Reflect {
			continue
		}
		push := inside(next, s.Range[side], side).Sub(next).Scale(2)
		pushes = pushes.Add(push)
		next, b.price = next.Add(push), b.price.Sub(push.If(push.Mul(s.AtEnd(end.Amount, side)), b.zero))
		if other := s.Ends[1-side].Kind; other == problem.Constrain || other == problem.Reflect && side == 1 {
			next = inside(next, s.Range[1-side], 1-side) // a step wider than the range
		}
	}
	b.step.Pushes = append(b.step.Pushes, pushes)
	return next
}
