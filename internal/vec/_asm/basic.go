package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	family("basic", func() {
		basicFill()
		basicAxpy()
		basicDot()
		basicRange()
	})
}

// splatParam returns the float64 parameter of that name in every lane.
func splatParam(name string) pack {
	x := Load(Param(name), XMM())
	return pack{x}.unary(VBROADCASTSD)
}

// repeated returns width registers that hold p.
func (p pack) repeated(width int) pack {
	return zip(func(_ int, dst Op) { VMOVUPD(p[0], dst) }, make(pack, width))
}

// reduce combines all the lanes of p with op.
func (p pack) reduce(op func(...Op)) reg.VecVirtual {
	all := p[:1]
	for i := 1; i < len(p); i++ {
		all = all.binary(op, p[i:i+1])
	}
	x, y := XMM(), XMM()
	VEXTRACTF128(U8(1), all[0], x)
	op(all[0].(reg.VecVirtual).AsX(), x, x)
	VUNPCKHPD(x, x, y)
	op(y, x, x)
	return x
}

func basicFill() {
	kernel("fillSIMD", "func(dst []float64, a float64)", "sets every entry of dst to a.")
	dst, a := sliceBase("dst"), splatParam("a")
	forEachWindow("dst", 4, func(w window) { w.store(dst, a) })
	leave()
}

func basicAxpy() {
	kernel("axpySIMD", "func(dst []float64, a float64, x []float64)", "adds a*x to dst.")
	dst, a, x := sliceBase("dst"), splatParam("a"), sliceBase("x")
	forEachWindow("dst", 4, func(w window) { w.store(dst, a.mulAdd(w.load(x), w.load(dst))) })
	leave()
}

func basicDot() {
	kernel("dotSIMD", "func(x, y []float64) float64", "returns the inner product of x and y.")
	x, y, sum := sliceBase("x"), sliceBase("y"), splat(0).repeated(4)
	forEachWindow("x", len(sum), func(w window) {
		a, b := w.load(x).held(), w.load(y)
		for i := range a {
			VFMADD231PD(b[i], a[i], sum[i])
		}
	})
	total := sum.reduce(VADDPD)
	VZEROUPPER()
	Store(total, ReturnIndex(0))
	RET()
}

func basicRange() {
	kernel("rangeSIMD", "func(x []float64) (lo, hi float64)", "returns the least and greatest entries of x, or NaN if any is.")
	x, lo, hi, nan := sliceBase("x"), splat(math.Inf(1)).repeated(2), splat(math.Inf(-1)).repeated(2), splat(0).held()
	forEachWindow("x", len(lo), func(w window) {
		v := w.load(x).held()
		VORPD(v[:1].compare(isUnordered, v[len(v)-1:])[0], nan[0], nan[0])
		if w.count != nil {
			v = v.or(splatBits(math.MaxUint64).unless(w.mask())) // a NaN in this place is passed over
		}
		for i := range v {
			VMINPD(lo[i], v[i], lo[i])
			VMAXPD(hi[i], v[i], hi[i])
		}
	})
	least, greatest, poison := lo.reduce(VMINPD), hi.reduce(VMAXPD), nan.reduce(VORPD)
	VORPD(poison, least, least)
	VORPD(poison, greatest, greatest)
	VZEROUPPER()
	Store(least, Return("lo"))
	Store(greatest, Return("hi"))
	RET()
}
