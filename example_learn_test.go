package lehr_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/lehr-solver/lehr"
)

func ExampleLearn() {
	p, err := lehr.Open("testdata/cases/high/lqr-20.toml", lehr.Input{})
	if err != nil {
		log.Fatal(err)
	}
	x := make([]float64, 20)
	x[0] = 0.5
	s, err := lehr.Learn(context.Background(), p, lehr.LearnOptions{Options: lehr.Options{At: []lehr.Point{{"x": x}}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("value %.6f, first action %.6f\n", s.Probes[0].Value, s.Probes[0].Action["u"].([]float64)[0])
	// Output: value 0.154508, first action -0.309017
}

// A tank drains at random, and a pump is on or off. The level should stay near 1.
func ExampleLearnEnvironment() {
	tank := lehr.Environment{
		States: 1, Noises: 1, Actions: []lehr.ActionSet{{Values: []float64{0, 1}}},
		Start: func(rng *rand.Rand, level []float64) { level[0] = 2 * rng.Float64() },
		Step: func(next, level, pump, noise []float64) (cost, factor float64) {
			next[0] = max(0, level[0]+0.2*pump[0]-0.1+0.05*noise[0])
			return (next[0] - 1) * (next[0] - 1), 0.8
		},
	}
	agent, err := lehr.LearnEnvironment(context.Background(), tank, lehr.LearnOptions{Iterations: 5})
	if err != nil {
		log.Fatal(err)
	}
	for _, level := range []float64{0.5, 1.5} {
		_, pump, err := agent.Eval([]float64{level})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("at", level, "the pump is", pump[0])
	}
	// Output:
	// at 0.5 the pump is 1
	// at 1.5 the pump is 0
}
