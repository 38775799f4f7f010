package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	mostScaledNames = 6     // actions, of which each may or may not scale with the states
	concave         = 0.999 // a power below this is that of a utility
	riches          = 1e15  // a multiple of wealth beside which any income vanishes
	sameShare       = 1e-9  // up to which two numbers are the same
	decades         = 40    // on either side of 1, among which the size of a homogeneous start is sought
)

// homogeneous returns the ansatz of a value that is a power or the logarithm of wealth, times or plus a function of ratios.
// Wealth is one state under log spacing, or all of them. It reports false if the model has no such symmetry.
//
// With unbounded consumption v = 0 solves the equation too, so the start is the multiple of that power which solves it at the center.
func (t *trainer) homogeneous() (a Ansatz, ok bool) {
	p := t.p
	var all []int
	for i, s := range p.States {
		if s.Range[0] >= 0 && s.Ends[1].Kind == problem.Open {
			all = append(all, i)
		}
	}
	if a = t.ansatz; len(all) == 0 || a.Formulas != nil || len(a.amounts(p)) > 0 || p.Horizon > 0 && !a.Terminal || t.tau > 0 {
		return a, false
	}
	sets := append([][]int{all}, slices.Collect(slices.Chunk(all[:min(len(all), mostScaledNames)], 1))...)
	for _, states := range sets {
		plain := func(i int) bool { return !p.States[i].Log || p.States[i].Ends[0].Kind != problem.Open }
		if power, ok := t.degree(states, 1); ok && !slices.ContainsFunc(states, plain) {
			a.Scaled = states
			return t.withMultiple(a, states[0], 0, power)
		}
	}
	// With an income the symmetry holds only for the rich. It is still the one start from which anybody would consume.
	for _, states := range sets {
		if power, ok := t.degree(states, riches); ok && power < concave && p.Horizon == 0 {
			return t.withMultiple(a, states[0], t.axes[states[0]].from(t.axes[states[0]].center), power)
		}
	}
	return a, false
}

// degree returns the power by which the amounts grow when some states and some of the actions are doubled, if the dynamics
// only scale with them. It is 0 for a logarithm. They are doubled from some multiple of their usual size.
func (t *trainer) degree(states []int, size float64) (power float64, ok bool) {
	p, amounts := t.p, []*expr.Node{t.p.Running}
	if p.Horizon > 0 {
		amounts = append(amounts, p.Terminal)
	}
	// Each of these is the same after the doubling.
	same := []*expr.Node{p.Discount}
	for i, s := range p.States {
		coefficients := []*expr.Node{s.Drift}
		for _, l := range s.Noise {
			coefficients = append(coefficients, l.Size)
		}
		for _, m := range p.Jumps {
			typical := map[*expr.Node]*expr.Node{}
			for _, shock := range m.Shocks {
				typical[shock.Var] = p.Graph.Const(shock.Typical(1))
			}
			fix := expr.Substitution(typical)
			coefficients, same, amounts = append(coefficients, fix(m.To[len(p.Regimes)+i])), append(same, m.Rate), append(amounts, fix(m.Amount))
		}
		for _, n := range coefficients {
			if slices.Contains(states, i) {
				n = n.Div(s.Var)
			}
			same = append(same, n)
		}
	}
	bounds := gibbs.Bounds(p.Actions)
	for _, x := range p.ActionVars() {
		same = append(same, bounds[x][0].Div(x), bounds[x][1].Div(x))
	}
	machine := expr.Compile(expr.Varying(append(pointVars(p), p.ActionVars()...)...), slices.Concat(amounts, same)).Machine()
	first := len(p.Vars())
	in := append(slices.Clone(newBlocks(spaced(t.seen, nn.Block), 1)[0].points), nn.NewColumns(len(bounds))...)
	for j := range in.Span(first, in.Count()) {
		in[first*nn.Block+j] = (1 + t.rng.Float64()) / 4
	}
	paid := len(amounts) * nn.Block
	for choice := range 1 << min(len(p.ActionNames), mostScaledNames) {
		scaled := func(by float64) []float64 {
			in := slices.Clone(in)
			for _, i := range states {
				floats.Scale(by, in.At(i))
			}
			for k, name := range p.ActionNames {
				floats.Scale(math.Pow(by, float64(choice>>k&1)), in.Span(first+name.First, first+name.First+name.Size))
			}
			return slices.Concat(machine.Run(nn.Block, appendColumns(nil, in))...)
		}
		before, after := scaled(size), scaled(2*size)
		if !slices.EqualFunc(before[paid:], after[paid:], func(a, b float64) bool { return alike(a, b) || size > 1 && math.Abs(a-b) < sameShare }) {
			continue
		}
		factor := vec.Largest(after[:paid]) / vec.Largest(before[:paid])
		if !alike(factor, 1) && slices.EqualFunc(before[:paid], after[:paid], func(a, b float64) bool { return alike(factor*a, b) }) {
			return math.Log2(factor), true
		}
		vec.Axpy(after, -1, before)
		varies := func(gain []float64) bool { return !alike(vec.Range(gain)) }
		if vec.Largest(after[:paid]) > 0 && p.Discount.Op == expr.Const && !slices.ContainsFunc(appendColumns(nil, after[:paid]), varies) {
			return 0, true
		}
	}
	return 0, false
}

func alike(a, b float64) bool { return a == b || math.Abs(a-b) <= sameShare*math.Abs(a) }

// withMultiple gives a homogeneous ansatz its start, which is a power of one state plus a number.
func (t *trainer) withMultiple(a Ansatz, first int, plus, power float64) (Ansatz, bool) {
	p, center := t.p, t.centerPoint()
	logarithm := expr.Apply(expr.Log, p.States[first].Var.Plus(plus).Scale(1/(center[first]+plus)))
	unit := expr.Apply(expr.Exp, logarithm.Scale(power))
	switch {
	case p.Horizon > 0 && power == 0: // the multiple of a logarithm changes with time, and N must see wealth to follow it
		return a, false
	case p.Horizon > 0 && !p.Terminal.Is(0):
		return a.with(p, p.Graph.Const(0), unit)
	}
	shape, doubled := unit, slices.Clone(center)
	if doubled[first] *= 2; power == 0 {
		shape = logarithm
	}
	c := t.polynomial(t.ansatz, []*expr.Node{shape}, [][]int{{0}})
	blocks := newBlocks([][]float64{center, doubled}, 1)
	// The residual, or for a logarithm its slope, changes sign at the multiple.
	misfit := func(multiple float64) float64 {
		c.net = c.net.With([]float64{multiple})
		r := t.residuals(c, blocks)
		if power == 0 {
			return r[1] - r[0]
		}
		return r[0]
	}
	// The value of a cost is convex in wealth, if anything is chosen.
	sign := -1.0
	if power*(power-1) > 0 {
		sign = 1
	}
	for _, sign := range []float64{sign, -sign} {
		for lo, k := sign*math.Pow(10, decades), 0; k < 2*decades; lo, k = lo/10, k+1 {
			hi := lo / 10
			if !(misfit(lo)*sign < 0 && misfit(hi)*sign > 0) {
				continue
			}
			for range bisections {
				if middle := (lo + hi) / 2; misfit(middle)*sign < 0 {
					lo = middle
				} else {
					hi = middle
				}
			}
			return a.with(p, shape.Mul(t.ansatz.factor(p)).Scale(lo), unit)
		}
	}
	return a, false
}
