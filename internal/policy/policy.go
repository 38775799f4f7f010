// Package policy turns a value surface into decisions at any point: the value with its boundary data, whether to stop,
// and the Gibbs policy of the continuous Hamiltonian. Everything is in the minimizing sign and works by blocks of points.
package policy

import (
	"math"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Policy has the log-density PriorWeight·Prior - Q[Field]/Temperature against the reference measure,
// where Q[m] = Lᵃm + f. Its fields must not change once a method has been called. It is safe for concurrent use.
type Policy struct {
	Problem *problem.Problem
	Value   Surface // what the policy is believed to cost
	Field   Surface // nil means Value

	Tau         float64 // the price of KL in Value
	Temperature float64 // equal to Tau for an optimal policy
	Prior       *expr.Node
	PriorWeight float64

	// Slack is how near Value must come to Stop to count as equal, beyond rounding.
	Slack float64
	// StopSlack, if set, stands in for it as an expression of the point.
	StopSlack *expr.Node
	// Accuracy is the error of Value as a share of the larger of its size and Scale. An impulse is made if it loses no more.
	Accuracy, Scale float64
	// Order is that of the rules for shocks.
	Order int
	// Average is the long-run average cost, if that is the objective. Value is then the relative value.
	Average float64

	once     sync.Once
	compiled compiled
}

// compiled is what a policy's goroutines share.
type compiled struct {
	valuation, screen *expr.Program
	stopping          [2]func() *mesh.Surface // by each of the problem's Stops
	actor             func() (*Actor, error)  // of the mean action
	uncutting         func() *expr.Program
	ending            func() *expr.Program
	waiting           func() (*moves.Rule, error)
	choices           func() (*choices, error)
	after             func() []*mesh.Surface // by jump: the field that is read where it lands
}

func (p *Policy) shared() *compiled {
	p.once.Do(func() {
		p.compiled = compiled{
			valuation: expr.Compile(p.valuation()), screen: p.screen(),
			actor:     sync.OnceValues(func() (*Actor, error) { return p.Actor(p.Problem.ActionVars()) }),
			uncutting: sync.OnceValue(p.uncutting),
			ending:    sync.OnceValue(p.ending),
			waiting:   sync.OnceValues(p.waitingRule),
			choices:   sync.OnceValues(p.newChoices),
			after:     sync.OnceValue(p.afterJumps),
		}
		for k := range p.compiled.stopping {
			p.compiled.stopping[k] = sync.OnceValue(func() *mesh.Surface { return stoppingNodes(p.Grid(), p.compiled.valuation, k) })
		}
	})
	return &p.compiled
}

// Chooser returns a Worker whose means are the actions.
func (p *Policy) Chooser() (*Worker, error) {
	actor, err := p.shared().actor()
	if err != nil {
		return nil, err
	}
	return actor.Worker(), nil
}

// OnGrid returns the Surface of a field of p.
func OnGrid(p *problem.Problem, field *mesh.Surface) Surface {
	unbounded := false
	for _, a := range p.Actions {
		unbounded = unbounded || a.Lo != nil && (a.Lo.Is(math.Inf(-1)) || a.Hi.Is(math.Inf(1)))
	}
	return Gridded{Surface: field, Signed: unbounded}
}

// Grid returns the field on a mesh behind Value, or nil if it is another kind of Surface.
func (p *Policy) Grid() *mesh.Surface {
	if t := p.Table(); t != nil {
		return t.Values
	}
	g, _ := p.Value.(Gridded)
	return g.Surface
}

// Table returns Value if it is a table, whose actions are then the policy's. Otherwise it returns nil.
func (p *Policy) Table() *Table {
	t, _ := p.Value.(*Table)
	return t
}

// Box returns the part of a state's range on which Value is known. It is less than the range where a grid cut an open end.
func (p *Policy) Box(state int) [2]float64 {
	s := p.Problem.States[state]
	box := s.Range
	if g := p.Grid(); g != nil {
		nodes := g.Mesh.Axes[len(p.Problem.Regimes)+state].Nodes
		for side, node := range []float64{nodes[0], nodes[len(nodes)-1]} {
			if s.Ends[side].Kind == problem.Open {
				box[side] = node
			}
		}
	}
	return box
}

// span returns the Box of variable k of a point. That of a regime runs from its first value to its last.
func (p *Policy) span(k int) [2]float64 {
	if regimes := p.Problem.Regimes; k < len(regimes) {
		return [2]float64{regimes[k].Values[0], regimes[k].Values[len(regimes[k].Values)-1]}
	}
	return p.Box(k - len(p.Problem.Regimes))
}

// head points dst at the first n entries of each column.
func head(dst, columns [][]float64, n int) {
	for k, column := range columns {
		dst[k] = column[:n]
	}
}
