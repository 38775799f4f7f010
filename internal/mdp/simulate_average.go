package mdp

import (
	"context"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A path estimates a long-run average by its mean amount over a window of steps, which follows as many steps that do not count.
const (
	shortestWindow = 64
	longestWindow  = 1 << 14
	pilotPaths     = 256 // that choose the window
)

// windowMean follows a path of twice the window. It returns the mean amount over the window, and the states at its two ends.
func (s *Simulator) windowMean(ctx context.Context, start int, key uint64) (mean float64, first, last int32, err error) {
	window, step, before := s.steps/2, 0, 0.0
	total, err := s.Path(ctx, start, key, func(at Moment) bool {
		if step <= window {
			first, before = at.State, at.Paid
		}
		last, step = at.State, step+1
		return true
	})
	return (total - before) / float64(window), first, last, err
}

// ChooseWindow lengthens the paths from a start until their bias is below a share of the average, or below the standard error of
// so many paths. It returns that bias, and whether it is so small. It must not run beside other methods.
//
// A window's mean is off by the fall of the expected relative value across it, over its length. The sizes of that expectation
// at the two ends are added, so that a process which has not yet left its first group of states is not taken for a settled one.
func (s *Simulator) ChooseWindow(ctx context.Context, pool *par.Pool, start, paths int, key uint64, share float64,
) (bias float64, met bool, err error) {
	least, most := vec.Range(s.MDP.Reward)
	span := max(most, 0) - min(least, 0) + vec.Largest(s.entropy)
	means, first, last := make([]float64, pilotPaths), make([]float64, pilotPaths), make([]float64, pilotPaths)
	for window := shortestWindow; ; window *= 2 {
		s.steps = 2 * window
		pool.For(pilotPaths, 1, func(_, i, _ int) {
			mean, from, to, _ := s.windowMean(ctx, start, ^key-uint64(i)) // a path fails only when ctx ends
			means[i], first[i], last[i] = mean, s.Relative[from], s.Relative[to]
		})
		if bias = (math.Abs(stat.Mean(first, nil)) + math.Abs(stat.Mean(last, nil))) / float64(window); !(bias <= span) {
			bias = span
		}
		mean, deviation := stat.MeanStdDev(means, nil)
		scale := max(math.Abs(mean), share*span) // an average of 0 has none of its own
		if met = bias <= max(share*scale, deviation/math.Sqrt(float64(paths))); met || window == longestWindow || ctx.Err() != nil {
			return bias, met, ctx.Err()
		}
	}
}
