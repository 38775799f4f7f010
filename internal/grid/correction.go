package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A correction holds the terms of a stencil that are not monotone. They enter each row as known numbers, so that every chain
// of the grid is monotone itself: a deferred correction.
type correction struct {
	cross         []crossing  // by pair of the stencil
	curvature     [][]float64 // by state, if the stencil is Antidiffusive
	speed, nearby [][]float64 // likewise: that of the drift under the current policy, and the greater at the two neighbors
	windows       []windows   // likewise
	upwind        [][]int     // likewise: the nodes that get no antidiffusion; see DropUnsteady

	quadratic []float64 // that of the layout's Steady, at each node; nil if it has none
	beyond    []int     // the nodes outside its Radius
	payRate   float64   // see payQuadratic
}

func (g *Grid) startCorrection(box coeff.Box) {
	g.sampleQuadratic()
	for _, pair := range g.Stencil.Pairs {
		g.cross = append(g.cross, g.newCrossing(pair, box))
	}
	for i := 0; g.Stencil.Antidiffusive && i < len(g.Axes); i++ {
		g.curvature, g.windows = append(g.curvature, vec.Make[float64](g.Mesh.Size())), append(g.windows, newWindows(g.Axes[i]))
		g.speed, g.nearby = append(g.speed, vec.Make[float64](g.Mesh.Size())), append(g.nearby, vec.Make[float64](g.Mesh.Size()))
		g.upwind = append(g.upwind, nil)
	}
}

// Correct takes the stencil's terms that are not monotone from a field, until it is next called. They are 0 at first.
func (g *Grid) Correct(field []float64) {
	g.crossDifferences(field)
	g.SpreadSpeeds()
	if g.beyond != nil { // upwinding is left for what the quadratic misses: that is small, and so few nodes could not correct it
		field = g.quadratic
	}
	for i := range g.curvature {
		g.limitCurvature(i, field)
		for _, node := range g.upwind[i] {
			g.curvature[i][node] = 0
		}
	}
}

// SpreadSpeeds takes the speeds that the added diffusion allows for from the current policy. Correct does so too.
func (g *Grid) SpreadSpeeds() {
	for i := range g.speed {
		if g.States[i].Controlled {
			g.spreadSpeed(i)
		}
	}
}

// spreadSpeed sets the speeds nearby along a state's axis. At an end the node's own stands in for the missing neighbor's.
func (g *Grid) spreadSpeed(state int) {
	k := len(g.Regimes) + state
	stride, size := g.Strides[k], g.Strides[k]*g.Dims[k]
	for first := 0; first < len(g.speed[state]) && g.Dims[k] > 2; first += size {
		own, out := g.speed[state][first:first+size], g.nearby[state][first:first+size]
		below, above := own[:stride], own[size-stride:]
		if g.Axes[state].Period > 0 {
			below, above = above, below
		}
		setGreater(out[:stride], below, own[stride:])
		setGreater(out[stride:size-stride], own, own[2*stride:])
		setGreater(out[size-stride:], own[size-2*stride:], above)
		setGreater(out, out, own)
	}
}

// setGreater sets out to the greater of two lists of numbers that are not negative. Their bits are in the same order,
// and compare with no branch.
func setGreater(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = math.Float64frombits(max(math.Float64bits(a[i]), math.Float64bits(b[i])))
	}
}

// unsteadyShare is the share of itself by which a limited second difference may change, and still count as steady.
const unsteadyShare = 0.01

// DropUnsteady is Correct, but gives up for good the antidiffusion at each node where that would change much. It returns their
// number. Around a kink that the grid does not resolve, the limiter and the policy can otherwise chase each other forever.
func (g *Grid) DropUnsteady(field []float64) (dropped int) {
	if g.beyond != nil {
		return 0
	}
	for i, now := range g.curvature {
		before := slices.Clone(now)
		g.limitCurvature(i, field)
		for _, node := range g.upwind[i] {
			now[node] = 0
		}
		for node, x := range now {
			if math.Abs(x-before[node]) > unsteadyShare*math.Abs(x) {
				now[node], g.upwind[i], dropped = 0, append(g.upwind[i], node), dropped+1
			}
		}
	}
	g.crossDifferences(field)
	return dropped
}
