// Package refine runs a job on finer and finer grids, until its answer is good enough, and says how good that is.
package refine

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// Options say which grids to use, and for what.
type Options struct {
	Tol    float64     // the error wanted, as a share of the scale of each group of fields
	Points []int       // by state: fixes that axis if positive, ahead of the model's own choice
	Probes [][]float64 // where accuracy matters; without any, the starting law or else the whole domain
	Memory int64
	Held   int // how many fields the job holds beyond those of a solve, for the memory budget
	Pool   *par.Pool

	Soft  bool       // some policy will have a temperature above 0
	Prior *expr.Node // Z₀, or nil
	Exact bool       // Evaluate must reach any accuracy by itself, and not only inside Newton's method
	// Estimate allows a scheme that is not monotone, and so proves no gap, where that is more accurate.
	Estimate bool
	Faint    bool // some noise is known to be faint beside its drift, though not everywhere
	// Even, if positive, is the half width of a first box of even cells around 0. All states must be unbounded, and Estimate
	// is then a demand.
	Even  float64
	Law   bool         // the job finds a law
	Means []*expr.Node // whose statistics it finds, and whose growth the grids must follow
	Dates []float64    // on which a time step must end

	// Settled, if set, must also agree before refining stops. It sees the result so far, once for each grid.
	Settled func(*Result) bool

	Progress func(string)
}

// A Job computes fields on one grid. Run runs it on many.
type Job func(ctx context.Context, level Level) (*Outcome, error)

// An Outcome is what a Job found on one grid. Its Fields and Numbers must be the same in kind on every grid.
type Outcome struct {
	Fields  []grid.Field
	Numbers []Number
	Gap     float64          // the job's own error in the fields, which counts toward the error of group 1
	Proven  bool             // Gap is a bound
	Short   string           // why the job fell short, if it did
	Reason  shortfall.Reason // the kind of Short
	// Unseen holds the errors of group 1 that the job sees, and that the sequence of grids cannot. Finer grids remove them.
	Unseen map[SourceName]float64
	Extra  any // the job's own

	Chain *grid.Chain // if not nil, that of a Variant of the level, on which the fields were found
	Law   []float64   // if the job has found one
}

// A Number is a scalar that Tol covers on the given scale.
type Number struct {
	Value, Scale float64
	Name         string  // for messages; may be empty
	Unseen       float64 // as in an Outcome
	Tag          any     // the job's own
}

// A Level is one grid of a refinement.
type Level struct {
	Chain    *grid.Chain // the stationary equation, or that at time 0
	Guess    []float64   // the first slice of the first field on the grid before, as a value field of Chain; nil at first
	LawGuess []float64   // the only stationary law of a like problem on like nodes, or nil
	Slack    float64     // an absolute error small enough not to matter; 0 while the scale is unknown
	Fixed    bool        // this is the only grid: the answer is that of the discrete system
	Rough    bool        // the answer only chooses a box or a shape, or measures an error, and is never reported

	// These are as in evolve.Options.
	Trace    *evolve.Trace
	Terminal []float64

	run *refinement
}

// Tol returns that of the refinement.
func (l Level) Tol() float64 { return l.run.Tol }

// Probes returns the points where accuracy matters, as a column for each variable, and their distinct times.
func (l Level) Probes() (points [][]float64, times []float64) {
	return l.run.norm().points, l.run.times
}

// Variant returns the level of a problem that differs in its parameters, and shares the graph. The nodes and the time steps
// stay, but for following the ends and the dates. It starts from a value on another grid, which may be nil.
func (l Level) Variant(p *problem.Problem, from *grid.Grid, value []float64) (Level, error) {
	layout, own := l.Chain.Layout, l.Chain.Problem
	layout.Spacings = slices.Clone(layout.Spacings)
	for i, s := range p.States {
		layout.Spacings[i] = layout.Spacings[i].EndingAt(s.Range)
	}
	if p.Horizon == 0 {
		layout.Timeline, layout.Steps = axis.Timeline{}, 0
	} else if !layout.Timeline.Even {
		layout.Timeline = timeline(p, slices.DeleteFunc(slices.Clone(layout.Timeline.Dates), func(d axis.Date) bool {
			_, ok := own.DateAt(d.Time)
			return ok
		}))
	}
	run := *l.run
	run.Model, run.Progress, run.nudged = grid.New(p), nil, true
	g, err := run.Grid(layout, l.Chain.Options)
	if err != nil {
		return l, err
	}
	if !slices.Equal(g.Dims, l.Chain.Dims) {
		return l, fault.New("a parameter that varies must not change the number of values of a state")
	}
	if l.Chain, l.Guess, l.LawGuess, l.run = g.Chain(grid.Equation{}), nil, nil, &run; value != nil && p.Horizon == 0 {
		l.Guess = g.Inherited(from, from.Extended(value, grid.Pays).Slices[0])
	}
	return l, nil
}

