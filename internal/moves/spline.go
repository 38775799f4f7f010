package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A Spline is the Field of values at the nodes of a mesh. Its weights are not negative and keep linear functions, so a move
// becomes a transition of a Markov chain with the same mean (Kushner and Dupuis, 2001).
//
// If the Mean is Smooth, the corner of the linear interpolant at each node is rounded by a parabola, over half a cell on each
// side. On even nodes that is the quadratic B-spline. It adds the variance h²/4 wherever a point falls between the nodes,
// so the error is as regular as that of a difference, and can be extrapolated.
type Spline struct {
	mean    *Mean
	mesh    *mesh.Mesh
	outside []bool // by node; these get no weight. It is nil if there are none
	axes    []splineAxis

	values []float64
	nodes  []int32   // of the points
	stay   []int32   // by point: its node, with each Moved coordinate at its first value
	own    []float64 // by point
	base   []int32   // by trial: likewise, with the discrete coordinates in place
	taps   []tap
}

// A splineAxis is one of the Moved ones.
type splineAxis struct {
	*mesh.Locator
	stride  int32
	corners []corner // by node; nil if the axis is discrete
	spread  []spread // by trial
}

// A corner is what surrounds one node of an axis.
type corner struct {
	x, middle        float64    // of the node, and of the cell above it
	inverse          [2]float64 // of twice the cells below and above; 0 past an end
	radius, rounding float64    // of the parabola, and 1/(8·radius)
	offsets          [3]int32   // of the node below, itself, and the node above
}

// A spread is the weights of a trial along one axis.
type spread struct {
	weights [3]float64
	offsets [3]int32
	node    int
}

type tap struct {
	node   int32
	weight float64
}

// Spline returns a new one. The nodes that are outside the domain may be nil.
func (a *Mean) Spline(m *mesh.Mesh, outside []bool) *Spline {
	s := &Spline{mean: a, mesh: m, outside: outside, base: make([]int32, expr.Block)}
	for _, k := range a.Moved {
		own := splineAxis{Locator: m.Locator(k), stride: int32(m.Strides()[k])}
		if !m.Axes[k].Discrete {
			own.corners, own.spread = cornersOf(m.Axes[k], own.stride, a.Smooth), make([]spread, expr.Block)
		}
		s.axes = append(s.axes, own)
	}
	return s
}

func cornersOf(a mesh.Axis, stride int32, smooth bool) []corner {
	n, nodes := len(a.Nodes), a.Nodes
	if a.Period > 0 {
		nodes = append(slices.Clip(nodes), nodes[0]+a.Period)
	}
	corners := make([]corner, len(nodes))
	for i, x := range nodes {
		c, gaps := &corners[i], [2]float64{}
		c.x, c.middle = x, math.Inf(1)
		for side := range gaps {
			cell, next := i+side-1, i+2*side-1
			if a.Period > 0 {
				cell, next = (cell+n)%n, (next+n)%n
			} else if next < 0 || next == n {
				c.offsets[2*side] = int32(i) * stride
				continue
			}
			gaps[side] = nodes[cell+1] - nodes[cell]
			c.inverse[side], c.offsets[2*side] = 0.5/gaps[side], int32(next)*stride
		}
		if c.offsets[1] = int32(i%n) * stride; i+1 < len(nodes) {
			c.middle = x + gaps[1]/2
		}
		if radius := min(gaps[0], gaps[1]) / 2; smooth && radius > 0 {
			c.radius, c.rounding = radius, 1/(8*radius)
		}
	}
	return corners
}

// Bind sets the points, which are nodes. The field is read at them, and after is read where a move lands.
func (s *Spline) Bind(field, after []float64, count int, node func(k int) int) {
	s.values, s.nodes, s.stay, s.own = after, s.nodes[:0], s.stay[:0], s.own[:0]
	for k := range count {
		at := node(k)
		stay := at
		for _, axis := range s.mean.Moved {
			stride := s.mesh.Strides()[axis]
			stay -= at / stride % s.mesh.Dims()[axis] * stride
		}
		s.nodes, s.stay, s.own = append(s.nodes, int32(at)), append(s.stay, int32(stay)), append(s.own, field[at])
	}
}

// Own implements Field.
func (s *Spline) Own() []float64 { return s.own }

