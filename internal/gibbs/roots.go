package gibbs

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

const (
	maxPieces  = 40  // of a function of one action, beyond which a search is cheaper
	maxKinks   = 12  // in one function whose pieces are listed, which bounds the time to plan
	maxEdges   = 128 // past which no more are looked for
	maxPeriods = 4   // of a wave within an action's range
)

// A solver finds the special points of functions of one continuous action. The points are expressions. Where one does
// not exist it is NaN or just any number, which does no harm: the true cost is evaluated at each.
type solver struct {
	*reader
	action factor
}

func newSolver(action factor) solver { return solver{newReader(action.Vars[0]), action} }

// zeros returns the roots of f. With rising, it may leave out those that f crosses downward.
func (s solver) zeros(f form, rising bool) ([]*node, bool) {
	c, others := s.split(f, 2)
	switch {
	case len(others) == 0:
		return quadraticRoots(c[2], c[1], c[0], rising), true
	case others[0].isWave() && c[1].Is(0) && c[2].Is(0):
		return s.waveRoots(others, c[0], rising)
	case len(others) == 1 && c[1].Is(0) && c[2].Is(0):
		return s.invert(others[0].shape, c[0].Neg().Div(others[0].coef)), true
	case len(others) == 2 && others[0].op == expr.Exp && others[1].op == expr.Exp && c[1].Is(0) && c[2].Is(0):
		return s.exponentialRoots(others[0], others[1], c[0])
	case len(others) == 1 && others[0].op == expr.Pow && others[0].power == -1 && c[2].Is(0):
		m, k := s.argument(others[0].shape)
		return quadraticRoots(c[1].Mul(m), c[1].Mul(k).Add(c[0].Mul(m)), c[0].Mul(k).Add(others[0].coef), false), true
	case len(f) == 2 && f[0].shape == monomial(f[0].power) && f[1].shape == monomial(f[1].power):
		roots := s.invert(monomial(f[0].power-f[1].power), f[1].coef.Neg().Div(f[0].coef))
		return append(roots, s.g.Const(0)), true
	}
	return nil, false
}

// exponentialRoots solves A·exp(ma + k) + B·exp(-ma + l) + c = 0, which is a quadratic in exp(ma).
func (s solver) exponentialRoots(a, b term, c *node) ([]*node, bool) {
	m, k := s.argument(a.shape)
	n, l := s.argument(b.shape)
	if !m.Add(n).Is(0) {
		return nil, false
	}
	roots := quadraticRoots(a.coef.Mul(expr.Apply(expr.Exp, k)), c, b.coef.Mul(expr.Apply(expr.Exp, l)), false)
	return each(roots, func(z *node) *node { return expr.Apply(expr.Log, z).Div(m) }), true
}

// quadraticRoots solves a·x² + b·x + c = 0 without cancellation, also where a is 0.
func quadraticRoots(a, b, c *node, rising bool) []*node {
	switch {
	case a.Is(0) && (b.Is(0) || rising && nonnegative(b.Neg())):
		return nil
	case a.Is(0):
		return []*node{c.Neg().Div(b)}
	}
	// Rounding must not lose a double root, so a negative discriminant counts as 0.
	root := expr.Apply(expr.Sqrt, b.Mul(b).Sub(a.Mul(c).Scale(4)).Max(a.Graph().Const(0)))
	q := b.Add(negative(b).If(root.Neg(), root)).Scale(-0.5)
	return []*node{q.Div(a), c.Div(q)}
}

// invert returns the actions at which a shape has the value y.
func (s solver) invert(sh shape, y *node) []*node {
	var us []*node
	switch {
	case sh.op == expr.Exp:
		us = []*node{expr.Apply(expr.Log, y)}
	case sh.op == expr.Log:
		us = []*node{expr.Apply(expr.Exp, y)}
	case !isWhole(sh.power) || s.keepsSign(sh):
		us = []*node{root(y, sh.power)}
	case isWhole(sh.power / 2):
		us = []*node{root(y, sh.power), root(y, sh.power).Neg()}
	default:
		us = []*node{root(y.Abs(), sh.power).Mul(expr.Apply(expr.Sign, y))}
	}
	slope, shift := s.argument(sh)
	return each(us, func(u *node) *node { return u.Sub(shift).Div(slope) })
}

