// Package problem compiles a model into scalar expressions. A Problem always minimizes:
// the sign of a reward is flipped here, and again on the way out.
package problem

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/model"
)

// A Problem is a controlled process with its costs. It is not changed once compiled.
//
// A point is a []float64 laid out as Vars: the regimes' values, the states, and last the time, which is 0 without a horizon.
type Problem struct {
	Graph *expr.Graph
	Sign  float64 // 1 under [minimize], -1 under [maximize]

	Regimes []Regime
	States  []State        // vectors are spread into their elements
	Actions []gibbs.Action // the controller's, and then the opponent's
	Time    *expr.Node
	Horizon float64 // 0 if there is none

	Discrete bool    // time counts periods. The only jump is then the period, and no state has drift or noise
	Jumps    []*Move // they are terms of Q
	Impulses []*Move
	Events   []*Move
	Dates    []Date // of the events, ascending

	// Counting measures finite actions against counting measure, and not against their reference probabilities.
	Counting bool

	// StateNames index Vars, and ActionNames index ActionVars, in the model's order.
	StateNames, ActionNames []Name

	Objective
	Population
	Inside *expr.Node // nil if absent
	Wall   *expr.Node // a condition on the continuous states; nil if absent

	// Model and Set are what was compiled, and Parameters the values that resulted, a matrix row by row.
	Model      *model.Model
	Set        map[string]string
	Parameters map[string][]float64

	// Rules are what WithPolicy put in place of the original problem's ActionVars.
	Rules []*expr.Node

	names     map[string]*definition
	roles     map[*expr.Node]role
	origins   map[*expr.Node]*expr.Syntax
	checks    []finiteCheck
	level     *expr.Node
	clearance *expr.Node
	policy    map[*expr.Node]*expr.Node
	option    string // that gave the policy
}

// A Name is the modeler's name for Size consecutive variables.
type Name struct {
	Name        string
	First, Size int
	Vector      bool
}

// A State is one continuous coordinate.
type State struct {
	Var        *expr.Node
	Range      [2]float64
	Ends       [2]End
	Drift      *expr.Node
	Noise      []Loading
	Controlled bool // the drift depends on an action, or did before WithPolicy
	Start      *Start
	Points     int // 0 leaves it to the solver
	Log        bool
	Cluster    *float64
}

// Unbounded reports whether either end of the state's range is never reached.
func (s State) Unbounded() bool { return s.Ends[0].Kind == Open || s.Ends[1].Kind == Open }

// Wrap returns x moved by whole periods into the state's range, or x itself if the state is not periodic.
func (s State) Wrap(x *expr.Node) *expr.Node {
	if s.Ends[0].Kind != Periodic {
		return x
	}
	period := s.Range[1] - s.Range[0]
	return x.Sub(expr.Apply(expr.Floor, x.Plus(-s.Range[0]).Scale(1/period)).Scale(period))
}

// A Loading is the coefficient of one Brownian motion. Motions are numbered from 0 across the problem.
type Loading struct {
	Motion int
	Size   *expr.Node
}

// Start is the law of the starting point: Gaussian if SD > 0, and otherwise uniform from Lo to Hi, which may be equal.
type Start struct{ Lo, Hi, Mean, SD float64 }

// Vars returns the variables of a point.
func (p *Problem) Vars() []*expr.Node {
	vars := make([]*expr.Node, 0, len(p.Regimes)+len(p.States)+1)
	for _, r := range p.Regimes {
		vars = append(vars, r.Var)
	}
	for _, s := range p.States {
		vars = append(vars, s.Var)
	}
	return append(vars, p.Time)
}

// ActionVars returns the variables of all the actions.
func (p *Problem) ActionVars() []*expr.Node {
	var vars []*expr.Node
	for _, a := range p.Actions {
		vars = append(vars, a.Vars...)
	}
	return vars
}

// Covariance returns entry (i, j) of σσᵀ.
func (p *Problem) Covariance(i, j int) *expr.Node {
	total, others := p.Graph.Const(0), p.States[j].Noise
	for k, a := range p.States[i].Noise {
		if k >= len(others) || others[k].Motion != a.Motion { // the rows of a dense matrix list their motions alike
			k = slices.IndexFunc(others, func(b Loading) bool { return b.Motion == a.Motion })
		}
		if k >= 0 {
			total = total.Add(a.Size.Mul(others[k].Size))
		}
	}
	return total
}
