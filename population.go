package lehr

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/population"
)

// A Scan is the left side of an unknown's condition less its right, such as an excess demand, at points over its range.
// It comes from a coarse grid, and leaves out points at which the model has no solution.
type Scan struct {
	Name     string    `json:"name"`
	At       []float64 `json:"at"`
	Residual []float64 `json:"residual"`
}

func scanOf(all *population.Scan) *Scan {
	if all == nil {
		return nil
	}
	s := &Scan{Name: all.Name}
	for k, x := range all.Residual {
		if backend.Finite(x) != nil {
			s.At, s.Residual = append(s.At, all.At[k]), append(s.Residual, x)
		}
	}
	return s
}

// Paths are unknowns and statistics at some Times, by name. A mean is called mean(EXPR). Tol does not cover them, but each has
// its estimated Errors, which are +Inf where they are unknown.
type Paths struct {
	Times    []float64
	Unknowns map[string][]float64
	Stats    map[string][]float64
	Errors   map[string][]float64
}

// A FigureKind says which of a solution's maps holds a Figure.
type FigureKind string

// The kinds of figures.
const (
	FigureUnknown    FigureKind = "equilibrium"
	FigureMean       FigureKind = "mean"
	FigureStat       FigureKind = "stat"
	FigureDerivative FigureKind = "derivative"
)

// A Figure is a number that was found beside the value. Its Error is nil if that is unknown.
type Figure struct {
	Kind  FigureKind
	Name  string
	Value float64
	Error *float64
}

// Heading spells the figure for a table, as r, mean(a), gini(a) or d/d(sigma).
func (f Figure) Heading() string {
	switch f.Kind {
	case FigureMean:
		return "mean(" + f.Name + ")"
	case FigureDerivative:
		return "d/d(" + f.Name + ")"
	}
	return f.Name
}

func figuresOf(kind FigureKind, values map[string]float64, errors map[string]*float64) (all []Figure) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, Figure{kind, name, values[name], errors[name]})
	}
	return all
}

// Figures lists the unknowns, the means and the statistics.
func (s *Solution) Figures() []Figure {
	return slices.Concat(figuresOf(FigureUnknown, s.Equilibrium, s.EquilibriumErrors),
		figuresOf(FigureMean, s.Means, s.MeanErrors), figuresOf(FigureStat, s.Stats, s.StatErrors))
}

// Figures lists the derivatives.
func (p Probe) Figures() []Figure {
	return figuresOf(FigureDerivative, p.Derivatives, p.DerivativeErrors)
}

// Inquire solves the solution's problem again, for statistics, a law or derivatives that were not asked for at first.
// Tau and Entropy are the solution's own. So are Tol, Time and the probes, unless the options have any.
func (s *Solution) Inquire(ctx context.Context, o Options) (*Solution, error) {
	p := s.problem
	if d, ok := p.inner.(*backend.Model); ok && (s.Equilibrium != nil || d.Until > 0) {
		set := maps.Clone(d.Set)
		maps.DeleteFunc(set, func(name, _ string) bool { _, found := s.Equilibrium[name]; return found })
		var err error
		if p, err = Compile(d.Source, set); err != nil {
			return nil, err
		}
	}
	if len(o.At) == 0 && (p.MDP() == nil || len(o.Stats)+len(o.Means) == 0 && !o.Law) {
		o.At = pointsOf(s.Probes)
	}
	if len(o.Stats)+len(o.Means) > 0 || o.Law {
		o.Time = cmp.Or(o.Time, s.Time)
	}
	o.Tau, o.Entropy, o.Tol = s.Tau, s.Entropy, cmp.Or(o.Tol, s.Tol)
	return Solve(ctx, p, o)
}
