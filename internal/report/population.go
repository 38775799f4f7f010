package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// when says at what time a solution's statistics hold. It is "" if they are those of the long run.
func (r *report) when(s *lehr.Solution) string {
	m, mdp := r.problem.Model(), r.problem.MDP()
	switch {
	case s.Time != nil:
		return "at time " + number(*s.Time)
	case m != nil && m.Transition.Until != "":
		return "at time 0"
	case m != nil && m.Horizon != "" || mdp != nil && mdp.Horizon > 0:
		return "at the horizon"
	}
	return ""
}

// figureTitle names an unknown, a statistic or a derivative.
func figureTitle(f lehr.Figure, when string) string {
	switch name := shorten(f.Name, mostLetters); {
	case f.Kind == lehr.FigureMean && when == "":
		return "Long-run mean of " + name
	case f.Kind == lehr.FigureMean:
		return "Mean of " + name
	case f.Kind == lehr.FigureDerivative:
		return "Derivative in " + name
	default:
		return name
	}
}

// leadFigures puts some of the unknowns and statistics at the head of the page.
func (r *report) leadFigures(s *lehr.Solution) {
	const most = 5
	figures := s.Figures()
	for _, f := range figures[:min(len(figures), most)] {
		meaning := r.when(s)
		if f.Kind == lehr.FigureUnknown && (s.Paths == nil || s.Paths.Unknowns[f.Name] == nil) {
			meaning = "meets its condition"
		}
		r.answer(figureTitle(f, r.when(s)), f.Value, f.Error, meaning)
	}
	for _, x := range s.OtherEquilibria {
		r.note(fmt.Sprintf("There is another equilibrium, near %s = %s.", s.Scan.Name, digits(x, 3)))
	}
}

// figureTable lists all of them, and the derivatives at each probe.
func (r *report) figureTable(s *lehr.Solution, probes []lehr.Probe) page.Table {
	t := page.Table{Header: []string{"figure", "where", "estimate", "error"}}
	add := func(f lehr.Figure, where string) {
		text, _ := withError(f.Value, f.Error)
		t.Rows = append(t.Rows, []string{f.Heading(), cmp.Or(where, absent), text, errorCell(f.Error)})
	}
	for _, f := range s.Figures() {
		add(f, cmp.Or(r.when(s), "in the long run"))
	}
	for _, p := range thin(probes, mostRows) {
		for _, f := range p.Figures() {
			add(f, r.where(p.At))
		}
	}
	return t
}

// population draws the law, with its atoms and its Lorenz curves.
func (r *report) population(s *lehr.Solution, t *lehr.Tour) error {
	title, caption := "The stationary law", "The density of the state in the long run, wherever it starts."
	if when := r.when(s); when != "" {
		title, caption = "The law "+when, "The density of the state among those who are still running."
	}
	var panels []page.Panel
	for _, spread := range t.Spreads {
		for _, atom := range spread.Atoms {
			caption += fmt.Sprintf(" An atom at %s = %s holds %s of the population.", spread.Name, number(atom[0]), percent(atom[1]))
		}
		if spread.People != nil {
			unit := page.Numbers{0, 1}
			panels = append(panels, page.Panel{
				Title: "Lorenz curve of " + spread.Name, Square: true,
				X: page.Axis{Name: "share of the population", Range: unit}, Y: page.Axis{Name: "share of " + spread.Name, Range: unit},
				Series: []page.Series{
					{Name: "held", X: spread.People, Y: spread.Held}, {Name: "equality", X: unit, Y: unit, Style: page.Dashed, Color: page.Ink},
				},
			})
		}
	}
	if t.LawError < math.Inf(1) {
		caption += " Any share of the population may be off by about " + bound(t.LawError) + "."
	}
	err := r.density(title, caption, t.Law, t.Window, stationaryLaw)
	if m := r.problem.Model(); panels != nil && (len(s.Stats) > 0 || s.LawError != nil || m.Equilibrium != nil || m.Population.Renewed) {
		r.Add("Inequality").Plot("The share of the total that each share of the population holds, the poorest first.", panels...)
	}
	return err
}

