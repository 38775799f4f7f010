package problem_test

import (
	"math"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

func mustParse(t *testing.T, p *problem.Problem, text string) *expr.Node {
	t.Helper()
	n, err := p.Parse("test", text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

var everyTerm = []string{
	`states.y = { range = [0, 1] }`, `states.z = { values = [1, 2, 4], rates = [[0, 3, 5], [7, 0, 0], [0, 11, 0]] }`,
	`dynamics.dx = "u*z*dt + 2*dW1"`, `dynamics.dy = "-dt + 3*dW1 + u*dW2"`,
	`minimize.running = "u^2"`, `minimize.discount = "1 + u"`,
}

func TestQHasEveryTerm(t *testing.T) {
	p := mustCompile(t, everyTerm...)
	q := p.Q(p.Formula(mustParse(t, p, "z*x^2*y^2")))
	source, discount := p.SourceAndDiscount()
	const x, y, u = 0.5, 0.25, 0.75
	for z, jumps := range map[float64]float64{1: 3*1 + 5*3, 2: 7 * -1, 4: 11 * -2} {
		drift := u*z*2*z*x*y*y - 2*z*x*x*y
		diffusion := 4.0/2*2*z*y*y + (9+u*u)/2*2*z*x*x + 6*4*z*x*y
		want := u*u - (1+u)*z*x*x*y*y + drift + diffusion + jumps*x*x*y*y
		wantValues(t, p, []float64{z, x, y, 0, u}, values{{q, want}, {source, u * u}, {discount, 1 + u}})
	}
}

func TestWaitingCountsTheJumpsOfARegime(t *testing.T) {
	p := mustCompile(t, `states.z = { values = [0, 1], rates = [[0, 3], [0, 0]] }`, `minimize.stop = "z + 2*t"`, `minimize.horizon = 1`)
	wantValues(t, p, []float64{0, 0.5, 0.5, 0}, values{{p.CostOfWaiting(), 2 + 3}})
	wantValues(t, p, []float64{1, 0.5, 0.5, 0}, values{{p.CostOfWaiting(), 2}})
}

func TestRewriteReachesEveryCoefficientAndLeavesTheOriginal(t *testing.T) {
	p := mustCompile(t, everyTerm...)
	v := mustParse(t, p, "x^2*y^2")
	before := p.Q(p.Formula(v))
	q := p.Rewrite(func(problem.Coefficient, *expr.Node) *expr.Node { return p.Graph.Const(0) })
	if !q.Q(q.Formula(v)).Is(0) || q.States[1].Noise != nil || p.Q(p.Formula(v)) != before {
		t.Error("a coefficient was missed, or the original changed")
	}
}

func TestFaces(t *testing.T) {
	for _, c := range []struct {
		dx             string
		silent, sticky bool
		allowed, not   []float64
	}{
		{"(0.5 - u)*dt + dW", false, true, []float64{-1, 0.5}, []float64{0.6}},
		{"(0.5 - u)*dt + 1e-30*dW", false, true, []float64{-1, 0.5}, []float64{0.6}},
		{"(0.5 - u)*dt + (2 + u)*dW", false, true, []float64{-1, 0.5}, []float64{0.6}},
		{"(0.5 - u)*dt + u*dW", true, true, []float64{0}, []float64{-0.1, 0.1}},
		{"dt + u*dW", true, false, []float64{0}, []float64{-0.1, 0.1}},
		{"-dt + dW", false, false, []float64{-1, 1}, nil},
		{"dt + 1e9*sqrt(sin(pi*(1 - x)))*dW", true, false, []float64{-1, 1}, nil}, // 0 but for rounding
	} {
		p := mustCompile(t, `states.x = { range = [0, 1], boundary = ["constrain", "exit"] }`, `dynamics.dx = "`+c.dx+`"`)
		f := p.Faces()[0]
		at := map[*expr.Node]float64{p.States[0].Var: 0}
		if silent := f.Silent.Eval(at) != 0; silent != c.silent || f.Sticky != c.sticky {
			t.Errorf("dx = %s: silent is %v, and sticky is %v", c.dx, silent, f.Sticky)
		}
		for k, u := range append(c.allowed, c.not...) {
			worst := math.Inf(-1)
			at[p.ActionVars()[0]] = u
			for _, limit := range f.Limits {
				worst = max(worst, limit.Eval(at))
			}
			if worst <= 0 != (k < len(c.allowed)) {
				t.Errorf("dx = %s: at u = %v the worst limit is %v", c.dx, u, worst)
			}
		}
		if q, err := p.WithPolicy("CompareOptions.Policy", []string{"u=0"}); err != nil || q.Faces()[0].Sticky != c.sticky {
			t.Errorf("dx = %s: a policy changes what the face does; the error is %v", c.dx, err)
		}
	}
}

func TestARefusalRecommendsOnlyACommandThatTakesTheModel(t *testing.T) {
	backEnds := map[string]problem.BackEnd{"solve": problem.Grid, "flow": problem.Flow, "learn": problem.Network}
	for _, size := range []string{"1", "6", "501"} {
		for _, boundary := range []string{"exit", "reflect", "constrain", "periodic"} {
			for _, extra := range []string{
				`minimize.running = 1`, `minimize.discount = 1`, `minimize.horizon = 1`, `minimize.stop = 1`,
				`states.z = { values = [0, 1], rates = [[0, 1], [1, 0]] }`,
			} {
				p := mustCompile(t, `states.x = { size = `+size+`, range = [0, 1], boundary = "`+boundary+`" }`, extra)
				solvable := problem.Grid.Supports(p) || problem.Network.Supports(p)
				for _, b := range backEnds {
					err := b.Check(p)
					if err == nil {
						continue
					}
					_, advice, advised := strings.Cut(err.Error(), "use `lehr ")
					if advised != solvable || advised && !backEnds[strings.TrimSuffix(advice, "`")].Supports(p) {
						t.Errorf("%s states, %s, %s: %v", size, boundary, extra, err)
					}
				}
			}
		}
	}
}

func TestARefusalNamesWhatEachMethodLacks(t *testing.T) {
	p := mustCompile(t, `states.x = { size = 6, range = [0, 1], boundary = "reflect" }`, `minimize.average = true`)
	for _, b := range []problem.BackEnd{problem.Grid, problem.Network} {
		wantFault(t, b.Check(p), "solve takes at most 4 continuous states, and the model has 6")
		wantFault(t, b.Check(p), "learn does not take a long-run `average`")
	}
	wantFault(t, problem.Flow.As("study").Check(mustCompile(t, `minimize.stop = 1`)), "study does not take `stop`; use `lehr solve`")
	wantFault(t, problem.BackEnd{Command: "new"}.Check(mustCompile(t)), `new does not take boundary = "exit"`)
}
