package grid

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Ending says how the process can come to an end, or returns "" if it cannot.
func (m *Model) Ending() string {
	exits := func(s problem.State) bool { return s.Ends[0].Kind == problem.Exit || s.Ends[1].Kind == problem.Exit }
	switch {
	case m.Horizon > 0:
		return "it ends at the horizon"
	case m.Stop != nil:
		return "it ends when it is stopped"
	case m.Inside != nil || slices.ContainsFunc(m.States, exits):
		return "it ends at an exit"
	}
	return ""
}

var errManyLaws = fault.New("--mean: the stationary law is not unique: where the process settles depends on where it starts")

// Law returns the stationary law of a policy, as a mass at each node. The process must have no Ending.
//
// The law is the limit of the occupancy under a vanishing discount, found by inverse iteration. That also serves a
// process that cycles and never settles. Two different starts must reach the same law.
func (c *Chain) Law(ctx context.Context, p chain.Policy) ([]float64, error) {
	rate := 1e-6
	if c.extremes.discount > 0 {
		rate = 1e-5 * c.extremes.discount
	}
	c.settings[setKeep], c.settings[setStep] = 0, rate
	defer func() { c.settings[setKeep], c.settings[setStep] = 1, 0 }()
	size := c.mesh.Size()
	scratch := vec.Make[float64](size)
	if _, _, err := c.Improve(p, chain.Averages{Tau: p.Temperature, Residual: scratch}); err != nil {
		return nil, err
	}
	var laws [2][]float64
	for k := range laws {
		law := vec.Make[float64](size)
		for node := range law {
			// Each start favors its own corner, unevenly along the axes so that no symmetry hides a second law.
			tilt := 0.0
			for axis, n := range c.dims {
				tilt += float64(c.index(node, axis)) / float64(n) * (1 + 1/float64(2+axis))
			}
			law[node] = math.Exp(float64(4*k-2) * tilt)
		}
		normalize(law)
		for range 20 {
			clear(scratch)
			if _, err := c.Evaluate(ctx, scratch, law, chain.Accuracy{Tol: 1e-6, Transpose: true}); err != nil {
				return nil, err
			}
			normalize(scratch)
			if law, scratch = scratch, law; variation(law, scratch) < 1e-6 {
				break
			}
		}
		laws[k] = law
	}
	if k := slices.IndexFunc(laws[:], c.escapes); k >= 0 {
		return laws[k], nil // the box is at fault, and widening it will tell
	}
	if !(variation(laws[0], laws[1]) < 1e-3) {
		return nil, errManyLaws
	}
	return laws[0], nil
}

func normalize(mass []float64) {
	total := 0.0
	for i, x := range mass {
		mass[i] = max(x, 0)
		total += mass[i]
	}
	for i := range mass {
		mass[i] /= total
	}
}

func variation(a, b []float64) (total float64) {
	for i, x := range a {
		total += math.Abs(x - b[i])
	}
	return total
}

// LongRunMeans returns the means of expressions under the stationary law of a policy, each on the scale of its
// mean absolute value.
func (c *Chain) LongRunMeans(ctx context.Context, p chain.Policy, of []*expr.Node) ([]Number, error) {
	law, err := c.Law(ctx, p)
	if err != nil {
		return nil, err
	}
	wanted := slices.Clone(of)
	for _, n := range of {
		wanted = append(wanted, n.Abs())
	}
	fields, err := c.Means(p, wanted)
	if err != nil {
		return nil, err
	}
	numbers := make([]Number, len(of))
	for k := range numbers {
		for node, mass := range law {
			if x := fields[k][node]; finite(x) {
				numbers[k].Value += mass * x
				numbers[k].Scale += mass * fields[len(of)+k][node]
			} else if mass > 1e-14 {
				return nil, fault.New("--mean: expression %d is not a finite number at %s", k+1, c.Describe(node))
			}
		}
	}
	return numbers, nil
}

// escapes reports whether a law has piled up at a cut, as that of a process which drifts off does.
func (c *Chain) escapes(law []float64) bool {
	total := 0.0
	for i, r := range c.layout.rulers {
		axis, margin := len(c.model.Regimes)+i, max(c.layout.cells[i]/(4*r.units()), 1)
		for node, mass := range law {
			if k := c.index(node, axis); r.open(0) && k < margin || r.open(1) && k >= c.dims[axis]-margin {
				total += mass
			}
		}
	}
	return total > 1e-3
}
