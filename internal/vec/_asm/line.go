package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	family("line", func() {
		lineRelax()
		lineAssemble()
		lineSumRows()
		linePivots()
		lineWeights()
		lineTransfer()
		lineLimitMixed()
	})
}

// Byte offsets in vec.Stencil.
const (
	stencilTerms = 8 * iota
	stencilCount
	_
	stencilSource
	stencilRHS
	stencilX
	stencilLower
	stencilUpper
	stencilInverse
	stencilWidth
	stencilAhead
)

// splat32 returns a float32 constant.
func splat32(x float32) Op { return splat32Bits(math.Float32bits(x)) }

func splat32Bits(bits uint32) Op { return splatBits(uint64(bits)<<32 | uint64(bits))[0] }

// ymm emits an instruction into a new register.
func ymm(op any, args ...Op) reg.VecVirtual {
	dst := YMM()
	switch op := op.(type) {
	case func(Op, Op):
		op(args[0], dst)
	case func(Op, Op, Op):
		op(args[0], args[1], dst)
	case func(Op, Op, Op, Op):
		op(args[0], args[1], args[2], dst)
	default:
		op.(func(...Op))(append(args, dst)...)
	}
	return dst
}

// zeroed returns a new register of zeros.
func zeroed() reg.VecVirtual { return ymm(VMOVUPS, splat32(0)) }

// word loads 64 bits from a structure.
func word(base reg.Register, offset int) reg.Register {
	r := GP64()
	MOVQ(Mem{Base: base, Disp: offset}, r)
	return r
}

func pointer(name string) reg.Register { return Load(Param(name), GP64()) }

// single addresses base[i] of float32.
func single(base, i reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 4} }

// forEachStep emits a loop over a slice whose length is a positive multiple of step.
func forEachStep(slice string, step int, body func(i reg.Register)) {
	n, i := Load(Param(slice).Len(), GP64()), GP64()
	XORQ(i, i)
	Label("next")
	body(i)
	ADDQ(U8(step), i)
	CMPQ(i, n)
	JL(LabelRef("next"))
}

// raiseNorm keeps in norm the greatest magnitude so far. As integers, NaN is greater than any number.
func raiseNorm(norm, x reg.VecVirtual) { VPMAXUD(ymm(VANDPS, splat32Bits(1<<31-1), x), norm, norm) }

// returnNorm ends a kernel with the greatest lane of norm.
func returnNorm(norm reg.VecVirtual) {
	x, y := XMM(), XMM()
	VEXTRACTI128(U8(1), norm, x)
	VPMAXUD(norm.AsX(), x, x)
	for _, order := range []U8{0x4e, 0xb1} {
		VPSHUFD(order, x, y)
		VPMAXUD(y, x, x)
	}
	Store(x, ReturnIndex(0))
	leave()
}

// lineTerms is a list of vec.Term.
type lineTerms struct{ first, end reg.Register }

func newLineTerms(first, count reg.Register) lineTerms {
	SHLQ(U8(4), count)
	ADDQ(first, count)
	return lineTerms{first, count}
}

// add adds the terms, at the cursor, to consecutive vectors. It prefetches them at ahead, unless that is nil.
func (t lineTerms) add(label string, cursor, ahead reg.Register, sums []reg.VecVirtual) {
	term := GP64()
	MOVQ(t.first, term)
	CMPQ(term, t.end)
	JEQ(LabelRef(label + "Summed"))
	Label(label + "Term")
	rate, x := word(term, 0), word(term, 8)
	for k, sum := range sums {
		VFMADD231PS(single(cursor, x).Offset(32*k), ymm(VMOVUPS, single(cursor, rate).Offset(32*k)), sum)
	}
	if ahead != nil {
		PREFETCHT0(single(ahead, rate))
		PREFETCHT0(single(ahead, x))
	}
	ADDQ(U8(16), term)
	CMPQ(term, t.end)
	JNE(LabelRef(label + "Term"))
	Label(label + "Summed")
}

// inPairs emits a loop over left entries by two vectors, and then one if that remains. The body moves its own cursors.
func inPairs(label string, left reg.Register, body func(label string, vectors int)) {
	SUBQ(U8(16), left)
	JL(LabelRef(label + "Last"))
	Label(label + "Pair")
	body(label+"Pair", 2)
	SUBQ(U8(16), left)
	JGE(LabelRef(label + "Pair"))
	Label(label + "Last")
	TESTQ(U32(8), left)
	JEQ(LabelRef(label + "Done"))
	body(label+"Last", 1)
	Label(label + "Done")
}

