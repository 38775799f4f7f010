package problem_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

// sound is a small model, written with one dotted key on each line.
var sound = []string{
	`parameters.sigma = 0.5`, `states.x = { range = [0, 1] }`, `actions.u = { range = [-1, 1] }`,
	`dynamics.dx = "u*dt + sigma*dW"`, `minimize.exit = 0`,
}

const mark = "‸"

// amend returns the sound model with lines added or replaced. A line that is only a key removes it.
func amend(lines ...string) string {
	key := func(line string) string { return strings.Fields(strings.ReplaceAll(line, mark, "") + " .")[0] }
	all := slices.DeleteFunc(slices.Clone(sound), func(old string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return key(line) == key(old) })
	})
	for _, line := range lines {
		if !slices.ContainsFunc(sound, func(old string) bool { return key(old) == line }) {
			all = append(all, line)
		}
	}
	return strings.Join(all, "\n")
}

func compile(text string, set map[string]string) (*problem.Problem, error) {
	m, err := model.Parse("m.toml", []byte(text))
	if err != nil {
		return nil, err
	}
	return problem.Compile(m, set)
}

func mustCompile(t *testing.T, lines ...string) *problem.Problem {
	t.Helper()
	p, err := compile(amend(lines...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func wantFault(t *testing.T, err error, words string) {
	t.Helper()
	if !fault.Is(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want a fault with %q", err, words)
	}
}

// faultyModels returns the marked text of each model in the file of faults, with the words that its refusal must hold.
func faultyModels(tb testing.TB) (models [][2]string) {
	file, err := os.ReadFile("testdata/faults.txt")
	if err != nil {
		tb.Fatal(err)
	}
	for block := range strings.SplitSeq(strings.ReplaceAll(string(file), "\r", ""), "\n\n") {
		if lines, words, ok := strings.Cut(block, "\n-> "); ok {
			models = append(models, [2]string{amend(strings.Split(lines, "\n")...), strings.TrimSpace(words)})
		}
	}
	return models
}

func TestFaults(t *testing.T) {
	for _, c := range faultyModels(t) {
		marked, words := c[0], c[1]
		t.Run(words, func(t *testing.T) {
			for _, text := range []string{marked, strings.ReplaceAll(marked, "\n", "\r\n")} {
				_, err := compile("\ufeff"+strings.ReplaceAll(text, mark, ""), nil)
				wantFault(t, err, words)
				want := fault.Position{File: "m.toml"}
				if before, _, ok := strings.Cut(text, mark); ok {
					lines := strings.Split(before, "\n")
					want.Line, want.Column = len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1
				}
				if f, ok := errors.AsType[*fault.Error](err); ok && f.Position != want {
					t.Fatalf("%v\nwant it at %d:%d of\n%s", err, want.Line, want.Column, marked)
				}
			}
		})
	}
}

func TestLimits(t *testing.T) {
	numbered := func(n int, format string) (lines []string) {
		for i := range n {
			lines = append(lines, fmt.Sprintf(format, i+1, i))
		}
		return lines
	}
	wide := `states.x = { size = 1000, range = [0, 1] }`
	for words, lines := range map[string][]string{
		"at most 1048576 bytes":       {"#" + strings.Repeat("-", model.MaxBytes)},
		"at most 10000 keys":          numbered(model.MaxKeys, "let.a%d = %d"),
		"at most 200 bytes":           {"let." + strings.Repeat("a", 201) + " = 1"},
		"nest more than 16":           {"let.a = " + strings.Repeat("[", 50) + strings.Repeat("]", 50)},
		"nests more than 200":         {`let.a = "` + strings.Repeat("(-", 5000) + `x"`},
		"more than 500000 operations": {wide, `let.a = "` + strings.Repeat("shift(x, 1)[1] + ", 600) + `1"`},
		"at most 4000 states":         append(numbered(4, "actions.v%d = { size = 1000, values = [%d] }"), wide),
	} {
		_, err := compile(amend(lines...), nil)
		wantFault(t, err, words)
	}
}

// Written out as a tree, each of these would have 2^100 leaves.
func TestDoublingLetsStaySmall(t *testing.T) {
	lines := []string{`let.a0 = "x"`, `let.b0 = "u*dt + dW"`, `let.c0 = "x < 0.9"`}
	for i := range 100 {
		lines = append(lines, fmt.Sprintf(`let.a%d = "(a%d + a%[2]d)/2"`, i+1, i),
			fmt.Sprintf(`let.b%d = "(b%d + b%[2]d)/2"`, i+1, i), fmt.Sprintf(`let.c%d = "c%d and c%[2]d"`, i+1, i))
	}
	p := mustCompile(t, append(lines, `minimize.running = "a100"`, `dynamics.dx = "b100"`, `domain.inside = "c100"`)...)
	wantValues(t, p, []float64{0.25, 0, 0.75}, values{{p.Running, 0.25}, {p.States[0].Drift, 0.75}, {p.Level(), 0.65}})
}

func FuzzCompile(f *testing.F) {
	for _, c := range faultyModels(f) {
		f.Add(strings.ReplaceAll(c[0], mark, ""))
	}
	paths, _ := filepath.Glob("../../testdata/cases/*/*.toml")
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			f.Add(string(text))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := compile(text, nil)
		if err != nil {
			wantFault(t, err, "m.toml")
			return
		}
		if err := p.Explain(make([]float64, len(p.Vars())), nil); err != nil {
			wantFault(t, err, "m.toml")
		}
		p.Model.Title += "changed, so that Text writes the model afresh"
		q, err := compile(p.Model.Text(), nil)
		if err != nil || q.Model.Title != p.Model.Title || len(q.States) != len(p.States) || len(q.Actions) != len(p.Actions) {
			t.Fatalf("the model does not survive being written: %v\n%s", err, p.Model.Text())
		}
	})
}
