package report

import (
	"slices"

	"github.com/lehr-solver/lehr/model"
)

// moves restates the shocks, the jumps, the impulses and the events.
func (s statement) moves() {
	s.add("Shocks", s.shocks()...)
	for _, j := range s.Jumps {
		s.add("Jump "+j.Name, slices.Concat(s.given("rate", j.Rate), s.given(amountOf(s.Maximize), j.Amount))...)
	}
	for _, i := range s.Impulses {
		s.add("Impulse "+i.Name, slices.Concat(s.given("when", i.When), s.move(i.Choose, i.To, i.Amount))...)
	}
	for _, e := range s.Events {
		dates := s.given("every", e.At.Every)
		if dates == nil {
			dates = []formula{{Math: row(word("at"), s.list("{", "}", e.At.List))}}
		}
		s.add("Event "+e.Name, slices.Concat(dates, s.given("stop for", e.Stop), s.move(e.Choose, e.To, e.Amount))...)
	}
}

// given returns a line for an expression after some words, or none if it is absent.
func (s statement) given(words string, text model.Expr) []formula {
	if text == "" {
		return nil
	}
	return []formula{{Math: row(word(words), s.set(text))}}
}

func (s statement) move(choose []model.Action, to map[string]model.Expr, amount model.Expr) []formula {
	return slices.Concat(s.actions(choose, false), s.destinations(to), s.given(amountOf(s.Maximize), amount))
}

// destinations sets x′ = … for each state that has one.
func (s statement) destinations(to map[string]model.Expr) (lines []formula) {
	for _, state := range s.States {
		if text := to[state.Name]; text != "" {
			lines = append(lines, s.equation(row(s.name(state.Name), sign("′")), text, ""))
		}
	}
	return lines
}

func (s statement) shocks() (lines []formula) {
	for _, shock := range s.Shocks {
		law := s.list("{", "}", shock.Values)
		if shock.Weights != nil {
			law = row(law, word("with weights"), s.list("(", ")", shock.Weights))
		}
		for name, parameters := range map[string][]model.Expr{
			"normal": shock.Normal[:], "lognormal": shock.Lognormal[:], "gamma": shock.Gamma[:], "uniform": shock.Uniform[:],
			"exponential": {shock.Exponential}, "Poisson": {shock.Poisson},
		} {
			if parameters[0] != "" {
				law = row(token("mtext", name), s.list("(", ")", parameters))
			}
		}
		lines = append(lines, formula{Math: row(s.name(shock.Name), sign("∼"), law)})
	}
	return lines
}
