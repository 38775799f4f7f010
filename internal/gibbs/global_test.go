package gibbs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/internal/expr"
)

// checkProven checks that a rule claims a proof at the first n points.
func (b *bench) checkProven(r *Rule, n int) {
	b.Helper()
	w := r.Worker()
	w.Run(n, b.in, Heat{})
	if slack := w.Slack(); w.Unproven() || slack != nil && slices.Max(slack[:n]) > 0 {
		b.Errorf("the minimum is not proven: the slack is %v", slack)
	}
}

func TestNarrowAndFarWellsAreFound(t *testing.T) {
	// Each cost is least at the given actions, where all its terms are least.
	for _, c := range []struct{ q, ends, want string }{
		{"-exp(-(a - 50 - x)^2)", "-inf inf", "50+x"},
		{"-exp(-(a + 3e7*w)^2)", "-inf inf", "-3e7*w"},
		{"-1/(1 + (1e5*(a - 400 - x))^2) + 0.5*sin(a - 400 - x)^2", "0 1000", "400+x"},
		{"(1 - exp(-(1e9*a - w)^2))*(2 + cos(a))", "0 inf", "1e-9*w"},
		{"if(abs(sinh(a - x)) < 1e-8, -9, cos(a))", "-3 3", "x"},
		{"-exp(-1e4*((a - x)^2 + (b - y)^2))", "-9 9 -inf inf", "x y"},
		{"-exp(-(a - 3 - x)^2 - 50*(b - a)^2 - (c + 40*w)^2)", "-10 10 -10 10 -inf 0", "3+x 3+x -40*w"},
		{"-1/(1 + 1e3*((a - x)^2 + (b - y)^2 + (c - z)^2 + (d - w)^2))", "-5 5 -5 5 -5 5 0 9", "x y z w"},
	} {
		t.Run(c.q, func(t *testing.T) {
			b := newBench(t)
			s := b.spec(c.q, b.intervals(strings.Fields(c.ends)...)...)
			for j, want := range b.parseAll(strings.Fields(c.want)...) {
				s.Means[1+j] = s.Means[1+j].Sub(want).Div(want.Abs())
			}
			r := b.rule(s)
			for _, miss := range b.run(r, 12, Heat{})[1:] {
				for _, x := range miss {
					b.near("the relative error of an action", x, 0, 1e-4)
				}
			}
			b.checkProven(r, 12)
		})
	}
}

func TestWellsBehindFiniteActionsAndLimits(t *testing.T) {
	b := newBench(t)
	s := b.spec("0.1*a - a*exp(-(b - 70 - x)^2)", b.finite("a", 0, 1), b.interval("b", "0", "inf"))
	b.near("the cost of the finite action that has a well", b.run(b.rule(s), 4, Heat{})[0][0], -0.9, 1e-9)

	s = b.spec("-2*exp(-(a - 700)^2) - exp(-(a - 300)^2)", b.interval("a", "0", "1e4"))
	s.Limits = b.parseAll("a - 300*w")
	got := b.run(b.rule(s), 40, Heat{})[0]
	for i, w := range b.in[3][:40] {
		below := func(center float64) float64 { return math.Exp(-math.Pow(max(center-300*w, 0), 2)) }
		b.near("the cost of the deepest available well", got[i], -max(2*below(700), below(300)), 1e-9)
	}
}

func TestRandomCoupledCosts(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	convex := []string{
		"(A + K*B)^2", "w*abs(A - B + K)", "exp(A/2 + K*B/3)", "w*max(0.2*(A + B)^2, abs(K + A - C))", "K*A", "sqrt(1 + A^2 + B^2)",
		"-log(A + 2)", "-(A + 2)^0.3*(B + 2)^0.5", "(A - K)^2/(B + 3)", "(A + 2)*log(A + 2)", "cosh(A - B - K)",
	}
	others := []string{"K*A*B", "sin(2*A + K*B)", "z*max(A^2/4, abs(B + K)/2)", "-2*exp(-4*((A - K)^2 + (B - C)^2))", "K*A*B*C"}
	random := rand.New(rand.NewPCG(5, 6))
	for k := range 80 {
		parts, names, q := convex, []string{"a", "b", "c"}[:2+k/2%2], "0.1*(a + b)^2"
		if k%2 == 1 {
			parts = slices.Concat(convex, others, others)
		}
		for range 4 {
			order := random.Perm(len(names))
			q += " + " + strings.NewReplacer("A", names[order[0]], "B", names[order[1]], "C", names[order[len(order)-1]],
				"K", []string{"x", "y", "z"}[random.IntN(3)]).Replace(parts[random.IntN(len(parts))])
		}
		t.Run(q, func(t *testing.T) {
			b := newBench(t)
			s := b.spec(q, b.intervals([]string{"-2", "2", "-2", "w", "-1", "1"}[:2*len(names)]...)...)
			if k%5 == 0 {
				s.Limits = b.parseAll("a + b - y/2", "a^2 - b - 2")
			}
			b.checkProven(b.checkMinimum(s, 6, 1e-8), 6)
		})
	}
}

