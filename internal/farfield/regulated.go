package farfield

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/sample"
)

// regulated returns the states of a regulator that range over the whole line. A regulator has several states or an opponent, and its running
// cost grows as a power along almost every ray, so the controller keeps the process near the middle of any large box.
// It also reports whether that power is at least 2. No path of finite cost can then gain from a quadratic paid at a far cut.
//
// That growth is sampled, for interval arithmetic finds no lower bound for a quadratic form with cross terms.
func (c *Conditions) regulated() (states []int, quadratic bool) {
	const rays, near, far, growth = 64, 1e3, 1e6, 10
	const square = far * far / (near * near) / 2
	for i, s := range c.States {
		if math.IsInf(s.Range[0], 0) && math.IsInf(s.Range[1], 0) && c.Fold(i) == 0 {
			states = append(states, i)
		}
	}
	if len(states) == 0 || len(c.States) < 2 && !c.Opposed() || len(c.Actions) == 0 {
		return nil, false
	}
	var costs [2][]float64
	for k, radius := range []float64{near, far} {
		draw, columns := sample.NewSequence(rays), [][]float64(nil)
		for _, r := range c.Regimes {
			columns = append(columns, draw.Pick(r.Values))
		}
		for i, s := range c.States {
			lo, hi := s.Range[0], s.Range[1]
			switch {
			case slices.Contains(states, i):
				lo, hi = -radius, radius
			case coeff.Finite(lo) && !coeff.Finite(hi):
				hi = lo + 1
			case !coeff.Finite(lo):
				lo, hi = min(hi, 1)-1, min(hi, 1)
			}
			columns = append(columns, draw.Between(lo, hi))
		}
		columns = append(columns, make([]float64, rays))
		costs[k] = sample.Evaluate(c.Vars(), columns, c.idle(c.Running))[0]
	}
	quadratic = true
	for k, cost := range costs[1] {
		quadratic = quadratic && cost >= square*math.Abs(costs[0][k])
		if !(cost > growth*math.Abs(costs[0][k])) {
			return nil, false
		}
	}
	return states, quadratic
}

// idle returns an expression with each action as near to 0 as it may be.
func (c *Conditions) idle(n *expr.Node) *expr.Node {
	zero, values := c.Graph.Const(0), map[*expr.Node]*expr.Node{}
	for v, ends := range gibbs.Bounds(c.Actions) {
		values[v] = zero.Max(ends[0]).Min(ends[1])
	}
	return expr.Substitution(values)(n)
}
