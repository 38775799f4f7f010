package semilag

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/wall"
)

// A grid can miss a target that is smaller than its cells, and a passage that is narrower. Both are sought in the expressions.

const (
	// holeCells is the number of cells along a side in each of which a point outside the domain is sought.
	holeCells = 16
	// holeBoxes limits the boxes that the search looks at in one of those.
	holeBoxes = 400
)

// region returns the part of the box in which a level is at most a threshold.
func (c *scheme) region(level *expr.Node, threshold float64) *wall.Wall {
	level = level.Plus(-threshold)
	return wall.Of(c.Problem, level.Less(c.Graph.Const(0)), level)
}

// findHoles returns a point outside the domain from each cell of a coarse grid that has one.
func (c *scheme) findHoles() (holes [][]float64) {
	if c.Inside == nil {
		return nil
	}
	d, outside := len(c.box), c.region(c.Level(), 0).Tester()
	used := slices.DeleteFunc([]int{0, 1, 2, 3}[:d], func(i int) bool { return !c.Inside.Uses(c.States[i].Var.Vars()) })
	var search func(lo, hi [maxStates]float64, depth int, budget *int) bool
	search = func(lo, hi [maxStates]float64, depth int, budget *int) bool {
		var from, to, middle [maxStates]float64
		for i, a := range c.box {
			from[i], to[i], middle[i] = a.at(lo[i]), a.at(hi[i]), a.at((lo[i]+hi[i])/2)
		}
		if outside.Clear(from[:d], to[:d]) {
			return false
		}
		split := used[depth%len(used)]
		if hi[split]-lo[split] <= 1.0/holeCells {
			if budget == nil {
				budget = new(holeBoxes)
			}
			if outside.Holds(middle[:d]) {
				holes = append(holes, slices.Clone(middle[:d]))
				return true
			}
			if *budget--; *budget < 0 {
				return false
			}
		}
		below, above := hi, lo
		below[split] = (lo[split] + hi[split]) / 2
		above[split] = below[split]
		return search(lo, below, depth+1, budget) && budget != nil || search(above, hi, depth+1, budget)
	}
	search([maxStates]float64{}, [maxStates]float64{1, 1, 1, 1}, 0, nil)
	return holes
}

// exitOn returns the region in which the process exits on a level, or nil. Where a hole has no node of its own nearby,
// the region is dilated until it has, for otherwise no path would be known to reach it.
func (r *run) exitOn(l *level) (exit *wall.Wall, dilated bool) {
	if l.Inside == nil {
		return nil, false
	}
	d, level := len(l.box), expr.NewTape(l.Vars()[:len(l.box)], []*expr.Node{l.Level()}).Evaluator()
	threshold, node := 0.0, make([]float64, d)
	for _, hole := range r.holes {
		least, own := math.Inf(1), math.Inf(-1)
		for code := range 1 << (2 * d) {
			inCell := true
			for i, a := range l.box {
				offset := code >> (2 * i) & 3
				node[i], inCell = a.at((math.Floor(a.share(hole[i])*l.scale[i])+float64(offset-1))/l.scale[i]), inCell && (offset == 1 || offset == 2)
			}
			if x := level.At(node)[0]; x == x {
				if least = min(least, x); inCell {
					own = max(own, x)
				}
			}
		}
		if least >= 0 {
			threshold = max(threshold, own*(1+nudge))
		}
	}
	return l.region(l.Level(), threshold), threshold > 0
}

const (
	// A window is windowCells of the level's along each state that the wall depends on. The level's own cells may also be
	// joined within marginCells around it.
	windowCells, marginCells = 6, 3
	// fineCells limits the cells into which one window is divided.
	fineCells = 1 << 16
)

// missesPassage reports whether the walls leave a passage that is too narrow for the level. In some window, cells of the
// level that are clear of walls are then apart, although clear cells of a much finer grid join them.
func (v *solver) missesPassage() bool {
	if v.run.walls == nil {
		return false
	}
	w := &window{level: v.level, tester: v.run.walls.Tester()}
	for i, s := range v.States {
		if v.Wall.Uses(s.Var.Vars()) {
			w.used = append(w.used, i)
		}
	}
	for w.split = 1; math.Pow(float64(2*w.split*windowCells), float64(len(w.used))) <= fineCells; {
		w.split *= 2
	}
	var lo, hi [maxStates]int
	for _, i := range w.used {
		hi[i] = (int(v.scale[i]) + windowCells/2 - 1) / (windowCells / 2)
	}
	return w.any(lo, hi)
}

