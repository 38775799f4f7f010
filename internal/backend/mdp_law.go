package backend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/statistic"
	"github.com/lehr-solver/lehr/internal/vec"
)

// starts returns the states at which the process starts, in equal shares: the probes if any were asked for, and otherwise all that run.
func (p *MDP) starts(asked []int) (starts []int) {
	for s := 0; len(asked) == 0 && s < p.Size(); s++ {
		if p.First[s] < p.First[s+1] {
			starts = append(starts, s)
		}
	}
	return append(starts, asked...)
}

// longRunStarts returns the starts, less those that nobody asked for and that have no finite value. It marks the recurrent
// states that they lead to.
func (a *MDPSolution) longRunStarts(process *mdp.Process, asked []int, who string) (starts []int, recurrent []bool, _ error) {
	starts = slices.DeleteFunc(a.Of.starts(asked), func(s int) bool { return len(asked) == 0 && a.Choice[s] < 0 })
	reached := process.Reachable(starts)
	for s, pair := range a.Choice {
		if reached[s] && pair < 0 {
			return nil, nil, fault.New("%s needs a stationary law, and this process has none: "+
				"under the optimal policy it can end, at %s", who, process.Describe(s))
		}
	}
	recurrent, first := make([]bool, len(reached)), -1
	for _, class := range process.Recurrent {
		if !reached[class[0]] {
			continue
		}
		if first >= 0 && len(asked) == 0 {
			return nil, nil, fault.New("%s: the stationary law is not unique, for under the optimal policy neither of "+
				"%s and %s leads to the other; say with Options.At where the process starts",
				who, process.Describe(first), process.Describe(int(slices.Min(class))))
		}
		for _, s := range class {
			recurrent[s] = true
		}
		first = int(slices.Min(class))
	}
	return starts, recurrent, nil
}

// An mdpLaw is that of the optimal process of an MDP, as a statistic.Source.
type mdpLaw struct {
	*MDPSolution
	job    *Job
	names  pairNames
	weight []float64 // by pair; nil at the horizon, where there are no actions
	counts []bool    // by state: it has mass
	mass   []float64 // by state; for a stationary law, nil until needed

	process *mdp.Process // nil with a horizon
	starts  []int

	// doubt estimates the error of what has been read from it, as a share of its size.
	doubt float64
}

// lawRounding is the error of a law in total variation that its linear solves, or its steps in time, are allowed.
const lawRounding = 1e-9

// law returns the stationary law, or with a horizon that of those who are still running at the job's time.
func (a *MDPSolution) law(j *Job, c *mdp.Chain, names pairNames, asked []int) (l *mdpLaw, err error) {
	if l = (&mdpLaw{MDPSolution: a, job: j, names: names}); a.Of.Horizon > 0 {
		l.starts = a.Of.starts(asked)
		return l, l.follow(j.Period(a.Of.Horizon))
	}
	l.weight = a.Weights()
	if l.process, err = c.Process(l.weight); err == nil {
		l.starts, l.counts, err = a.longRunStarts(l.process, asked, j.Inquires())
	}
	return l, err
}

func (l *mdpLaw) atStart() []float64 {
	mass := make([]float64, l.Of.Size())
	for _, s := range l.starts {
		mass[s] += 1 / float64(len(l.starts))
	}
	return mass
}

// follow carries the starts forward to a period.
func (l *mdpLaw) follow(time int) error {
	m := l.Of
	if err := m.CheckPlan(l.job, l.job.Inquires(), max(m.Horizon-time-1, 0), mdp.PeriodBytes(m.MDP, l.tau > 0)); err != nil {
		return err
	}
	plan, err := l.Plan(l.job.Ctx, l.job.Pool, 0, min(time+1, m.Horizon), false)
	if err != nil {
		return l.job.Unanswered(err)
	}
	l.mass = l.atStart()
	for _, period := range plan[:time] {
		l.mass = period.Advance(l.mass)
	}
	if time < m.Horizon {
		l.weight = plan[time].Weights()
	}
	for s, mass := range l.mass {
		if l.counts = append(l.counts, mass > 0 && m.First[s] < m.First[s+1]); !l.counts[s] {
			l.mass[s] = 0
		}
	}
	if !slices.Contains(l.counts, true) {
		return fault.New("%s has no meaning at time %d, for nobody is still running", l.job.Inquires(), time)
	}
	floats.Scale(1/floats.Sum(l.mass), l.mass)
	return nil
}

