package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// How an MDP is drawn.
const (
	fewStates     = 64   // up to this many states get a bar or a dot each
	manyStates    = 2000 // and up to this many a point of a curve
	curveBins     = 400  // more are put into this many bins
	fewActions    = 10   // up to this many actions are stacked in colors,
	stackBins     = 100  // in at most this many bars
	mostChoices   = 5000 // states have their action drawn
	histogramBins = 60
)

func restateMDP(pg *page.Page, m *data.MDP, tau float64, shannon bool) {
	goal, terminals := map[bool]string{true: "Minimize", false: "Maximize"}[m.Minimize], 0
	for s := range m.Size() {
		if terminal(m, s) {
			terminals++
		}
	}
	text := fmt.Sprintf("%s the expected total %s of a finite Markov decision process, ", goal, amountOf(!m.Minimize))
	if m.Horizon > 0 {
		text += "over " + counted(m.Horizon, "step") + ", "
	}
	switch {
	case m.Average:
		text = fmt.Sprintf("%s the long-run average %s per step of a finite Markov decision process.", goal, amountOf(!m.Minimize))
	case m.Factor < 1:
		text += "discounted by the factor " + digits(m.Factor, 12) + " at each step."
	default:
		text += "without discount."
	}
	states := counted(m.Size(), "state")
	if terminals > 0 {
		states += " (" + count(terminals) + " terminal)"
	}
	text += fmt.Sprintf(" It has %s, %s and %s.", states, counted(len(m.Action), "state-action pair"),
		counted(len(m.Next), "transition"))
	if tau > 0 && shannon {
		text += fmt.Sprintf(" Each step is credited τ = %s times the policy's Shannon entropy.", number(tau))
	} else if tau > 0 {
		text += fmt.Sprintf(" Each step is charged τ = %s times the policy's KL divergence from an even choice.", number(tau))
	}
	pg.Add("The problem", text)
}

func stateLabel(m *data.MDP, state int) string { return shorten(m.StateLabel(state), mostLetters) }

func actionLabel(m *data.MDP, pair int) string { return shorten(m.ActionLabel(pair), mostLetters) }

// choiceLabel spells the pair that a state takes. There is none at a terminal state, or where the value is infinite.
func choiceLabel(m *data.MDP, state int, pair int32) string {
	switch {
	case terminal(m, state):
		return "(terminal)"
	case pair < 0:
		return absent
	}
	return actionLabel(m, int(pair))
}

func terminal(m *data.MDP, state int) bool { return m.First[state] == m.First[state+1] }

func infinite(x float64) bool { return math.IsInf(x, 0) }

// finiteOf returns a copy of some numbers without those that are infinite.
func finiteOf(xs []float64) []float64 { return slices.DeleteFunc(slices.Clone(xs), infinite) }

// infiniteNote says how many states a plot of their values must leave out, if any.
func infiniteNote(values []float64) string {
	if n := len(values) - len(finiteOf(values)); n > 0 {
		return " It is infinite at " + counted(n, "state") + ", which the plots leave out."
	}
	return ""
}

// stateAxis has the states in their order, with their labels unless they are too many.
func stateAxis(m *data.MDP) page.Axis {
	axis := page.Axis{Name: "state"}
	if m.Size() > manyStates && m.States != nil {
		axis.Name = "state, numbered in the order of the file"
	} else if m.States != nil || m.Size() <= fewStates {
		for s := range m.Size() {
			axis.Labels = append(axis.Labels, stateLabel(m, s))
		}
	}
	return axis
}