// root returns y^(1/p).
func root(y *node, p float64) *node {
	if p == -1 || p == -2 || p == -0.5 {
		return y.Graph().Const(1).Div(y).Power(-1 / p)
	}
	return y.Power(1 / p)
}

// keepsSign reports whether the argument of a shape is plainly never negative on the action's range.
func (s solver) keepsSign(sh shape) bool {
	slope, shift := s.argument(sh)
	if nonnegative(slope) {
		return nonnegative(slope.Mul(s.action.Lo).Add(shift))
	}
	return nonnegative(slope.Neg()) && nonnegative(slope.Mul(s.action.Hi).Add(shift))
}

// waveRoots solves A·cos(ka) + B·sin(ka) + c = 0, in every period of the range.
func (s solver) waveRoots(waves form, c *node, rising bool) ([]*node, bool) {
	k, coef := waves[0].power, map[expr.Op]*node{expr.Cos: s.g.Const(0), expr.Sin: s.g.Const(0)}
	for _, t := range waves {
		if !t.isWave() || t.power != k {
			return nil, false
		}
		coef[t.op] = t.coef
	}
	period, width := 2*math.Pi/k, s.action.width()
	if width.Op != expr.Const || width.Value > maxPeriods*period {
		return nil, false
	}
	a, b := coef[expr.Cos], coef[expr.Sin]
	sides := []float64{-1, 1}
	if rising {
		sides = sides[:1]
	}
	// (cos, sin) of the root is (A·x ∓ B·y, B·x ± A·y)/R², with x = -c and y = √(R² - c²).
	x, y := c.Neg(), s.g.Const(1)
	if !c.Is(0) {
		y = expr.Apply(expr.Sqrt, a.Mul(a).Add(b.Mul(b)).Sub(c.Mul(c)).Max(s.g.Const(0)))
	}
	var roots []*node
	for _, side := range sides {
		y := y.Scale(side)
		angle := expr.Apply(expr.Atan2, b.Mul(x).Add(a.Mul(y)), a.Mul(x).Sub(b.Mul(y))).Scale(1 / k)
		first := angle.Sub(expr.Apply(expr.Floor, angle.Sub(s.action.Lo).Scale(1/period)).Scale(period))
		for turn := 0.0; turn*period < width.Value*(1-4*lastPlace); turn++ {
			roots = append(roots, first.Plus(turn*period))
		}
	}
	return roots, true
}

// A kink is a node that is one of its branches, according to the sign of level.
type kink struct {
	level    *node
	branches []*node
	jumps    bool
}

// kinkAt reads a node whose operation is one of kinkOps.
func kinkAt(n *node) kink {
	x, y, zero, one := n.Args[0], n.Args[len(n.Args)-1], n.Graph().Const(0), n.Graph().Const(1)
	switch n.Op {
	case expr.Abs:
		return kink{x, []*node{x, x.Neg()}, false}
	case expr.Min, expr.Max:
		return kink{x.Sub(y), n.Args, false}
	case expr.Sign:
		return kink{x, []*node{one, one.Neg()}, true}
	case expr.If:
		return kink{x, n.Args[1:], true}
	case expr.Not, expr.And, expr.Or:
		return kink{x, []*node{zero, one}, true}
	}
	return kink{x.Sub(y), []*node{zero, one}, true}
}

// outermostKink returns a kink in vars that no other kink of n contains, or nil.
func outermostKink(n *node, vars expr.Set) (outermost *node, branches []*node) {
	expr.Walk(func(m *node) {
		if _, tabulated := tableAxis(m, vars); tabulated || m.Uses(vars) && slices.Contains(kinkOps, m.Op) {
			outermost = m
		}
	}, n)
	if outermost == nil {
		return nil, nil
	}
	if axis, ok := tableAxis(outermost, vars); ok {
		return outermost, outermost.Pieces(axis)
	}
	return outermost, kinkAt(outermost).branches
}

var kinkOps = []expr.Op{
	expr.Abs, expr.Min, expr.Max, expr.Sign, expr.Less, expr.LessEqual, expr.Equal, expr.Not, expr.And, expr.Or, expr.If,
}

