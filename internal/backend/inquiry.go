package backend

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/population"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/sensitivity"
	"github.com/lehr-solver/lehr/internal/statistic"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Figures are what a solve finds beside the value. Each map of errors has nil for one that is unknown.
type Figures struct {
	Means, Stats, Equilibrium, Before         map[string]float64
	MeanErrors, StatErrors, EquilibriumErrors map[string]*float64
	OtherEquilibria                           []float64
	Scan                                      *population.Scan
	LawError                                  *float64
	Paths                                     *Paths
}

// Paths are unknowns and statistics over time. They convert to lehr.Paths.
type Paths struct {
	Times    []float64
	Unknowns map[string][]float64
	Stats    map[string][]float64
	Errors   map[string][]float64
}

// Inquires returns the first option that asks for more than the value, or "".
func (o *Options) Inquires() string {
	switch {
	case len(o.Means) > 0:
		return "Options.Means"
	case len(o.Stats) > 0:
		return "Options.Stats"
	case len(o.Derivatives) > 0:
		return "Options.Derivatives"
	case o.Law:
		return "Options.Law"
	}
	return ""
}

func (o *Options) stats() (all []population.Stat) {
	for k, text := range slices.Concat(o.Means, o.Stats) {
		if stat := (population.Stat{Text: text, Mean: k < len(o.Means)}); !slices.Contains(all, stat) {
			all = append(all, stat)
		}
	}
	return all
}

// An inquiry is a solve that finds statistics, unknowns or derivatives.
type inquiry struct {
	*Job
	base        *Model // as it is written, but in a graph of its own
	laid        *Model // the one whose grids are laid: the same, or its transition
	options     refine.Options
	question    population.Question
	derivatives []*sensitivity.Derivative
}

// inquire is Solve for a job or a model that asks for more than the value.
func (d *Model) inquire(j *Job) (*Answer, error) {
	own, err := Compile(d.Source, d.Set) // each variant adds to the graph
	if err != nil {
		return nil, err
	}
	q := &inquiry{Job: j, base: own.Priced(j.Shannon)}
	if err := q.prepare(); err != nil {
		return nil, err
	}
	solver := population.New(q.base.Problem, q.question)
	result, err := j.RunGrids(q.laid, q.options, j.At, sensitivity.With(solver, q.derivatives))
	if err != nil {
		return nil, err
	}
	figures := q.figures(result)
	if figures.Scan = solver.Scan(); figures.Scan != nil {
		figures.OtherEquilibria = figures.Scan.Others(firstOf(figures.Before, figures.Equilibrium)[figures.Scan.Name])
	}
	if len(d.Unknowns) > 0 || d.Until > 0 {
		if d, err = d.solved(figures); err != nil {
			return nil, err
		}
	}
	derivatives := result.Fields[len(result.Fields)-len(q.derivatives):]
	if result.Fields = result.Fields[:len(result.Fields)-len(derivatives)]; len(result.ProbeErrors) > len(j.At) {
		result.ProbeErrors = result.ProbeErrors[:len(j.At)]
	}
	a, err := j.GridAnswer(d.Priced(j.Shannon), result)
	if err != nil {
		return nil, err
	}
	for k, field := range derivatives {
		q.addDerivative(a.Probes, result, q.derivatives[k], field.Group, field.Read(result.Mesh, transposed(q.options.Probes[:len(j.At)])))
	}
	if a.Figures = figures; result.Law != nil || result.LawIsCheap() {
		a.Solution.(*GridSolution).lawSeconds = j.Left() + lawGrace
	}
	return a, nil
}

func firstOf(a, b map[string]float64) map[string]float64 {
	if a != nil {
		return a
	}
	return b
}

// lawLooseness is how many times Tol the error of a law on a line may be. With more states it is only reported.
const lawLooseness = 10

