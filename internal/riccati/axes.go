package riccati

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// noise returns the covariance of the states' noise at the steady state.
func (q *Quadratic) noise(p *problem.Problem) *mat.SymDense {
	at := map[*expr.Node]float64{p.Time: 0}
	for i, v := range p.ActionVars() {
		at[v] = q.Action[i]
	}
	for i, s := range p.States {
		at[s.Var] = q.State[i]
	}
	noise := mat.NewSymDense(len(q.State), nil)
	for i := range q.State {
		for j := range i + 1 {
			noise.SetSym(i, j, p.Covariance(i, j).Eval(at))
		}
	}
	return noise
}

// PrincipalAxes returns coordinates in which the quadratic's level sets are spheres. They are turned so that the noises at the
// steady state are independent or, with no noise, so that the actions move few coordinates.
func (q *Quadratic) PrincipalAxes(p *problem.Problem) problem.Affine {
	var factors mat.Cholesky
	var whitening mat.TriDense
	factors.Factorize(q.Hessian)
	factors.UTo(&whitening)
	var shape mat.Matrix = q.steering
	if noise := q.noise(p); noise.Trace() > 0 {
		shape = noise
	}
	var whitened, turn mat.Dense
	whitened.Product(&whitening, shape, whitening.T())
	var eigen mat.EigenSym
	eigen.Factorize(mat.NewSymDense(len(q.State), whitened.RawMatrix().Data), true)
	eigen.VectorsTo(&turn)
	m := problem.Affine{Origin: q.State, Axes: new(mat.Dense), Inverse: new(mat.Dense)}
	m.Inverse.Mul(turn.T(), &whitening)
	_ = m.Axes.Inverse(m.Inverse) // the Hessian is positive definite, and a warning of poor condition may be about units alone
	return m
}

// covariance returns that of the states in the long run, under the approximation's optimal policy. It solves the Lyapunov
// equation FC + CFᵀ + Σ = 0 for the closed loop F, and is nil unless that is stable.
func (q *Quadratic) covariance(p *problem.Problem) *mat.Dense {
	return Lyapunov(q.closedLoop, q.noise(p))
}

// Deviations returns the standard deviation of each state in the long run.
func (q *Quadratic) Deviations(p *problem.Problem) []float64 {
	deviations := slices.Repeat([]float64{math.Inf(1)}, len(q.State))
	for i, c := 0, q.covariance(p); c != nil && i < len(deviations); i++ {
		deviations[i] = math.Sqrt(max(c.At(i, i), 0))
	}
	return deviations
}

// LargestDeviation bounds the standard deviations in the long run along the PrincipalAxes.
func (q *Quadratic) LargestDeviation(p *problem.Problem) float64 {
	c := q.covariance(p)
	if c == nil {
		return math.Inf(1)
	}
	c.Mul(mat.DenseCopyOf(c), q.Hessian)
	return math.Sqrt(max(c.Trace(), 0))
}

// Rates returns the least rate at which a mode of the closed loop decays, and the greatest at which one moves.
func (q *Quadratic) Rates() [2]float64 {
	abscissa, radius := Spectrum(q.closedLoop)
	return [2]float64{-abscissa, radius}
}

// Excursions returns how far below and above the steady state each state gets, along the approximation's paths from some points.
func (q *Quadratic) Excursions(points [][]float64) [][2]float64 {
	const folds, stepsPerFold, mostSteps = 5, 8, 1 << 12
	n, rates := len(q.State), q.Rates()
	duration := folds / rates[0]
	steps := min(math.Ceil(duration*rates[1]*stepsPerFold), mostSteps)
	var scaled, step mat.Dense
	scaled.Scale(duration/steps, q.closedLoop)
	step.Exp(&scaled)
	excursions := make([][2]float64, n)
	for _, point := range points {
		x := mat.NewVecDense(n, nil)
		for i := range n {
			x.SetVec(i, q.Offset(i, point[i]))
		}
		for range int(steps) {
			for i, e := range excursions {
				excursions[i] = [2]float64{max(e[0], -x.AtVec(i)), max(e[1], x.AtVec(i))}
			}
			x.MulVec(&step, x)
		}
	}
	return excursions
}