// byState draws a number for each state: as dots or a curve, or of many states as the range and the mean in each bin.
func byState(m *data.MDP, values []float64, name string, color int) []page.Series {
	s := page.Series{Name: name, Color: color}
	if m.Size() <= manyStates {
		for state, x := range values {
			s.X, s.Y, s.Notes = append(s.X, float64(state)), append(s.Y, x), append(s.Notes, stateLabel(m, state))
		}
		if m.Size() <= fewStates {
			s.Style = page.Dots
		}
		return []page.Series{s}
	}
	const bins = curveBins
	band := page.Series{Name: "range in a bin", Style: page.Band, Color: color, X: make(page.Numbers, 2*bins), Y: make(page.Numbers, 2*bins)}
	for bin := range bins {
		first, end := bin*len(values)/bins, (bin+1)*len(values)/bins
		x, finite := float64(first+end-1)/2, finiteOf(values[first:end])
		mean := floats.Sum(finite) / float64(len(finite))
		s.X, s.Y, band.X[bin], band.X[2*bins-1-bin] = append(s.X, x), append(s.Y, mean), x, x
		band.Y[bin], band.Y[2*bins-1-bin] = page.Span(finite)
	}
	return []page.Series{band, s}
}

// statePanel draws one number for each state, as bars if they are few.
func statePanel(m *data.MDP, title, name string, values []float64) page.Panel {
	p := page.Panel{Title: title, X: stateAxis(m), Y: page.Axis{Name: name}, Series: byState(m, values, name, 0)}
	if m.Size() <= fewStates {
		p.Series[0].Style = page.Bars
	}
	return p
}

// massPanel is statePanel for something that adds up over the states, and so is measured from 0.
func massPanel(m *data.MDP, title, name string, values []float64) page.Panel {
	p := statePanel(m, title, name, values)
	p.Y.Zero = true
	return p
}

// binNote explains the bands of byState, if it draws any.
func binNote(m *data.MDP) string {
	if m.Size() <= manyStates {
		return ""
	}
	return " Neighboring states are binned: a curve is their mean, and a band their range."
}

func (r *report) mdpSolution(s *lehr.Solution) error {
	m, policy := r.problem.MDP(), s.MDPPolicy()
	panels := []page.Panel{statePanel(m, "Value", "value", policy.Value), policyPanel(m, policy)}
	meaning, spread := "The value is the expected "+amountOf(r.maximizes())+" from each state on.", policy.Value
	if m.Horizon > 0 {
		meaning += " It and the policy are those of step " + count(int(*cmp.Or(s.Time, new(0.0)))) + ", counting from 0."
	} else if m.Average {
		meaning = "The value is the long-run average " + amountOf(r.maximizes()) + " per step, from each state."
	}
	if policy.Relative != nil && !slices.ContainsFunc(policy.Relative, math.IsNaN) {
		panels, spread = append(panels, statePanel(m, "Relative value", "relative value", policy.Relative)), policy.Relative
		meaning += " The relative value is what a start there adds to that average, over all time."
	}
	if m.Size() > manyStates {
		panels = append(panels, histogram(finiteOf(spread)))
	}
	section := r.Add("Value and policy")
	section.Plot(meaning+infiniteNote(policy.Value)+binNote(m), panels...)
	section.List(stateTable(m, policy))

	tour, err := s.TourMDP(r.ctx)
	if err != nil {
		return err
	}
	from := r.origin(s.Probes)
	caption := "The expected number of discounted visits to each state, starting from " + from + "."
	if m.Average {
		caption = "The long-run share of the time that is spent at each state, starting from " + from + "."
	}
	if tour.Unseen > notableTail {
		caption += fmt.Sprintf(" It counts the first %s, after which %s of the weight is left.", counted(tour.Steps, "step"),
			percent(tour.Unseen))
	}
	r.Add("Where the process goes").Plot(caption, massPanel(m, "Occupancy", occupancyName(m), tour.Occupancy),
		mdpPathPanel(m, tour.Paths))
	return nil
}

func occupancyName(m *data.MDP) string {
	if m.Average {
		return "share of the time"
	}
	return "discounted visits"
}

