package semilag

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A side is one state's part of the box. It maps the state to a share from 0 to 1, in which nodes are even: the state or
// its logarithm, stretched by asinh where nodes should gather.
type side struct {
	axis.Spacing            // for its origin, center and width
	span         [2]float64 // in the stretched coordinate
	ends         [2]float64 // in the state
}

// sideUnits is the stretched length of a side with a cut that gets as many nodes as a bounded one.
const sideUnits = 4

func newSide(s axis.Spacing) side {
	a := side{Spacing: s}
	for end := range a.ends {
		if a.ends[end] = s.Ends[end]; s.Open(end) {
			a.ends[end] = s.At(s.Span[end])
		}
		a.span[end] = a.stretched(a.ends[end])
	}
	return a
}

func (a side) stretched(x float64) float64 {
	if a.Width == 0 {
		return a.Flat(x)
	}
	return math.Asinh((a.Flat(x) - a.Center) / a.Width)
}

func (a side) unstretched(y float64) float64 {
	if a.Width > 0 {
		y = a.Center + a.Width*math.Sinh(y)
	}
	return a.Raise(y)
}

func (a side) length() float64 { return a.span[1] - a.span[0] }

// cutAt returns the side with an open end at a stretched coordinate.
func (a side) cutAt(end int, y float64) side {
	if a.Open(end) {
		a.span[end], a.ends[end] = y, a.unstretched(y)
	}
	return a
}

// weight returns the side's nodes as a multiple of a bounded side's.
func (a side) weight() float64 {
	if a.Open(0) || a.Open(1) {
		return a.length() / sideUnits
	}
	return 1
}

func (a side) share(x float64) float64 { return (a.stretched(x) - a.span[0]) / a.length() }

// at undoes share. Beyond the ends it returns them, unless the state is periodic.
func (a side) at(share float64) float64 {
	switch {
	case a.Periodic:
	case share <= 0:
		return a.ends[0]
	case share >= 1:
		return a.ends[1]
	}
	return a.unstretched(a.span[0] + share*a.length())
}

// shareOf returns share as an expression, and its derivative.
func (a side) shareOf(x *expr.Node) (share, slope *expr.Node) {
	one := x.Graph().Const(1)
	y, slope := x, one
	if a.Log {
		y, slope = expr.Apply(expr.Log, x.Plus(-a.Origin)), one.Div(x.Plus(-a.Origin))
	}
	if a.Width > 0 {
		z := y.Plus(-a.Center).Scale(1 / a.Width)
		root := expr.Apply(expr.Sqrt, z.Mul(z).Plus(1))
		y, slope = expr.Apply(expr.Sign, z).Mul(expr.Apply(expr.Log, z.Abs().Add(root))), slope.Div(root.Scale(a.Width))
	}
	return y.Plus(-a.span[0]).Scale(1 / a.length()), slope.Scale(1 / a.length())
}

// confine returns a state wrapped or clamped into the side.
func (a side) confine(s problem.State, x *expr.Node) *expr.Node {
	if a.Periodic {
		return s.Wrap(x)
	}
	return x.Max(x.Graph().Const(a.ends[0])).Min(x.Graph().Const(a.ends[1]))
}

// A box is the part of the states' ranges that grids cover.
type box []side

func (b box) hasCuts() bool {
	return slices.ContainsFunc(b, func(a side) bool { return a.Open(0) || a.Open(1) })
}

// widened returns the box with every cut that many units further out.
func (b box) widened(units float64) box {
	wider := make(box, len(b))
	for i, a := range b {
		wider[i] = a.cutAt(0, a.span[0]-units).cutAt(1, a.span[1]+units)
	}
	return wider
}

// holding returns the box with its cuts at least a margin beyond some paths.
func (b box) holding(paths []path, margin float64) box {
	wider := slices.Clone(b)
	for _, p := range paths {
		for _, point := range p.points {
			for i, a := range wider {
				y := a.stretched(point[i])
				wider[i] = a.cutAt(0, min(a.span[0], y-margin)).cutAt(1, max(a.span[1], y+margin))
			}
		}
	}
	return wider
}

// holds reports whether some paths stay a margin from every cut.
func (b box) holds(paths []path, margin float64) bool {
	return slices.EqualFunc(b, b.holding(paths, margin), func(a, c side) bool { return a.span == c.span })
}
