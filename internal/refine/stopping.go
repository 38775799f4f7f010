package refine

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// mostNodes is the most nodes at which the decision to stop is checked.
const mostNodes = 1 << 12

// falseStopping estimates the error at probes that stop. Their value is the payoff on every grid, so the sequence sees no
// error, even where only the grid's own error makes waiting look worse. But stopping cannot be best where putting it off
// gains, and the rate of that gain is known from the expressions. The estimate is the greatest such rate well inside the
// grid's stopping region, for as long as the process runs.
func (r *refinement) falseStopping(g *grid.Grid, out *Outcome, tau float64) (float64, error) {
	var points [][]float64
	for t := range r.stoppedProbes(g, out) {
		stops := stopsAt(g, out.Fields[0].At(t), t, out.Gap)
		for node := 0; node < len(stops); node += len(stops)/mostNodes | 1 {
			if wellInside(g, stops, node) {
				points = append(points, append(g.Point(node)[:len(g.Dims)], t))
			}
		}
	}
	if points == nil {
		return 0, nil
	}
	waiting := r.CostOfWaiting()
	rule, err := gibbs.New(gibbs.Spec{
		Actions: r.Actions, Inputs: expr.Varying(r.Vars()...), Q: waiting, Means: []*expr.Node{waiting}, Soft: tau > 0,
	})
	if err != nil {
		return 0, err
	}
	worker, gain := rule.Worker(), 0.0
	for block := range slices.Chunk(points, expr.Block) {
		columns := make([][]float64, len(r.Vars()))
		for k := range columns {
			columns[k] = sample.Row(block, k)
		}
		means, kl := worker.Run(len(block), columns, gibbs.Heat{Temperature: tau})
		for k, cost := range means[0][:len(block)] {
			if tau > 0 {
				cost += tau * kl[k]
			}
			if coeff.Finite(cost) {
				gain = max(gain, -cost)
			}
		}
	}
	rate := max(g.Limits.Discount, g.Chain(grid.Equation{}).Crossing())
	if r.Horizon > 0 {
		rate = max(rate, 1/r.Horizon)
	}
	return gain / rate, nil
}

// unsettledStopping adds to the error of probes that stop. A grid's small error in the rate of gain decides how far a region that
// waits extends. So such a probe is no surer than the gain from waiting, wherever in the core that is least sure. With a horizon the
// region has little time to spread, and a probe is sure as far as its margin goes.
func (c *convergence) unsettledStopping() {
	k, s := len(c.levels)-1, c.finest()
	if _, judged := s.Unseen[Stopping]; !judged || k == 0 {
		return
	}
	for t, probes := range c.stoppedProbes(s.grid(), s.Outcome) {
		margin := 0.0
		if c.Horizon > 0 {
			margin = math.Inf(1)
			for _, probe := range probes {
				margin = min(margin, marginAt(s.grid(), s.Outcome, probe))
			}
		}
		s.Unseen[Stopping] = max(s.Unseen[Stopping], coreDistance(c.levels[k-1], s, t)-margin)
	}
}

// stoppedProbes returns the probes before the horizon at which a grid stops, by their time.
func (r *refinement) stoppedProbes(g *grid.Grid, out *Outcome) map[float64][][]float64 {
	if r.Stop == nil || len(r.States) == 0 {
		return nil
	}
	stopped := map[float64][][]float64{}
	for _, t := range r.times {
		if t == r.Horizon && t > 0 {
			continue
		}
		stops := stopsAt(g, out.Fields[0].At(t), t, out.Gap)
		for _, p := range r.Probes {
			if p[len(p)-1] == t && stops[cornerOf(g, p)] {
				stopped[t] = append(stopped[t], p)
			}
		}
	}
	return stopped
}

