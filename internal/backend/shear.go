package backend

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/errorfield"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// strongCorrelation is that from which a pair of states is sheared. Noise then hardly smooths a value in one direction, and
// cross differences would need very short cells and steps to follow that.
const strongCorrelation = 0.9

// findShear returns a shear that makes a strongly correlated pair of states independent, or nil. It serves a model with no
// actions, whose value may have kinks that stay sharp.
func (j *Job) findShear(d *Model, o refine.Options) *problem.Shear {
	const points, rounding = 64, 1e-9
	if !o.Estimate || len(o.Means) > 0 || len(j.At) == 0 || j.fixedPoints(d) > 0 || len(d.Actions) > 0 || d.Inside != nil {
		return nil
	}
	for _, block := range d.Grid.Correlated() {
		for k := 0; len(block) == 2 && k < 2; k++ {
			h := problem.Shear{State: block[k], Other: block[1-k]}
			if !d.States[h.State].CanShear() || d.States[h.Other].Ends[0].Kind == problem.Periodic {
				continue
			}
			f, err := refine.NewFrame(d.Grid, o)
			if err != nil || f.Narrow {
				return nil
			}
			draw, columns := sample.NewSequence(points), [][]float64(nil)
			for _, r := range d.Regimes {
				columns = append(columns, draw.Pick(r.Values))
			}
			for _, s := range f.Spacings {
				columns = append(columns, s.Spread(draw.Next()))
			}
			both, own, other := d.FlatCovariance(h.State, h.Other), d.FlatCovariance(h.State, h.State), d.FlatCovariance(h.Other, h.Other)
			found := sample.Evaluate(d.Vars(), append(columns, draw.Between(0, d.Horizon)), both.Div(other), both.Mul(both).Div(own.Mul(other)))
			lo, hi := vec.Range(found[0])
			if h.Slope = lo; hi-lo <= rounding*math.Abs(lo) && slices.Max(found[1]) >= strongCorrelation*strongCorrelation {
				return &h
			}
		}
	}
	return nil
}

// A shearing is a solve in sheared coordinates.
type shearing struct {
	*Model
	problem.Shear
	sheared *grid.Model
	result  *refine.Result
}

// forward returns some points, a column for each variable, in the new coordinates.
func (h *shearing) forward(points [][]float64) [][]float64 {
	moved := slices.Clone(points)
	moved[len(h.Regimes)+h.State] = sample.Evaluate(h.Vars(), points, h.Coordinate(h.Problem))[0]
	return moved
}

// solveSheared solves a model in sheared coordinates, and lays the answer on a grid of its own.
func (j *Job) solveSheared(d *Model, o refine.Options, shear problem.Shear) (*Answer, error) {
	h := &shearing{Model: d, Shear: shear, sheared: grid.New(d.Sheared(shear))}
	probes, err := d.LocateAll(j.At)
	if err != nil {
		return nil, err
	}
	frame, err := refine.NewFrame(d.Grid, o)
	if err != nil {
		return nil, err
	}
	covered := probes
	if j.Spread {
		covered = append(covered, d.StartingLaw(spreadProbes)...)
	}
	o.Probes, o.Faint = transposed(h.forward(transposed(covered))), true
	if h.result, err = refine.Run(j.Ctx, h.sheared, o, j.Optimum); err != nil {
		return nil, err
	}
	r := h.result
	upright := &refine.Result{Mesh: h.upright(frame, probes), Steps: r.Steps}
	upright.Fields = []grid.Field{{Times: r.Fields[0].Times, Slices: h.resampled(upright.Mesh, r.Surface(0))}}
	s := NewGridSolution(d, upright, 0)
	upright.Extra, s.Tolerance = &refine.Extras{Stopped: stoppedNodes(s.Policy)}, Tolerance{j.Tol, r.Scale}
	a := &Answer{
		Solution: s, Points: d.InModelOrder(r.Mesh.Dims()), Steps: r.Steps, FarField: s.cuts(), Short: r.Short, Reason: r.Reason,
		Error: Finite(r.Errors[1]), Tolerance: s.Tolerance, ErrorSources: sourcesOf(r),
	}
	var atProbes Estimator
	if errorfield.Known(r) {
		s.SetErrorFields(func() *errorfield.Fields { return h.errorFields(upright) })
		atProbes = func(context.Context, *par.Pool, int, [][]float64, []policy.Partial) ([][]float64, error) {
			return [][]float64{slices.Clone(r.ProbeErrors[:len(probes)])}, nil
		}
	}
	a.Probes, err = s.EvalWith(context.WithoutCancel(j.Ctx), j.At, atProbes)
	return a, err
}

