package linear

import (
	"context"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// dropTolerances lists the shares of a row's rate below which elimination makes no new entry, from exact to ILU(0).
var dropTolerances = [...]float64{0, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, math.Inf(1)}

const (
	roughDrop     = 4  // a level among them
	krylovLimit   = 40 // Krylov iterations before the factors are refined
	sparseRefines = 3  // each triples the budget

	// The budget of an elimination: so much for each entry of the matrix, and a fixed allowance that any small matrix fits.
	workPerEntry, workAllowance = 20, 2e6
	fillPerEntry, fillAllowance = 4, 1e5
	ampleBudget                 = 0.2 // after using less than this share of it, the next elimination drops less

	droppedAsKill    = 0.05   // the share of a dropped rate that counts as kill
	leastSparsePivot = 1e-150 // keeps the inverse finite, even times the largest cost
)

// sparseFactors eliminate the states of each component in turn. Eliminating a state reroutes the rates into it along its own,
// and a pivot is the sum of the rates left, so nothing is ever subtracted and a tiny kill is not lost, as in banded.
// All indices are places in Order.
type sparseFactors struct {
	Components
	closed   bool   // some component has no kill and no way out
	isClosed []bool // by component

	lower, upper sparseRows // upper is divided by the pivot
	inverse      []float64  // of the pivot
	leak         []float64  // the share of a row's pivot that leaves its component
	exact        bool
	dropLevel    int // in dropTolerances
	leastDrop    int // below which it goes only when the factors are refined
	refines      int
	underBudget  bool // the last elimination was far within its budget

	rates          []float64 // of the row in hand, by column; 0 where there is no entry
	behind, beyond []int32   // its columns: those still to be eliminated, descending, and those after the diagonal
	masked         []float64
}

type sparseRows struct {
	start  []int32
	column []int32
	value  []float64
}

func newSparseRows(rows, entries int) sparseRows {
	return sparseRows{make([]int32, 0, rows+1), vec.Make[int32](entries)[:0], vec.Make[float64](entries)[:0]}
}

func (r *sparseRows) reset() {
	r.start, r.column, r.value = append(r.start[:0], 0), r.column[:0], r.value[:0]
}

// add appends in the form that the compiler turns into a store and an increment.
func (r *sparseRows) add(j int32, x float64) {
	r.column = append(r.column, j)
	r.value = append(r.value, x)
}

func (r *sparseRows) endRow() { r.start = append(r.start, int32(len(r.column))) }

func (r *sparseRows) row(i int32) ([]int32, []float64) {
	lo, hi := r.start[i], r.start[i+1]
	return r.column[lo:hi], r.value[lo:hi]
}

// order finds the components, and those that are closed.
func (a *Sparse) order() {
	if a.ordered {
		return
	}
	f := &a.factors
	f.Find(a.rows, a.next)
	a.ordered, f.closed, f.isClosed = true, false, f.isClosed[:0]
	for k, first := range f.Start[:len(f.Start)-1] {
		members := f.Members(k)
		isClosed := !slices.ContainsFunc(members, func(i int32) bool {
			next := a.next[a.rows[i].Lo:a.rows[i].Hi]
			return a.Kill[i] > 0 || slices.ContainsFunc(next, func(j int32) bool { return f.Place[j] < first })
		})
		f.isClosed, f.closed = append(f.isClosed, isClosed), f.closed || isClosed && (a.ended == nil || !a.ended[members[0]])
	}
}

// Closed returns the classes of rows that have no kill and no way out. They are valid until the rows change.
func (a *Sparse) Closed() (classes [][]int32) {
	a.order()
	for k, isClosed := range a.factors.isClosed {
		if members := a.factors.Members(k); isClosed && (a.ended == nil || !a.ended[members[0]]) {
			classes = append(classes, members)
		}
	}
	return classes
}

// factorExactly reports whether exact elimination is within the budget, and tries it only if it was last time.
func (a *Sparse) factorExactly() bool {
	if a.factored = a.factors.dropLevel == 0 && a.eliminate(); !a.factored {
		a.factors.dropLevel = max(a.factors.dropLevel, 1)
	}
	return a.factored
}

// factor eliminates with the least drop tolerance that the budget allows.
func (a *Sparse) factor(ctx context.Context) error {
	f := &a.factors
	if !a.factored && f.underBudget && f.dropLevel > f.leastDrop {
		f.dropLevel--
	}
	for !a.factored {
		if err := ctx.Err(); err != nil {
			return err
		}
		if a.factored = a.eliminate(); !a.factored {
			f.dropLevel++
		}
	}
	return nil
}

// resetFactors empties the factors, and allocates them the first time.
func (a *Sparse) resetFactors() {
	f := &a.factors
	if n := len(a.rows); len(f.inverse) != n {
		f.inverse, f.leak, f.rates = vec.Make[float64](n), vec.Make[float64](n), vec.Make[float64](n)
		entries := 0
		for _, row := range a.rows {
			entries += int(row.Hi - row.Lo)
		}
		f.lower, f.upper = newSparseRows(n, 2*entries), newSparseRows(n, 2*entries)
	}
	f.lower.reset()
	f.upper.reset()
	f.exact, f.underBudget = true, false
}

// refine raises the budget, and reports whether it could.
func (f *sparseFactors) refine() bool {
	if f.refines == sparseRefines {
		return false
	}
	f.refines, f.dropLevel, f.underBudget = f.refines+1, max(0, f.dropLevel-2), false
	return true
}

// eliminate reports whether it stayed within a budget of work and memory, which is in proportion to the entries read so far.
func (a *Sparse) eliminate() bool {
	a.resetFactors()
	f := &a.factors
	scale, last := math.Pow(3, float64(f.refines)), f.dropLevel == len(dropTolerances)-1
	work, entries, used := 0, 0, 0.0
	for k, isClosed := range f.isClosed {
		for i := f.Start[k]; i < f.Start[k+1]; i++ {
			if row := a.rows[f.Order[i]]; isClosed {
				f.inverse[i] = 0
			} else {
				work, entries = work+a.eliminateRow(i, f.Start[k]), entries+int(row.Hi-row.Lo)+1
			}
			f.lower.endRow()
			f.upper.endRow()
			if i%16 == 0 && !last {
				held := len(f.lower.column) + len(f.upper.column)
				maxWork, maxHeld := workPerEntry*entries+workAllowance, fillPerEntry*entries+fillAllowance
				used = max(float64(work)/float64(maxWork), float64(held)/float64(maxHeld)) / scale
				if used > 1 || held > math.MaxInt32/2 {
					return false
				}
			}
		}
	}
	f.underBudget = used < ampleBudget
	return true
}

// eliminateRow factors row i of the component that starts at first, and returns the work that took.
func (a *Sparse) eliminateRow(i, first int32) (work int) {
	f, row := &a.factors, a.rows[a.factors.Order[i]]
	rates, behind, beyond := f.rates, f.behind[:0], f.beyond[:0]
	leak, total, lost := a.Kill[f.Order[i]], 0.0, 0.0
	for e := row.Lo; e < row.Hi; e++ {
		j, rate := f.Place[a.next[e]], a.rate[e]
		switch total += rate; {
		case j < first:
			f.lower.add(j, rate)
			leak += rate
		case j < i:
			rates[j], behind = rate, append(behind, j)
		default:
			rates[j], beyond = rate, append(beyond, j)
		}
	}
	if len(behind) == 2 {
		behind[0], behind[1] = max(behind[0], behind[1]), min(behind[0], behind[1])
	} else if len(behind) > 2 {
		slices.Sort(behind)
		slices.Reverse(behind)
	}
	least := total * dropTolerances[f.dropLevel]
	for len(behind) > 0 {
		k := behind[len(behind)-1]
		rate := rates[k]
		rates[k], behind, leak = 0, behind[:len(behind)-1], leak+rate*f.leak[k]
		f.lower.add(k, rate)
		columns, shares := f.upper.row(k)
		work += len(columns)
		for e, j := range columns {
			switch flow := rate * shares[e]; {
			case rates[j] != 0:
				rates[j] += flow
			case j == i:
			case !(flow > least):
				lost += flow
			case j < i:
				rates[j], behind = flow, insertDescending(behind, j)
			default:
				rates[j], beyond = flow, append(beyond, j)
			}
		}
	}
	f.behind, f.beyond = behind, beyond
	f.finishRow(i, leak, lost)
	return work
}

func insertDescending(list []int32, j int32) []int32 {
	at := len(list)
	for list = append(list, j); at > 0 && list[at-1] < j; at-- {
		list[at] = list[at-1]
	}
	list[at] = j
	return list
}

// finishRow stores the pivot and the upper row. Most of the rate that was lost counts as staying put, which is right for
// the smooth errors that matter; the rest counts as kill, which keeps the pivot positive.
func (f *sparseFactors) finishRow(i int32, leak, lost float64) {
	leak += droppedAsKill * lost
	pivot := leak
	for _, j := range f.beyond {
		pivot += f.rates[j]
	}
	inverse := 1 / max(pivot, leastSparsePivot)
	for _, j := range f.beyond {
		f.upper.add(j, f.rates[j]*inverse)
		f.rates[j] = 0
	}
	f.inverse[i], f.leak[i], f.exact = inverse, leak*inverse, f.exact && lost == 0
}

// substitute turns a right side into the solution.
func (f *sparseFactors) substitute(z []float64) {
	for k := range f.isClosed {
		first, end := f.Start[k], f.Start[k+1]
		for i := first; i < end; i++ {
			z[i] = f.lower.gather(i, z) * f.inverse[i]
		}
		for i := end - 2; i >= first; i-- {
			z[i] = f.upper.gather(i, z)
		}
	}
}

func (f *sparseFactors) substituteTransposed(z []float64) {
	for k := len(f.isClosed) - 1; k >= 0; k-- {
		first, end := f.Start[k], f.Start[k+1]
		for i := first; i < end; i++ {
			f.upper.scatter(i, z)
		}
		for i := end - 1; i >= first; i-- {
			z[i] *= f.inverse[i]
			f.lower.scatter(i, z)
		}
	}
}

func (r *sparseRows) gather(i int32, z []float64) float64 {
	sum := z[i]
	for e := r.start[i]; e < r.start[i+1]; e++ {
		sum += r.value[e] * z[r.column[e]]
	}
	return sum
}

func (r *sparseRows) scatter(i int32, z []float64) {
	for e := r.start[i]; e < r.start[i+1]; e++ {
		z[r.column[e]] += r.value[e] * z[i]
	}
}

// open returns b with zeros on the closed classes, where no x could meet it.
func (f *sparseFactors) open(b []float64) []float64 {
	if !f.closed {
		return b
	}
	f.masked = append(f.masked[:0], b...)
	f.clearClosed(f.masked)
	return f.masked
}

func (f *sparseFactors) clearClosed(x []float64) {
	for k, isClosed := range f.isClosed {
		if isClosed {
			for _, i := range f.Members(k) {
				x[i] = 0
			}
		}
	}
}
