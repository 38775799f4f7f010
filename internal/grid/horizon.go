package grid

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// keptSlices is about how many times a result holds, however many steps were taken.
const keptSlices = 32

// clock returns the time after k of n steps back from the horizon. Steps start short and lengthen, because after a
// kink or with stopping the value is smooth in the root of the time that is left.
func (m *Model) clock(k, n int) float64 {
	share := float64(k) / float64(n)
	return m.Horizon * (1 - share*share)
}

// moveTo makes the chain the implicit step that finds the value at time t from the value later, a duration after it.
func (c *Chain) moveTo(t, duration float64, later []float64) error {
	c.settings[setTime], c.settings[setStep], c.later = t, 1/duration, later
	c.rounds = 0
	clock := c.model.Time.Vars()
	switch {
	case c.model.Inside != nil && c.model.Inside.Uses(clock):
		return c.survey()
	case slices.ContainsFunc(c.sites, func(s *sites) bool { return s.amount.Uses(clock) }):
		return c.price()
	}
	return nil
}

// A march is a run of implicit Euler steps. It is monotone, so the gaps of its steps add up to a proven gap.
type march struct {
	now, before, spare []float64
	time, duration     float64 // of now, and of the step that led to it
	out                chain.Outcome
	doubt              float64 // the plain sum of the steps' gaps
}

// stepBack solves a problem with a horizon. It marches with the layout's steps and with half as many, and
// extrapolates, which makes the result second order in time.
func (c *Chain) stepBack(ctx context.Context, goal chain.Goal) (Field, chain.Outcome, error) {
	steps, horizon := c.layout.steps, c.model.Horizon
	terminal, err := c.terminal()
	if err != nil {
		return Field{}, chain.Outcome{}, err
	}
	var fine, coarse march
	for _, m := range []*march{&fine, &coarse} {
		m.now, m.before, m.spare = slices.Clone(terminal), slices.Clone(terminal), slices.Clone(terminal)
		m.time, m.out.Proven = horizon, true
	}
	// Each step gets its share of the gap, less what a negative discount will make of it.
	parts := float64(steps) * min(math.Exp(max(-c.extremes.discount*horizon, 0)), 1e4)
	goal.Gap, goal.Share = goal.Gap/parts, goal.Share/parts
	field := Field{Times: []float64{horizon}, Slices: [][]float64{terminal}, Group: 1}
	var solver chain.Solver
	for k := 1; k <= steps; k++ {
		t := c.model.clock(k, steps)
		if k%2 == 0 {
			err = coarse.step(ctx, c, &solver, t, goal)
		}
		if err == nil {
			err = fine.step(ctx, c, &solver, t, goal)
		}
		if err != nil {
			return Field{}, chain.Outcome{}, err
		}
		if k%2 == 0 && c.keeps(k, steps) {
			slice := vec.Make[float64](len(terminal))
			vec.Axpy(slice, 2, fine.now)
			vec.Axpy(slice, -1, coarse.now)
			field.Times, field.Slices = append(field.Times, t), append(field.Slices, slice)
		}
		if report := c.options.Progress; report != nil && len(terminal) > 1<<13 {
			report(fmt.Sprintf("%s points, time step %d of %d", spell(c.dims), k, steps))
		}
	}
	slices.Reverse(field.Times)
	slices.Reverse(field.Slices)
	fine.out.Stalled = fine.out.Stalled || coarse.out.Stalled
	// The proof must hold at the far cuts too. If that makes it useless, it gives way to an estimate at the probes.
	if size := c.Size(fine.now, Pays); fine.out.Gap > 0.1*c.options.Tol*size && slices.ContainsFunc(c.model.States, problem.State.Unbounded) {
		if fine.out.Gap, fine.out.Proven = fine.doubt, false; fine.out.Stalled {
			fine.out.Gap *= min(1, 100*size/vec.Largest(fine.now)) // rounding is in proportion to the value
		}
	}
	return field, fine.out, nil
}

// keeps reports whether the result holds the time after step k: an even selection, and those around each probe.
func (c *Chain) keeps(k, steps int) bool {
	every := 2 * max(1, steps/(2*keptSlices))
	if k%every == 0 || k == steps {
		return true
	}
	times := map[float64]bool{}
	for _, probe := range c.options.Probes {
		if t := probe[len(probe)-1]; t > 0 && len(times) < keptSlices/4 {
			times[t] = true
			if math.Abs(float64(steps)*math.Sqrt(1-t/c.model.Horizon)-float64(k)) <= 4 {
				return true
			}
		}
	}
	return false
}

