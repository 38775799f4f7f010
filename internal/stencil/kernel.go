package stencil

import (
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Scheme says how the drift is differenced. The first three pose the same discrete system: central differences for each
// action that keeps them monotone, and for any other the least added diffusion that does.
type Scheme uint8

// The schemes.
const (
	Central       Scheme = iota // every action is known to be monotone
	Trial                       // Central, with a check that the answer is also that of Upwind
	Upwind                      // the system as stated, with its kinks
	LaxFriedrichs               // the same added diffusion for every action: quick, and good enough for a first guess
)

// A Variant picks one compiled form of a stencil.
type Variant struct {
	Scheme   Scheme
	Gathered bool                  // the nodes are scattered, and their arms may be cut or mirrored
	Held     [coeff.MaxStates]int8 // by state: the outward direction, where the nodes lie on a face that holds the state in
	Soft     bool
	Excess   bool // as in a Request
	Shifted  bool // Q gains Shift·(source - v), where the source is 0 without a horizon
	Running  bool // the last mean of the rule is the running cost
	Prior    *expr.Node
}

// A Source says where an input of a kernel comes from.
type Source struct {
	Kind  SourceKind
	Index int
}

// A SourceKind is a kind of input.
type SourceKind uint8

// The kinds of input.
const (
	FromValue     SourceKind = iota // the field at the node
	FromArm                         // the field at the end of a band's arm
	FromCut                         // the share of a band's arm that lies inside the domain
	FromTable                       // one of the Tables
	FromHoisted                     // a function of one axis alone, computed once
	FromScalar                      // one of the Scalars
	FromSource                      // the field that the shift pays: the value one time step later
	FromCross                       // the cross difference of one of the Pairs
	FromCurvature                   // the limited second difference along a state's axis, if the stencil is Antidiffusive
	FromSpeed                       // likewise: the greater speed of the drift at the two neighbors along it
	FromLast                        // the action that was last chosen
	FromPasses                      // whether a direction passes a cut
	FromStopped                     // the last advantage of stopping
	FromGain                        // the Gain of a jump that no action steers
	FromPaid                        // likewise, its Paid
	FromShare                       // and its Share
	FromOffer                       // the least cost of an impulse, beside waiting
)

// Scalars are the inputs of a kernel that are the same at every node.
type Scalars [scalars]float64

// The entries of Scalars.
const (
	Time        = iota
	Shift       // a further rate of ending, such as 1/Δt in an implicit step
	Reach       // where an unbounded action is cut, as a multiple of 1 + Σ|x|
	Tau         // the weight of KL in the residual
	Damping     // see chain.Averages
	Discounting // 1, or 0 to leave the discount out of the matrix
	Lagging     // 0, or 1 to put the discount's absolute value in the matrix; see chain.Averages
	LeastKill   // tells a running node that stands still from one that has ended
	Hysteresis  // see HysteresisAt
	ImpulseRate // at which an impulse that gains is made
	KeepStops   // 1 to keep the last choice of where to stop
	scalars
)

// A Kernel is Improve for a block of nodes, compiled: a rule over the actions, then a program that finishes the row.
type Kernel struct {
	Inputs  []expr.Input
	Sources []Source
	Hoisted []Hoisted
	Spec    gibbs.Spec
	Rule    *moves.Rule
	// Finish takes the inputs, the rule's means and KL. It gives the outputs below, then the rate of each band, of each jump,
	// and of impulses if there are any,
	// then the speed along each axis if the stencil is Antidiffusive, and then, if the kernel Recalls, the actions.
	Finish *expr.Program
	// Recalls says that the rule searches, or follows a surrogate, and so starts from the actions that were last chosen.
	Recalls bool
}

// The outputs of a kernel's Finish.
const (
	OutResidual = iota
	OutKill
	OutStopped // how much is gained by stopping, in the value's units
	OutValid   // 0 where a trial fails
	OutCost    // in a Running variant, the right side of the policy's equation, less what the arms pay
	OutRates
)

// Kernel returns the compiled form of a variant.
func (s *Stencil) Kernel(v Variant) (*Kernel, error) {
	if k, ok := s.kernels.Load(v); ok {
		return k.(*Kernel), nil
	}
	b := builder{Stencil: s, variant: v, kernel: &Kernel{}, actions: expr.SetOf(s.ActionVars()...)}
	for _, m := range s.Jumps {
		if s.Steered(m) {
			b.actions = b.actions.Union(expr.SetOf(m.Gain, m.Paid, m.Share))
		}
	}
	b.kernel.Recalls = s.Surrogate || moves.Searched(s.Problem)
	err := b.build()
	if err == nil && !b.kernel.Recalls && !v.Soft && !b.kernel.Rule.Exact() {
		b.kernel, b.means = &Kernel{Recalls: true}, nil
		err = b.build()
	}
	if err != nil {
		return nil, err
	}
	k, _ := s.kernels.LoadOrStore(v, b.kernel)
	return k.(*Kernel), nil
}

// A builder writes one kernel.
type builder struct {
	*Stencil
	variant Variant
	kernel  *Kernel
	actions expr.Set
	means   []*expr.Node
}

// input declares a variable of the kernel.
func (b *builder) input(v *expr.Node, from Source, uniform bool) *expr.Node {
	if !slices.Contains(b.kernel.Sources, from) {
		b.kernel.Inputs = append(b.kernel.Inputs, expr.Input{Var: v, Uniform: uniform})
		b.kernel.Sources = append(b.kernel.Sources, from)
	}
	return v
}

func (b *builder) scalar(k int) *expr.Node {
	v := b.symbol("scalar", k)
	if k == Time {
		v = b.Time
	}
	return b.input(v, Source{FromScalar, k}, true)
}

// mean returns what stands for the policy's mean of n in the finishing program.
func (b *builder) mean(n *expr.Node) *expr.Node {
	if !n.Uses(b.actions) {
		return n
	}
	k := slices.Index(b.means, n)
	if k < 0 {
		k, b.means = len(b.means), append(b.means, n)
	}
	return b.symbol("mean", k)
}

// nodal is the problem.Operand of a field on a grid.
type nodal struct {
	*builder
	value, local *expr.Node
}

func (n nodal) Value() *expr.Node { return n.value }
func (n nodal) Local() *expr.Node { return n.local }

func (n nodal) Gain(m *problem.Move) *expr.Node { return m.Gain }

func (n nodal) Switch(m problem.Switch) (rate, gain *expr.Node) {
	k := slices.IndexFunc(n.switches, func(own problem.Switch) bool { return own.Regime == m.Regime && own.Shift == m.Shift })
	return n.symbol("jump", k), n.rise(2*len(n.directions) + k)
}

// rise returns how much greater the field is at the end of a band's arm.
func (n nodal) rise(band int) *expr.Node {
	return n.input(n.symbol("arm", band), Source{FromArm, band}, false).Sub(n.value)
}

// killing returns the rate at which the equation discounts: -∂Q/∂v with every difference of v held fixed.
func (n nodal) killing() *expr.Node { return n.Q(problem.Constant(n.value)).Diff(n.value).Neg() }

func (b *builder) build() error {
	g, k, v := b.Graph, b.kernel, b.variant
	for i, table := range b.Tables(nil) {
		b.input(table.Var, Source{FromTable, i}, table.Axis < 0 || !v.Gathered && table.Axis != len(b.Regimes)+len(b.States)-1)
	}
	b.scalar(Time)
	monotone := nodal{b, b.input(b.symbol("value", 0), Source{Kind: FromValue}, false), g.Const(0)}
	smooth, r := monotone, row{value: monotone.value, valid: g.Const(1)}
	faces, added := b.faces(), g.Const(0)
	var speeds []*expr.Node
	for i, d := range b.directionsOn(faces) {
		rises := [2]*expr.Node{monotone.rise(2 * i), monotone.rise(2*i + 1)}
		if b.Antidiffusive {
			part := b.accurate(i, d, rises, faces)
			monotone.local, added = monotone.local.Add(part.term), added.Add(part.added)
			r.rates, speeds = append(r.rates, part.rates[:]...), append(speeds, part.speed)
			continue
		}
		part := b.difference(i, d, rises, closedArm(faces, i))
		monotone.local, smooth.local = monotone.local.Add(part.term), smooth.local.Add(part.surrogate)
		r.rates, r.valid = append(r.rates, part.rates[:]...), expr.Apply(expr.And, r.valid, part.valid)
	}
	for k, pair := range b.Pairs {
		cross := b.input(b.symbol("cross", k), Source{FromCross, k}, false).Mul(b.inverseStep(pair[0]).Mul(b.inverseStep(pair[1])))
		monotone.local = monotone.local.Add(b.Covariance(pair[0], pair[1]).Mul(cross))
	}
	for _, m := range b.switches {
		rate, _ := monotone.Switch(m)
		r.rates = append(r.rates, rate)
	}
	q, actions := b.Q(monotone), b.cutActions()
	r.residual, r.discount, r.cost = b.mean(q).Add(added), b.mean(monotone.killing()), g.Const(0)
	b.addMoves(&r)
	if v.Running {
		r.cost = b.mean(b.Q(problem.Constant(g.Const(0))))
	}
	outputs := append(b.finish(r), speeds...)
	if k.Recalls {
		outputs = append(outputs, b.recall(actions)...)
	}
	k.Spec = gibbs.Spec{Actions: actions, Q: q, Prior: v.Prior, Means: b.means, Soft: v.Soft}
	if b.Surrogate {
		k.Spec.Surrogate = b.Q(smooth)
		k.Spec.Hysteresis = smooth.local.Sub(monotone.local).Abs().Mul(b.scalar(Hysteresis))
	}
	for _, f := range faces {
		k.Spec.Limits = append(k.Spec.Limits, f.Limits...)
	}
	if v.Gathered {
		b.silence(faces, &k.Spec)
	} else {
		b.hoist(outputs)
	}
	return b.compile(outputs)
}

func (b *builder) compile(outputs []*expr.Node) (err error) {
	k := b.kernel
	k.Spec.Inputs = k.Inputs
	if k.Rule, err = moves.New(b.Problem, k.Spec); fault.Is(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("choosing among the actions: %w", err)
	}
	inputs := slices.Clone(k.Inputs)
	for i := range b.means {
		inputs = append(inputs, expr.Input{Var: b.symbol("mean", i)})
	}
	k.Finish = expr.Compile(append(inputs, expr.Input{Var: b.symbol("kl", 0)}), outputs)
	return nil
}
