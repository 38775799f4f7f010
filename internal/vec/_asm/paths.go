package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	family("paths", func() {
		pathsNormals()
		pathsPrefetch()
		pathsGather(2)
		pathsGather(4)
		pathsSkipPositive()
	})
}

// pathsWord returns a constant with these bits in each of eight lanes.
func pathsWord(bits uint32) pack { return splatBits(uint64(bits)<<32 | uint64(bits)) }

func pathsFloat(x float32) pack { return pathsWord(math.Float32bits(x)) }

func pathsShift(p pack, op func(...Op), n uint8) pack {
	return p.unary(func(ops ...Op) { op(U8(n), ops[0], ops[1]) })
}

// pathsSeries is Horner's rule without fused operations, so that the portable twin gets the same bits.
func pathsSeries(x pack, coefficients ...float32) pack {
	total := pathsFloat(coefficients[0])
	for _, c := range coefficients[1:] {
		total = x.binary(VMULPS, total).binary(VADDPS, pathsFloat(c))
	}
	return total
}

// pathsXoshiro advances eight generators, and returns their outputs.
func pathsXoshiro(s *[4]pack) pack {
	result, t := s[0].binary(VPADDD, s[3]), pathsShift(s[1], VPSLLD, 9)
	s[2] = s[2].xor(s[0])
	s[3] = s[3].xor(s[1])
	s[1] = s[1].xor(s[2])
	s[0] = s[0].xor(s[3])
	s[2] = s[2].xor(t)
	s[3] = pathsShift(s[3], VPSLLD, 11).or(pathsShift(s[3], VPSRLD, 21))
	return result
}

// pathsRadius returns √(-2 ln u) of the uniform u that the random bits give.
func pathsRadius(random pack) pack {
	rootHalf, one := pathsWord(0x3f3504f3), pathsFloat(1)
	u := pathsShift(random, VPSRLD, 1).unary(VCVTDQ2PS).binary(VADDPS, pathsFloat(0.5)).binary(VPSUBD, rootHalf)
	m := u.and(pathsWord(1<<23-1)).binary(VPADDD, rootHalf)
	octaves := pathsWord(31).binary(VPSUBD, pathsShift(u, VPSRAD, 23)).unary(VCVTDQ2PS)
	ratio := m.binary(VSUBPS, one).binary(VDIVPS, m.binary(VADDPS, one))
	logM := ratio.binary(VMULPS, pathsSeries(ratio.binary(VMULPS, ratio), 2.0/7, 2.0/5, 2.0/3, 2))
	minusLog := octaves.binary(VMULPS, pathsFloat(math.Ln2)).binary(VSUBPS, logM)
	return minusLog.binary(VADDPS, minusLog).unary(VSQRTPS)
}

// pathsWiden stores float32 as float64, and moves the pointer past them.
func pathsWiden(dst reg.Register, p pack) {
	for k, eight := range p {
		low, high, upper := YMM(), YMM(), XMM()
		VCVTPS2PD(eight.(reg.VecVirtual).AsX(), low)
		VEXTRACTF128(U8(1), eight, upper)
		VCVTPS2PD(upper, high)
		VMOVUPD(low, Mem{Base: dst, Disp: 64 * k})
		VMOVUPD(high, Mem{Base: dst, Disp: 64*k + 32})
	}
	ADDQ(U32(64*len(p)), dst)
}

func pathsNormals() {
	kernel("normalsSIMD", "func(s [][4][16]uint32, a, b []float64)", "is normalsGo.")
	state, groups := Load(Param("s").Base(), GP64()), Load(Param("s").Len(), GP64())
	a, b := Load(Param("a").Base(), GP64()), Load(Param("b").Base(), GP64())
	Label("group")
	SUBQ(U8(1), groups)
	JL(LabelRef("done"))
	var first, second pack
	for half := range 2 {
		var s [4]pack
		for word := range s {
			s[word] = pack{Mem{Base: state, Disp: 64*word + 32*half}}.held()
		}
		first = append(first, pathsXoshiro(&s)...)
		second = append(second, pathsXoshiro(&s)...)
		for word := range s {
			VMOVUPD(s[word][0], Mem{Base: state, Disp: 64*word + 32*half})
		}
	}
	ADDQ(U32(256), state)
	radius, half := pathsRadius(first), second.unary(VCVTDQ2PS).binary(VMULPS, pathsFloat(math.Pi/(1<<32)))
	square := half.binary(VMULPS, half)
	sin := half.binary(VMULPS, pathsSeries(square, -1.0/39916800, 1.0/362880, -1.0/5040, 1.0/120, -1.0/6, 1))
	cos := pathsSeries(square, -1.0/3628800, 1.0/40320, -1.0/720, 1.0/24, -1.0/2, 1)
	pathsWiden(a, radius.binary(VMULPS, cos.binary(VMULPS, cos).binary(VSUBPS, sin.binary(VMULPS, sin))))
	pathsWiden(b, radius.binary(VMULPS, sin.binary(VADDPS, sin).binary(VMULPS, cos)))
	JMP(LabelRef("group"))
	Label("done")
	leave()
}

