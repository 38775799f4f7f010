package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
)

func flowCommand() *cobra.Command {
	var o lehr.FlowOptions
	j := newJob(&cobra.Command{
		Use:     "flow INPUT",
		Short:   "Follow policy mirror descent under an entropy schedule",
		Long:    "Follow policy mirror descent under an entropy schedule.\n\n" + scheduleHelp(),
		Example: "  lehr flow model.toml --schedule '1/(1+s)' --until 100 --at x=0.3 --diagnose",
	}, inputFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		p, err := j.open(path)
		if err != nil {
			return nil, err
		}
		o.Options = j.options
		f, err := lehr.Flow(ctx, p, o)
		if err != nil {
			return nil, err
		}
		return &answer{result: f, save: f.Save, short: f.Short, print: func(t *text) { t.flow(p, f, o.Diagnose) }}, nil
	})
	j.Flags().StringVar(&o.Schedule, "schedule", "",
		"tau as an `EXPR` of s and S, or a name (default: harmonic if the actions are finite, else root)")
	j.descentFlags(&o.Descent, &o.Start)
	j.Flags().BoolVar(&o.Diagnose, "diagnose", false, "add the optimum, the parts of the loss, and the proven bounds")
	return j.with("set", "factor", "tol", "points", "threads", "memory", "seconds")
}

func scheduleHelp() string {
	var f facts
	for _, s := range lehr.Schedules() {
		f.add("  "+s.Name, "%s", s.Formula)
	}
	f.add("  power:BETA", "(1+s)^-BETA")
	var t text
	t.table(f)
	return "A schedule is an expression of the time s and the final time S, or one of these names:\n" +
		strings.TrimRight(t.String(), "\n")
}

func (j *job) descentFlags(d *lehr.Descent, start *lehr.Start) {
	j.Flags().Var(positive(&d.Until), "until", "the final time S (default: the last of --record, or 100)")
	j.Flags().Var(list(&d.Record, "X,...", parseNumber), "record", "the times to report (default: three in each decade)")
	j.Flags().Var(positive(&d.Step), "step", "take plain steps of this length in place of the flow")
	j.Flags().StringVar(&start.Initial, "initial", "",
		"the first policy's log-density, an `EXPR` of states and actions (default 0)")
	j.choice(&start.Method, "method", "how to descend", "mirror", "gradient")
}

func (t *text) flow(p *lehr.Problem, f *lehr.FlowResult, diagnose bool) {
	states, actions := p.StateNames(), p.ActionNames()
	rows := [][]string{slices.Concat(states, []string{"s", "tau", "value", "regularized"}, actions)}
	if diagnose {
		rows[0] = append(rows[0], "loss", "loss bound")
	}
	for i := range f.Trace[0].Probes {
		for _, m := range f.Trace {
			probe := m.Probes[i]
			row := append(cells(probe.At, states), plain(m.S), plain(m.Tau),
				within(probe.Value, f.Error), within(probe.Regularized, f.Error))
			if row = append(row, cells(probe.Action, actions)...); diagnose {
				row = append(row, optional(probe.Loss, rough), optional(probe.LossBound, rough))
			}
			rows = append(rows, row)
		}
	}
	t.table(rows)
	summary := facts{{"schedule", f.Schedule}}
	summary.addBound("error", f.Error, "estimated distance from the exact flow")
	summary.addGrid(f.Points)
	t.table(append(summary, seconds(f.Seconds)))
}
