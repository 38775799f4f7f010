package gibbs

import (
	"errors"
	"slices"
)

// ErrReply reports an opponent whose best reply depends on the controller's action, and has no closed form.
var ErrReply = errors.New("the opponent's best reply depends on the controller's action, and has no closed form")

// mostReplies limits the values of an opponent's finite action that are compared in one expression.
const mostReplies = 64

func (f factor) isOpponent() bool { return f.Opponent }

// play chooses every action of a task. An opponent's maximize the cost, given the controller's.
func (p *plan) play(t task) {
	for _, group := range t.groups() {
		own := slices.DeleteFunc(slices.Clone(group.actions), factor.isOpponent)
		reply := group.without(own...)
		reply.cost, reply.limits = group.cost.Neg(), nil
		switch {
		case len(reply.actions) == 0:
			p.minimizeGroup(group)
		case len(own) == 0:
			p.minimizeGroup(reply)
		default:
			p.anticipate(group.over(own), reply)
		}
	}
}

// anticipate finds the opponent's reply as an expression of the controller's actions, and then chooses those.
func (p *plan) anticipate(own, reply task) {
	stages := len(p.stages)
	if a := reply.actions[0]; len(reply.actions) == 1 && a.isFinite() && len(a.Values) <= mostReplies {
		best := p.g.Const(a.Values[0])
		least := at(reply.cost, a.Vars[0], best)
		for _, x := range a.Values[1:] {
			cost := at(reply.cost, a.Vars[0], p.g.Const(x))
			best, least = cost.Less(least).If(p.g.Const(x), best), cost.Min(least)
		}
		p.bind(a.Vars[0], best)
		own.cost = least.Neg()
	} else {
		p.minimize(reply)
		own.cost = p.resolve(own.cost)[0]
	}
	if len(p.stages) > stages {
		p.err = ErrReply
	}
	p.minimize(own.rewrite(canonical(own.vars())))
	vars := variables(reply.actions)
	p.bindAll(vars, p.resolve(vars...))
}
