package evolve

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

// ErrUnsettled reports that the equations of a stencil that is not monotone could not be solved.
var ErrUnsettled = errors.New("the iteration on a scheme that is not monotone did not settle")

const (
	// correctionTol is the accuracy of each linear solve. The matrix is only near the Jacobian, so more would be wasted.
	correctionTol  = 0.1
	maxCorrections = 120
	// Steps are mixed once they change no value by more than mixedChange of itself.
	mixedChange = 0.1
	// Each step is one in pseudo-time. Its rate is that at which the process crosses the core, and falls with the change once
	// that is below slowChange. Around an origin, where nothing else moves, it stays above restRate of that.
	slowChange, restRate = 0.03, 0.2
	// A step that still changes a value by divergedChange times itself, after the first few, shows that they diverge.
	divergedChange = 1e4
	// Outside the core a change counts for farShare of itself.
	farShare = 0.03
	// leastScale keeps a field of zeros from being divided by.
	leastScale = 1e-100
	// The iteration cycles if in cycleSteps it travels more than cycleTravel of the way that it did in those before, but
	// gets less than cycleNet of that way from where it was. It may end there if it travels less than cycleSlack times the goal.
	cycleSteps, cycleTravel, cycleNet, cycleSlack = 8, 0.5, 0.3, 100
)

// A corrector solves the stationary equation of a stencil that is not monotone. Each step is one of policy iteration on the
// monotone part, with the rest taken from the present field, and Anderson mixing speeds the steps up.
//
// Where little or nothing fixes the level of the value, it solves for the value relative to that at an origin, as for a
// long-run average cost. The equation there then holds like any other. Pinning that node would leave a dimple instead,
// which drains away too slowly.
type corrector struct {
	*grid.Chain
	goal      chain.Goal
	v, before []float64 // the field, and that before the last step
	core      [][2]int  // its runs of nodes
	weights   []float64 // turn a change into a share of the value
	scale     float64   // below which a value counts as that size
	mixer     *linear.Mixer
	averages  chain.Averages
	crossing  float64

	origin              int     // -1 for none
	known               bool    // the value there is
	level, earlierLevel float64 // that value, after the last step and before it
	paid, free          []int   // the nodes on the cuts, if there is an origin
}

// corrected runs a corrector from a guess v.
func corrected(ctx context.Context, g *grid.Chain, v []float64, goal chain.Goal) (chain.Outcome, error) {
	n := len(v)
	c := &corrector{Chain: g, goal: goal, v: v, before: vec.Make[float64](n), weights: vec.Make[float64](n), crossing: g.CoreCrossing()}
	c.averages = chain.Averages{Tau: goal.Tau, Residual: vec.Make[float64](n), Provisional: true}
	c.mixer, c.core, c.origin = linear.NewMixer(c.weights, grid.MixedSteps), g.CoreRuns(), -1
	if !warm(g.Grid, v) {
		if err := c.start(ctx); err != nil {
			return chain.Outcome{}, err
		}
	}
	if c.origin, c.level = g.Origin(v, restRate*c.crossing); c.origin >= 0 {
		if c.known = !math.IsNaN(c.level); !c.known {
			c.level = v[c.origin]
		}
		c.paid, c.free = g.Cuts()
		c.earlierLevel = c.level
		raise(v, -v[c.origin])
	}
	want, last := max(goal.Local, goal.Share), math.Inf(1)
	travel, earlier, from := 0.0, math.Inf(1), slices.Clone(v)
	for k := range maxCorrections {
		c.Correct(v)
		if err := c.step(ctx, last); errors.Is(err, chain.ErrNaN) {
			break
		} else if err != nil {
			return chain.Outcome{}, err
		}
		change := c.distance(c.before)
		if k > cycleSteps && !(change < divergedChange) {
			break
		}
		if last <= mixedChange && !(change <= 1) { // mixing has gone astray
			copy(v, c.before)
			change = math.Inf(1)
		}
		left := max(change, last, math.Abs(c.level-c.earlierLevel)/(c.scale+math.Abs(c.level)))
		if last, travel = change, travel+change; k%cycleSteps == cycleSteps-1 {
			if last <= mixedChange && travel > cycleTravel*earlier && c.distance(from) < cycleNet*travel {
				if travel <= cycleSlack*want {
					left, want = max(left, travel), travel
				} else if c.DropUnsteady(v) > 0 {
					c.mixer.Forget()
				}
			}
			copy(from, v)
			earlier, travel = travel, 0
		}
		if left <= want && c.Searched().Deferred {
			c.averages.Provisional, last = false, mixedChange
		} else if left <= want {
			raise(v, c.level)
			return chain.Outcome{Gap: left * c.scale, Near: left * c.scale, Steps: k + 1}, nil
		}
	}
	return chain.Outcome{}, ErrUnsettled
}