func transposed(rows [][]float64) [][]float64 {
	columns := make([][]float64, len(rows[0]))
	for k := range columns {
		columns[k] = sample.Row(rows, k)
	}
	return columns
}

// upright returns a mesh in the model's own coordinates, with a node at each probe.
func (h *shearing) upright(f *refine.Frame, probes [][]float64) *mesh.Mesh {
	const nodes, fewestCells = 1 << 16, 32 // at one time, and on an axis
	axes, pair := slices.Clone(h.result.Mesh.Axes), [2]int{len(h.Regimes) + h.State, len(h.Regimes) + h.Other}
	others := h.result.Mesh.Size() / (len(axes[pair[0]].Nodes) * len(axes[pair[1]].Nodes))
	for _, k := range pair {
		own := f.Spacings[k-len(h.Regimes)].Axis(max(int(math.Sqrt(nodes/float64(others))), fewestCells), 1).Nodes
		pins := slices.Compact(slices.Sorted(slices.Values(sample.Row(probes, k))))
		for _, x := range pins {
			// The nodes on both sides give way, so that no cell is much shorter than its neighbors.
			at, _ := slices.BinarySearch(own, x)
			for i := min(at, len(own)-2); i >= max(at-1, 1); i-- {
				if !slices.Contains(pins, own[i]) && math.Abs(own[i]-x) < (own[i+1]-own[i-1])/4 {
					own = slices.Delete(own, i, i+1)
				}
			}
			if at, found := slices.BinarySearch(own, x); !found {
				own = slices.Insert(own, at, x)
			}
		}
		axes[k] = mesh.Axis{Nodes: own}
	}
	return mesh.New(axes...)
}

// nodesOf returns the nodes of an upright mesh in the new coordinates, at time 0.
func (h *shearing) nodesOf(m *mesh.Mesh) [][]float64 {
	points := make([][]float64, len(h.Vars()))
	for k := range points {
		points[k] = make([]float64, m.Size())
	}
	m.Coordinates(points, 0, m.Size())
	return h.forward(points)
}

// resampled returns each slice of a sheared surface on an upright mesh.
func (h *shearing) resampled(m *mesh.Mesh, from *mesh.Surface) (all [][]float64) {
	points := h.nodesOf(m)
	for _, slice := range from.Slices {
		out := vec.Make[float64](m.Size())
		(&mesh.Surface{Mesh: from.Mesh, Slices: [][]float64{slice}, Linear: from.Linear}).Reader().Read(points, []mesh.Partial{{Out: out}})
		all = append(all, out)
	}
	return all
}

// errorFields returns the errors on the upright mesh: the sheared solution's, and that of interpolating once more.
// They are unknown beyond the sheared cuts.
func (h *shearing) errorFields(upright *refine.Result) *errorfield.Fields {
	own, m := errorfield.Build(h.sheared, h.result, []policy.Partial{{}}), upright.Mesh
	errors, points := h.resampled(m, &mesh.Surface{Mesh: own.Mesh, Slices: own.Slices[0], Linear: true}), h.nodesOf(m)
	for time, slice := range errors {
		errorfield.AddInterpolation(m, slice, upright.Fields[0].Slices[time])
		for k, a := range h.result.Mesh.Axes {
			for node, x := range points[k] {
				if !a.Discrete && a.Period == 0 && (x < a.Nodes[0] || x > a.Nodes[len(a.Nodes)-1]) || math.IsNaN(slice[node]) {
					slice[node] = math.Inf(1)
				}
			}
		}
	}
	return &errorfield.Fields{Partials: own.Partials, Mesh: m, Times: own.Times, Slices: [][][]float64{errors}}
}
