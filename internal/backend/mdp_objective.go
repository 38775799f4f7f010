package backend

import (
	"context"
	"math"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/par"
)

// withObjective checks an MDP's factor, average and horizon. It returns m, or a copy with the factor that those imply.
func withObjective(m *data.MDP) (*data.MDP, error) {
	file, given := fault.Position{File: m.Name}, !math.IsNaN(m.Factor)
	switch {
	case m.Horizon < 0:
		return nil, fault.At(file, "Input.Horizon must be a positive number of steps, but is %d", m.Horizon)
	case m.Average && m.Horizon > 0:
		return nil, fault.At(file, "Input.Average and Input.Horizon are two objectives; give one of them")
	case m.Average && given && m.Factor != 0 && m.Factor != 1:
		return nil, fault.At(file, "Input.Average takes no discount factor, but that is %v", m.Factor)
	case m.Average && m.Factor != 1 || m.Horizon > 0 && !given:
		undiscounted := *m
		undiscounted.Factor = 1
		return &undiscounted, nil
	case !given:
		return nil, fault.At(file, "the discount factor has no default; give it with Input.Factor, such as 0.95 or 1, "+
			"or else give Input.Average or Input.Horizon")
	case m.Factor < 0 || m.Factor > 1:
		return nil, fault.At(file, "the discount factor must be from 0 to 1, but is %v", m.Factor)
	}
	return m, nil
}

// CheckTime refuses a time at which a problem cannot be read. The time may be nil.
func CheckTime(p Problem, time *float64, statistics bool) error {
	switch m, isMDP := p.(*MDP); {
	case time == nil:
	case !isMDP && statistics:
	case !isMDP:
		return errProbesHaveTime
	case m.Horizon == 0:
		return fault.New("Options.Time needs Input.Horizon; without one, an MDP's answer is the same at all times")
	case !(*time >= 0 && *time <= float64(m.Horizon)) || *time != math.Trunc(*time):
		return fault.New("Options.Time must be a whole number from 0 to the horizon %d, but is %v", m.Horizon, *time)
	}
	return nil
}

// Period returns the job's time as a period of an MDP, or else the given one.
func (o *Options) Period(otherwise int) int {
	if o.Time == nil {
		return otherwise
	}
	return int(*o.Time)
}

// checkDescent refuses what mirror descent is not defined for here.
func (p *MDP) checkDescent(j *Job, job string) error {
	for _, option := range []struct {
		name  string
		given bool
	}{{"Input.Average", p.Average}, {"Input.Horizon", p.Horizon > 0}, {"Options.Entropy shannon", j.Shannon}} {
		if option.given {
			return fault.New("%s does not take %s; it follows the discounted value, with relative entropy", job, option.name)
		}
	}
	return nil
}

// priced returns the MDP whose amounts include what Shannon's entropy adds to the relative one.
func (p *MDP) priced(tau float64, shannon bool) *data.MDP {
	if shannon && tau > 0 {
		return mdp.WithShannon(p.MDP, tau)
	}
	return p.MDP
}

// Optimum solves a chain for its MDP's objective. The time counts only with a horizon.
func Optimum(ctx context.Context, c *mdp.Chain, goal chain.Goal, time int) (*mdp.Result, chain.Outcome, error) {
	switch {
	case c.Average:
		return c.SolveAverage(ctx, goal)
	case c.Horizon > 0:
		return c.Backward(ctx, goal, time, nil)
	}
	return c.Solve(ctx, goal)
}

// Plan solves an MDP with a horizon again, and keeps the periods from one time up to another. A solution holds only one period,
// so that its memory does not grow with the horizon.
func (a *MDPSolution) Plan(ctx context.Context, pool *par.Pool, from, to int, values bool) ([]mdp.Result, error) {
	return mdp.New(a.Of.priced(a.tau, a.Shannon), pool).Plan(ctx, a.tau, from, to, values)
}

// CheckPlan refuses a job that would keep so many bytes for each period from a time on, beyond its memory.
func (p *MDP) CheckPlan(j *Job, job string, time int, each int64) error {
	if need := float64(mdp.Bytes(p.MDP, true)) + float64(each)*float64(p.Horizon-time); need > float64(j.Memory) {
		return fault.OverMemory(fault.New("%s keeps each of %d periods, and needs about %.0f MB, but Options.Memory allows %d MB",
			job, p.Horizon-time, need/1e6+1, j.Memory/1e6))
	}
	return nil
}
