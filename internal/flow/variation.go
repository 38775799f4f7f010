package flow

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/vec"
)

// Variation appends to dst the first variation Lᵃv + f + τ ln dπ/dμ at each action of a table, whose first field is v_τ of
// its policy. By (17) the variation has mean 0, which is enforced against rounding.
func Variation(dst []float64, t *chain.Table, tau float64) []float64 {
	dst = append(dst, t.Q[0]...)
	q := dst[len(dst)-len(t.Weight):]
	if tau > 0 {
		floats.AddScaled(q, tau, t.LogDensity)
	}
	floats.AddConst(-mean(t, func(a int) float64 { return q[a] }), q)
	return dst
}

// variations visits each running state with its Variation, where value is v_τ of p.
func (c *Critic) variations(p chain.Policy, tau float64, value []float64, visit func(t *chain.Table, q []float64)) error {
	var q []float64
	return c.Tabulate(p, [][]float64{value}, func(t *chain.Table) {
		q = Variation(q[:0], t, tau)
		visit(t, q)
	})
}

// mean averages h over the actions of a table. Those that are ruled out may have any h.
func mean(t *chain.Table, h func(a int) float64) (sum float64) {
	for a, w := range t.Weight {
		if w > 0 {
			sum += w * h(a)
		}
	}
	return sum
}

// A Direction is a change of Z, at action a of a table where the first variation is q.
type Direction func(t *chain.Table, a int, q float64) float64

// Derivative returns that of a moment's v_τ when Z moves along dz and τ at the rate dtau: Proposition 3.9.
// The moment's policy must be the one last adopted.
func (c *Critic) Derivative(ctx context.Context, m Moment, dz Direction, dtau float64) ([]float64, error) {
	rate := c.field()
	err := c.variations(m.Policy, m.Tau, m.Regularized, func(t *chain.Table, q []float64) {
		rate[t.State] = mean(t, func(a int) float64 { return q[a] * dz(t, a, q[a]) })
	})
	if err != nil {
		return nil, err
	}
	derivative, err := c.Integral(ctx, rate)
	vec.Axpy(derivative, dtau, m.entropy)
	return derivative, err
}

// Regret returns, by state, the rate at which p loses against a field: E Q[field] + τ·KL(π|μ). If the field is v_τ of
// another policy, this is the integrand of the performance difference (32).
func (c *Critic) Regret(p chain.Policy, tau float64, field []float64) ([]float64, error) {
	rate := c.field()
	return rate, c.Tabulate(p, [][]float64{field}, func(t *chain.Table) {
		rate[t.State] = mean(t, func(a int) float64 { return t.Q[0][a] + tau*t.LogDensity[a] })
	})
}
