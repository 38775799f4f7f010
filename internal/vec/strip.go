package vec

import (
	"math"
	"unsafe"
)

// The strip machine runs a list of arithmetic instructions over many points, Strip of them at a time. Every instruction
// leaves its result in the accumulator, which is the processor's vector registers, and may also store it.
// Each operation is rounded on its own, so the results are those of plain Go on any processor.

// Strip is the number of points that the accumulator holds.
const Strip = 32

// An Opcode is an operation on the arguments a, b and c. A mask has all bits set for true, and none for false.
type Opcode uint8

// The operations. The generator in _asm lists them in the same order.
const (
	OpEnd       Opcode = iota // ends a list
	OpSqrt                    // sqrt(a)
	OpFloor                   // floor(a)
	OpPositive                // max(a, 0)
	OpAdd                     // a + b
	OpSub                     // a - b
	OpMul                     // a * b
	OpDiv                     // a / b
	OpMin                     // min(a, b), NaN if either is
	OpMax                     // max(a, b), NaN if either is
	OpAtMost                  // a < b ? a : b, for a scalar a
	OpAtLeast                 // a > b ? a : b, for a scalar a
	OpLess                    // the mask a < b
	OpLessEqual               // the mask a <= b
	OpEqual                   // the mask a == b
	OpNotEqual                // the mask a != b
	OpAnd                     // the bits a & b
	OpOr                      // the bits a | b
	OpXor                     // the bits a ^ b
	OpMulAdd                  // a*b + c
	OpMulSub                  // a*b - c
	OpSubFrom                 // c - a*b
	OpAddMul                  // (a + b) * c
	OpSubMul                  // (a - b) * c
	OpSelect                  // b where the mask a is set, c elsewhere
)

// commuting is the set of operations in which a and b can trade places.
const commuting = 1<<OpAdd | 1<<OpMul | 1<<OpMin | 1<<OpMax | 1<<OpEqual | 1<<OpNotEqual | 1<<OpAnd | 1<<OpOr | 1<<OpXor |
	1<<OpMulAdd | 1<<OpMulSub | 1<<OpSubFrom | 1<<OpAddMul

// A Place is where an argument comes from.
type Place uint32

// The places.
const (
	Accumulator Place = iota // the result of the instruction before
	Scalar                   // one value for all points
	Register                 // a column or a temporary of the Frame
	places
)

// An Operand is an argument of an instruction.
type Operand struct {
	Place Place
	Index uint32
}

// An Instruction is one step of the strip machine. The zero Instruction ends a list.
type Instruction struct {
	form uint32 // the opcode, the three places and whether to store, as digits
	dst  uint32
	args [3]uint32
}

const formsPerOp = uint32(2 * places * places * places)

// Encode returns an instruction. Arguments that op lacks are the zero Operand. Not all may be scalars.
func Encode(op Opcode, args [3]Operand) Instruction {
	a, b, c := args[0], args[1], args[2]
	if uint32(commuting)>>op&1 == 1 && a.Place > b.Place {
		a, b = b, a
	}
	form := uint32(op)*formsPerOp + 2*uint32(a.Place+places*(b.Place+places*c.Place))
	return Instruction{form: form, args: [3]uint32{a.Index, b.Index, c.Index}}
}

// Storing returns an instruction that also writes its result to a register.
func (in Instruction) Storing(register uint32) Instruction {
	in.form, in.dst = in.form|1, register
	return in
}

// A Frame is the memory of a strip machine. Its first registers are columns, which hold all the points.
// The others are temporaries, which hold one strip and so stay in the first-level cache.
type Frame struct {
	Scalars     []float64
	columns     []*float64
	temporaries []float64
	cursors     []uintptr // by register, for the assembly; the slices above keep the memory alive
}

// cursorBias is added to each cursor, as the assembly expects.
const cursorBias = 128

// FirstTemporary returns the register of the first temporary in a frame with that many columns.
func FirstTemporary(columns int) int { return columns/4*4 + 4 }

// NewFrame returns a frame with that many registers of each kind. The caller binds the columns.
func NewFrame(scalars []float64, columns, temporaries int) Frame {
	first := FirstTemporary(columns)
	f := Frame{scalars, make([]*float64, first), Aligned(temporaries * Strip), make([]uintptr, first+temporaries)}
	for i := range temporaries {
		f.cursors[first+i] = uintptr(unsafe.Pointer(&f.temporaries[i*Strip])) + cursorBias
	}
	return f
}

// Bind makes x the memory of a column. A Run of n points needs a capacity of max(n, Strip).
func (f *Frame) Bind(column int32, x []float64) { f.columns[column] = unsafe.SliceData(x) }

// Column returns the first n points of a column.
func (f *Frame) Column(column int32, n int) []float64 { return unsafe.Slice(f.columns[column], n) }

