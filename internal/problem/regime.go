package problem

import (
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/law"
	"github.com/lehr-solver/lehr/model"
)

// A Regime is a discrete state: one that switches among its Values by itself, a mode, or a whole number.
type Regime struct {
	Var    *expr.Node
	Values []float64
	Start  *float64

	Rates         [][]float64 // with a zero diagonal; nil unless it switches at constant rates
	Probabilities [][]float64 // by the value before, then after; nil unless it changes by constant ones in discrete time

	// An Integer takes the whole numbers in its Range. If that is unbounded, Values are those of a window; see Within.
	Integer bool
	Range   [2]float64
	Ends    [2]End

	markov  bool           // it changes by itself
	varying [][]*expr.Node // its rates or probabilities, if they are not constant
}

const (
	// maxRegimeValues limits a list of values.
	maxRegimeValues = 1000
	// MaxIntegers limits the whole numbers of one state.
	MaxIntegers = 1 << 22
	// firstWindow is the distance from its start, or from its finite end, at which an unbounded integer is first cut.
	firstWindow = 16
	// rowRounding is the share by which a row, typed to six digits, may miss its sum.
	rowRounding = 1e-6
	// sixDigits is the largest relative error of a number that was rounded to so many.
	sixDigits = 5e-6
)

func isRegime(s model.State) bool { return len(s.Values) > 0 || s.Integer || s.AR1 != model.Pair{} }

// Unbounded reports whether the regime is an integer with an infinite end.
func (r Regime) Unbounded() bool { return r.Integer && !isFinite(r.Range[1]-r.Range[0]) }

// Starts returns the values among which accuracy is spread if no probe says where it matters.
func (r Regime) Starts() []float64 {
	if r.Integer && r.Start != nil {
		return []float64{*r.Start}
	}
	return r.Values
}

// Within returns the problem with each unbounded integer cut to a window. There is an entry for each regime.
//
// A move past a cut lands on it. But with no discount that would bring back every path that runs off for good, so the process
// then ends there for nothing.
func (p *Problem) Within(windows [][2]float64) *Problem {
	q := *p
	q.Regimes = slices.Clone(p.Regimes)
	for i, r := range q.Regimes {
		if !r.Unbounded() {
			continue
		}
		q.Regimes[i].Values = wholeNumbers(windows[i])
		for side, end := range r.Ends {
			if end.Kind == Open && p.Horizon == 0 && !p.Average && p.Recursion == nil && !(p.Least(p.Discount) > 0) {
				q.Regimes[i].Range[side], q.Regimes[i].Ends[side] = windows[i][side], End{Exit, Exit, p.Graph.Const(0)}
			}
		}
	}
	return &q
}

// Window returns the whole numbers of the regime's range that are near a span. The span may be empty.
func (r Regime) Window(span [2]float64) [2]float64 {
	if r.Start != nil {
		span = [2]float64{min(span[0], *r.Start), max(span[1], *r.Start)}
	}
	if span[0] > span[1] {
		span[0] = min(max(0, r.Range[0]), r.Range[1])
		span[1] = span[0]
	}
	window := r.Range
	for side, end := range window {
		if math.IsInf(end, 0) {
			window[side] = span[side] + math.Copysign(firstWindow, end)
		}
	}
	return window
}

func wholeNumbers(span [2]float64) []float64 {
	values := make([]float64, int(span[1]-span[0])+1)
	for i := range values {
		values[i] = span[0] + float64(i)
	}
	return values
}

// HasAxis reports whether some nodes are the regime's values, or a window of them.
func (r Regime) HasAxis(nodes []float64) bool {
	if !r.Unbounded() || len(nodes) == 0 {
		return slices.Equal(nodes, r.Values)
	}
	first, ok := r.match(nodes[0])
	last := first + float64(len(nodes)-1)
	return ok && last <= r.Range[1] && slices.Equal(nodes, wholeNumbers([2]float64{first, last}))
}

// match returns the value of the regime that x stands for, if there is one.
func (r Regime) match(x float64) (float64, bool) {
	if r.Integer {
		whole := math.Round(x)
		return whole, math.Abs(whole-x) <= wholeRounding && r.Range[0] <= whole && whole <= r.Range[1]
	}
	nearest := r.Values[0]
	for _, value := range r.Values {
		if math.Abs(value-x) < math.Abs(nearest-x) {
			nearest = value
		}
	}
	return nearest, math.Abs(nearest-x) <= sixDigits*math.Abs(nearest)
}

