package main

import (
	"slices"
	"strings"
)

// An encoding is that of an instruction on whole registers, with all its register fields 0. Go's assembler lacks most of
// these, so they are written as words (Arm Architecture Reference Manual, section C7.2).
type encoding struct {
	name string
	word uint32
}

// sized returns the encoding with its field for the size of a lane set.
func (e encoding) sized(size uint32) encoding { return encoding{e.name, e.word | size<<22} }

// with returns the encoding with an immediate at some bit.
func (e encoding) with(immediate, at int) encoding {
	return encoding{e.name, e.word | uint32(immediate)<<at}
}

// The sizes: of floats, and of integers.
const singles, doubles, words, longWords = 0, 1, 2, 3

var (
	fadd, fsub, fmul     = encoding{"FADD", 0x4e20d400}, encoding{"FSUB", 0x4ea0d400}, encoding{"FMUL", 0x6e20dc00}
	fdiv, fmla, fmls     = encoding{"FDIV", 0x6e20fc00}, encoding{"FMLA", 0x4e20cc00}, encoding{"FMLS", 0x4ea0cc00}
	fcmeq, fcmge, fcmgt  = encoding{"FCMEQ", 0x4e20e400}, encoding{"FCMGE", 0x6e20e400}, encoding{"FCMGT", 0x6ea0e400}
	fsqrt, frintm, fneg  = encoding{"FSQRT", 0x6ea1f800}, encoding{"FRINTM", 0x4e219800}, encoding{"FNEG", 0x6ea0f800}
	and, bic, orr, eor   = encoding{"AND", 0x4e201c00}, encoding{"BIC", 0x4e601c00}, encoding{"ORR", 0x4ea01c00}, encoding{"EOR", 0x6e201c00}
	bsl, bit, bif, not   = encoding{"BSL", 0x6e601c00}, encoding{"BIT", 0x6ea01c00}, encoding{"BIF", 0x6ee01c00}, encoding{"NOT", 0x6e205800}
	add, sub, smax, umax = encoding{"ADD", 0x4e208400}, encoding{"SUB", 0x6e208400}, encoding{"SMAX", 0x4e206400}, encoding{"UMAX", 0x6e206400}
	zip1, zip2, ext, dup = encoding{"ZIP1", 0x4e003800}, encoding{"ZIP2", 0x4e007800}, encoding{"EXT", 0x6e000000}, encoding{"DUP", 0x4e000400}
	shl, ushr, sshr      = encoding{"SHL", 0x4f005400}, encoding{"USHR", 0x6f000400}, encoding{"SSHR", 0x4f000400}
	fcvtl, fcvtl2, scvtf = encoding{"FCVTL", 0x0e617800}, encoding{"FCVTL2", 0x4e617800}, encoding{"SCVTF", 0x4e21d800}
	fcvtn, fcvtn2        = encoding{"FCVTN", 0x0e616800}, encoding{"FCVTN2", 0x4e616800}
	negative, swapPairs  = encoding{"CMLT", 0x4ee0a800}, encoding{"REV64", 0x4ea00800}
	zero                 = encoding{"MOVI", 0x6f00e400}
)

// dupSingle and dupDouble spread one lane.
func dupSingle(lane int) encoding { return dup.with(lane<<3|4, 16) }
func dupDouble(lane int) encoding { return dup.with(lane<<4|8, 16) }

// emit writes an instruction of a destination and up to two sources, in Arm's order.
func (l *lowering) emit(e encoding, registers ...int) {
	for k, r := range registers {
		e.word |= uint32(r) << []int{0, 5, 16}[k]
	}
	l.line("WORD $0x%08x // %s %d", e.word, e.name, registers)
}

func (l *lowering) move(dst, src int) {
	if dst != src {
		l.line("VMOV V%d.B16, V%d.B16", src, dst)
	}
}

// load sets a register to one half of an operand.
func (l *lowering) load(dst int, operand string, half int) int {
	if own := halves(operand); own != nil {
		l.move(dst, own[half])
	} else {
		l.line("FMOVQ %s, F%d", l.at(operand, 16*half), dst)
	}
	return dst
}

