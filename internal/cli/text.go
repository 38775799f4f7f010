package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lehr-solver/lehr"
)

// text is output for a person: tables with aligned columns, and blank lines between them.
type text struct{ bytes.Buffer }

// table prints rows of cells. A cell that is empty in every row takes no room.
func (t *text) table(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if t.Len() > 0 {
		t.WriteByte('\n')
	}
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(len(row)-len(widths), 0))...)
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
			}
		}
		t.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

// note prints a line that stands alone.
func (t *text) note(format string, args ...any) { t.table([][]string{{fmt.Sprintf(format, args...)}}) }

// facts are rows of a name and what there is to say about it.
type facts [][]string

func (f *facts) add(name, format string, args ...any) {
	*f = append(*f, []string{name, fmt.Sprintf(format, args...)})
}

// addBound adds a gap or an error, if there is one.
func (f *facts) addBound(name string, bound *float64, meaning string) {
	if bound != nil {
		f.add(name, "%s (%s)", rough(*bound), meaning)
	}
}

func (f *facts) addGrid(points []int) {
	var counts []string
	for _, n := range points {
		counts = append(counts, strconv.Itoa(n))
	}
	if len(counts) > 0 {
		f.add("points", "%s", strings.Join(counts, " x "))
	}
}

func seconds(x float64) []string { return []string{"seconds", strconv.FormatFloat(x, 'g', 3, 64)} }

func rough(x float64) string { return strconv.FormatFloat(x, 'g', 2, 64) }

// plain spells a number to six digits.
func plain(x float64) string { return strconv.FormatFloat(x, 'g', 6, 64) }

// within spells a number to one digit past those that its uncertainty leaves standing.
func within(x float64, uncertainty *float64) string {
	if math.IsInf(x, 0) {
		return map[bool]string{true: "infinite", false: "-infinite"}[x > 0]
	}
	if uncertainty == nil || x == 0 {
		return strconv.FormatFloat(x, 'g', 8, 64)
	}
	digits := math.Floor(math.Log10(math.Abs(x))) - math.Floor(math.Log10(*uncertainty)) + 2
	if !(digits < 12) {
		digits = 12
	}
	return strconv.FormatFloat(x, 'g', int(max(digits, 4)), 64)
}

// optional spells a number that may be missing.
func optional(x *float64, spell func(float64) string) string {
	if x == nil {
		return "-"
	}
	return spell(*x)
}

// cells spells the entries of a point under the given names.
func cells(at lehr.Point, names []string) []string {
	row := make([]string, len(names))
	for i, name := range names {
		switch x := at[name].(type) {
		case nil:
			if row[i] = "-"; name == "t" {
				row[i] = "0"
			}
		case float64:
			row[i] = signed(x, 6)
		case []float64:
			row[i] = vector(x)
		default:
			row[i] = printable(fmt.Sprint(x))
		}
	}
	return row
}

// describe spells a point as --at does.
func describe(p *lehr.Problem, at lehr.Point) string {
	names := slices.DeleteFunc(p.StateNames(), func(name string) bool { return at[name] == nil })
	words := cells(at, names)
	for i, name := range names {
		words[i] = name + "=" + words[i]
	}
	return strings.Join(words, ", ")
}

func vector(xs []float64) string {
	const most = 4
	var words []string
	for _, x := range xs[:min(len(xs), most)] {
		words = append(words, signed(x, 4))
	}
	if len(xs) > most {
		words[most-1] = "..."
	}
	return "[" + strings.Join(words, ", ") + "]"
}

// printable quotes a label that would otherwise move the cursor or command the terminal.
func printable(label string) string {
	if strings.ContainsFunc(label, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.Quote(label)
	}
	return label
}

