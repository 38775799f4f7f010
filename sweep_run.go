package lehr

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/sweep"
)

// chainLength is how many neighbors are solved in turn, each from the one before. Longer chains would leave cores idle.
const chainLength = 8

// A sweeper is one sweep under way.
type sweeper struct {
	Options // with their defaults filled in
	job     *backend.Job
	base    *Problem
	plan    sweep.Plan
	probes  []string
	journal *sweep.Journal
	each    int64 // the bytes that a run keeps
	first   int   // the Index of runs[0]

	mu                 sync.Mutex
	runs               []SweepRun // one with no Solution is pending
	finished, failures int
	firstFailure       error // of runs[0]
	broken             error // why the sweep cannot go on
}

// digest identifies what is being solved. Budgets are left out, so that a sweep can resume on another machine.
func (w *sweeper) digest() (string, error) {
	arrays, err := w.base.arrays()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	if err := data.EncodeArchive(hash, arrays); err != nil {
		return "", err
	}
	options := []any{w.plan, w.At, w.probes, w.Tau, w.Tol, w.Points, w.Gap, w.Means}
	if w.job.Shannon || w.Time != nil { // other sweeps keep the digest that older releases gave them
		options = append(options, w.job.Shannon, w.Time)
	}
	if len(w.Stats)+len(w.Derivatives) > 0 || w.Law {
		options = append(options, w.Stats, w.Derivatives, w.Law)
	}
	if err := json.NewEncoder(hash).Encode(options); err != nil {
		return "", fault.New("Options.At: %v", err)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16]), nil
}

// replay takes a run from the journal.
func (w *sweeper) replay(line []byte) bool {
	var run SweepRun
	if json.Unmarshal(line, &run) != nil || run.Solution == nil {
		return false
	}
	run.restore(w.base)
	return w.adopt(run)
}

// adopt takes a run that was solved before, and reports whether it is of this shard. A failure is tried again, since a
// budget may have caused it.
func (w *sweeper) adopt(run SweepRun) bool {
	if run.Index < w.first || run.Index-w.first >= len(w.runs) {
		return false
	}
	if place := &w.runs[run.Index-w.first]; place.Solution == nil && run.Status != Failed {
		*place = run
		w.finished++
	}
	return true
}

// solveAll shares the cores and the memory among the pending combinations. Those for which a share of the memory is too
// little then get all of it, one at a time, so that no answer depends on the number of threads.
func (w *sweeper) solveAll() {
	length := 1
	if d, isModel := w.base.inner.(*backend.Model); !isModel || len(w.Points) > 0 && len(d.States) > 1 {
		length = chainLength
	}
	chains := w.plan.Chains(w.pending(), length)
	workers := max(1, min(w.job.Pool.Workers(), len(chains)))
	w.job.Pool.For(len(chains), 1, func(_, k, _ int) { w.solveChain(chains[k], workers) })
	for _, chain := range w.plan.Chains(w.pending(), length) {
		w.solveChain(chain, 1)
	}
}

func (w *sweeper) pending() (indices []int) {
	for k, run := range w.runs {
		if run.Solution == nil {
			indices = append(indices, w.first+k)
		}
	}
	return indices
}

func (w *sweeper) solveChain(chain []int, workers int) {
	o := w.Options
	o.Threads, o.Memory, o.Seconds, o.Progress = w.job.Pool.Workers()/workers, max(1, w.Memory/int64(workers)), 0, nil
	o.SaveAs = ""
	for _, index := range chain {
		if w.job.Ctx.Err() != nil {
			return
		}
		s, err := w.solve(index, o)
		run := w.report(index, s, err)
		o.Guess = s
		complete := err == nil && run.Short == ""
		needsAllMemory := workers > 1 && (fault.IsOverMemory(err) || run.Reason == ReasonMemory)
		if complete || w.job.Ctx.Err() == nil && !needsAllMemory {
			w.record(run, err)
		}
	}
}

// solve solves one combination. Not even a bug that it alone provokes may cost the others.
func (w *sweeper) solve(index int, o Options) (s *Solution, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s, err = nil, fault.Bug(cause)
		}
	}()
	p, err := w.vary(index, &o)
	if err != nil {
		return nil, err
	}
	if o.At, err = w.points(p); err != nil {
		return nil, err
	}
	return Solve(w.job.Ctx, p, o)
}

// vary returns the problem of a combination, and sets its entropy weight.
func (w *sweeper) vary(index int, o *Options) (*Problem, error) {
	p, set := w.base, map[string]string{}
	var factor *float64
	for k, text := range w.plan.At(index) {
		x, _ := setting(text).(float64)
		switch name := w.plan[k].Name; {
		case p.hasParameter(name):
			set[name] = text
		case name == "tau":
			o.Tau = x
		default:
			factor = &x
		}
	}
	switch inner := p.inner.(type) {
	case *backend.MDP:
		if factor != nil {
			return problemOf(inner.WithFactor(*factor))
		}
	case *backend.Model:
		if len(set) > 0 {
			maps.Copy(set, inner.Set)
			return Compile(inner.Source, set)
		}
	}
	return p, nil
}

func (w *sweeper) points(p *Problem) ([]Point, error) {
	points := slices.Clone(w.At)
	for _, text := range w.probes {
		point, err := p.ParsePoint(text)
		if err != nil {
			return nil, err
		}
		points = append(points, point)
	}
	if len(points) == 0 {
		if m, isMDP := p.inner.(*backend.MDP); isMDP {
			return m.DefaultProbes(), nil // in the same order for every combination
		}
	}
	return points, nil
}

// report keeps what a solve found, without its grid.
func (w *sweeper) report(index int, s *Solution, err error) SweepRun {
	run := SweepRun{Index: index, Set: map[string]any{}}
	for k, text := range w.plan.At(index) {
		run.Set[w.plan[k].Name] = setting(text)
	}
	if err != nil {
		run.Solution, run.Failure = &Solution{Status: Failed, Probes: []Probe{}, problem: w.base}, err.Error()
		return run
	}
	summary := *s
	summary.problem, summary.inner, summary.Paths, summary.Scan = w.base, nil, nil, nil
	run.Solution = &summary
	return run
}

func (w *sweeper) record(run SweepRun, failure error) {
	err := w.journal.Add(run)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.broken = cmp.Or(w.broken, err)
		w.job.Cancel()
	}
	w.runs[run.Index-w.first] = run
	if w.finished++; failure != nil {
		w.failures++
	}
	if run.Index == w.first {
		w.firstFailure = failure
	}
	if w.mustSave() {
		w.job.Cancel()
	}
	w.Progress(fmt.Sprintf("%d of %d combinations, %d failed", w.finished, len(w.runs), w.failures))
}
