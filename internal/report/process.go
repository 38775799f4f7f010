package report

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// process shows where the controlled process spends its time, and some of its paths.
func (r *report) process(s *lehr.Solution, t *lehr.Tour) error {
	from := r.origin(len(s.Probes))
	switch {
	case t.Trouble != "":
		r.Add("Sample paths", "The process could not be simulated: "+t.Trouble+".")
	case t.Law != nil:
		caption := "The density of the state in the long run, wherever it starts. A spike is a mass that sits there."
		law := leaf{"law", "Stationary density", page.Mass}
		if err := r.density("The stationary law", caption, t.Law, t.Window, law); err != nil {
			return err
		}
	case t.Occupancy != nil:
		caption := fmt.Sprintf("The density of the discounted time spent at each state, starting from %s.", from)
		caption += " It is estimated from " + counted(t.Walked, "simulated path") + "."
		if t.Unseen > 0.05 {
			caption += fmt.Sprintf(" They were cut with %s of their weight left.", percent(t.Unseen))
		}
		if len(shownStates(t.Window)) > len(t.Occupancy.Names) {
			caption += " The other states are summed out."
		}
		if err := r.density("Where the process spends its time", caption, t.Occupancy, t.Window, occupancyLeaf); err != nil {
			return err
		}
	}
	if len(t.Paths) == 0 {
		return nil
	}
	caption := fmt.Sprintf("%s from %s.", counted(len(t.Paths), "path"), from)
	if slices.ContainsFunc(t.Paths, func(p lehr.SamplePath) bool { return p.Ended }) {
		caption += " A dot marks where one ends."
	}
	panels := pathPanels(t, s.Tau > 0)
	r.Add("Sample paths").Plot(caption, panels...)
	if r.problem.Model().Inside != "" && len(t.Paths[0].State) == 2 && t.Window[0].Values == nil && t.Window[1].Values == nil {
		return r.domainBehind(s, t.Window, &panels[0])
	}
	return nil
}

var occupancyLeaf = leaf{"occupancy", "Occupancy", page.Mass}

// origin says where paths start.
func (r *report) origin(probes int) string {
	switch m := r.problem.Model(); {
	case probes == 1:
		return "the point that was asked for"
	case probes > 1:
		return "the points that were asked for"
	case m == nil:
		return "all states alike"
	case slices.ContainsFunc(m.States, hasStart):
		return "the model's start"
	}
	return "points spread over the domain"
}

func (r *report) density(title, caption string, a *lehr.Atlas, window []lehr.Extent, l leaf) error {
	s := atlasSpace(a, window, nil, l)
	s.budget = numbersPerPage / 8
	cuts := s.cuts()
	if len(cuts) == 0 {
		return nil
	}
	if len(cuts[0]) == 1 {
		narrow(cuts[0][0], a, a.Maps[l.key][0])
	}
	view, err := s.view(cuts[0], s.budget)
	r.Add(title).Show(caption, view)
	return err
}

// narrow leaves out the nodes of an atlas's last axis that lie well beyond where a density can be seen.
func narrow(d *dimension, a *lehr.Atlas, density []float64) {
	const visible, margin = 1e-3, 0.15
	nodes := a.Nodes[len(a.Nodes)-1]
	if d.Values != nil {
		return
	}
	sorted := slices.DeleteFunc(slices.Clone(density), func(x float64) bool { return !(x > 0) })
	if slices.Sort(sorted); len(sorted) < 3 {
		return
	}
	first, last := len(nodes), 0
	for node, x := range density {
		if x > visible*max(sorted[len(sorted)-3], visible*sorted[len(sorted)-1]) { // the greatest may be masses at the ends
			first, last = min(first, node%len(nodes)), max(last, node%len(nodes))
		}
	}
	if last-first < 3 { // a mass at one point would look like a triangle
		return
	}
	pad := int(margin*float64(last-first)) + 5
	e := lehr.Extent{Lo: nodes[max(first-pad, 0)], Hi: nodes[min(last+pad, len(nodes)-1)]}
	d.own = covering(d.own, e)
}

