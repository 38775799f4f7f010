package errorfield

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/mesh"
)

// AddInterpolation adds to the errors at some nodes what a cubic may miss of their values in the cells around. It leaves each
// node out in turn, and sees how far the others along each axis miss it.
func AddInterpolation(m *mesh.Mesh, errors, values []float64) {
	const near = 2 // nodes on each side that the cubic takes
	for k, a := range m.Axes {
		n, stride := len(a.Nodes), m.Strides()[k]
		if a.Discrete || n <= 2*near {
			continue
		}
		misses := make([]float64, len(values))
		for i := 1; i < n-1; i++ {
			weights := leaveOut(a.Nodes, i)
			first := slices.IndexFunc(weights, func(w float64) bool { return w != 0 })
			for line := i * stride; line < len(values); line += n * stride {
				for node := line; node < line+stride; node++ {
					miss := values[node]
					for j := first; j <= min(first+2*near, n-1); j++ {
						miss -= weights[j] * values[node+(j-i)*stride]
					}
					for _, beside := range [...]int{node - stride, node, node + stride} {
						misses[beside] = max(misses[beside], math.Abs(miss))
					}
				}
			}
		}
		for node, miss := range misses {
			errors[node] += miss
		}
	}
}
