// Package descent holds policy mirror descent apart from any problem: the iterate, its step, and the schedules.
package descent

// An Iterate is the policy with log-density Z = -Q[Field]/Temperature + Prior·Z₀ against μ, where
// Q[v] = Lᵃv + f. Q is affine in v, so every step of mirror descent keeps this form, whatever the actions.
// A temperature of 0 picks the minimizer, and +Inf leaves Q out.
type Iterate struct {
	Field       []float64
	Temperature float64
	Prior       float64

	// Logits is Z₀ for finite actions, as a table by state and action, where -Inf rules an action out.
	// If it is nil, Z₀ is what the chain was built with, or else 0.
	Logits []float64
}

// Step takes Z' = (1 - λτ)Z - λQ[value], where penalty is 1/λ and at least tau.
//
// With penalty equal to tau nothing of Z is kept: that is soft policy iteration, and at 0 it is Howard's algorithm.
// Only then may value be z.Field itself.
func (z *Iterate) Step(penalty, tau float64, value []float64) {
	if penalty <= tau {
		if &z.Field[0] != &value[0] {
			copy(z.Field, value)
		}
		z.Temperature, z.Prior = penalty, 0
		return
	}
	keep := 1 - tau/penalty
	weight := keep/z.Temperature + 1/penalty
	share := 1 / (penalty * weight)
	for i, v := range value {
		z.Field[i] += share * (v - z.Field[i])
	}
	z.Temperature, z.Prior = 1/weight, keep*z.Prior
}
