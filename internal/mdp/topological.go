package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Protocols and plans seldom come back to a state. So at a factor of 1 their strongly connected components are solved one by one,
// the last first (Dai and others, J. Artif. Intell. Res. 42, 2011): a lone state in closed form, and any other by Gauss-Seidel sweeps.
const (
	sweepBudget  = 60      // the most work, in sweeps of the whole MDP
	freeWork     = 1 << 16 // transitions, beside that
	trialSweeps  = 4       // from which the rate of convergence is judged
	settledShare = 1e-12   // of the value: a change that ends the sweeps
	unitRounding = 0x1p-52
)

// A topological is one such solve.
type topological struct {
	*Chain
	linear.Components
	v      []float64
	choice []int32
	gap    float64 // the components' own errors, which can only add up
	work   float64 // the transitions that may still be swept
	part   component
}

// solveTopologically returns the optimum with a proven gap. It returns nil where that is slow, or where a loop that is free or
// gains, or a trap, needs more care.
func (c *Chain) solveTopologically(ctx context.Context, goal chain.Goal) (*Result, chain.Outcome) {
	t := &topological{Chain: c, v: c.Start(), choice: vec.Make[int32](c.Size()), work: sweepBudget*float64(len(c.Next)) + freeWork}
	rows := make([]vec.Row, c.Size())
	for s := range rows {
		rows[s].Lo, rows[s].Hi = c.MDP.Start[c.First[s]], c.MDP.Start[c.First[s+1]]
	}
	t.Find(rows, c.Next)
	for k := range len(t.Components.Start) - 1 {
		if members := t.Members(k); len(members) == 1 && !t.solveState(members[0]) || len(members) > 1 && !t.solveComponent(ctx, members) {
			return nil, chain.Outcome{}
		}
	}
	if !(t.gap <= wanted(goal, t.v)) {
		return nil, chain.Outcome{}
	}
	vec.Axpy(t.v, c.sign-1, t.v)
	return &Result{MDP: c.MDP, Value: t.v, Choice: t.choice}, chain.Outcome{Gap: t.gap, Near: t.gap, Proven: true, Steps: 1}
}

// solveState solves a state that only its own actions lead back to, and reports whether its value is finite.
func (t *topological) solveState(s int32) bool {
	least, best, rounding := math.Inf(1), int32(-1), 0.0
	starts, next, probability, v := t.MDP.Start, t.Next, t.Probability, t.v
	for k := t.First[s]; k < t.First[s+1]; k++ {
		q, leaving := t.cost(k), 0.0
		size := math.Abs(q)
		for e := starts[k]; e < starts[k+1]; e++ {
			if j, p := next[e], probability[e]; j != s {
				q, size, leaving = q+p*v[j], size+p*math.Abs(v[j]), leaving+p
			}
		}
		if leaving > 0 {
			q, size = q/leaving, size/leaving*float64(starts[k+1]-starts[k]+1)
		} else if size = 0; q != 0 { // it stays for ever
			q *= math.Inf(1)
		}
		if size > rounding {
			rounding = size
		}
		if q < least {
			least, best = q, k
		}
	}
	if t.choice[s] = best; t.First[s] == t.First[s+1] {
		return true
	}
	v[s], t.gap = least, t.gap+2*unitRounding*rounding
	return least-least == 0
}

// A component is an MDP on some states, in their order. What follows on leaving them is part of the costs, and the time that
// a pair stays in its own state is taken out.
type component struct {
	first, start, next []int32 // as in an MDP
	pair               []int32 // in the original
	cost, probability  []float64
	value, time        []float64
	size               float64 // the most that an action value's terms add up to, times their number
}

