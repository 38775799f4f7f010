package expr

import (
	"math"
	"math/bits"
	"sync"

	"github.com/lehr-solver/lehr/internal/vec"
)

// A compiler lowers nodes to values, fuses pairs of them, puts them in order, gives them registers and encodes them.
type compiler struct {
	program *Program
	inputs  []Input
	lowered nodeTable[int32] // the value of a node, or for an input not met yet the complement of its index
	values  []programValue   // arguments come first
	scalars []float64
	order   []int32 // the instructions and calls, as they run
	stack   []int32
}

// compilers keeps working memory from one Compile to the next.
var compilers = sync.Pool{New: func() any { return new(compiler) }}

func (c *compiler) release() {
	const slotsWorthKeeping = 1 << 12
	if len(c.lowered.slots) <= slotsWorthKeeping {
		clear(c.lowered.slots)
		*c = compiler{
			lowered: nodeTable[int32]{slots: c.lowered.slots},
			values:  c.values[:0], scalars: c.scalars[:0], order: c.order[:0], stack: c.stack[:0],
		}
		compilers.Put(c)
	}
}

type valueKind uint8

const (
	scalarValue valueKind = iota
	inputValue
	spreadValue // a scalar in every point of a column
	stripValue  // an instruction of the strip machine
	callValue   // an elementary function of columns
	cosineValue // the second result of the call before it
)

// A programValue is one quantity that a program computes.
type programValue struct {
	kind   valueKind
	code   vec.Opcode // of a stripValue
	op     Op         // of a callValue
	arity  uint8
	isMask bool
	args   [MaxArity]int32

	// Values made from this one, or 0: its other form (mask or number), its sine, and a scalar spread over a column.
	converted, sine, spread int32

	depends uint64 // of a scalar: the bits of the uniform inputs
	uses    int32
	height  int32 // the longest chain of values under it
	level   int32 // the longest chain of calls under it

	scheduled, stored, inColumn bool
	stage                       int32
	previous                    int32 // the value in the accumulator when it runs, or -1
	lastUse                     int32 // the last value to read its register, or -1 once that is free or if it never will be
	register                    int32 // its scalar, column or temporary
}

func (v *programValue) arguments() []int32 { return v.args[:v.arity] }

func (c *compiler) lowerAll(p *Program, inputs []Input, outputs []*Node) {
	c.program, c.inputs = p, inputs
	for i, in := range inputs {
		c.lowered.set(in.Var, ^int32(i))
	}
	for i, n := range outputs {
		p.outputs[i] = c.column(c.number(c.lower(n)))
	}
}

func (c *compiler) lower(root *Node) int32 {
	postorder(root, func(n *Node) bool {
		v, ok := c.lowered.get(n)
		if v < 0 {
			c.lowered.set(n, c.input(^v))
		}
		return !ok
	}, func(n *Node) { c.lowered.set(n, c.lowerNode(n)) })
	v, _ := c.lowered.get(root)
	return v
}

func (c *compiler) add(kind valueKind, args ...int32) (int32, *programValue) {
	c.values = append(c.values, programValue{})
	v := &c.values[len(c.values)-1]
	v.kind, v.arity = kind, uint8(len(args))
	for i, a := range args {
		v.args[i], v.height, v.level = a, max(v.height, c.values[a].height+1), max(v.level, c.values[a].level)
	}
	return int32(len(c.values) - 1), v
}

func (c *compiler) constant(x float64) int32 {
	id, v := c.add(scalarValue)
	v.register = int32(len(c.scalars))
	c.scalars = append(c.scalars, x)
	return id
}

func (c *compiler) input(input int32) int32 {
	p := c.program
	p.used[input] = true
	if c.inputs[input].Uniform {
		id := c.constant(0)
		v := &c.values[id]
		v.depends = 1 << (len(p.uniforms) % 64)
		p.uniforms = append(p.uniforms, uniformInput{input, v.register, v.depends})
		return id
	}
	id, v := c.add(inputValue)
	v.register, v.inColumn = int32(len(p.varying)), true
	p.varying = append(p.varying, input)
	return id
}