// probes prints the value and the action at each probe, each with its error if any probe knows that.
func (t *text) probes(p *lehr.Problem, probes []lehr.Probe, uncertainty *float64) {
	if len(probes) == 0 {
		return
	}
	states, actions := p.StateNames(), p.ActionNames()
	if !slices.ContainsFunc(probes, func(probe lehr.Probe) bool { return len(probe.Action) > 0 }) {
		actions = nil
	}
	// An MDP has one error for all states.
	errors := p.MDP() == nil && len(states) > 0 && slices.ContainsFunc(probes, func(probe lehr.Probe) bool { return probe.Error != nil })
	beside := func(cell string) string {
		if !errors {
			return ""
		}
		return cell
	}
	rows := [][]string{slices.Concat(states, []string{"value", beside("error")})}
	averaged := anyRelative(probes)
	if averaged {
		rows[0] = append(rows[0], "relative", beside("error"))
	}
	for _, f := range probes[0].Figures() {
		rows[0] = append(rows[0], printable(f.Heading()), beside("error"))
	}
	for _, name := range actions {
		rows[0] = append(rows[0], name, beside("error"))
	}
	for _, probe := range probes {
		row := append(cells(probe.At, states), within(probe.Value, cmp.Or(probe.Error, uncertainty)), beside(estimate(probe.Error)))
		if averaged {
			row = append(row, relative(probe), beside(estimate(probe.RelativeError)))
		}
		for _, f := range probe.Figures() {
			row = append(row, within(f.Value, f.Error), beside(estimate(f.Error)))
		}
		for i, cell := range cells(probe.Action, actions) {
			row = append(row, cell, beside(estimate(largest(probe.ActionError[actions[i]]))))
		}
		switch {
		case probe.OpponentStop != nil && *probe.OpponentStop:
			row = append(row, "opponent stops")
		case probe.Stop != nil && *probe.Stop:
			row = append(row, "stop")
		case probe.Stop != nil || probe.OpponentStop != nil:
			row = append(row, "continue")
		}
		rows = append(rows, append(row, spellMoves(probe)))
	}
	t.table(rows)
}

// spellMoves says what is done at once at a probe, as in "order q=3 to x=5".
func spellMoves(probe lehr.Probe) string {
	made := probe.Events
	if probe.Impulse != nil && probe.Impulse.Name != "" {
		made = []lehr.Move{*probe.Impulse}
	} else if probe.Impulse != nil && made == nil {
		return "wait"
	}
	var all []string
	for _, m := range made {
		words := []string{printable(m.Name)}
		if m.Stop != nil {
			words = append(words, map[bool]string{true: "stop", false: "continue"}[*m.Stop])
		}
		for k, at := range []lehr.Point{m.Choose, m.To} {
			names := slices.Sorted(maps.Keys(at))
			if k == 1 && len(names) > 0 {
				words = append(words, "to")
			}
			for i, cell := range cells(at, names) {
				words = append(words, names[i]+"="+cell)
			}
		}
		if len(words) > 1 {
			words[0] += ":"
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}

func anyRelative(probes []lehr.Probe) bool {
	return slices.ContainsFunc(probes, func(probe lehr.Probe) bool { return probe.Relative != nil })
}

// relative spells a probe's relative value.
func relative(probe lehr.Probe) string {
	return optional(probe.Relative, func(x float64) string { return within(x, probe.RelativeError) })
}

// estimate spells an error, which may be unknown.
func estimate(err *float64) string {
	if err == nil || math.IsInf(*err, 1) {
		return "unknown"
	}
	return rough(*err)
}

// largest returns an entry of a point that is a number, or the largest element of a vector.
func largest(entry any) *float64 {
	switch x := entry.(type) {
	case float64:
		return &x
	case []float64:
		return new(slices.Max(x))
	}
	return nil
}

// signed spells a state or an action, which may be unbounded.
func signed(x float64, digits int) string {
	if math.IsInf(x, 0) {
		return map[bool]string{true: "unbounded", false: "-unbounded"}[x > 0]
	}
	return strconv.FormatFloat(x, 'g', digits, 64)
}
