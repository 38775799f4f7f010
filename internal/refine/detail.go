package refine

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Extras are what a solved grid shows beside its value, node by node at time 0.
type Extras struct {
	Actions  [][]float64 // by variable: the optimal action, or the policy's mean; at an exit, that of a node beside it
	Stopped  []bool      // nil if the model has no `stop`
	Law      []float64   // the stationary mass; nil if left out, or if the process ends, drifts off, or has several laws
	LawError float64     // see Result.LawError
}

// Detail computes the extras, all but the law, of a result whose first field is the optimum at that temperature.
// Calls of it and of AddLaw must not overlap.
func (r *Result) Detail(tau float64) (*Extras, error) {
	c := r.finest.level.Chain
	defer c.Release()
	if f := r.finest.Fields[0]; c.Discrete && c.Horizon > 0 {
		c = c.Chain(grid.Equation{Source: f.At(c.Before(1))})
	}
	actions, err := c.Actions(chain.Policy{Field: r.raw(), Temperature: tau})
	return &Extras{Actions: actions, Stopped: r.stopRegion()}, err
}

// cheapLawNodes is the largest grid of several continuous states whose stationary law takes well under a second.
// On such grids the law costs 5 to 30 solves, for it has no coarser grid to start from.
const cheapLawNodes = 1 << 17

// LawIsCheap reports whether AddLaw is worth its time when nobody asked for it.
func (r *Result) LawIsCheap() bool { return r.finest.grid().Direct() || r.Mesh.Size() <= cheapLawNodes }

// lawFactor turns the distance between the laws of two grids into an error. It allows for an order of ½, as at an atom whose
// neighborhood has no nodes of its own.
const lawFactor = 2.5

// AddLaw gives some extras the job's law, or else the stationary one if there is such.
func (r *Result) AddLaw(ctx context.Context, extras *Extras, tau float64) (err error) {
	for _, s := range []*solution{r.finest, r.coarser} {
		if s != nil && s.Law == nil && err == nil {
			s.Law, err = s.stationaryLaw(ctx, tau)
		}
	}
	if err == nil {
		extras.Law, extras.LawError = r.finest.Law, r.LawError()
	}
	return err
}

// LawError estimates the most by which the law misses the distribution function of any state. It is +Inf if that is unknown.
func (r *Result) LawError() float64 {
	switch {
	case len(r.finest.grid().Axes) == 0:
		return 0
	case r.coarser == nil || r.coarser.Law == nil || r.finest.Law == nil:
		return math.Inf(1)
	}
	return lawFactor * evolve.Distance(r.finest.grid(), r.finest.Law, r.coarser.grid(), r.coarser.Law)
}

func (s *solution) stationaryLaw(ctx context.Context, tau float64) ([]float64, error) {
	c := s.level.Chain
	if !c.Model.Settles() || len(c.Dims) == 0 || c.Layout.Cross {
		return nil, nil
	}
	defer c.Release()
	c.Options.Exact = true
	law, err := s.level.Law(ctx, chain.Policy{Field: s.Fields[0].Slices[0], Temperature: tau})
	if err != nil || law.Other != nil || law.Escapes {
		return nil, err
	}
	return law.Mass, nil
}

// raw returns the first field at time 0, as the finest grid gave it.
func (r *Result) raw() []float64 { return r.finest.Fields[0].Slices[0] }

// stopRegion reports where stopping is strictly better than going on.
func (r *Result) stopRegion() []bool {
	c, value := r.finest.grid(), r.raw()
	if c.Stopping() == nil {
		return nil
	}
	const rounding = 1e-13
	region, noise := make([]bool, len(value)), rounding*r.finest.level.Size(value, grid.Pays)
	for node, advantage := range c.Stopping() {
		region[node] = advantage > noise && !c.Fixed[node]
	}
	for node, fixed := range c.Fixed {
		for band := 0; fixed && band < 2*len(c.Axes) && (c.Outside == nil || !c.Outside[node]); band++ {
			next := c.Neighbor(node, band)
			region[node] = region[node] || next >= 0 && !c.Fixed[next] && region[next]
		}
	}
	return region
}

// Thresholds returns the points at time 0 where stopping begins, if there is one continuous state.
//
// The value meets the payoff with the same slope, so the root of their difference is linear near the threshold.
// It is carried there from the nodes nearby, which places the threshold between nodes.
func (r *Result) Thresholds() (points [][]float64) {
	c := r.finest.grid()
	if c.Stopping() == nil || len(c.Axes) != 1 {
		return nil
	}
	region, nodes := r.stopRegion(), c.Axes[0].Nodes
	root := vec.Make[float64](len(region))
	c.Scan(c.Stop, 0, func(first int, payoffs []float64) {
		for k, payoff := range payoffs {
			root[first+k] = math.Sqrt(max(payoff-r.raw()[first+k], 0))
		}
	})
	for node := range len(region) - 1 {
		i := c.Index(node, len(c.Dims)-1)
		if i == len(nodes)-1 || region[node] == region[node+1] || c.Fixed[node] || c.Fixed[node+1] {
			continue
		}
		stop, away := i, 1
		if region[node+1] {
			stop, away = i+1, -1
		}
		point, line := c.Point(node), node-i
		x := (nodes[i] + nodes[i+1]) / 2
		// The grid lifts the difference by about the same amount at each node, so nodes a little way off serve best.
		places := []int{stop + 2*away, stop + 4*away, stop + 6*away}
		first, last := min(stop+away, places[2]), max(stop+away, places[2])
		if c.Discrete { // the value meets the payoff at an angle, and the advantage of stopping is linear across that
			if a, b := c.Stopping()[node], c.Stopping()[node+1]; a != b {
				x = nodes[i] + (nodes[i+1]-nodes[i])*a/(a-b)
			}
		} else if first >= 0 && last < len(nodes) && !slices.Contains(region[line+first:line+last+1], true) {
			guess := 0.0
			for _, a := range places {
				term := nodes[a]
				for _, b := range places {
					if a != b {
						term *= root[line+b] / (root[line+b] - root[line+a])
					}
				}
				guess += term
			}
			if step := nodes[i+1] - nodes[i]; math.Abs(guess-x) <= 2*step {
				x = guess
			}
		}
		point[len(c.Dims)-1] = x
		points = append(points, point)
	}
	return points
}
