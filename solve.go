package lehr

import (
	"context"

	"github.com/lehr-solver/lehr/internal/backend"
)

// Solve finds the optimal value and policy. An answer that misses Tol or Gap is returned with Short set, and no error.
func Solve(ctx context.Context, p *Problem, o Options) (*Solution, error) {
	j, err := o.begin(ctx, p.inner)
	if err != nil {
		return nil, err
	}
	defer j.Cancel()
	a, err := p.inner.Solve(j)
	if j.Guessed && j.Ctx.Err() == nil && !j.OutOfTime() && (err != nil || a.Gap == nil || a.Short != "") {
		j.Guess = nil // only a proof shows that the start made no difference
		a, err = p.inner.Solve(j)
	}
	if err != nil {
		return nil, err
	}
	s := p.solutionOf(a)
	s.Seconds, s.Entropy, s.Time = j.Elapsed(), j.Entropy(), o.Time
	return s, nil
}

// Prepare computes what Save and plots need beyond the value: the actions at the nodes, and any stationary law.
// They do so themselves if need be, but cannot be interrupted.
func (s *Solution) Prepare(ctx context.Context) (err error) {
	if onGrid, ok := s.inner.(*backend.GridSolution); ok {
		_, err = onGrid.Prepare(ctx)
	}
	return err
}
