package problem

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

func (c *compiler) wall() {
	const key = "domain.wall"
	wall := c.scalar(key, c.Model.Wall, ofPoint)
	switch {
	case wall == nil || wall.Is(0):
		return
	case wall.Is(1):
		c.fail(key, "this always holds, so the state has nowhere to be")
	case wall.Uses(c.Time.Vars()):
		c.fail(key, "a wall cannot depend on t, since it could close over the state; charge for the region in running, or leave it out of inside")
	}
	for _, r := range c.Regimes {
		if wall.Uses(r.Var.Vars()) {
			c.fail(key, "a wall cannot depend on the regime %s, since it could close over the state; "+
				"charge for the region in running, or leave it out of inside", r.Var.Name)
		}
	}
	levels := newLeveler()
	level := levels.level(wall)
	if level == nil {
		c.fail(key, `this must be a condition, such as "abs(x) < 0.1 and y < 1"; join several with "and" and "or"`)
	}
	c.Wall, c.clearance = wall, levels.failIfNaN(level).Neg()
}

// WallLevel returns a function that is negative in the wall and positive away from it, or nil without a Wall.
// It is as continuous as Level.
func (p *Problem) WallLevel() *expr.Node { return p.clearance }

// leaveWall reports whether a point is outside the wall, or on its edge to within the slack. One that is just inside is moved
// out. A point with an edge that near on opposite sides stays in the wall, for nothing says which side is meant.
func (p *Problem) leaveWall(point []float64) bool {
	if p.Wall.Eval(p.bind(point, nil)) == 0 {
		return true
	}
	states := point[len(p.Regimes):]
	free := func(steps []float64) []float64 {
		moved := slices.Clone(point)
		for i, s := range p.States {
			moved[len(p.Regimes)+i] = min(max(states[i]+steps[i]*s.slack(states[i]), s.Range[0]), s.Range[1])
		}
		if p.Wall.Eval(p.bind(moved, nil)) != 0 {
			return nil
		}
		return moved
	}
	// The steps go along one axis, or along two for a corner. A sliver of the slack is enough for a point exactly on the edge.
	for _, share := range []float64{1e-6, 1} {
		for _, steps := range compass(len(p.States), share) {
			moved := free(steps)
			if moved == nil {
				continue
			}
			for i := range steps {
				steps[i] = -steps[i]
			}
			if free(steps) == nil {
				copy(point, moved)
				return true
			}
		}
	}
	return false
}

// compass lists the steps of one size along each axis, and then along each pair of axes.
func compass(axes int, size float64) [][]float64 {
	var straight, diagonal [][]float64
	for i := range 2 * axes {
		step := make([]float64, axes)
		step[i/2] = size * float64(1-2*(i%2))
		for _, other := range straight[:i-i%2] {
			diagonal = append(diagonal, slices.Clone(other))
			diagonal[len(diagonal)-1][i/2] = step[i/2]
		}
		straight = append(straight, step)
	}
	return append(straight, diagonal...)
}

// Free returns the condition that a point is inside the domain, and not in the wall.
func (p *Problem) Free() *expr.Node {
	free := p.Graph.Const(1)
	if p.Inside != nil {
		free = p.Inside
	}
	if p.Wall != nil {
		free = free.Mul(expr.Apply(expr.Not, p.Wall))
	}
	return free
}

// Clearance returns the lesser of Level and WallLevel. The problem must have one of them.
func (p *Problem) Clearance() *expr.Node {
	switch {
	case p.Wall == nil:
		return p.Level()
	case p.Inside == nil:
		return p.WallLevel()
	}
	return p.Level().Min(p.WallLevel())
}
