package lehr

import (
	"context"

	"github.com/lehr-solver/lehr/internal/anneal"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
)

// AssessOptions are those of Assess. There must be a probe, unless the problem is static. Gap and Means do not apply.
type AssessOptions struct {
	Options

	// Policy is Z, the policy's log-density against μ, written as Start.Initial is. Logits gives an MDP's by pair instead.
	Policy string
	Logits []float64

	// Direction and TauRate are the changes of Z and of Tau along which to differentiate. A nil Direction is 0.
	// It gets the states and the actions in the model's order, or for an MDP the numbers of the state and of the pair.
	Direction func(state, action []float64) float64
	TauRate   float64
}

// An Assessment is the answer of Assess. Values are in the model's own sign.
type Assessment struct {
	Probes []AssessedProbe
	Points []int
	Error  *float64 // as in a Trajectory
	Short  string   // as in a Solution
	Reason Reason   // the kind of Short

	// Atlas maps "regularized", and "occupancy": the discounted time that the process spends at each state, when it starts
	// from the probes in equal shares. On a grid that is a density.
	Atlas *Atlas
}

// An AssessedProbe is a policy at one point.
type AssessedProbe struct {
	At          Point
	Value       float64 // v₀
	Regularized float64 // v_τ
	Derivative  float64 // of Regularized along Direction and TauRate, by Proposition 3.9

	// Law is the policy at the nearest running node. Variation is the first variation of v_τ there, or q-function, at each
	// of its atoms: Lᵃv + f + τ ln dπ/dμ for a cost, and with -τ for a reward.
	Law       ActionLaw
	Variation []float64
}

// Assess evaluates one Gibbs policy: its value, its occupancy, its first variation and a directional derivative.
func Assess(ctx context.Context, p *Problem, o AssessOptions) (*Assessment, error) {
	j, err := o.begin(ctx, p.inner)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	st, err := backend.NewSetup(j, p.inner, "Assess", backend.Start{Initial: o.Policy, Logits: o.Logits})
	if err != nil {
		return nil, err
	}
	if len(st.Probes) == 0 {
		return nil, fault.New("Assess needs at least one point in At")
	}
	a, err := anneal.Assess(st, anneal.Direction{Z: o.Direction, Tau: o.TauRate})
	if err != nil {
		return nil, err
	}
	probes := each(a.Probes, func(p anneal.AssessedProbe) AssessedProbe {
		return AssessedProbe{p.At, p.Value, p.Regularized, p.Derivative, ActionLaw(p.Law), p.Variation}
	})
	return &Assessment{Probes: probes, Points: a.Points, Error: a.Error, Short: a.Short, Reason: a.Reason, Atlas: atlasOf(a.Atlas)}, nil
}
