package policy

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
)

// AtomsOf returns the distribution of one factor of the actions at a point, with the others held at their means.
// Unlike Atoms, its size does not grow with the number of factors. The worker must be a Chooser.
func (w *Worker) AtomsOf(point []float64, factor int) (*gibbs.Atoms, error) {
	p, h := w.actor.policy, w.actor.hamiltonian
	if len(h.Jumps) > 0 || moves.Searched(p.Problem) {
		return w.marginal(point, p.Problem.Actions[factor].Vars), nil
	}
	means, _ := w.Run(1, Single(point), 0)
	vars, in, own := slices.Clone(h.Vars), slices.Clone(w.in), p.Problem.Actions[factor:][:1]
	for k, v := range p.Problem.ActionVars() {
		if !slices.Contains(own[0].Vars, v) {
			vars, in = append(vars, v), append(in, means[k])
		}
	}
	spec := gibbs.Spec{Actions: own, Inputs: expr.Varying(vars...), Q: h.Q, Prior: p.Prior, Soft: p.Soft()}
	if len(w.ends) > 0 {
		spec.Limits, spec.Q = w.actor.limits, w.actor.heldQ
	}
	rule, err := gibbs.New(spec)
	if err != nil {
		return nil, err
	}
	return rule.Worker().Atoms(in, 0, w.heat()), nil
}

// marginal returns the Atoms with the columns of some variables alone. It serves rules that search, whose factors are few.
func (w *Worker) marginal(point []float64, vars []*expr.Node) *gibbs.Atoms {
	atoms := *w.Atoms(point)
	first := slices.Index(w.actor.policy.Problem.ActionVars(), vars[0])
	atoms.Action = atoms.Action[first:][:len(vars)]
	return &atoms
}
