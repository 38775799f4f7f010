package paths

import (
	"context"
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
)

// tune shortens the step until the bias is small enough, or the effort too great.
func (j *job) tune(ctx context.Context) error {
	const aim, mostShortening = 0.55, 8
	// Bias and noise that do not fall at least as these powers of the step are the table's doing.
	const biasOrder, noiseOrder = 0.6, 0.15
	if err := j.fitTable(ctx); err != nil {
		return err
	}
	for dueBias, dueNoise := math.Inf(1), math.Inf(1); ; {
		b, err := j.trial(ctx)
		if err != nil {
			return err
		}
		bias, least := b.stepBias()
		allowed, noise := j.allowed(b), b.rises[0].deviation()
		j.stepBias, j.life = bias, b.age.mean
		j.best = Estimate{
			Value: b.total.mean, StdErr: b.total.stderr(), Bias: bias + b.unfinished(), Step: j.step, Paths: int(b.total.n),
		}
		// What is left unfinished may be the fault of a long step, but not once the step's own bias is well below it.
		if j.best.Bias <= allowed || bias <= max(allowed, b.unfinished())/4 || j.tooLong(2*j.life) {
			j.judge(b)
			return nil
		}
		biased := least > dueBias && j.cells > 0
		if j.refineTable(biased, noise > dueNoise); biased {
			dueBias, dueNoise = math.Inf(1), math.Inf(1)
			continue
		}
		likely := (bias + least) / 2
		factor := min(max(likely/(aim*allowed), math.Pow(j.leastNoise(b)/allowed, 2)), mostShortening)
		if j.scheme.random() {
			factor = min(factor, max(cheapSteps*j.step/j.life, likely/(aim*j.Bias*j.wideScale(b))))
		}
		factor = max(factor, leastShortening)
		j.step, dueBias, dueNoise = j.step/factor, bias/math.Pow(factor, biasOrder), noise/math.Pow(factor, noiseOrder)
	}
}

// fitTable grows the table, while the step is still long and cheap, until cells twice as wide change little.
// That change is three times the table's own bias.
func (j *job) fitTable(ctx context.Context) error {
	const paths, onSuspicion = 8 * expr.Block, 2
	for round := 0; j.cells > 0 && tableGrowth*j.cells <= mostCells; round++ {
		j.Progress(fmt.Sprintf("%s: trying a table of %d cells", j.scheme.problem.Describe(j.start), j.cells))
		walks, err := j.walks(ctx, levels)
		if err != nil {
			return err
		}
		blunt := walks[0]
		blunt.table = walks[levels-1].table
		b, err := j.run(ctx, []Walk{walks[0], blunt}, j.used, paths, nil)
		if err != nil {
			return err
		}
		j.steps += 2 * paths * b.age.mean / j.step
		change := b.rises[0].atLeast()
		if round < onSuspicion && j.scheme.margin != nil { // a misplaced threshold is the costliest, and the noisiest
			change = math.Abs(b.rises[0].mean) + b.rises[0].stderr()
		}
		if change <= j.allowed(b) {
			break
		}
		j.cells *= tableGrowth
	}
	return nil
}

// refineTable takes a larger table if bias needs it, or if noise does and it costs little beside the steps so far.
func (j *job) refineTable(biased, noisy bool) {
	const stepsPerCell = 100
	switch larger := tableGrowth * j.cells; {
	case biased && larger > mostCells:
		j.cells = 0
	case biased, noisy && larger <= mostCells && stepsPerCell*float64(larger) < j.steps:
		j.cells = larger
	}
}

// allowed returns the bias to aim under. It leaves room for the final paths to find a smaller value than the trial did.
// A path that is all there is can afford much less.
func (j *job) allowed(b *batch) float64 {
	if j.scheme.random() {
		return 0.9 * j.Bias * j.scale(b)
	}
	return 0.1 * j.Bias * j.scale(b)
}

// trial compares three steps on the same noise, with more paths for as long as they might change the verdict.
func (j *job) trial(ctx context.Context) (*batch, error) {
	const first, resolved = 4 * expr.Block, 4
	const guarded = 16 * expr.Block // the coarsest step is only a guard, and needs no more paths than this
	all := &batch{}
	for n := first; ; n = int(all.total.n) {
		j.Progress(fmt.Sprintf("%s: trying a time step of %.2g", j.scheme.problem.Describe(j.start), j.step))
		depth := levels
		if n > guarded {
			depth--
		}
		b, err := j.walk(ctx, depth, n, nil)
		if err != nil {
			return nil, err
		}
		j.used += n
		all.merge(b)
		bias, least := all.stepBias()
		allowed, noise := j.allowed(all), all.rises[0].stderr()
		hopeless := max(least, j.leastNoise(all)) > allowed
		if hopeless || noise <= allowed/resolved || bias+noise/2 <= allowed || all.total.n >= j.mostTrialPaths() {
			return all, nil
		}
	}
}
