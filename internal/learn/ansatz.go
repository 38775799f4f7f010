package learn

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// An Ansatz writes a value as v = G + D·N(φ). G has the exit and terminal amounts, D vanishes where they are paid,
// and N is a network of the features φ. With a problem, its fields fix all three.
type Ansatz struct {
	Exit, Terminal bool  // whether those amounts are built in; if not, they are fitted where they are paid
	Faces          []int // the ends of ranges that can be reached, as 2·state + side

	Center, Width []float64 // by state, in the coordinate of its axis
	Levels        []float64 // a typical size of each piece of Inside

	// Scaled are states in which the value is homogeneous. N sees only their ratios.
	Scaled []int `json:",omitempty"`

	// Fastest is the greatest rate of the closed loop, if the start is that of a linearization.
	Fastest float64 `json:",omitempty"`

	// Local says that the policy keeps away from the exits, so that the value holds only around its paths.
	Local bool `json:",omitempty"`

	// Formulas hold what was derived from the model's structure: a start that is added to G, a unit that multiplies D, and
	// then further features.
	Formulas *expr.Encoded `json:",omitempty"`

	start, unit *expr.Node // nil without Formulas
	derived     []feature
}

// with returns the ansatz with a start, a unit and further features, and reports whether they can be saved.
func (a Ansatz) with(p *problem.Problem, start, unit *expr.Node, derived ...feature) (_ Ansatz, ok bool) {
	a.start, a.unit, a.derived = start, unit, slices.Concat(a.derived, derived)
	a.Formulas, ok = expr.Encode(pointVars(p), append([]*expr.Node{start, unit}, nodesOf(a.derived)...))
	return a, ok
}

// bind makes the Formulas expressions of a problem.
func (a *Ansatz) bind(p *problem.Problem) error {
	if a.Formulas == nil || a.start != nil && a.start.Graph() == p.Graph {
		return nil
	}
	nodes, err := a.Formulas.Decode(p.Graph, pointVars(p))
	if err != nil || len(nodes) < 2 {
		return cmp.Or(err, errors.New("its formulas are missing"))
	}
	a.start, a.unit, a.derived = nodes[0], nodes[1], nil
	for _, node := range nodes[2:] {
		a.derived = append(a.derived, feature{node, payoff, -1})
	}
	return nil
}

// kinked lists the operations that can hide a jump in a value or its slope. No sample of points would see the
// infinite curvature there, so amounts that use them are never built in.
var kinked = []expr.Op{
	expr.Not, expr.Abs, expr.Sign, expr.Floor, expr.Min, expr.Max, expr.Atan2,
	expr.Less, expr.LessEqual, expr.Equal, expr.And, expr.Or, expr.If,
}

// smooth reports whether expressions have no such operation of some variables.
func smooth(in expr.Set, nodes ...*expr.Node) bool {
	ok := true
	expr.Walk(func(n *expr.Node) {
		if !n.Uses(in) || n.Op == expr.If && !n.Args[0].Uses(in) {
			return
		}
		root := n.Op == expr.Sqrt || n.Op == expr.Pow && n.Args[1].Op == expr.Const && n.Args[1].Value > 0 && n.Args[1].Value <= 1
		ok = ok && !slices.Contains(kinked, n.Op) && n.Table() == nil && (!root || !isSquare(n.Args[0]))
	}, nodes...)
	return ok
}

// isSquare reports whether n is a square, whose root is an absolute value.
func isSquare(n *expr.Node) bool { return n.Op == expr.Mul && n.Args[0] == n.Args[1] }

// pieces returns functions that are all positive just where the condition holds, and smooth if that can be arranged.
func pieces(condition *expr.Node) []*expr.Node {
	switch condition.Op {
	case expr.And:
		return append(pieces(condition.Args[0]), pieces(condition.Args[1])...)
	case expr.Less, expr.LessEqual:
		return below(condition.Args[0], condition.Args[1])
	case expr.Not:
		if c := condition.Args[0]; c.Op == expr.Less || c.Op == expr.LessEqual {
			return below(c.Args[1], c.Args[0])
		}
	}
	return []*expr.Node{condition}
}

// below returns the pieces of a < b.
func below(a, b *expr.Node) []*expr.Node {
	switch {
	case a.Op == expr.Max:
		return append(below(a.Args[0], b), below(a.Args[1], b)...)
	case b.Op == expr.Min:
		return append(below(a, b.Args[0]), below(a, b.Args[1])...)
	case isRoot(a) && b.Op == expr.Const && b.Value > 0, isRoot(b) && a.Op == expr.Const && a.Value > 0:
		return []*expr.Node{square(b).Sub(square(a))}
	}
	return []*expr.Node{b.Sub(a)}
}

func isRoot(n *expr.Node) bool { return n.Op == expr.Sqrt || n.Op == expr.Abs }

func square(n *expr.Node) *expr.Node {
	switch n.Op {
	case expr.Sqrt:
		return n.Args[0]
	case expr.Abs:
		return n.Args[0].Mul(n.Args[0])
	}
	return n.Mul(n)
}

