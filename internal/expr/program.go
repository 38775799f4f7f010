package expr

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// Block is the most points that one Run takes.
const Block = 256

// An Input is a variable of a Program. A uniform input has one value for a whole Run.
type Input struct {
	Var     *Node
	Uniform bool
}

// Varying returns inputs that have a value at each point.
func Varying(vars ...*Node) []Input {
	inputs := make([]Input, len(vars))
	for i, v := range vars {
		inputs[i].Var = v
	}
	return inputs
}

// A Program evaluates expressions by blocks of points. It is immutable.
//
// What depends only on uniform inputs is scalar code, which runs when they change. The rest is a list of stages: arithmetic
// on the strip machine of package vec, then calls of elementary functions on whole columns. Arithmetic is rounded exactly as
// Node.Eval rounds it; powers and elementary functions are within a few units in the last place.
type Program struct {
	used        []bool
	scalars     []float64 // the constants, and room for the rest
	uniforms    []uniformInput
	scalarCode  []scalarStep
	varying     []int32 // the input that each of the first columns is bound to
	columns     int
	temporaries int
	stages      []programStage
	outputs     []int32 // columns
}

type uniformInput struct {
	input, scalar int32
	bit           uint64 // shared by every 64th
}

type scalarStep struct {
	op      Op
	dst     int32
	args    [3]int32
	depends uint64 // the bits of the uniform inputs
}

// asMask is the scalar operation that turns a truth value into a mask.
const asMask = If + 1

type programStage struct {
	code  []vec.Instruction
	calls []columnCall
}

// A columnCall applies an elementary function to columns. Sin also writes the cosine, to y.
type columnCall struct {
	op        Op
	dst, x, y int32
}

// Compile returns the program that computes the outputs. A variable that is not among the inputs is NaN.
func Compile(inputs []Input, outputs []*Node) *Program {
	c := compilers.Get().(*compiler)
	p := &Program{used: make([]bool, len(inputs)), outputs: make([]int32, len(outputs))}
	c.lowerAll(p, inputs, outputs)
	c.fuse()
	c.schedule()
	c.allocate()
	c.encode()
	c.release()
	return p
}

// Uses reports whether Run reads that input.
func (p *Program) Uses(input int) bool { return p.used[input] }

// A Machine runs a Program. It serves one goroutine.
type Machine struct {
	program *Program
	frame   vec.Frame
	columns [][]float64
	short   []float64 // a strip for each varying input that is too short to read a strip from
	out     [][]float64
	stale   uint64 // the uniform inputs whose scalar code has to run
}

// columnStride is a cache line more than a column, so that equal points of different columns fall in different cache sets.
const columnStride = Block + 8

// Machine returns a new machine for p.
func (p *Program) Machine() *Machine {
	m := &Machine{program: p, frame: vec.NewFrame(slices.Clone(p.scalars), p.columns, p.temporaries), stale: math.MaxUint64}
	headers := make([][]float64, p.columns+len(p.outputs))
	m.columns, m.out = headers[:p.columns], headers[p.columns:]
	memory := vec.Aligned((p.columns - len(p.varying)) * columnStride)
	for k := len(p.varying); k < p.columns; k++ {
		m.columns[k], memory = memory[:Block:Block], memory[columnStride:]
		m.frame.Bind(k, m.columns[k])
	}
	return m
}

// Run evaluates the outputs at n <= Block points. It uses in[i][:n], or in[i][0] of a uniform input, and changes neither.
// The results are read-only, may alias the inputs, and are valid until the next Run.
func (m *Machine) Run(n int, in [][]float64) [][]float64 {
	p := m.program
	if uint(n) > Block {
		panic("expr: more points than a block holds")
	}
	if n > 0 {
		m.setUniforms(in)
		m.bind(n, in)
		for i := range p.stages {
			stage := &p.stages[i]
			if len(stage.code) > 0 {
				m.frame.Run(stage.code, n)
			}
			for _, call := range stage.calls {
				call.run(m.columns[call.dst][:n], m.columns[call.x][:n], m.columns[call.y][:n])
			}
		}
	}
	for i, k := range p.outputs {
		m.out[i] = m.columns[k][:n]
	}
	return m.out
}

func (m *Machine) setUniforms(in [][]float64) {
	p, scalars, stale := m.program, m.frame.Scalars, m.stale
	for _, u := range p.uniforms {
		if x := in[u.input][0]; math.Float64bits(x) != math.Float64bits(scalars[u.scalar]) {
			scalars[u.scalar] = x
			stale |= u.bit
		}
	}
	if stale == 0 {
		return
	}
	m.stale = 0
	for i := range p.scalarCode {
		step := &p.scalarCode[i]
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
		default:
			x = step.op.apply(x, y, scalars[step.args[2]])
		}
		scalars[step.dst] = x
	}
}

func (m *Machine) bind(n int, in [][]float64) {
	for k, input := range m.program.varying {
		x := in[input][:n]
		m.columns[k] = x
		if cap(x) < vec.Strip {
			if m.short == nil {
				m.short = vec.Aligned(len(m.program.varying) * vec.Strip)
			}
			x = append(m.short[k*vec.Strip:][:0], x...)
		}
		m.frame.Bind(k, x)
	}
}

func (call columnCall) run(dst, x, y []float64) {
	switch call.op {
	case Exp:
		vec.Exp(dst, x)
	case Log:
		vec.Log(dst, x)
	case Sin:
		vec.SinCos(dst, y, x)
	case Tanh:
		vec.Tanh(dst, x)
	case Erf:
		vec.Erf(dst, x)
	case Pow:
		vec.Pow(dst, x, y)
	case Atan2:
		for i := range dst {
			dst[i] = math.Atan2(x[i], y[i])
		}
	default:
		vec.Map(dst, x, unary[call.op])
	}
}
