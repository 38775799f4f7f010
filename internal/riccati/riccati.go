// Package riccati approximates a stationary problem around a steady state of its optimal paths, by a linear-quadratic one.
package riccati

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Quadratic is the value of the approximation, less that at the steady state. It leaves out the noise, which only adds
// a constant if it is additive.
type Quadratic struct {
	State, Action []float64 // that are steady
	Gradient      []float64
	Hessian       *mat.SymDense // positive definite

	periods              []float64  // by state; 0 unless it is periodic
	steering, closedLoop *mat.Dense // G and A - GX in the terms of Find
}

// Offset returns how far a state is from its steady value, the shorter way around if it is periodic.
func (q *Quadratic) Offset(state int, x float64) float64 {
	if period := q.periods[state]; period > 0 {
		return math.Remainder(x-q.State[state], period)
	}
	return x - q.State[state]
}

// At returns the quadratic at a point of the continuous states. It overwrites the point.
func (q *Quadratic) At(x []float64) (value float64) {
	for i := range q.State {
		x[i] = q.Offset(i, x[i])
		slope := q.Gradient[i] + q.Hessian.At(i, i)*x[i]/2
		for j := range i {
			slope += q.Hessian.At(i, j) * x[j]
		}
		value += slope * x[i]
	}
	return value
}

// Rise returns the most that the quadratic's second-order part is at one of some points.
func (q *Quadratic) Rise(points [][]float64) (most float64) {
	curved := *q
	curved.Gradient = make([]float64, len(q.State))
	for _, x := range points {
		most = max(most, curved.At(slices.Clone(x)))
	}
	return most
}

// Reach returns how far each state gets from the steady state within the Rise of some points. The paths of the approximation
// from those points stay that near.
func (q *Quadratic) Reach(points [][]float64) []float64 {
	most := q.Rise(points)
	var inverse mat.Dense
	_ = inverse.Inverse(q.Hessian) // a warning of poor condition does not matter for a length
	reach := make([]float64, len(q.State))
	for i := range reach {
		reach[i] = math.Sqrt(2 * most * inverse.At(i, i))
	}
	return reach
}

const (
	mostSteps = 60    // of Newton's method, on the steady state or on the matrix sign
	settled   = 1e-10 // a step, as a share of the iterate; the next would be near rounding
)

// Find seeks a steady state by Newton's method from a state and an action. It returns nil unless it finds one with no
// action at a bound, around which the actions can stabilize the state and the cost would see any instability.
func Find(p *problem.Problem, state, action []float64) *Quadratic {
	n, m := len(p.States), len(action)
	if len(p.Regimes) > 0 || p.Horizon > 0 || p.Discount.Op != expr.Const || m == 0 ||
		slices.ContainsFunc(p.Actions, func(a gibbs.Action) bool { return a.Kind == gibbs.Finite }) {
		return nil
	}
	z, jacobian := steadyState(p, slices.Concat(state, action, make([]float64, n)))
	if z == nil || !interior(p, z[:n], z[n:n+m]) {
		return nil
	}
	// Pontryagin's equations are linear around it. Eliminating the action leaves dx = Ax - Gp and -dp = Qx + Aᵀp.
	block := func(row, rows, column, columns int) mat.Matrix {
		return jacobian.Slice(row, row+rows, column, column+columns)
	}
	var byState, byCostate, a, g, q mat.Dense
	if byState.Solve(block(n, m, n, m), block(n, m, 0, n)) != nil || byCostate.Solve(block(n, m, n, m), block(n, m, n+m, n)) != nil {
		return nil
	}
	g.Mul(block(n+m, n, n, m), &byCostate)
	a.Mul(block(n+m, n, n, m), &byState)
	a.Sub(block(n+m, n, 0, n), &a)
	q.Mul(block(0, n, n, m), &byState)
	q.Sub(block(0, n, 0, n), &q)
	plant := mat.DenseCopyOf(&a)
	for i := range n {
		a.Set(i, i, a.At(i, i)-p.Discount.Value/2)
	}
	// The dual equation has a stabilizing solution only if the cost sees every unstable mode. Otherwise it is best to let one go.
	hessian := stabilizing(&a, &g, &q)
	if hessian == nil || stabilizing(a.T(), &q, &g) == nil || !new(mat.Cholesky).Factorize(hessian) {
		return nil
	}
	out := &Quadratic{State: z[:n], Action: z[n : n+m], Gradient: z[n+m:], Hessian: hessian, periods: make([]float64, n)}
	out.steering, out.closedLoop = &g, new(mat.Dense)
	out.closedLoop.Mul(&g, hessian)
	out.closedLoop.Sub(plant, out.closedLoop)
	for i, s := range p.States {
		if s.Ends[0].Kind == problem.Periodic {
			out.periods[i] = s.Range[1] - s.Range[0]
		}
	}
	return out
}

