package semilag

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/axis"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
	"github.com/lehr-solver/lehr/internal/wall"
)

const maxStates = problem.MaxGridStates

// Values of infinite and more count as infinite. Those below finite are numbers. A node outside the domain holds NaN.
const infinite, finite = 1e150, 1e140

// A level is one grid. Its nodes are stored in small tiles, of which it may have only those in a tube around the optimal
// paths. With a horizon each time has its own tiles.
type level struct {
	*scheme
	cells int         // on a bounded side
	reach float64     // the length of a step, in cells
	nodes [][]float64 // by state
	scale []float64   // by state: its cells, which turn a share into an index
	times []float64   // ascending, up to the horizon; or just 0
	exit  *wall.Wall  // the region in which the process exits, or nil
	size  float64     // of the values at the probes, as far as it is known
	slack float64     // an error in a value that is too small to matter
	// places gives, by state and by the index of a node plus 1, its part of a node's place. It also has two indices past the
	// end. A place is a tile's index in the table, shifted up by placeBits, plus the node's index in the tile.
	places   [][]int
	shift    int     // a tile has 1<<shift nodes along each state
	perTile  int     // nodes
	perSlice int     // entries of the table at one time
	table    []int32 // by time and tile: where its values begin. Those of a missing tile begin at 0, and are NaN.
	tiles    []tile
	marks    map[int][2]float64 // by entry of the table: the total time to go of the points that marked it, and their number

	values  []float64
	choices []float32 // by node: the parameters of the best actions, and then the share of the reach that their step took

	parent *level  // answers outside the tube; nil if there is none
	margin float64 // is added to what the parent answers
}

const placeBits = 16

// A tile is a block of nodes at one time.
type tile struct {
	first  int // where its values begin
	slice  int
	origin [maxStates]int
	near   nearness
	toGo   float64 // in a tube: the time that paths through it have left
}

// reachOf returns the length of a step in cells. Longer steps interpolate less often, and shorter ones follow a changing
// action better. This balance of the two was found by trial.
func reachOf(cells int) float64 { return 6 * math.Pow(float64(cells)/128, 0.4) }

// newLevel lays out a grid with no tiles.
func (c *scheme) newLevel(cells int, line axis.Timeline) *level {
	l := &level{scheme: c, cells: cells, reach: reachOf(cells), times: []float64{0}, shift: 3, perSlice: 1, perTile: 1}
	if len(c.States) > 2 {
		l.shift = 2
	}
	width := 1 << l.shift
	l.nodes, l.scale, l.places = make([][]float64, len(c.box)), make([]float64, len(c.box)), make([][]int, len(c.box))
	for i, a := range slices.Backward(c.box) {
		count := width * int(math.Ceil(float64(cells)*a.weight()/float64(width)))
		if l.scale[i] = float64(count - 1); a.Periodic {
			l.scale[i]++
		}
		for k := range count {
			l.nodes[i] = append(l.nodes[i], a.at(float64(k)/l.scale[i]))
		}
		for k := -1; k < count+3; k++ {
			node := min(max(k, 0), count-1)
			if a.Periodic {
				node = (k + count) % count
			}
			l.places[i] = append(l.places[i], node/width*l.perSlice<<placeBits+node%width*l.perTile)
		}
		l.perSlice, l.perTile = l.perSlice*count/width, l.perTile*width
	}
	if c.Horizon > 0 {
		l.times = l.timesOn(line)
	}
	return l
}

// timesOn returns the times of the steps, which are even between the dates.
func (l *level) timesOn(line axis.Timeline) []float64 {
	// Steps shrink with the cells even where the state hardly moves, for the actions and the amounts may still change.
	const leastCrossings = 0.5
	steps := max(l.speed*l.Horizon, leastCrossings) * float64(l.cells) / l.reach
	times := []float64{0}
	for _, date := range append(slices.Clip(line.Dates), axis.Date{Time: l.Horizon}) {
		from := times[len(times)-1]
		count := int(math.Ceil(steps * (date.Time - from) / l.Horizon))
		for k := count - 1; k >= 0; k-- {
			times = append(times, date.Time-(date.Time-from)*float64(k)/float64(count))
		}
	}
	return times
}

// slices returns the number of times at which values are stored. That at the horizon is known.
func (l *level) slices() int { return max(len(l.times)-1, 1) }

// sliceAt returns the last stored time that is not after t.
func (l *level) sliceAt(t float64) int {
	k, found := slices.BinarySearch(l.times, t)
	if !found {
		k--
	}
	return min(max(k, 0), l.slices()-1)
}

// bytes returns the memory of that many tiles.
func (l *level) bytes(tiles int) float64 {
	return 4*float64(l.slices())*float64(l.perSlice) + float64(tiles)*float64(l.perTile)*float64(8+4*(len(l.parameters)+1))
}

// mark notes that the level should have the tiles within some cells of a point, at one time. It returns how many were new.
func (l *level) mark(point []float64, slice int, cells, toGo float64) (added int) {
	if l.table == nil {
		l.table, l.marks = make([]int32, l.slices()*l.perSlice), map[int][2]float64{}
	}
	entries := []int{slice * l.perSlice}
	for i, a := range l.box {
		at, count := a.share(point[i])*l.scale[i], len(l.nodes[i])
		lo, hi := int(math.Floor(max(at-cells, -float64(count)))), int(math.Ceil(min(at+cells, 2*float64(count))))
		if !a.Periodic {
			lo, hi = max(lo, 0), min(hi, count-1)
		}
		var longer []int
		for k := lo >> l.shift; k <= hi>>l.shift; k++ {
			part := l.places[i][(k<<l.shift%count+count)%count+1] >> placeBits
			for _, entry := range entries {
				longer = append(longer, entry+part)
			}
		}
		entries = longer
	}
	for _, entry := range entries {
		if l.Horizon == 0 {
			l.marks[entry] = [2]float64{l.marks[entry][0] + toGo, l.marks[entry][1] + 1}
		}
		if l.table[entry] == 0 {
			l.table[entry], added = -1, added+1
		}
	}
	return added
}

// markAll marks every tile.
func (l *level) markAll() { l.table = slices.Repeat([]int32{-1}, l.slices()*l.perSlice) }

// allocate makes room for the marked tiles.
func (l *level) allocate() {
	for entry, first := range l.table {
		if first >= 0 {
			continue
		}
		t := tile{first: (len(l.tiles) + 1) * l.perTile, slice: entry / l.perSlice, toGo: l.marks[entry][0] / max(l.marks[entry][1], 1)}
		rest := entry % l.perSlice
		for i, nodes := range slices.Backward(l.nodes) {
			across := len(nodes) >> l.shift
			t.origin[i], rest = rest%across<<l.shift, rest/across
		}
		l.table[entry], l.tiles = int32(t.first), append(l.tiles, t)
	}
	size := (len(l.tiles) + 1) * l.perTile
	l.values, l.choices, l.marks = vec.Make[float64](size), make([]float32, size*(len(l.parameters)+1)), nil
	vec.Fill(l.values[:l.perTile], math.NaN())
}

// index returns that of a tile's node along a state.
func (l *level) index(t *tile, node, state int) int {
	return t.origin[state] + node>>(l.shift*(len(l.box)-1-state))&(1<<l.shift-1)
}

// axes returns the nodes.
func (l *level) axes() []axis.Axis {
	axes := make([]axis.Axis, len(l.box))
	for i, a := range l.box {
		if axes[i].Nodes = l.nodes[i]; a.Periodic {
			axes[i].Period = a.ends[1] - a.ends[0]
		}
	}
	return axes
}
