package lehr_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/lehr-solver/lehr"
)

// eachRandomModel runs a test on random models with one continuous state, in both kinds of time.
func eachRandomModel(t *testing.T, first uint64, test func(t *testing.T, d *draft, text string)) {
	skipIfShort(t)
	for seed := first; seed < first+uint64(*randomModels/4); seed++ {
		d := randomModel(seed, seed%4 == 2)
		if seed%4 == 3 {
			d = randomPeriods(seed)
		}
		if d.at["y"] == nil {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, d, strings.Join(d.lines, "\n")) })
		}
	}
}

// solveInTime skips a test whose model is too slow for a first answer. Any answer is held to its own errors.
func solveInTime(t *testing.T, text string, o lehr.Options) *lehr.Solution {
	t.Helper()
	s, err := lehr.Solve(t.Context(), compiled(text), o)
	if err != nil && strings.Contains(err.Error(), "time limit") {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDerivativesAgreeWithDifferencesOfTightSolves(t *testing.T) {
	eachRandomModel(t, 1007, func(t *testing.T, d *draft, text string) {
		text = strings.NewReplacer("1 + x_^2", "1 + k*x_^2", "(x - 1)^2", "k*(x - 1)^2", "*x_)*dt", "*m*x_)*dt", "*x + u", "*m*x + u").Replace(text)
		t.Logf("with tau %v, at %v:\n%s", d.tau, d.at, text)
		solve := func(k, m, dx float64, o lehr.Options) lehr.Probe {
			at := lehr.Point{}
			for name, x := range d.at {
				at[name] = x
			}
			at["x"], o.Tau, o.At = at["x"].(float64)+dx, d.tau, []lehr.Point{at}
			return solveInTime(t, fmt.Sprintf("parameters.k = %v\nparameters.m = %v\n%s", k, m, text), o).Probes[0]
		}
		found := solve(1, 1, 0, lehr.Options{Derivatives: []string{"k", "m", "x"}, Tol: 1e-3, Seconds: 2})
		for name, along := range map[string][3]float64{"k": {1, 0, 0}, "m": {0, 1, 0}, "x": {0, 0, 1}} {
			const h = 0.02
			tight := lehr.Options{Tol: 1e-5, Seconds: 0.3}
			up, down := solve(1+h*along[0], 1+h*along[1], h*along[2], tight), solve(1-h*along[0], 1-h*along[1], -h*along[2], tight)
			if found.DerivativeErrors[name] == nil || up.Error == nil || down.Error == nil {
				t.Skipf("an error is unknown for %s", name)
			}
			// The second difference bounds what a kink between the two ends would do.
			bend := math.Abs(up.Value+down.Value-2*found.Value) - 2**found.Error
			want, inexact := (up.Value-down.Value)/(2*h), (*up.Error+*down.Error+max(bend, 0))/h
			wantNear(t, "the derivative in "+name, found.Derivatives[name], want, 2**found.DerivativeErrors[name]+inexact+10*h*h*math.Abs(want))
		}
	})
}

// pathMeans returns the mean of a function of x over sample paths, with its standard error. A row counts by its weight, given its
// time and that of the next row, which is +Inf for the last.
func pathMeans(run *lehr.Simulation, weight func(t, next float64) float64, f func(x float64) float64) (mean, stderr float64) {
	columns := map[string][]float64{}
	var path []int
	for _, column := range run.Samples {
		if columns[column.Name], _ = column.Values.([]float64); column.Name == "path" {
			path = column.Values.([]int)
		}
	}
	sums, totals := make([]float64, path[len(path)-1]), make([]float64, path[len(path)-1])
	for i, k := range path[:len(path)-1] {
		if w := weight(columns["t"][i], columns["t"][i+1]); path[i+1] == k && w > 0 {
			sums[k-1], totals[k-1] = sums[k-1]+w*f(columns["x"][i]), totals[k-1]+w
		}
	}
	total := stat.Mean(totals, nil)
	mean = stat.Mean(sums, nil) / total
	for k := range sums {
		sums[k] = (sums[k] - mean*totals[k]) / total
	}
	return mean, stat.StdDev(sums, nil) / math.Sqrt(float64(len(sums)))
}

// A renewed population is a mix of ages, so its law is that along paths from the start, with weights that fall at the rate of death.
func TestStatisticsAgreeWithLongSimulations(t *testing.T) {
	eachRandomModel(t, 2008, func(t *testing.T, d *draft, text string) {
		delete(d.at, "t")
		for name, x := range d.at {
			text = strings.Replace(text, "states."+name+" = { ", fmt.Sprintf("states.%s = { start = %v, ", name, x), 1)
		}
		o := lehr.Options{At: []lehr.Point{d.at}, Tau: d.tau, Tol: 3e-3, Stats: []string{"mean(2 + cos(2*x))", "quantile(x, 0.6)"}, Seconds: 2}
		death, rate, time := 1.5, 1.5, 0.35
		if strings.Contains(text, "next.x") {
			death, rate, time = 0.5, math.Ln2, 1
		}
		weight := func(t, next float64) float64 { return math.Exp(-rate*t) - math.Exp(-rate*next) }
		if strings.Contains(text, "horizon") {
			o.Time, weight = &time, func(t, next float64) float64 { return map[bool]float64{true: 1}[t <= time && time < next] }
		} else {
			text += fmt.Sprint("\npopulation.death = ", death)
		}
		t.Logf("with tau %v:\n%s", d.tau, text)
		if plain := solveInTime(t, text, lehr.Options{At: o.At, Tau: d.tau, Tol: o.Tol, Seconds: 1}).Probes[0]; plain.Stop != nil && *plain.Stop {
			_, err := lehr.Solve(t.Context(), compiled(text), o)
			wantRefusal(t, err, "nobody is still running")
			return
		}
		s := solveInTime(t, text, o)
		const paths = 2000
		run := succeeded(s.Simulate(t.Context(), lehr.SimulateOptions{Paths: paths, Sample: paths, Bias: 3e-3}))
		stepBias := 0.01
		if strings.Contains(text, "impulses") || strings.Contains(text, ".stop") { // paths meet a free boundary only on their steps
			stepBias += math.Sqrt(run.Probes[0].Step) * map[bool]float64{false: 1}[strings.Contains(text, "next.x")]
		}
		mean, stderr := pathMeans(run, weight, func(x float64) float64 { return 2 + math.Cos(2*x) })
		if math.IsNaN(mean) {
			t.Skip("no path is still running")
		}
		wantNear(t, "the mean", s.Stats[o.Stats[0]], mean, 4*stderr+stepBias)
		q, slack := s.Stats[o.Stats[1]], 1e-9
		if err := s.StatErrors[o.Stats[1]]; err != nil {
			slack += 2 * *err
		}
		below, stderr := pathMeans(run, weight, func(x float64) float64 { return map[bool]float64{true: 1}[x < q-slack] })
		upTo, _ := pathMeans(run, weight, func(x float64) float64 { return map[bool]float64{true: 1}[x <= q+slack] })
		if room := 4*stderr + 2*stepBias; below > 0.6+room || upTo < 0.6-room {
			t.Errorf("the quantile %v has %.3f below it, and %.3f up to it", q, below, upTo)
		}
	})
}
