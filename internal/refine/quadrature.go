package refine

import (
	"context"
	"errors"
	"slices"
)

// errLowOrder reports that the sequence must begin again, with the rules for shocks of the refinement's order.
var errLowOrder = errors.New("the rules for shocks are too coarse")

// gridNoise is the share of the change from one grid to the next that finer rules may make merely by meeting other cells.
const gridNoise = 0.05

// recheckOrder solves the level before the finest again with finer and finer rules for the shocks, until that changes little.
// An early check forgives what may be the doing of long cells.
func (c *convergence) recheckOrder(ctx context.Context, early bool) error {
	if c.Outcomes(0) == 0 {
		return nil
	}
	const factor = 1 / (1 - firstDecay)
	s, base, order := c.finest(), c.levels[len(c.levels)-1-c.sequence.lag], cut{state: ofShocks}
	if c.orderChecked == base {
		return nil
	}
	allowed := narrowShare * c.Tol
	if early {
		allowed = max(allowed, gridNoise*s.worst(c.norm().distance(s.samples, base.samples)))
	}
	for from := base; ; {
		l := order.moved(from.grid().Layout, 1)
		finer, moved, err := c.perturb(ctx, from, l)
		switch {
		case err != nil:
			return err
		case s.worst(moved)*factor > allowed && !c.atLimit(order, order.moved(l, 1)):
			from = finer
		case from != base:
			c.order = from.grid().Layout.Order
			return errLowOrder
		default:
			if !early || s.worst(moved)*factor <= narrowShare*c.Tol {
				c.orderChecked = base
				c.sources = slices.DeleteFunc(c.sources, func(s source) bool { return s.name == Quadrature })
				c.sources = append(c.sources, source{name: Quadrature, errors: moved.times(factor), pairs: []pair{{base.raw(), finer.raw(), factor}}})
			}
			return nil
		}
	}
}
