package view

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
)

// A Survey is an Evaluation with gaps: each number is NaN at a point that has no answer.
type Survey struct {
	backend.Evaluation
	Payoff []float64
}

// Survey is EvalColumns for drawing: a point outside the domain leaves a gap, and is no error.
func (s *Solution) Survey(ctx context.Context, columns [][]float64, withErrors bool) (*Survey, error) {
	p := s.Policy.Problem
	points, n, err := s.Model.LayOut(columns)
	if err != nil {
		return nil, err
	}
	if time := len(points) - 1; points[time] == nil {
		points[time] = make([]float64, n)
	}
	answered, d, err := s.answer(ctx, points, s.within(points))
	if err != nil {
		return nil, err
	}
	gathered := make([][]float64, len(points))
	for k, column := range points {
		for _, row := range answered {
			gathered[k] = append(gathered[k], column[row])
		}
	}
	if p.Stop != nil {
		for i, rate := range s.evaluate(p.CostOfWaiting(), slices.Concat(gathered, d.Action)) {
			d.Stop[i] = d.Stop[i] && rate != 0
		}
	}
	e, err := s.Evaluation(ctx, par.New(0), d, gathered, backend.Wanted{Actions: true, Errors: withErrors})
	if err != nil {
		return nil, err
	}
	v := &Survey{Evaluation: *e}
	if v.spread(answered, n); p.Stop != nil {
		v.Payoff = s.evaluate(p.Stop.Scale(p.Sign), points)
	}
	return v, nil
}

// spread moves the entries of each column to some rows among n, and leaves gaps at the others.
func (v *Survey) spread(rows []int, n int) {
	numbers := func(column []float64) []float64 { return spread(column, rows, n, math.NaN()) }
	each := func(named ...map[string][]float64) {
		for _, columns := range named {
			for name, column := range columns {
				columns[name] = numbers(column)
			}
		}
	}
	for _, column := range []*[]float64{&v.Value, &v.Relative, &v.Error, &v.RelativeError} {
		*column = numbers(*column)
	}
	for _, columns := range [][][]float64{v.Action, v.ActionError} {
		for k, column := range columns {
			columns[k] = numbers(column)
		}
	}
	v.Stop, v.OpponentStop, v.Impulse = spread(v.Stop, rows, n, false), nil, spread(v.Impulse, rows, n, "")
	each(v.Choose, v.To)
	for k := range v.Events {
		e := &v.Events[k]
		e.Reached, e.Stop = spread(e.Reached, rows, n, false), spread(e.Stop, rows, n, false)
		each(e.Choose, e.To)
	}
}

// spread does so for one column, unless that is nil.
func spread[T any](column []T, rows []int, n int, gap T) []T {
	if column == nil {
		return nil
	}
	whole := slices.Repeat([]T{gap}, n)
	for i, row := range rows {
		whole[row] = column[i]
	}
	return whole
}

// evaluate computes an expression at points, given as a column for each variable, and then for each action if it needs them.
func (s *Solution) evaluate(n *expr.Node, points [][]float64) (values []float64) {
	vars := slices.Concat(s.Policy.Problem.Vars(), s.Policy.Problem.ActionVars())[:len(points)]
	machine, block := expr.Compile(expr.Varying(vars...), []*expr.Node{n}).Machine(), make([][]float64, len(points))
	for first := 0; first < len(points[0]); first += expr.Block {
		for k, column := range points {
			block[k] = column[first:]
		}
		values = append(values, machine.Run(min(expr.Block, len(block[0])), block)[0]...)
	}
	return values
}

// within lists the points that lie in the domain, and in the part of it that was solved.
func (s *Solution) within(points [][]float64) (rows []int) {
	p := s.Policy.Problem
	level := p.Graph.Const(0)
	if p.Inside != nil || p.Wall != nil {
		level = p.Clearance()
	}
	for i, state := range p.States {
		box := s.Policy.Box(i)
		level = level.Min(state.Wrap(state.Var).Plus(-box[0])).Min(state.Wrap(state.Var).Neg().Plus(box[1]))
	}
	for row, x := range s.evaluate(level, points) {
		if x >= 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// answer evaluates the policy at some rows of the points. It returns those that it does not refuse, with the decisions there.
func (s *Solution) answer(ctx context.Context, points [][]float64, rows []int) (answered []int, all *policy.Decisions, err error) {
	const batch = 16 * expr.Block // rows at once: enough to fill the blocks, and little to redo after a refusal
	gathered := make([][]float64, len(points))
	for k := range gathered {
		gathered[k] = []float64{}
	}
	if all, err = s.Policy.Eval(ctx, nil, 0, gathered, true); err != nil {
		return nil, nil, err
	}
	for n := batch; len(rows) > 0; {
		n = min(n, len(rows))
		for k, column := range points {
			gathered[k] = gathered[k][:0]
			for _, row := range rows[:n] {
				gathered[k] = append(gathered[k], column[row])
			}
		}
		d, err := s.Policy.Eval(ctx, nil, n, gathered, true)
		refused, isRefusal := errors.AsType[*policy.PointError](err)
		switch {
		case isRefusal && refused.Index > 0:
			n = refused.Index
		case isRefusal:
			rows, n = rows[1:], max(1, n/2)
		case err != nil:
			return nil, nil, err
		default:
			all.Append(d)
			answered, rows, n = append(answered, rows[:n]...), rows[n:], min(2*n, batch)
		}
	}
	return answered, all, nil
}
