package learn

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/shortfall"
)

// annealing is the strength of the relaxation in each of a new candidate's first steps.
var annealing = []float64{1, 1, 1, 0.5, 0.25, 0.12, 0.06, 0.03, 0.01}

// slowAnnealing stands for it where only the discount ends a path. A hasty fall of the added discount would jump to a
// solution under which paths run away.
var slowAnnealing = []float64{1, 1, 1, 1, 1, 1, 0.8, 0.65, 0.5, 0.5, 0.4, 0.4, 0.3, 0.3, 0.25, 0.12, 0.06, 0.03, 0.01}

// easing stands for both where the ansatz has a start. The relaxation is then inertia alone.
var easing = []float64{1, 1, 0.5, 0.5, 0.25, 0.25, 0.1}

// The lengths of rounds, and the work that they count for.
const (
	roundSteps  = 10   // between two estimates of the error
	shortRound  = 5    // for a polynomial, which converges sooner, and after annealing
	slightWork  = 3e10 // multiplications that are not worth saving
	layerWork   = 12   // for each point, input and pair of units: the passes for a jet and its Jacobian
	pointWork   = 3000 // for each point and state: the chain rule and the choice of action
	mostRounds  = 3    // that a forecast looks ahead
	leastRounds = 0.5
)

// Thresholds on a candidate's rate: the factor by which a round has lately cut its bound.
const (
	fastestRate   = 0.1  // the least that one round counts as
	slowestRate   = 1.1  // the most
	trustedRate   = 0.3  // a forecast assumes none faster
	grownRate     = 0.5  // assumed for a network that has just grown
	fastRate      = 0.6  // below it, a leader goes on before any other family is tried
	growRate      = 0.75 // above it, a network grows
	stalledRate   = 0.85 // above it, a network is retired if growing did not help
	usefulGrowth  = 0.8  // which it did if it cut the bound by this factor
	hopelessRatio = 100  // a network whose bound is still so many times the best after three rounds is retired
	clearProgress = 0.95 // a round that does not cut the bound by this factor is idle
)

// Numbers of idle rounds.
const (
	idleBeforeOthers = 3 // after which the leader yields to a family that has not been tried
	idleBeforeRetire = 8 // after which a network is retired; one is enough for a polynomial
)

// An untried is a family that has had no round yet.
type untried struct {
	family
	ansatz Ansatz
	work   float64 // of its first round
}

// untriedFamilies lists them in each ansatz. In any but the first only a polynomial is tried before all else has stalled.
func (t *trainer) untriedFamilies(starts []Ansatz) (all []untried) {
	sample := spaced(t.seen, t.memory.sample)
	for k, a := range starts {
		for _, f := range families {
			if t.done() {
				return all
			}
			if _, sizes := t.design(a, f, sample); len(sizes) > 0 {
				all = append(all, untried{f, a, float64(len(annealing)+shortRound) * t.stepWork(sizes[0])})
				if k > 0 && sizes[0].First > 0 {
					all[len(all)-1].work = math.Inf(1)
				}
			}
		}
	}
	return all
}

// spaced returns at most that many of the points, evenly spaced in their list.
func spaced(points [][]float64, count int) [][]float64 {
	some := make([][]float64, min(count, len(points)))
	for j := range some {
		some[j] = points[j*len(points)/len(some)]
	}
	return some
}

// stepWork is about the number of multiplications in one step. Networks are chosen by that and never by the clock,
// so that a run can be repeated.
func (t *trainer) stepWork(s size) float64 {
	perRow := s.weights*s.weights/2 + layerWork*s.Inputs*s.First*(2+s.Second) + pointWork*t.states
	return float64(baseRows(s.weights)) * float64(perRow)
}

// fitByNewton finds what starts it can, and then selects a network.
func (t *trainer) fitByNewton() error {
	starts := t.chooseStarts(true)
	if t.best == nil && (!t.bounded && t.p.Horizon > 0 || t.ansatz.Formulas != nil) { // the paths of G's own policy show how far the state spreads
		t.validateStart(t.ansatz)
	}
	var active []*candidate
	if t.Policy != nil && !t.done() {
		c, err := t.followPolicy(starts)
		if err != nil {
			return err
		}
		t.round(c)
		active = append(active, c)
	} else if c, poor := t.growRegion(starts[0]); c != nil {
		t.validate(c)
		active = append(active, c)
	} else if poor && t.p.Horizon > 0 && len(starts) > 1 { // with a horizon the equation has no other solution to fear
		slices.Reverse(starts)
		t.rest = nil
	}
	t.selectNetwork(starts, active)
	return nil
}

