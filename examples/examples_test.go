package examples_test

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/examples"
)

// A known answer is the value at an example's start, found without lehr.
type known struct {
	value func() float64
	exact float64 // how far value itself can be off
	logit bool    // it is that of Shannon's entropy with a weight of 1

	// These keep the test quick.
	tol float64
	set map[string]string
}

func fixed(x float64) func() float64 { return func() float64 { return x } }

var answers = map[string]known{
	"american-put":         {value: americanPut, exact: 2e-4},
	"asian":                {value: fixed(0.2464156905)},
	"bermudan":             {value: bermudan, exact: 5e-5},
	"buses":                {value: fixed(-12.329491422), logit: true},
	"entry-exit":           {value: fixed(6.309817393)},
	"income-fluctuation":   {value: fixed(-26.422027298), exact: 3e-5},
	"inventory":            {value: fixed(27.05434399)},
	"market-maker":         {value: fixed(8.434588043)},
	"merton-jumps":         {value: fixed(3.149025739)},
	"queue":                {value: fixed(6.078779992)},
	"cir":                  {value: bond},
	"disc":                 {value: disc},
	"dividends":            {value: dividends},
	"dubins":               {value: fixed(math.Pi/2 + 1.25), tol: 2e-2},
	"follower":             {value: fixed(4 - 4*math.Exp(-1.25))},
	"goal":                 {value: fixed(math.Erfc(-0.08/0.2/math.Sqrt2) / 2), tol: 1e-3},
	"heston":               {value: fixed(0.5200), exact: 5e-5, tol: 5e-3},
	"hjb-100":              {value: fixed(manyStates(10)), tol: 3e-2, set: map[string]string{"n": "10"}},
	"huggett":              {value: huggett, exact: 0.03},
	"investment":           {value: fixed(0.25)},
	"leland":               {value: leland},
	"maze":                 {value: fixed(math.Hypot(0.2, 0.6) + 2*math.Hypot(0.25, 0.6) + 0.05), tol: 3e-3},
	"merton":               {value: merton},
	"pendulum":             {value: pendulum, exact: 1e-3, tol: 3e-3},
	"ramsey":               {value: ramsey},
	"regulator":            {value: fixed(math.Sqrt(3))},
	"ruin":                 {value: fixed(math.Pow(0.6, 2+math.Sqrt2))},
	"safety":               {value: fixed(0.26), tol: 1e-3},
	"sethi":                {value: sethi},
	"shiryaev":             {value: shiryaev, exact: 1e-5},
	"toymaker":             {value: fixed(2020.0 / 91)},
	"uncertain-volatility": {value: fixed(2.2977), exact: 5e-5},
	"zermelo":              {value: zermelo, exact: 1e-4, tol: 1e-2},
}

func TestKnownAnswers(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test of accuracy")
	}
	for _, e := range examples.All() {
		t.Run(e.Name, func(t *testing.T) {
			t.Parallel()
			answer, ok := answers[e.Name]
			if !ok {
				t.Fatal("the example has no known answer")
			}
			o := lehr.Options{Tol: answer.tol, Threads: 1}
			if answer.logit {
				o.Tau, o.Entropy = 1, "shannon"
			}
			s := solve(t, e, lehr.Input{Set: answer.set}, o)
			probes, err := s.Typical(t.Context())
			if err != nil || s.Short != "" {
				t.Fatal(err, s.Short)
			}
			bound := s.Error
			if bound == nil {
				bound = s.Gap
			}
			got, want := probes[0].Value, answer.value()
			t.Logf("%.8g ± %.1e, known to be %.8g", got, *bound, want)
			if !(math.Abs(got-want) <= 2**bound+answer.exact+1e-9) {
				t.Error("the value is off by more than twice its error")
			}
		})
	}
}

func solve(t *testing.T, e examples.Example, in lehr.Input, o lehr.Options) *lehr.Solution {
	t.Helper()
	if strings.HasSuffix(e.File, ".csv") {
		in.Factor = new(0.9)
	}
	p, err := lehr.Open(e.File, in)
	if err != nil {
		t.Fatal(err)
	}
	var s *lehr.Solution
	if strings.Contains(e.Title, "lehr learn") {
		s, err = lehr.Learn(t.Context(), p, lehr.LearnOptions{Options: o, Iterations: 100})
	} else {
		s, err = lehr.Solve(t.Context(), p, o)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFormulaGivesThePublishedHundredStates(t *testing.T) {
	if got := manyStates(100); math.Abs(got-4.590) > 5e-4 {
		t.Errorf("got %v, want 4.590", got)
	}
}

func TestEachIsDescribed(t *testing.T) {
	page, err := os.ReadFile("../docs/gallery.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range examples.All() {
		if e.Title == "" || strings.HasPrefix(e.Title, "#") || !strings.Contains(e.Text, "Answer") {
			t.Errorf("%s must open with a title and state its answer", e.File)
		}
		if !strings.Contains(string(page), "(../examples/"+e.File+")") {
			t.Errorf("docs/gallery.md does not list %s", e.File)
		}
	}
}
