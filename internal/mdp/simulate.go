package mdp

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	// rouletteWeight is the weight below which a path is ended at random instead of being discounted, which adds no bias.
	rouletteWeight = 0.01

	mostSteps = 1 << 30 // of one path
)

// ErrEndless reports a path too long to follow.
var ErrEndless = errors.New("a path had not ended after a billion steps")

// A Simulator follows a result's policy. Amounts are in the MDP's own sign. It is safe for concurrent use.
type Simulator struct {
	*Result
	entropy []float64 // by state: τ·KL, as an amount
	over    []bool    // by state: a path ends here
	final   []float64 // by state: what it then gets

	steps int      // the most that a path takes
	plan  []Result // with a horizon, the policy of each step
	tau   float64
}

// NewSimulator prepares to follow a policy that pays τ·KL. A path ends at a terminal state, or in a loop that it will never leave
// and that pays nothing. At a factor of 1 such a loop may pay both ways with no sum along a path,
// and then the result's value counts.
func NewSimulator(r *Result, tau float64) *Simulator {
	m, n := *r.MDP, r.MDP.Size()
	s := &Simulator{Result: r, entropy: make([]float64, n), over: terminal(&m), final: make([]float64, n)}
	m.Factor, s.steps = 1, math.MaxInt
	c := New(&m, nil)
	c.weight = r.Weights()
	pays := make([]bool, n)
	for state := range n {
		first, end := m.First[state], m.First[state+1]
		if math.IsInf(r.Value[state], 0) {
			s.over[state], s.final[state] = true, r.Value[state]
		}
		for k, p := range c.weight[first:end] {
			if p > 0 {
				s.entropy[state] += c.sign * tau * p * math.Log(p*float64(end-first))
				pays[state] = pays[state] || m.Reward[int(first)+k] != 0
			}
		}
	}
	c.mix()
	for _, class := range c.mixed.Closed() {
		free := !slices.ContainsFunc(class, func(state int32) bool { return pays[state] || s.entropy[state] != 0 })
		for _, state := range class {
			if s.over[state] = free || r.MDP.Factor == 1 && !m.Average; !free && !m.Average {
				s.final[state] = r.Value[state]
			}
		}
	}
	return s
}

// NewPlanSimulator prepares to follow the policies of some periods in turn, after which a path ends.
func NewPlanSimulator(m *data.MDP, plan []Result, tau float64) *Simulator {
	return &Simulator{Result: &Result{MDP: m}, over: terminal(m), final: make([]float64, m.Size()), steps: len(plan), plan: plan, tau: tau}
}

// act draws the pair of a step, which counts from 0, and returns it with its amount.
func (s *Simulator) act(step int, state int32, uniform func() float64) (pair int32, amount float64) {
	m, policy := s.MDP, s.Result
	if s.plan != nil {
		policy = &s.plan[step]
	}
	if policy.Weight == nil {
		return policy.Choice[state], m.Reward[policy.Choice[state]]
	}
	own := policy.Weight[m.First[state]:m.First[state+1]]
	pair = m.First[state] + draw(own, uniform())
	if s.plan != nil {
		return pair, m.Reward[pair] + Sign(m)*s.tau*divergenceOf(own)
	}
	return pair, m.Reward[pair] + s.entropy[state]
}

// A Moment is a path just before one of its steps, or at its end, where Pair is -1.
type Moment struct {
	State, Pair  int32
	Weight, Paid float64
}

// Path follows the path that a key picks, and returns its total.
// If record is set, it sees each moment, and may return false to stop.
func (s *Simulator) Path(ctx context.Context, start int, key uint64, record func(Moment) bool) (float64, error) {
	var source rand.PCG
	source.Seed(key, vec.Mix(key))
	uniform := func() float64 { return float64(source.Uint64()>>11) * 0x1p-53 }
	m, at := s.MDP, Moment{State: int32(start), Weight: 1}
	for step := 1; at.Weight > 0 && !s.over[at.State] && step <= s.steps; step++ {
		if step%(1<<16) == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		} else if step == mostSteps {
			return 0, ErrEndless
		}
		pair, amount := s.act(step-1, at.State, uniform)
		if at.Pair = pair; record != nil && !record(at) {
			return at.Paid, nil
		}
		next, probability := m.Row(int(at.Pair))
		at.Paid += at.Weight * amount
		if at.State = next[draw(probability, uniform())]; at.Weight > rouletteWeight {
			at.Weight *= m.Factor
		} else if uniform() >= m.Factor {
			at.Weight = 0
		}
	}
	if at.Pair, at.Paid = -1, at.Paid+at.Weight*s.final[at.State]; record != nil {
		record(at)
	}
	return at.Paid, nil
}

// draw returns the index at which the running sum of the probabilities passes u.
func draw(probability []float64, u float64) (i int32) {
	for _, p := range probability[:len(probability)-1] {
		if u -= p; u < 0 {
			break
		}
		i++
	}
	return i
}

// sample returns one path's estimate of the value.
func (s *Simulator) sample(ctx context.Context, start int, key uint64) (float64, error) {
	if !s.MDP.Average {
		return s.Path(ctx, start, key, nil)
	}
	mean, _, _, err := s.windowMean(ctx, start, key)
	return mean, errors.Join(err, ctx.Err())
}

// Mean averages the paths with the keys key, key+1 and so on. If ctx ends, done says how many it finished.
func (s *Simulator) Mean(ctx context.Context, pool *par.Pool, start, paths int, key uint64,
) (mean, stdErr float64, done int, err error) {
	const batch, chunk = 1 << 14, 16
	totals, squares := make([]float64, batch), 0.0
	for done < paths && err == nil {
		n := min(batch, paths-done)
		round, fail := context.WithCancelCause(ctx)
		vec.Fill(totals, math.NaN())
		pool.For(n, chunk, func(_, lo, hi int) {
			for i := lo; i < hi && round.Err() == nil; i++ {
				total, err := s.sample(round, start, key+uint64(done+i))
				if err != nil {
					fail(err)
					return
				}
				totals[i] = total
			}
		})
		err = context.Cause(round)
		fail(nil)
		if unfinished := slices.IndexFunc(totals, math.IsNaN); unfinished >= 0 {
			n = unfinished
		}
		if n > 0 { // Chan's rule for pooling variances
			own, variance := stat.PopMeanVariance(totals[:n], nil)
			share := float64(n) / float64(done+n)
			squares += variance*float64(n) + (own-mean)*(own-mean)*float64(done)*share
			mean, done = mean+(own-mean)*share, done+n
		}
	}
	return mean, math.Sqrt(max(0, squares) / float64(max(1, done-1)) / float64(max(1, done))), done, err
}
