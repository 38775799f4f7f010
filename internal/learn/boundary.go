package learn

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// targetBlocks returns rows that ask the value to be the target at each point.
func targetBlocks(points [][]float64, target []float64, weight float64) []block {
	blocks := newBlocks(points, weight)
	for k := range blocks {
		terms, part := nn.NewColumns(2), target[k*nn.Block:min(len(target), (k+1)*nn.Block)]
		for j := range nn.Block {
			terms.At(0)[j], terms.At(1)[j] = 1, -part[j%len(part)]
		}
		blocks[k].terms = terms
	}
	return blocks
}

// boundaryBlocks returns rows for the conditions that the ansatz does not build in, to go with that many inner ones.
func (t *trainer) boundaryBlocks(c *candidate, rows int) []block {
	var points [][]float64
	if t.fitsExit(c) && c.design.Local {
		points = pick(t.rng, c.exits, int(c.exited*float64(rows))/boundaryRatio)
	} else if t.fitsExit(c) {
		points = t.edge(t.rng, rows/boundaryRatio, func(n int) [][]float64 { return t.inner(c, n) })
	}
	if t.fitsTerminal(c) {
		byTime := func(a, b []float64) int { return cmp.Compare(a[t.states], b[t.states]) }
		for some := range slices.Chunk(t.inner(c, rows), boundaryRatio) {
			last := slices.Clone(slices.MaxFunc(some, byTime))
			last[t.states] = t.p.Horizon
			points = append(points, last)
		}
	}
	_, paid := t.end(points)
	blocks := targetBlocks(points, paid, boundaryWeight)
	if faces := ends(t.p, problem.Reflect); len(faces) > 0 {
		points, faces := t.onFaces(t.inner(c, rows/boundaryRatio), faces)
		blocks = append(blocks, t.slopeBlocks(points, faces, math.Sqrt(boundaryRatio)*max(t.pushed, 1))...)
	}
	if faces := ends(t.p, problem.Constrain); len(faces) > 0 {
		points, _ := t.onFaces(t.inner(c, rows/boundaryRatio), faces)
		blocks = append(blocks, newBlocks(points, t.life)...)
	}
	if len(t.p.Dates) > 0 {
		blocks = append(blocks, t.dateBlocks(t.inner(c, rows/boundaryRatio))...)
	}
	return blocks
}

// ends lists those of one kind, as 2·state + side.
func ends(p *problem.Problem, kind problem.Boundary) (faces []int) {
	for i, s := range p.States {
		for side, end := range s.Ends {
			if end.Kind == kind {
				faces = append(faces, 2*i+side)
			}
		}
	}
	return faces
}

// onFaces moves copies of some points onto faces, which it picks at random and returns too.
func (t *trainer) onFaces(points [][]float64, among []int) (moved [][]float64, faces []int) {
	for _, point := range points {
		point, face := slices.Clone(point), among[t.rng.IntN(len(among))]
		point[face/2] = t.p.States[face/2].Range[face%2]
		if t.p.Inside == nil || len(t.inside([][]float64{point})) > 0 {
			moved, faces = append(moved, point), append(faces, face)
		}
	}
	return moved, faces
}

// slopeBlocks returns rows that ask for the model's slope at points on reflecting faces, in the value's units for each scale.
func (t *trainer) slopeBlocks(points [][]float64, faces []int, weight float64) []block {
	blocks := newBlocks(points, weight)
	for k := range blocks {
		terms, part := nn.NewColumns(t.states+2), faces[k*nn.Block:min(len(faces), (k+1)*nn.Block)]
		slopes := t.slopes.Run(nn.Block, appendColumns(nil, blocks[k].points))
		for j := range nn.Block {
			face := part[j%len(part)]
			length := t.axes[face/2].length(blocks[k].points.At(face / 2)[j])
			terms.At(1 + face/2)[j], terms.At(t.states + 1)[j] = length, -length*slopes[face][j]
		}
		blocks[k].terms = terms
	}
	return blocks
}

// dateBlocks returns the rows of events, at copies of some points that it moves to their nearest dates.
func (t *trainer) dateBlocks(points [][]float64) (blocks []block) {
	dates, byEvent := t.p.Dates, make([][][]float64, len(t.p.Events))
	for _, point := range points {
		now := point[t.states]
		k := min(t.nextDate(now), len(dates)-1)
		if k > 0 && now-dates[k-1].Time < dates[k].Time-now {
			k--
		}
		point, event := slices.Clone(point), dates[k].Events[0]
		point[t.states] = t.p.Instant(dates[k], 0)
		byEvent[event] = append(byEvent[event], point)
	}
	for event, points := range byEvent {
		for _, b := range newBlocks(points, math.Sqrt(boundaryRatio*float64(len(dates)))) {
			b.event = t.p.Events[event]
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// nextDate returns the index of the first date whose events have not happened at some time.
func (d *domain) nextDate(now float64) int {
	k, _ := slices.BinarySearchFunc(d.p.Dates, now, func(date problem.Date, now float64) int { return cmp.Compare(d.p.Instant(date, 0), now) })
	return k
}

// farBlocks returns rows of the equation well beyond where paths go, if they may drift off for ever. A solution of the equation
// without its source can be added to v at no residual. It grows so fast that no network follows it that far.
func (t *trainer) farBlocks(c *candidate, rows int) []block {
	const farOneIn, farthest, weight = 8, 3.0, 0.3
	if !t.endless() || c.design.Fastest > 0 || c.polynomial() {
		return nil
	}
	var free []int // the states that no action brings back
	for i, s := range t.p.States {
		if !s.Controlled && !t.axes[i].bounded() {
			free = append(free, i)
		}
	}
	points := t.inner(c, min(len(free), 1)*rows/farOneIn)
	for j := range points {
		points[j] = slices.Clone(points[j])
		by := 1 + (farthest-1)*t.rng.Float64()
		for _, i := range free {
			a := &t.axes[i]
			points[j][i] = a.from(a.center + by*(a.to(points[j][i])-a.center))
		}
	}
	return newBlocks(t.inside(points), weight*t.life)
}
