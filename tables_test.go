package lehr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/interp"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/model"
)

// A curve is a table of one argument on [0, 1], with a reading of it that owes nothing to lehr.
type curve struct {
	model.Table
	at func(float64) float64
}

func drawCurve(t *testing.T, random *rand.Rand, between, shape string, count int) curve {
	t.Helper()
	x, y := make([]float64, count), make([]float64, count)
	for i := range x {
		x[i] = float64(i) / float64(count-1) // nested grids all meet the teeth of a saw at the same places
		if shape == "noise" {
			x[i] = (float64(i) + 0.8*random.Float64()) / float64(count)
		}
		y[i] = map[string]float64{"noise": 0.5 + random.Float64(), "wave": 1 + math.Sin(7*x[i])/2, "saw": float64(1 + i%2), "spike": 1}[shape]
	}
	if shape == "spike" {
		y[2*count/5|1] = 10
	}
	c := curve{Table: model.Table{Name: "f", Of: []string{"x"}, Columns: [][]float64{x, y}, Between: between}}
	fit := map[string]interp.FittablePredictor{"linear": &interp.PiecewiseLinear{}, "smooth": &interp.FritschButland{}}[between]
	if fit == nil {
		c.at = func(v float64) float64 {
			i, _ := slices.BinarySearch(x, math.Nextafter(v, 2))
			return y[max(i-1, 0)]
		}
		return c
	}
	if err := fit.Fit(x, y); err != nil {
		t.Fatal(err)
	}
	c.at = fit.Predict
	return c
}

// tableProbe is where the models of a curve are solved.
const tableProbe = 0.37

// integral integrates over [0, 1] a function that is smooth between the curve's points and the probe.
func (c curve) integral(f func(float64) float64) (total float64) {
	ends := slices.Sorted(slices.Values(append([]float64{0, tableProbe, 1}, c.Columns[0]...)))
	for i := 1; i < len(ends); i++ {
		total += quad.Fixed(f, ends[i-1], ends[i], 24, quad.Legendre{}, 0)
	}
	return total
}

// green is the time that a Brownian motion from the probe spends near y before it leaves [0, 1].
func green(y float64) float64 { return 2 * min(tableProbe, y) * (1 - max(tableProbe, y)) }

var curveModels = map[string]struct {
	text   string
	counts []int // of points
	exact  func(c curve) float64
}{
	"running": {`states.x = { range = [0, 1] };dynamics.dx = "dW";minimize = { running = "f(x)", exit = 0 }`, []int{7, 129, 4097},
		func(c curve) float64 { return c.integral(func(y float64) float64 { return green(y) * c.at(y) }) }},
	"noise": {`states.x = { range = [0, 1] };dynamics.dx = "f(x)*dW";minimize = { running = 1, exit = 0 }`, []int{7, 33},
		func(c curve) float64 {
			return c.integral(func(y float64) float64 { return green(y) / c.at(y) / c.at(y) })
		}},
	"terminal": {`states.x = { range = [-inf, inf] };dynamics.dx = "0.3*dW";minimize = { horizon = 1, terminal = "f(x)" }`, []int{7},
		func(c curve) float64 {
			law := distuv.Normal{Mu: tableProbe, Sigma: 0.3}
			return c.integral(func(y float64) float64 { return law.Prob(y) * c.at(y) }) + c.at(-1)*law.CDF(0) + c.at(2)*law.Survival(1)
		}},
	"time": {`states.x = { range = [0, inf], spacing = "log" };dynamics.dx = "x*f(t)*(0.05*dt + 0.2*dW)"
		maximize = { horizon = 1, discount = "0.05*f(t)", terminal = "max(0.4 - x, 0)" }`, []int{7, 129},
		func(c curve) float64 { // Black and Scholes, with the total rate and variance
			rate, sd := 0.05*c.integral(c.at), 0.2*math.Sqrt(c.integral(func(y float64) float64 { return c.at(y) * c.at(y) }))
			d := (math.Log(tableProbe/0.4)+rate)/sd + sd/2
			return 0.4*math.Exp(-rate)*distuv.UnitNormal.CDF(sd-d) - tableProbe*distuv.UnitNormal.CDF(-d)
		}},
	"action": {`states.x = { range = [0, 1] };actions.u = { range = [0, 1] };dynamics.dx = "dW"
		minimize = { running = "f(u) + (u - 0.3)^2", exit = 0 }`, []int{7, 129},
		func(c curve) float64 {
			const tries = 1 << 19
			cost, least := func(u float64) float64 { return c.at(u) + (u-0.3)*(u-0.3) }, math.Inf(1)
			for i := range tries + 1 {
				least = min(least, cost(float64(i)/tries))
			}
			for _, u := range c.Columns[0] {
				least = min(least, cost(u), cost(max(u-1e-14, 0)))
			}
			return least * c.integral(green)
		}},
}

