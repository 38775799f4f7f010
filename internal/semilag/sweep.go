package semilag

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A solver solves one level.
type solver struct {
	*level
	run       *run
	searchers []*searcher // by worker
	fresh     []float64   // the new values of the tiles in hand
	changes   []change    // by block of those
	watched   []int       // if set, the only nodes whose changes count
}

// A change is what a sweep did to some nodes.
type change struct {
	total   float64 // of the distances that finite values moved
	nodes   int     // that are finite
	flipped int     // between finite and not
}

func (c *change) add(d change) {
	*c = change{c.total + d.total, c.nodes + d.nodes, c.flipped + d.flipped}
}

func (c *change) observe(before, after float64) {
	if before < finite && after < finite {
		c.total, c.nodes = c.total+math.Abs(after-before), c.nodes+1
	} else if before < finite || after < finite {
		c.flipped++
	}
}

func (c change) mean() float64 { return c.total / float64(max(c.nodes, 1)) }

func (v *solver) searcher(worker int) *searcher {
	if v.searchers[worker] == nil {
		v.searchers[worker] = newSearcher(v.level, v.run.walls)
	}
	return v.searchers[worker]
}

// tilesPerBlock returns how many fill the lanes of a searcher.
func (v *solver) tilesPerBlock() int { return expr.Block / v.perTile }

// load puts the nodes of some tiles in a searcher's lanes, and returns their number.
func (s *searcher) load(tiles []tile) (n int) {
	width := len(s.parameters) + 1
	for k := range tiles {
		t := &tiles[k]
		for node := range s.perTile {
			for i, nodes := range s.nodes {
				s.point[i][n] = nodes[s.index(t, node, i)]
			}
			choice := s.choices[(t.first+node)*width:][:width]
			for j, column := range s.chosen {
				column[n] = float64(choice[j])
			}
			s.point[len(s.box)][n], s.target[n], s.near[n] = s.times[t.slice], min(t.slice+1, len(s.times)-1), t.near
			s.portion[n] = float64(choice[width-1])
			n++
		}
	}
	return n
}

// row copies the states of a lane.
func (s *searcher) row(to []float64, lane int) []float64 {
	for i := range s.box {
		to[i] = s.point[i][lane]
	}
	return to
}

// Portions that stand for nodes which take no step.
const (
	unsolved = 0 // has not yet found a step to take
	resting  = -1
	outside  = -2 // the domain, or in a wall
)

// start gives new tiles their first values, from a coarser level or else the same everywhere. It fixes those of the nodes
// outside the domain, and of those at a rest.
func (v *solver) start(tiles []tile, from *level, value float64) {
	width := len(v.parameters) + 1
	var first []float32
	for _, x := range slices.Concat(v.players[0].lattice[0], v.players[1].lattice[0]) {
		first = append(first, float32(x))
	}
	v.run.Pool.For(len(tiles), v.tilesPerBlock(), func(worker, lo, hi int) {
		s := v.searcher(worker)
		for k := lo; k < hi; k++ {
			tiles[k].near = s.nearness(func(i int) (float64, float64) {
				return float64(tiles[k].origin[i]), float64(tiles[k].origin[i] + 1<<v.shift - 1)
			})
		}
		n, shares := s.load(tiles[lo:hi]), s.short[:len(v.box)]
		for lane := range n {
			for i := range v.box {
				shares[i][lane] = float64(v.index(&tiles[lo+lane/v.perTile], lane%v.perTile, i)) / v.scale[i]
			}
			s.value[lane] = math.NaN()
		}
		s.reader.complete(from, 0, s.value[:n], shares, func(lane int) float64 { return s.point[len(v.box)][lane] })
		for lane := range n {
			t := &tiles[lo+lane/v.perTile]
			node, x, point := t.first+lane%v.perTile, s.value[lane], s.row(s.corners[0], lane)
			if t.near&nearWall != 0 && from != nil && !s.cellClear(s.reader.source[lane], shares, lane) {
				x = infinite // a value from behind a wall would take very many sweeps to rise
			} else if x != x {
				x = value
			}
			choice := v.choices[node*width:][:width]
			copy(choice, first)
			if t.near&nearWall != 0 && s.wall.Holds(point) {
				x, choice[width-1] = math.NaN(), outside
			} else if t.near&nearExit != 0 && s.out.Holds(point) {
				// A controller can keep its steps from ending beside the edge, where the value may jump. An opponent cannot be made to.
				if x, choice[width-1] = math.NaN(), outside; s.opposed() {
					x = s.paid.At(sample.Row(s.point, lane))[0]
				}
			} else if rest := v.restNear(point); rest != nil {
				x, choice[width-1], t.near = rest.Value, resting, t.near|nearRest
			}
			v.values[node] = x
		}
	})
}

// sweep updates some tiles, a group at a time. The tiles of a group do not see each other's new values, so the result does not
// depend on the number of threads. Unless it is full, it keeps the actions that were chosen before.
func (v *solver) sweep(ctx context.Context, tiles []tile, group int, full bool) (all change) {
	per, before := v.tilesPerBlock(), picked(v.values, v.watched)
	for some := range slices.Chunk(tiles, group) {
		if ctx.Err() != nil {
			break
		}
		v.fresh = slices.Grow(v.fresh[:0], len(some)*v.perTile)[:len(some)*v.perTile]
		v.changes = append(v.changes[:0], make([]change, (len(some)+per-1)/per)...)
		v.run.Pool.For(len(some), per, func(worker, lo, hi int) {
			if ctx.Err() == nil {
				v.changes[lo/per] = v.searcher(worker).update(some[lo:hi], v.fresh[lo*v.perTile:hi*v.perTile], full)
			}
		})
		for k := 0; k < len(some) && ctx.Err() == nil; k++ {
			copy(v.values[some[k].first:][:v.perTile], v.fresh[k*v.perTile:])
		}
		for _, c := range v.changes {
			all.add(c)
		}
	}
	if v.watched != nil {
		all = change{}
		for k, node := range v.watched {
			all.observe(before[k], v.values[node])
		}
	}
	return all
}

