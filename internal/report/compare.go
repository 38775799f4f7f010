package report

import (
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

const lossCaption = "The loss at a state is the discounted time that the policy spends there, times the rate at which it does " +
	"worse there than the best action. Over all states it adds up to the mean loss."

func (r *report) comparison(c *lehr.Comparison) error {
	subtitle := "A policy against the optimal one"
	if len(c.Policy) > 0 {
		subtitle = "The policy " + shorten(strings.Join(c.Policy, ", "), mostSentenceLetters) + " against the optimal one"
	}
	r.begin(c.Problem(), subtitle, c.Short)
	r.leadComparison(c)
	defer restate(r.Page, r.problem, 0, "")
	beside, where := r.Add("The policy beside the optimal one"), r.Add("Where the loss arises")
	where.List(r.regionTable(c.Regions))
	r.Add("In numbers").List(r.comparedTable(c.Probes))
	if c.Atlas == nil {
		where.Plot(lossCaption+" These are its shares along the states that tell most about it, from simulated paths.", profilePanels(c.Profiles)...)
		return nil
	}
	if r.problem.MDP() != nil {
		r.mdpComparison(c.Atlas, where, beside)
		return nil
	}
	var at []lehr.Point
	var optima []float64
	for _, p := range c.Probes {
		at, optima = append(at, p.At), append(optima, p.Optimum)
	}
	window, err := r.problem.Window(c.Atlas, at)
	if err != nil {
		return err
	}
	spent := 0
	if c.Atlas.Maps["loss"] == nil {
		where.Prose = []string{"The loss is not mapped in a model with a wall or an opponent."}
	} else {
		loss := densitySpace(c.Atlas, window, lossDensity, occupancy)
		loss.budget, spent = lossNumbers, lossNumbers
		views, err := loss.views()
		if where.Show(lossCaption+loss.atomRemark()+loss.remarks(), views...); err != nil {
			return err
		}
	}
	values, policy, actions := valueAccuracy(c.Error), actionAccuracy(c.Error, optima...), r.actionMaps(c.Atlas)
	pairs := []quantity{
		{"value", "Value of the policy", "value", page.Level, values}, {"optimum", "Optimal value", "optimum", page.Level, values},
	}
	for _, name := range actions {
		pairs = append(pairs, actionQuantity(name, false, policy),
			quantity{"optimal_action_" + name, "Optimal " + name, "optimal " + name, page.Signed, policy})
	}
	both := atlasSpace(c.Atlas, window, nil, pairs...)
	for _, p := range thin(c.Probes, mostRows) {
		if coordinate(p.At, "t") == 0 { // the time of the maps
			reported := withActions(map[string]float64{"value": p.Value, "optimum": p.Optimum}, "action_", p.Action, actions)
			both.mark(p.At, r.where(p.At), withActions(reported, "optimal_action_", p.OptimalAction, actions))
		}
	}
	both.budget -= spent
	views, err := both.views()
	for k := range views {
		if views[k].Panels = paired(views[k].Panels); views[k].Panels[0].Field.Y != nil {
			views[k].Columns = 2
		}
	}
	beside.Show(strings.TrimSpace(both.remarks()), views...)
	return err
}

// profilePanels draws the share of the loss in each bin, beside that of the time.
func profilePanels(profiles []lehr.Profile) (panels []page.Panel) {
	for _, p := range profiles {
		centers := make([]float64, len(p.Loss))
		for k := range centers {
			centers[k] = (p.Edges[k] + p.Edges[k+1]) / 2
		}
		shares := func(x []float64) []float64 { return floats.ScaleTo(make([]float64, len(x)), 1/floats.Norm(x, 1), x) }
		panels = append(panels, page.Panel{
			Title: "Loss along " + p.State, X: page.Axis{Name: p.State}, Y: page.Axis{Name: "share in a bin"},
			Series: []page.Series{
				{Name: "loss", X: centers, Y: shares(p.Loss)}, {Name: "time spent", X: centers, Y: shares(p.Occupancy), Style: page.Dashed, Color: page.Ink},
			},
		})
	}
	return panels
}

// leadComparison gives the loss at the first probe, the two values there, and the mean loss.
func (r *report) leadComparison(c *lehr.Comparison) {
	if len(c.Probes) > 0 {
		var ofBoth *float64
		if c.Error != nil {
			ofBoth = new(2 * *c.Error)
		}
		p := c.Probes[0]
		r.answer("Loss"+r.at(p.At), p.Loss, ofBoth, "against the optimum")
		r.answer("Value of the policy", p.Value, c.Error, "")
		r.answer("Optimal value", p.Optimum, c.Error, "")
	}
	r.answerInWords("Mean loss", briefEntry(c.MeanLoss), "over where the process starts")
	r.errorNote(c.Error, false)
	r.sizeNote(c.Points, 0)
}

// paired makes each two panels comparable: curves share a panel, and maps a color scale.
func paired(panels []page.Panel) (merged []page.Panel) {
	for pair := range slices.Chunk(panels, 2) {
		own, best := pair[0], pair[len(pair)-1]
		lo, hi := page.Span(slices.Concat(own.Field.Values, best.Field.Values))
		own.LeastSpan = max(own.LeastSpan, best.LeastSpan)
		if own.Field.Y != nil {
			best.LeastSpan = own.LeastSpan
			own.Field.Scale, best.Field.Scale = page.Numbers{lo, hi}, page.Numbers{lo, hi}
			merged = append(merged, own, best)
			continue
		}
		own.Title = strings.TrimSuffix(own.Title, " of the policy")
		own.Field.Name = "this policy"
		own.Field.Reference = &page.Reference{Name: "optimal", Values: best.Field.Values, Fitted: true, Marks: best.Field.Marks}
		merged = append(merged, own)
	}
	return merged
}

func (r *report) regionTable(regions []lehr.Region) page.Table {
	t := page.Table{Header: []string{"where most of it arises", "share of the loss"}}
	for _, region := range regions[:min(len(regions), mostRows)] {
		var spans []string
		for _, name := range r.problem.StateNames() {
			switch from, to := briefEntry(region.From[name]), briefEntry(region.To[name]); from {
			case absent:
			case to:
				spans = append(spans, equals(name, from))
			default:
				spans = append(spans, name+" from "+from+" to "+to)
			}
		}
		t.Rows = append(t.Rows, []string{strings.Join(spans, ", "), percent(region.Share)})
	}
	return t
}

func (r *report) comparedTable(probes []lehr.ComparedProbe) page.Table {
	actions := r.problem.ActionNames()
	t := page.Table{Header: slices.Concat([]string{"point", "value", "optimum", "loss"}, actions)}
	for _, name := range actions {
		t.Header = append(t.Header, "optimal "+name)
	}
	for _, p := range thin(probes, mostRows) {
		t.Rows = append(t.Rows, slices.Concat([]string{r.where(p.At), number(p.Value), number(p.Optimum), digits(p.Loss, 4)},
			entries(p.Action, actions), entries(p.OptimalAction, actions)))
	}
	return t
}