// source returns a register that holds one half of an operand.
func (l *lowering) source(operand string, half int) int {
	if own := halves(operand); own != nil {
		return own[half]
	}
	return l.load(l.temporary(), operand, half)
}

// choose sets dst to yes where a mask is set and to no elsewhere. It may overwrite the mask.
func (l *lowering) choose(dst, mask, yes, no int) {
	switch dst {
	case no:
		l.emit(bit, dst, yes, mask)
	case yes:
		l.emit(bif, dst, no, mask)
	default:
		l.emit(bsl, mask, yes, no)
		l.move(dst, mask)
	}
}

// vector lowers an instruction of AVX.
func (l *lowering) vector(op string, args []string) {
	if op == "VZEROUPPER" {
		return
	}
	dst := halves(args[len(args)-1])
	if !l.transfer(op, args, dst) && !l.acrossHalves(op, args, dst) {
		for half, d := range dst {
			l.busy = 0
			l.withinHalf(op, args, half, d)
		}
	}
	if len(dst) == 1 && l.in.liveOut>>(dst[0]+1)&1 != 0 {
		l.emit(zero, dst[0]+1)
	}
}

// transfer lowers an instruction that stores, or that moves single lanes. It reports false for any other.
func (l *lowering) transfer(op string, args []string, dst []int) bool {
	first, last := halves(args[0]), args[len(args)-1]
	switch {
	case op == "VMOVSD", op == "VMOVQ":
		l.line("FMOVD %s, %s", l.scalar(args[0]), l.scalar(last))
	case op == "VMOVHPD":
		l.line("MOVD %s, %s", l.at(args[0], 0), scratch)
		l.load(dst[0], args[1], 0)
		l.line("VMOV %s, V%d.D[1]", scratch, dst[0])
	case op == "VCVTTSD2SIQ":
		t := l.temporary()
		l.line("FMOVD %s, F%d", l.at(args[0], 0), t)
		l.line("FCVTZSD F%d, %s", t, general(last))
		l.line("FCMPD F%d, F%[1]d", t) // NaN gives a negative number, as on x86
		l.line("CSINV VC, %s, ZR, %[1]s", general(last))
		l.indexed = ""
	case op == "VMOVMSKPD":
		l.line("MOVD ZR, %s", general(last))
		for lane := 3; lane >= 0; lane-- {
			l.line("VMOV V%d.D[%d], %s", first[lane/2], lane%2, scratch)
			l.line("EXTR $63, %s, %s, %[2]s", scratch, general(last))
		}
		l.indexed = ""
	case op == "VMASKMOVPD":
		l.masked(args, dst)
	case op == "VEXTRACTF128" && dst == nil:
		l.line("FMOVQ F%d, %s", halves(args[1])[1], l.at(last, 0))
	case dst == nil && strings.HasPrefix(op, "VMOV"):
		for half, r := range first {
			l.line("FMOVQ F%d, %s", r, l.at(last, 16*half))
		}
	case dst == nil:
		panic("NEON is not written for " + op)
	default:
		return false
	}
	return true
}

// masked loads or stores the lanes whose mask has its sign set. It touches no memory for the others.
func (l *lowering) masked(args []string, dst []int) {
	for lane := range 4 {
		l.line("VMOV V%d.D[%d], %s", halves(args[1])[lane/2], lane%2, scratch)
		if dst == nil {
			place := l.at(args[2], 8*lane)
			l.line("VMOV V%d.D[%d], %s", halves(args[0])[lane/2], lane%2, otherScratch)
			l.line("TBZ $63, %s, 2(PC)", scratch)
			l.line("MOVD %s, %s", otherScratch, place)
			continue
		}
		place := l.at(args[0], 8*lane)
		l.line("MOVD ZR, %s", otherScratch)
		l.line("TBZ $63, %s, 2(PC)", scratch)
		l.line("MOVD %s, %s", place, otherScratch)
		l.line("VMOV %s, V%d.D[%d]", otherScratch, dst[lane/2], lane%2)
	}
}

