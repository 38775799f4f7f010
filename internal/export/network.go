package export

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mesh"
)

// maxOperations limits the code of a network, whose every operation is a statement for the C compiler.
const maxOperations = 2_000_000

// A network is a learned value as expressions of a point.
type network struct {
	value  *expr.Node
	slopes []*expr.Node // as the Derivatives list them
}

func (f *File) ofNetwork(s *backend.NetworkSolution) error {
	g, err := f.newGrid(&s.ModelSolution)
	if err != nil {
		return err
	}
	// The axes serve only to admit a state.
	var axes []mesh.Axis
	for _, span := range s.Policy.Spans() {
		axes = append(axes, mesh.Axis{Nodes: []float64{span.Lo, span.Hi}})
		if span.Values != nil {
			axes[len(axes)-1] = mesh.Axis{Nodes: span.Values, Discrete: true}
		} else if span.Periodic {
			axes[len(axes)-1].Period = span.Hi - span.Lo
		}
	}
	g.layOut(axes, make([]int, len(axes)), s.Model.Coordinates())
	if err := g.readFormula(); err != nil {
		return err
	}
	if len(g.ActionOrder) > 0 && !g.closed() && !g.unconstrained() {
		return fault.New("the actions of this model take a search or a quadrature, which C is not written for, " +
			"and a network has no nodes at which to tabulate them")
	}
	g.Network = &network{value: s.Field.Formula()}
	for _, d := range g.Derivatives {
		slope := g.Network.value
		for _, axis := range []int{d.First, d.Second} {
			if axis >= 0 {
				slope = slope.Diff(g.Vars()[axis])
			}
		}
		g.Network.slopes = append(g.Network.slopes, slope)
	}
	count := 0
	if expr.Walk(func(*expr.Node) { count++ }, append(slices.Clip(g.Network.slopes), g.Network.value)...); count > maxOperations {
		return fault.New("this network and its slopes take %d operations, and a C file may have at most %d", count, maxOperations)
	}
	f.write = g.write
	return nil
}

// writeSurface defines the value: the nodes' numbers, or the network's functions.
func (g *grid) writeSurface(p *printer) {
	if g.Network == nil {
		p.numbers(g.name("values"), g.Policy.Grid().Slices...)
		return
	}
	p.function(g.name("network"), g.Vars(), []*expr.Node{g.Network.value})
	if len(g.Network.slopes) > 0 {
		p.function(g.name("slopes"), g.Vars(), g.Network.slopes)
	}
}
