package grid

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/stencil"
	"github.com/lehr-solver/lehr/internal/vec"
)

// unchecked returns a workspace for a batch whose scheme needs no check.
func (c *Chain) unchecked(w *worker, batch int, p chain.Policy) (*workspace, error) {
	scheme := c.schemes[batch]
	if scheme == stencil.Trial {
		scheme = stencil.Upwind
	}
	return w.workspace(c.Grid, c.variant(&c.Batches[batch], scheme, p))
}

// Tabulate shows the policy p action by action.
func (c *Chain) Tabulate(p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	return c.tabulate(0, len(c.Batches), -1, p, fields, visit)
}

// tabulate visits the nodes of a run of batches, or only one of them if that is not negative.
func (c *Chain) tabulate(first, end, only int, p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	w, scalars := c.worker(0), c.scalars(chain.Averages{})
	table := chain.Table{Q: make([][]float64, len(fields))}
	readers := map[*workspace][]*qReader{}
	var after [][][]float64
	for _, field := range append(slices.Clip(fields), p.Field) {
		c.readAfter(field)
		after = append(after, slices.Clone(c.after))
	}
	for i := first; i < end; i++ {
		b := &c.Batches[i]
		s, err := c.unchecked(w, i, p)
		if err != nil {
			return err
		}
		if readers[s] == nil {
			readers[s] = c.qReaders(s, len(fields))
		}
		for k, r := range readers[s] {
			err = cmp.Or(err, r.worker.load(c, r.workspace, i, fields[k], after[k], scalars))
		}
		if err = cmp.Or(err, w.load(c, s, i, p.Field, c.after, scalars)); err != nil {
			return err
		}
		heat := w.heat(c.Grid, b, p)
		for k := range b.Count {
			if only >= 0 && b.Node(k) != only {
				continue
			}
			atoms := s.rule.Atoms(s.in[:len(s.Inputs)], k, heat)
			table.State, table.First = b.Node(k), (b.Before+k)*len(atoms.Weight)
			table.Weight, table.LogDensity, table.Prior, table.Action = atoms.Weight, atoms.LogDensity, atoms.Prior, atoms.Action
			for f, r := range readers[s] {
				table.Q[f] = r.read(table.Q[f][:0], k, atoms)
			}
			visit(&table)
		}
	}
	return nil
}

// A qReader evaluates Q of one field at one node of a batch, for many actions.
type qReader struct {
	*workspace
	worker  *worker
	machine *expr.Machine
	point   [][]float64
}

func (c *Chain) qReaders(s *workspace, fields int) []*qReader {
	inputs := slices.Clone(s.Inputs)
	for i := range inputs {
		inputs[i].Uniform = true
	}
	inputs = append(inputs, expr.Varying(c.ActionVars()...)...)
	program := expr.Compile(inputs, []*expr.Node{s.Spec.Q})
	readers := make([]*qReader, fields)
	for k := range readers {
		own := &workspace{form: s.form, in: make([][]float64, len(s.Inputs)), room: make([][]float64, len(s.Inputs))}
		w := &worker{index: make([]int, len(c.Dims))}
		if c.Moving() {
			w.mover = c.newMover()
		}
		if moves.Searched(c.Problem) {
			own.rule = s.Rule.Worker(c.resolution(), w.steeredFields())
		}
		readers[k] = &qReader{own, w, program.Machine(), make([][]float64, len(inputs))}
	}
	return readers
}

func (r *qReader) read(q []float64, k int, atoms *gibbs.Atoms) []float64 {
	if r.rule != nil {
		return r.rule.Q(q, r.in, k, atoms)
	}
	for i, input := range r.Inputs {
		if r.point[i] = r.in[i]; !input.Uniform {
			r.point[i] = r.in[i][k:]
		}
	}
	for first := 0; first < len(atoms.Weight); first += expr.Block {
		for i, column := range atoms.Action {
			r.point[len(r.Inputs)+i] = column[first:]
		}
		q = append(q, r.machine.Run(min(expr.Block, len(atoms.Weight)-first), r.point)[0]...)
	}
	return q
}

// Means returns the means under p of expressions of the states and actions, as fields that are 0 at the fixed nodes.
func (c *Chain) Means(p chain.Policy, of []*expr.Node) ([][]float64, error) {
	fields := make([][]float64, len(of))
	for k := range fields {
		fields[k] = vec.Make[float64](c.Mesh.Size())
	}
	if c.equation.Source == nil {
		c.Correct(p.Field)
	}
	c.readAfter(p.Field)
	pool := c.Pool
	errs := make([]error, pool.Workers())
	pool.For(len(c.Batches), c.batchesPerTask(), func(k, first, end int) {
		for i := first; i < end && errs[k] == nil; i++ {
			errs[k] = c.batchMeans(c.worker(k), i, p, of, fields)
		}
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (c *Chain) batchMeans(w *worker, i int, p chain.Policy, of []*expr.Node, fields [][]float64) error {
	s, err := c.unchecked(w, i, p)
	if err != nil {
		return err
	}
	key := ""
	for _, n := range of {
		key += fmt.Sprintf("%p", n)
	}
	if s.means == nil {
		s.means = map[string]*moves.Worker{}
	}
	if s.means[key] == nil {
		spec := s.Spec
		spec.Means = of
		rule, err := moves.New(c.Problem, spec)
		if err != nil {
			return err
		}
		s.means[key] = rule.Worker(c.resolution(), w.steeredFields())
	}
	b := &c.Batches[i]
	if err := w.load(c, s, i, p.Field, c.after, c.scalars(chain.Averages{})); err != nil {
		return err
	}
	means, _, err := c.run(s.means[key], b.Count, s.in[:len(s.Inputs)], w.heat(c.Grid, b, p))
	for k, mean := range means {
		b.Store(fields[k], mean)
	}
	return err
}

// Actions returns the mean action of a policy by variable. A fixed node takes that of a running node beside it.
func (c *Chain) Actions(p chain.Policy) ([][]float64, error) {
	vars := c.ActionVars()
	if len(vars) == 0 {
		return nil, nil
	}
	actions, err := c.Means(p, vars)
	for _, field := range actions {
		c.CopyToFixed(field)
	}
	return actions, err
}

// TabulateNear is Tabulate at the one running node nearest to a point, counting in cells.
func (c *Chain) TabulateNear(point []float64, p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	target, at := make([]int, len(c.Dims)), 0
	for axis, a := range c.Mesh.Axes {
		for k, x := range a.Nodes {
			if math.Abs(x-point[axis]) < math.Abs(a.Nodes[target[axis]]-point[axis]) {
				target[axis] = k
			}
		}
		at += target[axis] * c.Strides[axis]
	}
	if c.Fixed[at] {
		at = c.nearestRunning(target)
	}
	i := slices.IndexFunc(c.Batches, func(b geometry.Batch) bool {
		if b.Gathering != nil {
			return slices.Contains(b.Nodes, at)
		}
		return b.First <= at && at < b.First+b.Count
	})
	if i < 0 {
		return nil
	}
	return c.tabulate(i, i+1, at, p, fields, visit)
}

func (g *Grid) nearestRunning(target []int) (nearest int) {
	least := math.Inf(1)
	for node, fixed := range g.Fixed {
		distance := 0.0
		for axis, k := range target {
			cells := float64(g.Index(node, axis) - k)
			if distance += cells * cells; axis < len(g.Regimes) && cells != 0 {
				distance = math.Inf(1)
			}
		}
		if !fixed && distance < least {
			nearest, least = node, distance
		}
	}
	return nearest
}
