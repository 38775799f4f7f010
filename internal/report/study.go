package report

import (
	"cmp"
	"slices"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

func (r *report) study(s *lehr.StudyResult) {
	r.begin(s.Problem(), "Entropy schedules side by side", s.Short)
	defer restate(r.Page, r.problem, 0, "")
	if len(s.Runs) == 0 {
		return
	}
	finalLoss := func(run lehr.StudyRun) float64 { return value(run.Trace[len(run.Trace)-1].Probes[0].Loss) }
	best := slices.MinFunc(s.Runs, func(a, b lehr.StudyRun) int { return cmp.Compare(finalLoss(a), finalLoss(b)) })
	last := best.Trace[len(best.Trace)-1]
	at := r.at(last.Probes[0].At)
	r.answerInWords("Best schedule", equals("τ", shorten(best.Schedule, mostLetters)),
		"of "+count(len(s.Runs))+", by the loss at "+equals("s", number(last.S)))
	r.answer("Its loss"+at, finalLoss(best), best.Error, "")
	r.answer("Optimal value there", value(last.Probes[0].Optimum), best.Error, "")
	r.errorNote(best.Error, false)
	r.sizeNote(best.Points, 0)

	rates := page.Table{
		Caption: "A rate is the slope of the log-log curve over its last decade. A guarantee is for large s, up to logarithms.",
		Header:  []string{"schedule τ", "measured rate", "rate of the bound", "guaranteed rate", "by", "final loss"},
	}
	for _, run := range thin(s.Runs, mostRows) {
		guaranteed, source := absent, absent
		if g := run.Guaranteed; g != nil {
			guaranteed, source = brief(g.Rate), g.Source
		}
		rates.Rows = append(rates.Rows,
			[]string{run.Schedule, brief(value(run.Rate)), brief(value(run.BoundRate)), guaranteed, source,
				brief(finalLoss(run))})
	}
	section := r.Add("How fast each schedule converges")
	section.Show("The loss is by how much the policy's value is worse than the optimum"+at+
		". Dashed curves are the proven bounds.", r.studyViews(s.Runs)...)
	section.List(rates)
	r.exponents(s.Runs)
}

// studyViews draws the losses with their bounds and without them, and how the mean actions settle.
func (r *report) studyViews(runs []lehr.StudyRun) []page.View {
	const mostRuns = 10 // one for each color
	losses, bounded := lossPanel("Loss"), lossPanel("Loss and its proven bound")
	var actions []page.Panel
	for _, name := range r.scalarActions(runs[0].Trace[0].Probes[0]) {
		actions = append(actions, page.Panel{Title: r.actionTitle(name, 1), X: descentAxis, Y: page.Axis{Name: name}})
	}
	for color, run := range thin(runs, mostRuns) {
		name := shorten(run.Schedule, mostLegendLetters)
		loss := positive(history(run.Trace, name, page.Marked, color, lossOf))
		losses.Series = append(losses.Series, loss)
		bounded.Series = append(bounded.Series, loss, positive(history(run.Trace, "proven bound", page.Dashed, color, boundOf)))
		for k, action := range r.scalarActions(run.Trace[0].Probes[0]) {
			actions[k].Series = append(actions[k].Series, history(run.Trace, name, page.Line, color, actionOf(action)))
		}
	}
	return []page.View{{Name: "loss", Panels: []page.Panel{losses, bounded}}, {Name: "policy", Panels: actions}}
}

// exponents draws the final loss against β, for the schedules (1+s)^-β.
func (r *report) exponents(runs []lehr.StudyRun) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run lehr.StudyRun) bool { return run.Beta == nil })
	const fewestExponents = 3 // make a curve
	if len(runs) < fewestExponents {
		return
	}
	slices.SortFunc(runs, func(a, b lehr.StudyRun) int { return cmp.Compare(*a.Beta, *b.Beta) })
	runs = thin(runs, mostRows)
	times := thin(runs[0].Trace, mostLawFrames)
	panel := page.Panel{Title: "Loss against β", X: page.Axis{Name: "β"}, Y: page.Axis{Name: "loss", Log: true}}
	for k := range times {
		loss, bound := page.Series{Name: "loss", Style: page.Marked}, page.Series{Name: "proven bound", Style: page.Dashed,
			Color: 1}
		for _, run := range runs {
			p := thin(run.Trace, mostLawFrames)[k].Probes[0]
			loss.X, loss.Y, bound.Y = append(loss.X, *run.Beta), append(loss.Y, lossOf(p)), append(bound.Y, boundOf(p))
		}
		bound.X = loss.X
		panel.Frames = append(panel.Frames, []page.Series{positive(loss), positive(bound)})
	}
	r.Add("The choice of exponent").Show("The loss at one time s, under each of the schedules τ = (1+s)^−β.",
		page.View{Sliders: []page.Slider{timeSlider(timesOf(times))}, Panels: []page.Panel{panel}})
}
