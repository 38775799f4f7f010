package backend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/vec"
)

// An MDP is a finite MDP that has been checked.
type MDP struct {
	*data.MDP
	finder func() func(label string) int // built when a label is first looked up
}

// NewMDP prepares an MDP that has been normalized.
func NewMDP(m *data.MDP) (*MDP, error) { return newMDP(m, sync.OnceValue(m.Finder)) }

// WithFactor returns the same MDP with another discount factor.
func (p *MDP) WithFactor(factor float64) (*MDP, error) {
	if p.Average {
		return nil, fault.New("Input.Average takes no discount factor")
	}
	m := *p.MDP
	m.Factor = factor
	return newMDP(&m, p.finder)
}

func newMDP(m *data.MDP, finder func() func(string) int) (*MDP, error) {
	m, err := withObjective(m)
	if err != nil {
		return nil, err
	}
	return &MDP{m, finder}, nil
}

// StateKeys returns the one name of an MDP's state.
func (*MDP) StateKeys() []string { return []string{"state"} }

// ActionKeys returns the one name of an MDP's action.
func (*MDP) ActionKeys() []string { return []string{"action"} }

// Coordinates is StateKeys.
func (p *MDP) Coordinates() []string { return p.StateKeys() }

// ParsePoint reads "state=LABEL".
func (*MDP) ParsePoint(text string) (Point, error) {
	name, label, ok := strings.Cut(text, "=")
	if !ok || strings.TrimSpace(name) != "state" {
		return nil, fault.New("Options.At %q: a point of an MDP is written state=LABEL", text)
	}
	return Point{"state": strings.TrimSpace(label)}, nil
}

// mostSuggested limits the labels among which a misspelled one is sought, so that the refusal comes at once.
const mostSuggested = 100_000

// defaultGapShare is the gap wanted if none is given, as a share of the largest value.
const defaultGapShare = 1e-8

// LocateAll returns the state of each probe. A label may be given as a number.
func (p *MDP) LocateAll(at []Point) ([]int, error) {
	states := make([]int, len(at))
	for i, point := range at {
		if len(point) != 1 || point["state"] == nil {
			return nil, fault.New("Options.At: a point of an MDP is written state=LABEL")
		}
		label := fmt.Sprint(point["state"])
		if x, ok := point["state"].(float64); ok {
			label = strconv.FormatFloat(x, 'f', -1, 64)
		}
		if states[i] = p.finder()(label); states[i] >= 0 {
			continue
		}
		if p.States == nil {
			return nil, fault.New("Options.At: the MDP has no state %q; its states are 0 to %d", label, p.Size()-1)
		}
		return nil, fault.New("Options.At: the MDP has no state %q%s",
			label, fault.Suggest(label, p.States[:min(p.Size(), mostSuggested)]))
	}
	return states, nil
}

// PointAt is the probe at a state.
func (p *MDP) PointAt(state int) Point { return Point{"state": p.StateLabel(state)} }

// newChain checks the options that mean nothing for an MDP, and its size, and returns its chain.
func (p *MDP) newChain(j *Job, soft bool) (*mdp.Chain, error) {
	switch need := mdp.Bytes(p.MDP, soft); {
	case len(j.Points) > 0:
		return nil, fault.New("Options.Points is for model files; an MDP has no grid")
	case need > j.Memory:
		return nil, fault.OverMemory(
			fault.New("this MDP needs about %d MB, but Options.Memory allows %d MB", need/1e6+1, j.Memory/1e6))
	}
	c := mdp.New(p.priced(j.Tau, j.Shannon), j.Pool)
	c.Spare = j.Memory - mdp.Bytes(p.MDP, soft)
	return c, nil
}

// UnknownMDPError explains a gap of +Inf.
const UnknownMDPError = "the error is unknown: some policy takes too long to end for float64, " +
	"and the MDP is too large for more digits; a factor below 1 would help"

