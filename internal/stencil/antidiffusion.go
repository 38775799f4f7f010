package stencil

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// ownShare is the share of a node's own speed that its diffusion allows for at once, in a time step. The rest follows a step later, which
// keeps the diffusion from feeding back on the action while the speed changes little.
const ownShare = 0.7

// An accurateDifference is one axis's part of a kernel that is Antidiffusive.
type accurateDifference struct {
	term *expr.Node // of Q
	// The rest belong to the finishing program.
	rates [2]*expr.Node
	added *expr.Node // to the residual
	speed *expr.Node // of the drift under the policy
}

// accurate discretizes e·v″ + β·v′ along a state's axis by central differences, so that Q is as smooth in the actions as the
// model is. Only then is the diffusion raised until no rate is negative, and the added part, times a limited estimate of v″,
// subtracted again. Where v is smooth that leaves a dissipation of third order, and at a kink it leaves upwinding
// (Jameson, Int. J. Comput. Fluid Dyn. 4, 1995).
//
// On a ridge of v the central gradient is 0, and so would be the drift. So the diffusion also allows for the drift at the
// neighbors, as in the local Lax-Friedrichs scheme (Osher and Shu, SIAM J. Numer. Anal. 28, 1991).
func (b *builder) accurate(k int, d direction, rises [2]*expr.Node, faces []problem.Face) accurateDifference {
	zero := b.Graph.Const(0)
	p, m := b.arms(k)
	curvature, drift := b.input(b.symbol("curvature", k), Source{FromCurvature, k}, false), b.mean(d.drift)
	out := accurateDifference{speed: drift.Abs(), rates: [2]*expr.Node{zero, zero}}
	if at := slices.IndexFunc(faces, func(f problem.Face) bool { return f.Sticky && f.State == k }); at >= 0 {
		open, sign := faces[at].Side, float64(1-2*faces[at].Side)
		length := [...]*expr.Node{p, m}[open]
		slope, inward := rises[open].Div(length).Sub(curvature.Mul(length).Scale(0.5)), drift.Scale(sign)
		// A drift that presses on the face moves nothing. Where the value falls inward, that is the lesser of two smooth costs.
		// Where it does not, or limits keep the drift inward, the action is chosen as if the face were not there.
		falling := zero
		if len(faces[at].Limits) == 0 && !b.Opposed() {
			falling = slope.Min(zero)
		}
		rest := slope.Sub(falling)
		out.term = d.drift.Scale(sign).Mul(falling).Min(zero).Add(d.drift.Scale(sign).Mul(rest))
		out.added = inward.Neg().Max(zero).Mul(rest)
		out.rates[open] = inward.Max(zero).Div(length)
		return out
	}
	through := newParabola(p, m)
	first, second := through.derivatives(rises[0], rises[1])
	diffusion, fastest := b.mean(d.diffusion), out.speed
	if d.drift.Uses(b.actions) {
		if b.Horizon > 0 {
			fastest = fastest.Scale(ownShare)
		}
		fastest = fastest.Max(b.input(b.symbol("speed", k), Source{FromSpeed, k}, false))
	}
	raised := func(speed *expr.Node) *expr.Node {
		return diffusion.Scale(b.stabilizer(k)).Max(speed.Mul(p.Max(m).Scale(0.5)))
	}
	out.term = d.diffusion.Mul(second).Add(d.drift.Mul(first))
	out.added = raised(fastest).Sub(diffusion).Mul(second.Sub(curvature))
	for side, rate := range through.rates(raised(fastest.Max(out.speed)), drift) {
		out.rates[side] = rate.Max(zero) // against rounding
	}
	return out
}

// stabilizer returns the multiple of a state's own diffusion that the matrix must hold. Among n correlated states the
// cross differences can reach n - 1 times the others, and a step is stable if its matrix holds half of the total.
func (s *Stencil) stabilizer(state int) float64 {
	for _, block := range correlatedBlocks(s.Problem) {
		if slices.Contains(block, state) {
			return max(float64(len(block))/2, 1)
		}
	}
	return 1
}
