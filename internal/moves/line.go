package moves

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A line is the search along one continuous variable, in each lane. The energy at a point of it is the least over the
// variables that follow, which lines of their own find.
type line struct {
	brackets []bracket
	best     [][]float64 // the whole choice at each bracket's middle
	active   []int32
}

func newLine(variables int) *line {
	return &line{brackets: make([]bracket, expr.Block), best: newColumns(variables)}
}

// A bracket closes in on a local minimum by parabolas, with golden sections where they fail (after Brent, Algorithms for
// Minimization without Derivatives, 1973). It stops by the energy that is left to gain, and so needs no unit of length.
type bracket struct {
	x, f   float64       // the best point so far
	side   [2][2]float64 // the nearest worse point below and above it, with its energy; NaN if there is none yet
	ends   [2]float64
	step   float64
	noise  float64
	trial  float64
	hope   float64 // the energy that a parabola predicts for the trial, or NaN
	stake  float64 // the gain that it predicts, or the rise
	widths [2]float64
	count  int
	rising int // the side that is tried first
}

const (
	firstStep = 1e-3 // of a search from the last choice, as a share of the range
	endStep   = 1e-7 // likewise, from an end of it
	growth    = 4    // of the steps that look for a bracket
	golden    = 2 - math.Phi
	lopsided  = 8 // the ratio of a bracket's sides from which the far one misleads a parabola
	maxTrials = 100
)

// next picks the trial, and reports false if the search is over.
func (b *bracket) next() bool {
	if b.count++; b.count > maxTrials || !(b.ends[0] < b.ends[1]) {
		return false
	}
	b.hope = math.NaN()
	if math.IsInf(b.f, 1) { // nothing is available yet
		tries := [...]float64{b.ends[0], (b.ends[0] + b.ends[1]) / 2, b.ends[1]}
		b.trial = tries[(b.count-1)%len(tries)]
		return b.count <= len(tries)
	}
	for _, k := range [2]int{b.rising, 1 - b.rising} {
		if math.IsNaN(b.side[k][0]) && b.x != b.ends[k] {
			b.trial = min(max(b.x+float64(2*k-1)*b.step, b.ends[0]), b.ends[1])
			return b.trial != b.x
		}
	}
	for k, s := range b.side {
		if math.IsNaN(s[0]) { // the best point is an end, and a trial beside it decides
			gap := b.side[1-k][0] - b.x
			b.trial = b.x + gap*endStep/firstStep
			return math.Abs(gap) > 2*endStep*(b.ends[1]-b.ends[0]) && b.count < maxTrials && b.trial != b.x && b.side[1-k][1]-b.f > b.noise
		}
	}
	return b.interpolate()
}

// interpolate picks a trial between the sides.
func (b *bracket) interpolate() bool {
	below, above := b.x-b.side[0][0], b.side[1][0]-b.x
	fall, rise := (b.side[0][1]-b.f)/below, (b.side[1][1]-b.f)/above
	if max(fall*above, rise*below) <= b.noise { // all that a convex energy can still gain
		return false
	}
	wide, narrow := above, below
	if below > above {
		wide, narrow = -below, above
	}
	curvature := (fall + rise) / (below + above)
	slope := rise - curvature*above
	move := -slope / (2 * curvature)
	least := math.Sqrt(b.noise / curvature)
	switch width := below + above; {
	case !(curvature < math.Inf(1)) || width > b.widths[1]/2:
		move = golden * wide
		b.widths = [2]float64{math.Inf(1), math.Inf(1)}
	case math.Abs(wide) > lopsided*narrow && math.Abs(move) < 2*narrow:
		move = math.Copysign(2*narrow, wide)
	default:
		if math.Abs(move) < least {
			move = math.Copysign(min(least, math.Abs(wide)/2), wide)
		}
		b.hope, b.stake = b.f+move*(slope+curvature*move), curvature*move*move
		b.widths = [2]float64{width, b.widths[0]}
	}
	b.trial = b.x + move
	return b.side[0][0] < b.trial && b.trial < b.side[1][0] && b.trial != b.x
}

