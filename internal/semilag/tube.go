package semilag

import (
	"context"
	"math"
	"slices"
)

const (
	// tubeSteps is the radius of a tube, in steps. Much narrower ones take over the errors of the level before, unseen.
	tubeSteps = 0.8
	// Other paths begin asideCells to each side of a probe's own, at its start and at branchings more points along it.
	asideCells, branchings = 2, 5
	// They count if they cost at most rivalErrors of the level's error more than what is left of the probe's own.
	rivalErrors = 4
)

// explore follows paths that begin beside those of the probes. A route that is nearly as good, or that a level misses only
// just, branches off where the value has a ridge or a jump close to the path. So one of these finds it.
func (s *stage) explore(ctx context.Context, paths []path, levelError float64) (nearby []path) {
	var starts [][]float64
	var bounds []float64
	tester := s.searcher(0)
	for _, p := range paths {
		for b := range min(branchings+1, len(p.points)) {
			k := b * len(p.points) / min(branchings+1, len(p.points))
			for i := range 2 * len(s.box) {
				a, point := s.box[i/2], slices.Clone(p.points[k])
				point[i/2] = a.at(a.share(point[i/2]) + asideCells*float64(2*(i%2)-1)/s.scale[i/2])
				states := point[:len(s.box)]
				if s.Horizon > 0 && point[len(s.box)] >= s.Horizon*(1-nudge) ||
					tester.wall != nil && tester.wall.Crosses(p.points[k][:len(s.box)], states) || tester.out != nil && tester.out.Holds(states) {
					continue
				}
				starts, bounds = append(starts, point), append(bounds, p.costs[k]+rivalErrors*levelError)
			}
		}
	}
	for k, p := range s.rollouts(ctx, starts, []float64{1}) {
		if p.cost() < finite && (p.cost() <= bounds[k] || s.Opposed()) {
			nearby = append(nearby, p)
		}
	}
	return nearby
}

// markAlong marks the tiles of a tube around some paths, and returns their number.
func (l *level) markAlong(paths []path) (tiles int) {
	d, radius := len(l.box), tubeSteps*l.reach+2
	for _, p := range paths {
		for k, point := range p.points {
			next := p.points[min(k+1, len(p.points)-1)]
			first, last := l.sliceAt(point[d]), min(l.sliceAt(next[d])+1, l.slices()-1)
			for slice := first; slice <= last; slice++ {
				tiles += l.mark(point, slice, radius, p.toGo(k))
				if l.Horizon > 0 {
					tiles += l.mark(next, slice, radius, 0)
				}
			}
		}
	}
	return tiles
}

// nodesAlong returns where the values of the nodes nearest to some paths are stored. The rest of a tube matters only through
// those, and parts of it that lie beyond a jump can take much longer to settle.
func (l *level) nodesAlong(paths []path) (nodes []int) {
	const perPath = 64 // from its first half, for a path can linger at its end
	for _, p := range paths {
		for k := range perPath {
			point, place := p.points[k*len(p.points)/(2*perPath)], 0
			for i, a := range l.box {
				place += l.places[i][int(math.Round(a.share(point[i])*l.scale[i]))+1]
			}
			nodes = append(nodes, int(l.table[l.sliceAt(point[len(l.box)])*l.perSlice+place>>placeBits])+place&(1<<placeBits-1))
		}
	}
	return nodes
}

// An Estimate is the value at a probe, which may be +Inf, with its error, which is +Inf if it is unknown.
type Estimate struct{ Value, Error float64 }

const (
	// fewestStages is the number of levels below which no error is known.
	fewestStages = 3
	// What a sequence has yet to change is taken as at most tail times its last change. That is at least the change before
	// over fastestFall, or over wallFall if it depends on where walls fall between nodes.
	tail, fastestFall, wallFall = 1.5, 3, 2
	// Changes that fall by less than half have a longer tail, of up to longestTail.
	longestTail = 3
	// spread is the error as a multiple of half the range in which the value should lie.
	spread = 1.1
	// roomShare is the share of the tolerance up to which the error is let grow, to report a value off the middle of that range.
	roomShare = 0.8
	// An error is at least leastErrorShare of the tolerance. Levels that agree far better than that may do so by chance.
	leastErrorShare = 0.5
)

// remainder returns how far a sequence may still be from its limit.
func (s *stage) remainder(x [fewestStages]float64) float64 {
	fall := float64(fastestFall)
	if s.Wall != nil {
		fall = wallFall
	}
	last, before := math.Abs(x[2]-x[1]), math.Abs(x[1]-x[0])
	slow := 0.0
	if (x[2]-x[1])*(x[1]-x[0]) > 0 && s.Wall == nil {
		slow = last * min(tail*last/max(before-last, 0), longestTail)
	}
	return max(tail*max(last, before/fall), slow)
}

