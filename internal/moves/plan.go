package moves

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A plan is a search, compiled. It chooses one variable after another, the discrete ones first.
//
// Its programs take what has been computed for the point, then the choice, then for each move its Gain, Paid, Share and noise, and
// last the two numbers of a gibbs.Heat.
type plan struct {
	problem *problem.Problem
	key     string
	spec    gibbs.Spec
	means   []*Mean

	variables []variable
	discrete  int // of the variables

	early  *expr.Program // from the ends of the mesh and the inputs to what is computed for each point: its variables, the last choice, and the rest
	fixed  int           // the number of those
	last   []int         // by variable of the choice: where its last value is among them, or -1
	energy [2]*expr.Program
	report *expr.Program // the Means of the spec, then Q, then Z₀, and then the rate of each move
}

// The outputs of a plan's energy, which is Q at temperature 0, and otherwise minus the log-density of the policy.
const (
	outEnergy = iota
	outNoise  // the gain in it that is not worth seeking
	outBarred // the condition that the choice is not available
	outReference
)

// A variable is one coordinate of a choice.
type variable struct {
	gibbs.Action
	place   int           // among the variables of the spec's actions
	bounds  *expr.Program // lo, hi, the unit of a range that is cut or else 0, and then the marks
	coupled bool          // they depend on a continuous variable before it
	marks   int           // points at which Q may have a kink, a jump or a narrow peak
}

const (
	// MaxSearched is the most continuous variables that a search takes.
	MaxSearched = 4
	// MaxIntegrated is the most with a temperature.
	MaxIntegrated = 2
	// maxCombinations limits the discrete choices at one point.
	maxCombinations = 1 << 20
	// mostMarks limits those of a variable. Each takes several trials in a scan, and their number multiplies across variables.
	mostMarks, mostJointMarks = 16, 2
	// defaultReach is where an infinite end is cut if nothing says, as a multiple of 1 + Σ|x|.
	defaultReach = 1e6
	// unitShare is the share of 1 + Σ|x| over which the scan of an unbounded range is even. Beyond, it is geometric.
	unitShare = 0.25
	// limitRounding is the share of its terms by which a limit may be broken, and violation what it costs beyond that:
	// so much that any choice within the limits is better.
	limitRounding, violation = 1e-9, 1e100
	// The gain that is not worth seeking: a share of the terms of Q, at least a share of v at the rate of each move, and with a
	// temperature a difference of the log-density, for only a rough mode is needed.
	termNoise, valueNoise, modeNoise = 2e-15, 1e-12, 1e-3
)