func (c *compiler) scalar(op Op, args ...int32) int32 {
	id := c.constant(0)
	step := scalarStep{op: op, dst: c.values[id].register}
	for i, a := range args {
		step.args[i] = c.values[a].register
		step.depends |= c.values[a].depends
	}
	step.depends = max(step.depends, 1) // a step without inputs still has to run once
	c.values[id].depends = step.depends
	c.program.scalarCode = append(c.program.scalarCode, step)
	return id
}

func (c *compiler) strip(code vec.Opcode, args ...int32) int32 {
	id, v := c.add(stripValue, args...)
	v.code = code
	return id
}

func (c *compiler) stripMask(code vec.Opcode, a, b int32) int32 {
	id := c.strip(code, a, b)
	c.values[id].isMask = true
	return id
}

func (c *compiler) call(op Op, args ...int32) int32 {
	for i, a := range args {
		args[i] = c.column(a)
	}
	id, v := c.add(callValue, args...)
	v.op = op
	v.level++
	return id
}

// sine returns the sine of a. The value after it is the cosine.
func (c *compiler) sine(a int32) int32 {
	if c.values[a].sine == 0 {
		id := c.call(Sin, a)
		c.add(cosineValue, id)
		c.values[a].sine = id
	}
	return c.values[a].sine
}

// column returns a in a form that can be held in a column.
func (c *compiler) column(a int32) int32 {
	if c.values[a].kind != scalarValue {
		return a
	}
	if c.values[a].spread == 0 {
		id, _ := c.add(spreadValue, a)
		c.values[a].spread = id
	}
	return c.values[a].spread
}

// number returns a, with 1 and 0 for a mask.
func (c *compiler) number(a int32) int32 {
	if !c.values[a].isMask {
		return a
	}
	if c.values[a].converted == 0 {
		id := c.strip(vec.OpAnd, a, c.constant(1))
		c.values[a].converted = id
	}
	return c.values[a].converted
}

// mask returns the mask that a is not 0.
func (c *compiler) mask(a int32) int32 {
	if c.values[a].isMask {
		return a
	}
	if c.values[a].converted == 0 {
		var id int32
		if c.values[a].kind == scalarValue {
			id = c.scalar(asMask, a)
		} else {
			id = c.stripMask(vec.OpNotEqual, a, c.constant(0))
		}
		c.values[a].converted = id
	}
	return c.values[a].converted
}

// lowerNode returns the value of a node whose arguments have theirs.
func (c *compiler) lowerNode(n *Node) int32 {
	switch n.Op {
	case Const:
		return c.constant(n.Value)
	case Var:
		return c.constant(math.NaN())
	}
	var args [MaxArity]int32
	uniform := true
	for i, a := range n.Args {
		args[i], _ = c.lowered.get(a)
		uniform = uniform && c.values[args[i]].kind == scalarValue
	}
	if n.Op >= firstTable {
		c.program.tables = n.graph.tablesSoFar()
	}
	if uniform {
		return c.scalar(n.Op, args[:len(n.Args)]...)
	}
	switch n.Op {
	case And:
		return c.stripMask(vec.OpAnd, c.mask(args[0]), c.mask(args[1]))
	case Or:
		return c.stripMask(vec.OpOr, c.mask(args[0]), c.mask(args[1]))
	case Not:
		return c.stripMask(vec.OpXor, c.mask(args[0]), c.constant(vec.Mask(true)))
	case If:
		return c.strip(vec.OpSelect, c.mask(args[0]), c.number(args[1]), c.number(args[2]))
	}
	for i := range n.Args {
		args[i] = c.number(args[i])
	}
	if n.Op >= firstTable {
		return c.call(n.Op, args[:len(n.Args)]...)
	}
	return c.lowerArithmetic(n, args[0], args[1])
}

