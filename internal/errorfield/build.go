package errorfield

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A cell of the coarse mesh spans from leastStride to usualStride of the value's, so as to leave fewestCells on an axis.
// It spans more where that still leaves mostCells.
const leastStride, usualStride, fewestCells, mostCells = 2, 4, 24, 512

// A builder adds the parts of the error to Fields.
type builder struct {
	*Fields
	model  *grid.Model
	totals [][]total // by partial and time
}

// Build returns the error fields of a Known result.
func Build(m *grid.Model, r *refine.Result, partials []policy.Partial) *Fields {
	value := r.Surface(0)
	b := builder{Fields: &Fields{Partials: partials, Mesh: coarsened(r.Mesh), Times: value.Times}, model: m}
	b.totals = make([][]total, len(partials))
	own, differences := b.pooler(r.Mesh), r.Differences()
	for j, slice := range value.Slices {
		for k, sizes := range own.largest(slice, timeOf(value, j)) {
			b.totals[k] = append(b.totals[k], newTotal(r, sizes))
		}
	}
	for _, d := range differences {
		if d.A.Mesh == r.Mesh {
			b.addParts(d, own.differences(d))
		} else {
			b.addParts(d, b.pooler(d.A.Mesh).differences(d))
		}
		if d.Source == refine.Truncation {
			b.addCutLayer(value, d)
		}
	}
	b.addTimeInterpolation(value, own)
	for k, totals := range b.totals {
		b.Slices = append(b.Slices, nil)
		for _, t := range totals {
			b.Slices[k] = append(b.Slices[k], fillDips(b.Mesh, t.result(uniform(r, differences, partials[k]))))
		}
	}
	for time := 0; m.Stop != nil && time < len(value.Slices); time++ {
		b.spreadIntoStopping(value, time)
	}
	return b.Fields
}

func coarsened(m *mesh.Mesh) *mesh.Mesh {
	axes := slices.Clone(m.Axes)
	for k, axis := range axes {
		if axis.Discrete {
			continue
		}
		cells := len(axis.Nodes) - 1
		stride := max(min(max(cells/fewestCells, leastStride), usualStride), cells/mostCells)
		count := (cells + stride - 1) / stride
		axes[k] = mesh.Axis{Nodes: make([]float64, count+1), Period: axis.Period}
		for i := range axes[k].Nodes {
			axes[k].Nodes[i] = axis.Nodes[i*cells/count]
		}
	}
	return mesh.New(axes...)
}

func timeOf(s *mesh.Surface, slice int) float64 {
	if s.Times == nil {
		return 0
	}
	return s.Times[slice]
}

// add adds a part, given for each partial, at one of the times.
func (b *builder) add(time int, source refine.SourceName, factor float64, parts [][]float64) {
	for k, part := range parts {
		b.totals[k][time].add(source, factor, part)
	}
}

// differences returns the parts of a difference at the nodes and times of its first surface.
func (p *pooler) differences(d refine.Difference) [][][]float64 {
	other, apart := grid.Field{Times: d.B.Times, Slices: d.B.Slices}, vec.Make[float64](d.A.Mesh.Size())
	parts := make([][][]float64, len(d.A.Slices))
	for j, slice := range d.A.Slices {
		mesh.Resample(nil, d.A.Mesh, apart, d.B.Mesh, other.At(timeOf(d.A, j)))
		vec.Axpy(apart, -1, slice)
		parts[j] = p.largest(apart, timeOf(d.A, j))
	}
	return parts
}

// addParts adds those of a difference. A time between two of its own gets the larger.
func (b *builder) addParts(d refine.Difference, parts [][][]float64) {
	if b.Times == nil {
		b.add(0, d.Source, d.Factor, parts[0])
	}
	for j, t := range b.Times {
		next, found := slices.BinarySearch(d.A.Times, t)
		if next = min(next, len(parts)-1); found || next == 0 {
			b.add(j, d.Source, d.Factor, parts[next])
		} else {
			b.add(j, d.Source, d.Factor, larger(parts[next-1], parts[next]))
		}
	}
}

// dipShare is half the width of the dips that fillDips fills, as a share of an axis.
const dipShare = 1.0 / 16

// fillDips raises each narrow dip of a field to the lower of its two sides. There the differences pass through 0, and the
// error need not. A slope stays as it is.
func fillDips(m *mesh.Mesh, field []float64) []float64 {
	for k, axis := range m.Axes {
		n, stride := len(axis.Nodes), m.Strides()[k]
		reach, line := int(dipShare*float64(n)), make([]float64, n)
		for start := 0; start < len(field) && reach > 0 && !axis.Discrete; start++ {
			if start/stride%n != 0 {
				continue
			}
			for i := range line {
				line[i] = field[start+i*stride]
			}
			for i := range line {
				before, after := line[i], line[i]
				for j := max(i-reach, 0); j < min(i+reach+1, n); j++ {
					if j < i && line[j] > before {
						before = line[j]
					} else if j > i && line[j] > after {
						after = line[j]
					}
				}
				field[start+i*stride] = min(before, after)
			}
		}
	}
	return field
}

// larger returns the largest of some parts, place by place.
func larger(parts ...[][]float64) [][]float64 {
	most := make([][]float64, len(parts[0]))
	for k := range most {
		most[k] = slices.Clone(parts[0][k])
		for _, part := range parts[1:] {
			for i, x := range part[k] {
				most[k][i] = max(most[k][i], x)
			}
		}
	}
	return most
}

// betweenTimes is the source of error that no refinement sees, since it reads its probes among close times.
const betweenTimes refine.SourceName = "interpolation"

// addTimeInterpolation leaves each saved time out in turn, and sees how far the others miss it. Nothing is interpolated
// across a date, so each run of times between two dates stands alone.
func (b *builder) addTimeInterpolation(value *mesh.Surface, p *pooler) {
	if !b.model.Stepped() { // every period is saved
		return
	}
	axis, miss := value.TimeAxis(), vec.Make[float64](value.Mesh.Size())
	for first, end := 0, 1; first < len(axis.Nodes); first, end = end, end+1 {
		for end < len(axis.Nodes) && axis.Nodes[end]-axis.Nodes[end-1] > axis.Sliver {
			end++
		}
		var misses [][][]float64 // from the run's second time on
		for j := first + 1; j < max(end-1, min(first+2, end)); j++ {
			copy(miss, value.Slices[j])
			for k, weight := range leaveOut(axis.Nodes[first:end], j-first) {
				if weight != 0 {
					vec.Axpy(miss, -weight, value.Slices[first+k])
				}
			}
			misses = append(misses, p.largest(miss, value.Times[j]))
		}
		for j := 0; j < end-first && misses != nil; j++ {
			b.add(first+j, betweenTimes, 1, larger(misses[min(max(j-2, 0), len(misses)-1):min(j+1, len(misses))]...))
		}
	}
}

// leaveOut returns the weights with which the cubic through the four nearest other nodes, or all that there are, gives one.
func leaveOut(nodes []float64, out int) []float64 {
	const span = 5
	first := max(min(out-span/2, len(nodes)-span), 0)
	end, weights := min(first+span, len(nodes)), make([]float64, len(nodes))
	for k := first; k < end; k++ {
		if k == out {
			continue
		}
		weights[k] = 1
		for j := first; j < end; j++ {
			if j != k && j != out {
				weights[k] *= (nodes[out] - nodes[j]) / (nodes[k] - nodes[j])
			}
		}
	}
	return weights
}
