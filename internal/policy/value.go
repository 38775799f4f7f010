package policy

import (
	"cmp"
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
)

// rounding is the relative difference that counts as none: of the value from Stop, and of a share of nodes from 0 or 1.
const rounding = 1e-9

// valuation gives, from a point and the surface there: the value, whether the process is over, and the margin of each of
// the problem's Stops.
func (p *Policy) valuation() (inputs []expr.Input, outputs []*expr.Node) {
	q := p.Problem
	surface := q.Graph.Var("#v")
	over, amount := q.Termination()
	value := over.If(amount, surface)
	outputs = []*expr.Node{q.OrStop(value), over}
	margin := func(high, low *expr.Node) *expr.Node {
		return high.Sub(low).Sub(high.Abs().Min(low.Abs()).Scale(rounding)).Sub(cmp.Or(p.StopSlack, q.Graph.Const(p.Slack)))
	}
	if q.Stop != nil {
		outputs, value = append(outputs, margin(q.Stop, value)), value.Min(q.Stop)
	}
	if q.OpponentStop != nil {
		outputs = append(outputs, margin(value, q.OpponentStop))
	}
	return expr.Varying(append(q.Vars(), surface)...), outputs
}

// stoppingNodes returns a surface that is 1 at the nodes that take one of the problem's Stops, and 0 at the others.
func stoppingNodes(value *mesh.Surface, program *expr.Program, stop int) *mesh.Surface {
	stopping := &mesh.Surface{Mesh: value.Mesh, Times: value.Times, Linear: true}
	axes, machine := len(value.Mesh.Axes), program.Machine()
	in := Columns(axes + 2)
	for k, slice := range value.Slices {
		if value.Times != nil {
			for i := range in[axes] {
				in[axes][i] = value.Times[k]
			}
		}
		nodes := make([]float64, len(slice))
		for first := 0; first < len(slice); first += expr.Block {
			n := min(expr.Block, len(slice)-first)
			value.Mesh.Coordinates(in, first, n)
			in[axes+1] = slice[first:]
			for i, m := range machine.Run(n, in)[2+stop] {
				if m <= 0 {
					nodes[first+i] = 1
				}
			}
		}
		stopping.Slices = append(stopping.Slices, nodes)
	}
	return stopping
}

// A Valuer reads a policy's value. It serves one goroutine.
type Valuer struct {
	policy  *Policy
	jet     *Jet
	machine *expr.Machine
	in, out [][]float64
	readers [2]*mesh.Reader // by each of the problem's Stops
	margins [2][1]mesh.Partial
}

// Valuer returns a new valuer.
func (p *Policy) Valuer() *Valuer {
	v := &Valuer{policy: p, jet: NewJet(len(p.Problem.States), nil), machine: p.shared().valuation.Machine()}
	v.in = append(make([][]float64, len(p.Problem.Vars())), v.jet.Value)
	return v
}

// Run returns the values at n <= expr.Block points: exactly the amount paid where the process is over, and as OrStop bounds it.
// Results, here and from Over and Margin, are valid until the next call.
func (v *Valuer) Run(n int, points [][]float64) []float64 {
	head(v.in, points, n)
	v.policy.Value.Derivatives(v.in[:len(points)], 0, v.jet)
	v.out = v.machine.Run(n, v.in)
	return v.out[0]
}

// Over returns, for the points of the latest Run, 1 where the process is over and 0 elsewhere.
func (v *Valuer) Over() []float64 { return v.out[1] }

// Margin returns, for the points of the latest Run, what stopping would lose: the policy stops where that is not positive.
// The problem must have a Stop.
//
// A cubic wavers about Stop where the two are equal or nearly so. So the nodes around a point decide if they agree,
// and the cubic only places the threshold between those that do not.
func (v *Valuer) Margin() []float64 { return v.margin(0) }

// OpponentMargin is Margin for the opponent. The problem must have an OpponentStop.
func (v *Valuer) OpponentMargin() []float64 { return v.margin(len(v.out) - 3) }

// LeastMargin returns the lesser of the margins that the problem has. It must have one.
func (v *Valuer) LeastMargin() []float64 {
	least := v.margin(0)
	if len(v.out) > 3 {
		for i, other := range v.OpponentMargin() {
			least[i] = min(least[i], other)
		}
	}
	return least
}

func (v *Valuer) margin(stop int) []float64 {
	direct, partial := v.out[2+stop], &v.margins[stop]
	if v.policy.Grid() == nil {
		return direct
	}
	if v.readers[stop] == nil {
		v.readers[stop], partial[0].Out = v.policy.shared().stopping[stop]().Reader(), make([]float64, expr.Block)
	}
	margin := partial[0].Out[:len(direct)]
	partial[0].Out = margin
	v.readers[stop].Read(v.in, partial[:])
	for i, over := range v.Over() {
		share := margin[i]
		switch margin[i] = min(direct[i], math.MaxFloat32); {
		case over != 0:
		case share > 1-rounding:
			margin[i] = min(0, margin[i])
		case share < rounding:
			margin[i] = max(math.SmallestNonzeroFloat32, margin[i])
		}
	}
	return margin
}
