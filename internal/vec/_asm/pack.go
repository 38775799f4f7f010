package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A pack is a few vectors of four float64 that go through a formula side by side, which hides latency.
// Each is a register or memory. A pack of one stands for as many as needed. Methods emit code and return new registers.
type pack []Op

var splats = map[uint64]Mem{}

// splatBits returns a constant with these bits in every lane.
func splatBits(bits uint64) pack {
	m, ok := splats[bits]
	if !ok {
		m = GLOBL(fmt.Sprintf("x%016x", bits), RODATA|NOPTR)
		for lane := range 4 {
			DATA(8*lane, U64(bits))
		}
		splats[bits] = m
	}
	return pack{m}
}

// splat returns the constant x.
func splat(x float64) pack { return splatBits(math.Float64bits(x)) }

func (p pack) at(i int) Op { return p[i%len(p)] }

// zip returns the pack of new registers that emit fills, as wide as the widest argument.
func zip(emit func(i int, dst Op), args ...pack) pack {
	width := 0
	for _, a := range args {
		width = max(width, len(a))
	}
	out := make(pack, width)
	for i := range out {
		out[i] = YMM()
		emit(i, out[i])
	}
	return out
}

// held returns p in registers.
func (p pack) held() pack {
	if IsRegister(p[0]) {
		return p
	}
	return zip(func(i int, dst Op) { VMOVUPD(p[i], dst) }, p)
}

func (p pack) unary(op func(...Op)) pack {
	return zip(func(i int, dst Op) { op(p[i], dst) }, p)
}

func (p pack) binary(op func(...Op), q pack) pack {
	p = p.held()
	return zip(func(i int, dst Op) { op(q.at(i), p.at(i), dst) }, p, q)
}

func (p pack) add(q pack) pack    { return p.binary(VADDPD, q) }
func (p pack) sub(q pack) pack    { return p.binary(VSUBPD, q) }
func (p pack) mul(q pack) pack    { return p.binary(VMULPD, q) }
func (p pack) div(q pack) pack    { return p.binary(VDIVPD, q) }
func (p pack) and(q pack) pack    { return p.binary(VANDPD, q) }
func (p pack) or(q pack) pack     { return p.binary(VORPD, q) }
func (p pack) xor(q pack) pack    { return p.binary(VXORPD, q) }
func (p pack) addInt(q pack) pack { return p.binary(VPADDQ, q) }
func (p pack) subInt(q pack) pack { return p.binary(VPSUBQ, q) }
func (p pack) abs() pack          { return p.and(splatBits(1<<63 - 1)) }
func (p pack) signBit() pack      { return p.and(splatBits(1 << 63)) }

// unless clears the lanes of p in which mask is set.
func (p pack) unless(mask pack) pack { return mask.binary(VANDNPD, p) }

// atMost and atLeast bound p, and keep a NaN of p.
func (p pack) atMost(bound pack) pack  { return bound.binary(VMINPD, p) }
func (p pack) atLeast(bound pack) pack { return bound.binary(VMAXPD, p) }

func (p pack) shiftLeft(n uint8) pack {
	return p.held().unary(func(ops ...Op) { VPSLLQ(U8(n), ops[0], ops[1]) })
}

func (p pack) shiftRight(n uint8) pack {
	return p.held().unary(func(ops ...Op) { VPSRLQ(U8(n), ops[0], ops[1]) })
}

func (p pack) floor() pack {
	return p.unary(func(ops ...Op) { VROUNDPD(U8(9), ops[0], ops[1]) })
}

// Predicates of VCMPPD. With a NaN, those that start with isNot and isUnordered hold and the others do not.
const (
	isEqual     = 0
	isLess      = 1
	isLessEqual = 2
	isUnordered = 3
	isNotEqual  = 4
	isNotLess   = 5
	isGreater   = 14
)

// compare returns all ones in the lanes where the predicate holds of p and q.
func (p pack) compare(predicate uint8, q pack) pack {
	return p.binary(func(ops ...Op) { VCMPPD(U8(predicate), ops[0], ops[1], ops[2]) }, q)
}

// choose returns yes in the lanes where the sign bit of p is set, and no in the others.
func (p pack) choose(yes, no pack) pack {
	p, no = p.held(), no.held()
	return zip(func(i int, dst Op) { VBLENDVPD(p.at(i), yes.at(i), no.at(i), dst) }, p, yes, no)
}

