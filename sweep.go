package lehr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/sweep"
)

// A Variation is a Name with the Values that it takes, each spelled as in Input.Set. The name is a parameter's,
// or else "tau" for the entropy weight or "factor" for an MDP's discount factor.
type Variation = sweep.Axis

// A Shard is share Number, from 1, of Of shares of a sweep. The zero Shard is the whole.
type Shard = sweep.Shard

// SweepOptions say what to vary. Threads, Memory and Seconds are budgets for the whole sweep; the other Options
// apply to each solve.
type SweepOptions struct {
	Options
	Vary  []Variation
	Shard Shard

	// Probes follow those in At. ParsePoint reads them anew for each combination, so "S=K" moves with K.
	Probes []string

	// Journal names a file that records each solve as it ends. The same sweep, begun again, repeats none of those.
	// The caller removes the file once the result is safe.
	Journal string

	// Earlier may be a saved result. If it is of the same sweep, its runs are not repeated, unless they failed or a budget
	// cut them short. Any other is ignored.
	Earlier *SweepResult
}

// Failed is the status of a combination that has no solution.
const Failed Status = "failed"

// A SweepRun is the answer for one combination. Its Solution has only the exported fields: it cannot be evaluated or saved.
type SweepRun struct {
	Index int            `json:"index"` // among all combinations, from 0, with the last variation fastest
	Set   map[string]any `json:"set"`   // a float64 for a plain number, and otherwise the text
	*Solution
	Failure string `json:"failure,omitempty"` // why the status is Failed
}

// why returns the reason that a run failed or fell short, if it did.
func (r SweepRun) why() Reason {
	if r.Status == Failed {
		return ReasonFailed
	}
	return r.Reason
}

// A SweepResult holds one run for each combination that was solved or failed, in order.
type SweepResult struct {
	Vary    []Variation `json:"vary"`
	Runs    []SweepRun  `json:"runs"`
	Resumed int         `json:"resumed"` // runs that came from the journal, or from Earlier
	Pending int         `json:"pending"` // combinations that were asked for, and have no run
	Seconds float64     `json:"seconds"`
	Short   string      `json:"short,omitempty"`  // says so if any combination is pending, failed or fell short
	Reason  Reason      `json:"reason,omitempty"` // the kind of Short

	// Job is a digest of the problem and of the options that shape the answers. The shards of a sweep share it.
	Job string `json:"job"`

	problem *Problem
}

// Problem returns the problem before anything was varied.
func (s *SweepResult) Problem() *Problem { return s.problem }

// Sweep solves p for each combination of the variations, several at a time. A combination that fails is recorded with
// its Failure; it is an error only if every combination of the whole sweep fails. A sweep whose answers would not fit
// the memory is refused at once.
func Sweep(ctx context.Context, p *Problem, o SweepOptions) (*SweepResult, error) {
	j, err := o.begin(ctx, p.inner)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	w := &sweeper{Options: o.Options, job: j, base: p, plan: o.Vary, probes: o.Probes}
	if err := w.check(); err != nil {
		return nil, err
	}
	lo, hi, err := w.plan.Span(o.Shard)
	if err != nil {
		return nil, err
	}
	if err := w.afford(hi - lo); err != nil {
		return nil, err
	}
	w.first, w.runs = lo, make([]SweepRun, hi-lo)
	s := &SweepResult{Vary: o.Vary, problem: p}
	if s.Job, err = w.digest(); err != nil {
		return nil, err
	}
	if o.Journal != "" {
		if w.journal, err = sweep.OpenJournal(o.Journal, fmt.Sprintf("%s %d-%d", s.Job, lo, hi), w.replay); err != nil {
			return nil, err
		}
	}
	if o.Earlier != nil && o.Earlier.Job == s.Job {
		for _, run := range o.Earlier.Runs {
			if run.Reason != ReasonMemory {
				w.adopt(run)
			}
		}
	}
	s.Resumed = w.finished
	w.solveAll()
	if err := cmp.Or(w.broken, w.journal.Close()); err != nil {
		return nil, err
	}
	s.Runs = slices.DeleteFunc(w.runs, func(run SweepRun) bool { return run.Solution == nil })
	s.Pending, s.Seconds = hi-lo-len(s.Runs), j.Elapsed()
	if s.Pending > 0 && errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	if o.Shard == (Shard{}) && w.failures == hi-lo {
		return nil, errors.Join(fmt.Errorf("every combination failed; with %s: %w", s.Describe(0), w.firstFailure), w.journal.Discard())
	}
	s.setShortfall(ReasonTime, "the time limit was reached")
	return s, nil
}

