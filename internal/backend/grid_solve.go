package backend

import (
	"context"
	"sync"

	"github.com/lehr-solver/lehr/internal/errorfield"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
)

// A GridSolution is a value on a grid. It is the first field of Result. A flow's iterate has the field of its policy second.
type GridSolution struct {
	ModelSolution
	Result  *refine.Result
	Initial string // the text of the policy's Prior

	// ErrorFields computes those of the value when first called. It is nil if the errors are unknown.
	ErrorFields func() *errorfield.Fields

	mu         sync.Mutex // guards Result.Extra
	lawSeconds float64    // that the stationary law may take; 0 leaves it out
}

// NewGridSolution returns a result's first field with its Gibbs policy.
func NewGridSolution(d *Model, result *refine.Result, tau float64) *GridSolution {
	d = d.On(result.Mesh)
	p := &policy.Policy{Problem: d.Problem, Value: policy.OnGrid(d.Problem, result.Surface(0)), Tau: tau, Temperature: tau, Order: result.Order}
	if result.Proven {
		p.Slack = result.Gap
	}
	return &GridSolution{ModelSolution: ModelSolution{Model: d, Policy: p}, Result: result}
}

// leastAccuracy is the share of the tolerance to which a value is taken to be right at best, away from its probes.
const leastAccuracy = 0.02

// SetAccuracy tells the solution what it was held to, and the error that it has at the probes, which may be nil.
func (s *GridSolution) SetAccuracy(t Tolerance, err *float64) {
	if s.Tolerance, s.AverageError = t, err; t.Scale > 0 {
		s.Policy.Scale, s.Policy.Accuracy = t.Scale, t.Tol
	}
	if err != nil && t.Scale > 0 {
		s.Policy.Accuracy = max(*err/t.Scale, leastAccuracy*t.Tol)
	}
	if s.Model.Average { // the scale is that of the average, and impulses compare relative values
		s.Policy.Scale = s.Result.RelativeScale
	}
}

// SetErrorFields gives the solution its errors.
func (s *GridSolution) SetErrorFields(fields func() *errorfield.Fields) {
	s.ErrorFields = sync.OnceValue(fields)
	if t := s.Policy.Table(); t != nil {
		s.Estimator = withKnown(t, s.ErrorFields().Errors)
		return
	}
	s.Estimator = func(ctx context.Context, pool *par.Pool, n int, points [][]float64, of []policy.Partial) ([][]float64, error) {
		errors, err := s.ErrorFields().Errors(ctx, pool, n, points, of)
		if err != nil {
			return nil, err
		}
		return errors, s.Policy.DoubtStopping(points, errors)
	}
}

// SetIterate makes the policy that of a flow: its log-density is weight·prior less the Q of the second field over temperature.
func (s *GridSolution) SetIterate(temperature float64, prior *expr.Node, weight float64) {
	p := s.Policy
	p.Field, p.Temperature = policy.OnGrid(s.Model.Problem, s.Result.Surface(1)), temperature
	p.Prior, p.PriorWeight = prior, weight
}

// Extras returns the actions, the stopping region and the stationary law on a solution's grid. They are computed
// when first asked for.
func (s *GridSolution) Extras() (*refine.Extras, error) { return s.Prepare(context.Background()) }

// MayHaveLaw reports whether Extras are worth asking for one.
func (s *GridSolution) MayHaveLaw() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	extras, _ := s.Result.Extra.(*refine.Extras)
	return s.lawSeconds > 0 && (s.Result.Law != nil || s.Model.Grid.Settles()) || extras != nil && extras.Law != nil
}

// lawGrace is the seconds past a job's limit that its stationary law may take.
const lawGrace = 0.5

// Prepare is Extras under a context.
func (s *GridSolution) Prepare(ctx context.Context) (*refine.Extras, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if extras, ok := s.Result.Extra.(*refine.Extras); ok {
		return extras, nil
	}
	extras, err := s.Result.Detail(s.Policy.Tau)
	if err == nil {
		err = s.Policy.SetSingular(extras.Actions)
	}
	if err == nil && s.lawSeconds > 0 {
		j := NewJob(ctx, Options{Seconds: s.lawSeconds})
		defer j.Cancel()
		if err = s.Result.AddLaw(j.Ctx, extras, s.Policy.Tau); j.OutOfTime() {
			err = nil
		}
	}
	if err == nil {
		s.Result.Extra = extras
	}
	return extras, err
}

// leastPoints is the fewest nodes on an axis that leave one between its ends.
const leastPoints = 3

// GridOptions turns the job's options into those of a refinement of d.
func (j *Job) GridOptions(d *Model) (refine.Options, error) {
	o := refine.Options{Tol: j.Tol, Memory: j.Memory, Pool: j.Pool, Soft: j.Tau > 0, Progress: j.Progress}
	switch states := len(d.States); len(j.Points) {
	case 0:
	case states:
		o.Points = j.Points
	case 1:
		for range states {
			o.Points = append(o.Points, j.Points[0])
		}
	default:
		return o, fault.New("Options.Points gives %d numbers, but the model has %d continuous states", len(j.Points), states)
	}
	for _, n := range o.Points {
		if n < leastPoints {
			return o, fault.New("Options.Points must be at least %d, but is %d", leastPoints, n)
		}
	}
	var err error
	o.Probes, err = j.Focus(d)
	return o, err
}

// Solve refines a grid until the optimal value meets Tol.
func (d *Model) Solve(j *Job) (*Answer, error) {
	if err := problem.Grid.Check(d.Problem); err != nil {
		return nil, err
	}
	if j.Tau > 0 {
		if err := d.CheckSoft(); err != nil {
			return nil, err
		}
	}
	if j.Inquires() != "" || len(d.Unknowns) > 0 || d.Until > 0 {
		return d.inquire(j)
	}
	if j.Time != nil {
		return nil, errProbesHaveTime
	}
	d = d.Priced(j.Shannon)
	j.UseDefaultProbes(d)
	o, err := j.GridOptions(d)
	if err != nil {
		return nil, err
	}
	o.Estimate = j.Gap == 0
	if r := j.findRegulator(d, o); r != nil {
		if a, err := j.solveRegulator(r); a != nil || err != nil && !fault.Is(err) {
			return a, err
		}
	}
	if f, err := j.Frame(d, o); err != nil {
		return nil, err
	} else if f != nil {
		return j.SolveInFrame(d, f)
	}
	if shear := j.findShear(d, o); shear != nil {
		if a, err := j.solveSheared(d, o, *shear); !fault.Is(err) { // a fault must be told in the model's own coordinates
			return a, err
		}
	}
	result, err := j.RunGrids(d, o, j.At, func(ctx context.Context, level refine.Level) (*refine.Outcome, error) {
		if g, ok := j.Guess.(*GridSolution); ok && g.Result.Proven && level.Fixed && level.Guess == nil {
			level.Guess = level.Carry(g.Result)
			j.Guessed = level.Guess != nil
		}
		return j.Optimum(ctx, level)
	})
	if err != nil {
		return nil, err
	}
	a, err := j.GridAnswer(d, result)
	if err == nil && result.LawIsCheap() {
		a.Solution.(*GridSolution).lawSeconds = j.Left() + lawGrace
	}
	return a, err
}

// Optimum solves one grid, as closely as its place in the refinement needs.
func (j *Job) Optimum(ctx context.Context, level refine.Level) (*refine.Outcome, error) {
	return refine.Optimum{Tau: j.Tau, Gap: j.Gap}.Solve(ctx, level)
}
