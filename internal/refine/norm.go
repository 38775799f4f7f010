package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A norm says where fields are read to judge their error. Points are given as one column for each variable.
type norm struct {
	// points holds the probes. Without probes it is the spread, and norms are root mean squares.
	points [][]float64
	probed bool
	known  []bool // by probe: the model itself gives the value there

	spread [][]float64 // fills the starting law, or else the domain, with an unbounded range cut to its focus
	nearby [][]float64 // a little way from the points along each axis; nil until placed
	core   [][]float64 // fills the box of the first cuts; nil until placed

	// condition is the size of the points' coordinates over the distance to those nearby. Rounding a coordinate moves a
	// value by that many roundings of its own.
	condition float64
	worthless float64 // the least scale of a value; see setWorthless
}

const (
	// nearbyShare is the distance of a nearby point, as a share of its axis.
	nearbyShare = 1.0 / 16
	// nearbyFloor is the share of the values nearby that sets the scale where the value itself is 0.
	nearbyFloor = 0.01
	// bulkFloor is the same for the values at large, where those nearby are 0 too.
	bulkFloor = 1e-3
	// roundedZero is the share of the values nearby below which a value is 0.
	roundedZero = 1e-12
)

// scatter returns that many points at time 0, less those outside the domain. They follow the starting law if there is
// one, and are otherwise even.
func (r *refinement) scatter(count int) [][]float64 {
	draw := sample.NewSequence(count)
	columns := make([][]float64, len(r.Regimes), len(r.Regimes)+len(r.States)+1)
	for i, s := range r.States {
		span := r.window(i)
		var column []float64
		switch {
		case s.Start != nil && s.Start.SD > 0:
			column = draw.Normal(s.Start.Mean, s.Start.SD)
		case s.Start != nil:
			column = draw.Between(s.Start.Lo, s.Start.Hi)
		default:
			scale := axis.Scale(s)
			column = draw.Between(scale.Flat(span[0]), scale.Flat(span[1]))
			for k, y := range column {
				column[k] = scale.Raise(y)
			}
		}
		for k, x := range column {
			column[k] = min(max(x, span[0]), span[1])
		}
		columns = append(columns, column)
	}
	for i, regime := range r.Regimes {
		columns[i] = draw.Pick(regime.Starts())
	}
	return inDomain(r.Model, append(columns, make([]float64, count)))
}

// inDomain removes the points that lie outside the domain.
func inDomain(m *grid.Model, columns [][]float64) [][]float64 {
	if m.Inside == nil || len(columns[0]) == 0 {
		return columns
	}
	inside := m.At(m.Inside, columns)
	for i, column := range columns {
		columns[i] = column[:0]
		for k, x := range column {
			if inside[k] != 0 {
				columns[i] = append(columns[i], x)
			}
		}
	}
	return columns
}

func (r *refinement) newNorm() *norm {
	n := &norm{probed: len(r.Probes) > 0}
	for _, count := range []int{expr.Block, 1 << 12, 1 << 16} { // until enough fall in the domain
		if n.spread = r.scatter(count); len(n.spread[0]) >= expr.Block/4 {
			break
		}
	}
	if n.points = n.spread; !n.probed {
		return n
	}
	n.points = make([][]float64, len(n.spread))
	for _, probe := range r.Probes {
		known := r.Horizon > 0 && probe[len(probe)-1] == r.Horizon
		for i, s := range r.States {
			for side, end := range s.Ends {
				known = known || end.Kind == problem.Exit && probe[len(r.Regimes)+i] == s.Range[side]
			}
		}
		n.known = append(n.known, known)
		for i, x := range probe {
			n.points[i] = append(n.points[i], x)
		}
	}
	return n
}

