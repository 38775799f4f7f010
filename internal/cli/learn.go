package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/fault"
)

func learnCommand() *cobra.Command {
	var o lehr.LearnOptions
	j := newJob(&cobra.Command{
		Use:   "learn MODEL",
		Short: "Solve a model that has too many states for a grid, with a network",
		Long: "Solve a model that has too many states for a grid, with a network.\n" +
			"It stops at --tol, or else after --seconds (default 60) or --iterations, with the best fit so far.",
		Example: "  lehr learn model.toml --at x=0 --tol 1e-3 -o result.npz",
	}, modelFiles, func(ctx context.Context, j *job, path string) (*answer, error) {
		if data.IsMDP(path) {
			return nil, fault.New("%s: learn takes a model file; a finite MDP is solved exactly by `lehr solve`", path)
		}
		p, err := j.open(path)
		if err != nil {
			return nil, err
		}
		o.Options = j.options
		s, err := lehr.Learn(ctx, p, o)
		if err != nil {
			return nil, err
		}
		return j.solution(s), nil
	})
	j.choice(&o.Method, "method", "how to improve the policy", "newton", "mirror", "ppo", "gradient")
	j.choice(&o.Critic, "critic", "what an actor's value is fitted to", "equation", "paths")
	j.Flags().StringArrayVar(&o.Policy, "policy", nil, "a `RULE` such as u=-x for each action, to start from")
	j.Flags().Var(count(&o.Iterations), "iterations", "stop after this many steps, so that the run can be repeated exactly")
	return j.with("set", "tau", "entropy", "tol", "seed", "threads", "memory", "seconds")
}
