package report_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/cli"
	"github.com/lehr-solver/lehr/internal/report"
)

// run runs a command line in which CASES, GALLERY, HERE and OUT stand for folders. An answer that is short will do.
func run(t *testing.T, out, line string) {
	t.Helper()
	args := strings.Fields(line)
	folders := strings.NewReplacer("CASES", "../../testdata/cases", "GALLERY", "../../examples", "HERE", "testdata", "OUT", out)
	for i, arg := range args {
		args[i] = folders.Replace(arg)
	}
	var printed bytes.Buffer
	if status := cli.Run(t.Context(), args, &printed, &printed); status != 0 && status != 3 {
		t.Fatalf("lehr %s: status %d\n%s", line, status, &printed)
	}
}

// Each kind of result, with how its first answer begins, the least number of sliders on its page, and phrases that it must show.
// Each command but the last is run without --at.
var kinds = []struct {
	name, command, lead string
	sliders             int
	shows               []string
}{
	{"solve", "solve GALLERY/merton.toml", "Value at w = 100 −1.014", 0, []string{"Action share", "(the gap)", "Occupancy"}},
	{"stopping", "solve GALLERY/american-put.toml --tol 1e-2", "Value at S = 36 4.4", 1,
		[]string{"stopping begins at S = 3", "Stopping region", "Occupancy"}},
	{"soft", "solve CASES/wide/periodic.toml --tau 0.1 --points 33", "Value at theta = 0", 1,
		[]string{"Distribution of u", "Sample paths", "The error is unknown"}},
	{"stationary", "solve GALLERY/huggett.toml --mean a --tol 1e-2", "Value at a = 0, income = 0.1 −135.", 2,
		[]string{"Stationary density", "Long-run mean of a", "probability 0.01", "An atom at a = "}},
	{"transition", "solve CASES/populations/slump.toml --stat gini(a) --tol 1e-2", "Value at a = 1, z = 0.5", 2,
		[]string{"The condition for r", "Over time", "Lorenz curve of a", "The law at time 0", "determines r"}},
	{"moves", "solve GALLERY/inventory.toml --tol 1e-2", "Value at x = ", 0, []string{"Impulse "}},
	{"states", "solve HERE/regimes.toml --points 7", "Value at x = 0", 3,
		[]string{"mood = ", "z = ", "t = ", "The other states are summed out"}},
	{"flow", "flow CASES/flow/basic-interval.toml --until 10 --points 17 --diagnose", "Value at x = ", 2,
		[]string{"proven bound", "Distribution of a"}},
	{"study", "study CASES/flow/basic-finite.toml --until 10 --points 17 --betas 0.5,0.7,1", "Best schedule τ = ", 1,
		[]string{"Theorem 2.16", "Loss against β"}},
	{"compare", "compare CASES/core/disc-quadratic.toml --policy u=x --policy v=0 --points 17", "Loss at x = ", 1,
		[]string{"Density of the loss"}},
	{"learn", "learn CASES/high/lqr-20.toml --iterations 12", "Value at x = (0, 0, 0, …)", 2,
		[]string{"A network of", "x[4] = … = x[20] = 0"}},
	{"sweep", "sweep GALLERY/investment.toml --vary sigma=0.1,0.2,0.3 --vary cost=1,2 --tol 1e-2", "Least ", 1,
		[]string{"6 of 6 combinations", "along cost", "Where stopping begins"}},
	{"mdp", "solve HERE/marked.csv --factor 0.9 --tau 1", "Value at state </script>", 0,
		[]string{"</script><script>window.injected=1</script>", `<b>say "hi"</b>%{x} &amp; it's`, "=1+1"}},
	{"mdp-flow", "flow CASES/flow/mdp-flow.csv --factor 0.9 --until 10", "Value at state ", 2,
		[]string{"Loss", "Distribution of the action"}},
	{"mdp-compare", "compare GALLERY/toymaker.csv --factor 0.9 --policy HERE/wait.csv", "Loss at state ", 0,
		[]string{"optimal action", "research"}},
	{"sweep-map", "sweep HERE/marked.toml --vary c=1:2:4 --vary tau=0,0.1,0.2,0.5 --at x=0 --at x=0.5 --points 17",
		"Least value at x = 0", 2,
		[]string{`</script></title><img src=x onerror='window.injected=1'> "quoted" &amp; =1+1`, "</pre><b>bold</b>"}},
}

