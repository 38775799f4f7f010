package mdp

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	borderedIterations = 100     // of the Krylov method without factors, after which the chain is taken to mix slowly
	borderedEnough     = 1e-2    // a solve that leaves less of the residual was worth its cost
	seldomReturns      = 16      // an anchor is moved if the chain returns to it this many times more slowly than to an average state
	longestWalk        = 1 << 20 // steps in search of an anchor
	maxAnchorMoves     = 8       // for one policy; each gains up to 150 digits of probability
	notablyDamped      = 0.6     // a share of the process
	durationTol        = 1e-6    // of the times to reach the anchors
)

// A poisson solves Poisson's equation for the policy of a gainIteration: g + (I - P)δ = r, with one g for each recurrent class.
//
// A chain that mixes quickly goes to a Krylov method. In any other, one state of each class is its anchor, where the process is
// taken to end. That leaves a system for elimination, and g is the mean of r over a round trip from the anchor.
type poisson struct {
	it      *gainIteration
	matrix  *linear.Sparse
	mixers  []mixer // by worker
	classes [][]int32
	classOf []int32 // by state; -1 if it is transient
	anchors []int32 // by class

	damping  float64   // a rate of ending at every state, once anchored, which keeps the corrections within float64
	anchored bool      // the anchors' rows end at once
	duration []float64 // by state: the steps to an anchor, once anchored
	slow     bool      // the Krylov method has failed
	krylov   linear.BiCGStab
}

func newPoisson(it *gainIteration) *poisson {
	p := &poisson{it: it, matrix: it.picked, mixers: make([]mixer, len(it.workers)), classOf: make([]int32, it.Size())}
	if it.goal.Tau > 0 {
		p.matrix = linear.NewSparse(it.mixedRoom(), it.pool)
	}
	return p
}

// setRow gives a state the transitions of the policy.
func (p *poisson) setRow(row *mixer, s int, kill float64) {
	it := p.it
	first, weight := int(it.First[s]), it.weight[it.First[s]:it.First[s+1]]
	if k := slices.Index(weight, 1); k >= 0 && it.goal.Tau == 0 {
		next, probability := it.Row(first + k)
		p.matrix.SetRow(s, next, probability, 1, kill)
	} else if len(weight) > 0 {
		row.blend(it.MDP, s, it.weight)
		p.matrix.SetRow(s, row.next, row.probability, 1, kill)
	}
}

func (p *poisson) setRows(kill float64) {
	p.it.pool.For(p.it.Size(), p.it.block, func(w, from, to int) {
		row := p.mixers[w] // a copy, so that workers do not write to one cache line
		for s := from; s < to; s++ {
			p.setRow(&row, s, kill)
		}
		p.mixers[w] = row
	})
	p.matrix.Changed()
}

// damped reports that the damping ends a notable share of the process, so that a small residual says little of h.
func (p *poisson) damped() bool {
	return p.anchored && p.damping*vec.Largest(p.duration) > notablyDamped
}

// adopt takes up a new policy, and finds its recurrent classes. An anchor that is still recurrent stays one.
func (p *poisson) adopt() {
	p.setRows(0)
	old := p.anchors
	p.classes, p.anchors, p.anchored = nil, nil, false
	for s := range p.classOf {
		p.classOf[s] = -1
	}
	for i, class := range p.matrix.Closed() {
		p.classes, p.anchors = append(p.classes, slices.Clone(class)), append(p.anchors, slices.Min(class))
		for _, s := range class {
			p.classOf[s] = int32(i)
		}
	}
	for _, s := range old {
		if i := p.classOf[s]; i >= 0 {
			p.anchors[i] = s
		}
	}
}

// successors visits the policy's transitions from a state.
func (c *Chain) successors(s int32, visit func(next int32, probability float64)) {
	for k := c.First[s]; k < c.First[s+1]; k++ {
		if c.weight[k] > 0 {
			next, probability := c.Row(int(k))
			for e, j := range next {
				visit(j, c.weight[k]*probability[e])
			}
		}
	}
}