// fused emits a multiply-add, given its 213 and 231 forms.
func (p pack) fused(form213, form231 func(...Op), q, r pack) pack {
	p = p.held()
	return zip(func(i int, dst Op) {
		if IsRegister(q[0]) && !IsRegister(r[0]) {
			VMOVAPD(p.at(i), dst)
			form213(r.at(i), q.at(i), dst)
			return
		}
		VMOVUPD(r.at(i), dst)
		form231(q.at(i), p.at(i), dst)
	}, p, q, r)
}

// mulAdd, mulSub and negMulAdd return pq + r, pq - r and r - pq, rounded once.
func (p pack) mulAdd(q, r pack) pack    { return p.fused(VFMADD213PD, VFMADD231PD, q, r) }
func (p pack) mulSub(q, r pack) pack    { return p.fused(VFMSUB213PD, VFMSUB231PD, q, r) }
func (p pack) negMulAdd(q, r pack) pack { return p.fused(VFNMADD213PD, VFNMADD231PD, q, r) }

// horner returns the polynomial in p with these coefficients, the constant first.
func (p pack) horner(c []float64) pack {
	p = p.held()
	sum := zip(func(_ int, dst Op) { VMOVUPD(splat(c[len(c)-1])[0], dst) }, p)
	for k := len(c) - 2; k >= 0; k-- {
		for i := range sum {
			VFMADD213PD(splat(c[k])[0], p[i], sum[i])
		}
	}
	return sum
}

// polynomial is horner on the even and odd terms apart, which halves the latency.
func (p pack) polynomial(c []float64) pack {
	var halves [2][]float64
	for k, x := range c {
		halves[k%2] = append(halves[k%2], x)
	}
	square := p.mul(p)
	even, odd := square.horner(halves[0]), square.horner(halves[1])
	for i := range even {
		VFMADD231PD(odd[i], p[i], even[i])
	}
	return even
}

// A window is the part of some slices that one pass of a loop works on.
type window struct {
	index reg.Register
	width int
	count reg.Register // in the last pass only: minus the number of entries left
}

var tailMasks *Mem

// mask returns all ones in the lanes that the last pass works on.
func (w window) mask() pack {
	if tailMasks == nil {
		table := GLOBL("tailMasks", RODATA|NOPTR)
		for lane := range 8 {
			DATA(8*lane, U64(uint64(lane/4)-1))
		}
		tailMasks = &table
	}
	base := GP64()
	LEAQ(*tailMasks, base)
	return pack{Mem{Base: base, Index: w.count, Scale: 8, Disp: 32}}.held()
}

// load returns the entries of the slice at base; those past its end are 0.
func (w window) load(base reg.Register) pack {
	p := make(pack, w.width)
	for i := range p {
		p[i] = Mem{Base: base, Index: w.index, Scale: 8, Disp: 32 * i}
	}
	if w.count != nil {
		return zip(func(_ int, dst Op) { VMASKMOVPD(p[0], w.mask()[0], dst) }, p)
	}
	return p
}

// store writes p to the slice at base.
func (w window) store(base reg.Register, p pack) {
	p = p.held()
	for i := range w.width {
		dst := Mem{Base: base, Index: w.index, Scale: 8, Disp: 32 * i}
		if w.count != nil {
			VMASKMOVPD(p.at(i), w.mask()[0], dst)
		} else {
			VMOVUPD(p.at(i), dst)
		}
	}
}

// sliceBase returns the address of the slice parameter of that name.
func sliceBase(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

// forEachWindow emits the loops over the float64 slice parameter of that name: by width vectors, by one, and a masked rest.
func forEachWindow(name string, width int, body func(window)) {
	n, index, end := Load(Param(name).Len(), GP64()), GP64(), GP64()
	XORQ(index, index)
	loop := func(width int) {
		top, done := fmt.Sprint("by", width), fmt.Sprint("after", width)
		Label(top)
		LEAQ(Mem{Base: index, Disp: 4 * width}, end)
		CMPQ(end, n)
		JGT(LabelRef(done))
		body(window{index: index, width: width})
		MOVQ(end, index)
		JMP(LabelRef(top))
		Label(done)
	}
	if width > 1 {
		loop(width)
	}
	loop(1)
	MOVQ(index, end)
	SUBQ(n, end)
	JZ(LabelRef("end"))
	body(window{index: index, width: 1, count: end})
	Label("end")
}

// leave ends a kernel.
func leave() {
	VZEROUPPER()
	RET()
}
