package paths

import (
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sde"
	"github.com/lehr-solver/lehr/internal/vec"
)

// dynamics are a problem's coefficients under a policy. The actions are gone from them: what depended on an action reads a
// field, which is a policy mean that a source supplies at each step. All that depends on the state alone stays exact.
type dynamics struct {
	*sde.Process
	policy   *policy.Policy
	problem  *problem.Problem
	actor    *policy.Actor
	switches [][]problem.Switch // by regime
	leaving  [][]float64        // by regime and the index of its value: the rate of all its moves

	moves  []*move       // as the problem lists them
	timers int           // the number of those that have a rate
	rates  *expr.Program // of those, from a point and the fields

	// fields are the variables that a source fills: one for each of means, then kl, slopes, the impulse and margin, where there are such.
	fields []*expr.Node
	means  []*expr.Node
	value  *expr.Node // the one of them that is the policy's value, or nil
	kl     *expr.Node
	slopes []*expr.Node // by state: the value's gradient, where there is noise to cancel
	margin *expr.Node   // what stopping would lose the player who is nearest to it

	offer       int   // the index of the field that holds the index of the impulse to make, or -1; its choice follows
	slopeFields []int // by state: the index of its slope among the fields, or -1
}

func newDynamics(p *policy.Policy, withSlopes bool) (*dynamics, error) {
	q := p.Problem
	d := &dynamics{policy: p, problem: q, slopes: make([]*expr.Node, len(q.States))}
	d.groupMoves()
	overActions := d.atChosenAction()
	if p.Temperature > 0 {
		overActions = d.averaged()
	}
	mean := func(n *expr.Node) *expr.Node { return d.withValue(overActions(n)) }
	d.Process = sde.UnderPolicy(d.between(), mean, p.Temperature > 0)
	d.addMoves(mean)
	if price := q.Graph.Const(p.Tau); p.Tau > 0 {
		if q.Discrete {
			price = price.Div(mean(d.retention()))
		}
		d.kl = d.field()
		d.Running = d.Running.Add(d.kl.Mul(price))
	}
	for i, loadings := range d.Noise {
		d.slopeFields = append(d.slopeFields, -1)
		if len(loadings) > 0 && (withSlopes || len(q.Stops()) > 0) {
			d.slopeFields[i] = len(d.fields)
			d.slopes[i] = d.field()
		}
	}
	if d.offer = -1; len(q.Impulses) > 0 {
		d.offer = len(d.fields)
		for range 1 + q.MostChosen() {
			d.field()
		}
	}
	if len(q.Stops()) > 0 {
		d.margin = d.field()
	}
	var err error
	if d.compileMoves(); q.Moving() {
		_, err = p.Mover()
	}
	if err == nil && slices.ContainsFunc(d.moves, func(m *move) bool { return m.drawn }) {
		_, err = p.Chooser()
	}
	if err == nil {
		d.actor, err = p.Actor(d.means)
	}
	return d, err
}

func (d *dynamics) groupMoves() {
	d.switches = make([][]problem.Switch, len(d.problem.Regimes))
	for _, r := range d.problem.Regimes {
		d.leaving = append(d.leaving, make([]float64, len(r.Values)))
	}
	for _, m := range d.problem.Switches() {
		d.switches[m.Regime] = append(d.switches[m.Regime], m)
		vec.Axpy(d.leaving[m.Regime], 1, m.Rates)
	}
}

func (d *dynamics) field() *expr.Node {
	d.fields = append(d.fields, d.problem.Graph.Var(fmt.Sprintf("#field%d", len(d.fields))))
	return d.fields[len(d.fields)-1]
}

func (d *dynamics) meanOf(n *expr.Node) *expr.Node {
	d.means = append(d.means, n)
	return d.field()
}

