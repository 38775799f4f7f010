package semilag

import (
	"fmt"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
)

// limitedCubic interpolates at a share s of the way from v[1] to v[2]. It is the cubic through all four where they are
// smooth, but its curvature is at most twice that on either side, and 0 if the two differ in sign. So it does not overshoot
// at a kink or a jump, which a minimum over actions would seek out. Between two jumps it still would, so it also stays
// within a dip of the values at the ends.
//
// Beside a value that is not a number it is linear. Between a number and infinity it is the nearer, which
// keeps rising if it did before. NaN spreads.
func limitedCubic(v []*expr.Node, s, dip *expr.Node) *expr.Node {
	g, rise := s.Graph(), v[2].Sub(v[1])
	zero, limit := g.Const(0), g.Const(finite)
	before, after := rise.Sub(v[1].Sub(v[0])), v[3].Sub(v[2]).Sub(rise)
	curvature := before.Add(after.Sub(before).Mul(s.Plus(1).Scale(1.0 / 3)))
	curvature = curvature.Max(before.Max(after).Scale(2).Min(zero)).Min(before.Min(after).Scale(2).Max(zero))
	curvature = v[0].Add(v[3]).Less(limit).If(curvature, zero)
	cubic := v[1].Add(s.Mul(rise)).Sub(s.Mul(s.Neg().Plus(1)).Scale(0.5).Mul(curvature))
	cubic = cubic.Max(v[1].Min(v[2]).Sub(dip)).Min(v[1].Max(v[2]).Add(dip))
	beside := func(near, far, share *expr.Node) *expr.Node {
		carried := near.Add(share.Mul(far.Less(near).If(near.Sub(far), zero)))
		return share.Less(g.Const(finiteShare)).If(carried, g.Const(infinite))
	}
	sum := v[1].Add(v[2])
	edge := v[1].Less(limit).If(beside(v[1], v[0], s), beside(v[2], v[3], s.Neg().Plus(1)))
	return sum.Less(limit).If(cubic, limit.Less(sum).If(edge, sum))
}

// finiteShare is the share of a cell in which the value counts as finite, if it is at just one end. It is
// below a half, because a minimum over actions seeks out every place where that is wrong.
const finiteShare = 0.35

// A dip is dipShare of the value over the cells of a side. The value counts as at most farSizes of those at the probes.
const dipShare, farSizes = 0.25, 1e6

// interpolants holds, by the number of states, the program of the 4ᵈ values around a point and of its shares in its cell.
var interpolants = func() (programs [maxStates + 1]func() *expr.Program) {
	for d := range programs {
		programs[d] = sync.OnceValue(func() *expr.Program {
			g := expr.NewGraph()
			var inputs []*expr.Node
			for k := range 1<<(2*d) + d {
				inputs = append(inputs, g.Var(fmt.Sprint("v", k)))
			}
			// The dip is about what the value changes by over a cell where it is smooth.
			size, perCell := g.Var("size"), g.Var("perCell")
			dip := size.Add(inputs[(1<<(2*d)-1)/3].Abs().Min(inputs[(1<<(2*d)-1)/3*2].Abs()).Min(size.Scale(farSizes))).Mul(perCell)
			dip = expr.Apply(expr.Equal, dip, dip).If(dip, size.Mul(perCell))
			var along func(values []*expr.Node, state int) *expr.Node
			along = func(values []*expr.Node, state int) *expr.Node {
				if state == d {
					return values[0]
				}
				parts, n := make([]*expr.Node, 4), len(values)/4
				for k := range parts {
					parts[k] = along(values[k*n:][:n], state+1)
				}
				return limitedCubic(parts, inputs[1<<(2*d)+state], dip)
			}
			return expr.Compile(append(expr.Varying(inputs...), expr.Input{Var: size, Uniform: true}, expr.Input{Var: perCell, Uniform: true}), []*expr.Node{along(inputs[:1<<(2*d)], 0)})
		})
	}
	return programs
}()

// An interpolator reads levels for one goroutine.
type interpolator struct {
	machine *expr.Machine
	in      [][]float64
	room    []float64 // behind in
	lines   []int
}

