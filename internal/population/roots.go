package population

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
)

// roots is the job that finds unknowns which are constants, by Broyden's method. It takes its Jacobian along from grid to grid,
// so each costs about three solves.
type roots struct {
	inner    job
	tau      float64
	unknowns []problem.Unknown
	x        []float64
	jacobian *mat.Dense // nil at first
	latest   *solved    // from which the next solve starts

	scanned *Scan
	checked bool // that was on a grid that counts, or need not be
}

func withRoots(inner job, tau float64, unknowns []problem.Unknown) job {
	if len(unknowns) == 0 {
		return inner
	}
	return &roots{inner: inner, tau: tau, unknowns: unknowns}
}

func (j *roots) fork() job {
	other := *j
	other.inner, other.checked = j.inner.fork(), true
	if j.jacobian != nil {
		other.jacobian = mat.DenseCopyOf(j.jacobian)
	}
	return &other
}

// A trial is the solution at some values of the unknowns, with the residual of each condition and the size of its terms.
type trial struct {
	*solved
	x, residual, size []float64
}

func (j *roots) values(x []float64) map[string]float64 {
	values := map[string]float64{}
	for k, u := range j.unknowns {
		values[u.Name] = x[k]
	}
	return values
}

func (j *roots) try(ctx context.Context, level refine.Level, x []float64) (t trial, err error) {
	p, err := level.Chain.With(j.values(x))
	if err == nil && j.latest != nil {
		level, err = j.latest.variant(level, p)
	} else if err == nil {
		level, err = level.Variant(p, nil, nil)
	}
	if err == nil {
		t.solved, err = j.inner.solve(ctx, level)
	}
	if err != nil {
		return t, err
	}
	conditions, err := readAll(t.level.Chain.Problem, nil, j.unknowns)
	if err == nil {
		err = t.settle(ctx, j.tau, conditions, false)
	}
	if err != nil {
		return t, err
	}
	readings, err := t.read(conditions, t.law, 0)
	for _, r := range readings {
		t.residual, t.size = append(t.residual, r.Value), append(t.size, r.Size)
	}
	j.latest, t.x = t.solved, x
	return t, err
}

// passing reports an error that other values of the unknowns may not have.
func passing(err error) bool { return fault.Is(err) || evolve.TooCoarse(err) }

const (
	mostTrials = 60
	// rootShare is the share of the tolerance to which the unknowns are found on each grid.
	rootShare = 3e-3
	// A difference for the Jacobian is this share of an unknown's size.
	differenceShare = 1e-3
	// A step goes at most this share of the way to an end of a range, since values may explode there, until that has happened
	// so many times.
	towardEnd, patientSteps = 0.6, 3
	// A condition whose residual is above this share of its terms does not hold, whatever a grid does to it.
	unmetShare = 0.02
)

// size returns that of an unknown at x, as far as its entry in the model tells.
func size(u problem.Unknown, x float64) float64 {
	if width := u.Range[1] - u.Range[0]; width < math.Inf(1) {
		return max(math.Abs(x), floorShare*width)
	}
	return max(math.Abs(x), floorShare*math.Abs(u.Guess))
}

// scale returns that of which Tol is a share. An unknown that is near 0 takes it from how far it must move to matter.
func scale(u problem.Unknown, x, terms, slope float64) float64 {
	if own := size(u, x); own > 0 && (u.Guess != 0 || u.Range[1]-u.Range[0] < math.Inf(1)) {
		return own
	}
	return max(math.Abs(x), floorShare*min(terms/math.Abs(slope), math.MaxFloat32))
}

func (j *roots) scales(t trial) (scales []float64) {
	for k, u := range j.unknowns {
		scales = append(scales, scale(u, t.x[k], t.size[k], j.jacobian.At(k, k)))
	}
	return scales
}

