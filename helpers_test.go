package lehr_test

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

// skipIfShort leaves a long test of accuracy out of the short run, which is there for the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long test of accuracy")
	}
}

func openCase(t testing.TB, name string) *lehr.Problem {
	t.Helper()
	var in lehr.Input
	if filepath.Ext(name) == ".csv" {
		in.Factor = new(0.9)
	}
	p, err := lehr.Open(filepath.Join("testdata", "cases", "flow", name), in)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// posed compiles a model in which a semicolon ends a line.
func posed(text string) *lehr.Problem { return compiled(strings.ReplaceAll(text, ";", "\n")) }

func wantNear(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %.10g, want %.10g within %.1e", what, got, want, within)
	}
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if !lehr.IsBadInput(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal that says %q", err, words)
	}
}
