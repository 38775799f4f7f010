package paths

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// Limits on the effort.
const (
	cheapSteps      = 1 << 14 // on average for a path among many
	mostSteps       = 1 << 17 // likewise
	mostStepsAlone  = 1 << 21 // for a path that is all there is
	mostStepsOldest = 1 << 25 // for the oldest of many
)

// A job estimates the cost from one start. It finds by a pilot run how long paths live, shortens the step until a trial on a few
// paths shows the bias to be small, and then walks the paths that count, which are fresh.
type job struct {
	*simulator
	start []float64
	pause func() // lets the other jobs have a turn

	unit, step  float64 // of time
	life, limit float64 // the mean age at the end, and the age at which to cut
	dropped     bool    // roulette ends some paths
	cells       int     // 0 for no table
	used        int     // path numbers so far
	steps       float64
	best        Estimate // so far
	samples     []Path   // so far
	stepBias    float64  // the part of its bias that a trial measured
}

// estimate sets the best estimate, as far as the time allows. It fails if that allows none.
func (j *job) estimate(ctx context.Context) error {
	j.unit, j.cells = j.scheme.TimeScale(j.start), j.firstCells()
	err := j.pilot(ctx)
	if err == nil {
		err = j.tune(ctx)
	}
	tuned := err == nil
	if tuned {
		err = j.recordSamples(ctx)
	}
	if err == nil && j.scheme.random() {
		err = j.count(ctx)
	}
	j.best.Steps, j.best.Samples = j.steps, j.samples
	switch where := j.scheme.problem.Describe(j.start); {
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case j.best.Paths == 0:
		return fmt.Errorf("the time limit was reached before enough paths from %s had ended to give an estimate", where)
	case len(j.samples) < j.Samples:
		return fmt.Errorf("the time limit was reached before the sample paths from %s had ended", where)
	case !tuned:
		j.best.Reason, j.best.Short = shortfall.Time, "the time limit was reached before the bias was small enough"
	case j.best.Short == "":
		j.best.Reason, j.best.Short = shortfall.Time, fmt.Sprintf("the time limit was reached after %d paths", j.best.Paths)
	}
	return nil
}

// TimeScale returns about how long the process takes, from a point, to cross its box, to jump, to be discounted
// or to expire.
func (c *Scheme) TimeScale(point []float64) float64 {
	const mostLogWidth = 2 // a logarithmic state has crossed its box once it has changed by this many times itself
	const jumpsPerUnit = 8 // holding times are exact, so a jump needs fewer steps than a crossing
	const periodsPerUnit = 32
	p := c.problem
	rate := c.Discount.Abs()
	if left := p.Horizon - point[len(point)-1]; left > 0 {
		rate = rate.Max(p.Graph.Const(1 / left))
	}
	for _, rates := range c.leaving {
		rate = rate.Max(p.Graph.Const(slices.Max(rates) / jumpsPerUnit))
	}
	for _, m := range c.moves {
		if m.rate != nil {
			rate = rate.Max(m.rate.Scale(1.0 / jumpsPerUnit))
		}
	}
	if p.Discrete {
		return periodsPerUnit
	}
	for i, s := range p.States {
		x, box := point[len(p.Regimes)+i], c.boxes[i]
		reach := (box[1] - box[0]) / 2
		if s.Log {
			reach = x * min(mostLogWidth, math.Log(box[1]/box[0])/2)
		} else if math.IsInf(reach, 1) {
			reach = max(1, math.Abs(x))
		}
		rate = rate.Max(c.Drift[i].Abs().Scale(1 / reach)).Max(c.Variance(i).Scale(1 / (reach * reach)))
	}
	if unit := 1 / c.at(point, rate); unit > 0 && !math.IsInf(unit, 1) {
		return unit
	}
	return 1
}

// waitingBoxes returns, for each state, the range of the nodes at which a policy makes no impulse.
func waitingBoxes(p *policy.Policy) (boxes [][2]float64, err error) {
	var which []float64
	if len(p.Problem.Impulses) > 0 {
		which, err = p.ImpulsesAtNodes()
	}
	for i := range p.Problem.States {
		box, k := [2]float64{math.Inf(1), math.Inf(-1)}, len(p.Problem.Regimes)+i
		for node, impulse := range which {
			if m := p.Grid().Mesh; impulse == 0 {
				x := m.Axes[k].Nodes[node/m.Strides()[k]%m.Dims()[k]]
				box = [2]float64{min(box[0], x), max(box[1], x)}
			}
		}
		if !(box[0] < box[1]) {
			box = p.Box(i)
		}
		boxes = append(boxes, box)
	}
	return boxes, err
}

