package report

import (
	"slices"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// A leaf names a map of an atlas, and says how to draw it.
type leaf struct {
	key, title string
	palette    page.Palette
}

// atlasSpace draws maps on their own nodes, within the window. With times, the maps have a frame for each.
func atlasSpace(a *lehr.Atlas, window []lehr.Extent, times []float64, leaves ...leaf) *space {
	leaves = slices.DeleteFunc(leaves, func(l leaf) bool { return a.Maps[l.key] == nil })
	s := &space{layers: max(len(leaves), 1), budget: numbersPerPage}
	var places []map[float64]int
	for k, name := range a.Names {
		e := window[slices.IndexFunc(window, func(e lehr.Extent) bool { return e.Name == name })]
		s.dims, places = append(s.dims, &dimension{Extent: e, own: covering(a.Nodes[k], e)}), append(places, placesOf(a.Nodes[k]))
	}
	if times != nil {
		s.dims = append(s.dims, &dimension{Extent: lehr.Extent{Name: "s", Center: times[len(times)-1]}, own: times, frames: true})
	}
	frames := placesOf(times)
	s.sample = func(columns [][]float64) (layers []*layer, err error) {
		for _, l := range leaves {
			layers = append(layers, &layer{title: l.title, palette: l.palette})
		}
		for i := range columns[0] {
			node, frame := 0, 0
			for k, nodes := range a.Nodes {
				node = node*len(nodes) + places[k][columns[k][i]]
			}
			if times != nil {
				frame = frames[columns[len(a.Nodes)][i]]
			}
			for k, l := range leaves {
				layers[k].values = append(layers[k].values, a.Maps[l.key][frame][node])
			}
		}
		return layers, nil
	}
	return s
}

func placesOf(nodes []float64) map[float64]int {
	places := make(map[float64]int, len(nodes))
	for i, x := range nodes {
		places[x] = i
	}
	return places
}

// covering returns the nodes that reach across an extent.
func covering(nodes []float64, e lehr.Extent) []float64 {
	if e.Values != nil {
		return nodes
	}
	first, exact := slices.BinarySearch(nodes, e.Lo)
	if !exact {
		first--
	}
	last, _ := slices.BinarySearch(nodes, e.Hi)
	first = max(min(first, len(nodes)-2), 0)
	return nodes[first:min(max(last, first+1)+1, len(nodes))]
}

// actionMaps names the first few actions that an atlas maps, in the model's order.
func (r *report) actionMaps(a *lehr.Atlas) []string {
	return r.actionsAmong(func(name string) bool { return a.Maps["action_"+name] != nil }, mostActions)
}