// nearest returns the value that a destination stands for, and the condition that it stands for one.
func (r Regime) nearest(to *expr.Node) (value, valid *expr.Node) {
	g := to.Graph()
	if r.Integer {
		value = expr.Apply(expr.Floor, to.Plus(0.5))
		return value, expr.Apply(expr.LessEqual, value.Sub(to).Abs(), g.Const(wholeRounding))
	}
	value, valid = to, g.Const(0)
	for _, x := range r.Values {
		here := expr.Apply(expr.LessEqual, to.Plus(-x).Abs(), g.Const(sixDigits*math.Abs(x)+passRounding*spread(r.Values)))
		value, valid = here.If(g.Const(x), value), either(valid, here)
	}
	return value, valid
}

func spread(values []float64) float64 { return slices.Max(values) - slices.Min(values) }

// regimes compiles a discrete state, which has several elements only if it is a vector of integers.
func (c *compiler) regimes(key string, s model.State) []Regime {
	c.exclude(key, "a discrete state", option{"spacing", s.Spacing != ""}, option{"cluster", s.Cluster != ""},
		option{"start", s.Start != model.Start{At: s.Start.At}}, option{"points", s.Points != "" && s.AR1 == model.Pair{}})
	c.exclude(key, "a model in continuous time, where a regime has rates",
		option{"probabilities", len(s.Probabilities) > 0 && !c.Discrete}, option{"ar1", s.AR1 != model.Pair{} && !c.Discrete})
	c.exclude(key, "a model in discrete time, where a regime has probabilities", option{"rates", len(s.Rates) > 0 && c.Discrete})
	var all []Regime
	if s.Integer {
		all = c.integers(key, s)
	} else {
		all = []Regime{c.listed(key, s)}
	}
	for i := range all {
		r := &all[i]
		if s.Start.At != "" {
			start, ok := r.match(c.finite(key+".start", c.sized(key+".start", s.Start.At, len(all), constant).At(i)))
			if r.Start = &start; !ok {
				c.fail(key+".start", "this is not one of %s", r.describe())
			}
		}
		if window := r.Window([2]float64{math.Inf(1), math.Inf(-1)}); r.Integer && window[1]-window[0] >= MaxIntegers {
			c.fail(key+".range", "an integer state may have at most %d values; make it continuous", MaxIntegers)
		} else if r.Integer {
			r.Values = wholeNumbers(window)
		}
	}
	return all
}

func (r Regime) describe() string {
	if r.Integer {
		return "the whole numbers in " + spellAll(r.Range[:])
	}
	return "the values " + spellAll(r.Values)
}

func (c *compiler) integers(key string, s model.State) (all []Regime) {
	c.exclude(key, "an integer state, which has a range", option{"values", len(s.Values) > 0}, option{"rates", len(s.Rates) > 0},
		option{"probabilities", len(s.Probabilities) > 0}, option{"ar1", s.AR1 != model.Pair{}})
	if s.Range == (model.Pair{}) {
		c.fail(key, "an integer state needs a range")
	}
	vars := c.value(s.Name).Nodes
	ends, states := c.pair(key+".range", s.Range, len(vars), constant), make([]State, len(vars))
	for i, x := range vars {
		lo, hi := math.Ceil(ends[0].At(i).Value-wholeRounding), math.Floor(ends[1].At(i).Value+wholeRounding)
		if !(lo <= hi) || math.IsInf(lo, 1) || math.IsInf(hi, -1) {
			c.fail(key+".range", "the range of %s holds no whole number", x.Name)
		}
		states[i] = State{Var: x, Range: [2]float64{lo + 0, hi + 0}}
	}
	for side := range 2 {
		c.end(key, s.Boundary, states, -1, side)
	}
	for _, state := range states {
		all = append(all, Regime{Var: state.Var, Integer: true, Range: state.Range, Ends: state.Ends})
	}
	return all
}

