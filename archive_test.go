package lehr

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/model"
)

func succeeded[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func compiled(text string, set map[string]string) *Problem {
	return succeeded(Compile(succeeded(model.Parse("model.toml", []byte(strings.ReplaceAll(text, ";", "\n")))), set))
}

// The regime comes last, though a mesh has it first. The value is z - x², which the central scheme reproduces.
const regimeLast = `[parameters]; k = 5; [states]; x = {range = [-1, 1]}; z = {values = [3, 1], rates = [[0, 0], [0, 0]]}
	[actions]; u = {values = [0, 1]}; [dynamics]; dx = "dW"; [maximize]; running = "k - u"; exit = "z - 1"`

func TestSavedSolutionsEvaluateAlike(t *testing.T) {
	for _, c := range []struct {
		name, model string
		at          Point
		flow        bool
	}{
		{"regime", regimeLast, Point{"x": 0.3, "z": 1.0}, false},
		{"disc, with a horizon and stopping", `[states]; x = {range = [-1, 1]}; y = {range = [-1, 1]}
			[actions]; u = {values = [-1, 1]}; [domain]; inside = "x^2 + y^2 < 0.9"; [dynamics]; dx = "u*dt + dW1"; dy = "dW2"
			[maximize]; running = "-u^2"; exit = "x"; terminal = "x"; stop = "x - y/9"; horizon = 1`,
			Point{"x": 0.6, "y": 0.69, "t": 0.4}, false},
		{"circle", `[states]; x = {range = [0, "2*pi"], boundary = "periodic"}; [actions]; u = {normal = [0, 1]}
			[dynamics]; dx = "u*dt + dW"; [minimize]; running = "cos(x) + u^2"; discount = 1`, Point{"x": 6.2}, false},
		{"vector", `[states]; x = {range = [-1, 1], size = 2}; [actions]; u = {values = [-1, 1], size = 2}
			[dynamics]; dx = "u*dt + dW"; [minimize]; running = "1 + dot(u, u)"; exit = "x[1]"`,
			Point{"x": []float64{0.1, 0.4}}, false},
		{"static", `[actions]; u = {range = [-1, 1]}; [minimize]; running = "(u - 0.3)^2"`, Point{}, false},
		{"flow", `[states]; x = {range = [-1, 1]}; [actions]; u = {values = [-1, 1]}; [dynamics]; dx = "u*dt + dW"
			[maximize]; running = "x*u"; exit = "x"`, Point{"x": 0.25}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, o := compiled(c.model, nil), Options{At: []Point{c.at}, Tau: 0.1, Points: []int{9}}
			var s *Solution
			if c.flow {
				o.Tau = 0
				flow := FlowOptions{Options: o, Descent: Descent{Until: 1}, Start: Start{Initial: "u*x"}}
				s = succeeded(Flow(t.Context(), p, flow)).Final
			} else {
				s = succeeded(Solve(t.Context(), p, o))
			}
			first, second := filepath.Join(t.TempDir(), "1.npz"), filepath.Join(t.TempDir(), "2.npz")
			succeeded(0, s.Save(first))
			loaded := succeeded(Load(first))
			want := succeeded(json.Marshal(succeeded(s.Eval(t.Context(), o.At))))
			got := succeeded(json.Marshal(succeeded(loaded.Eval(t.Context(), []Point{loaded.Probes[0].At}))))
			if !slices.Equal(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
			succeeded(0, loaded.Save(second))
			if !slices.Equal(succeeded(os.ReadFile(first)), succeeded(os.ReadFile(second))) {
				t.Error("saving it again gave another file")
			}
		})
	}
}

func TestGridFilesFollowTheModel(t *testing.T) {
	s := succeeded(Solve(t.Context(), compiled(regimeLast, map[string]string{"k": "1"}), Options{Points: []int{5}, Gap: 1e-12}))
	path := filepath.Join(t.TempDir(), "result")
	succeeded(0, s.Save(path+".npz"))
	succeeded(0, s.Save(path+".csv"))
	a := succeeded(data.OpenArchive(path + ".npz"))
	defer a.Close()
	table := succeeded(data.ReadTable(path+".csv", "x", "z", "value", "u"))
	x, z, value := succeeded(a.Floats("state_x", 5)), succeeded(a.Floats("state_z", 2)), succeeded(a.Floats("value", 10))
	if shape := succeeded(a.Shape("action_u")); !slices.Equal(shape, []int{5, 2}) || !slices.Equal(table.Columns[2], value) {
		t.Fatalf("shape %v, table %v", shape, table)
	}
	for i, got := range value {
		if x, z := x[i/2], z[i%2]; math.Abs(got-(z-x*x)) > 1e-10 || table.Columns[0][i] != x || table.Columns[1][i] != z {
			t.Errorf("at x=%v, z=%v: %v", x, z, got)
		}
	}
	if text := succeeded(a.Text("set")); text != `{"k":"1"}` {
		t.Errorf("the overrides are %s", text)
	}
}

// rewritten copies a result with one array replaced, or left out if it has no values.
func rewritten(t *testing.T, path string, change data.Array) string {
	a := succeeded(data.OpenArchive(path))
	defer a.Close()
	var arrays []data.Array
	for _, key := range a.Keys() {
		array := data.Array{Name: key, Shape: append([]int{}, succeeded(a.Shape(key))...)}
		if numbers, err := a.Floats(key, -1); err == nil {
			array.Values = numbers
		} else {
			array.Values = succeeded(a.Strings(key))
		}
		if key == change.Name {
			array = change
		}
		if array.Values != nil {
			arrays = append(arrays, array)
		}
	}
	copied := filepath.Join(t.TempDir(), "changed.npz")
	succeeded(0, data.WriteArchive(copied, arrays))
	return copied
}

func TestLoadRefusesWhatItCannotTrust(t *testing.T) {
	const grid, mdp = "testdata/results/v1/grid.npz", "testdata/results/v1/mdp.npz"
	cut := filepath.Join(t.TempDir(), "cut.npz")
	succeeded(0, os.WriteFile(cut, succeeded(os.ReadFile(grid))[:3000], 0o600))
	for path, part := range map[string]string{
		cut: "cut short",
		rewritten(t, grid, data.Array{Name: "version", Values: 99}):                 "a newer lehr",
		rewritten(t, grid, data.Array{Name: "version"}):                             "not a result",
		rewritten(t, grid, data.Array{Name: "value"}):                               `no array "value"`,
		rewritten(t, grid, data.Array{Name: "state_x", Values: []float64{1, 2}}):    "should have 5",
		rewritten(t, grid, data.Array{Name: "state_x", Values: make([]float64, 5)}): "not an axis",
		rewritten(t, grid, data.Array{Name: "solution", Values: "{"}):               "damaged",
		rewritten(t, mdp, data.Array{Name: "pair", Values: []int{5, 2, 4}}):         "not one of its own",
		rewritten(t, mdp, data.Array{Name: "mdp_start", Values: []int{0, 1000, 2}}): "do not fit",
	} {
		if _, err := Load(path); !IsBadInput(err) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a refusal with %q", err, part)
		}
	}
}

