package view

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/paths"
	"github.com/lehr-solver/lehr/internal/problem"
)

// An Overview is a look at the process under a policy, as lehr.Tour is.
type Overview struct {
	Window      []Extent
	Dates       map[string][]float64
	Paths       []SamplePath
	ActionNames []string
	Law         *backend.Atlas
	LawError    float64
	Spreads     []Spread
	Occupancy   *backend.Atlas
	Walked      int
	Unseen      float64
	Trouble     string
}

// A SamplePath is one run of the process. It converts to lehr.SamplePath.
type SamplePath struct {
	Time   []float64
	State  [][]float64
	Action [][]float64
	Ended  bool
	End    PathEnd
}

// A PathEnd says why a sample path goes no further.
type PathEnd string

// The ends of a path, as in package lehr.
const (
	Exited  PathEnd = "exited"
	Stopped PathEnd = "stopped"
	Expired PathEnd = "expired"
	Cut     PathEnd = "cut"
)

// The effort of an overview. The steps are shared among the states.
const (
	samplePaths    = 5         // that are drawn whole
	pilotSteps     = 200_000   // to see where the process spends its time
	occupancySteps = 6_000_000 // to estimate its occupancy
)

// Starting points are drawn startDraws at a time. Until leastStarts of them lie in the domain, their spread shrinks by the
// factor shrinkage, down to the share leastSpread.
const (
	startDraws, leastStarts = 4096, 64
	shrinkage, leastSpread  = 0.7, 1e-3
)

// The nodes on each axis of an occupancy: lineNodes for one state, and for two as many as the paths can fill.
const lineNodes, leastPlaneNodes, mostPlaneNodes = 121, 33, 65

// Overview follows the policy. Its cost is fixed, and its result is the same each time.
func (s *Solution) Overview(ctx context.Context) (*Overview, error) {
	d, t := s.Model, &Overview{}
	if len(d.StateNames) == 0 && d.Horizon == 0 {
		return t, nil
	}
	anchors, err := s.anchors()
	if err != nil {
		return nil, err
	}
	starts := anchors[:len(s.probes)]
	if len(starts) == 0 {
		starts = s.scatter()
		anchors = slices.Concat(starts[:min(len(starts), 1)], anchors)
	}
	window, err := s.follow(ctx, t, starts, anchors)
	if err != nil && ctx.Err() == nil {
		t = &Overview{Trouble: err.Error()}
		window, err = s.window(ctx, nil, nil, append(anchors, starts...))
	}
	if err != nil {
		return nil, err
	}
	for _, k := range backend.InOrder(d.StateNames) {
		t.Window = append(t.Window, window[k])
	}
	if d.Horizon > 0 {
		t.Window = append(t.Window, window[len(window)-1])
	}
	t.Dates = map[string][]float64{}
	for _, date := range d.Dates {
		for _, k := range date.Events {
			t.Dates[d.Events[k].Name] = append(t.Dates[d.Events[k].Name], date.Time)
		}
	}
	return t, nil
}

// follow fills in an overview but for its Window, and returns an extent for each variable of a point.
func (s *Solution) follow(ctx context.Context, t *Overview, starts, anchors [][]float64) ([]Extent, error) {
	p := s.Policy.Problem
	sampler, err := paths.NewSampler(ctx, s.Policy, starts)
	if err == nil {
		err = s.law(t)
	}
	if err != nil {
		return nil, err
	}
	window, err := s.window(ctx, sampler, t.Law, anchors)
	if err != nil || sampler == nil {
		return window, err
	}
	if t.Law == nil {
		t.Walked, t.Unseen = sampler.Paths(occupancySteps/max(2, len(p.States))), sampler.Left
		if t.Occupancy, err = occupancy(ctx, sampler, t.Walked, window[:len(p.Regimes)+min(len(p.States), 2)]); err != nil {
			return nil, err
		}
		s.blankOutside(t.Occupancy)
	}
	t.ActionNames, _ = backend.ActionColumns(p, make([][]float64, len(p.ActionVars())))
	samples, err := sampler.Samples(ctx, samplePaths)
	for _, path := range samples {
		sample := s.samplePath(path)
		same := func(other SamplePath) bool { return slices.EqualFunc(other.State, sample.State, slices.Equal) }
		if !slices.ContainsFunc(t.Paths, same) { // without noise, one start gives one path
			t.Paths = append(t.Paths, sample)
		}
	}
	return window, err
}

