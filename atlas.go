package lehr

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/result"
)

// An Atlas holds maps of a problem's states: over the nodes of a grid in row-major order, or over an MDP's states.
type Atlas struct {
	Names []string    // of the axes, with any regimes first; nil for an MDP
	Nodes [][]float64 // along each axis

	// Maps holds one or more frames under each name. They are NaN outside the domain.
	// An MDP's "action_action" is the number of a pair in its data.MDP, and NaN at a terminal state.
	Maps map[string][][]float64

	outside []bool
}

// add appends a multiple of a field to a map.
func (a *Atlas) add(name string, factor float64, field []float64) {
	frame := make([]float64, len(field))
	for i, x := range field {
		if frame[i] = factor*x + 0; a.outside != nil && a.outside[i] {
			frame[i] = math.NaN()
		}
	}
	if a.Maps == nil {
		a.Maps = map[string][][]float64{}
	}
	a.Maps[name] = append(a.Maps[name], frame)
}

// dims returns the shape of a frame.
func (a *Atlas) dims(p *Problem) []int {
	if p.mdp != nil {
		return []int{p.mdp.Size()}
	}
	dims := []int{}
	for _, nodes := range a.Nodes {
		dims = append(dims, len(nodes))
	}
	return dims
}

// arrays returns the axes and the maps under names that start with prefix. If framed, each map has a leading axis of frames.
func (a *Atlas) arrays(p *Problem, prefix string, framed bool) ([]data.Array, error) {
	names := slices.Sorted(maps.Keys(a.Maps))
	index, err := result.JSON("maps", names)
	arrays := []data.Array{index}
	for k, name := range a.Names {
		arrays = append(arrays, data.Array{Name: prefix + "state_" + name, Values: a.Nodes[k]})
	}
	for _, name := range names {
		shape := a.dims(p)
		if framed {
			shape = slices.Insert(shape, 0, len(a.Maps[name]))
		}
		arrays = append(arrays, data.Array{Name: prefix + name, Values: a.Maps[name], Shape: shape})
	}
	if a.Names != nil {
		arrays = append(arrays, data.Array{Name: "map_axes", Values: a.Names})
	}
	return arrays, err
}

// loadAtlas reads what arrays wrote.
func loadAtlas(f *result.File, p *Problem, prefix string, frames int) (*Atlas, error) {
	a, size := &Atlas{Maps: map[string][][]float64{}}, 1
	if d := p.diffusion; d != nil {
		a.Names = []string{}
		for _, x := range d.Vars()[:len(d.Regimes)+len(d.States)] {
			nodes, err := f.Floats(prefix+"state_"+x.Name, -1)
			if err != nil {
				return nil, err
			}
			a.Names, a.Nodes = append(a.Names, x.Name), append(a.Nodes, nodes)
		}
	}
	for _, n := range a.dims(p) {
		if size *= n; n == 0 || size > math.MaxInt32 {
			return nil, f.Damaged("its maps have an impossible size")
		}
	}
	var names []string
	if err := f.Decode("maps", &names); err != nil {
		return nil, err
	}
	for _, name := range names {
		values, err := f.Floats(prefix+name, frames*size)
		if err != nil {
			return nil, err
		}
		a.Maps[name] = slices.Collect(slices.Chunk(values, size))
	}
	return a, nil
}

// table returns the first frame of each map, with a row for each state inside the domain.
func (a *Atlas) table(p *Problem, order ...string) []data.Array {
	var rows []int
	for state, x := range a.Maps[order[0]][0] {
		if !math.IsNaN(x) {
			rows = append(rows, state)
		}
	}
	var columns []data.Array
	if p.mdp != nil {
		columns = append(columns, tableColumn("state", rows, p.mdp.StateLabel))
	}
	stride := len(a.Maps[order[0]][0])
	for k, nodes := range a.Nodes {
		stride /= len(nodes)
		columns = append(columns, tableColumn(a.Names[k], rows, func(node int) float64 { return nodes[node/stride%len(nodes)] }))
	}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(a.Maps)), func(name string) bool { return slices.Contains(order, name) })
	for _, name := range append(order, rest...) {
		frame := a.Maps[name][0]
		if p.mdp == nil || !strings.HasSuffix(name, "action_action") {
			columns = append(columns, tableColumn(name, rows, func(state int) float64 { return frame[state] }))
			continue
		}
		columns = append(columns, tableColumn(strings.TrimSuffix(name, "_action"), rows, func(state int) string {
			if pair := frame[state]; pair >= 0 && pair < float64(len(p.mdp.Action)) {
				return p.mdp.ActionLabel(int(pair))
			}
			return ""
		}))
	}
	return columns
}

// tableColumn returns a column with one cell for each row.
func tableColumn[R any, T float64 | string](name string, rows []R, cell func(R) T) data.Array {
	cells := make([]T, len(rows))
	for i, row := range rows {
		cells[i] = cell(row)
	}
	return data.Array{Name: name, Values: cells}
}
