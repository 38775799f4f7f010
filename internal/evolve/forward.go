package evolve

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Trace holds every step of a solve with a horizon. A law is carried forward by the transposes of those same steps.
type Trace struct {
	marches []*legs // the second, if there is one, has every other time
}

// legs are what a march has done, from the horizon back to 0.
type legs []Leg

// A Leg is a step in time, or one of the things that happen on a date.
type Leg struct {
	Time     float64
	now      float64   // at which the coefficients of a step are read
	duration float64   // 0 unless it is a step
	value    []float64 // at the start of a step, or after a move
	later    []float64 // at the end of a step
	move     int       // an event, anyImpulse or noMove
	stops    []bool    // by node; nil unless the leg is a moment of stopping
}

// The moves of a leg that are no event.
const (
	anyImpulse = -1 - iota
	noMove
)

// begin adds a march that ends in a value, and returns its legs. A nil trace keeps none.
func (t *Trace) begin(horizon float64, value []float64) *legs {
	if t == nil {
		return nil
	}
	t.marches = append(t.marches, &legs{{Time: horizon, now: horizon, value: slices.Clone(value), move: noMove}})
	return t.marches[len(t.marches)-1]
}

// Reset empties a trace, which may be nil.
func (t *Trace) Reset() {
	if t != nil {
		t.marches = nil
	}
}

func (l *legs) addStep(time, now, duration float64, value, later []float64) {
	if l == nil {
		return
	}
	if last := (*l)[len(*l)-1].value; slices.Equal(last, later) {
		later = last
	} else {
		later = slices.Clone(later)
	}
	*l = append(*l, Leg{Time: time, now: now, duration: duration, value: slices.Clone(value), later: later, move: noMove})
}

func (l *legs) addMove(time float64, move int, after []float64) {
	if l != nil {
		*l = append(*l, Leg{Time: time, now: time, value: slices.Clone(after), move: move})
	}
}

// addStopping lets the players stop, and records where that changes the value.
func (l *legs) addStopping(time float64, v []float64, stop func()) {
	if l == nil {
		stop()
		return
	}
	leg := Leg{Time: time, now: time, value: slices.Clone(v), move: noMove, stops: make([]bool, len(v))}
	stop()
	for node, x := range leg.value {
		leg.stops[node] = x != v[node]
	}
	*l = append(*l, leg)
}

// Marches returns how many the trace has. With two, twice a figure of the first less that of the second is of second order in time.
func (t *Trace) Marches() int { return len(t.marches) }

// Steps returns those of the first march, from the horizon back to 0.
func (t *Trace) Steps() []Leg {
	return slices.DeleteFunc(slices.Clone(*t.marches[0]), func(l Leg) bool { return l.duration == 0 })
}

// A Carrier takes laws forward on one grid.
type Carrier struct {
	*grid.Grid
	Tau   float64
	entry []float64 // the law of newcomers; nil if there are none
	chain *grid.Chain
	leg   Leg

	residual []float64
	entering []float64 // where newcomers are at the end of the step; nil until needed
}

// NewCarrier returns one for the policy of a temperature.
func NewCarrier(g *grid.Grid, tau float64) *Carrier {
	c := &Carrier{Grid: g, Tau: tau, residual: vec.Make[float64](g.Mesh.Size())}
	if g.Renewed {
		c.entry = StartingLaw(g)
	}
	return c
}

// Follow carries a law along one march of a trace. It visits the law at each time, before any events there.
func (c *Carrier) Follow(ctx context.Context, t *Trace, march int, mass []float64, visit func(time float64, law *Law) error) error {
	legs, visited := *t.marches[march], -1.0
	mass = slices.Clone(mass)
	for k, leg := range slices.Backward(legs) {
		law, err := c.Turn(leg, mass)
		if err == nil && leg.duration == 0 { // actions are those of the next step
			next := legs[k]
			for j := k; j >= 0 && next.duration == 0; j-- {
				next = legs[j]
			}
			law.policy.Field, law.chain = next.value, c.Chain(grid.Equation{Source: firstOf(next.later, next.value)})
		}
		if err == nil && leg.Time > visited {
			visited, err = leg.Time, visit(leg.Time, law)
		}
		if err == nil {
			mass, err = c.Carry(ctx, mass)
		}
		if err != nil {
			return err
		}
	}
	return c.MoveTo(0)
}

