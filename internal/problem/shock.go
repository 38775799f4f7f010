package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/law"
	"github.com/lehr-solver/lehr/model"
)

// A Shock is a random number that is drawn afresh at each move.
type Shock struct {
	Var *expr.Node
	*law.Law
}

const (
	maxShockValues = 100_000
	maxPoissonMean = 1e7 // its atoms are then about maxShockValues
)

func (c *compiler) shocks() {
	for _, s := range c.Model.Shocks {
		c.drawn = append(c.drawn, &Shock{c.value(s.Name).Nodes[0], c.law("shocks."+s.Name, s)})
	}
}

func (c *compiler) law(key string, s model.Shock) *law.Law {
	given := slices.DeleteFunc([]option{
		{"normal", s.Normal != model.Pair{}}, {"lognormal", s.Lognormal != model.Pair{}}, {"exponential", s.Exponential != ""},
		{"gamma", s.Gamma != model.Pair{}}, {"poisson", s.Poisson != ""}, {"uniform", s.Uniform != model.Pair{}},
		{"values", len(s.Values) > 0},
	}, func(o option) bool { return !o.given })
	if len(given) != 1 {
		c.fail(key, "a shock needs exactly one of normal, lognormal, exponential, gamma, poisson, uniform and values")
	}
	kind := given[0].key
	c.exclude(key, "a shock with no values", option{"weights", len(s.Weights) > 0 && kind != "values"})
	at := key + "." + kind
	notNegative := func(what string, x float64) float64 {
		if x < 0 {
			c.fail(at, "the %s %s is negative", what, spell(x))
		}
		return x
	}
	both := func(p model.Pair) (a, b float64) {
		return c.number(element(at, 0), p[0]), c.number(element(at, 1), p[1])
	}
	switch kind {
	case "normal":
		return law.Normal(c.normal(at, c.pair(at, s.Normal, 1, constant), 0))
	case "lognormal":
		return law.Lognormal(c.normal(at, c.pair(at, s.Lognormal, 1, constant), 0))
	case "exponential":
		return law.Gamma(1, notNegative("mean", c.number(at, s.Exponential)))
	case "gamma":
		shape, scale := both(s.Gamma)
		return law.Gamma(notNegative("shape", shape), notNegative("scale", scale))
	case "poisson":
		mean := notNegative("mean", c.number(at, s.Poisson))
		if mean > maxPoissonMean {
			c.fail(at, "the mean may be at most %g; use a normal law", float64(maxPoissonMean))
		}
		return law.Poisson(mean)
	case "uniform":
		lo, hi := both(s.Uniform)
		if lo > hi {
			c.fail(at, "the range is reversed: %s is above %s", spell(lo), spell(hi))
		}
		return law.Uniform(lo, hi)
	}
	values := c.numbers(at, s.Values)
	if len(values) > maxShockValues {
		c.fail(at, "a shock may have at most %d values", maxShockValues)
	}
	return law.Finite(values, c.chances(key+".weights", s.Weights, len(values)))
}

// chances returns the relative weights of n values. Unlike those of an action, some may be 0.
func (c *compiler) chances(key string, given []model.Expr, n int) []float64 {
	if len(given) == 0 {
		return slices.Repeat([]float64{1}, n)
	}
	weights := c.numbers(key, given)
	switch {
	case len(weights) != n:
		c.fail(key, "there are %d weights for %d values", len(weights), n)
	case slices.Min(weights) < 0:
		c.fail(key, "the weight %s is negative", spell(slices.Min(weights)))
	case slices.Max(weights) == 0 || math.IsInf(slices.Max(weights)*float64(n), 1):
		c.fail(key, "the weights must have a positive and finite sum")
	}
	return weights
}
