package linear

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/lehr-solver/lehr/internal/par"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A manufactured system has a known solution, from which the right-hand side is computed row by row.
type manufactured struct {
	name  string
	shape Shape
	row   func(x, rates []float64) (kill float64) // x is in [0, 1] on each axis; arms that leave the grid are removed
}

func (m manufactured) build(transpose bool) (g *Grid, want, b []float64) {
	s := m.shape
	s.Offsets, s.Exact = append(axisOffsets(len(s.Dims), s.Regimes), s.Offsets...), true
	g, want, b = NewGrid(s, nil), make([]float64, s.size()), make([]float64, s.size())
	x, rates := make([]float64, len(s.Dims)), make([]float64, len(s.Offsets))
	place := func(row int) {
		for axis := len(x) - 1; axis >= 0; axis-- {
			x[axis], row = float64(row%s.Dims[axis])/float64(s.Dims[axis]-1), row/s.Dims[axis]
		}
	}
	for row := range want {
		place(row)
		want[row] = 2 + math.Sin(5*x[0]+3*x[len(x)-1])
	}
	for row := range want {
		place(row)
		clear(rates)
		kill := m.row(x, rates)
		b[row] += kill * want[row]
		for band, offset := range s.Offsets {
			if to := s.neighbor(row, offset); to < 0 {
				rates[band] = 0
			} else if transpose {
				b[row], b[to] = b[row]+rates[band]*want[row], b[to]-rates[band]*want[row]
			} else {
				b[row] += rates[band] * (want[row] - want[to])
			}
		}
		g.SetRow(row, rates, kill)
	}
	return g, want, b
}

func fill(rates []float64, rate float64) {
	for k := range rates {
		rates[k] = rate
	}
}

func hardSystems(n int) []manufactured {
	rng, square := rand.New(rand.NewPCG(3, 4)), Shape{Dims: []int{n, n + 3}}
	wide := func(offsets ...[]int) Shape { return Shape{Dims: square.Dims, Offsets: offsets} }
	inDisk := func(x []float64) bool { return math.Hypot(x[0]-0.4, x[1]-0.5) < 0.3 }
	ends := func(x []float64, kill float64) float64 {
		if slices.Min(x) == 0 || slices.Max(x) == 1 {
			return kill
		}
		return 0
	}
	var jumps [][]int
	for k := 1; k < 20; k++ {
		jumps = append(jumps, []int{k, 0, 0})
	}
	return []manufactured{
		{"hardly killed", square, func(_, r []float64) float64 { fill(r, 1e4); return 1e-4 }},
		{"killed at one node", square, func(x, r []float64) float64 { fill(r, 1); return 1 - math.Ceil(max(x[0], x[1])) }},
		{"stopping region", square, func(x, r []float64) float64 {
			if inDisk(x) {
				return 1
			}
			fill(r, 1e4)
			return 0.1
		}},
		{"short arms", square, func(x, r []float64) float64 {
			if fill(r, 1); math.Abs(math.Hypot(x[0]-0.5, x[1]-0.5)-0.4) < 0.5/float64(n) {
				return math.Pow(1e6, rng.Float64())
			}
			return 0
		}},
		{"rough speeds", square, func(x, r []float64) float64 { fill(r, math.Pow(1e4, rng.Float64())); return ends(x, r[0]) }},
		{"graded speeds", square, func(x, r []float64) float64 { fill(r, math.Pow(1e6, x[0]-x[1]+1)); return ends(x, r[0]) }},
		{"rough rates", square, func(x, r []float64) float64 {
			for k := range r {
				r[k] = math.Pow(30, rng.Float64())
			}
			return ends(x, 1) + 1e-4
		}},
		{"along the lines", square, func(_, r []float64) float64 { r[2] = 100; return 0.1 }},
		{"across the lines", square, func(_, r []float64) float64 { r[1] = 100; return 0.1 }},
		{"rotation", square, func(x, r []float64) float64 {
			set(r, max(x[1]-0.5, 0), max(0.5-x[1], 0), max(0.5-x[0], 0), max(x[0]-0.5, 0))
			return 1e-4
		}},
		{"deep well", square, func(x, r []float64) float64 {
			pull := 70 / float64(n)
			set(r, math.Exp(pull*(0.5-x[0])), math.Exp(pull*(x[0]-0.5)), math.Exp(pull*(0.5-x[1])), math.Exp(pull*(x[1]-0.5)))
			return ends(x, 1)
		}},
		{"one diagonal", wide([]int{1, 1}, []int{-1, -1}), func(x, r []float64) float64 { fill(r[4:], 1); return ends(x, 1) }},
		{"two diagonals", wide([]int{1, 1}, []int{-1, -1}, []int{1, -1}, []int{-1, 1}),
			func(x, r []float64) float64 { fill(r[4:], 1); return ends(x, 1) }},
		{"knight", wide([]int{2, 1}, []int{-2, -1}, []int{1, 3}, []int{-1, -3}),
			func(x, r []float64) float64 { set(r[4:], 1, 1.1, 0.01, 0.01); return ends(x, 1) + 1e-4 }},
		{"twisted anisotropy", Shape{Dims: []int{n / 3, n / 3, n / 4}}, func(x, r []float64) float64 {
			tilt := math.Pow(100, math.Tanh(20*(x[0]-0.5)*(x[1]-0.5)))
			set(r, tilt, tilt, 1/tilt, 1/tilt, 0.01, 0.01)
			return ends(x, 1)
		}},
		{"many regimes", Shape{Dims: []int{20, n / 4, n / 4}, Regimes: 1, Offsets: jumps},
			func(x, r []float64) float64 { fill(r, 1); return ends(x[1:], 1) }},
		{"many regimes on a line", Shape{Dims: []int{20, n}, Regimes: 1, Offsets: [][]int{{1, 0}, {19, 1}}},
			func(_, r []float64) float64 { set(r, 1, 2, 1e4, 3); return 1e-3 }},
		{"long line", Shape{Dims: []int{n * n}}, func(_, r []float64) float64 { fill(r, 1e6); return 0.1 }},
	}
}

