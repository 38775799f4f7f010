package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/vec"
)

// weighByUnit makes the rows relative to the unit of the ansatz, if it has one.
func (t *trainer) weighByUnit(c *candidate, blocks []block) {
	if c.design.unit != nil {
		machine := expr.Compile(expr.Varying(pointVars(t.p)...), []*expr.Node{t.p.Graph.Const(1).Div(c.design.unit)}).Machine()
		for _, rows := range blocks {
			vec.SetProduct(rows.weight, rows.weight, machine.Run(nn.Block, appendColumns(nil, rows.points))[0])
		}
	}
}

// weighByTime lowers the weights of rows just before a kink is paid. The residual there grows as one over the root of the time
// left, and paths take short steps, but it adds little to the value.
func (t *trainer) weighByTime(blocks []block) {
	const layer = 0.25 // its share of the time between dates
	if t.ansatz.start == nil || t.p.Horizon == 0 || t.ansatz.Terminal && len(t.p.Dates) == 0 {
		return
	}
	for _, b := range blocks {
		for j, now := range b.points.At(t.states) {
			moment, _ := t.nextMoment(now)
			b.weight[j] *= math.Pow(min(1, (moment-now)*float64(max(1, len(t.p.Dates)))/(layer*t.p.Horizon)), 0.75)
		}
	}
}

// temper lowers the weights of the rows that fit far worse than most, so that a few points at the edge of what the policy can
// save do not spoil the fit of all the others.
func (t *trainer) temper(c *candidate, blocks []block) {
	const usualShare, outlier = 0.9, 5 // a row is one if it is that many times the misfit which so many are within
	r := t.residuals(c, blocks)
	vec.Map(r, r, math.Abs)
	limit := outlier * slices.Sorted(slices.Values(r))[int(usualShare*float64(len(r)))]
	for j, x := range r {
		if x > limit {
			blocks[j/nn.Block].weight[j%nn.Block] *= math.Sqrt(limit / x)
		}
	}
}
