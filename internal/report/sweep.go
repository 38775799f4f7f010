package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// How the varied names of a sweep are plotted. Each gets curves along it.
const (
	mostMapped   = 3  // names also get maps, those with the most values first
	fewestMapped = 4  // values make the side of a map; with fewer, a curve for each reads better
	mostTicked   = 8  // values get a tick each
	logRatio     = 30 // values that span this factor get a logarithmic axis,
	logSkew      = 4  // if their median is also below the greatest by this one
	mostOutputs  = 6  // get a panel
)

// An output is one number that each run of a sweep may have at a probe. It is NaN where the run lacks it.
type output struct {
	quantity
	of      func(s *lehr.Solution, probe int) float64
	errorOf func(s *lehr.Solution, probe int) *float64 // nil if no run estimates it
	atProbe bool
}

// A sweepReport is the report of a sweep, with its runs that have an answer.
type sweepReport struct {
	*report
	*lehr.SweepResult
	names  []string
	solved []lehr.SweepRun
}

func (r *report) sweep(s *lehr.SweepResult) error {
	w := &sweepReport{report: r, SweepResult: s}
	for _, v := range s.Vary {
		w.names = append(w.names, v.Name)
	}
	r.begin(s.Problem(), "One solve for each value of "+strings.Join(w.names, " and of "), "")
	if s.Short != "" {
		r.Warning = strings.ReplaceAll(s.Short, "\n", ". ") + "."
	}
	w.solved = slices.DeleteFunc(slices.Clone(s.Runs), func(run lehr.SweepRun) bool { return run.Failure != "" })
	outputs := w.outputs()
	w.lead(outputs)
	if err := w.plot(outputs); err != nil {
		return err
	}
	r.Add("In numbers").List(w.table(outputs))
	tau, entropy := 0.0, ""
	if len(w.solved) > 0 && !slices.Contains(w.names, "tau") {
		tau, entropy = w.solved[0].Tau, w.solved[0].Entropy
	}
	restate(r.Page, r.problem, tau, entropy, w.names...)
	return nil
}

// lead gives the range of the first output.
func (w *sweepReport) lead(outputs []output) {
	solved := count(len(w.solved)) + " of " + counted(len(w.Runs)+w.Pending, "combination")
	if len(outputs) == 0 {
		w.answerInWords("Solved", solved, "")
		return
	}
	o, at := outputs[0], ""
	if o.atProbe {
		at = w.readAt(0)
	}
	runs := slices.DeleteFunc(slices.Clone(w.solved), func(run lehr.SweepRun) bool { return math.IsNaN(o.of(run.Solution, 0)) })
	order := func(a, b lehr.SweepRun) int { return cmp.Compare(o.of(a.Solution, 0), o.of(b.Solution, 0)) }
	least, greatest := slices.MinFunc(runs, order), slices.MaxFunc(runs, order)
	show := func(name string, run lehr.SweepRun) {
		x, with := o.of(run.Solution, 0), "with "+assignments(run.Set, w.names)
		if o.errorOf == nil {
			w.answerInWords(name+at, briefEntry(x), with)
		} else {
			w.answer(name+at, x, o.errorOf(run.Solution, 0), with)
		}
	}
	if least.Index == greatest.Index {
		show(o.title, least)
	} else {
		show("Least "+o.name, least)
		show("Greatest "+o.name, greatest)
	}
	w.answerInWords("Solved", solved, "")
	if o.errorOf == nil {
		return
	}
	distance, proven := errorOf(least.Solution, w.problem)
	w.errorNote(distance, proven)
	var gaps []float64
	for _, run := range w.solved {
		gaps = append(gaps, value(run.Gap))
	}
	if !proven && !slices.ContainsFunc(gaps, math.IsNaN) {
		w.gapNote(slices.Max(gaps))
	}
}

