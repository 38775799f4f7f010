package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func init() {
	family("elementary", func() {
		elementwise("expSIMD", "e^x", 3, pack.exp)
		elementwise("logSIMD", "the natural logarithm of x", 2, pack.log)
		elementwise("tanhSIMD", "the hyperbolic tangent of x", 2, pack.tanh)
		elementwise("erfSIMD", "the error function of x", 2, pack.erf)
		elementwise("erfcxSIMD", "exp(x^2) erfc(x)", 2, pack.erfcx)
		elementwise("sinhSIMD", "the hyperbolic sine of x", 2, pack.sinh)
		elementwise("coshSIMD", "the hyperbolic cosine of x", 2, pack.cosh)
		elementaryAtan2()
		elementaryPow()
		elementarySinCos()
	})
}

func elementwise(name, what string, width int, f func(pack) pack) {
	kernel(name, "func(dst, x []float64)", "sets dst to "+what+".")
	dst, x := sliceBase("dst"), sliceBase("x")
	forEachWindow("dst", width, func(w window) { w.store(dst, f(w.load(x))) })
	leave()
}

// roundingShift, added to a small number, leaves the nearest integer in the low bits.
const roundingShift = 0x1.8p52

// expReduce writes p as k ln 2 + r with |r| <= ln(2)/2. The low bits of shifted hold k + bias.
func (p pack) expReduce(bias float64) (shifted, r pack) {
	ln2, shift := preciseLn2().parts(2), splat(roundingShift+bias)
	shifted = p.mulAdd(splat(math.Log2E), shift)
	k := shifted.sub(shift)
	return shifted, k.negMulAdd(splat(ln2[1]), k.negMulAdd(splat(ln2[0]), p))
}

// expTail returns the coefficients of (e^r - 1 - r) / r^2.
func expTail(degree int) []float64 {
	return fit(degree, -0.3467, 0.3467, func(r precise) precise {
		return series(exactly(0.5), r, func(k float64) (float64, float64) { return 1, k + 2 })
	})
}

// expLimit is past the arguments at which exp overflows and underflows.
const expLimit = 750

func (p pack) exp() pack { return p.expPlus(nil, 0) }

// expPlus returns 2^scale exp(p + low), where low is nil or a rounding error of p.
func (p pack) expPlus(low pack, scale float64) pack {
	if low != nil {
		low = low.and(p.abs().compare(isLess, splat(expLimit)))
	}
	shifted, r := p.atMost(splat(expLimit)).atLeast(splat(-expLimit)).expReduce(2*1023 + scale)
	if low != nil {
		r = r.add(low)
	}
	e := r.horner(append([]float64{1, 1}, expTail(9)...))
	half := shifted.shiftRight(1) // 2^k is applied as two factors, so that overflow and underflow round as they should
	return e.mul(half.shiftLeft(52)).mul(shifted.subInt(half).shiftLeft(52))
}

// tanh is t/(t + 2) with t = exp(2|p|) - 1.
func (p pack) tanh() pack {
	a := p.abs().atMost(splat(20))
	shifted, r := a.add(a).expReduce(1023)
	scale := shifted.shiftLeft(52)
	t := r.mul(r).mulAdd(r.polynomial(expTail(10)), r).mulAdd(scale, scale.sub(splat(1)))
	return t.div(t.add(splat(2))).or(p.signBit())
}

func (p pack) cosh() pack {
	half := p.abs().expPlus(nil, -1)
	return half.add(splat(0.25).div(half))
}

func (p pack) sinh() pack {
	tail := fit(6, 0, 1, func(z precise) precise {
		return series(fraction(1, 6), z, func(k float64) (float64, float64) { return 1, (2*k + 2) * (2*k + 3) })
	})
	half := p.abs().expPlus(nil, -1)
	far := half.sub(splat(0.25).div(half)).or(p.signBit())
	p = p.held()
	z := p.mul(p)
	return z.compare(isLess, splat(1)).choose(p.mul(z).mulAdd(z.horner(tail), p), far)
}

// logReduce writes a positive p as 2^k m with m within a factor sqrt(2) of 1.
func (p pack) logReduce() (k, m pack) {
	p = p.held()
	root := math.Float64bits(math.Sqrt2 / 2)
	subnormal := p.compare(isLess, splat(0x1p-1022))
	bits := subnormal.choose(p.mul(splat(0x1p54)), p).addInt(splatBits(math.Float64bits(1) - root))
	k = bits.shiftRight(52).or(splat(0x1p52)).sub(splat(0x1p52 + 1023)).sub(subnormal.and(splat(54)))
	return k, bits.and(splatBits(1<<52 - 1)).addInt(splatBits(root))
}

