package lehr

import (
	"cmp"
	"context"
	"errors"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/compare"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/problem"
)

// CompareOptions are those of Compare. Means do not apply.
type CompareOptions struct {
	Options

	// Policy holds a rule such as "u=-x" for each action of a model. It may also have one for a choice of an impulse or an event.
	// All else, such as when to stop or to make an impulse, is done as suits the policy best. For an MDP it is the path of one CSV file, with the columns state, action and optionally probability.
	Policy []string

	// Probabilities gives an MDP's policy by pair, in place of a file.
	Probabilities []float64

	// Optimum is a learned solution whose Problem is the one compared in. With one, or with too many states for a grid,
	// values are fitted as by Learn, each in at most Iterations if that is set; there is then no Atlas and no Regions, but there are Profiles.
	Optimum    *Solution
	Iterations int
}

// A Comparison sets a policy beside the optimal one. Values are in the model's own sign, and losses are positive.
type Comparison struct {
	Policy  []string        `json:"policy,omitempty"`
	Tau     float64         `json:"tau"`
	Entropy string          `json:"entropy,omitempty"` // as in a Solution
	Time    *float64        `json:"time,omitempty"`
	Points  []int           `json:"points"`
	Error   *float64        `json:"error"` // estimated, of the values at the probes; nil on a fixed grid
	Probes  []ComparedProbe `json:"probes"`

	// MeanLoss is the loss from the starting law at time 0: the probes in equal shares, or without any the model's start,
	// or else all states evenly. It leaves out states whose optimum is infinite.
	// Regions are where most of it arises, worst first.
	MeanLoss float64  `json:"mean_loss"`
	Regions  []Region `json:"regions"`

	// Profiles map the loss of a comparison by networks, along the few states that tell most about it.
	Profiles []Profile `json:"profiles,omitempty"`

	Seconds float64 `json:"seconds"`
	Short   string  `json:"short,omitempty"`  // as in a Solution
	Reason  Reason  `json:"reason,omitempty"` // the kind of Short

	// Atlas maps "value" and "optimum" at time 0, with "action_NAME" of the policy and "optimal_action_NAME".
	// "occupancy" is the discounted time that the policy spends at each state, from the starting law, and "loss" is that
	// times the rate at which it loses there. On a grid those two are densities. By (32), "loss" adds up to MeanLoss.
	// A model with a wall, an opponent, impulses, events, a long-run average, recursive utility or a horizon in periods has neither.
	Atlas *Atlas `json:"-"`

	problem *Problem
}

// Problem returns the problem in which the policy was compared.
func (c *Comparison) Problem() *Problem { return c.problem }

// A ComparedProbe is a policy and the optimal one at one point.
type ComparedProbe struct {
	At            Point   `json:"at"`
	Value         float64 `json:"value"`   // v₀ of the policy
	Optimum       float64 `json:"optimum"` // v*₀
	Loss          float64 `json:"loss"`
	Action        Point   `json:"action,omitempty"`
	OptimalAction Point   `json:"optimal_action,omitempty"`

	RegularizedOptimum *float64 `json:"regularized_optimum,omitempty"` // v*_τ, if Tau is positive
}

// A Region is a box of states, or one state of an MDP, and the share of the loss that arises there.
type Region struct {
	From  Point   `json:"from"`
	To    Point   `json:"to"`
	Share float64 `json:"share"`
}

// A Profile divides the mean loss, and the discounted time that the policy spends, among the bins between some Edges of one
// state. Both come from simulated paths. The loss is that of the running actions, and not of when or where the process ends.
type Profile struct {
	State     string    `json:"state"`
	Edges     []float64 `json:"edges"`
	Loss      []float64 `json:"loss"`
	Occupancy []float64 `json:"occupancy"`
}

