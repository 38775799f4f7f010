// Package moves computes what jumps, impulses, events and periods lead to: the mean of a value over their shocks, the chain that
// this makes on a grid, and the best choice where the choice steers the move.
package moves

import (
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/law"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Mean averages over the shocks of one move. It is immutable.
type Mean struct {
	Move  *problem.Move
	Moved []int // the variables of a point that the move changes

	// Smooth says that a grid reads v after the move by a quadratic spline, and not linearly. That makes the error regular, and
	// a choice smooth. But it also spreads a state that stays in place, which an impulse with no fixed cost could do for free.
	Smooth bool

	Timed bool // its outcomes depend on the time

	problem     *problem.Problem
	landing     problem.Landing
	vars        []*expr.Node  // of a trial: the point, and then the choice
	early, late *expr.Program // what no shock changes, and then the rest
	breaks      *expr.Program // nil if no rule is split; it has the inputs of late
	split       int           // the shock whose rule is
	breakCount  int
	used        [sums]bool
}

// The outputs of a Mean's late program, each weighted by the outcome's probability. The destinations follow them.
const (
	sumPaid    = iota
	sumExtra   // with NaN for an outcome that has no meaning
	sumShare   // that happens
	sumBlocked // that does not
	sums
	outLive = sums // that happens, and goes on
)

func symbol(g *expr.Graph, name string, k int) *expr.Node { return g.Var(fmt.Sprint("#", name, k)) }

// NewMean compiles a move. Its trials give a choice if the move has one of its own, or is Steered.
func NewMean(p *problem.Problem, m *problem.Move) *Mean {
	g, l := p.Graph, p.Landing(m)
	a := &Mean{Move: m, problem: p, landing: l, vars: slices.Concat(p.Vars(), m.ChoiceVars()), split: -1}
	if m.Rate != nil && p.Steered(m) {
		a.vars = append(a.vars, p.ActionVars()...)
	}
	a.Smooth = m.Trigger != problem.AtWill || len(m.Choose) > 0 && p.Least(m.Amount) > 0

	zero, chance := g.Const(0), symbol(g, "chance", 0)
	weight, amount, valid := chance.Mul(m.Weight), zero, expr.Apply(expr.Not, l.Invalid)
	if m.Rate == nil || m.Random(m.Amount) {
		amount = m.Amount
	}
	if m.Weight.Op != expr.Const {
		valid = valid.Mul(g.Const(-weightRounding).Less(m.Weight))
	}
	var to []*expr.Node
	for k, x := range p.Vars()[:len(m.To)] {
		if m.To[k] != x {
			a.Moved, to, valid = append(a.Moved, k), append(to, l.To[k]), valid.Mul(defined(m.To[k]))
		}
	}
	share := l.Blocked.If(zero, weight)
	weighted := func(n *expr.Node) *expr.Node { return share.If(share.Mul(n), zero) }
	outputs := append([]*expr.Node{
		sumPaid: weighted(amount), sumExtra: weighted(valid.If(l.Extra, g.Const(math.NaN()))), sumShare: share,
		sumBlocked: l.Blocked.If(weight, zero), outLive: l.Ended.If(zero, share),
	}, to...)
	for k := range a.used {
		a.used[k] = !outputs[k].Is(0)
	}

	a.Timed = expr.SetOf(outputs...).Meets(p.Time.Vars())

	var breaks []*expr.Node
	for k := 0; k < len(m.Shocks) && a.split < 0; k++ {
		if s := m.Shocks[k]; s.Continuous() {
			parts := append(slices.Clone(m.To), m.Amount, m.Weight)
			if breaks = rootsOf(slices.Concat(l.Limits, switches(parts...), steps(s.Var, s.Support(), parts...)), s.Var, nil); breaks != nil {
				a.split, a.breakCount = k, len(breaks)
			}
		}
	}
	h := newHoister("before shocks", expr.SetOf(append(m.ShockVars(), chance)...))
	outputs, breaks = h.all(outputs), h.all(breaks)
	inputs := expr.Varying(h.symbols...)
	for k, x := range append(m.ShockVars(), chance) {
		inputs = append(inputs, expr.Input{Var: x, Uniform: a.split < 0 || k != a.split && x != chance})
	}
	a.early, a.late = expr.Compile(expr.Varying(a.vars...), h.parts), expr.Compile(inputs, outputs)
	if a.split >= 0 {
		a.breaks = expr.Compile(inputs, breaks)
	}
	return a
}

// weightRounding is how far below 0 a computed probability may be, and how far from 1 their sum.
const weightRounding = 1e-5

// Outcomes returns the number of them that a rule of some order has.
func (a *Mean) Outcomes(order int) float64 {
	count := 1.0
	for k, s := range a.Move.Shocks {
		n := len(s.Rule(order, k == a.split).Values)
		if k == a.split {
			n += a.breakCount * law.PanelNodes
		}
		count *= float64(n)
	}
	return count
}

// corners returns substitutions that put the shocks at the ends of their ranges, in every way.
func (a *Mean) corners() (all []func(*expr.Node) *expr.Node) {
	const mostShocks = 8 // any others stay at their lower ends
	shocks := a.Move.Shocks
	for corner := range 1 << min(len(shocks), mostShocks) {
		at := map[*expr.Node]*expr.Node{}
		for k, s := range shocks {
			at[s.Var] = a.problem.Graph.Const(s.Support()[corner>>k&1])
		}
		all = append(all, expr.Substitution(at))
	}
	return all
}

// An Averager runs a Mean on blocks of trials. It serves one goroutine.
type Averager struct {
	*Mean
	// These hold the means of the latest trials. Extra is what exits and reflections cost, and Blocked the probability that a
	// constraint prevents the move. A trial that has no meaning has NaN among them.
	Paid, Extra, Share, Blocked []float64

	rules               []*law.Rule
	early, late, breaks *expr.Machine
	in                  [][]float64
	values, weights     [][]float64 // by trial: its split rule
	read, roots         []float64
}

// Averager returns a new one, whose rules for shocks are of that order.
func (a *Mean) Averager(order int) *Averager {
	columns := newColumns(sums + 1)
	w := &Averager{
		Mean: a, Paid: columns[sumPaid], Extra: columns[sumExtra], Share: columns[sumShare], Blocked: columns[sumBlocked],
		early: a.early.Machine(), late: a.late.Machine(), read: columns[sums],
	}
	for k, s := range a.Move.Shocks {
		w.rules = append(w.rules, s.Rule(order, k == a.split))
	}
	if a.split >= 0 {
		w.breaks, w.roots = a.breaks.Machine(), make([]float64, a.breakCount)
	}
	return w
}

func newColumns(n int) [][]float64 {
	return slices.Collect(slices.Chunk(make([]float64, n*expr.Block), expr.Block))
}

// Each visits the outcomes of n trials, which are a column for each variable of a point and of the choice. It gives the
// probability with which each trial goes on from there, and the Moved coordinates.
func (w *Averager) Each(n int, trials [][]float64, visit func(live []float64, to [][]float64)) {
	early := w.early.Run(n, trials)
	if w.in == nil {
		w.in = append(make([][]float64, len(early)), newColumns(len(w.rules)+1)...)
	}
	copy(w.in, early)
	totals := [sums][]float64{w.Paid[:n], w.Extra[:n], w.Share[:n], w.Blocked[:n]}
	for _, total := range totals {
		clear(total)
	}
	shocks, chance := w.in[len(early):], w.in[len(w.in)-1]
	land := func() {
		out := w.late.Run(n, w.in)
		for k, total := range totals {
			if w.used[k] {
				vec.Axpy(total, 1, out[k])
			}
		}
		visit(out[outLive], out[outLive+1:])
	}
	var draw func(k int, weight float64)
	draw = func(k int, weight float64) {
		switch {
		case k == len(w.rules) && w.split < 0:
			chance[0] = weight
			land()
		case k == len(w.rules):
			for slot := range w.splitRules(n) {
				for i := range n {
					shocks[w.split][i], chance[i] = w.values[i][slot], weight*w.weights[i][slot]
				}
				land()
			}
		case k == w.split:
			draw(k+1, weight)
		default:
			for i, x := range w.rules[k].Values {
				shocks[k][0] = x
				draw(k+1, weight*w.rules[k].Weights[i])
			}
		}
	}
	draw(0, 1)
	for i := 0; i < n && w.Move.Weight.Op != expr.Const; i++ {
		if math.Abs(w.Share[i]+w.Blocked[i]-1) > weightRounding {
			w.Extra[i] = math.NaN()
		}
	}
}

// splitRules gives each trial its own rule for the split shock, and returns their length.
func (w *Averager) splitRules(n int) int {
	rule, roots := w.rules[w.split], w.breaks.Run(n, w.in)
	length := len(rule.Values) + len(roots)*law.PanelNodes
	for len(w.values) < n {
		w.values, w.weights = append(w.values, make([]float64, length)), append(w.weights, make([]float64, length))
	}
	for i := range n {
		for k, column := range roots {
			w.roots[k] = column[i]
		}
		rule.Split(w.values[i], w.weights[i], w.roots)
	}
	return length
}

// A Field is v as a method holds it, around a block of points. It serves one goroutine and one Mean.
type Field interface {
	// Own returns v at the points.
	Own() []float64
	// Read sets dst[i] to v where trial i lands, having left from one of the points. It gets the Moved coordinates.
	Read(dst []float64, from []int32, to [][]float64)
}

// Gain sets dst to the Gain of the move in some trials, each of which leaves from one of a field's points.
func (w *Averager) Gain(dst []float64, f Field, from []int32, trials [][]float64) {
	n := len(from)
	dst = dst[:n]
	clear(dst)
	w.Each(n, trials, func(live []float64, to [][]float64) {
		f.Read(w.read[:n], from, to)
		vec.AddProduct(dst, live, w.read[:n])
	})
	own := f.Own()
	for i, point := range from {
		dst[i] += w.Extra[i] - w.Share[i]*own[point]
	}
}

// Explain returns the fault of a trial that has no usable outcome.
func (w *Averager) Explain(trial []float64) error {
	if err := w.find(trial); err != nil {
		return err
	}
	return w.problem.Fault(w.Move.Key, "%s has no finite outcome at %s", w.Move.Key, w.problem.Describe(trial[:len(w.Move.To)+1]))
}

// find returns the fault of one of a trial's outcomes, if it sees one.
func (w *Averager) find(trial []float64) error {
	m, l, at := w.Move, w.landing, map[*expr.Node]float64{}
	for k, x := range w.vars {
		at[x] = trial[k]
	}
	unusable := func(n *expr.Node) bool { return !(math.Abs(n.Eval(at)) <= math.MaxFloat64) }
	total, tries := 0.0, 0
	var draw func(k int, weight float64) error
	draw = func(k int, weight float64) (err error) {
		const mostTries = 10_000
		if k == len(m.Shocks) {
			own := m.Weight.Eval(at)
			total, tries = total+weight*own, tries+1
			if own < -weightRounding {
				return w.problem.Fault(m.Key, "a probability of a regime is negative at %s", w.problem.Describe(trial[:len(m.To)+1]))
			}
			blocked := l.Blocked.Eval(at) != 0
			if own != 0 && (blocked && m.Optional() || !blocked && (l.Invalid.Eval(at) != 0 || unusable(l.Extra) || slices.ContainsFunc(m.To, unusable))) ||
				!blocked && (m.Random(m.Amount) || m.Rate == nil) && unusable(m.Amount) {
				return w.problem.ExplainMove(m, at)
			}
			return nil
		}
		rule, ends := w.rules[k], m.Shocks[k].Support()
		values, weights := slices.Concat(rule.Values, ends[:]), slices.Concat(rule.Weights, []float64{0, 0})
		for i := 0; i < len(values) && err == nil && tries < mostTries; i++ {
			at[m.Shocks[k].Var] = values[i]
			err = draw(k+1, weight*weights[i])
		}
		return err
	}
	if err := draw(0, 1); err != nil || m.Weight.Op == expr.Const || math.Abs(total-1) <= weightRounding {
		return err
	}
	return w.problem.Fault(m.Key, "the probabilities of the regimes sum to %.6g at %s, not 1", total, w.problem.Describe(trial[:len(m.To)+1]))
}
