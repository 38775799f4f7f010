package descent

import (
	"math"

	"github.com/lehr-solver/lehr/internal/fault"
)

// A Schedule is the entropy weight τ as a function of the flow's time s.
type Schedule struct {
	Name string // as the user wrote it
	Tau  func(s float64) float64
}

// Constant returns the schedule that stays at tau.
func Constant(tau float64) Schedule {
	return Schedule{"constant", func(float64) float64 { return tau }}
}

// At returns τ at s, and refuses one that is negative or not finite.
func (sc Schedule) At(s float64) (float64, error) {
	switch tau := sc.Tau(s); {
	case math.IsNaN(tau):
		return 0, fault.New("the schedule %s is not a number at s = %.6g", sc.Name, s)
	case tau < 0:
		return 0, fault.New("the schedule %s is negative at s = %.6g, where it is %.3g", sc.Name, s, tau)
	case math.IsInf(tau, 1) && s == 0:
		return 0, fault.New("the schedule %s is infinite at s = 0, where the flow starts; write 1+s in place of s", sc.Name)
	case math.IsInf(tau, 1):
		return 0, fault.New("the schedule %s is infinite at s = %.6g", sc.Name, s)
	default:
		return tau, nil
	}
}

// Survey samples the schedule from 0 to until, so that a bad one is refused before any work is done.
// It returns the first time at which the schedule was seen to rise, or +Inf.
func (sc Schedule) Survey(until float64) (rises float64, err error) {
	last, err := sc.At(0)
	rises = math.Inf(1)
	for s := 0.0; s < until && err == nil; {
		from, before := s, last
		s = min(until, s+min(max(s/32, 1e-6*min(until, 1), math.SmallestNonzeroFloat64), max(until/1024, 1e-300)))
		if last, err = sc.At(s); last > before*(1+1e-12) {
			rises = min(rises, from)
		}
	}
	return rises, err
}

// Slope returns dτ/ds by a difference of second order that looks back where it can, as the flow does.
func (sc Schedule) Slope(s float64) float64 {
	h := -1e-5 * s
	if s < 1e-4 {
		h = 1e-7
	}
	here := sc.Tau(s)
	return (4*(sc.Tau(s+h)-here) - (sc.Tau(s+2*h) - here)) / (2 * h)
}

// BoundFactors returns what multiplies KL(π*|π₀) and KL(π*|μ) in the bound (22), at τ = τ_s, for s > 0.
func (sc Schedule) BoundFactors(s float64) (start, excess float64, err error) {
	now, weight := sc.Tau(s), 0.0
	total, err := sc.memory(0, s, func(_, tau, share float64) {
		weight += share
		excess += share * max(tau-now, 0)
	})
	return math.Exp(-total) / weight, excess / weight, err
}
