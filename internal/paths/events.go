package paths

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// Whatever is due at a known time (a regime's jump, the horizon, the age limit, Russian roulette) shares one
// next event time on each lane, so a step pays one comparison for all of it. Each takes effect at the nearest step.

// A jump is the next change of one regime on one lane.
type jump struct {
	due   float64
	from  int    // the index of the present value
	draws uint64 // from this regime's stream so far
}

// uniform returns one number in (0, 1) from one of a path's streams. Walks with different steps see the same numbers.
func uniform(key uint64, stream int, draw uint64) float64 {
	return (float64(vec.Mix(vec.Mix(key+uint64(stream)+1)+draw)>>12) + 0.5) / (1 << 52)
}

func (s *Stepper) startRegimes(i int) {
	for r, regime := range s.problem.Regimes {
		index := int(s.points[r][i] - regime.Values[0])
		if s.jumps[r][i] = (jump{due: s.lanes[i].born}); !regime.Integer {
			index = max(0, slices.Index(regime.Values, s.points[r][i]))
		}
		s.enter(i, r, index)
	}
}

// enter puts a regime at one of its values, and draws the time at which it leaves.
func (s *Stepper) enter(i, r, value int) {
	j, regime := &s.jumps[r][i], &s.problem.Regimes[r]
	from := j.due
	j.from, s.points[r][i] = value, regime.Values[value]
	if j.due = math.Inf(1); s.leaving[r][value] > 0 {
		j.due = from - math.Log(s.drawFor(i, r))/s.leaving[r][value]
	}
	s.regime[i] = 0
	for k := range s.jumps {
		s.regime[i] = s.regime[i]*float64(len(s.problem.Regimes[k].Values)) + float64(s.jumps[k][i].from)
	}
}

func (s *Stepper) drawFor(i, r int) float64 {
	s.jumps[r][i].draws++
	return uniform(s.lanes[i].key, r+1, s.jumps[r][i].draws)
}

func sum(x []float64) (total float64) {
	for _, term := range x {
		total += term
	}
	return total
}

func (s *Stepper) leave(i, r int) {
	from := s.jumps[r][i].from
	left, to := s.drawFor(i, r)*s.leaving[r][from], from
	for k := 0; k < len(s.switches[r]) && left > 0; k++ {
		if m := &s.switches[r][k]; m.Rates[from] > 0 {
			left, to = left-m.Rates[from], m.To(from)
		}
	}
	s.enter(i, r, to)
}

// stepRounding is the share of a step that counts as none.
const stepRounding = 1e-6

// deadlines returns when a lane expires, is cut, and next plays roulette.
func (s *Stepper) deadlines(i int) (expiry, limit, check float64) {
	l := &s.lanes[i]
	expiry, limit, check = math.Inf(1), math.Inf(1), math.Inf(1)
	if horizon := s.problem.Horizon; horizon > 0 && len(s.problem.Dates) == 0 { // otherwise it is the last date
		if expiry = horizon; s.features.Ragged {
			expiry += (0.5 - stepRounding) * s.walk.Step
		}
	}
	if s.walk.Limit > 0 {
		limit = l.born + s.walk.Limit
	}
	if s.walk.every > 0 {
		check = l.born + float64(l.checks+1)*s.walk.every
	}
	return expiry, limit, check
}

func (s *Stepper) setNextEvent(i int) {
	expiry, limit, check := s.deadlines(i)
	due := min(expiry, limit, check)
	for r := range s.jumps {
		due = min(due, s.jumps[r][i].due)
	}
	s.nextEvent[i] = due - s.walk.Step/2
}

// handleEvents does what is due on a lane.
func (s *Stepper) handleEvents(i int) {
	now := s.totals[clockColumn][i] + s.walk.Step/2
	for r := range s.jumps {
		for s.jumps[r][i].due <= now {
			s.leave(i, r)
		}
	}
	switch expiry, limit, check := s.deadlines(i); {
	case expiry <= now:
		s.finish(i, Expired)
	case limit <= now:
		s.finish(i, Cut)
	case check <= now:
		s.roulette(i)
	}
	s.setNextEvent(i)
}

// roulette plays Russian roulette: it drops some of the paths that have come to matter little, and raises the
// weight of the rest to keep the mean. The value that this gains or loses has mean 0 whatever the surface says, so it joins
// the control variate.
func (s *Stepper) roulette(i int) {
	const minor = 0.5            // the importance below which a path plays
	const leastChance = 1.0 / 16 // of surviving, which limits the variance that one round adds
	l, weight := &s.lanes[i], s.totals[weightColumn][i]
	l.checks++
	if weight >= minor {
		return
	}
	s.pointOf(i)
	value := s.rule.valuer.Run(1, s.single)[0]
	importance := weight * (1 + math.Abs(value)/s.walk.scale) / 2
	if !(importance < minor) {
		return
	}
	chance, raised := max(importance, leastChance), 0.0
	if uniform(l.key, 0, l.checks) < chance {
		raised = weight / chance
	}
	s.totals[weightColumn][i] = raised
	s.totals[controlColumn][i] += (raised - weight) * value
	if raised == 0 {
		s.finish(i, Dropped)
	}
}