func (m *march) step(ctx context.Context, c *Chain, solver *chain.Solver, t float64, goal chain.Goal) error {
	duration := m.time - t
	if err := c.moveTo(t, duration, m.now); err != nil {
		return err
	}
	next := m.spare
	copy(next, m.now)
	if m.duration > 0 {
		trend := min(duration/m.duration, 1.5)
		vec.Axpy(next, trend, m.now)
		vec.Axpy(next, -trend, m.before)
	}
	c.conform(next)
	out, err := solver.Solve(ctx, c, next, goal)
	if err != nil {
		return err
	}
	// A step passes on the error that it inherits, shrunk or swollen by the discount.
	growth := 1 + c.extremes.discount*duration
	if growth <= 0 {
		growth, out.Proven = 1, false
	}
	m.out = chain.Outcome{
		Gap: m.out.Gap/growth + out.Gap, Proven: m.out.Proven && out.Proven,
		Steps: m.out.Steps + out.Steps, Stalled: m.out.Stalled || out.Stalled,
	}
	m.doubt += out.Gap
	c.extend(next, Pays) // a domain that moves takes in nodes from outside
	m.now, m.before, m.spare, m.time, m.duration = next, m.now, m.before, t, duration
	return nil
}

// terminal returns the value at the horizon. Beside a kink or a jump a node takes the payoff's mean under its hat
// function. Otherwise the error would depend on where the kink falls between nodes, and could not be extrapolated.
func (c *Chain) terminal() ([]float64, error) {
	if err := c.moveTo(c.model.Horizon, math.Inf(1), nil); err != nil {
		return nil, err
	}
	payoff := c.model.Terminal
	if c.model.Stop != nil {
		payoff = payoff.Min(c.model.Stop)
	}
	v := vec.Make[float64](c.mesh.Size())
	c.scan(payoff, func(first int, values []float64) { copy(v[first:], values) })
	for node, x := range v {
		if !finite(x) && !c.fixed[node] {
			return nil, c.model.explainNaN(c.Point(node))
		}
	}
	c.smooth(v, payoff)
	c.conform(v)
	c.extend(v, Pays)
	return v, nil
}

// branches returns a number that changes wherever n changes from one smooth piece to another.
func branches(n *expr.Node) *expr.Node {
	code, weight := n.Graph().Const(0), 1.0
	expr.Walk(func(m *expr.Node) {
		var piece *expr.Node
		switch m.Op {
		case expr.Min, expr.Max, expr.Less, expr.LessEqual:
			piece = expr.Apply(expr.Sign, m.Args[0].Sub(m.Args[1]))
		case expr.Abs, expr.Sign:
			piece = expr.Apply(expr.Sign, m.Args[0])
		case expr.Floor:
			piece = m
		default:
			return
		}
		weight += math.Phi
		code = code.Add(piece.Scale(math.Log(weight)))
	}, n)
	return code
}

func (c *Chain) smooth(v []float64, payoff *expr.Node) {
	code := branches(payoff)
	if code.Op == expr.Const || len(c.axes) == 0 {
		return
	}
	pieces := vec.Make[float64](len(v))
	c.scan(code, func(first int, values []float64) { copy(pieces[first:], values) })
	var rough []int
	for node, fixed := range c.fixed {
		for band := 0; band < 2*len(c.axes) && !fixed; band++ {
			if next := c.neighbor(node, band); next >= 0 && pieces[next] != pieces[node] {
				rough = append(rough, node)
				break
			}
		}
	}
	// Opposite points in pairs make the mean of a linear payoff exact.
	half := []int{0, 8192, 1024, 256, 64}[len(c.axes)]
	draw := newSpreader(half)
	shifts := make([][]float64, len(c.axes))
	for i, state := range c.model.States {
		if payoff.Uses(state.Var.Vars()) {
			shifts[i] = draw.between(0, 2)
		}
	}
	c.options.Pool.For(len(rough), 64, func(_, first, end int) {
		machine, columns := c.model.machine(payoff), c.columns(2*half)
		for _, node := range rough[first:end] {
			c.hatPoints(columns, node, shifts)
			total := 0.0
			for _, x := range runAll(machine, columns, 1)[0] {
				total += x
			}
			if finite(total) {
				v[node] = total / float64(2*half)
			}
		}
	})
}

// hatPoints spreads points around a node with the density of a hat function, from shifts that are even over (0, 2).
func (c *Chain) hatPoints(columns [][]float64, node int, shifts [][]float64) {
	for axis := range c.dims {
		i, state := c.index(node, axis), axis-len(c.model.Regimes)
		vec.Fill(columns[axis], c.tables[axis][i])
		if state < 0 || c.axes[state].period == 0 && (i == 0 || i == c.dims[axis]-1) {
			continue
		}
		step := 1 / c.axes[state].inverseAt(i)
		for k, u := range shifts[state] {
			shift := step * math.Copysign(1-math.Sqrt(1-math.Abs(u-1)), u-1)
			columns[axis][2*k] += shift
			columns[axis][2*k+1] -= shift
		}
	}
}
