package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Rule is a gibbs.Rule whose Q may hold the Gain, Paid and Share of moves that the choice steers. No expression gives those,
// so it then searches. It is immutable.
type Rule struct {
	Means []*Mean // of those moves

	closed   *gibbs.Rule // nil if it searches
	plan     *plan
	counting float64 // what counting measure takes off the divergence of a closed rule
}

// Searched reports whether a problem's actions need the search.
func Searched(p *problem.Problem) bool {
	return slices.ContainsFunc(p.Jumps, p.Steered) || slices.ContainsFunc(p.Actions, func(a gibbs.Action) bool { return a.Integer })
}

// New compiles the rule for a problem's actions. The inputs must include the variables of a point.
func New(p *problem.Problem, spec gibbs.Spec) (_ *Rule, err error) {
	r := &Rule{}
	if !Searched(p) {
		for _, a := range spec.Actions {
			if p.Counting && a.Kind == gibbs.Finite {
				r.counting += math.Log(float64(len(a.Values)))
			}
		}
		r.closed, err = gibbs.New(spec)
		return r, err
	}
	for _, m := range p.Jumps {
		if p.Steered(m) {
			r.Means = append(r.Means, NewMean(p, m))
		}
	}
	r.plan, err = newPlan(p, spec, r.Means, "actions")
	return r, err
}

// ForChoices compiles the rule of each of some impulses or events. Its inputs are the variables of a point, and then what was last chosen,
// or NaN. Its means are the least cost of the move, beside staying with v as it is, and then the choice. That cost is +Inf
// where the move is not available. An infinite end of a choice is cut at the last input times 1 + Σ|x|.
func ForChoices(p *problem.Problem, all []*problem.Move) (rules []*Rule, err error) {
	for k := 0; k < len(all) && err == nil; k++ {
		rules = append(rules, nil)
		rules[k], err = forChoice(p, all[k])
	}
	return rules, err
}

func forChoice(p *problem.Problem, m *problem.Move) (_ *Rule, err error) {
	r, g := &Rule{Means: []*Mean{NewMean(p, m)}}, p.Graph
	cost, reach := m.Paid.Add(m.Gain), symbol(g, "reach", 0)
	spec := gibbs.Spec{Actions: slices.Clone(m.Choose), Inputs: expr.Varying(p.Vars()...), Q: cost, Reach: reach.Mul(sizeOf(p))}
	spec.Means = append([]*expr.Node{cost}, m.ChoiceVars()...)
	for k := range m.ChoiceVars() {
		spec.Inputs = append(spec.Inputs, expr.Input{Var: Last(g, k)})
	}
	spec.Inputs = append(spec.Inputs, expr.Input{Var: reach, Uniform: true})
	r.plan, err = newPlan(p, spec, r.Means, m.Key)
	return r, err
}

// Last returns the input from which a search for variable k of the actions starts, if a Spec has it and it is not NaN.
func Last(g *expr.Graph, k int) *expr.Node { return symbol(g, "last choice", k) }

// sizeOf returns 1 + Σ|x|.
func sizeOf(p *problem.Problem) *expr.Node {
	size := p.Graph.Const(1)
	for _, s := range p.States {
		size = size.Add(s.Var.Abs())
	}
	return size
}

// Exact reports whether the rule has a closed form.
func (r *Rule) Exact() bool { return r.closed != nil && r.closed.Exact() }

// A Resolution says how finely a Worker integrates and searches.
type Resolution struct {
	Order int        // of the rules for shocks
	Mesh  *mesh.Mesh // on which v is known; no choice may aim past its cuts
	Cells int        // on the longest axis of the grid; the scan of a continuous choice grows with them

	Lines     bool    // the points of a block are consecutive nodes, as a rule
	Precision float64 // the share of v that a choice may leave to gain at each move, beyond rounding
	// Polished has a choice take Newton's last step, though that gains next to nothing. A law follows the choice itself,
	// whose error is the root of what it leaves to gain.
	Polished bool

	// Listed takes the choices that the search has tried for all that there are. They then make a finite system, for which a
	// gap can be proven. Otherwise a search for a continuous choice is Unproven.
	Listed bool
}

// A chooser is what a gibbs.Worker and a searcher have in common.
type chooser interface {
	Run(n int, in [][]float64, heat gibbs.Heat) (means [][]float64, kl []float64)
	Atoms(in [][]float64, k int, heat gibbs.Heat) *gibbs.Atoms
	SetProvisional(provisional bool)
	StopOn(done <-chan struct{})
	Stopped() bool
	Deferred() bool
	Unproven() bool
	Slack() []float64
}

// A Worker applies a Rule, as a gibbs.Worker does. It serves one goroutine.
type Worker struct {
	chooser
	rule   *Rule
	search *searcher // nil if the rule is closed
	kl     []float64
}

// Worker returns a new worker. It reads v from a field for each of the rule's Means.
func (r *Rule) Worker(how Resolution, fields []Field) *Worker {
	if r.closed != nil {
		return &Worker{chooser: r.closed.Worker(), rule: r}
	}
	s := r.plan.searcher(how, fields)
	return &Worker{chooser: s, rule: r, search: s}
}

// Run is that of a gibbs.Worker. Where no choice is available, a search gives means that are +Inf.
func (w *Worker) Run(n int, in [][]float64, heat gibbs.Heat) (means [][]float64, kl []float64) {
	if means, kl = w.chooser.Run(n, in, heat); kl == nil || w.rule.counting == 0 {
		return means, kl
	}
	w.kl = append(w.kl[:0], kl[:n]...)
	for i := range w.kl {
		w.kl[i] -= w.rule.counting
	}
	return means, w.kl
}

// Only confines the next Run of a search to the points at which a condition holds. The others have nothing available.
func (w *Worker) Only(condition []float64) { w.search.only = condition }

// Collect sets the rows of move k of the rule's Means, under the policy of the latest Run. Its field must be a Spline.
// Only the points at which wanted is positive get any.
func (w *Worker) Collect(r *Rows, c *Collector, k int, wanted []float64) {
	w.search.collect(r, c, k, wanted)
}

// Explain returns the fault that left point k of the latest Run with no finite means, or nil if it knows of none.
func (w *Worker) Explain(k int) error {
	if w.search == nil {
		return nil
	}
	return w.search.explain(k)
}

// Q appends the Q of some atoms at point k of the inputs. The rule must search.
func (w *Worker) Q(q []float64, in [][]float64, k int, atoms *gibbs.Atoms) []float64 {
	return w.search.costs(q, in, k, atoms)
}

// AlongLines tells the worker that the points of each block will be in a row, as Resolution.Lines does.
func (w *Worker) AlongLines() {
	if w.search != nil {
		w.search.how.Lines = true
	}
}
