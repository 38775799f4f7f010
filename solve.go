package lehr

import (
	"context"
	"errors"
)

// Solve finds the optimal value and policy. An answer that misses Tol or Gap is returned with Short set, and no error.
func Solve(ctx context.Context, p *Problem, o Options) (*Solution, error) {
	r, err := o.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer r.cancel()
	solve := r.solveOnGrid
	if p.mdp != nil {
		solve = r.solveMDP
	}
	s, err := solve(p)
	if err != nil {
		return nil, err
	}
	s.Seconds = r.seconds()
	return s, nil
}

func (r *run) solveOnGrid(p *Problem) (*Solution, error) {
	if _, err := r.gridOptions(p.diffusion); err != nil {
		return nil, err
	}
	return nil, errors.ErrUnsupported
}
