package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// A finding is one number that each run of a sweep may have at a probe. It is NaN where the run lacks it.
type finding struct {
	title   string
	palette page.Palette
	of      func(s *lehr.Solution, probe int) float64
}

func (r *report) sweep(s *lehr.SweepResult) error {
	var names []string
	for _, v := range s.Vary {
		names = append(names, v.Name)
	}
	r.begin(s.Problem(), "One solve for each value of "+strings.Join(names, " and of "), "")
	if s.Short != "" {
		r.Warning = strings.ReplaceAll(s.Short, "\n", ". ") + "."
	}
	solved := slices.DeleteFunc(slices.Clone(s.Runs), func(run lehr.SweepRun) bool { return run.Failure != "" })
	r.sweepFacts(solved, len(s.Runs)+s.Pending)
	tau := 0.0
	if len(solved) > 0 && !slices.Contains(names, "tau") {
		tau = solved[0].Tau
	}
	restate(r.Page, r.problem, tau, names...)
	findings, section := r.findings(solved), r.Add("The answers")
	if findings == nil {
		section.Prose = []string{"There is nothing to draw: a sweep keeps only what --at and --mean ask for."}
	} else {
		field := r.sweepSpace(s.Vary, solved, findings)
		views, err := field.views()
		if err != nil {
			return err
		}
		caption := "Each dot or cell is one solve"
		if probes := solved[0].Probes; len(probes) == 1 && len(probes[0].At) > 0 {
			caption += ", read" + r.at(probes[0].At)
		}
		if caption += "."; len(solved) < len(s.Runs)+s.Pending {
			caption += " A gap is a combination with no answer."
		}
		section.Show(caption+field.remarks(), views...)
	}
	table := filled(runTable(s.Runs, names, findings))
	if len(solved) > 0 && len(solved[0].Probes) > 1 {
		table.Caption = strings.TrimSpace("At " + r.where(solved[0].Probes[0].At) + ". " + table.Caption)
	}
	r.Add("In numbers").List(table)
	return nil
}

func (r *report) sweepFacts(solved []lehr.SweepRun, asked int) {
	r.fact("Solved", count(len(solved)), "of "+counted(asked, "combination"))
	var errors, gaps []float64
	for _, run := range solved {
		errors, gaps = append(errors, value(run.Error)), append(gaps, value(run.Gap))
	}
	if _, worst := page.Span(errors); worst > 0 {
		r.fact("Largest error, estimated", rough(worst), "Every reported value is about this close to the true one, or closer.")
	}
	if _, worst := page.Span(gaps); worst > 0 && !slices.ContainsFunc(gaps, math.IsNaN) {
		r.fact("Largest gap, proven", rough(worst),
			"No value is further than this from the exact optimum of its discrete problem.")
	}
}

// numeric returns an entry of a point as a number, or NaN. An MDP's label may spell one.
func numeric(entry any) float64 {
	if x, err := strconv.ParseFloat(fmt.Sprint(entry), 64); err == nil {
		return x
	}
	return math.NaN()
}

// findings lists the numbers that some run has.
func (r *report) findings(runs []lehr.SweepRun) (kept []finding) {
	const most = 6
	if len(runs) == 0 {
		return nil
	}
	atProbe := func(of func(lehr.Probe) float64) func(*lehr.Solution, int) float64 {
		return func(s *lehr.Solution, probe int) float64 {
			if probe >= len(s.Probes) {
				return math.NaN()
			}
			return of(s.Probes[probe])
		}
	}
	all := []finding{{"Value", page.Level, atProbe(func(p lehr.Probe) float64 { return p.Value })}}
	for _, text := range slices.Sorted(maps.Keys(runs[0].Means)) {
		all = append(all, finding{"Mean of " + text, page.Signed, func(s *lehr.Solution, _ int) float64 { return s.Means[text] }})
	}
	if m := r.problem.Model(); m != nil && len(m.States) == 1 {
		all = append(all, finding{"Where stopping begins", page.Level, func(s *lehr.Solution, _ int) float64 {
			if len(s.Thresholds) == 0 {
				return math.NaN()
			}
			return numeric(s.Thresholds[0][m.States[0].Name])
		}})
	}
	for _, name := range r.problem.ActionNames() {
		title := strings.TrimSuffix(actionTitle(name, runs[0].Tau > 0 && r.problem.MDP() == nil), " action")
		all = append(all, finding{title, page.Signed, atProbe(func(p lehr.Probe) float64 { return numeric(p.Action[name]) })})
	}
	for _, f := range all {
		if len(kept) < most && slices.ContainsFunc(runs,
			func(run lehr.SweepRun) bool { return !math.IsNaN(f.of(run.Solution, 0)) }) {
			kept = append(kept, f)
		}
	}
	return kept
}

