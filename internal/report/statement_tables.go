package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/model"
)

var betweenPoints = map[string]string{
	"linear": "linear between the points", "step": "each value holds until the next point", "smooth": "a monotone cubic between the points",
}

// tables gives the numbers of each table that the model spells out, and the extent of each that came from a file.
func (s statement) tables() (lines []formula) {
	for _, t := range s.Tables {
		line := formula{Remark: betweenPoints[cmp.Or(t.Between, "linear")]}
		if t.Columns == nil {
			line.Math = row(s.name(t.Name), word("is"), s.set(t.Values), word("at"), s.set(t.At))
		} else {
			var arguments, spans []markup
			for k, name := range t.Of {
				arguments, spans = append(arguments, s.name(name)), append(spans, s.span(t.Columns[k]), sign("×"))
			}
			line.Math = row(s.name(t.Name), fenced("(", ")", arguments...), sign("∈"), s.span(t.Columns[len(t.Of)]),
				word("on"), row(spans[:len(spans)-1]...))
			line.Remark = fmt.Sprintf("%d rows, %s", len(t.Columns[0]), line.Remark)
		}
		lines = append(lines, line)
	}
	return lines
}

// span sets the least interval that holds some numbers.
func (s statement) span(numbers []float64) markup {
	return s.list("[", "]", model.Numbers(roundedTo(slices.Min(numbers), usualDigits), roundedTo(slices.Max(numbers), usualDigits)))
}
