package linear

import (
	"math"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A stage is one operation on some lines, which are listed by slab: by their position on the level's longest axis.
type stage struct {
	slabs [][]*line
	do    func(ln *line) (residual float32)
}

// A pass runs stages in one trip through memory, each a few slabs behind the last.
//
// The slabs are split into strips. First each strip does what needs no other strip, which is less for each later stage.
// Then the seams between strips are done. The strips depend only on the size of the level, so the result does not depend
// on the number of threads.
type pass struct {
	level        *level
	stages       []stage
	lag          int  // how many slabs a stage may reach
	strips       int  // 1 for a single stage that runs from end to end
	descending   bool // only with one strip
	inner, seams func(worker, lo, hi int)
}

// A workerNorm is the largest residual that a worker has met, as bits, on a cache line of its own.
type workerNorm struct {
	bits uint32
	_    [60]byte
}

const (
	taskNodes = 8192 // the least work that is worth handing to another thread
	maxStrips = 16
	minFused  = 4 // strips; with fewer, stages run one by one, so that threads have enough to share
)

// passes returns what runs the stages in order.
func (l *level) passes(stages ...stage) (all []*pass) {
	lag := max(l.reach(l.slabAxis), 1)
	if l.links != nil {
		lag = max(lag, l.links.reach[l.slabAxis])
	}
	limit := min(len(stages[0].slabs)/((2*len(stages)+1)*lag), len(l.lines)*l.length/taskNodes, maxStrips)
	if limit < minFused && len(stages) > 1 {
		for _, s := range stages {
			all = append(all, l.passes(s)...)
		}
		return all
	}
	p := &pass{level: l, stages: stages, lag: lag, strips: 1}
	for 2*p.strips <= limit {
		p.strips *= 2
	}
	slabs := len(stages[0].slabs)
	p.inner = func(worker, k, _ int) { p.wave(worker, k*slabs/p.strips, (k+1)*slabs/p.strips, lag) }
	p.seams = func(worker, k, _ int) { p.wave(worker, k*slabs/p.strips, k*slabs/p.strips, -lag) }
	return []*pass{p}
}

// sweep returns what runs a stage from one end of the level to the other.
func (l *level) sweep(s stage, descending bool) []*pass {
	return []*pass{{level: l, stages: []stage{s}, strips: 1, descending: descending}}
}

// run runs passes, and returns the largest residual that they met.
func (l *level) run(passes []*pass) float64 {
	for _, p := range passes {
		switch s := p.stages[0]; {
		case p.strips > 1:
			l.pool.For(p.strips, 1, p.inner)
			l.pool.For(p.strips, 1, p.seams)
		case p.descending:
			for slab := len(s.slabs) - 1; slab >= 0; slab-- {
				for k := len(s.slabs[slab]) - 1; k >= 0; k-- {
					s.do(s.slabs[slab][k])
				}
			}
		default:
			p.wave(0, 0, len(s.slabs), 0)
		}
	}
	return l.takeNorm()
}

// wave runs the stages on the slabs from lo to hi, with each stage drawn in by one more margin at both ends.
func (p *pass) wave(worker, lo, hi, margin int) {
	slabs, count := len(p.stages[0].slabs), len(p.stages)
	for front := lo + min(margin, 0); front < hi+count*p.lag+max(-count*margin, 1); front++ {
		for k := range p.stages {
			s, slab, inset := &p.stages[k], front-k*p.lag, (k+1)*margin
			if slab < lo+inset || slab >= hi-inset {
				continue
			}
			if slab < 0 {
				slab += slabs
			}
			for _, ln := range s.slabs[slab] {
				p.level.raiseNorm(worker, s.do(ln))
			}
		}
	}
}

func (l *level) raiseNorm(worker int, norm float32) {
	l.norms[worker].bits = max(l.norms[worker].bits, math.Float32bits(norm))
}

// takeNorm returns the largest norm since the last call, or NaN.
func (l *level) takeNorm() float64 {
	var bits uint32
	for k := range l.norms {
		bits, l.norms[k].bits = max(bits, l.norms[k].bits), 0
	}
	return float64(math.Float32frombits(bits))
}

// taskLines returns how many lines make a task.
func (l *level) taskLines() int { return roundUp(2*taskNodes/l.length+1, vec.Lanes) }

// forLines runs a task on all lines, in runs that start at multiples of vec.Lanes.
func (l *level) forLines(task func(worker, lo, hi int)) {
	l.pool.For(len(l.lines), l.taskLines(), task)
}

// eachLine returns the task that calls do on each line, and keeps the norm that it returns.
func (l *level) eachLine(do func(worker int, ln *line) float32) func(worker, lo, hi int) {
	return func(worker, lo, hi int) {
		for k := lo; k < hi; k++ {
			l.raiseNorm(worker, do(worker, &l.lines[k]))
		}
	}
}
