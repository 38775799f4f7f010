package lehr_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

var randomModels = flag.Int("models", 16, "how many random models TestSolveAgreesWithSimulate draws; those of populations take a quarter")

// A draft is a random model in the making. Its value is finite whatever is drawn.
type draft struct {
	*rand.Rand
	lines []string
	sign  string // of every amount
	at    lehr.Point
	tau   float64
}

func (d *draft) add(format string, args ...any) {
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}
func (d *draft) pick(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d *draft) between(lo, hi float64) float64 {
	return math.Round(100*(lo+(hi-lo)*d.Float64())) / 100
}

func (d *draft) end() string {
	return d.pick(`"exit"`, `"reflect"`, `"constrain"`,
		fmt.Sprintf(`{ exit = "%s%v" }`, d.sign, d.between(1, 2)), fmt.Sprintf(`{ slope = %v }`, d.between(-0.4, 0.4)))
}

// state adds a state that moves with the given push and noise. The let of its name and "_" is its natural coordinate.
func (d *draft) state(name, push, noise string) {
	natural, unit := name+" - 1", "1"
	switch d.IntN(7) {
	case 0:
		d.add(`states.%s = { range = [0, 2], boundary = "periodic" }`, name)
		natural = "sin(pi*" + name + ")"
	case 1:
		d.add(`states.%s = { range = [-inf, inf] }`, name)
	case 2:
		d.add(`states.%s = { range = [0, inf], boundary = %s }`, name, d.end())
	case 3:
		d.add(`states.%s = { range = [0, inf], spacing = "log" }`, name)
		natural, unit = "log("+name+")", name
	case 4:
		d.add(`states.%s = { range = [0.3, 3], spacing = "log", boundary = [%s, %s] }`, name, d.end(), d.end())
		natural, unit = "log("+name+")", name
	default:
		d.add(`states.%s = { range = [0, 2], boundary = [%s, %s]%s }`, name, d.end(), d.end(), d.pick("", ", cluster = 0.7"))
	}
	d.add(`let.%s_ = "%s"`, name, natural)
	d.add(`dynamics.d%s = "%s*((%s - %v*%[1]s_)*dt + %[5]s)"`, name, unit, push, d.between(0.2, 1), noise)
	d.at[name] = d.between(0.4, 1.6)
}

// action adds u, and returns the noise, which u may steer.
func (d *draft) action() (noise string) {
	noise = fmt.Sprintf("%v*dW1", d.between(0.4, 0.9))
	kind := d.IntN(6)
	d.add("%s", []string{
		`parameters.u = 0.3`, `actions.u = { range = [-inf, inf] }`, `actions.u = { normal = [0.2, 0.7] }`,
		`actions.u = { values = [-1, 0, 0.5], weights = [1, 2, 3] }`, `actions.u = { range = [-0.5, 1] }`,
		`actions.u = { range = [-1, "0.5/(1 + x_^2)"] }`,
	}[kind])
	if kind >= 2 && d.IntN(2) == 0 {
		d.tau = d.between(0.05, 0.5)
	}
	if kind >= 3 && d.IntN(3) == 0 {
		return "(1 + 0.4*u)*" + noise
	}
	return noise
}

// moves adds some of each kind that a model in continuous time can have. They change x, and stay within any range.
func (d *draft) moves(horizon bool) {
	d.add(`shocks.Y = { %s }`, d.pick(`uniform = [0, 1]`, `values = [0.1, 0.8], weights = [2, 1]`))
	kinds := 1 + d.IntN(7)
	if kinds&1 != 0 {
		d.add(`jumps.N = { rate = "%s", amount = "%s0.2*Y" }`, d.pick("1.5", "1 + sin(x_)", "exp(-u^2)"), d.sign)
		k := slices.IndexFunc(d.lines, func(line string) bool { return strings.HasPrefix(line, "dynamics.dx") })
		d.lines[k] = strings.TrimSuffix(d.lines[k], `"`) + fmt.Sprintf(` + %s*dN"`, d.pick("(0.5 + Y - x)", "Y*(1 - x)"))
	}
	if kinds&2 != 0 || kinds == 4 && !horizon {
		d.add(`impulses.reset = { %s, amount = "%s%v" }`, d.pick(`to = { x = "0.9" }`, `to = { x = "0.7 + Y/2" }`,
			`choose = { q = { range = [0.5, 1.5] } }, to = { x = "q" }`), d.sign, d.between(0.05, 0.2))
	}
	if kinds&4 != 0 && horizon {
		d.add(`events.date = { at = { every = 0.23 }, %s }`, d.pick(`to = { x = "(x + 0.5 + Y)/2" }`, `stop = "`+d.sign+`(1.4 - x_)"`,
			`choose = { p = { values = [0, 0.5] } }, to = { x = "x + p*(1 - x)" }, amount = "`+d.sign+`0.1*p"`))
	}
}

