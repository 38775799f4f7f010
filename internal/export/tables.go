package export

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
)

// tables hold the actions at the nodes, for where they take a search or a quadrature.
type tables struct {
	actions []*mesh.Surface

	// Nearest takes the nearest node's actions. A blend of finite actions would be none of them.
	Nearest bool

	Points, Used int // at which the tables were measured, and at which they decide
}

// A trial is the policy's own actions at random points of the domain.
type trial struct {
	points, actions [][]float64
	known           []float64 // 0 where the tables may decide
}

// trialPoints is how many points a trial draws. A search takes up to a millisecond at each.
const trialPoints = 4096

func columns(count, n int) [][]float64 {
	return slices.Collect(slices.Chunk(make([]float64, count*n), n))
}

// act runs the policy at n points that load provides, and hands each block's actions to keep.
func (g *grid) act(ctx context.Context, pool *par.Pool, n int,
	load func(points [][]float64, lo, hi int), keep func(w *policy.Worker, actions [][]float64, lo, hi int),
) error {
	workers, points := make([]*policy.Worker, pool.Workers()), make([][][]float64, pool.Workers())
	for k := range workers {
		w, err := g.Policy.Chooser()
		if err != nil {
			return err
		}
		workers[k], points[k] = w, policy.Columns(len(g.Axes))
	}
	pool.For(n, expr.Block, func(k, first, end int) {
		for lo := first; lo < end && ctx.Err() == nil; lo += expr.Block {
			hi := min(lo+expr.Block, end)
			load(points[k], lo, hi)
			actions, _ := workers[k].Run(hi-lo, points[k], 0)
			keep(workers[k], actions, lo, hi)
		}
	})
	return ctx.Err()
}

// draw returns a point in a random cell, so that points are dense where the grid is. Some lie on an end.
func (g *grid) draw(random *rand.Rand) []float64 {
	const endOdds = 32 // against a coordinate's lying on an end
	point := make([]float64, len(g.Axes))
	for k, a := range g.Axes {
		edges := a.Nodes
		if k == len(g.Axes)-1 && g.Horizon > 0 {
			edges = g.Policy.Grid().Times
		} else if a.Periodic {
			edges = append(slices.Clip(edges), edges[0]+a.Period)
		}
		if point[k] = edges[random.IntN(len(edges))]; !a.Discrete && len(edges) > 1 {
			cell := random.IntN(len(edges) - 1)
			point[k] = a.Clip(edges[cell] + (edges[cell+1]-edges[cell])*random.Float64())
			if random.IntN(endOdds) == 0 {
				point[k] = [2]float64{a.Lo, a.Hi}[random.IntN(2)]
			}
		}
	}
	return point
}

// sample draws the points of a trial, among those at which the process still runs.
func (g *grid) sample(ctx context.Context, pool *par.Pool) (*trial, error) {
	const mostDraws = 256 * trialPoints // enough for a domain that fills a small part of its box
	over, _ := g.Termination()
	running, random := expr.NewTape(g.Vars(), []*expr.Node{over}).Evaluator(), rand.New(rand.NewPCG(1, 2))
	t, n := &trial{points: make([][]float64, len(g.Axes))}, 0
	for draws := 0; n < trialPoints && draws < mostDraws && (n == 0 || len(g.Coordinates) > 0); draws++ {
		if point := g.draw(random); running.At(point)[0] == 0 {
			for k, x := range point {
				t.points[k] = append(t.points[k], x)
			}
			n++
		}
	}
	if n == 0 {
		return nil, fault.New("the domain fills too little of the grid to measure tables of the actions on it")
	}
	t.actions, t.known = columns(len(g.ActionOrder), n), make([]float64, n)
	var known *expr.Program
	if f := g.Formula; f != nil && len(f.Finite) == 0 { // otherwise every point counts, which errs on the safe side
		condition := f.Free.Known
		if f.OnFace != nil {
			condition = f.OnFace.If(f.Held.Known, condition)
		}
		known = expr.Compile(expr.Varying(f.Vars...), []*expr.Node{condition})
	}
	return t, g.act(ctx, pool, n, func(points [][]float64, lo, hi int) {
		for k := range points {
			copy(points[k], t.points[k][lo:hi])
		}
	}, func(w *policy.Worker, actions [][]float64, lo, hi int) {
		for k, column := range t.actions {
			copy(column[lo:hi], actions[k])
		}
		if known != nil {
			copy(t.known[lo:hi], known.Machine().Run(hi-lo, w.Inputs())[0])
		}
	})
}

