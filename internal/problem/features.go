package problem

import (
	"fmt"
	"slices"
)

// A Feature is something in a model that a back end must know of to solve it. Drift, noise, a running amount, a discount
// and actions are in every back end, and are not listed.
type Feature string

// The features, each spelled as a refusal names it.
const (
	HasNoStates     Feature = "a model without continuous [states]"
	HasRegime       Feature = "regimes"
	HasHorizon      Feature = "a `horizon`"
	HasStop         Feature = "`stop`"
	HasInside       Feature = "`inside`"
	HasWall         Feature = "a `wall`"
	HasOpponent     Feature = "an opponent's `actions`"
	HasOpponentStop Feature = "an opponent's `stop`"
	HasExit         Feature = `boundary = "exit"`
	HasReflect      Feature = `boundary = "reflect" or { slope }`
	HasConstrain    Feature = `boundary = "constrain"`
	HasPeriodic     Feature = `boundary = "periodic"`
	HasOpenEnd      Feature = "an unbounded range"
	HasNoEnd        Feature = "a process that never ends and has no `discount`"
	HasJump         Feature = "[jumps]"
	HasPeriods      Feature = "discrete time"
	HasImpulse      Feature = "[impulses]"
	HasEvent        Feature = "[events]"
	HasAverage      Feature = "a long-run `average`"
	HasRecursion    Feature = "`value` in `running`"
	HasUnknown      Feature = "an unknown under [equilibrium] that Input.Set leaves open"
	HasTransition   Feature = "a [transition]"
	HasInteger      Feature = "an `integer` action whose range is not fixed"
	HasSteeredJump  Feature = "a jump whose outcome depends on an action"
	HasEventChoice  Feature = "an event with `choose`"
	HasSharedDate   Feature = "several events on one date"
	HasOpenInteger  Feature = "an `integer` state with an unbounded range"
)

var boundaryFeatures = map[Boundary]Feature{
	Exit: HasExit, Reflect: HasReflect, Constrain: HasConstrain, Periodic: HasPeriodic, Open: HasOpenEnd,
}

// A BackEnd lists what one method supports. It refuses everything else, so a new feature is never ignored in silence.
type BackEnd struct {
	Command   string // as in "lehr solve"
	MaxStates int    // continuous ones; 0 for no limit
	Features  []Feature
}

// The most continuous states of a grid, and of a network.
const (
	MaxGridStates    = 4
	MaxNetworkStates = 500
)

// The back ends.
var (
	Grid = BackEnd{"solve", MaxGridStates, []Feature{
		HasNoStates, HasRegime, HasHorizon, HasStop, HasInside, HasExit, HasReflect, HasConstrain, HasPeriodic, HasOpenEnd, HasNoEnd,
		HasWall, HasOpponent, HasOpponentStop, HasJump, HasPeriods, HasImpulse, HasEvent, HasAverage, HasRecursion, HasInteger,
		HasUnknown, HasTransition, HasSteeredJump, HasEventChoice, HasSharedDate, HasOpenInteger,
	}}
	Flow = BackEnd{"flow", MaxGridStates, []Feature{
		HasNoStates, HasRegime, HasInside, HasExit, HasReflect, HasConstrain, HasPeriodic, HasOpenEnd, HasNoEnd,
		HasJump, HasPeriods, HasInteger, HasSteeredJump, HasOpenInteger,
	}}
	Network = BackEnd{"learn", MaxNetworkStates, []Feature{
		HasRegime, HasHorizon, HasStop, HasInside, HasExit, HasReflect, HasConstrain, HasPeriodic, HasOpenEnd, HasJump, HasEvent,
	}}

	Simulator = BackEnd{"simulate", 0, []Feature{
		HasNoStates, HasRegime, HasHorizon, HasStop, HasInside, HasExit, HasReflect, HasConstrain, HasPeriodic, HasOpenEnd, HasNoEnd,
		HasWall, HasOpponent, HasOpponentStop, HasJump, HasPeriods, HasImpulse, HasEvent, HasAverage, HasRecursion, HasInteger,
		HasTransition, HasSteeredJump, HasEventChoice, HasSharedDate, HasOpenInteger,
	}}
)

// solvers are the back ends that find an optimum, in the order in which a refusal recommends them.
var solvers = []BackEnd{Grid, Network}

// As returns the back end under the name of another command that runs on it.
func (b BackEnd) As(command string) BackEnd {
	b.Command = command
	return b
}

