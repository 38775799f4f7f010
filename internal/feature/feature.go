// Package feature finds, from a model's expressions, what a grid could miss between its nodes or its time steps: jumps,
// kinks, rest points, and peaks, holes or pulses much narrower than their range.
//
// It looks at each nonlinear operation on its own. Interval arithmetic is nearly exact for one operation, and far too wide
// for a whole coefficient.
package feature

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
)

// A Set holds the features of a problem. Its slices are by state.
type Set struct {
	Pins   [][]float64    // where a node must lie: the value has a kink there, or the state rests
	Narrow [][][2]float64 // intervals that need nodes of their own
	Marks  [][]float64    // where anything happens at all, also far beyond the first cuts
	Wanted [][]float64    // the Marks of the means
	Dates  []axis.Date

	witnesses []witness
	transects []func() []transect // by state
}

const (
	// NarrowShare is the share of a range's core, or of the horizon, below which a feature is narrow. The first grids have
	// about as many cells as its inverse.
	NarrowShare = 1.0 / 32
	// FarUnits is how far beyond the first cuts features are sought, in the units by which cuts move: a factor of 1e13.
	FarUnits = 30
	// rounding is the share of a length or a value within which two count as one.
	rounding = 1e-9
	// maxNarrow is the most narrow intervals on one axis that get nodes of their own.
	maxNarrow = 12
	// MaxDates is the most jumps in time that a model may have.
	MaxDates = 10_000
)

// A role says what a jump or a kink in an expression does to the value.
type role uint8

const (
	coefficient role = iota // it passes through an integral, and is smoothed
	diffusion               // a jump in it leaves an error of first order
	obstacle                // the value may take it on as it is
)

// A finder is one call of Find.
type finder struct {
	*coeff.Reader
	Set
	spacings  []axis.Spacing
	actions   expr.Set // with the shocks and choices of moves
	seen      map[*expr.Node]bool
	breaks    [][]float64     // by state
	roots     []*expr.Node    // the expressions
	evaluator *expr.Evaluator // of the roots, made on first use
	spread    [][]float64     // see settings
	pulses    [][2]float64    // narrow intervals of time
	err       error
}

// Find returns the features of a problem whose states are spaced so. Without spacings, it looks along time alone.
// It also looks at some expressions whose means are wanted.
func Find(r *coeff.Reader, spacings []axis.Spacing, means []*expr.Node) (*Set, error) {
	n := len(r.States)
	f := &finder{Reader: r, spacings: spacings, actions: expr.SetOf(r.ActionVars()...), breaks: make([][]float64, n)}
	f.seen = map[*expr.Node]bool{}
	f.Set = Set{Pins: make([][]float64, n), Narrow: make([][][2]float64, n), Marks: make([][]float64, n)}
	coefficients := []*expr.Node{r.Running, r.Discount, r.Terminal, r.Exit}
	for i, s := range r.States {
		coefficients = append(coefficients, s.Drift, r.Covariance(i, i), s.Ends[0].Amount, s.Ends[1].Amount)
	}
	for _, a := range r.Actions {
		coefficients = append(coefficients, a.Lo, a.Hi)
	}
	var drawn []*expr.Node // which have no value at a point
	for _, m := range r.Moves() {
		own := expr.SetOf(slices.Concat(m.ShockVars(), m.ChoiceVars())...)
		f.actions = f.actions.Union(own)
		for _, n := range append([]*expr.Node{m.Rate, m.Amount, m.When, m.Stop}, m.To...) {
			if n != nil && n.Uses(own) {
				drawn = append(drawn, n)
			} else if n != nil && n.Op != expr.Var {
				coefficients = append(coefficients, n)
			}
		}
	}
	absent := func(n *expr.Node) bool { return n == nil || n.Op == expr.Const }
	obstacles := slices.DeleteFunc(append(r.Stops(), r.Inside), absent)
	f.roots = slices.Concat(means, obstacles, slices.DeleteFunc(coefficients, absent))
	f.examineAll(means, coefficient)
	f.Wanted = make([][]float64, n)
	for i := range f.Wanted {
		f.Wanted[i] = slices.Concat(f.Marks[i], f.breaks[i])
	}
	clear(f.seen)
	f.examineAll(obstacles, obstacle)
	for i := range r.States {
		f.examineAll([]*expr.Node{r.Covariance(i, i)}, diffusion)
	}
	f.examineAll(slices.Concat(f.roots[len(means):], drawn), coefficient)
	for i := range spacings {
		f.findRests(i)
	}
	for i := range spacings {
		f.sum(i)
	}
	f.addPulses()
	f.addTransects()
	return &f.Set, f.err
}

// examineAll examines each operation of some expressions that has not been yet.
func (f *finder) examineAll(roots []*expr.Node, kind role) {
	expr.Walk(func(n *expr.Node) {
		switch {
		case f.seen[n] || len(n.Args) == 0:
		case n.Table() != nil:
			f.seen[n] = true
			f.examineTable(n, kind)
		case !n.Uses(f.actions):
			f.seen[n] = true
			f.examine(n, kind)
		}
	}, roots...)
}

