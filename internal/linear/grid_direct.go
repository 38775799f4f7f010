package linear

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/vec"
)

// direct solves by elimination in float64. It serves grids with at most one continuous axis.
type direct struct {
	shape Shape
	rates [][]float64 // by band
	kill  []float64
	links []float64

	// One of these holds the factors.
	line *tridiagonal
	band *banded
}

func newDirect(s Shape, links []float64) *direct {
	n, length := s.size(), s.length()
	d := &direct{shape: s, kill: vec.Make[float64](n), links: links}
	for range s.Offsets {
		d.rates = append(d.rates, vec.Make[float64](n))
	}
	if s.continuous() == 1 && len(s.Offsets) == 2 && len(links) == 0 && !s.cyclic() {
		d.line = newTridiagonal(d.rates[1], d.rates[0], d.kill)
	} else {
		d.band = newBanded(n/length, length, s.span(), s.cyclic())
	}
	return d
}

// span returns how many nodes along the line an entry may reach, counting a change of regime on the way as one more.
func (s Shape) span() (span int) {
	include := func(offset []int) {
		shift := abs(s.shift(offset))
		if shift != 0 && !isZero(offset[:s.Regimes]) {
			shift++
		}
		span = max(span, shift)
	}
	for _, offset := range s.Offsets {
		include(offset)
	}
	for _, link := range s.Links {
		include(s.between(link[0], link[1]))
	}
	return span
}

func (d *direct) setRows(first int, rates [][]float64, kill []float64) {
	for band, r := range rates {
		copy(d.rates[band][first:], r[:len(kill)])
	}
	copy(d.kill[first:], kill)
}

func (d *direct) setRow(row int, rates []float64, kill float64) {
	for band, r := range rates {
		d.rates[band][row] = r
	}
	d.kill[row] = kill
}

func (d *direct) solve(_ context.Context, x, b []float64, o Options, changed bool) (Stats, error) {
	if d.line != nil {
		if changed {
			d.line.factor()
		}
		y := d.line.solve(b, o.Transpose)
		lo, hi := vec.Range(y)
		vec.Axpy(x, 1, y)
		return Stats{Change: max(-lo, hi), Cycles: 1, Direct: true}, nil
	}
	band, change := d.band, 0.0
	if changed {
		d.factor()
	}
	for line := range band.lines {
		loadLine(band, line, b[line*band.length:])
	}
	band.solve(o.Transpose)
	for line := range band.lines {
		for i := range band.length {
			v := band.y[band.position(line, i)]
			x[line*band.length+i] += v
			change = max(change, math.Abs(v))
		}
	}
	return Stats{Change: change, Cycles: 1, Direct: true}, nil
}

func (d *direct) inversePivot(row int) float64 {
	if d.line != nil {
		return d.line.inverse[row]
	}
	return d.band.inverse[d.band.position(row/d.band.length, row%d.band.length)]
}

func (d *direct) factor() {
	s, band, n := d.shape, d.band, d.band.length
	band.reset()
	for line := range band.lines {
		addKill(band, line, d.kill[line*n:])
		for k, offset := range s.Offsets {
			addBand(band, line, s.across().neighbor(line, offset), s.shift(offset), d.rates[k][line*n:])
		}
	}
	for k, link := range s.Links {
		if !s.fixed(link[0]) {
			band.rates[band.at(band.position(link[0]/n, link[0]%n), band.position(link[1]/n, link[1]%n))] += d.links[k]
		}
	}
	band.factor()
}