// A Use is the first place at which a problem uses a feature.
type Use struct {
	Feature Feature
	Key     string // for Fault
	Name    string // of the state that has it, if one does
}

// Features lists the features that the problem uses, each once.
func (p *Problem) Features() []Use {
	var uses []Use
	has := func(f Feature) bool { return slices.ContainsFunc(uses, func(u Use) bool { return u.Feature == f }) }
	add := func(used bool, f Feature, key, name string) {
		if used && !has(f) {
			uses = append(uses, Use{f, key, name})
		}
	}
	for _, r := range p.Regimes {
		add(true, HasRegime, "states."+r.Var.Name, r.Var.Name)
		add(r.Unbounded(), HasOpenInteger, "states."+r.Var.Name, r.Var.Name)
	}
	for _, m := range p.Moves() {
		add(true, [...]Feature{AtRate: HasJump, AtWill: HasImpulse, OnDates: HasEvent, EachStep: HasPeriods}[m.Trigger], m.Key, "")
		add(m.Trigger == AtRate && p.Steered(m), HasSteeredJump, m.Key, "")
		add(m.Trigger == OnDates && len(m.Choose) > 0, HasEventChoice, m.Key, "")
	}
	add(slices.ContainsFunc(p.Dates, func(d Date) bool { return len(d.Events) > 1 }), HasSharedDate, "events", "")
	for _, a := range p.Actions {
		add(a.Integer, HasInteger, "actions."+a.Vars[0].Name, "")
	}
	add(len(p.Unknowns) > 0, HasUnknown, "equilibrium", "")
	add(p.Until > 0, HasTransition, "transition", "")
	add(p.Average, HasAverage, "average", "")
	add(p.Recursion != nil, HasRecursion, "running", "")
	add(p.Horizon > 0, HasHorizon, "horizon", "")
	add(p.Stop != nil, HasStop, "stop", "")
	add(len(p.States) == 0, HasNoStates, "", "")
	add(p.Inside != nil, HasInside, "inside", "")
	add(p.Wall != nil, HasWall, "wall", "")
	add(p.Opposed(), HasOpponent, "opponent.actions", "")
	add(p.OpponentStop != nil, HasOpponentStop, "opponent.stop", "")
	for _, name := range p.StateNames {
		if first := name.First - len(p.Regimes); first >= 0 {
			for _, s := range p.States[first:][:name.Size] {
				for _, end := range s.Ends {
					add(true, boundaryFeatures[end.Kind], "states."+name.Name, name.Name)
				}
			}
		}
	}
	ends := slices.ContainsFunc([]Feature{HasHorizon, HasStop, HasOpponentStop, HasInside, HasExit, HasAverage}, has) || p.EndsByMove()
	add(len(p.StateNames) > 0 && !ends && p.Discount.Is(0), HasNoEnd, "discount", "")
	return uses
}

// Supports reports whether the back end takes the problem.
func (b BackEnd) Supports(p *Problem) bool {
	_, reason := b.objection(p)
	return reason == ""
}

// Check returns nil if the back end takes the problem. Otherwise the fault names the first thing that it does not take,
// and a command that takes the whole problem or, if there is none, what each of the others objects to.
func (b BackEnd) Check(p *Problem) error {
	key, reason := b.objection(p)
	if reason == "" {
		return nil
	}
	others := ""
	for _, other := range solvers {
		_, objection := other.objection(p)
		if objection == "" {
			return p.Fault(key, "%s; use `lehr %s`", reason, other.Command)
		}
		if other.Command != b.Command {
			others += "; " + objection
		}
	}
	return p.Fault(key, "no method takes this model: %s%s", reason, others)
}

// objection returns why the back end refuses the problem, with the key to blame. The reason is empty if it does not.
func (b BackEnd) objection(p *Problem) (key, reason string) {
	if b.MaxStates > 0 && len(p.States) > b.MaxStates {
		return "states", fmt.Sprintf("%s takes at most %d continuous states, and the model has %d",
			b.Command, b.MaxStates, len(p.States))
	}
	for _, u := range p.Features() {
		if slices.Contains(b.Features, u.Feature) {
			continue
		}
		reason = fmt.Sprintf("%s does not take %s", b.Command, u.Feature)
		if u.Name != "" {
			reason += fmt.Sprintf(", and %s needs that", u.Name)
		}
		return u.Key, reason
	}
	return "", ""
}
