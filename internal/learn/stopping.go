package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
)

// Where it is best to stop, v wavers about the amount for that. The policy needs some slack to stop there, but it loses the slack
// whenever it does.
const (
	slackShare  = 0.5 // of the region's misfits, that are within the slack
	misfitShare = 0.9 // and within the candidate's misfit
	lateShare   = 0.1 // of the horizon, within which the residual is too rough to show that region
)

// setSlack measures how a candidate fits where the residual says to stop, and sets its slack. That also covers such test points.
func (t *trainer) setSlack(c *candidate) {
	if t.p.Stop == nil {
		return
	}
	var gaps, costs []float64
	r, least, points := make([]float64, nn.Block), 0.0, slices.Concat(t.testPoints, t.inner(c, leastRows))
	for k, b := range newBlocks(points, 1) {
		jet, terms := t.choosers[0].read(c.evaluators[0], c.net, b.points, relaxation{})
		residual(r, terms, jet)
		for j, stop := range t.choosers[0].stop {
			gap, left := stop-jet[j], t.shareLeft(b.points.At(t.states)[j])
			if left < lateShare || !(t.stopRate()*math.Abs(gap) < r[j]) {
				continue
			}
			if gaps, costs = append(gaps, math.Abs(gap)), append(costs, r[j]); k*nn.Block+j < len(t.testPoints) {
				least = max(least, gap/left)
			}
		}
	}
	if slices.Sort(gaps); len(gaps) == 0 {
		return
	}
	c.misfit = gaps[int(misfitShare*float64(len(gaps)))]
	if c.waiting, _ = moments(costs); t.Given == nil {
		c.design.Slack = max(least, gaps[int(slackShare*float64(len(gaps)))])
	}
}