// roundTrip returns the sum over a round trip from a class's anchor, given the amount there and the sums up to the anchor.
func (p *poisson) roundTrip(class int, amount float64, sums []float64) float64 {
	p.it.successors(p.anchors[class], func(j int32, probability float64) { amount += probability * sums[j] })
	return amount
}

// sums returns the expected sum of b until an anchor is reached. It spoils b.
func (p *poisson) sums(ctx context.Context, b []float64, tol float64) ([]float64, error) {
	for _, s := range p.anchors {
		b[s] = 0
	}
	x := p.it.Start()
	_, err := p.matrix.Solve(ctx, x, b, linear.Options{Tol: tol})
	for _, s := range p.anchors {
		x[s] = 0
	}
	return x, err
}

// visits returns the expected visits to each state in a round trip from its class's anchor, which are in proportion to the
// stationary law.
func (p *poisson) visits(ctx context.Context, tol float64) ([]float64, error) {
	b, visits := p.it.Start(), p.it.Start()
	for _, s := range p.anchors {
		p.it.successors(s, func(j int32, probability float64) { b[j] += probability })
	}
	_, err := p.matrix.Solve(ctx, visits, b, linear.Options{Tol: tol, Transpose: true})
	for _, s := range p.anchors {
		visits[s] = 1
	}
	return visits, err
}

// guessAnchors moves each anchor to the state that a random walk from it visits most, which spares the solves from a poor one.
func (p *poisson) guessAnchors() {
	it, visits, random := p.it, make([]int32, p.it.Size()), rand.New(rand.NewPCG(1, 1))
	for i, class := range p.classes {
		s, most := p.anchors[i], p.anchors[i]
		for range min(len(class), longestWalk) {
			pair := it.First[s] + draw(it.weight[it.First[s]:it.First[s+1]], random.Float64())
			next, probability := it.Row(int(pair))
			if j := next[draw(probability, random.Float64())]; p.classOf[j] == int32(i) { // as it is, but for rounding
				s = j
			}
			if visits[s]++; visits[s] > visits[most] {
				most = s
			}
		}
		if visits[most] > seldomReturns*visits[p.anchors[i]] {
			p.anchors[i] = most
		}
	}
}

// anchor makes the anchors' rows end. A round trip from a state that is seldom visited is so long that its sums cancel, so such
// an anchor gives way to the likeliest state.
func (p *poisson) anchor(ctx context.Context) (err error) {
	if p.anchored {
		return nil
	}
	if p.damping > 0 {
		p.setRows(p.damping)
	}
	p.guessAnchors()
	for moves := 0; !p.anchored; moves++ {
		for _, s := range p.anchors {
			p.matrix.SetRow(int(s), nil, nil, 0, 1)
		}
		p.matrix.Changed()
		if p.duration, err = p.sums(ctx, slices.Repeat([]float64{1}, p.it.Size()), durationTol); err != nil {
			return err
		}
		p.anchored = true
		var visits []float64
		short := !p.damped() // damping caps the length of a round trip
		for i, class := range p.classes {
			if trip := p.roundTrip(i, 1, p.duration); short && trip > 0 && trip <= seldomReturns*float64(len(class)) || moves == maxAnchorMoves {
				continue
			}
			if visits == nil {
				if visits, err = p.visits(ctx, durationTol); err != nil {
					return err
				}
			}
			old := p.anchors[i]
			for _, s := range class {
				if math.Abs(visits[s]) > math.Abs(visits[p.anchors[i]]) {
					p.anchors[i] = s
				}
			}
			if p.anchors[i] != old {
				p.setRow(&p.mixers[0], int(old), p.damping)
				p.anchored = false
			}
		}
	}
	return nil
}

// single reports that each group has one recurrent class, whose average then holds for all its states.
func (p *poisson) single() bool { return p.it.known == nil && len(p.classes) == len(p.it.gain) }

// setLevels takes the average of each class.
func (p *poisson) setLevels(averages []float64) {
	it := p.it
	if it.known == nil {
		vec.Fill(it.gain, math.Inf(1))
		for i, s := range p.anchors {
			it.gain[it.group[s]] = min(it.gain[it.group[s]], averages[i])
		}
	}
	for s, i := range p.classOf {
		if i >= 0 {
			it.level[s] = averages[i]
		} else if it.running(s) {
			it.level[s] = it.gain[it.group[s]]
		}
	}
}