// selectNetwork tries each family briefly, and gives the other rounds to the candidate with the best forecast. A costly
// family waits until as much work has gone into the leader, unless that has stalled.
func (t *trainer) selectNetwork(starts []Ansatz, active []*candidate) {
	waiting, rerouted := t.untriedFamilies(starts), false
	for !t.done() {
		if t.better != nil && !rerouted {
			waiting, active, rerouted = t.untriedFamilies([]Ansatz{t.reroute()}), nil, true
		}
		active = slices.DeleteFunc(active, func(c *candidate) bool { return c.retired })
		var next *candidate
		if len(active) > 0 {
			next = slices.MinFunc(active, func(a, b *candidate) int { return cmp.Compare(t.forecast(a), t.forecast(b)) })
		}
		k := slices.IndexFunc(waiting, func(u untried) bool { return u.work <= slightWork+t.credit })
		if k < 0 && len(waiting) > 0 && (next == nil || next.idle >= idleBeforeOthers || t.forecast(next) > t.best.bound) {
			k = 0
		}
		switch {
		case k >= 0:
			if c := t.newCandidate(waiting[k].ansatz, waiting[k].family); c != nil {
				for t.round(c); !t.done() && t.continues(c); {
					t.round(c)
				}
				active = append(active, c)
			}
			waiting = slices.Delete(waiting, k, k+1)
		case next != nil:
			t.round(next)
		case t.refused != nil:
			t.reason, t.short = shortfall.Memory, "no network that fits Options.Memory does any better"
			return
		default:
			t.reason, t.short = shortfall.Slow, "no network fits it any better"
			return
		}
	}
}

// continues reports whether a new candidate should go on before the next family is tried: if its rate is still unknown and
// it could catch up, or if it leads and is gaining fast.
func (t *trainer) continues(c *candidate) bool {
	lead := t.best.bound
	return !c.retired && (c.rounds < 2 && t.forecast(c) < lead || c.rate < fastRate && c.leastBound <= lead)
}

// forecast is the bound that a candidate would reach if it kept its rate for a few rounds: fewer if they are costly.
func (t *trainer) forecast(c *candidate) float64 {
	rounds := min(max((slightWork+t.work)/(mostRounds*roundSteps*t.stepWork(c.size)), leastRounds), mostRounds)
	return c.leastBound * math.Pow(min(max(c.rate, trustedRate), 1), rounds)
}

// schedule returns the strength of the relaxation in each step of a candidate's next round.
func (t *trainer) schedule(c *candidate) []float64 {
	switch {
	case c.rounds == 0 && c.warm():
		return slices.Concat(easing, make([]float64, shortRound))
	case c.rounds == 0 && t.endless():
		return slices.Concat(slowAnnealing, make([]float64, shortRound))
	case c.rounds == 0:
		return slices.Concat(annealing, make([]float64, shortRound))
	case c.polynomial():
		return make([]float64, shortRound)
	}
	return make([]float64, roundSteps)
}

// round trains a candidate for a few steps, validates it, and decides whether to retire it.
func (t *trainer) round(c *candidate) {
	if c.rounds == 0 && !c.taught {
		t.activate(c)
		if t.imitate(c); !c.taught && t.better != nil {
			t.followDetour(c)
		}
	}
	schedule := t.schedule(c)
	if t.activate(c); c.rounds > 1 && c.rate > growRate && len(c.larger) > 0 && t.fits(c.larger[0], true) {
		t.grow(c)
		c.beforeGrow, c.rate, c.idle, c.damping = c.leastBound, grownRate, 0, max(c.damping, slightDamping)
	}
	work := t.stepWork(c.size)
	if c.rounds > 0 && c.leastBound <= t.best.bound {
		t.credit += work * float64(len(schedule))
	} else if work*float64(len(schedule)) > slightWork {
		t.credit -= work * float64(len(schedule))
	}
	for _, strength := range schedule {
		if t.work += work; !t.step(func(ctx context.Context) { t.newton(ctx, c, strength) }) {
			break
		}
	}
	t.setSlack(c)
	t.validate(c)
	stalled := c.rate > stalledRate && c.leastBound > usefulGrowth*c.beforeGrow && c.design.Family != denseFamily.name
	leads := t.best != nil && c.leastBound <= t.best.bound && len(c.larger) > 0
	hopeless := t.best != nil && c.rounds > 2 && c.leastBound > hopelessRatio*t.best.bound
	c.retired = stalled && !leads || hopeless || c.idle >= idleBeforeRetire || c.idle > 0 && c.polynomial()
}

// track updates a candidate's rate from its latest assessment.
func (c *candidate) track() {
	ratio := min(max(c.bound/c.leastBound, fastestRate), slowestRate)
	if c.rounds++; math.IsNaN(ratio) {
		ratio = 1
	}
	if c.rounds > 2 {
		ratio = math.Sqrt(c.rate * ratio)
	}
	if c.idle++; c.bound < clearProgress*c.leastBound {
		c.idle = 0
	}
	c.rate, c.leastBound = ratio, min(c.leastBound, c.bound)
}
