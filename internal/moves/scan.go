package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A scanner holds the energy on a lattice over the continuous variables, in each lane.
type scanner struct {
	counts  []int         // of the lattice, by variable
	axes    [][][]float64 // by variable, then by lane: its points, given the variables before it
	ends    [][][2]float64
	energy  [][]float64   // by point of the lattice, then by lane
	choices [][][]float64 // by variable, then likewise

	best, kept                          *lanes // so far, and from the last search
	from, known, open, sampled, scanned []int32
	between                             []inner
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
// Along a line of nodes only every scanStride-th gets a lattice at first. Those between them need one only if their choice ends
// up away from what their neighbors suggest. So a better basin is missed only if it is better on fewer nodes than that.
func (s *searcher) minimize(level int, l *lanes) {
	c, all := &s.scan, ascending[:len(l.point)]
	if c.best == nil {
		c.best, c.kept = newLanes(len(s.variables)), newLanes(len(s.variables))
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
	if s.how.Lines && level == s.discrete && len(open) > scanStride {
		open = s.scanSome(level, l, open)
	}
	s.scanAll(level, l, open)

	// A choice that moved for next to nothing would keep Newton's method from ever standing still.
	for _, i := range known {
		if c.kept.energy[i]-l.energy[i] <= nestedNoise*c.kept.noise[i] {
			s.copyLane(level, l, c.kept, i)
		}
	}
}

const scanStride = 8

// scanSome scans every scanStride-th of some lanes that share their discrete choice. It returns those of the others that need a
// scan too.
func (s *searcher) scanSome(level int, l *lanes, open []int32) (doubtful []int32) {
	c := &s.scan
	slices.SortStableFunc(open, func(a, b int32) int { return int(l.index[a] - l.index[b]) })
	sampled, between := c.sampled[:0], c.between[:0]
	for k, last := 0, 0; k < len(open); k++ {
		i := open[k]
		if k > 0 && k+1 < len(open) && k-last < scanStride && l.index[open[k-1]] == l.index[open[k+1]] {
			continue
		}
		for j := last + 1; j < k; j++ {
			between = append(between, inner{open[j], open[last], i, float64(j-last) / float64(k-last)})
		}
		sampled, last = append(sampled, i), k
	}
	c.sampled, c.between = sampled, between
	s.scanAll(level, l, sampled)
	suggested := func(n inner, place int) float64 {
		return (1-n.share)*l.choice[place][n.before] + n.share*l.choice[place][n.after]
	}
	fresh := open[:0]
	for _, n := range between {
		if math.IsInf(l.energy[n.lane], 1) && l.energy[n.before]+l.energy[n.after] < math.Inf(1) {
			for _, v := range s.variables[level:] {
				l.choice[v.place][n.lane] = suggested(n, v.place)
			}
			fresh = append(fresh, n.lane)
		}
	}
	if len(fresh) > 0 {
		s.settle(level, l, fresh, firstStep, nil)
	}
	doubtful = open[:0]
	cells := float64(nearShare * s.evenPoints(len(s.variables)-level))
	for _, n := range between {
		near := l.energy[n.lane]+l.energy[n.before]+l.energy[n.after] < math.Inf(1)
		for j, v := range s.variables[level:] {
			near = near && math.Abs(l.choice[v.place][n.lane]-suggested(n, v.place)) <= s.models[n.lane].width[j]/cells
		}
		if !near {
			doubtful = append(doubtful, n.lane)
		}
	}
	return doubtful
}

// An inner lane lies a share of the way between two that were scanned.
type inner struct {
	lane, before, after int32
	share               float64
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
	for range basins {
		if open = slices.DeleteFunc(open, func(i int32) bool { return !s.startInBasin(level, l, i) }); len(open) == 0 {
			break
		}
		s.settle(level, l, open, 1/float64(growth*s.evenPoints(len(c.counts))), nil)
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

// markOffsets returns where the points of a mark lie, in cells.
func markOffsets(variables int) []float64 {
	if variables > 1 {
		return []float64{-markStep, 0, markStep}
	}
	return []float64{-markReach, -markStep, 0, markStep, markReach}
}

// lay makes room for the lattice over the variables from a level on.
func (s *searcher) lay(level int) {
	c, variables, size := &s.scan, s.variables[level:], 1
	c.counts = c.counts[:0]
	for j, v := range variables {
		c.counts = append(c.counts, s.evenPoints(len(variables))+v.marks*len(markOffsets(len(variables))))
		if size *= c.counts[j]; j == len(c.axes) {
			c.axes, c.choices = append(c.axes, make([][]float64, expr.Block)), append(c.choices, nil)
			c.ends = append(c.ends, make([][2]float64, expr.Block))
		}
	}
	c.energy = append(c.energy, newColumns(max(size-len(c.energy), 0))...)[:size]
	for j := range variables {
		c.choices[j] = append(c.choices[j], newColumns(max(size-len(c.choices[j]), 0))...)
	}
}

// evenly appends n points over a range, given the outputs of a variable's bounds for lane k. Those of a range that is cut are
// even near its middle, and geometric beyond.
func (v *variable) evenly(points []float64, bounds [][]float64, k, n int) []float64 {
	lo, hi, unit := bounds[outLo][k], bounds[outHi][k], bounds[outUnit][k]
	center := min(max(0, lo), hi)
	if v.Kind == gibbs.Normal {
		center, unit = min(max(v.Mean, lo), hi), gaussianSpan*v.SD
	}
	from, to := lo, hi
	if unit > 0 {
		from, to = math.Asinh((lo-center)/unit), math.Asinh((hi-center)/unit)
	}
	points = append(points, lo)
	for i := 1; i < n-1; i++ {
		x := from + (to-from)*float64(i)/float64(n-1)
		if unit > 0 {
			x = center + unit*math.Sinh(x)
		}
		points = append(points, x)
	}
	return append(points, hi)
}

// visit fills in the part of the lattice that has an index on the variables from first up to a level.
func (s *searcher) visit(first, level, index int, l *lanes, which []int32) {
	c := &s.scan
	if level == len(s.variables) {
		s.evaluate(l, which)
		copy(c.energy[index], l.energy[:len(l.point)])
		for j, v := range s.variables[first:] {
			copy(c.choices[j][index], l.choice[v.place][:len(l.point)])
		}
		return
	}
	v, j, bounds := &s.variables[level], level-first, s.boundsAt(level, l, which)
	even, offsets := s.evenPoints(len(c.counts)), markOffsets(len(c.counts))
	for k, i := range which {
		lo, hi := bounds[outLo][k], bounds[outHi][k]
		points := v.evenly(c.axes[j][i][:0], bounds, k, even)
		for _, column := range bounds[outMarks:] {
			mark := min(max(column[k], lo), hi)
			if math.IsNaN(mark) {
				mark = lo
			}
			cell, _ := slices.BinarySearch(points[:even], mark)
			cell = min(max(cell, 1), even-1)
			for _, offset := range offsets {
				points = append(points, min(max(mark+offset*(points[cell]-points[cell-1]), lo), hi))
			}
		}
		if v.marks > 0 {
			slices.Sort(points)
		}
		c.axes[j][i], c.ends[j][i] = points, [2]float64{lo, hi}
	}
	bit := uint8(1) << (level - s.discrete)
	for n := range c.counts[j] {
		for _, i := range which {
			x := c.axes[j][i][n]
			if l.choice[v.place][i], l.onEnd[i] = x, l.onEnd[i]&^bit; x <= c.ends[j][i][0] || x >= c.ends[j][i][1] {
				l.onEnd[i] |= bit
			}
		}
		s.visit(first, level+1, index*c.counts[j]+n, l, which)
	}
}

// startInBasin gives a lane the choice at the lowest local minimum of its lattice that holds no promise already kept: neither
// is the best choice so far beside it, nor has a search started there. It reports whether there is one.
func (s *searcher) startInBasin(level int, l *lanes, i int32) bool {
	c, found, least := &s.scan, -1, math.Inf(1)
	for index, column := range c.energy {
		f := column[i]
		if !(f < least) || f == c.best.energy[i] {
			continue
		}
		local, reached := true, c.best.energy[i] <= f
		for j, stride := len(c.counts)-1, 1; j >= 0 && local; j, stride = j-1, stride*c.counts[j] {
			place, at := index/stride%c.counts[j], c.best.choice[s.variables[level+j].place][i]
			for _, side := range [2]int{-1, 1} {
				next := place + side
				for next >= 0 && next < c.counts[j] && c.energy[index+(next-place)*stride][i] == f {
					next += side
				}
				if next >= 0 && next < c.counts[j] {
					neighbor := index + (next-place)*stride
					local = local && !(c.energy[neighbor][i] < f) && !math.IsNaN(c.energy[neighbor][i])
					reached = reached && float64(side)*(c.choices[j][neighbor][i]-at) >= 0
				}
			}
		}
		if local && !reached {
			found, least = index, f
		}
	}
	if found < 0 {
		return false
	}
	for j, v := range s.variables[level:] {
		l.choice[v.place][i] = c.choices[j][found][i]
	}
	for _, column := range c.energy {
		if column[i] == least {
			column[i] = math.NaN()
		}
	}
	return true
}
