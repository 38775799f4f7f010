package expr

import "math"

// An Interval holds the values that an expression takes on a box, from Lo to Hi. An end may be infinite.
//
// Ends are rounded as values are, not outward, so they hold to a few units in the last place of each operation.
// The two flags play the part of the decorations of IEEE 1788.
type Interval struct {
	Lo, Hi float64
	NaN    bool // it may also be NaN somewhere; if it is nothing else, Lo > Hi
	Jumps  bool // it may be discontinuous inside the box: at a step, a change of branch or a pole
}

// Between returns the interval from lo to hi.
func Between(lo, hi float64) Interval { return Interval{Lo: lo, Hi: hi} }

// Exactly returns the interval that holds only x, which may be NaN.
func Exactly(x float64) Interval {
	if math.IsNaN(x) {
		return noNumber
	}
	return Interval{Lo: x, Hi: x}
}

var (
	infinity = math.Inf(1)
	noNumber = Interval{Lo: infinity, Hi: -infinity, NaN: true}
	anyValue = Interval{Lo: -infinity, Hi: infinity, Jumps: true}
)

// Empty reports whether the expression is NaN on the whole box.
func (x Interval) Empty() bool { return x.Lo > x.Hi }

// Continuous reports whether the expression is sure to be defined and continuous on the box. Where that holds, the bounds
// of its Diff hold all its slopes, also across kinks.
func (x Interval) Continuous() bool { return !x.NaN && !x.Jumps }

// Holds reports whether the number v lies in x.
func (x Interval) Holds(v float64) bool { return x.Lo <= v && v <= x.Hi }

// Largest returns the greatest absolute value in x.
func (x Interval) Largest() float64 { return max(-x.Lo, x.Hi) }

func (x Interval) unbounded() bool { return x.Lo == -infinity || x.Hi == infinity }

// bound is apply for intervals, and for all operations but Neg, If and the tables. One of a single argument gets it twice.
func (op Op) bound(x, y Interval) Interval {
	var r Interval
	switch {
	case op == Not || op >= Less:
		return boundTruth(op, x, y)
	case op == Pow && (x.NaN && y.Holds(0) || y.NaN && x.Holds(1)): // NaN^0 and 1^NaN are 1
		r = anyValue
	case x.Empty() || y.Empty():
		return noNumber
	case op < Add:
		r = x.function(op)
	default:
		r = x.arithmetic(op, y)
	}
	r.NaN, r.Jumps = r.NaN || x.NaN || y.NaN, r.Jumps || x.Jumps || y.Jumps
	return r
}

func (x Interval) arithmetic(op Op, y Interval) Interval {
	switch op {
	case Add:
		return x.plus(y)
	case Sub:
		return x.plus(Between(-y.Hi, -y.Lo))
	case Mul:
		return x.times(y)
	case Div:
		return x.over(y)
	case Pow:
		return x.power(y)
	case Polygamma:
		if y.Lo != y.Hi || !isPolygammaOrder(y.Lo) {
			return Interval{Lo: -infinity, Hi: infinity, NaN: true, Jumps: true}
		}
		r := x.rising(func(v float64) float64 { return polygamma(v, y.Lo) }, 0, infinity)
		if x.Hi >= 0 && r.Lo > r.Hi { // the odd orders fall
			r.Lo, r.Hi = r.Hi, r.Lo
		}
		return r
	case Min:
		return Between(min(x.Lo, y.Lo), min(x.Hi, y.Hi))
	case Max:
		return Between(max(x.Lo, y.Lo), max(x.Hi, y.Hi))
	}
	if y.Lo <= 0 && x.Holds(0) { // the angle jumps across the negative axis
		return Interval{Lo: -math.Pi, Hi: math.Pi, Jumps: true}
	}
	return corners(math.Atan2, x, y)
}

// corners bounds a function that is monotone in each argument.
func corners(f func(x, y float64) float64, x, y Interval) Interval {
	a, b := f(x.Lo, y.Lo), f(x.Hi, y.Lo)
	if y.Lo == y.Hi {
		return Between(min(a, b), max(a, b))
	}
	c, d := f(x.Lo, y.Hi), f(x.Hi, y.Hi)
	return Between(min(a, b, c, d), max(a, b, c, d))
}

