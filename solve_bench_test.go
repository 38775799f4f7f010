package lehr_test

import (
	"testing"

	"github.com/lehr-solver/lehr"
)

// BenchmarkSmallSolve is a solve inside a program, such as a calibration, where overhead is most of the time.
func BenchmarkSmallSolve(b *testing.B) {
	p, err := lehr.Open("bench/models/small1d.toml", lehr.Input{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := lehr.Solve(b.Context(), p, lehr.Options{At: along("x", 0), Gap: 1e-8, Threads: 1}); err != nil {
			b.Fatal(err)
		}
	}
}
