package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// numbersPerPage is how many numbers the fields of a page may hold. Each takes 5⅓ bytes if it cannot be compressed.
const numbersPerPage = 600_000

// A dimension is one coordinate of a space.
type dimension struct {
	lehr.Extent
	own    []float64 // the only places at which the fields are known; nil if they are known everywhere
	labels []string  // of the Values 0, 1, ..., if those only count
	frames bool      // it counts the frames of a descent
	hidden bool      // it is held at its center
	column int       // its place among those of the space
}

func (d *dimension) continuous() bool { return d.Values == nil && !d.Time && !d.frames }

// nodes returns at most n places along d.
func (d *dimension) nodes(n int) []float64 {
	switch {
	case d.own != nil:
		return thin(d.own, n)
	case d.Values != nil:
		return thin(d.Values, n)
	}
	return d.Nodes(n)
}

// stops returns at most n places for a slider, and which is the center, or nearest to it.
func (d *dimension) stops(n int) (stops []float64, start int) {
	if n == 1 && d.own == nil {
		return []float64{d.Center}, 0
	}
	stops = slices.Clone(d.nodes(n))
	center := d.Center
	if d.own != nil {
		center = d.own[nearest(d.own, center)]
	}
	start = nearest(stops, center)
	stops[start] = center
	return stops, start
}

func (d *dimension) axis() page.Axis { return page.Axis{Name: d.Name, Log: d.Log, Labels: d.labels} }

func (d *dimension) slider(stops []float64, start int) page.Slider {
	s := page.Slider{Name: d.Name, Stops: distinct(stops), Start: start}
	for i := 0; d.labels != nil && i < len(stops); i++ {
		s.Stops[i] = d.labels[int(stops[i])]
	}
	return s
}

func nearest(xs []float64, to float64) int {
	return slices.Index(xs, slices.MinFunc(xs, func(a, b float64) int { return cmp.Compare(math.Abs(a-to), math.Abs(b-to)) }))
}

// thin returns at most n of the items, evenly spread, with the first and the last.
func thin[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	kept := make([]T, n)
	for i := range kept {
		kept[i] = items[(i*(len(items)-1)+(n-1)/2)/max(n-1, 1)]
	}
	return kept
}

// A layer is one function over a space, and becomes one panel of each view.
type layer struct {
	title        string
	palette      page.Palette
	values       []float64
	stop, payoff []float64 // where the process stops, and for how much; nil if it may not
}

// A space is functions of a few dimensions, to be drawn in slices.
type space struct {
	dims   []*dimension
	layers int                                         // how many sample gives
	sample func(columns [][]float64) ([]*layer, error) // at points given as a column for each dimension
	marks  [][]float64                                 // points to mark on the map of a space with two dimensions
	budget int                                         // of numbers

	separate bool // each node is a result of its own, and nothing is known between them
}

// cuts lists the views of a space by the dimensions that they plot: maps of the states, curves along each,
// and with one state its map over time.
func (s *space) cuts() (cuts [][]*dimension) {
	var states, others []*dimension
	for k, d := range s.dims {
		if d.column = k; d.continuous() && !d.hidden {
			states = append(states, d)
		} else if !d.hidden && !d.frames {
			others = append(others, d)
		}
	}
	if states == nil && others != nil {
		return [][]*dimension{others[len(others)-1:]}
	}
	for i, x := range states {
		for _, y := range states[i+1:] {
			cuts = append(cuts, []*dimension{x, y})
		}
	}
	for _, x := range states {
		cuts = append(cuts, []*dimension{x})
	}
	if last := len(s.dims) - 1; len(states) == 1 && s.dims[last].Time {
		cuts = append(cuts, []*dimension{s.dims[last], states[0]})
	}
	return cuts
}

// views draws the space. A map gets several times the numbers that a curve does, and the first map the most.
func (s *space) views() (views []page.View, err error) {
	cuts, total := s.cuts(), 0
	shares := make([]int, len(cuts))
	for k, plotted := range cuts {
		if shares[k] = 4*len(plotted) - 3; k == 0 {
			shares[k] *= 2
		}
		total += shares[k]
	}
	for k, plotted := range cuts {
		view, err := s.view(plotted, s.budget/s.layers*shares[k]/total)
		if err != nil {
			return nil, err
		}
		views = append(views, view)
	}
	return views, nil
}

// resolution shares a number of points between the side of a plot and the stops of the sliders.
func resolution(plotted int, sliders []*dimension, points int) (side int, stops []int) {
	const stateStops, timeStops, regimeStops = 11, 21, 40
	finest, fair, least := 401, 129, 33
	if plotted == 2 {
		finest, fair, least = 257, 57, 17
	}
	for _, d := range sliders {
		n := map[bool]int{true: stateStops, false: timeStops}[d.continuous()]
		if d.Values != nil || d.frames {
			n = regimeStops
		}
		stops = append(stops, len(d.nodes(n)))
	}
	size := func() float64 {
		size := math.Pow(float64(side), float64(plotted))
		for _, n := range stops {
			size *= float64(n)
		}
		return size
	}
	for side = finest; size() > float64(points); {
		most := 0
		if stops != nil {
			most = slices.Max(stops)
		}
		switch {
		case side > fair || most <= 5 && side > least:
			side -= 4
		case most <= 1:
			return side, stops
		default:
			stops[slices.Index(stops, most)] = max(most-2, 1)
		}
	}
	return side, stops
}

