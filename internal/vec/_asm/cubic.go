package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() { family("cubic", cubicCube) }

func cubicCube() {
	kernel("cubeSIMD", "func(values *float64, axes int, strides *[4]int, weights *[4]*[4]float64) float64",
		"is Cube.Sum for 2 to 4 axes.")
	for axes := 2; axes <= 4; axes++ {
		next := fmt.Sprintf("beyond%d", axes)
		if axes < 4 {
			CMPQ(Load(Param("axes"), GP64()), U8(axes))
			JNE(LabelRef(next))
		}
		cubicUnrolled(axes)
		if axes < 4 {
			Label(next)
		}
	}
}

// cubicUnrolled keeps the last axis across the lanes, and reduces it last.
func cubicUnrolled(axes int) {
	table, stridesAt := Load(Param("weights"), GP64()), Load(Param("strides"), GP64())
	weights, strides := make([]reg.Register, axes), make([]reg.Register, axes-1)
	for k := range weights {
		weights[k] = GP64()
		MOVQ(Mem{Base: table, Disp: 8 * k}, weights[k])
	}
	for k := range strides {
		strides[k] = GP64()
		MOVQ(Mem{Base: stridesAt, Disp: 8 * k}, strides[k])
		SHLQ(U8(3), strides[k])
	}
	weight := func(axis, j int) pack { return pack{Mem{Base: weights[axis], Disp: 8 * j}}.unary(VBROADCASTSD) }
	inner := [4]pack{weight(axes-2, 0), weight(axes-2, 1), weight(axes-2, 2), weight(axes-2, 3)}
	var sum func(base reg.Register, axis int) pack
	sum = func(base reg.Register, axis int) (total pack) {
		at := GP64()
		MOVQ(base, at)
		for j := range 4 {
			term, w := pack{Mem{Base: at}}, inner[j]
			if axis < axes-2 {
				term = sum(at, axis+1)
				w = weight(axis, j)
			}
			if j == 0 {
				total = w.mul(term)
			} else {
				VFMADD231PD(term[0], w[0], total[0])
			}
			if j < 3 {
				ADDQ(strides[axis], at)
			}
		}
		return total
	}
	total := sum(Load(Param("values"), GP64()), 0).mul(pack{Mem{Base: weights[axes-1]}}).reduce(VADDPD)
	VZEROUPPER()
	Store(total, ReturnIndex(0))
	RET()
}
