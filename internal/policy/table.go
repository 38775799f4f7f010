package policy

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/wall"
)

// A Table holds a policy's actions at the nodes of a mesh, beside its values. It serves a value that has jumps, kinks or
// walls, whose gradient would be no guide. It is a Surface of order 0.
//
// A point takes its answer from the corners of its cell, less those that have no value or that a wall hides from it.
// Its value is infinite if most of their weight is, and otherwise the linear interpolant of the others. Its actions are
// interpolated likewise where the corners nearly agree, and are otherwise those of the nearest. In a cell that a wall meets
// they are those of the corner with the greatest value, for one that has passed the wall's tip would cut it.
type Table struct {
	Values  *mesh.Surface // NaN outside the domain and in a wall
	Actions [][][]float64 // by variable, time and node; those of a time hold until the next
	Known   []Known

	// Agreement is, by variable, the most by which the actions at the corners may differ and still be interpolated.
	Agreement []float64

	// Beside is, by the lowest node of a cell, whether a wall may meet that. It is nil if there is no wall.
	Beside []bool

	locators []*mesh.Locator
	wall     *wall.Wall
}

// A Known is a point at which the value is known better than the nodes have it.
type Known struct {
	Point        []float64
	Value, Error float64
}

// agreeingShare is the share of an action's range within which actions agree.
const agreeingShare = 0.1

// NewTable returns the table of a problem with no regimes.
func NewTable(p *problem.Problem, values *mesh.Surface, actions [][][]float64) *Table {
	t := &Table{Values: values, Actions: actions, wall: wall.New(p)}
	for _, a := range p.Actions {
		for range a.Vars {
			lo, hi := math.Inf(1), math.Inf(-1)
			for _, x := range actions[len(t.Agreement)][0] {
				if x == x {
					lo, hi = min(lo, x), max(hi, x)
				}
			}
			if a.Kind == gibbs.Finite || !(lo < hi) {
				lo, hi = 0, 0
			}
			t.Agreement = append(t.Agreement, agreeingShare*(hi-lo))
		}
	}
	var cells [problem.MaxGridStates]int
	for i, a := range values.Mesh.Axes {
		t.locators, cells[i] = append(t.locators, mesh.NewLocator(a)), len(a.Nodes)
	}
	if t.wall != nil {
		t.Beside = make([]bool, values.Mesh.Size())
		t.markBeside(t.wall.Tester(), [problem.MaxGridStates]int{}, cells)
	}
	return t
}

// edge returns node k of an axis. Past the last it is the end of the period, or else the last again.
func (t *Table) edge(axis, k int) float64 {
	a := &t.Values.Mesh.Axes[axis]
	if k == len(a.Nodes) && a.Period > 0 {
		return a.Nodes[0] + a.Period
	}
	return a.Nodes[min(k, len(a.Nodes)-1)]
}

// markBeside marks the cells of a box that a wall may meet.
func (t *Table) markBeside(tester *wall.Tester, lo, hi [problem.MaxGridStates]int) {
	var from, to [problem.MaxGridStates]float64
	longest, node := 0, 0
	for i, stride := range t.Values.Mesh.Strides() {
		if from[i], to[i], node = t.edge(i, lo[i]), t.edge(i, hi[i]), node+lo[i]*stride; hi[i]-lo[i] > hi[longest]-lo[longest] {
			longest = i
		}
	}
	switch d := len(t.locators); {
	case tester.Clear(from[:d], to[:d]) || tester.Solid(from[:d], to[:d]):
	case hi[longest]-lo[longest] == 1:
		t.Beside[node] = true
	default:
		below, above := hi, lo
		below[longest] = (lo[longest] + hi[longest]) / 2
		above[longest] = below[longest]
		t.markBeside(tester, lo, below)
		t.markBeside(tester, above, hi)
	}
}

// KnownAt returns what is known at point i of some columns, or nil.
func (t *Table) KnownAt(points [][]float64, i int) *Known {
next:
	for k := range t.Known {
		for j, x := range t.Known[k].Point {
			if points[j][i] != x {
				continue next
			}
		}
		return &t.Known[k]
	}
	return nil
}

const mostCorners = 1 << problem.MaxGridStates

// A cell is the corners that serve one point. It serves one goroutine.
type cell struct {
	*Table
	tester        *wall.Tester
	count         int
	nodes         [mostCorners]int
	weights       [mostCorners]float64
	slice         int
	later         float64 // the share of the way to the next time
	point, corner []float64
	beside        bool // a wall may meet the cell
	trapped       bool // the value is infinite where the actions were last set
}

func (t *Table) cell() *cell {
	c := &cell{Table: t, point: make([]float64, len(t.locators)), corner: make([]float64, len(t.locators))}
	if t.wall != nil {
		c.tester = t.wall.Tester()
	}
	return c
}

// LeastWeight is added to the weight of every corner, so that a point on a face of its cell is served if that face is not.
const LeastWeight = 1e-12

