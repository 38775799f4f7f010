package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
)

func solveCommand() *cobra.Command {
	return newJob(&cobra.Command{
		Use:   "solve INPUT",
		Short: "Find the optimal value and policy, with how far to trust them",
		Example: "  lehr solve model.toml --at x=0.1,y=0 --set sigma=0.3 -o result.npz\n" +
			"  lehr solve transitions.csv --factor 0.95 --at state=start",
	}, inputFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		p, err := j.open(path)
		if err != nil {
			return nil, err
		}
		s, err := lehr.Solve(ctx, p, j.options)
		if err != nil {
			return nil, err
		}
		return j.solution(s), nil
	}).with("set", "factor", "tau", "tol", "points", "gap", "mean", "threads", "memory", "seconds")
}

func (j *job) solution(s *lehr.Solution) *answer {
	return &answer{result: s, save: s.Save, short: s.Short, print: func(t *text) {
		probes := s.Probes
		if len(probes) == 0 {
			probes, _ = s.Typical(context.WithoutCancel(j.Context())) // nobody asked for these, so the answer stands without them
		}
		t.probes(s.Problem(), probes, uncertainty(s))
		t.table(findings(s))
		t.table(trust(s))
		if len(s.Probes) == 0 && len(s.Means) == 0 && j.output == "" {
			t.note("Add --at to choose the points, or -o to save the value and the action everywhere.")
		}
	}}
}

func uncertainty(s *lehr.Solution) *float64 {
	if s.Error != nil {
		return s.Error
	}
	return s.Gap
}

func findings(s *lehr.Solution) (f facts) {
	for _, mean := range slices.Sorted(maps.Keys(s.Means)) {
		f.add("mean of "+printable(mean), "%s", plain(s.Means[mean]))
	}
	for _, threshold := range s.Thresholds {
		f.add("stopping begins at", "%s", describe(s.Problem(), threshold))
	}
	return f
}

const provenGap = "proven distance from the discrete optimum"

func trust(s *lehr.Solution) (f facts) {
	f.add("status", "%s", s.Status)
	f.addBound("error", s.Error, "estimated distance from the true value")
	f.addBound("gap", s.Gap, provenGap)
	if s.Tau > 0 {
		f.add("tau", "%s", plain(s.Tau))
	}
	f.addGrid(s.Points)
	if n := s.Network; n != nil {
		f.add("network", "%d weights, after %d iterations of %s", n.Weights, n.Iterations, n.Method)
	}
	if s.Steps > 0 {
		f.add("time steps", "%d", s.Steps)
	}
	return append(f, seconds(s.Seconds))
}
