package grid

import (
	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A crossing is the mixed second difference of one correlated pair of states, in steps of the grid. It is the mean of those
// on two of the four cells around a node, or on all if the sign of the correlation varies. The two lie along the diagonal
// that the noise follows, so that a value which is steep only across that diagonal has no error on cells of the noise's shape.
// It is 0 on a face, across which a field is mirrored.
type crossing struct {
	pair    [2]int
	cells   [][2]int     // each by its arm along the two states: 0 up, 1 down
	inverse [2][]float64 // of the arms' lengths along the second state
	field   []float64
}

func (g *Grid) newCrossing(pair [2]int, box coeff.Box) crossing {
	c, least := crossing{pair: pair, field: vec.Make[float64](g.Mesh.Size())}, g.Least(box)
	covariance := g.Covariance(pair[0], pair[1])
	if least(covariance) < 0 {
		c.cells = append(c.cells, [2]int{0, 1}, [2]int{1, 0})
	}
	if c.cells == nil || least(covariance.Neg()) < 0 {
		c.cells = append(c.cells, [2]int{0, 0}, [2]int{1, 1})
	}
	for arm := range c.inverse {
		for i := range g.Axes[pair[1]].Nodes {
			c.inverse[arm] = append(c.inverse[arm], g.inverseArm(pair[1], arm, i))
		}
	}
	return c
}

// inverseArm returns the inverse of the signed length of an arm, at node i of a state's axis.
func (g *Grid) inverseArm(state, arm, i int) float64 {
	sign := float64(1 - 2*arm)
	if gaps := g.Axes[state].Gap[arm]; gaps != nil {
		return sign / gaps[i]
	}
	return sign
}

// crossDifferences sets those of a field for each pair.
func (g *Grid) crossDifferences(field []float64) {
	const linesPerTask = 64
	for k := range g.cross {
		c, width := &g.cross[k], g.Dims[len(g.Dims)-1]
		g.Pool.For(len(field)/width, linesPerTask, func(_, first, end int) {
			for line := first * width; line < end*width; line += width {
				g.crossLine(c, c.field[line:line+width], field, line)
			}
		})
	}
}

func (g *Grid) crossLine(c *crossing, out, field []float64, line int) {
	clear(out)
	n, first, second := len(out), c.pair[0], c.pair[1]
	along := second == len(g.Axes)-1
	onFace := func(state int) bool { return g.Neighbor(line, 2*state) < 0 || g.Neighbor(line, 2*state+1) < 0 }
	if onFace(first) || !along && onFace(second) {
		return
	}
	for _, cell := range c.cells {
		beside := g.Neighbor(line, 2*first+cell[0])
		weight := g.inverseArm(first, cell[0], g.Index(line, len(g.Regimes)+first)) / float64(len(c.cells))
		own, other, inverse := field[line:line+n], field[beside:beside+n], c.inverse[cell[1]]
		if !along {
			step := g.Neighbor(line, 2*second+cell[1]) - line
			weight *= inverse[g.Index(line, len(g.Regimes)+second)]
			ownNext, otherNext := field[line+step:][:n], field[beside+step:][:n]
			for i := range out {
				out[i] += weight * (otherNext[i] - other[i] - ownNext[i] + own[i])
			}
			continue
		}
		step := 1 - 2*cell[1]
		for i := 1; i < n-1; i++ {
			out[i] += weight * inverse[i] * (other[i+step] - other[i] - own[i+step] + own[i])
		}
		for i := 0; g.Axes[second].Period > 0 && i < n; i += n - 1 {
			next := (i + step + n) % n
			out[i] += weight * inverse[i] * (other[next] - other[i] - own[next] + own[i])
		}
	}
}
