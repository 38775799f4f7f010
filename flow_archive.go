package lehr

import (
	"fmt"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/result"
)

// Save writes the descent to a .npz file, or its trace to a .csv file with a row for each time and probe.
// The .npz file holds the final policy as that of a Solution does, the columns of the table under names that start with
// "trace_", and the Atlas under names that start with "map_". Load and LoadResult read it.
func (f *FlowResult) Save(path string) error {
	table := func() ([]data.Array, error) { return traceTable(f.problem, f.Trajectory), nil }
	return result.Save(path, "flow", f, f.arrays, table)
}

func (f *FlowResult) arrays() ([]data.Array, error) {
	whole := f.problem.arrays
	if f.Final != nil {
		whole = f.Final.arrays
	}
	arrays, err := whole()
	if err != nil {
		return nil, err
	}
	atlas, err := f.Atlas.arrays(f.problem, "map_", true)
	if err != nil {
		return nil, err
	}
	laws, err := result.JSON("laws", f.Laws)
	return slices.Concat(arrays, atlas, prefixed("trace_", traceTable(f.problem, f.Trajectory)), []data.Array{laws}), err
}

func loadFlow(file *result.File) (_ any, err error) {
	f := new(FlowResult)
	if f.problem, err = loadSummary(file, f); err != nil {
		return nil, err
	}
	if err := checkTrace(file, f.Trace); err != nil {
		return nil, err
	}
	if file.Has("form") {
		if f.Final, err = loadSolution(file); err != nil {
			return nil, err
		}
	}
	if f.Atlas, err = loadAtlas(file, f.problem, "map_", len(f.Trace)); err != nil {
		return nil, err
	}
	return f, file.Decode("laws", &f.Laws)
}

// Save writes the study to a .csv file with a row for each schedule, time and probe, or to a .npz file with those columns
// under names that start with "trace_". LoadResult reads that.
func (s *StudyResult) Save(path string) error {
	return result.Save(path, "study", s, func() ([]data.Array, error) {
		arrays, err := s.problem.arrays()
		return append(arrays, prefixed("trace_", s.table())...), err
	}, func() ([]data.Array, error) { return s.table(), nil })
}

func (s *StudyResult) table() []data.Array {
	var rows []StudyRun
	var all Trajectory
	for _, run := range s.Runs {
		all.Trace = append(all.Trace, run.Trace...)
		rows = append(rows, slices.Repeat([]StudyRun{run}, len(run.Trace)*len(run.Trace[0].Probes))...)
	}
	return append([]data.Array{
		tableColumn("schedule", rows, func(r StudyRun) string { return r.Schedule }),
		tableColumn("beta", rows, func(r StudyRun) float64 { return orNaN(r.Beta) }),
		tableColumn("rate", rows, func(r StudyRun) float64 { return orNaN(r.Rate) }),
		tableColumn("guaranteed_rate", rows, func(r StudyRun) float64 {
			if r.Guaranteed == nil {
				return math.NaN()
			}
			return r.Guaranteed.Rate
		}),
	}, traceTable(s.problem, all)...)
}

