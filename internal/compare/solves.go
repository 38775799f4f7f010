package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
)

// MapsLoss reports whether the loss is a discounted occupancy times a rate, as in (32), so that OnGrid can map it.
func MapsLoss(p *problem.Problem) bool {
	return p.Wall == nil && !p.Opposed() && p.OpponentStop == nil && len(p.Impulses)+len(p.Events) == 0 && !p.Average &&
		p.Recursion == nil && !(p.Discrete && p.Horizon > 0) && !slices.ContainsFunc(p.Regimes, problem.Regime.Unbounded)
}

// BySolving is OnGrid for any other model. It solves the model and its twin one after the other, and maps no loss. An opponent
// does its worst against the user's policy.
func BySolving(j *backend.Job, d *backend.Model, twin *problem.Problem) (*Result, error) {
	whole := j.Ctx
	first, cancel := j.Share(whole, 0.5)
	defer cancel()
	j.Ctx = first
	best, err := d.Solve(j)
	if j.Ctx = whole; err != nil {
		return nil, err
	}
	optimum := best.Solution.(*backend.GridSolution)
	extras, err := optimum.Extras()
	if err != nil {
		return nil, err
	}
	m := optimum.Result.Mesh
	nodes := make([][]float64, len(d.Vars()))
	for k := range nodes {
		nodes[k] = make([]float64, m.Size())
	}
	m.Coordinates(nodes, 0, m.Size())
	for _, b := range policy.Violations(d.Problem, twin.Rules) {
		if where := sample.Evaluate(d.Vars(), nodes, d.Free().If(b.Where, d.Graph.Const(0)))[0]; floats.Max(where) > 0 {
			return nil, b.Fault(sample.Row(nodes, floats.MaxIdx(where)))
		}
	}
	own, err := (&backend.Model{Problem: twin, Source: d.Source, Set: d.Set, Grid: grid.New(twin)}).Solve(j)
	if fault.Is(err) {
		err = fmt.Errorf("%w (under CompareOptions.Policy, and not at the optimum)", err)
	}
	if err != nil {
		return nil, err
	}
	c := &Result{
		Own: own.Probes, Best: best.Probes, Points: best.Points, Atlas: optimum.Model.Atlas(optimum.Result),
		Short: cmp.Or(best.Short, own.Short), Reason: cmp.Or(best.Reason, own.Reason),
	}
	if d.SetRuleActions(c.Own, twin.Rules); best.Error != nil && own.Error != nil {
		c.Error = new(max(*best.Error, *own.Error))
	}
	for i, p := range c.Best {
		if !math.IsInf(p.Value, 0) {
			c.MeanLoss += max(d.Sign*(c.Own[i].Value-p.Value), 0) / float64(len(c.Best))
		}
	}
	c.Atlas.Add("value", d.Sign, valuesAt(own.Solution.(*backend.GridSolution).Policy, nodes))
	c.Atlas.Add("optimum", d.Sign, valuesAt(optimum.Policy, nodes))
	for i, rule := range sample.Evaluate(d.Vars(), nodes, twin.Rules...) {
		c.Atlas.Add("action_"+d.ActionVars()[i].Name, 1, rule)
		c.Atlas.Add("optimal_action_"+d.ActionVars()[i].Name, 1, extras.Actions[i])
	}
	return c, nil
}

// valuesAt returns a policy's values at some points, with NaN outside its box.
func valuesAt(p *policy.Policy, points [][]float64) (values []float64) {
	if p.Problem.Average {
		return slices.Repeat([]float64{p.Average}, len(points[0]))
	}
	valuer, block := p.Valuer(), make([][]float64, len(points))
	for first := 0; first < len(points[0]); first += expr.Block {
		for k, column := range points {
			block[k] = column[first:]
		}
		values = append(values, valuer.Run(min(expr.Block, len(block[0])), block)...)
	}
	for i := range p.Problem.States {
		box := p.Box(i)
		for k, x := range points[len(p.Problem.Regimes)+i] {
			if x < box[0] || x > box[1] {
				values[k] = math.NaN()
			}
		}
	}
	return values
}
