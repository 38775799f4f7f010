package grid

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Extras are what a solved grid shows beside its value, node by node at time 0.
type Extras struct {
	Actions [][]float64 // by variable: the optimal action, or the policy's mean; at an exit, that of a node beside it
	Stopped []bool      // nil if the model has no `stop`
	Law     []float64   // the stationary mass; nil if the process ends, drifts off, or has several such laws
}

// Detail computes the extras of a result whose first field is the optimum at that temperature.
// Calls must not overlap.
func (r *Result) Detail(ctx context.Context, tau float64) (*Extras, error) {
	c, policy := r.chain, chain.Policy{Field: r.raw[0].Slices[0], Temperature: tau}
	defer c.release()
	extras := &Extras{Stopped: r.stopRegion()}
	var err error
	if extras.Actions, err = c.Actions(policy); err != nil {
		return nil, err
	}
	if c.model.Ending() == "" && len(c.dims) > 0 {
		exact := *c.options
		exact.Exact, c.options = true, &exact
		if extras.Law, err = c.Law(ctx, policy); err != nil && !errors.Is(err, errManyLaws) {
			return nil, err
		}
		if c.escapes(extras.Law) {
			extras.Law = nil
		}
	}
	return extras, nil
}

// Actions returns the mean action of a policy by variable. A fixed node takes that of a running node beside it.
func (c *Chain) Actions(p chain.Policy) ([][]float64, error) {
	vars := c.model.ActionVars()
	if len(vars) == 0 {
		return nil, nil
	}
	actions, err := c.Means(p, vars)
	if err != nil {
		return nil, err
	}
	if c.fillers[Free] == nil {
		c.fillers[Free] = c.planFilling(c.fixed, Free)
	}
	for _, field := range actions {
		for k, f := range c.fillers[Free] {
			if k == 0 || f.to != c.fillers[Free][k-1].to {
				field[f.to] = field[f.from]
			}
		}
	}
	return actions, nil
}

// stopRegion reports where stopping is strictly better than going on.
func (r *Result) stopRegion() []bool {
	c, value := r.chain, r.raw[0].Slices[0]
	if c.stopped == nil {
		return nil
	}
	region, noise := make([]bool, len(value)), 1e-13*c.Size(value, Pays)
	for node, advantage := range c.stopped {
		region[node] = advantage > noise && !c.fixed[node]
	}
	for node, fixed := range c.fixed {
		for band := 0; fixed && band < 2*len(c.axes) && (c.outside == nil || !c.outside[node]); band++ {
			next := c.neighbor(node, band)
			region[node] = region[node] || next >= 0 && !c.fixed[next] && region[next]
		}
	}
	return region
}

// Thresholds returns the points at time 0 where stopping begins, if there is one continuous state.
//
// The value meets the payoff with the same slope, so the root of their difference is linear near the threshold.
// It is carried there from the nodes nearby, which places the threshold between nodes.
func (r *Result) Thresholds() (points [][]float64) {
	c := r.chain
	if c.stopped == nil || len(c.axes) != 1 {
		return nil
	}
	region, nodes := r.stopRegion(), c.axes[0].nodes
	root := vec.Make[float64](len(region))
	c.scan(c.model.Stop, func(first int, payoffs []float64) {
		for k, payoff := range payoffs {
			root[first+k] = math.Sqrt(max(payoff-r.raw[0].Slices[0][first+k], 0))
		}
	})
	for node := range len(region) - 1 {
		i := c.index(node, len(c.dims)-1)
		if i == len(nodes)-1 || region[node] == region[node+1] || c.fixed[node] || c.fixed[node+1] {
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
		if first >= 0 && last < len(nodes) && !slices.Contains(region[line+first:line+last+1], true) {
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
		point[len(c.dims)-1] = x
		points = append(points, point)
	}
	return points
}
