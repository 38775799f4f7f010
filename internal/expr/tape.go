package expr

import (
	"math"
	"slices"
)

// A Tape lists the operations of some expressions, for work on one box or one point at a time. It is immutable.
// For many points at once a Program is far faster.
type Tape struct {
	start   []float64 // by slot: the variables first, then constants and the results of steps
	steps   []tapeStep
	outputs []int32
	tables  tableList
}

type tapeStep struct {
	op              Op
	dst, x, y, z, w int32  // an operation of fewer arguments repeats its last
	depends         uint64 // the bits of the variables, each shared by every 64th
}

// NewTape returns the tape that computes the outputs. A variable that is not among vars is NaN.
func NewTape(vars, outputs []*Node) *Tape {
	t := &Tape{start: slices.Repeat([]float64{math.NaN()}, len(vars))}
	var slots nodeTable[int32]
	depends := make([]uint64, len(vars))
	for i, v := range vars {
		slots.set(v, int32(i))
		depends[i] = 1 << (i % 64)
	}
	Walk(func(n *Node) {
		if slots.has(n) {
			return
		}
		step, value := tapeStep{op: n.Op, dst: int32(len(t.start))}, math.NaN()
		if n.Op == Const {
			value = n.Value
		}
		if n.Op >= firstTable {
			t.tables = n.graph.tablesSoFar()
		}
		if len(n.Args) > 0 {
			for k, slot := range []*int32{&step.x, &step.y, &step.z, &step.w} {
				*slot, _ = slots.get(n.Args[min(k, len(n.Args)-1)])
				step.depends |= depends[*slot]
			}
			step.depends = max(step.depends, 1)
			t.steps = append(t.steps, step)
		}
		slots.set(n, step.dst)
		t.start, depends = append(t.start, value), append(depends, step.depends)
	}, outputs...)
	for _, n := range outputs {
		slot, _ := slots.get(n)
		t.outputs = append(t.outputs, slot)
	}
	return t
}

// A Bounder runs a Tape in interval arithmetic (Moore, Interval Analysis, 1966). It serves one goroutine.
type Bounder struct {
	tape       *Tape
	slots, out []Interval
	stale      uint64
}

// Bounder returns a new bounder for t.
func (t *Tape) Bounder() *Bounder {
	b := &Bounder{tape: t, slots: make([]Interval, len(t.start)), out: make([]Interval, len(t.outputs)), stale: math.MaxUint64}
	for i, x := range t.start {
		b.slots[i] = Exactly(x)
	}
	return b
}

// Bound returns bounds on the outputs as each variable ranges over its side of the box. They are tight where each variable
// appears once, and otherwise too wide in proportion to the box. Only what depends on a side that has changed is computed
// again. The result is valid until the next call.
func (b *Bounder) Bound(box []Interval) []Interval {
	slots, stale := b.slots, b.stale
	b.stale = 0
	for i, side := range box {
		if side != slots[i] {
			slots[i], stale = side, stale|1<<(i%64)
		}
	}
	for i := range b.tape.steps {
		s := &b.tape.steps[i]
		if s.depends&stale == 0 {
			continue
		}
		x, y, r := &slots[s.x], &slots[s.y], &slots[s.dst]
		switch {
		case s.op >= Add && s.op <= Mul && r.setFinite(s, x, y):
		case s.op == Neg:
			*r = x.negated()
		case s.op == If:
			*r = boundIf(*x, *y, slots[s.z])
		case s.op >= firstTable:
			*r = b.tape.tables.of(s.op).Bound(*x, *y, slots[s.z], slots[s.w])
		default:
			*r = s.bound(*x, *y)
		}
	}
	for k, slot := range b.tape.outputs {
		b.out[k] = slots[slot]
	}
	return b.out
}

// setFinite is the short way to a sum, difference or product. It reports whether all was finite, as it must be.
func (r *Interval) setFinite(s *tapeStep, x, y *Interval) bool {
	var check float64
	switch s.op {
	case Add:
		r.Lo, r.Hi = x.Lo+y.Lo, x.Hi+y.Hi
	case Sub:
		r.Lo, r.Hi = x.Lo-y.Hi, x.Hi-y.Lo
	default:
		a, b, c, d := x.Lo*y.Lo, x.Hi*y.Lo, x.Lo*y.Hi, x.Hi*y.Hi
		product := spanning(a, b, c, d)
		r.Lo, r.Hi, check = product.Lo, product.Hi, a+b+c+d
		if s.x == s.y && r.Lo < 0 {
			r.Lo = 0
		}
	}
	r.NaN, r.Jumps = x.NaN || y.NaN, x.Jumps || y.Jumps
	check += r.Lo + r.Hi
	return check-check == 0
}

// bound knows that a square is not negative, and that a number equals itself.
func (s *tapeStep) bound(x, y Interval) Interval {
	switch {
	case s.x == s.y && s.op == Mul:
		x = Abs.bound(x, x)
		r := Mul.bound(x, x)
		r.NaN = x.NaN
		return r
	case s.x == s.y && s.op == Equal && !x.NaN:
		return Exactly(1)
	}
	return s.op.bound(x, y)
}

// An Evaluator runs a Tape at one point. It serves one goroutine.
type Evaluator struct {
	tape       *Tape
	slots, out []float64
	stale      uint64
}

// Evaluator returns a new evaluator for t.
func (t *Tape) Evaluator() *Evaluator {
	return &Evaluator{tape: t, slots: slices.Clone(t.start), out: make([]float64, len(t.outputs)), stale: math.MaxUint64}
}

// At is Bound for a point.
func (e *Evaluator) At(point []float64) []float64 {
	slots, stale := e.slots, e.stale
	e.stale = 0
	for i, x := range point {
		if math.Float64bits(x) != math.Float64bits(slots[i]) {
			slots[i], stale = x, stale|1<<(i%64)
		}
	}
	for i := range e.tape.steps {
		s := &e.tape.steps[i]
		if s.depends&stale == 0 {
			continue
		}
		switch x, y := slots[s.x], slots[s.y]; s.op { // the commonest are spared a call
		case Add:
			slots[s.dst] = x + y
		case Sub:
			slots[s.dst] = x - y
		case Mul:
			slots[s.dst] = x * y
		case Div:
			slots[s.dst] = x / y
		case Neg:
			slots[s.dst] = -x
		case Abs:
			slots[s.dst] = math.Abs(x)
		case If:
			if slots[s.dst] = y; x == 0 {
				slots[s.dst] = slots[s.z]
			}
		default:
			if s.op >= firstTable {
				slots[s.dst] = e.tape.tables.of(s.op).At(x, y, slots[s.z], slots[s.w])
			} else {
				slots[s.dst] = s.op.apply(x, y, slots[s.z])
			}
		}
	}
	for k, slot := range e.tape.outputs {
		e.out[k] = slots[slot]
	}
	return e.out
}
