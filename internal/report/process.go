package report

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// notableTail is the share of the discounted time that an occupancy may miss without a word of it.
const notableTail = 0.05

// process shows where the controlled process spends its time, and some of its paths.
func (r *report) process(s *lehr.Solution, t *lehr.Tour, actions accuracy) error {
	from := r.origin(s.Probes)
	switch {
	case t.Trouble != "":
		r.Add("Sample paths", "The process could not be simulated: "+t.Trouble+".")
	case t.Law != nil:
		if err := r.population(s, t); err != nil {
			return err
		}
	case t.Occupancy != nil:
		caption := fmt.Sprintf("The density of the discounted time spent at each state, starting from %s.", from)
		caption += " It is estimated from " + counted(t.Walked, "simulated path") + "."
		if t.Unseen > notableTail {
			caption += fmt.Sprintf(" They were cut short with %s of their weight left.", percent(t.Unseen))
		}
		if len(shownStates(t.Window)) > len(t.Occupancy.Names) {
			caption += " The other states are summed out."
		}
		if err := r.density("Where the process spends its time", caption, t.Occupancy, t.Window, occupancy); err != nil {
			return err
		}
	}
	if len(t.Paths) == 0 {
		return nil
	}
	caption := fmt.Sprintf("%s from %s.", counted(len(t.Paths), "path"), from)
	if slices.ContainsFunc(t.Window, func(e lehr.Extent) bool { return e.Periodic }) {
		caption += " A path that leaves one end of a periodic range goes on from the other."
	}
	panels := pathPanels(t, s.Tau > 0, actions)
	r.Add("Sample paths").Plot(caption, panels...)
	if r.problem.Model().Inside != "" && len(t.Paths[0].State) == 2 && t.Window[0].Values == nil && t.Window[1].Values == nil {
		return r.domainBehind(s, t.Window, &panels[0])
	}
	return nil
}

// origin says where paths start.
func (r *report) origin(probes []lehr.Probe) string {
	switch m := r.problem.Model(); {
	case len(probes) == 1 && r.where(probes[0].At) != "":
		return r.where(probes[0].At)
	case len(probes) > 1:
		return "the " + count(len(probes)) + " reported points in equal shares"
	case m == nil:
		return "all states alike"
	case slices.ContainsFunc(m.States, hasStart):
		return "the model's start"
	}
	return "points spread over the domain"
}

// domainBehind draws a curved domain behind the paths in its plane.
func (r *report) domainBehind(s *lehr.Solution, window []lehr.Extent, plane *page.Panel) error {
	const side = 161 // nodes, which makes a step of the outline about two pixels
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
