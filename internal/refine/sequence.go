package refine

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A sequence is grids of one shape. Level k has unit·multiple(k) cells on each axis that is not fixed.
type sequence struct {
	grid.Layout
	units []int // by state, and then for time; 0 on a fixed axis
	fixed []int
	// lag is the number of levels over which the cells double: 1, or 2 where doubling costs eight times as much or more.
	lag int
}

func (q sequence) multiple(level int) int {
	if q.lag == 1 {
		return 2 << level
	}
	return (2 + level%2) << (level / 2)
}

func (q sequence) level(k int) grid.Layout {
	l := q.Layout
	l.Cells, l.Stride = slices.Clone(q.fixed), q.multiple(k)
	for i := range l.Cells {
		l.Cells[i] += q.units[i] * l.Stride
	}
	l.Steps = q.units[len(l.Cells)] * l.Stride
	return l
}

// By the number of axes that are refined, time included: the first unit of a bounded axis, and the greatest ratio between
// the needs of two axes that so coarse a grid can be trusted for.
var (
	firstUnit = [...]int{1: 32, 2: 8, 3: 6, 4: 4, 5: 4}
	mostRatio = [...]float64{2: 6, 3: 3, 4: 2, 5: 2}
)

const (
	timeUnit   = 4    // of the time steps; twice that where cells double at each level
	leastUnit  = 3    // of any axis
	worthRatio = 1.6  // between the needs of two axes, below which they keep their shares
	leastNeed  = 0.01 // an axis counts as adding at least this share of the tolerance
)

// shape shares out the cells so that each axis, and time, adds about the same error. It returns the last solution too.
func (r *refinement) shape(ctx context.Context, l grid.Layout, last *solution) (sequence, *solution, error) {
	q, time := sequence{Layout: l, fixed: r.fixed, lag: 1, units: make([]int, len(r.States)+1)}, len(r.States)
	var free []int
	for i := range q.units {
		if i < time && r.fixed[i] == 0 || i == time && r.Stepped() {
			free = append(free, i)
		}
	}
	unit := firstUnit[len(free)] * r.boost
	if l.Antidiffusive && len(r.States) > 2 {
		unit /= 2
	}
	if len(free) > 2 {
		q.lag = 2
	} else if r.Stepped() && len(free) == 2 {
		unit *= 2
	}
	for _, i := range free {
		if q.units[i] = timeUnit * r.boost * 2 / q.lag; i != time {
			q.units[i] = max(unit, unit*l.Spacings[i].Units()/4)
		}
	}
	if len(free) == 1 {
		return q, last, nil
	}
	level := 0
	if len(free) <= 3 {
		level = 1
	}
	base, err := r.solve(ctx, q.level(level), Level{Rough: true}, last)
	if err != nil {
		return q, nil, err
	}
	needs := make([]float64, len(free))
	for k, i := range free {
		finer := q
		finer.units = slices.Clone(q.units)
		finer.units[i] *= 2
		_, moved, err := r.perturb(ctx, base, finer.level(level))
		if errors.Is(err, chain.ErrNaN) {
			return q, base, nil // an even share will do
		}
		if err != nil {
			return q, nil, err
		}
		needs[k] = math.Sqrt(base.worst(moved) + leastNeed*r.Tol) // the error is of second order
	}
	if states := needs; len(r.Correlated()) > 0 && !l.Cross {
		// The noise sets the shape of the cells: a finer axis can seem needed only because it calls for longer offsets.
		if r.Stepped() {
			states = needs[:len(needs)-1]
		}
		vec.Fill(states, vec.Largest(states))
	}
	q.share(free, needs)
	return q, base, nil
}

// share scales the units of some axes in proportion to their needs, and keeps their product.
func (q sequence) share(axes []int, needs []float64) {
	mean := 0.0
	for k, need := range needs {
		needs[k] = max(need, slices.Max(needs)/mostRatio[len(axes)])
		mean += math.Log(needs[k]) / float64(len(axes))
	}
	if slices.Max(needs) > worthRatio*slices.Min(needs) && coeff.Finite(mean) {
		for k, i := range axes {
			q.units[i] = max(int(math.Round(float64(q.units[i])*needs[k]/math.Exp(mean))), leastUnit)
		}
		q.units[len(q.units)-1] += q.units[len(q.units)-1] % 2 // every other time step makes the coarser march
	}
}