func (x Interval) plus(y Interval) Interval {
	r := Between(x.Lo+y.Lo, x.Hi+y.Hi)
	r.NaN = math.IsNaN(x.Lo+y.Hi) || math.IsNaN(x.Hi+y.Lo)
	if math.IsNaN(r.Lo) { // one of the two is only +Inf
		r.Lo, r.NaN = infinity, true
	}
	if math.IsNaN(r.Hi) {
		r.Hi, r.NaN = -infinity, true
	}
	return r
}

func (x Interval) times(y Interval) Interval {
	a, b, c, d := x.Lo*y.Lo, x.Hi*y.Lo, x.Lo*y.Hi, x.Hi*y.Hi
	if sum := a + b + c + d; sum-sum == 0 {
		return spanning(a, b, c, d)
	}
	r := corners(func(x, y float64) float64 {
		if x == 0 || y == 0 {
			return 0
		}
		return x * y
	}, x, y)
	r.NaN = x.Holds(0) && y.unbounded() || y.Holds(0) && x.unbounded()
	return r
}

// spanning returns the range of four numbers, none NaN. Plain comparisons are faster than min and max.
func spanning(a, b, c, d float64) Interval {
	if b < a {
		a, b = b, a
	}
	if d < c {
		c, d = d, c
	}
	if c < a {
		a = c
	}
	if d > b {
		b = d
	}
	return Between(a, b)
}

// over divides. A divisor that only ends at 0 is taken to keep its sign there.
func (x Interval) over(y Interval) Interval {
	if a, b, c, d := x.Lo/y.Lo, x.Hi/y.Lo, x.Lo/y.Hi, x.Hi/y.Hi; !y.Holds(0) && !math.IsNaN(a+b+c+d) {
		return spanning(a, b, c, d)
	}
	r := x.times(y.inverse())
	r.Jumps = y.Lo < 0 && y.Hi > 0
	return r
}

func (x Interval) inverse() Interval {
	switch {
	case x.Lo >= 0:
		return Between(1/math.Abs(x.Hi), 1/math.Abs(x.Lo))
	case x.Hi <= 0:
		return Between(-1/math.Abs(x.Hi), 1/x.Lo)
	}
	return anyValue
}

func (x Interval) abs() Interval { return Between(max(x.Lo, -x.Hi, 0), x.Largest()) }

func (x Interval) power(y Interval) Interval {
	if p := y.Lo; p == y.Hi && p == math.Floor(p) {
		if half := p / 2; half == math.Floor(half) {
			x = x.abs()
		}
		r := Between(math.Pow(x.Lo, math.Abs(p)), math.Pow(x.Hi, math.Abs(p)))
		if p < 0 {
			return r.inverse()
		}
		return r
	}
	if x.Lo < 0 && math.Ceil(y.Lo) <= y.Hi { // a negative base counts at whole exponents
		return Interval{Lo: -infinity, Hi: infinity, NaN: true, Jumps: true}
	}
	if x.Hi < 0 {
		return noNumber
	}
	r := corners(positivePower, Between(max(x.Lo, 0), math.Abs(x.Hi)), y)
	r.NaN, r.Jumps = x.Lo < 0, x.Lo <= 0 && y.Holds(0)
	return r
}

// positivePower is math.Pow for a base that is not negative. It is faster, and loses |y·log x| units in the last place.
func positivePower(x, y float64) float64 {
	if exponent := y * math.Log(x); math.Abs(exponent) < 50 {
		return math.Exp(exponent)
	}
	return math.Pow(x, y)
}

// rising bounds an increasing function that is defined from lo to hi.
func (x Interval) rising(f func(float64) float64, lo, hi float64) Interval {
	if x.Hi < lo || x.Lo > hi {
		return noNumber
	}
	return Interval{Lo: f(max(x.Lo, lo)), Hi: f(min(x.Hi, hi)), NaN: x.Lo < lo || x.Hi > hi}
}

