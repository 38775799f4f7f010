package moves

import (
	"math"
	"slices"
)

// A scanner holds the energy on a lattice over the continuous variables, in each lane.
type scanner struct {
	queue   *lanes        // points of the lattice that wait to be tried
	wanted  []*float64    // where the energy of each belongs
	even    int           // points on each variable, without the marks
	counts  []int         // of the lattice, by variable
	axes    [][][]float64 // by variable, then by lane: its points, given the variables before it
	ends    [][][2]float64
	energy  [][]float64   // by point of the lattice, then by lane
	choices [][][]float64 // by variable, then likewise

	best, kept                       *lanes // so far, and from the last search
	from, known, open, next, scanned []int32
	between                          []inner
}

const (
	// basins is the number of local minima of a lattice from which a search descends.
	basins = 2
	// markStep is how far beside a mark a lattice has further points, as a share of a cell: one that only passes a jump, and with
	// a single variable also one that shows the slope beyond it.
	markStep, markReach = 1e-9, 0.125
	// nearShare is how many times a cell of the lattice is longer than the distance within which two choices count as alike.
	nearShare = 4
	// gaussianSpan is the number of standard deviations over which the scan of a Gaussian is even.
	gaussianSpan = 3
)

// evenPoints returns how many a lattice has on each variable, without the marks.
func (s *searcher) evenPoints(variables int) int {
	const fewest, most, joint = 12, 64, 3 // of a single variable, and how many times that several have together
	points := min(max(2*math.Sqrt(float64(s.how.Cells)), fewest), most)
	if variables > 1 {
		points = math.Pow(joint*points, 1/float64(variables))
	}
	return int(points) | 1
}

// minimize finds the best continuous choice in each lane, from a level on. It descends from the last choice, and then from the
// best local minima of a lattice that this has not reached. A provisional search leaves out the lattice, where it can.
//
// Along a line of nodes only every scanStride-th gets a lattice at first. Those between two such need one only if their
// choices jump on the way. So a better basin is missed only if it is better on fewer nodes than that.
func (s *searcher) minimize(level int, l *lanes) {
	c, all := &s.scan, ascending[:len(l.point)]
	if c.best == nil {
		c.best, c.kept, c.queue = newLanes(len(s.variables)), newLanes(len(s.variables)), newLanes(len(s.variables))
	}
	known := c.known[:0]
	for _, i := range all {
		l.energy[i], l.onEnd[i] = math.Inf(1), 0
		finite := true
		for _, v := range s.variables[level:] {
			if l.choice[v.place][i] = math.NaN(); s.last[v.place] >= 0 {
				l.choice[v.place][i] = s.atPoints[s.last[v.place]][l.point[i]]
			}
			finite = finite && math.Abs(l.choice[v.place][i]) < math.Inf(1)
		}
		if finite {
			known = append(known, i)
		}
	}
	if c.known = known; len(known) > 0 {
		s.settle(level, l, known, firstStep, c.kept)
	}
	open := c.open[:0]
	for _, i := range all {
		if !s.provisional || math.IsInf(l.energy[i], 1) {
			open = append(open, i)
		}
	}
	c.open, s.deferred = open, s.deferred || len(open) < len(all)
	if s.how.Lines && level == s.discrete && len(open) > 2 {
		s.scanLines(level, l, open)
	} else {
		s.scanAll(level, l, open)
	}

	// A choice that moved for next to nothing would keep Newton's method from ever standing still.
	for _, i := range known {
		if !s.how.Polished && c.kept.energy[i]-l.energy[i] <= nestedNoise*c.kept.noise[i] {
			s.copyLane(level, l, c.kept, i)
		}
	}
}

// scanStride returns the number of nodes from one that is always scanned to the next. The length between them vanishes with the cells.
func (s *searcher) scanStride() int {
	const least = 8
	return max(least, int(1.5*math.Sqrt(float64(s.how.Cells))))
}

// scanLines scans every scanStride-th of some lanes that share their discrete choice, and then those beside a jump of the choice.
func (s *searcher) scanLines(level int, l *lanes, open []int32) {
	c, stride := &s.scan, s.scanStride()
	slices.SortStableFunc(open, func(a, b int32) int { return int(l.index[a] - l.index[b]) })
	next, between := c.next[:0], c.between[:0]
	for k, last := 0, 0; k < len(open); k++ {
		if k > 0 && k+1 < len(open) && k-last < stride && l.index[open[k-1]] == l.index[open[k+1]] {
			continue
		}
		for j := last + 1; j < k; j++ {
			between = append(between, inner{[3]int32(open[j-1:]), [2]int32{open[last], open[k]}, float64(j-last) / float64(k-last)})
		}
		next, last = append(next, open[k]), k
	}
	c.next, c.between = next, between
	s.scanAll(level, l, next)

	next = next[:0]
	for _, n := range between {
		if i := n.lanes[1]; math.IsInf(l.energy[i], 1) && l.energy[n.scanned[0]]+l.energy[n.scanned[1]] < math.Inf(1) {
			for _, v := range s.variables[level:] {
				x := l.choice[v.place]
				x[i] = (1-n.share)*x[n.scanned[0]] + n.share*x[n.scanned[1]]
			}
			next = append(next, i)
		}
	}
	if len(next) > 0 {
		s.settle(level, l, next, firstStep, nil)
	}
	for left := len(between) + 1; len(between) < left; s.scanAll(level, l, next) {
		next, left = next[:0], len(between)
		between = slices.DeleteFunc(between, func(n inner) bool {
			jumps := s.jumps(level, l, n.lanes)
			if jumps {
				next = append(next, n.lanes[1])
			}
			return jumps
		})
	}
}

// An inner lane lies a share of the way between two that were scanned.
type inner struct {
	lanes   [3]int32 // itself, between its neighbors
	scanned [2]int32
	share   float64
}

// jumps reports whether the choices of three lanes in a row do not lie on one smooth branch.
func (s *searcher) jumps(level int, l *lanes, at [3]int32) bool {
	for j, v := range s.variables[level:] {
		x, near := l.choice[v.place], s.models[at[1]].width[j]/float64(nearShare*s.scan.even)
		if !(math.Abs(x[at[0]]-2*x[at[1]]+x[at[2]]) <= near) {
			return true
		}
	}
	return !(l.energy[at[0]]+l.energy[at[1]]+l.energy[at[2]] < math.Inf(1))
}

// scanAll descends from the best local minima of a lattice, in some lanes, and keeps whatever is better than what they have.
// It overwrites their list.
func (s *searcher) scanAll(level int, l *lanes, open []int32) {
	if len(open) == 0 {
		return
	}
	c := &s.scan
	c.scanned = append(c.scanned[:0], open...)
	for _, i := range open {
		s.copyLane(level, c.best, l, i)
	}
	s.lay(level)
	s.visit(level, level, 0, l, open)
	s.tryQueued()
	for range basins {
		if open = slices.DeleteFunc(open, func(i int32) bool { return !s.startInBasin(level, l, i) }); len(open) == 0 {
			break
		}
		s.settle(level, l, open, 1/float64(growth*c.even), nil)
		for _, i := range open {
			if l.energy[i] < c.best.energy[i] {
				s.copyLane(level, c.best, l, i)
			}
		}
	}
	for _, i := range c.scanned {
		s.copyLane(level, l, c.best, i)
	}
}

func (s *searcher) copyLane(level int, to, from *lanes, i int32) {
	to.energy[i] = from.energy[i]
	for _, v := range s.variables[level:] {
		to.choice[v.place][i] = from.choice[v.place][i]
	}
}
