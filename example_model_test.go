package lehr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/model"
)

// A model needs no file. By the Hopf-Cole transform, this one has the value log(cosh(1)/cosh(x)) and the action tanh(x).
func ExampleCompile() {
	problem, err := lehr.Compile(&model.Model{
		Parameters: map[string]model.Expr{"toll": model.Number(0.5)},
		States:     []model.State{{Name: "x", Range: model.Pair{"-1", "1"}}},
		Actions:    []model.Action{{Name: "u", Range: model.Pair{"-2", "2"}}},
		Dynamics:   map[string]model.Expr{"dx": "u*dt + dW"},
		Running:    "toll + u^2/2",
		Exit:       "0",
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	solution, err := lehr.Solve(context.Background(), problem, lehr.Options{At: []lehr.Point{{"x": 0.5}}})
	if err != nil {
		log.Fatal(err)
	}
	probe := solution.Probes[0]
	fmt.Printf("value %.3f, action %.2f\n", probe.Value, probe.Action["u"])
	// Output: value 0.314, action 0.46
}
