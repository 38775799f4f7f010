package lehr

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/policy"
)

// Solve finds the optimal value and policy. An answer that misses Tol or Gap is returned with Short set, and no error.
func Solve(ctx context.Context, p *Problem, o Options) (*Solution, error) {
	r, err := o.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer r.cancel()
	solve := r.solveOnGrid
	if p.mdp != nil {
		solve = r.solveMDP
	}
	s, err := solve(p)
	if r.guessed && r.ctx.Err() == nil && (err != nil || s.Status != Certified || s.Short != "") {
		r.Guess = nil // only a proof shows that the start made no difference
		s, err = solve(p)
	}
	if err != nil {
		return nil, err
	}
	s.Seconds = r.seconds()
	return s, nil
}

func (r *run) solveOnGrid(p *Problem) (*Solution, error) {
	d := p.diffusion
	o, err := r.gridOptions(d)
	if err != nil {
		return nil, err
	}
	if r.Tau > 0 {
		if err := d.CheckSoft(); err != nil {
			return nil, err
		}
	}
	means, err := d.parseMeans(r.Means)
	if err != nil {
		return nil, err
	}
	o.Exact = len(means) > 0
	result, err := d.grid.Refine(r.ctx, o, func(ctx context.Context, level grid.Level) (*grid.Outcome, error) {
		if g := r.Guess; g != nil && g.Status == Certified && g.grid != nil && level.Fixed && level.Guess == nil {
			level.Guess = level.Chain.Carry(g.grid)
			r.guessed = level.Guess != nil
		}
		out, err := r.optimum(ctx, level)
		if err == nil && len(means) > 0 {
			policy := chain.Policy{Field: out.Fields[0].Slices[0], Temperature: r.Tau}
			out.Numbers, err = level.Chain.LongRunMeans(ctx, policy, means)
		}
		return out, err
	})
	if err != nil {
		return nil, err
	}
	return r.gridSolution(p, result)
}

func (d *diffusion) parseMeans(texts []string) ([]*expr.Node, error) {
	if why := d.grid.Ending(); why != "" && len(texts) > 0 {
		return nil, fault.New("--mean needs a stationary law, and this process has none: %s", why)
	}
	means := make([]*expr.Node, len(texts))
	for i, text := range texts {
		var err error
		if means[i], err = d.Parse("--mean", text); err != nil {
			return nil, err
		}
	}
	return means, nil
}

// optimum solves one grid, as closely as its place in the refinement needs.
func (r *run) optimum(ctx context.Context, level grid.Level) (*grid.Outcome, error) {
	goal := chain.Goal{Tau: r.Tau, Gap: level.Slack, Rough: level.Rough}
	switch {
	case level.Rough:
	case level.Fixed:
		goal.Gap = r.Gap
	case r.Gap > 0:
		goal.Gap = min(r.Gap, level.Slack)
	}
	if goal.Gap == 0 {
		goal.Share = defaultGapShare
	}
	field, solved, err := level.Chain.Optimum(ctx, level.Guess, goal)
	out := &grid.Outcome{Fields: []grid.Field{field}, Gap: solved.Gap, Proven: solved.Proven && !level.Chain.FollowedGuide()}
	switch {
	case level.Fixed && field.Slices != nil && errors.Is(err, context.DeadlineExceeded):
		out.Short, err = context.Cause(ctx).Error(), nil
	case solved.Stalled && !level.Rough && (level.Fixed || r.Gap > 0 && solved.Gap > r.Gap):
		out.Short = fmt.Sprintf("the gap stalled at %.1e, above what was asked: "+
			"rounding, or the search over actions, allows no better", solved.Gap)
	case r.Gap > 0 && !level.Rough && !out.Proven:
		out.Short = "the gap that --gap asks for could be estimated, but not proven"
	case solved.Stalled && solved.Proven && field.Times == nil && r.Gap == 0:
		// A proof that rounding has made useless gives way to an estimate at the probes.
		if v := field.Slices[0]; solved.Gap > 0.3*r.Tol*level.Chain.Size(v, grid.Pays) {
			out.Gap, err = level.Chain.Doubt(ctx, v, r.Tau)
			out.Proven = false
		}
	}
	return out, err
}

// gridSolution reports a result whose first field is the optimal value.
func (r *run) gridSolution(p *Problem, result *grid.Result) (*Solution, error) {
	d := p.diffusion
	s := &Solution{Status: Estimated, Tau: r.Tau, Points: d.inModelOrder(result.Mesh.Dims()), Steps: result.Steps}
	s.problem, s.grid, s.Short = p, result, result.Short
	if result.Proven {
		s.Status, s.Gap = Certified, &result.Gap
	}
	if result.Errors != nil {
		s.Error = number(result.Errors[1])
	} else if !result.Proven {
		s.Error = number(result.Gap)
	}
	for i, n := range result.Numbers {
		if i == 0 {
			s.Means = map[string]float64{}
		}
		s.Means[r.Means[i]] = n.Value
	}
	for _, point := range result.Thresholds() {
		at := Point{}
		for _, name := range d.StateNames {
			at[name.Name] = point[name.First]
		}
		s.Thresholds = append(s.Thresholds, at)
	}
	s.policy = d.gridPolicy(result, r.Tau)
	var err error
	s.Probes, err = s.Eval(context.WithoutCancel(r.ctx), r.At)
	return s, err
}

// gridPolicy returns the Gibbs policy of a result's first field.
func (d *diffusion) gridPolicy(result *grid.Result, tau float64) *policy.Policy {
	var slack float64
	if result.Proven {
		slack = result.Gap
	}
	return &policy.Policy{
		Problem: d.Problem, Value: policy.OnGrid(d.Problem, result.Surface(0)), Tau: tau, Temperature: tau, Slack: slack,
	}
}

// number returns x for a result, or nil if it is not finite.
func number(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}

// inModelOrder reorders the dimensions of a mesh, which has the regimes first, as the model lists its states.
func (d *diffusion) inModelOrder(dims []int) []int {
	ordered := []int{}
	for _, name := range d.StateNames {
		ordered = append(ordered, dims[name.First:name.First+name.Size]...)
	}
	return ordered
}

// extras returns the actions, the stopping region and the stationary law on a solution's grid. They are computed
// when first asked for.
func (s *Solution) extras() (*grid.Extras, error) {
	s.detail.Lock()
	defer s.detail.Unlock()
	if extras, ok := s.grid.Extra.(*grid.Extras); ok {
		return extras, nil
	}
	extras, err := s.grid.Detail(context.Background(), s.Tau)
	if err == nil {
		s.grid.Extra = extras
	}
	return extras, err
}
