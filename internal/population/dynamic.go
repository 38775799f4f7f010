package population

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/statistic"
	"github.com/lehr-solver/lehr/internal/vec"
)

// dynamic is the job that follows a law forward from the start. With unknowns it is a mean-field game: their paths are iterated
// until the law that they lead to meets the conditions at every time.
type dynamic struct {
	Question
	unknowns []problem.Unknown

	times  []float64   // of the latest paths
	paths  [][]float64 // by unknown
	slopes *mat.Dense  // the mean response of each condition to a shift of each whole path
}

func (j *dynamic) fork() job {
	other := *j
	if other.Question = (Question{Optimum: j.Optimum}); len(j.unknowns) == 0 {
		return steady{other.Question}.fork()
	}
	return &other
}

// A pass is a solve backward along some paths, and the law's way forward under it.
type pass struct {
	*solved
	times    []float64
	readings [][]statistic.Reading // by time: the conditions, and then the statistics
}

// A course is all that a pass needs but the paths of the unknowns.
type course struct {
	*Question
	unknowns []problem.Unknown
	level    refine.Level
	base     *problem.Problem
	times    []float64
	given    map[string][]float64 // the paths of parameters
	start    []float64            // the law at time 0; nil for the model's start
}

// stepTimes returns the times at which a level's steps begin, and the horizon. Only some are those of both marches.
func stepTimes(level refine.Level, both bool) (times []float64) {
	c := level.Chain
	for t := 0.0; c.Discrete && t <= c.Horizon; t++ {
		times = append(times, t)
	}
	for k, date := range slices.Backward(c.Layout.Times()) {
		if k%2 == 0 || !both {
			times = append(times, date.Time)
		}
	}
	return times
}