// equilibrium draws the condition of a single unknown over its range.
func (r *report) equilibrium(s *lehr.Solution) {
	scan := s.Scan
	if scan == nil || len(scan.At) < 2 {
		return
	}
	root, moved := s.Before[scan.Name]
	caption := "The left side of the condition less its right, such as an excess demand, from a coarse grid. The dot is the equilibrium"
	if moved {
		caption += " before the change"
	} else {
		root = s.Equilibrium[scan.Name]
	}
	// It may explode toward an end of the range, which would flatten all the rest.
	const reach = 4 // times the median size
	var sizes []float64
	for _, y := range scan.Residual {
		sizes = append(sizes, math.Abs(y))
	}
	most := reach * slices.Sorted(slices.Values(sizes))[len(sizes)/2]
	y := page.Axis{Name: "excess", Zero: true}
	if slices.Max(sizes) > most && most > 0 {
		y.Range = page.Numbers{max(min(slices.Min(scan.Residual), 0), -most), min(max(slices.Max(scan.Residual), 0), most)}
	}
	r.Add("The equilibrium").Plot(caption+".", page.Panel{
		Title: "The condition for " + scan.Name, X: page.Axis{Name: scan.Name}, Y: y, Series: []page.Series{
			{Name: "balance", X: page.Numbers{scan.At[0], scan.At[len(scan.At)-1]}, Y: page.Numbers{0, 0}, Style: page.Dashed, Color: page.Ink},
			{Name: "excess", X: scan.At, Y: scan.Residual, Style: page.Marked},
			{Name: "equilibrium", X: page.Numbers{root}, Y: page.Numbers{0}, Style: page.Dots, Color: 1},
		},
	})
}

// overTime draws the paths of unknowns and statistics.
func (r *report) overTime(s *lehr.Solution) {
	const mostPanels = 9
	p := s.Paths
	if p == nil {
		return
	}
	var panels []page.Panel
	for _, all := range []map[string][]float64{p.Unknowns, p.Stats} {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			title := shorten(name, mostLetters)
			panel := page.Panel{
				Title: title, X: page.Axis{Name: "t"}, Y: page.Axis{Name: title}, Series: []page.Series{{Name: "path", X: p.Times, Y: all[name]}},
			}
			if before, ok := s.Before[name]; ok {
				ends := page.Numbers{p.Times[0], p.Times[len(p.Times)-1]}
				panel.Series = append(panel.Series, page.Series{
					Name: "before the change", X: ends, Y: page.Numbers{before, before}, Style: page.Dashed, Color: page.Ink,
				})
			}
			if worst := slices.Max(p.Errors[name]); worst < math.Inf(1) {
				const errorsInPanel = 20
				panel.LeastSpan = errorsInPanel * worst
			}
			panels = append(panels, panel)
		}
	}
	r.Add("Over time").Plot("The unknowns, and the statistics of those who are still running.", panels[:min(len(panels), mostPanels)]...)
}

// population restates the renewal, the unknowns and the transition.
func (s statement) population() {
	if s.Population.Renewed {
		s.add("Population", append(s.given("death", s.Population.Death), formula{Remark: "newcomers replace those who end"})...)
	}
	var conditions []formula
	for _, u := range s.Equilibrium {
		conditions = append(conditions, formula{Math: s.set(u.Condition), Remark: "determines " + u.Name})
	}
	s.add("Equilibrium", conditions...)
	paths := s.given("until", s.Transition.Until)
	for _, name := range slices.Sorted(maps.Keys(s.Transition.Paths)) {
		paths = append(paths, s.equation(s.name(name), s.Transition.Paths[name], ""))
	}
	s.add("Transition", paths...)
}