// place sets the points that depend on how the states are spaced.
func (n *norm) place(m *grid.Model, spacings []axis.Spacing) {
	const coreCount = 64
	draw := sample.NewSequence(coreCount)
	n.core, n.condition = nil, 0
	for _, r := range m.Regimes {
		n.core = append(n.core, draw.Pick(r.Values))
	}
	n.nearby = make([][]float64, len(n.points))
	for i, s := range spacings {
		n.core = append(n.core, s.Spread(draw.Next()))
		for _, side := range []float64{-1, 1} {
			for j, column := range n.points {
				n.nearby[j] = append(n.nearby[j], column...)
			}
			moved := n.nearby[len(m.Regimes)+i]
			for k := len(moved) - len(n.points[0]); k < len(moved); k++ {
				x, step := moved[k], side*nearbyShare*(s.Core[1]-s.Core[0])
				moved[k] = s.At(min(max(s.Eta(x)+step, s.Core[0]), s.Core[1]))
				if distance := math.Abs(s.At(s.Eta(x)+step) - x); distance > 0 {
					n.condition = max(n.condition, math.Abs(x)/distance)
				}
			}
		}
	}
	n.core, n.nearby = inDomain(m, append(n.core, make([]float64, coreCount))), inDomain(m, n.nearby)
}

// samples are an outcome as the norm sees it: each group of fields, and then each number. Each is a figure with a scale.
type samples struct {
	values [][]float64
	scales []float64
	sizes  []float64 // the norm of each figure itself
	floors []float64 // the scale of each, should it turn out to be 0
}

// read takes an outcome whose fields are extended.
func (n *norm) read(on *mesh.Mesh, out *Outcome) samples {
	groups := 0
	for _, f := range out.Fields {
		groups = max(groups, f.Group)
	}
	s := samples{make([][]float64, groups), make([]float64, groups), make([]float64, groups), make([]float64, groups)}
	for _, f := range out.Fields {
		k := f.Group - 1
		if k < 0 {
			continue
		}
		values := f.Read(on, n.points)
		size := n.of(values)
		floor, vanishes := n.floor(on, f, values)
		if s.sizes[k], s.floors[k] = max(s.sizes[k], size), max(s.floors[k], floor); vanishes {
			size = max(size, floor)
		}
		s.scales[k] = max(s.scales[k], max(size, f.Least)*max(f.Looseness, 1), n.worthless)
		for i, known := range n.known {
			if known && f.Edge != grid.Free {
				values[i] = 0
			}
		}
		s.values[k] = append(s.values[k], values...)
	}
	for _, x := range out.Numbers {
		s.values, s.scales = append(s.values, []float64{x.Value}), append(s.scales, x.Scale)
		s.sizes, s.floors = append(s.sizes, x.Scale), append(s.floors, x.Scale)
	}
	return s
}

// floor returns the scale of a field that is 0 at the points, and whether it is 0 or passes through 0 at or near them.
func (n *norm) floor(on *mesh.Mesh, f grid.Field, values []float64) (floor float64, vanishes bool) {
	around := slices.Clone(values)
	if n.nearby != nil {
		around = append(around, f.Read(on, n.nearby)...)
	}
	if len(around) == 0 {
		return 0, true
	}
	least, most := vec.Range(around)
	if size := max(-least, most); size > 0 {
		return nearbyFloor * size, least <= roundedZero*size && most >= -roundedZero*size
	}
	// The points are deep in a stopping region, or far out of the money.
	size := rms(f.Read(on, n.spread))
	if n.core != nil {
		size = max(size, quantile(f.Read(on, n.core), upperQuartile))
	}
	if size == 0 {
		size = bulkFloor * vec.Largest(f.Slices[len(f.Slices)-1])
	}
	return bulkFloor * size, true
}