// domainBehind draws a curved domain behind the paths in its plane.
func (r *report) domainBehind(s *lehr.Solution, window []lehr.Extent, plane *page.Panel) error {
	const side = 161
	flat := &space{dims: []*dimension{{Extent: window[0]}, {Extent: window[1], column: 1}}}
	xs, ys := window[0].Nodes(side), window[1].Nodes(side)
	v, err := s.Survey(r.ctx, flat.product([]*dimension{flat.dims[1], flat.dims[0]}, [][]float64{ys, xs}))
	if err != nil {
		return err
	}
	floats.Scale(0, v.Value)
	plane.Field = &page.Field{X: xs, Y: ys, Values: v.Value, Palette: page.Backdrop, Steps: true}
	return nil
}

// pathPanels draws the paths in the plane of the first two states, and each state and action against time.
func pathPanels(t *lehr.Tour, soft bool) (panels []page.Panel) {
	const mostPanels = 6
	shown, time := shownStates(t.Window), func(p lehr.SamplePath) []float64 { return p.Time }
	state := func(k int) func(lehr.SamplePath) []float64 {
		return func(p lehr.SamplePath) []float64 { return p.State[k] }
	}
	axis := func(k int) page.Axis { return page.Axis{Name: t.Window[k].Name, Log: t.Window[k].Log} }
	if plane := slices.DeleteFunc(slices.Clone(shown), func(k int) bool { return t.Window[k].Values != nil }); len(plane) > 1 {
		x, y := t.Window[plane[0]], t.Window[plane[1]]
		p := page.Panel{Title: "In the plane", X: axis(plane[0]), Y: axis(plane[1]), Square: alike(x, y)}
		if p.Series = pathSeries(t.Paths, state(plane[0]), state(plane[1]), page.Thin); p.Square {
			p.X.Range, p.Y.Range = page.Numbers{x.Lo, x.Hi}, page.Numbers{y.Lo, y.Hi}
		}
		panels = append(panels, p)
	}
	clock := page.Axis{Name: "t"}
	for _, k := range shown[:min(len(shown), mostStates)] {
		p := page.Panel{Title: "State " + t.Window[k].Name, X: clock, Y: page.Axis{Log: t.Window[k].Log}}
		if p.Series = pathSeries(t.Paths, time, state(k), page.Thin); t.Window[k].Values != nil {
			p.Title, p.Series = p.Title+", on the first path", pathSeries(t.Paths[:1], time, state(k), page.Stairs)
		}
		panels = append(panels, p)
	}
	for _, k := range leading(t.ActionNames, mostPanels-len(panels)) {
		action := func(p lehr.SamplePath) []float64 { return p.Action[k] }
		p := page.Panel{Title: actionTitle(t.ActionNames[k], soft), X: clock,
			Series: pathSeries(t.Paths, time, action, page.Thin)}
		p.Y.Range = calmRange(p.Series)
		panels = append(panels, p)
	}
	return panels
}

// calmRange returns a range in which series that are all but constant look so, and nil for any others.
func calmRange(series []page.Series) page.Numbers {
	var ys []float64
	for _, s := range series {
		ys = append(ys, s.Y...)
	}
	lo, hi := page.Span(ys)
	if size := max(-lo, hi); hi-lo < 0.01*size {
		return page.Numbers{lo - 0.1*size, hi + 0.1*size}
	}
	return nil
}

func pathSeries(paths []lehr.SamplePath, x, y func(lehr.SamplePath) []float64, style page.Style) (series []page.Series) {
	const mostMoments = 600
	for color, p := range paths {
		line := page.Series{X: roundedAll(thin(x(p), mostMoments)), Y: roundedAll(thin(y(p), mostMoments)), Style: style,
			Color: color}
		if series = append(series, line); p.Ended {
			last := len(line.X) - 1
			series = append(series, page.Series{X: line.X[last:], Y: line.Y[last:], Style: page.Dots, Color: color})
		}
	}
	return series
}

// roundedAll drops the digits of a noisy curve that would only take room, or magnify rounding into a wiggle.
func roundedAll(xs []float64) page.Numbers {
	ys := make(page.Numbers, len(xs))
	for i, x := range xs {
		ys[i] = rounded(x)
	}
	return ys
}
