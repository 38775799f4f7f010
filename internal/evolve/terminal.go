package evolve

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// terminal returns the value at the horizon. Beside a kink or a jump a node takes the payoff's mean under its hat
// function (Kreiss, Thomée and Widlund, Comm. Pure Appl. Math. 23, 1970). Otherwise the error would depend on where the
// kink falls between nodes, and could not be extrapolated.
func (o Options) terminal(g *grid.Grid) ([]float64, error) {
	if err := g.MoveTo(g.Horizon); err != nil || o.Terminal != nil {
		return slices.Clone(o.Terminal), err
	}
	payoff := g.OrStop(g.Terminal)
	v := g.Sample(payoff)
	for node, x := range v {
		if !coeff.Finite(x) && !g.Fixed[node] {
			return nil, g.ExplainNaN(g.Point(node))
		}
	}
	if !g.Discrete { // no diffusion follows that would make a mean as good as the payoff itself
		averageRough(g, v, payoff)
	}
	if g.Conform(v); !g.Discrete { // an impulse in the last moment is as good as one at the horizon
		if err := g.BeforeImpulses(v); err != nil {
			return nil, err
		}
	}
	if g.Inside != nil && g.Inside.Uses(g.Time.Vars()) {
		payOutside(g, v)
	}
	g.Extend(v, grid.Pays)
	return v, nil
}

// branches returns a number that changes wherever n changes from one smooth piece to another.
func branches(n *expr.Node) *expr.Node {
	code, weight := n.Graph().Const(0), 1.0
	expr.Walk(func(m *expr.Node) {
		var piece *expr.Node
		switch m.Op {
		case expr.Min, expr.Max, expr.Less, expr.LessEqual:
			piece = expr.Apply(expr.Sign, m.Args[0].Sub(m.Args[1]))
		case expr.Abs, expr.Sign:
			piece = expr.Apply(expr.Sign, m.Args[0])
		case expr.Floor:
			piece = m
		default:
			t := m.Table()
			if t == nil {
				return
			}
			piece = n.Graph().Const(0)
			for k, arg := range m.Args {
				piece = piece.Scale(math.Pi).Add(t.Piece(k, arg))
			}
		}
		weight += math.Phi
		code = code.Add(piece.Scale(math.Log(weight)))
	}, n)
	return code
}

func callsTable(n *expr.Node) (calls bool) {
	expr.Walk(func(m *expr.Node) { calls = calls || m.Table() != nil }, n)
	return calls
}

// hatPairs is the number of pairs of points in a mean under a hat function, by the number of states. More states have more
// nodes beside a kink, over which the errors of their means cancel.
var hatPairs = [...]int{1: 8192, 2: 1024, 3: 256, 4: 64}

func averageRough(g *grid.Grid, v []float64, payoff *expr.Node) {
	code := branches(payoff)
	if code.Op == expr.Const || len(g.Axes) == 0 {
		return
	}
	pieces := g.Sample(code)
	var rough []int
	for node, fixed := range g.Fixed {
		for band := 0; band < 2*len(g.Axes) && !fixed; band++ {
			if next := g.Neighbor(node, band); next >= 0 && pieces[next] != pieces[node] {
				rough = append(rough, node)
				break
			}
		}
	}
	// Opposite points in pairs make the mean of a linear payoff exact.
	pairs := hatPairs[len(g.Axes)]
	draw, shifts := sample.NewSequence(pairs), make([][]float64, len(g.Axes))
	for i, state := range g.States {
		if payoff.Uses(state.Var.Vars()) {
			shifts[i] = draw.Between(0, 2)
		}
	}
	if len(g.States) == 1 && callsTable(payoff) { // it may bend many times under one hat, where the midpoint rule does best
		for j := range shifts[0] {
			shifts[0][j] = (float64(j) + 0.5) / float64(pairs)
		}
	}
	const nodesPerTask = 64
	g.Pool.For(len(rough), nodesPerTask, func(_, first, end int) {
		machine, columns := g.Machine(payoff), g.Columns(2*pairs)
		for _, node := range rough[first:end] {
			hatPoints(g, columns, node, shifts)
			total := 0.0
			for _, x := range sample.Run(machine, columns, 1)[0] {
				total += x
			}
			if coeff.Finite(total) {
				v[node] = total / float64(2*pairs)
			}
		}
	})
}

// hatPoints spreads points around a node with the density of a hat function, from shifts that are even over (0, 2).
func hatPoints(g *grid.Grid, columns [][]float64, node int, shifts [][]float64) {
	for k, a := range g.Mesh.Axes {
		i, state := g.Index(node, k), k-len(g.Regimes)
		vec.Fill(columns[k], a.Nodes[i])
		if state < 0 || a.Period == 0 && (i == 0 || i == len(a.Nodes)-1) {
			continue
		}
		step := 1 / g.Axes[state].InverseAt(i)
		for j, u := range shifts[state] {
			shift := step * math.Copysign(1-math.Sqrt(1-math.Abs(u-1)), u-1)
			columns[k][2*j] += shift
			columns[k][2*j+1] -= shift
		}
	}
}