func TestGridRecoversKnownSolutions(t *testing.T) {
	for _, m := range hardSystems(48) {
		for _, transpose := range []bool{false, true} {
			g, want, b := m.build(transpose)
			x := make([]float64, len(b))
			stats, err := g.Solve(t.Context(), x, b, Options{Tol: 1e-14, Transpose: transpose})
			for i := range x {
				x[i] -= want[i]
			}
			if miss := vec.Largest(x); err != nil || !(miss < 1e-4) {
				t.Errorf("%s, transpose %v: off by %g after %+v, %v", m.name, transpose, miss, stats, err)
			}
		}
	}
}

// A walk on n nodes that ends one step past either end takes (i+1)(n-i)/2 from node i.
func TestGridOnShortLines(t *testing.T) {
	for n := 1; n < 8; n++ {
		fixed := make([]bool, n+2)
		fixed[0], fixed[n+1] = true, true
		g := NewGrid(Shape{Dims: []int{n + 2}, Offsets: axisOffsets(1, 0), Fixed: fixed}, nil)
		x, b := make([]float64, n+2), slices.Repeat([]float64{math.NaN()}, n+2)
		for i := 1; i <= n; i++ {
			g.SetRows(i, [][]float64{{1}, {1}}, []float64{0})
			b[i] = 1
		}
		if _, err := g.Solve(t.Context(), x, b, Options{}); err != nil {
			t.Fatal(err)
		}
		for i, got := range x {
			if want := float64(i*(n+1-i)) / 2; !(math.Abs(got-want) < 1e-13) {
				t.Errorf("%d nodes: x[%d] = %g, want %g", n, i, got, want)
			}
		}
	}
}

// A walk that steps up at rate 1 and down at rate q takes 1 + q + ... + qⁱ to get from node i to the next.
func TestGridClimbsOutOfDeepWells(t *testing.T) {
	const n = 60
	for _, depth := range []float64{1e6, 1e10, 1e14, 1e20} {
		for axis := range 2 {
			q := math.Pow(depth, 1.0/n)
			g, x, b := manufactured{shape: Shape{Dims: []int{n, n}}, row: func(x, r []float64) float64 {
				fill(r, 1)
				r[2*axis+1] = q
				return math.Floor(x[axis])
			}}.build(false)
			want := 0.0
			for i := range n {
				want += (math.Pow(q, float64(i+1)) - 1) / (q - 1)
			}
			fill(x, 0)
			fill(b, 1)
			if stats, err := g.Solve(t.Context(), x, b, Options{Tol: 1e-8}); err != nil || !(math.Abs(x[0]/want-1) < 1e-6) {
				t.Errorf("depth %g along axis %d: time %g, want %g; %+v, %v", depth, axis, x[0], want, stats, err)
			}
		}
	}
}

