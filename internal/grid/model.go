package grid

import "github.com/lehr-solver/lehr/internal/problem"

// A Model is a problem with the rules compiled for it so far. It is safe for concurrent use.
type Model struct{ problem *problem.Problem }

// New returns the Model of p.
func New(p *problem.Problem) *Model { return &Model{problem: p} }

// A Chain is a problem on one grid.
type Chain struct{}