// estimate returns the values at the probes. The truth should lie within a level's last change of its value. With no opponent
// it is also at most what a path costs, and below that by no less than those costs still change.
// A probe that the last stage left out keeps the estimate that it had.
func (r *run) estimate(stages []*stage, estimates []Estimate) []Estimate {
	last := stages[len(stages)-1]
	for k := range estimates {
		own, e := last.paths[k], &estimates[k]
		if own.points == nil {
			continue
		}
		*e = Estimate{own.believed, math.Inf(1)}
		if len(stages) >= fewestStages && stages[len(stages)-2].paths[k].points != nil && stages[len(stages)-3].paths[k].points != nil &&
			!last.doubted && !last.dilated {
			*e = last.bracket(stages[len(stages)-fewestStages:], k)
		}
		if !(e.Value < finite) {
			e.Value = math.Inf(1)
		}
	}
	return estimates
}

func (s *stage) bracket(stages []*stage, probe int) Estimate {
	var believed, costs [fewestStages]float64
	for j, earlier := range stages {
		believed[j], costs[j] = earlier.paths[probe].believed, earlier.paths[probe].cost()
	}
	own := s.paths[probe]
	switch {
	case !(min(believed[1], believed[2]) < finite) && s.stranded(probe):
		return Estimate{infinite, 0}
	case !(max(believed[1], believed[2], min(costs[1], costs[2])) < finite):
		return Estimate{own.believed, math.Inf(1)}
	case !(believed[0] < finite):
		believed[0] = believed[1]
	}
	doubt := s.remainder(believed) + s.left
	lo, hi := own.believed-doubt, own.believed+doubt
	switch {
	case len(s.Actions) == 0 && len(s.Stops()) == 0: // the path is all there is
		doubt = s.remainder(costs) + own.trusted + s.run.slack
		lo, hi = own.cost()-doubt, own.cost()+doubt
	case s.Opposed() || s.OpponentStop != nil:
		lo, hi = min(lo, own.cost()), max(hi, own.cost())
	default:
		for j := range costs { // each level can follow the best path so far
			costs[j] = min(costs[j], costs[max(j-1, 0)], believed[j]+math.Abs(believed[j]))
		}
		hi = min(own.cost(), stages[1].paths[probe].cost()) + own.trusted + s.run.slack
		hi = max(hi, min(own.believed, own.cost())) // a coarser path may have grazed a target that it should have missed
		lo = min(lo, hi-s.remainder(costs)/tail-2*(own.trusted+s.run.slack))
	}
	// A path's cost is the better guess, and is taken as far as the tolerance allows.
	room := max(roomShare*s.run.Tol*s.run.size/spread, (hi-lo)/2)
	value := min(max(min(own.cost(), hi), hi-room), lo+room)
	e := Estimate{value, spread * max(hi-value, value-lo)}
	if len(s.Actions) > 0 {
		e.Error = max(e.Error, leastErrorShare*s.run.Tol*math.Abs(value))
	}
	return e
}

// stranded reports whether the value is infinite all around a probe too, and not only by the level's error.
func (s *stage) stranded(probe int) bool {
	return s.explore(context.Background(), s.paths[probe:probe+1], 0) == nil
}

// largestError returns about how far off the last level's values are at some probes, or with none at all of them.
func (r *run) largestError(stages []*stage, probes []int) (most float64) {
	for k, p := range stages[len(stages)-1].paths {
		if p.points == nil || probes != nil && !slices.Contains(probes, k) {
			continue
		}
		for _, other := range []float64{p.cost(), stages[max(len(stages)-2, 0)].paths[k].believed} {
			if max(p.believed, other) < finite {
				most = max(most, math.Abs(other-p.believed))
			}
		}
	}
	return most
}

// scaleOf returns the size of which the tolerance is a share.
func (r *run) scaleOf(estimates []Estimate) (scale float64) {
	for _, e := range estimates {
		if e.Value < finite {
			scale = max(scale, math.Abs(e.Value))
		}
	}
	return max(scale, r.floor)
}

// unmet returns the probes whose errors are above the tolerance.
func (r *run) unmet(estimates []Estimate) (probes []int) {
	for k, e := range estimates {
		if !(e.Error <= r.Tol*r.scaleOf(estimates)) {
			probes = append(probes, k)
		}
	}
	return probes
}
