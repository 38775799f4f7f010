package lehr_test

import (
	"math"
	"slices"
	"testing"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
)

func TestExportedObjectives(t *testing.T) {
	for _, c := range []struct {
		average      bool
		horizon      int
		tau          float64
		prints, want string
	}{
		{true, 0, 0, `"%.2f %.2f %ld", lehr_value(0), lehr_relative(0), lehr_action(0)`, "2.00 -1.00 1"},
		{false, 2, 0, `"%.0f %.0f %.0f %ld %ld %ld", lehr_value(0, 0), lehr_value(0, 1), lehr_value(0, LEHR_HORIZON),
			lehr_action(0, 0), lehr_action(0, 1), lehr_action(0, 2)`, "4 1 0 1 0 -1"},
		{false, 2, 1, `"%ld %ld", lehr_draw(0, 1, 0.73), lehr_draw(0, 1, 0.74)`, "0 1"}, // e/(1 + e) lies between
	} {
		var b data.Builder
		b.Add("bare", "graze", "bare", 1, 1)
		b.Add("bare", "sow", "ripe", 1, 0)
		b.Add("ripe", "reap", "bare", 1, 4)
		m, err := b.Build(math.NaN())
		if err != nil {
			t.Fatal(err)
		}
		m.Average, m.Horizon = c.average, c.horizon
		p, err := lehr.FromMDP(m)
		if err != nil {
			t.Fatal(err)
		}
		s, err := lehr.Solve(t.Context(), p, lehr.Options{Tau: c.tau})
		if err != nil {
			t.Fatal(err)
		}
		folder, _ := exportTo(t, s, "")
		got := runC(t, buildC(t, folder, "int main(void) { printf("+c.prints+"); return 0; }\n"), "")
		if !slices.Equal(got, []string{c.want}) {
			t.Errorf("the program prints %q, want %q", got, c.want)
		}
	}
}
