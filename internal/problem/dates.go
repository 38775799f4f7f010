package problem

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/model"
)

// A Date is a time at which events happen.
type Date struct {
	Time   float64
	Events []int // in order, as indices of the problem's
}

const (
	// MaxDates is the most dates of events.
	MaxDates = 10_000
	// MaxPeriods is the longest horizon in discrete time.
	MaxPeriods = 100_000
	// maxEventsAtOnce leaves the Instants of a date apart in floating point.
	maxEventsAtOnce = 16
	// instant is the share of the horizon that all the events of one date take.
	instant = 2.5e-14
	// dateRounding is the share of the horizon within which two computed dates are one.
	dateRounding = 1e-9
)

// schedule enters the dates of the latest event.
func (c *compiler) schedule(m *Move, at model.Dates) {
	key := m.Key + ".at"
	times := c.numbers(key, at.List)
	if at.Every != "" {
		key += ".every"
		every := c.number(key, at.Every)
		count := math.Floor(c.Horizon * (1 + typed) / every)
		if !(every > 0) || count < 1 || count > MaxDates {
			c.fail(key, "this must give from 1 to %d dates up to the horizon %s, but is %s", MaxDates, spell(c.Horizon), spell(every))
		}
		for k := range int(count) {
			times = append(times, float64(k+1)*every)
		}
	}
	if len(times) == 0 {
		c.fail(m.Key, "an event needs `at`: a list of dates, or { every = interval }")
	}
	for i, t := range times {
		if math.Abs(t-c.Horizon) <= typed*c.Horizon {
			t = c.Horizon
		}
		switch {
		case t < 0 || t > c.Horizon:
			c.fail(element(key, i), "the date %s is not between 0 and the horizon %s", spell(t), spell(c.Horizon))
		case c.Discrete && math.Abs(t-math.Round(t)) > wholeRounding:
			c.fail(element(key, i), "the date %s is not a whole number of periods", spell(t))
		case at.Every == "" && slices.Index(times, t) >= 0 && slices.Index(times, t) < i:
			c.fail(element(key, i), "the date %s is listed twice", spell(t))
		case c.Discrete:
			t = math.Round(t)
		}
		c.Dates = append(c.Dates, Date{t, []int{len(c.Events) - 1}})
	}
}

// sortDates joins the events of each date.
func (c *compiler) sortDates() {
	all := c.Dates
	slices.SortStableFunc(all, func(a, b Date) int { return cmp.Compare(a.Time, b.Time) })
	c.Dates = nil
	for _, d := range all {
		if d.Time <= dateRounding*c.Horizon {
			d.Time = 0
		}
		last := len(c.Dates) - 1
		if last < 0 || d.Time-c.Dates[last].Time > dateRounding*c.Horizon {
			c.Dates = append(c.Dates, d)
			continue
		}
		events := slices.Concat(c.Dates[last].Events, d.Events)
		if slices.Sort(events); len(events) > maxEventsAtOnce {
			c.fail("events", "at most %d events may happen on one date", maxEventsAtOnce)
		}
		c.Dates[last].Events = events
	}
	if len(c.Dates) > MaxDates {
		c.fail("events", "a model may have at most %d dates", MaxDates)
	}
}

// Instant returns the time that stands for the moment when that many of a date's events have happened. The instants of a date
// differ only in their last digits, and so let one surface hold the value between any two events.
func (p *Problem) Instant(d Date, done int) float64 {
	if d.Time == p.Horizon {
		done -= len(d.Events)
	}
	return d.Time + instant*p.Horizon*float64(done)/float64(len(d.Events))
}

// DateAt returns the date that a time stands for, despite rounding, if there is one.
func (p *Problem) DateAt(t float64) (Date, bool) {
	k, _ := slices.BinarySearchFunc(p.Dates, t-dateRounding*p.Horizon-typed*t, func(d Date, t float64) int { return cmp.Compare(d.Time, t) })
	if k < len(p.Dates) && p.Dates[k].Time <= t+dateRounding*p.Horizon {
		return p.Dates[k], true
	}
	return Date{}, false
}

// Before returns the time at which the value at t is read. On a date, that is before its events.
func (p *Problem) Before(t float64) float64 {
	if d, ok := p.DateAt(t); ok {
		return p.Instant(d, 0)
	}
	return t
}

// After returns the time at which the events at t, if any, have happened.
func (p *Problem) After(t float64) float64 {
	if d, ok := p.DateAt(t); ok {
		return p.Instant(d, len(d.Events))
	}
	return t
}

// NextPeriod returns the time at which the value a period after t is read.
func (p *Problem) NextPeriod(t float64) float64 { return p.Before(math.Round(t) + 1) }

// Stepped reports whether time is continuous and has a horizon, so that a grid takes steps in it.
func (p *Problem) Stepped() bool { return p.Horizon > 0 && !p.Discrete }