// prepare checks what is asked, and sets all that the refinement needs.
func (q *inquiry) prepare() (err error) {
	d := q.base
	if q.laid = d; d.Until > 0 {
		p, err := population.Flat(d.Problem)
		if err != nil {
			return err
		}
		q.laid = d.with(p)
	}
	q.question = population.Question{Optimum: refine.Optimum{Tau: q.Tau, Gap: q.Gap}, Stats: q.stats(), Law: q.Law}
	stats, err := q.statistics()
	if err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.Clone(q.Derivatives)) {
		derivative, err := sensitivity.Parse(d.Problem, name)
		if err != nil {
			return err
		}
		q.derivatives = append(q.derivatives, derivative)
	}
	pointed := len(q.derivatives) > 0 || slices.ContainsFunc(stats, (*statistic.Statistic).OfValue)
	if len(q.question.Stats) == 0 || pointed { // otherwise the statistics are the question
		q.UseDefaultProbes(q.laid)
	}
	if q.Spread = q.Spread && !pointed; len(q.derivatives) > 0 && len(q.At) == 0 {
		return fault.New("Options.Derivatives needs a point in Options.At, or a model with states and a `start`")
	}
	if q.options, err = q.GridOptions(q.laid); err != nil {
		return err
	}
	o := &q.options
	o.Estimate, o.Law, o.Held = q.Gap == 0, q.Law || d.Until > 0 || slices.ContainsFunc(stats, (*statistic.Statistic).OfLaw), len(q.derivatives)
	for _, s := range stats {
		for _, t := range s.Terms {
			if t.Kind == statistic.Value {
				point, _ := q.laid.Point(t.At) // it has been checked
				o.Probes = append(o.Probes, point)
			} else if !slices.ContainsFunc(s.Terms, func(inner statistic.Term) bool { return t.Of.Uses(inner.Var.Vars()) }) {
				o.Means = append(o.Means, t.Of)
			}
		}
	}
	if o.Exact = o.Law; q.Law && len(d.States) == 1 {
		o.Settled = func(r *refine.Result) bool { return r.LawError() <= lawLooseness*q.Tol }
	}
	return q.checkLaw()
}