// setWorthless finds the size below which a value is 0, if the terminal amount is 0 at the probes. The value then comes from
// the far tail of a law, and can fall faster than any grid follows. The marks show where the amount begins.
func (n *norm) setWorthless(m *grid.Model, spacings []axis.Spacing, marks [][]float64) {
	const share = 1e-8 // of the terminal amount half a unit from where it begins
	if m.Terminal == nil || !n.probed || vec.Largest(m.At(m.Terminal, n.points)) != 0 {
		return
	}
	size := math.Inf(1)
	for i := range spacings {
		points := slices.Clone(n.points)
		for _, mark := range marks[i] {
			for _, side := range []float64{-1, 1} {
				points[len(m.Regimes)+i] = slices.Repeat([]float64{spacings[i].At(spacings[i].Eta(mark) + side/2)}, len(points[0]))
				if amount := vec.Largest(m.At(m.Terminal, points)); amount > 0 {
					size = min(size, amount)
				}
			}
		}
	}
	if coeff.Finite(size) {
		n.worthless = share * size
	}
}

// rounding returns how far floating point alone may move the first group of some samples.
func (n *norm) rounding(s samples) float64 {
	const epsilon = 0x1p-52
	if len(s.floors) == 0 {
		return 0
	}
	return 2 * epsilon * (1 + n.condition) * s.floors[0] / nearbyFloor
}

// Over an unbounded range a mean would be ruled by the far ends, so this quantile stands in for it.
const upperQuartile = 0.75

// coreChange returns how far apart the values of two solutions are over most of the core, as a share of the scale.
func (n *norm) coreChange(a, b *solution) float64 {
	if n.core == nil {
		return 0
	}
	changes := b.Fields[0].Read(b.grid().Mesh, n.core)
	vec.Axpy(changes, -1, a.Fields[0].Read(a.grid().Mesh, n.core))
	return a.worst(distances{quantile(changes, upperQuartile)})
}

// quantile returns that of the absolute values, which it leaves sorted.
func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	for i, x := range values {
		values[i] = math.Abs(x)
	}
	slices.Sort(values)
	return values[min(int(share*float64(len(values))), len(values)-1)]
}

func rms(values []float64) float64 {
	total := 0.0
	for _, x := range values {
		total = math.Hypot(total, x)
	}
	return total / math.Sqrt(float64(max(len(values), 1)))
}

// of returns the norm of some values at the points.
func (n *norm) of(values []float64) float64 {
	if !n.probed {
		return rms(values)
	}
	return vec.Largest(values)
}

func (a samples) clone() samples {
	a.values = slices.Clone(a.values)
	for k, values := range a.values {
		a.values[k] = slices.Clone(values)
	}
	return a
}

// distances has an entry for each figure of some samples, and then one for the first field at each probe.
type distances []float64

// distance returns how far apart two samples are.
func (n *norm) distance(a, b samples) (all distances) {
	var atProbes []float64
	for k, values := range a.values {
		difference := slices.Clone(values)
		for i, x := range b.values[k] {
			difference[i] = math.Abs(difference[i] - x)
		}
		if all = append(all, n.of(difference)); k == 0 && len(difference) >= len(n.known) {
			atProbes = difference[:len(n.known)]
		}
	}
	return append(all, atProbes...)
}

// plus returns the sum of two distances, either of which may be nil.
func (a distances) plus(b distances) distances {
	total := make(distances, max(len(a), len(b)))
	copy(total, a)
	for k, x := range b {
		total[k] += x
	}
	return total
}

// times returns a multiple of the distances.
func (a distances) times(factor float64) distances {
	product := slices.Clone(a)
	for k, x := range a {
		if x != 0 {
			product[k] *= factor
		}
	}
	return product
}

// raise makes each distance at least that of b.
func (a distances) raise(b distances) {
	for k, x := range b {
		a[k] = max(a[k], x)
	}
}

// worst returns the largest error of a figure, as a share of its scale.
func (a samples) worst(errors distances) float64 {
	_, share := a.worstFigure(errors)
	return share
}

func (a samples) worstFigure(errors distances) (figure int, share float64) {
	for k, e := range errors[:min(len(errors), len(a.scales))] {
		if e != 0 && !(e/a.scales[k] <= share) && !math.IsNaN(share) {
			figure, share = k, e/a.scales[k]
		}
	}
	return figure, share
}