func (j *roots) solve(ctx context.Context, level refine.Level) (*solved, error) {
	if j.x == nil || !j.checked && !level.Rough {
		if err := j.begin(ctx, level); err != nil {
			return nil, err
		}
	}
	t, left, err := j.seek(ctx, level)
	if err != nil {
		return nil, err
	}
	j.x, j.latest = t.x, t.solved
	scales := j.scales(t)
	for k, u := range j.unknowns {
		if math.Abs(t.residual[k]) > unmetShare*t.size[k] && !level.Rough || math.IsInf(left[k], 1) && !level.Rough {
			return nil, j.refuse(t, k)
		}
		// A residual that is not 0 shows whether a wider box would bring a root into the range.
		t.Numbers = append(t.Numbers, refine.Number{Value: t.x[k], Scale: scales[k], Unseen: min(left[k], scales[k]), Name: u.Name, Tag: Unknown(u.Name)},
			refine.Number{Value: t.residual[k], Scale: loose * max(t.size[k], math.Abs(t.residual[k])), Name: "the condition for " + u.Name})
	}
	return t.solved, nil
}

func (j *roots) refuse(t trial, k int) error {
	p, u := t.level.Chain.Problem, j.unknowns[k]
	for i, other := range j.unknowns {
		if side := slices.Index(other.Range[:], t.x[i]); side >= 0 {
			return p.Fault(other.Key, "no value of %s in its range [%g, %g] meets the condition: its two sides come nearest at the end %g, "+
				"and still differ by %.3g there", other.Name, other.Range[0], other.Range[1], t.x[i], t.residual[i])
		}
	}
	var at []string
	for i, other := range j.unknowns {
		at = append(at, fmt.Sprintf("%s=%.6g", other.Name, t.x[i]))
	}
	return p.Fault(u.Key, "no value of %s was found that meets the condition: the search ends at %s, where its two sides differ by %.3g. "+
		"The condition may jump there, or not depend on %[1]s; otherwise try another guess or range", u.Name, strings.Join(at, ", "), t.residual[k])
}

// differentiate sets the Jacobian at a trial.
func (j *roots) differentiate(ctx context.Context, level refine.Level, at trial, share float64) error {
	n := len(j.unknowns)
	j.jacobian = mat.NewDense(n, n, nil)
	for k, u := range j.unknowns {
		x, step := slices.Clone(at.x), share*size(u, at.x[k])
		if step == 0 {
			step = share
		}
		if x[k]+step > u.Range[1] {
			step = -step
		}
		x[k] += step
		t, err := j.try(ctx, level, x)
		if err != nil {
			return err
		}
		floats.Sub(t.residual, at.residual)
		floats.Scale(1/step, t.residual)
		j.jacobian.SetCol(k, t.residual)
	}
	return nil
}

// newton returns the step that the Jacobian asks for, or nil if that is singular.
func (j *roots) newton(residual []float64) []float64 {
	var step mat.VecDense
	_ = step.SolveVec(j.jacobian, mat.NewVecDense(len(residual), residual)) // ill conditioning shows in the steps
	if step.Len() == 0 || mat.Det(j.jacobian) == 0 || !(mat.Norm(&step, 1) < math.Inf(1)) {
		return nil
	}
	step.ScaleVec(-1, &step)
	return step.RawVector().Data
}

