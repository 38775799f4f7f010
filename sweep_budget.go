package lehr

import (
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/budget"
	"github.com/lehr-solver/lehr/internal/fault"
)

// What it takes to keep and then save a run, each of its probes, and each of their numbers, as measured.
const (
	runBytes, probeBytes, numberBytes = 2500, 1500, 200
	savedBytesPerSecond               = 150e6
	pageSlowness                      = 8
)

// keptBytes estimates the memory of one run with that many probes and means.
func keptBytes(p *Problem, varied, probes, means int) int64 {
	numbers := varied + means + len(p.Coordinates()) + p.actionCount()
	return int64(runBytes + max(probes, 1)*(probeBytes+numberBytes*numbers))
}

func (p *Problem) actionCount() int {
	if d, ok := p.inner.(*backend.Model); ok {
		return len(d.ActionVars())
	}
	return 1
}

// keptShare is the most of the memory that the answers may take. The rest is for solving.
const keptShare = 0.75

// uncountedBytes of answers are nothing beside the program itself.
const uncountedBytes = 1 << 20

// affordRuns refuses more answers than the memory can keep.
func affordRuns(runs int, each, memory int64, advice string) error {
	if most := max(int64(keptShare*float64(memory)), uncountedBytes) / each; int64(runs) > most {
		return fault.OverMemory(fault.New("the answers of %d combinations need about %d MB, but Options.Memory allows %d MB, "+
			"which holds %d: %s", runs, int64(float64(runs)*float64(each)/keptShare/1e6)+1, memory/1e6, most, advice))
	}
	return nil
}

// afford sets aside the memory for the answers of that many runs.
func (w *sweeper) afford(runs int) error {
	probes := len(w.At) + len(w.probes)
	if probes == 0 {
		probes = len(w.base.inner.DefaultProbes())
	}
	figures := len(w.Means) + len(w.Stats) + len(w.Derivatives)
	if m := w.base.Model(); m != nil {
		figures += len(m.Equilibrium)
	}
	w.each = keptBytes(w.base, len(w.plan), probes, figures)
	err := affordRuns(runs, w.each, w.Memory, "raise it, or split the sweep with SweepOptions.Shard")
	w.Memory -= max(int64(runs)*w.each-uncountedBytes, 0)
	return err
}

// mustSave reports whether the time that is left is needed to save the runs so far. The caller holds the lock.
func (w *sweeper) mustSave() bool {
	seconds := float64(w.finished) * float64(w.each) / savedBytesPerSecond
	if w.job.Format() == ".html" {
		seconds *= pageSlowness
	}
	return seconds > w.job.Left()+backend.SavingGrace
}

// CheckMerge refuses to merge that many runs like those of s within memory, which is in bytes as in Options.
func (s *SweepResult) CheckMerge(runs int, memory int64) error {
	means := 0
	for _, run := range s.Runs {
		means = max(means, len(run.Figures()))
	}
	each := keptBytes(s.problem, len(s.Vary), s.width(), means)
	return affordRuns(runs, each, budget.Memory(memory), "raise it, or merge fewer shards at a time")
}