// A window is a few cells of a level, each divided into finer ones. Windows overlap by half.
type window struct {
	*level
	tester *wall.Tester
	used   []int // the states that the wall depends on
	split  int   // fine cells along one of the level's
	origin [maxStates]int
	n      int     // cells along each state, when last labeled
	labels []int32 // by fine cell: 0 unless it is clear, and then the number of its component, or -1
	stack  []int
}

// judge reports whether a box of fine cells, counted from the window's origin, is clear or solid.
func (w *window) judge(lo, hi [maxStates]int) (free, solid bool) {
	var from, to [maxStates]float64
	for i, a := range w.box {
		from[i], to[i] = a.ends[0], a.ends[0]
	}
	for _, i := range w.used {
		at := func(k int) float64 { return (float64(w.origin[i]) + float64(k)/float64(w.split)) / w.scale[i] }
		if from[i], to[i] = w.box[i].at(at(lo[i])), w.box[i].at(at(hi[i])); from[i] == to[i] { // beyond the box
			return false, true
		}
	}
	return w.tester.Clear(from[:len(w.box)], to[:len(w.box)]), w.tester.Solid(from[:len(w.box)], to[:len(w.box)])
}

// halve splits a box of indices along its longest side. It reports false for a single cell.
func (w *window) halve(lo, hi [maxStates]int) (below, above [maxStates]int, ok bool) {
	longest := slices.MaxFunc(w.used, func(i, j int) int { return hi[i] - lo[i] - (hi[j] - lo[j]) })
	below, above = hi, lo
	below[longest] = (lo[longest] + hi[longest]) / 2
	above[longest] = below[longest]
	return below, above, hi[longest]-lo[longest] > 1
}

// any reports whether one of a box of windows hides a passage.
func (w *window) any(lo, hi [maxStates]int) bool {
	var size [maxStates]int
	for _, i := range w.used {
		w.origin[i], size[i] = lo[i]*windowCells/2, (hi[i]-lo[i]+1)*windowCells/2*w.split
	}
	if free, solid := w.judge([maxStates]int{}, size); free || solid {
		return false
	}
	if below, above, ok := w.halve(lo, hi); ok {
		return w.any(lo, below) || w.any(above, hi)
	}
	const wider = windowCells + 2*marginCells
	around := &window{level: w.level, tester: w.tester, used: w.used, split: 1}
	for _, i := range w.used {
		around.origin[i] = w.origin[i] - marginCells
	}
	if around.label(wider) < 2 {
		return false
	}
	w.label(windowCells * w.split)
	joined := map[int32]int32{}
next:
	for cell, own := range around.labels {
		at, stride := 0, 1
		for range w.used {
			k := cell%wider - marginCells
			if own == 0 || k < 0 || k >= windowCells {
				continue next
			}
			at, stride, cell = at+k*w.split*stride, stride*windowCells*w.split, cell/wider
		}
		if other, seen := joined[w.labels[at]]; seen && other != own {
			return true
		}
		joined[w.labels[at]] = own
	}
	return false
}

// label finds the components of the clear cells among n along each state, and returns their number.
func (w *window) label(n int) (components int32) {
	size := 1
	var whole [maxStates]int
	for _, i := range w.used {
		whole[i], size = n, size*n
	}
	w.labels, w.n = append(w.labels[:0], make([]int32, size)...), n
	w.fill([maxStates]int{}, whole)
	for first, label := range w.labels {
		if label >= 0 {
			continue
		}
		components++
		for w.labels[first], w.stack = components, append(w.stack[:0], first); len(w.stack) > 0; {
			cell := w.stack[len(w.stack)-1]
			w.stack = w.stack[:len(w.stack)-1]
			for stride := 1; stride < size; stride *= n {
				for _, step := range [...]int{-1, 1} {
					if at := cell/stride%n + step; at >= 0 && at < n && w.labels[cell+step*stride] < 0 {
						w.labels[cell+step*stride], w.stack = components, append(w.stack, cell+step*stride)
					}
				}
			}
		}
	}
	return components
}

// fill marks the clear cells of a box.
func (w *window) fill(lo, hi [maxStates]int) {
	free, solid := w.judge(lo, hi)
	if below, above, ok := w.halve(lo, hi); !free && !solid && ok {
		w.fill(lo, below)
		w.fill(above, hi)
	}
	if free {
		w.paint(lo, hi, len(w.used)-1, 0)
	}
}

func (w *window) paint(lo, hi [maxStates]int, k, cell int) {
	for at := lo[w.used[k]]; at < hi[w.used[k]]; at++ {
		if own := cell*w.n + at; k > 0 {
			w.paint(lo, hi, k-1, own)
		} else {
			w.labels[own] = -1
		}
	}
}