// check refuses names that are not there to vary, and probes that no combination could read.
func (w *sweeper) check() error {
	if err := w.plan.Check(); err != nil {
		return err
	}
	known := []string{"factor", "tau"}
	d, isModel := w.base.inner.(*backend.Model)
	if isModel {
		known = append(slices.Sorted(maps.Keys(d.Source.Parameters)), "tau")
	}
	for _, axis := range w.plan {
		if !slices.Contains(known, axis.Name) {
			return fault.New("SweepOptions.Vary %s: only %s can vary%s",
				axis.Name, strings.Join(known, ", "), fault.Suggest(axis.Name, known))
		}
		if isModel && d.Set[axis.Name] != "" {
			return fault.New("%s is given by both Input.Set and SweepOptions.Vary", axis.Name)
		}
		for _, text := range axis.Values {
			if _, number := setting(text).(float64); !number && !w.base.hasParameter(axis.Name) {
				return fault.New("SweepOptions.Vary %s: %q is not a number", axis.Name, text)
			}
		}
	}
	_, err := w.points(w.base)
	return err
}

func (p *Problem) hasParameter(name string) bool {
	return p.Model() != nil && p.Model().Parameters[name] != ""
}

// setting returns a plain number as a float64, and any other text as it is.
func setting(text string) any {
	if x, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
		return x
	}
	return text
}

// Describe spells the combination with an Index, as in "sigma=0.1, r=0.03".
func (s *SweepResult) Describe(index int) string {
	words := sweep.Plan(s.Vary).At(index)
	for k, axis := range s.Vary {
		words[k] = axis.Name + "=" + words[k]
	}
	return strings.Join(words, ", ")
}

// setShortfall counts the combinations that are not as good as was asked, and gives the first message of each kind.
// The Reason is that of the first line.
func (s *SweepResult) setShortfall(pending Reason, whyPending string) {
	var lines []string
	total := len(s.Runs) + s.Pending
	if s.Pending > 0 {
		s.Reason = pending
		lines = append(lines, fmt.Sprintf("%d of %d combinations were not solved: %s", s.Pending, total, whyPending))
	}
	count := func(verb string, why func(SweepRun) string) {
		var runs []SweepRun
		for _, run := range s.Runs {
			if why(run) != "" {
				runs = append(runs, run)
			}
		}
		if len(runs) > 0 {
			s.Reason = cmp.Or(s.Reason, runs[0].why())
			lines = append(lines, fmt.Sprintf("%d of %d combinations %s, first %s: %s",
				len(runs), total, verb, s.Describe(runs[0].Index), why(runs[0])))
		}
	}
	count("failed", func(run SweepRun) string { return run.Failure })
	count("fell short", func(run SweepRun) string { return run.Short })
	s.Short = strings.Join(lines, "\n")
}

// MergeSweeps joins shards of one sweep, which may overlap. Combinations that none of them holds are Pending.
func MergeSweeps(shards ...*SweepResult) (*SweepResult, error) {
	if len(shards) == 0 {
		return nil, fault.New("there are no shards to merge")
	}
	s := &SweepResult{Vary: shards[0].Vary, Runs: []SweepRun{}, Job: shards[0].Job, problem: shards[0].problem}
	for k, shard := range shards {
		if shard.Job != s.Job {
			return nil, fault.New("shards 1 and %d in the order given are of different sweeps: the input or an option differs", k+1)
		}
		s.Runs, s.Seconds = append(s.Runs, shard.Runs...), s.Seconds+shard.Seconds
	}
	slices.SortStableFunc(s.Runs, func(a, b SweepRun) int { return a.Index - b.Index })
	s.Runs = slices.CompactFunc(s.Runs, func(a, b SweepRun) bool { return a.Index == b.Index })
	s.Pending = sweep.Plan(s.Vary).Size() - len(s.Runs)
	missing := 0
	for missing < len(s.Runs) && s.Runs[missing].Index == missing {
		missing++
	}
	s.setShortfall(ReasonIncomplete, "a shard is missing or unfinished, first that of "+s.Describe(missing))
	return s, nil
}
