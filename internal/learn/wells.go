package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// The search for wells.
const (
	mostWells      = 8
	mostObjectives = 16 // that are descended
	wellSteps      = 60 // of that descent
	wellSpread     = 8  // in scales: how far from the starts it begins
)

// withIdleActions returns an expression with each action as near to 0 as it can be.
func withIdleActions(p *problem.Problem, n *expr.Node) *expr.Node {
	idle := map[*expr.Node]*expr.Node{}
	for x, ends := range gibbs.Bounds(p.Actions) {
		idle[x] = ends[0].Max(ends[1].Min(p.Graph.Const(0)))
	}
	return expr.Substitution(idle)(n)
}

// findWells returns points, apart from the starts, at which the running or the terminal cost is less than anywhere near those.
func (t *trainer) findWells() (wells [][]float64) {
	p, states := t.p, expr.SetOf(pointVars(t.p)[:t.states]...)
	if len(p.Actions) == 0 {
		return nil
	}
	for _, cost := range []*expr.Node{withIdleActions(p, p.Running), p.Terminal, p.Stop} {
		if cost == nil || !cost.Uses(states) {
			continue
		}
		// A narrow well has no slope far away, but the exponent or the condition that shapes it has.
		objectives := []*expr.Node{cost}
		expr.Walk(func(n *expr.Node) {
			switch {
			case !n.Uses(states):
			case n.Op == expr.Exp:
				objectives = append(objectives, n.Args[0].Neg())
			case n.Op == expr.Less || n.Op == expr.LessEqual:
				objectives = append(objectives, n.Args[0].Sub(n.Args[1]))
			}
		}, cost)
		usual, _ := vec.Range(t.evaluate(t.seen, cost)[0])
		for _, objective := range objectives[:min(len(objectives), mostObjectives)] {
			floors := t.descendFromAfar(objective)
			for j, depth := range t.evaluate(floors, cost)[0] {
				known := func(well []float64) bool { return t.squaredDistance(well, floors[j]) < 1 }
				if depth < usual && len(wells) < mostWells && !slices.ContainsFunc(wells, known) && !slices.ContainsFunc(t.testPoints, known) {
					wells = append(wells, floors[j])
				}
			}
		}
	}
	return wells
}

// descendFromAfar returns the local minima of an expression that steepest descent finds from points far around the starts.
func (t *trainer) descendFromAfar(objective *expr.Node) (minima [][]float64) {
	const longer, shorter, settled = 1.5, 0.5, 1e-2 // factors for a step's length, and the length in scales at which it has arrived
	outputs := []*expr.Node{objective}
	for _, s := range t.p.States {
		outputs = append(outputs, objective.Diff(s.Var))
	}
	machine := expr.Compile(expr.Varying(pointVars(t.p)...), outputs).Machine()
	points, lengths := pick(t.rng, t.seen, nn.Block), slices.Repeat([]float64{1}, nn.Block)
	for j, point := range points {
		if far := t.jitter(t.rng, point, wellSpread*t.rng.Float64()); t.inBox(far) {
			points[j] = far
		}
	}
	for range wellSteps {
		out, trials := machine.Run(nn.Block, t.load(points)), make([][]float64, nn.Block)
		heights, slope := slices.Clone(out[0]), make([]float64, t.states)
		for j, point := range points {
			for i, a := range t.axes {
				slope[i] = out[1+i][j] * a.length(point[i])
			}
			trials[j] = slices.Clone(point)
			by := lengths[j] / math.Sqrt(vec.Dot(slope, slope))
			for i, a := range t.axes {
				trials[j][i] = a.from(a.to(point[i]) - by*slope[i]*a.scale)
			}
		}
		for j, height := range machine.Run(nn.Block, t.load(trials))[0] {
			if height < heights[j] && t.inBox(trials[j]) {
				points[j], lengths[j] = trials[j], longer*lengths[j]
			} else {
				lengths[j] *= shorter
			}
		}
	}
	for j, point := range points {
		if lengths[j] < settled && t.near(point, visitReach*wellSpread) {
			minima = append(minima, point)
		}
	}
	return t.inside(minima)
}

// squaredDistance returns that of two points, in scales.
func (d *domain) squaredDistance(x, y []float64) (sum float64) {
	for i, a := range d.axes {
		sum += math.Pow((a.to(x[i])-a.to(y[i]))/a.scale, 2)
	}
	return sum
}
