package moves

import (
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
)

// Ascending returns the numbers from 0 to n-1, for a block in which trial i leaves from point i. They must not be changed.
func Ascending(n int) []int32 { return ascending[:n] }

var ascending, ones = func() (numbers []int32, ones []float64) {
	for i := range int32(expr.Block) {
		numbers, ones = append(numbers, i), append(ones, 1)
	}
	return numbers, ones
}()

// An Interpolant is the Field of a surface, around any points.
type Interpolant struct {
	// Tilt, by variable and then by point, adds that multiple of the variable's move to v where it lands. Entries may be nil.
	Tilt [][]float64

	mean        *Mean
	read        Reader
	points, at  [][]float64
	own         []float64
	destination [][]float64
}

// A Reader sets dst to a function at some points, which are a column for each variable. It serves one goroutine.
type Reader func(dst []float64, points [][]float64)

// OnMesh returns a Reader of a surface.
func OnMesh(s *mesh.Surface) Reader {
	reader := s.Reader()
	return func(dst []float64, points [][]float64) { reader.Read(points, []mesh.Partial{{Out: dst}}) }
}

// Interpolant returns a new one. What it reads must be the mean over the move's Chains; see AfterChains.
func (a *Mean) Interpolant(after Reader) *Interpolant {
	vars := len(a.problem.Vars())
	return &Interpolant{mean: a, read: after, at: newColumns(vars), destination: make([][]float64, vars)}
}

// Bind sets the points, as a column for each variable, and v at them. Their last column is the time after the move.
func (f *Interpolant) Bind(points [][]float64, own []float64) { f.points, f.own = points, own }

// Own implements Field.
func (f *Interpolant) Own() []float64 { return f.own }

// Read implements Field.
func (f *Interpolant) Read(dst []float64, from []int32, to [][]float64) {
	moved := f.mean.Moved
	for k := range f.at {
		if len(moved) > 0 && moved[0] == k {
			f.destination[k], moved, to = to[0], moved[1:], to[1:]
		} else {
			f.destination[k] = gather(f.at[k], f.points[k], from)
		}
	}
	f.read(dst, f.destination)
	for k, tilt := range f.Tilt {
		for i := 0; tilt != nil && i < len(from); i++ {
			dst[i] += tilt[from[i]] * (f.destination[k][i] - f.points[k][from[i]])
		}
	}
}

// gather sets dst to some entries of a column, and returns it.
func gather(dst, column []float64, entries []int32) []float64 {
	dst = dst[:len(entries)]
	for i, k := range entries {
		dst[i] = column[k]
	}
	return dst
}
