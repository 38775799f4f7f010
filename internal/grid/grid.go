// Package grid assembles a diffusion on one grid as a controlled Markov chain. A static problem is a grid of one node.
package grid

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/farfield"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/stencil"
	"github.com/lehr-solver/lehr/internal/vec"
)

// MaxStates is the most continuous states that a grid takes.
const MaxStates = coeff.MaxStates

// A Model is a problem with what has been compiled for it so far. It is safe for concurrent use.
type Model struct {
	*coeff.Reader
	far      func() *farfield.Conditions
	stencils func() *stencil.Family
	singular func() bool
	moves    func() (*compiledMoves, error)
	windows  sync.Map // from the windows of a Layout to the Model within them
}

// New returns the Model of p. It does no work until a grid is asked for.
func New(p *problem.Problem) *Model {
	m := &Model{Reader: &coeff.Reader{Problem: p}}
	m.far = sync.OnceValue(func() *farfield.Conditions { return farfield.Choose(m.Reader) })
	m.stencils = sync.OnceValue(func() *stencil.Family { return stencil.NewFamily(m.far()) })
	m.singular = sync.OnceValue(func() bool { return len(p.States) > 1 && slices.ContainsFunc(p.Actions, m.isSingular) })
	m.moves = sync.OnceValues(func() (*compiledMoves, error) { return compileMoves(p) })
	return m
}

// within returns the model with its unbounded integers cut to some windows, which may be nil.
func (m *Model) within(windows [][2]float64) *Model {
	if !slices.ContainsFunc(m.Regimes, problem.Regime.Unbounded) || windows == nil {
		return m
	}
	key := fmt.Sprint(windows)
	known, ok := m.windows.Load(key)
	if !ok {
		known, _ = m.windows.LoadOrStore(key, New(m.Within(windows)))
	}
	return known.(*Model)
}

// isSingular reports whether an unbounded action moves a state and is paid for in proportion, so that it is best at its cut.
func (m *Model) isSingular(a gibbs.Action) bool {
	v, moves := a.Vars[0], false
	linear := func(n *expr.Node) bool { return !n.Diff(v).Uses(v.Vars()) }
	for i, s := range m.States {
		if moves = moves || s.Drift.Uses(v.Vars()); !linear(s.Drift) || m.Covariance(i, i).Uses(v.Vars()) {
			return false
		}
	}
	return coeff.Unbounded(a) && moves && linear(m.Running)
}

// Far returns the conditions at the model's open ends.
func (m *Model) Far() *farfield.Conditions { return m.far() }

// Correlated returns the groups of states whose noises are correlated.
func (m *Model) Correlated() [][]int { return m.stencils().Blocks }

// Ending says how the process can come to an end, or returns "" if it cannot.
func (m *Model) Ending() string {
	exits := func(s problem.State) bool { return s.Ends[0].Kind == problem.Exit || s.Ends[1].Kind == problem.Exit }
	switch {
	case m.Horizon > 0:
		return "it ends at the horizon"
	case len(m.Stops()) > 0:
		return "it ends when it is stopped"
	case m.Inside != nil || slices.ContainsFunc(m.States, exits) || m.EndsByMove():
		return "it ends at an exit"
	}
	return ""
}

// Settles reports whether the process can have a stationary law: it never ends, or newcomers replace those who do.
func (m *Model) Settles() bool { return m.Ending() == "" || m.Renewed && m.Horizon == 0 }

// A Layout fixes one grid.
type Layout struct {
	Spacings      []axis.Spacing
	Cells         []int
	Timeline      axis.Timeline
	Steps         int     // in time, before any are added for dates
	Stride        int     // divides the cells and the steps; see axis.Spacing.Axis
	Reach         float64 // where an unbounded action is cut, as a multiple of 1 + Σ|x|
	Averaged      bool    // jumps in the coefficients are averaged over cells; not so on a grid that was asked for
	Cross         bool    // as in a stencil.Request; only with no curved domain
	Antidiffusive bool    // as in a stencil.Request
	Steady        *Steady // only if it is Antidiffusive, and with no horizon
	Excess        bool    // as in a stencil.Request
	Pilot         *Grid   // if set, its last actions show which offsets correlated noise needs

	Windows     [][2]float64 // by regime: the first and last value of an unbounded integer; nil if there is none
	Order       int          // of the rules for shocks
	ImpulseRate float64      // at which impulses are made
	Listed      bool         // as in a moves.Resolution
	Precision   float64      // likewise
}