// Coarser returns a rough level with the same box and time steps, and about that many nodes at most.
func (l Level) Coarser(nodes float64) (Level, error) {
	const fewestCells = 24
	layout := l.Chain.Layout
	layout.Cells, layout.Stride = slices.Clone(layout.Cells), 1
	for len(layout.Cells) > 0 && layout.Size(l.Chain.Problem) > nodes && slices.Max(layout.Cells) > fewestCells {
		layout.Cells[slices.Index(layout.Cells, slices.Max(layout.Cells))] /= 2
	}
	g, err := l.Chain.Model.Grid(layout, l.Chain.Options)
	if err == nil {
		l.Chain, l.Guess, l.Rough, l.Fixed = g.Chain(grid.Equation{}), nil, true, false
	}
	return l, err
}

// Twin returns the level of another problem with the same states, on the same nodes. It has no Guess.
func (l Level) Twin(m *grid.Model) (Level, error) {
	g, err := l.Chain.Twin(m)
	if err == nil {
		l.Chain, l.Guess = g.Chain(grid.Equation{}), nil
	}
	return l, err
}

// Optimum is evolve.Optimum on the level's grid.
func (l Level) Optimum(ctx context.Context, guess []float64, goal chain.Goal) (grid.Field, chain.Outcome, error) {
	o := evolve.Options{Goal: goal, Useful: usefulGap / slackShare * l.Slack, Progress: l.run.Progress, Trace: l.Trace, Terminal: l.Terminal}
	l.Trace.Reset()
	return evolve.Optimum(ctx, l.Chain.Grid, guess, o)
}

// Size returns the scale of a field of the level's grid, of which Tol is a share.
func (l Level) Size(field []float64, edge grid.Edge) float64 {
	return l.size(l.Chain.Extended(field, edge))
}

func (l Level) size(extended grid.Field) float64 {
	extended.Group = 1
	return l.run.norm().read(l.Chain.Mesh, &Outcome{Fields: []grid.Field{extended}}).scales[0]
}

// Mass returns a starting law on the nodes: the points in equal shares, or without any the model's start, or else
// an even spread.
func (l Level) Mass(points [][]float64) []float64 {
	const perNode, fewest, most = 4, 1 << 12, 1 << 20
	if len(points) == 0 {
		columns := l.run.scatter(min(max(perNode*l.Chain.Mesh.Size(), fewest), most))
		for k := range columns[0] {
			points = append(points, sample.Row(columns, k))
		}
	}
	return evolve.Deposit(l.Chain.Grid, points)
}

// Law returns the stationary law of a policy.
func (l Level) Law(ctx context.Context, p chain.Policy) (*evolve.Law, error) {
	var box coeff.Box
	for i := range l.run.States {
		box[i] = l.run.window(i)
	}
	return evolve.StationaryLaw(ctx, l.Chain.Grid, p, box, l.LawGuess)
}

// Worst returns the running node at which a field is greatest. Along an unbounded range it keeps to the nodes that the
// start and the probes span, or that lie next to them, because the cut distorts the others.
func (l Level) Worst(field []float64) int {
	c := l.Chain
	spans := make([][2]int, len(c.Axes))
	for i, a := range c.Axes {
		if spans[i] = [2]int{0, len(a.Nodes)}; c.States[i].Unbounded() {
			focus := l.run.focus(i)
			lo, _ := slices.BinarySearch(a.Nodes, focus[0])
			hi, _ := slices.BinarySearch(a.Nodes, focus[1])
			spans[i] = [2]int{min(lo, len(a.Nodes)-2), max(hi-1, lo)}
		}
	}
	worst, most := 0, math.Inf(-1)
	for node, x := range field {
		within := x > most && !c.Fixed[node]
		for i := 0; within && i < len(spans); i++ {
			k := c.Index(node, len(c.Regimes)+i)
			within = spans[i][0] <= k && k <= spans[i][1]
		}
		if within {
			worst, most = node, x
		}
	}
	return worst
}

// Carry returns the value of a neighboring problem as a first guess on this grid, node for node, or nil if the two
// grids differ in size. Where a parameter moves a boundary the nodes move with it, and so does the shape of the value.
// A line gets nil too: its own coarser grids cost next to nothing, and are the better guess.
func (l Level) Carry(from *Result) []float64 {
	if l.Chain.Direct() || from.Fields[0].Times != nil || !slices.Equal(from.Mesh.Dims(), l.Chain.Dims) {
		return nil
	}
	v := slices.Clone(from.Fields[0].Slices[0])
	l.Chain.Conform(v)
	return v
}