// point spells where a probe lies in all the runs. A coordinate that follows a varied name is spelled by that name, and one
// that moves in another way by its range.
func (w *sweepReport) point(probe int) (text string, moves bool) {
	if w.problem.MDP() != nil {
		return w.where(w.solved[0].Probes[probe].At), false
	}
	var words []string
	for _, state := range w.problem.StateNames() {
		first := w.solved[0].Probes[probe].At[state]
		always := func(want func(lehr.SweepRun) any) bool {
			return !slices.ContainsFunc(w.solved, func(run lehr.SweepRun) bool {
				return entry(run.Probes[probe].At[state]) != entry(want(run))
			})
		}
		if first == nil {
			continue
		}
		if always(func(lehr.SweepRun) any { return first }) {
			words = append(words, equals(state, entry(first)))
			continue
		}
		moves = true
		follows := func(name string) bool { return always(func(run lehr.SweepRun) any { return run.Set[name] }) }
		if k := slices.IndexFunc(w.names, follows); k >= 0 {
			words = append(words, equals(state, w.names[k]))
			continue
		}
		var xs []float64
		for _, run := range w.solved {
			xs = append(xs, numeric(run.Probes[probe].At[state]))
		}
		if lo, hi := page.Span(xs); lo < hi {
			words = append(words, "each run's own "+state+" ("+number(lo)+" to "+number(hi)+")")
		} else {
			words = append(words, "each run's own "+state)
		}
	}
	return strings.Join(words, ", "), moves
}

// readAt is point, as the end of a phrase.
func (w *sweepReport) readAt(probe int) string {
	if text, _ := w.point(probe); text != "" {
		return " at " + text
	}
	return ""
}

// probes returns how many probes every run with an answer has.
func (w *sweepReport) probes() int {
	if len(w.solved) == 0 {
		return 0
	}
	return len(slices.MinFunc(w.solved, func(a, b lehr.SweepRun) int { return len(a.Probes) - len(b.Probes) }).Probes)
}

// outputs lists the numbers that some run has.
func (w *sweepReport) outputs() (all []output) {
	if len(w.solved) == 0 {
		return nil
	}
	var errors, values []float64
	for _, run := range w.solved {
		if distance, _ := errorOf(run.Solution, w.problem); distance != nil && w.probes() > 0 {
			errors, values = append(errors, *distance), append(values, run.Probes[0].Value)
		}
	}
	var usual *float64
	if errors != nil {
		usual = new(slices.Sorted(slices.Values(errors))[(len(errors)-1)/2])
	}
	policy := actionAccuracy(usual, values...)
	if w.probes() > 0 {
		all = append(all, output{valueQuantity(valueAccuracy(usual)),
			func(s *lehr.Solution, probe int) float64 { return s.Probes[probe].Value },
			func(s *lehr.Solution, _ int) *float64 {
				distance, _ := errorOf(s, w.problem)
				return distance
			}, true})
	}
	for _, f := range w.solved[0].Figures() {
		all = append(all, w.figureOutput(f, func(s *lehr.Solution, _ int) []lehr.Figure { return s.Figures() }))
	}
	if w.probes() > 0 {
		for _, f := range w.solved[0].Probes[0].Figures() {
			all = append(all, w.figureOutput(f, func(s *lehr.Solution, probe int) []lehr.Figure { return s.Probes[probe].Figures() }))
		}
	}
	if m := w.problem.Model(); m != nil && len(m.States) == 1 {
		q := quantity{title: "Where stopping begins", name: "threshold of " + m.States[0].Name, accuracy: policy}
		if m.Stop == "" {
			q.title = "Barrier"
		}
		all = append(all, output{quantity: q, of: func(s *lehr.Solution, _ int) float64 {
			if len(s.Thresholds) == 0 {
				return math.NaN()
			}
			return coordinate(s.Thresholds[0], m.States[0].Name)
		}})
	}
	for _, name := range w.actionsAmong(func(string) bool { return w.probes() > 0 }, math.MaxInt) {
		q := actionQuantity(name, w.solved[0].Tau > 0 && w.problem.MDP() == nil, policy)
		q.title = strings.TrimSuffix(q.title, " action")
		if _, vector := firstAction(w.solved[0], name).([]float64); vector == strings.Contains(name, "[") {
			all = append(all, output{quantity: q, atProbe: true,
				of: func(s *lehr.Solution, probe int) float64 { return coordinate(s.Probes[probe].Action, name) }})
		}
	}
	return slices.DeleteFunc(all, func(o output) bool {
		return !slices.ContainsFunc(w.solved, func(run lehr.SweepRun) bool { return !math.IsNaN(o.of(run.Solution, 0)) })
	})
}