// listed compiles a regime or a mode.
func (c *compiler) listed(key string, s model.State) Regime {
	c.exclude(key, "a state that has values",
		option{"range", s.Range != model.Pair{}}, option{"size", s.Size != ""}, option{"boundary", len(s.Boundary) > 0})
	r := Regime{Var: c.value(s.Name).Nodes[0], markov: len(s.Rates)+len(s.Probabilities) > 0 || s.AR1 != model.Pair{}}
	if s.AR1 != (model.Pair{}) {
		c.exclude(key, "a chain that ar1 makes", option{"values", len(s.Values) > 0}, option{"probabilities", len(s.Probabilities) > 0})
		r.Values, r.Probabilities = c.autoregression(key, s)
		return r
	}
	if r.Values = c.numbers(key+".values", s.Values); len(r.Values) > maxRegimeValues {
		c.fail(key+".values", "a regime may have at most %d values", maxRegimeValues)
	}
	for i, x := range r.Values {
		if slices.Index(r.Values, x) < i {
			c.fail(element(key+".values", i), "%s is listed twice", spell(x))
		}
	}
	switch {
	case len(s.Rates) > 0:
		r.Rates, r.varying = c.transitions(key, "rates", s.Rates, len(r.Values), c.checkRates)
	case len(s.Probabilities) > 0:
		r.Probabilities, r.varying = c.transitions(key, "probabilities", s.Probabilities, len(r.Values), c.checkProbabilities)
	}
	return r
}

func (c *compiler) autoregression(key string, s model.State) (values []float64, probabilities [][]float64) {
	persistence, sd := c.normal(key+".ar1", c.pair(key+".ar1", s.AR1, 1, constant), 0)
	switch {
	case s.Points == "":
		c.fail(key, "ar1 needs points: the number of values in its chain, such as 7")
	case math.Abs(persistence) >= 1:
		c.fail(element(key+".ar1", 0), "the persistence must be between -1 and 1, not %s", spell(persistence))
	case sd == 0:
		return []float64{0}, [][]float64{{1}}
	}
	return law.Rouwenhorst(persistence, sd, c.count(key+".points", s.Points, 2, maxRegimeValues))
}

// transitions returns a square table of rates or probabilities, as numbers if it is constant and otherwise as expressions.
// It has each constant row checked and tidied.
func (c *compiler) transitions(key, what string, table [][]model.Expr, n int,
	check func(key string, row []float64, i int)) (numbers [][]float64, rows [][]*expr.Node) {
	key += "." + what
	for i, row := range table {
		var nodes []*expr.Node
		for j, text := range row {
			s := c.syntax(element(element(key, i), j), text)
			if v := c.resolve(s, ofAction); v.IsMatrix() && len(table) == 1 && len(row) == 1 {
				rows = slices.Collect(slices.Chunk(slices.Clone(v.Nodes), v.Columns))
			} else {
				nodes = append(nodes, flat(s, v).Nodes...)
			}
		}
		if nodes != nil {
			rows = append(rows, nodes)
		}
	}
	if len(rows) != n {
		c.fail(key, "a regime with %d values needs %[1]d rows of %s, not %d", n, what, len(rows))
	}
	for i, row := range rows {
		if len(row) != n {
			c.fail(element(element(key, i), 0), "row %d has %d %s, not %d", i+1, len(row), what, n)
		}
		values := make([]float64, n)
		for j, x := range row {
			values[j] = c.finite(element(element(key, i), j), x)
		}
		if len(expr.SetOf(row...)) > 0 {
			continue
		}
		check(element(key, i), values, i)
		for j, x := range values {
			row[j] = c.Graph.Const(x)
		}
		numbers = append(numbers, values)
	}
	if len(numbers) < n {
		return nil, rows
	}
	return numbers, nil
}

// checkRates checks row i of a generator, and puts a zero on its diagonal.
func (c *compiler) checkRates(key string, rates []float64, i int) {
	diagonal, total := rates[i], 0.0
	rates[i] = 0
	for j, rate := range rates {
		if rate < 0 {
			c.fail(element(key, j), "the rate %s is negative", spell(rate))
		}
		total += rate
	}
	if diagonal != 0 && math.Abs(diagonal+total) > rowRounding*total {
		c.fail(element(key, i), "the diagonal must be 0 or minus the rest of its row, %s, not %s; "+
			"these are rates, not probabilities", spell(-total), spell(diagonal))
	}
}

