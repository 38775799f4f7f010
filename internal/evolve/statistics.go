package evolve

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/statistic"
	"github.com/lehr-solver/lehr/internal/stencil"
)

// With returns another law under the same policy.
func (l *Law) With(mass []float64) *Law {
	if l.fields == nil {
		l.fields = map[*expr.Node][][]float64{}
	}
	return &Law{Mass: mass, chain: l.chain, policy: l.policy, current: l.current, fields: l.fields}
}

// atNodes returns the policy's mean of an expression at each node, and that of its absolute value unless that is the same in size.
// A plain one has no jump that is averaged over cells.
func (l *Law) atNodes(n *expr.Node, plain bool) (fields [][]float64, err error) {
	c := l.chain
	if l.fields == nil {
		l.fields = map[*expr.Node][][]float64{}
	}
	switch fields = l.fields[n]; {
	case fields != nil:
	case plain && !n.Uses(expr.SetOf(c.ActionVars()...)):
		fields = [][]float64{c.Sample(n)}
	case plain && l.current && l.policy.Temperature == 0 && c.Recalls():
		fields = [][]float64{c.AtChosen(n)}
	default:
		fields, err = c.Means(l.policy, []*expr.Node{n, n.Abs()})
	}
	l.fields[n] = fields
	return fields, err
}

// each visits the nodes that have mass. It refuses a field that is not finite at one, and a law that has none.
func (l *Law) each(t statistic.Term, field []float64, visit func(node int, mass float64)) error {
	c := l.chain
	if !slices.ContainsFunc(l.Mass, func(mass float64) bool { return mass > 0 }) {
		return t.Syntax.Fault("%s has no meaning, for nobody is still running; whoever starts ends at once", t.Syntax)
	}
	for node, mass := range l.Mass {
		if mass != 0 && coeff.Finite(field[node]) {
			visit(node, mass)
		} else if mass > negligible {
			return t.Syntax.Fault("%s is not a finite number at %s", t.Syntax, c.Describe(node))
		}
	}
	return nil
}

// Mean implements statistic.Source.
func (l *Law) Mean(t statistic.Term, of *expr.Node) (mean, size float64, err error) {
	c, averaged := l.chain, of
	if c.Layout.Averaged {
		averaged = stencil.Averager(c.Problem)(of)
	}
	for _, s := range c.States {
		for side, end := range s.Ends {
			if end.Kind == problem.Constrain && averaged != of { // an atom lies exactly there
				averaged = s.Reached(side).If(of, averaged)
			}
		}
	}
	fields, err := l.atNodes(averaged, averaged == of)
	if err != nil {
		return 0, 0, err
	}
	err = l.each(t, fields[0], func(node int, mass float64) {
		mean, size = mean+mass*fields[0][node], size+mass*math.Abs(fields[len(fields)-1][node])
	})
	return mean, size, err
}

// Sample implements statistic.Source. The mass of a node is spread over its cell.
func (l *Law) Sample(t statistic.Term, of *expr.Node) (sample statistic.Sample, err error) {
	if l.policy.Temperature > 0 && of.Uses(expr.SetOf(l.chain.ActionVars()...)) {
		return nil, t.Syntax.Fault("with Options.Tau the actions are random, and only their means can be asked for")
	}
	fields, err := l.atNodes(of, true)
	if err != nil {
		return nil, err
	}
	err = l.each(t, fields[0], func(node int, mass float64) {
		part := statistic.Part{Value: fields[0][node], Mass: mass}
		if t.Kind == statistic.Quantile {
			part.Width = l.width(fields[0], node)
		}
		sample = append(sample, part)
	})
	return sample, err
}

// width returns how much a field varies over a node's cell. That leaves out its jumps, and an atom on a constrained end.
func (l *Law) width(field []float64, node int) (width float64) {
	c := l.chain
	for i, s := range c.States {
		var rises []float64
		for side := range 2 {
			if next := c.Neighbor(node, 2*i+1-side); next >= 0 && !c.Fixed[next] {
				rises = append(rises, float64(2*side-1)*(field[next]-field[node]))
			} else if s.Ends[side].Kind == problem.Constrain {
				rises = append(rises, 0)
			}
		}
		if len(rises) > 0 && slices.Min(rises)*slices.Max(rises) > 0 {
			width = math.Hypot(width, min(math.Abs(rises[0]), math.Abs(rises[len(rises)-1])))
		}
	}
	return width
}

// Distance returns the largest difference between the distribution functions of any state under two laws.
func Distance(fine *grid.Grid, a []float64, coarse *grid.Grid, b []float64) (most float64) {
	marginal := func(g *grid.Grid, mass []float64, k int) statistic.Sample {
		nodes := g.Mesh.Axes[k].Nodes
		sample := make(statistic.Sample, len(nodes))
		for node, x := range mass {
			sample[g.Index(node, k)].Mass += x
		}
		for i, x := range nodes {
			if sample[i].Value = x; k >= len(g.Regimes) && i > 0 && i+1 < len(nodes) {
				sample[i].Value, sample[i].Width = (nodes[i-1]+2*x+nodes[i+1])/4, (nodes[i+1]-nodes[i-1])/2
			}
		}
		return sample
	}
	const places = 200 // on each axis
	for k, axis := range coarse.Mesh.Axes {
		own, other := marginal(fine, a, k), marginal(coarse, b, k)
		for i := 0; i < len(axis.Nodes); i += 1 + len(axis.Nodes)/places {
			most = max(most, math.Abs(own.Below(axis.Nodes[i])-other.Below(axis.Nodes[i])))
		}
	}
	return most
}
