package lehr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

// A planeModel has two states and no noise, and a value that is known at any point.
type planeModel struct {
	text  string
	box   float64 // starts are drawn from -box to box
	value func(x, y float64) float64
	free  func(x, y float64) bool // nil if every start is
}

func between(r *rand.Rand, lo, hi float64) float64 {
	return math.Round(100*(lo+(hi-lo)*r.Float64())) / 100
}

// firstRoot returns the first time at which a function is not positive.
func firstRoot(f func(t float64) float64) float64 {
	const step = 0.005
	lo := 0.0
	for f(lo+step) > 0 {
		lo += step
	}
	for width := step / 2; width > 1e-10; width /= 2 {
		if f(lo+width) > 0 {
			lo += width
		}
	}
	return lo
}

const openPlane = `states.x = { range = [-inf, inf] };states.y = { range = [-inf, inf] };`

// cart is the least time in which a bounded force brings a cart into a disc. What it can reach at time t is convex, and its edge
// is traced by the actions that switch once.
func cart(r *rand.Rand) planeModel {
	force, radius := between(r, 0.5, 2), between(r, 0.05, 0.3)
	return planeModel{
		text: openPlane + fmt.Sprintf(`actions.u = { range = [%g, %g] };domain.inside = "x^2 + y^2 > %g^2"
			dynamics.dx = "y*dt";dynamics.dy = "u*dt";minimize.running = 1;minimize.exit = 0`, -force, force, radius),
		box: 1.5, free: func(x, y float64) bool { return math.Hypot(x, y) > radius+0.05 },
		value: func(x, y float64) float64 {
			return firstRoot(func(t float64) float64 {
				const switches = 4000
				least := math.Inf(1)
				for k := range switches + 1 {
					s := t * float64(k) / switches
					gain, shift := force*(2*s-t), force*(t*t/2-(t-s)*(t-s))
					least = min(least, math.Hypot(x+y*t+shift, y+gain), math.Hypot(x+y*t-shift, y-gain))
				}
				return least - radius
			})
		},
	}
}

// boat is Zermelo's problem in a steady current, with a discount. The boat steers straight.
func boat(r *rand.Rand) planeModel {
	current, radius, discount := between(r, 0, 0.8), between(r, 0.02, 0.3), between(r, 0, 1)
	return planeModel{
		text: openPlane + fmt.Sprintf(`actions.u = { size = 2, ball = 1 };domain.inside = "x^2 + y^2 > %g^2"
			dynamics.dx = "(u[1] + %g)*dt";dynamics.dy = "u[2]*dt";maximize.exit = 1;maximize.discount = %g`, radius, current, discount+0.1),
		box: 1.5, free: func(x, y float64) bool { return math.Hypot(x, y) > radius+0.05 },
		value: func(x, y float64) float64 {
			return math.Exp(-(discount + 0.1) * firstRoot(func(t float64) float64 { return math.Hypot(x+current*t, y) - t - radius }))
		},
	}
}

// track is the least distance from the ends of a track that a disturbance can force: that after braking fully.
func track(r *rand.Rand) planeModel {
	push := between(r, 0.1, 0.5)
	return planeModel{
		text: openPlane + fmt.Sprintf(`actions.u = { range = [-1, 1] };opponent.actions.d = { range = [%g, %g] };opponent.stop = "1 - abs(x)"
			dynamics.dx = "y*dt";dynamics.dy = "(u + d)*dt";maximize.horizon = 3;maximize.terminal = "1 - abs(x)"`, -push, push),
		box: 1, value: func(x, y float64) float64 { return 1 - max(math.Abs(x), math.Abs(x+y*math.Abs(y)/(2*(1-push)))) },
	}
}

// A block is a wall from (x0, y0) to (x1, y1).
type block [4]float64

// blocks reports whether the segment between two points passes through its inside.
func (b block) blocks(p, q [2]float64) bool {
	const edge = 1e-9
	lo, hi := 0.0, 1.0
	for k := range 2 {
		enter, leave := (b[k]+edge-p[k])/(q[k]-p[k]), (b[k+2]-edge-p[k])/(q[k]-p[k])
		lo, hi = max(lo, min(enter, leave)), min(hi, max(enter, leave))
	}
	return lo < hi
}

// maze is the shortest way among some blocks, which bends only at their corners. Some blocks are thinner than any cell.
func maze(r *rand.Rand) planeModel {
	const radius = 0.05
	var blocks []block
	var walls []string
	corners := [][2]float64{{0, 0}}
	for len(blocks) < 4 {
		x, y, long, short := between(r, -0.8, 0.5), between(r, -0.8, 0.5), between(r, 0.3, 0.45), []float64{1e-5, 0.03, 0.2}[r.IntN(3)]
		b := block{x, y, x + long, y + short}
		if r.IntN(2) == 0 {
			b = block{x, y, x + short, y + long}
		}
		apart := !(b[0] < 0.15 && b[2] > -0.15 && b[1] < 0.15 && b[3] > -0.15)
		for _, other := range blocks {
			apart = apart && (b[0] > other[2]+0.05 || b[2] < other[0]-0.05 || b[1] > other[3]+0.05 || b[3] < other[1]-0.05)
		}
		if apart {
			blocks, walls = append(blocks, b), append(walls, fmt.Sprintf("(%.9g < x < %.9g and %.9g < y < %.9g)", b[0], b[2], b[1], b[3]))
			corners = append(corners, [2]float64{b[0], b[1]}, [2]float64{b[0], b[3]}, [2]float64{b[2], b[1]}, [2]float64{b[2], b[3]})
		}
	}
	length := func(p, q [2]float64) float64 {
		for _, b := range blocks {
			if b.blocks(p, q) {
				return math.Inf(1)
			}
		}
		return math.Hypot(p[0]-q[0], p[1]-q[1])
	}
	distances := make([]float64, len(corners))
	from := func(p [2]float64) float64 {
		least := math.Inf(1)
		for k, q := range corners {
			if q != p {
				least = min(least, length(p, q)+distances[k])
			}
		}
		return least
	}
	for k := 1; k < len(corners); k++ {
		distances[k] = math.Inf(1)
	}
	for range corners {
		for k := 1; k < len(corners); k++ {
			distances[k] = min(distances[k], from(corners[k]))
		}
	}
	return planeModel{
		text: fmt.Sprintf(`states.x = { range = [-1, 1], boundary = "constrain" };states.y = { range = [-1, 1], boundary = "constrain" }
			actions.u = { size = 2, ball = 1 };domain.inside = "x^2 + y^2 > %g^2";domain.wall = "%s"
			dynamics.dx = "u[1]*dt";dynamics.dy = "u[2]*dt";minimize.running = 1;minimize.exit = 0`, radius, strings.Join(walls, " or ")),
		box: 0.95, value: func(x, y float64) float64 { return from([2]float64{x, y}) - radius },
		free: func(x, y float64) bool {
			return math.Hypot(x, y) > 0.1 && !math.IsInf(length([2]float64{x - 1e-3, y - 1e-3}, [2]float64{x + 1e-3, y + 1e-3}), 1)
		},
	}
}

