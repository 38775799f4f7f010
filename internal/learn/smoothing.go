package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sde"
)

const (
	mostKinks    = 4    // that get features of their own
	mostRivals   = 12   // in a maximum, likewise
	leastLeft    = 1e-6 // the share of the horizon that is added to the time left, so that no width is 0
	stopWidth    = 0.1  // over which an amount for stopping is smoothed if there is no horizon, in scales of the first state
	nearestOneIn = 4    // of the points, those nearest to a kink measure its noise

	// softShare makes a soft maximum of two equal numbers that of Gaussians whose difference has a deviation of 1.
	softShare = 1 / (math.Sqrt2 * math.SqrtPi * math.Ln2)
)

// A smoother rounds the kinks and steps of an amount as the noise does over some time. A kink becomes the formula of
// Bachelier, and a maximum of many a soft one. That is the value's leading term just before the amount is paid.
type smoother struct {
	*domain
	points   [][]float64
	root     *expr.Node // of the time
	smooth   func(*expr.Node) *expr.Node
	features [][]*expr.Node // by kink
	chances  []*expr.Node
}

func (d *domain) newSmoother(points [][]float64, time *expr.Node) *smoother {
	s := &smoother{domain: d, points: points, root: expr.Apply(expr.Sqrt, time)}
	s.smooth = expr.Rewriter(s.replace)
	return s
}

// replace returns the smooth version of an operation that has a kink or a step, or else nil.
func (s *smoother) replace(n *expr.Node) *expr.Node {
	if !n.Uses(expr.SetOf(pointVars(s.p)[:len(s.axes)]...)) {
		return n
	}
	switch n.Op {
	case expr.Max:
		return s.greatest(operands(n, expr.Max, 1))
	case expr.Min:
		return s.greatest(operands(n, expr.Min, -1)).Neg()
	case expr.Abs:
		return s.greatest([]*expr.Node{n.Args[0], n.Args[0].Neg()})
	case expr.Less, expr.LessEqual:
		step, _ := s.across(n.Args[1].Sub(n.Args[0]))
		return step
	case expr.And:
		return s.smooth(n.Args[0]).Mul(s.smooth(n.Args[1]))
	case expr.If:
		if op := n.Args[0].Op; op == expr.Less || op == expr.LessEqual || op == expr.And {
			return s.smooth(n.Args[2]).Add(s.smooth(n.Args[0]).Mul(s.smooth(n.Args[1].Sub(n.Args[2]))))
		}
	}
	return nil
}

// operands returns those of a nest of one operation, times a sign.
func operands(n *expr.Node, op expr.Op, sign float64) []*expr.Node {
	if n.Op != op {
		return []*expr.Node{n.Scale(sign)}
	}
	return append(operands(n.Args[0], op, sign), operands(n.Args[1], op, sign)...)
}

// across returns the smooth versions of gap > 0 and of max(gap, 0).
func (s *smoother) across(gap *expr.Node) (step, ramp *expr.Node) {
	width := s.root.Scale(s.deviation(gap))
	gap = s.smooth(gap)
	z := gap.Div(width)
	step = expr.Apply(expr.Erfc, z.Scale(-1/math.Sqrt2)).Scale(0.5)
	bump := expr.Apply(expr.Exp, z.Mul(z).Scale(-0.5)).Mul(width).Scale(1 / (math.Sqrt2 * math.SqrtPi))
	s.features = append(s.features, []*expr.Node{gap, expr.Apply(expr.Tanh, z.Scale(0.5)), bump})
	return step, gap.Mul(step).Add(bump)
}

