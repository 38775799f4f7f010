package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/model"
)

// maxActionValues limits the values of one finite action.
const maxActionValues = 100_000

func (c *compiler) actions() {
	count := 0
	for k, a := range slices.Concat(c.Model.Actions, c.Model.Opponent.Actions) {
		v := c.value(a.Name)
		c.ActionNames = append(c.ActionNames, Name{Name: a.Name, First: count, Size: len(v.Nodes), Vector: v.Vector})
		for _, factor := range c.action(c.names[a.Name].key, a, v.Nodes) {
			factor.Opponent = k >= len(c.Model.Actions)
			c.Actions = append(c.Actions, factor)
		}
		count += len(v.Nodes)
	}
}

// action returns the factors that one entry of the model adds to the action set.
func (c *compiler) action(key string, a model.Action, vars []*expr.Node) []gibbs.Action {
	finite, ranged, normal, ball := len(a.Values) > 0, a.Range != model.Pair{}, a.Normal != model.Pair{}, a.Ball != ""
	if len(slices.DeleteFunc([]bool{finite, ranged, normal, ball}, func(given bool) bool { return !given })) != 1 {
		c.fail(key, "an action needs exactly one of values, range, normal and ball")
	}
	c.exclude(key, "an action with no range", option{"points", a.Points != "" && !ranged})
	c.exclude(key, "a continuous action", option{"weights", len(a.Weights) > 0 && !finite && a.Points == ""})
	c.exclude(key, "an action with points, or with no range", option{"integer", a.Integer && (!ranged || a.Points != "")})
	var factor func(i int) gibbs.Action
	switch {
	case finite:
		factor = c.finiteAction(key, a)
	case ranged:
		factor = c.rangeAction(key, a, len(vars))
	case normal:
		factor = c.normalAction(key+".normal", a, len(vars))
	default:
		radius := c.number(key+".ball", a.Ball)
		if radius < 0 {
			c.fail(key+".ball", "the radius %s is negative", spell(radius))
		}
		if radius > 0 && len(vars) > 1 {
			return []gibbs.Action{{Kind: gibbs.Ball, Vars: vars, Radius: radius}}
		}
		factor = func(int) gibbs.Action { return interval(c.Graph.Const(-radius), c.Graph.Const(radius)) }
	}
	factors := make([]gibbs.Action, len(vars))
	for i := range factors {
		factors[i] = factor(i)
		factors[i].Vars = vars[i : i+1 : i+1]
	}
	return factors
}

func single(x float64) gibbs.Action {
	return gibbs.Action{Kind: gibbs.Finite, Values: []float64{x}, Weights: []float64{1}}
}

func interval(lo, hi *expr.Node) gibbs.Action {
	if lo == hi && lo.Op == expr.Const {
		return single(lo.Value)
	}
	return gibbs.Action{Kind: gibbs.Interval, Lo: lo, Hi: hi}
}

func (c *compiler) finiteAction(key string, a model.Action) func(int) gibbs.Action {
	values := c.numbers(key+".values", a.Values)
	if len(values) > maxActionValues {
		c.fail(key+".values", "an action may have at most %d values; use a range", maxActionValues)
	}
	weights := c.weights(key+".weights", a.Weights, len(values))
	return func(int) gibbs.Action { return gibbs.Action{Kind: gibbs.Finite, Values: values, Weights: weights} }
}

// weights returns n reference probabilities.
func (c *compiler) weights(key string, given []model.Expr, n int) []float64 {
	if len(given) == 0 {
		return slices.Repeat([]float64{1 / float64(n)}, n)
	}
	weights := c.numbers(key, given)
	if len(weights) != n {
		c.fail(key, "there are %d weights for %d values", len(weights), n)
	}
	largest, total := slices.Max(weights), 0.0
	for i, w := range weights {
		if w <= 0 {
			c.fail(element(key, i), "a weight must be positive, not %s; to rule an action out, remove its value", spell(w))
		}
		total += w / largest
	}
	for i := range weights {
		weights[i] = weights[i] / largest / total
	}
	return weights
}

func (c *compiler) normalAction(key string, a model.Action, size int) func(int) gibbs.Action {
	law := c.pair(key, a.Normal, size, constant)
	return func(i int) gibbs.Action {
		mean, sd := c.normal(key, law, i)
		if sd == 0 {
			return single(mean)
		}
		return gibbs.Action{Kind: gibbs.Normal, Mean: mean, SD: sd}
	}
}

