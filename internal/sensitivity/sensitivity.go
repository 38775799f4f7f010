// Package sensitivity adds derivatives of the value to a job. They are fields like the value itself, so a refinement extrapolates
// them, and measures their errors.
package sensitivity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Derivative is in one or two states, in time, or in a parameter.
type Derivative struct {
	Name      string
	along     []int // the axes of the mesh
	parameter string

	step  float64 // of the parameter; 0 until it is chosen
	sides [2]float64
	// Unseen is the share of its size by which a difference of that step may miss the derivative.
	Unseen float64
}

// InParameter reports whether the derivative needs other solves.
func (d *Derivative) InParameter() bool { return d.parameter != "" }

// Parse reads the name of a derivative.
func Parse(p *problem.Problem, name string) (*Derivative, error) {
	d, parts := &Derivative{Name: name}, problem.SplitList(name)
	for _, part := range parts {
		part = strings.TrimSpace(part)
		k := slices.IndexFunc(p.Vars(), func(x *expr.Node) bool { return x.Name == part })
		_, single := p.Parameter(part)
		switch {
		case k >= len(p.Regimes) && part != "t" && len(parts) <= 2:
			d.along = append(d.along, k)
		case len(parts) > 1:
			return nil, fault.New("Options.Derivatives %q: a second derivative is in two continuous states, as in x,x", name)
		case part == "t" && (p.Discrete || p.Horizon+p.Until == 0):
			return nil, fault.New("Options.Derivatives: t needs continuous time, and a horizon")
		case part == "t":
		case k >= 0:
			return nil, fault.New("Options.Derivatives: %s is discrete; compare the values at two of its points instead", part)
		case slices.ContainsFunc(p.Unknowns, func(u problem.Unknown) bool { return u.Name == part }):
			return nil, fault.New("Options.Derivatives: %s is an unknown; fix it with Input.Set to differentiate in it", part)
		case single && p.Until > 0:
			return nil, fault.New("Options.Derivatives: a [transition] has derivatives only in its states and in time")
		case single:
			d.parameter = part
		case p.Parameters[part] != nil:
			return nil, fault.New("Options.Derivatives: %s is a vector; define the element that you want by a parameter of its own", part)
		default:
			known := slices.Sorted(maps.Keys(p.Parameters))
			for _, s := range p.States {
				known = append(known, s.Var.Name)
			}
			return nil, fault.New("Options.Derivatives: %q is no state and no parameter%s", part, fault.Choices(part, known))
		}
	}
	return d, nil
}

// Looseness is how many times Tol the error of a derivative may be.
const Looseness = 10

// leastShare is the least scale of a derivative, as a share of the value over the size of what varies.
const leastShare = 1e-3

// A Solver is a job that can be started again from where it stands.
type Solver interface {
	Solve(ctx context.Context, level refine.Level) (*refine.Outcome, error)
	Fork() refine.Job
}

