package lehr

import (
	"context"
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/anneal"
	"github.com/lehr-solver/lehr/internal/fault"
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
	Short   string     `json:"short,omitempty"`  // as in a Solution
	Reason  Reason     `json:"reason,omitempty"` // the kind of Short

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
// so it refines until the rate stands still. With neither probes nor a start, it measures where the first loss is largest.
func Study(ctx context.Context, p *Problem, o StudyOptions) (*StudyResult, error) {
	j, err := o.begin(ctx, p.inner)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	st, err := newDescent(j, p, "study", o.Start, &o.Descent)
	if err != nil {
		return nil, err
	}
	schedules, err := o.formulas()
	if err != nil {
		return nil, err
	}
	found, err := anneal.Study(st, schedules, anneal.Descent(o.Descent))
	if err != nil {
		return nil, err
	}
	study := &StudyResult{Seconds: j.Elapsed(), Short: found.Short, Reason: found.Reason, problem: p}
	for k, r := range found.Runs {
		run := StudyRun{Trajectory: trajectoryOf(r.Trajectory), Beta: schedules[k].Beta(), Rate: r.Rate, BoundRate: r.BoundRate}
		if !st.Gradient && o.Step == 0 { // the theorems are about the flow of mirror descent
			run.Guaranteed = guarantee(schedules[k], st.Finite)
		}
		study.Runs = append(study.Runs, run)
	}
	return study, nil
}

// mostBeta refuses exponents at which (1+s)^-β underflows within a few decades.
const mostBeta = 100

func (o *StudyOptions) formulas() (formulas []anneal.Formula, _ error) {
	schedules := slices.Clone(o.Schedules)
	for _, beta := range o.Betas {
		if !(beta >= 0 && beta <= mostBeta) {
			return nil, fault.New("StudyOptions.Betas: each must lie between 0 and %d, but one is %v", mostBeta, beta)
		}
		schedules = append(schedules, fmt.Sprintf("(1+s)^-%.12g", beta))
	}
	if len(schedules) == 0 {
		schedules = []string{"harmonic", "root", "horizon", "log-horizon"}
	}
	for _, schedule := range schedules {
		formula, err := parseSchedule("StudyOptions.Schedules", schedule)
		if err != nil {
			return nil, err
		}
		formulas = append(formulas, formula)
	}
	return formulas, nil
}
