package semilag

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// A Result holds the values at the probes, and the finest level that covers the whole box.
type Result struct {
	Probes []Estimate
	Scale  float64 // of which Tol is a share
	Points []int   // of the finest level, were it whole
	Steps  int     // likewise, in time

	Table  *policy.Table
	Errors [][]float64 // of its values, by time and node

	Short  string
	Reason shortfall.Reason
}

func (r *run) conclude(ctx context.Context, stages []*stage, whole int, estimates []Estimate, reason shortfall.Reason, why string) (*Result, error) {
	last, saved := stages[len(stages)-1], stages[whole-1]
	out := &Result{Probes: estimates, Scale: r.scaleOf(estimates), Points: last.dims(), Steps: len(last.times) - 1}
	worst := slices.MaxFunc(estimates, func(a, b Estimate) int { return int(math.Copysign(1, a.Error-b.Error)) }).Error
	if last.doubted && reason != shortfall.Truncation {
		why = "a passage, or some other feature, is narrower than the cells of the finest grid that covers the whole box"
	}
	switch {
	case r.unmet(estimates) == nil:
		if worst == 0 && !slices.ContainsFunc(saved.values, func(x float64) bool { return x < finite }) {
			return nil, r.model.Fault("running", "the value is not finite at any start: every path runs into a wall, or on forever at a cost")
		}
	case math.IsInf(worst, 1):
		out.Reason, out.Short = reason, "the error of the value is unknown, for the grids have not yet converged: "+why
	default:
		out.Reason, out.Short = reason, fmt.Sprintf("the error of the value is %.1e of its scale, above Options.Tol %g: %s", worst/out.Scale, r.Tol, why)
	}
	// No node is taken to be known better, as a share of its value, than the level turned out to be at the probes.
	least := 0.0
	for k, e := range estimates {
		if x := saved.paths[k].believed; x < finite && e.Value < finite {
			least = max(least, (math.Abs(x-e.Value)+e.Error)/out.Scale)
		}
	}
	out.Table = saved.tabulate(ctx)
	if whole > 1 && !math.IsInf(worst, 1) {
		out.Errors = saved.errors(out.Table, stages[whole-2].level, least)
	}
	for k, e := range estimates {
		out.Table.Known = append(out.Table.Known, policy.Known{Point: r.Probes[k], Value: e.Value, Error: e.Error})
	}
	return out, nil
}

// eachBlock visits the level's tiles in a searcher's lanes. It passes each lane's time, and its node in the mesh.
func (v *solver) eachBlock(m *mesh.Mesh, visit func(s *searcher, tiles []tile, slice, node []int)) {
	v.run.Pool.For(len(v.tiles), v.tilesPerBlock(), func(worker, lo, hi int) {
		s, tiles := v.searcher(worker), v.tiles[lo:hi]
		n := s.load(tiles)
		var slice, node [expr.Block]int
		for lane := range n {
			t := &tiles[lane/v.perTile]
			slice[lane] = t.slice
			for i, stride := range m.Strides() {
				node[lane] += stride * v.index(t, lane%v.perTile, i)
			}
		}
		visit(s, tiles, slice[:n], node[:n])
	})
}

func fields(count, size int) [][]float64 {
	all := make([][]float64, count)
	for k := range all {
		all[k] = make([]float64, size)
	}
	return all
}

// tabulate returns the values and the actions of a level that covers the whole box. Near a wall it first chooses actions that
// clear it from all the places that their nodes serve, and at a rest it chooses any at all.
func (v *solver) tabulate(ctx context.Context) *policy.Table {
	for worker := range v.searchers {
		v.searcher(worker).wide = true
	}
	redone := slices.DeleteFunc(slices.Clone(v.tiles), func(t tile) bool { return t.near&(nearWall|nearRest) == 0 })
	v.sweep(ctx, redone, max(len(redone), 1), true)
	clear(v.searchers)
	var axes []mesh.Axis
	for _, a := range v.axes() {
		axes = append(axes, mesh.Axis{Nodes: a.Nodes, Period: a.Period})
	}
	m := mesh.New(axes...)
	values, actions := &mesh.Surface{Mesh: m, Slices: fields(len(v.times), m.Size()), Linear: true}, [][][]float64{}
	for range v.ActionVars() {
		actions = append(actions, fields(len(v.times), m.Size()))
	}
	v.eachBlock(m, func(s *searcher, tiles []tile, slice, node []int) {
		chosen := v.choice.Machine().Run(len(node), slices.Concat(s.point, s.chosen))
		for lane, at := range node {
			x := v.values[tiles[lane/v.perTile].first+lane%v.perTile]
			if s.portion[lane] == outside {
				x = math.NaN()
			} else if x > finite {
				x = math.Inf(1)
			}
			values.Slices[slice[lane]][at] = x
			for k, column := range chosen {
				actions[k][slice[lane]][at] = column[lane]
			}
		}
	})
	if end := len(v.times) - 1; end > 0 {
		values.Times = v.times
		for _, byTime := range actions {
			copy(byTime[end], byTime[end-1])
		}
		v.eachBlock(m, func(s *searcher, _ []tile, slice, node []int) {
			for lane := range node {
				s.point[len(v.box)][lane] = v.Horizon
			}
			paid := s.payoff.Run(len(node), s.point)
			for lane, at := range node {
				if x := values.Slices[end-1][at]; slice[lane] == end-1 {
					if x == x {
						x = max(min(paid[2][lane], paid[0][lane]), paid[1][lane])
					}
					values.Slices[end][at] = x
				}
			}
		})
	}
	return policy.NewTable(v.Problem, values, actions)
}

