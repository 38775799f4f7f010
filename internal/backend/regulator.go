package backend

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	// regulatorStates is the number of states from which no grid over a whole domain can follow an unstable plant.
	regulatorStates = 4
	// pathMargin allows for the paths of a model going further than those of its linearization.
	pathMargin = 1.2
	// ballMargin is the radius of the ball that is solved, as a multiple of the furthest probe's.
	ballMargin = 1.6
	// ballRadius is that radius in the new coordinates.
	ballRadius = 2
	// farDeviations is the number of standard deviations beyond which noise hardly takes a state.
	farDeviations = 3
	// endShare is the share of the value's scale above which the ends matter too much to be left out.
	endShare = 0.01
)

// A regulator is a solve around a steady state, in coordinates where the level sets of the value are nearly spheres. In the
// model's own they are thin, and most of a box around one lies where the plant cannot be held.
//
// The ends of the ranges are left out. That is right if the optimal paths from the probes keep away from them, and if it does
// not pay to seek one: the steady state has the least running cost, and no end pays less than the value at a probe.
type regulator struct {
	remapping
	*riccati.Quadratic
	points [][]float64  // that must be answered: the probes first
	unit   float64      // the quadratic is half the square of this times the length of the new coordinates
	reach  [][2]float64 // by state and side: how far from the steady state their paths go, with no noise
}

// findRegulator returns nil unless a model is one, with all its probes near the steady state.
func (j *Job) findRegulator(d *Model, o refine.Options) *regulator {
	if len(d.States) < regulatorStates || !o.Estimate || len(j.At) == 0 || j.fixedPoints(d) > 0 || j.Tau > 0 ||
		len(d.Stops()) > 0 || d.Inside != nil || d.Wall != nil || d.Opposed() || !d.Diffusion() {
		return nil
	}
	points, err := d.LocateAll(j.At)
	if err != nil {
		return nil
	}
	if j.Spread {
		points = append(points, d.StartingLaw(spreadProbes)...)
	}
	q := refine.Regulated(d.Grid, o)
	if q == nil || !(q.Rates()[0] > 0) {
		return nil
	}
	r := &regulator{remapping: remapping{Model: d}, Quadratic: q, points: points, reach: q.Excursions(points)}
	for i, s := range d.States {
		for side, end := range s.Ends {
			r.reach[i][side] *= pathMargin
			if end.Kind == problem.Reflect && !end.Amount.Is(0) || r.reach[i][side] >= r.distance(i, side) {
				return nil
			}
		}
	}
	return r
}

// distance returns that from the steady state to an end.
func (r *regulator) distance(state, side int) float64 {
	s := r.States[state]
	if s.Ends[side].Kind == problem.Periodic {
		return (s.Range[1] - s.Range[0]) / 2
	}
	return math.Abs(s.Range[side] - r.State[state])
}

// endError estimates what the ends do to values in some range. The rate at which noise carries a state to one is Rice's, for
// the Gaussian law of the linearization. It is infinite if an exit pays less than a value.
func (r *regulator) endError(least, most float64) (total float64) {
	const draws = 256
	deviations, meetings := r.Deviations(r.Problem), r.Rates()[1]/r.Discount.Value
	for i, s := range r.States {
		for side, end := range s.Ends {
			stake := max(math.Abs(least), math.Abs(most))
			if end.Kind == problem.Exit {
				draw, columns := sample.NewSequence(draws), [][]float64(nil)
				for k, other := range r.States {
					far := max(r.reach[k][0], r.reach[k][1]) + farDeviations*deviations[k]
					columns = append(columns, draw.Between(max(other.Range[0], r.State[k]-far), min(other.Range[1], r.State[k]+far)))
				}
				vec.Fill(columns[i], s.Range[side])
				lo, hi := vec.Range(sample.Evaluate(r.Vars(), append(columns, make([]float64, draws)), end.Amount)[0])
				if stake += math.Abs(hi); !(lo > most) {
					return math.Inf(1)
				}
			}
			if room := r.distance(i, side); deviations[i] > 0 && end.Kind != problem.Periodic && room < math.Inf(1) {
				tail := func(room float64) float64 { return math.Exp(-room * room / (2 * deviations[i] * deviations[i])) }
				total += stake * (tail(room-r.reach[i][side]) + meetings*tail(room))
			}
		}
	}
	return total
}

