package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// swingBoost refines the pilot grids of a plane on which the state swings. Coarser ones would spread it further on every turn.
const swingBoost = 4

// swing returns the interval that a state covers in some time, along the drift from the probes, if it turns around on the way.
// Its drift at the probes then says nothing of how far it goes. It serves a model with no actions, whose drift is known.
func (r *refinement) swing(state int, duration float64) (span [2]float64, turns bool) {
	const steps, mostProbes, fewestTurns = 1 << 10, 8, 2
	if len(r.Actions) > 0 || len(r.States) < 2 || len(r.Regimes) > 0 || r.States[state].Range != [2]float64{math.Inf(-1), math.Inf(1)} {
		return span, false
	}
	var drifts []*expr.Node
	for _, s := range r.States {
		drifts = append(drifts, s.Drift)
	}
	drift, n := expr.NewTape(r.Vars(), drifts).Evaluator(), len(r.States)
	along := func(from, at []float64, dt float64) []float64 {
		to := slices.Clone(from)
		for i, b := range drift.At(at) {
			to[i] += b * dt
		}
		to[n] = min(to[n]+dt, r.Horizon)
		return to
	}
	span = [2]float64{math.Inf(1), math.Inf(-1)}
	for _, x := range r.Probes[:min(len(r.Probes), mostProbes)] {
		count, last := 0, 0.0
		for range steps { // of the midpoint rule
			next := along(x, along(x, x, duration/steps/2), duration/steps)
			move := next[state] - x[state]
			if move*last < 0 {
				count++
			}
			span, x, last = [2]float64{min(span[0], x[state]), max(span[1], x[state])}, next, move
		}
		turns = turns || count >= fewestTurns
	}
	return span, turns && span[1]-span[0] < math.Inf(1)
}
