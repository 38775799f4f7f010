package learn

import (
	"context"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/vec"
)

// spacing is that of a stencil, in scales. It keeps bounded actions off their bounds, and rounding out of second differences.
const spacing = 1.0 / 256

// A stencil holds the quadratics in some coordinates y, one for each combination of the regimes, and as many points around y = 0
// as they have coefficients. Differences of the residual there give the right side of Riccati's equation, whatever terms the
// model has.
//
// The coefficients are first those of 1 and each yᵢ for every combination, and then those of each yᵢyⱼ with i ≤ j.
type stencil struct {
	*trainer
	ctx           context.Context // that of its own share of the time
	y, indicators []*expr.Node    // the latter by combination
	c             *candidate
	near, crossed []block // the points 0 and ±eᵢ of every combination, and then its points eᵢ + eⱼ
}

// polynomial returns a candidate whose network is a sum of monomials in some expressions, with weights of 0.
func (t *trainer) polynomial(a Ansatz, inputs []*expr.Node, terms [][]int) *candidate {
	c := &candidate{design: Design{Ansatz: a, Gain: 1, Shape: nn.Shape{Inputs: len(inputs), Terms: terms}}}
	first := len(a.features(t.p))
	for k, node := range inputs {
		c.design.derived = append(slices.Clip(c.design.derived), feature{node, payoff, -1})
		c.design.Inputs = append(c.design.Inputs, Input{Feature: first + k, Scale: 1})
	}
	c.rule = newChainRule(t.p, &c.design, 2, t.pairs)
	c.net, c.evaluators = c.rule.layout.With(make([]float64, len(terms))), c.rule.evaluators(t.Pool)
	return c
}

// constant returns a candidate whose network is one weight, of 0. Its value is the G of the ansatz.
func (t *trainer) constant(a Ansatz) *candidate { return t.polynomial(a, nil, [][]int{{}}) }

// newStencil returns the one around a point.
func (t *trainer) newStencil(center []float64) *stencil {
	p, n := t.p, t.states
	s := &stencil{trainer: t, y: t.costCoordinates(center), indicators: []*expr.Node{p.Graph.Const(1)}}
	combinations := [][]float64{nil}
	for _, r := range p.Regimes {
		var more [][]float64
		var indicators []*expr.Node
		for k, values := range combinations {
			for _, value := range r.Values {
				more = append(more, append(slices.Clip(values), value))
				indicators = append(indicators, s.indicators[k].Mul(expr.Apply(expr.Equal, r.Var, p.Graph.Const(value))))
			}
		}
		combinations, s.indicators = more, indicators
	}
	// Offsets are in spacings.
	offsets, linear := [][]float64{make([]float64, n)}, [][]int{{}}
	var products [][]int
	for i := range n {
		for _, side := range []float64{1, -1} {
			offsets = append(offsets, make([]float64, n))
			offsets[len(offsets)-1][i] = side
		}
		linear = append(linear, []int{i})
	}
	for i := range n {
		for j := i; j < n; j++ {
			if products = append(products, []int{i, j}); j > i {
				offsets = append(offsets, make([]float64, n))
				offsets[len(offsets)-1][i], offsets[len(offsets)-1][j] = 1, 1
			}
		}
	}
	points := s.locate(center, offsets)
	inRegimes := func(points [][]float64) (all [][]float64) {
		for _, values := range combinations {
			for _, point := range points {
				all = append(all, slices.Concat(point[:n+1], values))
			}
		}
		return all
	}
	s.near, s.crossed = newBlocks(inRegimes(points[:1+2*n]), 1), newBlocks(inRegimes(points[1+2*n:]), 1)
	inputs, terms := s.y, slices.Concat(linear, products)
	if len(combinations) > 1 {
		inputs, terms = slices.Concat(s.y, s.indicators), nil
		for _, monomials := range [][][]int{linear, products} {
			for k := range combinations {
				for _, monomial := range monomials {
					terms = append(terms, append(slices.Clip(monomial), n+k))
				}
			}
		}
	}
	bare := Ansatz{Center: t.ansatz.Center, Width: t.ansatz.Width, Levels: t.ansatz.Levels}
	s.c = t.polynomial(bare, inputs, terms)
	return s
}

