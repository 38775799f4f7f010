package problem

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A Shear replaces one state of a correlated pair by itself less a multiple of the other, so that their noises are independent.
// A state whose range is from 0 to infinity, never reached, counts by its logarithm.
type Shear struct {
	State, Other int
	Slope        float64
}

func (s State) geometric() bool { return s.Range[0] == 0 && s.Ends[0].Kind == Open }

func (s State) flat() *expr.Node {
	if s.geometric() {
		return expr.Apply(expr.Log, s.Var)
	}
	return s.Var
}

// CanShear reports whether a state may be the one that a Shear replaces: it must range over the whole line.
func (s State) CanShear() bool {
	return s.Ends[1].Kind == Open && (s.geometric() || math.IsInf(s.Range[0], -1)) && s.Points == 0 && s.Cluster == nil
}

// FlatCovariance is Covariance for the states as a Shear counts them.
func (p *Problem) FlatCovariance(i, j int) *expr.Node {
	slope := func(s State) *expr.Node { return s.flat().Diff(s.Var) }
	return p.Covariance(i, j).Mul(slope(p.States[i])).Mul(slope(p.States[j]))
}

// Coordinate returns the new state as a function of the old ones.
func (h Shear) Coordinate(p *Problem) *expr.Node {
	return p.States[h.State].flat().Sub(p.States[h.Other].flat().Scale(h.Slope))
}

// Sheared returns the problem in the new state, which keeps the variable of the old one. The Slope must be the pair's flat
// covariance over the other's flat variance, and neither may be correlated with a third. The problem must have no actions,
// no curved domain and no wall.
func (p *Problem) Sheared(h Shear) *Problem {
	own, q := p.States[h.State], *p
	q.States, q.checks = slices.Clone(p.States), nil
	motions := 0
	for _, s := range p.States {
		for _, l := range s.Noise {
			motions = max(motions, l.Motion+1)
		}
	}
	z := h.Coordinate(p)
	drift := p.Formula(z).Local() // by Itô's formula
	variance := p.FlatCovariance(h.State, h.State).Sub(p.FlatCovariance(h.Other, h.Other).Scale(h.Slope * h.Slope))
	q.States[h.State] = State{
		Var: own.Var, Range: [2]float64{math.Inf(-1), math.Inf(1)}, Ends: [2]End{{Kind: Open}, {Kind: Open}}, Drift: drift,
		Noise: []Loading{{motions, expr.Apply(expr.Sqrt, variance.Max(p.Graph.Const(0)))}},
	}
	old := own.Var.Add(p.States[h.Other].flat().Scale(h.Slope))
	if own.geometric() {
		old = expr.Apply(expr.Exp, old)
	}
	substitute := expr.Substitution(map[*expr.Node]*expr.Node{own.Var: old})
	amounts := []**expr.Node{&q.Exit, &q.Terminal, &q.Stop, &q.OpponentStop}
	for i := range q.States {
		amounts = append(amounts, &q.States[i].Ends[0].Amount, &q.States[i].Ends[1].Amount)
	}
	for _, amount := range amounts {
		if *amount != nil {
			*amount = substitute(*amount)
		}
	}
	return q.Rewrite(func(_ Coefficient, n *expr.Node) *expr.Node { return substitute(n) })
}
