package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/sample"
)

// steepening reports whether a probe lies on a jump that the drift has carried there, and that no grid resolves. Every grid then
// gives about the middle of the jump, whichever side the probe is on. The sign of it is a slope that grows from grid to grid.
func (c *convergence) steepening() bool {
	const growth, mostProbes, jumpShare = 1.15, 64, 0.03 // of the core, over which such a slope must change the value
	k, lag := len(c.levels)-1, c.sequence.lag
	if c.Horizon == 0 || k < 2*lag {
		return false
	}
	for _, probe := range c.Probes[:min(len(c.Probes), mostProbes)] {
		for i, s := range c.States {
			if s.Drift.Is(0) || probe[len(probe)-1] == c.Horizon {
				continue
			}
			var slopes [3]float64
			for j := range slopes {
				slopes[j] = c.levels[k-(2-j)*lag].slopeAt(probe, i)
			}
			a := c.finest().grid().Axes[i]
			change := slopes[2] * jumpShare * (a.Nodes[a.Core[1]] - a.Nodes[a.Core[0]])
			if slopes[2] > growth*slopes[1] && slopes[1] > growth*slopes[0] && change > c.Tol*c.finest().scales[0] {
				return true
			}
		}
	}
	return false
}

// slopeAt returns the size of the first field's slope along a state, over a cell on each side of a point. It is 0 beside an end.
func (s *solution) slopeAt(point []float64, state int) float64 {
	g := s.grid()
	a, k := g.Axes[state], len(g.Regimes)+state
	cell := a.Cell(point[k])
	if cell < 1 || cell+2 >= len(a.Nodes) {
		return 0
	}
	width := a.Nodes[cell+1] - a.Nodes[cell]
	sides := [][]float64{slices.Clone(point), slices.Clone(point)}
	sides[0][k], sides[1][k] = point[k]-width, point[k]+width
	columns := make([][]float64, len(point))
	for i := range columns {
		columns[i] = sample.Row(sides, i)
	}
	values := s.Fields[0].Read(g.Mesh, columns)
	return math.Abs(values[1]-values[0]) / (2 * width)
}