// A recurrence solves y[i] = d[i] + a[i]*y[i-1], or its mirror image, by a prefix scan. Each group of four is scanned
// alone. What enters a group then follows from what entered the group two before it, which is in the same half of the
// previous vector, so only one multiply-add waits for the previous vector.
type recurrence struct {
	backward   bool
	one        reg.VecVirtual
	a, d, into reg.VecVirtual // of the previous vector: each group as one step, and what entered it
}

func newRecurrence(backward bool) recurrence {
	return recurrence{backward, ymm(VMOVUPS, splat32(1)), zeroed(), zeroed(), zeroed()}
}

// within scans each group of four, in place.
func (r recurrence) within(a, d []reg.VecVirtual) {
	for _, bytes := range []U8{4, 8} {
		for k := range a {
			if r.backward {
				VFMADD231PS(ymm(VPSRLDQ, bytes, d[k]), a[k], d[k])
				VMULPS(ymm(VPALIGNR, bytes, a[k], r.one), a[k], a[k])
			} else {
				VFMADD231PS(ymm(VPSLLDQ, bytes, d[k]), a[k], d[k])
				VMULPS(ymm(VPALIGNR, 16-bytes, r.one, a[k]), a[k], a[k])
			}
		}
	}
}

// across finishes a vector that was scanned within its groups, and leaves y in d.
func (r recurrence) across(a, d reg.VecVirtual) {
	last, halves := U8(0xff), U8(0x21)
	if r.backward {
		last, halves = 0, 0x03
	}
	wholeA, wholeD := ymm(VSHUFPS, last, a, a), ymm(VSHUFPS, last, d, d)
	beforeA, beforeD := ymm(VPERM2F128, halves, wholeA, r.a), ymm(VPERM2F128, halves, wholeD, r.d)
	VFMADD231PS(beforeA, r.d, beforeD)
	VFMADD213PS(beforeD, ymm(VMULPS, beforeA, r.a), r.into)
	VFMADD231PS(r.into, a, d)
	VMOVAPS(wholeA, r.a)
	VMOVAPS(wholeD, r.d)
}

func lineRelax() {
	kernel("relaxSIMD", "func(line *float32, stencil *byte)", "solves the equations of a line.")
	prefetch := linePrefetcher(0)
	cursor, s := pointer("line"), pointer("stencil")
	x, inverse := word(s, stencilX), word(s, stencilInverse)
	terms := newLineTerms(word(s, stencilTerms), word(s, stencilCount))
	source, rhs, lower := word(s, stencilSource), word(s, stencilRHS), word(s, stencilLower)
	forward := newRecurrence(false)
	inPairs("forward", word(s, stencilWidth), func(label string, vectors int) {
		var a, d []reg.VecVirtual
		for k := range vectors {
			d = append(d, ymm(VMOVUPS, single(cursor, source).Offset(32*k)))
		}
		terms.add(label, cursor, nil, d)
		for k := range d {
			scale := ymm(VMOVUPS, single(cursor, inverse).Offset(32*k))
			a = append(a, ymm(VMULPS, single(cursor, lower).Offset(32*k), scale))
			VMOVUPS(d[k], single(cursor, rhs).Offset(32*k))
			VMULPS(scale, d[k], d[k])
			prefetch()
		}
		forward.within(a, d)
		for k := range d {
			forward.across(a[k], d[k])
			VMOVUPS(d[k], single(cursor, x).Offset(32*k))
		}
		ADDQ(U8(32*vectors), cursor)
	})
	lineBackward(cursor, x, inverse)
	leave()
}

// linePrefetcher returns the code that fetches the next piece of one of a stencil's Ahead.
func linePrefetcher(direction int) func() {
	s, ahead := pointer("stencil"), GP64()
	LEAQ(single(pointer("line"), word(s, stencilAhead+16*direction)), ahead)
	step := word(s, stencilAhead+16*direction+8)
	return func() {
		for line := range 3 {
			PREFETCHT1(Mem{Base: ahead, Disp: 64 * line})
		}
		LEAQ(single(ahead, step), ahead)
	}
}

// lineBackward substitutes back from the end of the line.
func lineBackward(cursor, x, inverse reg.Register) {
	s, prefetch := pointer("stencil"), linePrefetcher(1)
	upper := word(s, stencilUpper)
	backward := newRecurrence(true)
	inPairs("backward", word(s, stencilWidth), func(_ string, vectors int) {
		var a, d []reg.VecVirtual
		for k := 1; k <= vectors; k++ {
			d = append(d, ymm(VMOVUPS, single(cursor, x).Offset(-32*k)))
			a = append(a, ymm(VMULPS, single(cursor, upper).Offset(-32*k), ymm(VMOVUPS, single(cursor, inverse).Offset(-32*k))))
			prefetch()
		}
		backward.within(a, d)
		for k := range d {
			backward.across(a[k], d[k])
			VMOVUPS(d[k], single(cursor, x).Offset(-32*(k+1)))
		}
		SUBQ(U8(32*vectors), cursor)
	})
}