// solveRegulator returns nil if the ends turn out to matter.
func (j *Job) solveRegulator(r *regulator) (*Answer, error) {
	axes := r.PrincipalAxes(r.Problem)
	radius := ballMargin*math.Sqrt(2*r.Rise(r.points)) + farDeviations*r.LargestDeviation(r.Problem)
	if r.unit = radius / ballRadius; !(r.unit > 0 && r.unit < math.Inf(1)) {
		return nil, nil
	}
	axes.Axes.Scale(r.unit, axes.Axes)
	axes.Inverse.Scale(1/r.unit, axes.Inverse)
	mapped := r.Mapped(axes)
	if !slices.ContainsFunc(r.States, func(s problem.State) bool {
		return slices.ContainsFunc(s.Noise, func(l problem.Loading) bool { return l.Size.Op != expr.Const })
	}) {
		mapped = mapped.Independent()
	}
	r.mapped = grid.New(mapped)
	r.forward = func(points [][]float64) [][]float64 {
		moved := slices.Clone(points)
		for i := range r.States {
			moved[i] = make([]float64, len(points[0]))
		}
		for k, column := range points[:len(r.States)] {
			for node, x := range column {
				for i := range r.States {
					moved[i][node] += axes.Inverse.At(i, k) * r.Offset(k, x)
				}
			}
		}
		return moved
	}
	inner, job, moved := &Model{Problem: mapped, Source: r.Source, Set: r.Set, Grid: r.mapped}, *j, r.forward(transposed(r.points))
	job.At, job.Spread, job.Guess = nil, false, nil
	for k := range r.points {
		job.At = append(job.At, Named(r.StateNames, moved, k))
	}
	o, err := job.GridOptions(inner)
	if err != nil {
		return nil, err
	}
	o.Estimate, o.Even = true, ballRadius
	if refine.Regulated(inner.Grid, o) == nil || len(inner.Grid.Far().Regulated) == 0 {
		return nil, nil
	}
	r.result, err = job.RunGrids(inner, o, job.At, job.Optimum)
	if j.gaveUp = job.gaveUp; errors.Is(err, evolve.ErrUnsettled) || errors.Is(err, chain.ErrNaN) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	a, err := job.GridAnswer(inner, r.result)
	if err != nil {
		return nil, err
	}
	least, most := math.Inf(1), math.Inf(-1)
	for _, p := range a.Probes {
		least, most = min(least, r.Sign*p.Value), max(most, r.Sign*p.Value)
	}
	ends := r.endError(least, most)
	if !(ends <= endShare*r.result.Scale) {
		return nil, nil
	}
	a.allowForEnds(ends)
	a.Probes = a.Probes[:len(j.At)]
	for k := range a.Probes {
		a.Probes[k].At = j.At[k]
	}
	s, err := r.upright(j, ends)
	if err != nil {
		return nil, err
	}
	a.Solution, a.FarField, s.Tolerance = s, nil, a.Tolerance
	return a, nil
}

// allowForEnds adds to an answer's errors.
func (a *Answer) allowForEnds(size float64) {
	add := func(e *float64) *float64 {
		if e == nil {
			return nil
		}
		return new(*e + size)
	}
	a.Error = add(a.Error)
	for k := range a.Probes {
		a.Probes[k].Error = add(a.Probes[k].Error)
	}
	if size > 0 {
		a.ErrorSources["ends"] = &size
	}
	if a.Short == "" && a.Error != nil && *a.Error > a.Tol*a.Scale {
		a.Reason, a.Short = shortfall.Truncation, fmt.Sprintf("the error of the value is %.1e of its scale, above Options.Tol %g: "+
			"noise may carry a state to an end of its range, which a solve around the steady state leaves out", *a.Error/a.Scale, a.Tol)
	}
}
