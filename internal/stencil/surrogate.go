package stencil

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
)

// controlled reports whether a continuous action moves the entries of a diffusion matrix, and a search for it would be too
// slow. That leaves out a lone bounded action with no horizon, which so keeps its proof.
func (s *Stencil) controlled(entries []*expr.Node) bool {
	continuous := slices.DeleteFunc(slices.Clone(s.Actions), func(a gibbs.Action) bool { return a.Kind == gibbs.Finite })
	if len(continuous) == 1 && s.Horizon == 0 && continuous[0].Kind == gibbs.Interval && !coeff.Unbounded(continuous[0]) {
		return false
	}
	return slices.ContainsFunc(continuous, func(a gibbs.Action) bool {
		vars := expr.SetOf(a.Vars...)
		return a.Kind != gibbs.Ball && slices.ContainsFunc(entries, func(n *expr.Node) bool { return n.Uses(vars) })
	})
}

// addSurrogate gives the directions of a block the weights of its shortest basis, whatever their signs. That stencil is not
// monotone, but it is as smooth in the actions as the model is, and so tells the search where to look.
func (s *Stencil) addSurrogate(block []int, bases []basis, entries, drifts []*expr.Node) {
	b := slices.MinFunc(bases, func(a, b basis) int { return a.length() - b.length() })
	s.Surrogate = true
	for a, i := range block {
		s.directions[i].surrogate = &direction{s.directions[i].offset, s.Graph.Const(0), drifts[a], nil}
	}
	for k, e := range b.offsets {
		j := s.direction(block, e)
		d := &s.directions[j]
		if d.surrogate == nil {
			d.surrogate = &direction{d.offset, nil, s.Graph.Const(0), nil}
		}
		d.surrogate.diffusion = b.weight(k, entries)
		for _, i := range block {
			if own := s.directions[i].surrogate; j >= len(s.States) {
				own.drift = own.drift.Sub(s.skew(*d.surrogate, i))
			}
		}
	}
	for k := len(s.States); k < len(s.directions); k++ {
		if d := &s.directions[k]; d.surrogate == nil && slices.ContainsFunc(block, func(i int) bool { return d.offset[i] != 0 }) {
			d.surrogate = &direction{d.offset, s.Graph.Const(0), s.Graph.Const(0), nil}
		}
	}
}

// strideShare is the part of its first Reach by which an unbounded action may move from rest in one iteration.
const strideShare = 0.005

// recall gives each action its last value as an input, and returns the outputs that say what to remember.
func (b *builder) recall(actions []gibbs.Action) (chosen []*expr.Node) {
	if moves.Searched(b.Problem) {
		for k, x := range b.ActionVars() {
			b.input(moves.Last(b.Graph, k), Source{FromLast, k}, false)
			chosen = append(chosen, b.mean(x))
		}
		return chosen
	}
	atFirst := expr.Substitution(map[*expr.Node]*expr.Node{b.scalar(Reach): b.Graph.Const(FirstReach)})
	for i, a := range actions {
		actions[i].TrustRadius = atFirst(a.Reach).Scale(strideShare) // moving the far cut must not change the way there
		actions[i].Last = b.input(b.symbol("last", i), Source{FromLast, i}, false)
		chosen = append(chosen, b.mean(a.Vars[0]))
	}
	return chosen
}

// HysteresisAt returns the gain that it takes to change an action in one iteration of a solve, as a multiple of how far the
// surrogate is from Q. That distance is an error of the grid, so it vanishes on refining. Chasing smaller gains converges
// slowly, and only finds the actions that profit most from the error.
func (s *Stencil) HysteresisAt(iteration int) float64 {
	const (
		usualShare      = 0.01
		usualIterations = 60 // of a stationary solve; each one beyond asks for ten times the gain
		mostDecades     = 12
	)
	usual, share := usualIterations, usualShare
	if s.Horizon > 0 {
		usual = 1
	} else if slices.ContainsFunc(s.Actions, coeff.Unbounded) {
		share = 1 // with neither time nor the action bounded, such profits would drown the effect of moving a cut
	}
	return share * math.Pow(10, float64(min(max(iteration-usual, 0), mostDecades)))
}

// In two states the bases form a tree. Its two roots are the axes with a diagonal, and a child replaces one offset of
// its parent by the sum of the other two.

// subtree returns a connected part of the tree with at most limit offsets. A basis is worth the samples that need it or
// one below it, over its length, since less diffusion is added for want of a long one. So a parent is worth more.
func (l lattice) subtree(samples [][]float64, limit int) (bases []basis) {
	wanted := l.cover(samples, math.MaxInt16)
	uses := make([]float64, len(wanted))
	for _, entries := range samples {
		uses[slices.IndexFunc(wanted, leastAdding(wanted, entries).equals)]++
	}
	type branch struct {
		basis
		worth float64
	}
	var tree []branch
	for k, b := range wanted {
		for _, step := range l.pathTo(b) {
			j := slices.IndexFunc(tree, func(other branch) bool { return step.equals(other.basis) })
			if j < 0 {
				j, tree = len(tree), append(tree, branch{basis: step})
			}
			tree[j].worth += uses[k] / float64(step.length())
		}
	}
	slices.SortStableFunc(tree, func(a, b branch) int { return cmp.Compare(b.worth, a.worth) })
	for _, b := range tree[:min(len(tree), limit-2)] {
		bases = append(bases, b.basis)
	}
	slices.SortFunc(bases, func(a, b basis) int { return slices.CompareFunc(a.offsets, b.offsets, slices.Compare) })
	return bases
}

// pathTo returns the bases from a root down to b.
func (l lattice) pathTo(b basis) (path []basis) {
	target := slices.MaxFunc(b.offsets, func(a, b []int) int { return squaredLength(a) - squaredLength(b) })
	f, g := []int{1, 0}, []int{0, 1}
	if target[1] < 0 {
		g[1] = -1
	}
	for {
		sum := []int{f[0] + g[0], f[1] + g[1]}
		var chosen []int
		for _, e := range [][]int{f, g, sum} {
			if e[0] == 0 {
				e = []int{0, 1}
			}
			chosen = append(chosen, slices.IndexFunc(l.offsets, func(o []int) bool { return slices.Equal(o, e) }))
		}
		slices.Sort(chosen)
		path = append(path, l.invert(chosen, []float64{1, 1, 1}))
		switch side := (sum[0]*target[1] - sum[1]*target[0]) * target[1]; {
		case side == 0:
			return path
		case side > 0:
			f = sum
		default:
			g = sum
		}
	}
}

// weighTree is weigh for a subtree, with no choice of basis: an offset's weight is the least that it has in any basis,
// or 0. A matrix lies beyond the subtree where an offset that no neighboring basis replaces has a negative weight.
func (s *Stencil) weighTree(block []int, bases []basis, entries []*expr.Node, excess bool) {
	zero := s.Graph.Const(0)
	least, lack := map[int]*expr.Node{}, map[int]*expr.Node{}
	for _, b := range bases {
		for k, e := range b.offsets {
			j, w := s.direction(block, e), b.weight(k, entries)
			replaces := func(other basis) bool {
				return !other.has(e) && other.has(b.offsets[(k+1)%3]) && other.has(b.offsets[(k+2)%3])
			}
			if excess && !slices.ContainsFunc(bases, replaces) {
				lack[j] = orZero(lack[j], zero).Add(w.Neg().Max(zero))
			}
			if least[j] != nil {
				w = w.Min(least[j])
			}
			least[j] = w
		}
	}
	for j, w := range least {
		s.directions[j].diffusion = w.Max(zero).Add(orZero(lack[j], zero))
	}
}
