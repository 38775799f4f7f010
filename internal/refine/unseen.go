package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/feature"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
)

// A payoff far beyond a cut changes no pilot until a box holds it. So the range beyond is divided into shells of one unit.
// Each shell gets a stake: how much its payoffs differ from those at the cut, times a bound on the discounted chance of
// getting there. Both come from the expressions. The stakes only say where to look: a pilot solve then decides.

const (
	// shellPoints is the number of points at which a shell is read, across the other states, the time and the actions.
	shellPoints = 32
	// shellSteps is the number of pieces of a unit in which the chance of passing it is integrated.
	shellSteps = 4
	// margin is the number of units by which a box must pass the shell of a stake.
	margin = 2
	// risingUnits is how far out to look where stakes rise to the last shell.
	risingUnits = 10
)

// A ray is some points of the first box, moved outward along one state from its focus.
type ray struct {
	*refinement
	cut
	spacing axis.Spacing
	columns [][]float64 // a point's variables, and then the actions
	program *expr.Machine
	moving  bool // the range of some action depends on the state

	place   float64     // in η
	outputs [][]float64 // there
	chance  *chance     // of getting there
}

// The outputs of a ray's program. The drift points outward, and it and the variance are in the flat coordinate.
const (
	rayDrift = iota
	rayVariance
	rayDiscount
	rayRunning
	rayStop
	rayTerminal
	rayExit
	rayOpponentStop
	rayOutputs
)

// unseen returns the numbers of units by which a cut must move to hold each peak of the stakes beyond it that matters.
// It returns the largest stake too.
func (r *refinement) unseen(c cut, t truncation, wanted float64) (places []int, largest float64) {
	y, out := r.newRay(c, t.layout.Spacings), float64(2*c.side-1)
	edge := y.spacing.Span[c.side]
	y.walk(edge, func([][]float64, bool) {})
	there := y.at(y.spacing.At(edge))
	value := t.pilot.Fields[0].Read(t.pilot.grid().Mesh, y.columns[:len(r.Vars())])
	typical, stakes := quantile(slices.Clone(value), upperQuartile), []float64{0}
	for unit := 1; unit <= feature.FarUnits && y.chance.of(gain) > 0; unit++ {
		stake := 0.0
		y.walk(edge+out*float64(unit), func(here [][]float64, marked bool) {
			gained, lost := y.differences(here, there, value, marked)
			if slices.Contains(r.Far().Regulated, c.state) && !marked {
				gained, lost = 0, 0 // the cost only grows
			}
			if marked {
				gained = max(gained, typical) // the dynamics may change there
			}
			stake = max(stake, y.chance.of(gain)*gained, y.chance.of(loss)*lost)
		})
		stakes = append(stakes, stake)
	}
	for unit := 1; unit < len(stakes); unit++ {
		switch stake := stakes[unit]; {
		case !(stake > wanted*t.pilot.scales[0]) || stake <= stakes[unit-1]:
		case unit == feature.FarUnits:
			first := slices.IndexFunc(stakes, func(x float64) bool { return x > wanted*t.pilot.scales[0] })
			places = append(places, max(first+margin, risingUnits))
		case unit > 1 && (unit+1 == len(stakes) || stake >= stakes[unit+1]):
			places = append(places, unit+margin)
		}
	}
	return places, slices.Max(stakes)
}

// walk moves the ray out to a place. It visits the end of each step and each mark, with the chance of the step's start.
func (y *ray) walk(to float64, visit func(outputs [][]float64, marked bool)) {
	from := y.place
	steps := shellSteps * int(math.Ceil(math.Abs(to-from)))
	for k := 1; k <= steps; k++ {
		a := y.spacing.At(y.place)
		y.place = from + (to-from)*float64(k)/float64(steps)
		b, before := y.spacing.At(y.place), y.outputs
		for _, mark := range y.features.Marks[y.state] {
			if (mark-a)*(b-mark) >= 0 {
				visit(y.at(mark), true)
			}
		}
		y.outputs = y.at(b)
		visit(y.outputs, false)
		if !y.moved() { // a move can get anywhere at once
			y.chance.pass(before, math.Abs(y.spacing.Flat(b)-y.spacing.Flat(a)))
		}
	}
}

// moved reports whether a move changes the ray's state.
func (y *ray) moved() bool {
	return slices.ContainsFunc(y.Moves(), func(m *problem.Move) bool { return m.To[len(y.Regimes)+y.state] != y.States[y.state].Var })
}

// likely reports whether the process can get to x along a state with a discounted chance that could matter.
// No discount limits a long-run mean, and no distance a move.
func (r *refinement) likely(state int, x float64) bool {
	const negligible = 1e-12
	focus, c := r.focus(state), cut{state: state, side: 0}
	if x > focus[1] {
		c.side = 1
	}
	if x >= focus[0] && x <= focus[1] || !r.spacings[state].Open(c.side) || r.Law || r.Moving() || r.Average {
		return true
	}
	limit, ok := r.reaches[c]
	if !ok {
		y, out := r.newRay(c, r.spacings), float64(2*c.side-1)
		for y.chance.of(gain) > negligible && out*(y.place-y.spacing.Core[c.side]) < feature.FarUnits {
			y.walk(y.place+out/2, func([][]float64, bool) {})
		}
		limit = y.spacing.At(y.place)
		r.reaches[c] = limit
	}
	return (x < limit) == (c.side == 1)
}

