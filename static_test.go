package lehr

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// distanceFrom is F(m) = |m - target|²/2. It is convex, and 1-smooth relative to KL by Pinsker's inequality.
func distanceFrom(target ...float64) Functional {
	reference := make([]float64, len(target))
	floats.AddConst(1/float64(len(target)), reference)
	return Functional{
		Reference: reference,
		Value:     func(m []float64) float64 { return math.Pow(floats.Distance(m, target, 2), 2) / 2 },
		Variation: func(dst, m []float64) { floats.SubTo(dst, m, target) },
	}
}

func mustDescend(t *testing.T, f Functional, o DescendOptions) []Measure {
	t.Helper()
	trace, err := Descend(t.Context(), f, o)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

// On two atoms with the target (1, 0), the second weight obeys y' = -2y²(1-y), so 1/y + ln(1/y - 1) = 2 + 2s.
func TestFisherRaoFlow(t *testing.T) {
	for _, m := range mustDescend(t, distanceFrom(1, 0), DescendOptions{Descent: Descent{Until: 1000}}) {
		y := m.Weights[1]
		if got := 1/y + math.Log(1/y-1); math.Abs(got/(2+2*m.S)-1) > 1e-6 {
			t.Errorf("at s = %g the weight %g belongs to s = %g", m.S, y, got/2-1)
		}
		if want := -4 * y * y * y * (1 - y); math.Abs(m.Dissipation/want-1) > 1e-9 {
			t.Errorf("at s = %g the dissipation is %g, want %g", m.S, m.Dissipation, want)
		}
	}
}

func TestStaticConvergence(t *testing.T) {
	const tau, step = 0.3, 0.7
	f, start := distanceFrom(0.7, 0.4, -0.3, 0.2), []float64{0.1, 0.2, 0.6, 0.1}
	o := DescendOptions{Descent: Descent{Record: []float64{500}}, Schedule: "0.3", Initial: start}
	best := mustDescend(t, f, o)[0]
	if best.Dissipation < -1e-15 {
		t.Fatalf("the variation at the end is not constant: its variance is %g", -best.Dissipation)
	}
	first := stat.KullbackLeibler(best.Weights, start)

	o.Descent = Descent{Until: 30}
	for _, m := range mustDescend(t, f, o) {
		if bound := tau / math.Expm1(tau*m.S) * first; !(m.Regularized-best.Regularized <= bound) {
			t.Errorf("the flow at s = %g exceeds the bound %g", m.S, bound)
		}
	}
	o.Step = step // its reciprocal exceeds the smoothness 1 + τ
	last := math.Inf(1)
	for _, m := range mustDescend(t, f, o) {
		left := stat.KullbackLeibler(best.Weights, m.Weights) + step*(m.Regularized-best.Regularized)
		if bound := math.Pow(1-step*tau, m.S/step) * first; !(left <= bound && m.Regularized <= last) {
			t.Errorf("the step to s = %g reaches %g, against the bound %g", m.S, left, bound)
		}
		last = m.Regularized
	}
}

func TestDescendRefusals(t *testing.T) {
	broken, empty := distanceFrom(math.NaN(), 0), distanceFrom(1, 0)
	empty.Reference = nil
	for want, c := range map[string]struct {
		Functional
		DescendOptions
	}{
		"variation is NaN":    {Functional: broken},
		"Reference must":      {Functional: empty},
		"Value and Variation": {},
		"Initial has 1":       {distanceFrom(1, 0), DescendOptions{Initial: []float64{1}}},
		"0 at atom 1":         {distanceFrom(1, 0), DescendOptions{Initial: []float64{1, 0}}},
	} {
		if _, err := Descend(t.Context(), c.Functional, c.DescendOptions); !IsBadInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
}