// FirstStep shortens a step for a policy that has a table. Its actions hold only within a cell, which even the longest step of
// a trial must not leave behind.
func (c *Scheme) FirstStep(step float64) float64 {
	const usualSteps = 64 // in which the usual step crosses the box
	if t := c.policy.Table(); t != nil {
		return step * min(1, usualSteps/float64(slices.Max(t.Values.Mesh.Dims())<<(levels+1)))
	}
	return c.allowedStep(step)
}

// allowedStep returns the step itself, or in discrete time one period.
func (c *Scheme) allowedStep(step float64) float64 {
	if c.problem.Discrete {
		return 1
	}
	return step
}

// searchedCost is about how many times as much a point costs if its choice must be searched for.
const searchedCost = 8

// exactCells returns how many cells of a table are never made wider: one for each period and value of the regimes.
func (c *Scheme) exactCells() int {
	p, exact := c.problem, 1
	if p.Discrete && p.Horizon > 0 {
		exact = int(p.Horizon)
	}
	for _, r := range p.Regimes {
		exact *= len(r.Values)
	}
	return exact
}

// firstCells returns the size of a table that is fine enough for most models, and cheap beside the paths.
func (j *job) firstCells() int {
	const perPath = 4     // cells for each path that was asked for
	const least = 1 << 14 // cells that are cheap however few the paths, with up to two axes
	p := j.scheme.problem
	if j.scheme.policy.Grid() == nil || !j.scheme.random() || len(j.scheme.fields) == 0 || len(p.Dates) > 0 {
		return 0 // a cell must not hold both sides of a date
	}
	axes, exact := len(p.States), j.scheme.exactCells()
	if p.Stepped() {
		axes++
	}
	cells := exact * []int{1, 1 << 12, 1 << 15, 1 << 20}[min(axes, 3)] // fine enough with that many axes
	cells = min(cells, max(least<<max(0, axes-2), perPath*min(j.Paths, mostCells)))
	if moves.Searched(p) && len(p.States) > 0 {
		cells = max(cells/searchedCost, exact)
	}
	if j.mostCells < min(cells, least) || min(cells, j.mostCells) < exact {
		return 0
	}
	return int(min(float64(j.mostCells), math.Ceil(float64(cells)*math.Pow(DefaultBias/j.Bias, float64(axes)/2))))
}

// walks returns the walk at the present step, and after it n-1 more, each with twice the step and the error of its table.
func (j *job) walks(ctx context.Context, n int) ([]Walk, error) {
	const rounding = 1e-9         // of a number of steps
	const stepsBetweenChecks = 64 // the fewest from one round of Russian roulette to the next
	whole := func(span float64) float64 { return coarsest * math.Ceil(span/(coarsest*j.step)-rounding) }
	p, growth := j.scheme.problem, 2
	if horizon := p.Horizon; p.Discrete {
		j.step, growth = 1, 1
	} else if horizon > 0 {
		left := horizon - j.start[len(j.start)-1]
		j.step = left / whole(left)
	}
	base := Walk{Seed: j.Seed, Start: func(_ int, point []float64) { copy(point, j.start) }, Limit: whole(j.limit) * j.step}
	if p.Average {
		base.first = j.scheme.policy.Valuer().Run(1, policy.Single(j.start))[0]
	}
	if j.scheme.random() && j.scheme.discounted() {
		base.every = whole(max(stepsBetweenChecks*j.step, j.unit/2)) * j.step
		base.scale = max(j.largest, math.SmallestNonzeroFloat64)
	}
	walks, tables := make([]Walk, n), j.tables[j.cells]
	for level, merge := 0, 1; level < n; level, merge = level+1, merge*growth {
		if j.cells > 0 && tables[level] == nil {
			t, err := newTable(ctx, j.Pool, j.scheme.dynamics, j.cells, math.Pow(math.Sqrt2, float64(level)))
			if err != nil {
				return nil, err
			}
			tables[level] = t
		}
		walks[level] = base
		walks[level].merge, walks[level].Step, walks[level].table = merge, j.step*float64(merge), tables[level]
	}
	j.tables[j.cells] = tables
	return walks, nil
}

// walk runs n paths at that many levels, from the first number that is not used up.
func (j *job) walk(ctx context.Context, depth, n int, report func(done int)) (*batch, error) {
	walks, err := j.walks(ctx, depth)
	if err != nil {
		return &batch{}, err
	}
	if !j.scheme.random() {
		n = 1
	}
	b, err := j.run(ctx, walks, n, report)
	j.steps += b.age.n * b.age.mean / j.step * (2 - math.Pow(2, float64(1-depth)))
	return b, err
}

// scale returns the magnitude to which a batch's bias is held: its own value, if that can be had cheaply.
// A value can be near 0 by chance, so otherwise it is the largest value, or the spread of the paths' costs.
func (j *job) scale(b *batch) float64 {
	const leastShare = 0.02 // of the wide scale, that a value near 0 counts as
	own := max(math.Abs(b.total.mean), leastShare*j.wideScale(b))
	_, least := b.stepBias()
	// The bias falls as the step does, and the noise in measuring it at best as its root.
	shortening := max(leastShortening, least/(j.Bias*own), math.Pow(j.leastNoise(b)/(j.Bias*own), 2))
	if j.scheme.random() && b.age.mean/j.step*shortening > cheapSteps {
		return j.wideScale(b)
	}
	return own
}

