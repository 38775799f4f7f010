package gibbs

import (
	"math"
	"slices"
)

var notANumber = math.NaN()

// minimize chooses every action of the task.
func (p *plan) minimize(t task) {
	for _, group := range t.groups() {
		p.minimizeGroup(group)
	}
}

func (p *plan) minimizeGroup(t task) {
	finite := t.finite()
	switch {
	case len(finite) > 0:
		p.chooseFinite(t, finite)
		p.minimize(t.without(finite...))
	case slices.ContainsFunc(t.actions, factor.isBall):
		p.minimizeBall(t)
	case t.needsSurrogate():
		p.followSurrogate(t)
	case len(t.actions) > 1:
		shortcuts := []shortcut{(*plan).byPieces, (*plan).byLinearSolve, (*plan).byActiveSet, (*plan).byMultiplier}
		if len(t.searched()) > 1 { // a scan of one action is faster still
			shortcuts = append(shortcuts, (*plan).byNewton)
		}
		p.minimizeCoupled(t, shortcuts...)
	case !p.closedForm(t):
		p.minimizeGlobally(t)
	}
}

// A shortcut proposes values for coupled continuous actions, with the condition under which they are proven best.
type shortcut func(*plan, task) (values []*node, proven *node)

// minimizeCoupled tries each shortcut on the points that those before it leave unproven, and then a global method.
func (p *plan) minimizeCoupled(t task, shortcuts ...shortcut) {
	if len(shortcuts) == 0 {
		p.minimizeGlobally(t)
		return
	}
	p.attempt(t, shortcuts[0], func(slow *plan, t task) { slow.minimizeCoupled(t, shortcuts[1:]...) })
}

// attempt takes the values of a shortcut where they are proven, and elsewhere those that otherwise chooses.
func (p *plan) attempt(t task, first shortcut, otherwise func(*plan, task)) {
	vars := variables(t.actions)
	quick, proven := first(p, t)
	p.bindAll(vars, p.patch(proven, quick, func(slow *plan) []*node {
		if t.guess == nil {
			t.guess = quick
		}
		otherwise(slow, t)
		return slow.resolve(vars...)
	}))
}

// searched returns the actions that are left when as many as can be are solved in closed form, given the others.
func (t task) searched() []factor {
	if len(t.actions) == 1 {
		return t.actions
	}
	if rest := t.without(t.closedSubset()...).actions; len(rest) > 0 {
		return rest
	}
	return t.actions[:1]
}

// searchAll chooses the task's actions by a search over some of them, with no proof.
func (p *plan) searchAll(t task, searched []factor) {
	if len(searched) > 2 {
		p.evolve(t, searched)
	} else {
		searched = searched[:1]
		p.search(t, searched[0])
	}
	p.minimize(t.without(searched...))
}

// closedSubset returns actions that, given the rest, are independent and each have a closed form.
// Unbounded ones come first, since they are the dearest to search.
func (t task) closedSubset() []factor {
	order := slices.Clone(t.actions)
	openEnds := func(f factor) int { return len(slices.DeleteFunc(f.cut[:], func(cut bool) bool { return !cut })) }
	slices.SortStableFunc(order, func(a, b factor) int { return openEnds(b) - openEnds(a) })
	var closed []factor
	for _, a := range order {
		trial := append(slices.Clip(closed), a)
		groups := t.over(trial).groups()
		if len(groups) == len(trial) && groups[len(groups)-1].isClosed() {
			closed = trial
		}
	}
	return closed
}

// profile returns a nested plan that takes the outer actions as inputs and minimizes over the rest. Its first output ranks
// the outer actions, and its second is the slack of the rest.
func (p *plan) profile(t task, inner *plan, outer ...factor) *body {
	key := penalized(t.cost, p.excess(t))
	inner.minimize(t.without(outer...))
	return inner.seal(key, inner.slack)
}
