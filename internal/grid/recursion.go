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
	sign := 0.0
	for _, side := range []float64{-1, 1} {
		running := expr.Substitution(map[*expr.Node]*expr.Node{g.Recursion: g.Graph.Const(g.Sign * side)})(g.Running)
		if slices.ContainsFunc(sample.Evaluate(append(g.Vars(), g.ActionVars()...), points, running)[0], coeff.Finite) {
			sign += side
		}
	}
	return sign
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
