package policy

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// An Actor computes a policy's means of given expressions. It is immutable.
type Actor struct {
	policy      *Policy
	hamiltonian *Hamiltonian
	free, held  *jumpRule // held serves the points on the faces, and is nil if they change no choice
	faces       []problem.Face
	limits      []*expr.Node // of held
	heldQ       *expr.Node
	tabulated   *expr.Program // stands in for the rules, if the policy has a Table
}

// Actor prepares the means of expressions of points and actions. Problem.ActionVars gives the mean action.
func (p *Policy) Actor(means []*expr.Node) (*Actor, error) {
	a := &Actor{policy: p, hamiltonian: NewHamiltonian(p.Problem)}
	if p.Table() != nil {
		a.tabulated = tabulatedMeans(p.Problem, means)
		return a, nil
	}
	spec := gibbs.Spec{
		Actions: p.Problem.Actions, Inputs: expr.Varying(a.hamiltonian.Vars...), Q: a.hamiltonian.Q,
		Prior: p.Prior, Means: means, Soft: p.Soft(),
	}
	var err error
	if a.free, err = p.newRule(spec); err != nil {
		return nil, err
	}
	if a.faces = p.Problem.Faces(); len(a.faces) == 0 {
		return a, nil
	}
	onFaces, limits := p.Problem.OnFaces()
	if a.limits, a.heldQ = limits, NewHamiltonian(onFaces).Q; len(limits) > 0 || a.heldQ != spec.Q {
		spec.Limits, spec.Q = limits, a.heldQ
		a.held, err = p.newRule(spec)
	}
	return a, err
}

// Soft reports whether the policy draws its actions at random, or pays for their KL.
func (p *Policy) Soft() bool { return p.Temperature > 0 || p.Tau > 0 }

// A Worker runs an Actor. It serves one goroutine.
type Worker struct {
	// Jet is that of the policy's Value at the latest points, to the order that Run was asked for.
	Jet *Jet

	actor          *Actor
	field          *Jet
	in             [][]float64 // laid out as the Hamiltonian's Vars
	free, held     *ruleWorker
	tilt, heldTilt [][]float64 // see moves.Interpolant; nil unless actions are perturbed
	lookup         *lookup     // stands in for them, if the policy has a Table
	ends           []int       // the points on a constrained end
	gathered       [][]float64 // their inputs
	merged         [][]float64 // the means, and last the KL
}

// Worker returns a new worker.
func (a *Actor) Worker() *Worker {
	p, h := a.policy, a.hamiltonian
	w := &Worker{Jet: NewJet(len(p.Problem.States), h.Pairs), actor: a}
	if t := p.Table(); t != nil {
		w.lookup = &lookup{t.cell(), a.tabulated.Machine(), Columns(len(p.Problem.Vars()) + len(t.Actions))}
		return w
	}
	w.free = a.free.worker()
	if w.field = w.Jet; p.Field != nil {
		w.field = NewJet(len(p.Problem.States), h.Pairs)
	}
	w.in = slices.Concat(make([][]float64, len(p.Problem.Vars())), [][]float64{w.field.Value}, w.field.Gradient, w.field.Hessian)
	if a.held != nil {
		w.held, w.gathered = a.held.worker(), Columns(len(w.in))
	}
	return w
}

// Run returns the means and the KL at n <= expr.Block points, and fills Jet to at least the given order.
// The KL is nil unless the policy is Soft. The results are valid until the next call.
func (w *Worker) Run(n int, points [][]float64, order int) (means [][]float64, kl []float64) {
	if w.lookup != nil {
		return w.lookup.run(n, points, nil), nil
	}
	w.load(n, points, order)
	means, kl = w.free.Run(n, w.free.inputs(n, w.in, w.field.Value, w.tilt), w.heat())
	if len(w.ends) == 0 {
		return means, kl
	}
	for k, column := range w.in {
		for j, i := range w.ends {
			w.gathered[k][j] = column[i]
		}
	}
	for k, column := range w.tilt {
		for j, i := range w.ends {
			w.heldTilt[k][j] = column[i]
		}
	}
	in := w.held.inputs(len(w.ends), w.gathered, w.gathered[len(points)], w.heldTilt)
	heldMeans, heldKL := w.held.Run(len(w.ends), in, w.heat())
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

// AlongLines tells the worker that its points will be close together in a row, which saves a search much work.
func (w *Worker) AlongLines() {
	if w.free != nil {
		w.free.AlongLines()
	}
}

// Atoms returns the whole distribution of actions at one point.
func (w *Worker) Atoms(point []float64) *gibbs.Atoms {
	if w.lookup != nil {
		w.Run(1, Single(point), 0)
		return &gibbs.Atoms{Weight: []float64{1}, LogDensity: []float64{0}, Prior: []float64{0}, Action: Single(row(w.lookup.in[len(point):], 0))}
	}
	w.load(1, Single(point), 0)
	rule := w.free
	if len(w.ends) > 0 {
		rule = w.held
	}
	return rule.Atoms(rule.inputs(1, w.in, w.field.Value, nil), 0, w.heat())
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
		for k := range w.actor.faces {
			f := &w.actor.faces[k]
			x, end := points[len(p.Problem.Regimes)+f.State][i], p.Problem.States[f.State].Range[f.Side]
			if f.Side == 0 && x <= end || f.Side == 1 && x >= end {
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
