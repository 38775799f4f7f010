package lehr

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/learn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/result"
)

// An Environment is a control problem that has a simulator and no equations. Its discounted cost is minimized.
// Its functions are called from one goroutine at a time, and must not keep their arguments.
type Environment struct {
	States  int         // the length of a state; put the time in it if that matters
	Noises  int         // the random numbers that one step needs
	Actions []ActionSet // one for each element of an action

	// Start draws a starting state.
	Start func(rng *rand.Rand, state []float64)

	// Step moves from state to next, which begins as a copy of it. All its chance must come from noise, which holds independent
	// standard normal numbers, since the critic tries several actions and noises from one state. It returns the step's cost,
	// and the factor that discounts all later costs: 0 if the episode ends here.
	Step func(next, state, action, noise []float64) (cost, factor float64)
}

// An ActionSet is the finite set Values, or without those the interval from Lo to Hi, whose ends may be infinite.
// Entropy is measured against the uniform distribution on it.
type ActionSet struct {
	Values []float64
	Lo, Hi float64
}

// An Agent is a policy that was trained in an Environment, with its critic. It is safe for concurrent use.
type Agent struct {
	// Cost is the policy's mean discounted cost from Start, with Tau·KL for each step, measured on fresh paths.
	// Nothing here says how far that is from the optimum.
	Cost, Stderr float64

	Error      float64 // the root mean square of what those paths cost beyond Value at their starts, noise included
	Iterations int

	saved savedAgent
	agent *learn.Agent
}

// A savedAgent is what the file of an Agent holds beside its summary. Lo and Hi may be infinite, so they are spelled out.
type savedAgent struct {
	States int
	Values [][]float64
	Ends   [][2]string
	learn.SavedAgent
}

// Save writes the agent to a .npz file, which LoadAgent reads without the environment.
func (a *Agent) Save(path string) error {
	return result.Save(path, "agent", a, func() ([]data.Array, error) {
		array, err := result.JSON("agent", a.saved)
		return []data.Array{array}, err
	}, func() ([]data.Array, error) { return nil, fault.New("%s: an agent is saved as .npz", path) })
}

// LoadAgent reads what Agent.Save wrote.
func LoadAgent(path string) (*Agent, error) {
	f, err := result.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.Kind != "agent" {
		return nil, f.Fault("this is a result of %s, and not an agent", f.Kind)
	}
	a := new(Agent)
	if err := cmp.Or(f.Decode("summary", a), f.Decode("agent", &a.saved)); err != nil {
		return nil, err
	}
	e := Environment{States: a.saved.States}
	for k, ends := range a.saved.Ends[:min(len(a.saved.Ends), len(a.saved.Values))] {
		lo, _ := strconv.ParseFloat(ends[0], 64) // ends that make no range are refused below
		hi, _ := strconv.ParseFloat(ends[1], 64)
		e.Actions = append(e.Actions, ActionSet{a.saved.Values[k], lo, hi})
	}
	inner, err := e.compile(false)
	if err == nil {
		a.agent, err = a.saved.Agent(inner)
	}
	if err != nil {
		return nil, f.Damaged("%v", err)
	}
	return a, nil
}

// LearnEnvironment trains an actor against the critic on paths, until Seconds or Iterations run out. The default Method is
// "mirror". With no equation there is no distance from the optimum to stop on, so Tol and At are refused.
func LearnEnvironment(ctx context.Context, e Environment, o LearnOptions) (*Agent, error) {
	if o.Critic = cmp.Or(o.Critic, "paths"); o.Critic != "paths" || o.Tol != 0 || len(o.At) > 0 {
		return nil, fault.New(`an environment takes only the critic "paths", and neither Tol nor At`)
	}
	if e.Start == nil || e.Step == nil {
		return nil, fault.New("an environment needs Start and Step")
	}
	inner, err := e.compile(o.Tau > 0)
	if err != nil {
		return nil, err
	}
	j, settings, err := o.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	a, err := learn.Train(j.Ctx, inner, settings)
	if err != nil {
		return nil, err
	}
	saved := savedAgent{States: e.States, SavedAgent: a.Saved()}
	for _, set := range e.Actions {
		saved.Values, saved.Ends = append(saved.Values, slices.Clone(set.Values)), append(saved.Ends, [2]string{fmt.Sprint(set.Lo), fmt.Sprint(set.Hi)})
	}
	return &Agent{a.Cost, a.Stderr, a.Error, a.Iterations, saved, a}, nil
}

func (e Environment) compile(soft bool) (learn.Environment, error) {
	inner := learn.Environment{States: e.States, Noises: e.Noises, Graph: expr.NewGraph(), Start: e.Start, Step: e.Step}
	if e.States < 1 || e.States > problem.MaxNetworkStates || e.Noises < 0 {
		return inner, fault.New("an environment needs 1 to %d States, and Noises of 0 or more", problem.MaxNetworkStates)
	}
	for i, set := range e.Actions {
		a := gibbs.Action{Kind: gibbs.Interval, Lo: inner.Graph.Const(set.Lo), Hi: inner.Graph.Const(set.Hi)}
		switch n := len(set.Values); {
		case n > 0:
			uniform := slices.Repeat([]float64{1 / float64(n)}, n)
			a = gibbs.Action{Kind: gibbs.Finite, Values: slices.Clone(set.Values), Weights: uniform}
		case !(set.Lo < set.Hi):
			return inner, fault.New("Actions[%d] needs Values, or Lo below Hi", i)
		case soft && math.IsInf(set.Hi-set.Lo, 0):
			return inner, fault.New("Actions[%d] is unbounded, so it has no uniform distribution: Tau must be 0", i)
		}
		inner.Actions = append(inner.Actions, a)
	}
	return inner, nil
}

// Eval returns the critic's value at a state, and the actor's action without its exploration.
func (a *Agent) Eval(state []float64) (value float64, action []float64, err error) {
	if len(state) != a.saved.States {
		return 0, nil, fault.New("a state has %d elements, but this one has %d", a.saved.States, len(state))
	}
	return a.agent.Value(state), a.agent.Action(state), nil
}
