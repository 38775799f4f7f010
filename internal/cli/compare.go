package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
)

func compareCommand() *cobra.Command {
	var policy []string
	j := newJob(&cobra.Command{
		Use:   "compare INPUT",
		Short: "Value your own policy: what it loses, and in which states",
		Example: "  lehr compare model.toml --policy 'u=-x' --at x=0.3\n" +
			"  lehr compare transitions.csv --factor 0.95 --policy policy.csv",
	}, inputFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		if err := j.spare(policy...); err != nil {
			return nil, err
		}
		p, err := j.open(path)
		if err != nil {
			return nil, err
		}
		c, err := lehr.Compare(ctx, p, lehr.CompareOptions{Options: j.options, Policy: policy})
		if err != nil {
			return nil, err
		}
		return &answer{result: c, save: c.Save, short: c.Short, print: func(t *text) { t.comparison(p, c) }}, nil
	})
	j.Flags().StringArrayVar(&policy, "policy", nil,
		"a `RULE` such as u=-x for each action, or for an MDP a CSV file of state and action")
	return j.with("set", "factor", "tau", "tol", "points", "gap", "threads", "memory", "seconds")
}

func (t *text) comparison(p *lehr.Problem, c *lehr.Comparison) {
	states, actions := p.StateNames(), p.ActionNames()
	rows := [][]string{slices.Concat(states, []string{"value", "optimum", "loss"}, actions)}
	for _, name := range actions {
		rows[0] = append(rows[0], "best "+name)
	}
	if c.Tau > 0 {
		rows[0] = append(rows[0], "optimum at tau")
	}
	for _, probe := range c.Probes {
		values := []string{within(probe.Value, c.Error), within(probe.Optimum, c.Error), within(probe.Loss, c.Error)}
		row := slices.Concat(cells(probe.At, states), values, cells(probe.Action, actions), cells(probe.OptimalAction, actions))
		if c.Tau > 0 {
			row = append(row, optional(probe.RegularizedOptimum, plain))
		}
		rows = append(rows, row)
	}
	t.table(rows)
	t.regions(p, c.Regions)
	summary := facts{{"mean loss", plain(c.MeanLoss)}}
	summary.addBound("error", c.Error, "estimated distance from the true values")
	summary.addGrid(c.Points)
	t.table(append(summary, seconds(c.Seconds)))
}

func (t *text) regions(p *lehr.Problem, regions []lehr.Region) {
	if len(regions) == 0 {
		return
	}
	rows := [][]string{{"share of loss", "arises in"}}
	for _, r := range regions {
		where := describe(p, r.From)
		if to := describe(p, r.To); to != where {
			where += " to " + to
		}
		rows = append(rows, []string{fmt.Sprintf("%.0f%%", 100*r.Share), where})
	}
	t.table(rows)
}
