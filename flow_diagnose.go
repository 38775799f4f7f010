package lehr

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/flow"
	"github.com/lehr-solver/lehr/internal/grid"
)

// A Diagnosis sets a descent beside the paper's results, at one time and one point. RegularizedOptimum, Slope and
// Dissipation are in the model's own sign. The others are losses: positive means worse, for a reward too.
type Diagnosis struct {
	RegularizedOptimum float64 `json:"regularized_optimum"` // v*_τ at the τ of that time

	// Slope is the right side of (19), which along the flow is the derivative of Regularized in s.
	// Dissipation is its first term: the part that is due to the policy, and not to the change of τ.
	Slope       float64 `json:"slope"`
	Dissipation float64 `json:"dissipation"`

	// The three terms of (9) add up to Loss.
	Entropy      float64 `json:"entropy"`      // v₀ - v_τ, which is never positive
	Optimization float64 `json:"optimization"` // v_τ - v*_τ
	Bias         float64 `json:"bias"`         // v*_τ - v*₀

	// Bound is the right side of (22), which bounds Optimization along the flow. It is nil if s or τ is 0,
	// if the schedule has risen, and for policy gradient.
	Bound *float64 `json:"bound"`

	// For a constant schedule, ConstantBound is the right side of (23), and Distance and DistanceBound are the two sides of (24).
	ConstantBound *float64 `json:"constant_bound,omitempty"`
	Distance      *float64 `json:"distance,omitempty"`
	DistanceBound *float64 `json:"distance_bound,omitempty"`

	// BiasBound is E∫Γ(H_τ - H)(v*₀)dt under the Gibbs policy of v*₀, as in Theorem 2.10. For finite actions,
	// FiniteBiasBound has τ·ln(1/min μ) in place of H_τ - H, as in Theorem 2.11.
	BiasBound       float64  `json:"bias_bound"`
	FiniteBiasBound *float64 `json:"finite_bias_bound,omitempty"`
}

// audit solves a site for its optimum, closely enough for losses far below the error of the grid.
func (c *course) audit(ctx context.Context, s site, guess []float64) (*flow.Audit, error) {
	best, err := s.optimum(ctx, guess, 1e-13)
	if err != nil {
		return nil, err
	}
	return flow.NewAudit(s.chain(), best, min(c.tol, 1e-9), c.tilted, c.logits)
}

// diagnosed returns a probe's Diagnosis, which it makes if need be.
func (p *FlowProbe) diagnosed() *Diagnosis {
	if p.Diagnosis == nil {
		p.Diagnosis = new(Diagnosis)
	}
	return p.Diagnosis
}

func difference(x, y []float64) []float64 { return floats.SubTo(make([]float64, len(x)), x, y) }

// nonnegative returns a number that is not negative but for the error of extrapolation.
func nonnegative(x float64) *float64 { return number(max(x, 0)) }

// diagnosis enters all that Diagnose adds. Small differences are entered as such, so that they keep their own accuracy.
func (c *course) diagnosis(ctx context.Context, a *flow.Audit, v visit, enter clerk) error {
	slope, dissipation, err := v.run.Slope(ctx, v.Moment)
	if err != nil {
		return err
	}
	enter(slope, grid.Vanishes, func(p *FlowProbe, x float64) { p.diagnosed().Slope = c.sign*x + 0 })
	enter(dissipation, grid.Vanishes, func(p *FlowProbe, x float64) { p.Dissipation = c.sign*min(x, 0) + 0 })
	enter(difference(v.Value, a.Best), grid.Vanishes, func(p *FlowProbe, x float64) { p.Loss = nonnegative(x) })
	soft := flow.Soft{Value: a.Best}
	if v.Tau > 0 {
		if soft, err = a.Soften(ctx, v.Tau, v.Regularized); err != nil {
			return err
		}
	}
	enter(difference(v.Regularized, soft.Value), grid.Vanishes, func(p *FlowProbe, x float64) { p.Optimization = max(x, 0) })
	if c.bounded(v) && c.formula.constant() {
		distance, bound, err := a.Distance(ctx, soft, v.Policy, v.S)
		if err != nil {
			return err
		}
		enter(distance, grid.Vanishes, func(p *FlowProbe, x float64) { p.Distance = nonnegative(x) })
		enter(bound, grid.Vanishes, func(p *FlowProbe, x float64) { p.DistanceBound = nonnegative(x) })
	}
	return c.enterBounds(ctx, a, soft, v, enter)
}

// bounded reports whether the bound (22) has a value at a visit.
func (c *course) bounded(v visit) bool { return !c.gradient && v.S > 0 && v.Tau > 0 && v.S <= v.rises }

// enterBounds enters the bounds on the optimization error and on the bias, and their sum.
func (c *course) enterBounds(ctx context.Context, a *flow.Audit, soft flow.Soft, v visit, enter clerk) error {
	bias, err := a.BiasBound(ctx, v.Tau)
	if err != nil {
		return err
	}
	if v.Tau > 0 {
		enter(bias, grid.Vanishes, func(p *FlowProbe, x float64) { p.diagnosed().BiasBound = max(x, 0) })
	}
	if c.finite {
		unit, err := a.FiniteBiasBound(ctx, 1)
		if err != nil {
			return err
		}
		// With no entropy, (11) bounds the loss by the same integral over s, since KL(π|μ) is at most ln(1/min μ).
		bare := v.Tau == 0 && v.S > 0 && c.formula.constant() && !c.tilted && !c.gradient && c.step == 0
		enter(unit, grid.Vanishes, func(p *FlowProbe, x float64) {
			if p.diagnosed().FiniteBiasBound = nonnegative(v.Tau * x); bare {
				p.LossBound = nonnegative(x / v.S)
			}
		})
	}
	if !c.bounded(v) {
		return nil
	}
	bound, err := soft.Bound(v.schedule, v.S)
	enter(bound, grid.Vanishes, func(p *FlowProbe, x float64) {
		if p.Bound = nonnegative(x); c.formula.constant() {
			p.ConstantBound = p.Bound
		}
		if c.step == 0 {
			p.LossBound = nonnegative(max(x, 0) + p.BiasBound)
		}
	})
	return err
}

// decompose completes the diagnoses of a trace. The optimum comes from the last loss, which is the least and so the most accurate.
func (c *course) decompose(trace []Moment) {
	for i, last := range trace[len(trace)-1].Probes {
		optimum := last.Value - c.sign**last.Loss
		for _, m := range trace {
			p := &m.Probes[i]
			p.Optimum, p.Loss = &optimum, nonnegative(c.sign*(p.Value-optimum))
			p.RegularizedOptimum = p.Regularized - c.sign*p.Optimization
			p.Entropy, p.Bias = c.sign*(p.Value-p.Regularized)+0, c.sign*(p.RegularizedOptimum-optimum)+0
		}
	}
}
