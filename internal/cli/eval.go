package cli

import (
	"context"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/fault"
)

func evalCommand() *cobra.Command {
	var from string
	var noErrors bool
	var o lehr.EvalOptions
	j := newJob(&cobra.Command{
		Use:   "eval RESULT",
		Short: "Read the value and the action at new points from a saved result",
		Example: "  lehr eval result.npz --at x=0.3,y=0\n" +
			"  lehr eval result.npz --from points.csv -o values.csv",
	}, resultFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		if from != "" && len(j.at) > 0 {
			return nil, fault.New("give the points with --at or with --from, not both")
		}
		if err := j.spare(from); err != nil {
			return nil, err
		}
		s, err := j.load(path)
		if err != nil {
			return nil, err
		}
		if j.options.Time != nil && !j.options.Law && (s.Problem().MDP() != nil || !j.inquires()) {
			if s, err = j.atTime(ctx, s); err != nil {
				return nil, err
			}
		}
		if j.options.Law { // the answer is a whole solution, on the grid of the law
			if s, err = s.Inquire(ctx, j.options); err != nil {
				return nil, err
			}
			return j.solution(s), nil
		}
		o.Threads, o.Errors = j.options.Threads, !noErrors
		return j.eval(ctx, s, from, o)
	})
	j.Flags().StringVar(&from, "from", "", "read the points from `FILE`: .csv, .npy or .npz")
	j.Flags().BoolVar(&o.ValuesOnly, "values-only", false, "leave out the actions, which take most of the time")
	j.Flags().BoolVar(&noErrors, "no-errors", false, "leave out the errors, and with them the check that ends with status 3")
	return j.with("time", "mean", "stat", "law", "derivative", "tol", "threads", "memory", "seconds")
}

// load reads a saved result, and the probes in its terms.
func (j *job) load(path string) (*lehr.Solution, error) {
	s, err := lehr.Load(path)
	if err != nil {
		return nil, err
	}
	return s, j.readProbes(s.Problem())
}

// atTime solves an MDP again for the period of --time, since a result holds only its own.
func (j *job) atTime(ctx context.Context, s *lehr.Solution) (*lehr.Solution, error) {
	o := j.options
	o.Tau, o.Entropy, o.At, o.SaveAs, o.Means, o.Stats = s.Tau, s.Entropy, nil, "", nil, nil
	other, err := lehr.Solve(ctx, s.Problem(), o)
	if err == nil {
		other.Probes = s.Probes // whose points are the default
	}
	return other, err
}

// points returns those of --at, or else the saved probes, or else the points that solve showed in their place.
func (j *job) points(ctx context.Context, s *lehr.Solution) (at []lehr.Point, err error) {
	if len(j.options.At) > 0 {
		return j.options.At, nil
	}
	probes := s.Probes
	if len(probes) == 0 {
		probes, err = s.Typical(ctx)
	}
	for _, probe := range probes {
		at = append(at, probe.At)
	}
	return at, err
}

func (j *job) tabulate(ctx context.Context, s *lehr.Solution, from string, o lehr.EvalOptions) (*lehr.Table, error) {
	if from != "" {
		return s.EvalFile(ctx, from, o)
	}
	at, err := j.points(ctx, s)
	if err != nil {
		return nil, err
	}
	return s.EvalTable(ctx, at, o)
}

// eval answers as solve did, but at the new points. Those from a file are printed only if they are not saved.
func (j *job) eval(ctx context.Context, s *lehr.Solution, from string, o lehr.EvalOptions) (*answer, error) {
	table, err := j.tabulate(ctx, s, from, o)
	if err != nil {
		return nil, err
	}
	var found *lehr.Solution
	if j.inquires() {
		if found, err = j.inquire(ctx, s, table); err != nil {
			return nil, err
		}
	} else if j.options.Tol > 0 {
		return nil, fault.New("--tol is for --mean, --stat and --derivative; the value is as good as the solve made it")
	}
	s.Seconds, s.Probes = table.Seconds, []lehr.Probe{}
	if from == "" || j.output == "" {
		s.Probes = append(s.Probes, table.Probes()...)
	}
	// What the result says of its own probes does not hold for these points.
	s.Error, s.ErrorSources, s.Short, s.Reason = nil, nil, table.Short, ""
	if len(table.Error) > 0 && !math.IsInf(slices.Max(table.Error), 1) {
		s.Error = new(slices.Max(table.Error))
	}
	if s.Short != "" {
		s.Reason = lehr.ReasonElsewhere
	}
	if found != nil {
		adopt(s, found, len(j.options.Derivatives) > 0)
	}
	return &answer{result: s, save: table.Save, short: s.Short, print: func(t *text) {
		if t.probes(s.Problem(), s.Probes, uncertainty(s)); found != nil {
			t.table(figures(found))
		}
		var f facts
		f.add("points", "%d", len(table.Value))
		if f.addBound("error", s.Error, "the largest estimated at these points"); s.Error == nil && o.Errors {
			f.add("error", "unknown")
		}
		t.table(f)
	}}, nil
}

func (j *job) inquires() bool {
	return len(j.options.Means)+len(j.options.Stats)+len(j.options.Derivatives) > 0
}

// inquire solves a result's problem again for statistics, and for derivatives at the points of a table.
func (j *job) inquire(ctx context.Context, s *lehr.Solution, table *lehr.Table) (*lehr.Solution, error) {
	o := j.options
	if o.SaveAs = ""; len(o.Derivatives) > 0 {
		o.At = nil
		for _, probe := range table.Probes() {
			o.At = append(o.At, probe.At)
		}
	}
	found, err := s.Inquire(ctx, o)
	if err == nil {
		table.Seconds += found.Seconds
		table.SetDerivatives(found.Probes)
	}
	return found, err
}

// adopt gives a solution what an inquiry has found.
func adopt(s, found *lehr.Solution, derivatives bool) {
	s.Means, s.MeanErrors, s.Stats, s.StatErrors = found.Means, found.MeanErrors, found.Stats, found.StatErrors
	s.Equilibrium, s.EquilibriumErrors, s.Time = found.Equilibrium, found.EquilibriumErrors, found.Time
	for i := 0; derivatives && i < len(s.Probes); i++ {
		s.Probes[i].Derivatives, s.Probes[i].DerivativeErrors = found.Probes[i].Derivatives, found.Probes[i].DerivativeErrors
	}
	if found.Short != "" {
		s.Short, s.Reason = found.Short, found.Reason
	}
}
