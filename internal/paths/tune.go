package paths

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
)

// How the time step is shortened from one trial to the next.
const (
	leastShortening = 1.5  // the least factor
	mostShortening  = 8    // the greatest
	biasAim         = 0.55 // the share of the allowed bias to aim at, so that the next trial is likely the last
	minorStepBias   = 0.25 // below this share of what unfinished paths leave, a shorter step would not help

	// Bias and noise that do not fall at least as these powers of the step are the table's doing.
	biasOrder, noiseOrder = 0.6, 0.15
)

// The shares of Options.Bias that a trial must meet.
const (
	randomMargin = 0.9 // leaves room for the final paths to find a smaller value than the trial did
	singleMargin = 0.1 // a path that is all there is can afford much less bias
)

// How tables grow.
const (
	tableGrowth     = 4              // the factor from one size to the next
	tableTrialPaths = 8 * expr.Block // that compare two tables
	stepsPerCell    = 100            // a cell costs about as much as this many steps
	cautiousRounds  = 2              // with a stop, this many growths need only a suspicion of bias
)

// The numbers of paths in a trial.
const (
	firstTrialPaths   = 4 * expr.Block   // and they double from there
	guardPaths        = 16 * expr.Block  // the coarsest step is only a guard, and needs no more than this
	longestTrialPaths = 512 * expr.Block // or twice Options.Paths, if that is more
	resolvedNoise     = 0.25             // a trial ends once its standard error is this share of the allowed bias
)

// tune shortens the step until the bias is small enough, or the effort too great.
func (j *job) tune(ctx context.Context) error {
	if err := j.fitTable(ctx); err != nil {
		return err
	}
	for dueBias, dueNoise := math.Inf(1), math.Inf(1); ; {
		b, err := j.trial(ctx)
		if err != nil {
			return err
		}
		j.accept(b)
		bias, least := b.stepBias()
		allowed, noise := j.allowed(b), b.differences[0].deviation()
		if j.best.Bias <= allowed || bias <= minorStepBias*max(allowed, b.unfinished()) || j.tooLong(2*j.life) {
			j.explainBias(b)
			return nil
		}
		if j.scheme.problem.Discrete { // the table is all that can be refined
			j.refineTable(true, false)
			continue
		}
		biased := least > dueBias && j.cells > 0
		if j.refineTable(biased, noise > dueNoise); biased {
			dueBias, dueNoise = math.Inf(1), math.Inf(1)
			continue
		}
		likely := (bias + least) / 2
		factor := min(max(likely/(biasAim*allowed), math.Pow(j.leastNoise(b)/allowed, 2)), mostShortening)
		if j.scheme.random() {
			factor = min(factor, max(cheapSteps*j.step/j.life, likely/(biasAim*j.Bias*j.wideScale(b))))
		}
		factor = max(factor, leastShortening)
		j.step, dueBias, dueNoise = j.step/factor, bias/math.Pow(factor, biasOrder), noise/math.Pow(factor, noiseOrder)
	}
}

// accept makes a trial's paths the best estimate.
func (j *job) accept(b *batch) {
	j.stepBias, _ = b.stepBias()
	j.life = b.age.mean
	j.best = Estimate{
		Value: b.total.mean, StdErr: b.total.stderr(), Bias: j.stepBias + b.unfinished(), Step: j.step, Paths: int(b.total.n),
	}
}

// fitTable grows the table, while the step is still long and cheap, until cells twice as wide change little.
// That change is three times the table's own bias. It leaves half of the time to the trials, which measure that bias anyway.
func (j *job) fitTable(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, j.began.Add(deadline.Sub(j.began)/2))
		defer cancel()
	}
	for round, built := 0, j.cells; j.cells > 0 && tableGrowth*j.cells <= j.mostCells; round++ {
		j.Progress(fmt.Sprintf("%s: trying a table of %d cells", j.scheme.problem.Describe(j.start), j.cells))
		b, err := j.compareTables(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			j.cells = built
			return nil
		}
		if err != nil {
			return err
		}
		change := b.differences[0].atLeast()
		if round < cautiousRounds && j.scheme.margin != nil { // a misplaced threshold is the costliest, and the noisiest
			change = math.Abs(b.differences[0].mean) + b.differences[0].stderr()
		}
		if change <= j.allowed(b) {
			break
		}
		built, j.cells = j.cells, tableGrowth*j.cells
	}
	return nil
}

// compareTables walks the same paths with the present table, and with one whose cells are twice as wide.
func (j *job) compareTables(ctx context.Context) (*batch, error) {
	walks, err := j.walks(ctx, levels)
	if err != nil {
		return nil, err
	}
	coarse := walks[0]
	coarse.table = walks[levels-1].table
	b, err := j.run(ctx, []Walk{walks[0], coarse}, tableTrialPaths, nil)
	j.steps += 2 * b.age.n * b.age.mean / j.step
	return b, err
}

// refineTable takes a larger table if bias needs it, or if noise does and it costs little beside the steps so far.
func (j *job) refineTable(biased, noisy bool) {
	switch larger := tableGrowth * j.cells; {
	case biased && larger > j.mostCells:
		j.cells = 0
	case biased, noisy && larger <= j.mostCells && stepsPerCell*float64(larger) < j.steps:
		j.cells = larger
	}
}

// allowed returns the bias to aim under.
func (j *job) allowed(b *batch) float64 {
	if j.scheme.random() {
		return randomMargin * j.Bias * j.scale(b)
	}
	return singleMargin * j.Bias * j.scale(b)
}

// trial compares three steps on the same noise, with more paths for as long as they might change the outcome.
// The time may end at any point, so its paths are the best estimate as soon as they have the least bias.
func (j *job) trial(ctx context.Context) (*batch, error) {
	all := &batch{}
	for n := firstTrialPaths; ; n = int(all.total.n) {
		j.Progress(fmt.Sprintf("%s: trying a time step of %.2g", j.scheme.problem.Describe(j.start), j.step))
		depth := levels
		if n > guardPaths {
			depth--
		}
		b, err := j.walk(ctx, depth, n, nil)
		j.used += n
		all.merge(b)
		bias, least := all.stepBias()
		if first := j.best.Paths == 0; b.total.n > 0 && (first || j.step == j.best.Step || bias+all.unfinished() < j.best.Bias) {
			j.accept(all)
			if _, limited := ctx.Deadline(); first && limited && err == nil {
				err = j.recordSamples(ctx) // in case there is no time for them at the final step
			}
		}
		if err != nil {
			return nil, err
		}
		allowed, noise := j.allowed(all), all.differences[0].stderr()
		hopeless := max(least, j.leastNoise(all)) > allowed
		if hopeless || noise <= resolvedNoise*allowed || bias+noise/2 <= allowed || all.total.n >= j.mostTrialPaths() {
			return all, nil
		}
	}
}

// mostTrialPaths returns how many paths one trial may take.
func (j *job) mostTrialPaths() float64 { return max(longestTrialPaths, 2*float64(j.Paths)) }

// leastNoise returns about what noise would add to the estimate of the bias, after the longest trial.
func (j *job) leastNoise(b *batch) float64 {
	return 2 * b.differences[0].deviation() / math.Sqrt(j.mostTrialPaths())
}
