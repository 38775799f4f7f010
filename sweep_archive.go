package lehr

import (
	"maps"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/archive"
	"github.com/lehr-solver/lehr/internal/result"
	"github.com/lehr-solver/lehr/internal/sweep"
)

// Save writes a .csv table with a row for each run and probe, or a .npz file that LoadResult reads. That holds the
// same columns, with a dimension for each variation and a last one for the probes. A part of a sweep has one for its runs.
func (s *SweepResult) Save(path string) error {
	return result.Save(path, "sweep", s, s.arrays, s.table)
}

func loadSweep(f *result.File) (_ any, err error) {
	s := new(SweepResult)
	if s.problem, err = loadSummary(f, s); err != nil {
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
	s.cells().Columns(func(prefix, name string, values any) {
		arrays = append(arrays, data.Array{Name: prefix + name, Values: values, Shape: shape})
	})
	return arrays, err
}

func (s *SweepResult) table() (table []data.Array, _ error) {
	s.cells().Columns(func(prefix, name string, values any) {
		if prefix == "mean_" || prefix == "derivative_" {
			name = Figure{Kind: FigureKind(strings.TrimSuffix(prefix, "_")), Name: name}.Heading()
		}
		table = append(table, result.Beside(table, name, values))
	})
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

func (s *SweepResult) cells() *archive.Table {
	width := s.width()
	t := archive.NewTable(len(s.Runs) * width)
	for _, failed := range []bool{false, true} { // a failed run names few columns, and must not set their order
		for i, run := range s.Runs {
			for k := 0; k < width && (run.Status == Failed) == failed; k++ {
				t.Row = i*width + k
				s.putRow(t, run, k)
			}
		}
	}
	return t
}

func (s *SweepResult) putRow(t *archive.Table, run SweepRun, probe int) {
	for _, axis := range s.Vary {
		t.Put("set_", axis.Name, run.Set[axis.Name])
	}
	if probe < len(run.Probes) {
		s.putProbe(t, run.Probes[probe])
	}
	for _, f := range run.Figures() {
		t.Put(string(f.Kind)+"_", f.Name, f.Value)
	}
	for k, bound := range []*float64{run.Error, run.Gap} {
		var cell any
		if bound != nil {
			cell = *bound
		}
		t.Put("", []string{"error", "gap"}[k], cell)
	}
	t.Put("", "status", string(run.Status))
	t.Put("", "message", run.Failure+run.Short)
	t.Put("", "reason", string(run.why()))
}

func (s *SweepResult) putProbe(t *archive.Table, probe Probe) {
	for _, name := range s.problem.StateNames() {
		if cell := probe.At[name]; cell != nil {
			t.Put("at_", name, cell)
		}
	}
	t.Put("", "value", probe.Value)
	if probe.Relative != nil {
		t.Put("", "relative", *probe.Relative)
	}
	for _, f := range probe.Figures() {
		t.Put(string(f.Kind)+"_", f.Name, f.Value)
	}
	for _, name := range s.problem.ActionNames() {
		if cell := probe.Action[name]; cell != nil {
			t.Put("action_", name, cell)
		}
	}
	if probe.Impulse != nil {
		t.Put("", "impulse", probe.Impulse.Name)
		putMove(t, "", *probe.Impulse)
	}
	for _, event := range probe.Events {
		putMove(t, event.Name+".", event)
	}
	if probe.Stop != nil {
		t.Put("", "stop", map[bool]float64{true: 1}[*probe.Stop])
	}
	if probe.OpponentStop != nil {
		t.Put("", "opponent_stop", map[bool]float64{true: 1}[*probe.OpponentStop])
	}
}

// putMove gives a move the columns that Evaluation.MoveColumns does.
func putMove(t *archive.Table, prefix string, m Move) {
	if m.Stop != nil {
		t.Put("", prefix+"stop", map[bool]float64{true: 1}[*m.Stop])
	}
	for k, part := range []Point{m.Choose, m.To} {
		for _, name := range slices.Sorted(maps.Keys(part)) {
			t.Put("", prefix+[]string{"choose_", "to_"}[k]+name, part[name])
		}
	}
}
