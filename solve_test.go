package lehr_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr"
)

func solveText(t *testing.T, text string, o lehr.Options) *lehr.Solution {
	t.Helper()
	s, err := lehr.Solve(t.Context(), compiled(text), o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func gaussianCDF(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

// A closedForm is a model whose value is known at some points.
type closedForm struct {
	name, model string
	at          []lehr.Point
	value       func(x map[string]float64) float64
	tol         float64
}

func along(name string, xs ...float64) (points []lehr.Point) {
	for _, x := range xs {
		points = append(points, lehr.Point{name: x})
	}
	return points
}

func (c closedForm) check(t *testing.T) {
	t.Parallel()
	s, err := lehr.Solve(t.Context(), posed(c.model), lehr.Options{At: c.at, Tol: c.tol})
	if err != nil {
		t.Fatal(err)
	}
	if s.Short != "" {
		t.Fatalf("short: %s", s.Short)
	}
	off, scale := 0.0, 0.0
	for i, at := range c.at {
		x := map[string]float64{}
		for name, value := range at {
			x[name] = value.(float64)
		}
		want := c.value(x)
		off, scale = max(off, math.Abs(s.Probes[i].Value-want)), max(scale, math.Abs(want))
	}
	t.Logf("points %v, %s, error %.1e, off by %.1e", s.Points, s.Status, *s.Error/scale, off/scale)
	if tol := max(c.tol, 1e-4); !(off <= 2**s.Error+1e-7*scale) || *s.Error > 1.01*tol*scale {
		t.Errorf("off by %.2e with an error of %.2e, on a scale of %.2e", off, *s.Error, scale)
	}
}

var plane = []lehr.Point{{"x": 0.1, "y": 0.2}, {"x": -0.55, "y": 0.4}, {"x": 0.3, "y": -0.7}}

var closedForms = []closedForm{{
	name: "noise with correlation 1",
	model: `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}; [dynamics]; dx = "dW"; dy = "0.7*dW"
		[minimize]; running = "1.7^2/2*sin(x + y)"; exit = "sin(x + y)"`,
	at: plane, tol: 1e-3, value: func(p map[string]float64) float64 { return math.Sin(p["x"] + p["y"]) },
}, {
	name: "correlation that changes sign, on a disc",
	model: `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}; [domain]; inside = "x^2 + y^2 < 1"
		[dynamics]; dx = "y*dt + dW1"; dy = "0.8*x*dW1 + 0.3*dW2"
		[minimize]; running = "-exp(x + y)*(y + 0.5 + 0.8*x + 0.32*x^2 + 0.045)"; exit = "exp(x + y)"`,
	at: plane, value: func(p map[string]float64) float64 { return math.Exp(p["x"] + p["y"]) },
}, {
	name: "three correlated states",
	model: `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}; z = {range = [-1, 1]}
		[dynamics]; dx = "dW0 + 0.6*dW1"; dy = "0.3*dt + dW0 + 0.6*dW2"; dz = "-dW0 + 0.6*dW3"
		[minimize]; running = "(1 + 3*0.36)/2*sin(x + y + z) - 0.3*cos(x + y + z)"; exit = "sin(x + y + z)"`,
	at:  []lehr.Point{{"x": 0.1, "y": 0.2, "z": 0.4}, {"x": -0.5, "y": 0.1, "z": -0.3}},
	tol: 1e-3, value: func(p map[string]float64) float64 { return math.Sin(p["x"] + p["y"] + p["z"]) },
}, {
	name: "a hole that coarse grids miss",
	model: `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}; [let]; r = "sqrt((x - 0.013)^2 + (y - 0.021)^2)"
		[domain]; inside = "r > 0.01 and r < 0.9"; [dynamics]; dx = "dW1"; dy = "dW2"; [minimize]; exit = "r < 0.5"`,
	at: plane, tol: 2e-2,
	value: func(p map[string]float64) float64 {
		return math.Log(math.Hypot(p["x"]-0.013, p["y"]-0.021)/0.9) / math.Log(0.01/0.9)
	},
}, {
	name: "reflection at a price, beside a periodic axis",
	model: `[states]; x = {range = [-1, 1], boundary = [{slope = "-2*cos(pi*y)"}, {slope = "2*cos(pi*y)"}]}
		y = {range = [-1, 1], boundary = "periodic"}; [dynamics]; dx = "dW1"; dy = "0.5*dt + dW2"
		[minimize]; discount = 1; running = "(x^2*(1 + pi^2/2) - 1)*cos(pi*y) + 0.5*pi*x^2*sin(pi*y)"`,
	at: plane, value: func(p map[string]float64) float64 { return p["x"] * p["x"] * math.Cos(math.Pi*p["y"]) },
}, {
	name: "an exit against a strong drift",
	model: `[states]; x = {range = [0, 1], boundary = ["reflect", "exit"]}; [dynamics]; dx = "-dt + 0.4*dW"
		[minimize]; running = 1; exit = 0`,
	at:    along("x", 0, 0.9),
	value: func(p map[string]float64) float64 { return (math.Exp(12.5)-math.Exp(12.5*p["x"]))/12.5 - 1 + p["x"] },
}, {
	name:  "a negative discount",
	model: `[states]; x = {range = [-1, 1]}; [dynamics]; dx = "dW"; [minimize]; discount = -1; exit = 1`,
	at:    along("x", 0, 0.6),
	value: func(p map[string]float64) float64 { return math.Cos(math.Sqrt2*p["x"]) / math.Cos(math.Sqrt2) },
}, {
	name: "a digital option, early and late",
	model: `[states]; S = {range = [0, inf], spacing = "log"}; [dynamics]; dS = "0.05*S*dt + 0.3*S*dW"
		[maximize]; horizon = 1; discount = 0.05; terminal = "S > 103"`,
	at: []lehr.Point{{"S": 90.0, "t": 0.0}, {"S": 103.0, "t": 0.37}, {"S": 110.0, "t": 0.9}},
	value: func(p map[string]float64) float64 {
		left := 1 - p["t"]
		return math.Exp(-0.05*left) * gaussianCDF((math.Log(p["S"]/103)+0.005*left)/(0.3*math.Sqrt(left)))
	},
}, {
	name: "an exchange option on correlated assets",
	model: `[states]; A = {range = [0, inf], spacing = "log"}; B = {range = [0, inf], spacing = "log"}
		[dynamics]; dA = "0.3*A*dW1"; dB = "0.2*B*(0.6*dW1 + 0.8*dW2)"; [maximize]; horizon = 1; terminal = "max(A - B, 0)"`,
	at: []lehr.Point{{"A": 100.0, "B": 95.0}, {"A": 90.0, "B": 100.0}}, tol: 1e-3,
	value: func(p map[string]float64) float64 {
		sd := math.Sqrt(0.09 + 0.04 - 2*0.6*0.06)
		d := math.Log(p["A"]/p["B"])/sd + sd/2
		return p["A"]*gaussianCDF(d) - p["B"]*gaussianCDF(d-sd)
	},
}, {
	name: "a boundary that moves",
	model: `[states]; x = {range = [-2, 2]}; [domain]; inside = "abs(x) < 1.5 - t"; [dynamics]; dx = "dW"
		[minimize]; horizon = 1; terminal = "exp(1/2)*cos(x)"; exit = "exp(t/2)*cos(x)"`,
	at: along("x", 0, 1.2), value: func(p map[string]float64) float64 { return math.Cos(p["x"]) },
}, {
	name: "a payoff far beyond the first cut",
	model: `[states]; x = {range = [-inf, inf]}; [dynamics]; dx = "2*dt + 0.5*dW"
		[maximize]; discount = 0.1; running = "max(x - 30, 0)"`,
	at: along("x", 0), tol: 1e-3,
	value: func(map[string]float64) float64 {
		root := math.Sqrt(4 + 2*0.1*0.25)
		up := (root - 2) / 0.25
		return math.Exp(-30*up) / (root * up * up)
	},
}, {
	name: "Merton with a risk aversion of 8",
	model: `[states]; w = {range = [0, inf], spacing = "log"}; [actions]; c = {range = [0, inf]}; pi = {range = [-inf, inf]}
		[dynamics]; dw = "(0.03*w + 0.04*pi - c)*dt + 0.2*pi*dW"; [maximize]; discount = 0.05; running = "-c^-7/7"`,
	at: along("w", 1, 1.5),
	value: func(p map[string]float64) float64 {
		return -math.Pow((0.05+7*(0.03+0.04/16))/8, -8) * math.Pow(p["w"], -7) / 7
	},
}, {
	name: "eating a cake, with log utility",
	model: `[states]; w = {range = [0, inf], spacing = "log"}; [actions]; c = {range = [0, inf]}
		[dynamics]; dw = "(0.02*w - c)*dt"; [maximize]; discount = 0.05; running = "log(c)"`,
	at:    along("w", 1, 4),
	value: func(p map[string]float64) float64 { return math.Log(0.05*p["w"])/0.05 + (0.02-0.05)/0.0025 },
}, {
	name: "dividends at any rate",
	model: `[states]; x = {range = [0, inf]}; [actions]; pay = {range = [0, inf]}
		[dynamics]; dx = "(0.4 - pay)*dt + 0.8*dW"; [maximize]; discount = 0.1; running = "pay"; exit = 0`,
	at: along("x", 0.5, 1),
	value: func(x map[string]float64) float64 {
		p, q := (-0.4+math.Sqrt(0.288))/0.64, (-0.4-math.Sqrt(0.288))/0.64
		barrier := 2 * math.Log(-q/p) / (p - q)
		return (math.Exp(p*x["x"]) - math.Exp(q*x["x"])) / (p*math.Exp(p*barrier) - q*math.Exp(q*barrier))
	},
}, {
	name: "a control that can stand still for free",
	model: `[states]; x = {range = [0, 1]}; [actions]; s = {values = [0, 1]}; [dynamics]; dx = "s*dW"
		[maximize]; exit = "1 + x"`,
	at: along("x", 0.3, 0.5), value: func(p map[string]float64) float64 { return 1 + p["x"] },
}, {
	name: "a fishery with noise that no harvest silences",
	model: `[states]; x = {range = [0, inf], spacing = "log"}; [actions]; h = {range = [0, inf]}
		[dynamics]; dx = "(-0.5*x*log(x) - h)*dt + 0.3*x*dW"; [maximize]; running = "log(h)"; discount = 0.05`,
	at:    along("x", 0.5),
	value: func(p map[string]float64) float64 { return math.Log(p["x"])/0.55 + (math.Log(0.55)-1-0.045/0.55)/0.05 },
}, {
	name: "default when assets grow almost as fast as the discount",
	model: `[states]; V = {range = [0, inf], spacing = "log"}; [dynamics]; dV = "0.05*V*dt + 0.2*V*dW"
		[maximize]; running = "0.01*V - 4.2"; discount = 0.06; stop = 0`,
	at: along("V", 100),
	value: func(x map[string]float64) float64 {
		p := (-0.03 - math.Sqrt(0.0057)) / 0.04
		edge := 70 * p / (p - 1)
		return x["V"] - 70 + (70-edge)*math.Pow(x["V"]/edge, p)
	},
}, {
	name: "ruin that may never come",
	model: `[states]; x = {range = [0, inf]}; [actions]; b = {range = [0, 1]}
		[dynamics]; dx = "(0.5*b - 0.2)*dt + b*dW"; [minimize]; exit = 1`,
	at: along("x", 1), value: func(p map[string]float64) float64 { return math.Exp(-0.625 * p["x"]) },
}, {
	name:  "ruin that is certain but slow",
	model: `[states]; x = {range = [0, inf]}; [dynamics]; dx = "dW"; [minimize]; exit = 1`,
	at:    along("x", 1), value: func(map[string]float64) float64 { return 1 },
}, {
	name: "a natural borrowing limit",
	model: `[states]; w = {range = [-25, inf], boundary = "constrain"}; [actions]; c = {range = [0, inf]}; k = {range = [-inf, inf]}
		[dynamics]; dw = "(1 + 0.04*(w + k) - c)*dt + 0.2*k*dW"; [maximize]; running = "-1/c"; discount = 0.05`,
	at: along("w", 5), value: func(p map[string]float64) float64 { return -400 / (p["w"] + 25) },
}, {
	name: "the shortest time to a far disc, with no noise",
	model: `[states]; x = {range = [-inf, inf]}; y = {range = [-inf, inf]}; [actions]; a = {range = ["-pi", "pi"]}
		[domain]; inside = "x^2 + y^2 > 1"; [dynamics]; dx = "cos(a)*dt"; dy = "sin(a)*dt"; [minimize]; running = 1; exit = 0`,
	at: []lehr.Point{{"x": 4.0, "y": 3.0}}, tol: 3e-3, value: func(map[string]float64) float64 { return 4 },
}, {
	name: "Merton with a horizon and no bequest",
	model: `[states]; w = {range = [0, inf], spacing = "log"}; [actions]; c = {range = [0, inf]}; k = {range = [-inf, inf]}
		[dynamics]; dw = "(0.02*w + 0.06*k - c)*dt + 0.2*k*dW"; [maximize]; horizon = 10; running = "2*sqrt(c)"; discount = 0.1`,
	at: along("w", 1), tol: 3e-3,
	value: func(map[string]float64) float64 {
		const rate = 2 * (0.1 - 0.5*(0.02+0.09))
		return 2 * math.Sqrt((1-math.Exp(-10*rate))/rate)
	},
}, {
	name:  "time spent below a level",
	model: `[states]; x = {range = [0, 1]}; [dynamics]; dx = "dW"; [minimize]; exit = 0; running = "x < 0.3137"`,
	at:    along("x", 0.5), value: func(map[string]float64) float64 { return 0.3137 * 0.3137 / 2 },
}, {
	name: "time spent in a disc",
	model: `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}; [domain]; inside = "x^2 + y^2 < 1"
		[dynamics]; dx = "dW1"; dy = "dW2"; [minimize]; exit = 0; running = "if(x^2 + y^2 < 0.25, 1, 0)"`,
	at: []lehr.Point{{"x": 0.0, "y": 0.0}}, value: func(map[string]float64) float64 { return 0.125 + math.Ln2/4 },
}, {
	name: "a wage that ends at retirement",
	model: `[states]; x = {range = [0, 1], boundary = "reflect"}; [dynamics]; dx = "dW"
		[maximize]; horizon = 1; discount = 0.3; running = "t < 0.6137"`,
	at: along("x", 0.5), value: func(map[string]float64) float64 { return (1 - math.Exp(-0.3*0.6137)) / 0.3 },
}, {
	name: "a wall thinner than the first grids",
	model: `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1], boundary = "reflect"}; [domain]; inside = "abs(x - 0.1234) > 0.005"
		[dynamics]; dx = "dW1"; dy = "dW2"; [minimize]; exit = 0; running = 1`,
	at: []lehr.Point{{"x": 0.5, "y": 0.0}}, value: func(p map[string]float64) float64 { return (p["x"] - 0.1284) * (1 - p["x"]) },
}, {
	name: "a payoff that is exponential in the state",
	model: `[states]; x = {range = [-inf, inf]}; [dynamics]; dx = "0.05*dt + 0.2*dW"
		[maximize]; discount = 0.08; running = "exp(x)"`,
	at: along("x", 0), value: func(map[string]float64) float64 { return 1 / (0.08 - 0.05 - 0.02) },
}, {
	name: "a call on a log price",
	model: `[states]; x = {range = [-inf, inf]}; [dynamics]; dx = "-0.08*dt + 0.4*dW"
		[maximize]; horizon = 4; terminal = "max(exp(x) - 1, 0)"`,
	at: along("x", 0), value: func(map[string]float64) float64 { return gaussianCDF(0.4) - gaussianCDF(-0.4) },
}, {
	name: "a long bond under rates that can be negative",
	model: `[states]; r = {range = [-inf, inf]}; [dynamics]; dr = "0.2*(0.02 - r)*dt + 0.03*dW"
		[maximize]; horizon = 20; discount = "r"; terminal = 1`,
	at: along("r", -0.01),
	value: func(p map[string]float64) float64 {
		b := (1 - math.Exp(-4)) / 0.2
		return math.Exp((0.02-0.0009/0.08)*(b-20) - 0.0009*b*b/0.8 - b*p["r"])
	},
}, {
	name: "terminal wealth with a risk aversion of 10",
	model: `[states]; w = {range = [0, inf], spacing = "log"}; [actions]; a = {range = [0, 1]}
		[dynamics]; dw = "(0.02 + 0.06*a)*w*dt + 0.2*a*w*dW"; [maximize]; horizon = 20; terminal = "-w^-9"`,
	at: along("w", 1), tol: 1e-3, value: func(map[string]float64) float64 { return -math.Exp(-9 * 20 * (0.02 + 0.09/20)) },
}, {
	name: "a threshold that snaps to one node on several grids",
	model: `[states]; S = {range = [0, inf], spacing = "log"}; [dynamics]; dS = "0.064*S*dt + 0.147*S*dW"
		[maximize]; discount = 0.064; stop = "max(100 - S, 0)"`,
	at: along("S", 153.1),
	value: func(p map[string]float64) float64 {
		const power = 2 * 0.064 / (0.147 * 0.147)
		return 100 / (1 + power) * math.Pow(100*power/(1+power)/p["S"], power)
	},
}, {
	name: "a probe beside the threshold",
	model: `[states]; x = {range = [0, inf], spacing = "log"}; [dynamics]; dx = "0.1*x*dW"
		[maximize]; running = "x - 0.04"; discount = 0.02; stop = 0`,
	at: along("x", 0.0248), tol: 1e-3,
	value: func(x map[string]float64) float64 {
		p := (1 - math.Sqrt(17)) / 2
		edge := 0.04 * p / (p - 1)
		return 50*x["x"] - 2 + (2-50*edge)*math.Pow(x["x"]/edge, p)
	},
}, {
	name: "regimes alone",
	model: `[states]; z = {values = [0, 1], rates = [[0, 2], [1, 0]]}; [actions]; a = {range = [-1, 1]}
		[minimize]; discount = 1; running = "z + (a - 0.5)^2"; horizon = 2`,
	at:    along("z", 0),
	value: func(map[string]float64) float64 { return 2.0 / 3 * (1 - math.Exp(-2) - (1-math.Exp(-8))/4) },
}}

func TestClosedForms(t *testing.T) {
	skipIfShort(t)
	for _, c := range closedForms {
		t.Run(c.name, c.check)
	}
}

// A lineModel is a random problem on five running nodes, with its discrete system written out by hand.
type lineModel struct {
	drift, noise, cost, discount [3]float64 // by action
	tilt, left, right            float64
}

func (m lineModel) text() string {
	by := func(x [3]float64) string {
		return fmt.Sprintf("if(a < 0.5, %v, if(a < 1.5, %v, %v))", x[0], x[1], x[2])
	}
	return fmt.Sprintf(`[states]; x = {range = [0, 6], points = 7}; [actions]; a = {values = [0, 1, 2]}
		[dynamics]; dx = "(%s + %v*x)*dt + %s*dW"; [minimize]; running = "%s*cos(x)"; discount = "%s"; exit = "if(x < 3, %v, %v)"`,
		by(m.drift), m.tilt, by(m.noise), by(m.cost), by(m.discount), m.left, m.right)
}

// optimum tries every policy.
func (m lineModel) optimum() []float64 {
	best := slices.Repeat([]float64{math.Inf(1)}, 5)
	for code := range 243 {
		a, b := mat.NewDense(5, 5, nil), mat.NewVecDense(5, nil)
		for i := range 5 {
			k := code % 3
			code /= 3
			drift := m.drift[k] + m.tilt*float64(i+1)
			even := max(m.noise[k]*m.noise[k], math.Abs(drift)) / 2
			a.Set(i, i, 2*even+m.discount[k])
			cost := m.cost[k] * math.Cos(float64(i+1))
			for side, rate := range map[int]float64{-1: even - drift/2, 1: even + drift/2} {
				switch j := i + side; j {
				case -1:
					cost += rate * m.left
				case 5:
					cost += rate * m.right
				default:
					a.Set(i, j, -rate)
				}
			}
			b.SetVec(i, cost)
		}
		var v mat.VecDense
		if v.SolveVec(a, b) == nil {
			for i := range best {
				best[i] = min(best[i], v.AtVec(i))
			}
		}
	}
	return best
}

func TestGridOptimumLiesWithinGap(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 7))
		m := lineModel{tilt: 0.05 * r.Float64(), left: r.NormFloat64(), right: r.NormFloat64()}
		for k := range 3 {
			m.drift[k], m.noise[k], m.cost[k] = 1.2*r.Float64()-0.6, 1+r.Float64(), r.NormFloat64()
			if seed%2 == 0 { // with a discount the noise may be too weak for central differences
				m.discount[k], m.noise[k] = 0.05+r.Float64(), r.Float64()
			}
		}
		gap := math.Pow(10, -float64(seed%9))
		s, err := lehr.Solve(t.Context(), posed(m.text()), lehr.Options{At: along("x", 1, 2, 3, 4, 5), Gap: gap})
		if err != nil || s.Status != lehr.Certified || *s.Gap > gap || s.Error != nil {
			t.Fatalf("seed %d: %+v, %v", seed, s, err)
		}
		for i, want := range m.optimum() {
			if off := math.Abs(s.Probes[i].Value - want); off > *s.Gap+1e-12 {
				t.Errorf("seed %d: node %d is off by %g, beyond the gap of %g", seed, i+1, off, *s.Gap)
			}
		}
	}
}

func TestInfiniteValuesAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"no way out": `[states]; x = {range = [0, 2], boundary = "reflect"}; [dynamics]; dx = "dW"; [minimize]; running = 1`,
		"a trap in the plane": `[states]; x = {range = [-2, 2]}; y = {range = [-2, 2], boundary = "reflect", start = 0}
			[dynamics]; dx = "-x*dt"; dy = "dW"; [minimize]; running = 1; exit = 0`,
		"too negative a discount": `[states]; x = {range = [0, 2]}; [dynamics]; dx = "dW"; [minimize]; discount = -1.5; exit = 1`,
		"growth above the discount": `[states]; x = {range = [0, inf], spacing = "log"}; [dynamics]; dx = "0.06*x*dt + 0.2*x*dW"
			[maximize]; running = "x"; discount = 0.05`,
		"an action that pays without limit": `[states]; x = {range = [0, 2]}; [actions]; a = {range = [0, inf]}
			[dynamics]; dx = "dW"; [maximize]; running = "sqrt(a)"; exit = 0`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			at := lehr.Point{"x": 1}
			if strings.Contains(text, "dy =") {
				at["y"] = 0
			}
			s, err := lehr.Solve(t.Context(), posed(text), lehr.Options{At: []lehr.Point{at}})
			if !lehr.IsBadInput(err) || !strings.Contains(err.Error(), "not finite") {
				t.Errorf("got %+v, %v", s, err)
			}
		})
	}
}