// view plots one or two dimensions, x first, and gives each other a slider.
func (s *space) view(plotted []*dimension, points int) (page.View, error) {
	view := page.View{Name: "along " + plotted[0].Name}
	if len(plotted) == 2 {
		view.Name = plotted[0].Name + " and " + plotted[1].Name
	}
	sliders := slices.DeleteFunc(slices.Clone(s.dims), func(d *dimension) bool { return d.hidden || slices.Contains(plotted, d) })
	side, counts := resolution(len(plotted), sliders, points)
	order, nodes := slices.Clone(sliders), [][]float64(nil)
	for k, d := range sliders {
		stops, start := d.stops(counts[k])
		nodes, view.Sliders = append(nodes, stops), append(view.Sliders, d.slider(stops, start))
	}
	for _, d := range slices.Backward(plotted) {
		order, nodes = append(order, d), append(nodes, d.nodes(side))
	}
	layers, err := s.sample(s.product(order, nodes))
	for _, l := range layers {
		view.Panels = append(view.Panels, s.panel(l, plotted, nodes[len(sliders):]))
	}
	return view, err
}

// product returns a column for each dimension: the ordered ones run through their nodes, the last fastest.
func (s *space) product(order []*dimension, nodes [][]float64) [][]float64 {
	size := 1
	for _, along := range nodes {
		size *= len(along)
	}
	columns, stride := make([][]float64, len(s.dims)), size
	for k, d := range s.dims {
		columns[k] = slices.Repeat([]float64{d.Center}, size)
	}
	for k, d := range order {
		stride /= len(nodes[k])
		for i := range size {
			columns[d.column][i] = nodes[k][i/stride%len(nodes[k])]
		}
	}
	return columns
}

// panel draws a layer on the nodes, which come y first.
func (s *space) panel(l *layer, plotted []*dimension, nodes [][]float64) page.Panel {
	x := plotted[0]
	field := &page.Field{X: nodes[len(nodes)-1], Values: l.values, Palette: l.palette, Stop: l.stop}
	p := page.Panel{Title: l.title, X: x.axis(), Field: field}
	if len(plotted) == 1 {
		const fewNodes = 60
		field.Dots, p.Y.Zero = x.Values != nil || s.separate && len(field.X) <= fewNodes, l.palette == page.Mass
		if l.payoff != nil {
			field.Rival = &page.Rival{Name: "what stopping pays", Values: l.payoff}
		}
		return p
	}
	y := plotted[1]
	field.Y, field.Steps = nodes[0], s.separate || fewValues(l.values)
	p.Y, p.Square = y.axis(), !s.separate && alike(x.Extent, y.Extent)
	if s.marks != nil {
		marks := page.Series{Style: page.Dots, Color: page.Ink}
		for _, point := range s.marks {
			marks.X, marks.Y = append(marks.X, point[x.column]), append(marks.Y, point[y.column])
		}
		p.Series = []page.Series{marks}
	}
	return p
}

// alike reports whether two extents look like the sides of one plane, which should not be stretched.
func alike(x, y lehr.Extent) bool {
	ratio := (x.Hi - x.Lo) / (y.Hi - y.Lo)
	return !x.Log && !y.Log && !x.Time && !x.Trimmed && !y.Trimmed && ratio > 0.6 && ratio < 2.1
}

// fewValues reports whether a field is a choice among a few numbers, whose colors should not be blended.
func fewValues(values []float64) bool {
	const few = 40
	seen := map[float64]bool{}
	for _, x := range values {
		if !math.IsNaN(x) {
			if seen[x] = true; len(seen) > few {
				return false
			}
		}
	}
	return true
}

// remarks says what the faint curves of a space's first view are, and which ranges it trims.
func (s *space) remarks() (text string) {
	var trimmed []string
	cuts, sliding := s.cuts(), ""
	for _, d := range s.dims {
		if d.Trimmed && !d.hidden {
			trimmed = append(trimmed, d.Name)
		}
		if !d.hidden && len(cuts) > 0 && len(cuts[0]) == 1 && d != cuts[0][0] {
			sliding = d.Name
		}
	}
	if sliding != "" {
		text += " Faint curves are for other values of " + sliding + "."
	}
	if trimmed != nil {
		text += " The unbounded range of " + strings.Join(trimmed, " and of ") + " is shown around where the process lives."
	}
	return text
}