// atChosenAction rewrites expressions for a policy that picks one action. The fields are the actions, and any costly function
// of actions alone. An action whose range moves with the state is kept as its place in that range, so that it never leaves it.
func (d *dynamics) atChosenAction() func(*expr.Node) *expr.Node {
	moving, plain := map[*expr.Node][2]*expr.Node{}, expr.Set(nil)
	var whole expr.Set
	for _, a := range d.problem.Actions {
		if a.Integer {
			whole = whole.Union(a.Vars[0].Vars())
		}
		if a.Lo != nil && (a.Lo.Op != expr.Const || a.Hi.Op != expr.Const) {
			moving[a.Vars[0]] = [2]*expr.Node{a.Lo, a.Hi}
		} else {
			plain = plain.Union(expr.SetOf(a.Vars...))
		}
	}
	return expr.Rewriter(func(n *expr.Node) *expr.Node {
		if ends, ok := moving[n]; ok {
			origin, width := ends[0], ends[1].Sub(ends[0])
			switch {
			case ends[0].Is(math.Inf(-1)):
				origin, width = ends[1], n.Graph().Const(1)
			case ends[1].Is(math.Inf(1)):
				width = n.Graph().Const(1)
			}
			placed := origin.Add(width.Mul(d.meanOf(width.If(n.Sub(origin).Div(width), width))))
			if n.Uses(whole) {
				up := expr.Apply(expr.Floor, placed.Plus(0.5))
				return up.Min(expr.Apply(expr.Floor, ends[1])).Max(expr.Apply(expr.Floor, ends[0].Neg()).Neg())
			}
			return placed
		}
		costly := n.Op >= expr.Sqrt && n.Op <= expr.Erf || n.Op == expr.Pow
		if (n.Op == expr.Var || costly) && n.Vars().Within(plain) {
			return d.meanOf(n)
		}
		return nil
	})
}

// averaged rewrites expressions to their means under a random policy, moving the mean inward as far as linearity allows.
func (d *dynamics) averaged() func(*expr.Node) *expr.Node {
	actions := expr.SetOf(d.problem.ActionVars()...)
	return expr.Rewriter(func(n *expr.Node) *expr.Node {
		if !n.Uses(actions) {
			return n
		}
		linear := false
		switch n.Op {
		case expr.Neg:
			linear = true
		case expr.Add, expr.Sub:
			linear = !n.Vars().Within(actions) || n.Args[0].Op == expr.Const
		case expr.Mul:
			linear = !n.Args[0].Uses(actions) || !n.Args[1].Uses(actions)
		case expr.Div:
			linear = !n.Args[1].Uses(actions)
		}
		if linear {
			return nil
		}
		return d.meanOf(n)
	})
}

// random reports whether two paths from one point can differ.
func (d *dynamics) random() bool {
	return d.Motions > 0 || len(d.problem.Regimes) > 0 ||
		slices.ContainsFunc(d.moves, func(m *move) bool { return m.rate != nil || m.drawn || len(m.Shocks) > 0 })
}

// A source supplies the fields of some dynamics at a block of points. It serves one goroutine.
type source interface {
	// fill is also given each point's regimes as one row-major index. Its results are valid until the next call.
	fill(n int, points [][]float64, regime []float64) [][]float64
}

// A ruleSource asks the policy itself.
type ruleSource struct {
	*dynamics
	worker *policy.Worker
	valuer *policy.Valuer
	mover  *policy.Mover // nil without impulses
	offers [][]float64
	out    [][]float64
	order  int
}

func (d *dynamics) ruleSource() *ruleSource {
	s := &ruleSource{dynamics: d, worker: d.actor.Worker(), valuer: d.policy.Valuer()}
	if d.offer >= 0 {
		s.mover, _ = d.policy.Mover() // newDynamics has seen that there is no error
		s.offers = policy.Columns(1 + d.problem.MostChosen())
	}
	for _, slope := range d.slopes {
		if slope != nil {
			s.order = 1
		}
	}
	return s
}

func (s *ruleSource) fill(n int, points [][]float64, _ []float64) [][]float64 {
	if len(s.fields) == 0 {
		return nil
	}
	means, kl := s.worker.Run(n, points, s.order)
	s.out = append(s.out[:0], means...)
	if s.kl != nil {
		s.out = append(s.out, kl)
	}
	for i, slope := range s.slopes {
		if slope != nil {
			s.out = append(s.out, s.worker.Jet.Gradient[i])
		}
	}
	if s.mover != nil {
		best, offers := s.mover.Impulses(n, points)
		for _, column := range s.offers {
			clear(column)
		}
		for i, k := range best {
			s.offers[0][i] = float64(k)
			for c := 0; k >= 0 && c < len(offers[k].Choice); c++ {
				s.offers[1+c][i] = offers[k].Choice[c][i]
			}
		}
		s.out = append(s.out, s.offers...)
	}
	if s.margin != nil {
		s.valuer.Run(n, points)
		s.out = append(s.out, s.valuer.LeastMargin())
	}
	return s.out
}
