package problem_test

import (
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

type values []struct {
	node *expr.Node
	want float64
}

// wantValues evaluates nodes where the point's variables, followed by the actions, take the values at.
func wantValues(t *testing.T, p *problem.Problem, at []float64, table values) {
	t.Helper()
	bound := map[*expr.Node]float64{}
	for i, x := range slices.Concat(p.Vars(), p.ActionVars()) {
		bound[x] = at[i]
	}
	for i, v := range table {
		if got := v.node.Eval(bound); !(math.Abs(got-v.want) <= 1e-13) {
			t.Errorf("entry %d is %v, want %v", i, got, v.want)
		}
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEquationsInAnyLinearForm(t *testing.T) {
	for _, equation := range []string{
		"u*x*dt + 2*x*dW", "x*(dt*u + dW*2)", "dW*x + u*dt*x - (-x)*dW", "x*(shock + u*dt)", "(4*dW_1 + 2*u*dt)/(2/x)",
		"if(x > 0, u*x*dt, dB) + 2*x*dZ", "-(-u*x*dt - 2*x*dW) + 0",
	} {
		p := mustCompile(t, `let.shock = "2*dB"`, `dynamics.dx = "`+equation+`"`)
		wantValues(t, p, []float64{0.5, 0, 3}, values{{p.States[0].Drift, 1.5}, {p.Covariance(0, 0), 1}})
	}
}

func TestSharedNoiseCorrelates(t *testing.T) {
	p := mustCompile(t, `states.W = { range = [0, 1] }`, `let.dZ2 = "0.6*dZ + 0.8*dB"`,
		`dynamics.dx = "2*dZ"`, `dynamics.dW = "3*dZ2"`)
	wantValues(t, p, make([]float64, 4), values{{p.Covariance(0, 0), 4}, {p.Covariance(0, 1), 3.6}, {p.Covariance(1, 1), 9}})
}

func TestVectors(t *testing.T) {
	p := mustCompile(t, `parameters.k = [1, "1 + 1", 3]`, `states.x = { size = 3, range = ["-k", "k"] }`,
		`states.y = { range = [0, 1] }`, `actions.u = { size = 3, ball = 2 }`, `let.shock = "k*dW"`,
		`dynamics.dx = "(shift(x, 1) + u)*dt + shock + dB[1]"`, `dynamics.dy = "sum(dW)"`,
		`minimize.running = "dot(k, x) + norm(u) + max(x) + sum(min(x, 20)) + shift(x, -4)[1]"`)
	wantValues(t, p, []float64{10, 20, 30, 0, 0, 2, 3, 6}, values{
		{p.States[0].Drift, 22}, {p.States[2].Drift, 16}, {p.Running, 140 + 7 + 30 + 50 + 30},
		{p.Covariance(1, 1), 5}, {p.Covariance(0, 1), 1}, {p.Covariance(2, 3), 3}, {p.Covariance(3, 3), 3},
	})
	wantEqual(t, p.States[2].Range, [2]float64{-3, 3})
	wantEqual(t, p.StateNames, []problem.Name{{Name: "x", Size: 3, Vector: true}, {Name: "y", First: 3, Size: 1}})
	wantEqual(t, []any{len(p.Actions), p.Actions[0].Kind, p.Actions[0].Radius}, []any{1, gibbs.Ball, 2.0})
}

func TestRewardsBecomeCosts(t *testing.T) {
	p := mustCompile(t, `minimize.exit`, `states.x = { range = [0, 1], boundary = [{ exit = 2 }, { slope = "3*x" }] }`,
		`states.y = { range = [0, inf] }`, `dynamics.dy = "0"`,
		`maximize = { running = "4 + t", exit = 5, horizon = 2, terminal = "3*t", stop = 7, discount = 8 }`)
	x, y := p.States[0], p.States[1]
	wantValues(t, p, []float64{1, 0, 0.5, 0}, values{
		{x.Ends[0].Amount, -2}, {x.Ends[1].Amount, -3}, {p.Running, -4.5}, {y.Ends[0].Amount, -5},
		{p.Terminal, -6}, {p.Stop, -7}, {p.Discount, 8}, {y.Drift, 0},
	})
	wantEqual(t, []float64{p.Sign, p.Horizon}, []float64{-1, 2})
}

func TestEnds(t *testing.T) {
	for keys, want := range map[string][2]problem.Boundary{
		`range = [0, 1], boundary = { exit = "x" }`:               {problem.Exit, problem.Exit},
		`range = [0, 1], boundary = "periodic"`:                   {problem.Periodic, problem.Periodic},
		`range = [0, inf], boundary = "constrain"`:                {problem.Constrain, problem.Open},
		`range = [0, inf], spacing = "log"`:                       {problem.Open, problem.Open},
		`range = [0, 5], spacing = "log", boundary = "reflect"`:   {problem.Open, problem.Reflect},
		`range = [-inf, 0], boundary = ["exit", { slope = 0.5 }]`: {problem.Open, problem.Reflect},
	} {
		p := mustCompile(t, `minimize.exit`, `minimize.running = "inf"`, `parameters.inf = 0.02`, "states.x = { "+keys+" }")
		wantEqual(t, [2]problem.Boundary{p.States[0].Ends[0].Kind, p.States[0].Ends[1].Kind}, want)
	}
}

func TestRegimesComeFirstInAPoint(t *testing.T) {
	p := mustCompile(t, `states.z = { values = [1, "1/3"], rates = [[-2, 2], ["sigma", 0]] }`)
	wantEqual(t, p.Regimes[0].Rates, [][]float64{{0, 2}, {0.5, 0}})
	point, err := p.Point(map[string][]float64{"x": {0.25}, "z": {0.3333333}})
	wantEqual(t, []any{point, err}, []any{[]float64{1.0 / 3, 0.25, 0}, nil})
	wantEqual(t, p.Describe(point), "x=0.25, z=0.33333333")
}

func TestFiniteActions(t *testing.T) {
	for keys, want := range map[string][2][]float64{
		`values = [3, "2^2"], weights = [1, 3]`: {{3, 4}, {0.25, 0.75}},
		`values = "levels"`:                     {{5, 6}, {0.5, 0.5}},
		`range = [-3, 3], points = 5`:           {{-3, -1.5, 0, 1.5, 3}, {0.2, 0.2, 0.2, 0.2, 0.2}},
		`range = ["2*sigma", 1]`:                {{1}, {1}},
		`normal = [2, 0]`:                       {{2}, {1}},
	} {
		a := mustCompile(t, `parameters.levels = [5, 6]`, "actions.u = { "+keys+" }").Actions[0]
		wantEqual(t, []any{a.Kind, a.Values, a.Weights}, []any{gibbs.Finite, want[0], want[1]})
	}
}

func TestOnlyBoundedActionsCanBeSoft(t *testing.T) {
	wantEqual(t, mustCompile(t, `actions.u = { range = [0, "x"] }`).CheckSoft(), nil)
	wantFault(t, mustCompile(t, `actions.u = { range = [0, inf] }`).CheckSoft(), "normal")
}

func TestSet(t *testing.T) {
	text := amend(`parameters.cap = "4*sigma"`, `parameters.k = 1`)
	p, err := compile(text, map[string]string{"sigma": "sum(k)", "k": "[1, 2]"})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, p.Parameters, map[string][]float64{"cap": {12}, "sigma": {3}, "k": {1, 2}})
	_, err = compile(text, map[string]string{"sigm": "1"})
	wantFault(t, err, `did you mean "sigma"?`)
	_, err = compile(text, map[string]string{"sigma": "2*x"})
	wantFault(t, err, `Input.Set sigma "2*x"`)
}

func TestFaultsInAModelBuiltInCode(t *testing.T) {
	m := &model.Model{Actions: []model.Action{{Name: "a", Values: model.Numbers(0, 1)}}, Running: "b^2"}
	_, err := problem.Compile(m, nil)
	wantFault(t, err, `minimize.running "b^2": unknown name "b"`)
}

func TestLevel(t *testing.T) {
	for condition, want := range map[string]float64{
		"x < 0.5": 0.3, "0.1 <= x < 0.5": 0.1, "x > 0.6 or x < 0.1": -0.1, "not (x < 0.5 and x > 0)": -0.2,
		"(x < 0.5)*(x > 0.15)": 0.05, "sigma > 0 and x < 9": 8.8, "if(x < 0.1, x < 1, x > 0.9)": -0.7,
		"x < 0.5 or log(x - 0.5) > -1": 0.3, "x > 0.5 and sqrt(x - 0.5) < 1": -1, "x < inf": 1,
	} {
		p := mustCompile(t, `domain.inside = "`+condition+`"`)
		wantValues(t, p, []float64{0.2, 0, 0}, values{{p.Level(), want}})
	}
}

func TestPoint(t *testing.T) {
	p := mustCompile(t, `states.x = { size = 2, range = [-1, 1] }`, `states.a = { range = [0, 4], boundary = "periodic" }`,
		`states.w = { range = [0, 1e9] }`, `dynamics.da = "dt"`, `dynamics.dw = "dt"`, `domain.inside = "dot(x, x) < 1"`,
		`minimize.horizon = 2`)
	type at = map[string][]float64
	for _, c := range []struct {
		at   at
		want []float64
	}{
		{at{"x": {0.5}, "a": {-1}, "w": {0}}, []float64{0.5, 0.5, 3, 0, 0}},
		{at{"x": {0.7071068, 0.7071068}, "a": {4}, "w": {1}, "t": {2}}, []float64{0.7071068, 0.7071068, 0, 1, 2}},
		{at{"x": {1 + 1e-12, 0}, "a": {9}, "w": {1}}, []float64{1, 0, 1, 1, 0}},
	} {
		point, err := p.Point(c.at)
		wantEqual(t, []any{point, err}, []any{c.want, nil})
	}
	for words, bad := range map[string]at{
		"outside the domain":     {"x": {0.7072}, "a": {0}, "w": {0}},
		"outside the range of w": {"x": {0}, "a": {0}, "w": {-1}},
		"time outside [0, 2]":    {"x": {0}, "a": {0}, "w": {0}, "t": {3}},
		"not finite":             {"x": {math.NaN()}, "a": {0}, "w": {0}},
		"3 numbers for x":        {"x": {0, 0, 0}, "a": {0}, "w": {0}},
		"a has none":             {"x": {0}, "w": {0}},
		`did you mean "x"?`:      {"X": {0}, "a": {0}, "w": {0}},
	} {
		_, err := p.Point(bad)
		wantFault(t, err, words)
	}
}

func TestExplain(t *testing.T) {
	p := mustCompile(t, `actions.u = { range = [0, "0.9 - x"] }`, `let.toll = "1 + log(x - 0.2)^2"`,
		`minimize.running = "toll - log(u) + if(x < 5, 0, sqrt(-x))"`, `minimize.exit = "1/x + sqrt(x - 0.8)"`)
	wantEqual(t, p.Explain([]float64{0.5, 0}, nil), nil)
	wantFault(t, p.Explain([]float64{0.1, 0}, nil), "m.toml:5:17: let.toll: log(x - 0.2) is not a number (NaN) at x=0.1")
	wantFault(t, p.Explain([]float64{0.5, 0}, []float64{0}), "minimize.running: log(u) is infinite at x=0.5, u=0")
	wantFault(t, p.Explain([]float64{0, 0}, nil), "minimize.exit: sqrt(x - 0.8) is not a number")
	wantFault(t, p.Explain([]float64{0.95, 0}, nil), "the range of u is [0, -0.05] at x=0.95")
}

func TestWithPolicy(t *testing.T) {
	p := mustCompile(t, `actions.v = { size = 2, range = [0, 1] }`, `actions.fixed = { values = [7] }`,
		`dynamics.dx = "u*dt + v[1]*dW + v[2]*dB"`, `minimize.running = "u^2 + fixed"`)
	q, err := p.WithPolicy("CompareOptions.Policy", []string{"u=-sqrt(x), v=[0, max(x, 3)]"})
	if err != nil {
		t.Fatal(err)
	}
	mean, err := q.Parse("Options.Means", "u*sigma")
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, q, []float64{0.25, 0},
		values{{q.States[0].Drift, -0.5}, {q.Covariance(0, 0), 9}, {q.Running, 7.25}, {mean, -0.25}})
	wantValues(t, p, []float64{0.25, 0, 1, 1, 1, 7}, values{{p.States[0].Drift, 1}, {p.Covariance(0, 0), 2}})
	wantFault(t, q.Explain([]float64{-1, 0}, nil), "sqrt(x) is not a number")
	for rule, words := range map[string]string{
		"u=x": "v has none", "u=v[1],v=0": "cannot depend on the action", "U=1": `did you mean "u"?`,
		"-x": "NAME=VALUE", "u=1,u=2": "twice",
	} {
		_, err := p.WithPolicy("CompareOptions.Policy", []string{rule})
		wantFault(t, err, words)
	}
}

func TestTheManualsModelsCompile(t *testing.T) {
	page, err := os.ReadFile("../../docs/model-format.md")
	blocks := strings.Split(string(page), "```toml")[1:]
	if err != nil || len(blocks) == 0 {
		t.Fatal("no models", err)
	}
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		if _, err := compile(text, nil); err != nil {
			t.Error(err)
		}
	}
}