// errors returns those of a level's table, from its distance to a coarser level and from how far it is from linear between
// nodes. They are at least a share of the values, and unknown where the path from a node comes near a cut.
func (v *solver) errors(table *policy.Table, coarser *level, least float64) [][]float64 {
	const distances = 2 // from the coarser level, that the error may be
	m, values := table.Values.Mesh, table.Values.Slices
	own, next := fields(len(values), m.Size()), make([]int32, len(values)*m.Size())
	v.eachBlock(m, func(s *searcher, _ []tile, slice, node []int) {
		n, shares := len(node), s.short[:len(v.box)]
		for lane, at := range node {
			for i, stride := range m.Strides() {
				shares[i][lane] = float64(at/stride%len(v.nodes[i])) / v.scale[i]
			}
			s.value[lane] = math.NaN()
		}
		s.reader.complete(coarser, 0, s.value[:n], shares, func(lane int) float64 { return v.times[slice[lane]] })
		for lane, at := range node {
			x := values[slice[lane]][at]
			if apart := distances * math.Abs(x-s.value[lane]); x < finite {
				if own[slice[lane]][at] = least * math.Abs(x); apart == apart {
					own[slice[lane]][at] = max(least*math.Abs(x), apart)
				}
			}
		}
		if v.box.hasCuts() {
			s.successors(m, slice, node, next)
		}
	})
	if v.box.hasCuts() {
		doubtNearCuts(own, next)
	}
	for k, slice := range values {
		addInterpolation(m, own[k], slice)
		for j := 0; 0 < k && k < len(values)-1 && j < len(slice); j++ {
			if bend := math.Abs(values[k-1][j]-2*slice[j]+values[k+1][j]) / 2; bend == bend {
				own[k][j] += bend
			}
		}
		spreadLargest(m, own[k])
	}
	if end := len(own) - 1; end > 0 {
		for j := range own[0] {
			own[0][j], own[end][j] = max(own[0][j], own[1][j]), max(own[end][j], own[end-1][j])
		}
	}
	for _, slice := range own {
		for j, x := range slice {
			if x > finite {
				slice[j] = math.Inf(1)
			}
		}
	}
	return own
}

// Successors that are no nodes. Those that are count from 1.
const ends, meetsCut = 0, -1

// successors notes the node nearest to where the step of each lane ends.
func (s *searcher) successors(m *mesh.Mesh, slice, node []int, next []int32) {
	lanes := s.all[:len(node)]
	s.setLength(lanes, func(lane int) float64 { return max(s.portion[lane], 0) })
	for k, column := range s.chosen {
		copy(s.trial[k], column)
	}
	out := s.advance(lanes)
	for lane, at := range node {
		to := s.target[lane]*m.Size() + 1
		for i, a := range s.box {
			index := int(math.Round(out[s.column(asShare, i)][lane] * s.scale[i]))
			if a.Open(0) && index <= 1 || a.Open(1) && index >= len(s.nodes[i])-2 || index < 0 {
				to = meetsCut
				break
			}
			to += index % len(s.nodes[i]) * m.Strides()[i]
		}
		if s.ending[lane] == s.ending[lane] || s.portion[lane] <= unsolved {
			to = ends
		}
		next[slice[lane]*m.Size()+at] = int32(to)
	}
}

// doubtNearCuts makes the error unknown at each node whose successors meet a cut.
func doubtNearCuts(errors [][]float64, next []int32) {
	var chain []int
	for first := range next {
		node := first
		for chain = chain[:0]; next[node] > 0; {
			to := int(next[node]) - 1
			chain, next[node], node = append(chain, node), ends, to // a cycle ends where it closes
		}
		for _, earlier := range chain {
			next[earlier] = next[node]
		}
		if next[first] == meetsCut {
			errors[first/len(errors[0])][first%len(errors[0])] = infinite
		}
	}
}

// eachNeighbors visits every node with those before and after it along each axis. At an end the node stands in for the one
// that is missing.
func eachNeighbors(m *mesh.Mesh, axis int, visit func(before, node, after int)) {
	stride, count := m.Strides()[axis], m.Dims()[axis]
	for first := 0; first < m.Size(); first += stride * count {
		for k := range count {
			below, above := max(k-1, 0), min(k+1, count-1)
			if m.Axes[axis].Period > 0 {
				below, above = (k+count-1)%count, (k+1)%count
			}
			for j := first; j < first+stride; j++ {
				visit(j+below*stride, j+k*stride, j+above*stride)
			}
		}
	}
}

// addInterpolation adds to the errors what linear interpolation misses. Beside a node with no value that is of first order,
// and beside an infinite one nothing is known.
func addInterpolation(m *mesh.Mesh, errors, values []float64) {
	for axis := range m.Axes {
		eachNeighbors(m, axis, func(before, node, after int) {
			down, up := values[node]-values[before], values[after]-values[node]
			switch {
			case !(values[node] < finite):
			case down == down && up == up:
				errors[node] += min(math.Abs(up-down)/2, infinite)
			case down == down:
				errors[node] += min(math.Abs(down), infinite)
			case up == up:
				errors[node] += min(math.Abs(up), infinite)
			}
		})
	}
}

// spreadLargest gives each node the largest error around it, since a difference can pass through 0 where the error does not.
func spreadLargest(m *mesh.Mesh, errors []float64) {
	const cells = 2
	for axis := range cells * len(m.Axes) {
		own := slices.Clone(errors)
		eachNeighbors(m, axis/cells, func(before, node, after int) { errors[node] = max(own[before], own[node], own[after]) })
	}
}
