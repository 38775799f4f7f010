package semilag

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/sample"
)

// A path is the rollout of a level's policy from one point.
type path struct {
	points   [][]float64 // where each step began, and the last ended
	believed float64     // the value at the start, by the level
	costs    []float64   // by point: what the path costs from there
	// trusted is the part of the cost that is the level's own word, for the path was not followed to its end.
	trusted float64

	legs           []leg
	duration, paid float64 // so far
}

// A leg is the account of one step of a path.
type leg struct{ start, cost, decay, stop, opponentStop, middleStop, middleOpponentStop float64 }

func (p path) cost() float64 { return p.costs[0] }

// toGo returns the time that is left from a point.
func (p path) toGo(k int) float64 {
	if k >= len(p.legs) {
		return 0
	}
	return p.duration - p.legs[k].start
}

// close ends a path for an amount. The players may have stopped anywhere before, and do where that suits them.
func (p *path) close(amount float64) {
	p.costs = make([]float64, len(p.legs)+1)
	p.costs[len(p.legs)] = amount
	for k, l := range slices.Backward(p.legs) {
		amount = max(min(l.cost+l.decay*amount, l.middleStop), l.middleOpponentStop)
		if amount = max(min(amount, l.stop), l.opponentStop); !(amount < finite) {
			amount = infinite
		}
		p.costs[k] = amount
	}
}

const (
	// mostCrossings limits a rollout, in lengths of the box.
	mostCrossings = 200
	// A path has gone astray, and counts for nothing, once it has lost strayShare of the value that was believed.
	strayShare = 0.3
)

// bestRollouts follows the level's policy from some points. With no opponent, it does so in several ways, and keeps the
// cheapest. Which is best depends on where the steps fall beside a switch of the action.
func (v *solver) bestRollouts(ctx context.Context, starts [][]float64) []path {
	shares := []float64{0.5, 1, 0.7, 0.35}
	if v.Opposed() || v.OpponentStop != nil || len(v.Actions) == 0 {
		shares = shares[:1]
	}
	var all [][]float64
	for _, start := range starts {
		all = append(all, slices.Repeat([][]float64{start}, len(shares))...)
	}
	var best []path
	for rivals := range slices.Chunk(v.rollouts(ctx, all, shares), len(shares)) {
		best = append(best, slices.MinFunc(rivals, func(a, b path) int { return cmp.Compare(a.cost(), b.cost()) }))
	}
	return best
}

// rollouts follows the level's policy from some points. Each takes a share of every step before it chooses again; the points
// have those shares in turn.
func (v *solver) rollouts(ctx context.Context, starts [][]float64, shares []float64) []path {
	const leastLanes, tasks = 8, 4
	paths, each := make([]path, len(starts)), slices.Repeat(shares, len(starts))
	v.run.Pool.For(len(starts), min(max(leastLanes, len(starts)/tasks), expr.Block), func(worker, lo, hi int) {
		v.follow(ctx, v.searcher(worker), starts[lo:hi], each[lo:hi], paths[lo:hi])
	})
	return paths
}

func (v *solver) follow(ctx context.Context, s *searcher, starts [][]float64, followed []float64, paths []path) {
	n, d := len(starts), len(v.box)
	lanes, weights := slices.Clone(s.all[:n]), slices.Repeat([]float64{1}, n)
	for lane, start := range starts {
		for i, x := range start {
			s.point[i][lane] = x
		}
		for j, q := range slices.Concat(v.players[0].parameters, v.players[1].parameters) {
			s.chosen[j][lane] = q.lattice[0]
		}
	}
	s.thorough = 1 > 0
	defer func() { s.thorough = false }()
	for step := 0; len(lanes) > 0; step++ {
		for _, lane := range lanes {
			point := sample.Row(s.point, lane)
			paths[lane].points = append(paths[lane].points, point)
			s.near[lane] = s.nearness(func(i int) (float64, float64) {
				at := v.box[i].share(point[i]) * v.scale[i]
				return at, at
			})
			s.target[lane] = v.targetFrom(point[d])
		}
		s.search(lanes)
		going := slices.Clone(s.value[:n])
		s.settle(n)
		spent := ctx.Err() != nil || v.Horizon == 0 && float64(step)*slices.Min(followed)*v.reach > mostCrossings*float64(v.cells)
		lanes = slices.DeleteFunc(lanes, func(lane int) bool {
			p, value := &paths[lane], s.value[lane]
			if step == 0 {
				p.believed = value
			}
			rest := v.restNear(p.points[step])
			strays := v.Horizon == 0 && p.paid+weights[lane]*value-p.believed > strayShare*max(math.Abs(p.believed), v.size)
			switch stops := !(going[lane] < s.stops[0][lane] && going[lane] > s.stops[1][lane]); {
			case !(value < finite), strays && len(v.Actions) > 0:
				p.close(infinite)
			case rest != nil, stops && (v.Horizon == 0 || !(going[lane] < finite)):
				p.close(value)
			case len(v.run.frame.Rests) > 0 && weights[lane]*math.Abs(value-v.run.frame.Rests[0].Value) < v.run.slack: // nothing is lower
				p.trusted = v.run.slack
				p.close(value)
			case spent || v.Horizon == 0 && weights[lane]*max(math.Abs(value), v.run.size) < v.slack:
				p.trusted = weights[lane] * max(math.Abs(value), v.run.size)
				p.close(value)
			default:
				return false
			}
			return true
		})
		if len(lanes) == 0 {
			break
		}
		for k, column := range s.chosen {
			copy(s.trial[k], column)
		}
		s.setLength(lanes, func(lane int) float64 { return s.portion[lane] })
		for _, lane := range lanes {
			// The last moments take one step, or they would be halved forever.
			if v.Horizon == 0 || s.length[lane] > (v.times[len(v.times)-1]-v.times[len(v.times)-2])/2 {
				s.length[lane] *= followed[lane]
			}
		}
		out, kept := s.advance(lanes), lanes[:0]
		for k, lane := range lanes {
			p := &paths[lane]
			p.legs = append(p.legs, leg{
				p.duration, out[outCost][k], out[outDecay][k], s.stops[0][lane], s.stops[1][lane], out[outMiddleStop][k], out[outMiddleOpponentStop][k],
			})
			p.paid += weights[lane] * out[outCost][k]
			weights[lane], p.duration = weights[lane]*out[outDecay][k], p.duration+out[outDuration][k]
			for i, a := range v.box {
				if s.point[i][lane] = min(max(out[v.column(atEnd, i)][k], a.ends[0]), a.ends[1]); a.Periodic {
					s.point[i][lane] = a.at(out[v.column(asShare, i)][k])
				}
			}
			amount := s.ending[k]
			if v.Horizon > 0 {
				if s.point[d][lane] += out[outDuration][k]; amount != amount && s.point[d][lane] >= v.Horizon*(1-nudge) {
					amount = max(min(out[outTerminal][k], out[outStop][k]), out[outOpponentStop][k])
				}
			}
			if amount == amount {
				p.points = append(p.points, sample.Row(s.point, lane))
				p.close(amount)
			} else {
				kept = append(kept, lane)
			}
		}
		lanes = kept
	}
}

// targetFrom returns the stored time at which a step from t should end. It is at least half of a usual step away.
func (l *level) targetFrom(t float64) int {
	if l.Horizon == 0 {
		return 0
	}
	k := l.sliceAt(t) + 1
	if k < len(l.times)-1 && l.times[k]-t < (1-nudge)*(l.times[k]-l.times[k-1])/2 {
		k++
	}
	return k
}