// meets reports whether x holds one of the points at + k·period.
func (x Interval) meets(at, period float64) bool {
	return math.Ceil((x.Lo-at)/period) <= math.Floor((x.Hi-at)/period) && x.Lo < x.Hi
}

func (x Interval) function(op Op) Interval {
	switch op {
	case Abs:
		return x.abs()
	case Cosh:
		x = x.abs()
	case Sqrt, Log:
		return x.rising(unary[op], 0, infinity)
	case Log1p:
		return x.rising(math.Log1p, -1, infinity)
	case NormInv:
		r := x.rising(normInv, 0, 1)
		if x.Hi >= 0 && x.Lo <= 1 {
			r.Lo = min(r.Lo, r.Hi) // rounding may turn two close ends around
		}
		return r
	case Gamma, LogGamma:
		if x.Hi < 0 {
			return noNumber
		}
		f := unary[op]
		least := f(min(max(gammaDip, x.Lo), x.Hi))
		return Interval{Lo: least, Hi: max(least, f(max(x.Lo, 0)), f(x.Hi)), NaN: x.Lo < 0}
	case Asin:
		return x.rising(math.Asin, -1, 1)
	case Acos:
		return x.rising(func(v float64) float64 { return -math.Acos(v) }, -1, 1).negated()
	case Sin, Cos, Tan:
		return x.wave(op)
	}
	a, b := unary[op](x.Lo), unary[op](x.Hi)
	r := Between(min(a, b), max(a, b))
	r.Jumps = (op == Sign || op == Floor) && r.Lo != r.Hi
	return r
}

func (x Interval) negated() Interval {
	x.Lo, x.Hi = -x.Hi, -x.Lo
	return x
}

func (x Interval) wave(op Op) Interval {
	switch {
	case op == Tan && (x.unbounded() || x.meets(math.Pi/2, math.Pi)):
		return Interval{Lo: -infinity, Hi: infinity, NaN: x.unbounded(), Jumps: true}
	case x.unbounded() || x.Hi-x.Lo >= 2*math.Pi:
		return Interval{Lo: -1, Hi: 1, NaN: x.unbounded()}
	}
	a, b, crest := unary[op](x.Lo), unary[op](x.Hi), 0.0
	r := Between(min(a, b), max(a, b))
	if op == Sin {
		crest = math.Pi / 2
	}
	if op != Tan && x.meets(crest, 2*math.Pi) {
		r.Hi = 1
	}
	if op != Tan && x.meets(crest+math.Pi, 2*math.Pi) {
		r.Lo = -1
	}
	return r
}

// truths returns whether x may count as true, as NaN does, and whether it may count as false.
func (x Interval) truths() (yes, no bool) { return x.NaN || x.Lo < 0 || x.Hi > 0, x.Holds(0) }

func boundTruth(op Op, x, y Interval) Interval {
	xYes, xNo := x.truths()
	yYes, yNo := y.truths()
	numbers, nan := !x.Empty() && !y.Empty(), x.NaN || y.NaN
	var yes, no bool
	switch op {
	case Not:
		yes, no = xNo, xYes
	case And:
		yes, no = xYes && yYes, xNo || yNo
	case Or:
		yes, no = xYes || yYes, xNo && yNo
	case Less:
		yes, no = x.Lo < y.Hi, nan || x.Hi >= y.Lo
	case LessEqual:
		yes, no = numbers && x.Lo <= y.Hi, nan || x.Hi > y.Lo
	default:
		yes, no = numbers && x.Lo <= y.Hi && y.Lo <= x.Hi, nan || x.Lo != y.Hi || x.Hi != y.Lo
	}
	return Interval{Lo: truth(!no), Hi: truth(yes), Jumps: yes && no}
}

func boundIf(condition, a, b Interval) Interval {
	switch yes, no := condition.truths(); {
	case !no:
		return a
	case !yes:
		return b
	}
	return Interval{Lo: min(a.Lo, b.Lo), Hi: max(a.Hi, b.Hi), NaN: a.NaN || b.NaN, Jumps: true}
}
