package model

import (
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lehr-solver/lehr/internal/fault"
)

// everyKey is the file of everyField. It is no sound model, but reading does not ask for one.
const everyKey = `title = "a \"b\" \\ \u0001 é"

[parameters]
k = [1, "2*pi"]
n = 1_000
"σ" = 5e-1

[states]
y = { size = 0x2, range = [0, +inf], start = { normal = [1, 2] }, points = 9, spacing = "log", cluster = 1 }
x = { range = [-inf, "k"], boundary = [{ exit = 1 }, { slope = "n" }], start = [0, 1] }
z.values = [1, 2]
z.rates = [[0, 1], [2, 0]]

[states.w]
boundary = "periodic"
start = 3

[actions]
v = { values = "k", weights = [1, 2] }
u = { size = 2, range = [0, 1], points = 3, normal = [0, 1], ball = 1 }

[opponent]
actions = { d = { range = [0, 1] }, e = { ball = 2 } }
stop = 7

[let]
r = "x"

[dynamics]
dx = "dW"

[domain]
inside = "x < 1"
wall = "x < 0"

[maximize]
running = 1
exit = 2
discount = 3
horizon = 4
terminal = 5
stop = 6
`

func everyField() *Model {
	return &Model{
		Title:      "a \"b\" \\ \x01 é",
		Wall:       "x < 0",
		Opponent:   Opponent{Actions: []Action{{Name: "d", Range: Pair{"0", "1"}}, {Name: "e", Ball: "2"}}, Stop: "7"},
		Parameters: map[string]Expr{"k": "[1, 2*pi]", "n": "1000", "σ": "0.5"},
		States: []State{
			{
				Name: "y", Size: "2", Range: Pair{"0", Number(math.Inf(1))}, Start: Start{Normal: Pair{"1", "2"}},
				Points: "9", Spacing: "log", Cluster: "1",
			},
			{
				Name: "x", Range: Pair{Number(math.Inf(-1)), "k"},
				Boundary: []Boundary{{Exit, "1"}, {Reflect, "n"}}, Start: Start{Range: Pair{"0", "1"}},
			},
			{Name: "z", Values: Numbers(1, 2), Rates: [][]Expr{Numbers(0, 1), Numbers(2, 0)}},
			{Name: "w", Boundary: []Boundary{{Kind: Periodic}}, Start: Start{At: "3"}},
		},
		Actions: []Action{
			{Name: "v", Values: []Expr{"k"}, Weights: Numbers(1, 2)},
			{Name: "u", Size: "2", Range: Pair{"0", "1"}, Points: "3", Normal: Pair{"0", "1"}, Ball: "1"},
		},
		Let: map[string]Expr{"r": "x"}, Dynamics: map[string]Expr{"dx": "dW"}, Inside: "x < 1",
		Maximize: true, Running: "1", Exit: "2", Discount: "3", Horizon: "4", Terminal: "5", Stop: "6",
	}
}

func mustParse(t *testing.T, text string) *Model {
	t.Helper()
	m, err := Parse("m.toml", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return m
}

func TestEverySpellingReadsTheSame(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain": everyKey, "Windows": "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16": utf16, "written": everyField().Text(),
	} {
		m := mustParse(t, text)
		if m.source = nil; !reflect.DeepEqual(m, everyField()) {
			t.Errorf("%s: got %+v", name, m)
		}
	}
}

func TestTextIsTheOriginalUntilTheModelChanges(t *testing.T) {
	m := mustParse(t, everyKey)
	if m.Text() != everyKey {
		t.Errorf("got\n%s", m.Text())
	}
	m.States[0].Points = "17"
	if got := mustParse(t, m.Text()).States[0].Points; got != "17" {
		t.Errorf("the text has %s points, want 17", got)
	}
}

func TestUnreadableFilesAreBadInput(t *testing.T) {
	for _, path := range []string{t.TempDir(), "missing.toml"} {
		if _, err := Read(path); !fault.Is(err) || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("Read(%q): %v", path, err)
		}
	}
}

func TestSchemaHasTheKeysThatAreRead(t *testing.T) {
	type table struct{ Properties, Definitions map[string]table }
	var root table
	if err := json.Unmarshal([]byte(Schema()), &root); err != nil {
		t.Fatal(err)
	}
	m := &Model{}
	for _, c := range []struct {
		table  table
		fields []field
	}{
		{root, m.fields()}, {root.Properties["domain"], m.domainFields()}, {root.Definitions["objective"], m.objectiveFields()},
		{root.Definitions["table"], (&Table{}).fields()},
		{root.Definitions["state"], (&State{}).fields()}, {root.Definitions["action"], (&Action{}).fields()},
	} {
		got, want := slices.Sorted(maps.Keys(c.table.Properties)), slices.Sorted(slices.Values(keysOf(c.fields)))
		if !slices.Equal(got, want) {
			t.Errorf("the schema has %v, want %v", got, want)
		}
	}
}

func TestAGeneratedModelHasNoPositions(t *testing.T) {
	for text, want := range map[string]string{
		"[minimize]\nrunning = true\n": "minimize.running must be a number, or an expression in quotes",
		"":                             "the model needs a [minimize] or a [maximize] table",
	} {
		if _, err := Parse("m.toml", []byte(generated+text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestLinesThatEndInCRAloneAreNamed(t *testing.T) {
	if _, err := Parse("m.toml", []byte("[minimize]\rrunning = 1\r")); err == nil || !strings.Contains(err.Error(), "CR alone") {
		t.Errorf("got %v", err)
	}
}