func newInterpolator(states int) *interpolator {
	columns := 1<<(2*states) + states
	r := &interpolator{machine: interpolants[states]().Machine(), room: make([]float64, columns*columnStride), lines: make([]int, 1<<(2*states-2))}
	for k := range columns {
		r.in = append(r.in, r.room[k*columnStride:][:expr.Block])
	}
	r.in = append(r.in, []float64{0}, []float64{0})
	return r
}

// columnStride keeps the columns out of each other's cache sets.
const columnStride = expr.Block + 8

// read returns a level's own values at some points, given as shares of the box and stored times.
func (r *interpolator) read(l *level, n int, shares [][]float64, slice []int) []float64 {
	last, values, room, lines := len(shares)-1, l.values, r.room, r.lines
	within := r.in[len(r.in)-len(shares)-2:]
	within[last+1][0], within[last+2][0] = l.size, dipShare/float64(l.cells)
	const inTile = 1<<placeBits - 1
	for k := range n {
		count := 1
		lines[0] = 0
		var places []int
		for i, column := range shares {
			at := column[k] * l.scale[i]
			if !(at > 0) {
				at = 0
			}
			cell := min(int(at), int(l.scale[i])-1)
			within[i][k], places = at-float64(cell), l.places[i][cell:cell+4]
			for j := count - 1; j >= 0 && i < last; j-- {
				start := lines[j]
				lines[4*j], lines[4*j+1], lines[4*j+2], lines[4*j+3] = start+places[0], start+places[1], start+places[2], start+places[3]
			}
			count *= 4
		}
		table, to := l.table[slice[k]*l.perSlice:], k
		a, b, c, d := places[0], places[1], places[2], places[3]
		for _, start := range lines {
			if a+3 == d { // the four lie side by side
				four := values[int(table[(start+a)>>placeBits])+(start+a)&inTile:][:4]
				room[to], room[to+columnStride], room[to+2*columnStride], room[to+3*columnStride] = four[0], four[1], four[2], four[3]
			} else {
				room[to] = values[int(table[(start+a)>>placeBits])+(start+a)&inTile]
				room[to+columnStride] = values[int(table[(start+b)>>placeBits])+(start+b)&inTile]
				room[to+2*columnStride] = values[int(table[(start+c)>>placeBits])+(start+c)&inTile]
				room[to+3*columnStride] = values[int(table[(start+d)>>placeBits])+(start+d)&inTile]
			}
			to += 4 * columnStride
		}
	}
	return r.machine.Run(n, r.in)[0][:n]
}

// A reader answers for a level at any point, by its ancestors where it has no value itself.
type reader struct {
	*interpolator
	shares  [][]float64
	slice   []int
	missing []int
	source  [expr.Block]*level // by point that was completed: the level that answered, or was last asked
}

func newReader(states int) *reader {
	return &reader{interpolator: newInterpolator(states), shares: policy.Columns(states), slice: make([]int, expr.Block)}
}

// complete fills the entries of out that are NaN from a level, or else from its ancestors. It adds a margin.
func (r *reader) complete(l *level, margin float64, out []float64, shares [][]float64, time func(k int) float64) {
	for ; l != nil; l, margin = l.parent, margin+l.margin {
		r.missing = r.missing[:0]
		for k, x := range out {
			if x != x {
				r.missing = append(r.missing, k)
			}
		}
		if len(r.missing) == 0 {
			return
		}
		for j, k := range r.missing {
			for i, column := range shares {
				r.shares[i][j] = column[k]
			}
			r.source[k] = l
			r.slice[j] = min(l.sliceAt(time(k)), max(l.slices()-2, 0))
		}
		for j, x := range r.read(l, len(r.missing), r.shares, r.slice) {
			out[r.missing[j]] = x + margin
		}
		if l.slices() == 1 {
			continue
		}
		for j := range r.missing {
			r.slice[j]++
		}
		for j, later := range r.read(l, len(r.missing), r.shares, r.slice) {
			k, to := r.missing[j], r.slice[j]
			share := (time(k) - l.times[to-1]) / (l.times[to] - l.times[to-1])
			if out[k] += share * (later + margin - out[k]); max(out[k], later) > finite || out[k] < -finite {
				out[k] = infinite
			}
		}
	}
}
