package population

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/refine"
)

// A Scan is the left side of a condition less its right, over the range of the one unknown. It comes from a coarse grid, and is
// NaN where the model has no solution.
type Scan struct {
	Name         string
	At, Residual []float64
}

const (
	scanPoints = 9
	scanNodes  = 300
)

// Roots returns where the residual changes sign.
func (s *Scan) Roots() (roots []float64) {
	for k := 1; k < len(s.At); k++ {
		if a, b := s.Residual[k-1], s.Residual[k]; a*b < 0 || b == 0 && a != 0 {
			roots = append(roots, s.At[k-1]+(s.At[k]-s.At[k-1])*a/(a-b))
		}
	}
	return roots
}

// Others returns the roots but the one that is nearest to x.
func (s *Scan) Others(x float64) []float64 {
	roots := s.Roots()
	if len(roots) == 0 {
		return nil
	}
	k := slices.Index(roots, nearest(roots, x))
	return slices.Delete(roots, k, k+1)
}

func nearest(all []float64, to float64) float64 {
	return slices.MinFunc(all, func(a, b float64) int { return int(math.Copysign(1, math.Abs(a-to)-math.Abs(b-to))) })
}

// begin sets the unknowns for the first grid. A single one with a range is scanned, there and again once the box is known.
func (j *roots) begin(ctx context.Context, level refine.Level) error {
	first, u := j.x == nil, j.unknowns[0]
	for k := 0; first && k < len(j.unknowns); k++ {
		j.x = append(j.x, j.unknowns[k].Guess)
	}
	if j.checked = !level.Rough; len(j.unknowns) > 1 || math.IsInf(u.Range[1]-u.Range[0], 1) {
		return nil
	}
	coarse, err := level.Coarser(scanNodes)
	if err != nil {
		return err
	}
	scanner, scan := j.fork().(*roots), &Scan{Name: u.Name}
	for k := range scanPoints {
		x := u.Range[0] + (u.Range[1]-u.Range[0])*float64(k)/(scanPoints-1)
		t, err := scanner.try(ctx, coarse, []float64{x})
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			t.residual = []float64{math.NaN()}
		}
		scan.At, scan.Residual = append(scan.At, x), append(scan.Residual, t.residual[0])
	}
	if j.scanned = scan; len(scan.Roots()) > 0 && (first || slices.Contains(u.Range[:], j.x[0])) {
		j.x, j.jacobian = []float64{nearest(scan.Roots(), u.Guess)}, nil
	}
	return nil
}