// piecesOf returns functions that are smooth in vars, one of which equals n at each action.
func piecesOf(n *node, vars expr.Set) ([]*node, bool) {
	kinks := 0
	expr.Walk(func(m *node) {
		if m.Uses(vars) && (m.Op == expr.If || slices.Contains(kinkOps, m.Op) && !kinkAt(m).jumps) {
			kinks++
		}
	}, n)
	if kinks > maxKinks {
		return nil, false
	}
	var smooth []*node
	seen := map[*node]bool{n: true}
	for pending := []*node{n}; len(pending) > 0; pending = pending[1:] {
		outermost, branches := outermostKink(pending[0], vars)
		if outermost == nil {
			smooth = append(smooth, pending[0])
		}
		for _, branch := range branches {
			if piece := at(pending[0], outermost, branch); !seen[piece] {
				seen[piece] = true
				pending = append(pending, piece)
			}
		}
		if len(smooth) > maxPieces || len(seen) > 4*maxPieces {
			return nil, false
		}
	}
	return smooth, true
}

// crossings returns the roots of all pieces of n, or of their derivatives, and whether those are all.
func (s solver) crossings(n *node, stationary bool) (points []*node, all bool) {
	pieces, all := piecesOf(n, s.a.Vars())
	for _, piece := range pieces {
		f, ok := s.read(piece)
		if ok {
			if stationary {
				f = s.derivative(f)
			}
			var roots []*node
			roots, ok = s.zeros(f, stationary)
			points = append(points, roots...)
		}
		all = all && ok
	}
	return points, all
}

// kinks returns the actions at which the nodes are not smooth, and whether those are all. A jump also gives a point just
// to each side, since the value at the jump itself belongs to only one of them.
func (s solver) kinks(nodes ...*node) (points []*node, all bool) {
	all = true
	levels, most := 0, maxEdges
	add := func(level *node, jumps bool) {
		if levels++; max(levels, len(points)) > most {
			all = false
			return
		}
		roots, ok := s.crossings(level, false)
		points, all = append(points, roots...), all && ok
		for _, x := range roots {
			if jumps {
				step := x.Abs().Add(s.action.width().Min(s.g.Const(1))).Scale(rounding)
				points = append(points, x.Sub(step), x.Add(step))
			}
		}
	}
	expr.Walk(func(n *node) {
		if !n.Uses(s.a.Vars()) {
			return
		}
		if slices.Contains(kinkOps, n.Op) {
			k := kinkAt(n)
			add(k.level, k.jumps)
		}
		if n.Op == expr.Floor {
			lo, hi := expr.Enclose(n, map[*node][2]*node{s.a: {s.action.Lo, s.action.Hi}})
			few := hi.Sub(lo).Less(s.g.Const(maxPieces)).Is(1)
			for k := lo.Value + 1; few && k <= hi.Value; k++ {
				add(n.Args[0].Plus(-k), true)
			}
			all = all && few
		}
		if n.Table() != nil {
			most = maxTableEdges
			s.tableKinks(n, func(level *node, jumps bool) bool {
				add(level, jumps)
				return levels <= most
			})
		}
		all = all && n.Op != expr.Atan2
	}, nodes...)
	return points, all
}

// edges returns the kinks of a task, and the points where its limits start to bind or bind least.
func (s solver) edges(t task) (points []*node, all bool) {
	points, all = s.kinks(append([]*node{t.cost}, t.limits...)...)
	violation := s.g.Const(0)
	for _, limit := range t.limits {
		roots, ok := s.crossings(limit, false)
		points, all = append(points, roots...), all && ok
		violation = violation.Add(limit.Max(s.g.Const(0)))
	}
	least, ok := s.crossings(violation, true)
	return append(points, least...), all && ok
}

// candidates returns points that, with the ends, include every local minimum of a task, if they can all be found.
func (s solver) candidates(t task) ([]*node, bool) {
	stationary, ok := s.crossings(t.cost, true)
	if !ok {
		return nil, false
	}
	edges, ok := s.edges(t)
	return s.distinct(append(stationary, edges...)), ok
}

// distinct drops repeats, and constants that are not inside the range.
func (s solver) distinct(points []*node) []*node {
	seen := map[*node]bool{s.action.Lo: true, s.action.Hi: true}
	return slices.DeleteFunc(points, func(x *node) bool {
		drop := seen[x] || x.Less(s.action.Lo).Is(1) || s.action.Hi.Less(x).Is(1) || x.Op == expr.Const && math.IsNaN(x.Value)
		seen[x] = true
		return drop
	})
}