// Dims returns the number of nodes on each axis of the mesh: the regimes, and then the states.
func (l Layout) Dims(p *problem.Problem) []int {
	var dims []int
	for i, r := range p.Regimes {
		if dims = append(dims, len(r.Values)); r.Unbounded() && l.Windows != nil {
			dims[i] = int(l.Windows[i][1]-l.Windows[i][0]) + 1
		}
	}
	for i, s := range l.Spacings {
		if s.Periodic {
			dims = append(dims, l.Cells[i])
		} else {
			dims = append(dims, l.Cells[i]+1)
		}
	}
	return dims
}

// Size returns the number of nodes, which may be too large for an int.
func (l Layout) Size(p *problem.Problem) float64 {
	size := 1.0
	for _, n := range l.Dims(p) {
		size *= float64(n)
	}
	return size
}

// Times returns those of the time steps, from the horizon back to 0. Without a horizon there are none.
func (l Layout) Times() []axis.Date {
	if l.Steps == 0 {
		return nil
	}
	return l.Timeline.Steps(l.Steps, l.Stride)
}

// Options say what a grid will be used for.
type Options struct {
	Pool   *par.Pool
	Memory int64
	Held   int        // how many fields the caller holds beyond those of a solve, for the memory budget
	Times  []float64  // distinct; around each, a result keeps every other time step
	Prior  *expr.Node // Z₀, or nil
	Traced bool       // the caller keeps the value after every time step
	Exact  bool       // Evaluate must reach any accuracy by itself, and not only inside Newton's method
	// LaxFriedrichs allows that scheme, which spares a first guess the kinks of upwinding. They make a Gibbs policy,
	// or a long list of actions, dear.
	LaxFriedrichs bool
}

// A Grid is a problem on one set of nodes, with room for one policy. It is not safe for concurrent use.
type Grid struct {
	*geometry.Geometry // at the time of the latest Chain
	Model              *Model
	Layout             Layout
	Options            Options
	Stencil            *stencil.Stencil
	Limits             *coeff.Bounds // over the box

	correction
	movesState
	sign    float64 // see valueSign
	tables  []stencil.Table
	first   stencil.Scheme   // for a batch that has not failed a trial
	schemes []stencil.Scheme // by batch

	// The current policy.
	system  *linear.Grid // made on first use
	last    [][]float64  // by action; only once a kernel Recalls
	stopped []float64    // the advantage of stopping
	search  chain.Search
	rare    bool // it takes very long to end, or the policy on the grid before did
	growing bool // some row's discount is negative

	ctx     context.Context // see StopWith; nil if none
	mu      sync.Mutex      // guards forms
	forms   map[stencil.Variant]*form
	tallies []tally
	workers []*worker
}