// backward solves along the paths, and keeps the trace in the level.
func (c *course) backward(ctx context.Context, paths [][]float64) (s *solved, err error) {
	level, along := c.level, &problem.Paths{Times: c.times, Values: map[string][]float64{}}
	for name, path := range c.given {
		along.Values[name] = path
	}
	for k, u := range c.unknowns {
		along.Values[u.Name] = paths[k]
	}
	if len(along.Values) > 0 {
		p, err := c.base.Along(along)
		if err == nil {
			level, err = level.Variant(p, nil, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	level.Trace = new(evolve.Trace)
	out, err := c.Solve(ctx, level)
	return &solved{Outcome: out, level: level}, err
}

func (c *course) pass(ctx context.Context, paths [][]float64) (*pass, error) {
	s, err := c.backward(ctx, paths)
	if err != nil {
		return nil, err
	}
	g, trace, start := s.level.Chain.Grid, s.level.Trace, c.start
	stats, err := readAll(g.Problem, c.Stats, c.unknowns)
	if start == nil {
		start = evolve.StartingLaw(g)
	}
	p, carrier, nearest := &pass{solved: s, times: c.times}, evolve.NewCarrier(g, c.Tau), math.Inf(1)
	for march := 0; march < trace.Marches() && err == nil; march++ {
		next := 0
		err = carrier.Follow(ctx, trace, march, start, func(time float64, law *evolve.Law) error {
			if next == len(c.times) || time != c.times[next] {
				return nil
			}
			readings, err := s.read(stats, law, g.Now)
			if next++; march == 0 {
				p.readings = append(p.readings, readings)
			}
			for k := 0; march > 0 && k < len(readings); k++ {
				p.readings[next-1][k].Value += p.readings[next-1][k].Value - readings[k].Value
			}
			if march == 0 && math.Abs(time-c.Time) < nearest {
				s.law, s.Law, nearest = law, law.Mass, math.Abs(time-c.Time)
			}
			return err
		})
	}
	if s.level.Trace = nil; c.Law && err == nil {
		err = s.addTails(s.law)
	}
	return p, err
}

// series returns reading k at each time.
func (p *pass) series(k int) (values, sizes []float64) {
	for _, readings := range p.readings {
		values, sizes = append(values, readings[k].Value), append(sizes, readings[k].Size)
	}
	return values, sizes
}

// resampled returns a path at other times.
func resampled(times, path, at []float64) []float64 {
	values := make([]float64, len(at))
	(&mesh.Surface{Mesh: mesh.New(mesh.Axis{Nodes: times}), Slices: [][]float64{path}}).Reader().Read([][]float64{at}, []mesh.Partial{{Out: values}})
	return values
}

// PathTimes returns those at which the paths of a problem with a horizon are reported: each period, or else a fixed number, which
// in a transition crowd toward its start.
func PathTimes(p *problem.Problem) (times []float64) {
	const intervals = 64
	for t := 0.0; p.Discrete && t <= p.Horizon; t++ {
		times = append(times, t)
	}
	for k := 0.0; !p.Discrete && k <= intervals; k++ {
		if times = append(times, p.Horizon*k/intervals); p.Until > 0 {
			times[len(times)-1] *= k / intervals
		}
	}
	return times
}

const (
	mostPasses, stalledPasses = 80, 8
	// pathShare is the share of the tolerance to which paths are found on each grid.
	pathShare = 0.02
	// mixedPasses is the number of earlier passes that Anderson's method combines.
	mixedPasses = 20
	// uncovered multiplies the scale of a figure that is extrapolated, and held to no tolerance.
	uncovered = 1e30
	// The scale of a path at one time is at least this share of its largest size.
	pathFloor = 0.3
)

// A newtonStep turns the residuals of the conditions into a step of the paths. Both are by unknown, and then by time.
type newtonStep func(residual []float64) []float64

// iterate finds the paths by Anderson's method, from a guess that it overwrites. It adds the figures to the last pass.
func (c *course) iterate(ctx context.Context, paths [][]float64, first *pass, scales []float64, newton newtonStep) (*pass, error) {
	n, length := len(c.unknowns), len(c.times)
	var weights []float64
	for _, s := range scales {
		weights = append(weights, slices.Repeat([]float64{1 / s}, length)...)
	}
	x, mixer, now := slices.Concat(paths...), linear.NewMixer(weights, mixedPasses), first
	left, best, stalls := 0.0, math.Inf(1), 0
	for passes := 1; n > 0; passes++ {
		var residual []float64
		for k := range n {
			values, _ := now.series(k)
			residual = append(residual, values...)
		}
		step := newton(residual)
		if left, stalls = vec.Largest(floats.MulTo(residual, step, weights)), stalls+1; left < best/2 {
			best, stalls = left, 0
		}
		if left <= pathShare*c.level.Tol() || stalls == stalledPasses || passes == mostPasses {
			break
		}
		before := slices.Clone(x)
		mixer.Mix(x, step)
		floats.Add(x, step)
		const retreats = 5
		next, err := c.pass(ctx, slices.Collect(slices.Chunk(x, length)))
		for retreat := 0; passing(err) && retreat < retreats; retreat++ {
			mixer.Forget()
			floats.Add(x, before)
			floats.Scale(0.5, x)
			next, err = c.pass(ctx, slices.Collect(slices.Chunk(x, length)))
		}
		if now = next; err != nil {
			return nil, err
		}
	}
	if !(left < unmetShare) && !c.level.Rough {
		u := c.unknowns[0]
		return nil, c.base.Fault(u.Key, "no path of %s was found that meets the conditions at all times; the search still moves it "+
			"by %.2g of its size. A smaller change, or a better guess, may help", u.Name, left)
	}
	for k, u := range c.unknowns {
		copy(paths[k], x[k*length:])
		at := resampled(c.times, paths[k], []float64{c.Time})[0]
		now.Numbers = append(now.Numbers, refine.Number{
			Value: at, Scale: max(math.Abs(at), pathFloor*scales[k]), Unseen: min(left, 1) * scales[k], Name: u.Name, Tag: Unknown(u.Name),
		})
		now.addPath(PathPoint{u.Name, true}, paths[k])
	}
	for k, stat := range c.Stats {
		values, sizes := now.series(n + k)
		at := []float64{c.Time}
		now.Numbers = append(now.Numbers, stat.number(statistic.Reading{Value: resampled(c.times, values, at)[0], Size: resampled(c.times, sizes, at)[0]}))
		now.addPath(PathPoint{Name: stat.Name()}, values)
	}
	return now, nil
}

func (p *pass) addPath(tag PathPoint, path []float64) {
	for _, x := range resampled(p.times, path, PathTimes(p.level.Chain.Problem)) {
		p.Numbers = append(p.Numbers, refine.Number{Value: x, Scale: uncovered * (1 + math.Abs(x)), Tag: tag})
	}
}

func (j *dynamic) solve(ctx context.Context, level refine.Level) (*solved, error) {
	c := &course{Question: &j.Question, unknowns: j.unknowns, level: level, base: level.Chain.Problem, times: stepTimes(level, true)}
	paths := make([][]float64, len(j.unknowns))
	for k, u := range j.unknowns {
		if paths[k] = slices.Repeat([]float64{u.Guess}, len(c.times)); j.paths != nil {
			paths[k] = resampled(j.times, j.paths[k], c.times)
		}
	}
	first, err := c.pass(ctx, paths)
	if err == nil && j.slopes == nil && len(paths) > 0 {
		err = j.differentiate(ctx, c, paths, first)
	}
	if err != nil {
		return nil, err
	}
	var scales []float64
	for k, u := range j.unknowns {
		_, sizes := first.series(k)
		scales = append(scales, scale(u, vec.Largest(paths[k]), slices.Max(sizes), j.slopes.At(k, k)))
	}
	last, err := c.iterate(ctx, paths, first, scales, func(residual []float64) []float64 {
		step := mat.NewDense(len(paths), len(c.times), nil)
		_ = step.Solve(j.slopes, mat.NewDense(len(paths), len(c.times), residual)) // ill conditioning shows in the steps
		step.Scale(-1, step)
		return step.RawMatrix().Data
	})
	if err != nil {
		return nil, err
	}
	j.times, j.paths = c.times, paths
	return last.solved, nil
}

// differentiate sets the slopes.
func (j *dynamic) differentiate(ctx context.Context, c *course, paths [][]float64, at *pass) error {
	n := len(paths)
	j.slopes = mat.NewDense(n, n, nil)
	for k, u := range j.unknowns {
		shifted, step := slices.Clone(paths), 10*differenceShare*size(u, vec.Largest(paths[k]))
		if step == 0 {
			step = 10 * differenceShare
		}
		shifted[k] = slices.Clone(paths[k])
		floats.AddConst(step, shifted[k])
		other, err := c.pass(ctx, shifted)
		if err != nil {
			return err
		}
		for i := range n {
			after, _ := other.series(i)
			before, _ := at.series(i)
			j.slopes.Set(i, k, (floats.Sum(after)-floats.Sum(before))/(step*float64(len(after))))
		}
	}
	if mat.Det(j.slopes) == 0 {
		return c.base.Fault(j.unknowns[0].Key, "the conditions do not depend on the unknowns, and so cannot determine them")
	}
	return nil
}