// statistics returns those that were asked for, and the conditions.
func (q *inquiry) statistics() (all []*statistic.Statistic, err error) {
	for _, stat := range q.question.Stats {
		s, err := stat.Read(q.laid.Problem)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	for _, u := range q.base.Unknowns {
		s, _ := q.base.Condition(u.Name) // it has been compiled once
		all = append(all, s)
	}
	return all, nil
}

// checkLaw refuses a law that the model does not have, and sets its time.
func (q *inquiry) checkLaw() error {
	d, who := q.base, cmp.Or(q.Inquires(), "[equilibrium]")
	if d.Wall != nil {
		return d.Fault("wall", "a `wall` does not go with %s; leave the region out of `inside` instead, with an `exit` amount for meeting it", who)
	}
	if who == "Options.Derivatives" {
		who = "[equilibrium]"
	}
	horizon := q.laid.Horizon
	if q.question.Time = d.Horizon; q.Time != nil {
		q.question.Time = *q.Time
	}
	switch t := q.question.Time; {
	case q.Time != nil && (!q.options.Law || horizon == 0):
		return errProbesHaveTime
	case !q.options.Law:
		return nil
	case !(t >= 0 && t <= horizon):
		return fault.New("Options.Time must be from 0 to %g, but is %v", horizon, t)
	case d.Discrete && t != math.Trunc(t):
		return fault.New("Options.Time must be a whole number of periods, but is %v", t)
	case d.OpponentStop != nil || d.Opposed() && len(d.Grid.Correlated()) > 0:
		return fault.New("%s needs a law, and none is found for an opponent who stops, or who meets correlated noise", who)
	case d.Horizon > 0:
		if date, ok := d.DateAt(t); ok {
			q.question.Time = date.Time
		}
		q.options.Dates = []float64{t}
		return d.CheckStart("a law over time")
	case !d.Grid.Settles() || len(d.StateNames) == 0:
		return fault.New("%s needs a stationary law, and this process has none: %s. Under [population], newcomers would replace those who end",
			who, cmp.Or(d.Grid.Ending(), "it has no states"))
	}
	return nil
}

var errProbesHaveTime = fault.New("Options.Time is for statistics over time, and for an MDP with a horizon; " +
	"a model's probes have their own t, as in x=1,t=0.5")

// figures sorts the numbers of a result by their tags.
func (q *inquiry) figures(result *refine.Result) (f Figures) {
	for i, n := range result.Numbers {
		var err *float64
		if result.Errors != nil {
			err = Finite(result.Errors[len(result.Errors)-len(result.Numbers)+i])
		}
		switch tag := n.Tag.(type) {
		case population.Stat:
			f.put(tag, n.Value, err)
		case population.Unknown:
			put(&f.Equilibrium, &f.EquilibriumErrors, string(tag), n.Value, err)
		case population.Before:
			put(&f.Before, new(map[string]*float64), string(tag), n.Value, err)
		case population.PathPoint:
			if f.Paths == nil {
				f.Paths = NewPaths(population.PathTimes(q.laid.Problem))
			}
			series := map[bool]map[string][]float64{true: f.Paths.Unknowns, false: f.Paths.Stats}[tag.Unknown]
			if len(series[tag.Name]) < len(f.Paths.Times) { // a mean may also be asked for as a statistic
				series[tag.Name] = append(series[tag.Name], n.Value)
				f.Paths.Errors[tag.Name] = append(f.Paths.Errors[tag.Name], *cmp.Or(err, new(math.Inf(1))))
			}
		}
	}
	if q.Law {
		f.LawError = Finite(result.LawError())
	}
	return f
}

// NewPaths returns some that have only their times.
func NewPaths(times []float64) *Paths {
	return &Paths{times, map[string][]float64{}, map[string][]float64{}, map[string][]float64{}}
}

func (f *Figures) put(s population.Stat, x float64, err *float64) {
	if s.Mean {
		put(&f.Means, &f.MeanErrors, s.Text, x, err)
	} else {
		put(&f.Stats, &f.StatErrors, s.Text, x, err)
	}
}

func put(values *map[string]float64, errors *map[string]*float64, name string, x float64, err *float64) {
	if *values == nil {
		*values = map[string]float64{}
	}
	if *errors == nil {
		*errors = map[string]*float64{}
	}
	(*values)[name], (*errors)[name] = x, err
}

// solved returns the model with its unknowns set to what was found.
func (d *Model) solved(f Figures) (*Model, error) {
	own, err := Compile(d.Source, d.Set)
	if err != nil {
		return nil, err
	}
	p, err := own.With(firstOf(f.Before, f.Equilibrium))
	if err != nil {
		return nil, err
	}
	return (&Model{Problem: p, Source: d.Source, Set: p.Set}).Following(f.Paths)
}

// Following returns the model in which the unknowns follow some paths, which may be nil. That of a transition has a horizon.
func (d *Model) Following(paths *Paths) (*Model, error) {
	along := &problem.Paths{Smooth: true}
	if paths != nil {
		along.Times, along.Values = paths.Times, paths.Unknowns
	}
	if d.Until == 0 && len(along.Values) == 0 {
		return d.with(d.Problem), nil
	}
	p, err := d.Along(along)
	if err != nil {
		return nil, err
	}
	return d.with(p), nil
}

// addDerivative gives the probes one, from its values as costs. Each gets the largest error at any of them.
func (q *inquiry) addDerivative(probes []Probe, result *refine.Result, d *sensitivity.Derivative, group int, values []float64) {
	var err *float64
	if result.Errors != nil {
		err = Finite(result.Errors[group] + d.Unseen*vec.Largest(values))
	}
	for i, x := range values {
		put(&probes[i].Derivatives, &probes[i].DerivativeErrors, d.Name, q.base.Sign*x+0, err)
	}
}
