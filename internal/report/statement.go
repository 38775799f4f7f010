package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
	"github.com/lehr-solver/lehr/model"
)

// How much of a model is restated.
const (
	mostFormulas       = 60      // under one label
	largestMatrix      = 6       // of jump rates, in rows
	mostListingLetters = 100_000 // of the file's text
)

// A formula is one line of a statement.
type formula struct {
	Math   markup
	Remark string
}

// A statement restates a model as on paper.
type statement struct {
	typesetter
	*model.Model
	section *page.Section
}

// restate adds the section that says what the problem is. Parameters in varied have no single value.
func restate(pg *page.Page, p *lehr.Problem, tau float64, entropy string, varied ...string) {
	m := p.Model()
	if m == nil {
		restateMDP(pg, p.MDP(), tau, entropy == "shannon")
		return
	}
	s := statement{typesetter{m.Text()}, m, pg.Add("The problem")}
	s.section.Listing = shorten(s.text, mostListingLetters)
	s.objective(tau)
	s.dynamics()
	s.moves()
	s.population()
	s.add("States", s.states()...)
	s.add("Actions", s.actions(m.Actions, tau > 0)...)
	s.add("The opponent's actions", s.actions(m.Opponent.Actions, false)...)
	var lets []formula
	for _, name := range slices.Sorted(maps.Keys(m.Let)) {
		lets = append(lets, s.equation(s.name(name), m.Let[name], ""))
	}
	s.add("With", lets...)
	s.add("Tables", s.tables()...)
	s.add("Parameters", s.parameters(p, varied)...)
}

func (s statement) add(label string, formulas ...formula) {
	if len(formulas) > mostFormulas {
		formulas = append(formulas[:mostFormulas], formula{Remark: fmt.Sprintf("and %d more", len(formulas)-mostFormulas)})
	}
	list := page.Formulas{Label: label}
	for _, f := range formulas {
		list.Lines = append(list.Lines, page.Formula{Math: breakable(f.Math), Remark: f.Remark})
	}
	if list.Lines != nil {
		s.section.Formulas = append(s.section.Formulas, list)
	}
}

func (s statement) equation(left markup, right model.Expr, remark string) formula {
	return formula{Math: row(left, sign("="), s.set(right)), Remark: remark}
}

func (s statement) objective(tau float64) {
	amount, goal := amountOf(s.Maximize), "Minimize the expected total cost"
	if s.Maximize {
		goal = "Maximize the expected total reward"
	}
	if len(s.States) == 0 && s.Horizon == "" {
		goal = strings.Replace(goal, " total", "", 1) + " of one choice"
	}
	if s.Discount != "" && s.Discount != "0" || s.Factor != "" && s.Factor != "1" {
		goal = strings.Replace(goal, "total", "discounted", 1)
	}
	if s.Average {
		goal = strings.Replace(goal, "expected total", "long-run average", 1)
	}
	if tau > 0 {
		goal += fmt.Sprintf(", with a charge of τ = %s times the policy's KL divergence from the reference measure", number(tau))
	}
	if s.Opponent.Actions != nil || s.Opponent.Stop != "" {
		goal += ", against an opponent who wants the opposite"
	}
	s.section.Prose = append(s.section.Prose, goal+".")
	for _, part := range []struct {
		label, remark string
		text          model.Expr
	}{
		{"Running " + amount, "", s.Running},
		{"Discount rate", "", s.Discount},
		{"Discount factor", "", s.Factor},
		{"On leaving", "paid when the state leaves the domain", s.Exit},
		{"On stopping", "the controller may stop at any moment", s.Stop},
		{"If the opponent stops", "which it may do at any moment", s.Opponent.Stop},
		{"Horizon", "", s.Horizon},
		{"At the horizon", "", s.Terminal},
	} {
		if part.text != "" {
			s.add(part.label, formula{Math: s.set(part.text), Remark: part.remark})
		}
	}
}

func (s statement) dynamics() {
	var lines []formula
	for _, state := range s.States {
		if equation := s.Dynamics["d"+state.Name]; equation != "" {
			lines = append(lines, s.equation(row(token("mi", "d"), s.name(state.Name)), equation, ""))
		}
	}
	s.add("Dynamics", lines...)
	s.add("In the next period", s.destinations(s.Next)...)
	if s.Inside != "" {
		s.add("Domain", formula{Math: s.set(s.Inside)})
	}
	if s.Wall != "" {
		s.add("Wall", formula{Math: s.set(s.Wall), Remark: "the state cannot go there"})
	}
}

func (s statement) list(open, closing string, items []model.Expr) markup {
	var set []markup
	for _, item := range items {
		set = append(set, s.set(item))
	}
	return fenced(open, closing, abridge(set)...)
}

// member says that a name lies in a set, or in a power of it.
func (s statement) member(name string, set markup, size model.Expr) markup {
	if size != "" {
		set = group("msup", set, s.set(size))
	}
	return row(s.name(name), sign("∈"), set)
}

