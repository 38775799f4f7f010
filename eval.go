package lehr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// Eval returns the value and the action at each point. It refuses a point outside the domain, or outside the box to which
// an unbounded range was cut. For more than a few hundred points, use EvalColumns.
func (s *Solution) Eval(ctx context.Context, at []Point) ([]Probe, error) {
	if s.finite != nil {
		return s.finite.probes(at)
	}
	d := s.problem.diffusion
	if len(at) == 0 && len(d.StateNames) == 0 {
		at = []Point{{}}
	}
	points, err := d.points(at)
	if err != nil {
		return nil, err
	}
	columns := make([][]float64, len(d.Vars()))
	for _, point := range points {
		for k, x := range point {
			columns[k] = append(columns[k], x)
		}
	}
	answers, err := s.policy.Eval(ctx, nil, len(at), columns, true)
	if err != nil {
		return nil, err
	}
	probes := make([]Probe, len(at))
	for i := range probes {
		probes[i] = Probe{At: at[i], Value: answers.Value[i], Action: named(s.policy.Problem.ActionNames, answers.Action, i)}
		if answers.Stop != nil {
			probes[i].Stop = &answers.Stop[i]
		}
	}
	return probes, nil
}

// named returns entry i of the columns under the model's names.
func named(names []problem.Name, columns [][]float64, i int) Point {
	point := make(Point, len(names))
	for _, name := range names {
		var elements []float64
		for _, column := range columns[name.First:][:name.Size] {
			elements = append(elements, column[i]+0)
		}
		if point[name.Name] = elements[0]; name.Vector {
			point[name.Name] = elements
		}
	}
	return point
}

// inOrder returns the index of each variable, in the model's order.
func inOrder(names []problem.Name) []int {
	var order []int
	for _, name := range names {
		for k := range name.Size {
			order = append(order, name.First+k)
		}
	}
	return order
}

// Coordinates names the columns of a table of points: the states in the model's order, a vector as x[1], x[2] and so on,
// and last "t" if there is a horizon. An MDP has the one coordinate "state".
func (p *Problem) Coordinates() []string {
	d := p.diffusion
	if d == nil {
		return []string{"state"}
	}
	var names []string
	vars := d.Vars()
	for _, k := range inOrder(d.StateNames) {
		names = append(names, vars[k].Name)
	}
	if d.Horizon > 0 {
		names = append(names, "t")
	}
	return names
}

// actionColumns names the columns of actions, and puts them in the model's order.
func actionColumns(p *problem.Problem, columns [][]float64) (names []string, ordered [][]float64) {
	vars := p.ActionVars()
	for _, k := range inOrder(p.ActionNames) {
		names, ordered = append(names, vars[k].Name), append(ordered, columns[k])
	}
	return names, ordered
}

// EvalOptions are those of EvalColumns.
type EvalOptions struct {
	ValuesOnly bool // leave out Action and Stop, which cost several times as much as the values
	Threads    int  // the default is one for each core
}

// An Evaluation holds the answers at many points, by columns.
type Evaluation struct {
	Value       []float64
	ActionNames []string    // in the model's order; a vector is u[1], u[2] and so on
	Action      [][]float64 // one for each name: the action, or the policy's mean
	Stop        []bool      // nil unless the model allows stopping
}

// EvalColumns is Eval for many points of a model, given as one column for each of the problem's Coordinates.
// That of "t" may be left out, and is then 0.
func (s *Solution) EvalColumns(ctx context.Context, columns [][]float64, o EvalOptions) (*Evaluation, error) {
	if s.finite != nil {
		return nil, fault.New("the states of an MDP are labels, not columns of numbers")
	}
	p := s.policy.Problem
	points, n, err := s.layOut(columns)
	if err != nil {
		return nil, err
	}
	answers, err := s.policy.Eval(ctx, par.New(o.Threads), n, points, !o.ValuesOnly)
	if at, ok := errors.AsType[*policy.PointError](err); ok {
		return nil, fmt.Errorf("%w (point %d of %d)", at.Err, at.Index+1, n)
	} else if err != nil {
		return nil, err
	}
	e := &Evaluation{Value: answers.Value, Stop: answers.Stop}
	if !o.ValuesOnly {
		e.ActionNames, e.Action = actionColumns(p, answers.Action)
	}
	return e, nil
}

// layOut turns a column for each of the Coordinates into one for each variable of a point, and counts the points.
func (s *Solution) layOut(columns [][]float64) (points [][]float64, n int, err error) {
	p, names := s.policy.Problem, s.problem.Coordinates()
	order := inOrder(p.StateNames)
	if len(columns) != len(order) && len(columns) != len(names) {
		return nil, 0, fault.New("the points have %d columns, but the model has the %d coordinates %v",
			len(columns), len(names), names)
	}
	points, n = make([][]float64, len(order)+1), 1
	for k, column := range columns {
		if n = len(columns[0]); len(column) != n {
			return nil, 0, fault.New("there are %d values of %s, but %d of %s", n, names[0], len(column), names[k])
		}
		points[append(slices.Clip(order), len(order))[k]] = column
	}
	return points, n, nil
}
