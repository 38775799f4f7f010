package population

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/vec"
)

// transition is the job that finds the way from one stationary equilibrium to another. On each grid it finds both, and then the
// paths between them. The grid's own stationary law starts the way, and so stays put if nothing changes.
type transition struct {
	Question
	stationary *problem.Problem
	unknowns   []problem.Unknown // that move
	ends       [2]job

	times    []float64   // of the latest paths
	apart    [][]float64 // by unknown: their distance from the final equilibrium
	jacobian *jacobian
	latest   [2]*solved
}

func newTransition(p *problem.Problem, q Question, moving []problem.Unknown) *transition {
	return &transition{Question: q, stationary: p, unknowns: moving, ends: [2]job{withRoots(steady{Question{Optimum: q.Optimum}}, q.Tau, p.Unknowns)}}
}

// Flat returns the problem of a transition with each unknown held at its guess, for laying out grids.
func Flat(p *problem.Problem) (*problem.Problem, error) { return p.Along(&problem.Paths{}) }

func (j *transition) fork() job { panic("a transition has no derivatives in parameters") }

// equilibrium solves a stationary problem on the nodes of a level.
func (j *transition) equilibrium(ctx context.Context, level refine.Level, p *problem.Problem, solver job, from *solved) (s *solved, err error) {
	if from == nil {
		level, err = level.Variant(p, nil, nil)
	} else {
		level, err = level.Variant(p, from.level.Chain.Grid, from.Fields[0].Slices[0])
	}
	if err == nil {
		s, err = solver.solve(ctx, level)
	}
	if err == nil {
		err = s.settle(ctx, j.Tau, nil, true)
	}
	return s, err
}

// final returns the stationary problem at the end of the transition, given that at its start.
func (j *transition) final(before *problem.Problem) (*problem.Problem, error) {
	values := map[string]float64{}
	for name, path := range before.Shifts {
		values[name] = path.Eval(map[*expr.Node]float64{before.Time: before.Until})
	}
	for _, u := range j.stationary.Unknowns {
		if !u.Moves {
			values[u.Name], _ = before.Parameter(u.Name)
		}
	}
	return j.stationary.With(values)
}

func (j *transition) solve(ctx context.Context, level refine.Level) (*solved, error) {
	before, err := j.equilibrium(ctx, level, j.stationary, j.ends[0], j.latest[0])
	if err != nil {
		return nil, err
	}
	base := before.level.Chain.Problem
	if j.ends[1] == nil {
		j.ends[1] = withRoots(steady{Question{Optimum: j.Optimum}}, j.Tau, j.unknowns)
	}
	final, err := j.final(base)
	if err != nil {
		return nil, err
	}
	after := before
	if !returns(base, final, level.Tol()) {
		if after, err = j.equilibrium(ctx, level, final, j.ends[1], j.latest[1]); err != nil {
			return nil, err
		}
	}
	j.latest = [2]*solved{before, after}
	level.Terminal = after.Fields[0].Slices[0]
	c := &course{Question: &j.Question, unknowns: j.unknowns, level: level, base: base, times: stepTimes(level, false), start: before.Law}
	c.given = meanShifts(base, c.times)
	paths, scales := make([][]float64, len(j.unknowns)), make([]float64, len(j.unknowns))
	for k, u := range j.unknowns {
		if paths[k] = make([]float64, len(c.times)); j.apart != nil {
			paths[k] = resampled(j.times, j.apart[k], c.times)
		}
		end, _ := after.level.Chain.Parameter(u.Name)
		floats.AddConst(end, paths[k])
		paths[k][len(c.times)-1], scales[k] = end, math.Abs(end)
		for _, n := range slices.Concat(before.Numbers, after.Numbers) {
			if n.Tag == Unknown(u.Name) {
				scales[k] = max(scales[k], n.Scale)
			}
		}
	}
	first, err := c.pass(ctx, paths)
	if err == nil && len(paths) > 0 && (j.jacobian == nil || j.jacobian.steps != len(c.times)-1 || j.jacobian.rough && !level.Rough) {
		j.jacobian, err = j.differentiate(ctx, level, after, scales)
	}
	if err != nil {
		return nil, err
	}
	last, err := c.iterate(ctx, paths, first, scales, j.jacobian.newton)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		floats.AddConst(-path[len(path)-1], path)
	}
	j.times, j.apart = c.times, paths
	for _, n := range before.Numbers {
		if name, ok := n.Tag.(Unknown); ok {
			if !slices.ContainsFunc(j.unknowns, func(u problem.Unknown) bool { return u.Name == string(name) }) {
				last.Numbers = append(last.Numbers, n)
			}
			n.Tag = Before(name)
		}
		last.Numbers = append(last.Numbers, n)
	}
	return last.solved, nil
}

// returns reports whether every parameter ends where it began, as far as the tolerance can tell.
func returns(before, after *problem.Problem, tol float64) bool {
	const share = 1e-4
	for name := range before.Shifts {
		if x := before.Parameters[name][0]; math.Abs(after.Parameters[name][0]-x) > share*tol*math.Abs(x) {
			return false
		}
	}
	return true
}

// meanShifts returns the paths of the parameters, each as its mean over the step that follows. The error of a jump between two
// times is then as regular as any other.
func meanShifts(p *problem.Problem, times []float64) map[string][]float64 {
	const samples = 256
	shifts, at := map[string][]float64{}, make([]float64, samples)
	for name, path := range p.Shifts {
		machine := expr.Compile(expr.Varying(p.Time), []*expr.Node{path}).Machine()
		for k, t := range times {
			vec.Fill(at, t)
			for i := 0; i < samples && k+1 < len(times) && !p.Discrete; i++ {
				at[i] += (times[k+1] - t) * (float64(i) + 0.5) / samples
			}
			shifts[name] = append(shifts[name], floats.Sum(machine.Run(samples, [][]float64{at})[0])/samples)
		}
	}
	return shifts
}