// logTail returns the coefficients in z = s^2 of the terms of 2 atanh(s) from s^first on, divided by s^first.
func logTail(degree int, first float64) []float64 {
	return fit(degree, 0, 0.02944, func(z precise) precise { return exactly(2).times(atanhTail(first, z)) })
}

// logEdges returns log, but the logarithm of p where p is 0, +Inf or NaN.
func (p pack) logEdges(log pack) pack {
	log = p.compare(isLess, splat(math.Inf(1))).choose(log, p)
	return p.compare(isEqual, splat(0)).choose(splat(math.Inf(-1)), log)
}

// log uses log(1 + f) = 2 atanh(s) with s = f/(2 + f), and 2s = f - sf.
func (p pack) log() pack {
	ln2 := preciseLn2().parts(2)
	k, m := p.logReduce()
	f := m.sub(splat(1))
	s := f.div(m.add(splat(1)))
	z := s.mul(s)
	log := s.negMulAdd(z.negMulAdd(z.horner(logTail(6, 3)), f), f)
	log = k.mulAdd(splat(ln2[0]), k.mulAdd(splat(ln2[1]), log))
	p = p.held()
	return p.logEdges(log).or(p.compare(isLess, splat(0)))
}

// addExact returns p + q and its rounding error, for |p| >= |q| or p = 0.
func (p pack) addExact(q pack) (sum, low pack) {
	sum = p.add(q)
	return sum, p.sub(sum).add(q)
}

// logExtended returns the logarithm of a positive p as a sum, to about 65 bits.
// It is k ln 2 + 2s + 2s^3/3 + ..., and the rounding errors of these three terms are carried along.
func (p pack) logExtended() (high, low pack) {
	one, twoThirds := splat(1), fraction(2, 3).parts(2)
	k, m := p.logReduce()
	inverse := one.div(m.add(one))
	f := m.sub(one)
	s := f.mul(inverse)
	low = s.negMulAdd(f, s.negMulAdd(splat(2), f)).mul(inverse) // f/(2 + f) - s
	z := s.mul(s)
	low = low.mulAdd(z, low)
	low = low.add(low)
	cube := s.mul(z)
	low = s.mulAdd(s.mulSub(s, z), s.mulSub(z, cube)).mulAdd(splat(twoThirds[0]), low)
	low = cube.mulAdd(z.horner(append(twoThirds[1:], logTail(6, 5)...)), low)
	third := cube.mul(splat(twoThirds[0]))
	low = low.add(cube.mulSub(splat(twoThirds[0]), third))
	high, lost := s.add(s).addExact(third)
	low = low.add(lost)

	ln2 := math.Float64frombits(math.Float64bits(math.Ln2) &^ (1<<12 - 1)) // short enough for k ln2 to be exact
	low = k.mulAdd(splat(preciseLn2().minus(exactly(ln2)).rounded()), low)
	high, lost = k.mul(splat(ln2)).addExact(high)
	return high.addExact(low.add(lost))
}

func elementaryPow() {
	kernel("powSIMD", "func(dst, x, y []float64)", "sets dst to x^y.")
	dst, xs, ys := sliceBase("dst"), sliceBase("x"), sliceBase("y")
	forEachWindow("dst", 2, func(w window) {
		zero := splat(0)
		log, low := w.load(xs).abs().logExtended()
		log = w.load(xs).abs().logEdges(log)
		y := w.load(ys).held()
		product := y.mul(log)
		low = y.mulAdd(low, y.mulSub(log, product))
		trivial := y.compare(isEqual, zero).or(log.compare(isEqual, zero)) // x^0 and 1^y are 1 whatever the other is
		power := product.unless(trivial).expPlus(low.unless(trivial), 0)

		x, y := w.load(xs).held(), w.load(ys).held()
		half := y.mul(splat(0.5))
		fractional := y.floor().compare(isNotEqual, y)
		odd := half.floor().compare(isNotEqual, half).unless(fractional)
		negative := x.compare(isLess, zero).and(x.compare(isGreater, splat(math.Inf(-1))))
		w.store(dst, power.or(x.signBit().and(odd)).or(fractional.and(negative)))
	})
	leave()
}

