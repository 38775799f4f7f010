package gibbs

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// maxTableEdges replaces maxEdges once a table is met. A quadrature is accurate only if it knows every knot.
const maxTableEdges = 4096

// tableAxis returns the one argument of a call of a table that uses vars. It reports false for any other node, and for a table
// with too many pieces to list.
func tableAxis(n *node, vars expr.Set) (axis int, ok bool) {
	t, moves := n.Table(), func(arg *node) bool { return arg.Uses(vars) }
	if t == nil {
		return 0, false
	}
	axis = slices.IndexFunc(n.Args, moves)
	return axis, axis >= 0 && !slices.ContainsFunc(n.Args[axis+1:], moves) && len(t.Breaks(axis)) < maxPieces
}

// tableKinks passes to add the level of each knot that the action may reach in a call of a table, until add reports false.
func (s solver) tableKinks(n *node, add func(level *node, jumps bool) bool) {
	t := n.Table()
	for k, arg := range n.Args {
		if !arg.Uses(s.a.Vars()) {
			continue
		}
		lo, hi := expr.Enclose(arg, map[*node][2]*node{s.a: {s.action.Lo, s.action.Hi}})
		for _, x := range t.Breaks(k) {
			beyond := lo.Op == expr.Const && x < lo.Value || hi.Op == expr.Const && x > hi.Value
			if !beyond && !add(arg.Plus(-x), t.Jumps(k)) {
				return
			}
		}
	}
}

// frozenTable returns the piece of a call that holds where its argument along an axis is x, with rewrite applied to it.
func frozenTable(n *node, axis int, x *node, rewrite func(*node) *node) *node {
	pieces := n.Pieces(axis)
	chosen := rewrite(pieces[0])
	for i, knot := range n.Table().Breaks(axis) {
		chosen = x.Less(n.Graph().Const(knot)).If(chosen, rewrite(pieces[i+1]))
	}
	return chosen
}
