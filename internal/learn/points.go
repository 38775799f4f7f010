package learn

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// How the errors at new points are found.
const (
	mostPathsEach = 256 // from one point; all points together get no more than finalPaths
	mostWalked    = 256 // points that paths start from; any others take after the nearest of them

	assessorMemory = 1 << 32 // bytes; it sets only how many points are drawn, which is the same on every machine

	// What the residual adds up to along a path changes over about one scale of the domain. It has finer ripples too,
	// so the error of a slope is this many times that sum per scale, and that of a curvature as many times more.
	ripple = 2

	// A point takes the worst that was found within this many covering radii of the walked point nearest to it.
	// That one alone may lie where all errors vanish, as at the horizon.
	neighborRadii = 2.5
	horizonScales = 4 // the horizon is this many scales long, as a bounded range is
)

// A doubt is what paths say of the value at one point.
type doubt struct {
	error float64 // of the value
	bound float64 // the mean of ∫ Γ|r| dt, or that over all starts if it is more
	life  float64

	// With its standard errors, the policy costs at most upper. Where there is a choice to stop, none costs less than lower.
	value, lower, upper, noise float64
	own                        float64 // the bound of these paths alone, or infinite if any was lost
}

// doubtOf sums up the paths from one point. The size is that of the values, and bound that of the assessment.
func (t *trainer) doubtOf(paths []outcome, size, bound float64) doubt {
	d := doubt{value: paths[0].value}
	lost, n := 0.0, float64(len(paths))
	for _, p := range paths {
		d.bound, d.life, lost = d.bound+p.bound/n, d.life+p.life/n, lost+p.lost/n
	}
	if d.own = d.bound; lost > 0 {
		d.own = math.Inf(1)
	}
	d.bound = max(d.bound, bound)
	below, above, noise := bracket(paths, size)
	allowance := t.boundShare()*d.bound + roundingShare*size
	d.lower, d.upper, d.noise = d.value+below-allowance, d.value+above+allowance, noise
	if d.error = max(-below, above) + allowance; !finite(d.error) || lost > mostLost {
		d.error, d.bound, d.lower, d.upper = math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(1)
	}
	return d
}

// errorColumns returns the errors of some derivatives of the value, a column for each.
func errorColumns(axes []axis, points [][]float64, doubts []doubt, partials []policy.Partial) [][]float64 {
	columns := make([][]float64, len(partials))
	for k, partial := range partials {
		columns[k] = make([]float64, len(doubts))
		for j, d := range doubts {
			if columns[k][j] = d.error; len(partial) > 0 {
				columns[k][j] = max(d.error, d.bound)
			}
			for _, i := range partial {
				if columns[k][j] *= ripple / axes[i].scale; axes[i].log {
					columns[k][j] /= points[i][j]
				}
			}
		}
	}
	return columns
}

// ProbeErrors is Assessor.Errors at the fit's probes, from the paths that the fit has already walked. None is above Error,
// which also stands for a probe that no path started from.
func (r *Result) ProbeErrors(_ context.Context, _ *par.Pool, n int, columns [][]float64,
	partials []policy.Partial) ([][]float64, error) {
	doubts := slices.Repeat([]doubt{{error: r.Error, bound: r.bound}}, n)
	for j := range doubts {
		if d, ok := r.doubtAt(rowOf(columns, j)); ok {
			doubts[j].error, doubts[j].bound = min(d.error, r.Error), d.bound
		}
	}
	return errorColumns(r.axes, ownOrder(r.Field.problem, columns), doubts, partials), nil
}

// doubtAt returns what the fit's paths say of a point, if any started there.
func (r *Result) doubtAt(point []float64) (doubt, bool) {
	if k := slices.IndexFunc(r.Starts[:len(r.doubts)], func(start []float64) bool { return slices.Equal(start, point) }); k >= 0 {
		return r.doubts[k], true
	}
	return doubt{}, false
}

// BoundsAt returns the dual bound and the policy's own value at the probes, in the model's sign and in ascending order.
// It returns nil unless the problem has a choice to stop, and paths gave both at each probe.
func (r *Result) BoundsAt(probes [][]float64) (bounds [][2]float64) {
	p := r.Field.problem
	if p.Stop == nil && !slices.ContainsFunc(p.Events, func(m *problem.Move) bool { return m.Stop != nil }) {
		return nil
	}
	for _, point := range probes {
		d, ok := r.doubtAt(point)
		if !ok || !finite(d.lower, d.upper) {
			return nil
		}
		bounds = append(bounds, [2]float64{min(p.Sign*d.lower, p.Sign*d.upper), max(p.Sign*d.lower, p.Sign*d.upper)})
	}
	return bounds
}

// An Assessor estimates the error of a learned value at any point, as a fit does at its probes: by the residual of the
// equation along paths from there. So the error grows where the fit saw no points. It is safe for concurrent use, and
// gives the same answer to the same list of points.
type Assessor struct {
	Field *Field
	Tau   float64

	mu      sync.Mutex
	trainer *trainer // nil until first needed
}

// prepare measures the problem's scales by paths from where the fit began.
func (a *Assessor) prepare(ctx context.Context, pool *par.Pool) error {
	p := a.Field.problem
	center := append(slices.Clone(a.Field.Design.Center), 0)
	for i, s := range p.States {
		center[i] = (&axis{log: s.Log}).from(center[i])
	}
	for _, r := range p.Regimes {
		center = append(center, r.Starts()[0])
	}
	b, release := newBudget(context.WithoutCancel(ctx), 0) // what is measured here is kept, so it must be whole
	defer release()
	t, err := newTrainer(b, p, Options{
		Method: Newton, Tau: a.Tau, Probes: [][]float64{problemOrder(p, center)}, Memory: assessorMemory, Pool: pool,
		Progress: func(string) {}, Given: a.Field,
	})
	if err != nil {
		return err
	}
	t.probes = t.testPoints[:1] // the center of a ring lies outside it
	t.assessGiven(a.Field)
	a.trainer = t
	return nil
}

