package paths

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A table holds the fields at the centers of many small cells, and a path uses those of the cell that it is in.
// Nothing is interpolated, so finite actions and angles stay what they are. The cost of so coarse a policy is of second order
// in the cells' width, and is counted in the bias along with the time step's.
type table struct {
	index  *expr.Program // from a point and its regimes' index, its row
	rows   []float64
	width  int // of a row: the fields, padded for vec.Gather
	fields int
}

// A partition cuts one coordinate into cells.
type partition struct {
	centers []float64
	cell    *expr.Node
}

// newTable tabulates the fields in about that many cells, or in fewer by a factor of coarsening along each coordinate.
func newTable(ctx context.Context, pool *par.Pool, d *dynamics, cells int, coarsening float64) (*table, error) {
	p := d.problem
	var axes []mesh.Axis
	budget, clock := float64(cells), partition{[]float64{0}, p.Graph.Const(0)}
	for _, r := range p.Regimes {
		axes = append(axes, mesh.Axis{Nodes: r.Values})
		budget /= float64(len(r.Values))
	}
	if p.Discrete && p.Horizon > 0 {
		clock = partition{centersOf(0, p.Horizon, int(p.Horizon), math.Floor), expr.Apply(expr.Floor, p.Time.Plus(0.5)).Min(p.Graph.Const(p.Horizon - 1))}
		budget /= p.Horizon
	} else if p.Horizon > 0 {
		const timeCoarsening = 3 // a policy varies less in time than along a state
		n := max(1, math.Pow(budget, 1/float64(len(p.States)+1))/timeCoarsening)
		budget /= n
		clock = partitionTime(p, int(math.Ceil(n/coarsening)))
	}
	partitions := []partition{clock}
	for i := range p.States {
		n := math.Pow(budget, 1/float64(len(p.States))) / coarsening
		partitions = append(partitions, partitionState(d.policy, i, int(math.Ceil(n))))
	}
	t := &table{fields: len(d.fields), width: len(d.fields) + len(d.fields)%2}
	regime := p.Graph.Var("#regime")
	row := p.Graph.Const(0)
	if len(p.Regimes) > 0 {
		row = regime
	}
	for _, r := range partitions {
		axes, row = append(axes, mesh.Axis{Nodes: r.centers}), row.Scale(float64(len(r.centers))).Add(r.cell)
	}
	t.index = expr.Compile(expr.Varying(append(p.Vars(), regime)...), []*expr.Node{row})
	centers := mesh.New(axes...)
	t.tabulate(ctx, pool, d, centers, len(clock.centers))
	t.fillGaps(centers, len(p.Regimes)+1)
	return t, ctx.Err()
}

// cellOf returns which of n equal cells of [lo, hi] holds u. If u can leave that range, it gets the nearest.
func cellOf(u *expr.Node, lo, hi float64, n int, leaves bool) *expr.Node {
	const margin = 1e-3 // of a cell, so that rounding at the ends stays inside
	g, perUnit := u.Graph(), (float64(n)-2*margin)/(hi-lo)
	place := u.Scale(perUnit).Plus(margin - lo*perUnit)
	if leaves {
		place = place.Max(g.Const(0)).Min(g.Const(float64(n - 1)))
	}
	return expr.Apply(expr.Floor, place)
}

func centersOf(lo, hi float64, n int, inverse func(float64) float64) []float64 {
	centers := make([]float64, n)
	for j := range centers {
		centers[j] = inverse(lo + (hi-lo)*(float64(j)+0.5)/float64(n))
	}
	return centers
}

// partitionTime makes cells that are equal in √(horizon - t).
func partitionTime(p *problem.Problem, n int) partition {
	root, left := math.Sqrt(p.Horizon), expr.Apply(expr.Sqrt, p.Time.Neg().Plus(p.Horizon).Max(p.Graph.Const(0)))
	return partition{centersOf(0, root, n, func(u float64) float64 { return p.Horizon - u*u }), cellOf(left, 0, root, n, false)}
}

