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

// run runs a command line in which CASES, HERE and OUT stand for folders. An answer that is short will do.
func run(t *testing.T, out, line string) {
	t.Helper()
	args := strings.Fields(line)
	for i, arg := range args {
		args[i] = strings.NewReplacer("CASES", "../../testdata/cases", "HERE", "testdata", "OUT", out).Replace(arg)
	}
	var printed bytes.Buffer
	if status := cli.Run(t.Context(), args, &printed, &printed); status != 0 && status != 3 {
		t.Fatalf("lehr %s: status %d\n%s", line, status, &printed)
	}
}

// Each kind of result, with the least number of sliders on its page and phrases that it must show.
var kinds = []struct {
	name, command string
	sliders       int
	shows         []string
}{
	{"stopping", "solve CASES/wide/american-put.toml --at S=36 --tol 1e-2", 1,
		[]string{"Value at S = 36", "4.4", "Error, estimated", "Gap, proven", "stopping begins at S = 3", "Stopping region",
			"Occupancy"}},
	{"soft", "solve CASES/core/clipped-quadratic-soft.toml --tau 0.1 --points 33", 1,
		[]string{"Distribution of a", "Sample paths"}},
	{"stationary", "solve CASES/wide/huggett.toml --points 101 --mean a", 2, []string{"Stationary density", "long-run mean"}},
	{"states", "solve HERE/regimes.toml --points 7", 3, []string{"mood = ", "z = ", "t = ", "The other states are summed out"}},
	{"flow", "flow CASES/flow/basic-interval.toml --until 10 --points 17 --diagnose", 2,
		[]string{"proven bound", "Distribution of a"}},
	{"study", "study CASES/flow/basic-finite.toml --until 10 --points 17 --betas 0.5,0.7,1", 1,
		[]string{"Theorem 2.16", "Loss against β"}},
	{"compare", "compare CASES/core/disc-quadratic.toml --policy u=x --policy v=0 --points 17", 1,
		[]string{"Density of the loss"}},
	{"learn", "learn CASES/high/lqr-20.toml --iterations 1", 2, []string{"Network", "17 more states"}},
	{"sweep", "sweep HERE/marked.toml --vary c=1:2:4 --vary tau=0,0.1,0.2,0.5 --at x=0 --at x=0.5 --points 17", 2, []string{
		"of 16 combinations", `</script></title><img src=x onerror='window.injected=1'> "quoted" &amp; =1+1`, "</pre><b>bold</b>",
	}},
	{"mdp", "solve HERE/marked.csv --factor 0.9 --tau 1", 0,
		[]string{"</script><script>window.injected=1</script>", `<b>say "hi"</b>%{x} &amp; it's`, "=1+1"}},
	{"mdp-flow", "flow CASES/flow/mdp-flow.csv --factor 0.9 --until 10", 2, []string{"Loss", "Distribution of the action"}},
}

func TestPagesInChromium(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	b := newBrowser(t)
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			out := t.TempDir()
			run(t, out, kind.command+" -o OUT/result.npz")
			run(t, out, "report OUT/result.npz")
			seen := b.inspect(t, filepath.Join(out, "result.html"))
			if seen.Plots < 2 || seen.Sliders < kind.sliders {
				t.Errorf("there are %d plots and %d sliders", seen.Plots, seen.Sliders)
			}
			for _, phrase := range kind.shows {
				if !strings.Contains(seen.Text, phrase) {
					t.Errorf("the page does not say %q", phrase)
				}
			}
		})
	}
	t.Run("large-mdp", func(t *testing.T) {
		if seen := b.inspect(t, largeMDP(t, 5000)); seen.Plots != 5 || !strings.Contains(seen.Text, "binned") {
			t.Errorf("there are %d plots", seen.Plots)
		}
	})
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
