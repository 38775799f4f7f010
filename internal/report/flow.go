package report

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
	"github.com/lehr-solver/lehr/model"
)

var descentAxis = page.Axis{Name: "s", Log: true}

// lossPanel has logarithmic axes.
func lossPanel(title string) page.Panel {
	return page.Panel{Title: title, X: descentAxis, Y: page.Axis{Name: "loss", Log: true}}
}

// timeSlider moves through the times of a descent, and starts at the last.
func timeSlider(times []float64) page.Slider { return slider("s", times, len(times)-1) }

func lossOf(p lehr.FlowProbe) float64  { return value(p.Loss) }
func boundOf(p lehr.FlowProbe) float64 { return value(p.LossBound) }

func actionOf(name string) func(lehr.FlowProbe) float64 {
	return func(p lehr.FlowProbe) float64 {
		x, _ := p.Action[name].(float64)
		return x
	}
}

// scalarActions names the first few actions that are single numbers.
func (r *report) scalarActions(p lehr.FlowProbe) []string {
	return r.actionsAmong(func(name string) bool {
		_, scalar := p.Action[name].(float64)
		return scalar
	}, mostLaws)
}

func timesOf(trace []lehr.Moment) (times []float64) {
	for _, m := range trace {
		times = append(times, m.S)
	}
	return times
}

// history returns a quantity at the first probe against s, for a logarithmic axis.
func history(trace []lehr.Moment, name string, style page.Style, color int, of func(lehr.FlowProbe) float64) page.Series {
	s := page.Series{Name: name, Style: style, Color: color}
	for _, m := range thin(trace, mostMoments) {
		if m.S > 0 {
			s.X, s.Y = append(s.X, m.S), append(s.Y, of(m.Probes[0]))
		}
	}
	return s
}

// positive keeps the points that a logarithmic y axis can show, down to where a loss has long been too small to matter.
func positive(s page.Series) page.Series {
	const roundingShare = 1e-14 // of the greatest loss
	_, most := page.Span(s.Y)
	kept := s
	kept.X, kept.Y = page.Numbers{}, page.Numbers{}
	for i, y := range s.Y {
		if y > roundingShare*most && y > 0 {
			kept.X, kept.Y = append(kept.X, s.X[i]), append(kept.Y, y)
		}
	}
	return kept
}

func (r *report) flow(f *lehr.FlowResult) error {
	subtitle := "Policy mirror descent"
	if f.Method == "gradient" {
		subtitle = "Softmax policy gradient"
	}
	r.begin(f.Problem(), subtitle+" under the entropy schedule τ = "+f.Schedule, f.Short)
	trace, err := r.withLosses(f)
	if err != nil {
		return err
	}
	last := trace[len(trace)-1]
	first := last.Probes[0]
	r.answer("Value"+r.at(first.At), first.Value, f.Error, "of the policy at "+equals("s", number(last.S))+", without the entropy term")
	if first.Loss != nil {
		r.answerInWords("Loss", brief(*first.Loss), "against the optimum, "+number(value(first.Optimum)))
	}
	if first.LossBound != nil {
		r.answerInWords("Bound on the loss", brief(*first.LossBound), "from the theorems")
	}
	r.errorNote(f.Error, false)
	r.sizeNote(f.Points, 0)
	r.convergence(trace)
	if err := r.policyOverTime(f); err != nil {
		return err
	}
	r.traceTable(trace)
	restate(r.Page, r.problem, 0, "")
	return nil
}

// withLosses returns the trace at the first probe. If the flow did not measure its losses, they come from a solve,
// down to where the errors of the two would show. A problem whose optimum cannot be had is left without them.
func (r *report) withLosses(f *lehr.FlowResult) ([]lehr.Moment, error) {
	first := f.Trace[0].Probes[0]
	if first.Diagnosis != nil {
		return f.Trace, nil
	}
	o := lehr.Options{At: []lehr.Point{first.At}}
	if m := r.problem.Model(); m != nil && f.Error == nil {
		for axis, name := range r.problem.Coordinates() {
			if !slices.ContainsFunc(m.States, func(s model.State) bool { return s.Name == name && s.Values != nil }) {
				o.Points = append(o.Points, f.Points[axis])
			}
		}
	}
	best, err := lehr.Solve(r.ctx, r.problem, o)
	if err != nil {
		return f.Trace, r.ctx.Err()
	}
	const (
		integratorShare = 1e-5 // of the value: the integrator's error, which a flow on a fixed grid does not state
		errorsPerLoss   = 3    // a loss is drawn if it is this many times the errors of its two terms
	)
	optimum, floor := best.Probes[0].Value, integratorShare*math.Abs(best.Probes[0].Value)
	for _, e := range []*float64{f.Error, best.Error, best.Gap} {
		if e != nil {
			floor += errorsPerLoss * *e
		}
	}
	trace := slices.Clone(f.Trace)
	for k, m := range trace {
		p := m.Probes[0]
		if p.Optimum = &optimum; math.Abs(p.Value-optimum) > floor {
			p.Loss = new(math.Abs(p.Value - optimum))
		}
		trace[k].Probes = []lehr.FlowProbe{p}
	}
	return trace, nil
}

