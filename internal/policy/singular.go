package policy

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/sample"
)

// uncutting compiles, from a point and the actions chosen there, the actions as they are reported: ±Inf for one that lies
// at the far cut of an unbounded range. It is nil if no action can.
func (p *Policy) uncutting() *expr.Program {
	q := p.Problem
	spec, reported := gibbs.Spec{Actions: q.Actions, Q: q.Running}, slices.Clone(q.ActionVars())
	for k, action := range reported {
		reported[k] = spec.Uncut(action)
	}
	if p.Soft() || slices.Equal(reported, q.ActionVars()) {
		return nil
	}
	return expr.Compile(expr.Varying(slices.Concat(q.Vars(), q.ActionVars())...), reported)
}

// reported returns the actions that were chosen at a block of points as they are reported.
func (e *evaluator) reported(n int, points, chosen [][]float64) [][]float64 {
	if e.uncut == nil {
		return chosen
	}
	return e.uncut.Run(n, slices.Concat(points, chosen))
}

// A singular action has an infinite end, and Q is linear in it. It is unbounded where a margin is negative, and otherwise
// does nothing. So it keeps the state behind a barrier.
type singular struct {
	action int        // among the problem's ActionVars
	margin *expr.Node // the rate at which Q rises toward the infinite end
}

func (p *Policy) singulars(h *Hamiltonian) (all []singular) {
	vars := p.Problem.ActionVars()
	for _, a := range p.Problem.Actions {
		slope := h.Q.Diff(a.Vars[0])
		if p.Soft() || a.Kind != gibbs.Interval || slope.Is(0) || !slope.Vars().Within(expr.SetOf(h.Vars...)) || moves.Searched(p.Problem) {
			continue
		}
		if a.Hi.Is(math.Inf(1)) {
			all = append(all, singular{slices.Index(vars, a.Vars[0]), slope})
		}
		if a.Lo.Is(math.Inf(-1)) {
			all = append(all, singular{slices.Index(vars, a.Vars[0]), slope.Neg()})
		}
	}
	return all
}

// EachBlock visits the nodes of the policy's grid at time 0.
func (p *Policy) EachBlock(visit func(first, n int, points [][]float64)) {
	m, columns := p.Grid().Mesh, Columns(len(p.Problem.Vars()))
	points := make([][]float64, len(columns))
	for first := 0; first < m.Size(); first += expr.Block {
		n := min(expr.Block, m.Size()-first)
		m.Coordinates(columns, first, n)
		head(points, columns, n)
		visit(first, n, points)
	}
}

// SetSingular overwrites each singular action, given by node of the policy's grid at time 0, with what Eval reports there.
// A grid knows such an action only as far as it was cut.
func (p *Policy) SetSingular(actions [][]float64) error {
	singulars := p.singulars(NewHamiltonian(p.Problem))
	if singulars == nil {
		return nil
	}
	if _, err := p.shared().actor(); err != nil {
		return err
	}
	e := p.evaluator(true)
	p.EachBlock(func(first, n int, points [][]float64) {
		means, _ := e.worker.Run(n, points, 0)
		means = e.reported(n, points, means)
		for _, s := range singulars {
			copy(actions[s.action][first:], means[s.action][:n])
		}
	})
	return nil
}

// A Barrier is a point at time 0 beyond which an action is unbounded.
type Barrier struct {
	Action int // among the problem's ActionVars
	Point  []float64
}

// Barriers returns those of a policy on a grid with one continuous state.
func (p *Policy) Barriers() (barriers []Barrier) {
	q := p.Problem
	if len(q.States) != 1 || len(q.Actions) == 0 {
		return nil
	}
	h, m := NewHamiltonian(q), p.Grid().Mesh
	for _, s := range p.singulars(h) {
		machine := expr.Compile(expr.Varying(h.Vars...), []*expr.Node{s.margin}).Machine()
		jet, margins, starts := NewJet(1, h.Pairs), make([]float64, m.Size()), Columns(len(q.Vars()))
		p.EachBlock(func(first, n int, points [][]float64) {
			p.Value.Derivatives(points, h.Order, jet)
			copy(margins[first:], machine.Run(n, slices.Concat(points, [][]float64{jet.Value}, jet.Gradient, jet.Hessian))[0])
		})
		nodes := m.Axes[len(q.Regimes)].Nodes
		for line := 0; line < m.Size(); line += len(nodes) {
			m.Coordinates(starts, line, 1)
			for _, x := range crossings(nodes, margins[line:][:len(nodes)]) {
				point := sample.Row(starts, 0)
				if point[len(q.Regimes)] = x; p.holds(point) {
					barriers = append(barriers, Barrier{s.action, point})
				}
			}
		}
	}
	return barriers
}

// holds reports whether a point lies in the domain.
func (p *Policy) holds(point []float64) bool {
	q, at := p.Problem, map[*expr.Node]float64{}
	for k, v := range q.Vars() {
		at[v] = point[k]
	}
	return q.Inside == nil || q.Inside.Eval(at) != 0
}

// steadyNodes is the number of nodes in a row at which a margin must keep its sign. Beside a barrier or a cut it wavers.
const steadyNodes = 6

// crossings returns where a margin turns negative for good.
//
// The value is twice differentiable at the barrier (Beneš, Shepp and Witsenhausen, Stochastics 4, 1980), so the root of the
// margin is linear on the positive side. It is carried to 0 from nodes a little way off, where the noise matters less.
func crossings(nodes, margins []float64) (places []float64) {
	last, run := -1, 0 // the end of the latest steady run, and the length of the present one
	for i, margin := range margins {
		if run++; i > 0 && (margin < 0) != (margins[i-1] < 0) {
			run = 1
		}
		if run < steadyNodes {
			continue
		}
		if first := i + 1 - run; last >= 0 && (margin < 0) != (margins[last] < 0) {
			near, far := last+1-steadyNodes/2, last+1-steadyNodes
			if margin >= 0 {
				near, far = first-1+steadyNodes/2, i
			}
			a, b := math.Sqrt(margins[near]), math.Sqrt(margins[far])
			x, guess := (nodes[last]+nodes[first])/2, nodes[near]+(nodes[near]-nodes[far])*a/(b-a)
			if math.Abs(guess-x) <= math.Abs(nodes[near]-x) {
				x = guess
			}
			places = append(places, x)
		}
		last = i
	}
	return places
}
