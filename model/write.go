package model

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Text returns the model as a TOML file. For a model that was parsed and has not changed since, it is the original text.
func (m *Model) Text() string {
	text := m.write()
	if m.source != nil {
		if original, err := Parse("", []byte(m.source.text)); err == nil && original.write() == text {
			return m.source.text
		}
	}
	return text
}

func (m *Model) write() string {
	var parts []string
	if m.Title != "" {
		parts = append(parts, assignment("title", quote(m.Title))+"\n")
	}
	for _, f := range m.fields() {
		lines := entries(f.target)
		if f.key == m.Objective() || f.key == "population" && m.Population.Renewed || len(lines) > 0 && f.key != "minimize" && f.key != "maximize" {
			parts = append(parts, strings.Join(slices.Concat([]string{"[" + f.key + "]"}, lines, []string{""}), "\n"))
		}
	}
	return strings.Join(parts, "\n")
}

// entries returns the assignments in a table.
func entries(table any) (lines []string) {
	switch table := table.(type) {
	case []field:
		for _, f := range table {
			if value := spell(f.target); value != "" {
				lines = append(lines, assignment(f.key, value))
			}
		}
	case *map[string]Expr:
		for _, name := range slices.Sorted(maps.Keys(*table)) {
			lines = append(lines, assignment(name, spellExpr((*table)[name])))
		}
	case list:
		for _, e := range table.entries() {
			lines = append(lines, assignment(*e.name(), inline(e.fields()...)))
		}
	}
	return lines
}

func inline(fields ...field) string { return "{ " + strings.Join(entries(fields), ", ") + " }" }

// spell returns the TOML of a field's value, or "" if it is absent.
func spell(target any) string {
	switch v := target.(type) {
	case *string:
		if *v != "" {
			return quote(*v)
		}
	case *Expr:
		if *v != "" {
			return spellExpr(*v)
		}
	case *nested:
		return spell((*Expr)(v))
	case *[]string:
		return array(*v, quote)
	case *Pair:
		if *v != (Pair{}) {
			return array(v[:], spellExpr)
		}
	case *[]Expr:
		return array(*v, spellExpr)
	case *[][]Expr:
		return array(*v, func(row []Expr) string { return array(row, spellExpr) })
	case *Start:
		if v.Normal != (Pair{}) {
			return inline(field{"normal", &v.Normal})
		}
		return spell(&v.At) + spell(&v.Range)
	case *bool:
		if *v {
			return "true"
		}
	case *Dates:
		if v.Every != "" {
			return inline(field{"every", &v.Every})
		}
		return spell(&v.List)
	case list, *map[string]Expr:
		if lines := entries(v); len(lines) > 0 {
			return "{ " + strings.Join(lines, ", ") + " }"
		}
	case *[]Boundary:
		if len(*v) == 1 {
			return spellBoundary((*v)[0])
		}
		return array(*v, spellBoundary)
	}
	return ""
}

func array[T any](elements []T, spell func(T) string) string {
	if len(elements) == 0 {
		return ""
	}
	words := make([]string, len(elements))
	for i, e := range elements {
		words[i] = spell(e)
	}
	return "[" + strings.Join(words, ", ") + "]"
}

func spellBoundary(b Boundary) string {
	switch {
	case b.Amount == "":
		return quote(string(b.Kind))
	case b.Kind == Reflect:
		return inline(field{"slope", &b.Amount})
	}
	return inline(field{string(b.Kind), &b.Amount})
}

// spellExpr leaves the quotes off a plain number.
func spellExpr(e Expr) string {
	plain := strings.Replace(string(e), "∞", "inf", 1)
	if x, err := strconv.ParseFloat(plain, 64); err == nil && Number(x) == e && !math.IsNaN(x) {
		return plain
	}
	return quote(string(e))
}

func assignment(key, value string) string {
	if key == "" || strings.Trim(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		key = quote(key)
	}
	return key + " = " + value
}

// quote returns a TOML basic string. Go's own quoting has escapes that TOML lacks.
func quote(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&b, `\u%04X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}
