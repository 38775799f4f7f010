package grid

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// MaxStates is the most continuous states that a grid takes.
const MaxStates = 4

// A Model is a problem with what has been compiled for it so far. It is safe for concurrent use.
type Model struct {
	*problem.Problem

	once   sync.Once
	plain  map[bool]*stencil // by layout.smooth; serves every grid if no noises are correlated
	blocks [][]int

	// transient means that nothing is discounted and a path may run off for good at a finite cost, never to pay an exit.
	// A cut then ends the process for nothing, because reflection would bring every such path back.
	transient bool

	stencils sync.Map // of correlated noise, by their weights
	programs sync.Map // from *expr.Node to its *expr.Program over a point
	extremes sync.Map // from a box to its *extremes
}

// New returns the Model of p.
func New(p *problem.Problem) *Model { return &Model{Problem: p} }

// stencil returns the stencil for a grid.
func (m *Model) stencil(l layout, axes []axis) *stencil {
	m.once.Do(func() {
		m.plain = map[bool]*stencil{false: newStencil(m.Problem, l.rulers), true: newStencil(softened(m.Problem), l.rulers)}
		m.blocks = correlatedBlocks(m.Problem)
		if m.Horizon == 0 && m.Discount.Is(0) && slices.ContainsFunc(m.States, problem.State.Unbounded) {
			var box box
			for i, s := range m.States {
				box[i] = s.Range
			}
			m.transient = !(m.extremesOver(box).cost > 0)
		}
	})
	if len(m.blocks) == 0 {
		return m.plain[l.smooth]
	}
	s := newStencil(m.plain[l.smooth].Problem, l.rulers)
	for _, block := range m.blocks {
		s.correlate(block, axes, l)
	}
	// Grids often share a stencil, and then need not compile it again.
	key := fmt.Sprint(s.capped)
	for _, d := range s.directions {
		key += fmt.Sprintf(" %v %p %p", d.offset, d.diffusion, d.drift)
	}
	known, _ := m.stencils.LoadOrStore(key, s)
	return known.(*stencil)
}

// machine returns an evaluator of n, whose inputs are the variables of a point.
func (m *Model) machine(n *expr.Node) *expr.Machine {
	program, ok := m.programs.Load(n)
	if !ok {
		program, _ = m.programs.LoadOrStore(n, expr.Compile(expr.Varying(m.Vars()...), []*expr.Node{n}))
	}
	return program.(*expr.Program).Machine()
}

// at evaluates n at points, given as one column for each variable.
func (m *Model) at(n *expr.Node, points [][]float64) []float64 {
	return runAll(m.machine(n), points, 1)[0]
}

// extremes are bounds on the coefficients over a box and all actions, by interval arithmetic.
type extremes struct {
	discount, cost  float64   // least
	variance, speed []float64 // by state: the least σ², and the greatest |drift|
}

// A box is a range for each state.
type box [MaxStates][2]float64

func boxOf(axes []axis) (b box) {
	for i, a := range axes {
		b[i] = [2]float64{a.nodes[0], max(a.nodes[len(a.nodes)-1], a.nodes[0]+a.period)}
	}
	return b
}

func (m *Model) extremesOver(box box) *extremes {
	if e, ok := m.extremes.Load(box); ok {
		return e.(*extremes)
	}
	g := m.Graph
	ranges := map[*expr.Node][2]*expr.Node{m.Time: {g.Const(0), g.Const(m.Horizon)}}
	for i, s := range m.States {
		ranges[s.Var] = [2]*expr.Node{g.Const(box[i][0]), g.Const(box[i][1])}
	}
	for _, r := range m.Regimes {
		lo, hi := math.Inf(1), math.Inf(-1)
		for _, x := range r.Values {
			lo, hi = min(lo, x), max(hi, x)
		}
		ranges[r.Var] = [2]*expr.Node{g.Const(lo), g.Const(hi)}
	}
	bounds := gibbs.Bounds(m.Actions)
	least := func(n *expr.Node) float64 {
		lo, _ := expr.Enclose(n, bounds)
		if lo, _ = expr.Enclose(lo, ranges); lo.Op == expr.Const && !math.IsNaN(lo.Value) {
			return lo.Value
		}
		return math.Inf(-1)
	}
	e := &extremes{discount: least(m.Discount), cost: least(m.Running)}
	for i, s := range m.States {
		e.variance = append(e.variance, least(m.Covariance(i, i)))
		e.speed = append(e.speed, max(-least(s.Drift), -least(s.Drift.Neg())))
	}
	m.extremes.Store(box, e)
	return e
}

// Explain turns the news that a value is infinite into a fault in the model's own terms. Other errors pass through.
func (m *Model) Explain(err error) error {
	infinite, ok := errors.AsType[*chain.Infinite](err)
	if !ok || fault.Is(err) {
		return err
	}
	return m.Fault("running", "the value is not finite at %s: the process can run on forever, "+
		"and the discount is too small to keep the total bounded", infinite.Where)
}

// explainNaN names the expression that is not a finite number at a point, for some available action.
func (m *Model) explainNaN(point []float64) error {
	if err := m.Problem.Explain(point, nil); err != nil {
		return err
	}
	const tries = 64
	columns := make([][]float64, len(point))
	for i, x := range point {
		columns[i] = make([]float64, tries)
		for k := range tries {
			columns[i][k] = x
		}
	}
	actions := newSpreader(tries).actions(m.Actions, m.Vars(), columns)
	for k := range tries {
		if err := m.Problem.Explain(point, row(actions, k)); err != nil {
			return err
		}
	}
	return m.Fault("running", "no action has a finite cost at %s", m.Describe(point))
}

// row returns entry k of each column.
func row(columns [][]float64, k int) []float64 {
	entries := make([]float64, len(columns))
	for i, column := range columns {
		entries[i] = column[k]
	}
	return entries
}
