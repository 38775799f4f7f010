package population

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/evolve"
	"github.com/lehr-solver/lehr/internal/refine"
	"github.com/lehr-solver/lehr/internal/statistic"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A jacobian is that of the conditions at each step with respect to the unknowns at each step, around the final equilibrium.
// It comes from one pass for each unknown, by the fake news algorithm (Auclert, Bardóczy, Rognlie and Straub, Econometrica 89, 2021).
// A coarse grid will do, since it only speeds up an iteration.
type jacobian struct {
	steps int
	rough bool // the box may not have been the final one
	lu    mat.LU
	void  []int // the rows of conditions that hold at time 0 whatever the unknowns are
}

// jacobianNodes is about the size of that grid.
const jacobianNodes = 600

func (b *jacobian) newton(residual []float64) []float64 {
	var cut []float64 // the paths' last entries are the final equilibrium's
	for path := range slices.Chunk(residual, b.steps+1) {
		cut = append(cut, path[:b.steps]...)
	}
	for _, row := range b.void {
		cut[row] = 0
	}
	var solution mat.VecDense
	_ = b.lu.SolveVecTo(&solution, false, mat.NewVecDense(len(cut), cut)) // ill conditioning shows in the steps
	step := make([]float64, len(residual))
	for i := range cut {
		step[i+i/b.steps] = -solution.AtVec(i)
	}
	return step
}

// news is what the conditions and the law become in one step from the final equilibrium, by the number of steps until a change.
type news struct {
	conditions, laws [][]float64
	carrier          *evolve.Carrier
	influence        func() ([][]float64, error)
}

func (j *transition) differentiate(ctx context.Context, level refine.Level, after *solved, scales []float64) (*jacobian, error) {
	b := &jacobian{steps: len(stepTimes(level, false)) - 1, rough: level.Rough && !level.Chain.Discrete}
	level, err := level.Coarser(jacobianNodes)
	if err != nil {
		return nil, err
	}
	p := after.level.Chain.Problem
	rest, err := j.equilibrium(ctx, level, p, steady{Question{Optimum: j.Optimum}}, after)
	if err != nil {
		return nil, err
	}
	level.Terminal = rest.Fields[0].Slices[0]
	c := &course{Question: &Question{Optimum: j.Optimum}, unknowns: j.unknowns, level: level, base: p, times: stepTimes(level, false), start: rest.Law}
	flat := func(name string) []float64 { return slices.Repeat(p.Parameters[name], len(c.times)) }
	c.given = map[string][]float64{}
	for name := range p.Shifts {
		c.given[name] = flat(name)
	}
	n := len(j.unknowns)
	all, errs := make([]*news, n+1), make([]error, n+1)
	level.Chain.Pool.For(n+1, 1, func(_, changed, _ int) { // the last has no change
		var paths [][]float64
		for k, u := range j.unknowns {
			if paths = append(paths, flat(u.Name)); k == changed {
				paths[k][b.steps-1] += differenceShare * scales[k]
			}
		}
		all[changed], errs[changed] = c.news(ctx, paths)
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	matrix, err := assemble(ctx, all, scales, b.steps)
	if err == nil {
		b.factor(matrix)
	}
	return b, err
}

func (c *course) news(ctx context.Context, paths [][]float64) (*news, error) {
	s, err := c.backward(ctx, paths)
	if err != nil {
		return nil, err
	}
	g := s.level.Chain.Grid
	conditions, err := readAll(g.Problem, nil, c.unknowns)
	if err != nil {
		return nil, err
	}
	read := func(law *evolve.Law) (values []float64, err error) {
		readings, err := s.read(conditions, law, g.Now)
		for _, r := range readings {
			values = append(values, r.Value)
		}
		return values, err
	}
	own := &news{carrier: evolve.NewCarrier(g, c.Tau)}
	var law *evolve.Law
	for _, leg := range s.level.Trace.Steps() {
		var values, later []float64
		if law, err = own.carrier.Turn(leg, c.start); err == nil {
			values, err = read(law)
		}
		if err == nil {
			later, err = own.carrier.Carry(ctx, c.start)
		}
		if err != nil {
			return nil, err
		}
		own.conditions, own.laws = append(own.conditions, values), append(own.laws, later)
	}
	own.influence = func() ([][]float64, error) { return influence(law, conditions, read) }
	return own, nil
}

// influence returns, for each condition, how it changes as mass moves to each node.
func influence(law *evolve.Law, conditions []*statistic.Statistic, read func(*evolve.Law) ([]float64, error)) ([][]float64, error) {
	const moved = 1e-6
	base, err := read(law)
	fields, mass := make([][]float64, len(conditions)), make([]float64, len(law.Mass))
	for node := 0; node < len(mass) && err == nil; node++ {
		floats.ScaleTo(mass, 1-moved, law.Mass)
		mass[node] += moved
		values, err := read(law.With(mass))
		for k := range fields {
			if fields[k] = append(fields[k], 0); err == nil { // otherwise nobody gets there
				fields[k][node] = (values[k] - base[k]) / moved
			}
		}
	}
	return fields, err
}

// assemble adds up the effects of news into the Jacobian: J[t, s] = J[t-1, s-1] + F[t, s].
func assemble(ctx context.Context, all []*news, scales []float64, steps int) (*mat.Dense, error) {
	n := len(scales)
	base, matrix := all[n], mat.NewDense(n*steps, n*steps, nil)
	fields, err := base.influence()
	if err != nil {
		return nil, err
	}
	nodes := len(fields[0])
	for i, field := range fields {
		expected := mat.NewDense(steps, nodes, nil) // row 0 is for the conditions at once, and stays empty
		for t := 1; t < steps && err == nil; t++ {
			expected.SetRow(t, field)
			field, err = base.carrier.Expect(ctx, field)
		}
		for k, own := range all[:n] {
			changes, block := mat.NewDense(steps, nodes, nil), matrix.Slice(i*steps, (i+1)*steps, k*steps, (k+1)*steps).(*mat.Dense)
			for s := range steps {
				floats.SubTo(changes.RawRowView(s), own.laws[s], base.laws[s])
			}
			block.Mul(expected, changes.T())
			for s := range steps {
				block.Set(0, s, own.conditions[s][i]-base.conditions[s][i])
			}
			block.Scale(1/(differenceShare*scales[k]), block)
			for t := 1; t < steps; t++ {
				floats.Add(block.RawRowView(t)[1:], block.RawRowView(t - 1)[:steps-1])
			}
		}
	}
	return matrix, err
}

// factor takes the matrix. A condition on a stock alone, such as mean(a) == 0, says nothing at time 0. In its place the unknown
// is held at its first or its last step, whichever leaves the better conditioned system.
func (b *jacobian) factor(matrix *mat.Dense) {
	size, _ := matrix.Dims()
	for row := 0; row < size; row += b.steps {
		if vec.Largest(matrix.RawRowView(row)) == 0 {
			b.void = append(b.void, row)
		}
	}
	for k, held := range []int{b.steps - 1, 0} {
		for _, row := range b.void {
			clear(matrix.RawRowView(row))
			matrix.Set(row, row+held, mat.Norm(matrix.RowView(min(row+1, size-1)), 1))
		}
		var lu mat.LU
		if lu.Factorize(matrix); k == 0 || lu.Cond() < b.lu.Cond() {
			b.lu = lu
		}
		if b.void == nil {
			break
		}
	}
}
