package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/sample"
)

// valueSign returns the sign that the value must have, as a cost, for a running amount that uses it to be a number.
// It is 0 if either will do, or if none does.
func (g *Grid) valueSign() float64 {
	if g.Recursion == nil {
		return 0
	}
	const count = 16
	draw, points := sample.NewSequence(count), [][]float64(nil)
	for _, a := range g.Mesh.Axes {
		points = append(points, draw.Pick(a.Nodes))
	}
	points = append(points, make([]float64, count))
	points = append(points, sample.NewSequence(count).Apart().Actions(g.Actions, g.Vars(), points)...)
	at := func(value float64, of func(running *expr.Node) *expr.Node) []float64 {
		running := expr.Substitution(map[*expr.Node]*expr.Node{g.Recursion: g.Graph.Const(g.Sign * value)})(g.Running)
		return sample.Evaluate(append(g.Vars(), g.ActionVars()...), points, of(running))[0]
	}
	itself := func(running *expr.Node) *expr.Node { return running }
	// A whole power is a number on both sides of 0. The side that was meant has an optimum, and a value of its own sign.
	tests := []func(side float64) bool{
		func(side float64) bool { return slices.ContainsFunc(at(side, itself), coeff.Finite) },
		func(side float64) bool {
			return !slices.ContainsFunc(g.ActionVars(), func(a *expr.Node) bool {
				return slices.Min(at(side, func(n *expr.Node) *expr.Node { return n.Diff(a).Diff(a) })) < 0
			})
		},
		func(side float64) bool {
			return slices.Min(at(side, func(*expr.Node) *expr.Node { return g.leastBase(side) })) > 0
		},
		func(side float64) bool {
			return slices.Min(at(side, func(n *expr.Node) *expr.Node { return n.Mul(g.Discount).Scale(side) })) > 0
		},
	}
	if slices.ContainsFunc(at(0, itself), func(x float64) bool { return x != 0 && coeff.Finite(x) }) {
		tests = tests[:1] // 0 is a value like any other
	}
	for _, test := range tests {
		if sign := truth(test(1)) - truth(test(-1)); sign != 0 {
			return sign
		}
	}
	return 0
}

// leastBase returns the least of the terms with the value in them that the running amount takes a power of, or divides by.
func (g *Grid) leastBase(value float64) *expr.Node {
	least := g.Graph.Const(1)
	expr.Walk(func(n *expr.Node) {
		if k := slices.Index([]expr.Op{expr.Pow, expr.Div}, n.Op); k >= 0 && n.Args[k].Uses(g.Recursion.Vars()) {
			least = least.Min(n.Args[k])
		}
	}, g.Running)
	return expr.Substitution(map[*expr.Node]*expr.Node{g.Recursion: g.Graph.Const(g.Sign * value)})(least)
}

// Admit makes a guess one at which the running amount is a number, if that asks for a sign of the value.
func (g *Grid) Admit(v []float64) {
	for node := 0; g.sign != 0 && node < len(v); node++ {
		if x := v[node]; !g.Fixed[node] && x == 0 {
			v[node] = g.sign
		} else if !g.Fixed[node] {
			v[node] = math.Copysign(x, g.sign)
		}
	}
}

// mostShrinking is the most by which one step may divide a value that has to keep its sign.
const mostShrinking = 10

// keepSign holds back the step from one field to another, wherever that would take it to the wrong sign.
func (g *Grid) keepSign(before, v []float64) {
	for node, x := range before {
		if g.sign*x > 0 {
			v[node] = g.sign * max(g.sign*v[node], g.sign*x/mostShrinking)
		}
	}
}
