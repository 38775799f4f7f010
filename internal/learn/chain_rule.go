package learn

import (
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A chainRule belongs to a design. It turns the network's jet in its inputs into the value's channels:
// v, from order 1 its derivative in each state and in time, and then its second derivative in each pair of states.
type chainRule struct {
	program  *expr.Program // the inputs, then the channels of G, then the coefficient of each link
	layout   *nn.Layout
	channels int
	links    []link
	value    *chainRule // of order 0, if moves need it
}

// A link says that a channel has a multiple of one entry of the network's jet.
type link struct{ channel, entry int }

// A partial names an entry of the network's jet by the inputs in which it is differentiated; -1 stands for none.
type partial [2]int

func newChainRule(p *problem.Problem, d *Design, order int, pairs [][2]int) *chainRule {
	inputs, vars := d.inputs(p), pointVars(p)
	bases := []*expr.Node{d.base(p)}
	sums := []map[partial]*expr.Node{{{-1, -1}: d.factor(p).Scale(d.Gain)}}
	derive := func(channel int, x *expr.Node) {
		bases, sums = append(bases, bases[channel].Diff(x)), append(sums, differentiate(sums[channel], inputs, x))
	}
	for _, x := range vars[:min(order, 1)*(len(p.States)+1)] {
		derive(0, x)
	}
	for _, pair := range pairs {
		derive(1+pair[0], vars[pair[1]])
	}
	entries, seconds := number(sums, len(inputs))
	c := &chainRule{layout: nn.NewLayout(d.Shape, seconds), channels: len(bases)}
	outputs := slices.Concat(inputs, bases)
	for channel, sum := range sums {
		for _, key := range sortedPartials(sum) {
			c.links, outputs = append(c.links, link{channel, entries[key]}), append(outputs, sum[key])
		}
	}
	c.program = expr.Compile(expr.Varying(vars...), outputs)
	if order > 0 && len(p.Regimes)+len(p.Jumps)+len(p.Events) > 0 {
		c.value = newChainRule(p, d, 0, nil)
	}
	return c
}

// differentiate returns the derivative in x of Σ sum[key]·∂N/∂key, where N takes the given inputs.
func differentiate(sum map[partial]*expr.Node, inputs []*expr.Node, x *expr.Node) map[partial]*expr.Node {
	next := map[partial]*expr.Node{}
	add := func(key partial, term *expr.Node) {
		if earlier, ok := next[key]; ok {
			term = earlier.Add(term)
		}
		if !term.Is(0) || next[key] != nil {
			next[key] = term
		}
	}
	keys := sortedPartials(sum)
	for _, key := range keys {
		add(key, sum[key].Diff(x))
	}
	for k, input := range inputs {
		if !input.Uses(x.Vars()) {
			continue
		}
		slope := input.Diff(x)
		for _, key := range keys {
			add(partial{min(key[1], k), max(key[1], k)}, sum[key].Mul(slope))
		}
	}
	return next
}

func sortedPartials[T any](m map[partial]T) []partial {
	return slices.SortedFunc(maps.Keys(m), func(a, b partial) int { return slices.Compare(a[:], b[:]) })
}

// number gives each partial its place in a jet, and lists the second derivatives among them.
func number(sums []map[partial]*expr.Node, inputs int) (entries map[partial]int, seconds [][2]int) {
	entries = map[partial]int{}
	for _, sum := range sums {
		for key := range sum {
			entries[key] = 1 + key[1]
		}
	}
	for _, key := range sortedPartials(entries) {
		if key[0] >= 0 {
			entries[key], seconds = 1+inputs+len(seconds), append(seconds, key)
		}
	}
	return entries, seconds
}

// An evaluator runs a chainRule. It serves one goroutine.
type evaluator struct {
	*chainRule
	machine           *expr.Machine
	worker            *nn.Worker
	in, coefficients  [][]float64
	inputs, jet, back nn.Columns
	mix               nn.Columns

	landed  *evaluator // of the value alone
	of, net *nn.Net    // the latest network that plain was asked for, and the same in the layout of landed
}

func (c *chainRule) evaluator() *evaluator {
	return &evaluator{
		chainRule: c, machine: c.program.Machine(), worker: c.layout.NewWorker(),
		inputs: nn.NewColumns(c.layout.Inputs), jet: nn.NewColumns(c.channels), mix: nn.NewColumns(c.channels),
		back: nn.NewColumns(c.layout.Entries()),
	}
}

// evaluators returns an evaluator for each worker.
func (c *chainRule) evaluators(pool *par.Pool) []*evaluator {
	evaluators := make([]*evaluator, pool.Workers())
	for k := range evaluators {
		evaluators[k] = c.evaluator()
	}
	return evaluators
}

// plain returns an evaluator of the value alone, which leaves this one's points as they are, and the network in its layout.
func (r *evaluator) plain(n *nn.Net) (*evaluator, *nn.Net) {
	if r.landed == nil {
		r.landed = r.value.evaluator()
	}
	if r.of != n {
		r.of, r.net = n, r.value.layout.With(n.Weights)
	}
	return r.landed, r.net
}

// values returns the value at each point.
func (r *evaluator) values(n *nn.Net, points [][]float64) (values []float64) {
	for _, b := range newBlocks(points, 1) {
		values = append(values, r.read(n, b.points).At(0)...)
	}
	return values[:len(points)]
}

// read returns the value's channels at a block of points.
func (r *evaluator) read(n *nn.Net, points nn.Columns) nn.Columns {
	r.in = appendColumns(r.in[:0], points)
	out := r.machine.Run(nn.Block, r.in)
	for k := range n.Inputs {
		copy(r.inputs.At(k), out[k])
	}
	for k := range r.channels {
		copy(r.jet.At(k), out[n.Inputs+k])
	}
	r.coefficients = out[n.Inputs+r.channels:]
	inner := r.worker.Jet(n, r.inputs)
	for k, l := range r.links {
		vec.AddProduct(r.jet.At(l.channel), r.coefficients[k], inner.At(l.entry))
	}
	return r.jet
}

// addJacobian adds the derivatives in the network's weights of weight·Σ terms[c]·channel[c], at the points last read.
func (r *evaluator) addJacobian(dst, terms nn.Columns, weight []float64) {
	for c := range terms.Count() {
		vec.SetProduct(r.mix.At(c), terms.At(c), weight)
	}
	clear(r.back)
	for k, l := range r.links {
		if l.channel < terms.Count() {
			vec.AddProduct(r.back.At(l.entry), r.coefficients[k], r.mix.At(l.channel))
		}
	}
	r.worker.AddJacobian(dst, r.back)
}

func appendColumns(list [][]float64, c nn.Columns) [][]float64 {
	for i := range c.Count() {
		list = append(list, c.At(i))
	}
	return list
}
