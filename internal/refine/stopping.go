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
	if points == nil || r.Moving() || r.Recursion != nil { // the expressions then give no such rate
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
// waits extends. So such a probe is no surer than the gain from waiting nearby, unless it stops by a margin.
func (c *convergence) unsettledStopping() {
	k, s := len(c.levels)-1, c.finest()
	if _, judged := s.Unseen[Stopping]; !judged || k == 0 {
		return
	}
	for _, probes := range c.stoppedProbes(s.grid(), s.Outcome) {
		for _, probe := range probes {
			s.Unseen[Stopping] = max(s.Unseen[Stopping], stoppingDoubt(c.levels[k-1], s, probe))
		}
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

// stoppingDoubt returns by how much the change between two grids, near a probe that stops, exceeds what the probe can bear.
// The value leaves the payoff like a parabola. If an error e has moved the boundary from the probe to where the grid has it,
// waiting gains 3e at twice that distance.
func stoppingDoubt(coarse, fine *solution, probe []float64) float64 {
	const safety, nearby, fewestCells = 2, 3, 8 // nearby is in distances to the boundary
	g, t := fine.grid(), probe[len(probe)-1]
	v := fine.Fields[0].At(t)
	stops, cells := stopsAt(g, v, t, fine.Gap), cellsFrom(g, cornerOf(g, probe))
	boundary := math.Inf(1)
	for node := range v {
		if !stops[node] && !g.Fixed[node] {
			boundary = min(boundary, cells[node])
		}
	}
	margin, near := 0.0, []int(nil)
	for node, payoff := range g.SampleAt(g.Stop, t) {
		if !g.Fixed[node] && cells[node] <= 2*(boundary-1) {
			margin = max(margin, (payoff-v[node])/(3*safety))
		}
		if !g.Fixed[node] && cells[node] <= max(nearby*boundary, fewestCells) && inCore(g, node) {
			near = append(near, node)
		}
	}
	columns := make([][]float64, len(probe))
	var changes []float64
	for k := 0; k < len(near); k += len(near)/mostNodes | 1 {
		for i, x := range append(g.Point(near[k])[:len(g.Dims)], t) {
			columns[i] = append(columns[i], x)
		}
		changes = append(changes, v[near[k]])
	}
	if changes != nil {
		vec.Axpy(changes, -1, coarse.Fields[0].Read(coarse.grid().Mesh, columns))
	}
	return vec.Largest(changes) - margin
}

// cellsFrom returns the distance of each node from one, in widths of that one's cell. Regimes do not count.
func cellsFrom(g *grid.Grid, from int) []float64 {
	cells := make([]float64, g.Mesh.Size())
	for i, a := range g.Axes {
		k := len(g.Regimes) + i
		at := g.Index(from, k)
		width := a.Nodes[min(at+1, len(a.Nodes)-1)] - a.Nodes[min(at, len(a.Nodes)-2)]
		for node := range cells {
			apart := math.Abs(a.Nodes[g.Index(node, k)] - a.Nodes[at])
			if a.Period > 0 {
				apart = min(apart, a.Period-apart)
			}
			cells[node] = max(cells[node], apart/width)
		}
	}
	return cells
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
