package problem

import (
	"math"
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
		if s := &p.States[i]; s.Ends[0].Kind == Constrain && !s.Log && (p.ruinous(i) || p.Discrete && p.starves(i)) {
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

// starves reports whether, in discrete time, some point on the lower end of a state has only actions of infinite cost, or an
// infinite terminal cost. It looks at every regime, with the other states in the middle of their ranges.
func (p *Problem) starves(state int) bool {
	const points, actions = 16, 64 // that are tried
	period := p.Jumps[0]
	draw, columns := sample.NewSequence(points), [][]float64(nil)
	for _, r := range p.Regimes {
		columns = append(columns, draw.Pick(r.Values))
	}
	for i, s := range p.States {
		x := (max(s.Range[0], min(s.Range[1], 0)-2) + min(s.Range[1], max(s.Range[0], 0)+2)) / 2
		if i == state {
			x = s.Range[0]
		}
		columns = append(columns, slices.Repeat([]float64{x}, points))
	}
	columns = append(columns, make([]float64, points))
	if p.Terminal != nil && slices.Contains(sample.Evaluate(p.Vars(), columns, p.Terminal)[0], math.Inf(1)) {
		return true
	}
	typical := map[*expr.Node]*expr.Node{}
	for _, s := range period.Shocks {
		typical[s.Var] = p.Graph.Const(s.Typical(0))
	}
	cost := expr.Substitution(typical)(p.Landing(period).Blocked.If(p.Graph.Const(math.Inf(1)), p.Running.Add(period.Amount)))
	for k := range points {
		var at [][]float64
		for _, x := range sample.Row(columns, k) {
			at = append(at, slices.Repeat([]float64{x}, actions))
		}
		tried := sample.NewSequence(actions).Actions(p.Actions, p.Vars(), at)
		least := math.Inf(1)
		for range 2 { // the second time nearer to the lower ends of the actions, where little is spent
			least = min(least, slices.Min(sample.Evaluate(append(p.Vars(), p.ActionVars()...), slices.Concat(at, tried), cost)[0]))
			for _, column := range tried {
				for j := range column {
					column[j] = slices.Min(column) * math.Pow(nearer, float64(j%8))
				}
			}
		}
		if math.IsInf(least, 1) {
			return true
		}
	}
	return false
}

// nearer is the factor by which starves shrinks an action toward 0.
const nearer = 0.01
