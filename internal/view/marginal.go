package view

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A Marginal is the distribution of one action at one state. It converts to lehr.Marginal.
type Marginal struct {
	Name        string
	X, Y        []float64
	Discrete    bool
	Conditional bool
}

// Marginal returns the distribution at a point of one action, named as in an Evaluation. It is nil for an element of a ball.
func (s *Solution) Marginal(at backend.Point, name string) (*Marginal, error) {
	const mostJoint = 2 // the atoms of more actions than this are too many
	actions := s.Policy.Problem.Actions
	point, err := s.Model.Locate(at)
	if err == nil {
		err = s.Policy.Check(point)
	}
	if err != nil {
		return nil, err
	}
	factor := findAction(actions, name)
	if factor < 0 {
		return nil, fault.New("the model has no action %q", name)
	}
	worker, err := s.Policy.Chooser()
	if err != nil || len(actions[factor].Vars) > 1 {
		return nil, err
	}
	if len(s.Policy.Problem.ActionVars()) <= mostJoint || s.Policy.Table() != nil {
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

// LawMarginal returns the distribution of one action under a law, given by its atoms.
// It is nil if the law has no such action, if the actions include a ball,
// and for a continuous action that comes before two others.
func LawMarginal(d *backend.Model, action map[string][]float64, weights, densities []float64, name string) *Marginal {
	if action[name] == nil {
		return nil
	}
	atoms, factor := &gibbs.Atoms{Weight: weights}, findAction(d.Actions, name)
	for _, density := range densities {
		atoms.LogDensity = append(atoms.LogDensity, math.Log(density))
	}
	for _, v := range d.ActionVars() {
		atoms.Action = append(atoms.Action, action[v.Name])
	}
	if factor < 0 || len(atoms.Action) != len(d.Actions) {
		return nil
	}
	return marginal(atoms, d.Actions, factor)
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
