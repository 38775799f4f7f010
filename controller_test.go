package lehr_test

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

// A loopModel is a kind of policy that goes into a loop, with the box of its Coordinates from which points are drawn.
// A side with more than two numbers lists a regime's values.
type loopModel struct {
	text string
	tau  float64
	box  [][]float64
}

const (
	loopLine  = `states.x = { range = [-1, 1] };minimize.exit = 0;`
	loopPlane = `states.x = { size = 2, range = [-1, 1] };minimize.exit = "x[1]";`
)

var loopModels = map[string]loopModel{
	"tables": {box: [][]float64{{-1, 0, 0.3, 1}}, text: loopLine + `actions.u = { range = [-2, "cap(x)"] }
		tables.cap = { at = [-1, 0, 0.3], values = [0.1, 2, 1], between = "step" }
		tables.aim = { at = [[-0.5, 0, 0.5], [0, 1]], values = [[1, 2], [0, -1], [3, 1]], between = "smooth" }
		tables.price = { at = [-0.8, 0.1, 1], values = [1, 3, 2] };dynamics.dx = "u*dt + 0.5*dW"
		let.target = "aim(x, x^2)*normcdf(x) + norminv(logistic(3*x))/9 + lgamma(softplus(x))/gamma(2 + x) - log1p(expm1(x))"
		minimize.running = "1 + price(x)*(u - target)^2"`},
	"quadratic": {box: [][]float64{{-1, 1}, {-1, 1}}, text: loopPlane + `actions.u = { size = 2, range = [-0.6, 0.6] }
		dynamics.dx = "u*dt + 0.5*dW";minimize.running = "1 + u@u"`},
	"regulator": {box: [][]float64{{-1, 1}, {-1, 1}}, text: loopPlane + `actions.u = { size = 2, range = [-inf, inf] }
		dynamics.dx = "([[0, 1], [0, 0]]@x + u)*dt + 0.5*dW";minimize.running = "x@x + u@[[2, 1], [1, 3]]@u"`},
	"headings": {box: [][]float64{{-1, 1}, {-1, 1}}, text: loopPlane + `actions.a = { range = [0, 6], points = 25 }
		dynamics.dx = "[cos(a), sin(a)]*dt + 0.5*dW";minimize.running = 1`},
	"disc": {box: [][]float64{{-0.7, 0.7}, {-0.7, 0.7}}, text: loopPlane + `actions.u = { size = 2, ball = 1 }
		domain.inside = "x@x < 1";dynamics.dx = "u*dt + 0.5*dW";minimize.running = 1`},
	"pendulum": {box: [][]float64{{-20, 20}, {-4, 4}}, text: `states.a = { range = ["-pi", "pi"], boundary = "periodic" }
		states.w = { range = [-4, 4], boundary = "reflect" };actions.u = { range = [-1, 1] }
		dynamics.da = "w*dt + 0.2*dB";dynamics.dw = "(sin(a) + u)*dt + 0.3*dZ"
		minimize.running = "1 - cos(a + 0.3) + 0.5*u^2";minimize.discount = 0.5`},
	"saver": {box: [][]float64{{0, 4}, {0.5, 1, 1.5}}, text: `states.a = { range = [0, 4], boundary = "constrain" }
		states.y = { values = [0.5, 1, 1.5], rates = [[0, 1, 0], [1, 0, 1], [0, 1, 0]] }
		actions.c = { range = [0, inf] };dynamics.da = "(0.03*a + y - c)*dt"
		maximize.running = "-1/c";maximize.discount = 0.1`},
	"merton": {box: [][]float64{{0.5, 2}, {0, 1}}, text: `states.w = { range = [0.5, 2], spacing = "log" }
		actions.share = { range = [0, 2] };dynamics.dw = "w*share*(0.05*dt + 0.2*dW)"
		maximize.horizon = 1;maximize.terminal = "-1/w";maximize.exit = "-1/w"`},
	"put": {box: [][]float64{{40, 200}, {0, 1}}, text: `states.S = { range = [40, 200], spacing = "log" }
		dynamics.dS = "S*(0.05*dt + 0.2*dW)";maximize.horizon = 1;maximize.discount = 0.05
		maximize.stop = "max(100 - S, 0)";maximize.exit = "max(100 - S, 0)"`},
	"gears": {box: [][]float64{{-1, 1}}, text: `states.x = { range = [-1, 1], boundary = "constrain" }
		actions.u = { range = [-0.2, 0.3] };actions.gear = { values = [-1, 0.1, 1] }
		dynamics.dx = "(gear + u)*dt + 0.3*dW";minimize.running = "-x + u^2 + 0.1*gear^2 + 0.2*u*gear"
		minimize.discount = 1;minimize.stop = "0.1 + x^2"`},
	"soft": {tau: 0.2, box: [][]float64{{-1, 1}}, text: `states.x = { range = [-1, 1], boundary = "constrain" }
		actions.u = { values = [-1, 0, 2], weights = [1, 2, 3] }
		dynamics.dx = "u*dt + 0.5*dW";minimize.running = "x + 0.3*u^2";minimize.discount = 1`},
	"gaussian": {tau: 0.3, box: [][]float64{{-1, 1}}, text: loopLine + `actions.u = { normal = [0.2, 1] };actions.k = { values = [1, 2] }
		dynamics.dx = "k*u*dt + 0.5*dW";minimize.running = "1 + k*u^2"`},
	"singular": {box: [][]float64{{-3, 3}}, text: `states.x = { range = [-3, 3], boundary = "reflect" }
		actions.push = { range = [0, inf] };dynamics.dx = "-push*dt + dW";minimize.running = "x^2 + push";minimize.discount = 1`},
	"cart": {box: [][]float64{{-1, 1}, {-1, 1}, {-4, 4}, {-1, 1}}, text: `states.x = { size = 2, range = [-1, 1] }
		states.a = { range = ["-pi", "pi"], boundary = "periodic" };states.w = { range = [-1, 1], boundary = "reflect" }
		actions.u = { range = [-inf, inf] };dynamics.dx = "[x[2], u]*dt + dW";dynamics.da = "w*dt + dB"
		dynamics.dw = "(sin(a) - u*cos(a))*dt + dZ";minimize.running = "x@x - cos(a) + u^2";minimize.exit = 0`},
	"three": {box: [][]float64{{-1, 1}, {-1, 1}, {-1, 1}, {0, 1}}, text: `states.x = { size = 3, range = [-1, 1] }
		actions.u = { size = 2, range = [-inf, inf] };dynamics.dx = "[x[2], u[1], u[2]]*dt + dW"
		minimize = { running = "x@x + u@u", exit = 0, horizon = 1 }`},
	"maze": {box: [][]float64{{0.1, 1}, {-1, 1}}, text: `states.x = { size = 2, range = [-1, 1], boundary = ["exit", "constrain"] }
		actions.u = { size = 2, ball = 1 };domain.wall = "abs(x[1]) < 0.05 and x[2] < 0.5";dynamics.dx = "u*dt"
		minimize = { running = 1, exit = "2*x[1] + 2" }`},
	"game": {box: [][]float64{{-1, 1}, {-1, 1}}, text: loopPlane + `actions.u = { range = [-1, 1] };opponent.actions.d = { range = [-1, 1] }
		dynamics.dx = "[x[2], u + d]*dt + 0.5*dW";minimize.running = "1 + u^2 - 3*d^2"`},
	"static": {text: `actions.u = { range = [0, 1] };actions.k = { values = [1, 2] };minimize.running = "(u - 0.3*k)^2 - k"`},
}

