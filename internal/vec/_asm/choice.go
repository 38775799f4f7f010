package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	family("choice", func() {
		choiceKeepLeast()
		choiceArgmin()
		choiceSoftmax()
	})
}

var choiceLabels int

// choiceLoop emits body until cursor, which body advances, reaches end. It runs at least once.
func choiceLoop(cursor, end reg.Register, body func()) {
	choiceLabels++
	top := fmt.Sprint("loop", choiceLabels)
	Label(top)
	body()
	CMPQ(cursor, end)
	JCS(LabelRef(top))
}

// choiceSlice returns the bounds of a slice parameter whose entries have that many bytes.
func choiceSlice(name string, size uint8) (first, end reg.Register) {
	first, end = sliceBase(name), Load(Param(name).Len(), GP64())
	IMUL3Q(U8(size), end, end)
	ADDQ(first, end)
	return first, end
}

func choiceCopy(r reg.Register) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

// choiceColumns emits body for each column of a [][]float64 from first to end, with the next entry of a row in every lane.
func choiceColumns(first, end, row reg.Register, body func(column reg.Register, entry pack)) {
	header := choiceCopy(first)
	choiceLoop(header, end, func() {
		column := GP64()
		MOVQ(Mem{Base: header}, column)
		body(column, pack{Mem{Base: row}}.unary(VBROADCASTSD))
		ADDQ(U8(8), row)
		ADDQ(U8(24), header)
	})
}

// choiceScores emits use for the scores of each row of the table.
func choiceScores(w window, use func(score pack)) {
	first, end := choiceSlice("coefs", 24)
	row, last := choiceSlice("table", 8)
	choiceLoop(row, last, func() {
		score := zip(func(_ int, dst Op) { VXORPD(dst, dst, dst) }, make(pack, w.width))
		choiceColumns(first, end, row, func(column reg.Register, entry pack) {
			for i, coef := range w.load(column) {
				VFMADD231PD(coef, entry[0], score[i])
			}
		})
		use(score)
	})
}

func choiceKeepLeast() {
	kernel("keepLeastSIMD", "func(least []float64, index []int64, x []float64, k int64)", "is KeepLeast.")
	least, index, x, scalar := sliceBase("least"), sliceBase("index"), sliceBase("x"), XMM()
	VMOVQ(Load(Param("k"), GP64()), scalar)
	k := pack{scalar}.unary(VPBROADCASTQ)
	forEachWindow("least", 2, func(w window) {
		old, v := w.load(least).held(), w.load(x).held()
		w.store(index, v.compare(isLess, old).choose(k, w.load(index)))
		w.store(least, old.atMost(v).or(v.compare(isUnordered, v)))
	})
	leave()
}

func choiceArgmin() {
	kernel("argminSIMD", "func(index []int64, coefs [][]float64, table []float64)", "is Argmin.")
	forEachWindow("index", 4, func(w window) {
		least, best, k := splat(math.Inf(1)).repeated(w.width), splatBits(0).repeated(w.width), splatBits(0).held()
		choiceScores(w, func(score pack) {
			for i := range score { // k rises, so the greatest that was ever better is the best
				VPMAXSD(score[i:i+1].compare(isLess, least[i:i+1]).and(k)[0], best[i], best[i])
				VMINPD(least[i], score[i], least[i])
			}
			VPADDQ(splatBits(1)[0], k[0], k[0])
		})
		w.store(sliceBase("index"), best)
	})
	leave()
}

func choiceSoftmax() {
	kernel("softmaxSIMD", "func(logs []float64, sums, coefs [][]float64, table, moments []float64)",
		"adds the sums of Softmax to logs and sums.")
	const width = 3
	frame := AllocLocal(32 * width)
	forEachWindow("logs", width, func(w window) {
		lowest, least := splat(math.Inf(1)).repeated(w.width), make(pack, w.width)
		choiceScores(w, func(score pack) {
			for i := range score {
				VMINPD(lowest[i], score[i], lowest[i])
			}
		})
		for i := range least {
			least[i] = frame.Offset(32 * i)
			VMOVUPD(lowest[i], least[i])
		}
		logs, moments := sliceBase("logs"), sliceBase("moments")
		first, end := choiceSlice("sums", 24)
		choiceScores(w, func(score pack) {
			const faintest = -300 // a weight below this is 0, so that no product with it is subnormal
			drop := least.sub(score).atLeast(splat(faintest))
			shifted, r := drop.expReduce(1023)
			weight := r.horner(append([]float64{1, 1}, expTail(9)...)).mul(shifted.shiftLeft(52))
			weight = weight.unless(drop.compare(isEqual, splat(faintest)))
			w.store(logs, weight.mul(drop).mulAdd(pack{Mem{Base: moments}}.unary(VBROADCASTSD), w.load(logs)))
			choiceColumns(first, end, moments, func(column reg.Register, entry pack) {
				w.store(column, weight.mulAdd(entry, w.load(column)))
			})
		})
	})
	leave()
}
