package linear

import (
	"slices"
	"testing"

	"github.com/lehr-solver/lehr/internal/vec"
)

// BenchmarkBandwidth sets a multigrid cycle beside a plain stream through memory.
// A cycle counts each byte of its levels once, although it visits most of them on the way down and again on the way up.
func BenchmarkBandwidth(b *testing.B) {
	b.Run("stream", func(b *testing.B) {
		const n = 1 << 25
		x, y := vec.Make[float64](n), vec.Make[float64](n)
		vec.Fill(x, 1)
		vec.Fill(y, 1)
		b.SetBytes(3 * 8 * n)
		for b.Loop() {
			vec.Axpy(y, 1, x)
		}
	})
	for _, d := range diffusions(1025) {
		if !slices.Contains([]string{"swirl", "cube", "pendulums"}, d.name) {
			continue
		}
		b.Run(d.name, func(b *testing.B) {
			g, source := d.build(nil)
			if _, err := g.Solve(b.Context(), make([]float64, len(source)), source, Options{Tol: 1e-2}); err != nil {
				b.Fatal(err)
			}
			fine, bytes := g.method.(*multigrid).fine, 0
			for l := fine; l != nil; l = l.next {
				bytes += 4 * len(l.mem)
			}
			b.SetBytes(int64(bytes))
			for b.Loop() {
				fine.cycle(false)
			}
		})
	}
}
