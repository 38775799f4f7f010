package grid

import (
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/geometry"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/stencil"
)

// A form is a kernel with its hoisted columns on one grid.
type form struct {
	*stencil.Kernel
	columns [][]float64
}

// A worker is one goroutine's memory for running kernels.
type worker struct {
	spaces  map[stencil.Variant]*workspace
	last    *workspace
	index   []int // of a span's first node, by axis
	row     []float64
	limiter *limiter // made on first use
	logits  [][]float64
	*mover  // nil if the model has no moves
}

// A workspace is a worker's memory for one form.
type workspace struct {
	*form
	variant stencil.Variant
	rule    *moves.Worker
	finish  *expr.Machine
	in      [][]float64              // the kernel's inputs, then the means and KL
	room    [][]float64              // for gathered inputs
	means   map[string]*moves.Worker // by the expressions; see Chain.Means
}

func (g *Grid) worker(k int) *worker {
	if g.workers[k] == nil {
		g.workers[k] = &worker{spaces: map[stencil.Variant]*workspace{}, index: make([]int, len(g.Dims)), row: make([]float64, len(g.Bands))}
		if g.Moving() {
			g.workers[k].mover = g.newMover()
		}
	}
	return g.workers[k]
}

// variant returns the kernel that a batch needs under a policy.
func (c *Chain) variant(b *geometry.Batch, s stencil.Scheme, p chain.Policy) stencil.Variant {
	v := stencil.Variant{Scheme: s, Soft: p.Temperature > 0, Excess: c.Layout.Excess}
	v.Shifted = c.equation.Shift > 0 && (!c.equation.Undiscounted || c.equation.Source != nil) && !c.equation.Inertial
	if v.Soft && p.Logits == nil {
		v.Prior = c.Options.Prior
	}
	if b.Gathering != nil {
		if v.Gathered, v.Held = true, b.Held; b.Held != [MaxStates]int8{} && s != stencil.LaxFriedrichs && !c.Stencil.Antidiffusive {
			v.Scheme = stencil.Upwind
		}
	}
	return v
}

func (g *Grid) form(v stencil.Variant) (*form, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f := g.forms[v]; f != nil {
		return f, nil
	}
	k, err := g.Stencil.Kernel(v)
	if err != nil {
		return nil, err
	}
	if k.Recalls {
		g.recall()
	}
	f := &form{Kernel: k}
	for _, h := range k.Hoisted {
		f.columns = append(f.columns, h.Column(g.tables))
	}
	g.forms[v] = f
	return f, nil
}

func (w *worker) workspace(g *Grid, v stencil.Variant) (*workspace, error) {
	if w.last != nil && w.last.variant == v {
		return w.last, nil
	}
	s := w.spaces[v]
	if s == nil {
		f, err := g.form(v)
		if err != nil {
			return nil, err
		}
		s = &workspace{form: f, variant: v, rule: f.Rule.Worker(g.resolution(), w.steeredFields()), finish: f.Finish.Machine()}
		s.in, s.room = make([][]float64, len(f.Inputs)+len(f.Spec.Means)+1), make([][]float64, len(f.Inputs))
		w.spaces[v] = s
	}
	w.last = s
	return s, nil
}

// load points the workspace's inputs at a batch of the field. Jumps that actions steer read their own fields; see readAfter.
func (w *worker) load(c *Chain, s *workspace, batch int, field []float64, after [][]float64, scalars *stencil.Scalars) error {
	if b := &c.Batches[batch]; b.Gathering != nil {
		s.gather(c, b, field, scalars)
	} else {
		w.point(c, s, b, field, scalars)
	}
	if w.mover == nil {
		return nil
	}
	err := w.prepare(c, batch, field, after)
	for i, from := range s.Sources {
		switch k := from.Index; from.Kind {
		case stencil.FromGain:
			s.in[i] = w.gains[k]
		case stencil.FromPaid:
			s.in[i] = c.transitions[batch][k].Paid
		case stencil.FromShare:
			s.in[i] = c.transitions[batch][k].Share
		case stencil.FromOffer:
			s.in[i] = w.offer
		}
	}
	return err
}

