package refine

// tableError returns the error that a level makes by reading tables only at its nodes. The value is taken to be off by the
// same share as a coefficient. An axis that is fixed while others are refined has a source of its own.
func (c *convergence) tableError(s *solution) float64 {
	if s.misread == nil {
		s.misread = new(float64)
		for i, a := range s.grid().Axes {
			if c.fixed[i] == 0 || c.allFixed() {
				*s.misread += c.features.Sampling(i, a, c.likely)
			}
		}
	}
	if *s.misread == 0 || len(s.scales) == 0 {
		return 0
	}
	return *s.misread * s.scales[0]
}
