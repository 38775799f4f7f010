package mdp

import (
	"fmt"
	"github.com/lehr-solver/lehr/internal/chain"
	"testing"
)

func TestYY(t *testing.T) {
	s := uint64(env("S", -1))
	if env("S", -1) < 0 {
		t.Skip()
	}
	m := tiny(s, env("G", 1))
	fmt.Printf("%+v\n", *m)
	r, o, e := New(m, nil).Solve(t.Context(), chain.Goal{Tau: env("TAU", 0), Gap: env("GAP", 1e-9), Progress: func(s int, d float64) {
		if s < 12 {
			fmt.Println(s, d)
		}
	}})
	fmt.Println(r, o, e)
}