// coreDistance returns the largest difference between two grids' values at a time, in the core of the box.
func coreDistance(coarse, fine *solution, t float64) float64 {
	g, v := coarse.grid(), coarse.Fields[0].At(t)
	var points [][]float64
	var values []float64
	for node := 0; node < len(v); node += len(v)/mostNodes | 1 {
		if !g.Fixed[node] && inCore(g, node) {
			points, values = append(points, append(g.Point(node)[:len(g.Dims)], t)), append(values, v[node])
		}
	}
	columns := make([][]float64, len(g.Dims)+1)
	for k := range columns {
		columns[k] = sample.Row(points, k)
	}
	vec.Axpy(values, -1, fine.Fields[0].Read(fine.grid().Mesh, columns))
	return vec.Largest(values)
}

// marginAt estimates how large a grid's error may be with a probe still right to stop. The value leaves the payoff like a parabola.
// If an error e has moved the boundary from the probe to where the grid has it, waiting gains 3e at twice that distance.
func marginAt(g *grid.Grid, out *Outcome, probe []float64) (margin float64) {
	const safety = 2
	t, corner := probe[len(probe)-1], cornerOf(g, probe)
	v := out.Fields[0].At(t)
	stops := stopsAt(g, v, t, out.Gap)
	cells := func(node int) (most float64) { // the distance from the probe, in widths of its cell
		for k := range g.Regimes {
			if g.Index(node, k) != g.Index(corner, k) {
				return math.Inf(1)
			}
		}
		for i, a := range g.Axes {
			k := len(g.Regimes) + i
			at := g.Index(corner, k)
			most = max(most, math.Abs(a.Nodes[g.Index(node, k)]-a.Nodes[at])/(a.Nodes[min(at+1, len(a.Nodes)-1)]-a.Nodes[min(at, len(a.Nodes)-2)]))
		}
		return most
	}
	boundary := math.Inf(1)
	for node := range v {
		if !stops[node] && !g.Fixed[node] {
			boundary = min(boundary, cells(node))
		}
	}
	for node, payoff := range g.SampleAt(g.Stop, t) {
		if !g.Fixed[node] && cells(node) <= 2*(boundary-1) {
			margin = max(margin, (payoff-v[node])/(3*safety))
		}
	}
	return margin
}

// stopsAt reports at which running nodes a value is the payoff.
func stopsAt(g *grid.Grid, v []float64, t, gap float64) []bool {
	const rounding = 1e-12
	stops := make([]bool, len(v))
	for node, payoff := range g.SampleAt(g.Stop, t) {
		stops[node] = !g.Fixed[node] && v[node] >= payoff-marchGaps*gap-rounding*math.Abs(payoff)
	}
	return stops
}

// cornerOf returns the lowest node of the cell that holds a point.
func cornerOf(g *grid.Grid, point []float64) (node int) {
	for k, a := range g.Mesh.Axes {
		if a.Discrete {
			node += slices.Index(a.Nodes, point[k]) * g.Strides[k]
		} else {
			node += g.Axes[k-len(g.Regimes)].Cell(point[k]) * g.Strides[k]
		}
	}
	return node
}

// wellInside reports whether a node stops, with all its neighbors, in the core of the box. Elsewhere a kink of the payoff,
// or a cut, may be the reason to stop.
func wellInside(g *grid.Grid, stops []bool, node int) bool {
	for band := 0; stops[node] && band < 2*len(g.Axes); band++ {
		if next := g.Neighbor(node, band); next < 0 || !stops[next] {
			return false
		}
	}
	return stops[node] && inCore(g, node)
}

// inCore reports whether a node lies half a unit or more inside the first cuts.
func inCore(g *grid.Grid, node int) bool {
	const halfUnit = 0.5
	for i, s := range g.Layout.Spacings {
		eta := s.Eta(g.Axes[i].Nodes[g.Index(node, len(g.Regimes)+i)])
		if s.Open(0) && eta < s.Core[0]+halfUnit || s.Open(1) && eta > s.Core[1]-halfUnit {
			return false
		}
	}
	return true
}
