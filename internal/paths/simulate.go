// Package paths simulates a problem's process under a policy, and so checks the policy's value by other means than found it.
//
// A random policy moves with its mean drift and covariance, and pays its mean cost and τ·KL. The value surface serves as a
// control variate, which changes the noise of the estimate but not its limit: a wrong surface shows as a difference.
package paths

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// DefaultBias is the bias that Simulate keeps under, as a share of the value.
const DefaultBias = 1e-3

// Options say how much to simulate.
type Options struct {
	Paths    int     // from each start; at least 2
	Samples  int     // how many paths from each start to record
	Bias     float64 // to keep under, as a share of the value; 0 means DefaultBias
	Seed     uint64
	Memory   int64 // in bytes, for the tables and the samples; 0 means no limit
	Pool     *par.Pool
	Progress func(string) // may be nil
}

// An Estimate is the mean cost of the paths from one start.
type Estimate struct {
	Value, StdErr float64
	Bias          float64          // estimated: from the time step, the tables, and paths that were not followed to their end
	Step          float64          // Δt
	Paths         int              // that were averaged; 1 if they are all alike
	Steps         float64          // all that were taken, in choosing Δt too
	Short         string           // why there are too few paths or too much bias, if so
	Reason        shortfall.Reason // the kind of Short
	Samples       []Path
}

// A simulator holds what the starts of one simulation share.
type simulator struct {
	Options
	scheme    *Scheme
	steppers  []*Stepper             // by worker
	tables    map[int][levels]*table // by number of cells
	began     time.Time
	mostCells int     // that the memory allows in a table
	largest   float64 // of the values at the starts, but not far below the surface's usual size
}

// Simulate estimates the policy's cost from each start. When ctx has a deadline the starts share the time,
// and those that it does not suffice for are Short.
func Simulate(ctx context.Context, p *policy.Policy, starts [][]float64, o Options) ([]Estimate, error) {
	scheme, err := NewScheme(p, Features{Control: true})
	if err != nil {
		return nil, err
	}
	o.Bias = cmp.Or(o.Bias, DefaultBias)
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	s := &simulator{Options: o, scheme: scheme, steppers: make([]*Stepper, o.Pool.Workers()), tables: map[int][levels]*table{}}
	s.began, s.largest = time.Now(), largestValue(p, starts)
	if err := s.planMemory(len(starts)); err != nil {
		return nil, err
	}
	var jobs, running []*job
	for _, start := range starts {
		if value := p.Valuer().Run(1, policy.Single(start))[0]; math.IsInf(value, 0) {
			return nil, fault.New("no policy has a finite value from %s, so there is none to simulate", p.Problem.Describe(start))
		}
		j := &job{simulator: s, start: start}
		if value, over := s.atOnce(start); !over {
			running = append(running, j)
		} else if j.best, err = j.endAtOnce(value); err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	if err := takeTurns(ctx, running); err != nil {
		return nil, err
	}
	estimates := make([]Estimate, len(jobs))
	for k, j := range jobs {
		estimates[k] = j.best
	}
	return estimates, nil
}

// largestValue returns the size of the largest value at the starts, but not far below the surface's usual size.
func largestValue(p *policy.Policy, starts [][]float64) (scale float64) {
	const ofTypical = 1e-3 // the least scale, as a share of the median size at the nodes
	const sampled = 1001   // the nodes that give that median
	if p.Problem.Average {
		return math.Abs(p.Average)
	}
	valuer := p.Valuer()
	for _, start := range starts {
		scale = max(scale, math.Abs(valuer.Run(1, policy.Single(start))[0]))
	}
	if g := p.Grid(); g != nil {
		sizes := make([]float64, sampled)
		for i := range sizes {
			if x := math.Abs(g.Slices[0][i*g.Mesh.Size()/sampled]); x <= math.MaxFloat64 {
				sizes[i] = x
			}
		}
		slices.Sort(sizes)
		scale = max(scale, ofTypical*sizes[sampled/2])
	}
	return scale
}

// atOnce reports whether a path from the start ends before it takes a step, and what it then costs.
func (s *simulator) atOnce(start []float64) (cost float64, over bool) {
	p, valuer := s.scheme.problem, s.scheme.policy.Valuer()
	value := valuer.Run(1, policy.Single(start))[0]
	switch {
	case len(start) == 1 && p.Horizon == 0: // a static problem
		return s.scheme.at(start, s.scheme.Running), true
	case valuer.Over()[0] != 0:
		return value, true
	case len(p.Stops()) > 0 && valuer.LeastMargin()[0] <= 0:
		return stoppingAmount(s.scheme.ends.amounts.Machine().Run(1, policy.Single(start)), 0, value), true
	}
	return 0, false
}

// at evaluates an expression of a point and its fields.
func (c *Scheme) at(point []float64, n *expr.Node) float64 {
	values := map[*expr.Node]float64{}
	for k, v := range c.problem.Vars() {
		values[v] = point[k]
	}
	for f, column := range c.ruleSource().fill(1, policy.Single(point), nil) {
		values[c.fields[f]] = column[0]
	}
	return n.Eval(values)
}

// run walks n fresh paths with each of the walks. It sums up the chunks that were finished, also on an error.
func (j *job) run(ctx context.Context, walks []Walk, n int, report func(done int)) (*batch, error) {
	// Chunks depend on n alone, and are merged in order, so the result does not depend on the number of threads.
	const (
		leastChunk, mostChunk = 4 * expr.Block, 32 * expr.Block // paths, enough to keep a block's lanes full
		chunksPerRun          = 8                               // where those limits allow
		chunksPerWorker       = 8                               // in one turn, so that few workers wait at its end
	)
	chunk, all := max(leastChunk, min(n/chunksPerRun, mostChunk)), &batch{}
	chunks := chunksPerWorker * j.Pool.Workers()
	for done := 0; done < n; done += chunks * chunk {
		j.pause()
		batches, errs := make([]batch, chunks), make([]error, chunks)
		j.Pool.For(min(n-done, chunks*chunk), chunk, func(worker, lo, hi int) {
			if worker == 0 && report != nil {
				report(done + lo)
			}
			errs[lo/chunk] = j.runChunk(ctx, worker, walks, j.used+done+lo, hi-lo, &batches[lo/chunk])
		})
		for k := range batches {
			all.merge(&batches[k])
		}
		if err := cmp.Or(errs...); err != nil {
			return all, err
		}
	}
	return all, nil
}

func (s *simulator) runChunk(ctx context.Context, worker int, walks []Walk, first, n int, b *batch) error {
	if s.steppers[worker] == nil {
		s.steppers[worker] = s.scheme.Stepper()
	}
	outcomes := make([][]Outcome, len(walks))
	for level, walk := range walks {
		outcomes[level] = make([]Outcome, n)
		if err := s.steppers[worker].Run(ctx, walk, first, outcomes[level]); err != nil {
			return err
		}
	}
	for path := range n {
		b.add(outcomes, path)
	}
	return nil
}
