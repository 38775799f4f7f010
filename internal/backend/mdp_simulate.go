package backend

import (
	"cmp"
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/vec"
)

// mostMDPMoments bounds the rows of an MDP's sample paths, as does the memory, of which a row takes momentBytes while its
// columns grow and are saved. Each path is cut at its share of them.
const mostMDPMoments, momentBytes = 5_000_000, 200

// pathKey returns the key of a probe's first path.
func pathKey(seed uint64, probe int) uint64 { return vec.Mix(vec.Mix(seed) + uint64(probe)) }

// Simulate draws paths of the chain under the policy.
func (a *MDPSolution) Simulate(j *Job, o SimulateOptions) (*Simulation, error) {
	starts, err := a.Of.LocateAll(j.At)
	if err != nil {
		return nil, err
	}
	simulator, err := a.simulator(j)
	if err != nil {
		return nil, j.Unanswered(err)
	}
	result := &Simulation{}
	for probe, start := range starts {
		if value := a.Value[start]; math.IsInf(value, 0) { // no sample could show that, and there is no policy to follow
			result.Probes = append(result.Probes, Estimate{At: a.Of.PointAt(start), Value: value})
			continue
		}
		j.Progress(fmt.Sprintf("paths from state %q", a.MDP.StateLabel(start)))
		bias := 0.0
		if a.MDP.Average {
			bias = a.chooseWindow(j, o, simulator, probe, start, result)
		}
		mean, stdErr, done, err := simulator.Mean(j.Ctx, j.Pool, start, o.Paths, pathKey(j.Seed, probe))
		if err != nil {
			result.Reason = shortfall.Ended(j.Ctx)
			result.Short = fmt.Sprintf("from state %q, only %d paths were run: %v", a.MDP.StateLabel(start), done, err)
		}
		if done >= 2 {
			result.Probes = append(result.Probes, Estimate{At: a.Of.PointAt(start), Value: mean, StdErr: stdErr, Bias: bias, Paths: done})
		} else if probe == 0 {
			return nil, fmt.Errorf("no estimate from state %q: %w", a.MDP.StateLabel(start), err)
		}
		if err != nil {
			break
		}
	}
	if o.Sample > 0 {
		result.Samples = a.samples(j, simulator, starts, o.Sample)
	}
	return result, nil
}

func (a *MDPSolution) simulator(j *Job) (*mdp.Simulator, error) {
	policy := *a.Result
	if policy.MDP = a.Of.priced(a.tau, a.Shannon); a.MDP.Horizon == 0 {
		return mdp.NewSimulator(&policy, a.tau), nil
	}
	time := j.Period(a.Time)
	if err := a.Of.CheckPlan(j, "simulate", time, mdp.PeriodBytes(a.MDP, a.tau > 0)); err != nil {
		return nil, err
	}
	plan, err := a.Plan(j.Ctx, j.Pool, time, a.MDP.Horizon, false)
	return mdp.NewPlanSimulator(policy.MDP, plan, a.tau), err
}

// defaultWindowBias is the share of a long-run average that its bias is kept under, if none is given.
const defaultWindowBias = 1e-3

// chooseWindow sets the length of the paths from a start, and returns their bias.
func (a *MDPSolution) chooseWindow(j *Job, o SimulateOptions, simulator *mdp.Simulator, probe, start int, result *Simulation) float64 {
	bias, met, err := simulator.ChooseWindow(j.Ctx, j.Pool, start, o.Paths, pathKey(j.Seed, probe), cmp.Or(o.Bias, defaultWindowBias))
	if !met && err == nil && result.Short == "" { // the paths themselves report an error
		result.Reason = shortfall.Work
		result.Short = fmt.Sprintf("from state %q the process mixes too slowly for the longest paths, which leave a bias of up to %.2g",
			a.MDP.StateLabel(start), bias)
	}
	return bias
}

func (a *MDPSolution) samples(j *Job, simulator *mdp.Simulator, starts []int, each int) []data.Array {
	var probes, paths, times []int
	var states, actions []string
	var weights, paid []float64
	most := int(min(mostMDPMoments, (j.Memory-mdp.Bytes(a.MDP, false))/momentBytes))
	for probe, start := range starts {
		for path := range each {
			t := 0
			// A sample that the time limit cuts short is still a sample.
			_, _ = simulator.Path(j.Ctx, start, pathKey(j.Seed, probe)+uint64(path), func(at mdp.Moment) bool {
				action := ""
				if at.Pair >= 0 {
					action = a.MDP.ActionLabel(int(at.Pair))
				}
				probes, paths, times = append(probes, probe+1), append(paths, path+1), append(times, j.Period(a.Time)+t)
				states, actions = append(states, a.MDP.StateLabel(int(at.State))), append(actions, action)
				weights, paid = append(weights, at.Weight), append(paid, at.Paid)
				t++
				return t < most/(each*len(starts))
			})
		}
	}
	total := "reward"
	if a.MDP.Minimize {
		total = "cost"
	}
	return []data.Array{
		{Name: "probe", Values: probes}, {Name: "path", Values: paths}, {Name: "t", Values: times},
		{Name: "state", Values: states}, {Name: "action", Values: actions},
		{Name: "discount", Values: weights}, {Name: total, Values: paid},
	}
}
