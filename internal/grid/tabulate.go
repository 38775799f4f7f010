package grid

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/vec"
)

// plainSeat returns a seat for a batch whose scheme needs no check.
func (c *Chain) plainSeat(w *worker, b *batch, p chain.Policy) (*seat, error) {
	scheme := b.scheme
	if scheme == trial {
		scheme = upwind
	}
	return w.seat(c, c.variant(b, scheme, p))
}

// Tabulate shows the policy p action by action.
func (c *Chain) Tabulate(p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	return c.tabulate(c.batches, -1, p, fields, visit)
}

// tabulate visits the nodes of some batches, or only one of them if that is not negative.
func (c *Chain) tabulate(batches []batch, only int, p chain.Policy, fields [][]float64, visit func(*chain.Table)) error {
	w := c.worker(0)
	table := chain.Table{Q: make([][]float64, len(fields))}
	readers := map[*seat][]*qReader{}
	for i := range batches {
		b := &batches[i]
		s, err := c.plainSeat(w, b, p)
		if err != nil {
			return err
		}
		if readers[s] == nil {
			readers[s] = c.qReaders(s, len(fields))
		}
		for k, r := range readers[s] {
			w.load(c, r.seat, b, fields[k])
		}
		w.load(c, s, b, p.Field)
		heat := w.heat(c, b, p)
		for k := range b.count {
			if only >= 0 && b.node(k) != only {
				continue
			}
			atoms := s.rule.Atoms(s.in[:len(s.inputs)], k, heat)
			table.State, table.First = b.node(k), (b.before+k)*len(atoms.Weight)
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
	*seat
	machine *expr.Machine
	point   [][]float64
}

func (c *Chain) qReaders(s *seat, fields int) []*qReader {
	inputs := slices.Clone(s.inputs)
	for i := range inputs {
		inputs[i].Uniform = true
	}
	inputs = append(inputs, expr.Varying(c.model.ActionVars()...)...)
	program := expr.Compile(inputs, []*expr.Node{s.spec.Q})
	readers := make([]*qReader, fields)
	for k := range readers {
		own := &seat{form: s.form, in: make([][]float64, len(s.inputs)), room: make([][]float64, len(s.inputs))}
		readers[k] = &qReader{own, program.Machine(), make([][]float64, len(inputs))}
	}
	return readers
}

func (r *qReader) read(q []float64, k int, atoms *gibbs.Atoms) []float64 {
	for i, input := range r.inputs {
		if r.point[i] = r.in[i]; !input.Uniform {
			r.point[i] = r.in[i][k:]
		}
	}
	for first := 0; first < len(atoms.Weight); first += expr.Block {
		for i, column := range atoms.Action {
			r.point[len(r.inputs)+i] = column[first:]
		}
		q = append(q, r.machine.Run(min(expr.Block, len(atoms.Weight)-first), r.point)[0]...)
	}
	return q
}

// Means returns the means under p of expressions of the states and actions, as fields that are 0 at the fixed nodes.
func (c *Chain) Means(p chain.Policy, of []*expr.Node) ([][]float64, error) {
	fields := make([][]float64, len(of))
	for k := range fields {
		fields[k] = vec.Make[float64](c.mesh.Size())
	}
	pool := c.options.Pool
	errs := make([]error, pool.Workers())
	rules := make([]map[*seat]*gibbs.Worker, pool.Workers())
	pool.For(len(c.batches), batchesPerTask, func(k, first, end int) {
		if rules[k] == nil {
			rules[k] = map[*seat]*gibbs.Worker{}
		}
		for i := first; i < end && errs[k] == nil; i++ {
			errs[k] = c.batchMeans(c.worker(k), rules[k], &c.batches[i], p, of, fields)
		}
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (c *Chain) batchMeans(
	w *worker, rules map[*seat]*gibbs.Worker, b *batch, p chain.Policy, of []*expr.Node, fields [][]float64,
) error {
	s, err := c.plainSeat(w, b, p)
	if err != nil {
		return err
	}
	if rules[s] == nil {
		spec := s.spec
		spec.Means = of
		rule, err := gibbs.New(spec)
		if err != nil {
			return err
		}
		rules[s] = rule.Worker()
	}
	w.load(c, s, b, p.Field)
	means, _ := rules[s].Run(b.count, s.in[:len(s.inputs)], w.heat(c, b, p))
	for k, mean := range means {
		b.store(fields[k], mean)
	}
	return nil
}