// Compare finds the value of the user's own policy, what it loses against the optimum, and in which states.
// With neither probes nor a start, it reports the point where the policy loses most.
func Compare(ctx context.Context, p *Problem, o CompareOptions) (*Comparison, error) {
	if o.Optimum != nil && o.Optimum.problem != p {
		return nil, fault.New("Optimum is a solution of another Problem")
	}
	c := &Comparison{Policy: o.Policy, Tau: o.Tau, Time: o.Time, Regions: []Region{}, problem: p}
	var err error
	switch p := p.inner.(type) {
	case *backend.MDP:
		err = c.fill(ctx, o.Options, mdp.Sign(p.MDP), func(j *backend.Job) (*compare.Result, error) {
			return compare.OnMDP(j, p, o.Policy, o.Probabilities)
		})
	case *backend.Model:
		err = c.inModel(ctx, p, o)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// inModel compares on a grid, or else by learned values.
func (c *Comparison) inModel(ctx context.Context, d *backend.Model, o CompareOptions) error {
	if o.Probabilities != nil {
		return fault.New("Probabilities are for an MDP; a model's policy is a rule for each action")
	}
	if len(d.Unknowns) > 0 || d.Until > 0 {
		return fault.New("compare holds prices fixed: give each unknown with Input.Set, or compare in the result of a stationary equilibrium")
	}
	twin, err := d.WithPolicy("CompareOptions.Policy", o.Policy)
	if err == nil && o.Tau > 0 {
		err = d.CheckSoft()
	}
	if err != nil {
		return err
	}
	if o.Optimum.field() != nil || !problem.Grid.Supports(d.Problem) {
		return c.byNetworks(ctx, d, twin, o)
	}
	run := compare.OnGrid
	if !compare.MapsLoss(d.Problem) {
		run = compare.BySolving
	}
	return c.fill(ctx, o.Options, d.Sign, func(j *backend.Job) (*compare.Result, error) { return run(j, d, twin) })
}

// fill runs a comparison without entropy, and then adds the regularized optimum if Tau asks for it.
func (c *Comparison) fill(ctx context.Context, o Options, sign float64, run func(*backend.Job) (*compare.Result, error)) error {
	j, err := o.begin(ctx, c.problem.inner)
	if err != nil {
		return err
	}
	defer j.Cancel()
	if option := j.Inquires(); option != "" {
		return fault.New("%s is for solve, and not for compare", option)
	}
	j.Tau, c.Entropy = 0, j.Entropy()
	whole := j.Ctx
	if o.Tau > 0 {
		const comparingShare = 2.0 / 3 // of the time: two solves of the three
		var cancel context.CancelFunc
		j.Ctx, cancel = j.Share(whole, comparingShare)
		defer cancel()
	}
	found, err := run(j)
	if err != nil {
		return err
	}
	c.pair(sign, found.Own, found.Best)
	c.Points, c.Error, c.MeanLoss, c.Atlas = found.Points, found.Error, found.MeanLoss, atlasOf(found.Atlas)
	c.Short, c.Reason = found.Short, found.Reason
	for _, r := range found.Regions {
		c.Regions = append(c.Regions, Region(r))
	}
	if o.Tau > 0 {
		err = c.regularize(whole, o)
	}
	c.Seconds = j.Elapsed()
	return err
}

// regularize adds v*_τ to the probes.
func (c *Comparison) regularize(ctx context.Context, o Options) error {
	o.At = nil
	for _, p := range c.Probes {
		o.At = append(o.At, p.At)
	}
	s, err := Solve(ctx, c.problem, o)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.Short = cmp.Or(c.Short, "the time limit was reached before the regularized optimum was found")
		c.Reason = cmp.Or(c.Reason, ReasonTime)
		return nil
	} else if err != nil {
		return err
	}
	for i, p := range s.Probes {
		c.Probes[i].RegularizedOptimum = backend.Finite(p.Value)
	}
	c.Short, c.Reason = cmp.Or(c.Short, s.Short), cmp.Or(c.Reason, s.Reason)
	if c.Error != nil && s.Error != nil {
		*c.Error = max(*c.Error, *s.Error)
	}
	return nil
}

// pair sets the probes from those of the policy and of the optimum.
func (c *Comparison) pair(sign float64, own, best []backend.Probe) {
	for i, p := range own {
		loss := 0.0
		if p.Value != best[i].Value { // both may be infinite
			loss = max(sign*(p.Value-best[i].Value), 0)
		}
		c.Probes = append(c.Probes, ComparedProbe{
			At: p.At, Value: p.Value, Optimum: best[i].Value, Loss: loss,
			Action: p.Action, OptimalAction: best[i].Action,
		})
	}
}
