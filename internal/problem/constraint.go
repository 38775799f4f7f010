package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A Face is a place that holds a state in without supplying anything: a Constrain end, or the cut of an Open one.
//
// On it, an action whose drift points outward is not available, and if some action silences the state's noise then only
// such actions are. Noise that remains is switched off where the face is Sticky, and reflected elsewhere.
type Face struct {
	State, Side int

	// Limits are at most 0 for the actions that are available on the face. If no action meets them, the least violating are.
	Limits []*expr.Node

	// Silent is the condition, on the other coordinates, that some action leaves the state without noise.
	Silent *expr.Node

	// Sticky means that the equation on the face lacks the state's noise, so that only the drift can take it back inside:
	// a boundary condition of Wentzell's kind (Theory Probab. Appl. 4, 1959). A controller who steers the drift could
	// otherwise push against the reflection, and draw on it without limit however faint the noise.
	Sticky bool
}

// silentShare is the share of a state's noise further inside up to which its noise on a face is put down to rounding.
// It is above the square root of the machine's precision, which is what sqrt(1 - x) may leave at x = 1.
const silentShare = 1e-7

// Faces lists the Constrain ends.
func (p *Problem) Faces() []Face {
	var faces []Face
	for i, s := range p.States {
		for side, end := range s.Ends {
			if end.Kind == Constrain {
				faces = append(faces, p.Face(i, side))
			}
		}
	}
	return faces
}

// Face returns the lower (side 0) or upper (side 1) face of a state, whose end must be Constrain or Open.
// Its expressions hold at points on the face.
func (p *Problem) Face(state, side int) Face {
	s, zero := p.States[state], p.Graph.Const(0)
	actions, bounds := expr.SetOf(p.ActionVars()...), gibbs.Bounds(p.Actions)
	least := zero // of the noise, over the actions
	for _, l := range s.Noise {
		lo, hi := expr.Enclose(l.Size, bounds)
		least = least.Max(lo).Max(hi.Neg())
	}
	f := Face{State: state, Side: side, Sticky: s.Controlled}
	outflow, here, inside := s.Drift.Scale(float64(2*side-1)), least, least
	// The controller must hold the state whatever an opponent does, if that is bounded.
	opposing := gibbs.Bounds(slices.DeleteFunc(slices.Clone(p.Actions), func(a gibbs.Action) bool { return !a.Opponent }))
	if p.Opposed() {
		if _, outflow = expr.Enclose(outflow, opposing); outflow.Is(math.Inf(1)) {
			outflow = zero
		}
	}
	if s.Ends[side].Kind == Constrain {
		here, inside = s.AtEnd(least, side), s.at(least, s.Range[side]-float64(2*side-1)*s.depth(side))
	} else {
		// A cut is not the modeler's, and must set no trap that the model lacks. So it forces nothing where no action
		// can hold the state, and is not sticky where resting on it would cost forever.
		if slowest, fastest := expr.Enclose(outflow, bounds); !fastest.Is(math.Inf(1)) {
			outflow = expr.Apply(expr.LessEqual, slowest, zero).Mul(outflow)
		}
		f.Sticky = s.Drift.Uses(actions) && (p.Horizon > 0 || !p.Discount.Is(0))
	}
	f.Silent = expr.Apply(expr.Not, inside.Scale(silentShare).Less(here))
	f.Limits = []*expr.Node{outflow}
	for _, l := range s.Noise {
		f.Limits = append(f.Limits, f.Silent.Mul(l.Size), f.Silent.Mul(l.Size).Neg())
	}
	f.Limits = slices.DeleteFunc(f.Limits, func(n *expr.Node) bool { return !n.Uses(actions) })
	return f
}

// OnFaces returns the equation for points that may lie on any of the Faces, or on none: the problem without the noise
// that sticky faces switch off, and the Limits of all the faces, each of which is 0 away from its own.
func (p *Problem) OnFaces() (*Problem, []*expr.Node) {
	q, actions := *p, expr.SetOf(p.ActionVars()...)
	q.States = slices.Clone(p.States)
	var limits []*expr.Node
	for _, f := range p.Faces() {
		s := &q.States[f.State]
		on := s.Reached(f.Side)
		for _, limit := range f.Limits {
			if limit = on.Mul(s.AtEnd(limit, f.Side)); limit.Uses(actions) {
				limits = append(limits, limit)
			}
		}
		// Where the face is silent the limits remove the noise already, and Q stays convex in the action that does it.
		off := on.Mul(expr.Apply(expr.Not, f.Silent))
		s.Noise = slices.Clone(s.Noise)
		for k := 0; f.Sticky && k < len(s.Noise); k++ {
			s.Noise[k].Size = expr.Apply(expr.Not, off).Mul(s.Noise[k].Size)
		}
	}
	return &q, limits
}

// length returns the scale of a state beside one of its finite ends.
func (s State) length(side int) float64 { return min(s.Range[1]-s.Range[0], 1+math.Abs(s.Range[side])) }

// depth returns a distance from an end at which the state is well inside. The golden section avoids the roots that
// coefficients tend to have at round numbers.
func (s State) depth(side int) float64 { return s.length(side) / (math.Phi * math.Phi) }

// Reached returns the condition that the state is on or beyond one end of its range.
func (s State) Reached(side int) *expr.Node {
	end := s.Var.Graph().Const(s.Range[side])
	if side == 0 {
		return expr.Apply(expr.LessEqual, s.Var, end)
	}
	return expr.Apply(expr.LessEqual, end, s.Var)
}

// AtEnd returns n with the state at one end of its range.
func (s State) AtEnd(n *expr.Node, side int) *expr.Node { return s.at(n, s.Range[side]) }

func (s State) at(n *expr.Node, x float64) *expr.Node {
	return expr.Substitution(map[*expr.Node]*expr.Node{s.Var: n.Graph().Const(x)})(n)
}