// mdpPathPanel draws sample paths. Only one that reaches a terminal state ends in a dot.
func mdpPathPanel(m *data.MDP, paths [][]int) page.Panel {
	p := page.Panel{Title: counted(len(paths), "sample path"), X: page.Axis{Name: "step", Whole: true}, Y: stateAxis(m)}
	for color, path := range paths {
		line, end := page.Series{Name: pathsName(len(paths)), Style: page.Thin, Color: color}, pathEnds[lehr.PathCut]
		for step, state := range path {
			line.X, line.Y = append(line.X, float64(step)), append(line.Y, float64(state))
			line.Notes = append(line.Notes, stateLabel(m, state))
		}
		if terminal(m, path[len(path)-1]) {
			end = pathEnd{"terminal state", page.Dots}
		}
		p.Series = append(p.Series, line, end.mark(line))
	}
	return p
}

// policyPanel stacks the probabilities of the actions at each state, or in each bin of states.
// Of many actions it plots the choice.
func policyPanel(m *data.MDP, policy *lehr.MDPPolicy) page.Panel {
	bins := min(m.Size(), stackBins)
	shares, pairs := map[int32][]float64{}, map[int32]int{}
	for bin := range bins {
		first, end := bin*m.Size()/bins, (bin+1)*m.Size()/bins
		for state := first; state < end; state++ {
			for pair := int(m.First[state]); pair < int(m.First[state+1]); pair++ {
				p := policy.ProbabilityOf(state, pair)
				if p == 0 {
					continue
				}
				action := m.Action[pair]
				if shares[action] == nil {
					if len(shares) == fewActions {
						return choicePanel(m, policy)
					}
					shares[action], pairs[action] = make([]float64, bins), pair
				}
				shares[action][bin] += p / float64(end-first)
			}
		}
	}
	p := page.Panel{Title: "Probability of each action", X: stateAxis(m)}
	if p.Y = (page.Axis{Name: "probability", Range: page.Numbers{0, 1}}); bins < m.Size() {
		p.Title, p.Y.Name = "Share of each action", "share of the states"
	}
	for color, action := range slices.Sorted(maps.Keys(shares)) {
		name := shorten(actionLabel(m, pairs[action]), mostLegendLetters)
		series := page.Series{Name: name, Y: shares[action], Style: page.Bars, Color: color}
		for bin := range bins {
			series.X = append(series.X, (float64(bin)+0.5)*float64(m.Size())/float64(bins)-0.5)
		}
		p.Series = append(p.Series, series)
	}
	return p
}

// choicePanel maps a random policy that is small enough, and otherwise plots the likeliest action of some states.
func choicePanel(m *data.MDP, policy *lehr.MDPPolicy) page.Panel {
	p := page.Panel{Title: "Action", X: stateAxis(m), Y: actionAxis(m)}
	if policy.Probability != nil {
		p.Title = "Likeliest action"
	}
	if actions := int(slices.Max(m.Action)) + 1; policy.Probability != nil && m.Size() <= manyStates && actions <= fewStates {
		p.Title, p.Field = "Probability of each action", probabilityMap(m, policy, actions)
		return p
	}
	p.Series = []page.Series{choiceSeries(m, policy.Pair, "action", 0)}
	return p
}

// actionAxis has the actions in their order, with their labels unless they are too many.
func actionAxis(m *data.MDP) page.Axis {
	axis := page.Axis{Name: "action"}
	if len(m.Actions) <= manyStates {
		for _, label := range m.Actions {
			axis.Labels = append(axis.Labels, shorten(label, mostLetters))
		}
	}
	return axis
}

// choiceSeries draws the action of the pair that each state takes, or of many states some.
func choiceSeries(m *data.MDP, pairs []int32, name string, color int) page.Series {
	series := page.Series{Name: name, Style: page.Specks, Color: color}
	if m.Size() <= fewStates {
		series.Style = page.Dots
	}
	for state := 0; state < m.Size(); state += (m.Size() + mostChoices - 1) / mostChoices {
		if pair := int(pairs[state]); pair >= 0 {
			series.X, series.Y = append(series.X, float64(state)), append(series.Y, float64(m.Action[pair]))
			series.Notes = append(series.Notes, stateLabel(m, state)+": "+actionLabel(m, pair))
		}
	}
	return series
}

