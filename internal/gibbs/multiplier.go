package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A coupling is a sum of terms in one action each, through which alone the actions of a task meet. A budget is one: its drift is
// upwinded, or constrained, as a whole.
type coupling struct {
	sum   *node
	task  task // with the variable total in place of the sum
	total *node
}

// coupling finds that of a task, if it has one.
func (p *plan) coupling(t task) (c coupling, ok bool) {
	c.total = p.fresh()
	both := append(slices.Clip(t.actions), interval(c.total, nil, nil))
	expr.Walk(func(n *node) {
		if ok || n.Op != expr.Add && n.Op != expr.Sub || len(t.users(n)) < 2 ||
			len(task{actions: t.actions, cost: n}.groups()) < len(t.actions) {
			return
		}
		c.sum, c.task = n, task{actions: t.actions, cost: at(t.cost, n, c.total)}
		c.task.limits = each(t.limits, func(limit *node) *node { return at(limit, n, c.total) })
		ok = len(c.task.over(both).groups()) == len(both)
	}, append(slices.Clip(t.limits), t.cost)...)
	return c, ok
}

// users returns the actions that n mentions.
func (t task) users(n *node) []factor {
	return slices.DeleteFunc(slices.Clone(t.actions), func(a factor) bool { return !n.Uses(expr.SetOf(a.Vars...)) })
}

// byMultiplier serves actions that have a coupling. The total is freed from its sum at a price, and then each is a closed form.
// The price at which the two agree is found by bisection. The least cost at any price is a lower bound (weak duality), which
// proves the actions where their cost meets it. That needs no convexity.
func (p *plan) byMultiplier(t task) (values []*node, proven *node) {
	c, ok := p.coupling(t)
	if !ok {
		return nil, p.g.Const(0)
	}
	lo, hi := expr.Enclose(c.sum, t.ranges())
	price := p.fresh()
	freed := c.task.over(append(slices.Clip(t.actions), interval(c.total, lo.Max(p.g.Const(-hugePrice)), hi.Min(p.g.Const(hugePrice)))))
	freed.cost = freed.cost.Add(price.Mul(c.sum)).Sub(price.Mul(c.total))
	if slices.ContainsFunc(freed.groups(), func(g task) bool { return !g.isClosed() }) {
		return nil, p.g.Const(0)
	}
	inner := p.nest(expr.Input{Var: price})
	trial, rename := inner.rename(freed)
	inner.minimize(trial)
	actions := each(variables(t.actions), rename)
	b := inner.seal(append([]*node{rename(c.sum.Sub(c.total)), trial.cost}, actions...)...)
	surplus, whole := b.routine(1), b.routine(len(b.outputs))
	s := p.add(b.imports, 2*(1+len(actions)), func(env *settings) kernel {
		return (&priceSearch{surplus: surplus.runner(env), whole: whole.runner(env), prices: make([]float64, expr.Block)}).run
	})

	// One of the two ends of the last bracket is on the allowed side of any limit.
	key, ends := penalized(t.cost, p.excess(t)), slices.Collect(slices.Chunk(s.outs, 1+len(actions)))
	vars := variables(t.actions)
	better := given(vars, ends[1][1:])(key).Less(given(vars, ends[0][1:])(key))
	for i := range vars {
		values = append(values, better.If(ends[1][1+i], ends[0][1+i]))
	}
	there := given(vars, values)
	return values, expr.Apply(expr.LessEqual, there(key), ends[0][0].Max(ends[1][0]).Add(there(magnitude(t.cost)).Scale(settledCost)))
}

func (t task) ranges() map[*node][2]*node {
	ranges := map[*node][2]*node{}
	for _, a := range t.actions {
		ranges[a.Vars[0]] = [2]*node{a.Lo, a.Hi}
	}
	return ranges
}

// hugePrice bounds a price and a total, so that their product stays below the penalty.
const hugePrice = 1e60

// A priceSearch finds where the sum less the total, which falls as the price rises, changes its sign. It cuts the numbers in the
// order of their bits, and so needs no scale. Few points need it, so each gets many cuts at once.
type priceSearch struct {
	surplus, whole *runner
	prices         []float64
	ends           [2][expr.Block]int64
	points         []int32
}

func priceAt(rank int64) float64 {
	return math.Copysign(math.Float64frombits(uint64(max(rank, -rank))), float64(rank))
}

// priceCuts is how many prices are tried at once at each point.
const priceCuts = 15

// narrow finds the last bracket at the points from first up to end.
func (s *priceSearch) narrow(first, end int, imports [][]float64) {
	most := int64(math.Float64bits(hugePrice))
	s.points = s.points[:0]
	for i := first; i < end; i++ {
		s.ends[0][i], s.ends[1][i] = -most, most
		for range priceCuts {
			s.points = append(s.points, int32(i))
		}
	}
	s.surplus.gather(imports, s.points)
	s.surplus.column[0] = s.prices
	cut := func(i, k int) int64 {
		step := max((uint64(s.ends[1][i])-uint64(s.ends[0][i]))/(priceCuts+1), 1)
		return min(s.ends[0][i]+int64(step*uint64(k+1)), s.ends[1][i])
	}
	for open := true; open; {
		for j, i := range s.points {
			s.prices[j] = priceAt(cut(int(i), j%priceCuts))
		}
		surplus := s.surplus.run(len(s.points))[0]
		open = false
		for i := first; i < end; i++ {
			lo, hi := s.ends[0][i], s.ends[1][i]
			for k := 0; k < priceCuts && lo+1 < hi; k++ {
				if surplus[(i-first)*priceCuts+k] > 0 {
					lo = cut(i, k)
				} else {
					hi = cut(i, k)
					break
				}
			}
			s.ends[0][i], s.ends[1][i], open = lo, hi, open || lo+1 < hi
		}
	}
}

// run gives the lower bound and the actions at each end of the last bracket.
func (s *priceSearch) run(n int, imports, out [][]float64) {
	for first := 0; first < n; first += expr.Block / priceCuts {
		s.narrow(first, min(first+expr.Block/priceCuts, n), imports)
	}
	s.whole.feed(imports)
	s.whole.column[0] = s.prices
	for side := range s.ends {
		for i, rank := range s.ends[side][:n] {
			s.prices[i] = priceAt(rank)
		}
		for k, column := range s.whole.run(n)[1:] {
			copy(out[side*len(out)/2+k][:n], column)
		}
	}
}