func (j *job) wideScale(b *batch) float64 {
	return max(math.Abs(b.total.mean), j.largest, b.cost.deviation())
}

func (j *job) tooLong(life float64) bool {
	if j.scheme.random() {
		return life/j.step > mostSteps || j.limit/j.step > mostStepsOldest
	}
	return life/j.step > mostStepsAlone
}

// pilot sets the first step, and an age limit beyond which next to nothing is paid.
func (j *job) pilot(ctx context.Context) error {
	const (
		stepsPerUnit    = 32       // of the time scale, in the pilot run
		stepsPerLife    = 128      // of a path of average length, in the first trial
		finestShare     = 1.0 / 64 // of the pilot's step, below which the first trial does not go
		longPilot       = 256      // steps
		unitsAveraged   = 4        // the time scales over which a path takes a long-run average
		patience        = 8        // the age limit over the oldest age seen, and the time scales to wait for a tail
		negligibleShare = 0.05     // of the allowed bias, that may be paid after the age limit
	)
	if j.step = j.scheme.FirstStep(j.unit / stepsPerUnit); j.scheme.problem.Horizon == 0 {
		j.limit = j.unit / 2
	}
	if j.scheme.problem.Average {
		j.limit, j.life = unitsAveraged*j.unit, unitsAveraged*j.unit
		return nil
	}
	// A surface that is wrongly 0 must not be believed. So the total has to stand still too, and a tail that was never seen
	// to be large counts as small only after a long wait.
	before, seen := math.NaN(), false
	for ; ; j.limit *= 2 {
		j.Progress(fmt.Sprintf("%s: finding how long paths live", j.scheme.problem.Describe(j.start)))
		// The time scale at the start may be that of a brief transient. So where paths are long, the step grows while its bias allows.
		depth := 1
		if j.scheme.random() && j.cells == 0 && !j.scheme.problem.Discrete && j.life/j.step > longPilot {
			depth = levels
		}
		b, err := j.walk(ctx, depth, expr.Block, nil)
		if err != nil {
			return err
		}
		if bias, _ := b.stepBias(); depth > 1 && bias < biasAim*j.allowed(b)/2 {
			j.step *= 2
		}
		j.life, j.dropped = b.age.mean, b.ends[Dropped] > 0
		if b.ends[Cut] == 0 {
			j.limit *= patience
			break
		}
		negligible := negligibleShare * j.allowed(b)
		steady := max(b.tail.mean, math.Abs(b.total.mean-before)) <= negligible && (seen || j.limit > patience*j.unit)
		if steady || j.tooLong(max(2*j.life, j.limit*mostSteps/mostStepsAlone)) {
			break
		}
		before, seen = b.total.mean, seen || b.tail.mean > negligible
	}
	j.step = max(finestShare*j.step, min(j.step, j.life/stepsPerLife))
	return nil
}

// count walks the paths that were asked for, at the step of the best estimate.
func (j *job) count(ctx context.Context) error {
	j.step = j.best.Step
	where := j.scheme.problem.Describe(j.start)
	b, err := j.walk(ctx, 1, j.Paths, func(done int) { j.Progress(fmt.Sprintf("%s: %d of %d paths", where, done, j.Paths)) })
	if n := int(b.total.n); n == j.Paths || n > j.best.Paths {
		j.best.Value, j.best.StdErr, j.best.Paths = b.total.mean, b.total.stderr(), n
		j.best.Bias = max(j.best.Bias, j.stepBias+b.unfinished())
		if j.best.Short == "" && b.unfinished() > j.Bias*j.wideScale(b) {
			j.explainBias(b)
		}
	}
	return err
}

// explainBias says why the bias is too large, if it is.
func (j *job) explainBias(b *batch) {
	switch {
	case j.best.Bias <= j.Bias*j.wideScale(b):
	case j.stepBias > b.unfinished():
		j.best.Reason = shortfall.Work
		j.best.Short = fmt.Sprintf("the bias is still %.2g with %.0f steps a path", j.best.Bias, b.age.mean/j.step)
	case b.tail.mean > b.escaped.mean:
		j.best.Reason = shortfall.Work
		j.best.Short = fmt.Sprintf("paths worth %.2g had not ended by the age of %.3g", b.tail.mean, j.limit)
	default:
		j.best.Reason = shortfall.Truncation
		j.best.Short = fmt.Sprintf("paths worth %.2g went far beyond the box that was solved; "+
			"solve again with a wider `start`", b.escaped.mean)
	}
}