func (m loopModel) solve(tb testing.TB) *lehr.Solution {
	tb.Helper()
	o := lehr.Options{Tau: m.tau, Threads: 1}
	switch {
	case strings.Contains(m.text, "domain.wall"):
		o.Tol = 1e-2
	case len(m.box) > 3:
		o.Points = []int{10}
	case m.box != nil:
		o.Points = []int{24}
	}
	s, err := lehr.Solve(context.Background(), posed(m.text), o)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// draw returns n states by row and by column. A tenth of the coordinates lie on an end.
func (m loopModel) draw(n int) (rows, columns [][]float64) {
	random := rand.New(rand.NewPCG(3, 4))
	if m.box == nil {
		return [][]float64{nil}, nil
	}
	rows, columns = make([][]float64, n), make([][]float64, len(m.box))
	for i := range rows {
		for k, side := range m.box {
			x := side[0] + (side[1]-side[0])*random.Float64()
			if len(side) > 2 || random.IntN(10) == 0 {
				x = side[random.IntN(len(side))]
			}
			rows[i], columns[k] = append(rows[i], x), append(columns[k], x)
		}
	}
	return rows, columns
}

func controllerOf(tb testing.TB, s *lehr.Solution, o lehr.ControllerOptions) (*lehr.Controller, []float64) {
	tb.Helper()
	c, err := s.Controller(o)
	if err != nil {
		tb.Fatal(err)
	}
	return c, make([]float64, len(c.ActionNames()))
}

func evalColumns(tb testing.TB, s *lehr.Solution, columns [][]float64) *lehr.Evaluation {
	tb.Helper()
	e, err := s.EvalColumns(context.Background(), columns, lehr.EvalOptions{Threads: 1})
	if err != nil {
		tb.Fatal(err)
	}
	return e
}

func TestControllerActsAsEvalWithoutAllocating(t *testing.T) {
	for name, m := range loopModels {
		t.Run(name, func(t *testing.T) {
			if len(m.box) > 3 {
				skipIfShort(t)
			}
			s := m.solve(t)
			rows, columns := m.draw(300)
			want := evalColumns(t, s, columns)
			c, action := controllerOf(t, s, lehr.ControllerOptions{})
			if !slices.Equal(c.ActionNames(), want.ActionNames) {
				t.Fatalf("the actions are %v, want %v", c.ActionNames(), want.ActionNames)
			}
			pass := func() {
				for i, state := range rows {
					stop, err := c.Act(action, state)
					if err != nil || stop != (want.Stop != nil && want.Stop[i]) {
						t.Fatalf("at %v: stop is %v, with the error %v", state, stop, err)
					}
					for k, got := range action {
						if got != want.Action[k][i] {
							t.Fatalf("at %v: action %d is %v, want %v", state, k, got, want.Action[k][i])
						}
					}
				}
			}
			// The short tests run under the race detector, whose build moves variables to the heap.
			if allocations := testing.AllocsPerRun(1, pass); allocations > 0 && !testing.Short() {
				t.Errorf("%d calls allocate %v times", len(rows), allocations)
			}
		})
	}
}

func TestControllerRefusesOrClips(t *testing.T) {
	s := loopModels["saver"].solve(t)
	strict, action := controllerOf(t, s, lehr.ControllerOptions{})
	lenient, clipped := controllerOf(t, s, lehr.ControllerOptions{Clip: true})
	_, err := strict.Act(action, []float64{-0.01, 0.5})
	wantRefusal(t, err, "a=-0.01, y=0.5 is outside the range of a")
	_, err = strict.Act(action, []float64{1})
	wantRefusal(t, err, "the coordinates [a y]")
	_, err = strict.Act(nil, []float64{1, 1})
	wantRefusal(t, err, "the actions [c]")
	for words, state := range map[string][]float64{"in no regime": {1, 0.7}, "NaN, y=1 is not": {math.NaN(), 1}, "inf": {math.Inf(1), 1}} {
		_, err = lenient.Act(clipped, state)
		wantRefusal(t, err, words)
	}
	// With nothing saved and the lowest income, the saver consumes that income. The regime is given to seven digits.
	if _, err := lenient.Act(clipped, []float64{-0.01, 0.5000001}); err != nil {
		t.Fatal(err)
	}
	wantNear(t, "consumption at the limit", clipped[0], 0.5, 1e-9)

	columns := [][]float64{{-1, 2, 9}, {0.5, 1, 7}}
	if err := s.Clip(columns); err != nil || !slices.Equal(slices.Concat(columns...), []float64{0, 2, 4, 0.5, 1, 7}) {
		t.Errorf("the clipped columns are %v, with the error %v", columns, err)
	}

	disc, action := controllerOf(t, loopModels["disc"].solve(t), lehr.ControllerOptions{Clip: true})
	_, err = disc.Act(action, []float64{0.9, 0.9})
	wantRefusal(t, err, "outside the domain")
}

func TestControllerOfANetwork(t *testing.T) {
	m := loopModels["quadratic"]
	o := lehr.LearnOptions{Options: lehr.Options{At: []lehr.Point{{"x": 0.0}}, Threads: 1}, Iterations: 1}
	s, err := lehr.Learn(context.Background(), posed(m.text), o)
	if err != nil {
		t.Fatal(err)
	}
	rows, columns := m.draw(20)
	want := evalColumns(t, s, columns)
	c, action := controllerOf(t, s, lehr.ControllerOptions{})
	for i, state := range rows {
		if _, err := c.Act(action, state); err != nil {
			t.Fatal(err)
		}
		wantNear(t, "the second action", action[1], want.Action[1][i], 1e-12)
	}
}

func BenchmarkAct(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(loopModels)) {
		b.Run(name, func(b *testing.B) {
			rows, _ := loopModels[name].draw(1024)
			c, action := controllerOf(b, loopModels[name].solve(b), lehr.ControllerOptions{})
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := c.Act(action, rows[i%len(rows)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
