package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/report/page"
)

func (r *report) mdpComparison(a *lehr.Atlas, where, beside *page.Section) {
	m := r.problem.MDP()
	caption := lossCaption
	if m.Average {
		caption = "The loss at a state is the long-run share of the time that the policy spends there, times how much worse it does " +
			"there than the best action; or what it gives up of the best average, on its way through. " +
			"Over all states it adds up to the mean loss."
	}
	where.Plot(caption+binNote(m), massPanel(m, "Loss", "loss", a.Maps["loss"][0]),
		massPanel(m, "Occupancy", occupancyName(m), a.Maps["occupancy"][0]))

	values := page.Panel{Title: "Value", X: stateAxis(m), Y: page.Axis{Name: "value"}}
	values.Series = slices.Concat(byState(m, a.Maps["value"][0], "this policy", 0), byState(m, a.Maps["optimum"][0], "optimal", 1))
	own, best := pairsOf(m, a.Maps["action_action"][0]), pairsOf(m, a.Maps["optimal_action_action"][0])
	actions := page.Panel{Title: "Action", X: stateAxis(m), Y: actionAxis(m)}
	actions.Series = []page.Series{choiceSeries(m, best, "optimal", 1), choiceSeries(m, own, "this policy", 0)}
	if m.Size() <= fewStates { // where the two agree, neither hides the other
		values.Series[1].Style, actions.Series[0].Style = page.Rings, page.Rings
	}
	beside.Plot("A random policy is shown by its likeliest action. The value is that from each state on."+
		infiniteNote(a.Maps["value"][0])+binNote(m), values, actions)
	beside.List(policyTable(m, a, own, best))
}

// pairsOf reads a map of state-action pairs. A terminal state has the pair -1.
func pairsOf(m *data.MDP, field []float64) []int32 {
	pairs := make([]int32, len(field))
	for state, pair := range field {
		if pairs[state] = -1; pair >= 0 && pair < float64(len(m.Action)) {
			pairs[state] = int32(pair)
		}
	}
	return pairs
}

// policyTable has both policies at every state, or of many at those where the most loss arises.
func policyTable(m *data.MDP, a *lehr.Atlas, own, best []int32) page.Table {
	t := page.Table{Header: []string{"state", "action", "optimal action", "value", "optimum", "loss arising here"}}
	states, loss := allStates(m), a.Maps["loss"][0]
	if len(states) > mostRows {
		slices.SortFunc(states, func(a, b int) int { return cmp.Or(cmp.Compare(loss[b], loss[a]), a-b) })
		states, t.Caption = states[:mostRows], "The states where the most loss arises. A result saved as .csv lists them all."
	}
	for _, s := range states {
		t.Rows = append(t.Rows, []string{stateLabel(m, s), choiceLabel(m, s, own[s]), choiceLabel(m, s, best[s]),
			number(a.Maps["value"][0][s]), number(a.Maps["optimum"][0][s]), brief(math.Max(loss[s], 0))})
	}
	return t
}
