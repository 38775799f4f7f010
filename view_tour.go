package lehr

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/paths"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Tour is a look at a model's process under a solution's policy, as good as a picture needs. The process starts from
// the probes in equal shares, or without any from the model's start, or else from all over the domain.
type Tour struct {
	Window []Extent // one for each of the problem's Coordinates

	Paths       []SamplePath
	ActionNames []string // as in an Evaluation

	// Law maps "law", the density of the stationary law on the solver's grid. It is nil if there is no such law.
	Law *Atlas

	// Occupancy maps "occupancy", the density of discounted time, over the regimes and the first two continuous states.
	// It is the mean of Walked paths, which were cut when the share Unseen of their weight was left.
	// It is nil if there is a Law, and if the process is over at once.
	Occupancy *Atlas
	Walked    int
	Unseen    float64

	// Trouble says why the process could not be followed, if so. The Window holds all the same.
	Trouble string
}

// A SamplePath is one run of the process.
type SamplePath struct {
	Time   []float64
	State  [][]float64 // for each of the problem's Coordinates but t
	Action [][]float64 // for each of the tour's ActionNames
	Ended  bool        // it left the domain or stopped
}

// The effort of a tour. The steps are shared among the states.
const (
	tourPaths, tourStarts = 5, 4096
	scoutingSteps         = 200_000
	occupancySteps        = 6_000_000
)

// Tour follows the policy. Its cost is fixed, and its result is the same each time.
func (s *Solution) Tour(ctx context.Context) (*Tour, error) {
	if s.policy == nil {
		return nil, errNoCoordinates
	}
	d, t := s.problem.diffusion, &Tour{}
	if len(d.StateNames) == 0 && d.Horizon == 0 {
		return t, nil
	}
	landmarks, err := s.landmarks()
	if err != nil {
		return nil, err
	}
	starts := landmarks[:len(s.Probes)]
	if len(starts) == 0 {
		starts = s.scatter()
		landmarks = slices.Concat(starts[:min(len(starts), 1)], landmarks)
	}
	window, err := s.follow(ctx, t, starts, landmarks)
	if err != nil && ctx.Err() == nil {
		t = &Tour{Trouble: err.Error()}
		window, err = s.window(ctx, nil, nil, append(landmarks, starts...))
	}
	if err != nil {
		return nil, err
	}
	for _, k := range inOrder(d.StateNames) {
		t.Window = append(t.Window, window[k])
	}
	if d.Horizon > 0 {
		t.Window = append(t.Window, window[len(window)-1])
	}
	return t, nil
}

// follow fills in a tour but for its Window, and returns an extent for each variable of a point.
func (s *Solution) follow(ctx context.Context, t *Tour, starts, landmarks [][]float64) ([]Extent, error) {
	p := s.policy.Problem
	roamer, err := paths.NewRoamer(ctx, s.policy, starts)
	if err == nil {
		t.Law, err = s.stationaryLaw()
	}
	if err != nil {
		return nil, err
	}
	window, err := s.window(ctx, roamer, t.Law, landmarks)
	if err != nil || roamer == nil {
		return window, err
	}
	if t.Law == nil {
		t.Walked, t.Unseen = roamer.Paths(occupancySteps/max(2, len(p.States))), roamer.Left
		if t.Occupancy, err = occupancy(ctx, roamer, t.Walked, window[:len(p.Regimes)+min(len(p.States), 2)]); err != nil {
			return nil, err
		}
		s.blankOutside(t.Occupancy)
	}
	t.ActionNames, _ = actionColumns(p, make([][]float64, len(p.ActionVars())))
	samples, err := roamer.Samples(ctx, tourPaths)
	for _, path := range samples {
		t.Paths = append(t.Paths, samplePath(p, path))
	}
	return window, err
}

func samplePath(p *problem.Problem, path paths.Path) SamplePath {
	sample := SamplePath{Time: path.Points[len(path.Points)-1], Ended: path.End == paths.Exited || path.End == paths.Stopped}
	for _, k := range inOrder(p.StateNames) {
		sample.State = append(sample.State, path.Points[k])
	}
	_, sample.Action = actionColumns(p, path.Actions)
	return sample
}

// landmarks returns the points that a window must hold: the probes, and then the thresholds.
func (s *Solution) landmarks() ([][]float64, error) {
	var at []Point
	for _, probe := range s.Probes {
		at = append(at, probe.At)
	}
	return s.problem.diffusion.points(append(at, s.Thresholds...))
}

// scatter draws starting points in the domain. The first is the middle of the starting law, if that lies inside.
// Where draws miss the domain, as they do a ball in many dimensions, they are pulled toward that middle.
func (s *Solution) scatter() (starts [][]float64) {
	p, random := s.policy.Problem, rand.New(rand.NewPCG(1, 1))
	for pull := 1.0; len(starts) < tourStarts/64 && pull > 1e-3; pull *= 0.7 {
		columns := make([][]float64, len(p.Vars()))
		for k := range columns {
			columns[k] = make([]float64, tourStarts)
			for row := range tourStarts {
				columns[k][row] = s.draw(k, row, pull, random)
			}
		}
		starts = nil
		for _, row := range s.within(columns) {
			point := make([]float64, len(columns))
			for k, column := range columns {
				point[k] = column[row]
			}
			starts = append(starts, point)
		}
	}
	return starts
}

