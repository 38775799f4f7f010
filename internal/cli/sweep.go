package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/budget"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sweep"
)

func sweepCommand() *cobra.Command {
	var o lehr.SweepOptions
	var reuse bool
	j := newJob(&cobra.Command{
		Use:   "sweep INPUT",
		Short: "Solve for each combination of parameters, on all cores",
		Example: "  lehr sweep model.toml --vary sigma=0.1:0.5:41 --vary r=0.01,0.03 --at x=1 -o sweep.csv\n" +
			"  lehr sweep transitions.csv --vary factor=0.9,0.95,0.99 --at state=start",
	}, inputFiles, func(ctx context.Context, j *job, path string) (*answer, error) { return j.sweep(ctx, path, o, reuse) })
	j.Flags().Var(value[[]lehr.Variation]{&o.Vary, "NAME=VALUES", func(text string) ([]lehr.Variation, error) {
		v, err := parseVariation(text)
		return append(o.Vary, v), err
	}}, "vary", "a parameter, tau or factor, with a list or LO:HI:N for N even steps (repeatable)")
	j.Flags().Var(value[lehr.Shard]{&o.Shard, "K/N", parseShard}, "shard", "solve only share K of N; lehr merge joins them")
	j.Flags().StringVar(&o.Journal, "journal", "", "record finished solves in `FILE`, to resume from (default: -o with .journal added)")
	j.Flags().BoolVar(&reuse, "reuse", false, "keep the solves in the .npz file of -o, if it is of this very sweep")
	run := j.RunE
	j.RunE = func(command *cobra.Command, args []string) error {
		if j.output != "" {
			release, err := sweep.Lock(j.output)
			if err != nil {
				return err
			}
			defer release()
		}
		return run(command, args)
	}
	return j.with("set", "factor", "average", "horizon", "time", "tau", "entropy",
		"tol", "points", "gap", "mean", "stat", "derivative", "threads", "memory", "seconds")
}

func (j *job) sweep(ctx context.Context, path string, o lehr.SweepOptions, reuse bool) (*answer, error) {
	// Small solves leave so little alive that the collector would run all the time. This makes room for garbage.
	const ballast, ballastsInMemory = 64 << 20, 16
	defer runtime.KeepAlive(make([]byte, min(ballast, budget.Memory(j.options.Memory)/ballastsInMemory)))
	if len(o.Vary) == 0 {
		return nil, fault.New("a sweep needs --vary, as in --vary sigma=0.1:0.5:41 or --vary r=0.01,0.03")
	}
	variesFactor := slices.ContainsFunc(o.Vary, func(v lehr.Variation) bool { return v.Name == "factor" })
	if variesFactor && j.input.Factor == nil && data.IsMDP(path) {
		j.input.Factor = new(1.0) // an MDP does not open without one
	}
	o.Probes, j.at = j.at, nil
	p, err := j.open(path)
	if err != nil {
		return nil, err
	}
	if o.Options = j.options; o.Journal == "" && j.output != "" {
		o.Journal = j.output + ".journal"
	}
	journal, _ := filepath.Abs(o.Journal)
	if output, _ := filepath.Abs(j.output); o.Journal != "" && journal == output {
		return nil, fault.New("--journal and -o name the same file")
	}
	if reuse {
		if extension(j.output) != ".npz" {
			return nil, fault.New("--reuse needs -o with a .npz file")
		}
		earlier, _ := lehr.LoadResult(j.output) // whatever else is there is replaced, as without --reuse
		o.Earlier, _ = earlier.(*lehr.SweepResult)
	}
	s, err := lehr.Sweep(ctx, p, o)
	if err != nil {
		return nil, err
	}
	a := j.swept(s)
	if o.Journal != "" && s.Pending == 0 {
		a.delivered = func() error { return os.Remove(o.Journal) }
	}
	return a, nil
}

func mergeCommand() *cobra.Command {
	j := newJob(&cobra.Command{
		Use:     "merge SHARD...",
		Short:   "Join the saved shards of a sweep",
		Example: "  lehr merge shard-*.npz -o sweep.csv",
	}, resultFiles, func(_ context.Context, j *job, _ string) (*answer, error) {
		paths, err := expand(j.Flags().Args())
		if err != nil {
			return nil, err
		}
		if err := j.spare(paths...); err != nil {
			return nil, err
		}
		shards, runs := make([]*lehr.SweepResult, len(paths)), 0
		for k, path := range paths {
			loaded, err := lehr.LoadResult(path)
			if err != nil {
				return nil, err
			}
			if shards[k], _ = loaded.(*lehr.SweepResult); shards[k] == nil {
				return nil, fault.At(fault.Position{File: path}, "this result is not from a sweep")
			}
			runs += len(shards[k].Runs)
			if err := shards[k].CheckMerge(runs, j.options.Memory); err != nil {
				return nil, err
			}
		}
		s, err := lehr.MergeSweeps(shards...)
		if err != nil {
			return nil, err
		}
		return j.swept(s), nil
	})
	j.Args = cobra.MinimumNArgs(1)
	j.ResetFlags() // the probes are the shards' own
	return j.with("memory")
}

