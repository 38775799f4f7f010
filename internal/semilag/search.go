package semilag

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/vec"
	"github.com/lehr-solver/lehr/internal/wall"
)

const (
	// mostRounds limits how often the distance between trials is halved. A smooth cost takes one round.
	mostRounds = 5
	// endShare is the share of that distance at which a trial lies from an action that is at an end of its range.
	endShare = 0.25
	// shortestCells is the least length of the shorter steps that are tried near a wall or an exit.
	shortestCells = 1.4
)

// A searcher finds the best actions at the lanes of a stepper. Each player tries a lattice of its actions, and then
// improves on the best, one parameter at a time, by parabolas. The opponent does so anew for each trial of the controller.
type searcher struct {
	*stepper
	turns [2]turn // of the controller and the opponent

	// By lane: the cost of the best actions, their parameters, and the share of the reach that their step takes.
	value   []float64
	chosen  [][]float64
	portion []float64

	thorough bool // shorter steps are tried near every wall and exit, and not only where a longer one is hindered
	payoff   *expr.Machine
	stops    [][]float64 // by lane: Stop and OpponentStop there
	all      []int
	some     []int
	never    []float64 // by lane: infinite
}

// A turn is one player's search. The opponent's costs have their signs turned, so that both minimize.
type turn struct {
	*player
	best   []float64   // by lane
	chosen [][]float64 // by parameter, of this player and any after it, and by lane
	cost   []float64   // by lane, of the last trial

	center, centerCost []float64    // by lane, of a parabola
	sides, sideCosts   [2][]float64 // likewise
	open, live, trying []int
}

func newSearcher(l *level, walls *wall.Wall) *searcher {
	s := &searcher{stepper: newStepper(l, walls), chosen: policy.Columns(len(l.parameters)), payoff: l.payoffs.Machine()}
	for k := range s.turns {
		c := policy.Columns(8)
		s.turns[k] = turn{
			player: &l.players[k], chosen: policy.Columns(len(l.parameters)), best: c[0], cost: c[1], center: c[2], centerCost: c[3],
			sides: [2][]float64(c[4:6]), sideCosts: [2][]float64(c[6:8]),
		}
	}
	c := policy.Columns(3)
	s.value, s.portion, s.never = c[0], c[1], c[2]
	vec.Fill(s.never, math.Inf(1))
	for lane := range expr.Block {
		s.all = append(s.all, lane)
	}
	return s
}

func (s *searcher) opposed() bool { return len(s.players[1].parameters) > 0 }

// setLength gives some lanes steps of a portion of the reach, or with a horizon those that end at their targets.
func (s *searcher) setLength(lanes []int, portion func(lane int) float64) {
	for _, lane := range lanes {
		if s.Horizon > 0 {
			s.length[lane] = s.times[s.target[lane]] - s.point[len(s.box)][lane]
		} else {
			s.length[lane] = portion(lane) * s.reach / float64(s.cells)
		}
	}
}

// search sets the value and the chosen actions of some lanes. It begins with those that were chosen before.
func (s *searcher) search(lanes []int) {
	t := &s.turns[0]
	for _, lane := range lanes {
		s.value[lane] = math.NaN()
	}
	s.some = append(s.some[:0], lanes...)
	for portion := 1.0; len(s.some) > 0; portion /= 2 {
		s.setLength(s.some, func(int) float64 { return portion })
		for k, column := range s.chosen {
			for _, lane := range s.some {
				t.chosen[k][lane] = column[lane]
			}
		}
		for _, lane := range s.some {
			s.hindered[lane] = false
		}
		s.optimize(0, s.some)
		kept := s.some[:0]
		for _, lane := range s.some {
			if t.best[lane] < math.Inf(1) && !(t.best[lane] >= s.value[lane]) {
				s.value[lane], s.portion[lane] = t.best[lane], portion
				for k, column := range s.chosen {
					column[lane] = t.chosen[k][lane]
				}
			}
			if s.near[lane] != 0 && (s.hindered[lane] || s.thorough || !(t.best[lane] < finite)) && s.Horizon == 0 && portion/2*s.reach >= shortestCells {
				kept = append(kept, lane)
			}
		}
		s.some = kept
	}
}

// repeat sets the value of some lanes under the actions that were chosen before.
func (s *searcher) repeat(lanes []int) {
	s.setLength(lanes, func(lane int) float64 { return s.portion[lane] })
	for k, column := range s.chosen {
		copy(s.trial[k], column)
	}
	vec.Fill(s.turns[0].best, math.Inf(-1)) // their steps are known to clear the walls
	for k, cost := range s.try(lanes, s.turns[0].best) {
		s.value[lanes[k]] = cost
	}
}

// settle lets the players stop at the first n lanes, where that suits them. Values that count as infinite become that.
func (s *searcher) settle(n int) {
	s.stops = s.payoff.Run(n, s.point)
	for lane, x := range s.value[:n] {
		if x != x && s.Stop != nil {
			x = infinite
		}
		if x = max(min(x, s.stops[0][lane]), s.stops[1][lane]); x > finite {
			x = infinite
		}
		s.value[lane] = x
	}
}