const swirl = `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}; [actions]; a = {range = [0, 5], points = 6}
	[domain]; inside = "x^2 + y^2 < 0.9"; [dynamics]; dx = "(y + cos(a))*dt + 0.3*dW1"; dy = "(sin(a) - x)*dt + 0.3*dW2"
	[minimize]; running = 1; exit = 0`

func TestThreadsDoNotChangeTheAnswer(t *testing.T) {
	var answers [][]float64
	for _, threads := range []int{1, 2, 5} {
		s, err := lehr.Solve(t.Context(), posed(swirl), lehr.Options{At: plane, Points: []int{301, 203}, Threads: threads})
		if err != nil {
			t.Fatal(err)
		}
		answers = append(answers, []float64{*s.Gap, s.Probes[0].Value, s.Probes[1].Value, s.Probes[2].Value})
	}
	if !slices.Equal(answers[0], answers[1]) || !slices.Equal(answers[0], answers[2]) {
		t.Errorf("answers differ: %v", answers)
	}
}

func TestBudgetsAreSaidPlainly(t *testing.T) {
	p := posed(swirl)
	s, err := lehr.Solve(t.Context(), p, lehr.Options{At: plane, Tol: 1e-10, Memory: 20e6})
	if err != nil || s.Reason != lehr.ReasonMemory || !(*s.Error > 1e-10) {
		t.Errorf("too little memory: %+v, %v", s, err)
	}
	s, err = lehr.Solve(t.Context(), p, lehr.Options{Points: []int{65}, Gap: 1e-25})
	if err != nil || !strings.Contains(s.Short, "stalled") || s.Status != lehr.Certified {
		t.Errorf("a gap below rounding: %+v, %v", s, err)
	}
	s, err = lehr.Solve(t.Context(), posed(strings.Replace(swirl, "[-1, 1]}", "[-1, 1], points = 9}", 1)), lehr.Options{At: plane})
	if err != nil || !strings.Contains(s.Short, "9 points fixed for x") {
		t.Errorf("one coarse axis: %+v, %v", s, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err = lehr.Solve(ctx, p, lehr.Options{Progress: func(string) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("an interruption: %v", err)
	}
}

func TestThresholdLiesBetweenNodes(t *testing.T) {
	s, err := lehr.Solve(t.Context(), posed(`[states]; S = {range = [0, inf], spacing = "log"}
		[dynamics]; dS = "0.05*S*dt + 0.3*S*dW"; [maximize]; discount = 0.05; stop = "max(100 - S, 0)"`),
		lehr.Options{At: along("S", 100)})
	if err != nil {
		t.Fatal(err)
	}
	beta := 2 * 0.05 / 0.09
	if want := 100 * beta / (1 + beta); len(s.Thresholds) != 1 || math.Abs(s.Thresholds[0]["S"].(float64)-want) > 1e-3*want {
		t.Errorf("thresholds %v, not %v", s.Thresholds, want)
	}
}

func TestMeans(t *testing.T) {
	const plain = `[states]; x = {range = [-inf, inf], start = 0}; y = {range = [0, 1], boundary = "reflect"}
		[dynamics]; dx = "(y - x)*dt + dW1"; dy = "0.5*dW2"; [minimize]; discount = 1; running = "x^2"`
	s, err := lehr.Solve(t.Context(), posed(plain), lehr.Options{Means: []string{"x", "y^2"}, Tol: 1e-3})
	if err != nil || math.Abs(s.Means["x"]-0.5) > 1e-3 || math.Abs(s.Means["y^2"]-1.0/3) > 1e-3 {
		t.Errorf("%+v, %v", s, err)
	}
	for want, text := range map[string]string{
		"not unique": `[states]; x = {range = [-2, 2], boundary = "constrain"}; [dynamics]; dx = "(x - x^3)*dt"
			[minimize]; discount = 1; running = "x"`,
		"ends at an exit": `[states]; x = {range = [-2, 2]}; [dynamics]; dx = "dW"; [minimize]; exit = "x"`,
		"drifts": `[states]; x = {range = [-inf, inf], start = 0}; [dynamics]; dx = "dt + dW"
			[minimize]; discount = 1; running = "exp(-x^2)"`,
	} {
		if s, err := lehr.Solve(t.Context(), posed(text), lehr.Options{Means: []string{"x"}}); !lehr.IsBadInput(err) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("wanted %q, got %+v, %v", want, s, err)
		}
	}
}

const americanPut = `[states]; S = {range = [0, inf], spacing = "log"}; [let]; payoff = "max(40 - S, 0)"
	[dynamics]; dS = "0.06*S*dt + 0.2*S*dW"; [maximize]; horizon = 1; discount = 0.06; terminal = "payoff"; stop = "payoff"`

func TestStoppingRegionIsOnePiece(t *testing.T) {
	s, err := lehr.Solve(t.Context(), posed(americanPut), lehr.Options{At: along("S", 36)})
	if err != nil {
		t.Fatal(err)
	}
	var prices []float64
	for x := 30.0; x < 36; x += 0.01 {
		prices = append(prices, x)
	}
	probes, err := s.Eval(t.Context(), along("S", prices...))
	if err != nil {
		t.Fatal(err)
	}
	switches := 0
	for i := 1; i < len(probes); i++ {
		if *probes[i].Stop != *probes[i-1].Stop {
			switches++
		}
	}
	if switches != 1 {
		t.Errorf("stopping switches %d times along the price", switches)
	}
}

func TestProbesWhereTheValueVanishes(t *testing.T) {
	skipIfShort(t)
	const leland = `[states]; S = {range = [0, inf], spacing = "log"}; [dynamics]; dS = "0.1*S*dW"
		[maximize]; running = "S - 0.04"; discount = 0.02; stop = 0`
	for text, prices := range map[string][]float64{leland: {0.02, 0.001}, americanPut: {150, 2000}} {
		for _, price := range prices {
			s, err := lehr.Solve(t.Context(), posed(text), lehr.Options{At: along("S", price), Seconds: 20})
			if err != nil || s.Short != "" || math.Abs(s.Probes[0].Value) > 1e-8 {
				t.Errorf("at %g: %+v, %v", price, s, err)
			}
		}
	}
}

// The energy is (a + 30)·u + u² for u > 0 and (a - 30)·u + u² below, where all of the law lies.
func TestGaussianLawFarFromItsReference(t *testing.T) {
	const a, tau = 5e4, 0.5
	s, err := lehr.Solve(t.Context(), posed(`actions.u = { normal = [0, 1] };minimize.running = "5e4*u + 30*abs(u) + u^2"`), lehr.Options{Tau: tau})
	if err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the value", s.Probes[0].Value, -(a-30)*(a-30)/(4+2*tau)+tau*math.Log(1+2/tau)/2, 1e-3)
}
