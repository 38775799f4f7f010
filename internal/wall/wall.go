// Package wall finds where segments and boxes meet a problem's wall. It works on the wall's expression in interval
// arithmetic, so no wall is too thin to be seen. Points hold the continuous states alone, and periodic ones need no wrapping.
package wall

import (
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Wall is the compiled form of a problem's wall. It is immutable.
type Wall struct {
	states    []problem.State
	condition *expr.Tape // of a point
	slope     *expr.Tape // of a point and a direction: the level, and its derivative that way
}

// New returns the problem's wall, or nil if it has none.
func New(p *problem.Problem) *Wall {
	if p.Wall == nil {
		return nil
	}
	return Of(p, p.Wall, p.WallLevel())
}

// Of returns the region of a problem in which a condition on its states holds. The level must be negative there, and positive
// away from it.
func Of(p *problem.Problem, condition, level *expr.Node) *Wall {
	var point, direction []*expr.Node
	slope := p.Graph.Const(0)
	for i, s := range p.States {
		point, direction = append(point, s.Var), append(direction, p.Graph.Var(fmt.Sprint("#direction", i)))
		slope = slope.Add(direction[i].Mul(level.Diff(s.Var)))
	}
	return &Wall{
		states: p.States, condition: expr.NewTape(point, []*expr.Node{condition}),
		slope: expr.NewTape(append(point, direction...), []*expr.Node{level, slope}),
	}
}

// A Tester answers for one goroutine, and allocates nothing.
type Tester struct {
	states           []problem.State
	holds            *expr.Evaluator
	condition, slope *expr.Bounder
	from, to         []float64 // the segment in hand
	point, wrapped   []float64
	box, turned      []expr.Interval // of a piece of the segment, as it is and wrapped; the direction follows the second
	pieces           int             // that the search may still look at
}

// Tester returns a new tester.
func (w *Wall) Tester() *Tester {
	d := len(w.states)
	return &Tester{
		states: w.states, holds: w.condition.Evaluator(),
		condition: w.condition.Bounder(), slope: w.slope.Bounder(),
		point: make([]float64, d), wrapped: make([]float64, d), box: make([]expr.Interval, d), turned: make([]expr.Interval, 2*d),
	}
}

// turns returns the whole periods by which x lies past the range of state i, as a length.
func (t *Tester) turns(i int, x float64) float64 {
	s := &t.states[i]
	if s.Ends[0].Kind != problem.Periodic {
		return 0
	}
	period := s.Range[1] - s.Range[0]
	return period * math.Floor((x-s.Range[0])/period)
}

func (t *Tester) wrap(x []float64) []float64 {
	for i := range t.wrapped {
		t.wrapped[i] = x[i] - t.turns(i, x[i])
	}
	return t.wrapped
}

// Holds reports whether a point is in the wall.
func (t *Tester) Holds(x []float64) bool { return t.holds.At(t.wrap(x))[0] != 0 }

// Clear reports whether a box is sure to hold no point of the wall. One that comes near the wall may fail too.
func (t *Tester) Clear(lo, hi []float64) bool {
	for i := range t.box {
		t.box[i] = expr.Between(lo[i], hi[i])
	}
	free, _ := t.clear(0)
	return free
}

// Solid reports whether a box is sure to lie wholly in the wall.
func (t *Tester) Solid(lo, hi []float64) bool {
	for i := range t.box {
		t.box[i] = expr.Between(lo[i], hi[i])
	}
	_, whole := t.clear(0)
	return whole && t.condition.Bound(t.turned[:len(t.box)])[0].Lo > 0
}

// clear bounds the condition on the box, whose sides from the first on it has yet to wrap. A side that passes the end of a
// periodic range is taken in two parts, and the box is then not whole.
func (t *Tester) clear(first int) (free, whole bool) {
	for i := first; i < len(t.box); i++ {
		turns, s := t.turns(i, t.box[i].Lo), &t.states[i]
		side := expr.Between(t.box[i].Lo-turns, t.box[i].Hi-turns)
		if t.turned[i] = side; s.Ends[0].Kind != problem.Periodic || side.Hi <= s.Range[1] {
			continue
		}
		for _, part := range [2][2]float64{{side.Lo, s.Range[1]}, {s.Range[0], min(side.Hi-(s.Range[1]-s.Range[0]), s.Range[1])}} {
			t.turned[i] = expr.Between(part[0], part[1])
			if free, _ = t.clear(i + 1); !free {
				break
			}
		}
		return free, false
	}
	return t.condition.Bound(t.turned[:len(t.box)])[0].Largest() == 0, true
}

// Crosses reports whether the segment from a to b holds a point of the wall. Running along the edge does not count.
// A segment that touches the wall in one point may count, since rounding cannot tell that from a wall of no thickness.
func (t *Tester) Crosses(a, b []float64) bool {
	if t.Holds(a) || t.Holds(b) {
		return true
	}
	_, found := t.search(a, b, false)
	return found
}

// Reach returns the share of the way from a to b that lies before the wall: 1 unless the segment Crosses it. If a is
// outside the wall then so is a + share·(b - a).
func (t *Tester) Reach(a, b []float64) float64 {
	if t.Holds(a) {
		return 0
	}
	if share, found := t.search(a, b, true); found {
		return share
	}
	return 1
}

const (
	// resolution is the share of a segment below which pieces are not split.
	resolution = 1.0 / (1 << 50)
	// mostPieces limits one search. A segment that needs more lies within rounding of the edge for a stretch.
	mostPieces = 1000
)

func (t *Tester) search(a, b []float64, locate bool) (share float64, found bool) {
	t.from, t.to, t.pieces = a, b, mostPieces
	for i := range t.box {
		t.turned[len(t.box)+i] = expr.Exactly(b[i] - a[i])
	}
	return t.first(0, 1, locate)
}

// along returns coordinate i at a share of the way. The ends are exact.
func (t *Tester) along(i int, share float64) float64 {
	if share == 1 {
		return t.to[i]
	}
	return t.from[i] + float64(share*(t.to[i]-t.from[i]))
}

func (t *Tester) holdsAt(share float64) bool {
	for i := range t.point {
		t.point[i] = t.along(i, share)
	}
	return t.Holds(t.point)
}

// first looks for the wall between two shares of the segment, the lower of which is outside it. To locate is to return
// the last share before the wall.
func (t *Tester) first(lo, hi float64, locate bool) (share float64, found bool) {
	for i := range t.box {
		x, y := t.along(i, lo), t.along(i, hi)
		t.box[i] = expr.Between(min(x, y), max(x, y))
	}
	free, whole := t.clear(0)
	if free {
		return 0, false
	}
	if whole && t.monotone() {
		if found = t.holdsAt(hi); found && locate {
			lo = t.edge(lo, hi)
		}
		return lo, found
	}
	middle := (lo + hi) / 2
	if t.pieces--; t.pieces < 0 || hi-lo <= resolution || !locate && t.holdsAt(middle) {
		return lo, true
	}
	if share, found = t.first(lo, middle, locate); found {
		return share, true
	}
	return t.first(middle, hi, locate)
}

// monotone reports whether the level only rises or only falls along the piece just bounded, so that its ends tell all.
func (t *Tester) monotone() bool {
	bounds := t.slope.Bound(t.turned)
	level, slope := bounds[0], bounds[1]
	return level.Continuous() && !slope.NaN && (slope.Lo >= 0 || slope.Hi <= 0)
}

// edge bisects between a share outside the wall and one in it.
func (t *Tester) edge(lo, hi float64) float64 {
	const precision = 1.0 / (1 << 22) // of the segment
	for hi-lo > precision {
		if middle := (lo + hi) / 2; t.holdsAt(middle) {
			hi = middle
		} else {
			lo = middle
		}
	}
	return lo
}
