package problem

import (
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A finiteCheck is an expression of the model that must be finite, in the user's sign.
type finiteCheck struct {
	key           string
	node          *expr.Node
	applies       func(p *Problem, point []float64) bool // nil for everywhere
	mayBeInfinite bool
}

// Fault returns an error at the position of a key: "states.x", "actions.u", or a bare "inside", "exit", "discount" and so on.
// The empty key stands for the file.
func (p *Problem) Fault(key, format string, args ...any) error {
	switch key {
	case "inside", "wall":
		key = "domain." + key
	case "running", "exit", "discount", "horizon", "terminal", "stop", "factor", "average":
		key = p.Model.Objective() + "." + key
	}
	key, _, _ = strings.Cut(key, "[")
	if name, ok := strings.CutPrefix(key, "actions."); ok && p.names[name] != nil {
		key = p.names[name].key // it may be the opponent's
	}
	return fault.At(p.Model.Position(key), format, args...)
}

// The actions that Explain tries.
var trialShares = []float64{0.47, 0.001, 0.999, 0.2, 0.8} // of each range: beside its middle and its ends, where poles lie

const (
	normalSpan    = 6     // the standard deviations that stand for the range of a Gaussian
	infiniteReach = 10    // how far past 0, or past its finite end, an infinite range is tried
	rangeRounding = 1e-12 // the share of its upper end by which a range may be reversed
)

// Explain returns the fault that names an expression that is NaN or infinite at a point, or nil if there is none.
// With a nil action it tries a few from across the action set, and lets an infinity that depends on the action pass.
func (p *Problem) Explain(point, action []float64) error {
	if err := p.explainRanges(point); err != nil {
		return err
	}
	if action != nil || len(p.Actions) == 0 {
		return p.explainAt(point, action, false)
	}
	for _, share := range trialShares {
		if err := p.explainAt(point, p.sampleAction(point, share), true); err != nil {
			return err
		}
	}
	return nil
}

func (p *Problem) explainRanges(point []float64) error {
	at := p.bind(point, nil)
	for _, a := range p.Actions {
		if a.Kind != gibbs.Interval {
			continue
		}
		name, lo, hi := a.Vars[0].Name, a.Lo.Eval(at), a.Hi.Eval(at)
		if !(lo <= hi+rangeRounding*math.Abs(hi)) {
			return p.Fault("actions."+name, "the range of %s is %s at %s, and holds no action",
				name, spellAll([]float64{lo, hi}), p.Describe(point))
		}
	}
	return nil
}

// sampleAction returns the action that lies a share of the way through each factor of the action set.
func (p *Problem) sampleAction(point []float64, share float64) []float64 {
	at := p.bind(point, nil)
	var action []float64
	for _, a := range p.Actions {
		var x float64
		switch a.Kind {
		case gibbs.Finite:
			x = a.Values[int(share*float64(len(a.Values)))]
		case gibbs.Normal:
			x = a.Mean + a.SD*normalSpan*(share-0.5)
		case gibbs.Ball:
			x = a.Radius * (2*share - 1) / math.Sqrt(float64(len(a.Vars)))
		case gibbs.Interval:
			lo, hi := a.Lo.Eval(at), a.Hi.Eval(at)
			if math.IsInf(lo, 0) {
				lo = min(hi, 0) - infiniteReach
			}
			if math.IsInf(hi, 0) {
				hi = max(lo, 0) + infiniteReach
			}
			x = lo + share*(hi-lo)
		}
		action = append(action, slices.Repeat([]float64{x}, len(a.Vars))...)
	}
	return action
}

func (p *Problem) explainAt(point, action []float64, sampled bool) error {
	at := p.bind(point, action)
	for a, rule := range p.policy {
		at[a] = rule.Eval(at)
	}
	actions := expr.SetOf(p.ActionVars()...)
	for _, s := range p.checks {
		if s.applies != nil && !s.applies(p, point) || s.node.Uses(p.ofRole(shockRole).Union(p.ofRole(valueRole))) {
			continue
		}
		values := s.node.Values(at)
		x := values[s.node]
		if isFinite(x) || s.mayBeInfinite && !math.IsNaN(x) {
			continue
		}
		cause := p.cause(s.node, values)
		if sampled && !math.IsNaN(x) && cause.Uses(actions) {
			continue
		}
		where := p.Describe(point)
		if cause.Uses(actions) {
			where = strings.TrimPrefix(where+", "+strings.Join(spellNamed(p.ActionNames, action), ", "), ", ")
		}
		if where != "" {
			where = " at " + where
		}
		if origin := p.origins[cause]; origin != nil {
			return origin.Fault("%s is %s%s", origin, unusable(values[cause]), where)
		}
		return p.Fault(s.key, "%s is %s%s", label(s.key), unusable(x), where)
	}
	return nil
}

// cause descends from a node that is not finite to the operation that made it so.
func (p *Problem) cause(n *expr.Node, values map[*expr.Node]float64) *expr.Node {
	for {
		args := n.Args
		if n.Op == expr.If {
			args = args[1:2]
			if values[n.Args[0]] == 0 {
				args = n.Args[2:]
			}
		}
		i := slices.IndexFunc(args, func(a *expr.Node) bool { return math.IsNaN(values[a]) })
		if i < 0 {
			i = slices.IndexFunc(args, func(a *expr.Node) bool { return math.IsInf(values[a], 0) })
		}
		if i < 0 || len(args[i].Args) == 0 && p.origins[args[i]] == nil {
			return n
		}
		n = args[i]
	}
}

func unusable(x float64) string {
	if math.IsNaN(x) {
		return "not a number (NaN)"
	}
	return "infinite"
}

// ExplainMove returns the fault of a move that has no usable outcome, given the values of the point, the choice and the shocks.
func (p *Problem) ExplainMove(m *Move, at map[*expr.Node]float64) error {
	point := make([]float64, len(p.Vars()))
	for k, x := range p.Vars() {
		point[k] = at[x]
	}
	where := p.Describe(point)
	used := expr.SetOf(append(slices.Clone(m.To), m.Amount, m.Weight)...)
	for _, x := range slices.Concat(p.ActionVars(), m.ChoiceVars(), m.ShockVars()) {
		if x.Uses(used) && !strings.HasPrefix(x.Name, "#") {
			where += ", " + x.Name + "=" + spell(at[x])
		}
	}
	for _, n := range append(slices.Clone(m.To), m.Amount, m.Weight) {
		if values := n.Values(at); !isFinite(values[n]) {
			if cause := p.cause(n, values); p.origins[cause] != nil {
				return p.origins[cause].Fault("%s is %s at %s", p.origins[cause], unusable(values[cause]), where)
			}
		}
	}
	for k, to := range m.To {
		s, ranged := p.Coordinate(k)
		x := to.Eval(at)
		if k < len(p.Regimes) {
			if _, valid := p.Regimes[k].nearest(to); valid.Eval(at) == 0 && to != s.Var {
				return p.Fault(m.Key, "%s takes %s to %s at %s, which is not one of %s", m.Key, s.Var.Name, spell(x), where, p.Regimes[k].describe())
			}
		}
		for side := 0; ranged && side < 2; side++ {
			if float64(2*side-1)*(x-s.Range[side]) <= passRounding*(math.Abs(at[s.Var])+s.unit()) {
				continue
			}
			advice := `no choice keeps it in. To land on the end instead, set boundary = "reflect"`
			if s.Ends[side].Passed == Exit {
				advice = "that is an exit with no finite amount. Give `exit` one, or set " +
					`boundary = "constrain" to rule such moves out, or "reflect" to land on the end`
			}
			return p.Fault("states."+s.Var.Name, "%s takes %s to %s at %s, past the end %s of its range: %s",
				m.Key, s.Var.Name, spell(x), where, spell(s.Range[side]), advice)
		}
	}
	return p.Fault(m.Key, "%s has no finite outcome at %s", m.Key, where)
}
