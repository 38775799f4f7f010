package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// Of a model with vectors, a page draws this many states and actions.
const (
	mostStates  = 4
	mostActions = 5
)

func (r *report) solution(s *lehr.Solution) error {
	subtitle := "The optimal value and policy"
	if s.Network != nil {
		subtitle = "The value and policy, as learned by a network"
	}
	if s.Tau > 0 {
		subtitle += ", with the entropy weight τ = " + number(s.Tau)
	}
	r.begin(s.Problem(), subtitle, s.Short)
	r.trust(s)
	restate(r.Page, r.problem, s.Tau)
	var err error
	if s.MDPPolicy() != nil {
		err = r.mdpSolution(s)
	} else {
		err = r.modelSolution(s)
	}
	r.numbers(s)
	return err
}

// trust gives the first value, and how far to trust it.
func (r *report) trust(s *lehr.Solution) {
	if len(s.Probes) > 0 {
		r.fact("Value"+r.at(s.Probes[0].At), number(s.Probes[0].Value),
			"the expected "+amountOf(r.maximizes())+" under this policy")
	}
	r.errorFact(s.Error)
	switch {
	case s.Gap == nil:
	case r.problem.MDP() != nil:
		r.fact("Gap, proven", rough(*s.Gap), "No value is further than this from the exact optimum.")
	case s.Error == nil && len(s.Points) > 0:
		r.fact("Gap, proven", rough(*s.Gap),
			"No value is further than this from the optimum on the grid. The grid was fixed, so its own error is unknown.")
	default:
		r.fact("Gap, proven", rough(*s.Gap), "No value is further than this from the exact optimum of the discretized problem.")
	}
	if n := s.Network; n != nil {
		r.fact("Network", counted(n.Weights, "weight"),
			fmt.Sprintf("fitted in %s of the method “%s”. Nothing about a fit is proven.", counted(n.Iterations, "step"),
				n.Method))
		return
	}
	r.gridFact(s.Points, s.Steps)
}

// numbers lists what was asked for by name.
func (r *report) numbers(s *lehr.Solution) {
	section, actions := r.Add("In numbers"), r.problem.ActionNames()
	probes := page.Table{Header: slices.Concat([]string{"point", "value"}, actions)}
	for _, p := range thin(s.Probes, mostRows) {
		cells := slices.Concat([]string{r.where(p.At), number(p.Value)}, entries(p.Action, actions))
		if p.Stop != nil {
			cells = append(cells, map[bool]string{true: "stop", false: "continue"}[*p.Stop])
			probes.Header = append(probes.Header[:len(cells)-1], "decision")
		}
		probes.Rows = append(probes.Rows, cells)
	}
	section.List(probes)
	means := page.Table{Header: []string{"expression", "long-run mean"}}
	for _, text := range slices.Sorted(maps.Keys(s.Means)) {
		means.Rows = append(means.Rows, []string{text, number(s.Means[text])})
	}
	section.List(means)
}

func (r *report) modelSolution(s *lehr.Solution) error {
	tour, err := s.Tour(r.ctx)
	if err != nil {
		return err
	}
	field, err := r.solutionSpace(s, tour.Window)
	if err != nil {
		return err
	}
	views, err := field.views()
	if err != nil {
		return err
	}
	r.Add("Value and policy").Show(r.legend(s, field), views...)
	if r.problem.Model().Stop != "" {
		err = r.stopping(s, field)
	}
	if err == nil && s.Tau > 0 {
		err = r.actionLaws(s, field)
	}
	if err != nil {
		return err
	}
	return r.process(s, tour)
}

// leading returns the indices of at most n names. It takes the first element of each vector before the second of any.
func leading(names []string, n int) []int {
	seen, ranks, order := map[string]int{}, make([]int, len(names)), make([]int, len(names))
	for i, name := range names {
		stem, _, _ := strings.Cut(name, "[")
		order[i], ranks[i] = i, seen[stem]
		seen[stem]++
	}
	if len(names) > n {
		const ofOneVector = 3
		slices.SortStableFunc(order, func(a, b int) int { return ranks[a] - ranks[b] })
		order = slices.DeleteFunc(order[:n], func(i int) bool { return ranks[i] >= ofOneVector })
		slices.Sort(order)
	}
	return order
}

// shownStates returns the indices of the extents to draw, time aside.
func shownStates(window []lehr.Extent) (shown []int) {
	var names []string
	var states []int
	for k, e := range window {
		if e.Values != nil {
			shown = append(shown, k)
		} else if !e.Time {
			names, states = append(names, e.Name), append(states, k)
		}
	}
	for _, i := range leading(names, mostStates) {
		shown = append(shown, states[i])
	}
	slices.Sort(shown)
	return shown
}