// prefetchAll prefetches base[i+distance] of each base.
func prefetchAll(i, distance reg.Register, bases ...reg.Register) {
	far := GP64()
	LEAQ(Mem{Base: i, Index: distance, Scale: 1}, far)
	for _, base := range bases {
		PREFETCHT0(single(base, far))
	}
}

func lineAssemble() {
	kernel("assembleSIMD", "func(dst []float32, plus, minus, line *float32, terms *int, count, ahead int) float32",
		"sets dst to plus - minus + the terms, and returns its maximum norm.")
	dst, plus, minus, cursor := sliceBase("dst"), pointer("plus"), pointer("minus"), pointer("line")
	terms, norm, i := newLineTerms(pointer("terms"), Load(Param("count"), GP64())), zeroed(), GP64()
	distance, ahead := Load(Param("ahead"), GP64()), GP64()
	XORQ(i, i)
	inPairs("assemble", Load(Param("dst").Len(), GP64()), func(label string, vectors int) {
		var sums []reg.VecVirtual
		for k := range vectors {
			sums = append(sums, ymm(VSUBPS, single(minus, i).Offset(32*k), ymm(VMOVUPS, single(plus, i).Offset(32*k))))
		}
		LEAQ(single(cursor, distance), ahead)
		terms.add(label, cursor, ahead, sums)
		prefetchAll(i, distance, dst, plus, minus)
		for k, sum := range sums {
			VMOVUPS(sum, single(dst, i).Offset(32*k))
			raiseNorm(norm, sum)
		}
		ADDQ(U8(8*vectors), i)
		ADDQ(U8(32*vectors), cursor)
	})
	returnNorm(norm)
}

func lineSumRows() {
	kernel("sumRowsSIMD", "func(dst []float32, rows *float32, count, stride int)", "sets dst to the sum of the rows.")
	dst, rows, count, stride := sliceBase("dst"), pointer("rows"), Load(Param("count"), GP64()), Load(Param("stride"), GP64())
	forEachStep("dst", 8, func(i reg.Register) {
		sum, row, left := zeroed(), GP64(), GP64()
		LEAQ(single(rows, i), row)
		MOVQ(count, left)
		Label("row")
		VADDPS(Mem{Base: row}, sum, sum)
		LEAQ(single(row, stride), row)
		DECQ(left)
		JNE(LabelRef("row"))
		VMOVUPS(sum, single(dst, i))
	})
	leave()
}

// transposeFours transposes the 4x4 block in each half of four vectors.
func transposeFours(v [4]reg.VecVirtual) [4]reg.VecVirtual {
	a, b := ymm(VUNPCKLPS, v[1], v[0]), ymm(VUNPCKHPS, v[1], v[0])
	c, d := ymm(VUNPCKLPS, v[3], v[2]), ymm(VUNPCKHPS, v[3], v[2])
	return [4]reg.VecVirtual{ymm(VUNPCKLPD, c, a), ymm(VUNPCKHPD, c, a), ymm(VUNPCKLPD, d, b), ymm(VUNPCKHPD, d, b)}
}

// linePivots gives each lane a line of its own, because the recurrence of the pivots is not linear.
func linePivots() {
	kernel("pivotsSIMD", "func(inverse, lower, upper *float32, width, pitch int)", "factors eight tridiagonal matrices.")
	left, pitch, thrice := Load(Param("width"), GP64()), Load(Param("pitch"), GP64()), GP64()
	SHLQ(U8(2), pitch)
	LEAQ(Mem{Base: pitch, Index: pitch, Scale: 2}, thrice)
	var fields [3][2]reg.Register // lines 0 and 4 of each
	for k, name := range []string{"inverse", "lower", "upper"} {
		fields[k] = [2]reg.Register{pointer(name), GP64()}
		LEAQ(single(fields[k][0], pitch), fields[k][1])
	}
	line := func(base reg.Register, k int) Mem {
		return [4]Mem{{Base: base}, {Base: base, Index: pitch, Scale: 1}, {Base: base, Index: pitch, Scale: 2},
			{Base: base, Index: thrice, Scale: 1}}[k]
	}
	columns := func(field [2]reg.Register) (v [4]reg.VecVirtual) {
		for k := range v {
			v[k] = ymm(VINSERTF128, U8(1), line(field[1], k), ymm(VBROADCASTF128, line(field[0], k)))
		}
		return transposeFours(v)
	}
	lost := ymm(VMOVUPS, splat32(1))
	Label("next")
	leak, lower, upper := columns(fields[0]), columns(fields[1]), columns(fields[2])
	for k := range leak {
		VADDPS(splat32(1e-36), leak[k], leak[k])
		pivot := ymm(VADDPS, leak[k], upper[k])
		VFMADD231PS(lost, lower[k], pivot)
		VFMADD231PS(lost, lower[k], leak[k])
		VDIVPS(pivot, leak[k], lost)
		live := ymm(VCMPPS, U8(isGreater), splat32(1e-30), ymm(VANDPS, splat32Bits(1<<31-1), pivot))
		leak[k] = ymm(VANDPS, live, ymm(VDIVPS, pivot, ymm(VMOVUPS, splat32(1))))
	}
	for k, v := range transposeFours(leak) {
		VMOVUPS(v.AsX(), line(fields[0][0], k))
		VEXTRACTF128(U8(1), v, line(fields[0][1], k))
	}
	for _, field := range fields {
		ADDQ(U8(16), field[0])
		ADDQ(U8(16), field[1])
	}
	SUBQ(U8(4), left)
	JG(LabelRef("next"))
	leave()
}