// convergence draws the descent at the first probe.
func (r *report) convergence(trace []lehr.Moment) {
	first := trace[0].Probes[0]
	values := page.Panel{Title: "Value", X: descentAxis, Y: page.Axis{Name: "value"}, Series: []page.Series{
		history(trace, "value", page.Marked, 0, func(p lehr.FlowProbe) float64 { return p.Value }),
		history(trace, "with entropy", page.Line, 1, func(p lehr.FlowProbe) float64 { return p.Regularized }),
	}}
	section, caption := r.Add("Convergence"), "The policy's value"+r.at(first.At)+" as the descent's time s grows."
	if first.Optimum == nil {
		section.Plot(caption, values)
		return
	}
	values.Series = append(values.Series,
		history(trace, "optimum", page.Dashed, page.Ink, func(p lehr.FlowProbe) float64 { return value(p.Optimum) }))
	loss, parts := lossPanel("Loss and its proven bound"), lossPanel("Parts of the loss")
	loss.Series = []page.Series{
		positive(history(trace, "loss", page.Marked, 0, lossOf)), positive(history(trace, "proven bound", page.Dashed, 0, boundOf)),
	}
	caption += " The loss is by how much that is worse than the optimum."
	if first.Diagnosis == nil {
		loss.Title, loss.Series = "Loss", loss.Series[:1]
		section.Plot(caption+" A flow that is run with --diagnose also shows its proven bound.", loss, values)
		return
	}
	parts.Series = []page.Series{
		positive(history(trace, "optimization", page.Marked, 2, func(p lehr.FlowProbe) float64 { return p.Optimization })),
		positive(history(trace, "its bound", page.Dashed, 2, func(p lehr.FlowProbe) float64 { return value(p.Bound) })),
		positive(history(trace, "bias", page.Marked, 3, func(p lehr.FlowProbe) float64 { return p.Bias })),
		positive(history(trace, "entropy", page.Marked, 1, func(p lehr.FlowProbe) float64 { return math.Abs(p.Entropy) })),
	}
	section.Plot(caption+" It is the error of optimization at the present τ, plus the bias that τ causes, "+
		"less the policy's own entropy term.", loss, parts, values)
}

// policyOverTime shows the policy and its value, with a slider for s.
func (r *report) policyOverTime(f *lehr.FlowResult) error {
	section, times := r.Add("The policy along the descent"), timesOf(f.Trace)
	if laws := thin(f.Laws, mostLawFrames); len(laws) > 0 {
		section.Show("The distribution of the action"+r.at(laws[0].At)+".", r.lawView(laws, timeSlider(thin(times, mostLawFrames))))
	}
	if r.problem.MDP() != nil {
		r.mdpFrames(section, f.Atlas, times)
		return nil
	}
	var at []lehr.Point
	for _, p := range f.Trace[0].Probes {
		at = append(at, p.At)
	}
	window, err := r.problem.Window(f.Atlas, at)
	if err != nil {
		return err
	}
	if f.Final != nil && slices.ContainsFunc(window, func(e lehr.Extent) bool { return e.Trimmed }) {
		tour, err := f.Final.Tour(r.ctx)
		if err != nil {
			return err
		}
		window = tour.Window
	}
	quantities, actions := []quantity{valueQuantity(valueAccuracy(f.Error))}, r.actionMaps(f.Atlas)
	for _, name := range actions {
		quantities = append(quantities, actionQuantity(name, true, actionAccuracy(f.Error, f.Trace[len(times)-1].Probes[0].Value)))
	}
	field := atlasSpace(f.Atlas, window, times, quantities...)
	for _, m := range f.Trace {
		for _, p := range thin(m.Probes, mostRows) {
			if coordinate(p.At, "t") == 0 { // the time of the maps
				field.mark(p.At, r.where(p.At), withActions(map[string]float64{"value": p.Value}, "action_", p.Action, actions))
				field.marks[len(field.marks)-1].at[len(field.dims)-1] = m.S
			}
		}
	}
	views, err := field.views()
	section.Show("The policy and its value, without the entropy term, at every state."+field.remarks(), views...)
	return err
}

func (r *report) traceTable(trace []lehr.Moment) {
	actions := r.problem.ActionNames()
	t := page.Table{Header: slices.Concat([]string{"s", "τ", "value", "with entropy"}, actions)}
	if where := r.where(trace[0].Probes[0].At); where != "" {
		t.Caption = "At " + where + "."
	}
	t.Header = append(t.Header, "loss", "proven bound")
	for _, m := range thin(trace, mostRows) {
		p := m.Probes[0]
		cells := slices.Concat([]string{brief(m.S), brief(m.Tau), number(p.Value), number(p.Regularized)},
			entries(p.Action, actions))
		t.Rows = append(t.Rows, append(cells, brief(lossOf(p)), brief(boundOf(p))))
	}
	r.Add("In numbers").List(filled(t))
}
