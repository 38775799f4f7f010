package semilag

import (
	"math"

	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/wall"
)

// trace sets the corners to those of step k.
func (s *stepper) trace(out [][]float64, k int) {
	for i := range s.box {
		s.corners[0][i], s.corners[1][i], s.corners[2][i] = s.in[i][k], out[s.column(atMiddle, i)][k], out[s.column(atEnd, i)][k]
	}
}

// misses reports whether a box around the step through the corners is clear of a region.
func (s *stepper) misses(region *wall.Tester) bool {
	for i := range s.box {
		start, end := s.corners[0][i], s.corners[2][i]
		control := 2*s.corners[1][i] - (start+end)/2 // the parabola lies in the triangle of Bézier's points
		s.lo[i], s.hi[i] = min(start, control, end), max(start, control, end)
	}
	return region.Clear(s.lo, s.hi)
}

// meet finds where step k first meets an exit, or an end that it may not pass.
func (s *stepper) meet(out [][]float64, k int) {
	s.trace(out, k)
	share, amount := 1.0, -1
	if s.out != nil && !s.misses(s.out) {
		if share = s.first(s.out); share < 1 {
			amount = 0
		}
	}
	for i := 0; out[outBeyond][k] > 0 && i < len(s.box); i++ {
		state := &s.States[i]
		for side, end := range state.Ends {
			passes := float64(2*side-1)*(s.corners[2][i]-state.Range[side]) > 0
			if !passes || end.Kind != problem.Exit && (end.Kind != problem.Constrain || !state.Controlled) {
				continue
			}
			if at := s.reaches(i, state.Range[side]); at < share {
				if share, amount = at, -1; end.Kind == problem.Exit {
					amount = 1 + 2*i + side
				}
			}
		}
	}
	if share == 1 {
		return
	}
	if s.shares[k], s.cut = share, append(s.cut, k); amount >= 0 {
		s.along(s.lo, share)
		s.lo[len(s.box)] = s.in[len(s.box)][k] + min(s.Horizon, share*out[outDuration][k])
		s.ending[k] = s.paid.At(s.lo)[amount]
	}
}

// parabola returns the slope and the curvature of a state along the parabola through the corners, by shares of the step.
func (s *stepper) parabola(state int) (slope, curvature float64) {
	start, middle, end := s.corners[0][state], s.corners[1][state], s.corners[2][state]
	return 4*middle - 3*start - end, 2 * (start - 2*middle + end)
}

// along sets a point to that at a share of the step.
func (s *stepper) along(point []float64, share float64) {
	for i, a := range s.box {
		slope, curvature := s.parabola(i)
		if point[i] = s.corners[0][i] + share*(slope+share*curvature); !a.Periodic {
			point[i] = min(max(point[i], a.ends[0]), a.ends[1])
		}
	}
}

// reaches returns the share of the step at which a state passes x for the last time, as it does before the end.
func (s *stepper) reaches(state int, x float64) float64 {
	slope, curvature := s.parabola(state)
	way, sign := x-s.corners[0][state], math.Copysign(1, s.corners[2][state]-x)
	root := sign * math.Sqrt(max(slope*slope+4*curvature*way, 0))
	share := 2 * way / (slope + root)
	if sign*slope <= 0 {
		share = (root - slope) / (2 * curvature)
	}
	if !(share > 0) {
		return 0
	}
	return min(share, 1-nudge)
}

// A curved step is followed by curvedChords chords. A step is straight if its curvature is below straightShare of its slope.
const curvedChords, straightShare = 6, 1e-3

// chords returns the number that follow the step through the corners.
func (s *stepper) chords() int {
	for i := range s.box {
		if slope, curvature := s.parabola(i); math.Abs(curvature) > straightShare*math.Abs(slope) {
			return curvedChords
		}
	}
	return 1
}

// first returns the share of the step through the corners that lies before a region.
func (s *stepper) first(region *wall.Tester) float64 {
	chords, from, to := s.chords(), s.lo[:len(s.box)], s.hi[:len(s.box)]
	copy(from, s.corners[0])
	for k := range chords {
		s.along(to, float64(k+1)/float64(chords))
		if share := region.Reach(from, to); share < 1 {
			return (float64(k) + share) / float64(chords)
		}
		from, to = to, from
	}
	return 1
}

// crosses reports whether the step through the corners meets the wall.
func (s *stepper) crosses() bool {
	if s.misses(s.wall) {
		return false
	}
	chords, from, to := s.chords(), s.lo[:len(s.box)], s.hi[:len(s.box)]
	copy(from, s.corners[0])
	for k := range chords {
		if s.along(to, float64(k+1)/float64(chords)); s.wall.Crosses(from, to) {
			return true
		}
		from, to = to, from
	}
	return false
}

// checkWalls rules out a step that runs into a wall, and one that ends in a cell whose corners a wall may separate.
func (s *stepper) checkWalls(out [][]float64, k, lane int) {
	s.trace(out, k)
	if s.blocked() {
		s.value[k] = infinite
		return
	}
	if s.ending[k] == s.ending[k] || s.Horizon > 0 && s.target[lane] == len(s.times)-1 {
		return
	}
	if !s.cellClear(s.reader.source[k], out[s.column(asShare, 0):], k) {
		s.value[k] = math.NaN()
	}
}

// cellClear reports whether a level's cell around point k of some shares is clear of walls.
func (s *stepper) cellClear(l *level, shares [][]float64, k int) bool {
	for i, a := range s.box {
		cell := int(max(min(shares[i][k]*l.scale[i], l.scale[i]-1), 0))
		if s.lo[i], s.hi[i] = l.nodes[i][cell], a.ends[1]; cell+1 < len(l.nodes[i]) {
			s.hi[i] = l.nodes[i][cell+1]
		}
	}
	return s.wall.Clear(s.lo, s.hi)
}

// A node's action serves within servedCells in a saved policy. Where a wall is nearer, the places that it serves end besideWall
// of the way before it.
const servedCells, besideWall = 1.05, 1e-4

// blocked reports whether the step through the corners meets a wall. If the stepper is wide, the same step must also be
// clear from each corner of the places that its start serves.
func (s *stepper) blocked() bool {
	if crosses := s.crosses(); crosses || !s.wide {
		return crosses
	}
	var own [len(s.corners)][maxStates]float64
	for k, corner := range s.corners {
		copy(own[k][:], corner)
	}
	d := len(s.box)
	for signs := range 1 << d {
		start, moved := own[0][:d], s.hi[:d]
		for i, a := range s.box {
			moved[i] = a.at(a.share(start[i]) + servedCells*float64(2*(signs>>i&1)-1)/s.scale[i])
		}
		share := s.wall.Reach(start, moved) * (1 - besideWall)
		for k, corner := range s.corners {
			for i := range corner {
				corner[i] = own[k][i] + share*(moved[i]-start[i])
			}
		}
		if s.crosses() {
			return true
		}
	}
	return false
}
