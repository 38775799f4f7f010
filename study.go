package lehr

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/flow"
	"github.com/lehr-solver/lehr/internal/grid"
)

// StudyOptions are those of Study. Tau, Gap and Means do not apply.
type StudyOptions struct {
	Options
	Descent
	Start

	// Schedules are written as in FlowOptions. With no Betas either, they are the four of Theorems 2.11 to 2.17.
	Schedules []string

	Betas []float64 // each adds the schedule (1+s)^-β
}

// A StudyResult is the answer of Study.
type StudyResult struct {
	Runs    []StudyRun `json:"runs"`
	Seconds float64    `json:"seconds"`
	Short   string     `json:"short,omitempty"` // as in a Solution

	problem *Problem
}

// Problem returns the problem that was studied.
func (s *StudyResult) Problem() *Problem { return s.problem }

// A StudyRun is one schedule's descent. Each probe of its trace has Optimum, Loss and, where one is proven, LossBound.
// For a schedule that contains S, each moment ends a descent of its own.
type StudyRun struct {
	Trajectory
	Beta *float64 `json:"beta,omitempty"` // if the schedule is (1+s)^-β

	// Rate is the slope of log Loss against log s over the last decade, at the first probe. It is nil if the loss is
	// too small to measure. BoundRate is the same slope of LossBound.
	Rate      *float64 `json:"rate"`
	BoundRate *float64 `json:"bound_rate"`

	Guaranteed *Guarantee `json:"guaranteed"` // nil if the paper proves no rate for this schedule and these actions
}

// Study follows several schedules, and measures how fast each nears the optimum. A coarse grid sets a false rate,
// so it refines until the rate stands still. Without probes it measures where the first loss is largest.
func Study(ctx context.Context, p *Problem, o StudyOptions) (*StudyResult, error) {
	r, err := o.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer r.cancel()
	st, err := r.newStage(p, "study", o.Start)
	if err != nil {
		return nil, err
	}
	courses, err := o.courses(st)
	if err == nil {
		err = st.chooseProbe(courses[0], courses[0].legs[0].times[0])
	}
	if err != nil {
		return nil, err
	}
	study := &StudyResult{problem: p}
	for _, c := range courses {
		job := studyJob{course: c}
		result, err := st.refine(job.run, 0, job.settled)
		if err != nil && r.ctx.Err() != nil && ctx.Err() == nil && len(study.Runs) > 0 {
			study.Short = fmt.Sprintf("%v before the schedule %s", context.Cause(r.ctx), c.formula.text)
			break
		}
		if err != nil {
			return nil, err
		}
		study.Runs = append(study.Runs, job.report(result))
		if result.Short != "" {
			study.Short = cmp.Or(study.Short, job.short(result))
		}
	}
	study.Seconds = r.seconds()
	return study, nil
}

func (o StudyOptions) courses(st *stage) (courses []*course, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	schedules := slices.Clone(o.Schedules)
	for _, beta := range o.Betas {
		if !(beta >= 0 && beta <= 100) {
			return nil, fault.New("--betas: each must lie between 0 and 100, but one is %v", beta)
		}
		schedules = append(schedules, fmt.Sprintf("(1+s)^-%.12g", beta))
	}
	if len(schedules) == 0 {
		schedules = []string{"harmonic", "root", "horizon", "log-horizon"}
	}
	times := o.times(min(max(int(math.Log10(o.Until)+1e-9), 2), 6))
	if times[0] == 0 {
		return nil, fault.New("--record: a study's times must be positive, and at least half of --step")
	}
	if last := len(times) - 1; last == 0 || !inLastDecade(times[last-1], times[last]) {
		times = o.rounded(append(times, o.ladder(times[last], 1)...))
	}
	for _, schedule := range schedules {
		c, err := st.newCourse(schedule, o.Descent, times, true)
		if err != nil {
			return nil, err
		}
		c.tol = min(c.tol, 1e-6)
		courses = append(courses, c)
	}
	return courses, nil
}

func inLastDecade(s, last float64) bool { return s >= last/10*(1-1e-9) }

// A studyJob follows one course on each grid, and keeps only what the probes see.
type studyJob struct {
	*course
	last, before *studyNotes // of the last two grids that settled saw
	bounds       *studyNotes // set once the bounds stand still, which they do long before the losses
}

// studyNotes is what a studyJob finds on one grid. Its losses are not extrapolated: value and optimum share that grid.
type studyNotes struct {
	trace []Moment
	scale float64
	floor float64 // a loss below this is rounding
}

func (j *studyJob) run(ctx context.Context, s site) (*grid.Outcome, error) {
	audit, err := j.audit(ctx, s, s.guess())
	if err != nil {
		return nil, err
	}
	out, notes := new(grid.Outcome), new(studyNotes)
	gap, err := j.follow(ctx, s, func(v visit) error {
		if v.index == 0 {
			out.Numbers, *notes = nil, studyNotes{scale: s.size(audit.Best)}
		}
		notes.scale = max(notes.scale, s.size(v.Value), math.SmallestNonzeroFloat64)
		m, err := j.look(ctx, s, audit, v, notes)
		for _, p := range m.Probes {
			out.Numbers = append(out.Numbers, grid.Number{Value: p.Value, Scale: notes.scale})
		}
		notes.trace = append(notes.trace, m)
		return err
	})
	out.Fields, out.Gap, out.Extra = []grid.Field{oneField(audit.Best, grid.Pays, 1)}, gap, notes
	out.Gap *= s.size(audit.Best) / max(notes.scale, math.SmallestNonzeroFloat64) // it counts against the optimum's scale
	return out, err
}

