package report

import (
	"cmp"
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

// A network is asked at as many points as make networkInputs coordinates, or at leastNetworkPoints if that is more.
const (
	networkInputs      = 2_000_000
	leastNetworkPoints = 20_000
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
	probes, err := s.Probes, error(nil)
	if len(probes) == 0 {
		if probes, err = s.Typical(r.ctx); err != nil {
			return err
		}
		if k := slices.IndexFunc(probes, func(p lehr.Probe) bool { return !infinite(p.Value) }); k > 0 {
			probes = probes[k:] // nobody asked for a trap
		}
	}
	r.lead(s, probes)
	r.equilibrium(s)
	r.overTime(s)
	if s.MDPPolicy() != nil {
		err, probes = r.mdpSolution(s), s.Probes // its table of states has the typical ones
	} else {
		err = r.modelSolution(s, probes)
	}
	r.numbers(s, probes)
	restate(r.Page, r.problem, s.Tau, s.Entropy)
	return err
}

// lead gives the value at the first probe with its error, what to do there, and any unknowns and statistics.
func (r *report) lead(s *lehr.Solution, probes []lehr.Probe) {
	const mostLeading = 3 // actions; a table has them all
	distance, proven := errorOf(s, r.problem)
	if len(probes) > 0 {
		p, meaning := probes[0], "the optimal expected "+amountOf(r.maximizes())
		if p.Relative != nil {
			meaning = "the optimal long-run average " + amountOf(r.maximizes())
		}
		if s.Tau > 0 {
			meaning += ", with the charge for entropy"
		}
		r.answer("Value"+r.at(p.At), p.Value, cmp.Or(p.Error, distance), meaning)
		if r.decision(p) != absent {
			r.answerInWords("Decision there", r.decision(p), "")
		}
		actions := r.problem.ActionNames()
		for _, name := range actions[:min(len(actions), mostLeading)] {
			if p.Action[name] != nil && (p.Stop == nil || !*p.Stop) {
				r.answerInWords(r.actionTitle(name, s.Tau), briefEntry(p.Action[name]), "")
			}
		}
	}
	if len(s.Thresholds) == 1 {
		when := map[bool]string{true: "at time 0"}[r.problem.Model().Horizon != ""]
		r.answerInWords(thresholdTitle(s, 0), r.roughlyWhere(s.Thresholds[0]), when)
	}
	r.leadFigures(s)
	r.errorNote(distance, proven)
	if n := s.Network; n != nil {
		r.note(fmt.Sprintf("A network of %s was fitted in %s of the method “%s”. Nothing about a fit is proven.",
			counted(n.Weights, "weight"), counted(n.Iterations, "step"), n.Method))
		return
	}
	if r.sizeNote(s.Points, s.Steps); s.Gap != nil && !proven {
		r.gapNote(*s.Gap)
	}
}

func thresholdTitle(s *lehr.Solution, i int) string {
	if action := s.ThresholdAction(i); action != "" {
		return "Barrier of " + shorten(action, mostLetters) + " at"
	}
	return "Stopping begins at"
}

// actionTitle names the action that a probe reports.
func (r *report) actionTitle(name string, tau float64) string {
	switch {
	case r.problem.MDP() == nil:
		return actionQuantity(name, tau > 0, accuracy{}).title
	case tau > 0:
		return "Likeliest action"
	}
	return "Action"
}

// briefEntry spells an entry that has no error of its own in the few digits that can be relied on.
func briefEntry(x any) string {
	if x, ok := x.(float64); ok {
		return digits(x, 4)
	}
	return entry(x)
}

// roughlyWhere is where, in those few digits.
func (r *report) roughlyWhere(at lehr.Point) string {
	near := maps.Clone(at)
	for name, x := range near {
		near[name] = briefEntry(x)
	}
	return r.where(near)
}

func (r *report) decision(p lehr.Probe) string {
	switch moves := r.moves(p); {
	case p.Stop != nil && *p.Stop:
		return "stop"
	case moves != nil:
		return strings.Join(moves, "; ")
	case p.Stop == nil && p.Impulse == nil:
		return absent
	}
	return "continue"
}

// numbers lists the answers at the probes, and the other figures.
func (r *report) numbers(s *lehr.Solution, probes []lehr.Probe) {
	section, actions := r.Add("In numbers"), r.problem.ActionNames()
	distance, _ := errorOf(s, r.problem)
	table := page.Table{Header: slices.Concat([]string{"point", "value", "error of the value"}, actions, []string{"decision"})}
	for _, p := range thin(probes, mostRows) {
		distance := cmp.Or(p.Error, distance)
		text, _ := withError(p.Value, distance)
		table.Rows = append(table.Rows, slices.Concat([]string{cmp.Or(r.where(p.At), absent), text, errorCell(distance)},
			entries(p.Action, actions), []string{r.decision(p)}))
	}
	section.List(filled(table))
	section.List(r.figureTable(s, probes))
}

func (r *report) modelSolution(s *lehr.Solution, probes []lehr.Probe) error {
	tour, err := s.Tour(r.ctx)
	if err != nil {
		return err
	}
	var values []float64
	for _, p := range probes {
		values = append(values, p.Value)
	}
	actions := actionAccuracy(s.Error, values...)
	field, err := r.solutionSpace(s, tour.Window, probes, actions)
	if err != nil {
		return err
	}
	views, err := field.views()
	if err != nil {
		return err
	}
	r.Add("Value and policy").Show(r.solutionCaption(s, field), views...)
	if r.problem.Model().Stop != "" {
		err = r.stopping(s, field)
	}
	if err == nil && r.problem.Model().Impulses != nil {
		err = r.impulses(s, field)
	}
	if err == nil {
		err = r.events(s, field, tour.Dates)
	}
	if err == nil && s.Tau > 0 {
		err = r.actionLaws(s, field)
	}
	if err != nil {
		return err
	}
	return r.process(s, tour, actions)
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
		const ofOneVector = 3 // elements are enough to show a pattern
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
func (r *report) solutionSpace(s *lehr.Solution, window []lehr.Extent, probes []lehr.Probe, policy accuracy) (*space, error) {
	field, shown := &space{budget: solutionNumbers}, shownStates(window)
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
		field.budget = min(field.budget, field.layers*max(networkInputs/len(window), leastNetworkPoints))
	}
	for _, p := range thin(probes, mostRows) {
		values := map[string]float64{"value": *cmp.Or(p.Relative, &p.Value)}
		if p.Stop == nil || !*p.Stop {
			withActions(values, "action_", p.Action, first.ActionNames)
		}
		field.mark(p.At, r.where(p.At), values)
	}
	field.sample = func(columns [][]float64) ([]*layer, error) {
		v, err := s.SurveyWithErrors(r.ctx, columns)
		if err != nil {
			return nil, err
		}
		value := valueQuantity(valueAccuracy(s.Error).at(s, v.Error))
		layers := []*layer{{quantity: value, values: v.Value, stop: indicator(v.Value, v.Stop), payoff: v.Payoff}}
		if v.Relative != nil {
			layers[0].title, layers[0].name, layers[0].values = "Relative value", "relative value", v.Relative
			layers[0].accuracy = accuracy{}.at(s, v.RelativeError)
		}
		for _, k := range actions {
			for i, stop := range v.Stop {
				if stop {
					v.Action[k][i] = math.NaN()
				}
			}
			q := actionQuantity(v.ActionNames[k], s.Tau > 0, policy.at(s, v.ActionError[k]))
			layers = append(layers, &layer{quantity: q, values: v.Action[k], stop: layers[0].stop})
		}
		return layers, nil
	}
	return field, nil
}

// indicator returns 1 where the process stops and 0 where it goes on, with the gaps of the values. It is nil if it may not stop.
func indicator(values []float64, decisions []bool) (stop []float64) {
	for i, stops := range decisions {
		if stop = append(stop, 0*values[i]+0); stops {
			stop[i] = 1
		}
	}
	return stop
}

// solutionCaption says how to read the slices of a solution.
func (r *report) solutionCaption(s *lehr.Solution, field *space) string {
	text := "The value is the expected " + amountOf(r.maximizes()) + " from each state on"
	if r.problem.Model().Average {
		text = "The relative value is the total " + amountOf(r.maximizes()) + " from each state on, beyond the long-run average"
	}
	if s.Tau > 0 {
		text += ", with the charge for entropy"
	}
	text += "."
	if held := field.heldStates(); held != "" {
		text += " These are slices, with " + held + "."
	}
	return text + field.remarks()
}

// stopping says where stopping begins, and maps the region where there is a plane to map it on.
func (r *report) stopping(s *lehr.Solution, field *space) error {
	section := r.Add("Where to stop")
	var thresholds []string
	for i, at := range s.Thresholds {
		if s.ThresholdAction(i) == "" {
			thresholds = append(thresholds, r.where(at))
		}
	}
	thresholds = thin(thresholds, mostRows)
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
		return []*layer{{quantity: quantity{title: "Stopping region", palette: page.Region}, values: indicator(v.Value, v.Stop)}}, nil
	}
	planes := slices.DeleteFunc(region.axes(), func(plotted []*dimension) bool { return len(plotted) < 2 })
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
