package paths

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
)

// A Path is one sample path, by columns with an entry for each recorded moment. The last is its end.
type Path struct {
	Points  [][]float64 // by variable of a point; the last is the time, which runs even without a horizon
	Actions [][]float64 // by variable: the action, or the policy's mean
	Weight  []float64   // the discount factor
	Cost    []float64   // discounted, so far
	End     End
}

// momentsPerPath is about how many moments of a path of average length are recorded.
const momentsPerPath = 500

func (p *Path) add(points [][]float64, i int, time, weight, cost float64) {
	if p.Points == nil {
		p.Points = make([][]float64, len(points))
	}
	last := len(points) - 1
	for k, column := range points[:last] {
		p.Points[k] = append(p.Points[k], column[i])
	}
	p.Points[last], p.Weight, p.Cost = append(p.Points[last], time), append(p.Weight, weight), append(p.Cost, cost)
}

// newSamples returns sample paths that stand at the start, having paid that much.
func (j *job) newSamples(paid float64) []Path {
	var samples []Path
	for range j.Samples {
		path := Path{End: Stopped}
		path.add(policy.Single(j.start), 0, j.start[len(j.start)-1], 1, paid)
		samples = append(samples, path)
	}
	return samples
}

// endAtOnce returns the estimate of a start at which the process is over.
func (j *job) endAtOnce(cost float64) (Estimate, error) {
	samples := j.newSamples(cost)
	return Estimate{Value: cost, Paths: 1, Samples: samples}, j.addActions(samples)
}

// recordSamples replaces the job's sample paths by ones at the step of its best estimate, unless it fails.
func (j *job) recordSamples(ctx context.Context) error {
	if j.Samples == 0 {
		return nil
	}
	samples := j.newSamples(0)
	if err := j.follow(ctx, samples); err != nil {
		return err
	}
	j.samples = samples
	return j.addActions(samples)
}

func (j *job) addActions(samples []Path) error {
	if len(samples) == 0 {
		return nil
	}
	worker, err := j.scheme.policy.Chooser()
	for k := 0; err == nil && k < len(samples); k++ {
		samples[k].addActions(worker, j.scheme.problem.Horizon > 0)
	}
	return err
}

// follow walks the samples. They play no Russian roulette: one that would run forever is cut when its weight is small.
func (j *job) follow(ctx context.Context, samples []Path) error {
	const lives = 3 // the age at which that is, over the mean age at the end
	scheme, err := NewScheme(j.scheme.policy, Features{Visit: true, Ragged: true})
	if err != nil {
		return err
	}
	walk := Walk{Seed: j.Seed, Step: j.best.Step, Limit: j.limit, Start: func(_ int, point []float64) { copy(point, j.start) }}
	if j.dropped && j.limit > 0 {
		walk.Limit = lives * j.life
	}
	type account struct {
		steps     int
		age, cost float64
	}
	accounts, stride := make([]account, len(samples)), int(math.Ceil(max(1, j.life/walk.Step/momentsPerPath)))
	var axes []int
	for k := range len(j.start) - 1 {
		axes = append(axes, k)
	}
	walk.Visit = func(step *Step) {
		for i, k := range step.Path[:step.N] {
			a, weight, end := &accounts[k], step.Weight[i]*step.Decay[i], step.End[i]
			if step.Span[i] > 0 {
				a.steps++
			}
			a.age, a.cost = a.age+step.Span[i], a.cost+step.Weight[i]*step.Cost[i]
			if end != Cut && end != Escaped {
				a.cost += weight * step.Paid[i]
			}
			time := a.age
			if scheme.problem.Horizon > 0 {
				time = step.To[len(step.To)-1][i]
			}
			moved := step.Span[i] == 0 && slices.ContainsFunc(axes, func(k int) bool { return step.From[k][i] != step.To[k][i] })
			if p := &samples[k]; moved && p.Points[len(axes)][len(p.Cost)-1] < time && end == Running {
				p.add(step.From, i, time, step.Weight[i], a.cost-step.Weight[i]*step.Cost[i])
			}
			if samples[k].End = end; end != Running || moved || step.Span[i] > 0 && a.steps%stride == 0 {
				samples[k].add(step.To, i, time, weight, a.cost)
			}
		}
	}
	return scheme.Stepper().Run(ctx, walk, 0, make([]Outcome, len(samples)))
}

func (p *Path) addActions(worker *policy.Worker, timed bool) {
	points := make([][]float64, len(p.Points))
	for first := 0; first < len(p.Cost); first += expr.Block {
		n := min(expr.Block, len(p.Cost)-first)
		for k, column := range p.Points {
			points[k] = column[first:]
		}
		if !timed {
			points[len(points)-1] = make([]float64, n)
		}
		means, _ := worker.Run(n, points, 0)
		if p.Actions == nil {
			p.Actions = make([][]float64, len(means))
		}
		for k, column := range means {
			p.Actions[k] = append(p.Actions[k], column[:n]...)
		}
	}
}
