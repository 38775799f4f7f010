package lehr_test

import (
	"math"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

const (
	freePlane  = `states.x = { range = [-inf, inf] };states.y = { range = [-inf, inf] };`
	steered    = freePlane + `actions.u = { size = 2, range = [-inf, inf] };dynamics = { dx = "u[1]*dt", dy = "u[2]*dt" };`
	fourStates = `states.x = { size = 4, range = [-inf, inf] };dynamics.dx = "u*dt";`
	inSquare   = `states.x = { range = [-2, 2], boundary = "constrain" };states.y = { range = [-2, 2], boundary = "constrain" }
		actions.u = { size = 2, ball = 1 };`
	walking = inSquare + `dynamics = { dx = "u[1]*dt", dy = "u[2]*dt" };`
	turning = freePlane + `dynamics = { dx = "y*dt", dy = "-x*dt" };`
)

// Each of these breaks an assumption of a scheme that is not monotone. Where dx = u·dt costs f(x) + u², the value has the slope 2√f.
var temptingModels = map[string]struct {
	text, at string
	want     float64
}{
	"two steady states":   {steered + `minimize.running = "(x^2 - 1)^2 + y^2 + u@u"`, "x=0.3,y=0.5", 2*(2.0/3-0.291) + 0.25},
	"no curvature":        {steered + `minimize.running = "x^4 + y^4 + u@u"`, "x=1,y=0.5", 2 * 1.125 / 3},
	"a kink at the rest":  {steered + `minimize.running = "abs(x) + y^2 + u@u"`, "x=1,y=0.5", 4.0/3 + 0.25},
	"a narrow toll":       {steered + `minimize.running = "if(0.5 < x < 0.502, 400, x^2) + y^2 + u@u"`, "x=1,y=0.5", 1.25 + 0.08 - 0.002004},
	"far apart units":     {steered + `minimize.running = "1e8*x^2 + 1e-8*y^2 + u@u"`, "x=1e-2,y=100", 2},
	"a saturated action":  {freePlane + `actions.u = { size = 2, range = [-1, 1] };dynamics = { dx = "u[1]*dt", dy = "u[2]*dt" };minimize.running = "x^2 + y^2 + u@u"`, "x=3,y=0.5", 3 + 26.0/3 + 0.25},
	"four saturated":      {fourStates + `actions.u = { size = 4, range = [-1, 1] };minimize.running = "x@x + u@u"`, "x=[2,0,0.5,0]", 2 + 7.0/3 + 0.25},
	"four with a toll":    {fourStates + `actions.u = { size = 4, range = [-inf, inf] };minimize.running = "x@x + u@u + if(0.5 < x[1] < 0.502, 400, 0)"`, "x=[1,0,0,0]", 1.078021},
	"four with two rests": {fourStates + `actions.u = { size = 4, range = [-inf, inf] };minimize.running = "min(x[1]^2, 4*(x[1] - 1.5)^2) + x@x - x[1]^2 + u@u"`, "x=[0.95,0,0,0]", 0.5 + 1 - 0.9025},
	"refraction": {inSquare + `let.speed = "if(y < 0, 0.75, 1)";dynamics = { dx = "speed*u[1]*dt", dy = "speed*u[2]*dt" }
		domain.inside = "(x - 0.8)^2 + (y - 0.6)^2 > 0.01";minimize = { running = 1, exit = 0 }`, "x=-0.6,y=-0.8", 1/0.75 + 0.9},
	"a wall of no width":  {walking + `domain = { inside = "x < 1", wall = "abs(x) < 1e-9 and y < 1" };minimize = { running = 1, exit = 0 }`, "x=-1,y=0", math.Sqrt2 + 1},
	"a way round or stay": {walking + `domain = { inside = "x < 1", wall = "abs(x) < 0.1" };minimize = { running = 1, exit = 0, discount = 0.5 }`, "x=-1,y=0", 2},
	"a stronger opponent": {inSquare + `opponent.actions.d = { size = 2, ball = 1.2 };dynamics = { dx = "(u[1] + d[1])*dt", dy = "(u[2] + d[2])*dt" }
		domain.inside = "x^2 + y^2 > 0.25";minimize = { running = 1, exit = 0, discount = 1 }`, "x=0.55,y=0", 1},
	"a quadrant": {freePlane + `dynamics = { dx = "dW1", dy = "-0.99*dW1 + sqrt(1 - 0.99^2)*dW2" }
		maximize = { horizon = 1, terminal = "x > 0 and y > 0" }`, "x=0,y=0", 0.25 + math.Asin(-0.99)/(2*math.Pi)},
	"one noise for two": {freePlane + `dynamics = { dx = "dW", dy = "2*dW" };maximize = { horizon = 1, terminal = "x > 0 and y < 2" }`,
		"x=0,y=0", math.Erf(1/math.Sqrt2) / 2},
	"a step carried far": {`states.x = { range = [-inf, inf] };dynamics.dx = "dt + 0.001*dW";maximize = { horizon = 1, terminal = "x > 1.001" }`,
		"x=0", math.Erfc(1/math.Sqrt2) / 2},
	"three turns":    {turning + `maximize = { horizon = 20, terminal = "exp(x)" }`, "x=1,y=0", math.Exp(math.Cos(20))},
	"turns for ever": {turning + `maximize = { running = "x^2", discount = 0.05 }`, "x=1,y=0", 10 + 0.05/(2*4.0025)},
	"a tangent payoff": {`states.x = { range = [-inf, inf] };dynamics.dx = "dW";opponent.stop = "1 - abs(x)";minimize.discount = 0.5`,
		"x=0.5", math.Exp(-0.5)},
}

func TestTemptingModelsGetHonestErrors(t *testing.T) {
	skipIfShort(t)
	for name, m := range temptingModels {
		t.Run(strings.ReplaceAll(name, " ", "-"), func(t *testing.T) {
			t.Parallel()
			p := posed(m.text)
			at, err := p.ParsePoint(m.at)
			if err != nil {
				t.Fatal(err)
			}
			s, err := lehr.Solve(t.Context(), p, lehr.Options{At: []lehr.Point{at}, Tol: 1e-2, Threads: 1, Memory: 1 << 27, Seconds: 3})
			if err != nil && strings.Contains(err.Error(), "time limit") {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			if s.Error == nil && s.Short == "" {
				t.Error("the error is unknown, and yet the answer is not short")
			}
			wantWithinErrors(t, s.Probes, []float64{m.want})
		})
	}
}

func TestRestingOnARingIsNotCalledInfinite(t *testing.T) {
	skipIfShort(t)
	_, err := lehr.Solve(t.Context(), posed(steered+`minimize.running = "(x^2 + y^2 - 1)^2 + u@u"`),
		lehr.Options{At: []lehr.Point{{"x": 0.3, "y": 0.4}}})
	wantRefusal(t, err, "add a small discount")
}
