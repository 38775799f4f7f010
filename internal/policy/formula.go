package policy

import (
	"errors"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/moves"
)

// A Formula states a policy in expressions, for code that runs without lehr. The finite actions are left open: that code
// tries each combination of them, and among those of least Violation takes the least Cost, or at a positive temperature
// weighs them by exp(-Cost/Temperature).
type Formula struct {
	Hamiltonian *Hamiltonian
	Finite      []gibbs.Action
	Vars        []*expr.Node // the Hamiltonian's, and then the finite actions

	Free   Choice
	OnFace *expr.Node // the condition under which Held stands in for Free; nil if it never does
	Held   Choice
}

// A Choice is the best that the continuous actions can do, given the finite ones.
type Choice struct {
	Known     *expr.Node   // 0 where that takes a search or a quadrature; the other fields then mean nothing
	Violation *expr.Node   // of the limits on a face, beyond rounding
	Cost      *expr.Node   // Q, and at a positive temperature the price of the continuous actions' KL
	Actions   []*expr.Node // laid out as Problem.ActionVars
}

// ErrNoFormula reports a policy that averages over shocks or lists whole numbers.
var ErrNoFormula = errors.New("the policy has no formula")

// Formula returns that of an optimal policy.
func (p *Policy) Formula() (*Formula, error) {
	a, err := p.shared().actor()
	if err != nil {
		return nil, err
	}
	if len(a.hamiltonian.Jumps) > 0 || moves.Searched(p.Problem) {
		return nil, ErrNoFormula
	}
	f := &Formula{Hamiltonian: a.hamiltonian, Vars: slices.Clone(a.hamiltonian.Vars)}
	var continuous []gibbs.Action
	for _, action := range p.Problem.Actions {
		if action.Kind == gibbs.Finite {
			f.Finite, f.Vars = append(f.Finite, action), append(f.Vars, action.Vars...)
		} else {
			continuous = append(continuous, action)
		}
	}
	if f.Free, err = p.choice(f, continuous, a.hamiltonian.Q, nil); err != nil || a.held == nil {
		return f, err
	}
	f.OnFace = p.Problem.Graph.Const(0)
	for _, face := range a.faces {
		f.OnFace = f.OnFace.Max(p.Problem.States[face.State].Reached(face.Side))
	}
	f.Held, err = p.choice(f, continuous, a.heldQ, a.limits)
	return f, err
}

// limitRounding is the share of the size of its terms by which a limit may be exceeded. It is above what the rules allow
// themselves, so that no action that they call available is ruled out.
const limitRounding = 1e-12

func (p *Policy) choice(f *Formula, continuous []gibbs.Action, q *expr.Node, limits []*expr.Node) (Choice, error) {
	g, actions := p.Problem.Graph, p.Problem.ActionVars()
	zero, soft := g.Const(0), p.Temperature > 0
	c := Choice{Known: zero, Violation: zero, Cost: zero}
	if p.Field != nil || p.Prior != nil || soft && len(limits) > 0 && len(f.Finite) > 0 && len(continuous) > 0 {
		return c, nil // in the last case a finite action's weight needs the share of the continuous ones that is available
	}
	if len(f.Finite) > 0 {
		c.Cost = q
		for _, limit := range limits {
			c.Violation = c.Violation.Add(limit.Sub(magnitude(limit).Scale(limitRounding)).Max(zero))
		}
	}
	means := append(slices.Clip(actions), c.Violation, c.Cost)
	rule, err := gibbs.New(gibbs.Spec{
		Actions: continuous, Inputs: expr.Varying(f.Vars...), Q: q, Limits: limits, Means: means, Soft: soft,
	})
	if err != nil {
		return c, err
	}
	outputs := rule.Outputs(gibbs.Heat{Temperature: p.Temperature})
	if soft {
		if last := len(means) - 1; len(f.Finite) > 0 {
			outputs[last] = outputs[last].Add(outputs[last+1].Scale(p.Temperature))
		}
		heat := expr.Substitution(map[*expr.Node]*expr.Node{g.Var("#inverseTemperature"): g.Const(1 / p.Temperature)})
		for k, n := range outputs {
			outputs[k] = heat(n)
		}
	}
	outputs = outputs[:len(means)]
	c.Known = separate(outputs, expr.SetOf(f.Vars...))
	c.Actions, c.Violation, c.Cost = outputs[:len(actions)], outputs[len(actions)], outputs[len(actions)+1]
	return c, nil
}

// magnitude returns the size of the terms of n, to which its rounding error is proportional.
func magnitude(n *expr.Node) *expr.Node {
	var size func(*expr.Node) *expr.Node
	size = expr.Rewriter(func(m *expr.Node) *expr.Node {
		switch m.Op {
		case expr.Add, expr.Sub:
			return size(m.Args[0]).Add(size(m.Args[1]))
		case expr.Neg:
			return size(m.Args[0])
		case expr.Mul:
			return nil
		}
		return m.Abs()
	})
	return size(n)
}

// separate returns the condition under which the nodes need no variables but the given ones, and sets the others to 0.
func separate(nodes []*expr.Node, given expr.Set) *expr.Node {
	g := nodes[0].Graph()
	blank := expr.Rewriter(func(n *expr.Node) *expr.Node {
		switch {
		case n.Vars().Within(given):
			return n
		case n.Op == expr.Var:
			return g.Const(0)
		}
		return nil
	})
	known, all := map[*expr.Node]*expr.Node{}, g.Const(1)
	both := func(a, b *expr.Node) *expr.Node {
		if a == b {
			return a
		}
		return a.Mul(b)
	}
	expr.Walk(func(n *expr.Node) {
		switch known[n] = g.Const(1); {
		case n.Vars().Within(given):
		case n.Op == expr.Var:
			known[n] = g.Const(0)
		case n.Op == expr.If:
			known[n] = both(known[n.Args[0]], blank(n.Args[0]).If(known[n.Args[1]], known[n.Args[2]]))
		default:
			known[n] = both(known[n.Args[0]], known[n.Args[len(n.Args)-1]])
		}
	}, nodes...)
	for k, n := range nodes {
		nodes[k], all = blank(n), both(all, known[n])
	}
	return all
}

// Inputs returns the Hamiltonian's Vars at the points of the latest Run.
func (w *Worker) Inputs() [][]float64 { return w.in }

// Valuation returns, from a point and last the surface there, what a Valuer computes: the value, whether the process is
// over, and with a Stop the margin that the cubic gives. The surface stopping is then 1 at the nodes that stop, and else 0.
func (p *Policy) Valuation() (vars, outputs []*expr.Node, stopping *mesh.Surface) {
	inputs, outputs := p.valuation()
	for _, in := range inputs {
		vars = append(vars, in.Var)
	}
	if p.Problem.Stop != nil && p.Grid() != nil {
		stopping = p.shared().stopping[0]()
	}
	return vars, outputs, stopping
}

// Unanimous is how near 0 or 1 the interpolated share of stopping nodes must be for the nodes to decide.
const Unanimous = rounding