// figureOutput returns that of a figure, given where a run keeps such.
func (w *sweepReport) figureOutput(f lehr.Figure, among func(s *lehr.Solution, probe int) []lehr.Figure) output {
	find := func(s *lehr.Solution, probe int) lehr.Figure {
		all := among(s, probe)
		if k := slices.IndexFunc(all, func(g lehr.Figure) bool { return g.Kind == f.Kind && g.Name == f.Name }); k >= 0 {
			return all[k]
		}
		return lehr.Figure{Value: math.NaN()}
	}
	q := quantity{title: figureTitle(f, w.when(w.solved[0].Solution)), name: f.Heading(), palette: page.Signed}
	if f.Kind == lehr.FigureMean {
		q.name = "mean of " + f.Name
	}
	return output{quantity: q, atProbe: f.Kind == lehr.FigureDerivative, of: func(s *lehr.Solution, probe int) float64 { return find(s, probe).Value }}
}

// firstAction returns the action at a run's first probe of which name is the whole or an element.
func firstAction(run lehr.SweepRun, name string) any {
	stem, _, _ := strings.Cut(name, "[")
	return run.Probes[0].Action[stem]
}

func (w *sweepReport) plot(outputs []output) error {
	section := w.Add("The answers")
	if len(outputs) == 0 {
		section.Prose = []string{"There is nothing to draw: a sweep keeps only what --at, --mean and --stat ask for."}
		return nil
	}
	field := w.space(outputs[:min(len(outputs), mostOutputs)])
	views, err := field.views()
	caption := "Each dot or cell is one solve"
	if w.probes() == 1 && w.readAt(0) != "" {
		caption += ", read" + w.readAt(0)
	}
	if caption += "."; len(w.solved) < len(w.Runs)+w.Pending {
		caption += " A gap is a combination with no answer."
	}
	section.Show(caption+field.remarks(), views...)
	return err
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
	d.Lo, d.Hi, d.Center = d.own[0], d.own[len(d.own)-1], d.own[len(d.own)/2]
	d.Log = d.Lo > 0 && d.Hi > logRatio*d.Lo && len(d.own) > 2 && d.Center < d.Hi/logSkew
	if len(d.own) <= mostTicked && d.labels == nil {
		d.ticks = roundedAll(d.own)
	}
	return d, placesOf(xs)
}

// space has a dimension for the probes, and one for each variation.
func (w *sweepReport) space(outputs []output) *space {
	s, places := &space{layers: len(outputs), budget: numbersPerPage, separate: true}, make([]map[float64]int, len(w.Vary))
	probes := &dimension{Extent: lehr.Extent{Name: "point", Values: positions(max(w.probes(), 1))}, frames: true}
	for probe := range w.probes() {
		text, _ := w.point(probe)
		probes.labels = append(probes.labels, "("+text+")")
	}
	probes.hidden, s.dims = len(probes.Values) == 1, []*dimension{probes}
	for k, v := range w.Vary {
		d, place := variation(v)
		s.dims, places[k] = append(s.dims, d), place
	}
	longest := slices.SortedStableFunc(slices.Values(s.dims[1:]), func(a, b *dimension) int { return len(b.own) - len(a.own) })
	for k, d := range longest {
		if d.noMaps = k >= mostMapped || len(d.own) < fewestMapped; k > 0 && len(d.own) == 1 {
			d.Values = d.own // there is nothing to plot along it
		}
	}
	s.sample = func(columns [][]float64) (layers []*layer, err error) {
		for _, o := range outputs {
			l := &layer{quantity: o.quantity, values: slices.Repeat([]float64{math.NaN()}, len(columns[0]))}
			if layers = append(layers, l); o.errorOf != nil && o.accuracy.overall > 0 {
				l.accuracy.each = slices.Clone(l.values)
			}
		}
		for i, probe := range columns[0] {
			index := 0
			for k, v := range w.Vary {
				index = index*len(v.Values) + places[k][columns[k+1][i]]
			}
			at, found := slices.BinarySearchFunc(w.solved, index, func(run lehr.SweepRun, index int) int { return run.Index - index })
			for k := 0; found && k < len(outputs); k++ {
				if layers[k].values[i] = outputs[k].of(w.solved[at].Solution, int(probe)); layers[k].accuracy.each != nil {
					layers[k].accuracy.each[i] = value(outputs[k].errorOf(w.solved[at].Solution, int(probe)))
				}
			}
		}
		return layers, nil
	}
	return s
}
