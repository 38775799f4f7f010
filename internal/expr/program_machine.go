package expr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A Machine runs a Program. It serves one goroutine.
type Machine struct {
	program *Program
	frame   vec.Frame
	short   []float64 // a strip for each varying input that is too short to read a strip from
	out     [][]float64
	n       int    // the points of the last Run
	room    int    // the points that the columns hold
	stale   uint64 // the uniform inputs whose scalar code has to run
}

// Machine returns a new machine for p. It takes memory for its columns when a Run first needs it.
func (p *Program) Machine() *Machine {
	frame := vec.NewFrame(slices.Clone(p.scalars), p.columns, p.temporaries)
	return &Machine{program: p, frame: frame, out: make([][]float64, len(p.outputs))}
}

// Run evaluates the outputs at n <= Block points. It uses in[i][:n], or in[i][0] of a uniform input, and changes neither.
// Below vec.Strip points it may load from the spare capacity of an input, to no effect.
// The results are read-only, may alias the inputs, and are valid until the next Run.
func (m *Machine) Run(n int, in [][]float64) [][]float64 {
	p, frame := m.program, &m.frame
	if n != m.n {
		m.resize(n)
	}
	if n == 0 {
		return m.out
	}
	if m.setUniforms(in); m.stale != 0 {
		m.runScalars()
	}
	for k, input := range p.varying {
		x := in[input][:n]
		if cap(x) < vec.Strip {
			x = m.padded(k, x)
		}
		frame.Bind(int32(k), x)
	}
	for i := range p.stages {
		stage := &p.stages[i]
		if len(stage.code) > 0 {
			frame.Run(stage.code, n)
		}
		for _, call := range stage.calls {
			if call.op >= firstTable {
				args := [...][]float64{frame.Column(call.x, n), frame.Column(call.y, n), frame.Column(call.z, n), frame.Column(call.w, n)}
				p.tables.of(call.op).run(frame.Column(call.dst, n), &args)
				continue
			}
			call.run(frame.Column(call.dst, n), frame.Column(call.x, n), frame.Column(call.y, n))
		}
	}
	for _, i := range p.passed {
		m.out[i] = frame.Column(p.outputs[i], n)
	}
	return m.out
}

func (m *Machine) resize(n int) {
	if uint(n) > Block {
		panic("expr: more points than a block holds")
	}
	if m.n = n; n > m.room {
		m.grow(n)
	}
	for i, k := range m.program.outputs {
		if m.out[i] = nil; int(k) >= len(m.program.varying) {
			m.out[i] = m.frame.Column(k, n)
		}
	}
}

// grow makes room for n points, in whole strips and by doubling.
func (m *Machine) grow(n int) {
	p := m.program
	m.room, m.stale = max(vec.Strip, 1<<bits.Len(uint(n-1))), math.MaxUint64
	stride := m.room + 8 // a cache line more, so that equal points of different columns fall in different cache sets
	memory := vec.Aligned((p.columns - len(p.varying)) * stride)
	for k := len(p.varying); k < p.columns; k++ {
		m.frame.Bind(int32(k), memory)
		memory = memory[stride:]
	}
}

func (m *Machine) setUniforms(in [][]float64) {
	scalars := m.frame.Scalars
	for _, u := range m.program.uniforms {
		if x := in[u.input][0]; math.Float64bits(x) != math.Float64bits(scalars[u.scalar]) {
			scalars[u.scalar] = x
			m.stale |= u.bit
		}
	}
}

func (m *Machine) runScalars() {
	code, scalars, stale := m.program.scalarCode, m.frame.Scalars, m.stale
	m.stale = 0
	for i := range code {
		step := &code[i]
		if step.depends&stale == 0 {
			continue
		}
		x, y := scalars[step.args[0]], scalars[step.args[1]]
		switch step.op { // the commonest are spared a call
		case Add:
			x += y
		case Sub:
			x -= y
		case Mul:
			x *= y
		case asMask:
			x = vec.Mask(x != 0)
		case asColumn:
			vec.Fill(m.frame.Column(step.dst, m.room), x)
			continue
		default:
			if z := scalars[step.args[2]]; step.op >= firstTable {
				x = m.program.tables.of(step.op).At(x, y, z, scalars[step.args[3]])
			} else {
				x = step.op.apply(x, y, z)
			}
		}
		scalars[step.dst] = x
	}
}

func (m *Machine) padded(column int, x []float64) []float64 {
	if m.short == nil {
		m.short = vec.Aligned(len(m.program.varying) * vec.Strip)
	}
	return append(m.short[column*vec.Strip:][:0], x...)
}

func (call columnCall) run(dst, x, y []float64) {
	switch call.op {
	case Exp:
		vec.Exp(dst, x)
	case Log:
		vec.Log(dst, x)
	case Sin:
		vec.SinCos(dst, y, x)
	case Sinh:
		vec.Sinh(dst, x)
	case Cosh:
		vec.Cosh(dst, x)
	case Tanh:
		vec.Tanh(dst, x)
	case Erf:
		vec.Erf(dst, x)
	case Erfc:
		vec.Erfc(dst, x)
	case Logistic:
		vec.Logistic(dst, x)
	case Softplus:
		vec.Softplus(dst, x)
	case Pow:
		vec.Pow(dst, x, y)
	case Atan2:
		vec.Atan2(dst, x, y)
	default:
		for i := range dst {
			dst[i] = call.op.apply(x[i], y[i], 0)
		}
	}
}