// seek iterates on one grid. It returns the last trial, and how far each unknown may still be from a root: +Inf if none is in sight.
func (j *roots) seek(ctx context.Context, level refine.Level) (now trial, left []float64, err error) {
	if now, err = j.try(ctx, level, j.x); err == nil && j.jacobian == nil {
		err = j.differentiate(ctx, level, now, differenceShare)
	}
	var across *trial // the nearest at which the residual of a single unknown has the other sign
	held, refreshed := 0, 0
	for trials := 0; err == nil && trials < mostTrials; trials++ {
		step := j.newton(now.residual)
		if across != nil {
			if width := across.x[0] - now.x[0]; step == nil || !(step[0]/width > 0 && step[0]/width < 1) || trials%4 == 3 && trials > 4 {
				step = []float64{width / 2}
			}
		}
		if step == nil { // a policy with finite actions leaves a condition flat for a while
			if refreshed++; refreshed > 2 {
				break
			}
			err = j.differentiate(ctx, level, now, differenceShare*math.Pow(10, float64(refreshed)))
			continue
		}
		scales := j.scales(now)
		if left = make([]float64, len(step)); floats.Norm(floats.DivTo(left, step, scales), math.Inf(1)) <= rootShare*level.Tol() {
			return now, absolute(step), nil
		}
		x, limited := j.within(now.x, step, held >= patientSteps)
		if limited {
			held++
		}
		if slices.Equal(x, now.x) {
			break
		}
		var next trial
		if next, err = j.approach(ctx, level, now, x); err != nil {
			break
		}
		if len(x) == 1 && next.residual[0]*now.residual[0] < 0 {
			across = &trial{x: now.x}
		}
		progress := j.newton(next.residual)
		if len(x) > 1 && progress != nil && relative(progress, scales) > relative(step, scales) && refreshed < mostTrials/10 {
			refreshed++
			err = j.differentiate(ctx, level, next, differenceShare)
		} else {
			j.update(now, next, scales)
		}
		now = next
	}
	left = slices.Repeat([]float64{math.Inf(1)}, len(j.unknowns))
	if err == nil && held == 0 && j.newton(now.residual) != nil {
		left = absolute(j.newton(now.residual))
	} else if err == nil && floats.Norm(now.residual, 1) == 0 {
		clear(left)
	}
	return now, left, err
}

func absolute(x []float64) (sizes []float64) {
	for _, entry := range x {
		sizes = append(sizes, math.Abs(entry))
	}
	return sizes
}

func relative(step, scales []float64) float64 {
	return floats.Norm(floats.DivTo(make([]float64, len(step)), step, scales), 2)
}

// within returns where a step leads once it is shortened to the ranges, and whether an end did that. It goes to an end only if bold.
func (j *roots) within(x, step []float64, bold bool) (next []float64, limited bool) {
	share := 1.0
	for k, u := range j.unknowns {
		room := u.Range[0] - x[k]
		if step[k] > 0 {
			room = u.Range[1] - x[k]
		}
		if !bold {
			room *= towardEnd
		}
		if own := size(u, x[k]); math.IsInf(room, 0) && own > 0 { // it may double, or come near 0
			share = min(share, max(own, math.Abs(u.Guess))/math.Abs(step[k]))
		} else if step[k] != 0 && room/step[k] < share {
			share, limited = room/step[k], true
		}
	}
	next = floats.AddScaledTo(make([]float64, len(x)), x, share, step)
	for k, u := range j.unknowns {
		const rounding = 1e-12
		for _, end := range u.Range {
			if math.Abs(next[k]-end) <= rounding*size(u, x[k]) {
				next[k] = end
			}
		}
	}
	return next, limited
}

// approach tries a point, or if the model has no solution there, points ever nearer to the present one.
func (j *roots) approach(ctx context.Context, level refine.Level, now trial, x []float64) (next trial, err error) {
	const retreats = 5
	for range retreats {
		if next, err = j.try(ctx, level, x); !passing(err) {
			break
		}
		x = floats.AddTo(make([]float64, len(x)), x, now.x)
		floats.Scale(0.5, x)
	}
	return next, err
}

// update is Broyden's: the least change of the Jacobian that fits two trials.
func (j *roots) update(from, to trial, scales []float64) {
	n := len(scales)
	step := mat.NewVecDense(n, floats.SubTo(make([]float64, n), to.x, from.x))
	var miss mat.VecDense
	miss.MulVec(j.jacobian, step)
	miss.SubVec(mat.NewVecDense(n, floats.SubTo(make([]float64, n), to.residual, from.residual)), &miss)
	weighted := mat.VecDenseCopyOf(step)
	for k, s := range scales {
		weighted.SetVec(k, step.AtVec(k)/(s*s))
	}
	if length := mat.Dot(weighted, step); length > 0 && !slices.Equal(to.residual, from.residual) {
		j.jacobian.RankOne(j.jacobian, 1/length, &miss, weighted)
	}
}
