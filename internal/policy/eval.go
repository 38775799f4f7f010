package policy

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Decisions are a policy's answers at many points, in the model's own sign.
type Decisions struct {
	Value  []float64   // infinite where no policy has a finite value; the actions are then NaN
	Action [][]float64 // by variable: the action, or the policy's mean, and ±Inf if it is unbounded; nil if not asked for
	Stop   []bool      // nil if not asked for, or if the model has no choice to stop

	OpponentStop []bool    // likewise
	Impulses     *Impulses // nil if not asked for, or if the model has none
}

// Append adds the decisions at further points.
func (d *Decisions) Append(more *Decisions) {
	each := func(columns, more [][]float64) {
		for k := range columns {
			columns[k] = append(columns[k], more[k]...)
		}
	}
	d.Value, d.Stop, d.OpponentStop = append(d.Value, more.Value...), append(d.Stop, more.Stop...), append(d.OpponentStop, more.OpponentStop...)
	if each(d.Action, more.Action); d.Impulses != nil {
		d.Impulses.Which = append(d.Impulses.Which, more.Impulses.Which...)
		each(d.Impulses.Choice, more.Impulses.Choice)
		each(d.Impulses.To, more.Impulses.To)
	}
}

// A PointError is an error at one of many points.
type PointError struct {
	Index int
	Err   error
}

func (e *PointError) Error() string { return e.Err.Error() }
func (e *PointError) Unwrap() error { return e.Err }

// Check refuses a point, already valid for the problem, that is outside the Box.
func (p *Policy) Check(point []float64) error {
	q := p.Problem
	for k, x := range point[:len(point)-1] {
		s, ranged := q.Coordinate(k)
		if box := p.span(k); ranged && (x < box[0] || x > box[1]) {
			return q.Fault("states."+s.Var.Name, "the point %s is outside [%.6g, %.6g], the part of the range of %s "+
				"that was solved; solve again with this point in Options.At, or with a `start` that covers it",
				q.Describe(point), box[0], box[1], s.Var.Name)
		}
	}
	return nil
}

// screen compiles a quick test of points. It gives them with periodic states wrapped, and last a number that is positive
// if a point is plainly valid. Problem.Point has the last word on the others.
func (p *Policy) screen() *expr.Program {
	q, g := p.Problem, p.Problem.Graph
	between := func(x *expr.Node, lo, hi float64) *expr.Node {
		lo, hi = max(lo, -math.MaxFloat64), min(hi, math.MaxFloat64)
		return expr.Apply(expr.LessEqual, g.Const(lo), x).Mul(expr.Apply(expr.LessEqual, x, g.Const(hi)))
	}
	points, valid, wrapped := q.Vars(), between(q.Time, 0, q.Horizon), map[*expr.Node]*expr.Node{}
	whole := func(x *expr.Node) *expr.Node { return expr.Apply(expr.Equal, x, expr.Apply(expr.Floor, x)) }
	if q.Discrete {
		valid = valid.Mul(whole(q.Time))
	}
	for k, r := range q.Regimes {
		if box := p.span(k); r.Integer {
			valid = valid.Mul(between(r.Var, box[0], box[1])).Mul(whole(r.Var))
			continue
		}
		known := g.Const(0)
		for _, value := range r.Values {
			known = known.Add(expr.Apply(expr.Equal, r.Var, g.Const(value)))
		}
		valid = valid.Mul(known)
	}
	for i, s := range q.States {
		x, box := s.Wrap(s.Var), p.Box(i)
		if s.Log {
			box[0] = max(box[0], math.SmallestNonzeroFloat64)
		}
		points[len(q.Regimes)+i], wrapped[s.Var], valid = x, x, valid.Mul(between(x, box[0], box[1]))
	}
	if q.Inside != nil {
		valid = valid.Mul(expr.Apply(expr.LessEqual, g.Const(0), expr.Substitution(wrapped)(q.Level())))
	}
	if q.Wall != nil {
		valid = valid.Mul(expr.Apply(expr.Not, expr.Substitution(wrapped)(q.Wall)))
	}
	return expr.Compile(expr.Varying(q.Vars()...), append(points, valid))
}

// An evaluator answers for one goroutine.
type evaluator struct {
	policy     *Policy
	screen     *expr.Machine
	valuer     *Valuer
	worker     *Worker
	mover      *Mover        // nil without impulses
	dated      []float64     // the times, with dates as Problem.Before gives them
	uncut      *expr.Machine // nil if no action can be unbounded
	in, mended [][]float64
	zeros      []float64
	trapped    []int // the points of the block from which every policy costs without bound
}

