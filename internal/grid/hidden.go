package grid

import (
	"context"
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/problem"
)

// fixedErrors measures what the ladder cannot see: the error of each axis that was fixed while others were not.
func (r *refinement) fixedErrors(ctx context.Context, s *sheet) error {
	for i, cells := range r.fixed {
		if cells == 0 || r.allFixed() {
			continue
		}
		other := s.chain.layout
		other.cells = slices.Clone(other.cells)
		if other.cells[i] = cells / 2; cells < 4 {
			other.cells[i] = 2 * cells
		}
		distances, err := r.compare(ctx, s, other)
		if err != nil {
			return err
		}
		r.cut = sum(r.cut, distances)
		if s.worst(distances) > r.Tol/2 {
			r.short = fmt.Sprintf("the %d points fixed for %s are too few", cells+1, r.stateName(i))
		}
	}
	return nil
}

// hiddenError measures two errors that stay the same from grid to grid, by doubling them on the grid that would be the
// last. A capped stencil adds diffusion. And where weak noise is drowned by the diffusion that upwinding needs, first
// order extrapolation leads to the value with no noise at all.
func (r *refinement) hiddenError(ctx context.Context, s *sheet, est *estimate) error {
	noisy := slices.ContainsFunc(r.States, func(s problem.State) bool { return len(s.Noise) > 0 && !s.Drift.Is(0) })
	if !s.chain.stencil.capped && !(noisy && est.weight == 1) || r.allFixed() || s.worst(r.total(s, *est)) > r.Tol {
		return nil
	}
	other := s.chain.layout
	other.excess = true
	distances, err := r.compare(ctx, s, other)
	est.errors = sum(est.errors, distances)
	return err
}

// snaps reports whether a free boundary adds an error, as large as the correction, that depends on where it falls
// between two nodes. A stopping boundary that stands still does, and on a line so does a switch between actions.
func (r *refinement) snaps() bool {
	switches := len(r.States) == 1 && len(r.States[0].Noise) > 0 && len(r.Actions) > 0 && !r.Soft
	return r.Horizon == 0 && (r.Stop != nil || switches)
}

// snapError measures that error. The boundary snaps to the nearest node, which can be the same node on several nested
// grids in a row, so it takes grids that are not nested with them.
func (r *refinement) snapError(ctx context.Context, s *sheet, est *estimate) error {
	if !r.snaps() || s.worst(r.total(s, *est)) > r.Tol {
		return nil
	}
	for _, share := range []float64{0.83, 0.71} {
		other := s.chain.layout
		other.cells = slices.Clone(other.cells)
		for i, n := range other.cells {
			if r.fixed[i] == 0 {
				other.cells[i] = int(share*float64(n)) | 1
			}
		}
		distances, err := r.compare(ctx, s, other)
		if err != nil {
			return err
		}
		for k, d := range distances {
			est.errors[k] += d
		}
	}
	return nil
}

// compare returns how far the job's outcome on another grid is from s.
func (r *refinement) compare(ctx context.Context, s *sheet, other layout) ([]float64, error) {
	r.last = s
	o, err := r.try(ctx, other, Level{Rough: true})
	if r.last = s; err != nil {
		return nil, err
	}
	return r.gauge().distance(o.reading, s.reading), nil
}

// sum adds two lists of errors, either of which may be nil.
func sum(a, b []float64) []float64 {
	total := make([]float64, max(len(a), len(b)))
	copy(total, a)
	for k, x := range b {
		total[k] += x
	}
	return total
}
