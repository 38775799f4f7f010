package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/result"
)

func compareCommand() *cobra.Command {
	var policy []string
	var iterations int
	j := newJob(&cobra.Command{
		Use:   "compare INPUT",
		Short: "Value your own policy: what it loses, and in which states",
		Example: "  lehr compare model.toml --policy 'u=-x' --at x=0.3\n" +
			"  lehr compare learned.npz --policy 'u=-x'\n" +
			"  lehr compare transitions.csv --factor 0.95 --policy policy.csv",
	}, inputFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		if err := j.spare(policy...); err != nil {
			return nil, err
		}
		p, optimum, err := j.openCompared(path)
		if err != nil {
			return nil, err
		}
		o := lehr.CompareOptions{Options: j.options, Policy: policy, Optimum: optimum, Iterations: iterations}
		c, err := lehr.Compare(ctx, p, o)
		if err != nil {
			return nil, err
		}
		return &answer{result: c, save: c.Save, short: c.Short, print: func(t *text) { t.comparison(p, c) }}, nil
	})
	j.Flags().StringArrayVar(&policy, "policy", nil,
		"a `RULE` such as u=-x for each action, or for an MDP a CSV file of state and action")
	j.Flags().Var(count(&iterations), "iterations", "with networks in place of a grid, stop each fit after this many steps")
	return j.with("set", "factor", "average", "horizon", "time", "tau", "entropy",
		"tol", "points", "gap", "seed", "threads", "memory", "seconds")
}

// openCompared reads a model or an MDP, or else a saved solution, whose problem and probes it takes.
func (j *job) openCompared(path string) (*lehr.Problem, *lehr.Solution, error) {
	file, err := result.Open(path)
	if err != nil {
		p, err := j.open(path)
		return p, nil, err
	}
	file.Close()
	if len(j.set) > 0 || j.input.Factor != nil {
		return nil, nil, fault.New("%s is a saved result, whose problem --set and --factor cannot change", path)
	}
	s, err := read(j, path, lehr.Load)
	if err != nil {
		return nil, nil, err
	}
	if len(j.at) == 0 {
		for _, probe := range s.Probes {
			j.options.At = append(j.options.At, probe.At)
		}
	}
	return s.Problem(), s, j.readProbes(s.Problem())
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
	t.profiles(c.Profiles)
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

// profiles gives the shares of the loss and of the time in the lower, middle and upper third of each profile.
func (t *text) profiles(profiles []lehr.Profile) {
	const parts, most = 3, 3
	if len(profiles) == 0 {
		return
	}
	rows := [][]string{{"share of loss", "of time", "arises in"}}
	for _, p := range profiles[:min(len(profiles), most)] {
		for part := range parts {
			lo, hi := part*len(p.Loss)/parts, (part+1)*len(p.Loss)/parts
			share := func(x []float64) string { return fmt.Sprintf("%.0f%%", 100*floats.Sum(x[lo:hi])/floats.Norm(x, 1)) }
			rows = append(rows, []string{share(p.Loss), share(p.Occupancy), fmt.Sprintf("%s=%.3g to %.3g", p.State, p.Edges[lo], p.Edges[hi])})
		}
	}
	t.table(rows)
}
