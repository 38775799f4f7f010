package export

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// maxCombinations is the most combinations of finite actions that the C code tries. Beyond it the actions are tabulated.
const maxCombinations = 1 << 20

// A grid is what the template of a model's file reads.
type grid struct {
	*File
	*problem.Problem
	Policy  *policy.Policy
	Formula *policy.Formula // nil if all actions come from tables
	Network *network        // nil on a grid
	Tables  *tables         // nil if none does

	Axes         []axis // laid out as a point, so the time is last
	Coordinates  []coordinate
	ActionNames  []string
	ActionOrder  []int
	Derivatives  []derivative
	Digits       []digit
	Combinations int
	Unanimous    float64
}

type axis struct {
	mesh.Axis
	policy.Span
	Stride int
}

// A coordinate is an entry of the caller's state.
type coordinate struct {
	Name, Range string
	Axis        int
}

// A derivative is an input of the Formula: that of the value along the axes First and Second, each -1 if absent.
type derivative struct {
	Input, First, Second int
	Signed               bool
}

// A digit is one finite action in the number of a combination.
type digit struct {
	gibbs.Action
	Input, Stride int
}

func (f *File) newGrid(s *backend.ModelSolution) (*grid, error) {
	p := s.Policy.Problem
	if len(p.Impulses)+len(p.Events) > 0 {
		return nil, fault.New("a policy with [impulses] or [events] cannot be exported yet, for the C function has no place for their choices")
	}
	g := &grid{File: f, Problem: p, Policy: s.Policy, ActionOrder: backend.InOrder(p.ActionNames), Unanimous: policy.Unanimous}
	g.ActionNames, _ = backend.ActionColumns(p, make([][]float64, len(g.ActionOrder)))
	return g, nil
}

func (f *File) ofGrid(ctx context.Context, pool *par.Pool, s *backend.ModelSolution) error {
	p, surface := s.Policy.Problem, s.Policy.Grid()
	g, err := f.newGrid(s)
	if err != nil {
		return err
	}
	axes := append(slices.Clip(surface.Mesh.Axes), surface.TimeAxis())
	if g.Policy.Table() != nil && surface.Times != nil {
		axes[len(axes)-1] = mesh.Axis{Nodes: surface.Times}
	}
	g.layOut(axes, append(slices.Clip(surface.Mesh.Strides()), surface.Mesh.Size()), s.Model.Coordinates())
	fields := 1
	if t := s.Policy.Table(); t != nil {
		fields += len(t.Actions)
	} else if err := g.readFormula(); err != nil {
		return err
	}
	if p.Stop != nil {
		fields++
	}
	fits := func(fields int) error {
		return checkSize(fields*len(surface.Slices)*surface.Mesh.Size(), "; solve with a larger Options.Tol or fewer Options.Points")
	}
	if err := fits(fields); err != nil {
		return err
	}
	f.write = g.write
	if len(g.ActionOrder) == 0 || g.closed() || s.Policy.Table() != nil {
		return nil
	}
	trial, err := g.sample(ctx, pool)
	if err != nil || g.unconstrained() && !slices.Contains(trial.known, 0) {
		return err
	}
	if err := fits(fields + len(g.ActionOrder)); err != nil {
		return err
	}
	if g.Tables, err = g.tabulate(ctx, pool); err != nil {
		return err
	}
	f.Differences = g.measure(trial)
	return nil
}

func (g *grid) layOut(axes []mesh.Axis, strides []int, names []string) {
	for k, span := range g.Policy.Spans() {
		g.Axes = append(g.Axes, axis{axes[k], span, strides[k]})
	}
	for i, k := range append(backend.InOrder(g.StateNames), len(g.Axes)-1)[:len(names)] {
		a := g.Axes[k]
		c := coordinate{Name: names[i], Range: fmt.Sprintf("from %.9g to %.9g", a.Lo, a.Hi), Axis: k}
		if a.Discrete {
			c.Range = fmt.Sprintf("one of %.9g", a.Values)
		} else if a.Periodic {
			c.Range += ", periodic"
		}
		g.Coordinates = append(g.Coordinates, c)
	}
}

// readFormula sets the Formula and its inputs, if it holds anywhere.
func (g *grid) readFormula() error {
	// The C code takes the least cost over the finite actions, which would not be that of a game.
	if len(g.ActionOrder) == 0 || g.Opposed() && slices.ContainsFunc(g.Actions, func(a gibbs.Action) bool { return a.Kind == gibbs.Finite }) {
		return nil
	}
	f, err := g.Policy.Formula()
	if errors.Is(err, policy.ErrNoFormula) {
		return nil
	} else if err != nil {
		return err
	}
	h := f.Hamiltonian
	g.Combinations = 1
	for i, a := range slices.Backward(f.Finite) { // the last varies fastest, so ties go as in lehr
		g.Digits = append(g.Digits, digit{a, len(h.Vars) + i, g.Combinations})
		if g.Combinations *= len(a.Values); g.Combinations > maxCombinations {
			return nil
		}
	}
	if f.Free.Known.Is(0) {
		return nil
	}
	g.Formula = f
	gridded, _ := g.Policy.Value.(policy.Gridded)
	used, first := expr.SetOf(slices.Concat(g.outputs(f.Free), g.outputs(f.Held))...), len(g.Regimes)
	pairs := [][2]int{{-1, -1}}
	for i := range g.States {
		pairs = append(pairs, [2]int{first + i, -1})
	}
	for _, pair := range h.Pairs {
		pairs = append(pairs, [2]int{first + pair[0], first + pair[1]})
	}
	for k, along := range pairs {
		if input := len(g.Axes) + k; h.Vars[input].Uses(used) {
			signed := gridded.Signed && along[0] >= 0 && (along[1] < 0 || along[1] == along[0])
			g.Derivatives = append(g.Derivatives, derivative{input, along[0], along[1], signed})
		}
	}
	return nil
}

