package moves

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// An integrator holds, for each lane, the panels of a rule over one continuous variable.
type integrator struct {
	edges  [][]float64
	mode   *lanes
	widths [2][]float64 // below and above the mode: the distance over which the log-density falls by a half
}

const (
	panelNodes  = 5
	evenPanels  = 6
	widthTrials = 8
	// widthChange limits the factor by which one trial changes a width.
	widthChange = 30
)

// Panels end at these multiples of a width from the mode. They suit a Gaussian, and reach as far as an exponential needs.
// A Gaussian reference has panels of its own, at multiples of its standard deviation.
var modeEdges, referenceEdges = []float64{1.5, 3, 5, 8, 14, 26, 50}, []float64{0, 1.5, 3, 5, 8}

var panelPlaces, panelWeights = func() (places, weights []float64) {
	places, weights = make([]float64, panelNodes), make([]float64, panelNodes)
	quad.Legendre{}.FixedLocations(places, weights, 0, 1)
	return places, weights
}()

// integrate extends each lane of a level by the nodes of a rule that is fitted to the policy's density along its variable.
func (s *searcher) integrate(level int) {
	v, l, own := &s.variables[level], s.queues[level], &s.nodes[level-s.discrete]
	all := ascending[:len(l.point)]
	if own.mode == nil {
		own.edges, own.mode, own.widths = make([][]float64, expr.Block), newLanes(len(s.variables)), [2][]float64(newColumns(2))
	}
	provisional := s.provisional
	s.provisional = false
	s.minimize(level, l)
	s.provisional = provisional
	bounds := s.boundsAt(level, l, all)
	for k, i := range all {
		s.copyLane(level, own.mode, l, i)
		edges := v.evenly(own.edges[i][:0], bounds, k, evenPanels+1)
		if v.Kind == gibbs.Normal {
			edges = append(edges[:1], edges[evenPanels])
			for _, x := range referenceEdges {
				edges = append(edges, v.Mean-x*v.SD, v.Mean+x*v.SD)
			}
		}
		for _, column := range bounds[outMarks:] {
			edges = append(edges, column[k])
		}
		own.edges[i] = append(edges, bounds[outLo][k], bounds[outHi][k])
	}
	for side, widths := range own.widths {
		s.measureWidths(level, l, float64(2*side-1), widths)
	}
	for i, edges := range own.edges[:len(all)] {
		lo, hi, mode := edges[len(edges)-2], edges[len(edges)-1], own.mode.choice[v.place][i]
		if !(lo < hi) {
			s.push(level, i, hi, 1, l.index[i])
			continue
		}
		edges = append(edges, mode)
		for _, x := range modeEdges {
			edges = append(edges, mode-x*own.widths[0][i], mode+x*own.widths[1][i])
		}
		edges = slices.DeleteFunc(edges, func(x float64) bool { return !(lo <= x && x <= hi) })
		slices.Sort(edges)
		edges = slices.Compact(edges)
		for k := 1; k < len(edges); k++ {
			for n, width := 0, edges[k]-edges[k-1]; n < panelNodes; n++ {
				s.push(level, i, edges[k-1]+width*panelPlaces[n], width*panelWeights[n], l.index[i])
			}
		}
		own.edges[i] = edges
	}
}

// measureWidths finds the widths on one side of the modes.
func (s *searcher) measureWidths(level int, l *lanes, side float64, widths []float64) {
	own, place := &s.nodes[level-s.discrete], s.variables[level].place
	var active []int32
	room := func(i int32) float64 {
		edges := own.edges[i]
		return side * (edges[len(edges)-2+int(side+1)/2] - own.mode.choice[place][i])
	}
	for _, i := range ascending[:len(l.point)] {
		if widths[i] = room(i) / evenPanels; s.variables[level].Kind == gibbs.Normal {
			widths[i] = min(widths[i], s.variables[level].SD)
		}
		if widths[i] > 0 {
			active = append(active, i)
		}
	}
	for trial := 0; trial < widthTrials && len(active) > 0; trial++ {
		for _, i := range active {
			s.copyLane(level, l, own.mode, i)
			l.choice[place][i] += side * widths[i]
		}
		s.descend(level+1, l, active, firstStep)
		active = slices.DeleteFunc(active, func(i int32) bool {
			change := min(max(math.Sqrt(0.5/max(l.energy[i]-own.mode.energy[i], 0)), 1.0/widthChange), widthChange)
			widths[i] *= change
			return !(widths[i] < room(i)) || change > 0.7 && change < 1.4
		})
	}
}