// lineWeight loads the arguments rate, up, down and kill, and returns them with the code for a weight and for where it exists.
func lineWeight() ([]reg.Register, func(i reg.Register) (rates, weight, exists reg.VecVirtual)) {
	rate, up, down, kill, zero := pointer("rate"), pointer("up"), pointer("down"), pointer("kill"), zeroed()
	return []reg.Register{rate, up, down, kill}, func(i reg.Register) (rates, weight, exists reg.VecVirtual) {
		total := ymm(VADDPS, ymm(VADDPS, single(up, i), ymm(VMOVUPS, single(down, i))), ymm(VMAXPS, single(kill, i), zero))
		rates, exists = ymm(VMOVUPS, single(rate, i)), ymm(VCMPPS, U8(isGreater), splat32(1e-30), total)
		return rates, ymm(VANDPS, exists, ymm(VMINPS, splat32(1e4), ymm(VDIVPS, total, rates))), exists
	}
}

func lineWeights() {
	kernel("weightsSIMD", "func(dst []float32, lost, rate, up, down, kill *float32)", "sets dst to rate over the exits.")
	dst, lost := sliceBase("dst"), pointer("lost")
	_, weigh := lineWeight()
	forEachStep("dst", 8, func(i reg.Register) {
		rate, weight, exists := weigh(i)
		VMOVUPS(weight, single(dst, i))
		VMOVUPS(ymm(VADDPS, single(lost, i), ymm(VANDNPS, rate, exists)), single(lost, i))
	})
	leave()
}

func lineTransfer() {
	kernel("transferSIMD", "func(dst []float32, plus, x, rate, up, down, kill *float32, ahead int)",
		"sets dst to plus + weight*x.")
	dst, plus, x, distance := sliceBase("dst"), pointer("plus"), pointer("x"), Load(Param("ahead"), GP64())
	rows, weigh := lineWeight()
	forEachStep("dst", 8, func(i reg.Register) {
		_, weight, _ := weigh(i)
		prefetchAll(i, distance, append(rows, dst, plus, x)...)
		sum := ymm(VMOVUPS, single(plus, i))
		VFMADD231PS(single(x, i), weight, sum)
		VMOVUPS(sum, single(dst, i))
	})
	leave()
}

func lineLimitMixed() {
	kernel("limitMixedSIMD", "func(weight []float32, negative *float32, scale float32, a, b, c, d *float32)",
		"scales weight, cuts it to sqrt(min(a, b)*min(c, d))/2, and negates it into negative.")
	weight, negative, scale := sliceBase("weight"), pointer("negative"), ymm(VBROADCASTSS, Load(Param("scale"), XMM()))
	a, b, c, d := pointer("a"), pointer("b"), pointer("c"), pointer("d")
	forEachStep("weight", 8, func(i reg.Register) {
		least := func(x, y reg.Register) Op { return ymm(VMINPS, single(x, i), ymm(VMOVUPS, single(y, i))) }
		negate := func(x Op) Op { return ymm(VXORPS, splat32Bits(1<<31), x) }
		bound := ymm(VMULPS, splat32(0.5), ymm(VSQRTPS, ymm(VMULPS, least(a, b), least(c, d))))
		w := ymm(VMAXPS, negate(bound), ymm(VMINPS, bound, ymm(VMULPS, single(weight, i), scale)))
		VMOVUPS(w, single(weight, i))
		VMOVUPS(negate(w), single(negative, i))
	})
	leave()
}
