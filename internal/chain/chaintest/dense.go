// Package chaintest holds a small dense chain, written as plainly as possible, for the tests of what is built on chains.
package chaintest

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/chain"
)

// Dense is a chain with the same number of actions at every state. Its tables have one entry for each state and action,
// with the action varying fastest.
type Dense struct {
	States, Actions int
	Rate            [][]float64 // of a jump to each state
	Discount, Cost  []float64
	Reference       []float64 // μ
	Prior           []float64 // Z₀

	matrix *mat.Dense // -L of the current policy
}

// Random returns a chain of up to five states and four actions, with costs of both signs, an uneven μ and a nonzero Z₀.
func Random(seed uint64) *Dense {
	r := rand.New(rand.NewPCG(seed, 1))
	d := &Dense{States: 1 + r.IntN(5), Actions: 2 + r.IntN(3)}
	for x := range d.States {
		for range d.Actions {
			rate := make([]float64, d.States)
			for y := range rate {
				rate[y] = 3 * max(r.Float64()-0.4, 0)
			}
			d.Rate = append(d.Rate, rate)
			d.Discount = append(d.Discount, 0.1+r.Float64())
			d.Cost = append(d.Cost, 3*r.Float64()-1)
			d.Reference = append(d.Reference, 0.2+r.Float64())
			d.Prior = append(d.Prior, r.NormFloat64())
		}
		mu := d.Reference[x*d.Actions:]
		floats.Scale(1/floats.Sum(mu), mu)
	}
	return d
}

// Q returns the table of Lᵃv + f.
func (d *Dense) Q(v []float64) []float64 {
	q := slices.Clone(d.Cost)
	for k := range q {
		x := k / d.Actions
		q[k] -= d.Discount[k] * v[x]
		for y, rate := range d.Rate[k] {
			q[k] += rate * (v[y] - v[x])
		}
	}
	return q
}

// Z returns the table of a policy's log-density, up to a constant at each state. At temperature 0 the first best action
// has 0, and the others -Inf.
func (d *Dense) Z(p chain.Policy) []float64 {
	z, prior := d.Q(p.Field), d.prior(p)
	for row := range slices.Chunk(z, d.Actions) {
		best := floats.MinIdx(row)
		for a := range row {
			switch {
			case p.Temperature > 0:
				row[a] /= -p.Temperature
			case a == best:
				row[a] = 0
			default:
				row[a] = math.Inf(-1)
			}
		}
	}
	if p.Prior != 0 {
		floats.AddScaled(z, p.Prior, prior)
	}
	return z
}

func (d *Dense) prior(p chain.Policy) []float64 {
	if p.Logits != nil {
		return p.Logits
	}
	return d.Prior
}

// Softmax returns the table of the probabilities of π(Z).
func (d *Dense) Softmax(z []float64) []float64 {
	pi := make([]float64, len(z))
	for first := 0; first < len(z); first += d.Actions {
		row, top := pi[first:first+d.Actions], floats.Max(z[first:first+d.Actions])
		for a := range row {
			row[a] = d.Reference[first+a] * math.Exp(z[first+a]-top)
		}
		floats.Scale(1/floats.Sum(row), row)
	}
	return pi
}

// KL returns the divergence of one table of probabilities from another, by state.
func (d *Dense) KL(pi, from []float64) []float64 {
	kl := make([]float64, d.States)
	for k, p := range pi {
		if p > 0 {
			kl[k/d.Actions] += p * math.Log(p/from[k])
		}
	}
	return kl
}

// Mean returns the mean of a table under the probabilities pi, by state.
func (d *Dense) Mean(pi, table []float64) []float64 {
	mean := make([]float64, d.States)
	for k, p := range pi {
		mean[k/d.Actions] += p * table[k]
	}
	return mean
}

// Value returns v_τ of the probabilities pi, by one dense solve.
func (d *Dense) Value(pi []float64, tau float64) []float64 {
	cost := d.Mean(pi, d.Cost)
	floats.AddScaled(cost, tau, d.KL(pi, d.Reference))
	return solve(d.generator(pi), cost)
}

func (d *Dense) generator(pi []float64) *mat.Dense {
	m := mat.NewDense(d.States, d.States, nil)
	for k, p := range pi {
		x := k / d.Actions
		row := m.RawRowView(x)
		floats.AddScaled(row, -p, d.Rate[k])
		row[x] += p * (d.Discount[k] + floats.Sum(d.Rate[k]))
	}
	return m
}

// solve returns zeros for a singular matrix, as a chain may for states that never end.
func solve(m mat.Matrix, b []float64) []float64 {
	x := make([]float64, len(b))
	if err := mat.NewVecDense(len(x), x).SolveVec(m, mat.NewVecDense(len(b), b)); err != nil {
		clear(x)
	}
	return x
}

// Start implements chain.Chain.
func (d *Dense) Start() []float64 { return make([]float64, d.States) }

// Improve implements chain.Chain.
func (d *Dense) Improve(p chain.Policy, out chain.Averages) (lo, hi float64, err error) {
	pi := d.Softmax(d.Z(p))
	kl := d.KL(pi, d.Reference)
	copy(out.KL, kl)
	floats.AddScaledTo(out.Residual, d.Mean(pi, d.Q(p.Field)), out.Tau, kl)
	d.matrix = d.generator(pi)
	for x, r := range out.Residual {
		d.matrix.RawRowView(x)[x] += out.Damping * math.Abs(r)
	}
	return floats.Min(out.Residual), floats.Max(out.Residual), nil
}

// Evaluate implements chain.Chain.
func (d *Dense) Evaluate(ctx context.Context, x, b []float64, how chain.Accuracy) (float64, error) {
	var m mat.Matrix = d.matrix
	if how.Transpose {
		m = m.T()
	}
	change := solve(m, b)
	floats.Add(x, change)
	return floats.Norm(change, math.Inf(1)), ctx.Err()
}

// Floors implements chain.Chain.
func (d *Dense) Floors() chain.Floors {
	return chain.Floors{Discount: floats.Min(d.Discount), Cost: floats.Min(d.Cost)}
}

// Describe implements chain.Chain.
func (d *Dense) Describe(state int) string { return fmt.Sprint("state ", state) }

// Tabulate implements chain.Tabulator. The one action variable is the action's number.
func (d *Dense) Tabulate(p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	pi := d.Softmax(d.Z(p))
	numbers := floats.Span(make([]float64, d.Actions), 0, float64(d.Actions-1))
	for x := range d.States {
		lo, hi := x*d.Actions, (x+1)*d.Actions
		t := chain.Table{State: x, First: lo, Weight: pi[lo:hi], Prior: d.prior(p)[lo:hi], Action: [][]float64{numbers}}
		for k := lo; k < hi; k++ {
			t.LogDensity = append(t.LogDensity, math.Log(pi[k]/d.Reference[k]))
		}
		for _, v := range fields {
			t.Q = append(t.Q, d.Q(v)[lo:hi])
		}
		visit(&t)
	}
	return nil
}
