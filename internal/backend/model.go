package backend

import (
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

// A Model is a compiled model: a diffusion, or a static problem, which is one with no states.
type Model struct {
	*problem.Problem
	Source *model.Model
	Set    map[string]string // the parameters that were overridden
	Grid   *grid.Model
}

// Compile checks a model and prepares it.
func Compile(m *model.Model, set map[string]string) (*Model, error) {
	p, err := problem.Compile(m, set)
	if err != nil {
		return nil, err
	}
	return &Model{Problem: p, Source: p.Model, Set: set, Grid: grid.New(p)}, nil
}

// StateKeys returns the states in the model's order, with "t" last if there is a horizon.
func (d *Model) StateKeys() []string { return d.withTime(problem.Words(d.StateNames)) }

// ActionKeys returns the actions in the model's order.
func (d *Model) ActionKeys() []string { return problem.Words(d.ActionNames) }

// Coordinates is StateKeys with a vector spelled out as x[1], x[2] and so on.
func (d *Model) Coordinates() []string {
	var names []string
	vars := d.Vars()
	for _, k := range InOrder(d.StateNames) {
		names = append(names, vars[k].Name)
	}
	return d.withTime(names)
}

func (d *Model) withTime(names []string) []string {
	if d.Horizon > 0 {
		return append(names, "t")
	}
	return names
}

// ParsePoint reads "x=0.1,y=[0,pi/2]", where a value may be an expression of the parameters.
func (d *Model) ParsePoint(text string) (Point, error) {
	values, err := problem.Assignments("Options.At", text)
	if err != nil {
		return nil, err
	}
	at := Point{}
	for _, a := range values {
		numbers, vector, err := d.Numbers("Options.At "+a.Name, a.Text)
		if err != nil {
			return nil, err
		}
		if at[a.Name] = numbers[0]; vector {
			at[a.Name] = numbers
		}
	}
	return at, nil
}

// Locate checks a probe and lays it out as the problem's variables.
func (d *Model) Locate(at Point) ([]float64, error) {
	numbers := make(map[string][]float64, len(at))
	for name, value := range at {
		switch x := value.(type) {
		case float64:
			numbers[name] = []float64{x}
		case int:
			numbers[name] = []float64{float64(x)}
		case []float64:
			numbers[name] = x
		default:
			return nil, fault.New("Options.At: %s must be a number or a list of numbers, but is %v", name, value)
		}
	}
	return d.Point(numbers)
}

// LocateAll is Locate for each probe.
func (d *Model) LocateAll(at []Point) ([][]float64, error) {
	points := make([][]float64, len(at))
	for i, p := range at {
		var err error
		if points[i], err = d.Locate(p); err != nil {
			return nil, err
		}
	}
	return points, nil
}

// PointAt names the states of a point.
func (d *Model) PointAt(point []float64) Point {
	return Named(d.StateNames, slices.Collect(slices.Chunk(point, 1)), 0)
}

// InModelOrder reorders the dimensions of a mesh, which has the regimes first, as the model lists its states.
func (d *Model) InModelOrder(dims []int) []int {
	ordered := []int{}
	for _, name := range d.StateNames {
		ordered = append(ordered, dims[name.First:name.First+name.Size]...)
	}
	return ordered
}

// Named returns entry i of the columns under the model's names.
func Named(names []problem.Name, columns [][]float64, i int) Point {
	point := make(Point, len(names))
	for _, name := range names {
		var elements []float64
		for _, column := range columns[name.First:][:name.Size] {
			elements = append(elements, column[i]+0)
		}
		if point[name.Name] = elements[0]; name.Vector {
			point[name.Name] = elements
		}
	}
	return point
}

// InOrder returns the index of each variable, in the model's order.
func InOrder(names []problem.Name) []int {
	var order []int
	for _, name := range names {
		for k := range name.Size {
			order = append(order, name.First+k)
		}
	}
	return order
}

// ActionColumns names the columns of actions, and puts them in the model's order.
func ActionColumns(p *problem.Problem, columns [][]float64) (names []string, ordered [][]float64) {
	vars := p.ActionVars()
	for _, k := range InOrder(p.ActionNames) {
		names, ordered = append(names, vars[k].Name), append(ordered, columns[k])
	}
	return names, ordered
}

// SetRuleActions gives each probe the actions that the rules choose there.
func (d *Model) SetRuleActions(probes []Probe, rules []*expr.Node) {
	for i := range probes {
		point, _ := d.Locate(probes[i].At)
		at, actions := map[*expr.Node]float64{}, [][]float64{}
		for k, x := range d.Vars() {
			at[x] = point[k]
		}
		for _, rule := range rules {
			actions = append(actions, []float64{rule.Eval(at)})
		}
		// On the boundary a rule need have no value.
		if !slices.ContainsFunc(actions, func(a []float64) bool { return Finite(a[0]) == nil }) {
			own := Named(slices.DeleteFunc(slices.Clone(d.ActionNames), func(n problem.Name) bool { return n.First >= len(rules) }), actions, 0)
			maps.Copy(own, probes[i].Action) // an opponent's
			probes[i].Action = own
		}
	}
}