// point points the inputs at a span of nodes.
func (w *worker) point(c *Chain, s *workspace, b *geometry.Batch, field []float64, scalars *stencil.Scalars) {
	rest := b.First
	for axis, stride := range c.Strides {
		w.index[axis], rest = rest/stride, rest%stride
	}
	for i, from := range s.Sources {
		switch k := from.Index; from.Kind {
		case stencil.FromArm:
			s.in[i] = field[b.First+c.Step(k, b.First):]
		case stencil.FromTable:
			if s.in[i] = c.tables[k].Values; c.tables[k].Axis >= 0 {
				s.in[i] = s.in[i][w.index[c.tables[k].Axis]:]
			}
		case stencil.FromHoisted:
			s.in[i] = s.columns[k][w.index[s.Hoisted[k].Axis]:]
		case stencil.FromScalar:
			s.in[i] = scalars[k:]
		default:
			s.in[i] = c.nodal(from, field)[b.First:]
		}
	}
}

// nodal returns the field behind an input that is read at the node itself.
func (c *Chain) nodal(from stencil.Source, field []float64) []float64 {
	switch from.Kind {
	case stencil.FromSource:
		return c.equation.Source
	case stencil.FromCross:
		return c.cross[from.Index].field
	case stencil.FromCurvature:
		return c.curvature[from.Index]
	case stencil.FromSpeed:
		return c.nearby[from.Index]
	case stencil.FromLast:
		return c.last[from.Index]
	case stencil.FromStopped:
		return c.stopped
	}
	return field
}

// gather copies the inputs of scattered nodes.
func (s *workspace) gather(c *Chain, b *geometry.Batch, field []float64, scalars *stencil.Scalars) {
	for i, from := range s.Sources {
		switch {
		case from.Kind == stencil.FromScalar:
			s.in[i] = scalars[from.Index:]
			continue
		case s.Inputs[i].Uniform:
			s.in[i] = c.tables[from.Index].Values
			continue
		case len(s.room[i]) < b.Count:
			s.room[i] = make([]float64, b.Count)
		}
		column := s.room[i][:b.Count]
		s.in[i] = column
		switch from.Kind {
		case stencil.FromPasses:
			c.markPasses(column, b.Nodes, from.Index)
		case stencil.FromTable:
			table := c.tables[from.Index]
			for k, node := range b.Nodes {
				column[k] = table.Values[c.Index(node, table.Axis)]
			}
		case stencil.FromCut:
			for k, a := range b.Arms[from.Index] {
				column[k] = a.Cut
			}
		case stencil.FromArm:
			for k, a := range b.Arms[from.Index] {
				if column[k] = a.Amount; a.To != geometry.Exits {
					column[k] += field[a.To] + a.Gain*field[b.Nodes[k]]
				}
			}
		default:
			source := c.nodal(from, field)
			for k, node := range b.Nodes {
				column[k] = source[node]
			}
		}
	}
}

// markPasses sets column to 1 at the nodes where an arm of direction k passes a cut, and to 0 at the others.
func (g *Grid) markPasses(column []float64, nodes []int, k int) {
	clear(column)
	for i, s := range g.States {
		axis := len(g.Regimes) + i
		x := max(g.Bands[2*k][axis], -g.Bands[2*k][axis])
		for j, node := range nodes {
			at := g.Index(node, axis)
			if at < x && s.Ends[0].Kind == problem.Open || at+x >= g.Dims[axis] && s.Ends[1].Kind == problem.Open {
				column[j] = 1
			}
		}
	}
}

// heat gives a policy in the terms of a rule, for one batch.
func (w *worker) heat(g *Grid, b *geometry.Batch, p chain.Policy) gibbs.Heat {
	heat := gibbs.Heat{Temperature: p.Temperature, Prior: p.Prior}
	if p.Logits != nil {
		last := g.Batches[len(g.Batches)-1]
		width := len(p.Logits) / (last.Before + last.Count)
		w.logits = w.logits[:0]
		for k := b.Before; k < b.Before+b.Count; k++ {
			w.logits = append(w.logits, p.Logits[k*width:(k+1)*width])
		}
		heat.Logits = w.logits
	}
	return heat
}
