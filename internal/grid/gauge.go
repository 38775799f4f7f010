package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A gauge is where fields are read to judge their error.
type gauge struct {
	// points holds the probes, one column for each variable. Without probes it is the spread, and norms are root mean squares.
	points [][]float64
	probed bool
	known  []bool // by probe: the model itself gives the value there

	// spread fills the starting law, or else the domain, with an unbounded range cut to its focus.
	spread [][]float64

	// core fills the box of the first cuts, if a range is unbounded.
	core [][]float64
}

// focus returns the interval, in the state's own units, that the probes and the start span. It may be empty.
func (m *Model) focus(state int, probes [][]float64) [2]float64 {
	s := m.States[state]
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, probe := range probes {
		x := probe[len(m.Regimes)+state]
		lo, hi = min(lo, x), max(hi, x)
	}
	if start := s.Start; start != nil && start.SD > 0 {
		lo, hi = min(lo, start.Mean-3*start.SD), max(hi, start.Mean+3*start.SD)
	} else if start != nil {
		lo, hi = min(lo, start.Lo), max(hi, start.Hi)
	}
	lo, hi = max(lo, s.Range[0]), min(hi, s.Range[1])
	if r := scaleOf(s); r.log && lo <= r.origin {
		if lo = r.origin + (hi-r.origin)/1000; hi <= r.origin {
			lo = math.Inf(1)
		}
	}
	return [2]float64{lo, hi}
}

// scatter returns that many points at time 0, less those outside the domain. They follow the starting law if asked
// and if there is one, and are otherwise even.
func (m *Model) scatter(count int, probes [][]float64, starting bool) [][]float64 {
	draw := newSpreader(count)
	columns := make([][]float64, len(m.Regimes), len(m.Regimes)+len(m.States)+1)
	for i, s := range m.States {
		span := s.Range
		if s.Unbounded() {
			span = m.focus(i, probes)
		}
		var column []float64
		switch {
		case starting && s.Start != nil && s.Start.SD > 0:
			column = draw.normal(s.Start.Mean, s.Start.SD)
		case starting && s.Start != nil:
			column = draw.between(s.Start.Lo, s.Start.Hi)
		default:
			r := scaleOf(s)
			column = draw.between(r.flat(span[0]), r.flat(span[1]))
			for k, y := range column {
				column[k] = r.raise(y)
			}
		}
		for k, x := range column {
			column[k] = min(max(x, span[0]), span[1])
		}
		columns = append(columns, column)
	}
	for i, r := range m.Regimes {
		columns[i] = draw.pick(r.Values)
	}
	columns = append(columns, make([]float64, count))
	if m.Inside != nil {
		inside := m.at(m.Inside, columns)
		for i, column := range columns {
			columns[i] = column[:0]
			for k, x := range column {
				if inside[k] != 0 {
					columns[i] = append(columns[i], x)
				}
			}
		}
	}
	return columns
}

func (m *Model) newGauge(probes [][]float64) *gauge {
	g := &gauge{probed: len(probes) > 0}
	for _, count := range []int{expr.Block, 1 << 12, 1 << 16} {
		if g.spread = m.scatter(count, probes, true); len(g.spread[0]) >= expr.Block/4 {
			break
		}
	}
	if g.points = g.spread; !g.probed {
		return g
	}
	g.points = make([][]float64, len(g.spread))
	for _, probe := range probes {
		known := m.Horizon > 0 && probe[len(probe)-1] == m.Horizon
		for i, s := range m.States {
			for side, end := range s.Ends {
				known = known || end.Kind == problem.Exit && probe[len(m.Regimes)+i] == s.Range[side]
			}
		}
		g.known = append(g.known, known)
		for i, x := range probe {
			g.points[i] = append(g.points[i], x)
		}
	}
	return g
}

// A reading is an outcome as the gauge sees it: each group of fields, and then each number, with its scale.
type reading struct {
	values [][]float64
	scales []float64
}

func interpolate(on *mesh.Mesh, f Field, points [][]float64) []float64 {
	values := make([]float64, len(points[0]))
	surface := mesh.Surface{Mesh: on, Times: f.Times, Slices: f.Slices}
	surface.Reader().Read(points, []mesh.Partial{{Out: values}})
	return values
}

func groups(out *Outcome) (n int) {
	for _, f := range out.Fields {
		n = max(n, f.Group)
	}
	return n
}