// solutionSpace samples the value and the actions. Where the process stops, an action means nothing and is left out.
func (r *report) solutionSpace(s *lehr.Solution, window []lehr.Extent) (*space, error) {
	field, shown := &space{budget: numbersPerPage * 3 / 4}, shownStates(window)
	center := make([][]float64, len(window))
	for k, e := range window {
		field.dims = append(field.dims, &dimension{Extent: e, hidden: !e.Time && !slices.Contains(shown, k)})
		center[k] = []float64{e.Center}
	}
	first, err := s.Survey(r.ctx, center)
	if err != nil {
		return nil, err
	}
	actions := leading(first.ActionNames, mostActions)
	if field.layers = 1 + len(actions); first.Payoff != nil {
		field.layers++
	}
	if s.Network != nil { // a network is slow to ask, and smooth
		field.budget = min(field.budget, field.layers*max(2_000_000/len(window), 20_000))
	}
	field.marks = planeMarks(s.Probes, window)
	field.sample = func(columns [][]float64) ([]*layer, error) {
		v, err := s.Survey(r.ctx, columns)
		if err != nil {
			return nil, err
		}
		layers := []*layer{{title: "Value", values: v.Value, stop: indicator(v), payoff: v.Payoff}}
		for _, k := range actions {
			for i, stop := range v.Stop {
				if stop {
					v.Action[k][i] = math.NaN()
				}
			}
			title := actionTitle(v.ActionNames[k], s.Tau > 0)
			layers = append(layers, &layer{title: title, palette: page.Signed, values: v.Action[k], stop: layers[0].stop})
		}
		return layers, nil
	}
	return field, nil
}

// planeMarks returns the probes as points of the window, if that is a plane.
func planeMarks(probes []lehr.Probe, window []lehr.Extent) (marks [][]float64) {
	if len(window) != 2 {
		return nil
	}
	for _, p := range thin(probes, mostRows) {
		x, isX := p.At[window[0].Name].(float64)
		if y, isY := p.At[window[1].Name].(float64); isX && isY {
			marks = append(marks, []float64{x, y})
		}
	}
	return marks
}

func actionTitle(name string, mean bool) string {
	if mean {
		return "Mean action " + name
	}
	return "Action " + name
}

// indicator returns 1 where the process stops and 0 where it goes on, or nil if it may not stop.
func indicator(v *lehr.Survey) (stop []float64) {
	for i, stops := range v.Stop {
		if stop = append(stop, 0*v.Value[i]+0); stops {
			stop[i] = 1
		}
	}
	return stop
}

// legend says how to read the slices of a solution.
func (r *report) legend(s *lehr.Solution, field *space) string {
	text := "The value is the expected " + amountOf(r.maximizes()) + " from each state on"
	if s.Tau > 0 {
		text += ", with the charge for entropy"
	}
	text += "." + field.remarks()
	if hidden := len(slices.DeleteFunc(slices.Clone(field.dims), func(d *dimension) bool { return !d.hidden })); hidden > 0 {
		text += fmt.Sprintf(" These are slices through the first starting point: %s stay there.", counted(hidden, "more state"))
	}
	if r.problem.Model().Stop != "" {
		text += " On a map, a white line bounds the stopping region."
	}
	if field.marks != nil && len(field.cuts()[0]) == 2 {
		text += " Dots mark the points that were asked for."
	}
	return text
}

// stopping says where stopping begins, and maps the region where there is a plane to map it on.
func (r *report) stopping(s *lehr.Solution, field *space) error {
	section := r.Add("Where to stop")
	var thresholds []string
	for _, at := range thin(s.Thresholds, mostRows) {
		thresholds = append(thresholds, r.where(at))
	}
	if thresholds != nil {
		lead := map[bool]string{true: "At time 0, stopping", false: "Stopping"}[r.problem.Model().Horizon != ""]
		section.Prose = append(section.Prose, lead+" begins at "+strings.Join(thresholds, "; and at ")+".")
	}
	region := *field
	region.sample = func(columns [][]float64) ([]*layer, error) {
		v, err := s.Survey(r.ctx, columns)
		if err != nil {
			return nil, err
		}
		return []*layer{{title: "Stopping region", palette: page.Region, values: indicator(v)}}, nil
	}
	planes := slices.DeleteFunc(region.cuts(), func(plotted []*dimension) bool { return len(plotted) < 2 })
	var views []page.View
	points := 2 * field.budget / field.layers // a region's zeros and ones take next to no room
	for _, plotted := range planes {
		view, err := region.view(plotted, points/len(planes))
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	section.Show("In the stopping region the value equals what stopping pays, and waiting would lose.", views...)
	return nil
}