// residual returns own - level.
func (p *poisson) residual() []float64 {
	r := slices.Clone(p.it.own)
	vec.Axpy(r, -1, p.it.level)
	return r
}

// solve sets the levels of the policy, and returns the correction to h.
func (p *poisson) solve(ctx context.Context, tol float64) ([]float64, error) {
	it, averages := p.it, make([]float64, len(p.classes))
	for i, s := range p.anchors {
		averages[i] = it.level[s]
	}
	p.setLevels(averages) // the classes may be new
	if p.single() && !p.slow && !p.anchored {
		if delta, err := p.solveBordered(ctx, averages, tol); delta != nil || err != nil {
			return delta, err
		}
		p.slow = true
	}
	if err := p.anchor(ctx); err != nil {
		return nil, err
	}
	delta, err := p.sums(ctx, p.residual(), tol)
	if err != nil {
		return nil, err
	}
	rise, change := make([]float64, len(it.gain)), slices.Clone(it.level)
	for i, s := range p.anchors {
		rise[it.group[s]] = p.roundTrip(i, it.own[s]-it.level[s], delta) / p.roundTrip(i, 1, p.duration)
		averages[i] += rise[it.group[s]]
	}
	if p.setLevels(averages); p.single() {
		for s, steps := range p.duration {
			delta[s] -= rise[it.group[s]] * steps
		}
		return delta, nil
	}
	vec.Axpy(change, -1, it.level)
	more, err := p.sums(ctx, change, tol)
	vec.Axpy(delta, 1, more)
	return delta, err
}

// sensitivity estimates how far h moves if each state's cost is off in its last place, as it is with entropy or once an average has
// been taken from it.
func (p *poisson) sensitivity(ctx context.Context) (float64, error) {
	it := p.it
	own, level, gain := slices.Clone(it.own), slices.Clone(it.level), slices.Clone(it.gain)
	defer func() { it.own, it.level, it.gain = own, level, gain }()
	clear(it.level)
	for s := range own {
		if it.own[s] = 0; it.running(s) {
			cost := policyMean(it.Reward[it.First[s]:it.First[s+1]], it.weight[it.First[s]:it.First[s+1]], 0)
			random := float64(int64(vec.Mix(uint64(s)+1))) * 0x1p-63
			it.own[s] = 0x1p-49 * random * (math.Abs(cost) + it.goal.Tau)
		}
	}
	delta, err := p.solve(ctx, borderedEnough)
	if moved := vec.Largest(delta); !math.IsNaN(moved) {
		return moved, err
	}
	return math.Inf(1), err
}

// A bordered is I - P + 1eᵀ on each group, where e picks its anchor. That moves the eigenvalue 0 to 1 and leaves the others,
// and the solution at the anchor is g.
type bordered struct {
	*poisson
	anchorOf []int32 // by group
}

func (b bordered) Apply(dst, x []float64) {
	b.it.pool.For(len(dst), blockPairs, func(_, lo, hi int) {
		b.matrix.Drifts(dst[lo:hi], lo, x)
		for s := lo; s < hi; s++ {
			if b.it.running(s) {
				dst[s] = x[b.anchorOf[b.it.group[s]]] - dst[s]
			}
		}
	})
}

func (bordered) Precondition(dst, r []float64) { copy(dst, r) }

// solveBordered returns nil if the Krylov method fails.
func (p *poisson) solveBordered(ctx context.Context, averages []float64, tol float64) ([]float64, error) {
	system, delta := bordered{p, make([]int32, len(p.anchors))}, p.it.Start()
	for _, s := range p.anchors {
		system.anchorOf[p.it.group[s]] = s
	}
	stats, err := p.krylov.Solve(ctx, system, delta, p.residual(), tol, borderedIterations)
	if err != nil || !(stats.Reached <= max(tol, borderedEnough)) {
		return nil, err
	}
	for i, s := range p.anchors {
		averages[i] += delta[s]
	}
	p.setLevels(averages)
	return delta, nil
}