func firstOf(a, b []float64) []float64 {
	if a != nil {
		return a
	}
	return b
}

// Turn makes the policy that of a leg, and returns some masses as the law at its start.
func (c *Carrier) Turn(leg Leg, mass []float64) (*Law, error) {
	if err := c.MoveTo(leg.now); err != nil {
		return nil, err
	}
	law := &Law{Mass: slices.Clone(mass), policy: chain.Policy{Field: leg.value, Temperature: c.Tau}}
	c.leg, c.entering = leg, nil
	dropFixed(c.Grid, law.Mass)
	if normalize(law.Mass); leg.duration == 0 {
		return law, nil
	}
	e := grid.Equation{Source: leg.later, Undiscounted: true, Forward: true}
	if !c.Discrete {
		e.Shift = 1 / leg.duration
	}
	c.chain = c.Chain(e)
	_, _, err := c.chain.Improve(law.policy, chain.Averages{Tau: c.Tau, Residual: c.residual})
	law.chain, law.current = c.chain, true
	dropStopped(c.Grid, law.Mass)
	normalize(law.Mass)
	return law, err
}

// Carry returns where some masses are at the end of the latest leg.
func (c *Carrier) Carry(ctx context.Context, mass []float64) (later []float64, err error) {
	total := floats.Sum(mass)
	switch leg := c.leg; {
	case leg.duration > 0:
		if later, err = c.step(ctx, mass); c.Death > 0 && err == nil {
			floats.Scale(c.survival(), later)
		}
	case leg.move == anyImpulse:
		later, err = c.AfterImpulses(leg.value, mass)
	case leg.move != noMove:
		later, err = c.AfterEvent(leg.move, leg.value, mass)
	default:
		later = slices.Clone(mass)
		for node, stops := range leg.stops {
			if stops {
				later[node] = 0
			}
		}
	}
	if err != nil || c.entry == nil {
		return later, err
	}
	if c.entering == nil {
		if c.entering = slices.Clone(c.entry); c.leg.duration > 0 && !c.Discrete { // they arrive all through the step
			if c.entering, err = c.step(ctx, c.entry); err != nil {
				return nil, err
			}
		}
		normalize(c.entering)
	}
	vec.Axpy(later, total-floats.Sum(later), c.entering)
	return later, nil
}

func (c *Carrier) survival() float64 { return max(1-c.Death*c.leg.duration, 0) }

// step is Carry for a step in time, with no death and no entry.
func (c *Carrier) step(ctx context.Context, mass []float64) ([]float64, error) {
	spent := slices.Clone(mass)
	if dropFixed(c.Grid, spent); !c.Discrete || len(c.Impulses) > 0 {
		arriving := spent
		spent = make([]float64, len(mass))
		if _, err := c.chain.Evaluate(ctx, spent, arriving, chain.Accuracy{Tol: occupancyTol, Transpose: true}); err != nil {
			return nil, err
		}
		floats.Scale(1/c.leg.duration, spent)
	}
	if dropStopped(c.Grid, spent); c.Discrete {
		return c.chain.Advance(spent), nil
	}
	return spent, nil
}

// Expect is the transpose of Carry for a step in time, up to a constant: it returns the mean of a field at the step's end.
func (c *Carrier) Expect(ctx context.Context, field []float64) ([]float64, error) {
	later := slices.Clone(field)
	if c.entry != nil {
		raise(later, -floats.Dot(later, c.entry))
	}
	if floats.Scale(c.survival()/c.leg.duration, later); c.Discrete {
		later = c.chain.Expect(later)
	}
	if dropStopped(c.Grid, later); c.Discrete && len(c.Impulses) == 0 {
		return later, nil
	}
	mean := make([]float64, len(field))
	_, err := c.chain.Evaluate(ctx, mean, later, chain.Accuracy{Tol: occupancyTol})
	return mean, err
}

func dropFixed(g *grid.Grid, mass []float64) {
	for node, fixed := range g.Fixed {
		if fixed {
			mass[node] = 0
		}
	}
}

// dropStopped takes out the masses where the process is over, or the current policy stops.
func dropStopped(g *grid.Grid, mass []float64) {
	dropFixed(g, mass)
	for node, advantage := range g.Stopping() {
		if advantage > 0 {
			mass[node] = 0
		}
	}
}
