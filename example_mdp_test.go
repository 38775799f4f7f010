package lehr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
)

// A forest grows from young to old, unless a fire sets it back. Each year its owner waits or cuts.
func ExampleFromMDP() {
	var b data.Builder
	ages := []string{"young", "grown", "old"}
	for i, age := range ages {
		wildlife, timber := []float64{0, 0, 4}[i], float64(i)
		b.Add(age, "wait", ages[min(i+1, 2)], 0.9, wildlife)
		b.Add(age, "wait", "young", 0.1, wildlife)
		b.Add(age, "cut", "young", 1, timber)
	}
	m, err := b.Build(0.9)
	if err != nil {
		log.Fatal(err)
	}
	problem, err := lehr.FromMDP(m)
	if err != nil {
		log.Fatal(err)
	}
	solution, err := lehr.Solve(context.Background(), problem, lehr.Options{})
	if err != nil {
		log.Fatal(err)
	}
	policy := solution.MDPPolicy()
	for state, value := range policy.Value {
		fmt.Printf("%s: %s, %.3f\n", m.StateLabel(state), m.ActionLabel(int(policy.Pair[state])), value)
	}
	fmt.Println(solution.Status)
	// Output:
	// young: wait, 26.244
	// grown: wait, 29.484
	// old: wait, 33.484
	// certified
}