func TestRandomQuadratics(t *testing.T) {
	random, names := rand.New(rand.NewPCG(7, 8)), []string{"a", "b", "c", "d"}
	for k := range 24 {
		d, q := 2+k%3, "x*a + y*b"
		for range d - k/3%2 { // every other is singular
			row := each(names[:d], func(v string) string { return fmt.Sprintf("%.2f*%s", random.NormFloat64(), v) })
			q += fmt.Sprintf(" + %s*(%s + y)^2", []string{"w", "w", "z"}[random.IntN(3)], strings.Join(row, " + "))
		}
		t.Run(q, func(t *testing.T) {
			b := newBench(t)
			s := b.spec(q, b.intervals([]string{"0", "1", "-1", "w", "-2", "0.5", "0", "3"}[:2*d]...)...)
			if !b.checkMinimum(s, 8, 1e-11).Exact() {
				t.Error("it needs a search")
			}
		})
	}
}

// threeAssets is consumption and three shares under upwinding, where w·z stands for the value's curvature.
const threeAssets = "w*z*max(((0.2*a + 0.06*b + 0.1*c)^2 + (0.12*b - 0.02*c)^2 + (0.15*c)^2)/2, " +
	"abs(0.02 + 0.04*a + 0.02*b + 0.01*c - d)*y^2/9) - (0.02 + 0.04*a + 0.02*b + 0.01*c - d)*w + 1e-4/d^2"

func TestUpwindedPortfolio(t *testing.T) {
	b := newBench(t)
	s := b.spec(threeAssets, b.intervals("0", "1", "0", "1", "0", "1", "0", "9")...)
	b.checkProven(b.checkMinimum(s, 16, 1e-11), expr.Block)

	s.Limits = b.parseAll("d - 0.02 - 0.04*a", "a + b/3", "-a - b/3", "b - c/7", "c/7 - b", "c", "-c")
	s.Actions = b.intervals("-1", "1", "-1", "1", "-1", "1", "0", "inf")
	r := b.rule(s)
	for _, share := range b.run(r, 40, Heat{})[1:4] {
		b.near("a share that must silence the noise", max(slices.Max(share), -slices.Min(share)), 0, 0)
	}
	b.checkProven(r, 40)
}

// A household with two assets, whose deposit b has a kinked cost. The slopes x and y of the value are in either order.
func TestActionsThatShareABudgetNeedNoSearch(t *testing.T) {
	const budget = "(w - b - 0.1*abs(b) - b^2 - a)"
	b := newBench(t)
	s := b.spec("1/a - (3 + x)*max("+budget+", 0) - (3 + y)*min("+budget+", 0) + (z - 3)*b + 0.2*abs(b + z)", b.intervals("0", "9", "-3", "3")...)
	b.checkProven(b.checkMinimum(s, 40, 1e-11), expr.Block)
	s.Limits = b.parseAll("-" + budget)
	b.checkProven(b.checkMinimum(s, 40, 1e-11), expr.Block)
}

func TestConvexityIsClaimedOnlyWhereItHolds(t *testing.T) {
	for q, want := range map[string]string{
		"exp(a + x*b) + abs(a - b)":          "1",
		"x*cosh(a - b)":                      "x >= 0",
		"a^2 + x*a*b + b^2/4":                "abs(x) <= 1",
		"(a^0.3*b^0.7)^-2 - sqrt(a*b)":       "1",
		"-a^0.6*b^0.6":                       "0",
		"a^2/b + a*log(a) - log(b)":          "1",
		"a/b":                                "0",
		"1/(a - x)":                          "x <= 0",
		"(a - x)^3":                          "x <= 0",
		"(a^2 - x)^2":                        "x <= 0",
		"sqrt(a^2 + y*b^2)":                  "y >= 0",
		"exp(-a^2)":                          "0",
		"max(a^2, x*b^2) - min(a, sqrt(b))":  "x >= 0",
		"if(x > 0, a^2, -a^2) + (a > b)*0.0": "x > 0",
	} {
		b := newBench(t)
		s := b.spec(q, b.intervals("0", "2", "0", "inf")...)
		claims := expr.Compile(s.Inputs, []*node{newRule(s).task.convex(), b.parse(want)}).Machine().Run(50, b.in)
		if !slices.Equal(claims[0], claims[1]) {
			t.Errorf("%s is said to be convex at %v, want %v", q, claims[0], claims[1])
		}
	}
}

