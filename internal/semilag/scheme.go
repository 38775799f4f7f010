package semilag

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
)

// A scheme is a problem compiled for one box.
type scheme struct {
	*problem.Problem
	box        box
	players    [2]player // the controller and the opponent
	parameters []*expr.Node
	actions    func(*expr.Node) *expr.Node // puts the parameters in place of the actions
	speed      float64                     // at which the fastest action typically crosses the box

	step    *expr.Program // of a point, the parameters and a length; see the out constants
	choice  *expr.Program // the actions, of a point and the parameters
	payoffs *expr.Program // of a point: Stop, OpponentStop and Terminal
	exits   *expr.Tape    // of a point: Exit, and the amount of each end of each state
}

// The outputs of a step. Three columns for each state follow: see scheme.column.
const (
	outCost     = iota // paid along the step, discounted to its start
	outDecay           // the discount factor over the step
	outDuration        // of the step
	outMoved           // the distance covered, as a share of the box
	outBeyond          // positive if the step ends beyond an end that it may not just stay on
	outStop            // what each player could stop for at the end,
	outOpponentStop
	outMiddleStop // and halfway, with all that was paid until then
	outMiddleOpponentStop
	outTerminal
	outStates
)

// The columns of a state in the outputs of a step.
const (
	atEnd    = iota // not yet wrapped or clamped
	atMiddle        // likewise
	asShare         // at the end, within the box
)

func (c *scheme) column(kind, state int) int { return outStates + kind*len(c.States) + state }

const (
	// slowShare is the share of the typical speed below which a step gets no longer in time, and so shorter in space.
	slowShare = 0.5
	// roughSubsteps is the number of Runge-Kutta steps in one of the scheme, where a coefficient jumps.
	roughSubsteps = 4
	// nudge is the share of a step by which times are moved into it, so that a jump at a date is read on the right side.
	nudge = 1e-9
	// overshoot is the share of a side by which a step may pass an end by rounding.
	overshoot = 1e-12
)

func leastCost(p *problem.Problem) float64 {
	r := &coeff.Reader{Problem: p}
	return r.Bounds(r.Ranges()).Cost
}

func newScheme(p *problem.Problem, b box, rough bool) *scheme {
	c := &scheme{Problem: p, box: b}
	var actions map[*expr.Node]*expr.Node
	c.players, actions = players(p)
	c.actions = expr.Substitution(actions)
	for _, q := range slices.Concat(c.players[0].parameters, c.players[1].parameters) {
		c.parameters = append(c.parameters, q.variable)
	}
	c.measureSpeed()
	inputs, length := slices.Concat(p.Vars(), c.parameters), p.Graph.Var("#length")
	substeps := 1
	if rough {
		substeps = roughSubsteps
	}
	c.step = expr.Compile(expr.Varying(append(inputs, length)...), c.stepOutputs(length, substeps))
	var chosen []*expr.Node
	for _, v := range p.ActionVars() {
		chosen = append(chosen, c.actions(v))
	}
	c.choice = expr.Compile(expr.Varying(inputs...), chosen)
	c.payoffs = expr.Compile(expr.Varying(p.Vars()...), c.stops(func(n *expr.Node) *expr.Node { return n }))
	exits := []*expr.Node{c.orElse(p.Exit, 0)}
	for _, s := range p.States {
		for _, end := range s.Ends {
			if end.Amount == nil {
				end.Amount = p.Exit
			}
			exits = append(exits, c.orElse(end.Amount, 0))
		}
	}
	for k, amount := range exits {
		exits[k] = p.OrStop(amount)
	}
	c.exits = expr.NewTape(p.Vars(), exits)
	return c
}

func (c *scheme) orElse(n *expr.Node, x float64) *expr.Node {
	if n == nil {
		return c.Graph.Const(x)
	}
	return n
}

