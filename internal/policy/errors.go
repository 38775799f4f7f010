package policy

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Partial names a derivative of the value by the continuous states along which it is taken: none, one or two.
type Partial []int

// Partials returns the value itself, and then the derivatives of it on which the best action depends.
func Partials(p *problem.Problem) []Partial {
	h, partials := NewHamiltonian(p), []Partial{{}}
	for i, slope := range h.Vars[len(p.Vars())+1:][:len(p.States)] {
		steered := func(m *problem.Move) bool { return m.To[len(p.Regimes)+i].Uses(expr.SetOf(p.ActionVars()...)) }
		if h.Q.Uses(slope.Vars()) || slices.ContainsFunc(p.Jumps, steered) {
			partials = append(partials, Partial{i})
		}
	}
	for _, pair := range h.Pairs {
		partials = append(partials, pair[:])
	}
	return partials
}

// Errors are the estimated distances of Decisions from the optimal ones. One that is unknown is +Inf.
type Errors struct {
	Value  []float64
	Action [][]float64
}

// mostTogether is the number of derivatives whose errors are taken to add up in one action. A move of one derivative by
// k times its error reaches as far as moves of k derivatives by their own.
const mostTogether = 3

// Errors turns the errors of some Partials, a column for each, into those of the decisions that Eval made at the same
// points. It takes over the first column, which is the value's.
//
// A value that is infinite, or where the process is over, is exact. An action's error is how far it moves when a derivative moves by its
// error, so one that switches is in doubt only where the switch could lie.
func (p *Policy) Errors(ctx context.Context, pool *par.Pool, d *Decisions, points [][]float64,
	partials []Partial, errors [][]float64) (*Errors, error) {
	const chunk = 16 * expr.Block // points that a worker takes at once
	n, e := len(d.Value), &Errors{Value: errors[0]}
	for range d.Action {
		e.Action = append(e.Action, vec.Make[float64](n))
	}
	workers := make([]*perturber, pool.Workers())
	pool.For(n, chunk, func(worker, lo, hi int) {
		if workers[worker] == nil {
			workers[worker] = p.perturber(d.Action != nil)
		}
		for first := lo; first < hi && ctx.Err() == nil; first += expr.Block {
			w, count := workers[worker], min(expr.Block, hi-first)
			block, _ := w.admit(points, first, count) // Eval has refused any others
			if d.Action != nil {
				w.actionErrors(e, d, block, first, count, partials, errors)
			}
			for i, ended := range w.ending.Run(count, block)[0] {
				if ended != 0 || math.IsInf(d.Value[first+i], 0) {
					e.Value[first+i] = 0
				}
			}
		}
	})
	return e, ctx.Err()
}

// ending compiles whether the process is over at a point.
func (p *Policy) ending() *expr.Program {
	over, _ := p.Problem.Termination()
	return expr.Compile(expr.Varying(p.Problem.Vars()...), []*expr.Node{over})
}

// A perturber chooses actions from derivatives that it has moved. It serves one goroutine.
type perturber struct {
	*evaluator
	ending *expr.Machine
	saved  []float64
}

// asGiven is the Surface that leaves a jet as it finds it.
type asGiven struct{}

func (asGiven) Derivatives([][]float64, int, *Jet) {}

func (p *Policy) perturber(actions bool) *perturber {
	w := &perturber{evaluator: p.evaluator(actions), ending: p.shared().ending().Machine(), saved: make([]float64, expr.Block)}
	if actions && p.Table() == nil {
		actor := *w.worker.actor
		actor.policy = &Policy{Problem: p.Problem, Value: asGiven{}, Temperature: p.Temperature, PriorWeight: p.PriorWeight}
		if w.worker.actor = &actor; len(actor.free.Means) > 0 {
			w.worker.tilt, w.worker.heldTilt = Columns(len(w.in)-1), Columns(len(w.in)-1)
		}
	}
	return w
}

func (w *perturber) actionErrors(e *Errors, d *Decisions, points [][]float64, first, n int,
	partials []Partial, errors [][]float64) {
	if l := w.worker.lookup; l != nil {
		spreads := make([][]float64, len(e.Action))
		for k, column := range e.Action {
			spreads[k] = column[first:]
		}
		l.run(n, points, spreads)
		for i, doubt := range errors[0][first:][:n] {
			for k := 0; !(doubt <= math.MaxFloat64) && k < len(spreads); k++ {
				spreads[k][i] = math.Inf(1)
			}
		}
		return
	}
	h, jet := w.worker.actor.hamiltonian, w.worker.Jet
	head(w.in, points, n)
	w.policy.Value.Derivatives(w.in, h.Order, jet)
	if !h.Q.Uses(h.Vars[len(points)].Vars()) && len(h.Jumps) == 0 {
		partials, errors = partials[1:], errors[1:]
	}
	reach := float64(min(len(partials), mostTogether))
	for k, partial := range partials {
		column, doubts := jet.Column(partial), errors[k][first:][:n]
		copy(w.saved, column)
		tilt := column[:0] // a move that is steered feels a slope where it lands
		if len(partial) == 1 && w.worker.tilt != nil {
			tilt = w.worker.tilt[len(w.policy.Problem.Regimes)+partial[0]]
		}
		for _, side := range []float64{-reach, reach} {
			for i, doubt := range doubts {
				if doubt <= math.MaxFloat64 {
					if column[i] = w.saved[i] + side*doubt; len(tilt) > 0 {
						tilt[i] = side * doubt
					}
				}
			}
			means, _ := w.worker.Run(n, points, 0)
			means = w.reported(n, points, means)
			for a, action := range d.Action {
				for i, doubt := range doubts {
					switch to := &e.Action[a][first+i]; {
					case !(doubt <= math.MaxFloat64) || math.IsNaN(means[a][i]):
						*to = math.Inf(1)
					case means[a][i] != action[first+i]:
						*to = max(*to, math.Abs(means[a][i]-action[first+i]))
					}
				}
			}
		}
		copy(column, w.saved)
		clear(tilt)
	}
}

// Column returns the entries of one derivative.
func (j *Jet) Column(p Partial) []float64 {
	switch len(p) {
	case 0:
		return j.Value
	case 1:
		return j.Gradient[p[0]]
	}
	return j.Hessian[slices.Index(j.Pairs, [2]int(p))]
}