// checkProbabilities checks a row of a transition matrix, and makes its sum exact.
func (c *compiler) checkProbabilities(key string, row []float64, i int) {
	total := 0.0
	for j, x := range row {
		if x < 0 {
			c.fail(element(key, j), "the probability %s is negative", spell(x))
		}
		total += x
	}
	if math.Abs(total-1) > rowRounding*float64(len(row)) {
		c.fail(element(key, 0), "the probabilities in row %d sum to %s, not 1; row i is the law of the value after value i", i+1, spell(total))
	}
	for j := range row {
		row[j] /= total
	}
}

// regimeMoves adds what the regimes do by themselves, apart from switching at constant rates. Varying rates become a jump to
// each value. Varying probabilities become the weights of a shock, as do those of a regime on which the domain depends.
func (c *compiler) regimeMoves() {
	g, asJumps := c.Graph, c.switchesByJumps()
	for k, r := range c.Regimes {
		key := "states." + r.Var.Name
		if asJumps && r.Rates != nil && len(r.Values) <= mostJumpValues {
			for _, row := range r.Rates {
				r.varying = append(r.varying, nil)
				for _, rate := range row {
					r.varying[len(r.varying)-1] = append(r.varying[len(r.varying)-1], g.Const(rate))
				}
			}
			c.Regimes[k].Rates = nil
		}
		entry := func(to int) *expr.Node {
			n := g.Const(0)
			for from, x := range r.Values {
				own := g.Const(0)
				if r.varying == nil {
					own = g.Const(r.Probabilities[from][to])
				} else if from != to || c.Discrete {
					own = r.varying[from][to]
				}
				if !own.Is(0) {
					n = expr.Apply(expr.Equal, r.Var, g.Const(x)).If(own, n)
				}
			}
			return n
		}
		switch {
		case !r.markov:
		case !c.Discrete:
			for to := 0; r.varying != nil && to < len(r.Values); to++ {
				m := c.newMove(AtRate, key+".rates", r.Var.Name)
				m.Rate, m.To[k] = entry(to), g.Const(r.Values[to])
				c.Jumps, c.checks = append(c.Jumps, m), append(c.checks, finiteCheck{key: m.Key, node: m.Rate})
			}
		case r.varying == nil && !c.boundaryUses(r.Var):
			c.Jumps[0].Chains = append(c.Jumps[0].Chains, k)
		default:
			next, weight := g.Var(fmt.Sprint("#next ", r.Var.Name)), g.Const(0)
			for to, x := range r.Values {
				weight = expr.Apply(expr.Equal, next, g.Const(x)).If(entry(to).Scale(float64(len(r.Values))), weight)
			}
			c.drawn = append(c.drawn, &Shock{next, law.Finite(r.Values, slices.Repeat([]float64{1}, len(r.Values)))})
			c.Jumps[0].To[k], c.Jumps[0].Weight = next, c.Jumps[0].Weight.Mul(weight)
		}
	}
}

// A grid eliminates all combinations of the discrete states together, which is worth it for up to mostCombinations of them.
// Beyond that, and where only moves act anyway, constant rates among up to mostJumpValues values become jumps too.
const mostCombinations, mostJumpValues = 32, 64

func (c *compiler) switchesByJumps() bool {
	combinations, moved := 1, len(c.Jumps)+len(c.Model.Impulses)+len(c.Model.Events) > 0
	for _, r := range c.Regimes {
		combinations = min(combinations*len(r.Values), mostCombinations+1)
		moved = moved || r.varying != nil
	}
	motion := slices.ContainsFunc(c.States, func(s State) bool { return !s.Drift.Is(0) || len(s.Noise) > 0 })
	return moved && (!motion || combinations > mostCombinations)
}

// boundaryUses reports whether the domain, or an amount on its boundary, depends on a variable.
func (p *Problem) boundaryUses(x *expr.Node) bool {
	nodes := []*expr.Node{p.Inside, p.Exit}
	for k := range len(p.Regimes) + len(p.States) {
		s, _ := p.Coordinate(k)
		nodes = append(nodes, s.Ends[0].Amount, s.Ends[1].Amount)
	}
	return slices.ContainsFunc(nodes, func(n *expr.Node) bool { return n != nil && n.Uses(x.Vars()) })
}
