package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
	"github.com/lehr-solver/lehr/model"
)

// impulses maps where each is made, and where it leads.
func (r *report) impulses(s *lehr.Solution, field *space) error {
	var key []string
	all := r.problem.Model().Impulses
	for k, impulse := range all {
		key = append(key, fmt.Sprintf("%d is %s", k+1, shorten(impulse.Name, mostLetters)))
	}
	views, err := r.moveViews(s, *field, func(v *lehr.Survey) []*layer {
		which, made := make([]float64, len(v.Value)), make([]float64, len(v.Value))
		for i, name := range v.Impulse {
			which[i] = 0*v.Value[i] + float64(1+slices.IndexFunc(all, func(m model.Impulse) bool { return m.Name == name }))
			made[i] = min(which[i], 1)
		}
		region := &layer{quantity: quantity{title: "Impulse region", name: "impulse"}, values: which, stop: made}
		return append([]*layer{region}, moveLayers(v.Choose, v.To, made)...)
	})
	r.Add("Impulses").Show("In the impulse region it is best to act at once, and the state then moves to the target. "+
		"In the first panel 0 is waiting, and "+strings.Join(key, ", ")+".", views...)
	return err
}

// events maps the decisions in each event that has any, with a slider for its dates.
func (r *report) events(s *lehr.Solution, field *space, dates map[string][]float64) error {
	for k, event := range r.problem.Model().Events {
		if event.Stop == "" && event.Choose == nil || k >= mostActions {
			continue
		}
		onDates, last, own := *field, len(field.dims)-1, dates[event.Name]
		onDates.dims = append(slices.Clone(field.dims[:last]), &dimension{Extent: lehr.Extent{Name: "t", Values: own, Center: own[0]}})
		views, err := r.moveViews(s, onDates, func(v *lehr.Survey) []*layer {
			e := v.Events[k]
			stop := indicator(v.Value, e.Stop)
			if stop == nil {
				return moveLayers(e.Choose, e.To, nil)
			}
			return append([]*layer{{quantity: quantity{title: "Where to stop", name: "stop"}, values: stop, stop: stop}}, moveLayers(e.Choose, e.To, stop)...)
		})
		if err != nil {
			return err
		}
		r.Add("The event "+shorten(event.Name, mostLetters)).Show("What is best on each of its dates.", views...)
	}
	return nil
}

// moveViews draws layers of a survey over the dimensions of a space.
func (r *report) moveViews(s *lehr.Solution, field space, layers func(*lehr.Survey) []*layer) ([]page.View, error) {
	field.marks, field.budget, field.layers = nil, densityNumbers, mostActions
	field.sample = func(columns [][]float64) ([]*layer, error) {
		v, err := s.Survey(r.ctx, columns)
		if err != nil {
			return nil, err
		}
		return thin(layers(v), mostActions), nil
	}
	return field.views()
}

// moveLayers returns the targets and the choices of a move, shaded where the indicator is 1.
func moveLayers(choose, to map[string][]float64, shade []float64) (layers []*layer) {
	for k, part := range []map[string][]float64{to, choose} {
		for _, name := range slices.Sorted(maps.Keys(part)) {
			q := quantity{title: []string{"Target of ", "Choice of "}[k] + name, name: name, accuracy: accuracy{relative: leastActionError}}
			layers = append(layers, &layer{quantity: q, values: part[name], stop: shade})
		}
	}
	return layers
}

// moves says what the policy does at once at a probe.
func (r *report) moves(p lehr.Probe) (words []string) {
	all := p.Events
	if p.Impulse != nil && p.Impulse.Name != "" {
		all = []lehr.Move{*p.Impulse}
	}
	for _, m := range all {
		text := shorten(m.Name, mostLetters)
		switch {
		case m.Stop != nil && *m.Stop:
			text += ": stop"
		case len(m.To) > 0:
			text += " to " + r.roughlyWhere(m.To)
		case m.Stop != nil:
			text += ": continue"
		}
		words = append(words, text)
	}
	return words
}
