package evolve

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
)

// cross takes the marches from just after a date to just before it. It calls keep at each time where the value is to be
// read: once on a smooth date, and otherwise on each side of it.
//
// On an event the process may be stopped, or be outside the domain, at the date itself and in the moment before.
func cross(g *grid.Grid, date axis.Date, marches []*march, keep func(t float64)) error {
	line := g.Layout.Timeline
	events, dated := g.DateAt(date.Time)
	dated = dated && (date.Kind == axis.Event || date.Time == 0 || date.Time == g.Horizon)
	moments, gains := []float64{date.Time, line.Before(date)}, make([][]float64, len(marches))
	if dated {
		keep(g.After(date.Time))
		if err := happen(g, events, marches, gains, keep); err != nil {
			return err
		}
		if moments[0] = g.Before(date.Time); date.Kind != axis.Event {
			moments = moments[:1]
		}
	} else if keep(line.After(date)); date.Kind != axis.Event {
		if date.Kind == axis.Break {
			keep(date.Time)
		}
		return nil
	}
	for _, t := range moments {
		for _, m := range marches {
			payOutside(g, m.now)
		}
		if err := g.MoveTo(t); err != nil {
			return err
		}
		for k, m := range marches {
			g.PayExits(m.now)
			m.trace.addStopping(date.Time, m.now, func() {
				gains[k] = stopNow(g, g.Stop, m.now, gains[k])
				opponentStopsNow(g, m.now)
			})
			payOutside(g, m.now)
			g.Extend(m.now, grid.Pays)
		}
		keep(t)
	}
	for k, m := range marches {
		averageKink(g, m.now, gains[k])
		payOutside(g, m.now)
		m.duration = 0 // the last step says nothing of the next
	}
	return nil
}

// happen takes the values of some marches from after the events of a date to before them, and before any impulses that come first. It calls
// keep between two events. The gains are those of stopNow, for each value.
func happen(g *grid.Grid, date problem.Date, marches []*march, gains [][]float64, keep func(t float64)) error {
	if err := g.MoveTo(date.Time); err != nil {
		return err
	}
	for done, event := range slices.Backward(date.Events) {
		for k, m := range marches {
			v := m.now
			if gains[k] != nil && g.Stepped() && g.Events[event].Stop == nil { // the move takes the kink elsewhere
				averageKink(g, v, gains[k])
				gains[k] = nil
			}
			m.trace.addMove(date.Time, event, v)
			if err := g.BeforeEvent(event, v); err != nil {
				return err
			}
			m.trace.addStopping(date.Time, v, func() { gains[k] = stopNow(g, g.Events[event].Stop, v, gains[k]) })
			if node := slices.IndexFunc(v, math.IsNaN); node >= 0 && g.Events[event].Stop != nil {
				return g.Fault(g.Events[event].Key+".stop", "stop is not a number at %s", g.Describe(g.Point(node)))
			}
		}
		if done > 0 {
			keep(g.Instant(date, done))
		}
	}
	for _, m := range marches {
		if len(g.Impulses) > 0 {
			m.trace.addMove(date.Time, anyImpulse, m.now)
		}
		if err := g.BeforeImpulses(m.now); err != nil {
			return err
		}
	}
	return nil
}

// payOutside gives the nodes outside the domain the exit cost, where that is a number.
func payOutside(g *grid.Grid, v []float64) {
	if g.Outside == nil {
		return
	}
	g.Scan(g.OrStop(g.Exit), g.Now, func(first int, amounts []float64) {
		for k, amount := range amounts {
			if g.Outside[first+k] && coeff.Finite(amount) {
				v[first+k] = amount
			}
		}
	})
}

// stopNow lowers v to a payoff, if there is one, wherever that is less. It adds to gains, which may be nil, what that has saved, and keeps
// there the loss that stopping would be at the other nodes.
func stopNow(g *grid.Grid, stop *expr.Node, v, gains []float64) []float64 {
	if stop == nil {
		return gains
	}
	if gains == nil {
		gains = make([]float64, len(v))
		for node := range gains {
			gains[node] = math.Inf(-1)
		}
	}
	g.Scan(stop, g.Now, func(first int, payoffs []float64) {
		for k, payoff := range payoffs {
			if node := first + k; !g.Fixed[node] {
				gains[node] = max(gains[node], v[node]+max(gains[node], 0)-payoff)
				v[node] = min(v[node], payoff)
			}
		}
	})
	return gains
}

// opponentStopsNow raises v to the opponent's payoff wherever that is more.
func opponentStopsNow(g *grid.Grid, v []float64) {
	if g.OpponentStop == nil {
		return
	}
	g.Scan(g.OpponentStop, g.Now, func(first int, payoffs []float64) {
		for k, payoff := range payoffs {
			v[first+k] = max(v[first+k], payoff)
		}
	})
}

// averageKink gives each node beside the edge of a new stopping region the mean of the kink under its hat function.
// Otherwise the error would depend on where the kink falls between nodes, and could not be extrapolated.
func averageKink(g *grid.Grid, v, gains []float64) {
	for node, gain := range gains {
		squares, crossed := 0.0, false
		for band := 0; band < 2*len(g.Axes) && !g.Fixed[node]; band += 2 {
			up, down := g.Neighbor(node, band), g.Neighbor(node, band+1)
			if up >= 0 && down >= 0 && !g.Fixed[up] && !g.Fixed[down] {
				squares += (gains[up] - gains[down]) * (gains[up] - gains[down]) / 4
				crossed = crossed || gains[up]*gains[down] < 0
			}
		}
		if slope := math.Sqrt(squares); crossed && math.Abs(gain) < slope && coeff.Finite(slope) {
			v[node] -= slope * math.Pow(1-math.Abs(gain)/slope, 3) / 6
		}
	}
}