// Solve finds the optimal value to within Gap.
func (p *MDP) Solve(j *Job) (*Answer, error) {
	at := j.At
	if len(at) == 0 {
		at = p.DefaultProbes()
	}
	states, err := p.LocateAll(at)
	if err != nil {
		return nil, err
	}
	asked, err := newMDPInquiry(j)
	if err != nil {
		return nil, err
	}
	c, err := p.newChain(j, j.Tau > 0)
	if err != nil {
		return nil, err
	}
	goal := chain.Goal{Tau: j.Tau, Gap: j.Gap, Progress: func(step int, distance float64) {
		j.Progress(fmt.Sprintf("step %d, within %.1e", step, distance))
	}}
	if j.Gap == 0 {
		goal.Share = min(defaultGapShare, j.Tol)
	}
	if g, ok := j.Guess.(*MDPSolution); ok && len(g.Value) == p.Size() && p.Factor < 1 && p.Horizon == 0 {
		c.Guess, j.Guessed = g.Value, true
	}
	answer, out, err := Optimum(j.Ctx, c, goal, j.Period(0))
	if err != nil && j.Ctx.Err() != nil {
		err = context.Cause(j.Ctx)
	}
	if answer == nil || err != nil && (!errors.Is(err, errOutOfTime) || math.IsInf(out.Gap, 1)) {
		return nil, err
	}
	if first := slices.IndexFunc(states, func(s int) bool { return Finite(answer.Value[s]) != nil }); len(j.At) == 0 && first > 0 {
		states = slices.Concat(states[first:], states[:first]) // the first probe leads a report, and nobody asked for a trap
	}
	answer.MDP = p.MDP
	solution := NewMDPSolution(p, answer, j.Tau)
	solution.Error, solution.Shannon, solution.Time = Finite(out.Gap), j.Shannon, j.Period(0)
	s := &Answer{Solution: solution, Tau: j.Tau, Points: []int{p.Size()}, Probes: solution.probes(states)}
	solution.judge(j, s, out, goal.Share, err)
	if j.Inquires() == "" || err != nil {
		return s, nil
	}
	law, err := solution.law(j, c, asked.names, states[:len(j.At)])
	if err == nil {
		err = asked.answer(law, s)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// judge gives an answer its gap or its error, and says why it falls short if it does. The solve ended early if stopped is set.
func (a *MDPSolution) judge(j *Job, s *Answer, out chain.Outcome, share float64, stopped error) {
	if math.IsInf(out.Gap, 1) {
		s.Reason, s.Short = shortfall.Unproven, UnknownMDPError
		return
	}
	switch want := max(j.Gap, share*vec.Largest(mdp.Finite(a.Value))); {
	case stopped != nil:
		s.Reason, s.Short = shortfall.Time, fmt.Sprintf("stopped with a gap of %.2g: %v", out.Gap, stopped)
	case out.Gap > want && (out.Stalled || j.Gap > 0) && want > 0:
		s.Reason = shortfall.Rounding
		s.Short = fmt.Sprintf("rounding or slow progress keeps the gap at %.2g, above the %.2g wanted", out.Gap, want)
	case j.Gap > 0 && !out.Proven:
		s.Reason, s.Short = shortfall.Unproven, "no gap could be proven; the error is an estimate"
	case math.IsInf(a.RelativeError, 1):
		s.Reason, s.Short = shortfall.Rounding, "the average is right, but the process mixes so slowly that rounding hides the relative values"
	}
	if gap := out.Gap; out.Proven {
		s.Gap = &gap
	} else {
		s.Error = &gap
	}
}

// An MDPSolution is a value and a policy at every state of an MDP.
type MDPSolution struct {
	*mdp.Result
	Of    *MDP
	Error *float64 // of every value: the gap, proven or not; nil if it is unknown

	Law []float64 // by state; nil unless it was asked for

	Shannon bool // the entropy is Shannon's
	Time    int  // with a horizon, the period whose value and policy these are
	tau     float64
}

// NewMDPSolution returns a policy of p whose value includes the entropy at the weight tau.
func NewMDPSolution(p *MDP, policy *mdp.Result, tau float64) *MDPSolution {
	return &MDPSolution{Result: policy, Of: p, tau: tau}
}

// Problem returns the MDP.
func (a *MDPSolution) Problem() Problem { return a.Of }

// Eval returns the value and the likeliest action at each state.
func (a *MDPSolution) Eval(_ context.Context, at []Point) ([]Probe, error) {
	states, err := a.Of.LocateAll(at)
	if err != nil {
		return nil, err
	}
	return a.probes(states), nil
}

func (a *MDPSolution) probes(states []int) []Probe {
	probes := make([]Probe, len(states))
	for i, s := range states {
		if probes[i] = (Probe{At: a.Of.PointAt(s), Value: a.Value[s], Error: a.Error}); math.IsInf(a.Value[s], 0) {
			probes[i].Error = new(0.0) // it follows from the graph
		}
		if a.Relative != nil && Finite(a.Relative[s]) != nil {
			probes[i].Relative, probes[i].RelativeError = new(a.Relative[s]), Finite(a.RelativeError+0x1p-50*math.Abs(a.Relative[s]))
		}
		if pair := a.Choice[s]; pair >= 0 {
			probes[i].Action = Point{"action": a.MDP.ActionLabel(int(pair))}
		}
	}
	return probes
}
