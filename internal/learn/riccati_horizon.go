package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	timeNodes       = 40   // the degree of the Chebyshev series of a coefficient
	flowShare       = 1e-3 // of the tolerance: the error of one step, and the size of the terms that a series drops
	mostRiccatiWork = 4e7  // residuals at single points, for all the steps
)

// The pair of Dormand and Prince (J. Comput. Appl. Math. 6, 1980). The last row is the step, and stageErrors gives its error.
var (
	stageTimes   = []float64{1. / 5, 3. / 10, 4. / 5, 8. / 9, 1, 1}
	stageWeights = [][]float64{
		{1. / 5},
		{3. / 40, 9. / 40},
		{44. / 45, -56. / 15, 32. / 9},
		{19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
		{9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
		{35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84},
	}
	stageErrors = []float64{71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40}
)

// integrate returns the coefficients at some ascending times before the horizon, from those at it, or nil if it cannot.
func (s *stencil) integrate(value, times []float64, tol float64) (path [][]float64) {
	const safety, mostGrowth, mostShrinking, order = 0.9, 4, 0.1, 5
	slope := func(left float64, value []float64) []float64 {
		s.setTime(max(s.p.Horizon-left, 0))
		return s.residual(value)
	}
	left, h, first, work := 0.0, times[1], slope(0, value), 0.0
	for _, next := range times {
		for left < next {
			dt, slopes := min(h, next-left), [][]float64{first}
			var trial []float64
			for k, weights := range stageWeights {
				trial = slices.Clone(value)
				for j, w := range weights {
					vec.Axpy(trial, dt*w, slopes[j])
				}
				slopes = append(slopes, slope(left+stageTimes[k]*dt, trial))
			}
			miss := make([]float64, len(value))
			for j, w := range stageErrors {
				vec.Axpy(miss, dt*w, slopes[j])
			}
			ratio := vec.Largest(miss) / (tol*vec.Largest(trial) + tiny)
			if !finite(miss...) {
				ratio = math.Inf(1)
			}
			if h = dt * min(max(safety*math.Pow(ratio, -1.0/order), mostShrinking), mostGrowth); ratio <= 1 {
				left, value, first = min(left+dt*(1+roundingShare), next), trial, slopes[len(slopes)-1]
			}
			work += float64(len(slopes) * (len(s.near) + len(s.crossed)) * nn.Block)
			if work > mostRiccatiWork || h < roundingShare*next || s.ctx.Err() != nil {
				return nil
			}
		}
		path = append(path, value)
	}
	return path
}

// transient returns the coefficients of the value less the terminal amount, as expressions of the time, or nil if it cannot.
// Each is a Chebyshev series in the logarithm of the time left, for it changes fastest just before the horizon.
func (s *stencil) transient() func(k int) *expr.Node {
	p, g := s.p, s.p.Graph
	s.setTime(p.Horizon)
	machine := expr.Compile(expr.Varying(pointVars(p)...), []*expr.Node{p.Terminal}).Machine()
	last := s.fit(func(blocks []block) (values []float64) {
		for _, b := range blocks {
			values = append(values, machine.Run(nn.Block, appendColumns(nil, b.points))[0]...)
		}
		return values
	})
	s.residual(last)
	_, _, radius := s.closedLoops()
	rate := max(radius, 1/p.Horizon)
	length, times := math.Log1p(rate*p.Horizon), make([]float64, timeNodes+1)
	for j := range times {
		times[j] = math.Expm1(length*(1-math.Cos(math.Pi*float64(j)/timeNodes))/2) / rate
	}
	tol := flowShare * min(s.Tol, 1e-2)
	path := s.integrate(last, times, tol)
	if path == nil || !finite(rate) {
		return nil
	}
	// The series is in x = cos(πj/timeNodes) at node j.
	series, kept := make([][]float64, timeNodes), 1
	for k := 1; k < timeNodes; k++ {
		series[k] = make([]float64, len(last))
		for j, value := range path {
			weight := 2.0 / timeNodes
			if j == 0 || j == timeNodes {
				weight /= 2
			}
			vec.Axpy(series[k], weight*math.Cos(math.Pi*float64(j*k)/timeNodes), value)
		}
		if vec.Largest(series[k]) > tol*vec.Largest(path[timeNodes]) {
			kept = k + 1
		}
	}
	x := expr.Apply(expr.Log1p, p.Time.Neg().Plus(p.Horizon).Scale(rate)).Scale(-2 / length).Plus(1)
	chebyshev := []*expr.Node{g.Const(1), x}
	for k := 2; k < kept; k++ {
		chebyshev = append(chebyshev, x.Scale(2).Mul(chebyshev[k-1]).Sub(chebyshev[k-2]))
	}
	return func(i int) *expr.Node {
		var terms []*expr.Node
		for k := 1; k < kept; k++ {
			terms = append(terms, chebyshev[k].Plus(-1).Scale(series[k][i]))
		}
		return g.Sum(terms...)
	}
}
