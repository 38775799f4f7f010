package fault

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Suggest returns `; did you mean "x"?` for the known name that is nearest to name, or "" if none is near.
func Suggest(name string, known []string) string {
	const longest = 64
	length := utf8.RuneCountInString(name)
	if length > longest {
		return ""
	}
	word := []rune(strings.ToUpper(name)) // which also equates the micro sign with mu
	best, least := "", min((length+1)/3, 3)+1
	for _, k := range known {
		if k == name || len(k) > utf8.UTFMax*longest {
			continue
		}
		if d := distance(word, []rune(strings.ToUpper(k))); d < least || d == least && best != "" && k < best {
			best, least = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// Choices is Suggest, but lists the known names when none is near.
func Choices(name string, known []string) string {
	const most = 12
	if hint := Suggest(name, known); hint != "" || len(known) == 0 || len(known) > most {
		return hint
	}
	return "; the choices are " + strings.Join(known, ", ")
}

// distance counts the insertions, deletions, changes and swaps of neighbors that turn a into b.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			d := old[j]
			if a[i] != b[j] {
				d = 1 + min(d, old[j+1], row[j])
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				d = min(d, older[j-1]+1)
			}
			row[j+1] = d
		}
	}
	return row[len(b)]
}