// locate finds the corners that serve point i.
func (c *cell) locate(points [][]float64, i int) {
	var index [problem.MaxGridStates]int
	m := c.Values.Mesh
	c.count, c.nodes[0], c.weights[0], c.slice, c.later = 1, 0, 1, 0, 0
	for k, locator := range c.locators {
		index[k], c.point[k] = locator.Find(points[k][i])
		lo, stride := c.edge(k, index[k]), m.Strides()[k]
		share, next := (c.point[k]-lo)/(c.edge(k, index[k]+1)-lo), (index[k]+1)%m.Dims()[k]
		for j := range c.count {
			c.nodes[j], c.nodes[c.count+j] = c.nodes[j]+index[k]*stride, c.nodes[j]+next*stride
			c.weights[j], c.weights[c.count+j] = c.weights[j]*(1-share), c.weights[j]*share
		}
		c.count *= 2
	}
	if times, t := c.Values.Times, points[len(c.locators)][i]; times != nil {
		after, found := slices.BinarySearch(times, t)
		if found {
			after++
		}
		c.slice = min(max(after-1, 0), len(times)-2)
		c.later = (t - times[c.slice]) / (times[c.slice+1] - times[c.slice])
	}
	values, beside, all := c.Values.Slices[c.slice], c.Beside != nil && c.Beside[c.nodes[0]], c.count
	c.count, c.beside = 0, beside
	for j, node := range c.nodes[:all] {
		for k := 0; beside && k < len(c.corner); k++ {
			c.corner[k] = c.edge(k, index[k]+j>>k&1)
		}
		if x := values[node]; x == x && (!beside || !c.tester.Crosses(c.point, c.corner)) {
			c.nodes[c.count], c.weights[c.count], c.count = node, c.weights[j]+LeastWeight, c.count+1
		}
	}
}

// value returns that at the point, at a stored time.
func (c *cell) value(slice int) float64 {
	total, finite, infinite := 0.0, 0.0, 0.0
	for j, node := range c.nodes[:c.count] {
		if x := c.Values.Slices[slice][node]; x <= math.MaxFloat64 {
			total, finite = total+c.weights[j]*x, finite+c.weights[j]
		} else {
			infinite += c.weights[j]
		}
	}
	if infinite > finite {
		return math.Inf(1)
	}
	return total / finite
}

// Derivatives implements Surface. It gives the value alone.
func (t *Table) Derivatives(points [][]float64, _ int, out *Jet) {
	c, ok := out.Scratch.(*cell)
	if !ok {
		c = t.cell()
		out.Scratch = c
	}
	for i := range points[0] {
		if known := t.KnownAt(points, i); known != nil {
			out.Value[i] = known.Value
			continue
		}
		c.locate(points, i)
		if out.Value[i] = c.value(c.slice); c.later > 0 {
			out.Value[i] = (1-c.later)*out.Value[i] + c.later*c.value(c.slice+1)
		}
	}
}

// act sets entry i of the actions, and of how far the corners' own lie from them, if spreads is not nil.
func (c *cell) act(actions, spreads [][]float64, i int) {
	values, nearest, total, kept := c.Values.Slices[c.slice], 0, 0.0, 0
	all := 0.0
	for j, node := range c.nodes[:c.count] {
		if all += c.weights[j]; values[node] <= math.MaxFloat64 {
			c.nodes[kept], c.weights[kept], total = node, c.weights[j], total+c.weights[j]
			if c.beside && values[node] > values[c.nodes[nearest]] || !c.beside && c.weights[kept] > c.weights[nearest] {
				nearest = kept
			}
			kept++
		}
	}
	agree := kept > 0 && !c.beside
	c.trapped = !(total >= all-total) || kept == 0
	for k, byTime := range c.Actions {
		own, mean, most := byTime[c.slice][c.nodes[nearest]], 0.0, 0.0
		for j, node := range c.nodes[:kept] {
			apart := byTime[c.slice][node] - own
			mean, most = mean+c.weights[j]*apart, max(most, math.Abs(apart))
		}
		if actions[k][i], agree = own+mean/total, agree && most <= c.Agreement[k]; spreads != nil {
			spreads[k][i] = most + c.spread(byTime[c.slice], c.nodes[nearest])
		}
	}
	for k := 0; !agree && k < len(c.Actions); k++ {
		actions[k][i] = c.Actions[k][c.slice][c.nodes[nearest]]
	}
}

// steadyCells is about half the length of the steps over which a table's actions were held constant.
const steadyCells = 4

// spread returns how far an action is from that at a node, half a step away along any axis.
func (c *cell) spread(action []float64, node int) (most float64) {
	m := c.Values.Mesh
	for k, stride := range m.Strides() {
		at, count := node/stride%m.Dims()[k], m.Dims()[k]
		for _, to := range [...]int{max(at-steadyCells, 0), min(at+steadyCells, count-1)} {
			if other := node + (to-at)*stride; c.Values.Slices[c.slice][other] <= math.MaxFloat64 {
				most = max(most, math.Abs(action[other]-action[node]))
			}
		}
	}
	return most
}

// Confined returns the actions of a problem moved into their ranges, which between nodes need not hold what the nodes' do.
func Confined(p *problem.Problem) (actions []*expr.Node) {
	for _, a := range p.Actions {
		for _, v := range a.Vars {
			if a.Kind == gibbs.Interval {
				v = v.Min(a.Hi).Max(a.Lo)
			}
			actions = append(actions, v)
		}
	}
	return actions
}

// A lookup is the Worker of a Table.
type lookup struct {
	*cell
	machine *expr.Machine
	in      [][]float64 // a point, and then the actions
}

// tabulatedMeans compiles some means as functions of a point and the table's actions.
func tabulatedMeans(p *problem.Problem, means []*expr.Node) *expr.Program {
	confined := map[*expr.Node]*expr.Node{}
	for k, action := range Confined(p) {
		confined[p.ActionVars()[k]] = action
	}
	outputs := make([]*expr.Node, len(means))
	for k, mean := range means {
		outputs[k] = expr.Substitution(confined)(mean)
	}
	return expr.Compile(expr.Varying(slices.Concat(p.Vars(), p.ActionVars())...), outputs)
}

func (l *lookup) run(n int, points, spreads [][]float64) [][]float64 {
	copy(l.in, points)
	for i := range n {
		l.locate(points, i)
		l.act(l.in[len(points):], spreads, i)
	}
	return l.machine.Run(n, l.in)
}
