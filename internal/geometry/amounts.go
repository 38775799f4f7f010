package geometry

import (
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// ErrEmpty reports that no node of a grid lies in the domain.
var ErrEmpty = errors.New("no node lies in the domain")

// boundaryPoints are the places where one boundary amount is paid.
type boundaryPoints struct {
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

func (s *boundaryPoints) add(p payment, into *float64) {
	s.payments, s.into = append(s.payments, p), append(s.into, into)
}

func (s *boundaryPoints) addNode(p payment, node int) {
	t := &touch{node: node}
	s.touching = append(s.touching, t)
	s.add(p, &t.value)
}

func (g *Geometry) pointsOf(amount *expr.Node) *boundaryPoints {
	k := slices.IndexFunc(g.boundaryPoints, func(s *boundaryPoints) bool { return s.amount == amount })
	if k < 0 {
		k, g.boundaryPoints = len(g.boundaryPoints), append(g.boundaryPoints, &boundaryPoints{amount: amount})
	}
	return g.boundaryPoints[k]
}

// exitAmount returns what leaving by an end costs. One who may stop just before it pays the lesser amount.
func (g *Geometry) exitAmount(end problem.End) *expr.Node {
	amount := end.Amount
	if amount == nil {
		amount = g.Exit
	}
	switch {
	case amount == nil:
		return g.Graph.Const(math.NaN())
	case len(g.Stops()) > 0:
		return g.OrStop(amount)
	}
	return amount
}

// price evaluates every boundary amount at the geometry's time.
func (g *Geometry) price() error {
	g.LeastExit, g.MostExit = math.Inf(1), math.Inf(-1)
	for _, s := range g.boundaryPoints {
		for _, into := range s.into {
			*into = 0
		}
	}
	for _, s := range g.boundaryPoints {
		if s.values == nil {
			s.values = make([]float64, len(s.nodes)+len(s.payments))
		}
		if err := g.pricePoints(s); err != nil {
			return err
		}
		for k, p := range s.payments {
			*s.into[k] += p.factor * s.values[len(s.nodes)+k]
		}
		if len(s.values) > 0 {
			least, most := vec.Range(s.values)
			g.LeastExit, g.MostExit = min(g.LeastExit, least), max(g.MostExit, most)
		}
	}
	return nil
}

func (g *Geometry) pricePoints(s *boundaryPoints) error {
	if s.amount.Op == expr.Const && coeff.Finite(s.amount.Value) {
		vec.Fill(s.values, s.amount.Value)
		return nil
	}
	vars := g.Vars()[:len(g.Dims)]
	g.Pool.For(len(s.values), 64*expr.Block, func(_, lo, hi int) {
		machine, columns := g.Machine(s.amount), g.Columns(min(expr.Block, hi-lo))
		for first := lo; first < hi; first += expr.Block {
			count := min(expr.Block, hi-first)
			for axis, v := range vars {
				if !s.amount.Uses(v.Vars()) {
					continue
				}
				for k := range count {
					columns[axis][k] = g.coordinate(s, first+k, axis)
				}
			}
			copy(s.values[first:], machine.Run(count, columns)[0])
		}
	})
	k := slices.IndexFunc(s.values, func(x float64) bool { return !coeff.Finite(x) })
	if k < 0 {
		return nil
	}
	point := make([]float64, len(vars), len(vars)+1)
	for axis := range point {
		point[axis] = g.coordinate(s, k, axis)
	}
	return g.explainExit(append(point, g.Now))
}

func (g *Geometry) coordinate(s *boundaryPoints, k, axis int) float64 {
	if k < len(s.nodes) {
		return g.Mesh.Axes[axis].Nodes[g.Index(s.nodes[k], axis)]
	}
	return s.payments[k-len(s.nodes)].at[axis]
}

func (g *Geometry) explainExit(point []float64) error {
	if err := g.Explain(point, nil); err != nil {
		return err
	}
	return g.Fault("exit", "the process can leave at %s, but `exit` gives no finite amount there", g.Describe(point))
}

// PayExits writes the exit cost into the fixed nodes of v that lie on the boundary.
func (g *Geometry) PayExits(v []float64) {
	for _, s := range g.boundaryPoints {
		for k, node := range s.nodes {
			v[node] = s.values[k]
		}
		for _, t := range s.touching {
			v[t.node] = t.value
		}
	}
}

// Conform makes any field a value field of g.
func (g *Geometry) Conform(v []float64) {
	for node, out := range g.Outside {
		if out {
			v[node] = 0
		}
	}
	g.PayExits(v)
}