// Run runs the instructions up to the first zero one, at n > 0 points. It may work on a point twice, and on up to Strip
// points when n is less, so a list must not store to a column that it has read.
func (f *Frame) Run(code []Instruction, n int) {
	if useAssembly {
		f.runSIMD(code, n)
		return
	}
	f.runGo(code, n)
}

func (f *Frame) runSIMD(code []Instruction, n int) {
	stripsSIMD(&code[0].form, &f.cursors[0], f.columns, unsafe.SliceData(f.Scalars), 8*max(n-Strip, 0))
}

func (f *Frame) runGo(code []Instruction, n int) {
	var accumulator [Strip]float64
	var spread [3][Strip]float64
	for lo := 0; lo < n; lo += Strip {
		count := min(Strip, n-lo)
		for _, in := range code {
			op := Opcode(in.form / formsPerOp)
			if op == OpEnd {
				break
			}
			var args [3][]float64
			for i, digits := 0, Place(in.form%formsPerOp/2); i < len(args); i, digits = i+1, digits/places {
				switch digits % places {
				case Accumulator:
					args[i] = accumulator[:count]
				case Scalar:
					args[i] = spread[i][:count]
					fillGo(args[i], f.Scalars[in.args[i]])
				default:
					args[i] = f.strip(in.args[i], lo, count)
				}
			}
			op.apply(accumulator[:count], args[0], args[1], args[2])
			if in.form&1 == 1 {
				copy(f.strip(in.dst, lo, count), accumulator[:])
			}
		}
	}
}

// strip returns the part of a register that holds the count points from lo.
func (f *Frame) strip(register uint32, lo, count int) []float64 {
	if temporary := int(register) - len(f.columns); temporary >= 0 {
		return f.temporaries[temporary*Strip:][:count]
	}
	return f.Column(int32(register), lo+count)[lo:]
}

// Mask returns the mask for a truth value.
func Mask(b bool) float64 {
	if b {
		return math.Float64frombits(math.MaxUint64)
	}
	return 0
}

func pick(first bool, a, b float64) float64 {
	if first {
		return a
	}
	return b
}

// apply is the meaning of each operation. The conversions keep the compiler from fusing a product into a sum.
func (op Opcode) apply(dst, a, b, c []float64) {
	bits, float := math.Float64bits, math.Float64frombits
	each := func(f func(a, b, c float64) float64) {
		b, c, dst := b[:len(a)], c[:len(a)], dst[:len(a)]
		for i, x := range a {
			dst[i] = f(x, b[i], c[i])
		}
	}
	switch op {
	case OpSqrt:
		each(func(a, _, _ float64) float64 { return math.Sqrt(a) })
	case OpFloor:
		each(func(a, _, _ float64) float64 { return math.Floor(a) })
	case OpPositive:
		each(func(a, _, _ float64) float64 { return max(a, 0) })
	case OpAdd:
		each(func(a, b, _ float64) float64 { return a + b })
	case OpSub:
		each(func(a, b, _ float64) float64 { return a - b })
	case OpMul:
		each(func(a, b, _ float64) float64 { return a * b })
	case OpDiv:
		each(func(a, b, _ float64) float64 { return a / b })
	case OpMin:
		each(func(a, b, _ float64) float64 { return min(a, b) })
	case OpMax:
		each(func(a, b, _ float64) float64 { return max(a, b) })
	case OpAtMost:
		each(func(a, b, _ float64) float64 { return pick(a < b, a, b) })
	case OpAtLeast:
		each(func(a, b, _ float64) float64 { return pick(a > b, a, b) })
	case OpLess:
		each(func(a, b, _ float64) float64 { return Mask(a < b) })
	case OpLessEqual:
		each(func(a, b, _ float64) float64 { return Mask(a <= b) })
	case OpEqual:
		each(func(a, b, _ float64) float64 { return Mask(a == b) })
	case OpNotEqual:
		each(func(a, b, _ float64) float64 { return Mask(a != b) })
	case OpAnd:
		each(func(a, b, _ float64) float64 { return float(bits(a) & bits(b)) })
	case OpOr:
		each(func(a, b, _ float64) float64 { return float(bits(a) | bits(b)) })
	case OpXor:
		each(func(a, b, _ float64) float64 { return float(bits(a) ^ bits(b)) })
	case OpMulAdd:
		each(func(a, b, c float64) float64 { return float64(a*b) + c })
	case OpMulSub:
		each(func(a, b, c float64) float64 { return float64(a*b) - c })
	case OpSubFrom:
		each(func(a, b, c float64) float64 { return c - float64(a*b) })
	case OpAddMul:
		each(func(a, b, c float64) float64 { return (a + b) * c })
	case OpSubMul:
		each(func(a, b, c float64) float64 { return (a - b) * c })
	case OpSelect:
		each(func(a, b, c float64) float64 { return pick(math.Signbit(a), b, c) })
	}
}