// Grid lays out the model's nodes. It refuses a grid that would not fit the memory with a TooLarge.
func (m *Model) Grid(l Layout, o Options) (*Grid, error) {
	if err := m.afford(l, make([][]int, 2*len(m.States)), o); err != nil {
		return nil, err
	}
	m = m.within(l.Windows)
	compiled, err := m.moves()
	if err != nil {
		return nil, err
	}
	g := &Grid{movesState: movesState{compiledMoves: compiled}, Model: m, Layout: l, Options: o, forms: map[stencil.Variant]*form{}, workers: make([]*worker, o.Pool.Workers())}
	request := stencil.Request{Averaged: l.Averaged, Cross: l.Cross, Antidiffusive: l.Antidiffusive, Excess: l.Excess}
	var box coeff.Box
	for i, s := range l.Spacings {
		request.Axes = append(request.Axes, s.Axis(l.Cells[i], max(l.Stride, 1)))
		box[i] = request.Axes[i].Range()
	}
	if l.Pilot != nil {
		request.Likely = l.Pilot.lastAction
	}
	g.Stencil, g.Limits = m.stencils().Stencil(request), m.Bounds(box)
	bands := g.Stencil.Bands()
	if err := m.afford(l, bands, o); err != nil {
		return nil, err
	}
	g.tables, g.first = g.Stencil.Tables(request.Axes), g.Stencil.FirstScheme(request, g.Limits)
	if o.LaxFriedrichs && g.first != stencil.Central && g.boundedPeclet() {
		g.first = stencil.LaxFriedrichs
	}
	lattice := geometry.NewLattice(m.Reader, m.far(), o.Pool, request.Axes, bands, g.Stencil.Directions())
	if m.Stop != nil {
		g.stopped = vec.Make[float64](lattice.Mesh.Size())
	}
	start, err := geometry.New(lattice, 0)
	if err != nil {
		return nil, err
	}
	g.use(start)
	g.sign = g.valueSign()
	g.startCorrection(box)
	if g.Stencil.Surrogate {
		g.recall()
	}
	return g, nil
}

// boundedPeclet reports whether all drifts are bounded, and no state is without noise.
func (g *Grid) boundedPeclet() bool {
	for i, speed := range g.Limits.Speed {
		if !coeff.Finite(speed / max(g.Limits.Variance[i], 0)) {
			return false
		}
	}
	return true
}

// MoveTo sets the time at which the domain and the boundary amounts are read.
func (g *Grid) MoveTo(t float64) error {
	moved, err := g.Geometry.MoveTo(t)
	if err == nil && moved != g.Geometry {
		g.use(moved)
	}
	return err
}

func (g *Grid) use(nodes *geometry.Geometry) {
	g.Geometry, g.system, g.schemes = nodes, nil, slices.Repeat([]stencil.Scheme{g.first}, len(nodes.Batches))
	g.startMoves()
}

// Release lets go of the memory that only solving needs, the current policy's matrix included.
func (g *Grid) Release() {
	g.system = nil
	clear(g.workers)
	g.startMoves()
}

// Twin returns the grid of another problem with the same states, on the same nodes.
func (g *Grid) Twin(m *Model) (*Grid, error) { return m.Grid(g.Layout, g.Options) }

// Central reports whether central differences are monotone for every node and action.
func (g *Grid) Central() bool { return g.first == stencil.Central }

// Stopping returns the gain from stopping at each node under the current policy, or nil if the model has no `stop`.
func (g *Grid) Stopping() []float64 { return g.stopped }

// Searched implements chain.Searcher.
func (g *Grid) Searched() chain.Search { return g.search }

// StopWith makes Improve give up as soon as ctx ends, even in the midst of a slow rule, until the result is called.
func (g *Grid) StopWith(ctx context.Context) (release func()) {
	before := g.ctx
	g.ctx = ctx
	return func() { g.ctx = before }
}

// Middle returns the node in the middle of the first box.
func (g *Grid) Middle() (node int) {
	for k, n := range g.Dims {
		place := n / 2
		if k >= len(g.Regimes) {
			core := g.Axes[k-len(g.Regimes)].Core
			place = (core[0] + core[1]) / 2
		}
		node += place * g.Strides[k]
	}
	return node
}

// Smoothing reports that each state has a noise of its own, which never vanishes and which no action controls.
// Every value then has a continuous gradient, and a policy depends on no higher derivative.
func (g *Grid) Smoothing() bool {
	actions := expr.SetOf(g.ActionVars()...)
	for i, least := range g.Limits.Variance {
		if !(least > 0) || g.Covariance(i, i).Uses(actions) {
			return false
		}
	}
	return len(g.Model.Correlated()) == 0
}