func (c *compiler) rangeAction(key string, a model.Action, size int) func(int) gibbs.Action {
	ends := c.pair(key+".range", a.Range, size, ofPoint)
	points := c.count(key+".points", a.Points, 1, maxActionValues)
	var weights []float64
	if points > 0 {
		weights = c.weights(key+".weights", a.Weights, points)
	}
	made := map[[2]*expr.Node][]float64{}
	return func(i int) gibbs.Action {
		lo, hi := ends[0].At(i), ends[1].At(i)
		switch {
		case lo.Op == expr.Const && hi.Op == expr.Const && lo.Value > hi.Value:
			c.fail(key+".range", "the range of %s is reversed: %s is above %s", a.Name, spell(lo.Value), spell(hi.Value))
		case lo.Is(math.Inf(1)) || hi.Is(math.Inf(-1)):
			c.fail(key+".range", "the range of %s holds no finite number", a.Name)
		case a.Integer:
			return c.integerAction(key+".range", a.Name, lo, hi)
		case points == 0:
			return interval(lo, hi)
		}
		both := [2]*expr.Node{lo, hi}
		if made[both] == nil {
			if (len(made)+1)*points > maxActionValues {
				c.fail(key+".points", "the elements of an action may have at most %d different values in all", maxActionValues)
			}
			made[both] = c.spaced(key+".points", lo, hi, points)
		}
		return gibbs.Action{Kind: gibbs.Finite, Values: made[both], Weights: weights}
	}
}

// integerAction returns the whole numbers between two ends.
func (c *compiler) integerAction(key, name string, lo, hi *expr.Node) gibbs.Action {
	lo, hi = expr.Apply(expr.Floor, lo.Neg().Plus(wholeRounding)).Neg(), expr.Apply(expr.Floor, hi.Plus(wholeRounding))
	if lo.Op != expr.Const || hi.Op != expr.Const || !isFinite(hi.Value-lo.Value) {
		return gibbs.Action{Kind: gibbs.Interval, Lo: lo, Hi: hi, Integer: true}
	}
	count := hi.Value - lo.Value + 1
	if count < 1 || count > maxActionValues {
		c.fail(key, "the range of %s must hold from 1 to %d whole numbers", name, maxActionValues)
	}
	return gibbs.Action{Kind: gibbs.Finite, Values: wholeNumbers([2]float64{lo.Value, hi.Value}), Weights: c.weights(key, nil, int(count))}
}

// spaced returns n evenly spaced values. The ends are exact, and a symmetric range gives symmetric values.
func (c *compiler) spaced(key string, lo, hi *expr.Node, n int) []float64 {
	switch {
	case lo.Op != expr.Const || hi.Op != expr.Const:
		c.fail(key, "points needs a range that does not depend on the state; use [0, 1], and scale the action under [let]")
	case math.IsInf(hi.Value-lo.Value, 0):
		c.fail(key, "points needs a finite range")
	case n == 1 && lo != hi:
		c.fail(key, "both ends are among the points, so there must be at least 2")
	}
	values := make([]float64, n)
	for i := 1; i < n-1; i++ {
		values[i] = (float64(lo.Value*float64(n-1-i)) + float64(hi.Value*float64(i))) / float64(n-1)
	}
	values[0], values[n-1] = lo.Value, hi.Value
	return values
}

// Opposed reports whether there is an opponent with actions.
func (p *Problem) Opposed() bool {
	return slices.ContainsFunc(p.Actions, func(a gibbs.Action) bool { return a.Opponent })
}

// CheckSoft refuses a positive entropy weight where an action has no reference measure.
func (p *Problem) CheckSoft() error {
	if p.Opposed() || p.Wall != nil {
		return p.Fault("", "tau > 0 does not go with a `wall` or an opponent's `actions`")
	}
	for _, a := range p.Actions {
		if a.Kind == gibbs.Interval && (a.Lo.Is(math.Inf(-1)) || a.Hi.Is(math.Inf(1))) {
			name := a.Vars[0].Name
			return p.Fault("actions."+name, "tau > 0 needs a reference measure, and the unbounded range of %s has none; "+
				"give it a finite range, or normal = [mean, sd]", name)
		}
	}
	return nil
}

// WithCounting returns the problem with its finite actions measured against counting measure.
func (p *Problem) WithCounting() *Problem {
	q := *p
	q.Counting, q.Actions = true, slices.Clone(p.Actions)
	for i, a := range q.Actions {
		if a.Kind == gibbs.Finite {
			q.Actions[i].Weights = slices.Repeat([]float64{1 / float64(len(a.Values))}, len(a.Values))
		}
	}
	return &q
}
