package learn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

// everyTerm has each kind of action, controlled and correlated noise, a controlled discount, a hole, and a horizon.
const everyTerm = `
states = { x = { size = 4, range = [-1, 1] }, y = { range = [0.5, 2], spacing = "log" } }
[actions]
u = { size = 4, ball = 1 }
a = { values = [0.5, 1, 2], weights = [1, 2, 1] }
b = { range = [0, "y"] }
c = { normal = [0.2, 2] }
[dynamics]
dx = "(u + c*shift(x, 1))*dt + (1 + y/4)*dW1"
dy = "b*dt + a*dW2 + 0.3*dW3"
[domain]
inside = "norm(x) > 0.2"
[minimize]
horizon = 1
discount = "0.1*a"
running = "b^2 + c^2 + t*y"
exit = "sin(sum(x))*y + t"
terminal = "sin(sum(x))*y + 1"
`

func compiled(t *testing.T, text string) *problem.Problem {
	t.Helper()
	m, err := model.Parse("model.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	p, err := problem.Compile(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func testTrainer(t *testing.T, text string, tau float64) *trainer {
	t.Helper()
	b, release := newBudget(t.Context(), 0)
	t.Cleanup(release)
	tr, err := newTrainer(b, compiled(t, text), Options{Method: Newton, Tau: tau, Memory: 1 << 30, Progress: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func shaken(rng *rand.Rand, x []float64, by float64) []float64 {
	x = slices.Clone(x)
	for i := range x {
		x[i] += by * rng.NormFloat64()
	}
	return x
}

// checkSlope compares got with the central difference of f at 0.
func checkSlope(t *testing.T, what string, got []float64, f func(h float64) []float64) {
	t.Helper()
	const h = 1e-6
	up := slices.Clone(f(h))
	for j, down := range f(-h) {
		if want := (up[j] - down) / (2 * h); !(math.Abs(got[j]-want) <= 1e-4*(1+math.Abs(want))) {
			t.Fatalf("%s is %g at %d, not %g", what, got[j], j, want)
		}
	}
}

func TestChannelsAndJacobianMatchFiniteDifferences(t *testing.T) {
	for _, tau := range []float64{0, 0.3} {
		tr := testTrainer(t, everyTerm, tau)
		if !tr.ansatz.Exit || !tr.ansatz.Terminal {
			t.Fatalf("smooth amounts that agree are not built in: %+v", tr.ansatz)
		}
		for _, f := range families {
			c := tr.newCandidate(tr.ansatz, f)
			if c == nil { // it needs a kink
				continue
			}
			c.net = c.net.With(shaken(tr.rng, c.net.Weights, 0.1))
			rows := &batch{blocks: newBlocks(tr.cover(tr.rng, nn.Block), 2), evaluators: c.evaluators, choosers: tr.choosers}
			checkChannels(t, tr, c, rows.blocks[0].points)

			r, got, jacobian := make([]float64, nn.Block), make([]float64, nn.Block), nn.NewColumns(c.net.Size())
			rows.Block(0, 0, c.net, r, jacobian)
			direction := shaken(tr.rng, make([]float64, c.net.Size()), 0.1)
			for k, slope := range jacobian {
				got[k%nn.Block] += slope * direction[k/nn.Block]
			}
			checkSlope(t, f.name+": the Jacobian", got, func(h float64) []float64 {
				weights := slices.Clone(c.net.Weights)
				for k := range weights {
					weights[k] += h * direction[k]
				}
				rows.Block(0, 0, c.net.With(weights), r, nil)
				return r
			})
		}
	}
}

func checkChannels(t *testing.T, tr *trainer, c *candidate, points nn.Columns) {
	jet := slices.Clone(c.evaluators[0].read(c.net, points))
	along := func(variable, channel int) func(float64) []float64 {
		return func(h float64) []float64 {
			moved := slices.Clone(points)
			shift(moved.At(variable), h)
			return c.evaluators[0].read(c.net, moved).At(channel)
		}
	}
	for i := range points.Count() {
		checkSlope(t, c.design.Family+": a first derivative", jet.At(1+i), along(i, 0))
	}
	for k, pair := range tr.pairs {
		checkSlope(t, c.design.Family+": a second derivative", jet.At(tr.second(k)), along(pair[0], 1+pair[1]))
	}
}

// Under π the mean of dμ/dπ is 1, which holds the density of each kind of head, squashing included.
func TestActorDensitiesAreThoseOfTheirDraws(t *testing.T) {
	tr := testTrainer(t, everyTerm, 0.3)
	points := newBlocks(tr.seen[:nn.Block], 1)[0].points
	for _, action := range tr.p.Actions {
		one := *tr.p
		one.Actions = append(one.Actions[:0:0], action)
		a, mean := newActor(&one, tr.seen, tr.rng), 0.0
		a.net.Weights = shaken(tr.rng, a.net.Weights, 0.02)
		shift(a.logSD, 0.4)
		const draws = 400
		for range draws {
			for _, density := range a.drawPair(tr.rng, points, a.run(points))[0].density {
				mean += math.Exp(-density) / (draws * nn.Block)
			}
		}
		if math.Abs(mean-1) > 0.05 {
			t.Errorf("%s: the mean is %g", action.Vars[0].Name, mean)
		}
	}
}

func TestMirrorSlopeMatchesFiniteDifferences(t *testing.T) {
	tr := testTrainer(t, everyTerm, 0)
	c := newOptimizer(newActor(tr.p, tr.seen, tr.rng), Mirror, tr.rng)
	s := c.sample(t.Context(), tr.seen[:nn.Block])[0]
	for k := range s.draws {
		s.draws[k].advantage = shaken(tr.rng, make([]float64, nn.Block), 1)
	}
	c.oldLogSD, c.logSD, c.net.Weights = c.logSD, shaken(tr.rng, c.logSD, 0.05), shaken(tr.rng, c.net.Weights, 0.01)
	c.addSlope(s)
	objective := func() (sum float64) {
		out := c.run(s.points)
		for _, d := range s.draws {
			for j, logRatio := range c.logRatio(d, out, s.old) {
				sum += math.Exp(logRatio) * d.advantage[j] / float64(len(s.draws))
			}
		}
		for _, h := range c.heads {
			for k := h.lo * nn.Block; k < h.hi*nn.Block; k++ {
				gap, logSD := out[k]-s.old[k], c.logSD[k/nn.Block]
				if h.Values != nil {
					sum += penalty * math.Exp(out[k]) * gap
				} else { // the old spread is 1
					sum += penalty * ((gap*gap+math.Exp(2*logSD)-1)/2 - logSD)
				}
			}
		}
		return sum
	}
	for _, part := range [][2][]float64{{c.net.Weights, c.slope}, {c.logSD, c.slopeSD}} {
		for k := 0; k < len(part[0]); k += 1 + len(part[0])/40 {
			checkSlope(t, "the slope", part[1][k:], func(h float64) []float64 {
				part[0][k] += h
				defer func() { part[0][k] -= h }()
				return []float64{objective()}
			})
		}
	}
}

func TestADamagedDesignIsRefused(t *testing.T) {
	tr := testTrainer(t, everyTerm, 0)
	c := tr.newCandidate(tr.ansatz, denseFamily)
	if _, err := NewField(tr.p, c.design, c.net.Weights); err != nil {
		t.Fatal(err)
	}
	for k, damage := range []func(*Design){
		func(d *Design) { d.Center = nil },
		func(d *Design) { d.Faces = []int{99} },
		func(d *Design) { d.Inputs = slices.Repeat([]Input{{Feature: 99}}, len(d.Inputs)) },
		func(d *Design) { d.Shape.First++ },
		func(d *Design) { d.Shape.Terms = [][]int{{99}} },
	} {
		d := c.design
		damage(&d)
		if _, err := NewField(tr.p, d, c.net.Weights); err == nil {
			t.Errorf("damage %d was not seen", k)
		}
	}
}

// With the loadings as they are, and with those that the covariance gives where an action changes it.
func TestAPathStepHasTheModelsCovariance(t *testing.T) {
	for _, size := range []string{"0.5", "a"} {
		tr := testTrainer(t, `
states = { x = { range = [-1, 1] }, y = { range = [-1, 1] } }
actions.a = { range = [0.5, 1] }
dynamics = { dx = "2*dW1", dy = "`+size+`*dW1 + 3*dW2" }
minimize = { running = "a", exit = 0 }`, 0)
		w := tr.walkers[0]
		terms := tr.choosers[0].choose(w.points, nn.NewColumns(tr.source()), relaxation{}) // a flat value chooses a = 0.5
		in := appendColumns(nil, w.points)
		for _, k := range w.terms {
			in = append(in, terms.At(k))
		}
		next := w.machine.Run(2, append(in, []float64{1, 1}, []float64{1, 0}, []float64{0, 1}))
		x, y := next[0], next[1]
		got := []float64{x[0]*x[0] + x[1]*x[1], x[0]*y[0] + x[1]*y[1], y[0]*y[0] + y[1]*y[1]}
		if !floats.EqualApprox(got, []float64{4, 1, 9.25}, 1e-12) {
			t.Errorf("with the loading %s the covariances are %v", size, got)
		}
	}
}
