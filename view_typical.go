package lehr

import (
	"context"
	"slices"
)

// mostTypical limits the rows of Typical.
const mostTypical = 10

// Typical answers at a few points, for a reader who named none. For a model they are the middle of its start or else of
// its domain, in each regime; if that lies outside a curved domain, a point inside stands for it. For an MDP they are the
// first states.
func (s *Solution) Typical(ctx context.Context) ([]Probe, error) {
	var at []Point
	if m := s.problem.mdp; m != nil {
		for state := range min(m.Size(), mostTypical) {
			at = append(at, m.point(state))
		}
		return s.Eval(ctx, at)
	}
	starts := s.scatter()
	if len(starts) == 0 {
		return nil, nil
	}
	d, points := s.problem.diffusion, starts[:1]
	for k, regime := range d.Regimes {
		var each [][]float64
		for _, point := range points {
			for _, point[k] = range regime.Values {
				each = append(each, slices.Clone(point))
			}
		}
		points = each[:min(len(each), mostTypical)]
	}
	for _, point := range points {
		at = append(at, d.pointAt(point))
	}
	return s.Eval(ctx, at)
}
