package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	family("mixed", func() {
		mixedNarrow()
		mixedNarrowWhere()
		mixedAddWide()
		mixedFlux("fluxNarrowSIMD", "float32", func(rate, i reg.Register) Op { return ymm(VCVTPS2PD, single(rate, i)) })
		mixedFlux("fluxWideSIMD", "float64", func(rate, i reg.Register) Op { return double(rate, i) })
		mixedDotWide()
		mixedCombine()
	})
}

// double addresses base[i] of float64.
func double(base, i reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 8} }

func mixedNarrow() {
	kernel("narrowSIMD", "func(dst []float32, x *float64, ahead int)", "rounds x into dst.")
	dst, x, ahead := sliceBase("dst"), pointer("x"), Load(Param("ahead"), GP64())
	LEAQ(single(dst, ahead), ahead)
	forEachStep("dst", 4, func(i reg.Register) {
		v := XMM()
		PREFETCHT1(single(ahead, i))
		VCVTPD2PSY(double(x, i), v)
		VMOVUPS(v, single(dst, i))
	})
	leave()
}

func mixedNarrowWhere() {
	kernel("narrowWhereSIMD", "func(dst []float32, a float64, x *float64, mask *float32) float32",
		"sets dst to a*x where mask is not 0, and returns its maximum norm.")
	dst, a, x, mask, norm, zero := sliceBase("dst"), splatParam("a")[0], pointer("x"), pointer("mask"), zeroed(), zeroed()
	forEachStep("dst", 4, func(i reg.Register) {
		v, keep := XMM(), XMM()
		VCVTPD2PSY(ymm(VMULPD, double(x, i), a), v)
		VCMPPS(U8(isNotEqual), single(mask, i), zero.AsX(), keep)
		VANDPS(keep, v, v)
		VMOVUPS(v, single(dst, i))
		VANDPS(splat32Bits(1<<31-1), v, v)
		VPMAXUD(v, norm.AsX(), norm.AsX())
	})
	returnNorm(norm)
}

func mixedAddWide() {
	kernel("addWideSIMD", "func(dst []float64, a float64, x *float32) float32", "adds a*x to dst, and returns the norm of x.")
	dst, a, x, norm := sliceBase("dst"), splatParam("a")[0], pointer("x"), zeroed()
	forEachStep("dst", 4, func(i reg.Register) {
		v := XMM()
		VMOVUPS(single(x, i), v)
		sum := ymm(VCVTPS2PD, v)
		VFMADD213PD(double(dst, i), a, sum)
		VMOVUPD(sum, double(dst, i))
		VANDPS(splat32Bits(1<<31-1), v, v)
		VPMAXUD(v, norm.AsX(), norm.AsX())
	})
	returnNorm(norm)
}

func mixedFlux(name, kind string, load func(rate, i reg.Register) Op) {
	kernel(name, "func(dst []float64, rate *"+kind+", to, from *float64)", "adds rate*(to - from) to dst.")
	dst, rate, to, from := sliceBase("dst"), pointer("rate"), pointer("to"), pointer("from")
	forEachStep("dst", 4, func(i reg.Register) {
		sum := ymm(VMOVUPD, double(dst, i))
		VFMADD231PD(load(rate, i), ymm(VSUBPD, double(from, i), ymm(VMOVUPD, double(to, i))), sum)
		VMOVUPD(sum, double(dst, i))
	})
	leave()
}

func mixedDotWide() {
	kernel("dotWideSIMD", "func(x []float32, y *float32) float64", "returns the inner product of x and y.")
	x, y, sums := sliceBase("x"), pointer("y"), splat(0).repeated(4)
	forEachStep("x", 16, func(i reg.Register) {
		for k, sum := range sums {
			VFMADD231PD(ymm(VCVTPS2PD, single(x, i).Offset(16*k)), ymm(VCVTPS2PD, single(y, i).Offset(16*k)), sum)
		}
	})
	Store(sums.reduce(VADDPD), ReturnIndex(0))
	leave()
}

func mixedCombine() {
	kernel("combineSIMD", "func(dst []float32, x *float32, a float32, y *float32)", "sets dst to x + a*y.")
	dst, x, a, y := sliceBase("dst"), pointer("x"), ymm(VBROADCASTSS, Load(Param("a"), XMM())), pointer("y")
	forEachStep("dst", 8, func(i reg.Register) {
		sum := ymm(VMOVUPS, single(x, i))
		VFMADD231PS(single(y, i), a, sum)
		VMOVUPS(sum, single(dst, i))
	})
	leave()
}
