package chain

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// pace watches Newton's method. It sets the accuracy of each linear solve, and tells convergence from a stall at the
// rounding floor and from a value that grows without end.
type pace struct {
	steps          int
	size, residual float64
	reduction      float64 // of the residual by the last step
	tol            float64 // of the last linear solve
	change         float64 // made by the last step
	duration       float64 // the largest change seen per unit of residual: about the time for which costs add up
	best           float64 // the least residual
	idle           int     // steps in a row that were lost in rounding
	floored        int     // steps in a row whose residual was rounding
	leaps, first   int     // steps that multiplied the field, and the first of them
	plateau        float64 // the least residual after such a step
	retries        int
	marks          [8]float64 // of the last fields
	repeats        int        // steps in a row that came back to one of them
}

func (p *pace) observe(size, residual float64) {
	if p.steps > 0 {
		p.reduction = residual / p.residual
		if p.reduction < 0.5 {
			// Old readings fade with progress, because an early policy may take far longer to end than the optimal one.
			p.duration = max(p.duration/4, p.change/p.residual)
		}
		if p.change <= 1e-13*size && residual >= 0.7*p.best {
			p.idle++
		} else {
			p.idle = 0
		}
		// A long process magnifies rounding in the residual into changes that are not small.
		if p.floored++; residual > 4e-15*size || residual < 0.7*p.best {
			p.floored = 0
		}
		if size > 3*p.size {
			if p.leaps++; p.leaps == 1 {
				p.first, p.plateau = p.steps, residual
			}
			p.plateau = min(p.plateau, residual)
		}
	}
	if p.steps == 0 || residual < p.best {
		p.best = residual
	}
	p.size, p.residual = size, residual
}

// mark watches for a cycle, which a search that misses the best action can set up.
func (p *pace) mark(v []float64) {
	if p.steps < 20 {
		return
	}
	mark := math.Sqrt(vec.Dot(v, v))
	if p.repeats++; !slices.ContainsFunc(p.marks[:], func(old float64) bool { return math.Abs(old-mark) <= 1e-14*mark }) {
		p.repeats = 0
	}
	p.marks[p.steps%len(p.marks)] = mark
}

func (p *pace) moved(change float64) {
	p.steps++
	p.change = change
	if p.residual > 0 {
		p.duration = max(p.duration, change/p.residual)
	}
}

// distance estimates how far the field is from the optimum.
func (p *pace) distance() float64 {
	switch {
	case p.residual == 0:
		return 0
	case p.steps == 0:
		return math.Inf(1)
	}
	return max(p.residual*p.duration, p.change*min(p.reduction, 1))
}

func (p *pace) stalled() bool {
	return p.idle >= 2 || p.repeats >= 24 || p.floored >= 12 || p.residual == 0
}

// leaping reports that the field has grown by many orders, and the residual has not fallen since.
func (p *pace) leaping() bool { return p.leaps >= 7 && p.residual > 0.1*p.plateau }

// diverges reports that leaping has ended as it does for an infinite value: in overflow, or in rounding noise.
func (p *pace) diverges() bool {
	lost := p.stalled() || p.steps > p.first+p.leaps+40 || p.leaps >= 14 && p.residual > 1e3*p.plateau && p.size > 1e9*p.residual
	return p.size > 1e200 || p.leaps > 80 || p.leaping() && lost
}

// margin is the share of the wanted gap that the estimate must reach before a proof is tried.
func (p *pace) margin() float64 { return 0.1 * math.Pow(0.03, float64(p.retries)) }

// retry reports whether a proof that fell short deserves another try from a better field.
func (p *pace) retry() bool {
	p.retries++
	return p.retries <= 2
}

// forcing returns the accuracy for the next linear solve, given the reduction that would finish the job.
// It tightens while the residual falls as fast as the linear solves promise, for then the policy has settled.
func (p *pace) forcing(needed float64) float64 {
	switch {
	case p.steps == 0:
		p.tol = 0.02
	case p.reduction <= 3*p.tol:
		p.tol = max(p.tol/8, 1e-4)
	default:
		p.tol = min(0.1, max(p.reduction/10, p.tol))
	}
	if needed > p.tol/4 {
		return min(0.6*needed, 0.3)
	}
	return p.tol
}