// acrossHalves lowers an instruction in which one half of the result depends on another, or on one lane. It reports false for any other.
func (l *lowering) acrossHalves(op string, args []string, dst []int) bool {
	low := func(operand string) int { // a register with a float64 operand in its low lane
		if own := halves(operand); own != nil {
			return own[0]
		}
		t := l.temporary()
		l.line("FMOVD %s, F%d", l.at(operand, 0), t)
		return t
	}
	switch op {
	case "VBROADCASTSD", "VPBROADCASTQ":
		l.emit(dupDouble(0), dst[0], low(args[0]))
		l.move(dst[1], dst[0])
	case "VBROADCASTSS":
		l.emit(dupSingle(0), dst[0], low(args[0]))
		l.move(dst[1], dst[0])
	case "VBROADCASTF128":
		l.move(dst[1], l.load(dst[0], args[0], 0))
	case "VEXTRACTF128", "VEXTRACTI128":
		l.load(dst[0], args[1], 1)
	case "VINSERTF128":
		l.load(dst[1], args[1], 0)
		l.load(dst[0], args[2], 0)
	case "VPERM2F128":
		from, order := slices.Concat(halves(args[2]), halves(args[1])), number(args[0])
		high := from[order>>4&3]
		if high == dst[0] {
			high = l.temporary()
			l.move(high, dst[0])
		}
		l.move(dst[0], from[order&3])
		l.move(dst[1], high)
	case "VCVTPS2PD":
		x := l.source(args[0], 0)
		l.emit(fcvtl2, dst[1], x)
		l.emit(fcvtl, dst[0], x)
	case "VCVTPD2PSY":
		l.emit(fcvtn, dst[0], l.source(args[0], 0))
		l.emit(fcvtn2, dst[0], l.source(args[0], 1))
	case "VADDSD", "VSUBSD", "VFMADD231SD":
		t, kept := l.temporary(), halves(args[1])[0]
		if op == "VFMADD231SD" {
			l.line("FMADDD F%d, F%d, F%d, F%d", low(args[0]), dst[0], kept, t)
			kept = dst[0]
		} else {
			l.line("F%sD F%d, F%d, F%d", op[1:4], low(args[0]), kept, t)
		}
		l.move(dst[0], kept)
		l.line("VMOV V%d.D[0], V%d.D[0]", t, dst[0])
	default:
		return false
	}
	return true
}

// binary lists the instructions of two sources that NEON has too. Those on floats are without their PS or PD.
var binary = map[string]encoding{
	"VADD": fadd, "VSUB": fsub, "VMUL": fmul, "VDIV": fdiv,
	"VANDPD": and, "VANDPS": and, "VORPD": orr, "VXORPD": eor, "VXORPS": eor,
	"VPADDD": add.sized(words), "VPADDQ": add.sized(longWords), "VPSUBD": sub.sized(words), "VPSUBQ": sub.sized(longWords),
	"VPMAXSD": smax.sized(words), "VPMAXUD": umax.sized(words),
	"VUNPCKLPS": zip1.sized(words), "VUNPCKLPD": zip1.sized(longWords), "VUNPCKHPS": zip2.sized(words), "VUNPCKHPD": zip2.sized(longWords),
}

