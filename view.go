package lehr

import (
	"context"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/view"
)

func (s *Solution) view() (*view.Solution, error) {
	if s.inner == nil {
		return nil, errNoPolicy
	}
	return view.Of(s.inner, pointsOf(s.Probes), s.Thresholds)
}

// A Survey is an Evaluation with gaps: each number is NaN at a point that has no answer.
// Stop is false where waiting neither gains nor loses, as for an option that is far out of the money.
type Survey struct {
	Evaluation
	Payoff []float64 // what stopping pays; nil unless the model allows it
}

// Survey is EvalColumns for drawing: a point outside the domain leaves a gap, and is no error.
func (s *Solution) Survey(ctx context.Context, columns [][]float64) (*Survey, error) {
	return s.survey(ctx, columns, false)
}

// SurveyWithErrors is Survey with Error, ActionError and Short, so that a picture can leave out what is in doubt.
func (s *Solution) SurveyWithErrors(ctx context.Context, columns [][]float64) (*Survey, error) {
	return s.survey(ctx, columns, true)
}

func (s *Solution) survey(ctx context.Context, columns [][]float64, withErrors bool) (*Survey, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	found, err := v.Survey(ctx, columns, withErrors)
	if err != nil {
		return nil, err
	}
	return &Survey{Evaluation(found.Evaluation), found.Payoff}, nil
}

// A Tour is a look at a model's process under a solution's policy, as good as a picture needs. The process starts from
// the probes in equal shares, or without any from the model's start, or else from all over the domain.
type Tour struct {
	Window []Extent             // one for each of the problem's Coordinates
	Dates  map[string][]float64 // of each event

	Paths       []SamplePath
	ActionNames []string // as in an Evaluation

	// Law maps "law", the density of the stationary law on the solver's grid, or with a horizon that of the solution's
	// statistics. It is nil if there is no such law. LawError is as in a Solution, or +Inf.
	Law      *Atlas
	LawError float64
	Spreads  []Spread // one for each continuous state, if there is a Law

	// Occupancy maps "occupancy", the density of discounted time, over the regimes and the first two continuous states.
	// It is the mean of Walked paths, which were cut when the share Unseen of their weight was left.
	// It is nil if there is a Law, and if the process is over at once.
	Occupancy *Atlas
	Walked    int
	Unseen    float64

	// Trouble says why the process could not be followed, if so. The Window holds all the same.
	Trouble string
}

// A Spread is how one state is spread under a law.
type Spread struct {
	Name  string
	Atoms [][2]float64 // each end of its range that holds a share of the population, with that share
	// People and Held are its Lorenz curve: the share of the total that each share of the population holds, the poorest first.
	// They are nil if the state can be negative.
	People, Held []float64
}

// A SamplePath is one run of the process.
type SamplePath struct {
	Time   []float64
	State  [][]float64 // for each of the problem's Coordinates but t
	Action [][]float64 // for each of the tour's ActionNames
	Ended  bool        // it left the domain or stopped
	End    PathEnd
}

// A PathEnd says why a sample path goes no further.
type PathEnd = view.PathEnd

// The ends of a path. One is cut where the process goes on and the drawing does not: after a long time, far outside the range
// that was solved, or where it makes no difference any more whether it stops.
const (
	PathExited  PathEnd = view.Exited
	PathStopped PathEnd = view.Stopped
	PathExpired PathEnd = view.Expired // at the horizon
	PathCut     PathEnd = view.Cut
)

// Tour follows the policy. Its cost is fixed, and its result is the same each time.
func (s *Solution) Tour(ctx context.Context) (*Tour, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	o, err := v.Overview(ctx)
	if err != nil {
		return nil, err
	}
	return &Tour{
		Window: extentsOf(o.Window), Dates: o.Dates, Paths: each(o.Paths, func(p view.SamplePath) SamplePath { return SamplePath(p) }),
		ActionNames: o.ActionNames, Law: atlasOf(o.Law), Occupancy: atlasOf(o.Occupancy),
		LawError: o.LawError, Spreads: each(o.Spreads, func(s view.Spread) Spread { return Spread(s) }),
		Walked: o.Walked, Unseen: o.Unseen, Trouble: o.Trouble,
	}, nil
}

// An MDPTour is the Tour of an MDP. The process starts from the probes in equal shares, or without any from all states.
type MDPTour struct {
	Paths [][]int // the states that some sample paths visit

	// Occupancy is the expected number of discounted visits to each state in the first Steps steps.
	// Unseen is the share of the weight that is left after them. For a long-run average, Occupancy is the long-run share of the time.
	Occupancy []float64
	Steps     int
	Unseen    float64
}

// TourMDP follows the policy of an MDP. Its cost is bounded, and its result is the same each time.
func (s *Solution) TourMDP(ctx context.Context) (*MDPTour, error) {
	if s.inner == nil {
		return nil, errNoPolicy
	}
	m, ok := s.inner.(*backend.MDPSolution)
	if !ok {
		return nil, fault.New("TourMDP is for MDPs; a model has Tour")
	}
	o, err := view.OfMDP(ctx, m, pointsOf(s.Probes))
	return (*MDPTour)(o), err
}

// An Extent is the part of one coordinate that is worth drawing: all of a finite range, and of an unbounded one
// the part where the process spends its time, clear of where the grid was cut.
type Extent struct {
	Name    string
	Lo, Hi  float64
	Center  float64   // where a slice across this coordinate is best taken
	Log     bool      // the model spaces it geometrically
	Trimmed bool      // the range goes on past Lo or Hi
	Time    bool      // it is t
	Values  []float64 // of a regime; nil for any other

	Periodic bool // Lo and Hi are the same point
}

// Nodes returns n points from Lo to Hi, evenly spaced on the extent's scale, or the values of a regime.
func (e Extent) Nodes(n int) []float64 { return view.Extent(e).Nodes(n) }

func extentsOf(window []view.Extent) []Extent {
	return each(window, func(e view.Extent) Extent { return Extent(e) })
}

// Window returns the extents of an atlas's axes, in its order. An unbounded range is shown around the points,
// and around the atlas's "occupancy" if it has that map. An MDP has no window.
func (p *Problem) Window(a *Atlas, at []Point) ([]Extent, error) {
	d, ok := p.inner.(*backend.Model)
	if !ok {
		return nil, nil
	}
	window, err := view.Window(d, a.inner(), at)
	return extentsOf(window), err
}

// A Marginal is the distribution of one action at one state.
type Marginal struct {
	Name string
	X, Y []float64 // the action, ascending, and its density

	// Discrete makes Y probabilities: the actions are finite, or the policy is certain.
	Discrete bool

	// Conditional says that the model's other actions were held at their means, and not summed out.
	Conditional bool
}

// Marginal returns the distribution at a point of one action, named as in an Evaluation. It is nil for an element of a ball.
func (s *Solution) Marginal(at Point, name string) (*Marginal, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	m, err := v.Marginal(at, name)
	return (*Marginal)(m), err
}

// Marginal returns the distribution of one action under a law of this problem. It is nil if the law has no such action,
// if the actions include a ball, and for a continuous action that comes before two others.
func (p *Problem) Marginal(law ActionLaw, name string) *Marginal {
	if d, ok := p.inner.(*backend.Model); ok {
		return (*Marginal)(view.LawMarginal(d, law.Action, law.Weight, law.Density, name))
	}
	return nil
}