// policyError estimates that of the probabilities in total variation: the error of Q over τ, in each period that counts.
func (l *mdpLaw) policyError() float64 {
	if l.tau == 0 {
		return 0
	}
	return min(2*l.differenceError()*float64(max(l.Of.Horizon, 1))/l.tau, 1)
}

// masses returns the law by state.
func (l *mdpLaw) masses() (_ []float64, err error) {
	if l.doubt = max(l.doubt, lawRounding+l.policyError()); l.mass == nil {
		if l.mass, _, err = l.process.Law(l.job.Ctx, l.atStart()); err != nil {
			return nil, l.job.Unanswered(err)
		}
	}
	return l.mass, nil
}

// each visits the value of an expression at each pair that has mass, with the probability of its action.
func (l *mdpLaw) each(t statistic.Term, of *expr.Node, visit func(state int, x, weight float64)) error {
	m := l.MDP
	if l.weight == nil && of.Uses(l.names.action.Vars()) {
		return t.Syntax.Fault("there is no action at the horizon; give an earlier Options.Time")
	}
	table := l.names.formula(of).tabulate(m)
	for state, counts := range l.counts {
		for k := int(m.First[state]); counts && k < int(m.First[state+1]); k++ {
			weight := 1 / float64(m.First[state+1]-m.First[state])
			if l.weight != nil {
				weight = l.weight[k]
			}
			if weight == 0 {
				continue
			}
			if !(math.Abs(table[k]) <= largestMean) {
				return t.Syntax.Fault("%s is %v at state %q and action %q; it must be a finite number, and so must any label that it uses",
					t.Syntax, table[k], m.StateLabel(state), m.ActionLabel(k))
			}
			visit(state, table[k], weight)
		}
	}
	return nil
}

// Mean implements statistic.Source. A stationary mean comes from Poisson's equation, which bounds its error.
func (l *mdpLaw) Mean(t statistic.Term, of *expr.Node) (mean, size float64, err error) {
	amount, square := make([]float64, len(l.counts)), make([]float64, len(l.counts))
	err = l.each(t, of, func(state int, x, weight float64) {
		amount[state] += weight * x
		square[state] += weight * x * x
	})
	if err != nil {
		return 0, 0, err
	}
	if l.process == nil {
		mass, _ := l.masses()
		return floats.Dot(mass, amount), math.Sqrt(floats.Dot(mass, square)), nil
	}
	mean, bound, err := meanFrom(l.job, l.process, amount, l.starts)
	if err == nil && l.tau > 0 { // an error of the probabilities moves a mean by about so many standard deviations
		var second float64
		second, _, err = meanFrom(l.job, l.process, square, l.starts)
		bound += l.policyError() * math.Sqrt(max(second-mean*mean, 0))
	}
	if size = max(math.Abs(mean), leastProbeShare*vec.Largest(amount)); size > 0 {
		l.doubt = max(l.doubt, bound/size)
	}
	return mean, size, err
}

// Sample implements statistic.Source.
func (l *mdpLaw) Sample(t statistic.Term, of *expr.Node) (sample statistic.Sample, _ error) {
	mass, err := l.masses()
	if err != nil {
		return nil, err
	}
	err = l.each(t, of, func(state int, x, weight float64) {
		sample = append(sample, statistic.Part{Value: x, Mass: weight * mass[state]})
	})
	return sample, err
}

// Value implements statistic.Source.
func (*mdpLaw) Value(t statistic.Term) (float64, error) {
	return 0, t.Syntax.Fault("an MDP has no %s; ask for its value with Options.At", t.Syntax)
}

const largestMean = 1e75 // whose square is still an amount that an MDP may have

// meanFrom returns the long-run mean of an amount from the starts in equal shares, and a bound on its error.
func meanFrom(j *Job, process *mdp.Process, amount []float64, starts []int) (mean, bound float64, err error) {
	means, out, err := process.Mean(j.Ctx, amount, chain.Goal{Share: defaultGapShare})
	if err != nil {
		return 0, 0, j.Unanswered(err)
	}
	offsets := make([]float64, len(starts)) // so that equal means stay exact
	for i, s := range starts {
		offsets[i] = means[s] - means[starts[0]]
	}
	return means[starts[0]] + floats.Sum(offsets)/float64(len(starts)) + 0, out.Gap, nil
}

// differenceError returns the error of the values whose differences decide the policy.
func (a *MDPSolution) differenceError() float64 {
	switch {
	case a.Relative != nil:
		return a.RelativeError
	case a.Error == nil:
		return math.Inf(1)
	}
	return *a.Error
}