// stops returns Stop, OpponentStop and Terminal at a point. An amount that the model lacks is one that nobody takes.
func (c *scheme) stops(at func(*expr.Node) *expr.Node) []*expr.Node {
	return []*expr.Node{at(c.orElse(c.Stop, infinite)), at(c.orElse(c.OpponentStop, -infinite)), at(c.orElse(c.Terminal, 0))}
}

// pace returns the speed of the state under the actions, in shares of a bounded side.
func (c *scheme) pace() *expr.Node {
	fastest := c.Graph.Const(0)
	for i, s := range c.States {
		_, slope := c.box[i].shareOf(s.Var)
		fastest = fastest.Max(c.actions(s.Drift).Mul(slope).Abs().Scale(c.box[i].weight()))
	}
	return fastest
}

func (c *scheme) measureSpeed() {
	const points, tries = 64, 16
	draw := sample.NewSequence(points)
	var columns [][]float64
	for _, a := range c.box {
		columns = append(columns, draw.Next())
		for k, share := range columns[len(columns)-1] {
			columns[len(columns)-1][k] = a.at(share)
		}
	}
	columns = append(columns, draw.Between(0, c.Horizon))
	fastest, machine := make([]float64, points), expr.Compile(expr.Varying(slices.Concat(c.Vars(), c.parameters)...), []*expr.Node{c.pace()}).Machine()
	for range tries {
		in := slices.Clip(columns)
		for _, q := range slices.Concat(c.players[0].parameters, c.players[1].parameters) {
			in = append(in, draw.Apart().Pick(q.lattice))
			draw.Next()
		}
		for k, x := range machine.Run(points, in)[0][:points] {
			if coeff.Finite(x) {
				fastest[k] = max(fastest[k], x)
			}
		}
	}
	slices.Sort(fastest)
	if c.speed = fastest[points/2]; c.speed == 0 {
		c.speed = max(fastest[points-1], 1)
	}
}

// at returns the function that reads an expression at some states, which it first confines to the box, and at a time.
func (c *scheme) at(states []*expr.Node, time *expr.Node) func(*expr.Node) *expr.Node {
	values := map[*expr.Node]*expr.Node{}
	for i, s := range c.States {
		values[s.Var] = c.box[i].confine(s, states[i])
	}
	if c.Horizon > 0 {
		values[c.Time] = time
	}
	moved := expr.Substitution(values)
	return func(n *expr.Node) *expr.Node { return moved(c.actions(n)) }
}