func (m planeModel) starts(r *rand.Rand, count int) (at []lehr.Point, want []float64) {
	for len(at) < count {
		if x, y := between(r, -m.box, m.box)+0.003, between(r, -m.box, m.box)+0.003; m.free == nil || m.free(x, y) {
			at, want = append(at, lehr.Point{"x": x, "y": y}), append(want, m.value(x, y))
		}
	}
	return at, want
}

// wantWithinErrors checks that values are within twice their errors, and returns the largest share of that which one uses.
func wantWithinErrors(t *testing.T, probes []lehr.Probe, want []float64) (share float64) {
	t.Helper()
	for k, p := range probes {
		if p.Error != nil {
			wantNear(t, fmt.Sprint("the value at ", p.At), p.Value, want[k], 2**p.Error+1e-6)
			share = max(share, math.Abs(p.Value-want[k])/(2**p.Error+1e-6))
		}
	}
	return share
}

// TestRandomNoiselessModels takes LEHR_MODELS of each kind if that is set.
func TestRandomNoiselessModels(t *testing.T) {
	skipIfShort(t)
	count, err := strconv.Atoi(os.Getenv("LEHR_MODELS"))
	if err != nil {
		count = 1
	}
	for name, draw := range map[string]func(*rand.Rand) planeModel{"cart": cart, "boat": boat, "track": track, "maze": maze} {
		for seed := range count {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				r := rand.New(rand.NewPCG(uint64(seed), 13))
				m := draw(r)
				at, want := m.starts(r, 3)
				s, err := lehr.Solve(t.Context(), posed(m.text), lehr.Options{At: at, Tol: []float64{3e-3, 1e-2, 1e-3}[seed%3], Threads: 1, Seconds: 6})
				if err != nil {
					t.Fatal(err)
				}
				if s.Short != "" {
					t.Error(s.Short)
				}
				share := wantWithinErrors(t, s.Probes, want)
				elsewhere := 0.0
				for range 20 {
					at, want = m.starts(r, 1)
					if probes, err := s.Eval(t.Context(), at); err == nil { // it may lie beyond a cut
						elsewhere = max(elsewhere, wantWithinErrors(t, probes, want))
					}
				}
				t.Logf("%.2f s on %v: %.2f of the allowance at the probes, and %.2f elsewhere", s.Seconds, s.Points, share, elsewhere)
				if t.Failed() {
					t.Log(m.text)
				}
			})
		}
	}
}

func TestSavedPoliciesReachTheTargetPastWalls(t *testing.T) {
	skipIfShort(t)
	r := rand.New(rand.NewPCG(7, 7))
	for range 2 {
		m := maze(r)
		at, want := m.starts(r, 40)
		solved, err := lehr.Solve(t.Context(), posed(m.text), lehr.Options{At: at[:1], Tol: 1e-2})
		path := filepath.Join(t.TempDir(), "maze.npz")
		if err == nil {
			err = solved.Save(path)
		}
		if err != nil {
			t.Fatal(err)
		}
		s, err := lehr.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		run, err := s.Simulate(t.Context(), lehr.SimulateOptions{Options: lehr.Options{At: at}})
		if err != nil {
			t.Fatal(err, m.text)
		}
		for k, e := range run.Probes {
			wantNear(t, fmt.Sprint("the time from ", e.At), e.Value, want[k]+0.02, 0.021)
		}
	}
}

func TestSmallTargetsAndNarrowPassagesAreFound(t *testing.T) {
	skipIfShort(t)
	const walker = `states.x = { range = [-1, 1], boundary = "constrain" };states.y = { range = [-1, 1], boundary = "constrain" }
		actions.u = { size = 2, ball = 1 };dynamics = { dx = "u[1]*dt", dy = "u[2]*dt" };minimize = { running = 1, exit = 0 };`
	at := []lehr.Point{{"x": -0.5, "y": 0.313}}
	solvedAt(t, walker+`domain.inside = "x < 0.9 and (x - 0.107)^2 + (y - 0.313)^2 > 0.003^2"`, 1e-2, at, 0.604)
	solvedAt(t, walker+`domain = { inside = "x < 0.5", wall = "abs(x) < 0.02 and y > -0.9 and abs(y - 0.313) > 0.004" }`, 1e-2, at, 1)
}
