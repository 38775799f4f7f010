package report

import (
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
	"github.com/lehr-solver/lehr/internal/view"
)

// How many numbers the fields of a page may hold. Each takes 5⅓ bytes if it cannot be compressed.
const (
	numbersPerPage  = 600_000
	solutionNumbers = numbersPerPage * 3 / 4 // of those for a solution's value and actions,
	densityNumbers  = numbersPerPage / 8     // and for its law or occupancy
	lossNumbers     = numbersPerPage / 3     // for where a comparison's loss arises; its two policies get the rest
)

// A quantity is something to plot, such as the value or an action.
type quantity struct {
	key      string // under which an atlas or a marked point has it
	title    string
	name     string // on an axis
	palette  page.Palette
	accuracy accuracy
}

func valueQuantity(a accuracy) quantity { return quantity{"value", "Value", "value", page.Level, a} }

// actionQuantity is an action, or with mean set the mean of a random policy.
func actionQuantity(name string, mean bool, a accuracy) quantity {
	title := "Action " + name
	if mean {
		title = "Mean action " + name
	}
	return quantity{"action_" + name, title, name, page.Signed, a}
}

// A layer is a quantity at the points of one view, and becomes one of its panels.
type layer struct {
	quantity
	values       []float64
	stop, payoff []float64 // where the process stops, and for how much; nil if it may not
}

// A markedPoint is a point of a space at which the result reports numbers. Plots pass through those.
type markedPoint struct {
	at     []float64 // for each dimension
	where  string
	values map[string]float64 // by the key of a quantity
}

// A space is functions of a few dimensions, to be drawn in slices.
type space struct {
	dims   []*dimension
	layers int                                         // how many sample gives
	sample func(columns [][]float64) ([]*layer, error) // at points given as a column for each dimension
	budget int                                         // of numbers
	marks  []markedPoint
	atoms  []atom

	separate bool // each node is a result of its own, and nothing is known between them
	omitted  int  // how many numbers of the views so far were too inaccurate to draw
}

// mark adds a point with the numbers that are reported there.
func (s *space) mark(at lehr.Point, where string, values map[string]float64) {
	m := markedPoint{where: where, values: values}
	for _, d := range s.dims {
		x := view.Extent(d.Extent).Wrap(coordinate(at, d.Name))
		if d.Values != nil {
			x = d.Values[max(nearest(d.Values, x), 0)]
		} else if !d.frames && !math.IsNaN(x) && !slices.Contains(d.through, x) {
			d.through = append(d.through, x)
		}
		m.at = append(m.at, x)
	}
	s.marks = append(s.marks, m)
}

// withActions adds the actions at a point to its numbers, under keys that start with prefix.
func withActions(values map[string]float64, prefix string, action lehr.Point, names []string) map[string]float64 {
	for _, name := range names {
		values[prefix+name] = coordinate(action, name)
	}
	return values
}

// axes lists the views of a space by the dimensions that they plot: maps of the states, curves along each,
// and with one state its map over time.
func (s *space) axes() (axes [][]*dimension) {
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
			if !x.noMaps && !y.noMaps {
				axes = append(axes, []*dimension{x, y})
			}
		}
	}
	for _, x := range states {
		axes = append(axes, []*dimension{x})
	}
	if last := len(s.dims) - 1; len(states) == 1 && s.dims[last].Time {
		axes = append(axes, []*dimension{s.dims[last], states[0]})
	}
	return axes
}

// views draws the space.
func (s *space) views() (views []page.View, err error) {
	const mapShare, firstShare = 5, 2 // a map gets this many times the numbers of a curve, and the first view this many more
	axes, total := s.axes(), 0
	shares := make([]int, len(axes))
	for k, plotted := range axes {
		if shares[k] = 1; len(plotted) == 2 {
			shares[k] = mapShare
		}
		if k == 0 {
			shares[k] *= firstShare
		}
		total += shares[k]
	}
	for k, plotted := range axes {
		v, err := s.view(plotted, s.budget/s.layers*shares[k]/total)
		if err != nil {
			return nil, err
		}
		views = append(views, v)
	}
	return views, nil
}

