package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A quadratic is a model of the energy around one lane's choice, by differences, in steps as the units.
type quadratic struct {
	x, trial, step, width [MaxSearched]float64
	ends                  [MaxSearched][2]float64
	held                  [MaxSearched]bool // on an end or a mark, where the energy need not be smooth

	f, noise float64
	sides    [MaxSearched][2]float64 // the rise of the energy a step down and up
	cross    [MaxSearched][MaxSearched]float64
	stake    float64 // the gain that the model predicts; NaN if the step was cut short
	failed   bool
}

const (
	// differenceStep is that of a model, as a share of the range.
	differenceStep = 1e-4
	newtonSteps    = 5
)

// settle finds a local minimum over the variables from a level on, as descend does. It takes Newton's method where the energy is
// smooth, which needs far fewer trials than one line within another. It notes its first trial in some lanes, unless they are nil.
func (s *searcher) settle(level int, l *lanes, which []int32, share float64, first *lanes) {
	s.stepping = append(s.stepping[:0], which...)
	active := s.stepping
	s.stepping = active
	s.frame(level, l, active)
	s.evaluate(l, active)
	for _, i := range active {
		if s.models[i].f, s.models[i].noise = l.energy[i], l.noise[i]; first != nil {
			s.copyLane(level, first, l, i)
			first.noise[i] = l.noise[i]
		}
	}
	for step := 0; len(active) > 0; step++ {
		if step > 0 {
			s.frame(level, l, active)
		}
		active = slices.DeleteFunc(active, func(i int32) bool {
			m := &s.models[i]
			m.failed = m.failed || step == newtonSteps || math.IsInf(m.f, 1)
			return m.failed
		})
		s.difference(level, l, active)
		active = s.stepNewton(level, l, active)
	}
	for _, i := range which {
		m := &s.models[i]
		if s.put(level, l, i, &m.x); m.failed {
			active = append(active, i)
		}
		l.energy[i], l.noise[i] = m.f, m.noise
	}
	if len(active) > 0 {
		s.descend(level, l, active, share)
	}
}

// put sets the choice of a lane.
func (s *searcher) put(level int, l *lanes, i int32, x *[MaxSearched]float64) {
	m := &s.models[i]
	for j := range len(s.variables) - level {
		bit := uint8(1) << (level + j - s.discrete)
		if l.choice[s.variables[level+j].place][i], l.onEnd[i] = x[j], l.onEnd[i]&^bit; x[j] <= m.ends[j][0] || x[j] >= m.ends[j][1] {
			l.onEnd[i] |= bit
		}
	}
}

// frame begins a model at the choice of each of some lanes, which it moves into the ranges.
func (s *searcher) frame(level int, l *lanes, which []int32) {
	for j := range len(s.variables) - level {
		v, bounds := &s.variables[level+j], s.boundsAt(level+j, l, which)
		for k, i := range which {
			m := &s.models[i]
			x, width := within(l.choice[v.place][i], bounds, k)
			lo, hi := bounds[outLo][k], bounds[outHi][k]
			held := x == lo || x == hi
			for _, marks := range bounds[outMarks:] {
				held = held || x == marks[k]
			}
			step := min(differenceStep*width, (x-lo)/2, (hi-x)/2)
			if held {
				step = endStep * width
			}
			m.failed = j > 0 && m.failed || v.coupled && (held || v.Kind == gibbs.Ball) || !(step >= endStep*width)
			l.choice[v.place][i], m.x[j], m.step[j], m.width[j], m.ends[j], m.held[j] = x, x, step, width, [2]float64{lo, hi}, held
		}
	}
	for _, i := range which {
		s.put(level, l, i, &s.models[i].x)
	}
}

