package problem_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

func TestTablesAndParametersUseEachOther(t *testing.T) {
	p := mustCompile(t, `parameters.dates = [0, 2]`, `parameters.k = "f(1)"`, `parameters.A = [[1, 2, 3], [4, 5, 6]]`,
		`tables.f = { at = "dates", values = ["sigma", 2.5] }`,
		`tables.g = { at = ["dates", [0, 1, 3]], values = "A", between = "step" }`,
		`tables.round = { at = [[0, 1], [0], [0, 1]], values = [[[1, 2]], [[3, 4]]] }`,
		`minimize.running = "k + sum(f([x, u]))"`)
	for _, q := range []*problem.Problem{p, rewritten(t, p)} {
		wantValues(t, q, []float64{0.25, 0, 0.75}, values{
			{q.Running, 1.5 + 0.75 + 1.25}, {mustParse(t, q, "g(8*x, 2)"), 5}, {mustParse(t, q, "round(x, 7, u)"), 2.25},
		})
	}
}

// rewritten compiles the text that a model is given when it has changed.
func rewritten(t *testing.T, p *problem.Problem) *problem.Problem {
	t.Helper()
	m := *p.Model
	m.Title += "changed"
	q, err := compile(m.Text(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return q
}

// compileBeside compiles a model whose table f comes from a file beside it.
func compileBeside(t *testing.T, rows, between string) (*problem.Problem, error) {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "f.csv"), []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	text := amend(`tables.f = { file = "f.csv", of = ["a", "b"], between = "`+between+`" }`, `minimize.running = "f(x, u)"`)
	m, err := model.Parse(filepath.Join(folder, "m.toml"), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return problem.Compile(m, nil)
}

var soundTableFiles = []string{
	"a,b,f\n0,0,1\n0,1,2\n1,0,3\n1,1,4\n",
	"note,f,b,a\nlast,4,1,1\n,2,1,0\n,1,0,-0\n,3,0,1\nagain,2,1,0\n",
	"\ufeffA surface\r\n\r\nA;B;F (%)\r\n0;0;100%\r\n0;1,0;2\r\n1;0;3\r\n1;1;4\r\n",
}

func TestTableFilesMayComeInAnyOrder(t *testing.T) {
	for _, rows := range soundTableFiles {
		p, err := compileBeside(t, rows, "linear")
		if err != nil {
			t.Fatal(err)
		}
		wantValues(t, p, []float64{0.25, 0, 0.75}, values{{p.Running, 2.25}})
	}
}

var faultyTableFiles = map[string]string{
	"a,b,f\n0,0,1\n0,1,2\n1,1,4\n":     "tables.f: no row has a = 1, b = 0",
	"a,b,f\n0,0,1\n0,1,2\n1,0,4\n":     "no row has a = 1, b = 1",
	"a,b,f\n0,0,1\n0,0,2\n":            "two rows have a = 0, b = 0",
	"a,b,f\n0,0,1\n0,1,nan\n":          "in the row with a = 0, b = 1",
	"a,b,f\n0,0,1\n0,1,\n":             `f.csv:3: the cell under "f" is empty`,
	"a,b,f\n":                          "1 to 1000000 rows, and this has 0",
	"a,f\n0,1\n":                       `f.csv has no column "b"`,
	"a,b,g\n0,0,1\n":                   `no column "f"; set column`,
	"a,b,f\n0,0,1\n0,1,2\n1e-17,0,1\n": "no row has a = 1e-17, b = 1",
}

func TestFaultyTableFiles(t *testing.T) {
	for rows, words := range faultyTableFiles {
		_, err := compileBeside(t, rows, "linear")
		wantFault(t, err, words)
	}
}

func FuzzTableFile(f *testing.F) {
	for i, rows := range soundTableFiles {
		f.Add(rows, uint8(i))
	}
	for rows := range faultyTableFiles {
		f.Add(rows, uint8(0))
	}
	f.Fuzz(func(t *testing.T, rows string, kind uint8) {
		p, err := compileBeside(t, rows, [...]string{"linear", "step", "smooth"}[kind%3])
		if err != nil {
			if !fault.Is(err) {
				t.Fatal(err)
			}
			return
		}
		columns := p.Model.Tables[0].Columns
		for row, want := range columns[2] {
			if got := p.Running.Table().At(columns[0][row], columns[1][row]); got != want {
				t.Fatalf("row %d reads as %v, want %v", row, got, want)
			}
		}
	})
}
