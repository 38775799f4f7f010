package backend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/lehr-solver/lehr/internal/errorfield"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// fittedRadius is that of the ball in which the value is fitted. It holds the probes, and keeps clear of the cut.
const fittedRadius = 1.1 * ballRadius / ballMargin

// upright returns the solution in the model's own coordinates. There the ball is so thin that few nodes lie in it, and so they
// take their values from a polynomial that is fitted in the ball. Outside it their error is unknown.
func (r *regulator) upright(j *Job, ends float64) (*GridSolution, error) {
	m, box := r.uprightMesh()
	nodes, near := r.nodesOf(m), r.nodesOf(m)
	for i, span := range box { // further out the polynomial would run wild, and only the quadratic goes on
		for node, x := range near[i] {
			near[i][node] = r.State[i] + min(max(r.Offset(i, x), -span), span)
		}
	}
	remainder, misfit := r.fitRemainder()
	values, points := remainder(r.forward(near)), r.forward(nodes)
	vec.Axpy(values, 1, r.quadratic(points))
	result := &refine.Result{Mesh: m}
	result.Fields = []grid.Field{{Slices: [][]float64{values}}}
	s := NewGridSolution(r.Model, result, 0)
	ctx, cancel := j.Untimed()
	defer cancel()
	decisions, err := s.Policy.Eval(ctx, j.Pool, m.Size(), nodes, true)
	if err != nil {
		return nil, err
	}
	if result.Extra = (&refine.Extras{Actions: decisions.Action}); errorfield.Known(r.result) {
		s.SetErrorFields(func() *errorfield.Fields {
			fields := r.errorFields(result)
			for node := range values {
				if fields.Slices[0][0][node] += ends + misfit; floats.Norm(sample.Row(points, node), 2) > fittedRadius {
					fields.Slices[0][0][node] = math.Inf(1)
				}
			}
			return fields
		})
	}
	return s, nil
}

// quadratic returns the second-order part of the approximation, at points in the new coordinates.
func (r *regulator) quadratic(points [][]float64) []float64 {
	values := make([]float64, len(points[0]))
	for _, column := range points[:len(r.States)] {
		for k, y := range column {
			values[k] += r.unit * r.unit * y * y / 2
		}
	}
	return values
}

// fitRemainder fits a polynomial to the value less the quadratic, by least squares. It also returns the most that this misses.
func (r *regulator) fitRemainder() (remainder func(points [][]float64) []float64, misfit float64) {
	const degree, draws = 4, 1 << 12
	n, draw := len(r.States), sample.NewSequence(draws)
	var cube, ball [][]float64
	for range n {
		cube = append(cube, draw.Between(-fittedRadius, fittedRadius))
	}
	for k := range draws {
		if y := sample.Row(cube, k); floats.Norm(y, 2) <= fittedRadius {
			ball = append(ball, append(y, 0))
		}
	}
	powers := slices.DeleteFunc(combin.Cartesian(slices.Repeat([]int{degree + 1}, n)), func(p []int) bool {
		total := 0
		for _, k := range p {
			total += k
		}
		return total < 2 || total > degree // the value at the steady state is read off, and its slope is 0
	})
	monomial := func(points [][]float64, powers []int) []float64 {
		values := slices.Repeat([]float64{1}, len(points[0]))
		for i, power := range powers {
			for range power {
				floats.Mul(values, points[i])
			}
		}
		return values
	}
	points, design := transposed(ball), mat.NewDense(len(ball), len(powers), nil)
	for k, p := range powers {
		design.SetCol(k, monomial(points, p))
	}
	wanted := resampled(r.result.Surface(0), points)[0]
	vec.Axpy(wanted, -1, r.quadratic(points))
	level := resampled(r.result.Surface(0), slices.Repeat([][]float64{{0}}, n+1))[0][0]
	floats.AddConst(-level, wanted)
	var weights mat.VecDense
	_ = weights.SolveVec(design, mat.NewVecDense(len(ball), wanted)) // monomials of so low a degree are well conditioned
	remainder = func(points [][]float64) []float64 {
		values := slices.Repeat([]float64{level}, len(points[0]))
		for k, p := range powers {
			vec.Axpy(values, weights.AtVec(k), monomial(points, p))
		}
		return values
	}
	floats.AddConst(level, wanted)
	return remainder, floats.Distance(remainder(points), wanted, math.Inf(1))
}

// uprightMesh has even cells over the paths from the probes, and a few longer ones from there to the ends of bounded ranges.
// It also returns how far the even cells go.
func (r *regulator) uprightMesh() (m *mesh.Mesh, box []float64) {
	const cells, growth = 8, 3 // cells on each side of the steady state
	var axes []mesh.Axis
	reach, deviations := r.Reach(r.points), r.Deviations(r.Problem)
	for i, s := range r.States {
		span, axis := s.Range, mesh.Axis{Nodes: []float64{r.State[i]}}
		if s.Ends[0].Kind == problem.Periodic {
			axis.Period = span[1] - span[0]
		}
		box = append(box, max(reach[i], farDeviations*deviations[i]))
		for side, sign := range []float64{-1, 1} {
			room := math.Abs(span[side] - r.State[i])
			step := min(box[i], r.distance(i, side)) / cells
			if s.Ends[side].Kind == problem.Open {
				room = min(room, cells*step)
			}
			for k, at := 1, step; at < room-step/2; k, at = k+1, at+step {
				axis.Nodes = append(axis.Nodes, r.State[i]+sign*at)
				if k >= cells {
					step *= growth
				}
			}
			if s.Ends[side].Kind == problem.Open {
				span[side] = r.State[i] + sign*room
			}
			axis.Nodes = append(axis.Nodes, span[side])
		}
		slices.Sort(axis.Nodes)
		axis.Nodes = slices.Compact(axis.Nodes)
		if axis.Period > 0 {
			axis.Nodes = axis.Nodes[:len(axis.Nodes)-1]
		}
		axes = append(axes, axis)
	}
	return mesh.New(axes...), box
}
