package grid

import (
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

const (
	// windowReach is the number of nodes on each side from which a limited second difference is taken.
	windowReach = 2
	windowNodes = 2*windowReach + 1
	// flat is a second difference that counts as 0. It only guards a division.
	flat = 1e-140
)

// windows holds, by node of an axis, the weights of the rises above and below in the three second differences around it.
// They are in that node's steps, and so all three agree on a parabola.
type windows [6][]float64

func newWindows(a axis.Axis) (w windows) {
	n := len(a.Nodes)
	for k := range w {
		w[k] = make([]float64, n)
	}
	for i := range n {
		for j := range 3 {
			center, up, down := (i+j-1+n)%n, 1.0, 1.0
			if a.Gap[0] != nil {
				up, down = a.Gap[0][center], a.Gap[1][center]
			}
			ratio := a.InverseAt(center) / a.InverseAt(i)
			w[2*j][i], w[2*j+1][i] = ratio*ratio/up, ratio*ratio/down
		}
	}
	return w
}

// limiterPrograms give the limited second difference from the field at a window's nodes, and then its weights: first where
// those vary along the block, and then where they do not.
//
// Where the three differences are alike it is their mean with the weights ¼, ½, ¼, which is blind to a sawtooth. Elsewhere it
// leans to the least, as in a weighted essentially non-oscillatory scheme (Jiang and Peng, SIAM J. Sci. Comput. 21, 2000).
// A limiter with corners would make the iteration of a stationary solve cycle.
var limiterPrograms = sync.OnceValue(func() (programs [2]*expr.Program) {
	g := expr.NewGraph()
	var v []*expr.Node
	for _, name := range []string{"a", "b", "c", "d", "e", "up0", "down0", "up1", "down1", "up2", "down2"} {
		v = append(v, g.Var(name))
	}
	var s [3]*expr.Node
	for j := range s {
		s[j] = v[windowNodes+2*j].Mul(v[j+2].Sub(v[j+1])).Sub(v[windowNodes+2*j+1].Mul(v[j+1].Sub(v[j])))
	}
	total, weights := g.Const(0), g.Const(0)
	for j, share := range []float64{0.25, 0.5, 0.25} {
		weight := g.Const(share).Div(s[j].Mul(s[j]).Plus(flat * flat))
		total, weights = total.Add(weight.Mul(s[j])), weights.Add(weight)
	}
	limited := total.Div(weights)
	for k := range programs {
		inputs := expr.Varying(v...)
		for j := windowNodes; j < len(inputs); j++ {
			inputs[j].Uniform = k == 1
		}
		programs[k] = expr.Compile(inputs, []*expr.Node{limited})
	}
	return programs
})

// A limiter is one goroutine's memory for limited second differences.
type limiter struct {
	along, across *expr.Machine
	in            [windowNodes + len(windows{})][]float64
	padded        []float64
}

func (g *Grid) limiter(worker int) *limiter {
	w := g.worker(worker)
	if w.limiter == nil {
		w.limiter = &limiter{along: limiterPrograms()[0].Machine(), across: limiterPrograms()[1].Machine()}
	}
	return w.limiter
}

// limitCurvature sets the limited second difference of a field along a state's axis, in steps of the grid.
func (g *Grid) limitCurvature(state int, field []float64) {
	const nodesPerTask = 1 << 13
	k, out := len(g.Regimes)+state, g.curvature[state]
	n, stride := g.Dims[k], g.Strides[k]
	switch {
	case n < windowNodes:
	case stride == 1:
		g.Pool.For(len(field)/n, max(nodesPerTask/n, 1), func(worker, first, end int) {
			for line := first * n; line < end*n; line += n {
				g.limitLine(g.limiter(worker), state, out[line:line+n], field[line:line+n])
			}
		})
	default:
		g.Pool.For(len(field)/stride, max(nodesPerTask/stride, 1), func(worker, first, end int) {
			for slab := first; slab < end; slab++ {
				g.limitSlab(g.limiter(worker), state, slab%n, out[slab*stride:][:stride], field[(slab-slab%n)*stride:])
			}
		})
	}
	if g.Outside != nil {
		g.clearNearOutside(state)
	}
}

// window returns the node whose window serves node i of a state's axis, and the factor that turns its steps into those of i.
// A node near an end borrows the nearest whole window. A cut is not the model's, and is not worth correcting.
func (g *Grid) window(state, i int) (center int, factor float64) {
	a := g.Axes[state]
	if a.Period > 0 {
		return i, 1
	}
	last := len(a.Nodes) - 1
	if ends := g.States[state].Ends; i == 0 && ends[0].Kind == problem.Open || i == last && ends[1].Kind == problem.Open {
		return windowReach, 0
	}
	center = min(max(i, windowReach), last-windowReach)
	ratio := a.InverseAt(center) / a.InverseAt(i)
	return center, ratio * ratio
}

// limitLine serves one line along the last axis.
func (g *Grid) limitLine(l *limiter, state int, out, field []float64) {
	n := len(out)
	first, end := windowReach, n-windowReach
	if g.Axes[state].Period > 0 {
		l.padded = append(append(append(l.padded[:0], field[end:]...), field...), field[:first]...)
		field, first, end = l.padded, 0, n
	}
	for i := first; i < end; i += expr.Block {
		for j := range windowNodes {
			l.in[j] = field[i-first+j:]
		}
		for j, weights := range g.windows[state] {
			l.in[windowNodes+j] = weights[i:]
		}
		count := min(expr.Block, end-i)
		copy(out[i:i+count], l.along.Run(count, l.in[:])[0])
	}
	for j := range first {
		for _, i := range [...]int{j, n - 1 - j} {
			center, factor := g.window(state, i)
			out[i] = factor * out[center]
		}
	}
}

// limitSlab serves the consecutive nodes that have index i along an axis other than the last. The field starts at index 0.
func (g *Grid) limitSlab(l *limiter, state, i int, out, field []float64) {
	center, factor := g.window(state, i)
	n, stride := len(g.Axes[state].Nodes), len(out)
	for j, weights := range g.windows[state] {
		l.in[windowNodes+j] = weights[center:]
	}
	for first := 0; first < stride; first += expr.Block {
		for j := range windowNodes {
			l.in[j] = field[(center+j-windowReach+n)%n*stride+first:]
		}
		count := min(expr.Block, stride-first)
		copy(out[first:first+count], l.across.Run(count, l.in[:])[0])
	}
	for j := 0; factor != 1 && j < stride; j++ {
		out[j] *= factor
	}
}

// clearNearOutside leaves plain upwinding wherever a window reaches out of a curved domain.
func (g *Grid) clearNearOutside(state int) {
	out := g.curvature[state]
	for node := slices.Index(g.Outside, true); node >= 0 && node < len(out); node++ {
		for band := 2 * state; g.Outside[node] && band < 2*state+2; band++ {
			next := node
			for range windowReach {
				if next = g.Neighbor(next, band); next < 0 || g.Outside[next] {
					break
				}
				out[next] = 0
			}
		}
	}
}
