package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// MostStates is the number of states past which a problem is refused.
const MostStates = 500

// Supports returns the fault that names what this package cannot take in a problem, or nil.
func Supports(p *problem.Problem) error {
	switch {
	case len(p.Regimes) > 0:
		name := p.Regimes[0].Var.Name
		return p.Fault("states."+name, "lehr learn does not take regimes, and %s is one; use lehr solve", name)
	case p.Stop != nil:
		return p.Fault("stop", "lehr learn does not take `stop`; use lehr solve")
	case len(p.States) == 0:
		return fault.New("lehr learn needs [states]; use lehr solve for a static problem")
	case len(p.States) > MostStates:
		return fault.New("lehr learn takes at most %d states, and the model has %d", MostStates, len(p.States))
	}
	refused := map[problem.Boundary]string{problem.Reflect: `"reflect" or { slope }`, problem.Constrain: `"constrain"`,
		problem.Periodic: `"periodic"`}
	ends := p.Horizon > 0 || !p.Discount.Is(0) || p.Inside != nil
	for _, name := range p.StateNames {
		for _, s := range p.States[name.First:][:name.Size] {
			for _, end := range s.Ends {
				if kind, ok := refused[end.Kind]; ok {
					return p.Fault("states."+name.Name,
						"lehr learn does not take boundary = %s, which %s has; use lehr solve", kind, name.Name)
				}
				ends = ends || end.Kind == problem.Exit
			}
		}
	}
	if !ends {
		return p.Fault("discount", "the process never ends and `discount` is 0, so lehr learn has no value to find")
	}
	return nil
}

// checkBreaches returns the fault of the first breach that holds at a probe or at one of the first points drawn.
func (t *trainer) checkBreaches() error {
	points := append(t.inside(t.probes), t.seen...)
	for _, b := range t.Breaches {
		if j := slices.IndexFunc(t.evaluate(points, b.Where)[0], func(x float64) bool { return x > 0 }); j >= 0 {
			return b.Fault(points[j])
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
			if err := t.p.Explain(pointAt(b.points, k%nn.Block), nil); err != nil {
				return err
			}
		}
	}
	var edge [][]float64
	if len(t.ansatz.amounts(t.p)) > 0 {
		edge = t.edge(t.rng, nn.Block, func(n int) [][]float64 { return pick(t.rng, t.seen, n) })
	}
	for j := 0; t.p.Horizon > 0 && j < min(len(t.seen), 512); j++ {
		edge = append(edge, append(slices.Clone(t.seen[j][:t.states]), t.p.Horizon))
	}
	_, paid := t.end(edge)
	for j, amount := range paid {
		if key := "exit"; !finite(amount) {
			if t.p.Horizon > 0 && edge[j][t.states] == t.p.Horizon {
				key = "terminal"
			}
			return t.p.Fault(key, "`%s` is %v at %s", key, amount*t.p.Sign, t.p.Describe(edge[j]))
		}
	}
	return nil
}
