package learn

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Design is all of a learned value but its weights. It is saved as JSON.
type Design struct {
	Ansatz
	Family string
	Inputs []Input
	Gain   float64 // multiplies N, so that weights are of order 1
	Shape  nn.Shape

	// The policy stops where v is this near the amount for stopping, times the share of the horizon that is left.
	Slack float64 `json:",omitempty"`
}

// An Input is (feature - Shift)/Scale.
type Input struct {
	Feature      int
	Shift, Scale float64
}

// inputs returns those of the network.
func (d *Design) inputs(p *problem.Problem) (inputs []*expr.Node) {
	features := d.features(p)
	for _, in := range d.Inputs {
		inputs = append(inputs, features[in.Feature].node.Plus(-in.Shift).Scale(1/in.Scale))
	}
	return inputs
}

// A Field is a learned value. It is a policy.Surface.
type Field struct {
	Design  Design
	Weights []float64

	problem    *problem.Problem
	chainRules sync.Map // by order and pairs
}

// NewField checks that a design and its weights, as read from a file, suit the problem.
func NewField(p *problem.Problem, d Design, weights []float64) (*Field, error) {
	if err := problem.Network.Check(p); err != nil {
		return nil, err
	}
	return newField(p, d, weights)
}

func newField(p *problem.Problem, d Design, weights []float64) (*Field, error) {
	bad := errors.New("the network does not suit the model")
	if err := d.Shape.Check(); err != nil {
		return nil, err
	}
	noFace := func(face int) bool {
		return face < 0 || face >= 2*len(p.States) || p.States[face/2].Ends[face%2].Amount == nil
	}
	if len(d.Center) != len(p.States) || len(d.Width) != len(p.States) || len(d.Levels) != len(insidePieces(p)) ||
		slices.ContainsFunc(d.Faces, noFace) ||
		slices.ContainsFunc(d.Scaled, func(i int) bool { return i < 0 || i >= len(p.States) }) || d.Terminal && p.Horizon == 0 || d.Exit && len(d.amounts(p)) != 1 {
		return nil, bad
	}
	if err := d.bind(p); err != nil {
		return nil, err
	}
	features := len(d.features(p))
	if slices.ContainsFunc(d.Inputs, func(in Input) bool { return in.Feature < 0 || in.Feature >= features }) ||
		len(d.Inputs) != d.Shape.Inputs || nn.NewLayout(d.Shape, nil).Size() != len(weights) {
		return nil, bad
	}
	return &Field{Design: d, Weights: weights, problem: p}, nil
}

// Policy returns the Gibbs policy of the field, which was fitted at that entropy weight.
func (f *Field) Policy(tau float64) *policy.Policy {
	slack := f.problem.Graph.Const(f.Design.Slack)
	if f.problem.Horizon > 0 {
		slack = slack.Mul(remaining(f.problem))
	}
	return &policy.Policy{Problem: f.problem, Value: f, Tau: tau, Temperature: tau, StopSlack: slack, Order: 1}
}

// Formula returns the value as an expression of the problem's points.
func (f *Field) Formula() *expr.Node {
	p, d := f.problem, &f.Design
	network := nn.NewLayout(d.Shape, nil).With(f.Weights).Formula(p.Graph, d.inputs(p))
	return d.base(p).Add(d.factor(p).Scale(d.Gain).Mul(network))
}

type fieldScratch [3]struct {
	*evaluator
	net    *nn.Net
	points nn.Columns
}

// Derivatives implements policy.Surface.
func (f *Field) Derivatives(points [][]float64, order int, out *policy.Jet) {
	scratch, ok := out.Scratch.(*fieldScratch)
	if !ok {
		scratch = new(fieldScratch)
		out.Scratch = scratch
	}
	s, pairs := &scratch[order], out.Pairs[:order/2*len(out.Pairs)]
	if s.evaluator == nil {
		build, _ := f.chainRules.LoadOrStore(fmt.Sprint(order, pairs), sync.OnceValue(func() *chainRule {
			return newChainRule(f.problem, &f.Design, order, pairs)
		}))
		c := build.(func() *chainRule)()
		s.evaluator, s.net, s.points = c.evaluator(), c.layout.With(f.Weights), nn.NewColumns(len(points))
	}
	regimes := len(f.problem.Regimes)
	for lo := 0; lo < len(points[0]); lo += nn.Block {
		hi := min(lo+nn.Block, len(points[0]))
		for i, column := range points {
			copy(s.points.At((i+len(points)-regimes)%len(points)), column[lo:hi])
		}
		jet := s.read(s.net, s.points)
		copy(out.Value[lo:hi], jet.At(0))
		for i := range min(order, 1) * len(out.Gradient) {
			copy(out.Gradient[i][lo:hi], jet.At(1+i))
		}
		for k := range pairs {
			copy(out.Hessian[k][lo:hi], jet.At(1+len(points)-regimes+k))
		}
	}
}