var stripCodes = [If]vec.Opcode{
	Sqrt: vec.OpSqrt, Floor: vec.OpFloor, Add: vec.OpAdd, Sub: vec.OpSub, Mul: vec.OpMul, Div: vec.OpDiv,
	Min: vec.OpMin, Max: vec.OpMax, Less: vec.OpLess, LessEqual: vec.OpLessEqual, Equal: vec.OpEqual,
}

func (c *compiler) lowerArithmetic(n *Node, a, b int32) int32 {
	const signBit = 1 << 63
	switch n.Op {
	case Sqrt, Floor:
		return c.strip(stripCodes[n.Op], a)
	case Add, Sub, Mul, Div:
		return c.strip(stripCodes[n.Op], a, b)
	case Less, LessEqual, Equal:
		return c.stripMask(stripCodes[n.Op], a, b)
	case Min, Max:
		return c.lowerBound(n, a, b)
	case Neg:
		return c.strip(vec.OpXor, a, c.constant(math.Float64frombits(signBit)))
	case Abs:
		return c.strip(vec.OpAnd, a, c.constant(math.Float64frombits(signBit-1)))
	case Sign:
		zero := c.constant(0)
		below := c.strip(vec.OpSelect, c.stripMask(vec.OpLess, a, zero), c.constant(-1), a)
		return c.strip(vec.OpSelect, c.stripMask(vec.OpLess, zero, a), c.constant(1), below)
	case Sin:
		return c.sine(a)
	case Cos:
		return c.sine(a) + 1
	case Tan:
		return c.strip(vec.OpDiv, c.sine(a), c.sine(a)+1)
	case Pow:
		if roots := powerByRoots(n.Args[0], n.Args[1]); roots != nil {
			return c.lower(roots)
		}
		return c.call(Pow, a, b)
	case Atan2, Polygamma:
		return c.call(n.Op, a, b)
	case Atan:
		return c.call(Atan2, a, c.constant(1))
	case Asin:
		return c.call(Atan2, a, c.otherLeg(a))
	case Acos:
		return c.call(Atan2, c.otherLeg(a), a)
	}
	return c.call(n.Op, a)
}

// otherLeg returns sqrt(1 - a^2), in the form that is accurate near 1 and -1.
func (c *compiler) otherLeg(a int32) int32 {
	one := c.constant(1)
	return c.strip(vec.OpSqrt, c.strip(vec.OpSubMul, one, a, c.strip(vec.OpAdd, one, a)))
}

// lowerBound lowers Min and Max. Against a constant, which is neither NaN nor -0, one machine instruction does.
func (c *compiler) lowerBound(n *Node, a, b int32) int32 {
	bound := n.Args[0]
	if n.Args[1].Op == Const {
		bound, a, b = n.Args[1], b, a
	}
	switch {
	case bound.Op != Const || math.IsNaN(bound.Value):
		return c.strip(stripCodes[n.Op], a, b)
	case n.Op == Min:
		return c.strip(vec.OpAtMost, a, b)
	case bound.Value == 0:
		return c.strip(vec.OpPositive, b)
	}
	return c.strip(vec.OpAtLeast, a, b)
}

// powerByRoots returns x^y as products and square roots, or nil unless y is a small constant multiple of 1/4.
// Being nodes, the factors are shared with the other powers of x.
func powerByRoots(x, y *Node) *Node {
	const largest = 16 // each product may add half a unit in the last place
	size := math.Abs(y.Value)
	if y.Op != Const || size > largest || 4*size != math.Floor(4*size) {
		return nil
	}
	power, quarters := x.graph.Const(1), uint(4*size)
	if quarters%4 != 0 {
		root := Apply(Sqrt, x).Abs() // the root of -0 is -0
		if quarters&2 != 0 {
			power = root
		}
		if quarters&1 != 0 {
			power = power.Mul(Apply(Sqrt, root))
		}
		x = x.Abs()
	}
	for bit := 2; bit < bits.Len(quarters); bit, x = bit+1, x.Mul(x) {
		if quarters>>bit&1 == 1 {
			power = power.Mul(x)
		}
	}
	if y.Value < 0 {
		return x.graph.Const(1).Div(power)
	}
	return power
}