// The files in testdata/results/v1 are never written again: every later version must read them.
func TestVersion1StaysReadable(t *testing.T) {
	for _, c := range []struct {
		file string
		at   Point
		want float64
	}{
		{"grid", Point{"x": 0.3, "z": 3.0}, 3 - 0.09},
		{"horizon", Point{"x": 0.25, "t": 0.5}, 0.75},                      // x + (1 - t)
		{"network", Point{"x": 0.3}, 0.3 * (1 - 0.3*0.3*0.3*0.3*0.3) / 15}, // v″/2 = -x⁴ on [0, 1]
		{"mdp", Point{"state": "young"}, 26.244},                           // the forest of pymdptoolbox's documentation
	} {
		s := succeeded(Load("testdata/results/v1/" + c.file + ".npz"))
		if got := succeeded(s.Eval(t.Context(), []Point{c.at}))[0].Value; !(math.Abs(got-c.want) <= 1e-6) {
			t.Errorf("%s: got %v, want %v", c.file, got, c.want)
		}
	}
	for _, path := range succeeded(filepath.Glob("testdata/results/v1/*.npz")) {
		if _, err := LoadResult(path); err != nil {
			t.Error(err)
		}
	}
}

// Nor are those in testdata/results/v2, which have the errors at points.
func TestVersion2StaysReadable(t *testing.T) {
	for _, c := range []struct {
		file, name          string
		at                  Point
		value, action, most float64
	}{
		{"singular", "push", Point{"x": 0.5}, 4.5 - 4*math.Exp(-0.75), 0, 0.02},
		{"singular", "push", Point{"x": 2.0}, 3.875, math.Inf(1), 0.02},
		{"horizon", "u", Point{"x": 0.5, "t": 1.5}, math.Tanh(0.5)/4 + math.Log(math.Cosh(0.5))/4, -math.Tanh(0.5) / 2, 0.01},
		{"network", "u", Point{"x": 0.5}, math.Log(math.Cosh(1) / math.Cosh(0.5)), math.Tanh(0.5), 0.01},
	} {
		s := succeeded(Load("testdata/results/v2/" + c.file + ".npz"))
		p := succeeded(s.Eval(t.Context(), []Point{c.at}))[0]
		action, actionError := p.Action[c.name].(float64), p.ActionError[c.name].(float64)
		if p.Error == nil || *p.Error > c.most || math.Abs(p.Value-c.value) > 2**p.Error || s.Tol == 0 ||
			action != c.action && !(math.Abs(action-c.action) <= 2*actionError && actionError < 0.05) {
			t.Errorf("%s: got %s, want %v and %v", c.file, succeeded(json.Marshal(p)), c.value, c.action)
		}
	}
}

func TestVersion1HasNoErrorsAtPointsOfAGrid(t *testing.T) {
	s := succeeded(Load("testdata/results/v1/horizon.npz"))
	e := succeeded(s.EvalColumns(t.Context(), [][]float64{{0.25}}, EvalOptions{Errors: true}))
	if !math.IsInf(e.Error[0], 1) || e.Short != "" {
		t.Errorf("got %+v, want an unknown error that misses no tolerance", e)
	}
}
