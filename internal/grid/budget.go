package grid

import (
	"fmt"
	"math"

	"github.com/lehr-solver/lehr/internal/problem"
)

// A tooLarge error reports a grid that the memory budget does not allow.
type tooLarge struct {
	dims        []int
	need, limit float64
}

func (e *tooLarge) Error() string {
	return fmt.Sprintf("a grid of %s points needs about %s of memory, and --memory allows %s", spell(e.dims), spellBytes(e.need),
		spellBytes(e.limit))
}

func spellBytes(bytes float64) string {
	units := []string{"B", "kB", "MB", "GB", "TB", "PB"}
	k := min(max(int(math.Log10(bytes)/3), 0), len(units)-1)
	return fmt.Sprintf("%.3g %s", bytes/math.Pow(1000, float64(k)), units[k])
}

// afford checks a grid against the memory budget, before anything of its size is allocated.
func (m *Model) afford(l layout, bands [][]int, o *Options) error {
	fields := 6 + 2*float64(o.Held) // the value, its residual, two for the proof, and the grids before
	if m.Horizon > 0 {
		fields += 6 + 1.6*keptSlices
	}
	if len(m.States) == 1 {
		fields += 8 // tables along the axis are as long as a field
	}
	size := l.size(m.Problem)
	need := 8 * fields * size
	if size < 1<<50 {
		need += float64(m.shape(l, bands, o.Exact).Bytes()) + gatheredNodes(m.Problem, l)*float64(100+100*len(bands))
	}
	if limit := float64(o.Memory); need > limit {
		return &tooLarge{l.dims(m.Problem), need, limit}
	}
	return nil
}

// gatheredNodes estimates how many nodes have their arms spelled out.
func gatheredNodes(p *problem.Problem, l layout) (count float64) {
	for i, s := range p.States {
		if p.Inside != nil || s.Ends[0].Kind != problem.Exit || s.Ends[1].Kind != problem.Exit {
			count += 2 * l.size(p) / float64(l.cells[i]+1)
		}
	}
	return count
}
