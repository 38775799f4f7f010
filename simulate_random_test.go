package lehr_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

var randomModels = flag.Int("models", 16, "how many random models TestSolveAgreesWithSimulate draws")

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

func randomModel(seed uint64) *draft {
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
			d := randomModel(seed)
			text := strings.Join(d.lines, "\n")
			t.Logf("with tau %v, at %v:\n%s", d.tau, d.at, text)
			checkBySimulation(t, solveText(t, text, lehr.Options{At: []lehr.Point{d.at}, Tau: d.tau, Tol: 1e-3}), 2000, 3e-3)
		})
	}
}
