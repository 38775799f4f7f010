package backend

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	mostDefaultProbes = 10
	insideDraws       = 4096 // among which a point is sought, where the middle lies outside a curved domain

	// A value below this share of its root mean square counts as 0, and has no scale of its own.
	vanishingShare = 0.01
)

// DefaultProbes returns the first states.
func (p *MDP) DefaultProbes() (at []Point) {
	for state := range min(p.Size(), mostDefaultProbes) {
		at = append(at, p.PointAt(state))
	}
	return at
}

// DefaultProbes returns the middle of the start, or else of the domain, in each regime. If that lies outside a curved
// domain, a point inside stands for it. There are none if an unbounded state has no start.
func (d *Model) DefaultProbes() (at []Point) {
	unplaced := func(s problem.State) bool { return s.Start == nil && s.Unbounded() }
	if len(d.StateNames) == 0 || slices.ContainsFunc(d.States, unplaced) {
		return nil
	}
	for k := range min(d.regimeCount(), mostDefaultProbes) {
		regimes := make([]float64, len(d.Regimes))
		for i, r := range slices.Backward(d.Regimes) {
			values := ProbedValues(r)
			regimes[i], k = values[k%len(values)], k/len(values)
		}
		if point := d.middle(regimes); point != nil {
			at = append(at, point)
		}
	}
	return at
}

func (d *Model) regimeCount() int {
	count := 1
	for _, r := range d.Regimes {
		count *= len(ProbedValues(r))
	}
	return count
}

// ProbedValues returns those of a regime that get a default probe, with its start first. A whole number gets one: at its start,
// or else in the middle.
func ProbedValues(r problem.Regime) []float64 {
	switch {
	case r.Start != nil && r.Integer:
		return []float64{*r.Start}
	case r.Start != nil:
		return append([]float64{*r.Start}, slices.DeleteFunc(slices.Clone(r.Values), func(x float64) bool { return x == *r.Start })...)
	case !r.Integer:
		return r.Values
	case r.Unbounded():
		return []float64{min(max(0, r.Range[0]), r.Range[1])}
	}
	return r.Values[len(r.Values)/2:][:1]
}

// middle returns the default probe of some regimes, or nil if no point of the start seems to lie in the domain.
func (d *Model) middle(regimes []float64) Point {
	point := slices.Clone(regimes)
	for _, s := range d.States {
		point = append(point, quantile(s, 0.5))
	}
	if _, err := d.Locate(d.PointAt(point)); err != nil && (d.Inside != nil || d.Wall != nil) {
		columns := d.scatter(insideDraws)
		for i, x := range regimes {
			vec.Fill(columns[i], x)
		}
		point = sample.Row(columns, floats.MaxIdx(sample.Evaluate(d.Vars(), columns, d.Clearance())[0]))
	}
	if _, err := d.Locate(d.PointAt(point)); err != nil {
		return nil
	}
	return d.PointAt(point)
}

// scatter returns points at time 0 that follow the start, or else fill the ranges, as a column for each variable.
func (d *Model) scatter(count int) [][]float64 {
	draw, columns := sample.NewSequence(count), make([][]float64, len(d.Regimes))
	for _, s := range d.States {
		column := draw.Next()
		for k, share := range column {
			column[k] = min(max(quantile(s, share), s.Range[0]), s.Range[1])
		}
		columns = append(columns, column)
	}
	for i, r := range d.Regimes {
		columns[i] = draw.Pick(r.Starts())
	}
	return append(columns, make([]float64, count))
}

// StartingLaw returns up to that many points of equal weight: those of the start, or else of the ranges, in the domain.
func (d *Model) StartingLaw(count int) (points [][]float64) {
	columns := d.scatter(count)
	for k, free := range sample.Evaluate(d.Vars(), columns, d.Free())[0] {
		if free != 0 {
			points = append(points, sample.Row(columns, k))
		}
	}
	return points
}

