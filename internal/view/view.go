// Package view computes what plots of a solution need: values with gaps, windows, sample paths, occupancy and the laws of
// actions. Its results have the fields of their counterparts in package lehr, which documents them.
package view

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
)

// A Solution is a model's solution, with the points that a picture of it must hold.
type Solution struct {
	*backend.ModelSolution
	probes, thresholds []backend.Point

	grid *backend.GridSolution // the same solution, if it lies on a grid
}

// Of returns the view of a solution, which must be a model's.
func Of(s backend.Solution, probes, thresholds []backend.Point) (*Solution, error) {
	m, ok := backend.OfModel(s)
	if !ok {
		return nil, fault.New("an MDP has no coordinates; its whole solution is in MDPPolicy")
	}
	onGrid, _ := s.(*backend.GridSolution)
	return &Solution{m, probes, thresholds, onGrid}, nil
}

// mostTypical limits the points of Typical.
const mostTypical = 10

// Typical returns a few points for a reader who named none: an MDP's first states, or the middle of a model's start
// in each regime.
func Typical(solution backend.Solution) (at []backend.Point) {
	if m, ok := solution.Problem().(*backend.MDP); ok {
		for state := range min(m.Size(), mostTypical) {
			at = append(at, m.PointAt(state))
		}
		return at
	}
	s, _ := Of(solution, nil, nil) // it is not an MDP's
	starts := s.scatter()
	if len(starts) == 0 {
		return nil
	}
	d, points := s.Model, starts[:1]
	for k, regime := range d.Regimes {
		var each [][]float64
		for _, point := range points {
			for _, point[k] = range backend.ProbedValues(regime) {
				each = append(each, slices.Clone(point))
			}
		}
		points = each[:min(len(each), mostTypical)]
	}
	for _, point := range points {
		at = append(at, d.PointAt(point))
	}
	return at
}