func loadStudy(file *result.File) (_ any, err error) {
	s := new(StudyResult)
	if s.problem, err = loadSummary(file, s); err != nil {
		return nil, err
	}
	for _, run := range s.Runs {
		if err := checkTrace(file, run.Trace); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Save writes the Atlas to a .npz file, which LoadResult reads, or to a .csv file with a row for each state.
func (c *Comparison) Save(path string) error {
	return result.Save(path, "compare", c, func() ([]data.Array, error) {
		arrays, err := c.problem.arrays()
		if err != nil || c.Atlas == nil {
			return arrays, err
		}
		atlas, err := c.Atlas.arrays(c.problem, "", false)
		return append(arrays, atlas...), err
	}, func() ([]data.Array, error) {
		if c.Atlas == nil {
			return c.probeTable()
		}
		return c.Atlas.table(c.problem, "value", "optimum", "occupancy", "loss"), nil
	})
}

func loadComparison(file *result.File) (_ any, err error) {
	c := new(Comparison)
	if c.problem, err = loadSummary(file, c); err != nil {
		return nil, err
	}
	if !file.Has("maps") { // it was made with networks
		return c, nil
	}
	if c.Atlas, err = loadAtlas(file, c.problem, "", 1); err != nil {
		return nil, err
	}
	for _, name := range []string{"value", "optimum", "occupancy", "loss"} {
		if c.Atlas.Maps[name] == nil {
			return nil, file.Damaged("it has no map of %q", name)
		}
	}
	return c, nil
}

// loadSummary reads a result's summary, and returns its problem.
func loadSummary(file *result.File, into any) (*Problem, error) {
	if err := file.Decode("summary", into); err != nil {
		return nil, err
	}
	return loadProblem(file)
}

func checkTrace(file *result.File, trace []Moment) error {
	ragged := func(m Moment) bool { return len(m.Probes) == 0 || len(m.Probes) != len(trace[0].Probes) }
	if len(trace) == 0 || slices.ContainsFunc(trace, ragged) {
		return file.Damaged("its trace lacks times or probes")
	}
	return nil
}

func prefixed(prefix string, arrays []data.Array) []data.Array {
	for i := range arrays {
		arrays[i].Name = prefix + arrays[i].Name
	}
	return arrays
}

func orNaN(x *float64) float64 {
	if x == nil {
		return math.NaN()
	}
	return *x
}

// A traceRow is one probe at one time.
type traceRow struct {
	*Moment
	*FlowProbe
}

// traceColumns are the numbers of a trace. A column that is nil throughout is left out.
var traceColumns = []struct {
	name      string
	diagnosed bool
	of        func(traceRow) *float64
}{
	{"value", false, func(r traceRow) *float64 { return &r.Value }},
	{"regularized", false, func(r traceRow) *float64 { return &r.Regularized }},
	{"optimum", false, func(r traceRow) *float64 { return r.Optimum }},
	{"loss", false, func(r traceRow) *float64 { return r.Loss }},
	{"loss_bound", false, func(r traceRow) *float64 { return r.LossBound }},
	{"regularized_optimum", true, func(r traceRow) *float64 { return &r.RegularizedOptimum }},
	{"slope", true, func(r traceRow) *float64 { return &r.Slope }},
	{"dissipation", true, func(r traceRow) *float64 { return &r.Dissipation }},
	{"entropy", true, func(r traceRow) *float64 { return &r.Entropy }},
	{"optimization", true, func(r traceRow) *float64 { return &r.Optimization }},
	{"bias", true, func(r traceRow) *float64 { return &r.Bias }},
	{"bound", true, func(r traceRow) *float64 { return r.Bound }},
	{"constant_bound", true, func(r traceRow) *float64 { return r.ConstantBound }},
	{"distance", true, func(r traceRow) *float64 { return r.Distance }},
	{"distance_bound", true, func(r traceRow) *float64 { return r.DistanceBound }},
	{"bias_bound", true, func(r traceRow) *float64 { return &r.BiasBound }},
	{"finite_bias_bound", true, func(r traceRow) *float64 { return r.FiniteBiasBound }},
}

func traceTable(p *Problem, t Trajectory) []data.Array {
	var rows []traceRow
	for k := range t.Trace {
		for i := range t.Trace[k].Probes {
			rows = append(rows, traceRow{&t.Trace[k], &t.Trace[k].Probes[i]})
		}
	}
	columns := []data.Array{
		tableColumn("s", rows, func(r traceRow) float64 { return r.S }),
		tableColumn("tau", rows, func(r traceRow) float64 { return r.Tau }),
		tableColumn("temperature", rows, func(r traceRow) float64 { return orNaN(r.Temperature) }),
	}
	columns = append(columns, pointColumns(p, "state", rows, func(r traceRow) Point { return r.At })...)
	for _, c := range traceColumns {
		cell := func(r traceRow) float64 {
			if c.diagnosed && r.Diagnosis == nil {
				return math.NaN()
			}
			return orNaN(c.of(r))
		}
		if slices.ContainsFunc(rows, func(r traceRow) bool { return !math.IsNaN(cell(r)) }) {
			columns = append(columns, tableColumn(c.name, rows, cell))
		}
	}
	return append(columns, pointColumns(p, "action", rows, func(r traceRow) Point { return r.Action })...)
}

// pointColumns spreads the points of a kind, "state" or "action", over columns: an MDP's one of labels, or KIND_NAME for
// each variable of a model.
func pointColumns[R any](p *Problem, kind string, rows []R, of func(R) Point) (columns []data.Array) {
	d := p.diffusion
	if d == nil {
		return []data.Array{tableColumn(kind, rows, func(r R) string {
			if label := of(r)[kind]; label != nil {
				return fmt.Sprint(label)
			}
			return ""
		})}
	}
	names, vars := d.StateNames, d.Vars()
	if kind == "action" {
		names, vars = d.ActionNames, d.ActionVars()
	}
	for _, name := range names {
		for k := range name.Size {
			columns = append(columns, tableColumn(kind+"_"+vars[name.First+k].Name, rows, func(r R) float64 {
				return element(of(r), name, k)
			}))
		}
	}
	return columns
}

// element returns one number of a point, which may have come from JSON. One number stands for every element of a vector.
func element(point Point, name problem.Name, k int) float64 {
	value := point[name.Name]
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[min(k, len(list)-1)]
	}
	switch x := value.(type) {
	case float64:
		return x
	case int:
		return float64(x)
	case []float64:
		return x[min(k, len(x)-1)]
	}
	return math.NaN()
}