func (r *refinement) newRay(c cut, spacings []axis.Spacing) *ray {
	y, draw := &ray{refinement: r, cut: c, spacing: spacings[c.state], chance: newChance(r.Horizon)}, sample.NewSequence(shellPoints)
	for _, regime := range r.Regimes {
		y.columns = append(y.columns, draw.Pick(regime.Values))
	}
	for _, s := range spacings {
		y.columns = append(y.columns, s.Spread(draw.Next()))
	}
	y.columns = append(y.columns, draw.Between(0, r.Horizon))

	s, spacing := r.States[c.state], y.spacing
	drift, variance := s.Drift, r.Covariance(c.state, c.state)
	if spacing.Log { // by Itô's formula
		length := s.Var.Plus(-spacing.Origin)
		variance = variance.Div(length.Mul(length))
		drift = drift.Div(length).Sub(variance.Scale(0.5))
	}
	zero := r.Graph.Const(0)
	outputs := []*expr.Node{drift.Scale(float64(2*c.side - 1)), variance, r.Discount, r.Running}
	for _, payoff := range []*expr.Node{r.Stop, r.Terminal, r.Exit, r.OpponentStop} {
		if payoff == nil {
			payoff = zero
		}
		outputs = append(outputs, payoff)
	}
	y.program = expr.Compile(expr.Varying(slices.Concat(r.Vars(), r.ActionVars())...), outputs).Machine()
	y.moving = slices.ContainsFunc(r.Actions, func(a gibbs.Action) bool { return a.Lo != nil && expr.SetOf(a.Lo, a.Hi).Meets(s.Var.Vars()) })
	start := r.focus(c.state)[c.side]
	y.place, y.outputs = spacing.Eta(start), y.at(start)
	return y
}

// at returns the outputs with the state at x.
func (y *ray) at(x float64) [][]float64 {
	vars := y.Vars()
	y.columns[len(y.Regimes)+y.state] = slices.Repeat([]float64{x}, shellPoints)
	if y.moving || len(y.columns) == len(vars) {
		y.columns = append(y.columns[:len(vars)], sample.NewSequence(shellPoints).Apart().Actions(y.Actions, vars, y.columns[:len(vars)])...)
	}
	return sample.Run(y.program, y.columns, rayOutputs)
}

// differences returns the most by which the payoffs at one place are better, and worse, than at the cut, as amounts.
func (y *ray) differences(here, there [][]float64, value []float64, marked bool) (gained, lost float64) {
	const longest = 1e3 // a running amount counts for this long, if nothing else ends it
	for k := range shellPoints {
		duration := longest
		if rate := here[rayDiscount][k]; rate > 0 {
			duration = 1 / rate
		}
		if y.Horizon > 0 {
			duration = min(duration, y.Horizon)
		}
		for j := rayRunning; j < len(here); j++ {
			a, b := here[j][k], there[j][k]
			switch j {
			case rayRunning:
				a, b = a*duration, b*duration
			case rayStop: // stopping counts only where it beats the value
				if y.Stop == nil {
					continue
				}
				a, b = min(a, value[k]), min(b, value[k])
			case rayOpponentStop:
				if y.OpponentStop == nil {
					continue
				}
				a, b = max(a, value[k]), max(b, value[k])
			case rayExit:
				if marked && y.Inside != nil { // the domain may end there
					b = value[k]
				}
			}
			if coeff.Finite(a - b) {
				gained, lost = max(gained, b-a), max(lost, a-b)
			}
		}
	}
	return gained, lost
}

// A controller makes for a gain, and keeps away from a loss.
const gain, loss = 0, 1

// A chance bounds the discounted chance of getting so far along a state, as exp(-∫λ) for the positive root λ of
// ½σ²λ² + bλ = ρ. With a horizon T it is the least over some further discounts θ of exp(θT) times that: Chernoff's bound.
type chance struct {
	extra     []float64
	exponents [2][]float64 // by aim, then by further discount
}

func newChance(horizon float64) *chance {
	c := &chance{extra: []float64{0}}
	start := []float64{0}
	for folds := 1.0; horizon > 0 && folds < -math.Log(math.SmallestNonzeroFloat64); folds *= 3 {
		c.extra, start = append(c.extra, folds/horizon), append(start, folds)
	}
	c.exponents = [2][]float64{start, slices.Clone(start)}
	return c
}

func (c *chance) of(aim int) float64 { return math.Exp(slices.Min(c.exponents[aim])) }

// pass goes a distance further, with the coefficients of a ray.
func (c *chance) pass(coefficients [][]float64, distance float64) {
	for j, extra := range c.extra {
		var roots []float64
		for k := range shellPoints {
			b, variance, rate := coefficients[rayDrift][k], coefficients[rayVariance][k], max(coefficients[rayDiscount][k], 0)+extra
			root := math.Sqrt(b*b + 2*variance*rate)
			switch {
			case !coeff.Finite(root):
			case b > 0:
				roots = append(roots, 2*rate/(root+b))
			case variance == 0:
				roots = append(roots, math.Inf(1))
			default:
				roots = append(roots, (root-b)/variance)
			}
		}
		if len(roots) > 0 && distance > 0 {
			c.exponents[gain][j] -= distance * slices.Min(roots)
			c.exponents[loss][j] -= distance * quantile(roots, 0.5)
		}
	}
}