// look reads a visit at the probes, in the sign of a cost.
func (j *studyJob) look(ctx context.Context, s site, a *flow.Audit, v visit, notes *studyNotes) (m Moment, err error) {
	loss := difference(v.Value, a.Best)
	if notes.floor = 1e-12 * notes.scale; j.finite && s.exact() {
		if loss, err = a.Loss(ctx, v.Policy, notes.floor); err != nil {
			return m, err
		}
		notes.floor = 1e-280
	}
	actions, err := s.actions(v.Policy)
	if err != nil {
		return m, err
	}
	for k, field := range actions {
		actions[k] = s.read(field, grid.Free)
	}
	m = j.moment(v)
	value, regularized := s.read(v.Value, grid.Pays), s.read(v.Regularized, grid.Pays)
	for i, x := range s.read(loss, grid.Vanishes) {
		m.Probes = append(m.Probes, FlowProbe{
			At: j.at[i], Value: value[i], Regularized: regularized[i], Action: j.action(actions, i), Loss: nonnegative(x),
		})
	}
	if j.bounds != nil || j.gradient || j.step > 0 {
		return m, nil
	}
	var soft flow.Soft
	if j.bounded(v) {
		if soft, err = a.Soften(ctx, v.Tau, v.Regularized); err != nil {
			return m, err
		}
	}
	return m, j.course.bounds(ctx, a, soft, v, func(field []float64, edge grid.Edge, set func(*FlowProbe, float64)) {
		for i, x := range s.read(field, edge) {
			set(&m.Probes[i], x)
		}
	})
}

func lossOf(p FlowProbe) *float64  { return p.Loss }
func boundOf(p FlowProbe) *float64 { return p.LossBound }

// rate fits the slope of a quantity at the first probe over the last decade, where it is above floor.
func rate(trace []Moment, of func(FlowProbe) *float64, floor float64) *float64 {
	var xs, ys []float64
	for _, m := range trace {
		if y := of(m.Probes[0]); inLastDecade(m.S, trace[len(trace)-1].S) && y != nil && *y > floor {
			xs, ys = append(xs, math.Log(m.S)), append(ys, math.Log(*y))
		}
	}
	if len(xs) < 2 {
		return nil
	}
	_, slope := stat.LinearRegression(xs, ys, nil, false)
	return number(slope)
}

// agree reports whether a quantity is the same on two grids to a share of itself, at the first probes.
func (n *studyNotes) agree(other *studyNotes, of func(FlowProbe) *float64, probes int, share float64) bool {
	for k, m := range n.trace {
		for i, p := range m.Probes[:probes] {
			x, y := of(p), of(other.trace[k].Probes[i])
			if x != nil && y != nil && math.Abs(*x-*y) > share**x+n.floor {
				return false
			}
		}
	}
	return true
}

// settled reports whether the losses are as good as Tol asks, and whether the rate stands still.
// A loss within 5% of the last grid's moves the rate by 0.02 at most.
func (j *studyJob) settled(result *grid.Result) bool {
	j.before, j.last = j.last, result.Extra.(*studyNotes)
	if j.before == nil {
		return false
	}
	if j.bounds == nil && j.last.agree(j.before, boundOf, len(j.at), 0.003) {
		j.bounds = j.last
	}
	return j.steady() && j.drift(result) <= j.Tol*j.last.scale/2
}

func (j *studyJob) steady() bool { return j.before != nil && j.last.agree(j.before, lossOf, 1, 0.05) }

// drift returns how far the optimum plus the last grid's losses lies from the extrapolated values.
func (j *studyJob) drift(result *grid.Result) (worst float64) {
	optimum := j.read(result, result.Fields[0])
	for k, m := range result.Extra.(*studyNotes).trace {
		for i, p := range m.Probes {
			worst = max(worst, math.Abs(optimum[i]+*p.Loss-result.Numbers[k*len(j.at)+i].Value))
		}
	}
	return worst
}

func (j *studyJob) short(result *grid.Result) string {
	if j.steady() {
		return fmt.Sprintf("for %s, %s", j.formula.text, result.Short)
	}
	return fmt.Sprintf("the rate of %s still moves with the grid, and %s", j.formula.text, result.Short)
}

func (j *studyJob) report(result *grid.Result) StudyRun {
	notes, optimum := result.Extra.(*studyNotes), j.read(result, result.Fields[0])
	run := StudyRun{Trajectory: j.trajectory(result), Beta: j.formula.beta()}
	if result.Errors != nil {
		run.Error = number(slices.Max(result.Errors) + j.drift(result))
	}
	run.Trace = notes.trace
	for k, m := range run.Trace {
		for i := range m.Probes {
			p, value := &m.Probes[i], optimum[i]+*m.Probes[i].Loss
			p.Value, p.Regularized = j.sign*value+0, j.sign*(value+p.Regularized-p.Value)+0
			if p.Optimum, p.Diagnosis = number(j.sign*optimum[i]+0), nil; j.bounds != nil {
				p.LossBound = j.bounds.trace[k].Probes[i].LossBound
			}
		}
	}
	run.Rate, run.BoundRate = rate(run.Trace, lossOf, 10*notes.floor), rate(run.Trace, boundOf, 0)
	if !j.gradient && j.step == 0 {
		run.Guaranteed = j.formula.guarantee(j.finite)
	}
	return run
}
