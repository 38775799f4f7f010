package grid

import (
	"fmt"
	"math"
	"strings"

	"github.com/lehr-solver/lehr/internal/linear"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A TooLarge error reports a grid that the memory budget does not allow.
type TooLarge struct {
	Dims        []int
	Need, Limit float64 // in bytes
}

func (e *TooLarge) Error() string {
	return fmt.Sprintf("a grid of %s points needs about %s of memory, and Options.Memory allows %s", Spell(e.Dims),
		spellBytes(e.Need), spellBytes(e.Limit))
}

// Spell writes the dimensions of a grid.
func Spell(dims []int) string {
	if len(dims) == 0 {
		return "1"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(dims), "[]"), " ", " x ")
}

func spellBytes(bytes float64) string {
	units := []string{"B", "kB", "MB", "GB", "TB", "PB"}
	k := min(max(int(math.Log10(bytes)/3), 0), len(units)-1)
	return fmt.Sprintf("%.3g %s", bytes/math.Pow(1000, float64(k)), units[k])
}

// The times that a result holds.
const (
	KeptSlices    = 32 // about this many, however many steps were taken,
	SlicesPerDate = 5  // and this many more for each date of its timeline,
	KeptDates     = 64 // up to this many dates
)

// SlicesBetweenDates returns how many times a result holds from one date to the next, at least. An event leaves a kink that
// spreads fast, so a small grid holds more.
func (g *Grid) SlicesBetweenDates() int {
	const numbers, most = 1 << 19, 32 // in all those slices together, and the most of them for one date
	if len(g.Dates) == 0 {
		return SlicesPerDate - 2
	}
	return min(max(numbers/(len(g.Dates)*g.Mesh.Size()), SlicesPerDate-2), most)
}

// NearProbe is the number of steps on each side of one of Options.Times from which slices are kept.
const NearProbe = 4

// MixedSteps is the number of earlier steps that a stationary solve holds, where the stencil is not monotone.
const MixedSteps = 12

// The fields that a solve holds.
const (
	solveFields  = 6   // the value, its residual, two for the proof, and the grids before
	marchFields  = 6   // three for each of two runs of time steps
	lineFields   = 8   // with one state, the tables along its axis are as long as a field
	tracedFields = 1.5 // for each time step, in two runs
	withCoarser  = 1.6 // times the kept slices, for those of the grids before
	armBytes     = 100 // for a gathered node, and for each of its arms
)

// afford checks a grid against the memory budget, before anything of its size is allocated.
func (m *Model) afford(l Layout, bands [][]int, o Options) error {
	if need, limit := m.need(l, bands, o), float64(o.Memory); need > limit {
		return &TooLarge{l.Dims(m.Problem), need, limit}
	}
	return nil
}

// need estimates the bytes that solving on a grid takes.
func (m *Model) need(l Layout, bands [][]int, o Options) float64 {
	const fitsAnInt = 1 << 50
	fields := solveFields + 2*float64(o.Held)
	for _, d := range m.Dates {
		fields += withCoarser * float64(len(d.Events)+2)
	}
	if m.Discrete {
		fields += withCoarser * m.Horizon
	}
	fields += m.movesFields(l)
	if m.Stepped() {
		probed := min((NearProbe+1)*(len(o.Times)-1), len(l.Times())/2)
		fields += marchFields + withCoarser*float64(KeptSlices+SlicesPerDate*min(len(l.Timeline.Dates), KeptDates)+max(probed, 0))
	}
	if o.Traced {
		fields += tracedFields * float64(len(l.Times()))
	}
	if l.Cross || l.Antidiffusive {
		fields += float64(len(m.States) * (len(m.States) + 1) / 2)
		if l.Antidiffusive {
			fields += 2 * float64(len(m.States))
		}
		if m.Horizon == 0 {
			fields += 2 * (MixedSteps + 2)
		}
	}
	if len(m.States) == 1 {
		fields += lineFields
	}
	size := l.Size(m.Problem)
	need := 8 * fields * size
	if size < fitsAnInt {
		need += float64(m.shape(l, bands, o.Exact || m.singular()).Bytes()) + gatheredNodes(m.Problem, l)*float64(armBytes*(1+len(bands)))
	}
	return need
}

// movesFields estimates the memory that the transitions of moves take, in fields.
func (m *Model) movesFields(l Layout) (fields float64) {
	const entry, solver = 1.5, 4 // a transition, and how many copies of it the sparse solver and its factors may hold
	compiled, _ := m.moves()
	for k, mean := range compiled.jumps {
		entries, reach := mean.Outcomes(l.Order), 1.0
		for _, axis := range mean.Moved {
			if reach *= float64(l.Dims(m.Problem)[axis]); axis >= len(m.Regimes) {
				entries *= 3
			}
		}
		entries = min(entries, reach)
		for _, regime := range mean.Move.Chains {
			entries *= float64(len(m.Regimes[regime].Values))
		}
		switch {
		case m.Discrete && m.Horizon > 0 && compiled.steered[k]:
		case m.Still():
			fields += entry * solver * entries
		default:
			fields += entry * entries
		}
	}
	if len(m.Impulses)+len(m.Jumps) > 0 && !m.Still() {
		fields += linear.GMRESVectors
	}
	return fields + float64(len(m.Impulses))*entry*math.Pow(3, float64(len(m.States)))
}

// gatheredNodes estimates how many nodes have their arms spelled out.
func gatheredNodes(p *problem.Problem, l Layout) (count float64) {
	for i, s := range p.States {
		if p.Inside != nil || s.Ends[0].Kind != problem.Exit || s.Ends[1].Kind != problem.Exit {
			count += 2 * l.Size(p) / float64(l.Cells[i]+1)
		}
	}
	return count
}
