package archive

import (
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/result"
)

// knownKey names the array with a row for each point that a table knows: the states in the model's order, the time, the value
// and its error.
const knownKey = "known"

// tabulatedArrays returns those of a grid solution whose policy has a table. To a grid's own it adds the actions at each time,
// and the points that the table knows.
func tabulatedArrays(s *backend.GridSolution) ([]data.Array, error) {
	arrays, err := gridArrays(s)
	t, l := s.Policy.Table(), newLayout(s.Model, s.Result.Mesh, nil)
	for k := 0; t.Values.Times != nil && k < len(t.Actions); k++ {
		slices := make([][]float64, len(t.Actions[k]))
		for i, slice := range t.Actions[k] {
			slices[i] = arranged(l, slice)
		}
		arrays = append(arrays, data.Array{Name: "actions_" + l.ActionVars()[k].Name, Values: slices, Shape: append([]int{len(slices)}, l.shape...)})
	}
	var known []float64
	for _, k := range t.Known { // a table has no regimes, and so its points are in the model's order
		known = append(append(known, k.Point...), l.Sign*k.Value, k.Error)
	}
	return append(arrays, data.Array{Name: knownKey, Values: known, Shape: []int{len(t.Known), len(l.Vars()) + 2}}), err
}

func readTabulated(f *result.File, p backend.Problem, summary Summary) (backend.Solution, error) {
	r, err := newGridReader(f, p)
	if err != nil {
		return nil, err
	}
	if len(r.Regimes) > 0 || len(r.States) == 0 || slices.Min(r.mesh.Dims()) < 2 {
		return nil, f.Damaged("its model cannot have a table of actions")
	}
	value, width := r.value(), len(r.Vars())+2
	var actions [][][]float64
	for _, a := range r.ActionVars() {
		key, byTime := "actions_"+a.Name, grid.Field{}
		if value.Times == nil {
			key = "action_" + a.Name
		}
		for slice := range slices.Chunk(r.floats(key, max(len(value.Times), 1)*len(r.nodes)), len(r.nodes)) {
			byTime.Slices = append(byTime.Slices, r.restored(slice))
		}
		actions = append(actions, byTime.Slices)
	}
	known := r.floats(knownKey, -1)
	if r.err != nil {
		return nil, r.err
	}
	if len(known)%width != 0 || len(value.Times) == 1 {
		return nil, f.Damaged("its known points or its times do not fit its model")
	}
	t := policy.NewTable(r.Problem, value.On(r.mesh), actions)
	for row := range slices.Chunk(known, width) {
		t.Known = append(t.Known, policy.Known{Point: row[:width-2], Value: r.Sign * row[width-2], Error: row[width-1]})
	}
	s := backend.NewTableSolution(r.Model, t)
	s.Tolerance = summary.Tolerance
	return s, readErrors(f, s)
}
