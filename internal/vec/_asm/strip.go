package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The strip machine of vec/strip.go as threaded code: each form of each instruction is a small function without a frame
// that ends by jumping to the next. They share these registers, and the accumulator in Y0 to Y7.
var (
	stripNext     = reg.RSI // the instruction
	stripHandlers = reg.R8  // the address of the function for each form
	stripCursors  = reg.R9  // the address of the strip in each register
	stripScalars  = reg.R10

	stripVectors = []Op{reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7}
	stripSplats  = []Op{reg.Y10, reg.Y11, reg.Y12}
	stripT       = reg.Y13
	stripU       = reg.Y14
	stripV       = reg.Y15
)

// The layout of vec.Instruction, and the values of vec.Place.
const (
	stripDst, stripArgs, stripSize = 4, 8, 20

	inAccumulator, inScalar, inRegister, stripPlaces = 0, 1, 2, 3

	stripForms = 2 * stripPlaces * stripPlaces * stripPlaces
)

// A stripOp emits one vector of an operation. Any argument may be dst, or memory.
type stripOp struct {
	name     string
	arity    int
	commutes bool // in the first two arguments
	emit     func(dst Op, x []Op)
}

// stripOps is in the order of vec.Opcode.
var stripOps = []stripOp{
	{"sqrt", 1, false, func(dst Op, x []Op) { VSQRTPD(x[0], dst) }},
	{"floor", 1, false, func(dst Op, x []Op) { VROUNDPD(U8(9), x[0], dst) }},
	{"positive", 1, false, func(dst Op, x []Op) {
		VXORPD(stripT, stripT, stripT)
		VMAXPD(x[0], stripT, dst)
		VADDPD(stripT, dst, dst) // -0 + 0 is 0
	}},
	{"add", 2, true, stripBinary(VADDPD)},
	{"sub", 2, false, stripBinary(VSUBPD)},
	{"mul", 2, true, stripBinary(VMULPD)},
	{"div", 2, false, stripBinary(VDIVPD)},
	{"min", 2, true, func(dst Op, x []Op) {
		stripBothWays(VMINPD, x)
		VORPD(stripT, stripU, dst)
	}},
	{"max", 2, true, func(dst Op, x []Op) {
		stripBothWays(VMAXPD, x)
		VORPD(stripT, stripU, dst)
		VXORPD(stripT, stripU, stripT)
		VSUBPD(stripT, dst, dst) // of 0 and -0 this leaves 0
	}},
	{"atMost", 2, false, stripBinary(VMINPD)},
	{"atLeast", 2, false, stripBinary(VMAXPD)},
	{"less", 2, false, stripCompare(isLess)},
	{"lessEqual", 2, false, stripCompare(isLessEqual)},
	{"equal", 2, true, stripCompare(isEqual)},
	{"notEqual", 2, true, stripCompare(isNotEqual)},
	{"and", 2, true, stripBinary(VANDPD)},
	{"or", 2, true, stripBinary(VORPD)},
	{"xor", 2, true, stripBinary(VXORPD)},
	{"mulAdd", 3, true, stripPair(VMULPD, VADDPD)},
	{"mulSub", 3, true, stripPair(VMULPD, VSUBPD)},
	{"subFrom", 3, true, func(dst Op, x []Op) {
		stripBinary(VMULPD)(stripU, x)
		stripBinary(VSUBPD)(dst, []Op{x[2], stripU})
	}},
	{"addMul", 3, true, stripPair(VADDPD, VMULPD)},
	{"subMul", 3, false, stripPair(VSUBPD, VMULPD)},
	{"select", 3, false, func(dst Op, x []Op) { VBLENDVPD(stripHold(x[0], stripT), x[1], stripHold(x[2], stripU), dst) }},
}

// stripHold returns x if it is a register, and otherwise loads it into spare.
func stripHold(x, spare Op) Op {
	if IsRegister(x) {
		return x
	}
	VMOVUPD(x, spare)
	return spare
}

func stripBinary(op func(...Op)) func(dst Op, x []Op) {
	return func(dst Op, x []Op) { op(x[1], stripHold(x[0], stripT), dst) }
}

func stripCompare(predicate uint8) func(dst Op, x []Op) {
	return stripBinary(func(ops ...Op) { VCMPPD(U8(predicate), ops[0], ops[1], ops[2]) })
}

func stripPair(first, second func(...Op)) func(dst Op, x []Op) {
	return func(dst Op, x []Op) {
		stripBinary(first)(stripU, x)
		second(x[2], stripU, dst)
	}
}

// stripBothWays leaves op of both orders of the arguments in T and U. They differ only for NaN and for zeros of two signs.
func stripBothWays(op func(...Op), x []Op) {
	a, b := stripHold(x[0], stripU), stripHold(x[1], stripV)
	op(a, b, stripT)
	op(b, a, stripU)
}

// stripAddress is the address of a handler, as data.
type stripAddress struct {
	U64
	name string
}

func (a stripAddress) Asm() string { return "$·" + a.name + "(SB)" }