// start takes a field of zeros toward the solution, by steps with no correction.
func (c *corrector) start(ctx context.Context) error {
	const mostSteps = 40
	for k, change := 0, math.Inf(1); k < mostSteps && change > mixedChange; k++ {
		c.SpreadSpeeds()
		if err := c.step(ctx, math.Inf(1)); err != nil {
			return err
		}
		c.weigh()
		change = c.distance(c.before)
	}
	return nil
}

// scaleOf returns the size below which a value counts as that size, when its error is judged.
func scaleOf(goal chain.Goal, size float64) float64 {
	if scale := goal.Gap / goal.Local; scale > 0 && scale < math.Inf(1) {
		return scale
	}
	const unknownShare = 0.1 // of the values at large
	return unknownShare*size + leastScale
}

// weigh sets the weights from the field.
func (c *corrector) weigh() {
	size := c.CoreSize(c.v)
	c.scale = scaleOf(c.goal, size+math.Abs(c.level))
	unit := c.scale
	if c.origin >= 0 {
		unit = min(unit, size+leastScale)
	}
	for i, x := range c.v {
		c.weights[i] = farShare / (unit + math.Abs(x))
	}
	for _, run := range c.core {
		for i := run[0]; i < run[1]; i++ {
			c.weights[i] /= farShare
		}
	}
}

// step takes one step, after one that changed the field by last.
func (c *corrector) step(ctx context.Context, last float64) error {
	v, residual := c.v, c.averages.Residual
	shift := c.crossing * min(1, last/slowChange)
	if c.origin >= 0 {
		shift = max(shift, restRate*c.crossing)
	}
	c.Chain = c.Grid.Chain(grid.Equation{Shift: shift, Inertial: true})
	if _, _, err := c.Improve(chain.Policy{Field: v, Temperature: c.averages.Tau}, c.averages); err != nil {
		return err
	}
	copy(c.before, v)
	if c.origin >= 0 {
		average := residual[c.origin]
		if !c.known {
			c.earlierLevel, c.level = c.level, average/c.Limits.Discount
		}
		raise(residual, -average)
		for _, i := range c.paid {
			residual[i] += average
		}
		for _, i := range c.free { // a discount of their own keeps them from being traps
			residual[i] -= restRate * c.crossing * v[i]
		}
	}
	if last > mixedChange {
		c.mixer.Forget()
		c.weigh()
	}
	c.mixer.Mix(v, residual)
	_, err := c.Evaluate(ctx, v, residual, chain.Accuracy{Tol: correctionTol})
	if c.origin >= 0 {
		raise(v, -v[c.origin])
	}
	return err
}

// distance returns the largest weighted distance of the field from another.
func (c *corrector) distance(other []float64) (most float64) {
	for i, w := range c.weights {
		if d := math.Abs(c.v[i]-other[i]) * w; !(d <= most) {
			most = max(most, d)
		}
	}
	return most
}

func raise(v []float64, by float64) {
	for i := range v {
		v[i] += by
	}
}
