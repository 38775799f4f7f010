package grid

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/sample"
)

// spread adds to dst where the masses at the points of some rows go. Those with no rate stay out of it.
func spread(dst []float64, r *moves.Rows, rates, mass []float64) {
	for k, span := range r.Spans {
		for e := span.Lo; e < span.Hi && rates[k] > 0; e++ {
			dst[r.Next[e]] += r.Probability[e] * mass[span.Center]
		}
	}
}

// Advance returns where some masses are a period later, under the current policy. Its equation must be Forward.
func (c *Chain) Advance(mass []float64) []float64 {
	later := make([]float64, len(mass))
	for _, all := range c.transitions {
		spread(later, &all[0].Rows, all[0].rates, mass)
	}
	return later
}

// Expect is the transpose of Advance: it returns the mean of a field a period later.
func (c *Chain) Expect(field []float64) []float64 {
	mean := make([]float64, len(field))
	for _, all := range c.transitions {
		t := &all[0]
		for k, span := range t.Spans {
			for e := span.Lo; e < span.Hi && t.rates[k] > 0; e++ {
				mean[span.Center] += t.Probability[e] * field[t.Next[e]]
			}
		}
	}
	return mean
}

// AfterEvent returns where an event takes some masses, given the value after it.
func (g *Grid) AfterEvent(event int, after, mass []float64) ([]float64, error) {
	if len(g.events[event].Means[0].Moved) == 0 {
		return mass, nil
	}
	return g.carry(mass, func(w *mover, b *geometry.Batch) error {
		_, err := w.choose(g, len(g.Impulses)+event, b, after, false)
		for i := range b.Count {
			w.best[i] = len(g.Impulses) + event
		}
		return err
	})
}

// AfterImpulses returns where some masses are once each has made the impulse that gains most on a value, if any does.
func (g *Grid) AfterImpulses(value, mass []float64) ([]float64, error) {
	return g.carry(mass, func(w *mover, b *geometry.Batch) error {
		err := w.offerImpulses(g, b, value, false, new(tally))
		for i, cost := range w.offer[:b.Count] {
			if cost >= 0 {
				w.best[i] = -1
			}
		}
		return err
	})
}

// carry moves each mass by the impulse or the event that decide leaves as the mover's best, or by none if that is negative.
func (g *Grid) carry(mass []float64, decide func(w *mover, b *geometry.Batch) error) ([]float64, error) {
	w, later := g.worker(0).mover, make([]float64, len(mass))
	var rows moves.Rows
	for k := range g.Batches {
		b := &g.Batches[k]
		w.locate(g, b)
		if err := decide(w, b); err != nil {
			return nil, err
		}
		for _, move := range slices.Compact(slices.Sorted(slices.Values(w.best[:b.Count]))) {
			for i, best := range w.best[:b.Count] {
				if w.wanted[i] = truth(best == move && mass[b.Node(i)] != 0); move < 0 {
					later[b.Node(i)] += w.wanted[i] * mass[b.Node(i)]
				}
			}
			if move >= 0 {
				w.choosers[move].Collect(&rows, &w.collector, 0, w.wanted[:b.Count])
				spread(later, &rows, w.wanted, mass)
			}
		}
	}
	return later, nil
}

// Recalls reports whether the grid keeps the actions of its current policy.
func (g *Grid) Recalls() bool { return moves.Searched(g.Problem) && g.last != nil }

// AtChosen returns an expression of states and actions at each node, under those actions.
func (g *Grid) AtChosen(n *expr.Node) []float64 {
	points := g.Columns(g.Mesh.Size())
	g.Mesh.Coordinates(points, 0, g.Mesh.Size())
	return sample.Evaluate(append(g.Vars(), g.ActionVars()...), append(points, g.last...), n)[0]
}
