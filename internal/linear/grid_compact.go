package linear

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A wide stencil cannot be halved along one axis. The coarse levels are built from a compact one with the same drift
// and covariance instead: rates along the axes, and central differences for the mixed derivatives.

// farLink is the length beyond which a link says nothing about derivatives, and counts as kill on the coarse levels.
const farLink = 8

// compacted returns the pattern of the compact form.
func (p *pattern) compacted() *pattern {
	c := &pattern{regimes: p.regimes, axes: p.axes, jumps: p.jumps}
	for _, b := range p.wide {
		for first := p.regimes; first < p.axes; first++ {
			for second := first + 1; second <= p.axes; second++ {
				if pair := [2]int{first, second}; b.step(first)*b.step(second) != 0 && !slices.Contains(c.mixed, pair) {
					c.mixed = append(c.mixed, pair)
				}
			}
		}
	}
	return c
}

// step returns the offset on an axis, which may be the line's own.
func (b band) step(axis int) int {
	if axis == len(b.across) {
		return b.shift
	}
	return b.across[axis]
}

// compactRow returns a field of the compact form.
func (l *level) compactRow(ln *line, field int) []float32 { return l.row(ln, l.firstCompact+field) }

// compactLine fills in the compact form of a line.
func (l *level) compactLine(ln *line) {
	c := l.compact
	for field := range c.leaks() {
		copy(l.compactRow(ln, field), l.row(ln, field))
	}
	copy(l.compactRow(ln, c.down(c.axes)), l.row(ln, l.down(l.axes)))
	copy(l.compactRow(ln, c.up(c.axes)), l.row(ln, l.up(l.axes)))
	for pair := range c.mixed {
		clear(l.compactRow(ln, c.mixedField(pair)))
	}
	for k, b := range l.wide {
		l.addMoments(ln, 0, b, l.row(ln, c.leaks()+k))
	}
	for _, k := range l.links.of(ln, false) {
		rate := [1]float32{float32(*k.rate)}
		if slices.Max(k.offset) > farLink || slices.Min(k.offset) < -farLink {
			l.compactRow(ln, killField)[k.from.i] += rate[0]
		} else {
			l.addMoments(ln, k.from.i, band{across: k.offset[:l.axes], shift: k.offset[l.axes]}, rate[:])
		}
	}
	l.reflectEnds(ln)
	l.limitMixed(ln, c, l.firstCompact, -1)
}

// addMoments adds arms with the given rates, from node first on. A step of p has the mean and the square of
// p(p+1)/2 steps up and p(p-1)/2 steps down.
func (l *level) addMoments(ln *line, first int, b band, rates []float32) {
	c := l.compact
	add := func(field int, weight float32) {
		if dst := l.compactRow(ln, field)[first:][:len(rates)]; weight != 0 {
			vec.Combine(dst, dst, weight, rates)
		}
	}
	for axis := c.regimes; axis <= c.axes; axis++ {
		p := b.step(axis)
		add(c.up(axis), float32(p*(p+1)/2))
		add(c.down(axis), float32(p*(p-1)/2))
	}
	for k, pair := range c.mixed {
		add(c.mixedField(k), float32(b.step(pair[0])*b.step(pair[1]))/4)
	}
}

// reflectEnds removes the compact rates that leave through an edge of the grid where the true ones do not.
func (l *level) reflectEnds(ln *line) {
	c := l.compact
	if !l.cyclic {
		l.compactRow(ln, c.down(c.axes))[0], l.compactRow(ln, c.up(c.axes))[l.length-1] = 0, 0
	}
	for axis := c.regimes; axis < c.axes; axis++ {
		for _, field := range [2]int{c.up(axis), c.down(axis)} {
			if ln.to[field-1] == missing && l.walls[field] {
				clear(l.compactRow(ln, field))
			}
		}
	}
}

// limitMixed completes the mixed derivatives of a line whose fields start at first. Those that involve the axis that
// was just halved are halved too. All are kept small enough that the stencil stays elliptic, and vanish at a wall.
func (l *level) limitMixed(ln *line, p *pattern, first, halved int) {
	for k, pair := range p.mixed {
		scale := float32(1)
		if pair[0] == halved || pair[1] == halved {
			scale = 0.5
		}
		var axes [2]vec.Exits
		for j, axis := range pair {
			axes[j] = vec.Exits{Up: l.row(ln, first+p.up(axis)), Down: l.row(ln, first+p.down(axis))}
		}
		vec.LimitMixed(l.row(ln, first+p.mixedField(k)), l.row(ln, first+p.mixedField(k)+1), scale, axes)
	}
}