// Eval answers at n points, given as a column for each of Problem.Vars; that of the time may be nil.
// It refuses a point outside the domain or the Box with a PointError. Without actions, it gives values alone.
func (p *Policy) Eval(ctx context.Context, pool *par.Pool, n int, points [][]float64, actions bool) (*Decisions, error) {
	const chunk = 16 * expr.Block // points that a worker takes at once
	d := &Decisions{Value: vec.Make[float64](n)}
	if actions {
		if _, err := p.shared().actor(); err != nil {
			return nil, err
		}
		for range p.Problem.ActionVars() {
			d.Action = append(d.Action, vec.Make[float64](n))
		}
		if p.Problem.Stop != nil {
			d.Stop = make([]bool, n)
		}
		if p.Problem.OpponentStop != nil {
			d.OpponentStop = make([]bool, n)
		}
		if len(p.Problem.Impulses) > 0 {
			if _, err := p.shared().choices(); err != nil {
				return nil, err
			}
			d.Impulses = newImpulses(p.Problem, n)
		}
	}
	evaluators, errs := make([]*evaluator, pool.Workers()), make([]error, (n+chunk-1)/chunk)
	pool.For(n, chunk, func(worker, lo, hi int) {
		if evaluators[worker] == nil {
			if evaluators[worker] = p.evaluator(d.Action != nil); d.Impulses != nil {
				evaluators[worker].mover, _ = p.Mover()
			}
		}
		for first := lo; first < hi && errs[lo/chunk] == nil && ctx.Err() == nil; first += expr.Block {
			errs[lo/chunk] = evaluators[worker].block(d, points, first, min(expr.Block, hi-first))
		}
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return d, ctx.Err()
}

func (p *Policy) evaluator(actions bool) *evaluator {
	vars := len(p.Problem.Vars())
	e := &evaluator{
		policy: p, screen: p.shared().screen.Machine(), valuer: p.Valuer(),
		in: make([][]float64, vars), zeros: make([]float64, expr.Block),
	}
	if actions {
		actor, _ := p.shared().actor() // Eval has seen that there is no error
		e.worker = actor.Worker()
		if program := p.shared().uncutting(); program != nil {
			e.uncut = program.Machine()
		}
	}
	return e
}

func (e *evaluator) block(d *Decisions, columns [][]float64, first, n int) error {
	points, err := e.admit(columns, first, n)
	if err != nil {
		return err
	}
	values, sign := d.Value[first:][:n], e.policy.Problem.Sign
	e.trapped = e.trapped[:0]
	for i, value := range e.valuer.Run(n, points) {
		values[i] = sign*value + 0 // never -0
		if value > math.MaxFloat64 && e.valuer.Over()[i] == 0 {
			e.trapped = append(e.trapped, i)
		}
	}
	if d.Stop != nil {
		for i, margin := range e.valuer.Margin() {
			d.Stop[first+i] = margin <= 0
		}
	}
	if d.OpponentStop != nil {
		for i, margin := range e.valuer.OpponentMargin() {
			d.OpponentStop[first+i] = margin <= 0
		}
	}
	if d.Impulses != nil {
		d.Impulses.set(e.mover, first, n, points, e.valuer.Over())
	}
	if e.worker != nil {
		means, _ := e.worker.Run(n, points, 0)
		for k, action := range e.reported(n, points, means) {
			if err := e.explain(means[k][:n], points, first); err != nil {
				return err
			}
			copy(d.Action[k][first:], action[:n])
		}
		for _, i := range e.trapped {
			for _, action := range d.Action {
				action[first+i] = math.NaN()
			}
		}
	}
	return e.explain(values, points, first)
}

// admit returns the block's points as Problem.Point would lay them out.
func (e *evaluator) admit(columns [][]float64, first, n int) ([][]float64, error) {
	for k, column := range columns {
		if e.in[k] = e.zeros; column != nil {
			e.in[k] = column[first:]
		}
	}
	out := e.screen.Run(n, e.in)
	points, valid := out[:len(e.in)], out[len(e.in)]
	if q, time := e.policy.Problem, len(points)-1; len(q.Dates) > 0 {
		e.dated = e.dated[:0]
		for _, t := range points[time][:n] {
			e.dated = append(e.dated, q.Before(t))
		}
		points = append(points[:time:time], e.dated)
	}
	i := vec.FirstNotPositive(valid)
	if i == n {
		return points, nil
	}
	if e.mended == nil {
		e.mended = Columns(len(points))
	}
	for k, column := range points {
		copy(e.mended[k], column)
	}
	q := e.policy.Problem
	for ; i < n; i += 1 + vec.FirstNotPositive(valid[i+1:]) {
		given := row(e.in, i)
		named := map[string][]float64{"t": given[len(given)-1:]}
		for _, name := range q.StateNames {
			named[name.Name] = given[name.First:][:name.Size]
		}
		point, err := q.Point(named)
		if err == nil {
			err = e.policy.Check(point)
		}
		if err != nil {
			return nil, &PointError{first + i, err}
		}
		for k, x := range point {
			e.mended[k][i] = x
		}
	}
	return e.mended, nil
}

func row(columns [][]float64, i int) []float64 {
	point := make([]float64, len(columns))
	for k, column := range columns {
		point[k] = column[i]
	}
	return point
}

// explain returns an error for the first of the answers that is not finite, other than at a trapped point.
func (e *evaluator) explain(answers []float64, points [][]float64, first int) error {
	if lo, hi := vec.Range(answers); lo > math.Inf(-1) && hi < math.Inf(1) {
		return nil
	}
	q := e.policy.Problem
	for i, x := range answers {
		if _, trapped := slices.BinarySearch(e.trapped, i); trapped || x-x == 0 {
			continue
		}
		err := q.Explain(row(points, i), nil)
		if err == nil {
			err = fmt.Errorf("the answer at %s is not finite", q.Describe(row(points, i)))
		}
		return &PointError{first + i, err}
	}
	return nil
}
