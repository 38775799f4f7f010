package lehr

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/interp"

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

// Marginal returns the distribution at a point of one action, named as in an Evaluation. It is nil for an element of
// a ball in many dimensions.
func (s *Solution) Marginal(at Point, name string) (*Marginal, error) {
	const mostJoint = 2 // the atoms of more actions than this are too many
	if s.policy == nil {
		return nil, errNoCoordinates
	}
	p := s.policy.Problem
	point, err := s.problem.diffusion.point(at)
	if err == nil {
		err = s.policy.Check(point)
	}
	if err != nil {
		return nil, err
	}
	factor, element := findAction(p.Actions, name)
	if factor < 0 {
		return nil, fault.New("the model has no action %q", name)
	}
	worker, err := s.policy.Chooser()
	if err != nil || len(p.Actions[factor].Vars) > mostJoint {
		return nil, err
	}
	var atoms *gibbs.Atoms
	conditional := len(p.ActionVars()) > mostJoint
	if !conditional {
		atoms, element = worker.Atoms(point), slices.Index(p.ActionVars(), p.Actions[factor].Vars[element])
	} else if atoms, err = worker.AtomsOf(point, factor); err != nil {
		return nil, err
	}
	m := marginal(name, p.Actions[factor], atoms.Action[element], atoms.Weight, func(i int) float64 { return atoms.LogDensity[i] })
	m.Conditional = conditional
	return m, nil
}

// Marginal returns the distribution of one action under a law of this problem, or nil if the law has no such action.
func (p *Problem) Marginal(law ActionLaw, name string) *Marginal {
	if law.Action[name] == nil || p.diffusion == nil {
		return nil
	}
	factor, _ := findAction(p.diffusion.Actions, name)
	if factor < 0 {
		return nil
	}
	return marginal(name, p.diffusion.Actions[factor], law.Action[name], law.Weight, func(i int) float64 { return math.Log(law.Density[i]) })
}

func findAction(actions []gibbs.Action, name string) (factor, element int) {
	for factor, a := range actions {
		if element := slices.IndexFunc(a.Vars, func(v *expr.Node) bool { return v.Name == name }); element >= 0 {
			return factor, element
		}
	}
	return -1, -1
}

// marginal sums the atoms of a policy that share a coordinate. For a continuous action they are a quadrature rule,
// and the density is their mass over their mass under the reference measure, times the density of that.
func marginal(name string, a gibbs.Action, xs, weights []float64, logDensity func(atom int) float64) *Marginal {
	mass, reference := map[float64]float64{}, map[float64]float64{}
	for i, x := range xs {
		if mass[x] += weights[i]; weights[i] > 0 {
			reference[x] += math.Exp(math.Log(weights[i]) - logDensity(i))
		}
	}
	m := &Marginal{Name: name, X: slices.Sorted(maps.Keys(mass))}
	var nodes, logs []float64
	for _, x := range m.X {
		m.Y = append(m.Y, mass[x])
		level := math.Log(mass[x]) - math.Log(reference[x])
		if a.Kind == gibbs.Normal {
			level -= (x - a.Mean) * (x - a.Mean) / (2 * a.SD * a.SD)
		}
		if !math.IsNaN(level) && !math.IsInf(level, 0) {
			nodes, logs = append(nodes, x), append(logs, level)
		}
	}
	const leastNodes = 4
	if m.Discrete = a.Kind == gibbs.Finite || len(nodes) < leastNodes; !m.Discrete {
		m.X, m.Y = smoothDensity(nodes, logs)
	}
	return m
}

// smoothDensity interpolates the logarithm of a density where it is visible, and normalizes it.
func smoothDensity(nodes, logs []float64) (xs, ys []float64) {
	const points, visible = 201, 12
	peak := floats.Max(logs)
	first, last := len(nodes), 0
	for i, level := range logs {
		if level > peak-visible {
			first, last = min(first, max(i-1, 0)), min(i+1, len(nodes)-1)
		}
	}
	var spline interp.AkimaSpline
	_ = spline.Fit(nodes, logs) // it returns no errors
	xs, ys = floats.Span(make([]float64, points), nodes[first], nodes[last]), make([]float64, points)
	for i, x := range xs {
		ys[i] = math.Exp(spline.Predict(x) - peak)
	}
	floats.Scale(1/integrate.Trapezoidal(xs, ys), ys)
	return xs, ys
}
