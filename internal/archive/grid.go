package archive

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/result"
)

// A layout turns fields on a mesh, which has the regimes first and holds costs, into the arrays of a file, which follow
// the model's order of states and its sign.
type layout struct {
	*backend.Model
	mesh    *mesh.Mesh
	shape   []int
	nodes   []int  // by place in an array: the node
	outside []bool // by node; nil if none is
}

func newLayout(d *backend.Model, m *mesh.Mesh, outside []bool) layout {
	l := layout{d, m, d.InModelOrder(m.Dims()), []int{0}, outside}
	for _, axis := range backend.InOrder(d.StateNames) {
		nodes := make([]int, 0, len(l.nodes)*m.Dims()[axis])
		for _, node := range l.nodes {
			for i := range m.Dims()[axis] {
				nodes = append(nodes, node+i*m.Strides()[axis])
			}
		}
		l.nodes = nodes
	}
	return l
}

// arranged returns a field in the order of a file.
func arranged[T any](l layout, field []T) []T {
	values := make([]T, len(field))
	for i, node := range l.nodes {
		values[i] = field[node]
	}
	return values
}

// shown returns a multiple of a field as a file holds it, with NaN outside the domain, and the entries that NaN replaced.
func (l layout) shown(factor float64, field []float64) (values, hidden []float64) {
	values = arranged(l, field)
	for i, node := range l.nodes {
		if values[i] = factor*values[i] + 0; l.outside != nil && l.outside[node] {
			hidden, values[i] = append(hidden, values[i]), math.NaN()
		}
	}
	return values, hidden
}

// maps returns what a grid solution shows at time 0, with the prefix before the name of each action.
func (l layout) maps(s *backend.GridSolution, prefix string) (value data.Array, actions, others []data.Array, err error) {
	extras, err := s.Extras()
	if err != nil {
		return value, nil, nil, err
	}
	array := func(name string, factor float64, field []float64) data.Array {
		values, _ := l.shown(factor, field)
		return data.Array{Name: name, Values: values, Shape: l.shape}
	}
	names, columns := backend.ActionColumns(l.Problem, extras.Actions)
	for k, name := range names {
		actions = append(actions, array(prefix+name, 1, columns[k]))
	}
	if extras.Stopped != nil {
		others = append(others, data.Array{Name: "stop", Values: arranged(l, extras.Stopped), Shape: l.shape})
	}
	if len(l.Impulses) > 0 {
		which, err := s.Policy.ImpulsesAtNodes()
		if err != nil {
			return value, nil, nil, err
		}
		others = append(others, array("impulse", 1, which))
	}
	if extras.Law != nil {
		others = append(others, data.Array{Name: "law", Values: arranged(l, extras.Law), Shape: l.shape})
	}
	if l.Average {
		average := slices.Repeat([]float64{s.Policy.Average}, l.mesh.Size())
		return array("value", l.Sign, average), actions, append(others, array("relative", l.Sign, s.Result.Fields[0].Slices[0])), nil
	}
	return array("value", l.Sign, s.Result.Fields[0].Slices[0]), actions, others, nil
}

// valueKey names the array that holds a policy's surface, if there is no horizon.
func valueKey(d *backend.Model) string {
	if d.Average {
		return "relative"
	}
	return "value"
}

func gridArrays(s *backend.GridSolution) ([]data.Array, error) {
	l := newLayout(s.Model, s.Result.Mesh, s.Result.Outside)
	value, arrays, others, err := l.maps(s, "action_")
	if err != nil {
		return nil, err
	}
	axes, periods := []string{}, []float64{}
	for _, k := range backend.InOrder(l.StateNames) {
		axes, periods = append(axes, l.Vars()[k].Name), append(periods, l.mesh.Axes[k].Period)
		arrays = append(arrays, data.Array{Name: "state_" + l.Vars()[k].Name, Values: l.mesh.Axes[k].Nodes})
	}
	arrays = append(arrays, value, data.Array{Name: "axes", Values: axes}, data.Array{Name: "periods", Values: periods})
	if l.outside != nil {
		arrays = append(arrays, data.Array{Name: "outside", Values: arranged(l, l.outside), Shape: l.shape})
	}
	if field := s.Result.Fields[0]; field.Times != nil {
		arrays = append(append(arrays, data.Array{Name: "times", Values: field.Times}), l.fieldArrays("values", field)...)
	} else {
		arrays = append(arrays, l.fieldArrays(valueKey(s.Model), field)[1:]...)
	}
	if l.Average {
		arrays = append(arrays, data.Array{Name: "average", Values: l.Sign*s.Policy.Average + 0},
			data.Array{Name: "relative_scale", Values: s.Result.RelativeScale})
	}
	if extras, _ := s.Extras(); extras.Law != nil {
		arrays = append(arrays, data.Array{Name: "law_error", Values: extras.LawError})
	}
	if l.Moving() {
		arrays = append(arrays, data.Array{Name: "shock_order", Values: float64(s.Result.Order)})
	}
	if p := s.Policy; p.Field != nil {
		arrays = append(append(arrays, l.fieldArrays("field", s.Result.Fields[1])...),
			data.Array{Name: "temperature", Values: p.Temperature},
			data.Array{Name: "initial", Values: s.Initial}, data.Array{Name: "initial_weight", Values: p.PriorWeight})
	}
	problem, err := Problem(s.Problem())
	return slices.Concat(arrays, others, errorArrays(s), problem), err
}

// fieldArrays returns a field under a name, and then its smooth continuation outside the domain, if there is an outside.
func (l layout) fieldArrays(name string, f grid.Field) []data.Array {
	values, hidden, shape := make([][]float64, len(f.Slices)), make([][]float64, len(f.Slices)), l.shape
	for i, slice := range f.Slices {
		values[i], hidden[i] = l.shown(l.Sign, slice)
	}
	if f.Times != nil {
		shape = append([]int{len(f.Times)}, shape...)
	}
	arrays := []data.Array{{Name: name, Values: values, Shape: shape}}
	if l.outside != nil {
		arrays = append(arrays, data.Array{Name: name + "_outside", Values: hidden})
	}
	return arrays
}

// gridTable has a row for each node in the domain, at time 0.
func gridTable(s *backend.GridSolution) ([]data.Array, error) {
	l := newLayout(s.Model, s.Result.Mesh, s.Result.Outside)
	value, actions, others, err := l.maps(s, "")
	if err != nil {
		return nil, err
	}
	var rows []int
	for i, node := range l.nodes {
		if l.outside == nil || !l.outside[node] {
			rows = append(rows, i)
		}
	}
	var at []data.Array
	for _, k := range backend.InOrder(l.StateNames) {
		nodes, stride := l.mesh.Axes[k].Nodes, l.mesh.Strides()[k]
		at = append(at, result.Column(l.Vars()[k].Name, rows, func(i int) float64 { return nodes[l.nodes[i]/stride%len(nodes)] }))
	}
	own := slices.Concat(at, actions)
	columns := append([]data.Array{result.Beside(own, value.Name, value.Values)}, actions...)
	for _, other := range others {
		columns = append(columns, result.Beside(own, other.Name, other.Values))
	}
	for k, column := range columns {
		switch x := column.Values.(type) {
		case []float64:
			columns[k].Values = picked(x, rows)
		case []bool:
			columns[k].Values = picked(x, rows)
		}
	}
	return append(at, columns...), nil
}

func picked[T any](values []T, rows []int) []T {
	for i, row := range rows {
		values[i] = values[row]
	}
	return values[:len(rows)]
}