func elementarySinCos() {
	kernel("sinCosSIMD", "func(sin, cos, x []float64) (missed uint32)",
		"sets sin and cos. Where |x| > 2^28 it leaves x in sin instead, and missed is not 0.")
	sines, cosines, xs, missed := sliceBase("sin"), sliceBase("cos"), sliceBase("x"), splat(0).held()
	sinTail := fit(5, 0, 0.617, func(z precise) precise {
		return series(fraction(-1, 6), z, func(k float64) (float64, float64) { return -1, (2*k + 2) * (2*k + 3) })
	})
	cosTail := fit(6, 0, 0.617, func(z precise) precise {
		return series(exactly(-0.5), z, func(k float64) (float64, float64) { return -1, (2*k + 1) * (2*k + 2) })
	})
	forEachWindow("sin", 2, func(w window) {
		r := w.load(xs).abs()
		quadrant := r.mulAdd(splat(2/math.Pi), splat(roundingShift))
		k := quadrant.sub(splat(roundingShift))
		for _, part := range precisePi().over(exactly(2)).parts(3) {
			r = k.negMulAdd(splat(part), r)
		}
		z := r.mul(r)
		s, c := r.mul(z).mulAdd(z.horner(sinTail), r), z.horner(append([]float64{1}, cosTail...))
		odd, lower := quadrant.shiftLeft(63), quadrant.shiftLeft(62).signBit()
		sin, cos := odd.choose(c, s).xor(lower), odd.choose(s, c).xor(lower.xor(odd))
		x := w.load(xs).held()
		big := x.abs().compare(isGreater, splat(0x1p28))
		for _, lanes := range big {
			VORPD(lanes, missed[0], missed[0])
		}
		w.store(cosines, cos)
		w.store(sines, big.choose(x, sin.xor(x.signBit())))
	})
	flags := GP32()
	VMOVMSKPD(missed[0], flags)
	Store(flags, Return("missed"))
	leave()
}

// elementaryAtan2 finds the angle in the first octant, and reflects it.
func elementaryAtan2() {
	kernel("atan2SIMD", "func(dst, y, x []float64)", "sets dst to the angle of the point (x, y).")
	dst, ys, xs, one := sliceBase("dst"), sliceBase("y"), sliceBase("x"), exactly(1)
	tail := fit(20, 0, 1, func(z precise) precise { // of atan(t)/t at z = t^2, from Euler's series
		sum := series(one.over(one.plus(z)), z.over(one.plus(z)), func(k float64) (float64, float64) { return 2 * k, 2*k + 1 })
		return sum.minus(one).over(z)
	})
	forEachWindow("dst", 2, func(w window) {
		rise, run := w.load(ys).abs(), w.load(xs).abs()
		steep := run.compare(isLess, rise)
		t := rise.atMost(run).div(rise.atLeast(run))
		t = rise.compare(isEqual, run).choose(splat(1), t).unless(rise.compare(isEqual, splat(0))) // Inf/Inf and 0/0
		z := t.mul(t)
		angle := t.mul(z).mulAdd(z.polynomial(tail), t)
		angle = steep.choose(splat(math.Pi/2).sub(angle), angle)
		x, y := w.load(xs).held(), w.load(ys).held()
		w.store(dst, x.choose(splat(math.Pi).sub(angle), angle).or(y.signBit()).or(x.compare(isUnordered, y)))
	})
	leave()
}

// erfcxAbs returns erfcx(|p|). With t = (x - c)/(x + c), (x + c) erfcx(x) is smooth on all of -1 <= t <= 1.
func (p pack) erfcxAbs() pack {
	const c = 4
	coefficients := fit(22, -1, 1, func(t precise) precise {
		sum := exactly(2 * c).over(exactly(1).minus(t))
		return sum.times(preciseErfcx(sum.minus(exactly(c))))
	})
	u := splat(1).div(p.abs().add(splat(c)))
	t := p.abs().atMost(splat(math.MaxFloat64)).sub(splat(c)).mul(u)
	return t.polynomial(coefficients).mul(u)
}

// expSquare returns exp(sign p^2), without the error of rounding the square.
func (p pack) expSquare(sign float64) pack {
	p = p.held()
	q := p.mul(splat(sign))
	square := p.mul(q)
	return square.expPlus(p.mulSub(q, square), 0)
}

func (p pack) erfcAbs() pack { return p.erfcxAbs().mul(p.expSquare(-1)) }

func (p pack) erf() pack {
	coefficients := fit(11, 0, 1, func(z precise) precise {
		first := exactly(2).over(precisePi().sqrt())
		return series(first, z, func(k float64) (float64, float64) { return 1 - 2*k, k * (2*k + 1) })
	})
	far := splat(1).sub(p.erfcAbs()).or(p.signBit())
	p = p.held()
	z := p.mul(p)
	return z.compare(isLess, splat(1)).choose(z.horner(coefficients).mul(p), far)
}

// erfcx reflects a negative argument, and skips that work when there is none.
func (p pack) erfcx() pack {
	y, signs := p.erfcxAbs(), GP32()
	done := fmt.Sprint("positive", signs.ID())
	VMOVMSKPD(p[:1].or(p[len(p)-1:])[0], signs)
	TESTL(signs, signs)
	JZ(LabelRef(done))
	for i, v := range p.choose(p.expSquare(1).mulSub(splat(2), y), y) {
		VMOVAPD(v, y[i])
	}
	Label(done)
	return y
}