// randomPeriods draws a model in discrete time.
func randomPeriods(seed uint64) *draft {
	d := &draft{Rand: rand.New(rand.NewPCG(seed, 5)), at: lehr.Point{"x": 1.0}}
	d.add(`shocks.Y = { %s }`, d.pick(`normal = [0, 0.3]`, `uniform = [-0.5, 0.4]`, `values = [-0.3, 0.2]`))
	d.add(`states.x = { %s }`, d.pick(`range = [-inf, inf]`, `range = [0, 2], boundary = "reflect"`, `range = [-0.5, 2.5]`))
	push, kind := "u", d.IntN(3)
	d.add(`actions.u = { %s }`, []string{`range = [-0.5, 0.5]`, `values = [-0.4, 0, 0.3]`, `range = [-1, 1], integer = true`}[kind])
	if kind > 0 && d.IntN(2) == 0 {
		d.tau = d.between(0.05, 0.5)
	}
	if d.IntN(2) == 0 {
		d.add(`states.z = { values = [-0.2, 0.3], probabilities = [[0.8, 0.2], [0.4, 0.6]] }`)
		push, d.at["z"] = "u + z", 0.3
	}
	d.add(`next.x = "%v*x + %s + Y"`, d.between(0.5, 1), push)
	d.add(`minimize.running = "1 + (x - 1)^2 + u^2 + 0.3*Y"`)
	d.add(`minimize.exit = "4 + x"`)
	if d.add(`minimize.factor = %v`, d.between(0.6, 0.9)); d.IntN(2) == 0 {
		d.add("minimize.horizon = %d\nminimize.terminal = \"abs(x)\"", 2+d.IntN(6))
	}
	if d.IntN(3) == 0 {
		d.add(`minimize.stop = "%v + x"`, d.between(2, 4))
	}
	return d
}

// randomModel draws a diffusion, with moves if so.
func randomModel(seed uint64, moving bool) *draft {
	d := &draft{Rand: rand.New(rand.NewPCG(seed, 4)), at: lehr.Point{}}
	goal := d.pick("minimize", "maximize")
	d.sign = map[string]string{"maximize": "-"}[goal]
	amount := func(key, format string, args ...any) {
		d.add(`%s.%s = "%s(%s)"`, goal, key, d.sign, fmt.Sprintf(format, args...))
	}

	push, running := "u", "1 + x_^2 + u^2/2"
	if d.IntN(3) == 0 {
		d.add(`states.z = { values = [-0.4, 0.5], rates = [[0, %v], [%v, 0]] }`, d.between(0.3, 2), d.between(0.3, 2))
		push, running, d.at["z"] = "u + z", running+" + z", 0.5
	}
	d.state("x", push, d.action())
	if d.IntN(6) == 0 {
		d.state("y", "0.1", d.pick("0.5*dW2", "0.3*dW1 + 0.5*dW2"))
		running += " + 0.3*sin(x_ + y_)"
	}
	discount := d.between(0.6, 1.2)
	if d.IntN(3) == 0 {
		d.add("%s.horizon = %v", goal, d.between(0.5, 1.5))
		amount("terminal", "%s", d.pick("x_^2", "max(x_, 0)", "1"))
		running, discount, d.at["t"] = running+" + 0.5*t", d.between(-0.3, 0.5), d.between(0, 0.3)
	}
	if moving {
		d.moves(d.at["t"] != nil)
	}
	if d.IntN(3) == 0 {
		amount("stop", "%v - 0.8*sin(x_)", d.between(1.6, 2.4))
	}
	amount("running", "%s", running)
	amount("exit", "1.5 + 0.3*cos(x_)")
	d.add(`%s.discount = "%v%s"`, goal, discount, d.pick("", " + 0.2*cos(x_)"))
	return d
}

// The simulator shares no discretization with the solver, so each checks the other on every mix of features.
func TestSolveAgreesWithSimulate(t *testing.T) {
	skipIfShort(t)
	for seed := range uint64(*randomModels) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d := randomModel(seed, seed%4 == 2)
			if seed%4 == 3 {
				d = randomPeriods(seed)
			}
			text := strings.Join(d.lines, "\n")
			t.Logf("with tau %v, at %v:\n%s", d.tau, d.at, text)
			checkBySimulation(t, solveText(t, text, lehr.Options{At: []lehr.Point{d.at}, Tau: d.tau, Tol: 1e-3}), 2000, 3e-3)
		})
	}
}
