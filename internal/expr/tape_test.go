package expr

import (
	"math"
	"math/rand/v2"
	"testing"
)

func anyExpression(random *rand.Rand, leaves []*Node, depth int) *Node {
	if depth == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	op := Neg + Op(random.IntN(int(If-Neg)+1))
	if random.IntN(3) == 0 {
		op = Add + Op(random.IntN(5))
	}
	args := make([]*Node, op.Arity())
	for i := range args {
		args[i] = anyExpression(random, leaves, random.IntN(depth))
	}
	return Apply(op, args...)
}

func TestBoundsHoldEveryValueAndSlope(t *testing.T) {
	random, g := rand.New(rand.NewPCG(1, 2)), NewGraph()
	vars := []*Node{g.Var("x"), g.Var("y")}
	leaves := append([]*Node{g.Const(2), g.Const(-3), g.Const(0.7), vars[0], vars[1]}, vars...)
	ends := []float64{math.Inf(-1), -800, -7, -1, -0.3, 0, 0.2, 0.25, 1, 2.5, 40, math.Inf(1)}
	for range 4000 {
		n := anyExpression(random, leaves, 4)
		tape := NewTape(vars, []*Node{n, n.Diff(vars[0])})
		bounder, evaluator := tape.Bounder(), tape.Evaluator()
		for range 6 {
			var box [2]Interval
			for j := range box {
				first := random.IntN(len(ends) - 1)
				box[j] = Between(ends[first], ends[min(first+1+random.IntN(3), len(ends)-1)])
			}
			draw := func(j int) float64 {
				lo, hi := max(box[j].Lo, -1e4), min(box[j].Hi, 1e4)
				return lo + (hi-lo)*random.Float64()
			}
			bounds := bounder.Bound(box[:])
			value, slope := bounds[0], bounds[1]
			for range 6 {
				x, y, other := draw(0), draw(1), draw(0)
				f := n.Eval(map[*Node]float64{vars[0]: x, vars[1]: y})
				if got := evaluator.At([]float64{x, y})[0]; got != f && !math.IsNaN(f) {
					t.Fatalf("the tape gives %v for %v", got, f)
				}
				slack := 1e-9 * min(1+math.Abs(f), 1e300)
				// The sign of an infinity that comes of dividing by zero is left open.
				if math.IsNaN(f) && !value.NaN && !dividesByZero(n, vars, x, y) ||
					(f+slack < value.Lo || f-slack > value.Hi) && !dividesByZero(n, vars, x, y) {
					t.Fatalf("operation %d on %v: %v is outside %+v", n.Op, box, f, value)
				}
				rise := (evaluator.At([]float64{other, y})[0] - f) * math.Copysign(1, other-x)
				run := math.Abs(other - x)
				if value.Continuous() && !slope.NaN && value.Largest() < 1e6 && !dividesByZero(n, vars, x, y) &&
					(rise+1e3*slack < slope.Lo*run || rise-1e3*slack > slope.Hi*run) {
					t.Fatalf("operation %d on %v: the slope %v is outside %+v", n.Op, box, rise/run, slope)
				}
			}
		}
	}
}

func dividesByZero(n *Node, vars []*Node, x, y float64) bool {
	values := n.Values(map[*Node]float64{vars[0]: x, vars[1]: y})
	for m := range values {
		if m.Op == Pow && math.IsInf(values[m.Args[0]], -1) { // math.Pow gives a number here, though not for any finite base near it
			return true
		}
		if m.Op == Div && values[m.Args[1]] == 0 || m.Op == Pow && values[m.Args[0]] == 0 && values[m.Args[1]] < 0 {
			return true
		}
	}
	return false
}

func TestBoundsAreTight(t *testing.T) {
	g, inf := NewGraph(), math.Inf(1)
	x := g.Var("x")
	for _, c := range []struct {
		text      string
		box, want Interval
	}{
		{"x^2", Between(-1, 2), Between(0, 4)},
		{"x^2", Between(-1, inf), Between(0, inf)},
		{"x^-2", Between(0, 2), Between(0.25, inf)},
		{"1/x", Between(-2, 0), Between(-inf, -0.5)},
		{"1/x", Between(-1, 1), Interval{Lo: -inf, Hi: inf, Jumps: true}},
		{"exp(-(x - 50)^2)", Between(-inf, inf), Between(0, 1)},
		{"sqrt(x)", Between(-1, 4), Interval{Lo: 0, Hi: 2, NaN: true}},
		{"log(x)", Between(-2, -1), noNumber},
		{"cos(x)", Between(-1, 4), Between(-1, 1)},
		{"if(x > 0, x, log(x))", Between(1, 2), Between(1, 2)},
		{"floor(x)", Between(0.5, 1.5), Interval{Lo: 0, Hi: 1, Jumps: true}},
		{"max(x, 1)", Between(0, 2), Between(1, 2)},
	} {
		n, err := ParseScalar(g, "test", c.text, map[string]*Node{"x": x})
		if err != nil {
			t.Fatal(err)
		}
		b, box := NewTape([]*Node{x}, []*Node{n}).Bounder(), []Interval{c.box}
		if got := b.Bound(box)[0]; got != c.want {
			t.Errorf("%s on %+v is %+v, want %+v", c.text, c.box, got, c.want)
		}
		if testing.AllocsPerRun(2, func() { box[0].Lo--; b.Bound(box) }) > 0 {
			t.Errorf("%s allocates", c.text)
		}
	}
}