// locate returns the points at which y has some offsets. So near the center, y is almost the distance from it.
func (s *stencil) locate(center []float64, offsets [][]float64) (points [][]float64) {
	const corrections = 8 // each of which gains about two digits
	for range offsets {
		points = append(points, slices.Clone(center))
	}
	for range corrections {
		for i, y := range s.evaluate(points, s.y...) {
			for j, point := range points {
				point[i] += (spacing*offsets[j][i] - y[j]) * s.axes[i].length(center[i])
			}
		}
	}
	return points
}

// lows returns the number of coefficients that are not of products.
func (s *stencil) lows() int { return len(s.indicators) * (1 + s.states) }

// fitLow returns those coefficients of the quadratics through some values at the near points.
func (s *stencil) fitLow(near []float64) (low []float64) {
	for f := range slices.Chunk(near[:len(s.indicators)*(1+2*s.states)], 1+2*s.states) {
		low = append(low, f[0])
		for i := range s.states {
			low = append(low, (f[1+2*i]-f[2+2*i])/(2*spacing))
		}
	}
	return low
}

// fit returns all the coefficients of a function, of which it takes the values at some blocks.
func (s *stencil) fit(values func([]block) []float64) []float64 {
	n, near, crossed := s.states, values(s.near), values(s.crossed)
	all := s.fitLow(near)
	for f := range slices.Chunk(near[:len(s.indicators)*(1+2*n)], 1+2*n) {
		for i := range n {
			all = append(all, (f[1+2*i]+f[2+2*i]-2*f[0])/(2*spacing*spacing))
			for j := i + 1; j < n; j++ {
				all, crossed = append(all, (crossed[0]-f[1+2*i]-f[1+2*j]+f[0])/(spacing*spacing)), crossed[1:]
			}
		}
	}
	return all
}

// setTime moves the points to a time.
func (s *stencil) setTime(now float64) {
	for _, b := range slices.Concat(s.near, s.crossed) {
		vec.Fill(b.points.At(s.states), now)
	}
}

// residual returns the coefficients of the residual at the value that has some coefficients.
func (s *stencil) residual(value []float64) []float64 {
	s.c.net = s.c.net.With(value)
	return s.fit(func(blocks []block) []float64 { return s.residuals(s.c, blocks) })
}

// formula returns the quadratic with some coefficients. The square of a periodic coordinate becomes a versine, which does not
// vanish again on the far side.
func (s *stencil) formula(center []float64, coefficient func(k int) *expr.Node) *expr.Node {
	n, g := s.states, s.p.Graph
	mixed := func(first, count, k int) *expr.Node {
		var terms []*expr.Node
		for r, indicator := range s.indicators {
			terms = append(terms, indicator.Mul(coefficient(first+r*count+k)))
		}
		return g.Sum(terms...)
	}
	terms, k := []*expr.Node{mixed(0, 1+n, 0)}, 0
	for i, y := range s.y {
		slope := []*expr.Node{mixed(0, 1+n, 1+i)}
		for j := i; j < n; j, k = j+1, k+1 {
			product := mixed(s.lows(), n*(n+1)/2, k)
			if w := frequency(s.p.States[i]); w > 0 && j == i {
				angle := w * s.axes[i].scale
				terms = append(terms, product.Mul(versine(s.p.States[i], center[i]).Scale(2/(angle*angle))))
			} else {
				slope = append(slope, product.Mul(s.y[j]))
			}
		}
		terms = append(terms, y.Mul(g.Sum(slope...)))
	}
	return g.Sum(terms...)
}