// withinHalf lowers one half of an instruction, whose result is d.
func (l *lowering) withinHalf(op string, args []string, half, d int) {
	arg := func(k int) int { return l.source(args[k], half) }
	if e, ok := binary[op]; ok {
		l.emit(e, d, arg(1), arg(0))
		return
	}
	if l.integer(op, args, arg, d) {
		return
	}
	size := map[string]uint32{"PS": singles, "PD": doubles}[op[len(op)-2:]]
	switch stem := op[:len(op)-2]; stem {
	case "VMOVU", "VMOVA":
		l.load(d, args[0], half)
	case "VADD", "VSUB", "VMUL", "VDIV":
		l.emit(binary[stem].sized(size), d, arg(1), arg(0))
	case "VANDN":
		l.emit(bic, d, arg(0), arg(1))
	case "VSQRT":
		l.emit(fsqrt.sized(size), d, arg(0))
	case "VROUND": // only ever down
		l.emit(frintm.sized(size), d, arg(1))
	case "VCVTDQ2":
		l.emit(scvtf, d, arg(0))
	case "VFMADD231":
		l.emit(fmla.sized(size), d, arg(1), arg(0))
	case "VFNMADD231":
		l.emit(fmls.sized(size), d, arg(1), arg(0))
	case "VFMSUB231":
		l.emit(fneg.sized(size), d, d)
		l.emit(fmla.sized(size), d, arg(1), arg(0))
	case "VFMADD213":
		sum := l.load(l.temporary(), args[0], half)
		l.emit(fmla.sized(size), sum, d, arg(1))
		l.move(d, sum)
	case "VMIN", "VMAX": // these give their last source if either is NaN, as NEON's own do not
		a, b, mask := arg(1), arg(0), l.temporary()
		if stem == "VMIN" {
			l.emit(fcmgt.sized(size), mask, b, a)
		} else {
			l.emit(fcmgt.sized(size), mask, a, b)
		}
		l.choose(d, mask, a, b)
	case "VBLENDV":
		mask := l.temporary()
		l.emit(negative, mask, arg(0))
		l.choose(d, mask, arg(1), arg(2))
	case "VCMP":
		l.compare(number(args[0]), size, d, arg(2), arg(1))
	default:
		panic("NEON is not written for " + op)
	}
}

// integer lowers one half of a shift or a shuffle. It reports false for any other instruction.
func (l *lowering) integer(op string, args []string, arg func(int) int, d int) bool {
	if args[0][0] != '$' {
		return false
	}
	cleared := func() int {
		t := l.temporary()
		l.emit(zero, t)
		return t
	}
	n, width := number(args[0]), map[byte]int{'D': 32, 'Q': 64}[op[len(op)-1]]
	switch {
	case op == "VPSLLD", op == "VPSLLQ":
		l.emit(shl.with(width+n, 16), d, arg(1))
	case op == "VPSRLD", op == "VPSRLQ":
		l.emit(ushr.with(2*width-n, 16), d, arg(1))
	case op == "VPSRAD":
		l.emit(sshr.with(2*width-n, 16), d, arg(1))
	case op == "VPALIGNR":
		l.emit(ext.with(n, 11), d, arg(1), arg(2))
	case op == "VPSRLDQ":
		l.emit(ext.with(n, 11), d, arg(1), cleared())
	case op == "VPSLLDQ":
		l.emit(ext.with(16-n, 11), d, cleared(), arg(1))
	case op == "VPSHUFD" && n == 0x4e:
		l.emit(ext.with(8, 11), d, arg(1), arg(1))
	case op == "VPSHUFD" && n == 0xb1:
		l.emit(swapPairs, d, arg(1))
	case op == "VSHUFPS" && args[1] == args[2] && n == n&3*0x55:
		l.emit(dupSingle(n&3), d, arg(1))
	default:
		return false
	}
	return true
}

// compare sets d to the mask of a predicate of a and b.
func (l *lowering) compare(predicate int, size uint32, d, a, b int) {
	switch predicate {
	case isEqual, isNotEqual:
		l.emit(fcmeq.sized(size), d, a, b)
	case isLess, isNotLess:
		l.emit(fcmgt.sized(size), d, b, a)
	case isLessEqual:
		l.emit(fcmge.sized(size), d, b, a)
	case isGreater:
		l.emit(fcmgt.sized(size), d, a, b)
	case isUnordered:
		t := l.temporary()
		l.emit(fcmeq.sized(size), t, a, a)
		l.emit(fcmeq.sized(size), d, b, b)
		l.emit(and, d, d, t)
	}
	if predicate == isNotEqual || predicate == isNotLess || predicate == isUnordered {
		l.emit(not, d, d)
	}
}