// quantile returns the point that lies a share of the way through a state's start, or else through its range.
func quantile(s problem.State, share float64) float64 {
	lo, hi := s.Range[0], s.Range[1]
	if start := s.Start; start != nil && start.SD > 0 {
		return start.Mean + start.SD*math.Sqrt2*math.Erfinv(2*share-1)
	} else if start != nil {
		lo, hi = start.Lo, start.Hi
	}
	switch {
	case lo == hi:
		return lo
	case s.Log && lo > 0:
		return lo * math.Pow(hi/lo, share)
	}
	return (1-share)*lo + share*hi
}

// HasStart reports whether the model says where any continuous state begins.
func (d *Model) HasStart() bool {
	return slices.ContainsFunc(d.States, func(s problem.State) bool { return s.Start != nil }) ||
		slices.ContainsFunc(d.Regimes, func(r problem.Regime) bool { return r.Integer && r.Start != nil })
}

// StartsAtProbes reports whether the default probes are all that the process can start from.
func (d *Model) StartsAtProbes() bool {
	anywhere := func(r problem.Regime) bool { return r.Integer && r.Start == nil }
	return d.regimeCount() <= mostDefaultProbes && !slices.ContainsFunc(d.Regimes, anywhere) && !slices.ContainsFunc(d.States, func(s problem.State) bool {
		return s.Start == nil || s.Start.SD > 0 || s.Start.Lo < s.Start.Hi
	})
}

// UseDefaultProbes gives a job that has no probes those of the model.
func (j *Job) UseDefaultProbes(d *Model) {
	if len(j.At) == 0 {
		j.At = d.DefaultProbes()
		j.Spread = !d.StartsAtProbes()
	}
}

// Focus returns the probes to which accuracy may be confined. With none, it is wanted over the starting law, or the domain.
func (j *Job) Focus(d *Model) ([][]float64, error) {
	if j.Spread {
		return nil, nil
	}
	return d.LocateAll(j.At)
}

// runCovering is refine.Run. If the options have no probes, Tol covers the values at some points as well as their root
// mean square, and the result's error of group 1 is that at the points.
func (d *Model) runCovering(ctx context.Context, o refine.Options, at []Point, job refine.Job) (*refine.Result, error) {
	points, err := d.LocateAll(at)
	if err != nil {
		return nil, err
	}
	if len(o.Probes) > 0 || len(points) == 0 || len(d.StateNames) == 0 {
		return refine.Run(ctx, d.Grid, o, job)
	}
	added := 0
	result, err := refine.Run(ctx, d.Grid, o, func(ctx context.Context, level refine.Level) (*refine.Outcome, error) {
		out, err := job(ctx, level)
		if err == nil {
			values := valuesAt(level, out.Fields, points)
			out.Numbers, added = slices.Concat(out.Numbers, values), len(values)
		}
		return out, err
	})
	if err != nil {
		return nil, err
	}
	own := len(result.Numbers) - added
	if kept := len(result.Errors) - added; result.Errors != nil && added > 0 {
		// Differences at one point can vanish by chance, so it also takes the mean error in proportion to its value.
		least, errors := result.Gap, result.Errors[kept:]
		if result.Scale > 0 {
			least = max(least, result.Errors[1]*result.Numbers[own].Scale/result.Scale)
		}
		for k := range errors {
			errors[k] = max(errors[k], least)
		}
		result.Errors, result.ProbeErrors = result.Errors[:kept], errors[:len(points)]
		result.Errors[1] = slices.Max(errors)
	}
	result.Numbers = result.Numbers[:own]
	return result, nil
}

// DefaultScale returns the scale of which Tol is a share at default probes, from the largest value there and the root mean
// square at large.
func DefaultScale(largest, rms float64) float64 {
	if largest < vanishingShare*rms {
		return rms
	}
	return largest
}

// valuesAt reads the fields of group 1 at time 0, on the scale of the largest reading.
func valuesAt(level refine.Level, fields []grid.Field, points [][]float64) (numbers []refine.Number) {
	var values []float64
	size := 0.0
	for _, f := range fields {
		if f.Group == 1 {
			values = append(values, level.Chain.Read(f.Slices[0], f.Edge, points)...)
			size = max(size, level.Size(f.Slices[0], f.Edge))
		}
	}
	scale := DefaultScale(vec.Largest(values), size)
	for _, x := range values {
		numbers = append(numbers, refine.Number{Value: x, Scale: scale})
	}
	return numbers
}