// stepOutputs follows the path under constant parameters by the classical Runge-Kutta method. With a horizon the length is a
// time. Otherwise it is about the distance to cover, as a share of a bounded side.
func (c *scheme) stepOutputs(length *expr.Node, substeps int) []*expr.Node {
	g, d, duration := c.Graph, len(c.States), length
	if c.Horizon == 0 {
		duration = length.Div(c.pace().Max(g.Const(slowShare * c.speed)))
	}
	// The path is the states, the cost so far, and the integral of the discount.
	decay := func(y []*expr.Node) *expr.Node { return expr.Apply(expr.Exp, y[d+1].Neg()) }
	at := func(y []*expr.Node, share float64) func(*expr.Node) *expr.Node {
		return c.at(y, c.Time.Add(duration.Scale(share)))
	}
	slope := func(y []*expr.Node, share float64) (rates []*expr.Node) {
		read := at(y, min(max(share, nudge), 1-nudge))
		for _, s := range c.States {
			rates = append(rates, read(s.Drift))
		}
		return append(rates, read(c.Running).Mul(decay(y)), read(c.Discount))
	}
	h := duration.Scale(1 / float64(substeps))
	combine := func(y []*expr.Node, weights []float64, rates ...[]*expr.Node) []*expr.Node {
		out := slices.Clone(y)
		for i := range out {
			total := g.Const(0)
			for k, weight := range weights {
				total = total.Add(rates[k][i].Scale(weight))
			}
			if rates[0][i] == rates[len(rates)-1][i] && rates[0][i] == rates[len(rates)/2][i] && len(rates) == 4 {
				total = rates[0][i].Scale(weights[0] + weights[1] + weights[2] + weights[3])
			}
			out[i] = out[i].Add(h.Mul(total))
		}
		return out
	}
	start := slices.Concat(c.Vars()[:d], []*expr.Node{g.Const(0), g.Const(0)})
	y, middle := start, start
	for k := range substeps {
		share := func(within float64) float64 { return (float64(k) + within) / float64(substeps) }
		k1 := slope(y, share(0))
		k2 := slope(combine(y, []float64{0.5}, k1), share(0.5))
		k3 := slope(combine(y, []float64{0.5}, k2), share(0.5))
		k4 := slope(combine(y, []float64{1}, k3), share(1))
		if substeps == 1 { // the method's dense output, of third order
			middle = combine(y, []float64{5.0 / 24, 1.0 / 6, 1.0 / 6, -1.0 / 24}, k1, k2, k3, k4)
		} else if 2*k == substeps {
			middle = y
		}
		y = combine(y, []float64{1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6}, k1, k2, k3, k4)
	}
	out := make([]*expr.Node, outStates+3*d)
	out[outCost], out[outDecay], out[outDuration], out[outMoved] = y[d], decay(y), duration, g.Const(0)
	last, halfway := c.stops(at(y, 1)), c.stops(at(middle, 0.5))
	out[outStop], out[outOpponentStop], out[outTerminal] = last[0], last[1], last[2]
	for k, stop := range []*expr.Node{c.Stop, c.OpponentStop} {
		if out[outMiddleStop+k] = halfway[k]; stop != nil {
			out[outMiddleStop+k] = middle[d].Add(decay(middle).Mul(halfway[k]))
		}
	}
	for i, s := range c.States {
		share, _ := c.box[i].shareOf(c.box[i].confine(s, y[i]))
		_, slope := c.box[i].shareOf(s.Var)
		out[c.column(atEnd, i)], out[c.column(atMiddle, i)], out[c.column(asShare, i)] = y[i], middle[i], share
		out[outMoved] = out[outMoved].Max(y[i].Sub(s.Var).Mul(slope).Abs().Scale(c.box[i].weight()))
	}
	out[outBeyond] = c.beyond(y, duration, at(start, 0), at(middle, 0.5), at(y, 1))
	return out
}

// beyond returns how far a step passes an exit, or passes a constrained end by more than it must. Every action does so much
// where even the best has an outward drift, and the state then stays on the end. It always does at a cut, and in a
// corner into which it is forced, for there one action may not be the best for both ends. An opponent could pick either.
func (c *scheme) beyond(end []*expr.Node, duration *expr.Node, along ...func(*expr.Node) *expr.Node) *expr.Node {
	zero := c.Graph.Const(0)
	most, excess, faces, strained := zero, zero, zero, zero
	for i, s := range c.States {
		for side, kind := range s.Ends {
			passed := end[i].Plus(-s.Range[side]).Scale(float64(2*side - 1))
			switch {
			case kind.Kind == problem.Exit:
				most = most.Max(passed)
			case kind.Kind == problem.Constrain && len(c.Face(i, side).Limits) > 0:
				least, _ := expr.Enclose(c.Face(i, side).Limits[0], gibbs.Bounds(c.Actions))
				forced := zero
				for _, at := range along {
					forced = forced.Max(at(least))
				}
				excess = excess.Max(passed.Sub(forced.Mul(duration)).Plus(-overshoot * (c.box[i].ends[1] - c.box[i].ends[0])))
				faces, strained = faces.Add(zero.Less(passed)), strained.Add(zero.Less(passed.Min(forced)))
			}
		}
	}
	if !c.Opposed() {
		strained = strained.Mul(faces.Plus(-1))
	}
	return most.Max(zero.Less(strained).If(zero, excess))
}
