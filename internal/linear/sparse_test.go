package linear

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lehr-solver/lehr/internal/par"
)

// walk returns the matrix of a chain that moves to each of its successors alike. A state with none has ended.
func walk(n int, kill float64, pool *par.Pool, successors func(i int) []int32) (*Sparse, [][]int32) {
	room, rows := make([]int32, n+1), make([][]int32, n)
	for i := range rows {
		rows[i] = successors(i)
		slices.Sort(rows[i])
		rows[i] = slices.Compact(rows[i])
		room[i+1] = room[i] + int32(len(rows[i]))
	}
	a := NewSparse(room, pool)
	for i, row := range rows {
		if len(row) > 0 {
			a.SetRow(i, row, slices.Repeat([]float64{1 / float64(len(row))}, len(row)), 1-kill, kill)
		}
	}
	a.Changed()
	return a, rows
}

func TestSparseSolvesEveryKindOfGraph(t *testing.T) {
	const side, n = 70, 70 * 70
	rng := rand.New(rand.NewPCG(3, 4))
	graphs := []struct {
		name       string
		successors func(i int) []int32
	}{
		{"random", func(int) []int32 { return []int32{rng.Int32N(n), rng.Int32N(n), rng.Int32N(n), rng.Int32N(n)} }},
		{"ring", func(i int) []int32 { return []int32{int32((i + 1) % n)} }},
		{"renewal", func(i int) []int32 { return []int32{0, int32(min(i+1, n-1))} }},
		{"torus with an exit", func(i int) []int32 {
			if i == 5 {
				return nil
			}
			return []int32{int32((i + 1) % n), int32((i + n - 1) % n), int32((i + side) % n), int32((i + n - side) % n)}
		}},
	}
	for _, graph := range graphs {
		for _, kill := range []float64{0.3, 1e-5} {
			a, rows := walk(n, kill, par.New(2), graph.successors)
			for _, transpose := range []bool{false, true} {
				x, b := make([]float64, n), make([]float64, n)
				for i := range b {
					b[i] = rng.Float64()
				}
				if _, err := a.Solve(t.Context(), x, b, Options{Tol: 1e-8, Transpose: transpose}); err != nil {
					t.Fatal(err)
				}
				if worst := walkResidual(rows, kill, x, b, transpose); !(worst <= 2e-8+1e-15*slices.Max(x)) {
					t.Errorf("%s, kill %v, transpose %v: residual %v", graph.name, kill, transpose, worst)
				}
			}
		}
	}
}

func walkResidual(rows [][]int32, kill float64, x, b []float64, transpose bool) (worst float64) {
	r := slices.Clone(b)
	for i, row := range rows {
		for _, j := range row {
			if rate := (1 - kill) / float64(len(row)); transpose {
				r[j] += rate * x[i]
			} else {
				r[i] += rate * x[j]
			}
		}
	}
	for i, row := range rows {
		if len(row) == 0 {
			r[i] = 0
		}
		worst = max(worst, math.Abs(r[i]-x[i]))
	}
	return worst
}

// A fair walk from i takes i(n - i) steps to reach 0 or n. Here it ends at 0, and is caught by a closed pair at n.
func TestSparseWithoutKill(t *testing.T) {
	const n = 1000
	a, _ := walk(n+2, 0, nil, func(i int) []int32 {
		switch {
		case i == 0:
			return nil
		case i >= n:
			return []int32{int32(2*n + 1 - i)}
		}
		return []int32{int32(i - 1), int32(i + 1)}
	})
	x := make([]float64, n+2)
	if _, err := a.Solve(t.Context(), x, slices.Repeat([]float64{1}, n+2), Options{Tol: 1e-3}); err != nil {
		t.Fatal(err)
	}
	for i, got := range x {
		if want := float64(max(0, i*(n-i))); !(math.Abs(got-want) <= 1e-12*want) {
			t.Fatalf("x[%d] = %v, want %v", i, got, want)
		}
	}
	if closed := a.Closed(); len(closed) != 1 || len(closed[0]) != 2 || slices.Min(closed[0]) != n {
		t.Errorf("closed classes %v", closed)
	}
}
