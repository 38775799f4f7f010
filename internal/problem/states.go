package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

func (c *compiler) states() {
	first := map[string]int{}
	for _, s := range c.Model.States {
		if isRegime(s) {
			first[s.Name] = len(c.Regimes)
			c.Regimes = append(c.Regimes, c.regimes("states."+s.Name, s)...)
		}
	}
	for _, s := range c.Model.States {
		v := c.value(s.Name)
		if !isRegime(s) {
			first[s.Name] = len(c.Regimes) + len(c.States)
			c.diffusion("states."+s.Name, s, v.Nodes)
		}
		c.StateNames = append(c.StateNames, Name{Name: s.Name, First: first[s.Name], Size: len(v.Nodes), Vector: v.Vector})
	}
}

// diffusion adds a State for each of vars.
func (c *compiler) diffusion(key string, s model.State, vars []*expr.Node) {
	if s.Range == (model.Pair{}) {
		c.fail(key, "a state needs a range, or values")
	}
	c.exclude(key, "a state with a range", option{"rates", len(s.Rates) > 0}, option{"probabilities", len(s.Probabilities) > 0})
	if spacings := []string{"uniform", "log"}; s.Spacing != "" && !slices.Contains(spacings, s.Spacing) {
		c.fail(key+".spacing", "unknown spacing %q%s", s.Spacing, fault.Choices(s.Spacing, spacings))
	}
	ends, points := c.pair(key+".range", s.Range, len(vars), constant), c.count(key+".points", s.Points, 3, math.MaxInt32)
	first := len(c.States)
	for i, x := range vars {
		lo, hi := ends[0].At(i).Value, ends[1].At(i).Value
		switch {
		case lo > hi:
			c.fail(key+".range", "the range of %s is reversed: %s is above %s", x.Name, spell(lo), spell(hi))
		case lo == hi:
			c.fail(key+".range", "the range of %s has no width; a constant belongs under [parameters]", x.Name)
		case isFinite(lo) && isFinite(hi) && !isFinite(hi-lo):
			c.fail(key+".range", "the range of %s is too wide; write inf for an end that is never reached", x.Name)
		case s.Spacing == "log" && lo < 0:
			c.fail(key+".spacing", "log spacing needs a range of positive numbers, but %s starts at %s", x.Name, spell(lo))
		}
		c.States = append(c.States, State{Var: x, Range: [2]float64{lo, hi}, Drift: c.Graph.Const(0), Points: points, Log: s.Spacing == "log"})
	}
	states := c.States[first:]
	c.cluster(key+".cluster", s.Cluster, states)
	c.start(key+".start", s.Start, states)
	for side := range 2 {
		c.end(key, s.Boundary, states, first, side)
	}
}

// isOpen reports whether the process never reaches an end.
func (s *State) isOpen(side int) bool {
	return math.IsInf(s.Range[side], 0) || s.Log && s.Range[side] == 0
}

// within returns the constant n, which must lie in the range of s.
func (c *compiler) within(key string, n *expr.Node, s *State) float64 {
	x := c.finite(key, n)
	if x < s.Range[0] || x > s.Range[1] {
		c.fail(key, "%s is outside the range of %s, %s", spell(x), s.Var.Name, spellAll(s.Range[:]))
	}
	if s.Log && x == 0 {
		c.fail(key, "%s never reaches 0 under log spacing", s.Var.Name)
	}
	return x
}

func (c *compiler) cluster(key string, text model.Expr, states []State) {
	if text == "" {
		return
	}
	at := c.sized(key, text, len(states), constant)
	for i := range states {
		states[i].Cluster = new(c.within(key, at.At(i), &states[i]))
	}
}

func (c *compiler) start(key string, start model.Start, states []State) {
	var law [2]expr.Value
	switch start {
	case model.Start{}:
		return
	case model.Start{At: start.At}:
		law[0] = c.sized(key, start.At, len(states), constant)
		law[1] = law[0]
	case model.Start{Range: start.Range}:
		law = c.pair(key, start.Range, len(states), constant)
	case model.Start{Normal: start.Normal}:
		law = c.pair(key+".normal", start.Normal, len(states), constant)
	default:
		c.fail(key, "give only one of a point, a range and a normal law")
	}
	for i := range states {
		s := &states[i]
		lo := c.within(key, law[0].At(i), s)
		s.Start = &Start{Lo: lo, Hi: lo, Mean: lo}
		if start.Normal != (model.Pair{}) {
			_, s.Start.SD = c.normal(key+".normal", law, i)
			continue
		}
		hi := c.within(key, law[1].At(i), s)
		if hi < lo {
			c.fail(key, "the range is reversed: %s is above %s", spell(lo), spell(hi))
		}
		s.Start.Hi, s.Start.Mean = hi, (lo+hi)/2
	}
}