// examine looks for features of one operation of an expression.
func (f *finder) examine(n *expr.Node, kind role) {
	var a atom
	switch n.Op {
	case expr.Less, expr.LessEqual, expr.Equal, expr.Min, expr.Max:
		level := n.Args[0].Sub(n.Args[1])
		a = atom{value: expr.Apply(expr.Sign, level), inner: level, piecewise: true}
	case expr.Abs, expr.Sign:
		a = atom{value: expr.Apply(expr.Sign, n.Args[0]), inner: n.Args[0], piecewise: true}
	case expr.Floor:
		a = atom{value: n, inner: n.Args[0], piecewise: true}
	case expr.Exp, expr.Tanh, expr.Erf, expr.Erfc, expr.Expm1, expr.Logistic, expr.Atan, expr.Sin, expr.Cos:
		a = atom{value: n, inner: n.Args[0]}
	case expr.Div:
		a = atom{value: f.Graph.Const(1).Div(n.Args[1]), inner: n.Args[1]}
	case expr.Pow:
		const gentle = 8 // no power from 0 up to this one changes much within a narrow interval
		if p := n.Args[1]; p.Op == expr.Const && p.Value >= 0 && p.Value <= gentle {
			return
		}
		if a = (atom{value: n, inner: n.Args[0]}); a.inner.Op == expr.Const {
			a.inner = n.Args[1]
		}
	default:
		return
	}
	a.node, a.role = n, kind
	for _, a := range f.inRegimes(a) {
		switch variables := f.variables(a.inner); {
		case len(variables) == 0:
		case len(variables) == 1 && a.piecewise:
			f.findBreaks(a, variables[0])
		default:
			f.findNarrow(a, variables)
		}
	}
}

// An atom is one operation of an expression.
type atom struct {
	node      *expr.Node // the operation
	role      role
	value     *expr.Node // what is watched: the operation itself, or which of its pieces holds
	inner     *expr.Node // its argument
	piecewise bool
	regimes   map[*expr.Node]float64 // the values put in for those that it used
}

// inRegimes returns the atom for each combination of the regimes that it uses.
func (f *finder) inRegimes(a atom) []atom {
	const most = 256 // more combinations are looked at no further
	atoms := []atom{a}
	for _, r := range f.Regimes {
		if !a.value.Uses(r.Var.Vars()) {
			continue
		}
		var next []atom
		for _, x := range r.Values {
			put := expr.Substitution(map[*expr.Node]*expr.Node{r.Var: f.Graph.Const(x)})
			for _, b := range atoms[:min(len(atoms), most-len(next))] {
				known := map[*expr.Node]float64{r.Var: x}
				maps.Copy(known, b.regimes)
				b.value, b.inner, b.regimes = put(b.value), put(b.inner), known
				next = append(next, b)
			}
		}
		atoms = next
	}
	return atoms
}

// A variable is a state or the time, with the coordinate in which nodes are even.
type variable struct {
	node  *expr.Node
	state int // -1 for the time
	axis.Spacing
}

// variables returns those that n uses. It returns none if n uses a state that is not looked along.
func (f *finder) variables(n *expr.Node) (used []variable) {
	for i, s := range f.States {
		if n.Uses(s.Var.Vars()) {
			if f.spacings == nil {
				return nil
			}
			used = append(used, variable{s.Var, i, f.spacings[i]})
		}
	}
	if span := [2]float64{0, f.Horizon}; n.Uses(f.Time.Vars()) {
		used = append(used, variable{f.Time, -1, axis.Spacing{Span: span, Core: span, Ends: span}})
	}
	return used
}

// length returns that of the variable's core.
func (v variable) length() float64 { return v.Core[1] - v.Core[0] }

// far returns the core with each open end moved out.
func (v variable) far() [2]float64 {
	span := v.Core
	for side := range span {
		if v.Open(side) {
			span[side] += float64(FarUnits * (2*side - 1))
		}
	}
	return span
}

// sum completes the features of one state. Two breaks close together enclose a narrow piece.
func (f *finder) sum(i int) {
	s := f.spacings[i]
	length := s.Core[1] - s.Core[0]
	distinct := func(points []float64) []float64 {
		slices.Sort(points)
		return slices.CompactFunc(points, func(a, b float64) bool { return math.Abs(s.Eta(b)-s.Eta(a)) < rounding*length })
	}
	f.Pins[i] = distinct(f.Pins[i])
	breaks := distinct(f.breaks[i])
	for k := 1; k < len(breaks); k++ {
		if s.Eta(breaks[k])-s.Eta(breaks[k-1]) < NarrowShare*length && f.steep(variable{f.States[i].Var, i, s}, [2]float64{s.Eta(breaks[k-1]), s.Eta(breaks[k])}, nil) {
			f.Narrow[i] = append(f.Narrow[i], [2]float64{breaks[k-1], breaks[k]})
		}
	}
	f.Marks[i] = distinct(append(f.Marks[i], breaks...))
}

// Merged keeps the narrowest of some intervals, and of those within a few widths of each other only one.
func Merged(intervals [][2]float64, s axis.Spacing) (kept [][2]float64) {
	const widths = 4
	width := func(x [2]float64) float64 { return s.Eta(x[1]) - s.Eta(x[0]) }
	slices.SortStableFunc(intervals, func(a, b [2]float64) int { return cmp.Compare(width(a), width(b)) })
	for _, x := range intervals {
		near := func(y [2]float64) bool { return math.Abs(s.Eta(x[0])-s.Eta(y[0])) <= widths*width(x) }
		if len(kept) < maxNarrow && !slices.ContainsFunc(kept, near) {
			kept = append(kept, x)
		}
	}
	return kept
}
