package feature

import (
	"math"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/model"
)

func TestRestsAreFoundExactly(t *testing.T) {
	for _, c := range []struct {
		action, force, running string
		want                   []float64 // x, v and the cost; nil for no rest
	}{
		{"[-inf, inf]", "u", "x^2 + v^2 + u^2", []float64{0, 0, 0}},
		{"[-inf, inf]", "u - x", "3 + (x - 0.3)^2 + (u - 0.3)^2", []float64{0.3, 0, 3}},
		{"[-1, 1]", "u + sin(x)", "abs(x - 0.5)", []float64{0.5, 0, 0}},
		{"[-0.1, 0.1]", "u + sin(x)", "abs(x - 0.5)", nil}, // too weak to hold it there
		{"[-inf, inf]", "u - x", "(x - 1)^2 + u^2", nil},   // holding it costs
	} {
		text := `[states]; x = {range = [-inf, inf]}; v = {range = [-inf, inf]}; [actions]; u = {range = ` + c.action + `}
			[dynamics]; dx = "v*dt"; dv = "(` + c.force + `)*dt"; [minimize]; discount = 1; running = "` + c.running + `"`
		m, err := model.Parse("case", []byte(strings.ReplaceAll(text, ";", "\n")))
		if err != nil {
			t.Fatal(err)
		}
		p, err := problem.Compile(m, nil)
		if err != nil {
			t.Fatal(err)
		}
		const count = 64
		draw := sample.NewSequence(count)
		rests := Rests(&coeff.Reader{Problem: p}, [][]float64{draw.Between(-2, 2), draw.Between(-2, 2), make([]float64, count)})
		if len(rests) != len(c.want)/3 {
			t.Fatalf("%s: found %v, want %v", c.running, rests, c.want)
		}
		for _, r := range rests {
			if math.Abs(r.State[0]-c.want[0])+math.Abs(r.State[1]-c.want[1])+math.Abs(r.Cost-c.want[2]) > 1e-10 {
				t.Errorf("%s: found %v, want %v", c.running, r, c.want)
			}
		}
	}
}