// difference fills in the models of some lanes.
func (s *searcher) difference(level int, l *lanes, which []int32) {
	// try evaluates the lanes for which move gives a choice, and hands over the rise of the energy.
	try := func(move func(m *quadratic, x *[MaxSearched]float64) bool, take func(m *quadratic, rise float64)) {
		s.trying = s.trying[:0]
		for _, i := range which {
			m := &s.models[i]
			if m.trial = m.x; !m.failed && move(m, &m.trial) {
				s.put(level, l, i, &m.trial)
				s.trying = append(s.trying, i)
			}
		}
		if len(s.trying) > 0 {
			s.evaluate(l, s.trying)
		}
		for _, i := range s.trying {
			take(&s.models[i], l.energy[i]-s.models[i].f)
		}
	}
	for j := range len(s.variables) - level {
		for side := range 2 {
			try(func(m *quadratic, x *[MaxSearched]float64) bool {
				x[j] += float64(2*side-1) * m.step[j]
				return x[j] != m.x[j] && m.ends[j][0] <= x[j] && x[j] <= m.ends[j][1]
			}, func(m *quadratic, rise float64) {
				m.sides[j][side], m.failed = rise, m.held[j] && rise < 0
			})
		}
		for k := range j {
			try(func(m *quadratic, x *[MaxSearched]float64) bool {
				x[j], x[k] = x[j]+m.step[j], x[k]+m.step[k]
				return !m.held[j] && !m.held[k]
			}, func(m *quadratic, rise float64) {
				m.cross[j][k] = rise - m.sides[j][1] - m.sides[k][1]
			})
		}
	}
}

// aim sets the trial to the minimum of the model over its first n variables. It reports false if there is none.
func (m *quadratic) aim(n int) bool {
	var lower [MaxSearched][MaxSearched]float64 // of the Hessian, by Cholesky's method
	var y [MaxSearched]float64
	m.stake, m.trial = 0, m.x
	for j := range n {
		if m.held[j] {
			continue
		}
		pivot := m.sides[j][0] + m.sides[j][1]
		y[j] = (m.sides[j][0] - m.sides[j][1]) / 2
		for k := range j {
			if !m.held[k] {
				entry := m.cross[j][k]
				for before := range k {
					entry -= lower[j][before] * lower[k][before]
				}
				lower[j][k] = entry / lower[k][k]
				pivot, y[j] = pivot-lower[j][k]*lower[j][k], y[j]-lower[j][k]*y[k]
			}
		}
		if !(pivot > 0 && pivot < violation*m.step[j]*limitRounding) {
			return false
		}
		lower[j][j] = math.Sqrt(pivot)
		y[j] /= lower[j][j]
		m.stake += y[j] * y[j] / 2
	}
	for j := n - 1; j >= 0; j-- {
		if m.held[j] {
			continue
		}
		for k := j + 1; k < n; k++ {
			y[j] -= lower[k][j] * y[k]
		}
		y[j] /= lower[j][j]
		x := m.x[j] + y[j]*m.step[j]
		if m.trial[j] = min(max(x, m.ends[j][0]), m.ends[j][1]); m.trial[j] != x {
			m.stake = math.NaN()
		}
	}
	return true
}

// stepNewton tries the minimum of the model in some lanes. It returns those that need another step.
func (s *searcher) stepNewton(level int, l *lanes, which []int32) []int32 {
	which = slices.DeleteFunc(which, func(i int32) bool {
		m := &s.models[i]
		if m.failed = m.failed || !m.aim(len(s.variables)-level); !m.failed {
			s.put(level, l, i, &m.trial)
		}
		if !m.failed && m.stake <= m.noise && s.how.Polished {
			m.x, m.f = m.trial, m.f-m.stake
		}
		return m.failed || m.stake <= m.noise
	})
	if len(which) > 0 {
		s.evaluate(l, which)
	}
	return slices.DeleteFunc(which, func(i int32) bool {
		m := &s.models[i]
		miss := l.energy[i] - (m.f - m.stake)
		if m.failed = !(l.energy[i] < m.f); !m.failed {
			m.x, m.f, m.noise = m.trial, l.energy[i], l.noise[i]
		}
		return m.failed || miss*miss <= m.noise*m.stake/foretold
	})
}

// foretold is how many times the gain that a step leaves may exceed the square of its miss over its stake.
const foretold = 4