func init() {
	family("strip", func() {
		handlers := map[int]string{0: "stripEnd<>"}
		for code, op := range stripOps {
			for form := range stripForms {
				places := []int{form / 2 % stripPlaces, form / 6 % stripPlaces, form / 18}
				if op.allows(places) {
					handlers[(code+1)*stripForms+form] = op.handler(places[:op.arity], form%2 == 1)
				}
			}
		}
		table := GLOBL("handlers", RODATA|NOPTR)
		for form := range (len(stripOps) + 1) * stripForms {
			if name, ok := handlers[form]; ok {
				DATA(8*form, stripAddress{name: name})
			}
		}
		stripEntry(table)
	})
}

// allows reports whether vec.Encode can give the operation with its arguments in these places.
func (op stripOp) allows(places []int) bool {
	varies := false
	for i, place := range places {
		if i >= op.arity && place != 0 {
			return false
		}
		varies = varies || i < op.arity && place != inScalar
	}
	if op.name == "atMost" || op.name == "atLeast" {
		return varies && places[0] == inScalar
	}
	return varies && (!op.commutes || places[0] <= places[1])
}

func (op stripOp) handler(places []int, stores bool) (name string) {
	name = op.name + "_"
	for _, place := range places {
		name += string("asr"[place])
	}
	if stores {
		name += "_store"
	}
	name += "<>"
	TEXT(name, NOSPLIT|NOFRAME, "func()")
	args := make([]func(vector int) Op, len(places))
	for i, place := range places {
		args[i] = stripOperand(place, stripArgs+4*i, []reg.GPPhysical{reg.RAX, reg.RBX, reg.RCX}[i], stripSplats[i])
	}
	var dst func(vector int) Op
	if stores {
		dst = stripOperand(inRegister, stripDst, reg.RDX, nil)
	}
	for vector, accumulator := range stripVectors {
		x := make([]Op, len(args))
		for i, arg := range args {
			x[i] = arg(vector)
		}
		op.emit(accumulator, x)
		if stores {
			VMOVUPD(accumulator, dst(vector))
		}
	}
	ADDQ(U8(stripSize), stripNext)
	stripDispatch()
	return name
}

// stripOperand fetches the operand whose index is at that offset in the instruction, and returns its vectors.
func stripOperand(place, offset int, pointer reg.GPPhysical, splat Op) func(vector int) Op {
	if place == inAccumulator {
		return func(vector int) Op { return stripVectors[vector] }
	}
	MOVL(Mem{Base: stripNext, Disp: offset}, pointer.As32())
	if place == inScalar {
		VBROADCASTSD(Mem{Base: stripScalars, Index: pointer, Scale: 8}, splat)
		return func(int) Op { return splat }
	}
	MOVQ(Mem{Base: stripCursors, Index: pointer, Scale: 8}, pointer)
	return func(vector int) Op { return Mem{Base: pointer, Disp: 32*vector - stripBias} }
}

// stripBias is added to each cursor, so that the displacements of a whole strip fit in a byte.
const stripBias = 128

func stripDispatch() {
	MOVL(Mem{Base: stripNext}, reg.EAX)
	MOVQ(Mem{Base: stripHandlers, Index: reg.RAX, Scale: 8}, reg.RAX)
	Instruction(&ir.Instruction{Opcode: "JMP", Operands: []Op{reg.RAX}, IsTerminal: true})
}

// stripEntry emits the loop over strips. It has no frame either, so the last handler can return to its caller.
// The last strip is moved back to end at the last point.
func stripEntry(table Mem) {
	code, moving, count, offset, last := reg.R11, reg.R12, reg.R13, reg.RDI, reg.R14
	start := func() {
		VMOVQ(offset, reg.X0)
		VPBROADCASTQ(reg.X0, reg.Y0)
		VPADDQ(splatBits(stripBias)[0], reg.Y0, reg.Y0)
		XORL(reg.EAX, reg.EAX)
		Label("point")
		VPADDQ(Mem{Base: moving, Index: reg.RAX, Scale: 8}, reg.Y0, reg.Y1)
		VMOVDQU(reg.Y1, Mem{Base: stripCursors, Index: reg.RAX, Scale: 8})
		ADDQ(U8(4), reg.RAX)
		CMPQ(reg.RAX, count)
		JLT(LabelRef("point"))
		MOVQ(code, stripNext)
		stripDispatch()
	}
	kernel("stripsSIMD", "func(code *uint32, cursors *uintptr, columns []*float64, scalars *float64, last int)",
		"runs code on the strips from 0 to the one at the byte offset last. The length of columns is a multiple of 4.")
	Attributes(NOSPLIT | NOFRAME)
	Load(Param("code"), code)
	Load(Param("cursors"), stripCursors)
	Load(Param("columns").Base(), moving)
	Load(Param("columns").Len(), count)
	Load(Param("scalars"), stripScalars)
	Load(Param("last"), last)
	LEAQ(table, stripHandlers)
	XORQ(offset, offset)
	start()

	TEXT("stripEnd<>", NOSPLIT|NOFRAME, "func()")
	CMPQ(offset, last)
	JLT(LabelRef("more"))
	leave()
	Label("more")
	ADDQ(U32(32*len(stripVectors)), offset)
	CMPQ(offset, last)
	CMOVQGT(last, offset)
	start()
}