// read takes an outcome whose fields are extended.
func (g *gauge) read(on *mesh.Mesh, out *Outcome) reading {
	r := reading{make([][]float64, groups(out)), make([]float64, groups(out))}
	for _, f := range out.Fields {
		if k := f.Group - 1; k >= 0 {
			values := interpolate(on, f, g.points)
			r.scales[k] = max(r.scales[k], g.norm(values))
			r.scales[k] = max(r.scales[k], 1e-3*g.bulk(on, f))
			if g.probed {
				for i, known := range g.known {
					if known && f.Edge != Free {
						values[i] = 0
					}
				}
			}
			r.values[k] = append(r.values[k], values...)
		}
	}
	for _, n := range out.Numbers {
		r.values, r.scales = append(r.values, []float64{n.Value}), append(r.scales, n.Scale)
	}
	return r
}

// bulk returns the size of a field at large, so that probes where it vanishes still have a scale. Over an unbounded range
// a mean would be ruled by the far ends, so a quantile stands in for it.
func (g *gauge) bulk(on *mesh.Mesh, f Field) float64 {
	values := interpolate(on, f, g.spread)
	size := rms(values)
	if most := 1e3 * quantile(values, 0.9); most > 0 && g.probed && quantile(values, 0.1) > 1e-9*most {
		size = min(size, most) // a pole must not excuse errors elsewhere
	}
	if g.core == nil {
		return size
	}
	size = max(size, quantile(interpolate(on, f, g.core), 0.75))
	last := f.Slices[len(f.Slices)-1]
	if quantile(interpolate(on, Field{Slices: [][]float64{last}}, g.core), 0.5) <= 1e-40*vec.Largest(last) {
		size = max(size, 1e-3*vec.Largest(last)) // deep in a stopping region, or far out of the money
	}
	return size
}

// coreChange returns how far apart the values of two sheets are over most of the core, as a share of the scale.
func (g *gauge) coreChange(a, b *sheet) float64 {
	values, changes := interpolate(a.chain.mesh, a.Fields[0], g.core), interpolate(b.chain.mesh, b.Fields[0], g.core)
	for i, x := range values {
		changes[i] -= x
	}
	return a.worst([]float64{quantile(changes, 0.75)})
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
	return values[int(share*float64(len(values)))]
}

// fillCore spreads the core's points evenly along the rulers.
func (g *gauge) fillCore(m *Model, rulers []ruler) {
	const count = 64
	draw := newSpreader(count)
	for _, r := range m.Regimes {
		g.core = append(g.core, draw.pick(r.Values))
	}
	for _, r := range rulers {
		column := draw.between(r.core[0], r.core[1])
		for k, eta := range column {
			column[k] = r.at(eta)
		}
		g.core = append(g.core, column)
	}
	g.core = append(g.core, make([]float64, count))
}

func rms(values []float64) float64 {
	total := 0.0
	for _, x := range values {
		total = math.Hypot(total, x)
	}
	return total / math.Sqrt(float64(max(len(values), 1)))
}

func (g *gauge) norm(values []float64) (largest float64) {
	if !g.probed {
		return rms(values)
	}
	for _, x := range values {
		largest = max(largest, math.Abs(x))
	}
	return largest
}

// blend returns a + weight·(a - b).
func (a reading) blend(weight float64, b reading) reading {
	out := reading{scales: a.scales}
	for k, values := range a.values {
		mixed := slices.Clone(values)
		for i, x := range b.values[k] {
			mixed[i] += weight * (values[i] - x)
		}
		out.values = append(out.values, mixed)
	}
	return out
}

// distance returns how far apart two readings are, by group.
func (g *gauge) distance(a, b reading) []float64 {
	distances := make([]float64, len(a.values))
	for k, values := range a.values {
		difference := slices.Clone(values)
		for i, x := range b.values[k] {
			difference[i] -= x
		}
		distances[k] = g.norm(difference)
	}
	return distances
}

// worst returns the largest error as a share of its scale.
func (a reading) worst(errors []float64) (share float64) {
	for k, e := range errors {
		if e != 0 {
			share = max(share, e/a.scales[k])
		}
	}
	return share
}

// Read interpolates a field of this grid at points, and leaves the field as it is.
func (c *Chain) Read(field []float64, edge Edge, points [][]float64) []float64 {
	columns := make([][]float64, len(c.dims)+1)
	for _, point := range points {
		for i, x := range point {
			columns[i] = append(columns[i], x)
		}
	}
	return interpolate(c.mesh, Field{Slices: [][]float64{c.extended(field, edge)}}, columns)
}

// Size returns the scale of a field of this grid, of which Tol is a share.
func (c *Chain) Size(field []float64, edge Edge) float64 {
	out := Outcome{Fields: []Field{{Slices: [][]float64{c.extended(field, edge)}, Group: 1}}}
	return c.options.gauge().read(c.mesh, &out).scales[0]
}

func (c *Chain) extended(field []float64, edge Edge) []float64 {
	if c.outside != nil || edge == Free {
		field = slices.Clone(field)
		c.extend(field, edge)
	}
	return field
}
