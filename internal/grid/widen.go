package grid

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A cut is one place where something unbounded is cut short: an end of a state's range, or, as state -1, the actions.
type cut struct{ state, side int }

func endless(a gibbs.Action) bool {
	return a.Kind == gibbs.Interval && (a.Lo.Is(math.Inf(-1)) || a.Hi.Is(math.Inf(1)))
}

// confined reports whether the dynamics tell how far the process can get: it has a horizon, and no unbounded action.
func (m *Model) confined() bool { return m.Horizon > 0 && !slices.ContainsFunc(m.Actions, endless) }

func (r *refinement) cuts() (cuts []cut) {
	if slices.ContainsFunc(r.Actions, endless) {
		cuts = append(cuts, cut{state: -1})
	}
	for i, s := range r.States {
		for side, end := range s.Ends {
			if end.Kind == problem.Open {
				cuts = append(cuts, cut{i, side})
			}
		}
	}
	return cuts
}

// moved returns the layout with a cut that many units further out.
func (l layout) moved(c cut, units int) layout {
	if c.state < 0 {
		l.reach *= math.Pow(reachStep, float64(units))
		return l
	}
	l.rulers = slices.Clone(l.rulers)
	l.rulers[c.state].span[c.side] += float64(units * (2*c.side - 1))
	return l
}

// A frontier is the history of one cut.
type frontier struct {
	cut
	changes []float64 // that each move made, as a share of the scale
	sizes   []float64 // of the first group, after each move
	errors  []float64 // that the cut leaves, by group
	stride  int       // units of the last move
	settled bool      // it can move no further
}

// widen moves every cut outward until moving it further no longer changes the answer, and records what error is left.
func (r *refinement) widen(ctx context.Context, l layout) (layout, error) {
	cuts := r.cuts()
	if len(cuts) == 0 {
		return l, nil
	}
	here, err := r.try(ctx, r.scouting(l), Level{Rough: true})
	if err != nil {
		return l, err
	}
	if here.chain.stencil.guided && cuts[0].state < 0 {
		cuts = append(cuts[1:], cuts[0]) // beside a near cut of a state, such an action gambles as far as it may
	}
	frontiers := make([]frontier, len(cuts))
	for k, c := range cuts {
		frontiers[k].cut = c
	}
	wanted := 0.1 * r.Tol / float64(len(cuts))
	// Each cut moves until it is quiet. A move by another may change that, so all are then asked again.
	for k, asked := 0, 0; asked < len(cuts); k = (k + 1) % len(cuts) {
		f := &frontiers[k]
		for asked++; !f.settled; asked = 1 {
			next, err := r.advance(ctx, f, l, here, wanted)
			if err != nil {
				return l, err
			}
			if next == nil {
				break
			}
			l, here = l.moved(f.cut, f.stride), next
		}
	}
	r.last = here
	for _, f := range frontiers {
		r.cut = sum(r.cut, f.errors)
	}
	if here.worst(r.cut) > r.Tol/2 {
		r.short = "the answer still depends on where an unbounded range is cut"
	}
	return l, nil
}

// maxMoves takes a cut out by a factor of 1e12 or more.
const maxMoves = 30

// advance tries a cut one unit further out. It returns the outcome at the place worth moving to, if any.
func (r *refinement) advance(ctx context.Context, f *frontier, l layout, here *sheet, wanted float64) (*sheet, error) {
	look := func(units int) (*sheet, error) {
		r.last = here
		return r.try(ctx, r.scouting(l.moved(f.cut, units)), Level{Rough: true})
	}
	trusted := func(s *sheet) bool { return s.Gap <= 0.3*r.Tol*s.scales[0] }
	next, err := look(1)
	if err != nil {
		return nil, err
	}
	f.errors = r.gauge().distance(next.reading, here.reading)
	change, decay := next.worst(f.errors), 0.5
	if r.Stop != nil && r.Horizon == 0 && change < 1e-3*wanted && f.state >= 0 {
		change = r.gauge().coreChange(next, here) // probes that stop say nothing of where stopping should end
	}
	if n := len(f.changes); n > 0 {
		decay = min(max(math.Pow(change/f.changes[n-1], 1/float64(f.stride)), 0.2), 0.95)
	}
	for k := range f.errors {
		f.errors[k] /= 1 - decay // the sum of all the changes to come
	}
	if change/(1-decay) <= wanted {
		if r.confined() {
			return nil, nil // the first cut already lay beyond where the process can get in time
		}
		// A quiet step can be a plateau, so look well beyond it. What cannot be computed that far out says nothing.
		far, err := look(3)
		if err != nil || !trusted(far) {
			return nil, ctx.Err()
		}
		distances := r.gauge().distance(far.reading, here.reading)
		if far.worst(distances) <= wanted {
			for k, d := range distances {
				f.errors[k] = max(f.errors[k], d)
			}
			return nil, nil
		}
	}
	f.changes, f.sizes = append(f.changes, change), append(f.sizes, next.scales[0])
	lost := !trusted(next) && next.Gap > change*next.scales[0]
	if f.settled = lost || len(f.changes) == maxMoves || f.state < 0 && len(f.changes) == maxMoves/3; f.settled || len(f.changes) >= 12 {
		if err := r.runaway(f, next); err != nil {
			return nil, err
		}
	}
	if lost {
		return nil, nil
	}
	// Changes that fall steadily tell how far there is to go.
	if f.stride = 1; len(f.changes) > 2 && decay < 0.8 && !f.settled {
		if stride := min(int(math.Log(wanted/change)/math.Log(decay)), 4); stride > 1 {
			if far, err := look(stride); err == nil && trusted(far) {
				f.stride, next = stride, far
			}
		}
	}
	return next, nil
}

// runaway reports a fault if the last moves of a cut changed the answer no less each time.
func (r *refinement) runaway(f *frontier, s *sheet) error {
	n := len(f.changes)
	if n < 4 {
		return nil
	}
	step := func(k int) float64 { return f.changes[k] * f.sizes[k] }
	if step(n-1) < 0.97*step(n-2) || step(n-2) < 0.97*step(n-3) || step(n-1) < 0.95*step(n/2) || f.changes[n-1] < 1e-3 {
		return nil
	}
	if f.state < 0 {
		return r.Fault("actions", "the value is not finite: it grows without bound as an unbounded action does")
	}
	name := r.stateName(f.state)
	if len(s.Numbers) > 0 && math.Abs(f.sizes[n-1]-f.sizes[n-2]) < 1e-3*f.sizes[n-1] {
		return r.Fault("states."+name, "--mean has no finite answer: the optimal process drifts without bound in %s, "+
			"or its stationary law has too heavy a tail", name)
	}
	return r.Fault("states."+name, "the value is not finite: it grows without bound as the range of %s is widened, "+
		"because the discount is too small for how fast the payoff grows", name)
}
