package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() { family("sparse", sparseDrifts) }

const (
	sparseRowBytes = 12 // of a vec.Row
	sparseAhead    = 12 // rows between a prefetch and its use: about one trip to memory
)

// sparseRow holds the registers of one row's sum.
type sparseRow struct {
	next, p, x  reg.Register
	at, left    reg.GPVirtual
	center, sum reg.VecVirtual
}

func sparseDrifts() {
	kernel("driftsSIMD", "func(dst []float64, rows []int32, next []int32, p, x []float64, ascending bool)",
		"is Drifts, with three numbers for each row.")
	dst, rows := Load(Param("dst").Base(), GP64()), Load(Param("rows").Base(), GP64())
	count, ascending := Load(Param("dst").Len(), GP64()), Load(Param("ascending"), GP64())
	r := sparseRow{
		next: Load(Param("next").Base(), GP64()), p: Load(Param("p").Base(), GP64()), x: Load(Param("x").Base(), GP64()),
		at: GP64(), left: GP64(), center: YMM(), sum: YMM(),
	}
	Label("row")
	CMPQ(count, U8(sparseAhead))
	JLE(LabelRef("load"))
	r.prefetch(Mem{Base: rows, Disp: sparseAhead * sparseRowBytes})
	Label("load")
	MOVL(Mem{Base: rows}, r.at.As32())
	MOVL(Mem{Base: rows, Disp: 4}, r.left.As32())
	SUBQ(r.at, r.left)
	VBROADCASTSD(r.value(Mem{Base: rows, Disp: 8}), r.center)
	VXORPD(r.sum, r.sum, r.sum)
	CMPQ(r.left, U8(8))
	JL(LabelRef("scattered"))
	TESTQ(ascending, ascending)
	JZ(LabelRef("scattered"))
	r.consecutive()
	Label("scattered")
	r.scattered()
	VMOVSD(r.sum.AsX(), Mem{Base: dst})
	ADDQ(U8(8), dst)
	ADDQ(U8(sparseRowBytes), rows)
	DECQ(count)
	JNZ(LabelRef("row"))
	leave()
}

func (r sparseRow) index(i int) Mem  { return Mem{Base: r.next, Index: r.at, Scale: 4, Disp: 4 * i} }
func (r sparseRow) weight(i int) Mem { return Mem{Base: r.p, Index: r.at, Scale: 8, Disp: 8 * i} }

// value returns the entry of x whose number is in memory.
func (r sparseRow) value(number Mem) Mem {
	j := GP64()
	MOVL(number, j.As32())
	return Mem{Base: r.x, Index: j, Scale: 8}
}

func (r sparseRow) prefetch(row Mem) {
	MOVL(row, r.at.As32())
	PREFETCHT0(r.index(0))
	PREFETCHT0(r.weight(0))
	PREFETCHT0(r.weight(8))
	MOVL(row.Offset(4), r.at.As32())
	PREFETCHT0(r.index(-1))
	PREFETCHT0(r.weight(-1))
}

// consecutive sums all but the last few entries of a row whose columns follow one another, and leaves other rows alone.
func (r sparseRow) consecutive() {
	first, last, other := GP64(), GP64(), YMM()
	MOVL(r.index(0), first.As32())
	LEAQ(Mem{Base: r.at, Index: r.left, Scale: 1, Disp: -1}, last)
	MOVL(Mem{Base: r.next, Index: last, Scale: 4}, last.As32())
	SUBQ(first, last)
	INCQ(last)
	CMPQ(last, r.left)
	JNE(LabelRef("scattered"))
	VXORPD(other, other, other)
	Label("eight")
	for i, sum := range []reg.VecVirtual{r.sum, other} {
		difference := YMM()
		VSUBPD(Mem{Base: r.x, Index: first, Scale: 8, Disp: 32 * i}, r.center, difference)
		VFNMADD231PD(r.weight(4*i), difference, sum)
	}
	ADDQ(U8(8), first)
	r.advance(8, "eight")
	VADDPD(other, r.sum, r.sum)
}

// advance moves past n entries, and goes back to the label if as many are left.
func (r sparseRow) advance(n uint8, label string) {
	ADDQ(U8(n), r.at)
	SUBQ(U8(n), r.left)
	CMPQ(r.left, U8(n))
	JGE(LabelRef(label))
}

// scattered sums the rest of a row into the low lane. Plain loads are faster than the gather instruction on many processors.
func (r sparseRow) scattered() {
	sum, other, center := r.sum.AsX(), XMM(), r.center.AsX()
	two := func(i int, into Op) {
		values := XMM()
		VMOVSD(r.value(r.index(i)), values)
		VMOVHPD(r.value(r.index(i+1)), values, values)
		VSUBPD(center, values, values)
		VFMADD231PD(r.weight(i), values, into)
	}
	VEXTRACTF128(U8(1), r.sum, other)
	CMPQ(r.left, U8(4))
	JL(LabelRef("two"))
	Label("four")
	two(0, sum)
	two(2, other)
	r.advance(4, "four")
	Label("two")
	TESTQ(U32(2), r.left)
	JZ(LabelRef("one"))
	two(0, sum)
	ADDQ(U8(2), r.at)
	Label("one")
	TESTQ(U32(1), r.left)
	JZ(LabelRef("total"))
	value := XMM()
	VMOVSD(r.value(r.index(0)), value)
	VSUBSD(center, value, value)
	VFMADD231SD(r.weight(0), value, other)
	Label("total")
	VADDPD(other, sum, sum)
	VUNPCKHPD(sum, sum, other)
	VADDSD(other, sum, sum)
}