// expand replaces wildcards by the files that they match, as the shells of Windows do not. A file's own name is left alone.
func expand(patterns []string) (paths []string, _ error) {
	for _, pattern := range patterns {
		if _, err := os.Stat(pattern); err == nil || !strings.ContainsAny(pattern, "*?[") {
			paths = append(paths, pattern)
			continue
		}
		matches, err := filepath.Glob(pattern)
		if err != nil || len(matches) == 0 {
			return nil, fault.New("no file matches %q", pattern)
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// parseVariation reads NAME=LO:HI:N, or NAME= and values as --set takes them, between commas.
func parseVariation(text string) (lehr.Variation, error) {
	name, values, ok := strings.Cut(text, "=")
	v := lehr.Variation{Name: strings.TrimSpace(name)}
	if !ok || v.Name == "" {
		return v, errors.New("write NAME=LO:HI:N, or NAME= and a list such as 0.1,0.2")
	}
	if !strings.Contains(values, ":") {
		for _, part := range problem.SplitList(values) {
			v.Values = append(v.Values, strings.TrimSpace(part))
		}
		return v, nil
	}
	xs, err := parseSeries(values)
	for _, x := range xs {
		v.Values = append(v.Values, strconv.FormatFloat(x, 'g', -1, 64))
	}
	return v, err
}

func parseShard(text string) (lehr.Shard, error) {
	number, of, _ := strings.Cut(text, "/")
	k, errNumber := parseCount(number)
	n, errOf := parseCount(of)
	if errNumber != nil || errOf != nil {
		return lehr.Shard{}, errors.New("write K/N with K from 1 to N, such as 3/16")
	}
	return lehr.Shard{Number: k, Of: n}, nil
}

func (j *job) swept(s *lehr.SweepResult) *answer {
	return &answer{result: s, save: s.Save, short: s.Short, print: func(t *text) {
		const most = 40 // runs that are worth printing when they are saved too
		if j.output == "" || len(s.Runs) <= most {
			t.sweep(s)
		}
		var f facts
		f.add("combinations", "%d", len(s.Runs))
		if s.Resumed > 0 {
			f.add("resumed", "%d, from an earlier run", s.Resumed)
		}
		t.table(append(f, seconds(s.Seconds)))
	}}
}

// sweep prints a row for each run and probe.
func (t *text) sweep(s *lehr.SweepResult) {
	var varied, means, derivatives []string
	for _, v := range s.Vary {
		varied = append(varied, v.Name)
	}
	if k := slices.IndexFunc(s.Runs, func(r lehr.SweepRun) bool { return r.Status != lehr.Failed }); k >= 0 {
		if means, _ = headed(s.Runs[k].Figures()); len(s.Runs[k].Probes) > 0 {
			derivatives, _ = headed(s.Runs[k].Probes[0].Figures())
		}
	}
	states, actions := s.Problem().StateNames(), s.Problem().ActionNames()
	values := []string{"value"}
	if slices.ContainsFunc(s.Runs, func(r lehr.SweepRun) bool { return anyRelative(r.Probes) }) {
		values = append(values, "relative")
	}
	rows := [][]string{slices.Concat(varied, states, values, derivatives, actions, means, []string{"error", "status"})}
	for _, run := range s.Runs {
		status := string(run.Status)
		if run.Status == lehr.Certified || run.Status == lehr.Estimated {
			status = "solved" // readers take "certified" to be said of the value
		}
		if run.Short != "" {
			status = "short: " + string(run.Reason)
		}
		_, averages := headed(run.Figures())
		set, bound := cells(run.Set, varied), uncertainty(run.Solution)
		rest := append(cells(averages, means), optional(bound, rough), status)
		for _, probe := range run.Probes {
			numbers := []string{within(probe.Value, bound), relative(probe)}[:len(values)]
			_, slopes := headed(probe.Figures())
			rows = append(rows, slices.Concat(set, cells(probe.At, states), numbers, cells(slopes, derivatives), cells(probe.Action, actions), rest))
		}
		if len(run.Probes) == 0 {
			rows = append(rows, slices.Concat(set, slices.Repeat([]string{"-"}, len(states)+len(values)+len(derivatives)+len(actions)), rest))
		}
	}
	t.table(rows)
}

// headed returns the headings of some figures, and their values under those.
func headed(figures []lehr.Figure) (headings []string, values lehr.Point) {
	values = lehr.Point{}
	for k, f := range figures {
		headings = append(headings, printable(f.Heading()))
		values[headings[k]] = f.Value
	}
	return headings, values
}
