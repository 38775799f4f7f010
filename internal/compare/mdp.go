package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/flow"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/vec"
)

const (
	sumSlack     = 1e-6  // by which a state's probabilities may miss 1, as decimals in a file do
	optimumShare = 1e-10 // the gap of the optimum and of the policy, as a share of the value
	criticTol    = 1e-11 // of the linear solves for the occupancy

	// A loss is located only if it exceeds this many times the error, plus rounding at this share of the value.
	noiseErrors, roundingShare = 10, 1e-12

	// A regret below this share of the value is its rounding, which a long stay would multiply into a loss.
	regretRounding = 0x1p-50
)

// OnMDP compares with the optimum a policy that is given by one file, or by its probability of each pair.
func OnMDP(j *backend.Job, p *backend.MDP, files []string, probabilities []float64) (*Result, error) {
	st, err := backend.NewSetup(j, p, "compare", backend.Start{})
	if err != nil {
		return nil, err
	}
	weights, err := weightsOf(p.MDP, files, probabilities)
	if err != nil {
		return nil, err
	}
	c := new(Result)
	return c, j.Unanswered(c.onChain(p, st, weights))
}

// weightsOf returns the policy's probability of each pair.
func weightsOf(m *data.MDP, files []string, probabilities []float64) (weights []float64, err error) {
	switch {
	case len(files) == 1 && probabilities == nil:
		if weights, err = m.ReadPolicy(files[0]); err != nil {
			return nil, err
		}
	case len(files) == 0 && len(probabilities) == len(m.Action):
		weights = slices.Clone(probabilities)
	case probabilities != nil:
		return nil, fault.New("Probabilities needs one number for each of the MDP's %d pairs, and no Policy beside it", len(m.Action))
	default:
		return nil, fault.New("for an MDP, CompareOptions.Policy is one CSV file " +
			"with the columns state, action and optionally probability")
	}
	for s := range m.Size() {
		if own := weights[m.First[s]:m.First[s+1]]; len(own) > 0 && !(math.Abs(floats.Sum(own)-1) <= sumSlack && floats.Min(own) >= 0) {
			return nil, fault.New("the policy's probabilities at state %q must not be negative, and must add up to 1", m.StateLabel(s))
		}
	}
	return weights, nil
}

func (c *Result) onChain(m *backend.MDP, st *backend.Setup, weights []float64) error {
	ctx, sign := st.Ctx, st.Sign
	on, s := backend.ChainOf(st.Backend)
	goal := chain.Goal{Gap: st.Gap, Share: optimumShare}
	time := st.Period(0)
	if m.Horizon > 0 {
		const sliceBytes = 24
		if err := m.CheckPlan(st.Job, "compare", time, sliceBytes+8*int64(m.Size())); err != nil {
			return err
		}
	}
	optimal, solved, err := backend.Optimum(ctx, on, goal, time)
	if err != nil {
		return err
	}
	value, followed, err := on.PolicyValue(ctx, weights, goal, time)
	if err != nil {
		return err
	}
	floats.Scale(sign, value)
	best, mass := floats.ScaleTo(on.Start(), sign, optimal.Value), s.Mass()
	behind, err := excessCost(on, value, best, mass)
	if err != nil {
		return err
	}
	c.setError(solved.Gap+followed.Gap, max(st.Gap, st.Tol*s.Size(mdp.Finite(value))))
	critic := flow.NewCritic(on, criticTol)
	p := critic.Reference(1, make([]float64, len(weights)))
	vec.Log(p.Logits, weights)
	var occupancy, loss []float64
	switch {
	case m.Average:
		occupancy, loss, err = averageLoss(ctx, on, weights, best, optimal.Relative, mass)
	case m.Horizon > 0:
		occupancy, loss, err = horizonLoss(ctx, on, weights, mass, time)
	default:
		occupancy, loss, err = lossByState(ctx, critic, p, mdp.Finite(best), mass)
	}
	if err != nil {
		return err
	}
	if len(st.Probes) == 0 {
		err := st.ProbeWorst(func(context.Context, backend.Discretization) (_, _ []float64, _ error) { return value, behind, nil })
		if err != nil {
			return err
		}
	}
	own, ideal := backend.PairField(on.Result(p, p.Field).Choice), backend.PairField(optimal.Choice)
	c.Own, c.Best = probesOf(m, st, s, value, own), probesOf(m, st, s, best, ideal)
	c.Points, c.MeanLoss, c.Atlas = st.Shape(nil), max(floats.Dot(mass, behind), 0), st.Atlas(nil)
	noise := noiseErrors*(solved.Gap+followed.Gap) + roundingShare*s.Size(mdp.Finite(value))
	hidden := regretRounding * vec.Largest(mdp.Finite(best)) * floats.Sum(occupancy)
	if m.Average {
		hidden = math.Inf(1) // the relative values may be of any size
	}
	if !(min(hidden, math.Abs(floats.Sum(loss)-c.MeanLoss)) <= noise+leastShare*c.MeanLoss) {
		c.Reason = cmp.Or(c.Reason, shortfall.Rounding)
		c.Short = cmp.Or(c.Short, "the values are right, but the policy takes so long to end or to mix that rounding hides where it loses")
	} else {
		c.locate(loss, noise, func(state int) (from, to backend.Point) { return s.Point(state), s.Point(state) })
	}
	c.Atlas.Add("value", sign, value)
	c.Atlas.Add("optimum", sign, best)
	c.Atlas.Add("action_action", 1, own)
	c.Atlas.Add("optimal_action_action", 1, ideal)
	c.Atlas.Add("occupancy", 1, occupancy)
	c.Atlas.Add("loss", 1, loss)
	return nil
}

