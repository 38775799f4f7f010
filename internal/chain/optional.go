package chain

import "context"

// An Optimizer is a chain that may have to be rewritten before a Solver can find its optimum, and sees to that itself.
type Optimizer interface {
	Optimize(ctx context.Context, v []float64, goal Goal) (Outcome, error)
}
