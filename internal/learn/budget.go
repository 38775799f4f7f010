package learn

import (
	"context"
	"errors"
	"time"

	"github.com/lehr-solver/lehr/internal/shortfall"
)

// The time that is kept for estimates of the error.
const (
	finalCost    = 12    // of the final estimate, in quick ones
	reserveShare = 0.125 // of the whole time, the most that is kept for the final estimate
	firstShare   = 0.5   // of the whole time, after which the first estimate is put off no longer

	// grace is how long the first estimate may outlast the context. Without one there is nothing to return.
	grace = 500 * time.Millisecond
)

// A budget counts iterations against their limit, and against the deadline of a context.
type budget struct {
	ctx, graceful context.Context // the second ends a little after the first
	limit, steps  int
	short         string           // why the run stopped
	reason        shortfall.Reason // the kind of short

	began                time.Time
	stepTime, assessTime time.Duration // the latest iteration, and the latest quick estimate of the error
}

// newBudget returns a budget, and the function that releases it.
func newBudget(ctx context.Context, iterations int) (*budget, func()) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return &budget{ctx: ctx, graceful: graceful, limit: iterations, began: time.Now()}, func() { stop(); cancel() }
}

// share returns a context that ends after some share of the time that is left.
func (b *budget) share(share float64) (context.Context, context.CancelFunc) {
	if deadline, limited := b.ctx.Deadline(); limited {
		return context.WithTimeout(b.ctx, time.Duration(share*float64(time.Until(deadline))))
	}
	return b.ctx, func() {}
}

// lastMoment returns when iterations must end to leave time for an estimate of the error, if there is a deadline.
func (b *budget) lastMoment() (time.Time, bool) {
	deadline, limited := b.ctx.Deadline()
	if !limited {
		return deadline, false
	}
	whole := float64(deadline.Sub(b.began))
	if b.assessTime == 0 {
		return b.began.Add(time.Duration(firstShare * whole)), true
	}
	return deadline.Add(-max(b.assessTime, min(finalCost*b.assessTime, time.Duration(reserveShare*whole)))), true
}

// step times one iteration, and counts it unless it had to be abandoned. It reports whether there is room for another
// before the next estimate of the error.
func (b *budget) step(do func(context.Context)) bool {
	ctx, began := b.ctx, time.Now()
	if last, limited := b.lastMoment(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, last)
		defer cancel()
	}
	if ctx.Err() == nil {
		do(ctx)
	}
	if ctx.Err() != nil {
		return false
	}
	b.steps, b.stepTime = b.steps+1, time.Since(began)
	return !b.spent()
}

// spent reports whether a limit has been reached, and notes which. It leaves time for the last estimate of the error.
func (b *budget) spent() bool {
	last, limited := b.lastMoment()
	switch {
	case b.short != "":
	case b.limit > 0 && b.steps >= b.limit:
		b.reason, b.short = shortfall.Work, "the limit on iterations was reached"
	case limited && b.assessTime > 0 && time.Until(last) < b.stepTime,
		b.ctx.Err() != nil && shortfall.Ended(b.ctx) == shortfall.Time:
		b.reason, b.short = shortfall.Time, "the time limit was reached"
	case b.ctx.Err() != nil:
		b.reason, b.short = shortfall.Interrupted, "it was interrupted"
	}
	return b.short != ""
}

// overdue returns the error of a run that has nothing to return, once its grace is over too. Before that it is nil.
func (b *budget) overdue() error {
	switch {
	case b.graceful.Err() == nil:
		return nil
	case shortfall.Ended(b.ctx) == shortfall.Time:
		return errors.New("the time limit was reached before a first estimate of the error; raise Options.Seconds")
	}
	return b.ctx.Err()
}