func TestPagesInChromium(t *testing.T) {
	b := newBrowser(t)
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			out := t.TempDir()
			run(t, out, kind.command+" -o OUT/result.npz")
			run(t, out, "report OUT/result.npz")
			seen := b.inspect(t, filepath.Join(out, "result.html"))
			if seen.Plots < 1 || seen.Sliders < kind.sliders {
				t.Errorf("there are %d plots and %d sliders", seen.Plots, seen.Sliders)
			}
			if !strings.HasPrefix(seen.Lead, kind.lead) {
				t.Errorf("the page leads with %q, want %q", seen.Lead, kind.lead)
			}
			for _, phrase := range kind.shows {
				if !strings.Contains(seen.Text, phrase) {
					t.Errorf("the page does not say %q", phrase)
				}
			}
			if strings.Contains(seen.Text, "certified") {
				t.Error(`the page says "certified", which readers take to mean that the value is right`)
			}
		})
	}
	t.Run("large-mdp", func(t *testing.T) {
		if seen := b.inspect(t, largeMDP(t, 5000)); seen.Plots != 5 || !strings.Contains(seen.Text, "binned") {
			t.Errorf("there are %d plots", seen.Plots)
		}
	})
	t.Run("controls", func(t *testing.T) { testControls(t, b) })
}

// largeMDP writes the page of a random MDP.
func largeMDP(t *testing.T, states int) string {
	m, random := &data.MDP{Factor: 0.1, First: []int32{0}, Start: []int32{0}}, rand.New(rand.NewPCG(1, 2))
	for state := range int32(states) {
		m.First, m.Action, m.Start = append(m.First, state+1), append(m.Action, random.Int32N(30)), append(m.Start, state+1)
		m.Reward, m.Next, m.Probability = append(m.Reward, random.Float64()), append(m.Next, state/2), append(m.Probability, 1)
	}
	p, err := lehr.FromMDP(m)
	if err != nil {
		t.Fatal(err)
	}
	s, err := lehr.Solve(t.Context(), p, lehr.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return saved(t, s)
}

func saved(t *testing.T, result any) string {
	path := filepath.Join(t.TempDir(), "page.html")
	if err := report.Save(t.Context(), result, "input", path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Noise cannot be compressed, so a flow whose maps are noise is the worst case.
func TestAMillionPointsFitInFiveMegabytes(t *testing.T) {
	if testing.Short() {
		t.Skip("solves a large grid")
	}
	p, err := lehr.Open("../../testdata/cases/core/disc-quadratic.toml", lehr.Input{})
	if err != nil {
		t.Fatal(err)
	}
	o := lehr.FlowOptions{Options: lehr.Options{Points: []int{9}}, Descent: lehr.Descent{Record: []float64{1, 2, 3, 4}}}
	f, err := lehr.Flow(t.Context(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	nodes, noise, random := lehr.Extent{Lo: -1, Hi: 1}.Nodes(1001), make([]float64, 1001*1001+20), rand.New(rand.NewPCG(1, 2))
	for i := range noise {
		noise[i] = random.NormFloat64()
	}
	f.Atlas.Nodes = [][]float64{nodes, nodes}
	for _, frames := range f.Atlas.Maps {
		for k := range frames {
			frames[k], noise = noise[:1001*1001], noise[1:]
		}
	}
	for _, path := range []string{saved(t, f), largeMDP(t, 1_000_000)} {
		if info, err := os.Stat(path); err != nil || info.Size() > 5e6 {
			t.Errorf("the page has %d bytes: %v", info.Size(), err)
		}
	}
}

func TestCommandsWritePagesThemselves(t *testing.T) {
	for _, line := range []string{
		"solve CASES/flow/static.toml --tau 0.5",
		"flow CASES/flow/static.toml --until 2",
		"flow CASES/flow/basic-finite.toml --method gradient --until 1 --points 9",
		"study CASES/flow/mdp-flow.csv --factor 0.9 --until 10",
		"compare CASES/wide/huggett.toml --policy c=z+r*a --points 21",
		"learn HERE/marked.toml --iterations 1",
		"sweep HERE/marked.csv --vary factor=0.5,0.9 --at state==1+1",
		"sweep HERE/marked.toml --vary c=1,2 --points 9",
	} {
		out := t.TempDir()
		run(t, out, line+" -o OUT/page.html")
		if text, err := os.ReadFile(filepath.Join(out, "page.html")); err != nil ||
			!bytes.Contains(text, []byte("<h2>The problem")) {
			t.Errorf("lehr %s wrote no page: %v", line, err)
		}
	}
}