func newPlan(p *problem.Problem, spec gibbs.Spec, means []*Mean, key string) (*plan, error) {
	pl := &plan{problem: p, key: key, spec: spec, means: means}
	if err := pl.order(); err != nil {
		return nil, err
	}
	g := p.Graph
	choice, zero := make([]*expr.Node, len(pl.variables)), g.Const(0)
	for _, v := range pl.variables {
		choice[v.place] = v.Vars[0]
	}
	// A constraint holds for every outcome if it does at the extremes of the shocks, and at the nodes of their rules.
	limits, barred, late, noise := slices.Clone(spec.Limits), zero, slices.Clone(choice), magnitude(spec.Q).Scale(termNoise)
	rough, rates := []*expr.Node{spec.Q}, []*expr.Node(nil)
	for k, mean := range means {
		m, own := mean.Move, symbol(g, "value noise", k)
		rate := cmp.Or(m.Rate, g.Const(1))
		late, rates = append(late, m.Gain, m.Paid, symbol(g, "share", k), own), append(rates, rate)
		if m.Share.Op == expr.Var {
			late[len(late)-2] = m.Share
		}
		noise = noise.Add(rate.Mul(own).Abs())
		rough = slices.Concat(rough, m.To, []*expr.Node{m.Amount})
		for _, corner := range mean.corners() {
			for _, limit := range mean.landing.Constraints {
				if m.Optional() {
					limits, barred = append(limits, corner(limit)), barred.Max(corner(mean.landing.Blocked))
				}
			}
		}
		for _, limit := range mean.landing.Limits {
			rough = append(rough, limit.Abs())
		}
	}
	excess, box := zero, []expr.Input(nil)
	held := slices.Clone(spec.Limits)
	for k := range 2 * (len(p.Vars()) - 1) {
		box = append(box, expr.Input{Var: symbol(g, "box", k), Uniform: true})
	}
	for _, mean := range means {
		for _, limit := range mean.cutLimits(box) {
			if mean.Move.Trigger == problem.AtWill {
				limits, barred = append(limits, limit), barred.Max(broken(limit))
			} else if limit.Uses(expr.SetOf(choice...)) {
				limits, held = append(limits, limit), append(held, limit)
			}
		}
	}
	for _, limit := range held {
		excess = excess.Add(broken(limit).If(limit, zero))
	}

	heat := []*expr.Node{symbol(g, "inverse temperature", 0), symbol(g, "prior weight", 0)}
	prior, reference := cmp.Or(spec.Prior, zero), zero
	for _, v := range pl.variables {
		if v.Kind == gibbs.Normal {
			reference = reference.Sub(v.Vars[0].Plus(-v.Mean).Scale(1 / v.SD).Power(2).Scale(0.5))
		}
	}
	hard := []*expr.Node{spec.Q.Add(excess.Scale(violation)), noise, barred, zero}
	soft := []*expr.Node{hard[0].Mul(heat[0]).Sub(prior.Mul(heat[1])).Sub(reference), g.Const(modeNoise), barred, reference}
	if !excess.Is(0) {
		soft[outReference] = excess.If(g.Const(math.Inf(-1)), reference)
	}

	h := newHoister("before choice", expr.SetOf(slices.Concat(late, heat)...))
	h.all(p.Vars())
	for k := range choice {
		if pl.last = append(pl.last, -1); slices.ContainsFunc(spec.Inputs, func(in expr.Input) bool { return in.Var == Last(g, k) }) {
			pl.last[k] = len(h.parts)
			h.rewrite(Last(g, k))
		}
	}
	var bounds [][]*expr.Node
	for j := range pl.variables {
		own := pl.boundsOf(j, limits, rough)
		pl.variables[j].coupled = slices.ContainsFunc(pl.variables[min(pl.discrete, j):j], func(v variable) bool {
			return expr.SetOf(own...).Meets(v.Vars[0].Vars())
		})
		bounds = append(bounds, h.all(own))
	}
	hard, soft = h.all(hard), h.all(soft)
	report := h.all(slices.Concat(spec.Means, []*expr.Node{spec.Q, prior}, rates))
	inputs := append(expr.Varying(slices.Concat(h.symbols, late)...), expr.Input{Var: heat[0], Uniform: true}, expr.Input{Var: heat[1], Uniform: true})
	for j, outputs := range bounds {
		pl.variables[j].bounds, pl.variables[j].marks = expr.Compile(inputs, outputs), len(outputs)-outMarks
	}
	pl.early, pl.fixed = expr.Compile(slices.Concat(box, spec.Inputs), h.parts), len(h.parts)
	pl.energy[0], pl.report = expr.Compile(inputs, hard), expr.Compile(inputs, report)
	if spec.Soft {
		pl.energy[1] = expr.Compile(inputs, soft)
	}
	return pl, nil
}

// broken returns the condition that a limit is positive by more than rounding.
func broken(limit *expr.Node) *expr.Node { return magnitude(limit).Scale(limitRounding).Less(limit) }

// cutLimits returns expressions that are positive where a typical outcome passes a cut, given the two ends of each variable.
// A field is constant beyond a cut, so a choice that aimed there would get what it moves for free. That is little at the finite end
// of a geometric axis, unless an impulse can do it again and again.
func (a *Mean) cutLimits(box []expr.Input) (limits []*expr.Node) {
	m, typical := a.Move, map[*expr.Node]*expr.Node{}
	for _, s := range m.Shocks {
		typical[s.Var] = a.problem.Graph.Const(s.Typical(0))
	}
	for _, k := range a.Moved {
		s, ranged := a.problem.Coordinate(k)
		for side, end := range s.Ends {
			if ranged && end.Kind == problem.Open && (math.IsInf(s.Range[side], 0) || m.Trigger == problem.AtWill && len(m.Choose) > 0) {
				limits = append(limits, expr.Substitution(typical)(m.To[k]).Sub(box[2*k+side].Var).Scale(float64(2*side-1)))
			}
		}
	}
	return limits
}

