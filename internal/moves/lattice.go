package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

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
	c.counts, c.even = c.counts[:0], s.evenPoints(len(variables))
	for j, v := range variables {
		c.counts = append(c.counts, c.even+v.marks*len(markOffsets(len(variables))))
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
		for _, i := range which {
			k := len(c.queue.point)
			for _, v := range s.variables {
				c.queue.choice[v.place][k] = l.choice[v.place][i]
			}
			for j, v := range s.variables[first:] {
				c.choices[j][index][i] = l.choice[v.place][i]
			}
			c.queue.point, c.queue.onEnd[k], c.wanted = append(c.queue.point, l.point[i]), l.onEnd[i], append(c.wanted, &c.energy[index][i])
			if k+1 == expr.Block {
				s.tryQueued()
			}
		}
		return
	}
	v, j, bounds := &s.variables[level], level-first, s.boundsAt(level, l, which)
	even, offsets := c.even, markOffsets(len(c.counts))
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

// tryQueued finds the energy at the points of the lattice that wait for it.
func (s *searcher) tryQueued() {
	c := &s.scan
	if len(c.wanted) > 0 {
		s.evaluate(c.queue, ascending[:len(c.wanted)])
	}
	for k, energy := range c.wanted {
		*energy = c.queue.energy[k]
	}
	c.queue.point, c.wanted = c.queue.point[:0], c.wanted[:0]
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