// take records the energy of the trial. It reports whether that is the best so far, and whether a parabola foretold it so well
// that nothing is left to gain.
func (b *bracket) take(f float64) (better, done bool) {
	k := 0
	if b.trial > b.x {
		k = 1
	}
	miss := f - b.hope
	done = miss*miss <= b.noise*b.stake && math.Abs(miss) <= b.stake
	switch better = f < b.f; {
	case math.IsInf(b.f, 1):
		if better {
			b.x, b.f = b.trial, f
		}
	case better:
		b.side[1-k] = [2]float64{b.x, b.f}
		b.x, b.f, b.step, b.rising = b.trial, f, growth*max(b.step, math.Abs(b.trial-b.x)), k
	default:
		b.side[k] = [2]float64{b.trial, f}
	}
	return better, done
}

// within returns x moved into the range of lane k, given the outputs of its bounds, and the width of the range. Of one that is
// cut, only the part around x counts.
func within(x float64, bounds [][]float64, k int) (_, width float64) {
	lo, hi, unit := bounds[outLo][k], bounds[outHi][k], bounds[outUnit][k]
	if x, width = min(max(x, lo), hi), hi-lo; unit > 0 {
		width = min(width, unit+math.Abs(x))
	}
	return x, width
}

// descend finds a local minimum over the variables from a level on, for some of the lanes. It starts from their choices, with
// steps that are a share of each range.
func (s *searcher) descend(level int, l *lanes, which []int32, share float64) {
	if level == len(s.variables) {
		s.evaluate(l, which)
		return
	}
	own, at, bit := s.local[level-s.discrete], l.choice[s.variables[level].place], uint8(1)<<(level-s.discrete)
	bounds, inner := s.boundsAt(level, l, which), s.variables[level+1:]
	place := func(i int32, x float64) {
		b := &own.brackets[i]
		if at[i], l.onEnd[i] = x, l.onEnd[i]&^bit; x <= b.ends[0] || x >= b.ends[1] {
			l.onEnd[i] |= bit
		}
	}
	for k, i := range which {
		lo, hi := bounds[outLo][k], bounds[outHi][k]
		x, width := within(at[i], bounds, k)
		none, far := [2]float64{math.NaN(), math.NaN()}, [2]float64{math.Inf(1), math.Inf(1)}
		own.brackets[i] = bracket{x: x, ends: [2]float64{lo, hi}, step: share * width, side: [2][2]float64{none, none}, widths: far, rising: 1}
		if x == lo || x == hi {
			own.brackets[i].step = endStep * width
		}
		place(i, x)
	}
	save := func(to, from [][]float64, i int32) {
		for _, v := range inner {
			to[v.place][i] = from[v.place][i]
		}
	}
	s.descend(level+1, l, which, share)
	more := math.Pow(nestedNoise, float64(len(inner)))
	own.active = append(own.active[:0], which...)
	active := own.active
	for _, i := range which {
		own.brackets[i].f, own.brackets[i].noise = l.energy[i], l.noise[i]*more
		save(own.best, l.choice, i)
	}
	for {
		going := active[:0]
		for _, i := range active {
			if b := &own.brackets[i]; b.next() {
				going = append(going, i)
				place(i, b.trial)
				save(l.choice, own.best, i)
			}
		}
		if len(going) == 0 {
			break
		}
		s.descend(level+1, l, going, firstStep)
		active = going[:0]
		for _, i := range going {
			b := &own.brackets[i]
			wasEnd := b.x == b.ends[0] || b.x == b.ends[1]
			better, done := b.take(l.energy[i])
			if better {
				b.noise = l.noise[i] * more
				save(own.best, l.choice, i)
			}
			if better && wasEnd {
				b.step *= firstStep / endStep / growth
			}
			if !done {
				active = append(active, i)
			}
		}
	}
	own.active = active
	for _, i := range which {
		b := &own.brackets[i]
		place(i, b.x)
		save(l.choice, own.best, i)
		l.energy[i], l.noise[i] = b.f, b.noise/more
	}
}

// nestedNoise is how much more noise the energy of a line has for each line within it.
const nestedNoise = 4
