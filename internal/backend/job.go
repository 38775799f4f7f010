package backend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/lehr-solver/lehr/internal/par"
)

// Options are those of lehr.Options, checked and with their defaults filled in.
type Options struct {
	At                        []Point
	Tau, Tol, Gap             float64
	Shannon                   bool     // finite actions are measured against counting measure
	Time                      *float64 // at which statistics, or an MDP with a horizon, are read; nil for the default
	Points                    []int
	Means, Stats, Derivatives []string
	Law                       bool
	Guess                     Solution // may be nil
	Threads                   int
	Memory                    int64
	Seconds                   float64 // 0 for no limit
	SaveAs                    string
	Seed                      uint64
	Progress                  func(string)
}

// Entropy returns the kind of entropy as a result names it, which is empty for the default.
func (o *Options) Entropy() string {
	if o.Shannon {
		return "shannon"
	}
	return ""
}

// A Job is one job under way: its options, and the budgets that they set.
type Job struct {
	Options
	Ctx    context.Context
	Cancel context.CancelFunc
	Pool   *par.Pool

	Guessed bool // a solve started from Guess
	Spread  bool // nobody asked for At, and accuracy matters over the starting law or the domain too

	// GridShare is the share of the time left that one grid may take, if more work on it must follow. 0 is all.
	GridShare float64

	gaveUp bool // on a grid, for want of time
	caller context.Context
	began  time.Time
}

// errOutOfTime is the cause with which a job's context ends when Seconds have passed.
var errOutOfTime = errors.New("the time limit was reached")

// NewJob starts the clock. The caller must cancel the job.
func NewJob(ctx context.Context, o Options) *Job {
	j := &Job{Options: o, Pool: par.New(o.Threads), caller: ctx, began: time.Now()}
	if o.Seconds > 0 && o.Seconds < math.MaxInt64/float64(time.Second) {
		j.Ctx, j.Cancel = context.WithTimeoutCause(ctx, time.Duration(o.Seconds*float64(time.Second)), errOutOfTime)
	} else {
		j.Ctx, j.Cancel = context.WithCancel(ctx)
	}
	return j
}

// Elapsed returns the seconds since the job began.
func (j *Job) Elapsed() float64 { return time.Since(j.began).Seconds() }

// Left returns the seconds that remain, which are infinite if there is no limit.
func (j *Job) Left() float64 {
	if deadline, limited := j.Ctx.Deadline(); limited {
		return max(time.Until(deadline).Seconds(), 0)
	}
	return math.Inf(1)
}

// Untimed returns the context for short work that must follow the time limit. It still ends when the caller's does.
func (j *Job) Untimed() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(j.caller))
	stop := context.AfterFunc(j.caller, func() {
		if errors.Is(j.caller.Err(), context.Canceled) {
			cancel()
		}
	})
	return ctx, func() { stop(); cancel() }
}

// OutOfTime reports whether Seconds ended the job, and not the caller's context.
func (j *Job) OutOfTime() bool { return j.gaveUp || errors.Is(context.Cause(j.Ctx), errOutOfTime) }

// Unanswered names the time limit in place of the context's own error.
func (j *Job) Unanswered(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w before there was any answer", context.Cause(j.Ctx))
	}
	return err
}
