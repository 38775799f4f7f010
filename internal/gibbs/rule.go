package gibbs

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A Spec says what to minimize, and what to report of the policy that does.
type Spec struct {
	Actions    []Action
	Inputs     []expr.Input // every other variable
	Q          *expr.Node
	Surrogate  *expr.Node   // a smooth function close to Q, or nil; where Q has no closed form, see followSurrogate
	Hysteresis *expr.Node   // with a Surrogate: the gain for which the last actions are not given up
	Prior      *expr.Node   // Z₀, or nil
	Limits     []*expr.Node // an action is available where each is at most 0, to rounding; if none is, the least violating are
	Means      []*expr.Node // functions of inputs and actions whose means under the policy are wanted
	Reach      *expr.Node   // infinite ends are cut at ±Reach; nil means defaultReach
	Soft       bool         // whether the temperature may be above 0
}

// defaultReach is far beyond any action that a model means, and leaves its square far from overflow.
const defaultReach = 1e12

// softReach widens the cut of a Normal action under a temperature. A law that reaches the cut counts as none, and a passing
// iterate of a solve can put it far out.
const softReach = 1e6

func (s Spec) factors() []factor {
	reach := s.Reach
	if reach == nil {
		reach = s.Q.Graph().Const(defaultReach)
	}
	return each(s.Actions, func(a Action) factor {
		if a.Kind == Normal && s.Soft {
			a.Reach = cmp.Or(a.Reach, reach).Scale(softReach)
		}
		return newFactor(a, reach)
	})
}

// Uncut returns the variable v of an action as it should be reported: ±Inf where it lies at the cut of an infinite end, and
// otherwise itself. It is meant to be one of the Means, at temperature 0.
func (s Spec) Uncut(v *expr.Node) *expr.Node {
	reported, g := v, v.Graph()
	for _, a := range s.factors() {
		if a.Vars[0] != v {
			continue
		}
		if a.cut[0] {
			reported = both(a.Lo.Less(a.Hi), notNegative(a.Lo.Sub(v))).If(g.Const(math.Inf(-1)), reported)
		}
		if a.cut[1] {
			reported = both(a.Lo.Less(a.Hi), notNegative(v.Sub(a.Hi))).If(g.Const(math.Inf(1)), reported)
		}
	}
	return reported
}

// A Heat selects the policy with log-density -Q/Temperature + Prior·Z₀ against μ, up to a constant.
// The temperature may be +Inf. At 0 the policy is the minimizer of Q.
type Heat struct {
	Temperature, Prior float64
	Logits             [][]float64 // if set, Z₀ by point and combination of finite actions, the last varying fastest
}

func (h Heat) tabular() bool { return h.Logits != nil && h.Prior != 0 }

// A Rule is the compiled form of a Spec. It is immutable.
//
// A NaN that an available action gives in Q shows as NaN in the mean of Q, or in every mean if Q is not among them.
// +Inf, and NaN at just an end of a range, only rule that action out. A Gibbs law that is improper has NaN means.
type Rule struct {
	task      task
	inputs    []expr.Input // those of the Spec, then the inverse temperature and priorScale
	prior     *node
	means     []*node
	exact     bool
	surrogate bool
	soft      bool
	routines  [modes]func() *routine
	atomPlans [modes]func() *atomPlan
}

// A mode is a kind of Heat, which has a routine of its own.
type mode int

const (
	cold mode = iota
	warm
	tabular
	modes
)

func (h Heat) mode() mode {
	switch {
	case h.Temperature == 0:
		return cold
	case h.tabular():
		return tabular
	}
	return warm
}

// New compiles a rule. It refuses action sets beyond the limits in docs/actions.md.
func New(spec Spec) (*Rule, error) {
	r := newRule(spec)
	for m := range modes {
		r.routines[m] = sync.OnceValue(func() *routine { return r.compile(r.plan(m)) })
		r.atomPlans[m] = sync.OnceValue(func() *atomPlan { return r.atomPlan(m) })
	}
	p, outputs := r.plan(cold)
	r.exact, r.surrogate = !p.searched, p.surrogate
	r.routines[cold] = sync.OnceValue(func() *routine { return r.compile(p, outputs) })
	if !spec.Soft || p.err != nil {
		return r, p.err
	}
	soft, softOutputs := r.plan(warm)
	r.routines[warm] = sync.OnceValue(func() *routine { return r.compile(soft, softOutputs) })
	return r, soft.err
}

func newRule(spec Spec) *Rule {
	g := spec.Q.Graph()
	r := &Rule{soft: spec.Soft, prior: g.Const(0)}
	r.inputs = append(slices.Clip(spec.Inputs),
		expr.Input{Var: g.Var("#inverseTemperature"), Uniform: true}, expr.Input{Var: g.Var("#priorScale"), Uniform: true})
	actions := spec.factors()
	r.task = task{actions: actions, cost: spec.Q, surrogate: spec.Surrogate, hysteresis: spec.Hysteresis, limits: spec.Limits}
	respell := canonical(r.task.vars())
	r.task, r.means = r.task.rewrite(respell), each(spec.Means, respell)
	if spec.Prior != nil {
		r.prior = respell(spec.Prior)
	}
	return r
}

// taskAt returns the task that a mode poses.
func (r *Rule) taskAt(m mode) task {
	t, heat := r.task, r.inputs[len(r.inputs)-2:]
	if m != cold {
		t.cost, t.surrogate, t.logits = t.cost.Mul(heat[0].Var), nil, m == tabular
	}
	if m == warm {
		t.cost = t.cost.Sub(r.prior.Mul(heat[1].Var))
	}
	return t
}

// plan lays out the means, then KL if the rule is soft, and then the slack if there can be any.
func (r *Rule) plan(m mode) (*plan, []*node) {
	q := r.task.cost
	p := newPlan(q.Graph(), r.inputs)
	means, kl := r.means, p.g.Const(0)
	watch := !slices.Contains(means, q)
	if watch {
		means = append(slices.Clip(means), q)
	}
	if m == cold {
		p.play(r.task)
	} else {
		means, kl = p.average(r.taskAt(m), means)
		kl = kl.Sub(p.unavailability(r.task)).Max(p.g.Const(0))
	}
	if watch {
		sound, nan := isNumber(means[len(r.means)]), p.g.Const(notANumber)
		means = each(means[:len(r.means)], func(n *node) *node { return sound.If(n, nan) })
	}
	if r.soft {
		means = append(slices.Clip(means), kl)
	}
	if m == cold && !p.slack.Is(0) {
		means = append(slices.Clip(means), p.slack)
	}
	return p, p.resolve(means...)
}

func (r *Rule) compile(p *plan, outputs []*node) *routine { return p.compile(r.inputs, outputs) }

// Outputs returns what Run computes at that heat, as expressions. A variable that is not an input is the result of a stage.
func (r *Rule) Outputs(heat Heat) []*expr.Node { _, outputs := r.plan(heat.mode()); return outputs }

// Exact reports whether the minimum of Q is found with no search, and so has no slack.
func (r *Rule) Exact() bool { return r.exact }