func TestSlackBoundsAnUnprovenMinimum(t *testing.T) {
	b := newBench(t)
	// The first terms add up to 1, which interval arithmetic cannot see. The least cost is 0.
	s := b.spec("sin(90*a*b*c)^2 + cos(90*a*b*c)^2 - exp(-1e8*((a - x)^2 + (b - y)^2 + (c - z)^2))*d",
		append(b.intervals("-2", "2", "-2", "2", "-2", "2"), b.finite("d", 0, 1))...)
	w := b.rule(s).Worker()
	means, _ := w.Run(1, b.in, Heat{})
	if slack := w.Slack()[0]; !(slack > 0 && slack >= means[0][0] && slack <= 4) {
		t.Errorf("the cost is %v above the least, and the slack is %v", means[0][0], slack)
	}
}

func TestProvisionalSearchKeepsTheLastWell(t *testing.T) {
	for _, q := range []string{"-exp(-(a - 50 - z/9)^2)", "-exp(-(a - 50 - z/9)^2 - (b - a)^2) + 1e-9*sin(b)"} {
		b := newBench(t)
		s := b.spec(q, b.intervals("-inf", "inf", "0", "99")...)
		s.Actions[0].Last, s.Actions[1].Last = b.parse("50"), b.parse("50")
		w := b.rule(s).Worker()
		w.SetProvisional(true)
		means, _ := w.Run(20, b.in, Heat{})
		b.near("the greatest cost", slices.Max(means[0]), -1, 1e-8)
		if !w.Deferred() {
			t.Error("a provisional result claims a proof")
		}
	}
}

func TestUncutReportsInfinity(t *testing.T) {
	b := newBench(t)
	s := b.spec("x*a + y*b + c^2 - z*c", b.intervals("0", "inf", "-inf", "1", "-inf", "inf")...)
	s.Means = each(s.Means[1:], s.Uncut)
	got := b.run(b.rule(s), 20, Heat{})
	for i := range 20 {
		want := []float64{0, 1, b.in[2][i] / 2}
		if b.in[0][i] < 0 {
			want[0] = math.Inf(1)
		}
		if b.in[1][i] > 0 {
			want[1] = math.Inf(-1)
		}
		if at := each(got, func(c []float64) float64 { return c[i] }); !slices.Equal(at, want) {
			t.Errorf("the actions are %v, want %v", at, want)
		}
	}
}

func TestRunStopsWhenAsked(t *testing.T) {
	b := newBench(t)
	s := b.spec("sin(a*b) + x*a*b*c", b.intervals("0", "1", "0", "1", "0", "1")...)
	s.Soft = true
	w, done := b.rule(s).Worker(), make(chan struct{})
	w.StopOn(done)
	go close(done)
	for _, temperature := range []float64{0.001, 0} { // the whole block would take many seconds
		if means, kl := w.Run(expr.Block, b.in, Heat{Temperature: temperature}); !w.Stopped() || !math.IsNaN(means[0][9]+kl[9]) {
			t.Errorf("an interrupted run gives %v", means[0][9])
		}
	}
	w.StopOn(nil)
	if means, _ := w.Run(1, b.in, Heat{}); math.IsNaN(means[0][0]) {
		t.Error("the worker has not recovered")
	}
}

func TestQuadratureSeesNarrowPeaks(t *testing.T) {
	// exp(-Q) is 1 + height·exp(-((a - center)/width)²), so the mass is the range plus height·width·√π.
	for _, c := range []struct {
		center        string
		height, width float64
	}{
		{"300 + x", 1e6, 1e-3}, {"300 + x", 0.5, 0.01}, {"300 + x", -0.9, 0.05}, {"317", 1e3, 0.02}, {"317", 0.1, 0.1},
	} {
		b := newBench(t)
		s := b.spec(fmt.Sprintf("-log(1 + %g*exp(-((a - (%s))/%g)^2))", c.height, c.center, c.width), b.interval("a", "0", "1000"))
		s.Soft, s.Means = true, []*node{s.Q, b.parse("a - 500"), b.parse(c.center + " - 500")}
		got, peak := b.run(b.rule(s), 8, Heat{Temperature: 1}), c.height*c.width*math.SqrtPi
		for i := range 8 {
			b.near(fmt.Sprint(c, ": the free energy"), got[0][i]+got[3][i], -math.Log1p(peak/1000), 1e-8)
			b.near(fmt.Sprint(c, ": the mean"), got[1][i], got[2][i]*peak/(1000+peak), 1e-5)
		}
	}
}

func TestNestedQuadratureSeesTheHighestPeak(t *testing.T) {
	b := newBench(t)
	s := b.spec("-log(1 + 1e6*exp(-1e4*((a - 31 - x)^2 + (b - 47)^2)))", b.intervals("0", "100", "0", "100")...)
	s.Soft = true
	w := b.rule(s).Worker()
	means, kl := w.Run(1, b.in, Heat{Temperature: 1})
	b.near("the free energy", means[0][0]+kl[0], -math.Log1p(1e6*math.Pi/1e4/1e4), 1e-7)
	if !w.Unproven() {
		t.Error("lower peaks are not looked for, yet the result claims a proof")
	}
}