// order lists the variables, and refuses a choice that is too large.
func (pl *plan) order() error {
	var continuous []variable
	combinations, place := 1.0, 0
	for _, a := range pl.spec.Actions {
		if a.Opponent {
			return pl.problem.Fault("opponent.actions", "an opponent's actions do not go with actions that steer a jump or a period")
		}
		all := a.Vars
		for k, x := range all {
			v := variable{Action: a, place: place}
			if v.Vars, place = all[k:k+1], place+1; a.Kind == gibbs.Ball {
				room := x.Graph().Const(a.Radius * a.Radius)
				for _, before := range all[:k] {
					room = room.Sub(before.Mul(before))
				}
				v.Hi = expr.Apply(expr.Sqrt, room.Max(x.Graph().Const(0)))
				v.Lo = v.Hi.Neg()
			}
			if a.Kind == gibbs.Finite || a.Integer {
				pl.variables, combinations = append(pl.variables, v), combinations*float64(max(len(a.Values), 1))
			} else {
				continuous = append(continuous, v)
			}
		}
	}
	pl.discrete, pl.variables = len(pl.variables), append(pl.variables, continuous...)
	switch {
	case combinations > maxCombinations:
		return pl.problem.Fault(pl.key, "%s: there are %.3g combinations to choose from, and a move may have %d", pl.key, combinations, maxCombinations)
	case len(continuous) > MaxSearched, pl.spec.Soft && len(continuous) > MaxIntegrated:
		return pl.problem.Fault(pl.key, "%s: a choice that steers a move may have %d continuous variables, or %d with tau > 0, and this has %d",
			pl.key, MaxSearched, MaxIntegrated, len(continuous))
	}
	return nil
}

// The outputs of a variable's bounds.
const (
	outLo = iota
	outHi
	outUnit
	outMarks
)

// boundsOf returns the outputs of those of variable j. Each limit narrows the range of the last variable that it uses, if it can
// be solved for that. Marks are sought in some rough expressions.
func (pl *plan) boundsOf(j int, limits, rough []*expr.Node) []*expr.Node {
	v, g, size := pl.variables[j], pl.problem.Graph, sizeOf(pl.problem)
	x, unit := v.Vars[0], g.Const(0)
	if v.Kind == gibbs.Finite {
		return []*expr.Node{unit, unit, unit}
	}
	var later expr.Set
	for _, other := range pl.variables[j+1:] {
		later = later.Union(other.Vars[0].Vars())
	}
	ends := [2]*expr.Node{v.Lo, v.Hi}
	if v.Kind == gibbs.Normal {
		ends = [2]*expr.Node{g.Const(math.Inf(-1)), g.Const(math.Inf(1))}
	}
	lo, hi := ends[0], ends[1]
	for _, limit := range limits {
		if r := root(limit, x, false); r != nil && !limit.Uses(later) {
			slope := expr.Substitution(map[*expr.Node]*expr.Node{x: r})(limit.Diff(x))
			r, slope = r.Max(ends[0]).Min(ends[1]), r.Abs().Less(g.Const(math.Inf(1))).If(slope, unit)
			lo, hi = slope.Less(unit).If(lo.Max(r), lo), unit.Less(slope).If(hi.Min(r), hi)
		}
	}
	reach := cmp.Or(v.Reach, pl.spec.Reach, size.Scale(defaultReach))
	if v.Integer { // every whole number is tried, so the cut moves out more slowly
		for _, r := range pl.problem.Regimes {
			if r.Integer {
				size = size.Plus(r.Values[len(r.Values)-1] - r.Values[0])
			}
		}
		reach = size.Add(expr.Apply(expr.Sqrt, reach))
	}
	if ends[0].Is(math.Inf(-1)) || ends[1].Is(math.Inf(1)) {
		center := unit.Max(lo).Min(hi)
		lo, hi, unit = lo.Max(center.Sub(reach)), hi.Min(center.Add(reach)), size.Scale(unitShare)
	}
	if v.Integer {
		return []*expr.Node{lo, hi, unit}
	}
	for _, mean := range pl.means {
		later = later.Union(expr.SetOf(append(mean.Move.ShockVars(), mean.Move.Gain, mean.Move.Paid, mean.Move.Share)...))
	}
	most := mostMarks
	if len(pl.variables)-pl.discrete > 1 {
		most = mostJointMarks
	}
	marks := rootsOf(slices.Concat(switches(rough...), centers(rough...), limits), x, later)
	marks = slices.DeleteFunc(marks, func(r *expr.Node) bool { return r == ends[0] && len(switchesAt(rough, x, r)) == 0 || r == ends[1] })
	return append([]*expr.Node{lo, hi, unit}, marks[:min(len(marks), most)]...)
}

// switchesAt returns the comparisons in some expressions that switch as x passes a point.
func switchesAt(of []*expr.Node, x, point *expr.Node) (all []*expr.Node) {
	expr.Walk(func(n *expr.Node) {
		if slices.Contains([]expr.Op{expr.Less, expr.LessEqual, expr.Equal}, n.Op) && root(n.Args[0].Sub(n.Args[1]), x, true) == point {
			all = append(all, n)
		}
	}, of...)
	return all
}
