package learn

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/moves"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// mostOutcomes limits the combinations of shocks over which one move is averaged, since the network is read at each.
const mostOutcomes = 4096

// A mover averages a learned value over the outcomes of one move, at a block of points. It serves one goroutine.
type mover struct {
	*moves.Averager
	problem    *problem.Problem
	gain, rate []float64

	field    *moves.Interpolant
	value    *evaluator // of order 0
	net      *nn.Net
	from, to nn.Columns
	trials   [][]float64

	// These serve an event.
	stopping         *expr.Machine
	later            nn.Columns
	stop, wait, rest []float64 // what stopping and going on cost beyond v before it, and v after it
}

func newMover(p *problem.Problem, mean *moves.Mean, order int) *mover {
	column, size := func() []float64 { return make([]float64, nn.Block) }, len(p.Vars())
	m := &mover{Averager: mean.Averager(order), problem: p, gain: column(), to: nn.NewColumns(size)}
	m.field = mean.Interpolant(func(dst []float64, points [][]float64) {
		for k, column := range ownOrder(p, points) {
			copy(m.to.At(k), column)
		}
		copy(dst, m.value.read(m.net, m.to).At(0))
	})
	if move := mean.Move; move.Trigger == problem.OnDates {
		stop := move.Stop
		if stop == nil {
			stop = p.Graph.Const(math.Inf(1))
		}
		m.stopping = expr.Compile(expr.Varying(pointVars(p)...), []*expr.Node{p.OrStop(stop)}).Machine()
		m.later, m.stop, m.wait, m.rest = nn.NewColumns(size), column(), column(), column()
	}
	return m
}

// average finds the gain of the move at some points, where the value is own.
func (m *mover) average(r *evaluator, n *nn.Net, points nn.Columns, own []float64) {
	m.value, m.net = r.plain(n)
	m.from, m.trials = points, problemOrder(m.problem, appendColumns(nil, points))
	m.field.Bind(m.trials, own)
	m.Gain(m.gain, m.field, moves.Ascending(nn.Block), m.trials)
}

// addJacobian adds the derivatives in the network's weights of weight·(the latest gain + stay·v at its points).
func (m *mover) addJacobian(dst nn.Columns, weight []float64, stay float64) {
	scratch := make([]float64, nn.Block)
	m.Each(nn.Block, m.trials, func(live []float64, to [][]float64) {
		m.field.Read(scratch, moves.Ascending(nn.Block), to)
		m.value.addJacobian(dst, live[:nn.Block], weight)
	})
	for j := range scratch {
		scratch[j] = stay - m.Share[j]
	}
	m.value.read(m.net, m.from)
	m.value.addJacobian(dst, scratch, weight)
}

// weigh sets what stopping and going on cost at points that are just before the mover's event. It returns v there.
func (m *mover) weigh(r *evaluator, n *nn.Net, points nn.Columns) []float64 {
	copy(m.later, points)
	times := m.later.At(len(m.problem.States))
	for j, t := range times {
		times[j] = m.problem.After(t)
	}
	value, net := r.plain(n)
	copy(m.rest, value.read(net, m.later).At(0))
	m.average(r, n, m.later, m.rest)
	before, stop := value.read(net, points).At(0), m.stopping.Run(nn.Block, appendColumns(nil, points))[0]
	for j, v := range before {
		m.stop[j], m.wait[j] = stop[j]-v, m.rest[j]+m.Paid[j]+m.gain[j]-v
	}
	return before
}

// dateRows sets r to weight·(the best that the event offers - v before it), and adds its Jacobian unless that is nil.
func (m *mover) dateRows(e *evaluator, n *nn.Net, rows block, r []float64, jacobian nn.Columns) {
	m.weigh(e, n, rows.points)
	waiting := make([]float64, nn.Block)
	for j, weight := range rows.weight {
		if r[j] = weight * min(m.stop[j], m.wait[j]); m.wait[j] < m.stop[j] {
			waiting[j] = weight
		}
	}
	if jacobian != nil {
		minus := nn.NewColumns(1)
		vec.Fill(minus, -1)
		m.value.addJacobian(jacobian, minus, rows.weight)
		m.addJacobian(jacobian, waiting, 1)
	}
}