// weigh finds the nodes around where each trial lands. It returns the continuous axes.
func (s *Spline) weigh(from []int32, to [][]float64) []splineAxis {
	base, discrete := s.base[:len(from)], 0
	for i, point := range from {
		base[i] = s.stay[point]
	}
	for k := range s.axes {
		a := &s.axes[k]
		if a.corners == nil {
			for i, x := range to[k][:len(from)] {
				index, _ := a.Find(x)
				base[i] += int32(index) * a.stride
			}
			discrete++
			continue
		}
		a.weigh(to[k][:len(from)])
	}
	return s.axes[discrete:]
}

// weigh sets the spreads at some points. Short loops let the processor overlap the lookups of many.
func (a *splineAxis) weigh(points []float64) {
	spreads, corners := a.spread[:len(points)], a.corners
	for i, x := range points {
		spreads[i].node, spreads[i].weights[1] = a.Find(x)
	}
	for i := range spreads {
		p := &spreads[i]
		p.node += int(^math.Float64bits(p.weights[1]-corners[p.node].middle) >> 63) // the nearer one, with no branch to mispredict
	}
	for i := range spreads {
		p := &spreads[i]
		c := &corners[p.node]
		d := p.weights[1] - c.x
		size := math.Abs(d)
		near := c.radius - size
		near += math.Abs(near)
		rise := near * near * c.rounding
		down, up := (size-d+rise)*c.inverse[0], (size+d+rise)*c.inverse[1]
		p.weights[0], p.weights[1], p.weights[2], p.offsets = down, 1-down-up, up, c.offsets
	}
}

// along returns the weighted sum of some values around a node.
func (p *spread) along(values []float64, node int32) float64 {
	return p.weights[0]*values[node+p.offsets[0]] + p.weights[1]*values[node+p.offsets[1]] + p.weights[2]*values[node+p.offsets[2]]
}

// Read implements Field.
func (s *Spline) Read(dst []float64, from []int32, to [][]float64) {
	axes, values := s.weigh(from, to), s.values
	for i, base := range s.base[:len(from)] {
		switch {
		case len(axes) == 0:
			dst[i] = values[base]
		case s.outside == nil && len(axes) == 1:
			dst[i] = axes[0].spread[i].along(values, base)
		case s.outside == nil && len(axes) == 2:
			p, q := &axes[0].spread[i], &axes[1].spread[i]
			dst[i] = p.weights[0]*q.along(values, base+p.offsets[0]) + p.weights[1]*q.along(values, base+p.offsets[1]) +
				p.weights[2]*q.along(values, base+p.offsets[2])
		default:
			dst[i] = 0
			for _, t := range s.tapsOf(axes, i, s.nodes[from[i]]) {
				dst[i] += t.weight * values[t.node]
			}
		}
	}
}

// tapsOf lists the nodes and weights of one trial. If all of them lie outside the domain, it stays at its origin.
func (s *Spline) tapsOf(axes []splineAxis, trial int, origin int32) []tap {
	s.taps = append(s.taps[:0], tap{s.base[trial], 1})
	taps := s.taps
	for k := range axes {
		p, before := &axes[k].spread[trial], len(taps)
		for j, t := range taps[:before] {
			taps[j] = tap{t.node + p.offsets[1], t.weight * p.weights[1]}
			for side := 0; side < 3; side += 2 {
				if p.weights[side] > 0 {
					taps = append(taps, tap{t.node + p.offsets[side], t.weight * p.weights[side]})
				}
			}
		}
	}
	if s.taps = taps; s.outside == nil {
		return taps
	}
	taps = slices.DeleteFunc(taps, func(t tap) bool { return s.outside[t.node] })
	total := 0.0
	for _, t := range taps {
		total += t.weight
	}
	if total == 0 {
		return append(taps[:0], tap{origin, 1})
	}
	for j := range taps {
		taps[j].weight /= total
	}
	return taps
}

// AfterChains returns the mean of a field over what the move's Chains do next. That is the field itself if it has none.
func AfterChains(p *problem.Problem, move *problem.Move, m *mesh.Mesh, field []float64) []float64 {
	for _, k := range move.Chains {
		mean, stride := make([]float64, len(field)), m.Strides()[k]
		for first := 0; first < len(field); first += stride * m.Dims()[k] {
			for from, row := range p.Regimes[k].Probabilities {
				for to, probability := range row {
					if probability > 0 {
						vec.Axpy(mean[first+from*stride:][:stride], probability, field[first+to*stride:][:stride])
					}
				}
			}
		}
		field = mean
	}
	return field
}
