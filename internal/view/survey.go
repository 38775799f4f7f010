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
	gaps := func() []float64 { return slices.Repeat([]float64{math.NaN()}, n) }
	v, actions := &Survey{Evaluation: backend.Evaluation{Value: gaps()}}, make([][]float64, len(p.ActionVars()))
	for k := range actions {
		actions[k] = gaps()
	}
	v.ActionNames, v.Action = backend.ActionColumns(p, actions)
	if p.Stop != nil {
		v.Stop, v.Payoff = make([]bool, n), s.evaluate(p.Stop.Scale(p.Sign), points)
	}
	var answered []int
	err = s.answer(ctx, points, s.within(points), func(row int, d *policy.Decisions, i int) {
		answered = append(answered, row)
		if v.Value[row] = d.Value[i]; d.Stop != nil {
			v.Stop[row] = d.Stop[i]
		}
		for k, column := range d.Action {
			actions[k][row] = column[i]
		}
	})
	if p.Stop != nil {
		for row, rate := range s.evaluate(p.CostOfWaiting(), slices.Concat(points, actions)) {
			v.Stop[row] = v.Stop[row] && rate != 0
		}
	}
	if err == nil && withErrors {
		err = s.addErrors(ctx, v, points, actions, answered)
	}
	return v, err
}

// addErrors gives a survey the errors at some of its rows. The actions are its own, in the problem's order.
func (s *Solution) addErrors(ctx context.Context, v *Survey, points, actions [][]float64, rows []int) error {
	gather := func(columns ...[]float64) [][]float64 {
		gathered := make([][]float64, len(columns))
		for k, column := range columns {
			for _, row := range rows {
				gathered[k] = append(gathered[k], column[row])
			}
		}
		return gathered
	}
	spread := func(column []float64) []float64 {
		whole := slices.Repeat([]float64{math.NaN()}, len(v.Value))
		for i, row := range rows {
			whole[row] = column[i]
		}
		return whole
	}
	d := &policy.Decisions{Value: gather(v.Value)[0], Action: gather(actions...)}
	e, err := s.Evaluation(ctx, par.New(0), d, gather(points...), backend.Wanted{Actions: true, Errors: true})
	if err != nil {
		return err
	}
	v.Error, v.Short = spread(e.Error), e.Short
	for _, column := range e.ActionError {
		v.ActionError = append(v.ActionError, spread(column))
	}
	return nil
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

// answer evaluates the policy at some rows of the points, and passes over those that it refuses.
func (s *Solution) answer(ctx context.Context, points [][]float64, rows []int,
	found func(row int, d *policy.Decisions, i int)) error {
	const batch = 16 * expr.Block // rows at once: enough to fill the blocks, and little to redo after a refusal
	gathered := make([][]float64, len(points))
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
			return err
		default:
			for i, row := range rows[:n] {
				found(row, d, i)
			}
			rows, n = rows[n:], min(2*n, batch)
		}
	}
	return nil
}
