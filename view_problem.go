package lehr

import "github.com/lehr-solver/lehr/model"

// Model returns the model that was compiled, which must not be changed, or nil if the problem is an MDP.
func (p *Problem) Model() *model.Model {
	if p.diffusion == nil {
		return nil
	}
	return p.diffusion.model
}

// Parameters returns the value of each of a model's parameters, after any overrides. It must not be changed.
func (p *Problem) Parameters() map[string][]float64 {
	if p.diffusion == nil {
		return nil
	}
	return p.diffusion.Parameters
}
