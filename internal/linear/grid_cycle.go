package linear

import (
	"slices"
)

// A plan is the work of a level in a cycle.
type plan struct {
	slabAxis                             int
	zebra, sweeps                        schedule
	again                                []*pass // the way up of zebra and the next way down, when x is not fresh
	first                                bool    // again follows the first way down
	compactTask, factorTask, coarsenTask func(worker, lo, hi int)
}

// A schedule has the passes before the coarse correction, which start from x = 0, and those after it.
type schedule struct{ down, up []*pass }

// Lines are colored like a checkerboard, so that black lines have red neighbors.
const (
	red = iota
	black
	both
)

func (l *level) color(ln *line) int {
	sum := 0
	if l.axis >= 0 {
		sum = l.kept()
	}
	for axis := l.regimes; axis < l.axes; axis++ {
		sum += l.coordinate(ln.index, axis)
	}
	return sum % 2
}

// slabs lists the lines of each color by slab, and the kept lines.
func (l *level) slabs() (colors [3][][]*line, kept [][]*line) {
	dims := l.across.Dims
	l.slabAxis = l.regimes + slices.Index(dims[l.regimes:], slices.Max(dims[l.regimes:]))
	n := dims[l.slabAxis]
	colors, kept = [3][][]*line{make([][]*line, n), make([][]*line, n), make([][]*line, n)}, make([][]*line, n)
	for k := range l.lines {
		ln, slab := &l.lines[k], l.coordinate(k, l.slabAxis)
		for _, color := range [2]int{l.color(ln), both} {
			colors[color][slab] = append(colors[color][slab], ln)
		}
		if ln.coarse != nil {
			kept[slab] = append(kept[slab], ln)
		}
	}
	return colors, kept
}

// checkered says whether no line is coupled to one of its own color.
func (l *level) checkered() bool {
	for axis := l.regimes; axis < l.axes; axis++ {
		if l.across.wraps(axis) && l.across.Dims[axis]%2 == 1 {
			return false
		}
	}
	acrossOnly := func(pair [2]int) bool { return pair[1] < l.axes }
	return len(l.wide) == 0 && l.links == nil && (len(l.jumps) == 0 || l.blocks != nil) && !slices.ContainsFunc(l.mixed, acrossOnly)
}

func (l *level) makePlan() {
	colors, kept := l.slabs()
	relax := func(color int, fresh, record bool) stage {
		return stage{colors[color], func(ln *line) float32 { l.relax(ln, fresh, record); return 0 }}
	}
	wipe := stage{colors[both], func(ln *line) float32 { clear(l.row(ln, l.x)); return 0 }}
	residual := stage{colors[both], func(ln *line) float32 { return l.assemble(l.row(ln, l.seen), l.row(ln, l.seen), ln) }}
	if l.next == nil {
		l.zebra.down = l.passes(wipe, relax(both, false, true))
		l.sweeps, l.again = l.zebra, l.passes(relax(both, false, true), residual)
		return
	}
	restrict := stage{kept, func(ln *line) float32 { l.restrict(ln, l.row(ln, l.seen)); return 0 }}
	correct := stage{colors[both], func(ln *line) float32 { l.correct(ln, false); return 0 }}
	there, back := l.sweep(relax(both, false, true), false), l.sweep(relax(both, false, true), true)
	l.sweeps = schedule{
		slices.Concat(l.passes(wipe), there, back, l.passes(residual, restrict)),
		slices.Concat(l.passes(correct), there, back),
	}
	if !l.checkered() {
		reds, blacks := relax(red, false, true), relax(black, false, true)
		l.zebra = schedule{l.passes(wipe, reds, blacks, residual, restrict), l.passes(correct, blacks, reds)}
		l.again = l.passes(correct, blacks, reds, blacks, residual, restrict)
		return
	}
	// Once the black lines are solved they have no residual, and need no correction before they are solved again.
	blacks := relax(black, false, false)
	correctRed := func(fresh *bool) stage {
		return stage{colors[red], func(ln *line) float32 { l.correct(ln, *fresh); return 0 }}
	}
	always := true
	l.zebra.down = l.passes(append([]stage{relax(black, true, false)}, l.restrictRed(colors[red], kept, true)...)...)
	l.zebra.up = l.passes(correctRed(&always), blacks, relax(red, false, false), blacks)
	l.again = l.passes(append([]stage{correctRed(&l.first), blacks, relax(red, false, true), blacks},
		l.restrictRed(colors[red], kept, false)...)...)
}

// restrictRed returns the stages that restrict a residual that only the red lines have.
// If fresh is set, those are still 0.
func (l *level) restrictRed(reds, kept [][]*line, fresh bool) []stage {
	isRed := make([]bool, len(l.lines))
	allKept := true
	for k := range l.lines {
		isRed[k] = l.color(&l.lines[k]) == red
		allKept = allKept && isRed[k] == (l.lines[k].coarse != nil)
	}
	residual := stage{reds, func(ln *line) float32 {
		dst, minus := l.row(ln, l.seen), l.row(ln, l.seen)
		if fresh {
			minus = l.zeros
		}
		if ln.coarse != nil {
			dst = l.next.row(ln.coarse, l.next.source)
		}
		return l.assemble(dst, minus, ln)
	}}
	if allKept {
		return []stage{residual}
	}
	return []stage{residual, {kept, func(ln *line) float32 {
		if !isRed[ln.index] {
			l.restrict(ln, l.zeros)
		}
		return 0
	}}}
}

// cycle sets x to an approximate solution for the source, by a V-cycle.
func (l *level) cycle(sweeps bool) {
	if l == nil {
		return
	}
	s := &l.zebra
	if sweeps {
		s = &l.sweeps
	}
	l.run(s.down)
	l.next.cycle(sweeps)
	l.run(s.up)
}
