package grid

import (
	"context"
	"math"
	"sync"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Chain is a problem on one grid. With a horizon it is one implicit time step at a time.
type Chain struct {
	model    *Model
	options  *Options
	layout   layout
	axes     []axis // by state
	mesh     *mesh.Mesh
	dims     []int
	strides  []int
	stencil  *stencil
	bands    [][]int
	steps    []int // from a node to the end of each direction's arms
	extremes *extremes
	first    scheme // for a batch that has not failed a trial

	tables    [][]float64 // see stencil.tables
	tableAxes []int

	*geometry
	system *linear.Grid // made on first use

	settings [settings]float64
	later    []float64   // the value one time step later
	last     [][]float64 // by action, as last chosen; only if the stencil is guided
	rounds   int         // of Improve, in this solve
	stopped  []float64   // the advantage of stopping, under the current policy

	mu      sync.Mutex // guards forms
	tallies []tally
	forms   map[variant]*form
	workers []*worker
}

func (m *Model) newChain(l layout, o *Options) (*Chain, error) {
	if err := m.afford(l, make([][]int, 2*len(m.States)), o); err != nil {
		return nil, err
	}
	c := &Chain{model: m, options: o, layout: l, forms: map[variant]*form{}, workers: make([]*worker, o.Pool.Workers())}
	var axes []mesh.Axis
	for _, r := range m.Regimes {
		axes, c.tables = append(axes, mesh.Axis{Nodes: r.Values, Discrete: true}), append(c.tables, r.Values)
	}
	for i, r := range l.rulers {
		a := r.axis(l.cells[i])
		c.axes, c.tables = append(c.axes, a), append(c.tables, a.nodes)
		axes = append(axes, mesh.Axis{Nodes: a.nodes, Period: a.period})
	}
	c.mesh = mesh.New(axes...)
	c.dims, c.strides = c.mesh.Dims(), c.mesh.Strides()
	c.stencil, c.extremes = m.stencil(l, c.axes), m.extremesOver(boxOf(c.axes))
	c.bands = c.stencil.offsets()
	if err := m.afford(l, c.bands, o); err != nil {
		return nil, err
	}
	c.steps = make([]int, 2*len(c.stencil.directions))
	for band := range c.steps {
		for axis, x := range c.bands[band] {
			c.steps[band] += x * c.strides[axis]
		}
	}
	for _, a := range c.axes {
		if c.tables = append(c.tables, a.inverse); a.arm[0] != nil {
			c.tables = append(c.tables, a.arm[:]...)
		}
	}
	for _, j := range c.stencil.jumps {
		c.tables = append(c.tables, j.rates)
	}
	_, c.tableAxes = c.stencil.tables()
	c.first = c.firstScheme()
	c.settings[setReach], c.settings[setKeep] = l.reach, 1
	for i := 0; c.stencil.guided && i < len(m.Actions); i++ {
		c.last = append(c.last, vec.Make[float64](c.mesh.Size()))
	}
	if m.Stop != nil {
		c.stopped = vec.Make[float64](c.mesh.Size())
	}
	return c, c.survey()
}

// firstScheme picks central differences if they are monotone throughout, and a trial of them if they can be anywhere.
func (c *Chain) firstScheme() scheme {
	if c.stencil.guided {
		return upwind
	}
	first := central
	if len(c.model.blocks) > 0 || c.layout.excess {
		first = trial
	}
	actions := expr.SetOf(c.model.ActionVars()...)
	for i, a := range c.axes {
		if d := c.stencil.directions[i]; d.diffusion.Is(0) && d.drift.Uses(actions) {
			return upwind
		}
		for k, inverse := range a.inverse {
			longest := 1.0
			if a.arm[0] != nil {
				longest = max(a.arm[0][k], a.arm[1][k])
			}
			if !(c.extremes.speed[i]*longest <= c.extremes.variance[i]*inverse) {
				first = trial
			}
		}
	}
	return first
}

// Twin returns the chain of another problem with the same states, on the same nodes.
func (c *Chain) Twin(m *Model) (*Chain, error) { return m.newChain(c.layout, c.options) }

// Mesh returns the nodes.
func (c *Chain) Mesh() *mesh.Mesh { return c.mesh }

// Running reports for each node whether the process runs there.
func (c *Chain) Running() []bool {
	running := make([]bool, len(c.fixed))
	for i, fixed := range c.fixed {
		running[i] = !fixed
	}
	return running
}

// Point returns the variables at a node, at the chain's present time.
func (c *Chain) Point(node int) []float64 {
	point := make([]float64, len(c.dims)+1)
	for axis := range c.dims {
		point[axis] = c.tables[axis][c.index(node, axis)]
	}
	point[len(c.dims)] = c.settings[setTime]
	return point
}

// index returns a node's place along one axis.
func (c *Chain) index(node, axis int) int { return node / c.strides[axis] % c.dims[axis] }

// Describe names a node.
func (c *Chain) Describe(node int) string { return c.model.Describe(c.Point(node)) }

// Start returns a value field that is 0 wherever the process runs.
func (c *Chain) Start() []float64 {
	v := vec.Make[float64](c.mesh.Size())
	c.payExits(v)
	return v
}

// Evaluate adds (-L^π)⁻¹b to x.
func (c *Chain) Evaluate(ctx context.Context, x, b []float64, how chain.Accuracy) (float64, error) {
	stats, err := c.system.Solve(ctx, x, b, linear.Options{Tol: how.Tol, Transpose: how.Transpose})
	return stats.Change, err
}

// Floors returns bounds that hold for every node and action.
func (c *Chain) Floors() chain.Floors {
	f := chain.Floors{Discount: c.extremes.discount + c.settings[setStep], Cost: c.extremes.cost, Exit: c.leastExit}
	if len(c.dims) == 0 {
		f.Discount = 1
	}
	if c.grows {
		f.Discount = math.Inf(-1)
	}
	if c.priced || c.model.Stop != nil || c.model.Horizon > 0 {
		f.Cost = math.Inf(-1)
	}
	return f
}

// shape describes the chain's matrix.
func (c *Chain) shape() linear.Shape {
	s := c.model.shape(c.layout, c.bands, c.options.Exact)
	s.Fixed, s.Links = c.fixed, c.links
	return s
}

func (m *Model) shape(l layout, bands [][]int, exact bool) linear.Shape {
	s := linear.Shape{Dims: l.dims(m.Problem), Regimes: len(m.Regimes), Offsets: bands, Exact: exact}
	s.Periodic = make([]bool, len(s.Dims))
	for i, r := range l.rulers {
		s.Periodic[len(m.Regimes)+i] = r.periodic
	}
	return s
}
