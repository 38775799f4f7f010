package paths

import (
	"math"

	"github.com/lehr-solver/lehr/internal/problem"
)

// place moves each of the first n endings that crossed a barrier or the curved boundary to the point where it is paid.
func (p *pending) place(n int) {
	if p.curved = p.curved[:0]; p.boundary != nil {
		copy(p.levels[0][:], p.boundary.Run(n, p.from)[0])
		copy(p.levels[1][:], p.boundary.Run(n, p.to)[0])
	}
	for j := range n {
		e := &p.endings[j]
		if !e.crossed() {
			continue
		}
		if p.boundary != nil {
			if reached := crossing(p.levels[0][j]-e.levelShift, p.levels[1][j]-e.levelShift); reached <= e.reached {
				e.barrier, e.reached, e.shift = nil, reached, e.levelShift
			}
		}
		switch {
		case e.barrier == nil:
			e.amount, p.curved = onLevel, append(p.curved, j)
		case e.barrier.exit:
			e.amount = onFace
		default:
			e.end = Escaped
			p.to[len(p.problem.Regimes)+e.barrier.state][j] = e.barrier.at
			continue
		}
		// With no noise across the boundary there is no overshoot to make up for the rest of the step.
		if e.shift == 0 && e.reached <= 1 && (e.barrier != nil || p.levels[1][j] <= 0) {
			p.rewind(j)
		}
	}
	p.creditOvershoot(n, -1)
	if len(p.curved) > 0 {
		p.project(n)
	}
	for j := range n {
		if e := &p.endings[j]; e.crossed() {
			p.snap(j, e.barrier)
		}
	}
	p.creditOvershoot(n, 1)
}

// creditOvershoot, called with -1 before the endings are moved onto the boundary and with 1 after, adds that move to the
// control variate as if it were noise. The shifted boundary makes its mean of order Δt, whatever the slopes are;
// with the right slopes it cancels the noise of the overshoot, and the error of starting within a step of the boundary.
func (p *pending) creditOvershoot(n int, sign float64) {
	for k, slopes := range p.slopes {
		for j, x := range p.to[len(p.problem.Regimes)+k][:n] {
			if e := &p.endings[j]; e.crossed() {
				e.after[controlColumn] += sign * e.after[weightColumn] * slopes[j] * x
			}
		}
	}
}

// rewind takes back the part of an ending's last step that lies beyond the boundary.
func (p *pending) rewind(j int) {
	e, regimes := &p.endings[j], len(p.problem.Regimes)
	e.share = e.reached
	for k := range controlColumn {
		e.after[k] = e.before[k] + e.share*(e.after[k]-e.before[k])
	}
	for k := regimes; k < len(p.to); k++ {
		if k == len(p.to)-1 || p.problem.States[k-regimes].Ends[0].Kind != problem.Periodic {
			p.to[k][j] = p.from[k][j] + e.share*(p.to[k][j]-p.from[k][j])
		}
	}
}

// snap puts a point exactly on a barrier, if there is one, and just inside every other exit, so that no other amount applies.
func (p *pending) snap(j int, w *barrier) {
	states := p.to[len(p.problem.Regimes):]
	for i := range p.problem.States {
		s, x := &p.problem.States[i], states[i][j]
		if lo, hi := s.Range[0], s.Range[1]; x <= lo || x >= hi {
			if w != nil {
				lo, hi = math.Nextafter(lo, hi), math.Nextafter(hi, lo)
			}
			states[i][j] = max(lo, min(x, hi))
		}
	}
	if w != nil {
		states[w.state][j] = w.at
	}
}

// project moves the curved endings along the normal onto the boundary, by Newton's method on the level.
// Where that fails, as on a level with steps in it, it bisects the last step instead.
func (p *pending) project(n int) {
	const rounds = 6       // of Newton's method, which starts within a step of the boundary
	const converged = 1e-6 // the share of the level before the step that may remain
	regimes := len(p.problem.Regimes)
	for k, column := range p.to {
		copy(p.trial[k], column[:n])
	}
	for range rounds {
		for i, step := range p.boundary.Run(n, p.trial)[1:] {
			for _, j := range p.curved {
				p.trial[regimes+i][j] -= step[j]
			}
		}
	}
	level, failed := p.boundary.Run(n, p.trial)[0], p.curved[:0]
	for _, j := range p.curved {
		if math.Abs(level[j]) <= converged*(math.Abs(p.levels[0][j])+p.endings[j].levelShift) {
			for k, column := range p.to {
				column[j] = p.trial[k][j]
			}
		} else if !(p.levels[1][j] > 0) {
			failed = append(failed, j)
		}
	}
	if len(failed) > 0 {
		p.bisect(n, failed)
	}
}

func (p *pending) bisect(n int, endings []int) {
	const rounds = 40 // which leave 1e-12 of the step
	for range rounds {
		for k := range p.trial {
			for _, j := range endings {
				p.trial[k][j] = (p.from[k][j] + p.to[k][j]) / 2
			}
		}
		level := p.boundary.Run(n, p.trial)[0]
		for _, j := range endings {
			side := p.to
			if level[j] > 0 {
				side = p.from
			}
			for k := range side {
				side[k][j] = p.trial[k][j]
			}
		}
	}
}

// crossed reports whether the path ended in a step that met a barrier.
func (e *ending) crossed() bool { return e.end == Exited && e.amount != paidAlready }