// With returns the solver's job with one more field for each derivative, each in a group of its own. They hold the probes' times alone.
func With(solver Solver, derivatives []*Derivative) refine.Job {
	return func(ctx context.Context, level refine.Level) (*refine.Outcome, error) {
		out, err := solver.Solve(ctx, level)
		if err != nil {
			return nil, err
		}
		base, groups := newReading(level, out), len(out.Fields)
		fields, errs := make([]grid.Field, len(derivatives)), make([]error, len(derivatives))
		level.Chain.Pool.For(len(derivatives), 1, func(_, k, _ int) {
			d := derivatives[k]
			fields[k] = grid.Field{Times: base.times, Edge: grid.Free, Group: groups + k + 1, Looseness: Looseness, Name: "the derivative in " + d.Name}
			switch {
			case d.InParameter():
				errs[k] = d.inParameter(ctx, &fields[k], solver, level, base)
			case d.along == nil:
				base.inTime(&fields[k])
			default:
				base.inStates(&fields[k], d.along)
			}
		})
		out.Fields = append(out.Fields, fields...)
		for _, err := range errs {
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	}
}

// A reading is a solution at the times of the probes.
type reading struct {
	*grid.Chain
	value  grid.Field // the relative value, for a long-run average
	whole  grid.Field // the value itself
	times  []float64  // nil without a horizon
	probes [][]float64
}

func newReading(level refine.Level, out *refine.Outcome) *reading {
	r := &reading{Chain: out.Chain, value: out.Fields[0]}
	if r.probes, r.times = level.Probes(); r.Horizon == 0 {
		r.value, r.times = r.Extended(r.value.Slices[0], grid.Pays), nil
	}
	if r.whole = r.value; r.Average {
		r.whole = out.Fields[1]
	}
	return r
}

// slices returns those of a field at the reading's times. The caller must not change them.
func (r *reading) slices(f grid.Field) (all [][]float64) {
	if r.times == nil {
		return f.Slices
	}
	for _, t := range r.times {
		all = append(all, f.At(t))
	}
	return all
}

func (r *reading) size(f grid.Field) float64 { return vec.Largest(f.Read(r.Mesh, r.probes)) }

// partial returns the derivative of a slice along some axes, at the nodes. Its error is regular, as that between nodes is not.
func (r *reading) partial(slice []float64, along ...int) []float64 {
	points, out := r.Columns(len(slice)), make([]float64, len(slice))
	r.Mesh.Coordinates(points, 0, len(slice))
	(&mesh.Surface{Mesh: r.Mesh, Slices: [][]float64{slice}}).Reader().Read(points, []mesh.Partial{{Along: along, Out: out}})
	return out
}

func (r *reading) inStates(f *grid.Field, along []int) {
	f.Least = leastShare * r.size(r.value)
	for _, k := range along {
		a := r.Axes[k-len(r.Regimes)]
		f.Least /= a.Nodes[a.Core[1]] - a.Nodes[a.Core[0]]
	}
	for _, slice := range r.slices(r.value) {
		f.Slices = append(f.Slices, r.partial(slice, along...))
	}
}

// inTime differentiates the interpolant toward later times, but on a date and at the horizon toward earlier ones.
func (r *reading) inTime(f *grid.Field) {
	const share = 1e-7 // of the horizon
	f.Least = leastShare * r.size(r.value) / r.Horizon
	for _, t := range r.times {
		from, step := t, share*r.Horizon
		if _, dated := r.DateAt(t); dated && t > 0 || t+2*step > r.Horizon {
			from, step = t-step, -step
		} else if dated {
			from += step
		}
		slice := floats.SubTo(make([]float64, r.Mesh.Size()), r.value.At(from+step), r.value.At(from))
		floats.Scale(1/step, slice)
		f.Slices = append(f.Slices, slice)
	}
}

const (
	// The first step of a parameter is stepShare times the root of the tolerance, as a share of its size. That is long beside
	// what a free boundary gains by snapping to a node.
	stepShare, longestStep = 0.3, 0.01
	// The step is shortened, at most so many times, while the slope changes over it by more than the root of the tolerance.
	shortenings = 3
)

// inParameter takes a difference of second order between solves on the same nodes, which follow any end that the parameter moves.
func (d *Derivative) inParameter(ctx context.Context, f *grid.Field, solver Solver, level refine.Level, base *reading) error {
	x, _ := base.Parameter(d.parameter)
	size, first, share := math.Abs(x), d.step == 0, min(stepShare*math.Sqrt(level.Tol()), longestStep)
	if size == 0 {
		size = 1
	}
	if first {
		d.step = share * size
	}
	for round := 0; ; round++ {
		others, err := d.neighbors(ctx, solver, level, base, x)
		if err != nil {
			return err
		}
		a, b := d.sides[0], d.sides[1]
		weights := [2]float64{b / (a * (b - a)), a / (b * (a - b))} // of each neighbor less the base, in the slope
		slope, bend := combine(base, others, weights), combine(base, others, [2]float64{1 / (a * (a - b)), 1 / (b * (b - a))})
		f.Least = leastShare * base.size(base.whole) / size
		ratio := base.size(bend) / max(base.size(slope), 100*f.Least*d.step)
		if first && round < shortenings && ratio > math.Sqrt(level.Tol()) {
			d.step *= max(share/ratio, longestStep)
			continue
		}
		for _, slice := range slope.Slices {
			floats.Scale(1/d.step, slice)
		}
		if f.Slices, d.Unseen = slope.Slices, 2*(share*share+ratio*ratio); math.IsNaN(ratio) {
			d.Unseen = 0 // the value is 0
		}
		return nil
	}
}

// neighbors solves a step to each side of a parameter's value, or where the model ends there, one and two steps to the other.
func (d *Derivative) neighbors(ctx context.Context, solver Solver, level refine.Level, base *reading, x float64) (others [2]*reading, err error) {
	level.Rough = true
	for _, d.sides = range [][2]float64{{-1, 1}, {1, 2}, {-1, -2}} {
		var errs [2]error
		level.Chain.Pool.For(len(others), 1, func(_, k, _ int) {
			p, err := level.Chain.With(map[string]float64{d.parameter: x + d.sides[k]*d.step})
			other := level
			if err == nil {
				other, err = level.Variant(p, base.Grid, base.value.Slices[0])
			}
			var out *refine.Outcome
			if err == nil {
				out, err = solver.Fork()(ctx, other)
			}
			if errs[k] = err; err == nil {
				others[k] = newReading(other, out)
			}
		})
		if err = cmp.Or(errs[0], errs[1]); !fault.Is(err) {
			return others, err
		}
	}
	return others, fmt.Errorf("%w (as Options.Derivatives varies %s)", err, d.parameter)
}

// combine returns a weighted sum of the differences of two solutions from a base, at its nodes.
func combine(base *reading, others [2]*reading, weights [2]float64) grid.Field {
	sum, at := grid.Field{Times: base.times}, [2][][]float64{others[0].slices(others[0].whole), others[1].slices(others[1].whole)}
	for j, own := range base.slices(base.whole) {
		total := make([]float64, len(own))
		for k := range others {
			vec.Axpy(total, weights[k], at[k][j])
			vec.Axpy(total, -weights[k], own)
		}
		for axis, a := range base.Mesh.Axes {
			moves := make([]float64, len(a.Nodes))
			for k, other := range others {
				for i, x := range other.Mesh.Axes[axis].Nodes {
					moves[i] += weights[k] * (x - a.Nodes[i])
				}
			}
			if !a.Discrete && vec.Largest(moves) > 0 {
				for node, slope := range base.partial(own, axis) {
					total[node] -= slope * moves[base.Index(node, axis)]
				}
			}
		}
		sum.Slices = append(sum.Slices, total)
	}
	return sum
}