// setError records the error of the values, and whether it is more than is allowed.
func (c *Result) setError(gap, allowed float64) {
	if c.Error = backend.Finite(gap); c.Error == nil {
		c.Reason, c.Short = shortfall.Unproven, backend.UnknownMDPError
	} else if gap > allowed && allowed > 0 {
		c.Reason = shortfall.Rounding
		c.Short = fmt.Sprintf("rounding keeps the error at %.2g, above the %.2g wanted", gap, allowed)
	}
}

// excessCost returns value less best, or 0 where either is infinite. It takes the states whose optimum is infinite out of
// the starting law, and refuses a policy whose own value is infinite at another start.
func excessCost(on *mdp.Chain, value, best, mass []float64) ([]float64, error) {
	excess := on.Start()
	for s := range excess {
		switch {
		case math.IsInf(best[s], 0):
			mass[s] = 0
		case !math.IsInf(value[s], 0):
			excess[s] = value[s] - best[s]
		case mass[s] > 0:
			return nil, fault.New("the value of the policy is not finite at %s: from there it may never end, "+
				"and nothing is discounted", on.Describe(s))
		}
	}
	if total := floats.Sum(mass); total > 0 {
		floats.Scale(1/total, mass)
	}
	return excess, nil
}

// lossByState returns the occupancy of a policy from a starting law, and the summands of (32).
func lossByState(ctx context.Context, critic *flow.Critic, p chain.Policy, best, mass []float64,
) (occupancy, loss []float64, err error) {
	if _, _, err = critic.Improve(p, chain.Averages{Residual: critic.Start()}); err != nil {
		return nil, nil, err
	}
	if occupancy, err = critic.Occupancy(ctx, mass); err != nil {
		return nil, nil, err
	}
	loss, err = critic.Regret(p, 0, best)
	for s, regret := range loss {
		if loss[s] = 0; math.Abs(regret) > regretRounding*math.Abs(best[s]) {
			loss[s] = regret * occupancy[s]
		}
	}
	return occupancy, loss, err
}

func probesOf(p *backend.MDP, st *backend.Setup, s backend.Discretization, cost, pairs []float64) (probes []backend.Probe) {
	states, _ := p.LocateAll(st.Probes) // the setup has checked them
	actions := [][]float64{s.Read(pairs, grid.Free)}
	for i, x := range s.Read(cost, grid.Pays) {
		probes = append(probes, backend.Probe{At: p.PointAt(states[i]), Value: st.Sign*x + 0, Action: st.Action(actions, i)})
	}
	return probes
}
