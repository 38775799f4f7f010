package lehr_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/model"
)

// solveToll solves a model whose value is log(cosh(1)/cosh(x)), with the action tanh(x).
func solveToll() *lehr.Solution {
	m, err := model.Parse("toll.toml", []byte(`
states.x = { range = [-1, 1] }
actions.u = { range = [-2, 2] }
dynamics.dx = "u*dt + dW"
minimize = { running = "(1 + u^2)/2", exit = 0 }`))
	if err != nil {
		log.Fatal(err)
	}
	problem, err := lehr.Compile(m, nil)
	if err != nil {
		log.Fatal(err)
	}
	solution, err := lehr.Solve(context.Background(), problem, lehr.Options{At: []lehr.Point{{"x": 0.5}}})
	if err != nil {
		log.Fatal(err)
	}
	return solution
}

func ExampleSolution_EvalColumns() {
	x := []float64{-0.5, 0.25, 1}
	answers, err := solveToll().EvalColumns(context.Background(), [][]float64{x}, lehr.EvalOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("value %.3f, %s %.2f\n", answers.Value, answers.ActionNames[0], answers.Action[0])
	// Output: value [0.314 0.403 0.000], u [-0.46 0.24 0.76]
}

func ExampleSolution_Simulate() {
	solution := solveToll()
	simulation, err := solution.Simulate(context.Background(), lehr.SimulateOptions{Paths: 5000})
	if err != nil {
		log.Fatal(err)
	}
	mean := simulation.Probes[0]
	apart := math.Abs(mean.Value - solution.Probes[0].Value)
	fmt.Printf("value %.2f, agrees: %v\n", mean.Value, apart <= 4*mean.StdErr+2*(mean.Bias+*solution.Error))
	// Output: value 0.31, agrees: true
}