// greatest returns the smooth maximum of some expressions.
func (s *smoother) greatest(all []*expr.Node) *expr.Node {
	if k := slices.IndexFunc(all, func(n *expr.Node) bool { return n.Op == expr.Const }); k >= 0 || len(all) == 2 {
		k = max(k, 0)
		others := all[(k+1)%len(all)]
		for _, n := range slices.Delete(slices.Clone(all), k, k+1) {
			others = others.Max(n)
		}
		_, ramp := s.across(others.Sub(all[k]))
		return s.smooth(all[k]).Add(ramp)
	}
	// The noise of prices goes with their level, so it is their logarithms that are smoothed.
	prices := !slices.ContainsFunc(all, func(n *expr.Node) bool {
		return !slices.ContainsFunc(s.p.States, func(x problem.State) bool { return x.Log && x.Var == n })
	})
	if all = slices.Clone(all); prices {
		for k, n := range all {
			all[k] = expr.Apply(expr.Log, n)
		}
	}
	deviation := 0.0
	for k, n := range all {
		deviation += s.deviation(n.Sub(all[(k+1)%len(all)])) / float64(len(all))
	}
	soft := func(times float64) *expr.Node {
		width, most := s.root.Scale(times*softShare*deviation), s.smooth(all[0])
		for _, n := range all[1:] {
			most = most.Add(width.Mul(expr.Apply(expr.Softplus, s.smooth(n).Sub(most).Div(width))))
		}
		return most
	}
	level := func(n *expr.Node) *expr.Node {
		if prices {
			return expr.Apply(expr.Exp, n)
		}
		return n
	}
	s.features = append(s.features, []*expr.Node{level(soft(1)).Sub(level(soft(0.5))), level(soft(2)).Sub(level(soft(1)))})
	for _, n := range all[:min(len(all), mostRivals)] { // the chance of each to be the greatest
		s.chances = append(s.chances, expr.Apply(expr.Exp, s.smooth(n).Sub(soft(1.5)).Div(s.root.Scale(1.5*softShare*deviation))))
	}
	return level(soft(1))
}

// deviation returns the rate at which noise moves an expression near its zeros. It is NaN if that is 0, or up to the actions.
func (s *smoother) deviation(gap *expr.Node) float64 {
	variance := sde.New(s.p).VarianceAlong(func(i int) *expr.Node { return gap.Diff(s.p.States[i].Var) })
	values, order := s.evaluate(s.points, gap.Abs(), variance), make([]int, len(s.points))
	floats.Argsort(values[0], order)
	mean, nearest := 0.0, order[:1+len(order)/nearestOneIn]
	for _, j := range nearest {
		mean += values[1][j] / float64(len(nearest))
	}
	if mean == 0 {
		return math.NaN()
	}
	return math.Sqrt(mean)
}

// nextDateOf returns the first of some times that has not passed, or else the last.
func nextDateOf(now *expr.Node, times []float64) *expr.Node {
	g, half := now.Graph(), len(times)/2
	if half == 0 {
		return g.Const(times[0])
	}
	return g.Const(times[half-1]).Less(now).If(nextDateOf(now, times[half:]), nextDateOf(now, times[:half]))
}

// withPayoffs gives an ansatz the smoothed terminal amount as its start, and features for the kinks, the stops and the dates.
func (d *domain) withPayoffs(a Ansatz, points [][]float64) Ansatz {
	p, start := d.p, d.p.Graph.Const(0)
	var derived []feature
	add := func(nodes ...*expr.Node) {
		for _, n := range nodes {
			if _, ok := expr.Encode(pointVars(p), []*expr.Node{n}); ok && d.regular(points, n) {
				derived = append(derived, feature{n, payoff, -1})
			}
		}
	}
	smoothed := func(left *expr.Node, amounts ...*expr.Node) (all []*expr.Node) {
		s := d.newSmoother(points, left.Plus(leastLeft*p.Horizon))
		for _, amount := range amounts {
			all = append(all, s.smooth(amount))
		}
		add(s.root)
		add(slices.Concat(s.features[:min(len(s.features), mostKinks)]...)...)
		first := len(derived)
		add(s.chances[:min(len(s.chances), mostRivals)]...)
		for k := first; k < len(derived); k++ {
			derived[k].kind = rival
		}
		return all
	}
	left := p.Time.Neg().Plus(p.Horizon)
	if p.Horizon > 0 && !a.Terminal {
		last := smoothed(left, d.lastPaid(points))[0]
		if add(last); len(derived) > 0 && derived[len(derived)-1].node == last {
			start = last
		}
	}
	if p.Stop != nil {
		if p.Horizon == 0 {
			speeds := d.evaluate(points, sde.New(p).Variance(0))[0]
			left = p.Graph.Const(math.Pow(stopWidth*d.axes[0].length(points[0][0]), 2) / rootMeanSquare(speeds))
		}
		add(smoothed(left, p.Stop)...)
	}
	if len(p.Dates) > 0 {
		var times []float64
		var stops []*expr.Node
		for _, date := range p.Dates {
			times = append(times, p.Instant(date, 0))
		}
		for _, m := range p.Events {
			if stops = append(stops, m.Amount); m.Stop != nil {
				stops = append(stops, m.Stop)
			}
		}
		next := nextDateOf(p.Time, append(times, p.Horizon))
		add(next)
		add(smoothed(next.Sub(p.Time), stops...)...)
	}
	if with, ok := a.with(p, start, p.Graph.Const(1), derived...); ok && len(derived) > 0 {
		return with
	}
	return a
}
