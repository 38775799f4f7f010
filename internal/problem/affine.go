package problem

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/expr"
)

// An Affine is a change of all continuous states, from x = Origin + Axes·y to y = Inverse·(x - Origin).
type Affine struct {
	Origin        []float64
	Axes, Inverse *mat.Dense
}

// Mapped returns the problem in the new states, which keep the variables of the old ones and range over the whole line.
// Ends are left out, so the caller must see to it that they do not matter. The problem must have no horizon, no regimes,
// no stopping, no curved domain and no wall.
func (p *Problem) Mapped(m Affine) *Problem {
	combine := func(weights []float64, term func(j int) *expr.Node) *expr.Node {
		sum := p.Graph.Const(0)
		for j, w := range weights {
			sum = sum.Add(term(j).Scale(w))
		}
		return sum
	}
	q, old := *p, map[*expr.Node]*expr.Node{}
	q.States, q.Actions, q.Exit, q.checks = make([]State, len(p.States)), slices.Clone(p.Actions), nil, nil
	var motions []int
	for i, s := range p.States {
		old[s.Var] = combine(m.Axes.RawRowView(i), func(j int) *expr.Node { return p.States[j].Var }).Plus(m.Origin[i])
		for _, l := range s.Noise {
			motions = append(motions, l.Motion)
		}
	}
	slices.Sort(motions)
	motions = slices.Compact(motions)
	for i, s := range p.States {
		row := m.Inverse.RawRowView(i)
		q.States[i] = State{
			Var: s.Var, Range: [2]float64{math.Inf(-1), math.Inf(1)}, Ends: [2]End{{Kind: Open}, {Kind: Open}}, Controlled: true,
			Drift: combine(row, func(j int) *expr.Node { return p.States[j].Drift }),
		}
		for _, motion := range motions {
			q.States[i].Noise = append(q.States[i].Noise, Loading{motion, combine(row, func(j int) *expr.Node {
				if k := slices.IndexFunc(p.States[j].Noise, func(l Loading) bool { return l.Motion == motion }); k >= 0 {
					return p.States[j].Noise[k].Size
				}
				return p.Graph.Const(0)
			})})
		}
	}
	substitute := expr.Substitution(old)
	for i := range q.Actions {
		if a := &q.Actions[i]; a.Lo != nil {
			a.Lo, a.Hi = substitute(a.Lo), substitute(a.Hi)
		}
	}
	return q.Rewrite(func(_ Coefficient, n *expr.Node) *expr.Node { return substitute(n) })
}

// Independent returns the problem with a noise of its own for each state, of the same variance. That changes nothing if the
// states' covariances are 0.
func (p *Problem) Independent() *Problem {
	const rounding = 1e-12 // of a variance, as a share of their sum
	q, total := *p, 0.0
	q.States = slices.Clone(p.States)
	for i := range q.States {
		total += p.Covariance(i, i).Value
	}
	for i := range q.States {
		q.States[i].Noise = nil
		if variance := p.Covariance(i, i).Value; variance > rounding*total {
			q.States[i].Noise = []Loading{{i, p.Graph.Const(math.Sqrt(variance))}}
		}
	}
	return &q
}
