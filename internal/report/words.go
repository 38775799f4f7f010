package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/internal/report/page"
)

// absent fills a cell that has no number.
const absent = "–"

// mostRows limits a table, and mostLetters a label.
const (
	mostRows    = 200
	mostLetters = 120
)

// digits spells x to that many significant digits, with a power of ten as on paper.
func digits(x float64, n int) string {
	if math.IsNaN(x) {
		return absent
	}
	if size := math.Abs(x); size >= 10 && size < 1e7 {
		n = max(n, int(math.Log10(size+0.5))+1)
	}
	text := strings.NewReplacer("+Inf", "∞", "Inf", "∞").Replace(strconv.FormatFloat(x+0, 'g', n, 64))
	if mantissa, exponent, ok := strings.Cut(text, "e"); ok {
		power, _ := strconv.Atoi(exponent)
		text = mantissa + " × 10" + strings.Map(superscript, strconv.Itoa(power))
	}
	return strings.Replace(text, "-", "−", 1)
}

func superscript(r rune) rune {
	return []rune("⁰¹²³⁴⁵⁶⁷⁸⁹⁻")[strings.IndexRune("0123456789-", r)]
}

func number(x float64) string { return digits(x, 6) }
func brief(x float64) string  { return digits(x, 3) }
func rough(x float64) string  { return digits(x, 2) }

// rounded returns x to the digits that number spells.
func rounded(x float64) float64 {
	y, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 6, 64), 64)
	return y
}

// value returns a number that may be missing, as NaN if it is.
func value(x *float64) float64 {
	if x == nil {
		return math.NaN()
	}
	return *x
}

func percent(share float64) string { return rough(100*share) + "%" }

// count spells a whole number with its thousands set apart.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// counted spells a number of things.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// distinct spells numbers as briefly as tells each from the one before.
func distinct(xs []float64) []string {
	words := make([]string, len(xs))
	for n, alike := 3, true; alike && n <= 17; n++ {
		alike = false
		for i, x := range xs {
			words[i] = digits(x, n)
			alike = alike || i > 0 && words[i] == words[i-1]
		}
	}
	return words
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

func amountOf(maximize bool) string {
	if maximize {
		return "reward"
	}
	return "cost"
}

// entry spells one entry of a point.
func entry(x any) string {
	switch x := x.(type) {
	case nil:
		return absent
	case float64:
		return number(x)
	case []float64:
		const most = 3
		var words []string
		for _, element := range x[:min(len(x), most)] {
			words = append(words, brief(element))
		}
		if len(x) > most {
			words = append(words, "…")
		}
		return "(" + strings.Join(words, ", ") + ")"
	}
	return shorten(fmt.Sprint(x), mostLetters)
}

// entries spells those of a point under the names.
func entries(at lehr.Point, names []string) (cells []string) {
	for _, name := range names {
		cells = append(cells, entry(at[name]))
	}
	return cells
}

// where spells a point of the problem: "x = 0.1, y = 0", or the label of an MDP's state.
func (r *report) where(at lehr.Point) string {
	if r.problem.MDP() != nil {
		return "state " + entry(at["state"])
	}
	var words []string
	for _, name := range r.problem.StateNames() {
		if at[name] != nil {
			words = append(words, name+" = "+entry(at[name]))
		}
	}
	return strings.Join(words, ", ")
}

// at is where, as the end of a phrase. A static problem's one point needs no words.
func (r *report) at(point lehr.Point) string {
	if where := r.where(point); where != "" {
		return " at " + where
	}
	return ""
}

// gridFact says how large the grid is.
func (r *report) gridFact(points []int, steps int) {
	if m := r.problem.MDP(); m != nil {
		r.fact("States", count(m.Size()), "with "+counted(len(m.Action), "state-action pair"))
		return
	}
	var counts []string
	for _, n := range points {
		counts = append(counts, count(n))
	}
	meaning := "points on the finest grid"
	if steps > 0 {
		meaning += ", with " + counted(steps, "time step")
	}
	if counts != nil {
		r.fact("Grid", strings.Join(counts, " × "), meaning)
	}
}

// errorFact says how far the values at the probes may be from the truth.
func (r *report) errorFact(estimate *float64) {
	if estimate != nil {
		r.fact("Error, estimated", rough(*estimate), "The reported values are about this close to the true ones, or closer.")
	}
}

// filled returns a table without the columns in which every cell is absent.
func filled(t page.Table) page.Table {
	for k := len(t.Header) - 1; k >= 0; k-- {
		if !slices.ContainsFunc(t.Rows, func(cells []string) bool { return cells[k] != absent }) {
			t.Header = slices.Delete(t.Header, k, k+1)
			for i, cells := range t.Rows {
				t.Rows[i] = slices.Delete(cells, k, k+1)
			}
		}
	}
	return t
}