func (g *grid) tabulate(ctx context.Context, pool *par.Pool) (*tables, error) {
	value := g.Policy.Grid()
	t := &tables{Nearest: g.Policy.Temperature == 0 && slices.ContainsFunc(g.Actions, func(a gibbs.Action) bool {
		return a.Kind == gibbs.Finite && len(a.Values) > 1
	})}
	for range g.ActionOrder {
		t.actions = append(t.actions, &mesh.Surface{
			Mesh: value.Mesh, Times: value.Times, Slices: columns(len(value.Slices), value.Mesh.Size()), Linear: true,
		})
	}
	for slice := range value.Slices {
		err := g.act(ctx, pool, value.Mesh.Size(), func(points [][]float64, lo, hi int) {
			value.Mesh.Coordinates(points, lo, hi-lo)
			for i := 0; value.Times != nil && i < hi-lo; i++ {
				points[len(points)-1][i] = value.Times[slice]
			}
		}, func(_ *policy.Worker, actions [][]float64, lo, hi int) {
			for k, table := range t.actions {
				copy(table.Slices[slice][lo:hi], actions[k])
			}
		})
		if err != nil {
			return nil, err
		}
		for k, table := range t.actions {
			if !mend(value.Mesh, table.Slices[slice]) {
				return nil, fault.New("the action %s is not finite at any node, so it cannot be exported", g.ActionVars()[k].Name)
			}
		}
	}
	return t, nil
}

func finite(x float64) bool { return x-x == 0 }

// mend gives the nodes at which an action is undefined, as it may be on or beyond the boundary, that of the nearest node
// where it is defined. It reports whether there is one.
func mend(m *mesh.Mesh, field []float64) bool {
	var front []int
	for node, x := range field {
		if finite(x) {
			front = append(front, node)
		}
	}
	for i := 0; i < len(front) && len(front) < len(field); i++ {
		node := front[i]
		for k, stride := range m.Strides() {
			for _, step := range [...]int{-1, 1} {
				if at := node/stride%m.Dims()[k] + step; at >= 0 && at < m.Dims()[k] && !finite(field[node+step*stride]) {
					field[node+step*stride], front = field[node], append(front, node+step*stride)
				}
			}
		}
	}
	return len(front) > 0
}

// snap moves each coordinate to its nearest node, as lehr_nearest does.
func (g *grid) snap(points [][]float64) {
	surface := g.Policy.Grid()
	for k, a := range g.Axes {
		isTime := k == len(g.Axes)-1
		if a.Discrete || len(a.Nodes) == 1 {
			continue
		}
		locator, edges := mesh.NewLocator(a.Axis), append(slices.Clip(a.Nodes), a.Nodes[0]+a.Period)
		for i, x := range points[k] {
			if isTime {
				x = surface.TimeCoordinate(x)
			}
			cell, x := locator.Find(x)
			if x-edges[cell] > edges[cell+1]-x {
				cell++
			}
			if points[k][i] = edges[cell]; isTime {
				points[k][i] = surface.Times[cell]
			}
		}
	}
}

// measure reads the tables as the C code does, and compares them with the trial.
func (g *grid) measure(t *trial) []Difference {
	n, at := len(t.known), t.points
	if g.Tables.Nearest {
		at = columns(len(t.points), n)
		for k := range at {
			copy(at[k], t.points[k])
		}
		g.snap(at)
	}
	read := columns(len(g.ActionOrder), n)
	for k, table := range g.Tables.actions {
		table.Reader().Read(at, []mesh.Partial{{Out: read[k]}})
	}
	confine := expr.NewTape(slices.Concat(g.Vars(), g.ActionVars()), policy.Confined(g.Problem)).Evaluator()
	inputs := slices.Concat(t.points, read)
	row, differences := make([]float64, len(inputs)), make([]Difference, len(g.ActionOrder))
	g.Tables.Points = n
	for i, known := range t.known {
		if known != 0 {
			continue
		}
		g.Tables.Used++
		for k, column := range inputs {
			row[k] = column[i]
		}
		actions := confine.At(row)
		for j, k := range g.ActionOrder {
			if d := &differences[j]; finite(t.actions[k][i]) { // eval refuses the other points
				distance := math.Abs(actions[k] - t.actions[k][i])
				d.Largest, d.Mean = max(d.Largest, distance), d.Mean+distance/float64(n)
			}
		}
	}
	for j, name := range g.ActionNames {
		differences[j].Name = name
	}
	return differences
}
