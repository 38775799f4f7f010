// Package coeff reads the coefficients of a problem: their values at points, and bounds on them over boxes.
package coeff

import (
	"math"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
)

// MaxStates is the most continuous states that a Box has.
const MaxStates = 4

// A Reader is a problem with what has been compiled and bounded for it so far. It is safe for concurrent use.
type Reader struct {
	*problem.Problem
	programs sync.Map // from *expr.Node to its *expr.Program over a point
	bounds   sync.Map // from a Box to its *Bounds
}

// Machine returns an evaluator of n, whose inputs are the variables of a point.
func (r *Reader) Machine(n *expr.Node) *expr.Machine {
	program, ok := r.programs.Load(n)
	if !ok {
		program, _ = r.programs.LoadOrStore(n, expr.Compile(expr.Varying(r.Vars()...), []*expr.Node{n}))
	}
	return program.(*expr.Program).Machine()
}

// At evaluates n at points, given as one column for each variable.
func (r *Reader) At(n *expr.Node, points [][]float64) []float64 {
	return sample.Run(r.Machine(n), points, 1)[0]
}

// Medians returns the typical size of expressions of the states and actions over some points, or 0 where they have none.
func (r *Reader) Medians(points [][]float64, of ...*expr.Node) []float64 {
	medians, vars := make([]float64, len(of)), r.Vars()
	if len(points[0]) == 0 {
		return medians
	}
	columns := slices.Concat(points, sample.NewSequence(len(points[0])).Apart().Actions(r.Actions, vars, points))
	for k, values := range sample.Evaluate(append(vars, r.ActionVars()...), columns, of...) {
		if values = slices.DeleteFunc(values, func(x float64) bool { return !Finite(x) }); len(values) > 0 {
			slices.Sort(values)
			medians[k] = values[len(values)/2]
		}
	}
	return medians
}

// Finite reports whether x is a number, and not infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// A Box is a range for each state.
type Box [MaxStates][2]float64

// Ranges returns the whole box of the problem, whose ends may be infinite.
func (r *Reader) Ranges() (box Box) {
	for i, s := range r.States {
		box[i] = s.Range
	}
	return box
}

// Bounds hold over a box, at all times and for all actions.
type Bounds struct {
	Discount, Cost  float64 // least
	MostDiscount    float64
	Variance, Speed []float64 // by state: the least σ², and the greatest |drift|
}

// Bounds encloses the coefficients by interval arithmetic.
func (r *Reader) Bounds(box Box) *Bounds {
	if b, ok := r.bounds.Load(box); ok {
		return b.(*Bounds)
	}
	least := r.Least(box)
	b := &Bounds{Discount: least(r.Discount), Cost: least(r.Running), MostDiscount: -least(r.Discount.Neg())}
	if r.Moving() || r.Recursion != nil {
		b.Cost = math.Inf(-1) // the running cost is not all that is paid
	}
	for i, s := range r.States {
		b.Variance = append(b.Variance, least(r.Covariance(i, i)))
		b.Speed = append(b.Speed, max(-least(s.Drift), -least(s.Drift.Neg())))
	}
	r.bounds.Store(box, b)
	return b
}

// Least returns a function that bounds an expression from below over a box, all times, all regimes and all actions.
func (r *Reader) Least(box Box) func(*expr.Node) float64 {
	return func(n *expr.Node) float64 { return r.LeastIn(n, box[:]) }
}

// ExplainNaN names the expression that is not a finite number at a point, for some available action.
func (r *Reader) ExplainNaN(point []float64) error {
	if err := r.Explain(point, nil); err != nil {
		return err
	}
	const tries = 64
	columns := make([][]float64, len(point))
	for i, x := range point {
		columns[i] = slices.Repeat([]float64{x}, tries)
	}
	actions := sample.NewSequence(tries).Actions(r.Actions, r.Vars(), columns)
	for k := range tries {
		if err := r.Explain(point, sample.Row(actions, k)); err != nil {
			return err
		}
	}
	return r.Fault("running", "no action has a finite cost at %s", r.Describe(point))
}

// Unbounded reports whether an action's range has an infinite end.
func Unbounded(a gibbs.Action) bool {
	return a.Kind == gibbs.Interval && (a.Lo.Is(math.Inf(-1)) || a.Hi.Is(math.Inf(1)))
}
