package problem

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/sample"
)

// avoidRuin opens each lower end at which the constraint leaves only actions of infinite cost, as a natural borrowing
// limit leaves nothing to consume. The value is infinite there, and the optimal process never arrives.
func (p *Problem) avoidRuin() {
	if len(p.Actions) == 0 || p.Opposed() || len(p.States) > MaxGridStates { // only a grid puts a node on the boundary
		return
	}
	for i := range p.States {
		if s := &p.States[i]; s.Ends[0].Kind == Constrain && !s.Log && p.ruinous(i) {
			s.Ends[0].Kind, s.Log = Open, s.Range[0] == 0
			if s.Cluster != nil && *s.Cluster <= s.Range[0] {
				s.Cluster = nil
			}
		}
	}
}

// approach lists the distances from the end at which the cost is read, as shares of the state's length.
var approach = []float64{1e-4, 1e-7, 1e-10}

// unboundedGrowth is the least ratio of two successive rises in cost, each over a thousandfold approach to the end, that
// counts as growth without bound. A logarithm has the ratio 1, and a cost with a finite limit has less.
const unboundedGrowth = 0.9

// ruinous reports whether the least cost of holding a state still grows without bound toward its lower end,
// in every regime, with the other states in the middle of their ranges.
func (p *Problem) ruinous(state int) bool {
	s := p.States[state]
	if !s.Controlled || !p.Running.Uses(expr.SetOf(p.ActionVars()...)) {
		return false
	}
	spec := gibbs.Spec{
		Actions: p.Actions, Inputs: expr.Varying(p.Vars()...), Q: p.Running, Means: []*expr.Node{p.Running, s.Drift},
		Limits: p.Face(state, 0).Limits,
	}
	rule, err := gibbs.New(spec)
	if err != nil {
		return false
	}
	worker, length := rule.Worker(), s.length(0)
	_, fastest := expr.Enclose(s.Drift, gibbs.Bounds(p.Actions))
	regimes := 1
	for _, r := range p.Regimes {
		regimes = max(regimes, len(r.Values))
	}
	for regime := range regimes {
		var in [][]float64
		add := func(x float64) { in = append(in, slices.Repeat([]float64{x}, len(approach))) }
		for _, r := range p.Regimes {
			add(r.Values[regime%len(r.Values)])
		}
		for _, other := range p.States {
			lo, hi := max(other.Range[0], min(other.Range[1], 0)-2), min(other.Range[1], max(other.Range[0], 0)+2)
			add((lo + hi) / 2)
		}
		add(0)
		for k, share := range approach {
			in[len(p.Regimes)+state][k] = s.Range[0] + share*length
		}
		means, _ := worker.Run(len(approach), in, gibbs.Heat{})
		// The rule gives up the limit where every action that meets it has an infinite cost, as with a cake that earns nothing.
		givenUp := means[1][2] < -length && fastest.Eval(p.bind(sample.Row(in, 2), nil)) >= 0
		if cost := means[0]; givenUp || cost[1] > cost[0] && cost[2]-cost[1] > unboundedGrowth*(cost[1]-cost[0]) {
			continue
		}
		return false
	}
	return true
}
