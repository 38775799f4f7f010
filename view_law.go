package lehr

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A Marginal is the distribution of one action at one state.
type Marginal struct {
	Name string
	X, Y []float64 // the action, ascending, and its density

	// Discrete makes Y probabilities: the actions are finite, or the policy is certain.
	Discrete bool

	// Conditional says that the model's other actions were held at their means, and not summed out.
	Conditional bool
}

// Marginal returns the distribution at a point of one action, named as in an Evaluation. It is nil for an element of a ball.
func (s *Solution) Marginal(at Point, name string) (*Marginal, error) {
	const mostJoint = 2 // the atoms of more actions than this are too many
	if s.policy == nil {
		return nil, errNoCoordinates
	}
	actions := s.policy.Problem.Actions
	point, err := s.problem.diffusion.point(at)
	if err == nil {
		err = s.policy.Check(point)
	}
	if err != nil {
		return nil, err
	}
	factor := findAction(actions, name)
	if factor < 0 {
		return nil, fault.New("the model has no action %q", name)
	}
	worker, err := s.policy.Chooser()
	if err != nil || len(actions[factor].Vars) > 1 {
		return nil, err
	}
	if len(s.policy.Problem.ActionVars()) <= mostJoint {
		return marginal(worker.Atoms(point), actions, factor), nil
	}
	atoms, err := worker.AtomsOf(point, factor)
	if err != nil {
		return nil, err
	}
	m := marginal(atoms, actions[factor:][:1], 0)
	m.Conditional = true
	return m, nil
}

// Marginal returns the distribution of one action under a law of this problem. It is nil if the law has no such action,
// if the actions include a ball, and for a continuous action that comes before two others.
func (p *Problem) Marginal(law ActionLaw, name string) *Marginal {
	if p.diffusion == nil || law.Action[name] == nil {
		return nil
	}
	atoms, factor := &gibbs.Atoms{Weight: law.Weight}, findAction(p.diffusion.Actions, name)
	for _, density := range law.Density {
		atoms.LogDensity = append(atoms.LogDensity, math.Log(density))
	}
	for _, v := range p.diffusion.ActionVars() {
		atoms.Action = append(atoms.Action, law.Action[v.Name])
	}
	if factor < 0 || len(atoms.Action) != len(p.diffusion.Actions) {
		return nil
	}
	return marginal(atoms, p.diffusion.Actions, factor)
}

func findAction(actions []gibbs.Action, name string) int {
	return slices.IndexFunc(actions, func(a gibbs.Action) bool {
		return slices.ContainsFunc(a.Vars, func(v *expr.Node) bool { return v.Name == name })
	})
}

func marginal(atoms *gibbs.Atoms, actions []gibbs.Action, factor int) *Marginal {
	m := &Marginal{Name: actions[factor].Vars[0].Name}
	if m.X, m.Y, m.Discrete = atoms.Marginal(actions, factor); m.X == nil {
		return nil
	}
	return m
}
