package policy

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/vec"
)

// An Event holds a policy's decisions in one of the problem's events, at many points.
type Event struct {
	Reached, Stop []bool      // the point is on its date, with nothing before it that stops or is left to chance; it is best to stop
	Choice, To    [][]float64 // as in an Offer; NaN where the move is not made
}

// Events returns the decisions in each event at n points. It passes over those at which an impulse comes first.
func (p *Policy) Events(n int, points [][]float64, impulses *Impulses) ([]Event, error) {
	q, time := p.Problem, len(points)-1
	if len(q.Events) == 0 {
		return nil, nil
	}
	mover, err := p.Mover()
	if err != nil {
		return nil, err
	}
	events, rows := make([]Event, len(q.Events)), map[float64][]int{}
	for k, m := range q.Events {
		events[k] = Event{make([]bool, n), make([]bool, n), blank(len(m.ChoiceVars()), n), blank(time, n)}
	}
	for i := range n {
		t := 0.0
		if points[time] != nil {
			t = points[time][i]
		}
		if date, ok := q.DateAt(t); ok && (impulses == nil || impulses.Which[i] < 0) {
			rows[date.Time] = append(rows[date.Time], i)
		}
	}
	block := Columns(len(points))
	for t, rows := range rows {
		date, _ := q.DateAt(t)
		for some := range slices.Chunk(rows, expr.Block) {
			for k, column := range points[:time] {
				for j, i := range some {
					block[k][j] = column[i]
				}
			}
			for done := 0; done < len(date.Events) && len(some) > 0; done++ {
				vec.Fill(block[time], q.Instant(date, done+1))
				some = events[date.Events[done]].set(mover.Event(date.Events[done], len(some), block), some, block)
			}
		}
	}
	return events, nil
}

// set records an offer at some rows. It returns those that go on to a certain point, and leaves those points in the block.
func (e *Event) set(o *Offer, rows []int, block [][]float64) []int {
	going := rows[:0]
	for j, i := range rows {
		if e.Reached[i], e.Stop[i] = true, o.Stop[j] <= 0; e.Stop[i] {
			continue
		}
		for k, column := range o.Choice {
			e.Choice[k][i] = column[j] + 0
		}
		for k, column := range o.To {
			e.To[k][i] = column[j]
		}
		if !slices.ContainsFunc(e.To, func(to []float64) bool { return math.IsNaN(to[i]) }) {
			going = append(going, i)
		}
	}
	for k, to := range e.To {
		for j, i := range going {
			block[k][j] = to[i]
		}
	}
	return going
}

// blank returns columns of n entries that are all NaN.
func blank(count, n int) (columns [][]float64) {
	for range count {
		columns = append(columns, slices.Repeat([]float64{math.NaN()}, n))
	}
	return columns
}
