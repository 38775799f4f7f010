package cli

import (
	"context"
	"fmt"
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
		diagnose := o.Diagnose
		o.Options, o.Diagnose = j.options, diagnose || extension(j.output) == ".html" // a page shows the bounds
		f, err := lehr.Flow(ctx, p, o)
		if err != nil {
			return nil, err
		}
		return &answer{result: f, save: f.Save, short: f.Short, print: func(t *text) { t.flow(p, f, diagnose) }}, nil
	})
	j.Flags().StringVar(&o.Schedule, "schedule", "",
		"tau as an `EXPR` of s and S, or a name (default: harmonic if the actions are finite, else root)")
	j.descentFlags(&o.Descent, &o.Start)
	j.Flags().BoolVar(&o.Diagnose, "diagnose", false, "add the optimum, the parts of the loss, and the proven bounds")
	j.refusing("average", "horizon")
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
	for i := range f.Trace[0].Probes {
		for _, m := range f.Trace {
			probe := m.Probes[i]
			row := append(cells(probe.At, states), plain(m.S), plain(m.Tau),
				within(probe.Value, f.Error), within(probe.Regularized, f.Error))
			rows = append(rows, append(row, cells(probe.Action, actions)...))
		}
	}
	if t.table(rows); diagnose {
		t.diagnoses(states, f.Trace, lossColumns)
		t.diagnoses(states, f.Trace, boundColumns)
	}
	summary := facts{{"schedule", f.Schedule}}
	summary.addBound("error", f.Error, "estimated distance from the exact flow")
	summary.addGrid(f.Points)
	t.table(append(summary, seconds(f.Seconds)))
}

// A diagnostic is a column of what --diagnose adds.
type diagnostic struct {
	name string
	of   func(lehr.FlowProbe) *float64
}

var (
	lossColumns = []diagnostic{
		{"loss", func(p lehr.FlowProbe) *float64 { return p.Loss }},
		{"= entropy", func(p lehr.FlowProbe) *float64 { return &p.Entropy }},
		{"+ optimization", func(p lehr.FlowProbe) *float64 { return &p.Optimization }},
		{"+ bias", func(p lehr.FlowProbe) *float64 { return &p.Bias }},
		{"slope", func(p lehr.FlowProbe) *float64 { return &p.Slope }},
		{"distance", func(p lehr.FlowProbe) *float64 { return p.Distance }},
	}
	boundColumns = []diagnostic{
		{"loss <=", func(p lehr.FlowProbe) *float64 { return p.LossBound }},
		{"optimization <=", func(p lehr.FlowProbe) *float64 { return p.Bound }},
		{"bias <=", func(p lehr.FlowProbe) *float64 { return &p.BiasBound }},
		{"finite bias <=", func(p lehr.FlowProbe) *float64 { return p.FiniteBiasBound }},
		{"distance <=", func(p lehr.FlowProbe) *float64 { return p.DistanceBound }},
	}
)

// diagnoses prints those of the columns that are not empty.
func (t *text) diagnoses(states []string, trace []lehr.Moment, columns []diagnostic) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c diagnostic) bool {
		return !slices.ContainsFunc(trace, func(m lehr.Moment) bool { return c.of(m.Probes[0]) != nil })
	})
	rows := [][]string{append(slices.Clone(states), "s")}
	for _, c := range columns {
		rows[0] = append(rows[0], c.name)
	}
	for i := range trace[0].Probes {
		for _, m := range trace {
			row := append(cells(m.Probes[i].At, states), plain(m.S))
			for _, c := range columns {
				row = append(row, optional(c.of(m.Probes[i]), func(x float64) string { return fmt.Sprintf("%.3g", x) }))
			}
			rows = append(rows, row)
		}
	}
	t.table(rows)
}