// variation returns the dimension of a varied name, and the index of the value at each of its places.
func variation(v lehr.Variation) (*dimension, map[float64]int) {
	d, xs := &dimension{Extent: lehr.Extent{Name: v.Name}}, []float64(nil)
	for _, text := range v.Values {
		xs = append(xs, numeric(text))
	}
	if slices.ContainsFunc(xs, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }) {
		xs = positions(len(xs))
		for _, text := range v.Values {
			d.labels = append(d.labels, shorten(text, mostLetters))
		}
	}
	d.own = slices.Compact(slices.Sorted(slices.Values(xs)))
	d.Values, d.Lo, d.Hi, d.Center = d.own, d.own[0], d.own[len(d.own)-1], d.own[len(d.own)/2]
	d.Log = d.Lo > 0 && d.Hi > 30*d.Lo && len(d.own) > 2 && d.Center < d.Hi/4
	return d, placesOf(xs)
}

// sweepSpace has a dimension for each variation, and one for the probes. The longest few are plotted, and the others only slide.
func (r *report) sweepSpace(vary []lehr.Variation, runs []lehr.SweepRun, findings []finding) *space {
	const mostPlotted, leastMapped = 3, 4
	s, places := &space{layers: len(findings), budget: numbersPerPage, separate: true}, make([]map[float64]int, len(vary))
	probes := &dimension{Extent: lehr.Extent{Name: "point", Values: positions(max(len(runs[0].Probes), 1))}, frames: true}
	for _, p := range runs[0].Probes {
		probes.labels = append(probes.labels, "("+r.where(p.At)+")")
	}
	probes.hidden, s.dims = len(probes.Values) == 1, []*dimension{probes}
	for k, v := range vary {
		d, place := variation(v)
		s.dims, places[k] = append(s.dims, d), place
	}
	longest := slices.SortedStableFunc(slices.Values(s.dims[1:]), func(a, b *dimension) int { return len(b.own) - len(a.own) })
	for k, d := range longest[:min(len(longest), mostPlotted)] {
		if k == 0 || len(d.own) >= leastMapped {
			d.Values = nil
		}
	}
	s.sample = func(columns [][]float64) (layers []*layer, err error) {
		for _, f := range findings {
			layers = append(layers, &layer{title: f.title, palette: f.palette,
				values: slices.Repeat([]float64{math.NaN()}, len(columns[0]))})
		}
		for i, probe := range columns[0] {
			index := 0
			for k, v := range vary {
				index = index*len(v.Values) + places[k][columns[k+1][i]]
			}
			at, found := slices.BinarySearchFunc(runs, index, func(run lehr.SweepRun, index int) int { return run.Index - index })
			for k := 0; found && k < len(findings); k++ {
				layers[k].values[i] = findings[k].of(runs[at].Solution, int(probe))
			}
		}
		return layers, nil
	}
	return s
}

// runTable lists the runs at the first probe, or of many those that went wrong first.
func runTable(runs []lehr.SweepRun, names []string, findings []finding) page.Table {
	t := page.Table{Header: slices.Clone(names)}
	for _, f := range findings {
		t.Header = append(t.Header, strings.ToLower(f.title[:1])+f.title[1:])
	}
	t.Header = append(t.Header, "error", "gap", "status")
	if len(runs) > mostRows {
		t.Caption = fmt.Sprintf("%d of the %s, with any that went wrong first. A sweep saved as .csv lists them all.",
			mostRows, counted(len(runs), "run"))
		fine := func(run lehr.SweepRun) int { return 1 - min(len(run.Failure+run.Short), 1) }
		runs = slices.SortedStableFunc(slices.Values(runs), func(a, b lehr.SweepRun) int { return fine(a) - fine(b) })[:mostRows]
	}
	for _, run := range runs {
		cells := entries(run.Set, names)
		for _, f := range findings {
			if cells = append(cells, absent); run.Failure == "" {
				cells[len(cells)-1] = number(f.of(run.Solution, 0))
			}
		}
		status := cmp.Or(run.Failure, run.Short, string(run.Status))
		t.Rows = append(t.Rows, append(cells, rough(value(run.Error)), rough(value(run.Gap)), shorten(status, 300)))
	}
	return t
}
