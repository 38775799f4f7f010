package paths

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
)

// A Sampler follows a policy's process well enough to draw it, at a cost that is fixed beforehand.
type Sampler struct {
	scheme *Scheme
	starts [][]float64
	walk   Walk
	age    float64 // of a path at its end, on average
	shown  float64 // the age up to which a sample is worth drawing; 0 means to its end

	// Left is the mean discount factor of the paths when they are cut: the share of their weight that is never seen.
	Left float64
}

// NewSampler finds how long paths from the starts live. It returns nil if the process is over at each of them.
func NewSampler(ctx context.Context, p *policy.Policy, starts [][]float64) (*Sampler, error) {
	scheme, err := NewScheme(p, Features{Visit: true, Ragged: true})
	if err != nil {
		return nil, err
	}
	r, valuer, unit := &Sampler{scheme: scheme}, p.Valuer(), 0.0
	for _, start := range starts {
		value := valuer.Run(1, policy.Single(start))[0]
		if valuer.Over()[0] == 0 && !math.IsInf(value, 0) && (len(p.Problem.Stops()) == 0 || valuer.LeastMargin()[0] > 0) {
			r.starts, unit = append(r.starts, start), unit+math.Log(scheme.TimeScale(start))
		}
	}
	if r.starts == nil {
		return nil, nil
	}
	if q := p.Problem; p.Grid() != nil && q.Moving() && len(q.Dates) == 0 && len(scheme.fields) > 0 { // their choices are costly to find
		const cellsPerAxis = 12
		cells := math.Pow(cellsPerAxis, float64(len(q.States)+2))
		if r.walk.table, err = newTable(ctx, par.New(0), scheme.dynamics, max(int(cells), scheme.exactCells()*cellsPerAxis), 1); err != nil {
			return nil, err
		}
	}
	r.walk.Start = func(path int, point []float64) { copy(point, r.starts[path%len(r.starts)]) }
	return r, r.pilot(ctx, math.Exp(unit/float64(len(r.starts))))
}

// pilot doubles the age limit until little weight is left at it, and fits the step to the paths' life.
func (r *Sampler) pilot(ctx context.Context, unit float64) error {
	const (
		pilotPaths   = 64   // in each round
		stepsPerUnit = 48   // of the time scale
		stepsPerLife = 100  // the fewest for a path of average length
		firstUnits   = 4    // the first age limit, in time scales
		mostUnits    = 128  // the last
		unitsShown   = 8    // how much is drawn of paths that mostly never end
		mostly       = 0.75 // the share of paths that makes it so
		littleWeight = 0.02 // that may be left at the age limit
	)
	r.walk.Step = r.scheme.FirstStep(unit / stepsPerUnit)
	for limit := firstUnits * unit; ; limit *= 2 {
		if r.scheme.problem.Horizon == 0 {
			r.walk.Limit = limit
		}
		cut := 0
		r.age, r.Left = 0, 0
		err := r.run(ctx, pilotPaths, func(step *Step) {
			for i, end := range step.End[:step.N] {
				if r.age += step.Span[i] / pilotPaths; end == Cut {
					cut, r.Left = cut+1, r.Left+step.Weight[i]/pilotPaths
				}
			}
		})
		if err != nil || r.Left < littleWeight || limit >= mostUnits*unit {
			if r.shown = r.walk.Limit; cut > mostly*pilotPaths {
				r.shown = min(r.shown, unitsShown*unit)
			}
			r.walk.Step = r.scheme.allowedStep(max(r.walk.Step/stepsPerLife, min(r.walk.Step, r.age/stepsPerLife)))
			return err
		}
	}
}

func (r *Sampler) run(ctx context.Context, paths int, visit func(*Step)) error {
	walk := r.walk
	walk.Visit = visit
	return r.scheme.Stepper().Run(ctx, walk, 0, make([]Outcome, paths))
}

// Random reports whether two paths from one start can differ.
func (r *Sampler) Random() bool { return r.scheme.random() }

// Paths returns how many paths take about that many steps.
func (r *Sampler) Paths(steps int) int {
	const least, most = 16, 50_000 // enough to draw, and more than a picture can show
	if q := r.scheme.problem; r.walk.table == nil && (len(q.Impulses) > 0 || moves.Searched(q)) {
		steps /= searchedCost * searchedCost
	}
	n := min(max(int(float64(steps)/(1+r.age/r.walk.Step)), least), most)
	if !r.Random() {
		return min(n, len(r.starts))
	}
	return n
}

// Visit walks so many paths, and shows a point of each step with the discounted time that it adds to their mean.
func (r *Sampler) Visit(ctx context.Context, paths int, visit func(point []float64, time float64)) error {
	p := r.scheme.problem
	at := make([]float64, len(p.Vars()))
	return r.run(ctx, paths, func(step *Step) {
		for i, end := range step.End[:step.N] {
			// A step counts at its end, or the starts would stand out. One that exits counts on its way to the boundary,
			// and so fills the layer that the shifted barriers keep all others out of.
			const strata = 64 // places along that way, one for each path in turn
			along := 1.0
			if p.Discrete {
				along = 0
			} else if end != Running {
				along = 1 - math.Sqrt((float64(step.Path[i]%strata)+0.5)/strata)
			}
			for k := range at {
				if at[k] = step.To[k][i]; along < 1 && k >= len(p.Regimes) || p.Discrete {
					at[k] = step.From[k][i] + along*(at[k]-step.From[k][i])
				}
			}
			visit(at, step.Weight[i]*step.Span[i]/float64(paths))
		}
	})
}

// Samples records n paths, from each start in turn, or fewer where they would coincide.
func (r *Sampler) Samples(ctx context.Context, n int) (samples []Path, err error) {
	if !r.Random() {
		n = min(n, len(r.starts))
	}
	life := r.age
	if r.shown > 0 {
		life = min(life, r.shown)
	}
	for k := range n {
		s := &simulator{Options: Options{Samples: 1, Seed: uint64(k)}, scheme: r.scheme}
		j := &job{simulator: s, start: r.starts[k%len(r.starts)], life: life, limit: r.shown}
		j.best.Step = r.scheme.allowedStep(min(r.walk.Step, life/momentsPerPath))
		if err := j.recordSamples(ctx); err != nil {
			return nil, err
		}
		samples = append(samples, j.samples...)
	}
	return samples, nil
}
