package refine

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A cut is one place where something unbounded is cut short: an end of a state's range, or one of the kinds below.
type cut struct {
	state, side int
	// with has a bit for each state both of whose cuts move whenever this one does. The states of a regulator drive each other,
	// so a box that is long in one alone would hold nothing but paths that run into the cuts of the others.
	with uint

	regime int // of a cut of an integer
}

// The states of the cuts that are no end of a continuous one.
const (
	ofActions  = -1 - iota // unbounded actions and choices
	ofInteger              // an end of an integer's range
	ofImpulses             // the rate at which they are made
	ofShocks               // the order of the rules for their densities
)

// mostOutcomes limits those of one move, as the order of its rules rises.
const mostOutcomes = 1 << 15

// members returns the single cuts that move together.
func (c cut) members() (cuts []cut) {
	if c.with == 0 {
		return []cut{c}
	}
	for i := range grid.MaxStates {
		if c.with>>i&1 != 0 {
			cuts = append(cuts, cut{state: i}, cut{state: i, side: 1})
		}
	}
	return cuts
}

const (
	// reachStep is the factor by which one move takes the cut of the actions out.
	reachStep = 30
	// cutShare is the share of the tolerance that all cuts together may use up.
	cutShare = 0.1
	// maxMoves takes a state's cut out by a factor of 1e12 or more, and maxReachMoves that of the actions.
	maxMoves, maxReachMoves = 30, 10
	// plateau is the number of units beyond a quiet move at which the answer is checked once more.
	plateau = 3
	// longestMove limits a move that is predicted from the decay of the changes so far, which must be below steadyDecay.
	longestMove, steadyDecay = 4, 0.8
	// The decay of the changes from one move to the next is first assumed, and later measured within limits.
	firstDecay, leastDecay, mostDecay = 0.5, 0.2, 0.95
	// trustedGap is the share of the tolerance up to which a pilot's own gap leaves it fit to judge a cut.
	trustedGap = 0.3
)

// confined reports whether the dynamics tell how far the process can get: it has a horizon, no move, and no unbounded action.
func (r *refinement) confined() bool {
	return r.Terminal != nil && !r.Moving() && !slices.ContainsFunc(r.Actions, coeff.Unbounded)
}

func (r *refinement) cuts() (cuts []cut) {
	if slices.ContainsFunc(r.Actions, coeff.Unbounded) || slices.ContainsFunc(r.Moves(), func(m *problem.Move) bool {
		return slices.ContainsFunc(m.Choose, coeff.Unbounded)
	}) {
		cuts = append(cuts, cut{state: ofActions})
	}
	if len(r.Impulses) > 0 {
		cuts = append(cuts, cut{state: ofImpulses})
	}
	if r.Outcomes(0) > 0 && r.allFixed() { // otherwise recheckOrder sees to it
		cuts = append(cuts, cut{state: ofShocks})
	}
	for i, regime := range r.Regimes {
		for side, end := range regime.Ends {
			if regime.Integer && end.Kind == problem.Open {
				cuts = append(cuts, cut{state: ofInteger, side: side, regime: i})
			}
		}
	}
	if r.Even > 0 {
		return cuts
	}
	var joint cut
	for i := range r.States {
		if slices.Contains(r.Far().Regulated, i) || r.swinging>>i&1 == 1 {
			joint.state, joint.with = i, joint.with|1<<i
		}
	}
	if joint.with != 0 {
		cuts = append(cuts, joint)
	}
	for i, s := range r.States {
		for side, end := range s.Ends {
			if end.Kind == problem.Open && joint.with>>i&1 == 0 {
				cuts = append(cuts, cut{state: i, side: side})
			}
		}
	}
	return cuts
}

// moved returns a layout with the cut that many units further out.
func (c cut) moved(l grid.Layout, units int) grid.Layout {
	switch c.state {
	case ofActions:
		l.Reach *= math.Pow(reachStep, float64(units))
	case ofImpulses:
		l.ImpulseRate *= math.Pow(reachStep, float64(units))
	case ofShocks:
		l.Order += units
	case ofInteger: // each unit doubles the window
		l.Windows = slices.Clone(l.Windows)
		window := &l.Windows[c.regime]
		window[c.side] += float64(2*c.side-1) * (window[1] - window[0]) * float64(int(1)<<units-1)
	default:
		l.Spacings = slices.Clone(l.Spacings)
		for _, m := range c.members() {
			l.Spacings[m.state].Span[m.side] += float64(units * (2*m.side - 1))
		}
	}
	return l
}