func (s *Solution) samplePath(path paths.Path) SamplePath {
	p, times := s.Policy.Problem, path.Points[len(path.Points)-1]
	n := len(times)
	if path.End == paths.Escaped && n > 1 { // it was put on the simulator's outer wall, where the process never was
		n--
	}
	sample := SamplePath{Time: times[:n], End: Cut}
	for _, k := range backend.InOrder(p.StateNames) {
		sample.State = append(sample.State, path.Points[k][:n])
	}
	_, sample.Action = backend.ActionColumns(p, path.Actions)
	for k, column := range sample.Action {
		sample.Action[k] = column[:n]
	}
	switch path.End {
	case paths.Exited:
		sample.End = Exited
	case paths.Expired:
		sample.End = Expired
	case paths.Stopped: // the simulator also stops where waiting is as good, as for an option that has become worthless
		var last [][]float64
		for _, column := range slices.Concat(path.Points, path.Actions) {
			last = append(last, column[n-1:])
		}
		if p.OpponentStop != nil || p.Stop == nil || s.evaluate(p.CostOfWaiting(), last)[0] != 0 {
			sample.End = Stopped
		}
	}
	sample.Ended = sample.End == Exited || sample.End == Stopped
	return sample
}

// anchors returns the points that a window must hold: the probes, and then the thresholds.
func (s *Solution) anchors() ([][]float64, error) {
	return s.Model.LocateAll(slices.Concat(s.probes, s.thresholds))
}

// scatter draws starting points in the domain. The first is the middle of the starting law, if that lies inside.
// Where draws miss the domain, as they do a ball in many dimensions, they are pulled toward that middle.
func (s *Solution) scatter() (starts [][]float64) {
	p, random := s.Policy.Problem, rand.New(rand.NewPCG(1, 1))
	for pull := 1.0; len(starts) < leastStarts && pull > leastSpread; pull *= shrinkage {
		columns := make([][]float64, len(p.Vars()))
		for k := range columns {
			columns[k] = make([]float64, startDraws)
			for row := range startDraws {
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
	p := s.Policy.Problem
	if axis < len(p.Regimes) {
		return p.Regimes[axis].Values[row%len(p.Regimes[axis].Values)]
	}
	if axis -= len(p.Regimes); axis == len(p.States) {
		return 0
	}
	if row == 0 {
		pull = 0
	}
	state, span := p.States[axis], s.Policy.Box(axis)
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

// law gives an overview that of the grid, if there is one.
func (s *Solution) law(t *Overview) error {
	if s.grid == nil || !s.grid.MayHaveLaw() {
		return nil
	}
	extras, err := s.grid.Extras()
	if err != nil || extras.Law == nil {
		return err
	}
	a := s.Model.Atlas(s.grid.Result)
	density := cellVolumes(a, ranges(s.Model))
	for node, mass := range extras.Law {
		density[node] = mass / density[node]
	}
	a.Add("law", 1, density)
	t.Law, t.LawError, t.Spreads = a, extras.LawError, s.spreads(extras.Law)
	return nil
}

// window returns an extent for each variable of a point, around some paths, the law and the anchors.
func (s *Solution) window(ctx context.Context, sampler *paths.Sampler, law *backend.Atlas, anchors [][]float64) ([]Extent, error) {
	d := s.Model
	visits, times := make([][]float64, len(d.Vars())), []float64(nil)
	if sampler != nil && slices.ContainsFunc(d.States, problem.State.Unbounded) {
		err := sampler.Visit(ctx, sampler.Paths(pilotSteps/len(d.States)), func(point []float64, time float64) {
			for k := range visits {
				visits[k] = append(visits[k], point[k])
			}
			times = append(times, time)
		})
		if err != nil {
			return nil, err
		}
	}
	return extents(d, anchors, func(axis int) (box, visited [2]float64) {
		visited = [2]float64{math.Inf(1), math.Inf(-1)}
		if times != nil {
			visited = bulk(visits[axis], times)
		}
		if law != nil {
			settled := bulk(law.Nodes[axis], marginalMass(law, law.Maps["law"][0], ranges(d), axis))
			visited = [2]float64{min(visited[0], settled[0]), max(visited[1], settled[1])}
		}
		return s.Policy.Box(axis - len(d.Regimes)), visited
	}), nil
}

// occupancy shares the time of each step among the nodes around it, on a coarse grid over the leading variables.
func occupancy(ctx context.Context, sampler *paths.Sampler, walked int, window []Extent) (*backend.Atlas, error) {
	a, regimes, nodes := &backend.Atlas{}, 0, lineNodes
	for _, e := range window {
		if e.Values != nil {
			regimes++
		}
	}
	if len(window) > regimes+1 {
		nodes = min(max(int(math.Sqrt(float64(walked))/2), leastPlaneNodes), mostPlaneNodes)
	}
	for _, e := range window {
		a.Names, a.Nodes = append(a.Names, e.Name), append(a.Nodes, e.Nodes(nodes))
	}
	volumes := cellVolumes(a, window)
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
	err := sampler.Visit(ctx, walked, func(point []float64, time float64) { deposit(point, 0, 0, time) })
	a.Add("occupancy", 1, density)
	return a, err
}

// blankOutside makes an occupancy NaN outside a curved domain, unless states were summed out of it.
func (s *Solution) blankOutside(a *backend.Atlas) {
	p := s.Policy.Problem
	if p.Inside == nil && p.Wall == nil || len(p.States) > 2 {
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
	for node, level := range s.evaluate(p.Clearance(), points) {
		if level < 0 {
			density[node] = math.NaN()
		}
	}
}
