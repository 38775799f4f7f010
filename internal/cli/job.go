package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A job is a command that takes one file and prints one answer. It holds the flags that such commands share.
type job struct {
	*cobra.Command
	options lehr.Options
	input   lehr.Input
	at, set []string
	output  string
	json    bool
}

// An answer is what a job found.
type answer struct {
	result any                     // marshaled for --json
	print  func(*text)             // the same for a person
	save   func(path string) error // writes .npz or .csv
	short  string                  // why it is not as good as was asked, if so

	delivered func() error // if set, runs once the answer is saved and printed
}

// A task does the work of a job on the file at path.
type task func(ctx context.Context, j *job, path string) (*answer, error)

// newJob makes command run work on its one argument, which is a file with one of the extensions.
func newJob(command *cobra.Command, extensions []string, work task) *job {
	j := &job{Command: command}
	j.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one file, but was given %d: %q", j.Name(), len(args), args)
		}
		return nil
	}
	j.ValidArgsFunction = cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
	j.RunE = func(_ *cobra.Command, args []string) error {
		if err := j.checkOutput(args[0]); err != nil {
			return err
		}
		if j.output == "" && j.Name() != "report" && discarded(j.Context()) {
			j.PrintErrln("lehr: standard output is closed or discarded, and there is no -o, so the answer goes nowhere")
		}
		j.options.SaveAs = j.output
		limitHeap(j.Context(), j.options.Memory)
		progress := newProgress(j.ErrOrStderr())
		defer progress.clear()
		if progress != nil {
			j.options.Progress = progress.show
		}
		a, err := work(j.Context(), j, args[0])
		if err != nil {
			return err
		}
		progress.clear()
		return j.deliver(a)
	}
	j.Flags().SortFlags = false
	j.Flags().StringArrayVar(&j.at, "at", nil, "report at this `POINT`: x=0.1,y=0 or, in an MDP, state=LABEL (repeatable)")
	return j
}

// The extensions of the files that jobs take.
var (
	modelFiles  = []string{"toml"}
	inputFiles  = []string{"toml", "csv", "tsv", "npz"}
	resultFiles = []string{"npz"}
)

// shared returns the flags that several jobs have.
func (j *job) shared() *pflag.FlagSet {
	o, all := &j.options, pflag.NewFlagSet("", pflag.ContinueOnError)
	all.StringArrayVar(&j.set, "set", nil, "override a parameter: `NAME=VALUE` (repeatable)")
	all.Var(value[*float64]{&j.input.Factor, "X", parseOptional}, "factor", "the discount factor of an MDP, from 0 to 1")
	all.BoolVar(&j.input.Average, "average", false, "an MDP's long-run average, in place of --factor")
	all.Var(count(&j.input.Horizon), "horizon", "end an MDP after this many steps (--factor then defaults to 1)")
	all.Var(value[*float64]{&o.Time, "T", parseOptional}, "time", "the time of statistics and unknowns, or the period of an MDP with a horizon")
	all.Var(number(&o.Tau), "tau", "the entropy weight (default 0)")
	all.StringVar(&o.Entropy, "entropy", "", "the `KIND` that --tau weighs: relative (default), or shannon for the logit model")
	all.Var(positive(&o.Tol), "tol", "the error wanted, as a share of the largest value at the probes (default 1e-4)")
	all.Var(list(&o.Points, "N,...", parseCount), "points", "fix the grid: one count for all states, or one for each")
	all.Var(positive(&o.Gap), "gap", "the proven gap wanted, in the value's units (default: far below the error)")
	all.StringArrayVar(&o.Means, "mean", nil, "average this `EXPR` under the law of the state (repeatable)")
	all.StringArrayVar(&o.Stats, "stat", nil, "an `EXPR` of mean(e), quantile(e, p), gini(e) and top(e, p) under that law (repeatable)")
	all.BoolVar(&o.Law, "law", false, "find that law itself, with its error")
	all.StringArrayVar(&o.Derivatives, "derivative", nil, "differentiate the value in `NAME`: a state, two as in S,S, t, or a parameter (repeatable)")
	all.Var(value[uint64]{&o.Seed, "N", parseSeed}, "seed", "start the random numbers from this number (default 0)")
	all.Var(count(&o.Threads), "threads", "threads to use (default: one for each core)")
	all.Var(value[int64]{&o.Memory, "SIZE", parseBytes}, "memory",
		"memory to stay within, such as 8GB (default: half of what the machine or the job has)")
	all.Var(positive(&o.Seconds), "seconds", "stop after this long, with the best answer so far")
	return all
}

// refusing adds shared flags that the help leaves out, so that the library can say why the job does not take them.
func (j *job) refusing(names ...string) {
	all := j.shared()
	for _, name := range names {
		all.Lookup(name).Hidden = true
		j.Flags().AddFlag(all.Lookup(name))
	}
}

// with adds shared flags by name, and last those that every job has.
func (j *job) with(names ...string) *cobra.Command {
	all := j.shared()
	for _, name := range names {
		j.Flags().AddFlag(all.Lookup(name))
	}
	j.Flags().StringVarP(&j.output, "output", "o", "", "save the result in `FILE`: "+j.formats())
	j.Flags().BoolVar(&j.json, "json", false, "print one JSON object")
	return j.Command
}

func parseOptional(text string) (*float64, error) {
	x, err := parseNumber(text)
	return &x, err
}

// open reads a model or an MDP, and the probes in its terms.
func (j *job) open(path string) (*lehr.Problem, error) {
	set, err := problem.Assignments("--set", j.set...)
	if err != nil {
		return nil, err
	}
	if len(set) > 0 {
		j.input.Set = map[string]string{}
	}
	for _, a := range set {
		j.input.Set[a.Name] = a.Text
	}
	j.input.Memory = j.options.Memory
	p, err := read(j, path, func(path string) (*lehr.Problem, error) { return lehr.Open(path, j.input) })
	if err != nil {
		return nil, err
	}
	return p, j.readProbes(p)
}

func (j *job) readProbes(p *lehr.Problem) error {
	for _, text := range j.at {
		at, err := p.ParsePoint(text)
		if err != nil {
			return err
		}
		j.options.At = append(j.options.At, at)
	}
	return nil
}

// choice adds a flag that takes one of some words, of which the first is the default. The library checks them.
func (j *job) choice(target *string, name, usage string, words ...string) {
	j.Flags().StringVar(target, name, "",
		fmt.Sprintf("%s, by `NAME`: %s (default), %s", usage, words[0], strings.Join(words[1:], ", ")))
	_ = j.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag is new
}
