package lehr

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/result"
	"github.com/lehr-solver/lehr/internal/sweep"
)

// Save writes a .csv table with a row for each run and probe, or a .npz file that LoadResult reads. That holds the
// same columns, with a dimension for each variation and a last one for the probes. A part of a sweep has one for its runs.
func (s *SweepResult) Save(path string) error {
	return result.Save(path, "sweep", s, s.arrays, s.table)
}

func loadSweep(f *result.File) (any, error) {
	s := &SweepResult{}
	err := f.Decode("summary", s)
	if err != nil {
		return nil, err
	}
	if s.problem, err = loadProblem(f); err != nil {
		return nil, err
	}
	plan := sweep.Plan(s.Vary)
	if err := plan.Check(); err != nil {
		return nil, f.Damaged("%v", err)
	}
	for _, run := range s.Runs {
		if run.Solution == nil || run.Index < 0 || run.Index >= plan.Size() {
			return nil, f.Damaged("a run is not one of the sweep's")
		}
		run.restore(s.problem)
	}
	return s, nil
}

// restore completes a run that came from JSON.
func (r SweepRun) restore(p *Problem) {
	r.problem = p
	for _, probe := range r.Probes {
		restoreVectors(probe.At)
		restoreVectors(probe.Action)
	}
}

func (s *SweepResult) arrays() ([]data.Array, error) {
	shape := []int{len(s.Runs)}
	if len(s.Runs) == sweep.Plan(s.Vary).Size() {
		shape = nil
		for _, axis := range s.Vary {
			shape = append(shape, len(axis.Values))
		}
	}
	shape = append(shape, s.width())
	arrays, err := s.problem.arrays()
	for _, c := range s.columns() {
		arrays = append(arrays, data.Array{Name: c.prefix + c.name, Values: c.values(), Shape: shape})
	}
	return arrays, err
}

func (s *SweepResult) table() (table []data.Array, _ error) {
	for _, c := range s.columns() {
		if c.prefix == "mean_" {
			c.name = "mean(" + c.name + ")"
		}
		table = append(table, beside(table, c.name, c.values()))
	}
	return table, nil
}

// width is the number of rows of a run.
func (s *SweepResult) width() int {
	width := 1
	for _, run := range s.Runs {
		width = max(width, len(run.Probes))
	}
	return width
}

// A sweepColumn has a cell for each run and probe, which is nil where there is nothing to say.
type sweepColumn struct {
	prefix, name string
	cells        []any
}

// values returns numbers, or text if any cell is not a number.
func (c sweepColumn) values() any {
	numbers, texts, numeric := make([]float64, len(c.cells)), make([]string, len(c.cells)), true
	for i, cell := range c.cells {
		switch x := cell.(type) {
		case nil:
			numbers[i] = math.NaN()
		case float64:
			numbers[i], texts[i] = x, fmt.Sprint(x)
		default:
			texts[i], numeric = fmt.Sprint(x), false
		}
	}
	if numeric {
		return numbers
	}
	return texts
}

// A sweepTable gathers columns in the order in which they are first named.
type sweepTable struct {
	columns   []sweepColumn
	places    map[[2]string]int
	rows, row int
}

func (t *sweepTable) put(prefix, name string, cell any) {
	if vector, ok := cell.([]float64); ok {
		for i, x := range vector {
			t.put(prefix, fmt.Sprintf("%s[%d]", name, i+1), x)
		}
		return
	}
	k, ok := t.places[[2]string{prefix, name}]
	if !ok {
		k, t.columns = len(t.columns), append(t.columns, sweepColumn{prefix, name, make([]any, t.rows)})
		t.places[[2]string{prefix, name}] = k
	}
	t.columns[k].cells[t.row] = cell
}

func (s *SweepResult) columns() []sweepColumn {
	width := s.width()
	t := &sweepTable{places: map[[2]string]int{}, rows: len(s.Runs) * width}
	for _, failed := range []bool{false, true} { // a failed run names few columns, and must not set their order
		for i, run := range s.Runs {
			for k := 0; k < width && (run.Status == Failed) == failed; k++ {
				t.row = i*width + k
				s.putRow(t, run, k)
			}
		}
	}
	return t.columns
}

func (s *SweepResult) putRow(t *sweepTable, run SweepRun, probe int) {
	for _, axis := range s.Vary {
		t.put("set_", axis.Name, run.Set[axis.Name])
	}
	if probe < len(run.Probes) {
		s.putProbe(t, run.Probes[probe])
	}
	for _, mean := range slices.Sorted(maps.Keys(run.Means)) {
		t.put("mean_", mean, run.Means[mean])
	}
	for k, bound := range []*float64{run.Error, run.Gap} {
		var cell any
		if bound != nil {
			cell = *bound
		}
		t.put("", []string{"error", "gap"}[k], cell)
	}
	t.put("", "status", string(run.Status))
	t.put("", "message", run.Failure+run.Short)
}

func (s *SweepResult) putProbe(t *sweepTable, probe Probe) {
	for _, name := range s.problem.StateNames() {
		if cell := probe.At[name]; cell != nil {
			t.put("at_", name, cell)
		}
	}
	t.put("", "value", probe.Value)
	for _, name := range s.problem.ActionNames() {
		if cell := probe.Action[name]; cell != nil {
			t.put("action_", name, cell)
		}
	}
	if probe.Stop != nil {
		t.put("", "stop", map[bool]float64{true: 1}[*probe.Stop])
	}
}
