package grid

import (
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// errEmpty reports that no node of a grid lies in the domain.
var errEmpty = errors.New("no node lies in the domain")

// sites are the places where one boundary amount is paid.
type sites struct {
	amount *expr.Node

	nodes  []int // fixed nodes on a face of the box
	values []float64

	payments []payment // at other points
	into     []*float64
	touching []*touch
}

// A touch is a fixed node that takes the amount at a point of the boundary beside it.
type touch struct {
	node  int
	value float64
}

func (s *sites) add(p payment, into *float64) {
	s.payments, s.into = append(s.payments, p), append(s.into, into)
}

func (s *sites) addNode(p payment, node int) {
	t := &touch{node: node}
	s.touching = append(s.touching, t)
	s.add(p, &t.value)
}

func (g *geometry) sitesOf(amount *expr.Node) *sites {
	k := slices.IndexFunc(g.sites, func(s *sites) bool { return s.amount == amount })
	if k < 0 {
		k, g.sites = len(g.sites), append(g.sites, &sites{amount: amount})
	}
	return g.sites[k]
}

// exitAmount returns what leaving by an end costs. One who may stop just before it pays the lesser amount.
func (c *Chain) exitAmount(end problem.End) *expr.Node {
	amount := end.Amount
	if amount == nil {
		amount = c.model.Exit
	}
	switch {
	case amount == nil:
		return c.model.Graph.Const(math.NaN())
	case c.model.Stop != nil:
		return amount.Min(c.model.Stop)
	}
	return amount
}

// price evaluates every boundary amount at the chain's present time.
func (c *Chain) price() error {
	c.leastExit = math.Inf(1)
	for _, s := range c.sites {
		for _, into := range s.into {
			*into = 0
		}
	}
	for _, s := range c.sites {
		if s.values == nil {
			s.values = make([]float64, len(s.nodes)+len(s.payments))
		}
		if err := c.priceSites(s); err != nil {
			return err
		}
		for k, p := range s.payments {
			*s.into[k] += p.factor * s.values[len(s.nodes)+k]
		}
		if len(s.values) > 0 {
			least, _ := vec.Range(s.values)
			c.leastExit = min(c.leastExit, least)
		}
	}
	return nil
}

func (c *Chain) priceSites(s *sites) error {
	if s.amount.Op == expr.Const && finite(s.amount.Value) {
		vec.Fill(s.values, s.amount.Value)
		return nil
	}
	vars := c.model.Vars()[:len(c.dims)]
	c.options.Pool.For(len(s.values), 64*expr.Block, func(_, lo, hi int) {
		machine, columns := c.model.machine(s.amount), c.columns(min(expr.Block, hi-lo))
		for first := lo; first < hi; first += expr.Block {
			count := min(expr.Block, hi-first)
			for axis, v := range vars {
				if !s.amount.Uses(v.Vars()) {
					continue
				}
				for k := range count {
					columns[axis][k] = c.siteAt(s, first+k, axis)
				}
			}
			copy(s.values[first:], machine.Run(count, columns)[0])
		}
	})
	k := slices.IndexFunc(s.values, func(x float64) bool { return !finite(x) })
	if k < 0 {
		return nil
	}
	point := make([]float64, len(vars), len(vars)+1)
	for axis := range point {
		point[axis] = c.siteAt(s, k, axis)
	}
	return c.model.explainExit(append(point, c.settings[setTime]))
}

func (c *Chain) siteAt(s *sites, k, axis int) float64 {
	if k < len(s.nodes) {
		return c.tables[axis][c.index(s.nodes[k], axis)]
	}
	return s.payments[k-len(s.nodes)].at[axis]
}

func (m *Model) explainExit(point []float64) error {
	if err := m.Problem.Explain(point, nil); err != nil {
		return err
	}
	return m.Fault("exit", "the process can leave at %s, but `exit` gives no finite amount there", m.Describe(point))
}

// payExits writes the exit cost into the fixed nodes of v that lie on the boundary.
func (c *Chain) payExits(v []float64) {
	for _, s := range c.sites {
		for k, node := range s.nodes {
			v[node] = s.values[k]
		}
		for _, t := range s.touching {
			v[t.node] = t.value
		}
	}
}

// conform makes any field a value field of c.
func (c *Chain) conform(v []float64) {
	for node, out := range c.outside {
		if out {
			v[node] = 0
		}
	}
	c.payExits(v)
}
