package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	family("dense", func() {
		denseGemm()
		denseProducts()
	})
}

func denseGemm() {
	kernel("gemmSIMD", "func(n, k int, a *float64, down, across int, b *float64, bStride int, c *float64, cStride int)",
		"is Gemm for m = 4, k > 0, and n a positive multiple of 8.")
	bytes := func(name string) reg.Register {
		r := Load(Param(name), GP64())
		SHLQ(U8(3), r)
		return r
	}
	n, b, c := Load(Param("n"), GP64()), Load(Param("b"), GP64()), Load(Param("c"), GP64())
	down, across, bStride, cStride := bytes("down"), bytes("across"), bytes("bStride"), bytes("cStride")
	down3 := GP64()
	LEAQ(Mem{Base: down, Index: down, Scale: 2}, down3)

	Label("tile")
	sums := splat(0).repeated(8)
	a, k, row := Load(Param("a"), GP64()), Load(Param("k"), GP64()), GP64()
	MOVQ(b, row)
	Label("step")
	right := pack{Mem{Base: row}, Mem{Base: row, Disp: 32}}.held()
	for i, left := range []Mem{{Base: a}, {Base: a, Index: down, Scale: 1}, {Base: a, Index: down, Scale: 2},
		{Base: a, Index: down3, Scale: 1}} {
		x := pack{left}.unary(VBROADCASTSD)[0]
		VFMADD231PD(right[0], x, sums[2*i])
		VFMADD231PD(right[1], x, sums[2*i+1])
	}
	ADDQ(across, a)
	ADDQ(bStride, row)
	DECQ(k)
	JNZ(LabelRef("step"))

	MOVQ(c, row)
	for i, sum := range sums {
		at := Mem{Base: row, Disp: 32 * (i % 2)}
		VADDPD(at, sum, sum)
		VMOVUPD(sum, at)
		if i%2 == 1 {
			ADDQ(cStride, row)
		}
	}
	ADDQ(U8(64), b)
	ADDQ(U8(64), c)
	SUBQ(U8(8), n)
	JNZ(LabelRef("tile"))
	leave()
}

func denseProducts() {
	const signature = "func(dst, x, y []float64)"
	kernel("setProductSIMD", signature, "sets dst to x*y.")
	dst, x, y := sliceBase("dst"), sliceBase("x"), sliceBase("y")
	forEachWindow("dst", 4, func(w window) { w.store(dst, w.load(x).mul(w.load(y))) })
	leave()

	kernel("addProductSIMD", signature, "adds x*y to dst.")
	dst, x, y = sliceBase("dst"), sliceBase("x"), sliceBase("y")
	forEachWindow("dst", 4, func(w window) { w.store(dst, w.load(x).mulAdd(w.load(y), w.load(dst))) })
	leave()
}
