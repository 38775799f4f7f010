package expr

import "github.com/lehr-solver/lehr/internal/vec"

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
	passed      []int32 // the outputs that are inputs
	tables      tableList
}

type uniformInput struct {
	input, scalar int32
	bit           uint64 // shared by every 64th
}

type scalarStep struct {
	op      Op
	dst     int32
	args    [MaxArity]int32
	depends uint64 // the bits of the uniform inputs
}

// Operations that only scalar code has.
const (
	asMask   = If + 1 + iota // turns a truth value into a mask
	asColumn                 // spreads a scalar over the column dst
)

type programStage struct {
	code  []vec.Instruction
	calls []columnCall
}

// A columnCall applies an elementary function or a table to columns. Sin also writes the cosine, to y.
type columnCall struct {
	op              Op
	dst, x, y, z, w int32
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