// Errors returns those of some derivatives at n points, given as a column for each of the problem's variables.
func (a *Assessor) Errors(ctx context.Context, pool *par.Pool, n int, columns [][]float64,
	partials []policy.Partial) ([][]float64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.trainer == nil {
		if err := a.prepare(ctx, pool); err != nil {
			return nil, err
		}
	}
	t, columns := a.trainer, ownOrder(a.Field.problem, columns)
	t.rng = rand.New(rand.NewPCG(0, fitStream))
	scaled := t.inScales(columns, n)
	walked, nearest, radius := t.spreadOut(scaled)
	each := min(finalPaths/len(walked), mostPathsEach)
	var starts [][]float64
	for _, j := range walked {
		starts = append(starts, slices.Repeat([][]float64{rowOf(columns, j)}, each)...)
	}
	paths := t.walk(ctx, t.best, starts, nil, nil)
	if paths == nil {
		return nil, ctx.Err()
	}
	found, doubts := make([]doubt, len(walked)), make([]doubt, n)
	for k := range found {
		own := paths[k*each:][:each]
		found[k] = t.doubtOf(own, max(t.best.scale, math.Abs(own[0].value)), t.best.bound)
	}
	around := worstAround(scaled, walked, found, neighborRadii*radius)
	for j, k := range nearest {
		doubts[j] = around[k]
	}
	if radius > 0 {
		t.raiseByResiduals(columns, doubts)
	}
	return errorColumns(t.axes, columns, doubts, partials), ctx.Err()
}

func rowOf(columns [][]float64, j int) []float64 {
	point := make([]float64, len(columns))
	for i, column := range columns {
		point[i] = column[j]
	}
	return point
}

// inScales returns n points in the units of the domain's scales.
func (t *trainer) inScales(columns [][]float64, n int) (scaled [][]float64) {
	for i, a := range t.axes {
		scaled = append(scaled, make([]float64, n))
		for j, x := range columns[i][:n] {
			scaled[i][j] = a.to(x) / a.scale
		}
	}
	if horizon := t.p.Horizon; horizon > 0 {
		scaled = append(scaled, make([]float64, n))
		for j, x := range columns[t.states][:n] {
			scaled[t.states][j] = horizonScales * x / horizon
		}
	}
	for k, r := range t.p.Regimes {
		scaled = append(scaled, make([]float64, n))
		for j, x := range columns[t.states+1+k][:n] {
			scaled[len(scaled)-1][j] = float64(slices.Index(r.Values, x))
		}
	}
	return scaled
}

// spreadOut picks the points to walk from, each as far as can be from those before it, so that outliers come first
// (Gonzalez, Theor. Comput. Sci. 38, 1985). It returns them, for every point the place of the nearest among them, and the
// greatest distance to that.
func (t *trainer) spreadOut(scaled [][]float64) (picked, nearest []int, radius float64) {
	const chunk = 1 << 12 // points that a worker takes at once
	n := len(scaled[0])
	nearest = make([]int, n)
	least, squares := slices.Repeat([]float64{math.Inf(1)}, n), make([]float64, n)
	for next := 0; len(picked) < mostWalked && least[next] > 0; next = slices.Index(least, slices.Max(least)) {
		t.Pool.For(n, chunk, func(_, lo, hi int) {
			square := squares[lo:hi]
			clear(square)
			for _, column := range scaled {
				from := column[next]
				for j, x := range column[lo:hi] {
					square[j] += (x - from) * (x - from)
				}
			}
			for j, s := range square {
				if s < least[lo+j] {
					least[lo+j], nearest[lo+j] = s, len(picked)
				}
			}
		})
		least[next], nearest[next] = 0, len(picked)
		picked = append(picked, next)
	}
	return picked, nearest, math.Sqrt(slices.Max(least))
}

// worstAround returns, for each of the picked points, the worst of the doubts at those within some distance.
func worstAround(scaled [][]float64, picked []int, doubts []doubt, distance float64) []doubt {
	worst, rows := slices.Clone(doubts), make([][]float64, len(picked))
	for k, j := range picked {
		rows[k] = rowOf(scaled, j)
	}
	for k, w := range worst {
		for other, d := range doubts {
			if floats.Distance(rows[k], rows[other], 2) <= distance {
				w = doubt{error: max(w.error, d.error), bound: max(w.bound, d.bound), life: max(w.life, d.life)}
			}
		}
		worst[k] = w
	}
	return worst
}

// raiseByResiduals corrects doubts that were borrowed from other points. The error of one is no less than its own
// residual would add up to over the life of a path.
func (t *trainer) raiseByResiduals(columns [][]float64, doubts []doubt) {
	const atOnce = 64 * nn.Block
	for first := 0; first < len(doubts); first += atOnce {
		some := doubts[first:min(first+atOnce, len(doubts))]
		points := make([][]float64, len(some))
		for j := range points {
			points[j] = rowOf(columns, first+j)
		}
		r := t.residuals(t.best, newBlocks(points, 1))
		for j, d := range some {
			if sum := math.Abs(r[j]) * d.life; !finite(sum) {
				some[j].error, some[j].bound = math.Inf(1), math.Inf(1)
			} else if sum > d.bound {
				some[j].error, some[j].bound = max(d.error, sum), sum
			}
		}
	}
}