// pathsRow returns the offset in the table of the row of one of the four lanes from i.
func pathsRow(rows, i, stride, last reg.Register, lane int) reg.Register {
	row := GP64()
	VCVTTSD2SIQ(Mem{Base: rows, Index: i, Scale: 8, Disp: 8 * lane}, row)
	if last != nil {
		CMPQ(row, last)
		CMOVQHI(last, row)
	}
	IMULQ(stride, row)
	return row
}

// pathsByFours emits a loop over the slice "rows", whose length is a multiple of 4.
func pathsByFours(body func(rows, i reg.Register)) {
	rows, n, i := Load(Param("rows").Base(), GP64()), Load(Param("rows").Len(), GP64()), GP64()
	XORQ(i, i)
	Label("four")
	CMPQ(i, n)
	JGE(LabelRef("done"))
	body(rows, i)
	ADDQ(U8(4), i)
	JMP(LabelRef("four"))
	Label("done")
	leave()
}

func pathsPrefetch() {
	kernel("prefetchRowsSIMD", "func(table *float64, stride int, rows []float64)", "asks for rows of the table to be cached.")
	table, stride := Load(Param("table"), GP64()), Load(Param("stride"), GP64())
	pathsByFours(func(rows, i reg.Register) {
		for lane := range 4 {
			PREFETCHT0(Mem{Base: table, Index: pathsRow(rows, i, stride, nil, lane), Scale: 8})
		}
	})
}

func pathsGather(width int) {
	kernel(fmt.Sprintf("gather%dSIMD", width), "func(dst [][]float64, table *float64, stride, last int, rows []float64)",
		fmt.Sprintf("copies rows of the table into %d columns.", width))
	dst, columns := Load(Param("dst").Base(), GP64()), make([]reg.Register, width)
	for k := range columns {
		columns[k] = GP64()
		MOVQ(Mem{Base: dst, Disp: 24 * k}, columns[k])
	}
	table, stride, last := Load(Param("table"), GP64()), Load(Param("stride"), GP64()), Load(Param("last"), GP64())
	pathsByFours(func(rows, i reg.Register) {
		// Lanes 0 and 2 share a register, as do 1 and 3, so the transpose never crosses the halves of one.
		pairs := [2][2]reg.VecVirtual{{YMM(), YMM()}, {YMM(), YMM()}}
		for lane := range 4 {
			row := pathsRow(rows, i, stride, last, lane)
			for pair, to := range pairs[lane%2][:width/2] {
				if from := (Mem{Base: table, Index: row, Scale: 8, Disp: 16 * pair}); lane < 2 {
					VMOVUPD(from, to.AsX())
				} else {
					VINSERTF128(U8(1), from, to, to)
				}
			}
		}
		for k, column := range columns {
			unpack := []func(...Op){VUNPCKLPD, VUNPCKHPD}[k%2]
			VMOVUPD(pack{pairs[0][k/2]}.binary(unpack, pack{pairs[1][k/2]})[0], Mem{Base: column, Index: i, Scale: 8})
		}
	})
}

func pathsSkipPositive() {
	kernel("skipPositiveSIMD", "func(x []float64) int", "counts the leading entries of x that are positive, by eights.")
	x, n, i, mask := Load(Param("x").Base(), GP64()), Load(Param("x").Len(), GP64()), GP64(), GP32()
	XORQ(i, i)
	ANDQ(I8(-8), n)
	Label("eight")
	CMPQ(i, n)
	JGE(LabelRef("done"))
	positive := pack{Mem{Base: x, Index: i, Scale: 8}, Mem{Base: x, Index: i, Scale: 8, Disp: 32}}.compare(isGreater, splat(0))
	VMOVMSKPD(positive[:1].and(positive[1:])[0], mask)
	CMPL(mask, U8(15))
	JNE(LabelRef("done"))
	ADDQ(U8(8), i)
	JMP(LabelRef("eight"))
	Label("done")
	Store(i, ReturnIndex(0))
	leave()
}