// gather makes the component of some states. It reports false if a pair that stays for ever costs nothing, or gains.
func (t *topological) gather(members []int32) bool {
	p, base, pairs, transitions := &t.part, t.Place[members[0]], int32(0), int32(0)
	starts, next, probability, place := t.MDP.Start, t.Next, t.Probability, t.Place
	for _, s := range members {
		pairs, transitions = pairs+t.First[s+1]-t.First[s], transitions+starts[t.First[s+1]]-starts[t.First[s]]
	}
	n := int32(len(members))
	p.first, p.start, p.next = sized(&p.first, n+1)[:1], sized(&p.start, pairs+1)[:1], sized(&p.next, transitions)[:0]
	p.pair, p.cost, p.probability = sized(&p.pair, pairs)[:0], sized(&p.cost, pairs)[:0], sized(&p.probability, transitions)[:0]
	p.value, p.time, p.size = sized(&p.value, n), sized(&p.time, n), 0
	for _, s := range members {
		for k := t.First[s]; k < t.First[s+1]; k++ {
			cost, leaving, from := t.cost(k), 0.0, len(p.next)
			size := math.Abs(cost)
			for e := starts[k]; e < starts[k+1]; e++ {
				j, chance := next[e], probability[e]
				if j == s {
					continue
				}
				if leaving += chance; place[j] >= base {
					p.next, p.probability = append(p.next, place[j]-base), append(p.probability, chance)
				} else {
					cost, size = cost+chance*t.v[j], size+chance*math.Abs(t.v[j])
				}
			}
			if leaving == 0 && cost <= 0 {
				return false
			} else if leaving == 0 {
				continue
			}
			for e := from; leaving != 1 && e < len(p.next); e++ {
				p.probability[e] /= leaving
			}
			p.pair, p.cost, p.start = append(p.pair, k), append(p.cost, cost/leaving), append(p.start, int32(len(p.next)))
			p.size = max(p.size, size/leaving*float64(starts[k+1]-starts[k]+1))
		}
		p.first = append(p.first, int32(len(p.pair)))
	}
	return true
}

// mean returns that of a field after a pair, within the component.
func (p *component) mean(field []float64, k int32) (sum float64) {
	for e := p.start[k]; e < p.start[k+1]; e++ {
		sum += p.probability[e] * field[p.next[e]]
	}
	return sum
}

// sweep sets each entry of a field in turn to the least of some costs plus its mean, and returns the largest change.
func (p *component) sweep(field, costs []float64) (change float64) {
	k, e, next, probability := int32(0), int32(0), p.next, p.probability
	for s, end := range p.first[1:] {
		least := math.MaxFloat64
		for ; k < end; k++ {
			q := costs[k]
			for last := p.start[k+1]; e < last; e++ {
				q += probability[e] * field[next[e]]
			}
			if q < least {
				least = q
			}
		}
		if d := math.Abs(least - field[s]); d > change {
			change = d
		}
		field[s] = least
	}
	return change
}

// settle sweeps from 0 until the change is small enough. It reports false once that is not to be had within the budget.
func (t *topological) settle(ctx context.Context, field, costs []float64, enough func() float64) bool {
	clear(field)
	each, earlier := float64(len(t.part.next)+len(costs)), math.Inf(1)
	for sweeps, wanted := 1, 0.0; ctx.Err() == nil && t.work > 0; sweeps++ {
		change := t.part.sweep(field, costs)
		if t.work -= each; sweeps%trialSweeps == 1 {
			wanted = enough()
		}
		if change <= wanted {
			return true
		}
		if sweeps%trialSweeps != 0 {
			continue
		}
		needed := trialSweeps * math.Log(change/wanted) / math.Log(earlier/change)
		if sweeps > trialSweeps && float64(sweeps)*each > freeWork && !(needed > 0 && needed < 2*sweepBudget) {
			return false
		}
		earlier = change
	}
	return false
}

// solveComponent solves several states, and reports whether it has proven their values.
//
// The proof is a time h ≥ 0 for which h ≥ ½ + Ph under the chosen actions, and h ≥ ½ + Ph - advantage/δ under all, where δ is
// over twice the residual. Then the chosen policy ends and costs at most v + δh, and no policy costs less than v - δh.
func (t *topological) solveComponent(ctx context.Context, members []int32) bool {
	p := &t.part
	if !t.gather(members) || !t.settle(ctx, p.value, p.cost, func() float64 { return settledShare * vec.Largest(p.value) }) {
		return false
	}
	longest, residual := int32(0), 0.0
	for s, state := range members {
		least := math.Inf(1)
		for k := p.first[s]; k < p.first[s+1]; k++ {
			if p.cost[k] += p.mean(p.value, k) - p.value[s]; p.cost[k] < least {
				least, t.choice[state] = p.cost[k], p.pair[k]
			}
			longest = max(longest, p.start[k+1]-p.start[k])
		}
		for k := p.first[s]; k < p.first[s+1]; k++ {
			p.cost[k] -= least // the advantage
		}
		t.v[state], residual = p.value[s], max(residual, math.Abs(least))
	}
	delta := 4*(residual+2*unitRounding*(p.size+float64(longest+2)*vec.Largest(p.value))) + leastGap
	for k, advantage := range p.cost {
		p.cost[k] = advantage/delta - 1 // the sweeps find -h
	}
	// After a sweep, an entry misses its equation by no more than the largest change.
	if !t.settle(ctx, p.time, p.cost, func() float64 { return 0.25 }) {
		return false
	}
	t.gap += delta * (1 - slices.Min(p.time))
	return true
}
