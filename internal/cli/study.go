package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
)

func studyCommand() *cobra.Command {
	var o lehr.StudyOptions
	j := newJob(&cobra.Command{
		Use:   "study INPUT",
		Short: "Measure how fast schedules converge, beside their proven rates",
		Long:  "Measure how fast schedules converge, beside their proven rates.\n\n" + scheduleHelp(),
		Example: "  lehr study model.toml --schedule harmonic --schedule '1/S' --until 1000\n" +
			"  lehr study model.toml --betas 0.1:1:10 -o rates.csv",
	}, inputFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		p, err := j.open(path)
		if err != nil {
			return nil, err
		}
		o.Options = j.options
		s, err := lehr.Study(ctx, p, o)
		if err != nil {
			return nil, err
		}
		return &answer{result: s, save: s.Save, short: s.Short, print: func(t *text) { t.study(p, s) }}, nil
	})
	j.Flags().StringArrayVar(&o.Schedules, "schedule", nil,
		"tau as an `EXPR` of s and S, or a name (repeatable; default: the four with theorems)")
	j.Flags().Var(value[[]float64]{&o.Betas, "X,...", parseSeries}, "betas", "add (1+s)^-beta for each of a list, or of LO:HI:N")
	j.descentFlags(&o.Descent, &o.Start)
	j.refusing("average", "horizon")
	return j.with("set", "factor", "tol", "points", "threads", "memory", "seconds")
}

const mostInSeries = 10_000

// parseSeries reads numbers between commas, or LO:HI:N for N evenly spaced ones.
func parseSeries(text string) (xs []float64, err error) {
	parts := strings.Split(text, ":")
	if len(parts) > 1 && len(parts) != 3 {
		return nil, errors.New("a range is LO:HI:N, for N evenly spaced values: 1:5:5 gives 1, 2, 3, 4 and 5")
	}
	if len(parts) == 1 {
		err = list(&xs, "", parseNumber).Set(text)
		return xs, err
	}
	lo, loErr := parseNumber(parts[0])
	hi, hiErr := parseNumber(parts[1])
	n, countErr := parseCount(parts[2])
	if errors.Join(loErr, hiErr, countErr) != nil || n < 2 || n > mostInSeries || lo == hi {
		return nil, fmt.Errorf("a range is LO:HI:N, with two different ends and N from 2 to %d%s", mostInSeries, asSteps(parts))
	}
	// Exact decimal arithmetic gives 0.3, and not 0.30000000000000004.
	x, _ := new(big.Rat).SetString(fmt.Sprint(lo))
	step, _ := new(big.Rat).SetString(fmt.Sprint(hi))
	step.Quo(step.Sub(step, x), big.NewRat(int64(n-1), 1))
	for xs = make([]float64, 0, n); len(xs) < n; x.Add(x, step) {
		nearest, _ := x.Float64()
		xs = append(xs, nearest)
	}
	return xs, nil
}

// asSteps respells a range that makes sense as MATLAB's and Julia's LO:STEP:HI.
func asSteps(parts []string) string {
	lo, loErr := parseNumber(strings.TrimSpace(parts[0]))
	step, stepErr := parseNumber(strings.TrimSpace(parts[1]))
	hi, hiErr := parseNumber(strings.TrimSpace(parts[2]))
	const rounding = 1e-9
	steps := math.Floor((hi-lo)/step + rounding)
	if errors.Join(loErr, stepErr, hiErr) != nil || step == 0 || !(steps >= 1 && steps < mostInSeries) {
		return ""
	}
	return fmt.Sprintf("; for steps of %v from %v to %v, write %v:%.12g:%v", step, lo, hi, lo, lo+steps*step, steps+1)
}

func (t *text) study(p *lehr.Problem, s *lehr.StudyResult) {
	slope := func(x float64) string { return fmt.Sprintf("%.2f", x) }
	rows := [][]string{{"schedule", "s", "loss", "bound", "rate", "bound's rate", "guaranteed rate"}}
	for _, run := range s.Runs {
		last, guaranteed := run.Trace[len(run.Trace)-1], "-"
		if g := run.Guaranteed; g != nil {
			guaranteed = slope(g.Rate) + " by " + g.Source
		}
		rows = append(rows, []string{
			run.Schedule, plain(last.S), optional(last.Probes[0].Loss, rough), optional(last.Probes[0].LossBound, rough),
			optional(run.Rate, slope), optional(run.BoundRate, slope), guaranteed,
		})
	}
	t.table(rows)
	var summary facts
	if at := describe(p, s.Runs[0].Trace[0].Probes[0].At); at != "" {
		summary.add("measured at", "%s", at)
	}
	t.table(append(summary, seconds(s.Seconds)))
	if slices.ContainsFunc(s.Runs, func(run lehr.StudyRun) bool { return run.Guaranteed != nil }) {
		t.note("A guaranteed rate holds for large s, up to logarithms, and under the paper's assumptions.")
	}
}