// draw returns one coordinate of a starting point. Row 0 gets the middle.
func (s *Solution) draw(axis, row int, pull float64, random *rand.Rand) float64 {
	p := s.policy.Problem
	if axis < len(p.Regimes) {
		return p.Regimes[axis].Values[row%len(p.Regimes[axis].Values)]
	}
	if axis -= len(p.Regimes); axis == len(p.States) {
		return 0
	}
	if row == 0 {
		pull = 0
	}
	state, span := p.States[axis], s.policy.Box(axis)
	if start := state.Start; start != nil && start.SD > 0 {
		return start.Mean + pull*start.SD*random.NormFloat64()
	} else if start != nil {
		span = [2]float64{start.Lo, start.Hi}
	}
	if span[0] == span[1] {
		return span[0]
	}
	scale := Extent{Log: state.Log && span[0] > 0}
	lo, hi := scale.scaled(span[0]), scale.scaled(span[1])
	return scale.unscaled((lo+hi)/2 + pull*(hi-lo)*(random.Float64()-0.5))
}

// stationaryLaw returns the density of the law on the grid, or nil.
func (s *Solution) stationaryLaw() (*Atlas, error) {
	if s.grid == nil || s.problem.diffusion.grid.Ending() != "" {
		return nil, nil
	}
	extras, err := s.extras()
	if err != nil || extras.Law == nil {
		return nil, err
	}
	a := s.problem.diffusion.atlas(s.grid)
	density := a.volumes(len(s.policy.Problem.Regimes))
	for node, mass := range extras.Law {
		density[node] = mass / density[node]
	}
	a.add("law", 1, density)
	return a, nil
}

// window returns an extent for each variable of a point, around some paths, the law and the landmarks.
func (s *Solution) window(ctx context.Context, roamer *paths.Roamer, law *Atlas, landmarks [][]float64) ([]Extent, error) {
	d := s.problem.diffusion
	visits, times := make([][]float64, len(d.Vars())), []float64(nil)
	if roamer != nil && slices.ContainsFunc(d.States, problem.State.Unbounded) {
		err := roamer.Visit(ctx, roamer.Paths(scoutingSteps/len(d.States)), func(point []float64, time float64) {
			for k := range visits {
				visits[k] = append(visits[k], point[k])
			}
			times = append(times, time)
		})
		if err != nil {
			return nil, err
		}
	}
	return d.window(landmarks, func(axis int) (box, lives [2]float64) {
		lives = [2]float64{math.Inf(1), math.Inf(-1)}
		if times != nil {
			lives = bulk(visits[axis], times)
		}
		if law != nil {
			settled := bulk(law.Nodes[axis], law.marginal(law.Maps["law"][0], len(d.Regimes), axis))
			lives = [2]float64{min(lives[0], settled[0]), max(lives[1], settled[1])}
		}
		return s.policy.Box(axis - len(d.Regimes)), lives
	}), nil
}

// occupancy shares the time of each step among the nodes around it, on a coarse grid over the leading variables.
func occupancy(ctx context.Context, roamer *paths.Roamer, walked int, window []Extent) (*Atlas, error) {
	a, regimes, nodes := &Atlas{}, 0, 121
	for _, e := range window {
		if e.Values != nil {
			regimes++
		}
	}
	if len(window) > regimes+1 {
		nodes = min(max(int(math.Sqrt(float64(walked))/2), 33), 65)
	}
	for _, e := range window {
		a.Names, a.Nodes = append(a.Names, e.Name), append(a.Nodes, e.Nodes(nodes))
	}
	volumes := a.volumes(regimes)
	density := make([]float64, len(volumes))
	var deposit func(point []float64, axis, node int, time float64)
	deposit = func(point []float64, axis, node int, time float64) {
		if axis == len(window) {
			density[node] += time / volumes[node]
			return
		}
		e, x := &window[axis], point[axis]
		if node *= len(a.Nodes[axis]); e.Values != nil {
			deposit(point, axis+1, node+slices.Index(e.Values, x), time)
		} else if x >= e.Lo && x <= e.Hi {
			place := float64(nodes-1) * (e.scaled(x) - e.scaled(e.Lo)) / (e.scaled(e.Hi) - e.scaled(e.Lo))
			cell := min(int(place), nodes-2)
			deposit(point, axis+1, node+cell, time*(float64(cell+1)-place))
			deposit(point, axis+1, node+cell+1, time*(place-float64(cell)))
		}
	}
	err := roamer.Visit(ctx, walked, func(point []float64, time float64) { deposit(point, 0, 0, time) })
	a.add("occupancy", 1, density)
	return a, err
}

// blankOutside makes an occupancy NaN outside a curved domain, unless states were summed out of it.
func (s *Solution) blankOutside(a *Atlas) {
	p := s.policy.Problem
	if p.Inside == nil || len(p.States) > 2 {
		return
	}
	density, points := a.Maps["occupancy"][0], make([][]float64, len(p.Vars()))
	var axes []mesh.Axis
	for k := range points {
		if points[k] = make([]float64, len(density)); k < len(a.Nodes) {
			axes = append(axes, mesh.Axis{Nodes: a.Nodes[k], Discrete: k < len(p.Regimes)})
		}
	}
	mesh.New(axes...).Coordinates(points[:len(axes)], 0, len(density))
	for node, level := range s.evaluate(p.Level(), points) {
		if level < 0 {
			density[node] = math.NaN()
		}
	}
}