// SteadyState returns the state at which the optimal paths of a problem would rest without noise, jumps or a horizon, and
// with its regimes at their first values. It returns nil if Newton's method finds none from the given state.
func SteadyState(p *problem.Problem, state []float64) []float64 {
	fixed := map[*expr.Node]*expr.Node{p.Time: p.Graph.Const(0)}
	for _, r := range p.Regimes {
		fixed[r.Var] = p.Graph.Const(r.Values[0])
	}
	fix := expr.Substitution(fixed)
	p = p.Rewrite(func(_ problem.Coefficient, n *expr.Node) *expr.Node { return fix(n) })
	z, _ := steadyState(p, slices.Concat(state, make([]float64, len(p.ActionVars())+len(state))))
	return z[:min(len(z), len(state))]
}

// steadyState solves ∂H/∂x = ρp, ∂H/∂u = 0 and ∂H/∂p = 0 for H = f + p·b, from z = (x, u, p). It returns the Jacobian too.
func steadyState(p *problem.Problem, z []float64) ([]float64, *mat.Dense) {
	n, size := len(p.States), len(z)
	unknowns, hamiltonian := slices.Concat(p.Vars()[len(p.Regimes):][:n], p.ActionVars()), p.Running
	for _, s := range p.States {
		costate := p.Graph.Var("#costate " + s.Var.Name)
		unknowns, hamiltonian = append(unknowns, costate), hamiltonian.Add(costate.Mul(s.Drift))
	}
	var equations, slopes []*expr.Node
	for i, v := range unknowns {
		e := hamiltonian.Diff(v)
		if i < n {
			e = e.Sub(p.Discount.Mul(unknowns[size-n+i]))
		}
		for _, w := range unknowns {
			slopes = append(slopes, e.Diff(w))
		}
		equations = append(equations, e)
	}
	evaluator, at := expr.NewTape(unknowns, append(equations, slopes...)).Evaluator(), mat.NewVecDense(size, z)
	for range mostSteps {
		out := slices.Clone(evaluator.At(z))
		var step mat.VecDense
		jacobian := mat.NewDense(size, size, out[size:])
		if step.SolveVec(jacobian, mat.NewVecDense(size, out[:size])) != nil {
			break
		}
		if at.SubVec(at, &step); step.Norm(2) <= settled*at.Norm(2) {
			return z, jacobian
		}
	}
	return nil, nil
}

// interior reports whether a state lies in the domain, and an action strictly within its bounds.
func interior(p *problem.Problem, state, action []float64) bool {
	at := map[*expr.Node]float64{p.Time: 0}
	for i, s := range p.States {
		if at[s.Var] = state[i]; !(s.Range[0] <= state[i] && state[i] <= s.Range[1]) {
			return false
		}
	}
	for i, v := range p.ActionVars() {
		at[v] = action[i]
	}
	for v, ends := range gibbs.Bounds(p.Actions) {
		if !(ends[0].Eval(at) < at[v] && at[v] < ends[1].Eval(at)) {
			return false
		}
	}
	return true
}

// stabilizing returns the solution X of AᵀX + XA - XGX + Q = 0 for which A - GX is stable, or nil if there is none.
// It takes the stable subspace of the Hamiltonian matrix from that matrix's sign (Roberts, Int. J. Control 32, 1980).
func stabilizing(a, g, q mat.Matrix) *mat.SymDense {
	const worstCondition = 1e10 // of the subspace as a graph; beyond it a mode is as good as out of reach
	n, _ := a.Dims()
	// X is found in a unit that makes G and Q alike in size.
	unit := math.Sqrt(mat.Norm(q, 2) / mat.Norm(g, 2))
	sign := mat.NewDense(2*n, 2*n, nil)
	for i := range n {
		for j := range n {
			sign.Set(i, j, a.At(i, j))
			sign.Set(i, n+j, -g.At(i, j)*unit)
			sign.Set(n+i, j, -q.At(i, j)/unit)
			sign.Set(n+i, n+j, -a.At(j, i))
		}
	}
	if !toSign(sign, func(*mat.Dense, float64) {}) {
		return nil
	}
	for i := range 2 * n {
		sign.Set(i, i, sign.At(i, i)+1)
	}
	var x mat.Dense
	if right := sign.Slice(0, 2*n, n, 2*n); !(mat.Cond(right, 2) < worstCondition) || x.Solve(right, sign.Slice(0, 2*n, 0, n)) != nil {
		return nil
	}
	solution := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			solution.SetSym(i, j, -unit*(x.At(i, j)+x.At(j, i))/2)
		}
	}
	return solution
}

// toSign replaces a matrix by its sign, with Newton's method scaled by the determinant. It fails if an eigenvalue is imaginary.
// It shows the inverse and the scale of each step to a function.
func toSign(z *mat.Dense, each func(inverse *mat.Dense, scale float64)) bool {
	n, _ := z.Dims()
	var inverse, step mat.Dense
	for range mostSteps {
		logDeterminant, _ := mat.LogDet(z)
		if math.IsNaN(logDeterminant) || inverse.Inverse(z) != nil {
			return false
		}
		scale := math.Exp(logDeterminant / float64(n))
		each(&inverse, scale)
		step.CloneFrom(z)
		z.Scale(0.5/scale, z)
		inverse.Scale(0.5*scale, &inverse)
		z.Add(z, &inverse)
		if step.Sub(&step, z); step.Norm(2) <= settled*z.Norm(2) {
			return true
		}
	}
	return false
}