func insidePieces(p *problem.Problem) []*expr.Node {
	if p.Inside == nil {
		return nil
	}
	return pieces(p.Inside)
}

// amounts returns the distinct expressions that are paid on the exit boundary.
func (a *Ansatz) amounts(p *problem.Problem) (all []*expr.Node) {
	if p.Inside != nil && p.Exit != nil {
		all = append(all, p.Exit)
	}
	for _, face := range a.Faces {
		if amount := p.States[face/2].Ends[face%2].Amount; !slices.Contains(all, amount) {
			all = append(all, amount)
		}
	}
	return all
}

// base returns G.
func (a *Ansatz) base(p *problem.Problem) *expr.Node {
	base := p.Graph.Const(0)
	if a.Exit {
		base = a.amounts(p)[0]
	}
	if a.Terminal {
		last := expr.Substitution(map[*expr.Node]*expr.Node{p.Time: p.Graph.Const(p.Horizon)})
		base = base.Sub(last(base)).Add(last(p.Terminal))
	}
	if a.start != nil {
		base = base.Add(a.start)
	}
	return afterLastDate(p, p.Terminal, base)
}

// dateAtHorizon reports whether there is one. The value jumps there, and is the terminal amount only after it.
func dateAtHorizon(p *problem.Problem) bool {
	return len(p.Dates) > 0 && p.Dates[len(p.Dates)-1].Time == p.Horizon
}

// afterLastDate returns one expression after a date at the horizon, and otherwise another.
func afterLastDate(p *problem.Problem, after, otherwise *expr.Node) *expr.Node {
	if !dateAtHorizon(p) {
		return otherwise
	}
	return p.Time.Less(p.Graph.Const(p.Horizon)).If(otherwise, after)
}

// coordinate returns a state, centered and scaled.
func (a *Ansatz) coordinate(p *problem.Problem, i int) *expr.Node {
	if slices.Contains(a.Scaled, i) {
		first := a.Scaled[0]
		return offset(p.States[i], a.Center[i]).Sub(offset(p.States[first], a.Center[first])).Scale(1 / a.Width[i])
	}
	return offset(p.States[i], a.Center[i]).Scale(1 / a.Width[i])
}

// offset returns a smooth function of a state that is, to first order, its distance along its axis from a center.
func offset(s problem.State, center float64) *expr.Node {
	if w := frequency(s); w > 0 {
		return expr.Apply(expr.Sin, s.Var.Plus(-center).Scale(w)).Scale(1 / w)
	}
	if s.Log {
		return expr.Apply(expr.Log, s.Var).Plus(-center)
	}
	return s.Var.Plus(-center)
}

// frequency returns 2π over the period of a state, or 0 if it has none.
func frequency(s problem.State) float64 {
	if s.Ends[0].Kind != problem.Periodic {
		return 0
	}
	return 2 * math.Pi / (s.Range[1] - s.Range[0])
}

// versine returns 1 - cos of a periodic state's angle from a center.
func versine(s problem.State, center float64) *expr.Node {
	return expr.Apply(expr.Cos, s.Var.Plus(-center).Scale(frequency(s))).Neg().Plus(1)
}

// cutoffs returns a function for each piece of the exit boundary, which vanishes there and is about 1 far from it.
func (a *Ansatz) cutoffs(p *problem.Problem) (cutoffs []*expr.Node) {
	for k, piece := range insidePieces(p) {
		cutoffs = append(cutoffs, piece.Scale(1/a.Levels[k]))
	}
	for i, s := range p.States {
		lo, hi := slices.Contains(a.Faces, 2*i), slices.Contains(a.Faces, 2*i+1)
		above, under := s.Var.Plus(-s.Range[0]), s.Var.Neg().Plus(s.Range[1])
		switch half := (s.Range[1] - s.Range[0]) / 2; {
		case lo && hi:
			cutoffs = append(cutoffs, above.Mul(under).Scale(1/(half*half)))
		case lo || hi:
			if hi {
				above = under
			}
			if half = a.Width[i]; s.Log {
				half = math.Exp(a.Center[i])
			}
			cutoffs = append(cutoffs, expr.Apply(expr.Tanh, above.Scale(oneSidedSlope/half)))
		}
	}
	return cutoffs
}

// cutoff returns the part of D that vanishes on the exit boundary.
func (a *Ansatz) cutoff(p *problem.Problem) *expr.Node {
	if !a.Exit {
		return p.Graph.Const(1)
	}
	return productOf(p.Graph.Const(1), a.cutoffs(p))
}

// productOf multiplies by halves, so that a derivative rebuilds few of the products.
func productOf(one *expr.Node, factors []*expr.Node) *expr.Node {
	switch half := len(factors) / 2; len(factors) {
	case 0:
		return one
	case 1:
		return factors[0]
	default:
		return productOf(one, factors[:half]).Mul(productOf(one, factors[half:]))
	}
}

// factor returns D.
func (a *Ansatz) factor(p *problem.Problem) *expr.Node {
	factor := a.cutoff(p)
	if a.unit != nil {
		factor = factor.Mul(a.unit)
	}
	if a.Terminal {
		return factor.Mul(remaining(p))
	}
	return afterLastDate(p, p.Graph.Const(0), factor)
}

