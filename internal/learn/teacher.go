package learn

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
)

// imitatedBound is the share of the scale below which a bound shows that a value is worth imitating.
const imitatedBound = 0.15

// The fit of the value of the user's policy.
const (
	teachingTol   = 1e-2
	teachingSteps = 200 // at most
	teachingShare = 0.3 // and of the time
)

// followPolicy returns a candidate whose value is that of the user's policy, so that Newton's method begins by improving it.
func (t *trainer) followPolicy(starts []Ansatz) (*candidate, error) {
	ctx, cancel := t.share(teachingShare)
	defer cancel()
	b, release := newBudget(ctx, teachingSteps)
	defer release()
	follower, err := t.beside(restated(t.Policy), b)
	if err != nil {
		return nil, err
	}
	follower.Tol = max(t.Tol, teachingTol)
	if follower.selectNetwork(starts, nil); follower.best == nil || !finite(follower.best.error) {
		return nil, cmp.Or(t.overdue(), fault.New("under LearnOptions.Policy the paths run away or never end, so it is no start"))
	}
	c := &candidate{
		design: follower.best.design, size: follower.best.size, larger: follower.best.larger, seen: follower.best.seen,
		damping: firstDamping, leastBound: math.Inf(1), beforeGrow: math.Inf(1), taught: true,
	}
	c.rule = newChainRule(t.p, &c.design, 2, t.pairs)
	c.net, t.seen, t.life = c.rule.layout.With(slices.Clone(follower.best.net.Weights)), follower.seen, follower.life
	t.refute(&follower.best.assessment)
	return c, nil
}

// imitate fits a new network to the values of the best one so far, if that is to be trusted and paths could run away.
// It then starts near the same solution of the equation, and needs no annealing.
func (t *trainer) imitate(c *candidate) {
	const steps = 5
	if !t.endless() || t.best == nil || !(t.best.bound < imitatedBound*t.best.scale) || c.polynomial() ||
		t.better != nil && len(t.best.design.derived) < len(c.design.derived) {
		return
	}
	for range steps {
		t.step(func(ctx context.Context) {
			points := t.inner(c, t.rows(c))
			b := t.batch(c, targetBlocks(points, t.best.values(points), 1))
			t.weighByUnit(c, b.blocks)
			t.descend(ctx, c, b)
		})
	}
	c.taught, c.damping = true, max(c.damping, noisyDamping)
}
