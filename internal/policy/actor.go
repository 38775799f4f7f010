package policy

import (
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Hamiltonian is the part of Q = f + b·∇v + ½ tr(σσᵀ∇²v) - cv that actions can change.
// Variables stand for v and its derivatives.
type Hamiltonian struct {
	Q     *expr.Node
	Vars  []*expr.Node // the problem's, then v, its gradient, and its Hessian's Pairs
	Pairs [][2]int     // the controlled entries of the covariance
	Order int          // of the highest derivative in Q
}

// NewHamiltonian returns that of p.
func NewHamiltonian(p *problem.Problem) *Hamiltonian {
	g, actions := p.Graph, expr.SetOf(p.ActionVars()...)
	h := &Hamiltonian{Q: p.Running, Vars: p.Vars()}
	add := func(name string, coefficient *expr.Node, order int) {
		h.Vars = append(h.Vars, g.Var(name))
		if coefficient.Uses(actions) {
			h.Q, h.Order = h.Q.Add(coefficient.Mul(g.Var(name))), order
		}
	}
	add("#v", p.Discount.Neg(), 0)
	for i, s := range p.States {
		add(fmt.Sprintf("#v_%d", i), s.Drift, 1)
	}
	for i := range p.States {
		for j := i; j < len(p.States); j++ {
			if a := p.Covariance(i, j); a.Uses(actions) {
				if i == j {
					a = a.Scale(0.5)
				}
				h.Pairs = append(h.Pairs, [2]int{i, j})
				add(fmt.Sprintf("#v_%d_%d", i, j), a, 2)
			}
		}
	}
	return h
}

// An Actor computes a policy's means of given expressions. It is immutable.
type Actor struct {
	policy      *Policy
	hamiltonian *Hamiltonian
	free, held  *gibbs.Rule // held serves the points on a constrained end, and is nil if there can be none
}

// Actor prepares the means of expressions of points and actions. Problem.ActionVars gives the mean action.
func (p *Policy) Actor(means []*expr.Node) (*Actor, error) {
	a := &Actor{policy: p, hamiltonian: NewHamiltonian(p.Problem)}
	spec := gibbs.Spec{
		Actions: p.Problem.Actions, Inputs: expr.Varying(a.hamiltonian.Vars...), Q: a.hamiltonian.Q,
		Prior: p.Prior, Means: means, Soft: p.Soft(),
	}
	var err error
	if a.free, err = gibbs.New(spec); err != nil {
		return nil, err
	}
	if spec.Limits = limits(p.Problem); len(spec.Limits) > 0 {
		a.held, err = gibbs.New(spec)
	}
	return a, err
}

// Soft reports whether the policy draws its actions at random, or pays for their KL.
func (p *Policy) Soft() bool { return p.Temperature > 0 || p.Tau > 0 }

// A Worker runs an Actor. It serves one goroutine.
type Worker struct {
	// Jet is that of the policy's Value at the latest points, to the order that Run was asked for.
	Jet *Jet

	actor      *Actor
	field      *Jet
	in         [][]float64 // laid out as the Hamiltonian's Vars
	free, held *gibbs.Worker
	ends       []int       // the points on a constrained end
	gathered   [][]float64 // their inputs
	merged     [][]float64 // the means, and last the KL
}

// Worker returns a new worker.
func (a *Actor) Worker() *Worker {
	p, h := a.policy, a.hamiltonian
	w := &Worker{Jet: NewJet(len(p.Problem.States), h.Pairs), actor: a, free: a.free.Worker()}
	if w.field = w.Jet; p.Field != nil {
		w.field = NewJet(len(p.Problem.States), h.Pairs)
	}
	w.in = slices.Concat(make([][]float64, len(p.Problem.Vars())), [][]float64{w.field.Value}, w.field.Gradient, w.field.Hessian)
	if a.held != nil {
		w.held, w.gathered = a.held.Worker(), Columns(len(w.in))
	}
	return w
}

// Run returns the means and the KL at n <= expr.Block points, and fills Jet to at least the given order.
// The KL is nil unless the policy is Soft. The results are valid until the next call.
func (w *Worker) Run(n int, points [][]float64, order int) (means [][]float64, kl []float64) {
	w.load(n, points, order)
	means, kl = w.free.Run(n, w.in, w.heat())
	if len(w.ends) == 0 {
		return means, kl
	}
	for k, column := range w.in {
		for j, i := range w.ends {
			w.gathered[k][j] = column[i]
		}
	}
	heldMeans, heldKL := w.held.Run(len(w.ends), w.gathered, w.heat())
	if w.merged == nil {
		w.merged = Columns(len(means) + 1)
	}
	for k := range means {
		w.merge(k, means[k], heldMeans[k])
	}
	if kl != nil {
		kl = w.merge(len(means), kl, heldKL)
	}
	return w.merged[:len(means)], kl
}

// Atoms returns the whole distribution of actions at one point.
func (w *Worker) Atoms(point []float64) *gibbs.Atoms {
	w.load(1, Single(point), 0)
	if len(w.ends) > 0 {
		return w.held.Atoms(w.in, 0, w.heat())
	}
	return w.free.Atoms(w.in, 0, w.heat())
}

// Single returns one point as columns.
func Single(point []float64) [][]float64 { return slices.Collect(slices.Chunk(point, 1)) }

func (w *Worker) heat() gibbs.Heat {
	return gibbs.Heat{Temperature: w.actor.policy.Temperature, Prior: w.actor.policy.PriorWeight}
}

// load sets the rules' inputs, and lists the points that are on a constrained end.
func (w *Worker) load(n int, points [][]float64, order int) {
	p := w.actor.policy
	head(w.in, points, n)
	points = w.in[:len(points)]
	if p.Field != nil {
		p.Field.Derivatives(points, w.actor.hamiltonian.Order, w.field)
	} else {
		order = max(order, w.actor.hamiltonian.Order)
	}
	p.Value.Derivatives(points, order, w.Jet)
	w.ends = w.ends[:0]
	if w.held == nil {
		return
	}
	for i := range n {
		for k := range p.Problem.States {
			s, x := &p.Problem.States[k], points[len(p.Problem.Regimes)+k][i]
			if x <= s.Range[0] && s.Ends[0].Kind == problem.Constrain || x >= s.Range[1] && s.Ends[1].Kind == problem.Constrain {
				w.ends = append(w.ends, i)
				break
			}
		}
	}
}

func (w *Worker) merge(k int, free, held []float64) []float64 {
	w.merged[k] = append(w.merged[k][:0], free...)
	for j, i := range w.ends {
		w.merged[k][i] = held[j]
	}
	return w.merged[k]
}
