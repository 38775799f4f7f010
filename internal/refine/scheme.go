package refine

import "slices"

// cross reports whether correlated noise takes central cross differences. Monotone stencils need long offsets for a strong
// correlation, which cost both accuracy and time. Among three states the explicit terms could outweigh the implicit ones.
func (r *refinement) cross() bool {
	return r.Estimate && r.Horizon > 0 && r.Inside == nil && !r.allFixed() && len(r.Correlated()) > 0 &&
		!slices.ContainsFunc(r.Correlated(), func(block []int) bool { return len(block) > 2 })
}
