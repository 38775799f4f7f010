package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// checkViolations returns the fault of the first violation that holds at a probe or at one of the first points drawn.
func (t *trainer) checkViolations() error {
	points := append(t.inside(t.probes), t.seen...)
	for _, b := range t.Violations {
		if j := slices.IndexFunc(t.evaluate(points, b.Where)[0], func(x float64) bool { return x > 0 }); j >= 0 {
			return b.Fault(problemOrder(t.p, points[j]))
		}
	}
	return nil
}

// checkMethod refuses what the problem's back end takes, but not with this method or this many shocks.
func (t *trainer) checkMethod() error {
	for _, m := range slices.Concat(t.jumps, t.events) {
		if count := m.Outcomes(0); count > mostOutcomes {
			return t.p.Fault(m.Move.Key, "the shocks of %s have %.0f outcomes together, and lehr learn takes at most %d", m.Move.Key, count, mostOutcomes)
		}
	}
	if t.Method == Newton {
		return nil
	}
	taken := []problem.Feature{problem.HasHorizon, problem.HasInside, problem.HasExit, problem.HasOpenEnd, problem.HasReflect, problem.HasPeriodic}
	for _, use := range t.p.Features() {
		if !slices.Contains(taken, use.Feature) {
			return t.p.Fault(use.Key, "an actor does not take %s; use LearnOptions.Method newton", use.Feature)
		}
	}
	return nil
}

// checkFinite blames the model if its terms or amounts are not numbers at the first points drawn.
func (t *trainer) checkFinite() error {
	flat := nn.NewColumns(t.source())
	for _, b := range newBlocks(t.seen, 1) {
		for k, x := range t.choosers[0].choose(b.points, flat, relaxation{}) {
			if !math.IsNaN(x) {
				continue
			}
			if err := t.p.Explain(problemOrder(t.p, pointAt(b.points, k%nn.Block)), nil); err != nil {
				return err
			}
		}
	}
	var edge [][]float64
	if len(t.ansatz.amounts(t.p)) > 0 {
		edge = t.edge(t.rng, nn.Block, func(n int) [][]float64 { return pick(t.rng, t.seen, n) })
	}
	for j := 0; t.p.Horizon > 0 && j < min(len(t.seen), leastSample); j++ {
		edge = append(edge, slices.Clone(t.seen[j]))
		edge[len(edge)-1][t.states] = t.p.Horizon
	}
	_, paid := t.end(edge)
	for j, amount := range paid {
		if key := "exit"; !finite(amount) {
			if t.p.Horizon > 0 && edge[j][t.states] == t.p.Horizon {
				key = "terminal"
			}
			return t.p.Fault(key, "`%s` is %v at %s", key, amount*t.p.Sign, t.p.Describe(problemOrder(t.p, edge[j])))
		}
	}
	return nil
}