// A truncation is a box with the pilot solve on it, and the error that its cuts leave.
type truncation struct {
	layout grid.Layout
	pilot  *solution // nil if nothing is cut
	source source
}

// A cutHistory is what the moves of one cut have shown.
type cutHistory struct {
	cut
	changes []float64 // that each move made, as a share of the scale
	sizes   []float64 // of the first group, after each move
	left    source    // the error that the cut leaves
	rise    float64   // of the first value, in the last move
	noise   float64   // if positive, the change below which pilots cannot tell two boxes apart
	beyond  distances // the error that it left when it was last looked beyond; nil after a move
	units   int       // of the last move
	settled bool      // it can move no further
}

// truncate moves every cut outward until moving it further no longer changes the answer.
func (r *refinement) truncate(ctx context.Context, l grid.Layout) (t truncation, err error) {
	t, cuts := truncation{layout: l, source: source{name: Truncation}}, r.cuts()
	if len(cuts) == 0 {
		return t, nil
	}
	if t.pilot, err = r.solve(ctx, r.pilot(l), Level{Rough: true}, nil); err != nil {
		return t, err
	}
	if t.pilot.grid().Stencil.Surrogate && cuts[0].state == ofActions {
		cuts = append(cuts[1:], cuts[0]) // beside a near cut of a state, such an action gambles as far as it may
	}
	histories := make([]cutHistory, len(cuts))
	for k, c := range cuts {
		histories[k].cut = c
	}
	wanted := cutShare * r.Tol / float64(len(cuts))
	// Each cut moves until it is quiet. A move by another may change that, so all are then asked again.
	for k, asked := 0, 0; asked < len(cuts); k = (k + 1) % len(cuts) {
		h := &histories[k]
		for asked++; !h.settled; asked = 1 {
			next, err := r.advance(ctx, h, t, wanted)
			if err != nil {
				return t, err
			}
			if wanted = max(wanted, h.noise); next == nil {
				break
			}
			t.layout, t.pilot = h.moved(t.layout, h.units), next
		}
	}
	for _, h := range histories {
		t.source.errors, t.source.pairs = t.source.errors.plus(h.left.errors), append(t.source.pairs, h.left.pairs...)
	}
	return t, nil
}

func (r *refinement) trusted(s *solution) bool { return s.Gap <= trustedGap*r.Tol*s.scales[0] }

// blurs reports whether a solution's own gap may account for a change, which is a share of its scale.
func (r *refinement) blurs(s *solution, change float64) bool {
	return !r.trusted(s) && !(s.Gap <= change*s.scales[0])
}

