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
	if !o.Estimate || len(j.At) == 0 || j.fixedPoints(d) > 0 || len(d.Actions) > 0 || d.Inside != nil || !d.Diffusion() {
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

// solveSheared solves a model in sheared coordinates, and lays the answer on a grid of its own.
func (j *Job) solveSheared(d *Model, o refine.Options, shear problem.Shear) (*Answer, error) {
	h := &remapping{Model: d, mapped: grid.New(d.Sheared(shear)), forward: func(points [][]float64) [][]float64 {
		moved := slices.Clone(points)
		moved[len(d.Regimes)+shear.State] = sample.Evaluate(d.Vars(), points, shear.Coordinate(d.Problem))[0]
		return moved
	}}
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
	if h.result, err = refine.Run(j.Ctx, h.mapped, o, j.Optimum); err != nil {
		return nil, err
	}
	r := h.result
	upright := &refine.Result{Mesh: h.unsheared(shear, frame, probes), Steps: r.Steps}
	upright.Fields = []grid.Field{{Times: r.Fields[0].Times, Slices: resampled(r.Surface(0), h.forward(d.nodesOf(upright.Mesh)))}}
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

// unsheared returns a mesh in the model's own coordinates, with a node at each probe.
func (h *remapping) unsheared(shear problem.Shear, f *refine.Frame, probes [][]float64) *mesh.Mesh {
	const nodes, fewestCells = 1 << 16, 32 // at one time, and on an axis
	axes, pair := slices.Clone(h.result.Mesh.Axes), [2]int{len(h.Regimes) + shear.State, len(h.Regimes) + shear.Other}
	others := h.result.Mesh.Size() / (len(axes[pair[0]].Nodes) * len(axes[pair[1]].Nodes))
	for _, k := range pair {
		own := f.Spacings[k-len(h.Regimes)].Axis(max(int(math.Sqrt(nodes/float64(others))), fewestCells), 1).Nodes
		axes[k] = mesh.Axis{Nodes: pinned(own, sample.Row(probes, k))}
	}
	return mesh.New(axes...)
}
