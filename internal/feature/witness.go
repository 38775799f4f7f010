package feature

import (
	"math"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
)

// A witness is a point at which an atom is at one end of its range. A grid whose nodes around that point all have values
// from the other half of the range has not seen the atom, however well it agrees with coarser grids.
type witness struct {
	tape      *expr.Tape
	variables []variable
	extreme
	half    float64 // of the range
	matters func() bool
	showsAt func(axes []axis.Axis) bool // see shows
}

func (f *finder) addWitnesses(s *search, tape *expr.Tape, found [2]extreme) {
	for _, e := range found {
		if e.value != 0 || !s.piecewise {
			f.witnesses = append(f.witnesses, witness{
				tape, s.variables, e, (found[1].value - found[0].value) / 2, sync.OnceValue(func() bool { return f.matters(s, e, found) }),
				func(axes []axis.Axis) bool { return f.shows(s, e, axes) },
			})
		}
	}
}

// matters reports whether an expression would differ at an extreme, were a smooth atom halfway down its range there.
// A large exponential under a logistic makes no difference, and neither does a branch that is not taken.
func (f *finder) matters(s *search, e extreme, found [2]extreme) bool {
	if s.piecewise || s.node.Op == expr.Div {
		return true
	}
	halfway := f.Graph.Var("#halfway")
	rewrite := expr.Rewriter(func(n *expr.Node) *expr.Node {
		if n == s.node {
			return halfway
		}
		return nil
	})
	var roots []*expr.Node
	for _, root := range f.roots {
		roots = append(roots, rewrite(root))
	}
	evaluator := expr.NewTape(slices.Concat(f.Vars(), f.ActionVars(), []*expr.Node{halfway}), roots).Evaluator()
	return slices.ContainsFunc(f.settings(s.known(e.at)), func(point []float64) bool {
		own := slices.Clone(evaluator.At(append(point, e.value)))
		return !slices.EqualFunc(own, evaluator.At(append(point, (found[0].value+found[1].value)/2)), func(a, b float64) bool {
			return !(math.Abs(a-b) > rounding*max(math.Abs(a), math.Abs(b)))
		})
	})
}

// shows reports whether an expression at an extreme is further from the line between the nodes on its two sides than their own
// second differences allow. Otherwise the nodes have missed nothing, as where a small floor guards a quotient like sin(x)/x.
// A jump always shows.
func (f *finder) shows(s *search, e extreme, axes []axis.Axis) bool {
	if !slices.Contains([]expr.Op{expr.Div, expr.Min, expr.Max, expr.Abs}, s.node.Op) || s.role == obstacle {
		return true
	}
	for _, point := range f.settings(s.known(e.at)) {
		own := slices.Clone(f.rootsAt(point))
		for _, v := range s.variables {
			if v.state < 0 {
				continue
			}
			nodes, k := axes[v.state].Nodes, len(f.Regimes)+v.state
			x, first := point[k], min(max(axes[v.state].Cell(point[k])-1, 0), len(nodes)-4)
			if first < 0 || x < nodes[0] || x > nodes[len(nodes)-1] {
				return true
			}
			var around [4][]float64
			for j := range around {
				point[k] = nodes[first+j]
				around[j] = slices.Clone(f.rootsAt(point))
			}
			point[k] = x
			line := func(root, j int, x float64) float64 { // through nodes j and j + 1
				return around[j][root] + (around[j+1][root]-around[j][root])*(x-nodes[first+j])/(nodes[first+j+1]-nodes[first+j])
			}
			for root, value := range own {
				bend := math.Abs(line(root, 1, nodes[first])-around[0][root]) + math.Abs(line(root, 1, nodes[first+3])-around[3][root])
				if !(math.Abs(value-line(root, 1, x)) <= bend+rounding*math.Abs(value)) {
					return true
				}
			}
		}
	}
	return false
}

// Resolved reports whether the nodes of a grid see every atom at both ends of its range, wherever the process is likely to
// get along each state.
func (s *Set) Resolved(axes []axis.Axis, likely func(state int, x float64) bool) bool {
	return !slices.ContainsFunc(s.witnesses, func(w witness) bool {
		if w.seen(w.tape.Evaluator(), axes, slices.Clone(w.at), 0) {
			return false
		}
		for k, v := range w.variables {
			if v.state >= 0 && !likely(v.state, w.at[k]) {
				return false
			}
		}
		return w.matters() && w.showsAt(axes)
	})
}

// seen looks through the nodes around the witness, whose coordinates before variable k are already set in the point.
func (w witness) seen(e *expr.Evaluator, axes []axis.Axis, point []float64, k int) bool {
	if k == len(w.variables) || w.variables[k].state < 0 {
		return !(math.Abs(e.At(point)[0]-w.value) > w.half)
	}
	a := axes[w.variables[k].state]
	cell := a.Cell(w.at[k])
	for i := max(cell-1, 0); i <= min(cell+2, len(a.Nodes)-1); i++ {
		if point[k] = a.Nodes[i]; w.seen(e, axes, point, k+1) {
			return true
		}
	}
	return false
}