// view plots one or two dimensions, x first, and gives each other a slider.
func (s *space) view(plotted []*dimension, points int) (page.View, error) {
	v := page.View{Name: "along " + plotted[0].Name}
	if len(plotted) == 2 {
		v.Name = plotted[0].Name + " and " + plotted[1].Name
	}
	sliders := slices.DeleteFunc(slices.Clone(s.dims), func(d *dimension) bool { return d.hidden || slices.Contains(plotted, d) })
	side, counts := resolution(plotted, sliders, points, s.separate)
	order, nodes := slices.Clone(sliders), [][]float64(nil)
	for k, d := range sliders {
		stops, start := d.stops(counts[k])
		nodes, v.Sliders = append(nodes, stops), append(v.Sliders, d.slider(stops, start))
	}
	for _, d := range slices.Backward(plotted) {
		order, nodes = append(order, d), append(nodes, d.nodes(side))
	}
	layers, err := s.sample(s.product(order, nodes))
	for _, l := range layers {
		p := s.panel(l, plotted, nodes[len(sliders):])
		for _, m := range s.marks {
			x, reported := m.values[l.key]
			if i := s.locate(m.at, order, nodes); i >= 0 && reported && !math.IsNaN(x) {
				l.values[i] = x
				p.Field.Marks = append(p.Field.Marks, page.Mark{Index: i, Label: equals(l.name, number(x)) + " at " + m.where})
			}
		}
		for _, a := range s.atoms {
			if a.at == nil || a.key != l.key {
				continue
			}
			if i := s.locate(a.at, order, nodes); i >= 0 {
				p.Field.Atoms = append(p.Field.Atoms, page.Mark{Index: i, Label: a.label})
			}
		}
		leastSpan, omitted := l.accuracy.screen(l.values)
		p.LeastSpan, s.omitted = leastSpan, s.omitted+omitted
		v.Panels = append(v.Panels, p)
	}
	return v, err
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

// locate returns the row of that product which is a given point, or -1.
func (s *space) locate(at []float64, order []*dimension, nodes [][]float64) (row int) {
	for k, d := range s.dims {
		if d.hidden && at[k] != d.Center {
			return -1
		}
	}
	for k, d := range order {
		i := slices.Index(nodes[k], at[d.column])
		if i < 0 {
			return -1
		}
		row = row*len(nodes[k]) + i
	}
	return row
}

// panel draws a layer on the nodes, which come y first.
func (s *space) panel(l *layer, plotted []*dimension, nodes [][]float64) page.Panel {
	const mostDots = 60 // more along a curve would run together
	x := plotted[0]
	field := &page.Field{X: nodes[len(nodes)-1], Values: l.values, Palette: l.palette, Stop: l.stop}
	p := page.Panel{Title: l.title, X: x.axis(), Field: field}
	if len(plotted) == 1 {
		field.Dots = x.Values != nil || s.separate && len(field.X) <= mostDots
		p.Y = page.Axis{Name: l.name, Zero: l.palette == page.Mass}
		if l.payoff != nil {
			field.Reference = &page.Reference{Name: "what stopping pays", Values: l.payoff}
		}
		return p
	}
	y := plotted[1]
	field.Y, field.Steps = nodes[0], s.separate || fewValues(l.values)
	p.Y, p.Square = y.axis(), !s.separate && alike(x.Extent, y.Extent)
	return p
}

// alike reports whether two extents look like the sides of one plane, which should not be stretched.
func alike(x, y lehr.Extent) bool {
	const tallest, widest = 0.6, 2.1 // beyond these ratios of width to height, a plane drawn to scale is a sliver
	ratio := (x.Hi - x.Lo) / (y.Hi - y.Lo)
	return !x.Log && !y.Log && !x.Time && !x.Trimmed && !y.Trimmed && ratio > tallest && ratio < widest
}

// fewValues reports whether a field is a choice among a few numbers, whose colors should not be blended.
func fewValues(values []float64) bool {
	const few = 40 // a smooth field has far more, even on the coarsest map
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

// remarks says which ranges the views of a space trim, and what they leave out.
func (s *space) remarks() (text string) {
	var trimmed []string
	for _, d := range s.dims {
		if d.Trimmed && !d.hidden {
			trimmed = append(trimmed, d.Name)
		}
	}
	if trimmed != nil {
		text += " The unbounded range of " + strings.Join(trimmed, " and of ") + " is shown where the process spends its time."
	}
	if s.omitted > 0 {
		text += " Points whose error is too large to draw them are left out."
	}
	return text
}

// heldStates says where the hidden dimensions are held, with neighbors that agree as one run. It is empty if there are none.
func (s *space) heldStates() string {
	const mostRuns = 100 // more would bury the caption
	var runs []string
	for first := 0; first < len(s.dims); first++ {
		d, last := s.dims[first], first
		if !d.hidden {
			continue
		}
		for last+1 < len(s.dims) && s.dims[last+1].hidden && s.dims[last+1].Center == d.Center {
			last++
		}
		names := d.Name
		if last > first {
			names = equals(equals(names, "…"), s.dims[last].Name)
		}
		runs, first = append(runs, equals(names, number(d.Center))), last
	}
	if len(runs) > mostRuns {
		runs = append(runs[:mostRuns], "…")
	}
	return strings.Join(runs, ", ")
}
