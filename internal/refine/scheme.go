package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/feature"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/internal/sample"
)

// faintPeclet is the Péclet number of the first box, drift times length over variance, above which a state's noise is faint.
// Central differences would then need more cells than that to be monotone.
const faintPeclet = 64

// samePin is the share of an axis within which two pins are one.
const samePin = 1e-9

// accurate reports whether the scheme may give up monotonicity, and with it the proof of the gap.
// A law needs a chain that has the process's own rates.
// A game needs one, for upwinding would tie the players' actions together. On a line with no horizon, grids are so cheap that first order will do.
func (r *refinement) accurate() bool {
	return r.Opposed() && !r.Still() || r.Estimate && !r.allFixed() && !r.Discrete && !r.Average && !r.Law && (r.Horizon > 0 || len(r.States) > 1)
}

// unique reports whether the equation is known to have no other root than the value. Only monotone chains can tell roots apart.
func (r *refinement) unique() bool {
	return r.Horizon > 0 || r.Bounds(r.Ranges()).Discount > 0
}

// cross reports whether correlated noise takes central cross differences. Monotone stencils need long offsets for a strong
// correlation, which cost both accuracy and time.
func (r *refinement) cross() bool {
	return (r.Opposed() || r.accurate() && r.unique() && r.Inside == nil) && len(r.Correlated()) > 0
}

// chooseScheme completes the scheme of a first layout, whose states are spaced.
func (r *refinement) chooseScheme(l *grid.Layout) {
	if !r.antidiffusive(l.Spacings) {
		return
	}
	l.Steady = r.steady
	l.Antidiffusive = r.unique() || r.steady != nil || r.Opposed()
	for i := 0; l.Steady != nil && i < len(l.Spacings); i++ {
		s, x := &l.Spacings[i], l.Steady.State[i]
		near := func(pin float64) bool { return math.Abs(s.Eta(pin)-s.Eta(x)) < samePin*(s.Core[1]-s.Core[0]) }
		*s = s.Holding([]float64{x})
		s.Pins = append(slices.DeleteFunc(slices.Clone(s.Pins), near), x)
		slices.Sort(s.Pins)
	}
}

// antidiffusive reports whether upwinding would leave an error of first order, which a correction should remove.
func (r *refinement) antidiffusive(spacings []axis.Spacing) bool {
	if !r.accurate() || len(r.Correlated()) > 0 && !r.cross() {
		return false
	}
	if r.Faint || r.cross() || r.Opposed() || len(r.Far().Regulated) > 0 {
		return true
	}
	for i, s := range spacings {
		length := s.At(s.Core[1]) - s.At(s.Core[0])
		variance := r.Covariance(i, i)
		if bounded := slices.DeleteFunc(slices.Clone(r.Actions), coeff.Unbounded); len(bounded) > 0 { // the least is often best
			variance, _ = expr.Enclose(variance, gibbs.Bounds(bounded))
		}
		if typical := r.Medians(r.norm().core, r.States[i].Drift.Abs(), variance); typical[0]*length > faintPeclet*typical[1] {
			return true
		}
	}
	return false
}

// levelFree reports whether nothing but a constant discount fixes the level of the value.
func (r *refinement) levelFree() bool {
	priced := slices.ContainsFunc(r.States, func(s problem.State) bool { return s.Ends[0].Amount != nil || s.Ends[1].Amount != nil })
	return len(r.Regimes) == 0 && !r.Moving() && r.Recursion == nil && !r.Average && !priced && r.Ending() == "" && r.Discount.Op == expr.Const && r.Discount.Value >= 0
}

// rests returns the points at which the process can stay for good, but for its noise, at a cost that nothing improves on.
// With no noise the value there is known.
func (r *refinement) rests() (rests []grid.Steady) {
	if !r.levelFree() {
		return nil
	}
	noisy := slices.ContainsFunc(r.States, func(s problem.State) bool { return len(s.Noise) > 0 })
	for _, rest := range feature.Rests(r.Reader, r.norm().core) {
		steady := grid.Steady{State: rest.State, Action: rest.Action, Value: math.NaN()}
		switch {
		case noisy || r.Soft:
		case rest.Cost == 0:
			steady.Value = 0
		case r.Discount.Value > 0:
			steady.Value = rest.Cost / r.Discount.Value
		default:
			continue
		}
		rests = append(rests, steady)
	}
	return rests
}

// findSteady returns the state around which a regulator keeps the process, or nil. With no discount the value there must
// be known, for nothing else fixes the level of the value in a scheme that is not monotone.
func (r *refinement) findSteady() *grid.Steady {
	if !r.accurate() || !r.levelFree() || len(r.States) == 0 || len(r.norm().core) == 0 || len(r.Correlated()) > 0 && !r.cross() {
		return nil
	}
	steady := &grid.Steady{State: sample.Row(r.norm().core, 0)[:len(r.States)], Action: make([]float64, len(r.ActionVars())), Value: math.NaN()}
	rests := r.rests()
	if len(rests) == 1 {
		steady = &rests[0]
	}
	if r.Far().Quadratic && len(rests) <= 1 {
		if steady.Quadratic = riccati.Find(r.Problem, steady.State, steady.Action); steady.Quadratic != nil && len(rests) == 0 {
			steady.State = steady.Quadratic.State
		}
	}
	if math.IsNaN(steady.Value) && (steady.Quadratic == nil || !r.unique()) {
		return nil
	}
	steady.Radius = r.Even
	return steady
}
