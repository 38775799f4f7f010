package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A summand is a multiple of an expression that is neither a sum nor a multiple.
type summand struct {
	node  *expr.Node
	times float64
}

// summands writes an expression as a sum of them, but for a constant.
func summands(root *expr.Node) (all []summand) {
	parts := func(n *expr.Node) []summand {
		switch {
		case n.Op == expr.Add:
			return []summand{{n.Args[0], 1}, {n.Args[1], 1}}
		case n.Op == expr.Sub:
			return []summand{{n.Args[0], 1}, {n.Args[1], -1}}
		case n.Op == expr.Neg:
			return []summand{{n.Args[0], -1}}
		case n.Op == expr.Mul && n.Args[0].Op == expr.Const:
			return []summand{{n.Args[1], n.Args[0].Value}}
		}
		return nil
	}
	var order []*expr.Node
	expr.Walk(func(n *expr.Node) { order = append(order, n) }, root)
	times := map[*expr.Node]float64{root: 1}
	for _, n := range slices.Backward(order) {
		own := parts(n)
		if times[n] != 0 && own == nil && n.Op != expr.Const {
			all = append(all, summand{n, times[n]})
		}
		for _, part := range own {
			times[part.node] += times[n] * part.times
		}
	}
	return all
}

// quadraticForm finds the products of two functions of the states in a cost. It returns the functions z, after those that it is
// given, and the symmetric matrix W for which the products add up to zᵀWz.
func quadraticForm(cost *expr.Node, states expr.Set, given []*expr.Node) (z []*expr.Node, w map[[2]int]float64) {
	z, w = slices.Clone(given), map[[2]int]float64{}
	places := map[*expr.Node]int{}
	for k, n := range z {
		places[n] = k
	}
	place := func(n *expr.Node) int {
		if _, ok := places[n]; !ok {
			places[n], z = len(z), append(z, n)
		}
		return places[n]
	}
	usable := func(n *expr.Node) []summand {
		return slices.DeleteFunc(summands(n), func(s summand) bool { return !s.node.Vars().Within(states) || !smooth(states, s.node) })
	}
	for _, term := range summands(cost) {
		if term.node.Op != expr.Mul {
			continue
		}
		right := usable(term.node.Args[1])
		for _, a := range usable(term.node.Args[0]) {
			for _, b := range right {
				i, j, half := place(a.node), place(b.node), term.times*a.times*b.times/2
				w[[2]int{i, j}] += half
				w[[2]int{j, i}] += half
			}
		}
	}
	return z, w
}

// costCoordinates returns coordinates y in which the running cost is as near to a quadratic as its expression shows. To first
// order they are the states' offsets from a point, in scales.
//
// A cost zᵀWz in more functions z than there are states gives y = (JᵀWJ)⁻¹JᵀW(z - z₀), where J is their Jacobian. That is all
// of z that the cost sees, if W has full rank in the states and no more.
func (t *trainer) costCoordinates(center []float64) []*expr.Node {
	const faint = 1e-11     // the share of JᵀWJ that the offsets get, so that they stand for what the cost does not see
	const negligible = 1e-9 // of a scale: what a function must add to a coordinate
	p, n := t.p, t.states
	vars, plain := pointVars(p)[:n], make([]*expr.Node, n)
	for i, a := range t.axes {
		plain[i] = offset(p.States[i], a.to(center[i])).Scale(1 / a.scale)
	}
	z, entries := quadraticForm(p.Running, expr.SetOf(vars...), plain)
	periodic := slices.ContainsFunc(p.States, func(s problem.State) bool { return frequency(s) > 0 })
	if periodic || !slices.ContainsFunc(z[n:], func(f *expr.Node) bool { return f.Op != expr.Var }) {
		return plain
	}
	outputs := slices.Clone(z)
	for _, f := range z {
		for i, x := range vars {
			outputs = append(outputs, f.Diff(x).Scale(t.axes[i].length(center[i])))
		}
	}
	values := slices.Concat(t.evaluate([][]float64{center}, outputs...)...)
	jacobian, w := mat.NewDense(len(z), n, values[len(z):]), mat.NewDense(len(z), len(z), nil)
	for at, x := range entries {
		w.Set(at[0], at[1], x)
	}
	var left, normal, mix mat.Dense
	left.Mul(jacobian.T(), w)
	normal.Mul(&left, jacobian)
	for i, extra := 0, faint*mat.Norm(&normal, 2); i < n; i++ {
		left.Set(i, i, left.At(i, i)+extra)
		normal.Set(i, i, normal.At(i, i)+extra)
	}
	if !finite(values...) || mix.Solve(&normal, &left) != nil {
		return plain
	}
	y := make([]*expr.Node, n)
	for i := range y {
		var terms []*expr.Node
		for k, f := range z {
			if size := max(mat.Norm(jacobian.RowView(k), 2), 1); math.Abs(mix.At(i, k))*size > negligible {
				terms = append(terms, f.Plus(-values[k]).Scale(mix.At(i, k)))
			}
		}
		y[i] = p.Graph.Sum(terms...)
	}
	return y
}