// advance tries a cut one unit further out. It returns the solution at the place worth moving to, if any.
func (r *refinement) advance(ctx context.Context, h *cutHistory, t truncation, wanted float64) (*solution, error) {
	next, moved, err := r.perturb(ctx, t.pilot, r.pilot(h.moved(t.layout, 1)))
	if err != nil {
		return nil, err
	}
	change, decay, least := next.worst(moved), firstDecay, leastDecay
	if h.state == ofImpulses {
		decay, least = 1.0/reachStep, 1.0/reachStep
	}
	if len(r.Stops()) > 0 && change < slackShare*wanted && h.state >= 0 && r.Horizon == 0 {
		change = r.norm().coreChange(next, t.pilot) // probes that stop say nothing of where stopping should end
	}
	if n := len(h.changes); n > 0 && change > 0 {
		decay = min(max(math.Pow(change/h.changes[n-1], 1/float64(h.units)), least), mostDecay)
	}
	h.left = source{errors: moved.times(1 / (1 - decay)), pairs: []pair{{t.pilot.raw(), next.raw(), 1 / (1 - decay)}}} // all changes to come
	units, rise := 1, next.values[0][0]-t.pilot.values[0][0]
	if n := len(h.changes); n > 0 && next.grid().Stencil.Surrogate && rise*h.rise < 0 && decay > firstDecay {
		// The search for actions leaves a noise of its own, and the changes have sunk into it.
		h.left.errors, h.left.pairs[0].factor, h.settled, h.noise = moved, 1, true, change
		return nil, nil
	}
	if h.rise = rise; change/(1-decay) <= wanted {
		if h.beyond != nil { // it has not moved since, and another cut's move hides no plateau
			h.left.errors.raise(h.beyond)
			return nil, nil
		}
		if next, units = r.lookBeyond(ctx, h, t, wanted); next == nil {
			h.beyond = h.left.errors
			return nil, ctx.Err()
		}
		change = next.worst(r.norm().distance(next.samples, t.pilot.samples))
	}
	h.changes, h.sizes, h.units, h.beyond = append(h.changes, change), append(h.sizes, next.scales[0]), units, nil
	lost := r.blurs(next, change)
	h.settled = lost || len(h.changes) == maxMoves || h.state < 0 && h.state != ofInteger && len(h.changes) == maxReachMoves ||
		r.atLimit(h.cut, h.moved(t.layout, units+1))
	if h.state == ofImpulses {
		if err := r.gainingLoop(h, next); err != nil {
			return nil, err
		}
	} else if h.state != ofShocks && (h.settled || len(h.changes) >= patientMoves) {
		if err := r.runaway(h); err != nil {
			r.ranAway = true
			return nil, err
		}
	}
	if h.settled && len(h.changes) > 1 && !(change < mostDecay*h.changes[len(h.changes)-2]) && change > wanted {
		h.left.errors = moved.times(math.Inf(1)) // the changes do not shrink, so nothing is known of their sum
	}
	if lost {
		return nil, nil
	}
	// Changes that fall steadily tell how far there is to go.
	if len(h.changes) > 2 && decay < steadyDecay && !h.settled && units == 1 && h.state >= ofActions {
		if units := min(int(math.Log(wanted/change)/math.Log(decay)), longestMove); units > 1 {
			if far, _, err := r.perturb(ctx, t.pilot, r.pilot(h.moved(t.layout, units))); err == nil && r.trusted(far) {
				h.units, next = units, far
			}
		}
	}
	return next, nil
}

// lookBeyond checks a cut whose next move is quiet. That can be a plateau, so it solves further out, and wherever the
// expressions show something that no box has held yet. It returns the first solution that differs, and its distance in units.
// What cannot be computed that far out says nothing.
func (r *refinement) lookBeyond(ctx context.Context, h *cutHistory, t truncation, wanted float64) (*solution, int) {
	var places []int
	if h.state >= 0 {
		var stake float64
		for _, m := range h.members() {
			own, largest := r.unseen(m, t, wanted)
			places, stake = append(places, own...), max(stake, largest)
		}
		if places == nil && t.pilot.sizes[0] == 0 {
			h.left.errors[0] = min(stake, wanted*t.pilot.scales[0]) // all that a value of 0 can still gain
		}
	}
	switch {
	case h.state == ofImpulses || h.state == ofShocks:
	case !r.confined() && h.with == 0: // otherwise the first cut already lay beyond where the process is likely to get in time
		places = append(places, plateau)
	}
	slices.Sort(places)
	for _, units := range slices.Compact(places) {
		far, moved, err := r.perturb(ctx, t.pilot, r.pilot(h.moved(t.layout, units)))
		switch {
		case err != nil || r.blurs(far, far.worst(moved)):
		case far.worst(moved) > wanted:
			return far, units
		default:
			h.left.errors.raise(moved)
		}
	}
	return nil, 0
}

// atLimit reports whether a layout takes a cut further than can be afforded.
func (r *refinement) atLimit(c cut, l grid.Layout) bool {
	return c.state == ofShocks && r.Outcomes(l.Order) > mostOutcomes ||
		c.state == ofInteger && l.Windows[c.regime][1]-l.Windows[c.regime][0] >= problem.MaxIntegers
}

// gainingLoop reports a fault if the value has twice grown in proportion to the rate of impulses.
func (r *refinement) gainingLoop(h *cutHistory, s *solution) error {
	n := len(h.changes)
	grew := func(k int) bool { return h.changes[k]*h.sizes[k] > reachStep/2*h.changes[k-1]*h.sizes[k-1] }
	if n < 3 || !grew(n-1) || !grew(n-2) {
		return nil
	}
	return r.Fault(s.busiest.Key, "the value is not finite: the impulse %s is part of a loop that takes no time and gains on each "+
		"round, without end; check the sign of its amount, which is a %s", s.busiest.Name, map[float64]string{1: "cost", -1: "reward"}[r.Sign])
}

