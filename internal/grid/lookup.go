package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Sample returns a function of the point at every node, at the chain's present time.
func (c *Chain) Sample(n *expr.Node) []float64 {
	field := vec.Make[float64](c.mesh.Size())
	c.scan(n, func(first int, values []float64) { copy(field[first:], values) })
	return field
}

// Find returns the running point at which a function is most positive, or nil if it nowhere is.
// With a horizon it looks at the time of each step, and returns the first that has such a point.
func (c *Chain) Find(n *expr.Node) []float64 {
	defer func(t float64) { c.settings[setTime] = t }(c.settings[setTime])
	steps := max(c.layout.steps, 1)
	for k := steps; k > 0 && (k == steps || n.Uses(c.model.Time.Vars())); k-- {
		c.settings[setTime] = c.model.clock(k, steps)
		worst, most := -1, 0.0
		for node, x := range c.Sample(n) {
			if x > most && !c.fixed[node] {
				worst, most = node, x
			}
		}
		if worst >= 0 {
			return c.Point(worst)
		}
	}
	return nil
}

// Worst returns the running node at which a field is greatest. Along an unbounded range it keeps to the nodes that the
// start and the probes span, or that lie next to them, because the cut distorts the others.
func (c *Chain) Worst(field []float64) int {
	spans := make([][2]int, len(c.axes))
	for i, a := range c.axes {
		if spans[i] = [2]int{0, len(a.nodes)}; c.model.States[i].Unbounded() {
			focus := c.model.focus(i, c.options.Probes)
			lo, _ := slices.BinarySearch(a.nodes, focus[0])
			hi, _ := slices.BinarySearch(a.nodes, focus[1])
			spans[i] = [2]int{min(lo, len(a.nodes)-2), max(hi-1, lo)}
		}
	}
	worst, most := 0, math.Inf(-1)
	for node, x := range field {
		within := x > most && !c.fixed[node]
		for i := 0; within && i < len(spans); i++ {
			k := c.index(node, len(c.model.Regimes)+i)
			within = spans[i][0] <= k && k <= spans[i][1]
		}
		if within {
			worst, most = node, x
		}
	}
	return worst
}

// TabulateNear is Tabulate at the one running node nearest to a point, counting in cells.
func (c *Chain) TabulateNear(point []float64, p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	target, at := make([]int, len(c.dims)), 0
	for axis := range target {
		for k, x := range c.tables[axis] {
			if math.Abs(x-point[axis]) < math.Abs(c.tables[axis][target[axis]]-point[axis]) {
				target[axis] = k
			}
		}
		at += target[axis] * c.strides[axis]
	}
	if c.fixed[at] {
		at = c.nearestRunning(target)
	}
	holds := func(b batch) bool {
		if b.gathering != nil {
			return slices.Contains(b.nodes, at)
		}
		return b.first <= at && at < b.first+b.count
	}
	i := slices.IndexFunc(c.batches, holds)
	if i < 0 {
		return nil
	}
	return c.tabulate(c.batches[i:i+1], at, p, fields, visit)
}

func (c *Chain) nearestRunning(target []int) (nearest int) {
	least := math.Inf(1)
	for node, fixed := range c.fixed {
		distance := 0.0
		for axis, k := range target {
			cells := float64(c.index(node, axis) - k)
			if distance += cells * cells; axis < len(c.model.Regimes) && cells != 0 {
				distance = math.Inf(1)
			}
		}
		if !fixed && distance < least {
			nearest, least = node, distance
		}
	}
	return nearest
}

// Offset wraps a difference of two value fields, for Shifted on another grid. It keeps the field.
func (c *Chain) Offset(field []float64) *mesh.Surface {
	c.extend(field, Vanishes)
	return &mesh.Surface{Mesh: c.mesh, Slices: [][]float64{field}}
}

// Shifted returns a value field of c plus an Offset.
func (c *Chain) Shifted(value []float64, offset *mesh.Surface) []float64 {
	v := vec.Make[float64](len(value))
	mesh.Resample(c.options.Pool, c.mesh, v, offset.Mesh, offset.Slices[0])
	for node, fixed := range c.fixed {
		if v[node] += value[node]; fixed {
			v[node] = value[node]
		}
	}
	return v
}

// Smoothing reports that each state has a noise of its own, which never vanishes and which no action controls.
// Every value then has a continuous gradient, and a policy depends on no higher derivative.
func (c *Chain) Smoothing() bool {
	actions := expr.SetOf(c.model.ActionVars()...)
	for i, least := range c.extremes.variance {
		if !(least > 0) || c.model.Covariance(i, i).Uses(actions) {
			return false
		}
	}
	return len(c.model.blocks) == 0
}
