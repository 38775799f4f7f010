package export

import (
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
)

// LeastWeight is policy.LeastWeight, for the template.
func (*grid) LeastWeight() float64 { return policy.LeastWeight }

// writeTable writes the end of the file of a policy that has a table, which it reads as package policy does.
func (g *grid) writeTable(p *printer) {
	t := g.Policy.Table()
	for k, byTime := range t.Actions {
		p.numbers(g.name("table", k), byTime...)
	}
	if len(t.Actions) > 0 {
		p.numbers(g.name("agreement"), t.Agreement)
		p.function(g.name("confine"), slices.Concat(g.Vars(), g.ActionVars()), policy.Confined(g.Problem))
	}
	if g.Wall != nil {
		vars, slope := g.Vars()[:len(g.States)], g.Graph.Const(0)
		for i, s := range g.States {
			direction := g.Graph.Var(fmt.Sprint("#direction", i))
			vars, slope = append(vars, direction), slope.Add(direction.Mul(g.WallLevel().Diff(s.Var)))
		}
		beside := make([]float64, len(t.Beside))
		for node, is := range t.Beside {
			if is {
				beside[node] = 1
			}
		}
		p.numbers(g.name("beside"), beside)
		p.function(g.name("wall"), vars, []*expr.Node{g.Wall, g.WallLevel(), slope})
	}
	if g.fill(p, "interpolate.c.tmpl", "locate", g); g.Stop != nil {
		g.fill(p, "interpolate.c.tmpl", "read", g)
	}
	g.fill(p, "grid.c.tmpl", "admit", g)
	g.fill(p, "table.c.tmpl", "body", g)
}
