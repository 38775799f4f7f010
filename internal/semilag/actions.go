package semilag

import (
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A parameter is one coordinate of a player's actions. It runs from 0 to 1, or over the values of a finite action.
type parameter struct {
	variable *expr.Node
	lattice  []float64 // the values that are always tried
	spacing  float64   // between those; 0 if there are no others
	periodic bool
}

// A player chooses some of the parameters.
type player struct {
	first      int // the index of its first parameter
	parameters []parameter
	lattice    [][]float64 // every combination of theirs
}

// The sizes of lattices. An action that enters linearly is mostly best at an end.
const linearPoints, curvedPoints, circlePoints, radiusPoints = 3, 9, 12, 3

// mostCombinations limits a player's lattice.
const mostCombinations = 4096

// players parameterizes the actions. It returns the controller, the opponent, and each action variable as an expression.
func players(p *problem.Problem) (both [2]player, actions map[*expr.Node]*expr.Node) {
	actions = map[*expr.Node]*expr.Node{}
	count := 0
	for _, a := range p.Actions {
		who := &both[0]
		if a.Opponent {
			who = &both[1]
		}
		add := func(lattice []float64, spacing float64, periodic bool) *expr.Node {
			v := p.Graph.Var(fmt.Sprint("#parameter", count))
			who.parameters, count = append(who.parameters, parameter{v, lattice, spacing, periodic}), count+1
			return v
		}
		even := func(points int, periodic bool) *expr.Node {
			lattice, cells := make([]float64, points), points-1
			if periodic {
				cells++
			}
			for k := range lattice {
				lattice[k] = float64(k) / float64(cells)
			}
			return add(lattice, 1/float64(cells), periodic)
		}
		points := curvedPoints
		if linear(p, a) {
			points = linearPoints
		}
		switch {
		case a.Kind == gibbs.Finite:
			actions[a.Vars[0]] = add(a.Values, 0, false)
		case len(a.Vars) == 1:
			ends, share := gibbs.Bounds([]gibbs.Action{a})[a.Vars[0]], even(points, false)
			actions[a.Vars[0]] = ends[0].Add(ends[1].Sub(ends[0]).Mul(share))
		default: // spherical coordinates
			radius := p.Graph.Const(a.Radius)
			if points != linearPoints || p.Horizon > 0 || p.Running.Uses(expr.SetOf(a.Vars...)) || !(leastCost(p) > 0) || !p.Discount.Is(0) {
				radius = radius.Mul(even(radiusPoints, false)) // it may pay to go slowly
			}
			last := len(a.Vars) - 2
			for _, v := range a.Vars[:last] {
				angle := even(circlePoints/2+1, false).Scale(math.Pi)
				actions[v], radius = radius.Mul(expr.Apply(expr.Cos, angle)), radius.Mul(expr.Apply(expr.Sin, angle))
			}
			angle := even(circlePoints, true).Scale(2 * math.Pi)
			actions[a.Vars[last]], actions[a.Vars[last+1]] = radius.Mul(expr.Apply(expr.Cos, angle)), radius.Mul(expr.Apply(expr.Sin, angle))
		}
	}
	both[1].first = len(both[0].parameters)
	for k := range both {
		both[k].combine()
	}
	return both, actions
}

// linear reports whether the drift is linear in an action, and the running cost at most quadratic.
func linear(p *problem.Problem, a gibbs.Action) bool {
	own := expr.SetOf(a.Vars...)
	return !slices.ContainsFunc(a.Vars, func(v *expr.Node) bool {
		return p.Running.Diff(v).Diff(v).Uses(own) || slices.ContainsFunc(p.States, func(s problem.State) bool { return s.Drift.Diff(v).Uses(own) })
	})
}

// combine sets the lattice, or leaves it nil if it would be too large.
func (who *player) combine() {
	who.lattice = [][]float64{nil}
	for _, q := range who.parameters {
		if len(who.lattice)*len(q.lattice) > mostCombinations {
			who.lattice = nil
			return
		}
		var longer [][]float64
		for _, start := range who.lattice {
			for _, x := range q.lattice {
				longer = append(longer, append(slices.Clip(start), x))
			}
		}
		who.lattice = longer
	}
}

// move returns a value of the parameter moved by a distance, within its range.
func (q parameter) move(from, by float64) float64 {
	if q.periodic {
		return from + by
	}
	return min(max(from+by, 0), 1)
}