func TestErrorsHoldOnRandomTables(t *testing.T) {
	skipIfShort(t)
	const exactTo = 1e-8
	for name, m := range curveModels {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(14, 6))
			for _, count := range m.counts {
				for _, between := range []string{"linear", "step", "smooth"} {
					for _, shape := range []string{"noise", "wave", "saw", "spike"} {
						c := drawCurve(t, random, between, shape, count)
						source := orPanic(model.Parse("m.toml", []byte(strings.ReplaceAll(m.text, ";", "\n"))))
						source.Tables = []model.Table{c.Table}
						s := orPanic(lehr.Solve(t.Context(), orPanic(lehr.Compile(source, nil)), lehr.Options{At: []lehr.Point{{"x": tableProbe}}}))
						what := fmt.Sprintf("the value for a %s %s of %d points", between, shape, count)
						wantNear(t, what, s.Probes[0].Value, m.exact(c), min(*s.Error, s.Tol*s.Probes[0].Value)+exactTo)
					}
				}
			}
		})
	}
}

func TestASoftChoiceOnATableIsALogIntegral(t *testing.T) {
	const tau = 0.2
	random := rand.New(rand.NewPCG(2, 3))
	for _, count := range []int{7, 60, 500} {
		for _, between := range []string{"linear", "step", "smooth"} {
			c := drawCurve(t, random, between, "noise", count)
			m := &model.Model{Tables: []model.Table{c.Table}, Actions: []model.Action{{Name: "u", Range: model.Pair{"0", "1"}}}, Running: "f(u) + u"}
			s := orPanic(lehr.Solve(t.Context(), orPanic(lehr.Compile(m, nil)), lehr.Options{Tau: tau}))
			want := -tau * math.Log(c.integral(func(u float64) float64 { return math.Exp(-(c.at(u) + u) / tau) }))
			wantNear(t, fmt.Sprintf("the value for %d points, %s", count, between), s.Probes[0].Value, want, 1e-7)
		}
	}
}

func TestTwoActionsShareATable(t *testing.T) {
	// Along u = v the cost has a shallow well at 0.1, where a descent would end, and a deep one at 0.8.
	p := posed(`tables.f = { at = [0, 0.1, 0.6, 0.75, 0.8, 0.85, 1], values = [1, 0.5, 1, 2, 0, 2, 1] }
		actions.u = { range = [0, 1] };actions.v = { range = [0, 1] };minimize.running = "f(u) + (u - v)^2 + (v - 0.2)^2"`)
	wantNear(t, "the value", orPanic(lehr.Solve(t.Context(), p, lehr.Options{})).Probes[0].Value, 0.6*0.6/2, 1e-9)
}

func orPanic[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// besideTable writes a model that pays the table f while it waits, and the table's file with a constant value.
func besideTable(folder string, value float64) *lehr.Problem {
	const text = "parameters.k = 1\ntables.f = { file = 'f.csv', of = 'x' }\nstates.x = { range = [0, 1] }\n" +
		"dynamics.dx = 'dW'\nminimize = { running = 'k*f(x)', exit = 0 }"
	orPanic(0, os.WriteFile(filepath.Join(folder, "m.toml"), []byte(text), 0o600))
	orPanic(0, os.WriteFile(filepath.Join(folder, "f.csv"), fmt.Appendf(nil, "x,f\n0,%v\n1,%[1]v\n", value), 0o600))
	return orPanic(lehr.Open(filepath.Join(folder, "m.toml"), lehr.Input{}))
}

func TestAResultHoldsItsTables(t *testing.T) {
	folder, path, at := t.TempDir(), filepath.Join(t.TempDir(), "result.npz"), []lehr.Point{{"x": 0.5}}
	orPanic(0, orPanic(lehr.Solve(t.Context(), besideTable(folder, 8), lehr.Options{At: at})).Save(path))
	orPanic(0, os.RemoveAll(folder))
	again := orPanic(lehr.Solve(t.Context(), orPanic(lehr.Load(path)).Problem(), lehr.Options{At: at}))
	wantNear(t, "the value", again.Probes[0].Value, 8*0.25, 1e-9)
}

func TestAJournalNoticesAChangedTable(t *testing.T) {
	folder := t.TempDir()
	o := lehr.SweepOptions{Probes: []string{"x=0.5"}, Vary: []lehr.Variation{{Name: "k", Values: []string{"1", "2"}}}}
	o.Journal = filepath.Join(folder, "journal")
	orPanic(lehr.Sweep(t.Context(), besideTable(folder, 8), o))
	if s := orPanic(lehr.Sweep(t.Context(), besideTable(folder, 8), o)); s.Resumed != len(s.Runs) {
		t.Errorf("%d of %d runs were resumed", s.Resumed, len(s.Runs))
	}
	if _, err := lehr.Sweep(t.Context(), besideTable(folder, 9), o); !lehr.IsBadInput(err) {
		t.Errorf("a sweep with another table took the journal: %v", err)
	}
}