// patientMoves is the number of moves after which changes that do not shrink show the value to be infinite.
const patientMoves = 12

// runaway reports a fault if the last moves of a cut changed the answer no less each time.
func (r *refinement) runaway(h *cutHistory) error {
	const (
		fewest         = 4
		steady, longer = 0.97, 0.95 // the least ratios of a change to the one before, and to one from half the moves ago
		small          = 1e-3       // a change, as a share of the scale
	)
	n := len(h.changes)
	if n < fewest {
		return nil
	}
	step := func(k int) float64 { return h.changes[k] * h.sizes[k] }
	if step(n-1) < steady*step(n-2) || step(n-2) < steady*step(n-3) || step(n-1) < longer*step(n/2) || h.changes[n-1] < small {
		return nil
	}
	if h.state == ofActions {
		return r.Fault("actions", "the value is not finite: it grows without bound as an unbounded action does")
	}
	name := r.stateName(h.state)
	if h.state == ofInteger {
		name = r.Regimes[h.regime].Var.Name
	}
	if r.Average {
		return r.Fault("states."+name, "the long-run average is not finite: it grows without bound as the range of %s is widened, "+
			"for no policy keeps the process from drifting off", name)
	}
	if r.Law && math.Abs(h.sizes[n-1]-h.sizes[n-2]) < small*h.sizes[n-1] {
		return r.Fault("states."+name, "a statistic has no finite answer: the optimal process drifts without bound in %s, "+
			"or its stationary law has too heavy a tail", name)
	}
	return r.Fault("states."+name, "the value is not finite: it grows without bound as the range of %s is widened, "+
		"because the discount is too small for how fast the payoff grows", name)
}

// recheckUnits is how much wider the box is on which the cuts are checked again.
const recheckUnits = 2

// errNarrowBox reports that finer grids get further than the pilots did.
var errNarrowBox = errors.New("the box is too small")

// recheckCuts solves an early level of the sequence again in a wider box. A pilot can miss that the process gets to a cut: its long
// cells leave no chance of moving against a drift, and blur what there is to gain.
func (c *convergence) recheckCuts(ctx context.Context) error {
	base := c.levels[min(len(c.levels)-1-c.sequence.lag, c.sequence.lag+2)]
	l := base.grid().Layout
	l.Spacings, l.Cells = slices.Clone(l.Spacings), slices.Clone(l.Cells)
	for i, s := range base.grid().Layout.Spacings {
		perUnit := float64(l.Cells[i]) / (s.Span[1] - s.Span[0])
		more := l.Stride * int(math.Ceil(recheckUnits*perUnit/float64(l.Stride))) // so that the nodes stay in place
		for side := range 2 {
			if s.Open(side) && c.fixed[i] == 0 {
				l.Spacings[i].Span[side] += float64((2*side-1)*more) / perUnit
				l.Cells[i] += more
			}
		}
	}
	if c.confined() || c.Even > 0 || slices.Equal(l.Cells, base.grid().Layout.Cells) || base.grid().Stencil.Surrogate {
		return nil
	}
	wider, err := c.solve(ctx, l, Level{Rough: true}, nil) // the base says nothing of the new nodes
	if exhausted(ctx, err).reason != "" {
		return err
	}
	if err != nil || !c.trusted(wider) {
		return ctx.Err() // what cannot be computed that far out says nothing
	}
	moved := c.norm().distance(wider.samples, base.samples)
	cuts := &c.sources[slices.IndexFunc(c.sources, func(s source) bool { return s.name == Truncation })]
	cuts.errors.raise(moved)
	cuts.pairs = append(cuts.pairs, pair{base.raw(), wider.raw(), 1})
	if c.finest().worst(moved) > narrowShare*c.Tol && c.widenings < maxWidenings {
		return errNarrowBox
	}
	return nil
}

// A box whose cuts leave more than narrowShare of the tolerance is widened, and the sequence begun again, up to maxWidenings times.
const narrowShare, maxWidenings = 0.3, 3