func TestGridWithoutKillStaysFinite(t *testing.T) {
	for _, s := range []Shape{{Dims: []int{9}}, {Dims: []int{9, 12}}, {Dims: []int{8, 9}, Periodic: []bool{true, true}}} {
		for _, rate := range []float64{0, 1} {
			g, x, b := manufactured{shape: s, row: func(_, r []float64) float64 { fill(r, rate); return 0 }}.build(false)
			fill(x, 0)
			fill(b, 1)
			_, err := g.Solve(t.Context(), x, b, Options{Tol: 1e-3})
			if size := vec.Largest(x); err != nil || !(size < math.Inf(1)) || rate == 0 && size != 0 {
				t.Errorf("%v at rate %g: x reaches %g, %v", s.Dims, rate, size, err)
			}
		}
	}
}

func TestGridDoesNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for _, d := range diffusions(220) {
		if !slices.Contains([]string{"swirl", "torus", "correlated", "cube"}, d.name) {
			continue
		}
		var results [2][]float64
		for k, pool := range []*par.Pool{nil, par.New(3)} {
			g, b := d.build(pool)
			results[k] = make([]float64, len(b))
			if stats, err := g.Solve(t.Context(), results[k], b, Options{Tol: 1e-6}); err != nil || stats.Cycles > d.cycles {
				t.Fatalf("%s: %+v, %v", d.name, stats, err)
			}
		}
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("%s: three threads give another result than one", d.name)
		}
	}
}

// The float32 cycles measure the residual on the fly, across strips and tiles. It must be the true one.
func TestGridReportsItsResidual(t *testing.T) {
	for _, d := range append(diffusions(90), diffusion{name: "tiled", dims: []int{48, 30, 120}, motion: still}) {
		g, b := d.build(nil)
		for _, transpose := range []bool{false, true} {
			r := newResidual(g.method.(*multigrid))
			stats, err := g.Solve(t.Context(), r.y, b, Options{Tol: 0.01, Transpose: transpose})
			r.b, r.scale = b, 1
			if got := r.form() / vec.Largest(b); err != nil || !(got <= 1.5*stats.Reached) {
				t.Errorf("%s, transpose %v: the residual is %g after %+v, %v", d.name, transpose, got, stats, err)
			}
		}
	}
}

func TestGridAllocatesOnlyOnce(t *testing.T) {
	for _, d := range append(diffusions(51), diffusion{name: "line", dims: []int{50}, motion: still}) {
		g, b := d.build(nil)
		x := make([]float64, len(b))
		solve := func() {
			g.Changed()
			if _, err := g.Solve(t.Context(), x, b, Options{Tol: 1e-3}); err != nil {
				t.Fatal(err)
			}
		}
		solve()
		if n := testing.AllocsPerRun(3, solve); n > 0 {
			t.Errorf("%s: %g allocations in a solve", d.name, n)
		}
	}
}

// Coarse levels that are kept from another matrix must not spoil the answer.
func TestGridFollowsAChangingMatrix(t *testing.T) {
	const n = 40
	s := Shape{Dims: []int{n, n}, Offsets: axisOffsets(2, 0)}
	g, b := NewGrid(s, nil), slices.Repeat([]float64{1}, n*n)
	for _, kill := range []float64{1, 1.01, 1e-2, 1e-2, 1e-2, 1e-2, 100, 100, 100, 1e-2} {
		for row := range b {
			rates := make([]float64, 4)
			for band, offset := range s.Offsets {
				if s.neighbor(row, offset) >= 0 {
					rates[band] = 1
				}
			}
			g.SetRow(row, rates, kill)
		}
		g.Changed()
		x := slices.Repeat([]float64{-1 / kill}, n*n)
		stats, err := g.Solve(t.Context(), x, b, Options{Tol: 1e-3})
		if err != nil || !(vec.Largest(x) <= 1e-3/kill) || stats.Cycles > 8 {
			t.Errorf("kill %g: off by %g after %+v, %v", kill, vec.Largest(x), stats, err)
		}
	}
}

func TestGridStopsWhenCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g, b := diffusions(20)[0].build(nil)
	x := make([]float64, len(b))
	if _, err := g.Solve(ctx, x, b, Options{}); !errors.Is(err, context.Canceled) || vec.Largest(x) != 0 {
		t.Errorf("got %v and x of size %g", err, vec.Largest(x))
	}
}

func BenchmarkGrid(b *testing.B) {
	for _, d := range append(diffusions(1025), diffusion{name: "line", dims: []int{1025}, motion: still}) {
		b.Run(d.name, func(b *testing.B) {
			g, source := d.build(nil)
			x := make([]float64, len(source))
			var stats Stats
			for b.Loop() {
				g.Changed()
				stats, _ = g.Solve(b.Context(), x, source, Options{Tol: 1e-2})
			}
			b.ReportMetric(float64(stats.Cycles), "cycles")
		})
	}
}
