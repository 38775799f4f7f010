package vec

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// ulpsApart returns the distance in units of the last place of want. Special values and signs of zero must agree.
func ulpsApart(got, want float64) float64 {
	switch {
	case math.IsNaN(got) && math.IsNaN(want), math.Float64bits(got) == math.Float64bits(want):
		return 0
	case got-got != want-want, math.Signbit(got) != math.Signbit(want):
		return math.Inf(1)
	}
	return math.Abs(got-want) / (math.Nextafter(math.Abs(want), math.Inf(1)) - math.Abs(want))
}

func specialArguments() []float64 {
	x := []float64{0, 5e-324, 1e-310, 1e-300, 1e-20, 0.5, 1, 2, 2.5, 3, 19, 26, 28, 700, 745, 746, 1e4, 0x1p28, 0x1p29,
		0x1p53 - 1, 0x1p53, 1e22, 1e155, 1e300, math.MaxFloat64, math.Inf(1), math.NaN()}
	for _, v := range x {
		x = append(x, -v)
	}
	return x
}

func testArguments(scale float64) []float64 {
	random, x := rand.New(rand.NewPCG(5, 6)), specialArguments()
	for range 20000 {
		x = append(x, scale*(2*random.Float64()-1), random.NormFloat64(), math.Ldexp(random.NormFloat64(), random.IntN(120)-80))
	}
	return x
}

// subnormalLog scales its argument, since math.Log mishandles subnormal numbers on some processors.
func subnormalLog(x float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

var elementaryCases = []struct {
	name        string
	kernel      func(dst, x []float64)
	twin        func(float64) float64
	scale, ulps float64
}{
	{"Exp", Exp, math.Exp, 709, 2},
	{"Log", Log, subnormalLog, 4, 2},
	{"Sinh", Sinh, math.Sinh, 709, 4},
	{"Cosh", Cosh, math.Cosh, 709, 3},
	{"Tanh", Tanh, math.Tanh, 20, 4},
	{"Erf", Erf, math.Erf, 6, 3},
	{"Erfcx", Erfcx, erfcx, 26, 8},
}

func TestElementaryFunctionsMatchMath(t *testing.T) {
	for _, c := range elementaryCases {
		x := testArguments(c.scale)
		got, worst := slices.Clone(x), 0.0
		c.kernel(got, got)
		for i, v := range x {
			off := ulpsApart(got[i], c.twin(v))
			if worst = max(worst, off); off > c.ulps && (useAssembly || math.Abs(v) >= 0x1p-1022) {
				t.Fatalf("%s(%v) = %v, want %v", c.name, v, got[i], c.twin(v))
			}
		}
		t.Logf("%s: %v ulp", c.name, worst)
	}
}

func TestResultsDoNotDependOnPosition(t *testing.T) {
	x := testArguments(5)[100:140]
	for _, c := range elementaryCases {
		all := make([]float64, len(x))
		c.kernel(all, x)
		for n := range len(x) - 1 {
			part := make([]float64, n+1)
			c.kernel(part[:n], x[1:])
			if !slices.EqualFunc(part[:n], all[1:n+1], func(a, b float64) bool { return ulpsApart(a, b) == 0 }) || part[n] != 0 {
				t.Errorf("%s of %d: %v, want %v and 0", c.name, n, part, all[1:n+1])
			}
		}
	}
}

// The error is absolute, since package math loses relative accuracy near the zeros of a large argument.
func TestSinCosMatchesMath(t *testing.T) {
	x := testArguments(1e3)
	sin, cos := slices.Clone(x), make([]float64, len(x))
	SinCos(sin, cos, sin)
	for i, v := range x {
		s, c := math.Sincos(v)
		sinOK := ulpsApart(sin[i], s) <= 2 || math.Abs(v) > 1 && math.Abs(sin[i]-s) < 2e-16
		if cosOK := ulpsApart(cos[i], c) <= 2 || math.Abs(cos[i]-c) < 2e-16; !sinOK || !cosOK {
			t.Fatalf("SinCos(%v) = %v, %v, want %v, %v", v, sin[i], cos[i], s, c)
		}
	}
}

func TestAtan2MatchesMath(t *testing.T) {
	y := testArguments(3)[:3000]
	got, x := make([]float64, len(y)), make([]float64, len(y))
	for _, run := range specialArguments() {
		Fill(x, run)
		Atan2(got, y, x)
		for i, rise := range y {
			want := math.Atan2(rise, run)
			if useAssembly {
				want = math.Copysign(want, rise) // package math loses the sign when y/x underflows
			}
			if ulpsApart(got[i], want) > 3 {
				t.Fatalf("Atan2(%v, %v) = %v, want %v", rise, run, got[i], want)
			}
		}
	}
}

func TestPowOfSpecialValues(t *testing.T) {
	x := specialArguments()
	got, y := make([]float64, len(x)), make([]float64, len(x))
	for _, exponent := range x {
		Fill(y, exponent)
		Pow(got, x, y)
		for i, base := range x {
			if base != 0 && math.Abs(base) < 0x1p-1022 && exponent != math.Floor(exponent) {
				continue // see subnormalLog
			}
			if want := math.Pow(base, exponent); ulpsApart(got[i], want) > 1000 {
				t.Errorf("Pow(%v, %v) = %v, want %v", base, exponent, got[i], want)
			}
		}
	}
}

// exactPower returns x^(k/8) by wide arithmetic.
func exactPower(x float64, k int) float64 {
	root, power := big.NewFloat(x).SetPrec(200), big.NewFloat(1).SetPrec(200)
	root.Sqrt(root).Sqrt(root).Sqrt(root)
	if k < 0 {
		root, k = root.Quo(power, root), -k
	}
	for ; k > 0; k /= 2 {
		if k%2 == 1 {
			power.Mul(power, root)
		}
		root.Mul(root, root)
	}
	result, _ := power.Float64()
	return result
}

func TestPowKeepsItsAccuracyForLargeExponents(t *testing.T) {
	if !useAssembly {
		t.Skip("the twin is math.Pow")
	}
	random := rand.New(rand.NewPCG(7, 8))
	for range 5000 {
		x := math.Exp(random.NormFloat64() * math.Pow(10, 4*random.Float64()-2.5))
		k := int(8 * 700 * (2*random.Float64() - 1) / math.Log(x))
		got := []float64{x}
		if Pow(got, got, []float64{float64(k) / 8}); ulpsApart(got[0], exactPower(x, k)) > 3 {
			t.Fatalf("Pow(%v, %d/8) = %v, want %v", x, k, got[0], exactPower(x, k))
		}
	}
}

func BenchmarkElementary(b *testing.B) {
	x, dst, cos := make([]float64, 256), make([]float64, 256), make([]float64, 256)
	for i := range x {
		x[i] = 0.01 * float64(i+1)
	}
	run := func(name string, kernel func(dst, x []float64)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kernel(dst, x)
			}
		})
	}
	for _, c := range elementaryCases {
		run(c.name, c.kernel)
	}
	run("Pow", func(dst, x []float64) { Pow(dst, x, x) })
	run("SinCos", func(dst, x []float64) { SinCos(dst, cos, x) })
}