// Signed reports whether some derivative keeps its sign.
func (g *grid) Signed() bool {
	return slices.ContainsFunc(g.Derivatives, func(d derivative) bool { return d.Signed })
}

// outputs lays out a choice as the C code reads it.
func (g *grid) outputs(c policy.Choice) []*expr.Node {
	if c.Known == nil || c.Known.Is(0) {
		return []*expr.Node{g.Graph.Const(0)}
	}
	return append([]*expr.Node{c.Known, c.Violation, c.Cost}, c.Actions...)
}

// closed reports whether the Formula holds everywhere.
func (g *grid) closed() bool {
	f := g.Formula
	return f != nil && f.Free.Known.Is(1) && (f.OnFace == nil || f.Held.Known.Is(1))
}

// unconstrained reports whether every action is free on the whole line, as in a regulator. The Formula then fails only
// where Q has no minimum, and no table could help.
func (g *grid) unconstrained() bool {
	return g.Formula != nil && g.Formula.OnFace == nil && !slices.ContainsFunc(g.Actions, func(a gibbs.Action) bool {
		return a.Kind != gibbs.Normal && (a.Kind != gibbs.Interval || !a.Lo.Is(math.Inf(-1)) || !a.Hi.Is(math.Inf(1)))
	})
}

// reported returns the actions as eval gives them: infinite where they lie at the far cut of an unbounded range.
func (g *grid) reported() (actions []*expr.Node) {
	spec := gibbs.Spec{Actions: g.Actions, Q: g.Running}
	for _, v := range g.ActionVars() {
		actions = append(actions, spec.Uncut(v))
	}
	return actions
}

// Unbounded reports whether an action can be infinite.
func (g *grid) Unbounded() bool {
	return !g.Policy.Soft() && !slices.Equal(g.reported(), g.ActionVars())
}

// typed is the relative error of a number that was rounded to seven digits. Like eval, the C code forgives a regime's value
// and a point on a curved boundary that much.
const typed = 5e-7

// Typed is typed, for the template.
func (*grid) Typed() float64 { return typed }

// inside is the condition that a point is in a curved domain and outside the wall, or on an edge to rounding.
func (g *grid) inside() *expr.Node {
	level, zero := g.Clearance(), g.Graph.Const(0)
	nearby := level
	for _, s := range g.States {
		nearby = nearby.Add(level.Diff(s.Var).Mul(s.Var).Abs().Scale(typed))
	}
	return g.Free().Max(expr.Apply(expr.LessEqual, zero, level)).Max(expr.Apply(expr.LessEqual, zero, nearby))
}

// name returns one of the file's names, which may have a number.
func (g *grid) name(suffix string, k ...int) string {
	if len(k) > 0 {
		suffix += strconv.Itoa(k[0])
	}
	return g.Prefix + "_" + suffix
}

func (g *grid) write(p *printer) {
	name := g.name
	g.fill(p, "grid.c.tmpl", "head", g)
	var states []string
	for _, c := range g.Coordinates {
		states = append(states, c.Name)
	}
	p.texts(name("state_names"), states)
	p.texts(name("action_names"), g.ActionNames)
	for k, a := range g.Axes {
		p.numbers(name("nodes", k), a.Nodes)
	}
	g.writeSurface(p)
	vars, valuation, stopping := g.Policy.Valuation()
	p.function(name("valuation"), vars, valuation)
	if stopping != nil {
		p.numbers(name("stopping"), stopping.Slices...)
	}
	if g.Inside != nil || g.Wall != nil {
		p.function(name("inside"), g.Vars(), []*expr.Node{g.inside()})
	}
	if g.Policy.Table() != nil {
		g.writeTable(p)
		return
	}
	if f := g.Formula; f != nil {
		for k, d := range g.Digits {
			if p.numbers(name("finite", k), d.Values); g.Policy.Temperature > 0 && d.Weights != nil {
				p.numbers(name("weights", k), d.Weights)
			}
		}
		p.function(name("free"), f.Vars, g.outputs(f.Free))
		if f.OnFace != nil {
			p.function(name("held"), f.Vars, g.outputs(f.Held))
			p.function(name("on_face"), g.Vars(), []*expr.Node{f.OnFace})
		}
	}
	if g.Tables != nil {
		for k, table := range g.Tables.actions {
			p.numbers(name("table", k), table.Slices...)
		}
		p.function(name("confine"), slices.Concat(g.Vars(), g.ActionVars()), policy.Confined(g.Problem))
	}
	if g.Unbounded() {
		p.function(name("uncut"), slices.Concat(g.Vars(), g.ActionVars()), g.reported())
	}
	g.fill(p, "interpolate.c.tmpl", "locate", g)
	if g.Network == nil {
		g.fill(p, "interpolate.c.tmpl", "read", g)
	}
	g.fill(p, "grid.c.tmpl", "admit", g)
	g.fill(p, "grid.c.tmpl", "body", g)
}