// probabilityMap has a gap where an action is not available.
func probabilityMap(m *data.MDP, policy *lehr.MDPPolicy, actions int) *page.Field {
	values := slices.Repeat([]float64{math.NaN()}, actions*m.Size())
	for state := range m.Size() {
		for pair := m.First[state]; pair < m.First[state+1]; pair++ {
			values[int(m.Action[pair])*m.Size()+state] = policy.Probability[pair]
		}
	}
	return &page.Field{X: positions(m.Size()), Y: positions(actions), Values: values, Palette: page.Mass, Steps: true}
}

func histogram(values []float64) page.Panel {
	const bins = histogramBins
	lo, hi := page.Span(values)
	width := cmp.Or((hi-lo)/bins, 1)
	bars := page.Series{Name: "states", Style: page.Bars, X: make(page.Numbers, bins), Y: make(page.Numbers, bins)}
	for bin := range bins {
		bars.X[bin] = lo + (float64(bin)+0.5)*width
	}
	for _, x := range values {
		bars.Y[min(max(int((x-lo)/width), 0), bins-1)]++
	}
	return page.Panel{Title: "Spread of the values", X: page.Axis{Name: "value"}, Y: page.Axis{Name: "states"},
		Series: []page.Series{bars}}
}

func allStates(m *data.MDP) []int {
	states := make([]int, m.Size())
	for s := range states {
		states[s] = s
	}
	return states
}

// stateTable lists every state, or of many those with the greatest and the least values.
func stateTable(m *data.MDP, policy *lehr.MDPPolicy) page.Table {
	t := page.Table{Header: []string{"state", "value", "action"}}
	states := allStates(m)
	if len(states) > mostRows {
		const extremes = 5 // states at each end
		slices.SortFunc(states, func(a, b int) int {
			if policy.Relative != nil && policy.Value[a] == policy.Value[b] {
				return cmp.Or(cmp.Compare(policy.Relative[b], policy.Relative[a]), a-b)
			}
			return cmp.Or(cmp.Compare(policy.Value[b], policy.Value[a]), a-b)
		})
		states = slices.Concat(states[:extremes], states[len(states)-extremes:])
		t.Caption = "The states with the greatest and the least values. A result saved as .csv lists them all."
	}
	if policy.Probability != nil {
		t.Header = []string{"state", "value", "likeliest action", "its probability"}
	}
	width := len(t.Header)
	if policy.Relative != nil {
		t.Header = append(t.Header, "relative value")
	}
	for _, s := range states {
		pair := int(policy.Pair[s])
		cells := []string{stateLabel(m, s), number(policy.Value[s]), choiceLabel(m, s, policy.Pair[s]), absent}
		if pair >= 0 {
			cells[3] = brief(policy.ProbabilityOf(s, pair))
		}
		if cells = cells[:width]; policy.Relative != nil {
			cells = append(cells, number(policy.Relative[s]))
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// mdpFrames draws the value of each state, with a slider for the times of a descent.
func (r *report) mdpFrames(section *page.Section, a *lehr.Atlas, times []float64) {
	const mostFrames = 25 // each holds a number for every state
	const marginShare = 0.05
	m, times := r.problem.MDP(), thin(times, mostFrames)
	p := page.Panel{Title: "Value", X: stateAxis(m), Y: page.Axis{Name: "value"}}
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, values := range thin(a.Maps["value"], mostFrames) {
		least, most := page.Span(values)
		p.Frames, lo, hi = append(p.Frames, byState(m, values, "", 0)), min(lo, least), max(hi, most)
	}
	margin := cmp.Or(marginShare*(hi-lo), 1)
	p.Y.Range = page.Numbers{lo - margin, hi + margin}
	section.Show("The policy's value, without the entropy term, at every state."+binNote(m),
		page.View{Sliders: []page.Slider{timeSlider(times)}, Panels: []page.Panel{p}})
}
