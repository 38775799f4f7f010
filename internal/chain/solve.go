package chain

import (
	"context"
	"errors"
	"math"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A Goal says how well to solve.
type Goal struct {
	Tau   float64
	Gap   float64 // the distance wanted from the optimum, at every state
	Share float64 // the same as a share of the largest absolute value; the greater of the two counts
	Guess bool    // a rough answer will only start a finer grid, so it may stop at a step much smaller than its first
	Rough bool    // an estimate will do: skip the proof

	// MoreSteps raises the limit on steps, for a chain that has no coarser version to start from.
	MoreSteps int

	// Progress, if set, hears the estimated distance from the optimum before each step.
	Progress func(step int, distance float64)
}

// An Outcome says how well a chain was solved.
type Outcome struct {
	Gap     float64 // the distance from the optimum: a bound if Proven, and otherwise an estimate
	Proven  bool
	Steps   int
	Stalled bool // rounding, or the limit on steps, kept Gap above the goal
}

// An Infinite error reports that the optimum is not finite.
type Infinite struct {
	Where string  // a state with no finite value
	Sign  float64 // of the cost there
}

func (e *Infinite) Error() string { return "the value is not finite at " + e.Where }

// ErrNaN reports that arithmetic broke down although the model's own expressions did not.
var ErrNaN = errors.New("the solver met a value that is not a number")

// maxSteps is far above the 3 to 30 steps that are usual, for the chains on which news travels one state a step.
const maxSteps = 2000

// A Solver finds optimal values. It keeps its scratch space between calls. The zero Solver is ready to use.
type Solver struct {
	residual []float64
}

// Solve turns the value field v into the optimum of c, by full mirror steps. That is Newton's method on the Bellman
// equation. Unless the goal is Rough, the current policy of c is then the Gibbs policy of v, or of a field within Gap.
// If ctx ends first, the outcome describes v as it stands.
func (s *Solver) Solve(ctx context.Context, c Chain, v []float64, goal Goal) (Outcome, error) {
	if len(s.residual) != len(v) {
		s.residual = vec.Make[float64](len(v))
	}
	policy := Policy{Field: v, Temperature: goal.Tau}
	floors := c.Floors()
	var pace pace
	var first float64 // change
	for step := 0; ; step++ {
		least, most := vec.Range(v)
		size := max(-least, most)
		want := max(goal.Gap, goal.Share*size)
		lo, hi, err := c.Improve(policy, Averages{Tau: goal.Tau, Residual: s.residual, Damping: damping(size)})
		if err != nil {
			return Outcome{Gap: math.Inf(1)}, err
		}
		residual := max(-lo, hi, 0)
		if math.IsNaN(residual + size) {
			return Outcome{Gap: math.Inf(1)}, ErrNaN
		}
		pace.observe(size, residual)
		pace.mark(v)
		if pace.diverges() {
			return Outcome{Gap: math.Inf(1)}, infinite(c, v)
		}

		out := Outcome{Gap: floors.bound(residual, most), Proven: true, Steps: step}
		if math.IsInf(out.Gap, 1) {
			out.Gap, out.Proven = pace.distance(), false
		}
		stalled := pace.stalled() || step == maxSteps+goal.MoreSteps
		switch {
		case pace.leaping() && !out.Proven && !stalled:
		case out.Gap <= want && (out.Proven || goal.Rough):
			return out, nil
		case stalled || !out.Proven && out.Gap <= want*pace.margin():
			if !goal.Rough {
				if out, err = s.enclose(ctx, c, v, goal.Tau, residual, want, out); err != nil {
					return out, err
				}
			}
			if out.Stalled = out.Gap > want; !out.Stalled || stalled || !pace.retry() {
				return out, nil
			}
			continue
		}
		if goal.Progress != nil {
			goal.Progress(step, out.Gap)
		}
		if err := ctx.Err(); err != nil {
			return out, err
		}

		if !out.Proven {
			want *= pace.margin()
		}
		change, err := c.Evaluate(ctx, v, s.residual, Accuracy{Tol: pace.forcing(want / out.Gap)})
		if err != nil {
			return Outcome{Gap: out.Gap, Steps: step}, err
		}
		if sweeper, ok := c.(Sweeper); ok && change > want {
			sweeper.Sweep(v, goal.Tau)
		}
		policy.Step(goal.Tau, goal.Tau, v)
		pace.moved(change)
		if step == 0 {
			first = change
		} else if goal.Guess {
			want = max(want, min(0.3*first, 30*want))
		}
		if goal.Rough && change <= want && change > 0 && !pace.leaping() {
			return Outcome{Gap: change, Steps: step + 1}, nil
		}
	}
}

// damping keeps one step within ten times the size of the field.
func damping(size float64) float64 {
	if size == 0 {
		size = 1
	}
	return 0.1 / size
}

// infinite blames the state with the largest absolute value.
func infinite(c Chain, v []float64) error {
	worst := 0
	for i, x := range v {
		if math.Abs(x) > math.Abs(v[worst]) {
			worst = i
		}
	}
	return &Infinite{c.Describe(worst), math.Copysign(1, v[worst])}
}