// update finds new values for the nodes of some tiles.
func (s *searcher) update(tiles []tile, fresh []float64, full bool) (c change) {
	n, width := s.load(tiles), len(s.parameters)+1
	lanes := make([]int, 0, expr.Block)
	for lane := range n {
		fresh[lane] = s.values[tiles[lane/s.perTile].first+lane%s.perTile]
		if s.portion[lane] > unsolved || full && s.portion[lane] == unsolved || s.wide && s.portion[lane] == resting {
			lanes = append(lanes, lane)
		}
	}
	if len(lanes) == 0 {
		return c
	}
	if full {
		s.search(lanes)
	} else {
		s.repeat(lanes)
	}
	for _, lane := range lanes {
		if full && !(s.value[lane] < finite) {
			if s.wide {
				s.value[lane] = fresh[lane]
				continue
			}
			s.portion[lane] = unsolved
		}
		if choice := s.choices[(tiles[lane/s.perTile].first+lane%s.perTile)*width:][:width]; full {
			for j, column := range s.chosen {
				choice[j] = float32(column[lane])
			}
			choice[width-1] = float32(s.portion[lane])
		}
	}
	s.settle(n)
	for _, lane := range lanes {
		// Only a search can tell that there is no way on.
		if x := s.value[lane]; !s.wide && (x < finite || full) {
			c.observe(fresh[lane], x)
			fresh[lane] = x
		}
	}
	return c
}

const (
	// A sweep takes the tiles in about sweepGroups groups, each of at least leastBlocks blocks.
	sweepGroups, leastBlocks = 256, 2
	// mostSearches limits the sweeps that search, in all and after a coarser level has given a start. Each is followed by
	// at most mostRepeats that do not.
	mostSearches, mostWarmSearches, mostRepeats = 400, 8, 200
	// A search is taken to leave less than 1/searchGain of what it changes. The searches end once mostIdle in a row have
	// neither reached new nodes nor halved that change, for the limiter and the actions can keep chasing each other.
	searchGain, mostIdle = 20, 6
	// flippedShare is the share of the nodes that may still flip between finite and not, as some do on the edge between the two.
	flippedShare = 2e-3
)

// solve runs sweeps until the values stand still. It returns an estimate of how far they still are from their limit.
//
// With a horizon one sweep back through time is exact. Otherwise the tiles go in the order of their values, along which
// news mostly travels, and sweeps that search for actions alternate with cheaper ones that keep them.
func (v *solver) solve(ctx context.Context, warm bool) (left float64, err error) {
	tiles := slices.Clone(v.tiles)
	if v.Horizon > 0 {
		slices.SortStableFunc(tiles, func(a, b tile) int { return b.slice - a.slice })
		for len(tiles) > 0 {
			count := 1
			for count < len(tiles) && tiles[count].slice == tiles[0].slice {
				count++
			}
			v.sweep(ctx, tiles[:count], count, true)
			tiles = tiles[count:]
		}
		return 0, ctx.Err()
	}
	per, searches := v.tilesPerBlock(), mostSearches
	group := per * max(leastBlocks, (len(tiles)/sweepGroups/per+1)&^1)
	if warm {
		searches = mostWarmSearches
	}
	reached, least, idle := 0, math.Inf(1), 0
	for k := 0; k < searches && idle < mostIdle && ctx.Err() == nil; k++ {
		v.order(tiles)
		searched := v.sweep(ctx, tiles, group, true)
		left = searched.mean() + v.repeat(ctx, tiles, group, searched.mean())
		if k > 0 && left <= searchGain*v.slack && float64(searched.flipped) <= flippedShare*float64(searched.nodes) {
			break
		}
		if idle++; searched.nodes > reached || left < least/2 {
			reached, least, idle = max(reached, searched.nodes), left, 0
		}
	}
	return left, ctx.Err()
}

// repeat runs sweeps that keep the actions, after one that changed the values by last. It returns how far they move them,
// with what is still to come.
func (v *solver) repeat(ctx context.Context, tiles []tile, group int, last float64) (moved float64) {
	for k := range mostRepeats {
		change := v.sweep(ctx, tiles, group, false).mean()
		// Changes that fall by a steady ratio add up to a geometric series.
		rest := change * min(change/max(last-change, 0), mostRepeats)
		if moved += change; change == 0 || rest <= v.slack || k > 0 && change >= last {
			break
		} else if k == mostRepeats-1 {
			moved += rest
		}
		last = change
	}
	return moved
}

// order sorts tiles by their least values; a mean would be misled by a jump. In a tube it sorts them by the time to go, which
// also takes the two sides of a jump together.
func (v *solver) order(tiles []tile) {
	least := vec.Make[float64](len(v.tiles) + 1)
	for _, t := range tiles {
		own := infinite
		for _, x := range v.values[t.first:][:v.perTile] {
			if x < own {
				own = x
			}
		}
		if least[t.first/v.perTile] = own; v.parent != nil {
			least[t.first/v.perTile] = t.toGo
		}
	}
	slices.SortFunc(tiles, func(a, b tile) int {
		return cmp.Or(cmp.Compare(least[a.first/v.perTile], least[b.first/v.perTile]), a.first-b.first)
	})
}
