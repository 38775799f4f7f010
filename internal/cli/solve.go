package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
)

func solveCommand() *cobra.Command {
	return newJob(&cobra.Command{
		Use:   "solve INPUT",
		Short: "Find the optimal value and policy, with how far to trust them",
		Example: "  lehr solve model.toml --at x=0.1,y=0 --set sigma=0.3 -o result.npz\n" +
			"  lehr solve transitions.csv --factor 0.95 --at state=start\n" +
			"  lehr solve transitions.csv --average --mean state",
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
	}).with("set", "factor", "average", "horizon", "time", "tau", "entropy",
		"tol", "points", "gap", "mean", "stat", "law", "derivative", "threads", "memory", "seconds")
}

func (j *job) solution(s *lehr.Solution) *answer {
	return &answer{result: s, save: s.Save, short: s.Short, print: func(t *text) {
		t.probes(s.Problem(), s.Probes, uncertainty(s))
		t.table(findings(s))
		t.table(trust(s))
		if len(j.at) == 0 && len(s.Problem().StateNames()) > 0 && len(s.Means)+len(s.Stats) == 0 && j.output == "" {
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

// figures lists what was found of a population.
func figures(s *lehr.Solution) (f facts) {
	f.addFigures("", s.Equilibrium, s.EquilibriumErrors)
	f.addFigures("before the change, ", s.Before, nil)
	for _, x := range s.OtherEquilibria {
		f.add("another equilibrium", "near %s=%s; a `guess` or a narrower range selects it", printable(s.Scan.Name), signed(x, 3))
	}
	f.addFigures("mean of ", s.Means, s.MeanErrors)
	f.addFigures("", s.Stats, s.StatErrors)
	f.addBound("law", s.LawError, "estimated error of its distribution functions")
	return f
}

func findings(s *lehr.Solution) facts {
	f := figures(s)
	for i, threshold := range s.Thresholds {
		name := "stopping begins at"
		if action := s.ThresholdAction(i); action != "" {
			name = "barrier of " + action + " at"
		}
		f.add(name, "%s", describe(s.Problem(), threshold))
	}
	return f
}

// addFigures lists some numbers with their errors, each under a prefix and its name.
func (f *facts) addFigures(prefix string, values map[string]float64, errors map[string]*float64) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		spelled := plain(values[name])
		if err := errors[name]; err != nil {
			spelled += " ± " + rough(*err)
		}
		f.add(prefix+printable(name), "%s", spelled)
	}
}

// addSources lists the parts of the error, the largest first.
func (f *facts) addSources(sources map[string]*float64) {
	size := func(name string) float64 { return *cmp.Or(sources[name], new(math.Inf(1))) }
	names := slices.Sorted(maps.Keys(sources))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(size(b), size(a)) })
	var parts []string
	for _, name := range names {
		if size(name) > 0 {
			parts = append(parts, strings.ReplaceAll(name, "_", " ")+" "+estimate(sources[name]))
		}
	}
	if parts != nil {
		f.add("sources", "%s", strings.Join(parts, ", "))
	}
}

func (f *facts) addCuts(cuts []lehr.Cut) {
	var parts []string
	for _, c := range cuts {
		parts = append(parts, fmt.Sprintf("%s=%s (%s)", c.State, signed(c.At, 3), c.Condition))
	}
	if parts != nil {
		f.add("cut at", "%s", strings.Join(parts, ", "))
	}
}

func trust(s *lehr.Solution) (f facts) {
	exact := s.Problem().MDP() != nil || len(s.Problem().StateNames()) == 0 // the discrete system is the problem
	switch {
	case s.Error != nil && (exact || s.Tol > 0 || s.Network != nil):
		f.addBound("error", s.Error, "estimated distance from the true value")
	case exact && s.Gap != nil:
		f.addBound("error", s.Gap, "proven bound on the distance from the true value")
	case exact || s.Tol > 0:
		f.add("error", "unknown")
	default:
		f.add("error", "unknown (one fixed grid cannot show it)")
		f.addBound("gap", s.Error, "estimated distance from the optimum on this grid")
	}
	if !exact {
		f.addSources(s.ErrorSources)
		f.addBound("gap", s.Gap, "proven distance from the optimum on this grid, and not from the true value")
	}
	f.addCuts(s.FarField)
	if s.Tau > 0 {
		f.add("tau", "%s", plain(s.Tau))
		if s.Entropy != "" {
			f.add("entropy", "%s", s.Entropy)
		}
	}
	if m := s.Problem().MDP(); m != nil && m.Horizon > 0 {
		f.add("time", "%.0f of %d", *cmp.Or(s.Time, new(0.0)), m.Horizon)
	}
	f.addGrid(s.Points)
	if n := s.Network; n != nil {
		f.add("network", "%d weights, after %d iterations of %s", n.Weights, n.Iterations, n.Method)
		var bounds []string
		for _, b := range n.Bounds {
			bounds = append(bounds, fmt.Sprintf("%.6g to %.6g", b[0], b[1]))
		}
		if bounds != nil {
			f.add("bounds", "%s (by probe: what the policy achieves, and the dual bound)", strings.Join(bounds, ", "))
		}
	}
	if s.Steps > 0 {
		f.add("time steps", "%d", s.Steps)
	}
	return append(f, seconds(s.Seconds))
}
