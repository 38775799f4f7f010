package report

import (
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

const lossCaption = "The loss at a state is the discounted time that the policy spends there, times the rate at which it does " +
	"worse there than the best action. Over all states it adds up to the mean loss."

func (r *report) comparison(c *lehr.Comparison) error {
	subtitle := "A policy against the optimal one"
	if len(c.Policy) > 0 {
		subtitle = "The policy " + shorten(strings.Join(c.Policy, ", "), 400) + " against the optimal one"
	}
	r.begin(c.Problem(), subtitle, c.Short)
	r.fact("Mean loss", digits(c.MeanLoss, 4),
		"by which the policy's value is worse than the optimum, on average over where it starts")
	var at []lehr.Point
	for _, p := range c.Probes {
		if at = append(at, p.At); len(at) == 1 {
			r.fact("Value"+r.at(p.At), number(p.Value), "where the optimum is "+number(p.Optimum))
		}
	}
	r.errorFact(c.Error)
	r.gridFact(c.Points, 0)
	restate(r.Page, r.problem, 0)
	where, beside := r.Add("Where the loss arises"), r.Add("The policy beside the optimal one")
	where.List(r.regionTable(c.Regions))
	r.Add("In numbers").List(r.comparedTable(c.Probes))
	if c.Atlas == nil {
		where.Prose = []string{"Networks made this comparison, and a map of the loss needs a grid."}
		return nil
	}
	if r.problem.MDP() != nil {
		r.mdpComparison(c.Atlas, where, beside)
		return nil
	}
	window, err := r.problem.Window(c.Atlas, at)
	if err != nil {
		return err
	}
	loss := atlasSpace(c.Atlas, window, nil, leaf{"loss", "Density of the loss", page.Mass}, occupancyLeaf)
	loss.budget /= 3
	views, err := loss.views()
	if where.Show(lossCaption+loss.remarks(), views...); err != nil {
		return err
	}
	pairs := []leaf{{"value", "Value of the policy", page.Level}, {"optimum", "Optimal value", page.Level}}
	for _, name := range r.actionMaps(c.Atlas) {
		pairs = append(pairs, leaf{"action_" + name, "Action " + name, page.Signed},
			leaf{"optimal_action_" + name, "Optimal " + name, page.Signed})
	}
	both := atlasSpace(c.Atlas, window, nil, pairs...)
	both.budget -= loss.budget
	views, err = both.views()
	for k := range views {
		if views[k].Panels = paired(views[k].Panels); views[k].Panels[0].Field.Y != nil {
			views[k].Columns = 2
		}
	}
	beside.Show(strings.TrimSpace(both.remarks()), views...)
	return err
}

// paired makes each two panels comparable: curves share a panel, and maps a color scale.
func paired(panels []page.Panel) (merged []page.Panel) {
	for pair := range slices.Chunk(panels, 2) {
		own, best := pair[0], pair[len(pair)-1]
		lo, hi := page.Span(slices.Concat(own.Field.Values, best.Field.Values))
		if own.Field.Y != nil {
			own.Field.Scale, best.Field.Scale = page.Numbers{lo, hi}, page.Numbers{lo, hi}
			merged = append(merged, pair...)
			continue
		}
		own.Title = strings.TrimSuffix(own.Title, " of the policy")
		own.Field.Name, own.Field.Rival = "this policy", &page.Rival{Name: "optimal", Values: best.Field.Values, Fitted: true}
		merged = append(merged, own)
	}
	return merged
}

func (r *report) regionTable(regions []lehr.Region) page.Table {
	t := page.Table{Header: []string{"where most of it arises", "share of the loss"}}
	bound := func(x any) string {
		if x, ok := x.(float64); ok {
			return digits(x, 4)
		}
		return entry(x)
	}
	for _, region := range regions[:min(len(regions), mostRows)] {
		var spans []string
		for _, name := range r.problem.StateNames() {
			switch from, to := bound(region.From[name]), bound(region.To[name]); from {
			case absent:
			case to:
				spans = append(spans, name+" = "+from)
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
