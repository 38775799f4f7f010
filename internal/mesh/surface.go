package mesh

import "math"

// A Surface is a field on a mesh at one or more times. A point has one coordinate for each axis, and then the time.
// Between times it is cubic in √(horizon - t), in which a kinked payoff spreads smoothly.
type Surface struct {
	Mesh   *Mesh
	Times  []float64 // ascending to the horizon; nil for one slice
	Slices [][]float64
	Linear bool // multilinear instead: it never leaves the range of the nodes around a point
}

// At interpolates at one point. For many points, use a Reader.
func (s *Surface) At(point []float64) float64 {
	columns := make([][]float64, len(point))
	for k := range point {
		columns[k] = point[k : k+1]
	}
	value := make([]float64, 1)
	s.Reader().Read(columns, []Partial{{Out: value}})
	return value[0]
}

// sliver is the share of the TimeAxis within which two times are the two sides of one date. The value may jump there, or
// have a kink.
const sliver = 1e-10

// TimeAxis returns the times as an axis in -√(horizon - t).
func (s *Surface) TimeAxis() Axis {
	nodes := make([]float64, max(1, len(s.Times)))
	for i, t := range s.Times {
		nodes[i] = s.TimeCoordinate(t)
	}
	return Axis{Nodes: nodes, Sliver: -sliver * nodes[0]}
}

// TimeCoordinate returns the coordinate of a time on the TimeAxis.
func (s *Surface) TimeCoordinate(t float64) float64 {
	// Events at the horizon have several times there, which differ only in their last digits.
	const together, slope = 1e-12, 1e-3
	last := len(s.Times) - 1
	horizon := s.Times[last]
	for last > 0 && s.Times[last-1] > (1-together)*horizon {
		last--
	}
	if t > s.Times[last] {
		return slope * (t - s.Times[last]) / math.Sqrt(horizon)
	}
	return -math.Sqrt(s.Times[last] - t)
}