// optimize runs a player's turn. Its best cost is +Inf at a lane where nothing is known of any trial.
func (s *searcher) optimize(who int, lanes []int) {
	t := &s.turns[who]
	for _, lane := range lanes {
		t.best[lane] = math.Inf(1)
	}
	t.open = append(t.open[:0], lanes...)
	s.recall(who, t.open)
	s.attempt(who, t.open)
	for _, values := range t.lattice {
		t.trying = t.trying[:0]
		for _, lane := range s.undecided(who) {
			same := true
			for k, x := range values {
				s.trial[t.first+k][lane], same = x, same && x == t.chosen[t.first+k][lane]
			}
			if !same {
				t.trying = append(t.trying, lane)
			}
		}
		s.attempt(who, t.trying)
	}
	for k, q := range t.parameters {
		t.live = t.live[:0]
		for _, lane := range s.undecided(who) {
			if q.spacing > 0 && math.Abs(t.best[lane]) < finite {
				t.live = append(t.live, lane)
			}
		}
		for round := 1; round <= mostRounds && len(t.live) > 0; round++ {
			s.improve(who, t.first+k, q, q.spacing/float64(int(1)<<round))
		}
	}
}

// undecided returns a turn's open lanes. The opponent's close once it has a reply that makes the controller's trial no better
// than an earlier one.
func (s *searcher) undecided(who int) []int {
	t := &s.turns[who]
	if who == 1 {
		kept := t.open[:0]
		for _, lane := range t.open {
			if -t.best[lane] < min(s.turns[0].best[lane], finite) {
				kept = append(kept, lane)
			}
		}
		t.open = kept
	}
	return t.open
}

// recall makes a player's trial its chosen parameters.
func (s *searcher) recall(who int, lanes []int) {
	t := &s.turns[who]
	for k := t.first; k < t.first+len(t.parameters); k++ {
		from, to := t.chosen[k], s.trial[k]
		for _, lane := range lanes {
			to[lane] = from[lane]
		}
	}
}

// attempt finds the cost of a player's trial, and keeps the trial where it is the best so far.
func (s *searcher) attempt(who int, lanes []int) {
	if len(lanes) == 0 {
		return
	}
	t, reply := &s.turns[who], &s.turns[1]
	switch {
	case who == 1:
		for k, cost := range s.try(lanes, s.never) {
			t.cost[lanes[k]] = -cost
		}
	case s.opposed():
		for k := reply.first; k < len(s.trial); k++ {
			for _, lane := range lanes {
				reply.chosen[k][lane] = t.chosen[k][lane]
			}
		}
		s.optimize(1, lanes)
		s.recall(1, lanes)
		for _, lane := range lanes {
			if t.cost[lane] = -reply.best[lane]; t.cost[lane] == math.Inf(-1) {
				t.cost[lane] = math.NaN()
			}
		}
	default:
		for k, cost := range s.try(lanes, t.best) {
			t.cost[lanes[k]] = cost
		}
	}
	for _, lane := range lanes {
		if t.cost[lane] < t.best[lane] {
			t.best[lane] = t.cost[lane]
			for k := t.first; k < len(s.trial); k++ {
				t.chosen[k][lane] = s.trial[k][lane]
			}
		}
	}
}

// improve tries parameter k a distance to either side, and then at the vertex of the parabola through the three costs.
// A lane stays live unless the vertex won, or the parameter stayed at an end of its range.
func (s *searcher) improve(who, k int, q parameter, distance float64) {
	t := &s.turns[who]
	s.recall(who, t.live)
	for _, lane := range t.live {
		t.center[lane], t.centerCost[lane] = t.chosen[k][lane], t.best[lane]
	}
	atEnd := func(x float64) bool { return !q.periodic && (x == 0 || x == 1) }
	for side, sign := range [...]float64{-1, 1} {
		t.trying = t.trying[:0]
		for _, lane := range t.live {
			x, by := t.center[lane], sign*distance
			if atEnd(x) {
				by *= endShare
			}
			if t.sides[side][lane], t.cost[lane] = q.move(x, by), math.NaN(); t.sides[side][lane] != x {
				s.trial[k][lane], t.trying = t.sides[side][lane], append(t.trying, lane)
			}
		}
		s.attempt(who, t.trying)
		for _, lane := range t.live {
			t.sideCosts[side][lane] = t.cost[lane]
			s.hindered[lane] = s.hindered[lane] || t.cost[lane] != t.cost[lane] && t.sides[side][lane] != t.center[lane]
		}
	}
	t.trying = t.trying[:0]
	for _, lane := range t.live {
		x, below, above := t.center[lane], t.sides[0][lane]-t.center[lane], t.sides[1][lane]-t.center[lane]
		left, right := (t.sideCosts[0][lane]-t.centerCost[lane])/below, (t.sideCosts[1][lane]-t.centerCost[lane])/above
		s.trial[k][lane] = math.NaN()
		if left < right && right-left < finite {
			by := (below*right - above*left) / (2 * (right - left))
			s.trial[k][lane], t.trying = q.move(x, min(max(by, -2*distance), 2*distance)), append(t.trying, lane)
		}
	}
	s.attempt(who, t.trying)
	kept := t.live[:0]
	for _, lane := range t.live {
		x := t.chosen[k][lane]
		flat := x == t.center[lane] && (atEnd(x) || min(t.sideCosts[0][lane], t.sideCosts[1][lane])-t.best[lane] <= s.slack*s.reach/float64(s.cells) && !s.hindered[lane])
		if !flat && (x != s.trial[k][lane] || s.hindered[lane]) && (who == 0 || -t.best[lane] < s.turns[0].best[lane]) {
			kept = append(kept, lane)
		}
	}
	t.live = kept
}