func (s statement) interval(ends model.Pair) markup {
	brackets := [2]string{"[", "]"}
	for side, end := range ends {
		if text := strings.TrimLeft(string(end), "+-"); text == "inf" || text == "∞" {
			brackets[side] = "()"[side:][:1]
		}
	}
	return s.list(brackets[0], brackets[1], ends[:])
}

// whole confines an interval to the whole numbers, if so.
func (s statement) whole(interval markup, integer bool) markup {
	if !integer {
		return interval
	}
	return row(interval, sign("∩"), token("mi", "ℤ"))
}

func (s statement) states() (lines []formula) {
	for _, state := range s.States {
		line := formula{Math: s.member(state.Name, s.list("{", "}", state.Values), "")}
		switch {
		case state.AR1 != model.Pair{}:
			line.Math = row(s.name(state.Name), sign("′"), sign("="), s.set("("+state.AR1[0]+")*"+model.Expr(state.Name)), sign("+"),
				s.set(state.AR1[1]), token("mi", "ε"))
			line.Remark = fmt.Sprintf("as Rouwenhorst's chain of %s values", state.Points)
		case state.Values == nil:
			line = formula{Math: s.member(state.Name, s.whole(s.interval(state.Range), state.Integer), state.Size), Remark: boundaries(state)}
		case state.Rates != nil && len(state.Rates) <= largestMatrix:
			line.Math = row(line.Math, word("with jump rates"), s.matrix(state.Rates))
		case state.Probabilities != nil && len(state.Probabilities) <= largestMatrix:
			line.Math = row(line.Math, word("with probabilities"), s.matrix(state.Probabilities))
		}
		lines = append(lines, line)
	}
	return lines
}

func (s statement) matrix(entries [][]model.Expr) markup {
	var rows []markup
	for _, line := range entries {
		var cells []markup
		for _, entry := range line {
			cells = append(cells, group("mtd", s.set(entry)))
		}
		rows = append(rows, group("mtr", cells...))
	}
	return fenced("(", ")", group("mtable", rows...))
}

// boundaries says what happens at the ends of a range, where that is not a plain exit.
func boundaries(state model.State) string {
	var kinds []string
	for _, b := range state.Boundary {
		kind := map[model.BoundaryKind]string{
			model.Reflect: "reflected", model.Constrain: "constrained to stay inside", model.Periodic: "periodic",
		}[b.Kind]
		switch {
		case b.Amount != "" && b.Kind == model.Reflect:
			kind += " with slope " + string(b.Amount)
		case b.Amount != "":
			kind = "exit for " + string(b.Amount)
		}
		kinds = append(kinds, cmp.Or(kind, "exit"))
	}
	if kinds = slices.Compact(kinds); len(kinds) == 2 {
		return fmt.Sprintf("lower end: %s; upper end: %s", kinds[0], kinds[1])
	}
	return strings.Join(kinds, "")
}

func (s statement) actions(actions []model.Action, soft bool) (lines []formula) {
	for _, a := range actions {
		var line formula
		switch {
		case a.Values != nil:
			line.Math = s.member(a.Name, s.list("{", "}", a.Values), a.Size)
		case a.Ball != "":
			line.Math = row(s.member(a.Name, token("mi", "ℝ"), a.Size), sign(","), fenced("‖", "‖", s.name(a.Name)),
				sign("≤"), s.set(a.Ball))
		case a.Normal != model.Pair{}:
			if line.Math = s.member(a.Name, token("mi", "ℝ"), a.Size); soft {
				line.Remark = fmt.Sprintf("reference: normal with mean %s and deviation %s", a.Normal[0], a.Normal[1])
			}
		default:
			if line.Math = s.member(a.Name, s.whole(s.interval(a.Range), a.Integer), a.Size); a.Points != "" {
				line.Remark = fmt.Sprintf("%s evenly spaced values", a.Points)
			}
		}
		if soft && a.Weights != nil {
			line.Math = row(line.Math, word("with reference weights"), s.list("(", ")", a.Weights))
		}
		lines = append(lines, line)
	}
	return lines
}

// parameters gives the values that were used, which overrides may have changed from those in the file.
func (s statement) parameters(p *lehr.Problem, varied []string) (lines []formula) {
	values := p.Parameters()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		words := make([]string, len(values[name]))
		for i, x := range values[name] {
			words[i] = string(model.Number(roundedTo(x, usualDigits)))
		}
		text := strings.Join(words, ", ")
		if len(words) != 1 {
			text = "[" + text + "]"
		}
		switch given := s.Parameters[name]; {
		case slices.Contains(varied, name):
			lines = append(lines, formula{Math: s.name(name), Remark: "varied"})
		case varied != nil && mentionsNames(given):
			lines = append(lines, s.equation(s.name(name), given, ""))
		case p.ParameterColumns(name) > 0:
			lines = append(lines, formula{Math: row(s.name(name), sign("="), s.numbers(words, p.ParameterColumns(name)))})
		default:
			lines = append(lines, s.equation(s.name(name), model.Expr(text), ""))
		}
	}
	return lines
}

func hasStart(s model.State) bool { return s.Start != model.Start{} }
