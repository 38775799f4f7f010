package feature

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/sample"
)

// settings returns a few points with their actions, spread over the core, apart from some variables that are known.
func (f *finder) settings(known map[*expr.Node]float64) (points [][]float64) {
	const count = 8
	vars := f.Vars()
	if f.spread == nil {
		draw := sample.NewSequence(count)
		for _, r := range f.Regimes {
			f.spread = append(f.spread, draw.Pick(r.Values))
		}
		for i, state := range f.States {
			s := axis.Spacing{Core: [2]float64{max(state.Range[0], min(state.Range[1], 0)-1), min(state.Range[1], max(state.Range[0], 0)+1)}}
			if f.spacings != nil {
				s = f.spacings[i]
			}
			f.spread = append(f.spread, s.Spread(draw.Next()))
		}
		f.spread = append(f.spread, draw.Between(0, f.Horizon))
		f.spread = append(f.spread, draw.Actions(f.Actions, vars, f.spread)...)
	}
	for k := range count {
		point := sample.Row(f.spread, k)
		for i, v := range vars {
			if x, ok := known[v]; ok {
				point[i] = x
			}
		}
		points = append(points, point)
	}
	return points
}

// steep reports whether some expression varies across a span of one variable many times faster than it does around it.
// Two kinks that are close by chance do not, and neither does a steep exponential under a logarithm.
func (f *finder) steep(v variable, span [2]float64, known map[*expr.Node]float64) bool {
	const (
		around = 0.1 // of the core, on each side
		faster = 8
		far    = 2 // of the places below, on each side
	)
	if f.Inside != nil && f.Inside.Uses(v.node.Vars()) {
		return true // a hole is a feature, whatever else varies
	}
	a, b, reach, along := span[0], span[1], around*v.length(), slices.Index(f.Vars(), v.node)
	places := []float64{a - reach, a - reach/2, a - (b-a)/2, (3*a + b) / 4, (a + b) / 2, (a + 3*b) / 4, b + (b-a)/2, b + reach/2, b + reach}
	return slices.ContainsFunc(f.settings(known), func(point []float64) bool {
		var values [][]float64
		for _, eta := range places {
			point[along] = v.At(min(max(eta, v.far()[0]), v.far()[1]))
			values = append(values, slices.Clone(f.rootsAt(point)))
		}
		for j := range f.roots {
			var inside, outside float64
			for p := 1; p < len(places); p++ {
				if change := math.Abs(values[p][j] - values[p-1][j]); p > far && p < len(places)-far {
					inside += change
				} else {
					outside += change
				}
			}
			if inside/(b-a) > faster*outside/reach && inside > rounding*math.Abs(values[len(places)/2][j]) {
				return true
			}
		}
		return false
	})
}

// rootsAt returns the expressions at a point and an action. They are valid until the next call.
func (f *finder) rootsAt(point []float64) []float64 {
	if f.evaluator == nil {
		f.evaluator = expr.NewTape(append(f.Vars(), f.ActionVars()...), f.roots).Evaluator()
	}
	return f.evaluator.At(point)
}
