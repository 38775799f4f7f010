package grid

import (
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
)

// A form is a kernel with its hoisted columns on one grid.
type form struct {
	*kernel
	columns [][]float64
}

// A worker is one goroutine's room to run kernels in.
type worker struct {
	seats  map[variant]*seat
	last   *seat
	index  []int // of a span's first node, by axis
	row    []float64
	logits [][]float64
}

// A seat is a worker's place at one form.
type seat struct {
	*form
	variant
	rule   *gibbs.Worker
	finish *expr.Machine
	in     [][]float64 // the kernel's inputs, then the means and KL
	room   [][]float64 // for gathered inputs
}

func (c *Chain) worker(k int) *worker {
	if c.workers[k] == nil {
		c.workers[k] = &worker{seats: map[variant]*seat{}, index: make([]int, len(c.dims)), row: make([]float64, len(c.bands))}
	}
	return c.workers[k]
}

// variant returns the kernel that a batch needs under a policy.
func (c *Chain) variant(b *batch, s scheme, p chain.Policy) variant {
	v := variant{scheme: s, soft: p.Temperature > 0, excess: c.layout.excess}
	v.fading = c.model.Horizon == 0 && c.settings[setStep] > 0
	if v.soft && p.Logits == nil {
		v.prior = c.options.Prior
	}
	if b.gathering != nil {
		if v.gathered, v.held = true, b.held; b.held != [MaxStates]int8{} && s != blunt {
			v.scheme = upwind
		}
	}
	return v
}

func (c *Chain) form(v variant) (*form, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.forms[v]; f != nil {
		return f, nil
	}
	k, err := c.stencil.kernel(v)
	if err != nil {
		return nil, err
	}
	f := &form{kernel: k}
	for _, h := range k.hoisted {
		f.columns = append(f.columns, c.column(h))
	}
	c.forms[v] = f
	return f, nil
}

func (w *worker) seat(c *Chain, v variant) (*seat, error) {
	if w.last != nil && w.last.variant == v {
		return w.last, nil
	}
	s := w.seats[v]
	if s == nil {
		f, err := c.form(v)
		if err != nil {
			return nil, err
		}
		s = newSeat(f, v)
		w.seats[v] = s
	}
	w.last = s
	return s, nil
}

func newSeat(f *form, v variant) *seat {
	s := &seat{form: f, variant: v, rule: f.rule.Worker(), finish: f.finish.Machine()}
	s.in, s.room = make([][]float64, len(f.inputs)+len(f.spec.Means)+1), make([][]float64, len(f.inputs))
	return s
}

// load points the seat's inputs at a batch of the field.
func (w *worker) load(c *Chain, s *seat, b *batch, field []float64) {
	if b.gathering != nil {
		s.gather(c, b, field)
		return
	}
	rest := b.first
	for axis, stride := range c.strides {
		w.index[axis], rest = rest/stride, rest%stride
	}
	for i, from := range s.sources {
		switch k := from.index; from.kind {
		case fromValue:
			s.in[i] = field[b.first:]
		case fromArm:
			if k < len(c.steps) {
				s.in[i] = field[b.first+c.steps[k]:]
			} else {
				j := c.stencil.jumps[k-len(c.steps)]
				s.in[i] = field[b.first+c.jumpStep(j, w.index[j.regime]):]
			}
		case fromTable:
			if s.in[i] = c.tables[k]; c.tableAxes[k] >= 0 {
				s.in[i] = s.in[i][w.index[c.tableAxes[k]]:]
			}
		case fromHoisted:
			s.in[i] = s.columns[k][w.index[s.hoisted[k].axis]:]
		case fromSetting:
			s.in[i] = c.settings[k:]
		case fromLater:
			s.in[i] = c.later[b.first:]
		case fromLast:
			s.in[i] = c.last[k][b.first:]
		case fromStopped:
			s.in[i] = c.stopped[b.first:]
		}
	}
}

// gather copies the inputs of scattered nodes.
func (s *seat) gather(c *Chain, b *batch, field []float64) {
	for i, from := range s.sources {
		if s.inputs[i].Uniform {
			if s.in[i] = c.settings[from.index%settings:]; from.kind == fromTable {
				s.in[i] = c.tables[from.index]
			}
			continue
		}
		if len(s.room[i]) < b.count {
			s.room[i] = make([]float64, b.count)
		}
		column := s.room[i][:b.count]
		s.in[i] = column
		switch from.kind {
		case fromValue:
			pick(column, field, b.nodes)
		case fromLater:
			pick(column, c.later, b.nodes)
		case fromLast:
			pick(column, c.last[from.index], b.nodes)
		case fromPasses:
			c.markPasses(column, b.nodes, from.index)
		case fromStopped:
			pick(column, c.stopped, b.nodes)
		case fromTable:
			for k, node := range b.nodes {
				column[k] = c.tables[from.index][c.index(node, c.tableAxes[from.index])]
			}
		case fromCut:
			for k, a := range b.arms[from.index] {
				column[k] = a.cut
			}
		case fromArm:
			for k, a := range b.arms[from.index] {
				if column[k] = a.amount; a.to != exits {
					column[k] += field[a.to] + a.gain*field[b.nodes[k]]
				}
			}
		}
	}
}

func pick(dst, src []float64, nodes []int) {
	for k, node := range nodes {
		dst[k] = src[node]
	}
}

// node returns the batch's node k.
func (b *batch) node(k int) int {
	if b.gathering != nil {
		return b.nodes[k]
	}
	return b.first + k
}

// store writes one number for each node of the batch into a field.
func (b *batch) store(field, values []float64) {
	if b.gathering == nil {
		copy(field[b.first:], values)
		return
	}
	for k, node := range b.nodes {
		field[node] = values[k]
	}
}

// heat gives a policy in the terms of a rule, for one batch.
func (w *worker) heat(c *Chain, b *batch, p chain.Policy) gibbs.Heat {
	heat := gibbs.Heat{Temperature: p.Temperature, Prior: p.Prior}
	if p.Logits != nil {
		last := c.batches[len(c.batches)-1]
		width := len(p.Logits) / (last.before + last.count)
		w.logits = w.logits[:0]
		for k := b.before; k < b.before+b.count; k++ {
			w.logits = append(w.logits, p.Logits[k*width:(k+1)*width])
		}
		heat.Logits = w.logits
	}
	return heat
}
