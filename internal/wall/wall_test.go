package wall

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

func tester(t *testing.T, condition, boundary string) *Tester {
	t.Helper()
	m, err := model.Parse("", fmt.Appendf(nil, `
states = { x = { range = [0, 1], boundary = %q }, y = { range = [0, 1], boundary = "reflect" } }
domain = { wall = %q }
dynamics = { dx = "dW1", dy = "dW2" }
minimize = { discount = 1 }`, boundary, condition))
	if err != nil {
		t.Fatal(err)
	}
	p, err := problem.Compile(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	return New(p).Tester()
}

func TestReach(t *testing.T) {
	for _, c := range []struct {
		wall, boundary string
		a, b           []float64
		want           float64
	}{
		{"abs(x - 0.4) < 1e-13 and y < 0.7", "reflect", []float64{0.1, 0.1}, []float64{0.7, 0.2}, 0.5},
		{"abs(x - 0.4) < 1e-13 and y < 0.7", "reflect", []float64{0.1, 0.6}, []float64{0.7, 0.81}, 1},
		{"x == 0.4 and y < 0.7", "reflect", []float64{0.1, 0.1}, []float64{1, 0.2}, 1.0 / 3},
		{"(x + y - 1)^2 <= 0", "reflect", []float64{0.1, 0.1}, []float64{0.9, 0.7}, 4.0 / 7},
		{"0.3 < x < 0.35 and y < 0.7", "reflect", []float64{0.3, 0.1}, []float64{0.3, 0.9}, 1},
		{"0.3 < x < 0.35 and y < 0.7", "reflect", []float64{0.3, 0.1}, []float64{0.9, 0.1}, 0},
		{"x + y < 1", "reflect", []float64{0.25, 0.75}, []float64{0.875, 0.125}, 1},
		{"x^2 + y^2 < 1", "reflect", []float64{0, 1}, []float64{1, 1}, 1},
		{"x > 0 and log(x) < -1", "reflect", []float64{1, 0}, []float64{0, 0}, 1 - 1/math.E},
		{"sin(1000*x) > 0.999999", "reflect", []float64{0, 0}, []float64{1, 0}, math.Asin(0.999999) / 1000},
		{"abs(x - 0.1) < 1e-9", "periodic", []float64{0.9, 0}, []float64{1.3, 0}, 0.5 - 2.5e-9},
		{"abs(x - 0.5) < 1e-9", "periodic", []float64{0.1, 0}, []float64{-0.4, 0}, 1},
	} {
		w := tester(t, c.wall, c.boundary)
		if got := w.Reach(c.a, c.b); math.Abs(got-c.want) > 1e-6 || w.Crosses(c.a, c.b) != (c.want < 1) {
			t.Errorf("%s from %v to %v: reach %v, crosses %v; want %v", c.wall, c.a, c.b, got, w.Crosses(c.a, c.b), c.want)
		}
	}
}

// A segment first meets a thin ring where a quadratic equation says.
func TestReachOfARing(t *testing.T) {
	w, r := tester(t, "abs(sqrt((x - 0.5)^2 + (y - 0.5)^2) - 0.3) < 1e-11", "reflect"), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		a, b := []float64{r.Float64(), r.Float64()}, []float64{r.Float64(), r.Float64()}
		x, y, dx, dy := a[0]-0.5, a[1]-0.5, b[0]-a[0], b[1]-a[1]
		square, half, want := dx*dx+dy*dy, x*dx+y*dy, 1.0
		for _, sign := range []float64{1, -1} {
			if s := (sign*math.Sqrt(half*half-square*(x*x+y*y-0.09)) - half) / square; s >= 0 && s < 1 {
				want = s
			}
		}
		if got := w.Reach(a, b); math.Abs(got-want) > 1e-7 || w.Crosses(a, b) != (want < 1) {
			t.Fatalf("from %v to %v: reach %v, want %v", a, b, got, want)
		}
	}
}
