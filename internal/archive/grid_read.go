package archive

import (
	"math"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/result"
)

// A gridReader reads the arrays of a grid result, and keeps the first error.
type gridReader struct {
	layout
	file *result.File
	err  error
}

func newGridReader(f *result.File, p backend.Problem) (*gridReader, error) {
	d, ok := p.(*backend.Model)
	if !ok {
		return nil, f.Damaged("it holds an MDP in place of a model")
	}
	m, err := readMesh(d, f, valueKey(d), 0, "state_")
	if err != nil {
		return nil, err
	}
	r := &gridReader{layout: newLayout(d.On(m), m, nil), file: f}
	r.outside = r.marks("outside")
	return r, nil
}

func readGrid(f *result.File, p backend.Problem, summary Summary) (backend.Solution, error) {
	r, err := newGridReader(f, p)
	if err != nil {
		return nil, err
	}
	d, m := r.Priced(summary.Entropy == "shannon"), r.mesh
	stored := &refine.Result{Mesh: m, Outside: r.outside, Steps: summary.Steps}
	if summary.Gap != nil {
		stored.Proven, stored.Gap = true, *summary.Gap
	}
	stored.Fields, stored.Extra = []grid.Field{r.value()}, r.extras()
	if f.Has("field") {
		stored.Fields = append(stored.Fields, r.field("field", nil))
	}
	stored.Order, stored.RelativeScale = int(r.number("shock_order")), r.number("relative_scale")
	average := d.Sign * r.number("average")
	if r.err != nil {
		return nil, r.err
	}
	if stored.Order < 0 || stored.Order > mostOrder {
		return nil, f.Damaged("its rules for shocks have the order %d", stored.Order)
	}
	s := backend.NewGridSolution(d, stored, summary.Tau)
	s.Policy.Average = average
	if s.SetAccuracy(summary.Tolerance, summary.Error); f.Has("field") {
		return s, readIterate(f, s)
	}
	return s, readErrors(f, s)
}

// mostOrder is more than that of any rule for shocks that a solve reaches.
const mostOrder = 16

// number returns a single one, or 0 if the file has none of that name.
func (r *gridReader) number(key string) (x float64) {
	if r.err == nil && r.file.Has(key) {
		x, r.err = r.file.Float(key)
	}
	return x
}

// readIterate makes the policy that of a flow, whose field is not its value.
func readIterate(f *result.File, s *backend.GridSolution) error {
	temperature, err := f.Float("temperature")
	if err != nil {
		return err
	}
	weight, err := f.Float("initial_weight")
	if err != nil {
		return err
	}
	if s.Initial, err = f.Text("initial"); err != nil {
		return err
	}
	var prior *expr.Node
	if s.Initial != "" {
		if prior, err = s.Model.Parse("Start.Initial", s.Initial); err != nil {
			return err
		}
	}
	s.SetIterate(temperature, prior, weight)
	return nil
}

// readMesh reads the axes whose names have a prefix, once it has seen that the array under key holds a number for each
// node. That many of the array's axes come before those.
func readMesh(d *backend.Model, f *result.File, key string, leading int, prefix string) (*mesh.Mesh, error) {
	order := backend.InOrder(d.StateNames)
	shape, err := f.Shape(key)
	if err != nil {
		return nil, err
	}
	periods, err := f.Floats("periods", len(order))
	if err != nil {
		return nil, err
	}
	if len(shape) != leading+len(order) {
		return nil, f.Damaged("its %s has %d axes, and its model has %d states", key, len(shape), len(order))
	}
	axes := make([]mesh.Axis, len(order))
	for i, k := range order {
		name := prefix + d.Vars()[k].Name
		nodes, err := f.Floats(name, shape[leading+i])
		if err != nil {
			return nil, err
		}
		axes[k] = mesh.Axis{Nodes: nodes, Period: periods[i], Discrete: k < len(d.Regimes)}
		if axes[k].Discrete && !d.Regimes[k].HasAxis(nodes) || !axes[k].Discrete && !ascends(nodes) {
			return nil, f.Damaged("%s is not an axis of its model", name)
		}
	}
	return mesh.New(axes...), nil
}

func ascends(x []float64) bool {
	last := math.Inf(-1)
	for _, next := range x {
		if !(next > last) {
			return false
		}
		last = next
	}
	return len(x) > 0 && !math.IsInf(last, 1)
}

func (r *gridReader) floats(key string, n int) (values []float64) {
	if r.err == nil {
		values, r.err = r.file.Floats(key, n)
	}
	return values
}

// restored undoes arranged. It returns nil after an error.
func (r *gridReader) restored(values []float64) []float64 {
	if r.err != nil {
		return nil
	}
	field := make([]float64, len(r.nodes))
	for i, node := range r.nodes {
		field[node] = values[i]
	}
	return field
}

// optional returns a field, or nil if the file has none of that name.
func (r *gridReader) optional(key string) []float64 {
	if !r.file.Has(key) {
		return nil
	}
	return r.restored(r.floats(key, len(r.nodes)))
}

func (r *gridReader) marks(key string) (marks []bool) {
	for _, x := range r.optional(key) {
		marks = append(marks, x != 0)
	}
	return marks
}

func (r *gridReader) extras() *refine.Extras {
	extras := &refine.Extras{Stopped: r.marks("stop"), Law: r.optional("law"), LawError: math.Inf(1)}
	if r.file.Has("law_error") {
		extras.LawError = r.number("law_error")
	}
	for _, action := range r.ActionVars() {
		extras.Actions = append(extras.Actions, r.restored(r.floats("action_"+action.Name, len(r.nodes))))
	}
	return extras
}

func (r *gridReader) value() grid.Field {
	if r.Horizon == 0 {
		return r.field(valueKey(r.Model), nil)
	}
	times := r.floats("times", -1)
	if r.err == nil && !ascends(times) {
		r.err = r.file.Damaged("its times do not ascend")
	}
	return r.field("values", times)
}

// field undoes fieldArrays.
func (r *gridReader) field(key string, times []float64) grid.Field {
	f, count := grid.Field{Times: times}, max(1, len(times))
	values, places := r.floats(key, count*len(r.nodes)), []int{}
	for i, node := range r.nodes {
		if r.outside != nil && r.outside[node] {
			places = append(places, i)
		}
	}
	var hidden []float64
	if r.outside != nil {
		hidden = r.floats(key+"_outside", count*len(places))
	}
	for k := 0; k < count && r.err == nil; k++ {
		slice := values[k*len(r.nodes):][:len(r.nodes)]
		for j, i := range places {
			slice[i] = hidden[k*len(places)+j]
		}
		for i := range slice {
			slice[i] *= r.Sign
		}
		f.Slices = append(f.Slices, r.restored(slice))
	}
	return f
}
