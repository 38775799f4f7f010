package refine

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/feature"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/riccati"
)

// A Frame is what the expressions say of where a grid should lie, for a scheme that refines by itself.
type Frame struct {
	Spacings []axis.Spacing // they hold the probes, and every place where something happens
	Timeline axis.Timeline
	Rests    []grid.Steady // whose values are known

	Rough     bool // a coefficient jumps, or has a narrow feature
	Narrow    bool // a coefficient or an amount has a narrow feature, or changes on a date
	Quadratic bool // the problem is a regulator, whose value is smooth around a steady state

	features *feature.Set
}

// NewFrame surveys a model.
func NewFrame(m *grid.Model, o Options) (*Frame, error) {
	o.Points, o.Estimate = nil, true
	r := newRefinement(m, o, nil)
	clear(r.fixed)
	l, err := r.firstLayout()
	if err != nil {
		return nil, err
	}
	f := &Frame{Timeline: l.Timeline, Rests: r.rests(), Quadratic: r.steady != nil && r.steady.Quadratic != nil}
	for i, s := range r.spacings {
		f.Spacings = append(f.Spacings, s.Holding(r.features.Marks[i]))
	}
	whole := *m.Problem // the edge of the domain is found along each step, and so needs no nodes
	whole.Inside = nil
	if f.features, err = feature.Find(&coeff.Reader{Problem: &whole}, r.spacings, nil); err != nil {
		return nil, err
	}
	f.Narrow = len(f.features.Dates) > 0 || slices.ContainsFunc(f.features.Narrow, func(x [][2]float64) bool { return len(x) > 0 })
	coefficients := []*expr.Node{m.Running, m.Discount}
	for _, s := range m.States {
		coefficients = append(coefficients, s.Drift)
	}
	expr.Walk(func(n *expr.Node) {
		jumps := slices.Contains([]expr.Op{expr.Less, expr.LessEqual, expr.Sign}, n.Op) || n.Table() != nil && n.Table().Jumps(0)
		f.Rough = f.Rough || f.Narrow || jumps && n.Uses(expr.SetOf(m.Vars()...))
	}, coefficients...)
	return f, nil
}

// Regulated returns the approximation of a model around the one state at which it can rest at the least cost, or nil.
// It takes no notice of the ends.
func Regulated(m *grid.Model, o Options) *riccati.Quadratic {
	r := newRefinement(m, o, nil)
	if _, err := r.firstLayout(); err != nil || len(r.Regimes) > 0 || r.Horizon > 0 || r.Discount.Op != expr.Const || r.Discount.Value < 0 {
		return nil
	}
	noisy := slices.ContainsFunc(r.States, func(s problem.State) bool { return len(s.Noise) > 0 })
	rests := feature.Rests(r.Reader, r.norm().core)
	if len(rests) != 1 || r.Discount.Value == 0 && (noisy || rests[0].Cost != 0) {
		return nil
	}
	return riccati.Find(r.Problem, rests[0].State, rests[0].Action)
}

// Resolved reports whether the nodes of a grid see every feature of the coefficients and the amounts.
func (f *Frame) Resolved(axes []axis.Axis) bool {
	return f.features.Resolved(axes, func(int, float64) bool { return true })
}
