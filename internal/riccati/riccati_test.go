package riccati_test

import (
	"math"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/riccati"
	"github.com/lehr-solver/lehr/model"
)

func find(t *testing.T, text string) (*problem.Problem, *riccati.Quadratic) {
	t.Helper()
	const plane = `states.x = { range = [-inf, inf] };states.v = { range = [-inf, inf] };`
	m, err := model.Parse("test", []byte(strings.ReplaceAll(plane+text, ";", "\n")))
	if err != nil {
		t.Fatal(err)
	}
	p, err := problem.Compile(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p, riccati.Find(p, []float64{0.3, 0.2}, []float64{0.1})
}

// Around x = 2 the value of the double integrator is √3·x² + 2xv + √3·v², and the closed loop is x″ + √3·x′ + x = noise.
func TestDoubleIntegrator(t *testing.T) {
	p, q := find(t, `actions.u = { range = [-1, 1] };dynamics = { dx = "v*dt", dv = "u*dt + 0.5*dW" }
		minimize = { running = "(x - 2)^2 + v^2 + u^2", discount = 1e-12 }`)
	axes, root := q.PrincipalAxes(p), math.Sqrt(3)
	y := [2]float64{axes.Inverse.At(0, 0) - axes.Inverse.At(0, 1), axes.Inverse.At(1, 0) - axes.Inverse.At(1, 1)}
	for name, pair := range map[string][2]float64{
		"the value":                 {q.At([]float64{3, -1}), 2*root - 2},
		"half the squared distance": {(y[0]*y[0] + y[1]*y[1]) / 2, 2*root - 2},
		"the deviation of x":        {q.Deviations(p)[0], 0.5 / math.Sqrt(2*root)},
		"the slowest decay":         {q.Rates()[0], root / 2},
		"the excursion of x":        {q.Excursions([][]float64{{3, 0}})[0][1], 1},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-8 {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestNoQuadratic(t *testing.T) {
	for name, text := range map[string]string{
		"out of reach":      `actions.u = { range = [-1, 1] };dynamics = { dx = "x*dt", dv = "u*dt" };minimize.running = "x^2 + v^2 + u^2"`,
		"unseen":            `actions.u = { range = [-1, 1] };dynamics = { dx = "(x + u)*dt", dv = "u*dt" };minimize.running = "v^2 + u^2"`,
		"action on a bound": `actions.u = { range = [0, 1] };dynamics = { dx = "v*dt", dv = "u*dt" };minimize.running = "x^2 + v^2 + u^2"`,
	} {
		if _, q := find(t, text); q != nil {
			t.Errorf("%s: found %v", name, q.Hessian)
		}
	}
}