// partitionState makes cells that crowd where the value's own nodes do. A constrained end is a cell by itself.
func partitionState(p *policy.Policy, state, n int) partition {
	const crowded = 0.25 // nodes that gather within this share of the box get crowded cells too
	s, box := p.Problem.States[state], p.Box(state)
	nodes := append([]float64(nil), p.Grid().Mesh.Axes[len(p.Problem.Regimes)+state].Nodes...)
	u, undo := s.Var, func(u float64) float64 { return u }
	if s.Log {
		u, undo = expr.Apply(expr.Log, u), math.Exp
		vec.Log(nodes, nodes)
	}
	inverse := undo
	if center, scale := mesh.NewLocator(mesh.Axis{Nodes: nodes}).Focus(); scale < crowded*(nodes[len(nodes)-1]-nodes[0]) {
		away := u.Plus(-center).Scale(0.5 / scale)
		u = expr.Apply(expr.Sign, away).Mul(expr.Apply(expr.Log, away.Abs().Plus(1)))
		inverse = func(u float64) float64 { return undo(center + 2*scale*math.Copysign(math.Expm1(math.Abs(u)), u)) }
	}
	lo, hi := u.Eval(map[*expr.Node]float64{s.Var: box[0]}), u.Eval(map[*expr.Node]float64{s.Var: box[1]})
	r := partition{centersOf(lo, hi, n, inverse), cellOf(u, lo, hi, n, box != s.Range)}
	for _, f := range p.Problem.Faces() {
		switch {
		case f.State != state:
		case f.Side == 0:
			r = partition{append([]float64{box[0]}, r.centers...), r.cell.Add(expr.Apply(expr.Not, s.Reached(0)))}
		default:
			r = partition{append(r.centers, box[1]), r.cell.Add(s.Reached(1))}
		}
	}
	return r
}

func (t *table) tabulate(ctx context.Context, pool *par.Pool, d *dynamics, centers *mesh.Mesh, timeCells int) {
	t.rows = vec.Make[float64](centers.Size() * t.width)
	type worker struct {
		source          *ruleSource
		columns, points [][]float64
	}
	workers := make([]worker, pool.Workers())
	pool.For(centers.Size(), expr.Block, func(k, lo, hi int) {
		w, regimes := &workers[k], len(d.problem.Regimes)
		if ctx.Err() != nil {
			return
		}
		if w.source == nil {
			// In the table, time comes before the states: paths that began together then stay in one part of it.
			w.source, w.columns = d.ruleSource(), policy.Columns(len(centers.Axes))
			w.source.worker.AlongLines()
			w.points = append(append(append(w.points, w.columns[:regimes]...), w.columns[regimes+1:]...), w.columns[regimes])
		}
		centers.Coordinates(w.columns, lo, hi-lo)
		for f, column := range w.source.fill(hi-lo, w.points, nil) {
			for i, x := range column[:hi-lo] {
				t.rows[(lo+i)*t.width+f] = x
			}
		}
		if d.margin != nil && d.problem.Stepped() {
			t.delayStopping(w.source, w.points, lo, hi, timeCells)
		}
	})
}

// delayStopping lets a cell stop only if it still would at the end of its time. Where the stopping region shrinks as time
// passes, the value leaves Stop at an angle, and stopping just outside the region would be a loss of first order.
func (t *table) delayStopping(s *ruleSource, points [][]float64, lo, hi, timeCells int) {
	horizon, times := s.problem.Horizon, points[len(points)-1][:hi-lo]
	half := math.Sqrt(horizon) / float64(2*timeCells)
	for i, time := range times {
		times[i] = horizon - math.Pow(max(math.Sqrt(horizon-time)-half, half), 2)
	}
	s.valuer.Run(hi-lo, points)
	for i, later := range s.valuer.Margin() {
		if margin := &t.rows[(lo+i)*t.width+t.fields-1]; later > *margin {
			*margin = later
		}
	}
}

// fillGaps gives a cell with no finite fields those of a neighbor. Its center can lie outside a domain that a corner of it is in.
func (t *table) fillGaps(centers *mesh.Mesh, firstState int) {
	row := func(cell int) []float64 { return t.rows[cell*t.width:][:t.width] }
	isFinite := func(cell int) bool { return math.Abs(sum(row(cell))) < math.Inf(1) }
	var gaps []int
	for cell := range centers.Size() {
		if !isFinite(cell) {
			gaps = append(gaps, cell)
		}
	}
	for k := firstState; k < len(centers.Axes); k++ {
		stride, n := centers.Strides()[k], centers.Dims()[k]
		var copies [][2]int
		for _, cell := range gaps {
			switch at := cell / stride % n; {
			case isFinite(cell):
			case at > 0 && isFinite(cell-stride):
				copies = append(copies, [2]int{cell, cell - stride})
			case at < n-1 && isFinite(cell+stride):
				copies = append(copies, [2]int{cell, cell + stride})
			}
		}
		for _, c := range copies {
			copy(row(c[0]), row(c[1]))
		}
	}
}

// A tableSource looks fields up.
type tableSource struct {
	*table
	machine *expr.Machine
	in, out [][]float64
}

func (t *table) source() *tableSource {
	return &tableSource{table: t, machine: t.index.Machine(), out: policy.Columns(t.width)}
}

func (s *tableSource) fill(n int, points [][]float64, regime []float64) [][]float64 {
	s.in = append(append(s.in[:0], points...), regime)
	vec.Gather(s.out, s.rows, s.machine.Run(n, s.in)[0])
	return s.out[:s.fields]
}
