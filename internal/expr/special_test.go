package expr

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestLaterFunctions(t *testing.T) {
	for text, want := range map[string]float64{ // x is 3
		"normcdf(x - 2)": 0.8413447460685429, "normcdf(-10*x)": 4.906713927148187e-198, "normpdf(x)": 0.0044318484119380075,
		"norminv(0.975)": 1.959963984540054, "norminv(normcdf(-10*x))": -30, "norminv(x/6)": 0, "erfc(x)": 2.209049699858544e-05,
		"ceil(x/2)": 2, "ceil(-x/2)": -1, "ceil(x)": 3, "round(x - 0.5)": 3, "round(0.5 - x)": -3, "round(0.49999999999999994)": 0,
		"mod(x + 4, 3)": 1, "mod(-x, 2)": 1, "mod(x, -2)": -1, "mod(x + 46, 49)": 0, "mod(-46 - x, 49)": 0, "mod(x/10, 0.1)": 0,
		"clip(x, 0, 2)": 2, "clamp(-x, 0, 2)": 0, "sum(clip([-1, 1, x], 0, 2))": 3, "pow(2, x)": 8, "hypot(x, 4)": 5,
		"floor(log10(1000))": 3, "log10(x + 97)": 2, "log2(x + 5)": 3, "log1p(x*1e-20)": 3e-20, "expm1(x*1e-20)": 3e-20,
		"logistic(log(x))": 0.75, "logistic(-200*x)": math.Exp(-600), "logit(x/4)": math.Log(3),
		"softplus(log(x))": math.Log(4), "softplus(1000*x)": 3000, "softplus(-100*x)": math.Exp(-300),
		"gamma(x + 2)": 24, "gamma(0.5)": math.SqrtPi, "lgamma(x + 1)": math.Log(6),
	} {
		if got, err := parsedValue(text); err != nil || !(math.Abs(got-want) <= 1e-12*math.Abs(want)) {
			t.Errorf("%s = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestNormInvIsAccurateInBothTails(t *testing.T) {
	for q := 0.499999; q > 1e-305; q *= 0.83 {
		for _, p := range []float64{q, 1 - q} {
			if got, want := normInv(p), distuv.UnitNormal.Quantile(p); !nearFloat(got, want, 1e-14) {
				t.Fatalf("at %v: got %v, want %v", p, got, want)
			}
		}
	}
}

func TestPolygammaIsAZetaFunction(t *testing.T) {
	for x := 0.01; x < 1000; x *= 1.7 {
		for n, want := range []float64{mathext.Digamma(x), mathext.Zeta(2, x), -2 * mathext.Zeta(3, x)} {
			if got := polygamma(x, float64(n)); math.Abs(got-want) > 1e-9*math.Abs(want) {
				t.Errorf("order %d at %v: got %v, want %v", n, x, got, want)
			}
		}
	}
}

func TestLaterFunctionsInProgramsAndTheirSlopes(t *testing.T) {
	const h = 1e-6
	x := NewGraph().Var("x")
	for op := Log1p; op <= Erfc; op++ {
		n := Apply(op, x)
		for range 2 {
			slope, points := n.Diff(x), []float64{0.3 - h, 0.3, 0.3 + h}
			out := Compile(Varying(x), []*Node{n, slope}).Machine().Run(len(points), [][]float64{points})
			if got, want := out[1][1], (out[0][2]-out[0][0])/(2*h); !nearFloat(got, want, 1e-7) {
				t.Errorf("operation %d: the slope is %v, want %v", op, got, want)
			}
			n = slope
		}
	}
}
