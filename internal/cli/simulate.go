package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/fault"
)

func simulateCommand() *cobra.Command {
	var o lehr.SimulateOptions
	j := newJob(&cobra.Command{
		Use:   "simulate RESULT",
		Short: "Check a saved policy by Monte Carlo, and draw sample paths",
		Example: "  lehr simulate result.npz --at x=0.3,y=0 --paths 100000\n" +
			"  lehr simulate result.npz --sample 20 -o paths.csv",
	}, resultFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		if (o.Sample > 0) != (j.output != "") {
			return nil, fault.New("--sample and -o go together: the one counts the paths that the other saves")
		}
		s, err := read(j, path, lehr.Load)
		if err == nil {
			err = j.readProbes(s.Problem())
		}
		if err != nil {
			return nil, err
		}
		o.Options = j.options
		if o.At, err = j.points(ctx, s); err != nil {
			return nil, err
		}
		simulation, err := s.Simulate(ctx, o)
		if err != nil {
			return nil, err
		}
		return &answer{result: simulation, save: simulation.Save, short: simulation.Short, print: func(t *text) {
			t.estimates(s.Problem().StateNames(), simulation.Probes)
			t.table(facts{seconds(simulation.Seconds)})
		}}, nil
	})
	j.Flags().Var(count(&o.Paths), "paths", "paths from each point (default 10000)")
	j.Flags().Var(count(&o.Sample), "sample", "save this many paths from each point with -o")
	j.Flags().Var(positive(&o.Bias), "bias", "keep the bias under this share of each value (default 1e-3)")
	return j.with("time", "seed", "threads", "memory", "seconds")
}

func (t *text) estimates(states []string, estimates []lehr.Estimate) {
	rows := [][]string{slices.Concat(states, []string{"value", "stderr", "bias", "paths"})}
	for _, e := range estimates {
		rows = append(rows, append(cells(e.At, states),
			within(e.Value, new(e.StdErr+e.Bias)), rough(e.StdErr), rough(e.Bias), strconv.Itoa(e.Paths)))
	}
	t.table(rows)
}