// remaining returns the share of the horizon that is left.
func remaining(p *problem.Problem) *expr.Node { return p.Time.Scale(-1 / p.Horizon).Plus(1) }

// The shapes of features. Saved results rest on these numbers, so they never change.
const (
	oneSidedSlope  = 0.5  // of the tanh that measures the distance from a lone face, per width
	rootOffset     = 1e-3 // keeps the slope of the root of the time left finite at the horizon
	radiusOffset   = 0.01 // likewise that of the radius at the center
	cornerOffset   = 1e-9 // keeps the nearness of a face finite on it
	thinLayer      = 0.01 // the widths at which the nearness of the boundary is measured
	thickLayer     = 0.3
	mostIndicators = 8 // the most values of a regime that each have a feature
	cornerStates   = 3 // the most states, and the fewest faces, for which corners have features
)

// A kind is a kind of feature.
type kind uint16

const (
	clock  kind = 1 << iota // the time
	radius                  // the squared distance from the center, for each vector and for the other states together
	shape                   // G and the cutoff, and where exits are fitted the direction of the nearest corner
	pooled                  // the mean of each vector
	scalar                  // a state that is not part of a vector
	member                  // an element of a vector
	mode                    // the regimes
	payoff                  // what the amounts turn on, and the time until they are paid
	rival                   // the chance of one of several amounts to be the greatest
)

// A feature is an input that a network may take. Running costs are never among them.
type feature struct {
	node  *expr.Node
	kind  kind
	state int // of which it is the coordinate, or -1
}

// features lists all of them. Saved results refer to them by their place here.
func (a *Ansatz) features(p *problem.Problem) (all []feature) {
	add := func(k kind, node *expr.Node) { all = append(all, feature{node, k, -1}) }
	if p.Horizon > 0 {
		add(clock, p.Time)
		if !a.Terminal { // a kink in the terminal amount spreads like the root of the time left
			add(shape, expr.Apply(expr.Sqrt, remaining(p).Plus(rootOffset)))
		}
	}
	addRadius := func(squares *expr.Node) {
		add(radius, squares)
		add(shape, expr.Apply(expr.Sqrt, squares.Plus(radiusOffset))) // tells the points near the center apart
	}
	others := p.Graph.Const(0)
	for _, name := range stateNames(p) {
		sum, squares, k := p.Graph.Const(0), p.Graph.Const(0), scalar
		if name.Size > 1 {
			k = member
		}
		for i := name.First; i < name.First+name.Size; i++ {
			x := a.coordinate(p, i)
			sum, squares = sum.Add(x), squares.Add(x.Mul(x))
			all = append(all, feature{x, k, i})
		}
		if k == scalar {
			others = others.Add(squares)
			continue
		}
		addRadius(squares)
		add(pooled, sum)
	}
	addRadius(others)
	add(shape, a.cutoff(p))
	if len(a.Scaled) == 0 {
		add(shape, a.base(p))
	}
	for _, width := range []float64{thinLayer, thickLayer} { // for boundary layers, and the edges of a box
		if cutoffs := a.cutoffs(p); a.Exit && (len(cutoffs) > 1 || width == thinLayer) {
			for k, cutoff := range cutoffs {
				cutoffs[k] = expr.Apply(expr.Log, cutoff.Plus(width))
			}
			add(shape, p.Graph.Sum(cutoffs...))
		}
	}
	if !a.Exit {
		for _, corner := range a.corners(p) {
			add(shape, corner)
		}
	}
	for i, s := range p.States {
		if frequency(s) > 0 {
			all = append(all, feature{versine(s, a.Center[i]), scalar, -1})
		}
	}
	for _, r := range p.Regimes {
		if len(r.Values) > mostIndicators {
			add(mode, r.Var)
			continue
		}
		for _, value := range r.Values[1:] {
			add(mode, expr.Apply(expr.Equal, r.Var, p.Graph.Const(value)))
		}
	}
	return append(all, a.derived...)
}

// corners returns the share of each face in the nearness of a point to the boundary of a small box. It depends on the
// direction from which a corner is approached, as a value does whose exit amount jumps there.
func (a *Ansatz) corners(p *problem.Problem) (shares []*expr.Node) {
	if len(p.States) > cornerStates || len(a.Faces) < cornerStates {
		return nil
	}
	for _, face := range a.Faces {
		s := p.States[face/2]
		distance := s.Var.Plus(-s.Range[face%2]).Scale(float64(1-2*(face%2)) / a.Width[face/2])
		shares = append(shares, p.Graph.Const(1).Div(distance.Plus(cornerOffset)))
	}
	total := p.Graph.Sum(shares...)
	for k := range shares {
		shares[k] = shares[k].Div(total)
	}
	return shares
}

func nodesOf(features []feature) []*expr.Node {
	nodes := make([]*expr.Node, len(features))
	for k, f := range features {
		nodes[k] = f.node
	}
	return nodes
}

// started reports whether G is already near the value.
func (a *Ansatz) started() bool { return a.start != nil && !a.start.Is(0) }
