package axis

import (
	"cmp"
	"math"
	"slices"
)

// A Timeline is the time from 0 to a horizon, in intervals that are stepped through one by one.
type Timeline struct {
	Horizon float64
	Even    bool   // the steps are all alike, and there are no dates
	Dates   []Date // ascending, and strictly between 0 and the horizon
}

// A Date ends one interval of a Timeline and begins the next.
type Date struct {
	Time float64
	Kind DateKind
}

// A DateKind says what happens on a date.
type DateKind uint8

// The kinds of date.
const (
	Smooth DateKind = iota // nothing: it only shortens the steps nearby
	Break                  // a coefficient jumps or has a kink, and so the value has a kink in time
	Event                  // the domain or the choice to stop changes at once, and so may the value
)

// NewTimeline sorts the dates. Of several at one time, it keeps the one on which the most happens.
func NewTimeline(horizon float64, dates []Date) Timeline {
	dates = slices.DeleteFunc(slices.Clone(dates), func(d Date) bool {
		return !(d.Time > sameDate*horizon && d.Time < (1-sameDate)*horizon)
	})
	slices.SortFunc(dates, func(a, b Date) int { return cmp.Compare(a.Time, b.Time) })
	line := Timeline{Horizon: horizon}
	for _, d := range dates {
		switch last := len(line.Dates) - 1; {
		case last < 0 || d.Time-line.Dates[last].Time > sameDate*horizon:
			line.Dates = append(line.Dates, d)
		case d.Kind > line.Dates[last].Kind:
			line.Dates[last] = d
		}
	}
	return line
}

// sameDate is the share of the horizon within which two times differ only by rounding.
const sameDate = 1e-13

// After returns the time at which to read the limit from the right at a date.
func (l Timeline) After(d Date) float64 {
	if d.Kind == Smooth {
		return d.Time
	}
	return d.Time + sameDate/4*l.Horizon
}

// Before returns the time at which to read the value's limit from the left at a date.
func (l Timeline) Before(d Date) float64 {
	if d.Kind != Event {
		return d.Time
	}
	return d.Time - sameDate/4*l.Horizon
}

// Steps returns the times from the horizon back to 0. With no dates there are that many steps. Each interval gets an even
// multiple of stride, so that every other time makes a coarser timeline with the same dates.
//
// After the horizon or an event the value is smooth in the root of the time that has passed, so steps are even in that.
func (l Timeline) Steps(steps, stride int) []Date {
	times, origin := []Date{{Time: l.Horizon}}, l.Horizon
	for k := steps - 1; l.Even && k >= 0; k-- {
		times = append(times, Date{Time: l.Horizon * float64(k) / float64(steps)})
	}
	for k := len(l.Dates) - 1; k >= -1 && !l.Even; k-- {
		var end Date
		if k >= 0 {
			end = l.Dates[k]
		}
		from, to := math.Sqrt(origin-times[len(times)-1].Time), math.Sqrt(origin-end.Time)
		n := 2 * stride * max(int(math.Round(float64(steps/stride)/2*(to-from)/math.Sqrt(l.Horizon))), 1)
		for i := 1; i < n; i++ {
			root := from + (to-from)*float64(i)/float64(n)
			times = append(times, Date{Time: origin - root*root})
		}
		if times = append(times, end); end.Kind == Event {
			origin = end.Time
		}
	}
	return times
}
