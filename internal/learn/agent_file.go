package learn

import (
	"errors"
	"math/rand/v2"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/par"
)

// A SavedAgent is what an Agent needs to answer, beside its environment's states and actions. It is saved as JSON.
type SavedAgent struct {
	Critic                      Design
	Inputs                      []Input // of the actor
	CriticWeights, ActorWeights []float64
}

// Saved returns the agent in that form.
func (a *Agent) Saved() SavedAgent {
	return SavedAgent{a.critic.design, a.critic.inputs, a.critic.net.Weights, a.critic.actor.net.Weights}
}

// Agent returns the agent, for an environment of which only the states and the actions matter.
func (s SavedAgent) Agent(e Environment) (*Agent, error) {
	p := e.emptyProblem()
	if _, err := newField(p, s.Critic, s.CriticWeights); err != nil {
		return nil, err
	}
	rng := rand.New(rand.NewPCG(0, environmentStream))
	actor := newActor(p, [][]float64{make([]float64, e.States+1)}, rng)
	if len(s.Inputs) != len(actor.inputs) || len(s.ActorWeights) != len(actor.net.Weights) {
		return nil, errors.New("the actor does not suit the states and the actions")
	}
	actor.inputs, actor.net.Weights = s.Inputs, s.ActorWeights
	critic := newMartingale(p, s.Critic, s.CriticWeights, &blackBox{}, &optimizer{actor: actor}, &nn.Squares{Pool: par.New(1)}, 0)
	return &Agent{critic: critic}, nil
}
