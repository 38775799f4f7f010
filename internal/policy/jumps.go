package policy

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/problem"
)

// afterJumps returns, for each jump, the mean of the policy's field over what the regimes do by themselves at the same time.
func (p *Policy) afterJumps() (all []*mesh.Surface) {
	field := p.Grid()
	if g, ok := p.Field.(Gridded); ok {
		field = g.Surface
	}
	if field == nil { // a network, which is read as it is
		return make([]*mesh.Surface, len(p.Problem.Jumps))
	}
	for _, m := range p.Problem.Jumps {
		all = append(all, AfterChains(p.Problem, m, field))
	}
	return all
}

// reader returns that of a field on the policy's grid, or of its Value if it has no grid.
func (p *Policy) reader(field *mesh.Surface) moves.Reader {
	if field != nil {
		return moves.OnMesh(field)
	}
	jet, block := NewJet(len(p.Problem.States), nil), make([][]float64, len(p.Problem.Vars()))
	return func(dst []float64, points [][]float64) {
		head(block, points, len(dst))
		p.Value.Derivatives(block, 0, jet)
		copy(dst, jet.Value)
	}
}

// AfterChains returns the mean of a surface over what a move's Chains do next.
func AfterChains(p *problem.Problem, m *problem.Move, field *mesh.Surface) *mesh.Surface {
	after := *field
	after.Slices = nil
	for _, slice := range field.Slices {
		after.Slices = append(after.Slices, moves.AfterChains(p, m, field.Mesh, slice))
	}
	return &after
}

func (p *Policy) resolution() moves.Resolution {
	how := moves.Resolution{Order: p.Order}
	if g := p.Grid(); g != nil {
		how.Mesh, how.Cells = g.Mesh, slices.Max(append([]int{0}, g.Mesh.Dims()[len(p.Problem.Regimes):]...))
		return how
	}
	how.Mesh = &mesh.Mesh{}
	for k := range len(p.Problem.Vars()) - 1 {
		span := p.span(k)
		how.Mesh.Axes = append(how.Mesh.Axes, mesh.Axis{Nodes: span[:]})
	}
	return how
}

// A jumpRule chooses actions where Q may hold jumps. It is immutable.
type jumpRule struct {
	*moves.Rule
	policy *Policy
	how    moves.Resolution
	given  []*moves.Mean // of the jumps in Q that no action steers, which are inputs of the rule
	after  map[*expr.Node]*mesh.Surface
}

// newRule compiles a rule whose inputs are the variables of a point and then any others.
func (p *Policy) newRule(spec gibbs.Spec) (_ *jumpRule, err error) {
	q := p.Problem
	r := &jumpRule{policy: p, how: p.resolution(), after: map[*expr.Node]*mesh.Surface{}}
	used := expr.SetOf(append(slices.Clip(spec.Means), spec.Q)...)
	spec.Inputs = slices.Clip(spec.Inputs)
	for k, m := range q.Jumps {
		if !q.Steered(m) && !used.Meets(expr.SetOf(m.Gain, m.Paid, m.Share)) {
			continue
		}
		if r.after[m.Gain] = p.shared().after()[k]; !q.Steered(m) {
			r.given = append(r.given, moves.NewMean(q, m))
			spec.Inputs = append(spec.Inputs, expr.Varying(m.Means()...)...)
		}
	}
	r.Rule, err = moves.New(q, spec)
	return r, err
}

// A ruleWorker runs a jumpRule. It serves one goroutine.
type ruleWorker struct {
	*moves.Worker
	problem   *problem.Problem
	fields    []*moves.Interpolant // of the given jumps, and then of those that are steered
	averagers []*moves.Averager    // of the given ones
	gains     [][]float64
	in, later [][]float64
	times     []float64
}

func (r *jumpRule) worker() *ruleWorker {
	w := &ruleWorker{problem: r.policy.Problem, gains: Columns(len(r.given))}
	var steered []moves.Field
	for k, mean := range slices.Concat(r.given, r.Means) {
		if w.fields = append(w.fields, mean.Interpolant(r.policy.reader(r.after[mean.Move.Gain]))); k < len(r.given) {
			w.averagers = append(w.averagers, mean.Averager(r.how.Order))
		} else {
			steered = append(steered, w.fields[k])
		}
	}
	w.Worker = r.Worker(r.how, steered)
	return w
}

// inputs returns those of the rule at n points. It takes the spec's, the field at the points, and a moves.Interpolant's Tilt.
func (w *ruleWorker) inputs(n int, in [][]float64, own []float64, tilt [][]float64) [][]float64 {
	if len(w.fields) == 0 {
		return in
	}
	q := w.problem
	time := len(q.Regimes) + len(q.States)
	if w.later = append(w.later[:0], in[:time+1]...); q.Discrete && q.Horizon > 0 {
		w.times = w.times[:0]
		for _, t := range in[time][:n] {
			w.times = append(w.times, q.NextPeriod(t))
		}
		w.later[time] = w.times
	}
	for _, f := range w.fields {
		f.Bind(w.later, own)
		f.Tilt = tilt
	}
	w.in = append(w.in[:0], in...)
	for k, a := range w.averagers {
		a.Gain(w.gains[k], w.fields[k], moves.Ascending(n), in[:time+1])
		if w.in = append(w.in, w.gains[k], a.Paid); a.Move.Share.Op == expr.Var {
			w.in = append(w.in, a.Share)
		}
	}
	return w.in
}
